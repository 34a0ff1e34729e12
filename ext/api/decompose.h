/* sieve_decompose(table, column, bits): sets a column's split by hand. */
#ifndef SIEVE_API_DECOMPOSE_H
#define SIEVE_API_DECOMPOSE_H

#include "host/connection.h"

MUST_USE int decompose_register(struct connection *connection);

#endif
