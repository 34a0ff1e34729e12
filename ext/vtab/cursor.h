/* The cursor of column and Parquet tables, for the statements that SQLite runs itself. It follows a
 * plan of vtab/scan_plan.h, and gives rows in order of rowid whatever the constraints. */
#ifndef SIEVE_VTAB_CURSOR_H
#define SIEVE_VTAB_CURSOR_H

#include "vtab/row_scan.h"
#include "vtab/scan_plan.h"

/* A table embeds this. */
struct cursor_source {
  struct planned_table table;
  /* Opens a zeroed scan of the rows as they are now. It is closed after a failure too. */
  int (*open_scan)(sqlite3_vtab *table, struct row_scan *scan, struct error *error);
  struct cursor *unstarted; /* the newest cursor, until its first xFilter */
};

MUST_USE int cursor_open(struct cursor_source *source, sqlite3_vtab_cursor **result);

/* The rest are a module's methods as they stand. */
int cursor_close(sqlite3_vtab_cursor *base);
int cursor_filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count,
                  sqlite3_value **arguments);
int cursor_next(sqlite3_vtab_cursor *base);
int cursor_ended(sqlite3_vtab_cursor *base);
int cursor_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column);
int cursor_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid);

#endif
