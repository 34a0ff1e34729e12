/* sieve_columns: how each column that Sieve holds is encoded, and where it is. */
#ifndef SIEVE_API_COLUMNS_H
#define SIEVE_API_COLUMNS_H

#include "host/connection.h"

MUST_USE int columns_register(struct connection *connection);

#endif
