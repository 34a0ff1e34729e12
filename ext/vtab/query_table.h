/* The virtual table and cursor that sieve_query and sieve_view share. The result columns come
 * first, and then a hidden one for each argument. */
#ifndef SIEVE_VTAB_QUERY_TABLE_H
#define SIEVE_VTAB_QUERY_TABLE_H

#include "host/connection.h"

enum {
  QUERY_ARGUMENT_LIMIT = 65 /* sieve_query's text and its parameters */
};

struct query_table {
  sqlite3_vtab base;
  struct connection *connection;
  int column_count, argument_count;
  struct arena arena;

  /* Of a view. For sieve_query, the text is the first argument. */
  const char *name, *sql;
  bool stored;               /* in a file, where it may be a stranger's, and so is never run */
  const char **column_names; /* as its SELECT had them; NULL if that could not be prepared */
};

/* Fills in all of a read-only module but xCreate, xConnect and xDestroy. */
#define QUERY_TABLE_METHODS                                                                        \
  .xBestIndex = query_best_index, .xDisconnect = query_disconnect, .xOpen = query_open,            \
  .xClose = query_close, .xFilter = query_filter, .xNext = query_next, .xEof = query_eof,          \
  .xColumn = query_column, .xRowid = query_rowid

int query_best_index(sqlite3_vtab *base, sqlite3_index_info *index);
int query_disconnect(sqlite3_vtab *base);
int query_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result);
int query_close(sqlite3_vtab_cursor *base);
int query_filter(sqlite3_vtab_cursor *base, int plan, const char *given, int count,
                 sqlite3_value **values);
int query_next(sqlite3_vtab_cursor *base);
int query_eof(sqlite3_vtab_cursor *base);
int query_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column);
int query_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid);

#endif
