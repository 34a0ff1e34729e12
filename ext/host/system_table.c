#include "host/system_table.h"

#include "host/eponymous.h"
#include "host/values.h"

#include <stdlib.h>
#include <string.h>

struct system_table_table {
  sqlite3_vtab base;
  struct connection *connection;
  const struct system_table *system_table;
};

struct system_table_cursor {
  sqlite3_vtab_cursor base;
  const struct system_table *system_table;
  struct system_table_scan scan;
  struct arena arena;
  struct value arguments[SYSTEM_TABLE_ARGUMENT_LIMIT];
  struct value **rows;
  int64_t row_count, row;
  struct value (*cell)(const void *context, int64_t row, int column);
  const void *context;
};

struct value system_table_text(const char *text) {
  return text ? value_text(text, (uint32_t)strlen(text)) : value_null();
}

static void copy_bytes(struct arena *arena, struct value *values, int count) {
  for (int i = 0; i < count; i++)
    if (value_has_bytes(&values[i])) {
      const void *bytes = values[i].length > 0 ? (const void *)values[i].bytes : "";
      values[i].bytes = (const unsigned char *)arena_copy(arena, bytes, values[i].length);
    }
}

static struct system_table_cursor *cursor_of(struct system_table_scan *scan) {
  return (struct system_table_cursor *)((char *)scan - offsetof(struct system_table_cursor, scan));
}

static int compare_rows(const void *a, const void *b) {
  const struct value *x = *(struct value *const *)a, *y = *(struct value *const *)b;
  int order = value_compare(x, y);
  return order ? order : value_compare_exactly(x + 1, y + 1);
}

void system_table_sort(struct system_table_scan *scan) {
  struct system_table_cursor *cursor = cursor_of(scan);
  if (cursor->row_count > 1)
    qsort((void *)cursor->rows, (size_t)cursor->row_count, sizeof *cursor->rows, compare_rows);
}

void system_table_add(struct system_table_scan *scan, const struct value *row) {
  struct system_table_cursor *cursor = cursor_of(scan);
  int count = cursor->system_table->column_count;
  struct value *copy = arena_array(scan->arena, (size_t)count, sizeof *copy);
  memcpy(copy, row, (size_t)count * sizeof *copy);
  copy_bytes(scan->arena, copy, count);
  ARENA_PUSH(scan->arena, cursor->rows, cursor->row_count, copy);
}

void system_table_compute(struct system_table_scan *scan, int64_t rows,
                          struct value (*cell)(const void *context, int64_t row, int column),
                          const void *context) {
  struct system_table_cursor *cursor = cursor_of(scan);
  cursor->row_count = rows;
  cursor->cell = cell;
  cursor->context = context;
}

static int system_table_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                                sqlite3_vtab **result, char **message) {
  (void)count, (void)arguments;
  const void *listed;
  struct connection *connection = eponymous_connect(context, &listed);
  const struct system_table *system_table = listed;
  char *schema = sqlite3_mprintf("CREATE TABLE x(%s)", system_table->columns);
  int status = schema ? declare_table(db, schema, message) : SQLITE_NOMEM;
  sqlite3_free(schema);
  if (status == SQLITE_OK && system_table->direct_only)
    status = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
  if (status != SQLITE_OK)
    return status;
  struct system_table_table *table = calloc(1, sizeof *table);
  if (!table)
    return SQLITE_NOMEM;
  table->connection = connection;
  table->system_table = system_table;
  *result = &table->base;
  return SQLITE_OK;
}

static int system_table_disconnect(sqlite3_vtab *table) {
  free(table);
  return SQLITE_OK;
}

/* The plan's number has a bit for each argument that is given. */
static int system_table_best_index(sqlite3_vtab *base, sqlite3_index_info *index) {
  const struct system_table *system_table = ((struct system_table_table *)base)->system_table;
  int given = 0;
  for (int argument = 0; argument < system_table->argument_count; argument++) {
    bool mentioned = false, usable = false;
    for (int i = 0; i < index->nConstraint && !usable; i++) {
      const struct sqlite3_index_constraint *constraint = &index->aConstraint[i];
      if (constraint->iColumn != system_table->column_count + argument ||
          constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
        continue;
      mentioned = true;
      usable = constraint->usable;
      if (usable) {
        index->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++given, 1};
        index->idxNum |= 1 << argument;
      }
    }
    if (mentioned && !usable)
      return SQLITE_CONSTRAINT;
  }
  index->estimatedCost = 100;
  return SQLITE_OK;
}

static int system_table_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  const struct system_table_table *table = (struct system_table_table *)base;
  struct system_table_cursor *cursor = calloc(1, sizeof *cursor);
  if (!cursor)
    return SQLITE_NOMEM;
  cursor->system_table = table->system_table;
  cursor->scan = (struct system_table_scan){table->connection, &cursor->arena, cursor->arguments};
  *result = &cursor->base;
  return SQLITE_OK;
}

static int system_table_close(sqlite3_vtab_cursor *base) {
  arena_clear(&((struct system_table_cursor *)base)->arena);
  free(base);
  return SQLITE_OK;
}

static void make_rows(void *context) {
  struct system_table_cursor *cursor = context;
  copy_bytes(&cursor->arena, cursor->arguments, cursor->system_table->argument_count);
  cursor->system_table->fill(&cursor->scan);
}

static int system_table_filter(sqlite3_vtab_cursor *base, int given, const char *unused, int count,
                               sqlite3_value **values) {
  (void)unused, (void)count;
  struct system_table_cursor *cursor = (struct system_table_cursor *)base;
  arena_clear(&cursor->arena);
  cursor->rows = NULL;
  cursor->cell = NULL;
  cursor->row = cursor->row_count = 0;
  for (int i = 0; i < cursor->system_table->argument_count; i++) {
    cursor->arguments[i] = value_null();
    if ((given >> i & 1) && value_from_sqlite(*values++, &cursor->arguments[i]) != SQLITE_OK)
      return SQLITE_NOMEM;
  }
  struct error error;
  if (arena_run(&cursor->arena, make_rows, cursor, &error) != SQLITE_OK)
    return error_to_table(&error, base->pVtab);
  return SQLITE_OK;
}

static int system_table_next(sqlite3_vtab_cursor *base) {
  ((struct system_table_cursor *)base)->row++;
  return SQLITE_OK;
}

static int system_table_eof(sqlite3_vtab_cursor *base) {
  const struct system_table_cursor *cursor = (struct system_table_cursor *)base;
  return cursor->row >= cursor->row_count;
}

static int system_table_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const struct system_table_cursor *cursor = (struct system_table_cursor *)base;
  int argument = column - cursor->system_table->column_count;
  struct value value = argument >= 0  ? cursor->arguments[argument]
                       : cursor->cell ? cursor->cell(cursor->context, cursor->row, column)
                                      : cursor->rows[cursor->row][column];
  value_result(context, &value);
  return SQLITE_OK;
}

static int system_table_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = ((struct system_table_cursor *)base)->row + 1;
  return SQLITE_OK;
}

static const sqlite3_module module = {
    .xConnect = system_table_connect,
    .xBestIndex = system_table_best_index,
    .xDisconnect = system_table_disconnect,
    .xOpen = system_table_open,
    .xClose = system_table_close,
    .xFilter = system_table_filter,
    .xNext = system_table_next,
    .xEof = system_table_eof,
    .xColumn = system_table_column,
    .xRowid = system_table_rowid,
};

int system_table_register(struct connection *connection, const struct system_table *system_table) {
  return eponymous_add(connection, system_table->name, &module, system_table, sizeof *system_table);
}
