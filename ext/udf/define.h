/* The functions sieve_define_...(), and the tables that run what they define. Only
 * sqlite3_sieve_kernels_init() registers them: on a CPU device a user's source is native code. */
#ifndef SIEVE_UDF_DEFINE_H
#define SIEVE_UDF_DEFINE_H

#include "host/connection.h"

MUST_USE int define_register(struct connection *connection);

/* sieve_map_reduce() and sieve_kernels(), in user_tables.c. */
MUST_USE int user_tables_register(struct connection *connection);

#endif
