#include "plan/scalar/evaluate.h"

#include "host/nested.h"
#include "host/typed_rows.h"

#include <string.h>

static void check_step(struct planner *planner, int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
    return;
  struct error *error = planner->arena->error;
  connection_error(planner->request.connection, status, error);
  if (status == SQLITE_ERROR || status == SQLITE_TOOBIG)
    DECLINE(planner, "an expression fails for some value: %s", error->message);
  arena_check(planner->arena, status);
}

static sqlite3_stmt *prepare(struct planner *planner, const char *sql) {
  sqlite3_stmt *statement;
  check_step(planner,
             sqlite3_prepare_v2(planner->request.connection->db, sql, -1, &statement, NULL));
  arena_defer(planner->arena, finalize_statement, statement);
  check_step(planner, parameters_bind(statement, planner->request.parameters));
  return statement;
}

static bool step(struct planner *planner, sqlite3_stmt *statement) {
  int status = sqlite3_step(statement);
  check_step(planner, status);
  return status == SQLITE_ROW;
}

static struct value first_column(struct planner *planner, sqlite3_stmt *statement) {
  struct value value;
  if (value_from_column(statement, 0, &value) != SQLITE_OK)
    arena_check(planner->arena, error_no_memory(planner->arena->error));
  if (value_has_bytes(&value))
    value.bytes = (unsigned char *)arena_copy(planner->arena, value.bytes, value.length);
  return value;
}

/* Rows in which each axis takes its next value after its stride. */
struct combinations {
  const struct axis *axes;
  int axis_count;
  int64_t *strides, rows;
};

static struct combinations *grid_of(struct arena *arena, const struct axis *axes, int axis_count,
                                    bool combines) {
  struct combinations *grid = ARENA_NEW(arena, struct combinations);
  *grid = (struct combinations){axes, axis_count,
                                arena_array(arena, (size_t)axis_count, sizeof(int64_t)), 1};
  for (int i = axis_count - 1; i >= 0; i--) {
    grid->strides[i] = combines ? grid->rows : 1;
    grid->rows = grid->strides[i] * axes[i].count;
  }
  return grid;
}

static struct value grid_cell(void *context, int64_t row, int column) {
  const struct combinations *grid = context;
  const struct axis *axis = &grid->axes[column];
  return axis->values[row / grid->strides[column] % axis->count];
}

static sqlite3_stmt *select_from_grid(struct planner *planner, const char *columns,
                                      struct combinations *grid) {
  struct arena *arena = planner->arena;
  struct column_type *types = arena_array(arena, (size_t)grid->axis_count, sizeof *types);
  for (int i = 0; i < grid->axis_count; i++) {
    types[i] = grid->axes[i].type;
    types[i].declared = affinity_type(types[i].affinity);
  }
  struct typed_rows *rows = ARENA_NEW(arena, struct typed_rows);
  *rows = (struct typed_rows){grid->rows, grid_cell, grid};
  const char *table = typed_rows_table(planner->request.connection, arena, types, grid->axis_count);
  /* A bare ? takes the number after every ?N before it. */
  sqlite3_stmt *statement =
      prepare(planner, arena_printf(arena, "SELECT %s FROM %s(?)", columns, table));
  check_step(planner, typed_rows_bind(statement, sqlite3_bind_parameter_count(statement), rows));
  return statement;
}

static struct value *evaluate_grid(struct planner *planner, const char *expression,
                                   struct combinations *grid) {
  sqlite3_stmt *statement = select_from_grid(planner, expression, grid);
  struct value *results = arena_array(planner->arena, (size_t)grid->rows, sizeof *results);
  for (int64_t i = 0; i < grid->rows && step(planner, statement); i++)
    results[i] = first_column(planner, statement);
  sqlite3_reset(statement);
  return results;
}

struct value *evaluate_over(struct planner *planner, const char *expression,
                            const struct axis *axes, int axis_count) {
  return evaluate_grid(planner, expression, grid_of(planner->arena, axes, axis_count, true));
}

struct value *evaluate_along(struct planner *planner, const char *expression,
                             const struct axis *columns, int column_count) {
  return evaluate_grid(planner, expression, grid_of(planner->arena, columns, column_count, false));
}

uint64_t *evaluate_ranks(struct planner *planner, const struct value *values, int64_t count,
                         const char *collation) {
  struct axis axis = {values, count, {.affinity = AFFINITY_BLOB}};
  const char *columns = arena_printf(
      planner->arena, "rowid, dense_rank() OVER (ORDER BY c0 COLLATE \"%w\") - 1", collation);
  sqlite3_stmt *statement =
      select_from_grid(planner, columns, grid_of(planner->arena, &axis, 1, true));
  uint64_t *ranks = arena_array(planner->arena, (size_t)count, sizeof *ranks);
  while (step(planner, statement))
    ranks[sqlite3_column_int64(statement, 0)] = (uint64_t)sqlite3_column_int64(statement, 1);
  return ranks;
}

static bool replace_nothing(void *context, sqlite3_str *sql, const struct expr *expr) {
  (void)context, (void)sql, (void)expr;
  return false;
}

static struct value evaluate_select(struct planner *planner, const char *sql) {
  sqlite3_stmt *statement = prepare(planner, sql);
  struct value value = step(planner, statement) ? first_column(planner, statement) : value_null();
  sqlite3_reset(statement);
  return value;
}

struct value evaluate_constant(struct planner *planner, const struct expr *expr) {
  struct parameters parameters = planner->request.parameters;
  struct value value = value_null();
  if (expr->kind == EXPR_PARAMETER)
    return expr->index <= parameters.count ? parameters.values[expr->index - 1] : value;
  if (expr->kind == EXPR_LITERAL && literal_read(expr->text, &value))
    return value;
  sqlite3_str *sql = arena_builder(planner->arena);
  sqlite3_str_appendall(sql, "SELECT ");
  expr_print(sql, expr, replace_nothing, NULL);
  if (expr_is_constant(expr))
    return evaluate_select(planner, arena_text(planner->arena, sql));
  int64_t count;
  const struct value *first = evaluate_rows(planner, arena_text(planner->arena, sql), 1, &count);
  return count > 0 ? *first : value;
}

static bool selects_true(struct planner *planner, const char *sql) {
  struct value answer = evaluate_select(planner, sql);
  return answer.type == SQLITE_INTEGER && answer.integer == 1;
}

struct probing {
  struct planner *planner;
  struct dialect *dialect;
  unsigned asked;
};

static void probe_logarithm(const struct probing *probing, const struct expr *call) {
  struct planner *planner = probing->planner;
  int base = log_base_of(call);
  for (int i = 0; i < LOG_SAMPLE_COUNT && base >= 0; i++) {
    struct value result = evaluate_select(
        planner, arena_printf(planner->arena, "SELECT %s(%g)", call->text, log_samples[i]));
    probing->dialect->logs[base][i] = result.type == SQLITE_FLOAT ? result.real : 0;
  }
}

/* A function is tried only if the query calls it: others may be replaced, or forbidden. */
static void probe_function(void *context, const struct expr *expr) {
  static const char *const probes[][2] = {
      {"like", "SELECT 'A' LIKE 'a'"},
      {"julianday", "SELECT julianday('00:00:00.0006') > julianday('00:00')"},
      {"strftime", "SELECT strftime('%f', '00:00:00.0006', '+0 days') = '00.001'"}};
  struct probing *probing = context;
  if (expr->kind != EXPR_FUNCTION || !expr->built_in)
    return;
  probe_logarithm(probing, expr);
  for (int i = 0; i < COUNT_OF(probes); i++) {
    if (strcmp(expr->text, probes[i][0]) != 0 || probing->asked >> i & 1)
      continue;
    probing->asked |= 1U << i;
    *(i == 0 ? &probing->dialect->like_ignores_case : &probing->dialect->rounds_milliseconds) =
        selects_true(probing->planner, probes[i][1]);
  }
}

const struct dialect *evaluate_dialect(struct planner *planner, const struct expr *expr) {
  sqlite3 *db = planner->request.connection->db;
  struct dialect *dialect = ARENA_NEW(planner->arena, struct dialect);
  struct value third = evaluate_select(planner, "SELECT 1 / 3.0 || ''");
  dialect->most_bytes = sqlite3_limit(db, SQLITE_LIMIT_LENGTH, -1);
  dialect->most_pattern_bytes = sqlite3_limit(db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, -1);
  dialect->real_spelling = hash_short(third.bytes, third.length);
  expr_visit(expr, probe_function, &(struct probing){.planner = planner, .dialect = dialect});
  return dialect;
}

bool evaluate_is_nocase(struct planner *planner, const char *collation) {
  return collation && sqlite3_stricmp(collation, "NOCASE") == 0 &&
         selects_true(planner,
                      "SELECT 'aZ' = 'Az' COLLATE NOCASE AND '_' < 'A' COLLATE NOCASE AND "
                      "'a' < 'a ' COLLATE NOCASE AND '10' < '9' COLLATE NOCASE AND "
                      "'z' < '\u00C9' COLLATE NOCASE AND '\u00C9' < '\u00E0' COLLATE NOCASE AND "
                      "'\u042F' < '\u0430' COLLATE NOCASE");
}

struct value *evaluate_rows(struct planner *planner, const char *sql, int64_t limit,
                            int64_t *count) {
  const struct plan_request *request = &planner->request;
  sqlite3_stmt *statement =
      request->nested(request->connection, planner->arena, sql, request->parameters, NESTED_ANY);
  struct value *values = NULL;
  *count = 0;
  while (*count < limit && step(planner, statement))
    ARENA_PUSH(planner->arena, values, *count, first_column(planner, statement));
  sqlite3_reset(statement);
  return values;
}
