/* A query's result as columns, so that none of its rows passes through SQLite. */
#ifndef SIEVE_REWRITE_COLUMNS_H
#define SIEVE_REWRITE_COLUMNS_H

#include "io/spool.h"
#include "sheet/sheet.h"

/* Returns the statement's first step. Where it was rewritten with REWRITE_COLUMNS and its
 * derivation runs, it then has no rows, and `columns` has an owner for the caller to release. */
int columns_step(struct connection *connection, sqlite3_stmt *statement,
                 struct spool_columns *columns);

/* Takes rows from a sheet, in a statement's place. */
struct row_reader {
  sqlite3_stmt *statement; /* which stands at a row */
  /* Returns how many rows it has taken, from `first` on. */
  int64_t (*read)(void *context, const struct sheet *sheet, int64_t first);
  void *context;
};

/* Steps the statement. If it is one derivation, the reader may first take the rows that follow. */
int columns_read_and_step(struct connection *connection, const struct row_reader *reader);

/* columns_step(), and then spool_fill(). */
MUST_USE int columns_spool(struct connection *connection, sqlite3_stmt *statement,
                           struct spool *spool, struct error *error);

#endif
