/* Rows from C, shown to SQLite as a table whose columns have given affinities and collations. */
#ifndef SIEVE_HOST_TYPED_ROWS_H
#define SIEVE_HOST_TYPED_ROWS_H

#include "base/arena.h"
#include "base/value.h"
#include "host/connection.h"

/* Rows are read in order, and a value's bytes outlive the statement. */
struct typed_rows {
  int64_t count;
  struct value (*cell)(void *context, int64_t row, int column);
  void *context;
};

/* The name of a table-valued function with columns c0, c1... of these types. Its one argument is a
 * parameter that typed_rows_bind() fills, and its rowids count from 0. */
const char *typed_rows_table(struct connection *connection, struct arena *arena,
                             const struct column_type *types, int count);
MUST_USE int typed_rows_bind(sqlite3_stmt *statement, int index, struct typed_rows *rows);

#endif
