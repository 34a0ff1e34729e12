#include "host/typed_rows.h"

#include "host/typed_table.h"
#include "host/values.h"

#include <stdlib.h>

#define POINTER_TYPE "sieve_typed_rows"

struct rows_cursor {
  sqlite3_vtab_cursor base;
  const struct typed_rows *rows;
  int64_t row;
};

static int rows_best_index(sqlite3_vtab *base, sqlite3_index_info *index) {
  index->estimatedCost = 1000;
  index->estimatedRows = 1000;
  return typed_table_use_arguments(base, index);
}

static int rows_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  (void)base;
  struct rows_cursor *cursor = calloc(1, sizeof *cursor);
  if (!cursor)
    return SQLITE_NOMEM;
  *result = &cursor->base;
  return SQLITE_OK;
}

static int rows_close(sqlite3_vtab_cursor *base) {
  free(base);
  return SQLITE_OK;
}

static int rows_filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
                       sqlite3_value **arguments) {
  (void)plan, (void)unused, (void)count;
  struct rows_cursor *cursor = (struct rows_cursor *)base;
  cursor->rows = sqlite3_value_pointer(arguments[0], POINTER_TYPE);
  cursor->row = 0;
  return SQLITE_OK;
}

static int rows_next(sqlite3_vtab_cursor *base) {
  ((struct rows_cursor *)base)->row++;
  return SQLITE_OK;
}

static int rows_eof(sqlite3_vtab_cursor *base) {
  const struct rows_cursor *cursor = (struct rows_cursor *)base;
  return !cursor->rows || cursor->row >= cursor->rows->count;
}

static int rows_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const struct rows_cursor *cursor = (struct rows_cursor *)base;
  if (column < ((struct typed_table *)base->pVtab)->column_count) {
    struct value value = cursor->rows->cell(cursor->rows->context, cursor->row, column);
    value_result(context, &value);
  }
  return SQLITE_OK;
}

static int rows_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = ((struct rows_cursor *)base)->row;
  return SQLITE_OK;
}

static const sqlite3_module module = {
    .xConnect = typed_table_connect,
    .xBestIndex = rows_best_index,
    .xDisconnect = typed_table_disconnect,
    .xOpen = rows_open,
    .xClose = rows_close,
    .xFilter = rows_filter,
    .xNext = rows_next,
    .xEof = rows_eof,
    .xColumn = rows_column,
    .xRowid = rows_rowid,
};

const char *typed_rows_table(struct connection *connection, struct arena *arena,
                             const struct column_type *types, int count) {
  return typed_table_name(connection, arena,
                          &(struct typed_family){"sieve_values", &module, "c", 1}, types, count);
}

int typed_rows_bind(sqlite3_stmt *statement, int index, struct typed_rows *rows) {
  return sqlite3_bind_pointer(statement, index, rows, POINTER_TYPE, NULL);
}
