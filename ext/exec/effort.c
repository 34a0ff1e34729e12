#include "exec/effort.h"

#include "exec/selectivity.h"
#include "front/derivation.h"
#include "front/sqlite_plan.h"
#include "plan/join/band.h"

#include <math.h>
#include <string.h>

/* SQLite's seconds for one row, in round figures. Only their ratios to the device's matter. */
static const double TABLE_ROW = 120e-9;  /* of an ordinary table, scanned */
static const double COLUMN_ROW = 120e-9; /* of a column table, handed to SQLite */
static const double SKIPPED_ROW = 50e-9; /* of a column table, dropped by a simple test */
static const double SOUGHT_ROW = 600e-9; /* found through a b-tree */
static const double COVERED_ROW = 20e-9; /* in a range of a b-tree that has all its columns */
static const double JOINED_ROW = 600e-9;
static const double AGGREGATED_ROW = 30e-9;
static const double CALL = 100e-9;
static const double SORTED_ROW = 600e-9;
static const double COUNTED_ROW = 3e-9; /* by count(*) alone, which reads no row */

static const double GUESSED_ROWS = 100; /* of a relation that Sieve does not serve */
static const double BAND_PAIRS = 20;    /* what a row of a band join is worth */

enum {
  COUNTED_SHARE = 200, /* an index is read for up to one in this many of the table's rows */
  SMALL_SHARE = 20     /* a table with one in this many of the largest's rows is quick to scan */
};

struct estimator {
  const struct plan_request *request;
  enum effort_depth depth;
  double stake;              /* see effort_estimate_against() */
  const struct block *block; /* the one that reads the tables */
  struct effort effort;
  struct sqlite_plan plan; /* once it has loops */
};

static bool holds_parameter(const struct expr *expr) {
  for (int i = 0; i < expr->argument_count; i++)
    if (holds_parameter(expr->arguments[i]))
      return true;
  return expr->kind == EXPR_PARAMETER;
}

static enum access access_of(const struct expr *column) {
  if (column->kind != EXPR_COLUMN)
    return ACCESS_SCAN;
  if (column->index == COLUMN_ROWID)
    return ACCESS_UNIQUE;
  return column->relation->access ? column->relation->access[column->index] : ACCESS_SCAN;
}

static void add_block(struct estimator *estimator, const struct block *block);

static void add_subqueries(struct estimator *estimator, const struct expr *expr) {
  if (expr->subquery && !expr->subquery->sql)
    add_block(estimator, expr->subquery->block);
  for (int i = 0; i < expr->argument_count; i++)
    add_subqueries(estimator, expr->arguments[i]);
}

static bool names(const struct expr *expr, const struct relation *relation) {
  for (int i = 0; i < expr->argument_count; i++)
    if (names(expr->arguments[i], relation))
      return true;
  return expr->relation == relation;
}

/* `joined` is the relation whose ON holds the conjunct, or NULL. A LEFT JOIN's ON drops rows of
 * that relation alone, and an IS in WHERE may hold for the row of NULLs that only the whole join
 * finds. */
static bool narrows_search(const struct expr *conjunct, const struct relation *joined) {
  if (joined)
    return !joined->left || names(conjunct, joined);
  for (int i = 0; conjunct->kind == EXPR_IS && i < 2; i++)
    if (conjunct->arguments[i]->kind == EXPR_COLUMN && conjunct->arguments[i]->relation->left)
      return false;
  return true;
}

static void add_conjuncts(struct estimator *estimator, struct expr *const *conjuncts, int count,
                          const struct relation *joined) {
  struct effort *effort = &estimator->effort;
  for (int i = 0; i < count; i++) {
    if (narrows_search(conjuncts[i], joined))
      ARENA_PUSH(estimator->request->arena, effort->conjuncts, effort->conjunct_count,
                 conjuncts[i]);
    add_subqueries(estimator, conjuncts[i]);
  }
}

/* A correlated subquery costs about what a join would. */
static void add_block(struct estimator *estimator, const struct block *block) {
  struct effort *effort = &estimator->effort;
  for (int i = 0; i < block->relation_count; i++) {
    const struct relation *relation = block->relations[i];
    struct effort_input input = {.relation = relation, .rows = GUESSED_ROWS};
    ARENA_PUSH(estimator->request->arena, effort->inputs, effort->input_count, input);
    add_conjuncts(estimator, relation->on, relation->on_count, relation);
  }
  add_conjuncts(estimator, block->where, block->where_count, NULL);
  for (int i = 0; i < block->output_count; i++)
    add_subqueries(estimator, block->outputs[i]);
}

static struct value value_of(const struct estimator *estimator, const struct expr *expr) {
  return plain_value(expr, estimator->request->parameters);
}

static const struct sqlite_plan *plan_of(struct estimator *estimator) {
  const struct plan_request *request = estimator->request;
  if (estimator->plan.loop_count == 0)
    estimator->plan = sqlite_plan_of(request->connection, request->arena, estimator->block,
                                     request->parameters, estimator->block->limit != NULL);
  return &estimator->plan;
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

static struct effort estimate(const struct plan_request *request, enum effort_depth depth,
                              double stake);

/* Of a subquery that stands alone and is one block. */
static bool estimate_alone(const struct estimator *estimator, const struct subquery *subquery,
                           struct effort *effort) {
  struct plan_request request = *estimator->request;
  request.block = subquery->block;
  if (!subquery->sql || !subquery->block || estimator->depth == EFFORT_BEFORE_PARAMETERS)
    return false;
  *effort = estimate(&request, estimator->depth, 0);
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

/* With `counting`, through indexes that are not unique, and ranges. */
static void seek_by_tests(struct estimator *estimator, struct effort_input *input, bool counting) {
  const struct expr *counted = NULL;
  for (int i = 0; i < estimator->effort.conjunct_count; i++) {
    struct column_test test;
    if (!column_test_read(estimator->effort.conjuncts[i], input->relation, &test) ||
        access_of(test.column) == ACCESS_SCAN)
      continue;
    double rows = INFINITY;
    if (access_of(test.column) == ACCESS_UNIQUE && test.equals && test.conjunct->kind != EXPR_IS)
      rows = test.equals;
    else if (counting && !input->sought && !expr_equal(counted, test.column))
      rows = count_through(estimator, input,
                           &(struct btree_column){.index = (counted = test.column)->index}, 1, 0);
    seek(input, rows, (rows + 1) * SOUGHT_ROW);
  }
}

/* Multiplies each part's share by that of one test. */
static void apply_test(const struct estimator *estimator, const struct effort_input *input,
                       const struct column_test *test, double *shares) {
  struct source *source = input->source;
  struct arena *arena = estimator->request->arena;
  int column = test->column->index;
  column = column == COLUMN_ROWID ? column : input->relation->table_columns[column];
  for (int i = 0; i < source->part_count; i++) {
    struct chunk_summary summary;
    if (shares[i] == 0)
      continue;
    arena_check(arena, source->methods->summarize(source, i, column, &summary, arena->error));
    shares[i] *= selectivity_in_chunk(test, estimator->request->parameters, &summary,
                                      fmax(source->parts[i].rows, 1));
  }
}

static bool is_ordinary(const struct relation *relation) {
  return !relation->table || relation->access;
}

static void scan(const struct estimator *estimator, struct effort_input *input) {
  const struct effort *effort = &estimator->effort;
  const struct source *source = estimator->depth == EFFORT_FULL ? input->source : NULL;
  int part_count = source ? source->part_count : 0;
  double *shares = arena_array(estimator->request->arena, part_count, sizeof *shares);
  for (int i = 0; i < part_count; i++)
    shares[i] = 1;
  double guess = 1;
  for (int i = 0; i < effort->conjunct_count; i++) {
    struct column_test test;
    if (!column_test_read(effort->conjuncts[i], input->relation, &test))
      continue;
    guess *= selectivity_guess(test.conjunct);
    if (source)
      apply_test(estimator, input, &test, shares);
  }
  double read = source ? 0 : input->rows;
  input->passing = fmax(input->rows - (source ? (double)source->rows : 0), 0) * guess;
  for (int i = 0; i < part_count; i++) {
    read += shares[i] > 0 ? source->parts[i].rows : 0;
    input->passing += shares[i] * source->parts[i].rows;
  }
  input->seconds = is_ordinary(input->relation) ? input->rows * TABLE_ROW
                                                : read * SKIPPED_ROW + input->passing * COLUMN_ROW;
  input->filtered = input->passing;
  input->skipped = source ? (double)source->rows - read : 0;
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
  if (!from || !to || from == to || access_of(to_column) == ACCESS_SCAN ||
      !(from->source || from->sought || from->counted) || from->relation->left)
    return;
  if (access_of(to_column) != ACCESS_UNIQUE && isinf(to->rows))
    return;
  double each = access_of(to_column) == ACCESS_UNIQUE ? 1 : to->rows / fmax(from->rows, 1);
  double rows = from->passing * fmax(each, 1);
  seek(to, rows, rows * SOUGHT_ROW);
}

static void seek_by_joins(const struct effort *effort) {
  for (int round = 1; round < effort->input_count && round <= 4; round++)
    for (int i = 0; i < effort->conjunct_count; i++) {
      struct expr *const *sides = effort->conjuncts[i]->arguments;
      if (effort->conjuncts[i]->kind == EXPR_EQUAL) {
        seek_by_join(effort, sides[0], sides[1]);
        seek_by_join(effort, sides[1], sides[0]);
      }
    }
}

static bool is_sieves(const struct effort_input *input) {
  return input->relation->table || input->relation->derivation;
}

/* A CTE that is named twice runs once. */
static void open_derived(const struct estimator *estimator, struct effort_input *input) {
  const struct derivation *derivation = input->relation->derivation;
  for (const struct effort_input *other = estimator->effort.inputs; other < input; other++)
    if (other->relation->derivation == derivation) {
      input->rows = other->rows;
      return;
    }
  struct derived_effort derived =
      effort_of_derivation(estimator->request, derivation, estimator->depth);
  input->rows = derived.rows;
  input->served_rows = derived.served_rows;
  input->making_seconds = derived.seconds;
}

/* These need no look at any table. */
static bool has_only_unique_lookups(struct estimator *estimator) {
  struct effort *effort = &estimator->effort;
  for (int i = 0; i < effort->input_count; i++) {
    effort->inputs[i].rows = effort->inputs[i].passing = effort->inputs[i].seconds = INFINITY;
    seek_by_tests(estimator, &effort->inputs[i], false);
  }
  seek_by_joins(effort);
  for (int i = 0; i < effort->input_count; i++)
    if (is_sieves(&effort->inputs[i]) && !(effort->inputs[i].passing < LOOKUP_ROWS))
      return false;
  return true;
}

static void open_input(const struct estimator *estimator, struct effort_input *input) {
  struct arena *arena = estimator->request->arena;
  struct source_table *table = input->relation->table;
  *input = (struct effort_input){.relation = input->relation, .rows = GUESSED_ROWS};
  if (input->relation->derivation)
    open_derived(estimator, input);
  if (!table)
    return;
  arena_check(arena, table->glance
                         ? table->glance(table, &input->source, &input->rows, arena->error)
                         : table->open(table, &input->source, arena->error));
  arena_defer(arena, source_release, input->source);
  input->rows = table->glance ? input->rows : (double)input->source->rows;
  input->served_rows = input->rows;
}

/* The device needs all the rows of an ordinary table, where SQLite may need few. The highest rowid
 * is a quick bound, and only a large table is counted, up to the size of the others. */
static double count_ordinary(const struct estimator *estimator, const struct relation *relation) {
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

static bool is_local(const struct expr *expr, const struct relation *relation) {
  struct locality locality = {relation, names(expr, relation)};
  expr_visit(expr, check_local, &locality);
  return locality.local;
}

/* A small table's filters decide how much of a large one its keys lead to, so they are tried. */
static void count_passing(const struct estimator *estimator, struct effort_input *input) {
  const struct effort *effort = &estimator->effort;
  const struct plan_request *request = estimator->request;
  sqlite3_str *sql = arena_builder(request->arena);
  sqlite3_str_appendf(sql, "SELECT count(*) FROM %s AS sieve_t WHERE 1", input->relation->sql);
  bool filtered = false;
  for (int i = 0; i < effort->conjunct_count; i++)
    if (is_local(effort->conjuncts[i], input->relation)) {
      sqlite3_str_appendall(sql, " AND ");
      expr_print(sql, effort->conjuncts[i], print_column, NULL);
      filtered = true;
    }
  if (filtered)
    input->filtered = input->passing =
        fmin(input->rows, ask_number(request, arena_text(request->arena, sql)));
  input->counted = true;
}

static bool has_conjunct(const struct expr *expr, const struct expr *part) {
  if (expr->kind != EXPR_AND && expr->kind != EXPR_OR)
    return expr_equal(expr, part);
  bool left = has_conjunct(expr->arguments[0], part);
  return left != (expr->kind == EXPR_OR) ? left : has_conjunct(expr->arguments[1], part);
}

/* Whether, wherever `whole` holds, an equality in `expr` joins the relation to others. */
static bool has_key(const struct expr *whole, const struct expr *expr,
                    const struct relation *relation) {
  struct expr *const *sides = expr->arguments;
  if (expr->kind == EXPR_AND || expr->kind == EXPR_OR)
    return has_key(whole, sides[0], relation) ||
           (expr->kind == EXPR_AND && has_key(whole, sides[1], relation));
  return (expr->kind == EXPR_EQUAL || expr->kind == EXPR_IS) &&
         names(sides[0], relation) != names(sides[1], relation) && !expr_is_constant(sides[0]) &&
         !expr_is_constant(sides[1]) && has_conjunct(whole, expr);
}

static bool is_keyed(const struct effort *effort, const struct effort_input *input) {
  for (int i = 0; i < effort->conjunct_count; i++)
    if (has_key(effort->conjuncts[i], effort->conjuncts[i], input->relation))
      return true;
  return false;
}

static bool names_rowid(const struct expr *expr, const struct relation *relation) {
  for (int i = 0; i < expr->argument_count; i++)
    if (names_rowid(expr->arguments[i], relation))
      return true;
  return expr->relation == relation && expr->index == COLUMN_ROWID;
}

/* SQLite's plan does not say how it reads a virtual table. Sieve's find rows by equalities, which
 * may be in an OR or an IN, and by ranges of rowids. */
static bool may_search_columns(const struct effort *effort, const struct relation *relation) {
  for (int i = 0; i < effort->conjunct_count; i++) {
    const struct expr *test = effort->conjuncts[i];
    if (names(test, relation) && !is_local(test, relation) &&
        (test->kind == EXPR_OR || test->kind == EXPR_IN_LIST || names_rowid(test, relation)))
      return true;
  }
  return false;
}

static bool is_searched(struct estimator *estimator, const struct effort_input *input) {
  if (!is_ordinary(input->relation))
    return may_search_columns(&estimator->effort, input->relation);
  const struct sqlite_loop *loop = sqlite_plan_find(plan_of(estimator), input->relation);
  return loop && loop->searches;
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
  bool repeats = inner.largest->source && access_of(column) != ACCESS_UNIQUE;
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

/* Follows what SQLite's plan does with a table beyond what the tests of single columns tell: an
 * index of several columns, of an expression or of some rows, an OR, or a subquery's values. */
static void seek_by_plan(struct estimator *estimator, struct effort_input *input) {
  struct effort *effort = &estimator->effort;
  const struct sqlite_plan *plan = plan_of(estimator);
  const struct sqlite_loop *loop = sqlite_plan_find(plan, input->relation);
  const struct btree *btree = loop ? sqlite_loop_btree(loop, input->relation) : NULL;
  if (!loop || !(loop->searches || (btree && btree->partial)) ||
      (loop != plan->loops && is_keyed(effort, input)))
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

/* In a band join SQLite does not scan the side that it searches, and the other sets the flow. */
static double spare_scan(struct estimator *estimator, const struct effort_input *input,
                         double flow) {
  struct effort *effort = &estimator->effort;
  const struct effort_input *largest = effort->largest;
  bool spares_largest = !largest->sought && is_searched(estimator, largest);
  if (spares_largest || (!input->sought && is_searched(estimator, input)))
    effort->seconds -= spares_largest ? largest->seconds : input->seconds;
  return spares_largest ? fmin(flow, input->filtered) : flow;
}

/* The rows of the largest input meet each of the others, which filter them or multiply them. */
static double join_all(struct estimator *estimator) {
  struct effort *effort = &estimator->effort;
  const struct effort_input *largest = effort->largest;
  double flow = largest->passing;
  for (int i = 0; i < effort->input_count; i++) {
    const struct effort_input *input = &effort->inputs[i];
    effort->seconds += input->seconds;
    bool streams = input->relation->derivation && input->relation->derivation->streams;
    *(streams ? &effort->seconds : &effort->derived_seconds) += input->making_seconds;
    if (input == largest)
      continue;
    if (is_keyed(effort, input)) {
      effort->seconds += flow * JOINED_ROW;
      if (!input->relation->left && !largest->sought)
        flow *= fmax(input->passing / fmax(input->rows, 1), GUESSED_EQUAL);
      continue;
    }
    struct band band;
    bool is_inner = band_find(effort->conjuncts, effort->conjunct_count, input->relation, &band);
    bool banded = is_inner ||
                  (effort->input_count == 2 && !input->relation->left &&
                   band_find(effort->conjuncts, effort->conjunct_count, largest->relation, &band));
    effort->band_rows += is_inner ? input->rows : banded ? largest->rows : 0;
    effort->device_pairs += banded ? BAND_PAIRS * (largest->filtered + input->rows)
                                   : largest->filtered * input->filtered;
    if (is_searched(estimator, input) || is_searched(estimator, largest)) {
      effort->seconds += fmin(flow, fmax(input->filtered, 1)) * SOUGHT_ROW;
      if (banded)
        flow = spare_scan(estimator, input, flow);
      effort->shortcut =
          banded ? "it joins through an index"
                 : "it joins through an index, where the device would try every pair of rows";
      effort->guesses = true;
    } else {
      effort->seconds += flow * input->passing * COLUMN_ROW;
      flow *= fmax(1, input->passing * GUESSED_EQUAL);
    }
  }
  return flow;
}

/* A subquery's result may compute on, as max(id) - 100 does. */
static bool is_end_of_index(const struct expr *output) {
  const struct expr *varying = NULL;
  int count = 0;
  for (int i = 0; i < output->argument_count && output->kind != EXPR_AGGREGATE; i++)
    if (!expr_is_constant(output->arguments[i]))
      varying = output->arguments[i], count++;
  if (count == 1 && !output->subquery)
    return is_end_of_index(varying);
  return expr_is_extreme(output) && output->built_in && !output->filter &&
         access_of(output->arguments[0]) != ACCESS_SCAN;
}

/* Most queries are spared the time of asking SQLite. */
static bool must_be_sorted(const struct expr *term) {
  return term->kind == EXPR_AGGREGATE || (term->kind == EXPR_COLUMN && term->relation->table &&
                                          !term->relation->access && !expr_is_rowid(term));
}

/* Whether SQLite has the block's first rows before it has read the last. */
static bool streams(struct estimator *estimator) {
  const struct block *block = estimator->request->block;
  if (block != estimator->block || (block->grouped && block->key_count == 0))
    return false;
  if (block->order_count == 0 && (!block->grouped || block->distinct))
    return true;
  if (block->order_count > 0 && must_be_sorted(block->order[0].expr))
    return false;
  const struct sqlite_plan *plan = plan_of(estimator);
  return !plan->sorts_rows && !plan->sorts_groups;
}

static double share_past_other_filters(const struct effort *effort) {
  const struct relation *relation = effort->largest->relation;
  double share = 1;
  struct column_test test;
  for (int i = 0; i < effort->conjunct_count; i++)
    if (is_local(effort->conjuncts[i], relation) &&
        !column_test_read(effort->conjuncts[i], relation, &test))
      share *= selectivity_guess(effort->conjuncts[i]);
  return share;
}

/* Nothing tells how many groups there are, so each row is taken for one. */
static void apply_limit(struct estimator *estimator, double flow) {
  struct effort *effort = &estimator->effort;
  const struct block *block = estimator->request->block;
  struct value limit = value_of(estimator, block->limit),
               offset = value_of(estimator, block->offset);
  double wanted = flow;
  bool skips_unknown = block->offset && block->offset->subquery;
  if (limit.type == SQLITE_INTEGER && limit.integer >= 0 && !skips_unknown)
    wanted = fmin(flow, number_as_real(&limit) + 1 +
                            (value_is_number(&offset) ? fmax(number_as_real(&offset), 0) : 0));
  effort->rows_out = block->grouped ? 0 : wanted;
  effort->likely_rows_out = fmin(effort->rows_out, flow * share_past_other_filters(effort));
  effort->stops_early = block->limit && streams(estimator);
  if (effort->stops_early && wanted < flow) {
    effort->seconds *= wanted / flow;
    effort->shortcut = "it stops at the LIMIT";
  }
}

static bool only_counts(const struct effort *effort, const struct block *block) {
  const struct expr *output = block->outputs[0];
  return output->kind == EXPR_AGGREGATE && output->built_in && output->argument_count == 0 &&
         !output->filter && is_ordinary(effort->largest->relation);
}

static bool reads_many_derived(const struct effort *effort) {
  for (int i = 0; i < effort->input_count; i++)
    if (effort->inputs[i].making_seconds > 0)
      return true;
  return false;
}

static void count_call(void *count, const struct expr *expr) {
  *(int *)count += expr->kind == EXPR_FUNCTION && !expr_is_constant(expr);
}

static void add_up(struct estimator *estimator) {
  struct effort *effort = &estimator->effort;
  const struct block *block = estimator->request->block;
  double flow = effort->flow = join_all(estimator);
  int calls = 0;
  block_visit(estimator->block, count_call, &calls);
  effort->seconds += flow * calls * CALL;
  if (effort->largest->sought && !effort->shortcut)
    effort->shortcut = "it finds the rows by rowid or through an index";
  effort->is_lookup = effort->largest->passing < LOOKUP_ROWS && flow < LOOKUP_ROWS &&
                      !effort->guesses && !reads_many_derived(effort) &&
                      (effort->largest->sought || estimator->depth == EFFORT_FULL);
  bool one_value = block == estimator->block && block->grouped && effort->input_count == 1 &&
                   block->key_count == 0 && block->output_count == 1;
  if (one_value && is_end_of_index(block->outputs[0])) {
    effort->seconds = SOUGHT_ROW;
    effort->shortcut = "it reads one end of an index";
    effort->is_lookup |= effort->conjunct_count == 0;
  } else if (one_value && effort->conjunct_count == 0 && only_counts(effort, block)) {
    effort->seconds = flow * COUNTED_ROW;
    effort->shortcut = "it counts whole pages";
  } else if (block->grouped) {
    bool sorts = block->key_count > 0 && !block->distinct;
    effort->seconds += flow * (block->output_count * AGGREGATED_ROW + sorts * SORTED_ROW);
  } else if (block->order_count > 0) {
    effort->seconds += flow * AGGREGATED_ROW;
  }
  effort->seconds_for_all = effort->seconds;
  apply_limit(estimator, flow);
  effort->seconds += effort->derived_seconds;
  effort->seconds_for_all += effort->derived_seconds;
}

static bool has_btrees(const struct effort_input *input) {
  return input->source && input->relation->access;
}

static struct effort estimate(const struct plan_request *request, enum effort_depth depth,
                              double stake) {
  struct estimator estimator = {request, depth, stake, .block = request->block};
  struct effort *effort = &estimator.effort;
  add_block(&estimator, estimator.block);
  if (has_only_unique_lookups(&estimator))
    return (struct effort){.shortcut = "it finds the rows by rowid or through a unique index",
                           .is_lookup = true};
  effort->is_whole = request->block->whole;
  effort->largest = effort->inputs;
  for (int i = 0; i < effort->input_count; i++) {
    struct effort_input *input = &effort->inputs[i];
    open_input(&estimator, input);
    effort->served_rows += input->served_rows;
    if (is_sieves(input) && (!is_sieves(effort->largest) || input->rows > effort->largest->rows))
      effort->largest = input;
  }
  for (int i = 0; i < effort->input_count; i++) {
    struct effort_input *input = &effort->inputs[i];
    if (!input->source && input->relation->access)
      input->rows = count_ordinary(&estimator, input->relation);
    scan(&estimator, input);
    seek_by_tests(&estimator, input, input->source && is_ordinary(input->relation));
    if (has_btrees(input) && !input->sought && effort->conjunct_count > 0 &&
        input->rows >= LOOKUP_ROWS)
      seek_by_plan(&estimator, input);
    if (depth == EFFORT_FULL && has_btrees(effort->largest) &&
        effort->largest->relation->named->btree_count > 0 && input->relation->access &&
        !input->sought && input->rows * SMALL_SHARE < effort->largest->rows)
      count_passing(&estimator, input);
  }
  seek_by_joins(effort);
  add_up(&estimator);
  return *effort;
}

struct effort effort_estimate(const struct plan_request *request, enum effort_depth depth) {
  return estimate(request, depth, 0);
}

struct effort effort_estimate_against(const struct plan_request *request, double seconds) {
  return estimate(request, EFFORT_FULL, seconds);
}
