/* A sheet's rows from SQLite. */
#include "base/buffer.h"
#include "sheet/sheet.h"

enum {
  CHECKED_ROWS = 256
};

struct collection {
  struct value_set values; /* from NULL */
  struct buffer codes;     /* 4 bytes each */
};

struct selecting {
  struct store *store;
  const char *sql;
  struct typed_rows *given;
  struct arena *arena; /* of the statement, which must not outlive the run as the store may */
  sqlite3_stmt *statement;
  struct collection *columns;
  int column_count;
  int64_t rows;
};

static void prepare(void *context) {
  struct selecting *selecting = context;
  const struct plan_request *request = &selecting->store->evaluator.request;
  selecting->statement = request->nested(request->connection, selecting->arena, selecting->sql,
                                         request->parameters, NESTED_BLOCKS);
}

static void check_size(const struct selecting *selecting) {
  size_t bytes = 0;
  for (int i = 0; i < selecting->column_count; i++)
    bytes += value_set_memory(&selecting->columns[i].values) + selecting->columns[i].codes.length;
  store_check_text(selecting->store, (double)bytes);
}

static void read_rows(void *context) {
  struct selecting *selecting = context;
  struct store *store = selecting->store;
  sqlite3_stmt *statement = selecting->statement;
  int status =
      selecting->given
          ? typed_rows_bind(statement, sqlite3_bind_parameter_count(statement), selecting->given)
          : SQLITE_OK;
  for (store_check_memory(store, status); (status = sqlite3_step(statement)) == SQLITE_ROW;
       selecting->rows++) {
    if (selecting->rows % CHECKED_ROWS == 0)
      check_size(selecting);
    for (int i = 0; i < selecting->column_count; i++) {
      struct collection *column = &selecting->columns[i];
      struct value value;
      uint32_t code = 0;
      store_check_memory(store, value_from_column(statement, i, &value));
      store_check_memory(store, value_set_add(&column->values, &value, &code));
      buffer_append(&column->codes, &code, sizeof code);
    }
  }
  if (status != SQLITE_DONE)
    arena_check(&store->arena,
                connection_error(store->evaluator.request.connection, status, store->arena.error));
}

static void free_collection(void *pointer) {
  struct collection *column = pointer;
  value_set_free(&column->values);
  buffer_free(&column->codes);
}

static struct field field_of_collection(struct site *host, struct collection *column,
                                        int64_t rows) {
  store_check_memory(host->store, column->codes.failed ? SQLITE_NOMEM : SQLITE_OK);
  struct field field = {site_array_of(host, column->codes.bytes, rows, sizeof(uint32_t)),
                        .layout = list_layout(column->values.values, column->values.count)};
  field.layout.width = sizeof(uint32_t);
  buffer_free(&column->codes);
  struct field narrower;
  if (field.layout.types & BYTES_TYPES)
    return field;
  bool are_numbers = field_as_numbers(host, &field, rows, &narrower);
  field_free(host, are_numbers ? field : narrower);
  return are_numbers ? narrower : field;
}

/* The whole query may never reach a row that fails here. */
struct sheet *sheet_of_statement(struct store *store, const char *sql, int field_count,
                                 struct typed_rows *rows) {
  struct arena *arena = &store->arena, own = {0};
  struct selecting selecting = {store,
                                sql,
                                rows,
                                &own,
                                .column_count = field_count,
                                .columns =
                                    arena_array(arena, field_count, sizeof(struct collection))};
  for (int i = 0; i < field_count; i++) {
    struct value null = value_null();
    arena_defer(arena, free_collection, &selecting.columns[i]);
    store_check_memory(store, value_set_add(&selecting.columns[i].values, &null, &(uint32_t){0}));
  }
  int status = arena_run(&own, prepare, &selecting, arena->error);
  if (status == SQLITE_OK)
    status = arena_run(arena, read_rows, &selecting, arena->error);
  arena_clear(&own);
  arena_check(arena, status == SQLITE_ERROR || status == SQLITE_TOOBIG ? SIEVE_DECLINED : status);
  struct sheet *sheet = sheet_create(store_host(store), selecting.rows);
  for (int i = 0; i < field_count; i++)
    sheet_add_field(sheet, field_of_collection(sheet->site, &selecting.columns[i], sheet->rows));
  return sheet;
}
