/* CREATE VIRTUAL TABLE t USING sieve_parquet('glob'): Parquet files, queried in place.
 *
 * The columns are found when the table is created, and kept in the shadow table t_columns. So
 * connecting reads no file: it cannot fail for want of one, or tell a stranger's view about one. */
#ifndef SIEVE_API_PARQUET_TABLE_H
#define SIEVE_API_PARQUET_TABLE_H

#include "io/parquet_source.h"

MUST_USE int parquet_table_register(struct connection *connection);

/* The rest is shared with parquet_cursor.c. */

struct parquet_table {
  sqlite3_vtab base;
  struct source_table listed;
  struct connection *connection;
  struct arena arena;
  const char *pattern;
  const char *folder; /* of the database, or NULL if that has no file */
  bool damaged;

  /* The files as the latest query found them. */
  struct parquet_dataset *dataset;
  struct source *source;
  struct read_limits limits;
  struct scan_group *scans; /* NULL while no cursor reads them */
};

int parquet_best_index(sqlite3_vtab *base, sqlite3_index_info *info);
int parquet_cursor_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result);
int parquet_cursor_close(sqlite3_vtab_cursor *base);
int parquet_cursor_filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                          sqlite3_value **arguments);
int parquet_cursor_next(sqlite3_vtab_cursor *base);
int parquet_cursor_ended(sqlite3_vtab_cursor *base);
int parquet_cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column);
int parquet_cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid);

#endif
