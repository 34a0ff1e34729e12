#include "exec/project.h"

#include "exec/engine.h"
#include "sheet/source.h"

enum {
  FEW_ROWS = 2048
};

/* NULL if that declines. */
static struct sheet *compute_in_engine(struct plan_request request, const struct sheet *sheet,
                                       const struct block *block) {
  struct store *store = sheet->store;
  const struct relation *relation = block->relations[0];
  struct sheet *read = sheet_create(sheet->site, sheet->rows), *computed = NULL;
  int *columns = arena_array(&store->arena, sheet->field_count, sizeof *columns);
  for (int i = 0; i < sheet->field_count; i++) {
    columns[i] = relation->used[i] ? read->field_count : COLUMN_ABSENT;
    if (relation->used[i])
      sheet_add_field(read, field_copy(read->site, read->site, &sheet->fields[i], read->rows));
  }
  request.block = block;
  request.given = sheet_source(read);
  request.given_columns = columns;
  int status = engine_fill(request, NULL, store, -1, &computed, store->arena.error);
  source_release(request.given);
  sheet_keep_fields(read, 0);
  arena_check(&store->arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
  return status == SQLITE_OK ? computed : NULL;
}

static bool print_column(void *context, sqlite3_str *sql, const struct expr *expr) {
  (void)context;
  if (expr->kind == EXPR_COLUMN)
    sqlite3_str_appendf(sql, expr->affinity == AFFINITY_NONE ? "(+c%d)" : "c%d", expr->index);
  return expr->kind == EXPR_COLUMN;
}

static struct value cell_of(void *sheet, int64_t row, int column) {
  const struct field *field = &((const struct sheet *)sheet)->fields[column];
  return field->words ? field_value(field, row) : value_null();
}

static struct sheet *compute_in_sqlite(struct sheet *sheet, const struct block *block) {
  struct store *store = sheet->store;
  struct arena *arena = store->evaluator.arena;
  const struct relation *relation = block->relations[0];
  sqlite3_str *sql = arena_builder(arena);
  for (int i = 0; i < block->output_count; i++) {
    sqlite3_str_appendall(sql, i == 0 ? "SELECT " : ", ");
    expr_print(sql, block->outputs[i], print_column, NULL);
  }
  sqlite3_str_appendf(sql, " FROM %s(?)",
                      typed_rows_table(store->evaluator.request.connection, arena,
                                       relation->columns, relation->column_count));
  sheet_move(sheet, store_host(store));
  return sheet_of_statement(store, arena_text(arena, sql), block->output_count,
                            &(struct typed_rows){sheet->rows, cell_of, sheet});
}

static void keep_true_rows(struct sheet *sheet, int column) {
  struct field truth;
  if (!field_as_numbers(sheet->site, &sheet->fields[column], sheet->rows, &truth))
    STORE_DECLINE(sheet->store, "a condition gives no number");
  uint64_t one = 1 - (uint64_t)truth.layout.base;
  sheet_filter(sheet, field_words(&truth), one, one);
  field_free(sheet->site, truth);
}

void project_apply(struct plan_request request, struct sheet *sheet,
                   const struct derivation *derivation) {
  const struct block *block = derivation->block;
  if (block) {
    struct sheet *computed =
        sheet->rows > FEW_ROWS ? compute_in_engine(request, sheet, block) : NULL;
    computed = computed ? computed : compute_in_sqlite(sheet, block);
    sheet_move(computed, sheet->site);
    for (int i = 0; i < computed->field_count; i++)
      sheet_add_field(sheet, computed->fields[i]);
  }
  if (derivation->filter >= 0)
    keep_true_rows(sheet, derivation->filter);
  sheet_pick(sheet, derivation->picks, derivation->column_count);
}
