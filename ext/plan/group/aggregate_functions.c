/* The aggregate functions. */
#include "plan/group/group_by.h"

#include "front/user_function.h"
#include "plan/group/sequence.h"
#include "plan/group/statistic.h"
#include "plan/scalar/compare.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/partwise.h"
#include "plan/scalar/scalar.h"

#include <string.h>

static const struct term *count_of(struct group_by *group_by, struct argument_term x) {
  struct planner *planner = group_by->planner;
  struct node *count = group_by_count(group_by, node_not(planner->nodes, x.null));
  double most = group_by->rows.most_rows;
  return term_integer(planner, count, planner->zero, 0, most < 0x1p62 ? (int64_t)most : INT64_MAX);
}

/* Text counts as a real, unless all of it reads as an integer. */
static const struct term *addend(struct group_by *group_by, struct argument_term x) {
  struct planner *planner = group_by->planner;
  const struct term *term = x.term;
  if (term->kind != TERM_NUMBER)
    term = domain_convert(planner, term, "(SELECT sum(v) FROM (SELECT c0 AS v))");
  return x.null == x.term->null ? term : term_or_null(planner, term, x.null);
}

static const struct term *sum_of(struct group_by *group_by, struct argument_term x) {
  return sum_term(group_by, SUM_SUM, addend(group_by, x));
}

static const struct term *total_of(struct group_by *group_by, struct argument_term x) {
  return sum_term(group_by, SUM_TOTAL, addend(group_by, x));
}

static const struct term *average_of(struct group_by *group_by, struct argument_term x) {
  return sum_term(group_by, SUM_AVERAGE, addend(group_by, x));
}

/* How min() or max() reads an accumulator: for the group being read, or for each row's own. */
struct extreme {
  struct group_by *group_by;
  struct node *(*read)(struct group_by *group_by, struct node *value);
  bool least;
};

/* Of equal values that look different SQLite gives the first, which no accumulator tells. */
static bool must_find_ties(struct extreme extreme) {
  return extreme.read == group_by_max && extreme.group_by->is_result &&
         sequence_must_agree(extreme.group_by->planner);
}

/* The least or greatest of an unsigned `order` up to `highest`, where `counts`. Sets `*none`. */
static struct node *extreme_order(struct extreme extreme, struct node *order, uint64_t highest,
                                  struct node *counts, struct node **none) {
  struct planner *planner = extreme.group_by->planner;
  struct nodes *nodes = planner->nodes;
  /* One more than the order leaves 0 for no row at all, where there is room. */
  bool room = highest < UINT64_MAX;
  struct node *top = node_argument(nodes, (int64_t)(highest + room));
  struct node *step = node_constant(nodes, room);
  struct node *value = extreme.least ? node_binary(nodes, OP_SUBTRACT, top, order)
                                     : node_binary(nodes, OP_ADD, order, step);
  struct node *best = extreme.read(extreme.group_by, node_when(nodes, counts, value));
  *none = node_is_zero(nodes, room ? best : extreme.read(extreme.group_by, counts));
  return extreme.least ? node_binary(nodes, OP_SUBTRACT, top, best)
                       : node_binary(nodes, OP_SUBTRACT, best, step);
}

/* Where different codes may be equal, the rank leads and the code follows in the low bits. */
static struct node *extreme_of_ranks(struct extreme extreme, const struct term *rank,
                                     struct node *code, struct argument_term x,
                                     struct node **none) {
  struct nodes *nodes = extreme.group_by->planner->nodes;
  int64_t unit = (int64_t)1 << bits_for(x.term->layout->high);
  struct node *order = node_binary(nodes, OP_ADD, node_times(nodes, rank->integer, unit), code);
  order = extreme_order(extreme, order, (uint64_t)((rank->high + 1) * unit),
                        node_not(nodes, x.null), none);
  return node_binary(nodes, OP_BIT_AND, order, node_argument(nodes, unit - 1));
}

static const struct term *extreme_code(struct extreme extreme, struct argument_term x) {
  struct planner *planner = extreme.group_by->planner;
  struct nodes *nodes = planner->nodes;
  const struct layout *layout = x.term->layout;
  const struct term *rank = x.term;
  bool binary = collation_is_binary(x.collation);
  bool may_tie = x.term->kind == TERM_CODE && (!binary || must_find_ties(extreme)) &&
                 !domain_rank(planner, &rank, 1, x.collation);
  struct node *none;
  struct node *code =
      x.term->kind == TERM_CODE && (!binary || may_tie)
          ? extreme_of_ranks(extreme, rank, x.term->code, x, &none)
          : extreme_order(extreme, x.term->code, layout->high, node_not(nodes, x.null), &none);
  if (may_tie && must_find_ties(extreme)) {
    struct node *high = node_argument(nodes, (int64_t)layout->high);
    struct node *other = extreme_of_ranks(
        extreme, rank, node_binary(nodes, OP_SUBTRACT, high, x.term->code), x, &none);
    struct node *same = node_binary(nodes, OP_EQUAL, node_binary(nodes, OP_ADD, code, other), high);
    sequence_note_ambiguous(planner, node_not(nodes, node_or(nodes, none, same)));
  }
  return term_from_code(planner, layout, node_when(nodes, node_not(nodes, none), code), true);
}

static const struct term *extreme_of_type(struct extreme extreme, const struct term *term,
                                          struct node *counts) {
  struct planner *planner = extreme.group_by->planner;
  struct nodes *nodes = planner->nodes;
  uint64_t highest;
  struct node *none;
  struct node *order = term_order(planner, term, NULL, &highest);
  order = extreme_order(extreme, order, highest, counts, &none);
  if (!term->real)
    return term_integer(planner, node_offset(nodes, order, term->low), none, term->low, term->high);
  order = node_binary(nodes, OP_BIT_XOR, order, node_constant(nodes, INT64_MIN));
  return term_real(planner, node_real_call(nodes, "real_from_order", OPERANDS(order)), none,
                   term->interval);
}

/* Integers and reals each have their own extreme, and the two are compared at the end. */
static const struct term *extreme_number(struct extreme extreme, struct argument_term x) {
  struct planner *planner = extreme.group_by->planner;
  struct nodes *nodes = planner->nodes;
  const struct term *term = x.term;
  struct node *counts = node_not(nodes, x.null);
  if (!term->integer || !term->real)
    return extreme_of_type(extreme, term, counts);
  const struct term *real =
      extreme_of_type(extreme, term_real(planner, term->real, term->null, term->interval),
                      node_and(nodes, counts, term->is_real));
  const struct term *integer = extreme_of_type(
      extreme, term_integer(planner, term->integer, term->null, term->low, term->high),
      node_and(nodes, counts, node_not(nodes, term->is_real)));
  struct node *beats = extreme.least ? compare_numbers(planner, OP_LESS, real, integer)
                                     : compare_numbers(planner, OP_LESS, integer, real);
  if (must_find_ties(extreme))
    sequence_note_ambiguous(planner,
                            node_and(nodes, compare_numbers(planner, OP_EQUAL, real, integer),
                                     node_not(nodes, node_or(nodes, real->null, integer->null))));
  struct node *take_real =
      node_or(nodes, integer->null, node_and(nodes, beats, node_not(nodes, real->null)));
  return choice_first(planner, &take_real, (const struct term *[]){real, integer}, 2);
}

static const struct term *extreme_of(struct extreme extreme, struct argument_term x) {
  if (x.term->kind == TERM_TEXT)
    x.term = domain_code(extreme.group_by->planner, x.term);
  const struct term *best = x.term->code ? extreme_code(extreme, x) : extreme_number(extreme, x);
  if (extreme.read != group_by_max || best->kind != TERM_NUMBER || !best->real || !x.term->real)
    return best;
  struct term signed_best = *best;
  signed_best.real = sequence_sign_zero(extreme.group_by, best->real, x.term, x.null);
  signed_best.code = NULL;
  signed_best.layout = NULL;
  return signed_best.real == best->real ? best : term_keep(extreme.group_by->planner, signed_best);
}

static const struct term *min_of(struct group_by *group_by, struct argument_term x) {
  return extreme_of((struct extreme){group_by, group_by_max, true}, x);
}

static const struct term *max_of(struct group_by *group_by, struct argument_term x) {
  return extreme_of((struct extreme){group_by, group_by_max, false}, x);
}

static const struct aggregate {
  const char *name;
  bool counts_repeats; /* so DISTINCT changes it */
  const struct term *(*term)(struct group_by *group_by, struct argument_term x);
} aggregates[] = {
    {"avg", true, average_of},
    {"count", true, count_of},
    {"max", false, max_of},
    {"min", false, min_of},
    {"sum", true, sum_of},
    {"total", true, total_of},
    {"sieve_approx_count_distinct", false, distinct_estimate_term},
    {"sieve_avg", true, average_of},
    {"sieve_histogram", true, NULL},
    {"sieve_median", true, quantile_term},
    {"sieve_quantile", true, quantile_term},
    {"sieve_stddev", true, stddev_term},
    {"sieve_sum", true, sum_of},
    {"sieve_total", true, total_of},
};

static const struct aggregate *find_aggregate(const struct expr *call) {
  bool known = call->built_in || strncmp(call->text, "sieve_", strlen("sieve_")) == 0;
  for (int i = 0; i < COUNT_OF(aggregates) && known; i++)
    if (strcmp(aggregates[i].name, call->text) == 0)
      return &aggregates[i];
  return NULL;
}

bool aggregate_exists(const struct expr *call) {
  return find_aggregate(call) != NULL;
}

static const struct term *shared_term(struct group_by *group_by, const struct expr *expr) {
  for (int i = 0; i < group_by->argument_count && expr->kind != EXPR_COLUMN; i++)
    if (expr_equal(group_by->arguments[i].expr, expr))
      return group_by->arguments[i].term;
  struct substitution known = {expr, scalar_term(group_by->planner, expr)};
  ARENA_PUSH(group_by->planner->arena, group_by->arguments, group_by->argument_count, known);
  return known.term;
}

static struct argument_term argument_of(struct group_by *group_by, const struct expr *call) {
  struct planner *planner = group_by->planner;
  struct argument_term x = {term_test(planner, planner->one, planner->zero), planner->zero, NULL,
                            .call = call};
  if (call->argument_count > 0) {
    const struct term *counted = partwise_counted(planner, call);
    x.term = counted ? counted : shared_term(group_by, call->arguments[0]);
    x.null = x.term->null;
    x.collation = call->arguments[0]->collation;
  }
  if (call->filter) {
    struct node *kept = scalar_truth(planner, shared_term(group_by, call->filter));
    x.null = node_or(planner->nodes, x.null, node_not(planner->nodes, kept));
  }
  return x;
}

/* Groups the rows by the keys and `x`, and those groups by the keys alone. `x` becomes their value.
 */
static struct group_by *distinct_values(struct group_by *group_by, struct argument_term *x) {
  struct planner *planner = group_by->planner;
  const struct key_parts *keys = &group_by->parts;
  struct key_parts parts = {0};
  for (int i = 0; i < keys->count; i++)
    key_parts_add(planner, &parts, keys->values[i], keys->sizes[i]);
  const struct group_key *key = group_key_create(planner, x->term, x->collation, &parts);
  struct pipeline rows = group_by->rows;
  rows.steps = steps_copy(planner, &rows.steps);
  pipeline_add_filter(planner, &rows, node_not(planner->nodes, x->null));

  struct group_by *values = group_by_create(planner, &rows, parts);
  struct pipeline cells = group_by_scan(values);
  x->term = group_key_read(values, key);
  x->null = x->term->null;
  struct group_by *totals = group_by_create(
      planner, &cells, (struct key_parts){values->read_parts, keys->sizes, keys->count});
  totals->read_parts = group_by->read_parts;
  ARENA_PUSH(planner->arena, group_by->others, group_by->other_count, values);
  ARENA_PUSH(planner->arena, group_by->others, group_by->other_count, totals);
  return totals;
}

static const struct term *users_term(struct group_by *group_by,
                                     const struct user_function *function,
                                     const struct expr *call) {
  if (!call->distinct)
    return function->plan_aggregate(group_by, function, call, NULL);
  struct argument_term x = argument_of(group_by, call);
  group_by = distinct_values(group_by, &x);
  return function->plan_aggregate(group_by, function, call, x.term);
}

const struct term *aggregate_term(struct group_by *group_by, const struct expr *call) {
  if (group_by->is_nested && (!call->built_in || (call->distinct && !expr_is_extreme(call))))
    DECLINE(group_by->planner, "%s() needs a table, and is correlated by more than equalities",
            call->text);
  const struct user_function *users =
      user_function_called(group_by->planner->request.connection, call, DEFINITION_AGGREGATE);
  if (users)
    return users_term(group_by, users, call);
  const struct aggregate *aggregate = find_aggregate(call);
  if (!aggregate)
    DECLINE(group_by->planner, "the aggregate %s() has no kernel", call->text);
  if (!aggregate->term)
    DECLINE(group_by->planner, "a kernel cannot read the result of %s()", call->text);
  struct argument_term x = argument_of(group_by, call);
  group_by_make_room(group_by);
  if (call->distinct && aggregate->counts_repeats)
    group_by = distinct_values(group_by, &x);
  return aggregate->term(group_by, x);
}

struct node **aggregate_histogram(struct group_by *group_by, const struct expr *call,
                                  struct binning *binning) {
  return histogram_counts(group_by, argument_of(group_by, call), binning);
}

struct node *aggregate_is_extreme(struct group_by *group_by, const struct expr *call) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct argument_term x = argument_of(group_by, call);
  struct extreme extreme = {group_by, group_by_max_for_rows, strcmp(call->text, "min") == 0};
  const struct term *best = extreme_of(extreme, x);
  const struct term *equal =
      compare(planner, EXPR_EQUAL, (struct operand){.term = x.term, .collation = x.collation},
              (struct operand){.term = best});
  return node_or(nodes, best->null, node_and(nodes, equal->truth, node_not(nodes, x.null)));
}
