/* Statements whose blocks run on the device where they can. */
#ifndef SIEVE_EXEC_STATEMENT_H
#define SIEVE_EXEC_STATEMENT_H

#include "base/arena.h"
#include "host/connection.h"
#include "host/values.h"

/* Rewrites, prepares and binds a SELECT that is part of a running query: a subquery, or the rows of
 * a relation. What does not compile is SQLite's, under offload=always too. The arena finalizes the
 * statement. */
sqlite3_stmt *statement_nested(struct connection *connection, struct arena *arena, const char *sql,
                               struct parameters parameters);

#endif
