/* sieve_query and sieve_view: one SELECT, rewritten and run as a table-valued function. */
#ifndef SIEVE_VTAB_QUERY_H
#define SIEVE_VTAB_QUERY_H

#include "host/connection.h"

MUST_USE int query_register(struct connection *connection);

#endif
