/* USING sieve_index: a columnar copy of an ordinary table. */
#ifndef SIEVE_API_INDEX_H
#define SIEVE_API_INDEX_H

#include "host/connection.h"

MUST_USE int index_register(struct connection *connection);

#endif
