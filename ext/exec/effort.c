#include "exec/effort_internal.h"

#include "exec/selectivity.h"
#include "front/derivation.h"
#include "plan/join/band.h"

#include <math.h>
#include <string.h>

/* More of SQLite's seconds for one row. */
static const double SKIPPED_ROW = 50e-9; /* of a column table, dropped by a simple test */
static const double JOINED_ROW = 600e-9;
static const double AGGREGATED_ROW = 30e-9;
static const double CALL = 100e-9;
static const double SORTED_ROW = 600e-9;
static const double COUNTED_ROW = 3e-9; /* by count(*) alone, which reads no row */

static const double BAND_PAIRS = 20; /* what a row of a band join is worth */

enum access effort_access_of(const struct expr *column) {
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

bool effort_names(const struct expr *expr, const struct relation *relation) {
  for (int i = 0; i < expr->argument_count; i++)
    if (effort_names(expr->arguments[i], relation))
      return true;
  return expr->relation == relation;
}

/* `joined` is the relation whose ON holds the conjunct, or NULL. A LEFT JOIN's ON drops rows of
 * that relation alone, and an IS in WHERE may hold for the row of NULLs that only the whole join
 * finds. */
static bool narrows_search(const struct expr *conjunct, const struct relation *joined) {
  if (joined)
    return !joined->left || effort_names(conjunct, joined);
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

const struct sqlite_plan *estimator_plan(struct estimator *estimator) {
  const struct plan_request *request = estimator->request;
  if (estimator->plan.loop_count == 0)
    estimator->plan = sqlite_plan_of(request->connection, request->arena, estimator->block,
                                     request->parameters, estimator->block->limit != NULL);
  return &estimator->plan;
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
    effort_seek_by_tests(estimator, &effort->inputs[i], false);
  }
  effort_seek_by_joins(effort);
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
         effort_names(sides[0], relation) != effort_names(sides[1], relation) &&
         !expr_is_constant(sides[0]) && !expr_is_constant(sides[1]) && has_conjunct(whole, expr);
}

bool effort_is_keyed(const struct effort *effort, const struct effort_input *input) {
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
    if (effort_names(test, relation) && !effort_is_local(test, relation) &&
        (test->kind == EXPR_OR || test->kind == EXPR_IN_LIST || names_rowid(test, relation)))
      return true;
  }
  return false;
}

static bool is_searched(struct estimator *estimator, const struct effort_input *input) {
  if (!is_ordinary(input->relation))
    return may_search_columns(&estimator->effort, input->relation);
  const struct sqlite_loop *loop = sqlite_plan_find(estimator_plan(estimator), input->relation);
  return loop && loop->searches;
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
    if (effort_is_keyed(effort, input)) {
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
         effort_access_of(output->arguments[0]) != ACCESS_SCAN;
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
  const struct sqlite_plan *plan = estimator_plan(estimator);
  return !plan->sorts_rows && !plan->sorts_groups;
}

static double share_past_other_filters(const struct effort *effort) {
  const struct relation *relation = effort->largest->relation;
  double share = 1;
  struct column_test test;
  for (int i = 0; i < effort->conjunct_count; i++)
    if (effort_is_local(effort->conjuncts[i], relation) &&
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

struct effort effort_estimate_at(const struct plan_request *request, enum effort_depth depth,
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
      input->rows = effort_count_ordinary(&estimator, input->relation);
    scan(&estimator, input);
    effort_seek_by_tests(&estimator, input, input->source && is_ordinary(input->relation));
    if (has_btrees(input) && !input->sought && effort->conjunct_count > 0 &&
        input->rows >= LOOKUP_ROWS)
      effort_seek_by_plan(&estimator, input);
    if (depth == EFFORT_FULL && has_btrees(effort->largest) &&
        effort->largest->relation->named->btree_count > 0 && input->relation->access &&
        !input->sought && input->rows * SMALL_SHARE < effort->largest->rows)
      effort_count_passing(&estimator, input);
  }
  effort_seek_by_joins(effort);
  add_up(&estimator);
  return *effort;
}

struct effort effort_estimate(const struct plan_request *request, enum effort_depth depth) {
  return effort_estimate_at(request, depth, 0);
}

struct effort effort_estimate_against(const struct plan_request *request, double seconds) {
  return effort_estimate_at(request, EFFORT_FULL, seconds);
}
