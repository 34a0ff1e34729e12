/* A query's result as columns, so that none of its rows passes through SQLite. */
#ifndef SIEVE_REWRITE_COLUMNS_H
#define SIEVE_REWRITE_COLUMNS_H

#include "io/spool.h"

/* Returns the statement's first step. Where it was rewritten with REWRITE_COLUMNS and its
 * derivation runs, it then has no rows, and `columns` has an owner for the caller to release. */
int columns_step(struct connection *connection, sqlite3_stmt *statement,
                 struct spool_columns *columns);

/* That, and then spool_fill(). */
MUST_USE int columns_spool(struct connection *connection, sqlite3_stmt *statement,
                           struct spool *spool, struct error *error);

#endif
