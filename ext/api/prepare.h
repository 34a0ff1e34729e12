/* sieve_prepare(), and the list of the process's connections by which it finds its way from a
 * sqlite3 pointer. */
#ifndef SIEVE_API_PREPARE_H
#define SIEVE_API_PREPARE_H

#include "host/connection.h"

MUST_USE int prepare_register(struct connection *connection);

/* NULL unless Sieve is registered with `db`, whose mutex the caller holds. */
struct connection *registered_connection(const sqlite3 *db);

#endif
