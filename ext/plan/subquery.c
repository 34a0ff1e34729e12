#include "plan/subquery.h"

#include "plan/core/input.h"
#include "plan/group/group_by.h"
#include "plan/group/sequence.h"
#include "plan/join/reduction.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"

enum {
  MOST_LIST_VALUES = 1 << 24,
  SEARCH_COST = 100,
  LONG_WALK = 64 /* rows, of which SQLite may need only a few through a b-tree */
};

#define AS_REAL "iif(c0 = CAST(c0 AS NUMERIC), CAST(c0 AS REAL), c0)"

/* Where one side of IN has REAL affinity and the other has none, SQLite rounds integers to reals,
 * though = compares them exactly. */
static bool rounds_integers(enum affinity a, enum affinity b) {
  return (a == AFFINITY_REAL && b == AFFINITY_NONE) || (a == AFFINITY_NONE && b == AFFINITY_REAL);
}

static bool compares_as_reals(const struct expr *expr) {
  return expr->kind == EXPR_IN_SELECT &&
         rounds_integers(expr->arguments[0]->affinity, expr->subquery->result.affinity);
}

static const struct term *standing_alone(struct planner *planner, const struct expr *expr) {
  const struct subquery *subquery = expr->subquery;
  int64_t count;
  if (expr->kind != EXPR_IN_SELECT) {
    const struct value *first = evaluate_rows(planner, subquery->sql, 1, &count);
    return term_constant(planner, expr->kind == EXPR_EXISTS ? value_integer(count)
                                  : count                   ? *first
                                                            : value_null());
  }
  struct operand x = operand_of(planner, expr->arguments[0]);
  struct operand list = {.affinity = subquery->result.affinity,
                         .collation = subquery->result.collation,
                         .explicit_collation = subquery->explicit_collation};
  const struct value *values = evaluate_rows(planner, subquery->sql, MOST_LIST_VALUES, &count);
  if (count == MOST_LIST_VALUES)
    DECLINE(planner, "the subquery of an IN has %d rows or more", MOST_LIST_VALUES);
  if (compares_as_reals(expr) && count > 0) {
    struct axis axis = {values, count, {.affinity = AFFINITY_BLOB}};
    values = evaluate_over(planner, AS_REAL, &axis, 1);
    x.term = x.term->kind == TERM_NUMBER ? arithmetic_real(planner, x.term)
                                         : domain_map(planner, x.term, AS_REAL);
  }
  return compare_in(planner, x, list, values, count);
}

/* The conjunction of the steps, or NULL if they have a loop. */
static struct node *all_filters(struct planner *planner, const struct steps *steps) {
  struct node *all = planner->one;
  for (int i = 0; i < steps->count; i++) {
    if (steps->items[i].first)
      return NULL;
    all = node_and(planner->nodes, all, steps->items[i].condition);
  }
  return all;
}

/* Whether the block has a row for which `extra`, if given, holds too. */
static struct node *exists(struct planner *planner, const struct block *block,
                           const struct expr *extra) {
  int scope_count = planner->scope_count;
  struct join_request request = join_request_of(planner, block);
  if (extra)
    conjuncts_add(planner, &request.conjuncts, extra);
  struct steps *steps = ARENA_NEW(planner->arena, struct steps);
  *steps = join_nested(planner, request, false).steps;
  planner->scope_count = scope_count;
  for (int i = 0; i < steps->count; i++)
    if (!steps->items[i].first && node_is(steps->items[i].condition, 0))
      return planner->zero;
  struct node *simple = all_filters(planner, steps);
  return simple ? simple
                : node_intern(planner->nodes, (struct node){.op = OP_EXISTS,
                                                            .steps = steps,
                                                            .high = 1,
                                                            .scattered = true,
                                                            .cost = SEARCH_COST});
}

static struct node *has_null(struct planner *planner, const struct block *block, int output) {
  struct expr *null = ARENA_NEW(planner->arena, struct expr);
  *null = (struct expr){.kind = EXPR_LITERAL, .text = "NULL"};
  return exists(planner, block, expr_make(planner, EXPR_IS, block->outputs[output], null));
}

/* With no match, IN is NULL if either side has a NULL to offer, unless there is no row at all. */
static const struct term *joined_in(struct planner *planner, const struct expr *expr) {
  struct nodes *nodes = planner->nodes;
  const struct block *block = expr->subquery->block;
  if (compares_as_reals(expr))
    DECLINE(planner, "a correlated IN compares a REAL column with an expression; use EXISTS");
  const struct expr *x = expr->arguments[0];
  const struct expr *y = block->outputs[0];
  struct node *found = exists(planner, block, expr_make(planner, EXPR_EQUAL, x, y));
  struct node *unknown = has_null(planner, block, 0);
  struct node *x_null = scalar_term(planner, x)->null;
  if (!node_is(x_null, 0))
    unknown = node_or(nodes, unknown, node_and(nodes, x_null, exists(planner, block, NULL)));
  return term_condition(planner, found,
                        node_and(nodes, node_not(nodes, found), node_not(nodes, unknown)));
}

static bool is_exact_real(const struct term *term) {
  return term->kind == TERM_NUMBER && !term_outgrows_reals(term);
}

/* Whether rounding changes nothing in a term, nor in an output of the block. */
static bool are_exact_reals(struct planner *planner, const struct block *block,
                            const struct term *term, const struct expr *output) {
  int scope_count = planner->scope_count;
  input_open(planner, block, output->relation, NULL, 0);
  bool are_exact = is_exact_real(term) && is_exact_real(scalar_term(planner, output));
  planner->scope_count = scope_count;
  return are_exact;
}

/* Whether it is NULL or false without a match would take a look at every row. */
static const struct term *row_in(struct planner *planner, const struct expr *expr) {
  const struct block *block = expr->subquery->block;
  const struct expr *all = NULL;
  for (int i = 0; i < expr->argument_count; i++) {
    const struct expr *x = expr->arguments[i], *y = block->outputs[i];
    const struct term *term = scalar_term(planner, x);
    if (!expr->subquery->is_filter &&
        !(node_is(term->null, 0) && node_is(has_null(planner, block, i), 0)))
      DECLINE(planner, "a row value or its IN has NULLs; use EXISTS");
    if (rounds_integers(x->affinity, y->affinity) && !are_exact_reals(planner, block, term, y))
      DECLINE(planner, "a row value's IN compares a REAL column with large integers or text");
    const struct expr *equal = expr_make(planner, EXPR_EQUAL, x, y);
    all = all ? expr_make(planner, EXPR_AND, all, equal) : equal;
  }
  return term_test(planner, exists(planner, block, all), planner->zero);
}

static struct group_by *walk_rows(struct planner *planner, const struct block *block,
                                  const struct pipeline *rows) {
  for (int i = 0; i < block->relation_count && planner->request.connection->offload == OFFLOAD_AUTO;
       i++)
    if (rows->effort > LONG_WALK && block->relations[i]->named &&
        block->relations[i]->named->btree_count > 0)
      DECLINE(planner, "a correlated subquery has many rows, which SQLite may find by an index");
  return group_by_nested(planner, rows);
}

struct row_reading {
  struct planner *planner;
  const struct input *inner;
  struct input *row;
};

static void read_from_row(void *context, const struct expr *expr) {
  const struct row_reading *reading = context;
  struct planner *planner = reading->planner;
  if (expr->subquery)
    DECLINE(planner, "a subquery is the result of a correlated one that has several rows");
  if (expr->kind != EXPR_COLUMN || expr->relation != reading->inner->relation)
    return;
  struct substitution known = {
      expr,
      input_column(planner, reading->row, input_source_column(reading->inner, expr), FORM_NATURAL)};
  ARENA_PUSH(planner->arena, planner->substitutions, planner->substitution_count, known);
}

/* Has the result read the first of the rows, and returns whether there is one. */
static struct node *choose_row(struct planner *planner, const struct block *block,
                               const struct pipeline *rows) {
  struct nodes *nodes = planner->nodes;
  if (!rows->input)
    DECLINE(planner, "a correlated subquery may have several rows of a join");
  struct node *position = sequence_first_position(walk_rows(planner, block, rows), block);
  struct input *row = input_at(planner, rows->input->source,
                               node_binary(nodes, OP_SUBTRACT, position, planner->one));
  row->present = node_not(nodes, node_is_zero(nodes, position));
  expr_visit(block->outputs[0], read_from_row, &(struct row_reading){planner, rows->input, row});
  return row->present;
}

static const struct term *first_row(struct planner *planner, const struct block *block) {
  struct pipeline rows = join_nested(planner, join_request_of(planner, block), true);
  struct node *found = all_filters(planner, &rows.steps);
  found = found ? found : choose_row(planner, block, &rows);
  const struct term *values[] = {scalar_term(planner, block->outputs[0]),
                                 term_constant(planner, value_null())};
  return choice_first(planner, &found, values, 2);
}

struct correlation {
  struct planner *planner;
  uint64_t outer; /* the inputs of enclosing blocks */
  struct group_by *group_by;
};

static bool reads_outer(const struct correlation *correlation, const struct expr *expr) {
  return expr_inputs(correlation->planner, expr) & correlation->outer;
}

static void require_inner(const struct correlation *correlation, const struct expr *expr) {
  if (reads_outer(correlation, expr))
    DECLINE(correlation->planner,
            "an aggregate subquery is correlated by something other than an equality");
}

static void substitute_aggregates(struct correlation *correlation, const struct expr *expr) {
  struct planner *planner = correlation->planner;
  if (!expr || scalar_substitute(planner, expr))
    return;
  if (expr->kind != EXPR_AGGREGATE) {
    for (int i = 0; i < expr->argument_count; i++)
      substitute_aggregates(correlation, expr->arguments[i]);
    return;
  }
  if (!correlation->group_by->is_nested)
    require_inner(correlation, expr);
  struct substitution known = {expr, aggregate_term(correlation->group_by, expr)};
  if (known.term->overflow)
    DECLINE(planner, "a sum in a correlated subquery may overflow");
  ARENA_PUSH(planner->arena, planner->substitutions, planner->substitution_count, known);
}

/* Groups `rows` by the inner sides of the equalities, to be read by their outer sides. */
static void group_by_equalities(struct correlation *correlation, struct pipeline rows,
                                struct expr_list equalities) {
  struct planner *planner = correlation->planner;
  struct nodes *nodes = planner->nodes;
  struct key_parts parts = {0};
  struct key_parts probes = {0};
  for (int i = 0; i < equalities.count; i++) {
    const struct expr *equality = equalities.items[i];
    int side = reads_outer(correlation, equality->arguments[0]);
    require_inner(correlation, equality->arguments[side]);
    if (expr_inputs(planner, equality->arguments[1 - side]) & ~correlation->outer)
      require_inner(correlation, equality);
    struct join_key key = join_key_of(planner, equality, side);
    if (!key.exact)
      DECLINE(planner, "an aggregate subquery is correlated by real numbers");
    steps_add_filter(planner, &rows.steps,
                     node_binary(nodes, OP_LESS, key.build, node_argument(nodes, key.size)));
    if (i == 0)
      pipeline_add_filter(planner, &rows,
                          reduction_filter(planner, &rows, key,
                                           expr_inputs(planner, equality->arguments[1 - side])));
    key_parts_add(planner, &parts, key.build, key.size + 1);
    key_parts_add(planner, &probes, key.probe, key.size + 1);
  }
  correlation->group_by = group_by_create(planner, &rows, parts);
  correlation->group_by->read_parts = probes.values;
}

static const struct term *aggregated(struct planner *planner, const struct block *block) {
  int scope_count = planner->scope_count;
  struct correlation correlation = {.planner = planner};
  for (int i = 0; i < scope_count; i++)
    correlation.outer |= planner->scope[i]->bit;
  for (int i = 0; i < block->relation_count; i++)
    for (int c = 0; c < block->relations[i]->on_count; c++)
      require_inner(&correlation, block->relations[i]->on[c]);
  struct expr_list all = join_request_of(planner, block).conjuncts;
  struct join_request request = {.block = block};
  for (int i = 0; i < all.count; i++) {
    const struct expr *conjunct = all.items[i];
    if (conjunct->kind != EXPR_EQUAL && conjunct->kind != EXPR_IS)
      require_inner(&correlation, conjunct);
    struct expr_list *list =
        reads_outer(&correlation, conjunct) ? &request.later : &request.conjuncts;
    ARENA_PUSH(planner->arena, list->items, list->count, conjunct);
  }
  group_by_equalities(&correlation, join_scan(planner, request), request.later);
  substitute_aggregates(&correlation, block->outputs[0]);
  group_by_finish(correlation.group_by);
  planner->scope_count = scope_count;
  return scalar_term(planner, block->outputs[0]);
}

struct subquery_attempt {
  struct planner *planner;
  const struct expr *expr;
  const struct term *term;
};

static void try_aggregated(void *context) {
  struct subquery_attempt *attempt = context;
  attempt->term = aggregated(attempt->planner, attempt->expr->subquery->block);
}

/* What no table of groups can hold is added up for each outer row. */
static const struct term *folded(struct planner *planner, const struct block *block) {
  struct pipeline rows = join_nested(planner, join_request_of(planner, block), true);
  substitute_aggregates(
      &(struct correlation){planner, .group_by = walk_rows(planner, block, &rows)},
      block->outputs[0]);
  return scalar_term(planner, block->outputs[0]);
}

static const struct term *correlated_value(struct planner *planner, const struct expr *expr) {
  const struct block *block = expr->subquery->block;
  int scope_count = planner->scope_count;
  int substitution_count = planner->substitution_count;
  struct subquery_attempt attempt = {planner, expr, NULL};
  if (!block->grouped)
    attempt.term = first_row(planner, block);
  else if (planner_attempt(planner, try_aggregated, &attempt))
    attempt.term = folded(planner, block);
  planner->scope_count = scope_count;
  planner->substitution_count = substitution_count;
  return attempt.term;
}

static bool reads_sieve_table(const struct block *block) {
  for (int i = 0; i < block->relation_count; i++)
    if (block->relations[i]->table || block->relations[i]->derivation)
      return true;
  return false;
}

static void try_joined_in(void *context) {
  struct subquery_attempt *attempt = context;
  attempt->term = joined_in(attempt->planner, attempt->expr);
}

const struct term *subquery_term(struct planner *planner, const struct expr *expr) {
  const struct block *block = expr->subquery->block;
  if (expr->argument_count > 1)
    return row_in(planner, expr);
  if (expr->subquery->sql) {
    struct subquery_attempt attempt = {planner, expr, NULL};
    if (expr->kind == EXPR_IN_SELECT && block && !block->grouped && reads_sieve_table(block))
      planner_attempt(planner, try_joined_in, &attempt);
    return attempt.term ? attempt.term : standing_alone(planner, expr);
  }
  if (!block)
    DECLINE(planner, "a correlated subquery has OFFSET, a window or several blocks");
  if (block->key_count > 0 || block->having || (block->grouped && expr->kind != EXPR_SUBQUERY))
    DECLINE(planner,
            "a correlated subquery has GROUP BY or HAVING, or an aggregate under IN or EXISTS");
  if (expr->kind == EXPR_SUBQUERY)
    return correlated_value(planner, expr);
  if (expr->kind == EXPR_IN_SELECT)
    return joined_in(planner, expr);
  return term_test(planner, exists(planner, block, NULL), planner->zero);
}
