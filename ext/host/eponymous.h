/* Table-valued functions: virtual tables that no schema lists, and that SQLite connects at their
 * first mention. */
#ifndef SIEVE_HOST_EPONYMOUS_H
#define SIEVE_HOST_EPONYMOUS_H

#include "host/connection.h"

/* Registers a function. `detail` is copied, for its xConnect. */
MUST_USE int eponymous_add(struct connection *connection, const char *name,
                           const sqlite3_module *methods, const void *detail, size_t detail_size);
bool eponymous_exists(const struct connection *connection, const char *name);

/* xConnect must call this with its context. `detail` may be NULL. */
struct connection *eponymous_connect(void *context, const void **detail);

/* Has SQLite forget the tables that it connected before the main database was last replaced. */
void eponymous_renew(struct connection *connection);

#endif
