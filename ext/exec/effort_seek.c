/* How few rows SQLite's b-trees lead to. Where it is quick, SQLite is asked to count them. */
#include "exec/effort_internal.h"

#include "exec/selectivity.h"

#include <math.h>
#include <string.h>

static const double COVERED_ROW = 20e-9; /* in a range of a b-tree that has all its columns */

static bool holds_parameter(const struct expr *expr) {
  for (int i = 0; i < expr->argument_count; i++)
    if (holds_parameter(expr->arguments[i]))
      return true;
  return expr->kind == EXPR_PARAMETER;
}

static bool print_column(void *context, sqlite3_str *sql, const struct expr *expr) {
  (void)context;
  if (expr->kind == EXPR_COLUMN)
    sqlite3_str_appendf(sql, "sieve_t.\"%w\"", relation_column_name(expr->relation, expr->index));
  return expr->kind == EXPR_COLUMN;
}

static bool is_unknown(const struct estimator *estimator, const struct column_test *test) {
  return estimator->depth == EFFORT_BEFORE_PARAMETERS && holds_parameter(test->conjunct);
}

/* INFINITY on any failure, which the query itself will meet and report. */
static double ask_number(const struct plan_request *request, const char *sql) {
  sqlite3_stmt *statement;
  double number = INFINITY;
  if (sqlite3_prepare_v2(request->connection->db, sql, -1, &statement, NULL) == SQLITE_OK &&
      parameters_bind(statement, request->parameters) == SQLITE_OK &&
      sqlite3_step(statement) == SQLITE_ROW)
    number = sqlite3_column_double(statement, 0);
  sqlite3_finalize(statement);
  return number;
}

struct locality {
  const struct relation *relation;
  bool local;
};

static void check_local(void *context, const struct expr *expr) {
  struct locality *locality = context;
  if (expr->subquery || (expr->relation && expr->relation != locality->relation) ||
      (expr->kind == EXPR_FUNCTION && !expr->built_in))
    locality->local = false;
}

static double highest_rowid(const struct plan_request *request, const struct relation *relation) {
  return ask_number(request,
                    arena_printf(request->arena, "SELECT max(%s) FROM %s",
                                 relation_column_name(relation, COLUMN_ROWID), relation->sql));
}

/* Of a subquery that stands alone and is one block. */
static bool estimate_alone(const struct estimator *estimator, const struct subquery *subquery,
                           struct effort *effort) {
  struct plan_request request = *estimator->request;
  request.block = subquery->block;
  if (!subquery->sql || !subquery->block || estimator->depth == EFFORT_BEFORE_PARAMETERS)
    return false;
  *effort = effort_estimate_at(&request, estimator->depth, 0);
  return true;
}

static bool is_quick(const struct estimator *estimator, const struct subquery *subquery) {
  const struct block *block = subquery->sql ? subquery->block : NULL;
  struct effort effort;
  if (!block || block->relation_count != 1 || !block->relations[0]->access ||
      estimator->depth == EFFORT_BEFORE_PARAMETERS)
    return false;
  struct locality locality = {block->relations[0], true};
  block_visit(block, check_local, &locality);
  return locality.local && (highest_rowid(estimator->request, block->relations[0]) * SMALL_SHARE <
                                estimator->effort.served_rows ||
                            (block->relations[0]->table &&
                             estimate_alone(estimator, subquery, &effort) && effort.is_lookup));
}

/* Whether it has only constants and such subqueries. */
static bool is_quick_value(const struct estimator *estimator, const struct expr *expr) {
  if (expr->subquery)
    return expr->kind == EXPR_SUBQUERY && is_quick(estimator, expr->subquery);
  bool quick = expr->argument_count > 0 && (expr->kind != EXPR_FUNCTION || expr->built_in);
  for (int i = 0; i < expr->argument_count && quick; i++)
    quick = is_quick_value(estimator, expr->arguments[i]);
  return quick || expr_is_constant(expr);
}

/* Reads a test of the column against subqueries that are quick to try. */
static bool read_subquery_test(const struct estimator *estimator, const struct relation *relation,
                               int column, struct column_test *test) {
  const struct expr *expr = test->conjunct;
  bool compares =
      expr->kind == EXPR_BETWEEN || (expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_GREATER_EQUAL &&
                                     expr->kind != EXPR_NOT_EQUAL);
  if ((!compares && expr->kind != EXPR_IN_SELECT) || !expr_has_subquery(expr) ||
      expr->arguments[0]->kind != EXPR_COLUMN || expr->arguments[0]->relation != relation ||
      expr->arguments[0]->index != column)
    return false;
  for (int i = 1; i < expr->argument_count; i++)
    if (!is_quick_value(estimator, expr->arguments[i]))
      return false;
  test->equals = !compares || expr->kind == EXPR_EQUAL;
  return compares || is_quick(estimator, expr->subquery);
}

/* Writes the tests of one column, and returns how many values they allow: 0 for a range, and -1 if
 * there is no test. A parameter that is not known yet is taken for a value like that of the first
 * row, and `*times` then counts the values. */
static int print_tests(const struct estimator *estimator, sqlite3_str *sql,
                       const struct relation *relation, int column, double *times) {
  const struct effort *effort = &estimator->effort;
  int equals = -1;
  for (int i = 0; i < effort->conjunct_count; i++) {
    struct column_test test = {.conjunct = effort->conjuncts[i], .equals = 1};
    if (!read_subquery_test(estimator, relation, column, &test) &&
        (!column_test_read(test.conjunct, relation, &test) || test.column->index != column ||
         (is_unknown(estimator, &test) && !test.equals)))
      continue;
    equals = test.equals > equals ? test.equals : equals;
    sqlite3_str_appendall(sql, " AND ");
    if (!is_unknown(estimator, &test)) {
      expr_print(sql, test.conjunct, print_column, NULL);
      continue;
    }
    *times *= test.equals;
    const char *name = relation_column_name(relation, column);
    sqlite3_str_appendf(sql, "sieve_t.\"%w\" = (SELECT \"%w\" FROM %s NOT INDEXED LIMIT 1)", name,
                        name, relation->sql);
  }
  return equals;
}

/* Asks a b-tree that begins with these columns how many rows their tests leave. INFINITY if they
 * are many and more than `wanted`, or if there is no test. */
static double count_through(const struct estimator *estimator, struct effort_input *input,
                            const struct btree_column *columns, int column_count, double wanted) {
  const struct plan_request *request = estimator->request;
  int64_t limit = (int64_t)fmax(fmax(LOOKUP_ROWS, input->rows / COUNTED_SHARE), wanted);
  sqlite3_str *sql = arena_builder(request->arena);
  sqlite3_str_appendf(sql, "SELECT count(*) FROM (SELECT 1 FROM %s AS sieve_t WHERE 1",
                      input->relation->sql);
  double times = 1;
  int tested = 0;
  for (int equals = 1; tested < column_count && equals > 0; tested += equals >= 0)
    equals = print_tests(estimator, sql, input->relation, columns[tested].index, &times);
  if (tested == 0)
    return INFINITY;
  input->counted = true;
  sqlite3_str_appendf(sql, " LIMIT %lld)", (long long)limit);
  double count = ask_number(request, arena_text(request->arena, sql));
  return count < (double)limit ? count * times : INFINITY;
}

static void seek(struct effort_input *input, double rows, double seconds) {
  if (seconds >= input->seconds)
    return;
  input->seconds = seconds;
  input->passing = fmin(input->passing, rows);
  input->sought = true;
}

void effort_seek_by_tests(struct estimator *estimator, struct effort_input *input, bool counting) {
  const struct expr *counted = NULL;
  for (int i = 0; i < estimator->effort.conjunct_count; i++) {
    struct column_test test;
    if (!column_test_read(estimator->effort.conjuncts[i], input->relation, &test) ||
        effort_access_of(test.column) == ACCESS_SCAN)
      continue;
    double rows = INFINITY;
    if (effort_access_of(test.column) == ACCESS_UNIQUE && test.equals &&
        test.conjunct->kind != EXPR_IS)
      rows = test.equals;
    else if (counting && !input->sought && !expr_equal(counted, test.column))
      rows = count_through(estimator, input,
                           &(struct btree_column){.index = (counted = test.column)->index}, 1, 0);
    seek(input, rows, (rows + 1) * SOUGHT_ROW);
  }
}

static struct effort_input *effort_input_of(const struct effort *effort,
                                            const struct expr *column) {
  for (int i = 0; column->kind == EXPR_COLUMN && i < effort->input_count; i++)
    if (effort->inputs[i].relation == column->relation)
      return &effort->inputs[i];
  return NULL;
}

/* Lets the rows of `from` lead to those of `to`, if its side of the join has a b-tree. */
static void seek_by_join(const struct effort *effort, const struct expr *from_column,
                         const struct expr *to_column) {
  struct effort_input *from = effort_input_of(effort, from_column),
                      *to = effort_input_of(effort, to_column);
  if (!from || !to || from == to || effort_access_of(to_column) == ACCESS_SCAN ||
      !(from->source || from->sought || from->counted) || from->relation->left)
    return;
  if (effort_access_of(to_column) != ACCESS_UNIQUE && isinf(to->rows))
    return;
  double each = effort_access_of(to_column) == ACCESS_UNIQUE ? 1 : to->rows / fmax(from->rows, 1);
  double rows = from->passing * fmax(each, 1);
  seek(to, rows, rows * SOUGHT_ROW);
}

void effort_seek_by_joins(const struct effort *effort) {
  for (int round = 1; round < effort->input_count && round <= 4; round++)
    for (int i = 0; i < effort->conjunct_count; i++) {
      struct expr *const *sides = effort->conjuncts[i]->arguments;
      if (effort->conjuncts[i]->kind == EXPR_EQUAL) {
        seek_by_join(effort, sides[0], sides[1]);
        seek_by_join(effort, sides[1], sides[0]);
      }
    }
}

double effort_count_ordinary(const struct estimator *estimator, const struct relation *relation) {
  const struct plan_request *request = estimator->request;
  double others = estimator->effort.served_rows;
  double bound = highest_rowid(request, relation);
  if (bound >= 0 && bound * COUNTED_SHARE < others)
    return bound;
  if (estimator->depth != EFFORT_FULL)
    return bound >= 0 && bound < others ? bound : GUESSED_ROWS;
  return fmin(others,
              ask_number(request, arena_printf(request->arena,
                                               "SELECT count(*) FROM (SELECT 1 FROM %s LIMIT %.0f)",
                                               relation->sql, others)));
}

bool effort_is_local(const struct expr *expr, const struct relation *relation) {
  struct locality locality = {relation, effort_names(expr, relation)};
  expr_visit(expr, check_local, &locality);
  return locality.local;
}

void effort_count_passing(const struct estimator *estimator, struct effort_input *input) {
  const struct effort *effort = &estimator->effort;
  const struct plan_request *request = estimator->request;
  sqlite3_str *sql = arena_builder(request->arena);
  sqlite3_str_appendf(sql, "SELECT count(*) FROM %s AS sieve_t WHERE 1", input->relation->sql);
  bool filtered = false;
  for (int i = 0; i < effort->conjunct_count; i++)
    if (effort_is_local(effort->conjuncts[i], input->relation)) {
      sqlite3_str_appendall(sql, " AND ");
      expr_print(sql, effort->conjuncts[i], print_column, NULL);
      filtered = true;
    }
  if (filtered)
    input->filtered = input->passing =
        fmin(input->rows, ask_number(request, arena_text(request->arena, sql)));
  input->counted = true;
}

static bool tests_rowid(const struct effort *effort, const struct relation *relation) {
  struct column_test test;
  for (int i = 0; i < effort->conjunct_count; i++)
    if (column_test_read(effort->conjuncts[i], relation, &test) && expr_is_rowid(test.column))
      return true;
  return false;
}

/* Counts through a range of rowids whose ends are subqueries. */
static double count_rowids(const struct estimator *estimator, struct effort_input *input) {
  for (int i = 0; i < estimator->effort.conjunct_count; i++) {
    const struct expr *test = estimator->effort.conjuncts[i];
    const struct expr *column = test->argument_count > 0 ? test->arguments[0] : test;
    if (expr_is_rowid(column) && column->relation == input->relation)
      return count_through(estimator, input, &(struct btree_column){.index = column->index}, 1,
                           estimator->stake / TABLE_ROW);
  }
  return INFINITY;
}

/* The rows that a subquery's values lead to through a column's b-tree; 0 if nothing tells. Unless
 * the column is unique, they are the same share of its table as the subquery leaves of its own. */
static double rows_in(const struct estimator *estimator, const struct effort_input *input,
                      const struct expr *column, const struct subquery *subquery) {
  struct effort inner;
  if (!estimate_alone(estimator, subquery, &inner) || !inner.largest || subquery->block->grouped)
    return 0;
  bool repeats = inner.largest->source && effort_access_of(column) != ACCESS_UNIQUE;
  return inner.likely_rows_out *
         (repeats ? fmax(input->rows / fmax(inner.largest->rows, 1), 1) : 1);
}

static double guess_rows(const struct estimator *estimator, const struct effort_input *input) {
  double rows = INFINITY;
  for (int i = 0; i < estimator->effort.conjunct_count; i++) {
    const struct expr *test = estimator->effort.conjuncts[i];
    for (int k = 0; k < test->argument_count && test->kind == EXPR_IN_SELECT; k++)
      if (test->arguments[k]->relation == input->relation && expr_is_indexed(test->arguments[k]))
        rows = fmin(rows, rows_in(estimator, input, test->arguments[k], test->subquery));
  }
  return isinf(rows) ? GUESSED_ROWS : fmax(rows, GUESSED_ROWS);
}

void effort_seek_by_plan(struct estimator *estimator, struct effort_input *input) {
  struct effort *effort = &estimator->effort;
  const struct sqlite_plan *plan = estimator_plan(estimator);
  const struct sqlite_loop *loop = sqlite_plan_find(plan, input->relation);
  const struct btree *btree = loop ? sqlite_loop_btree(loop, input->relation) : NULL;
  if (!loop || !(loop->searches || (btree && btree->partial)) ||
      (loop != plan->loops && effort_is_keyed(effort, input)))
    return;
  double rows = INFINITY;
  bool covers = strstr(loop->detail, " USING COVERING INDEX ") == loop->detail;
  input->counted = false;
  if (btree && !btree->partial && !loop->nested)
    rows = count_through(estimator, input, btree->columns, btree->column_count,
                         covers ? 0 : estimator->stake / SOUGHT_ROW);
  else if (!btree && !loop->nested && !(input->counted = tests_rowid(effort, input->relation)))
    rows = count_rowids(estimator, input);
  effort->guesses |= !input->counted;
  effort->stopped_counting |= btree && input->counted && isinf(rows) && !covers;
  rows = input->counted ? rows : guess_rows(estimator, input);
  seek(input, rows, (rows + 1) * SOUGHT_ROW);
  if (covers)
    input->seconds = fmin(input->seconds, SOUGHT_ROW + input->passing * COVERED_ROW);
}
