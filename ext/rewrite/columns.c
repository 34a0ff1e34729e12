#include "rewrite/columns.h"

static void read_field(const void *sheet, int column, int64_t first, int64_t count,
                       struct value *values) {
  field_values(&((const struct sheet *)sheet)->fields[column], first, count, values);
}

/* Where a layout of numbers has reals, it has no integer that is too large for one. */
static const struct value *witnesses(const void *sheet, int column, int64_t *count) {
  static const struct value numbers[] = {{.type = SQLITE_INTEGER}, {.type = SQLITE_FLOAT}};
  const struct layout *layout = &((const struct sheet *)sheet)->fields[column].layout;
  bool has_integers = layout->types & 1U << SQLITE_INTEGER;
  if (layout->kind == LAYOUT_DICTIONARY) {
    *count = (int64_t)layout->high + 1;
    return layout->values;
  }
  *count = has_integers + (bool)(layout->types & 1U << SQLITE_FLOAT);
  return numbers + !has_integers;
}

static void release(void *sheet) {
  store_release(((struct sheet *)sheet)->store);
}

int columns_step(struct connection *connection, sqlite3_stmt *statement,
                 struct spool_columns *columns) {
  struct sheet *sheet = NULL, **outer = connection->sheet_taker;
  connection->sheet_taker = &sheet;
  int step = sqlite3_step(statement);
  connection->sheet_taker = outer;
  *columns = (struct spool_columns){sheet, sheet ? sheet->rows : 0, read_field, witnesses, release};
  return step;
}

int columns_read_and_step(struct connection *connection, const struct row_reader *reader) {
  const struct row_reader *outer = connection->row_reader;
  connection->row_reader = reader;
  int step = sqlite3_step(reader->statement);
  connection->row_reader = outer;
  return step;
}

int columns_spool(struct connection *connection, sqlite3_stmt *statement, struct spool *spool,
                  struct error *error) {
  struct spool_columns columns;
  int step = columns_step(connection, statement, &columns);
  return spool_fill(spool, statement, step, columns, error);
}
