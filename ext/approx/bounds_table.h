/* sieve_bounds(sql, parameters...): a low and a high for each aggregate, from leading bits. */
#ifndef SIEVE_APPROX_BOUNDS_TABLE_H
#define SIEVE_APPROX_BOUNDS_TABLE_H

#include "host/connection.h"

MUST_USE int bounds_register(struct connection *connection);

#endif
