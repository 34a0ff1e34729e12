#include "approx/interval.h"

#include "approx/bucket.h"
#include "column/source.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/scalar.h"

#include <math.h>

enum {
  MOST_NODES = 20000, /* bounds repeat their operands, and the planner visits every repeat */
  MOST_LISTED = 32
};

#define MAKE(kind, ...) interval_make(intervals, kind, NULL, EXPRS(__VA_ARGS__))
#define CALL(name, ...) interval_make(intervals, EXPR_FUNCTION, name, EXPRS(__VA_ARGS__))
#define LITERAL(text) interval_literal(intervals, text)

static const struct range no_rule;

static void spend_nodes(struct intervals *intervals, const struct expr *expr, int *left) {
  if (--*left < 0)
    arena_fail(intervals->arena, SIEVE_DECLINED, "an expression is nested too deeply");
  for (int i = 0; i < expr->argument_count; i++)
    spend_nodes(intervals, expr->arguments[i], left);
}

struct expr *interval_make(struct intervals *intervals, enum expr_kind kind, const char *text,
                           struct expr **arguments) {
  struct expr *expr = ARENA_NEW(intervals->arena, struct expr);
  *expr = (struct expr){.kind = kind, .text = text, .built_in = true, .deterministic = true};
  for (; *arguments; arguments++)
    ARENA_PUSH(intervals->arena, expr->arguments, expr->argument_count, *arguments);
  spend_nodes(intervals, expr, &(int){MOST_NODES});
  return expr;
}

struct expr *interval_literal(struct intervals *intervals, const char *text) {
  return interval_make(intervals, EXPR_LITERAL, text, (struct expr *[]){NULL});
}

struct expr *interval_and(struct intervals *intervals, struct expr *a, struct expr *b) {
  return !a ? b : !b ? a : MAKE(EXPR_AND, a, b);
}

static struct expr *untrue(struct intervals *intervals, struct expr *condition) {
  return MAKE(EXPR_NOT, MAKE(EXPR_IS_TRUE, condition));
}

/* Whether it reads no leading bits. A subquery is a join, and its keys are read whole. */
static bool is_exact(const struct intervals *intervals, const struct expr *expr) {
  if (expr->kind == EXPR_COLUMN) {
    for (int i = 0; i < intervals->whole_count; i++)
      if (expr_equal(intervals->whole[i], expr))
        return true;
    return !expr->relation->table || expr->index == COLUMN_ROWID;
  }
  for (int i = 0; i < expr->argument_count && !expr->subquery; i++)
    if (!is_exact(intervals, expr->arguments[i]))
      return false;
  return true;
}

static struct expr *part_of(struct intervals *intervals, const struct expr *column,
                            enum column_part part, enum column_use use) {
  struct expr *copy = ARENA_NEW(intervals->arena, struct expr);
  *copy = *column;
  copy->part = part;
  copy->plan = part == PART_VALUE ? NULL : bucket_term;
  copy->use = use;
  return copy;
}

/* `expr` over the low ends of its buckets, which is its value where `*settled` holds. */
static struct expr *at_low_ends(struct intervals *intervals, struct expr *expr,
                                struct expr **settled) {
  if (is_exact(intervals, expr))
    return expr;
  if (expr->kind == EXPR_COLUMN) {
    *settled = interval_and(intervals, *settled, part_of(intervals, expr, PART_SETTLED, USE_ORDER));
    return part_of(intervals, expr, PART_LOW, USE_ORDER);
  }
  struct expr *copy = ARENA_NEW(intervals->arena, struct expr);
  *copy = *expr;
  copy->arguments = NULL;
  copy->argument_count = 0;
  for (int i = 0; i < expr->argument_count; i++)
    ARENA_PUSH(intervals->arena, copy->arguments, copy->argument_count,
               at_low_ends(intervals, expr->arguments[i], settled));
  return copy;
}

static struct expr *presence(struct intervals *intervals, struct range range) {
  return range.present ? range.present : MAKE(EXPR_NOT, MAKE(EXPR_IS, range.low, LITERAL("NULL")));
}

/* Conditions */

/* A condition without a rule is open until each of its buckets holds one value. */
static struct verdict undecided(struct intervals *intervals, struct expr *condition, bool wanted) {
  struct expr *settled = NULL;
  struct expr *test = at_low_ends(intervals, condition, &settled);
  if (!wanted)
    test = MAKE(EXPR_NOT, test);
  if (!settled)
    return (struct verdict){test, test};
  return (struct verdict){MAKE(EXPR_OR, MAKE(EXPR_NOT, settled), test),
                          MAKE(EXPR_AND, settled, test)};
}

static struct verdict opposite(struct intervals *intervals, struct verdict verdict) {
  return (struct verdict){untrue(intervals, verdict.sure), untrue(intervals, verdict.maybe)};
}

/* Whether a comparison with `other` sees the values of `side` in their own order. */
static bool keeps_order(const struct intervals *intervals, const struct expr *side,
                        const struct expr *other) {
  if (!collation_is_binary(side->collation))
    return false;
  if (is_exact(intervals, side) || side->affinity >= AFFINITY_NUMERIC)
    return true;
  if (other->affinity >= AFFINITY_NUMERIC)
    return side->kind >= EXPR_ADD && side->kind <= EXPR_DIVIDE;
  return other->affinity != AFFINITY_TEXT || side->affinity != AFFINITY_NONE;
}

/* From EXPR_LESS to EXPR_GREATER_EQUAL. The opposite of a < b is b <= a. */
static struct verdict ordering(struct intervals *intervals, struct expr *test, bool wanted) {
  bool swapped = (test->kind >= EXPR_GREATER) == wanted;
  bool strict = (test->kind == EXPR_LESS || test->kind == EXPR_GREATER) == wanted;
  struct expr *left = test->arguments[swapped], *right = test->arguments[!swapped];
  if (!keeps_order(intervals, left, right) || !keeps_order(intervals, right, left))
    return undecided(intervals, test, wanted);
  struct range a = interval_range(intervals, left, USE_ORDER);
  struct range b = interval_range(intervals, right, USE_ORDER);
  if (!a.low || !b.low)
    return undecided(intervals, test, wanted);
  enum expr_kind kind = strict ? EXPR_LESS : EXPR_LESS_EQUAL;
  return (struct verdict){MAKE(kind, a.low, b.high),
                          interval_and(intervals, MAKE(kind, a.high, b.low),
                                       interval_and(intervals, a.present, b.present))};
}

static struct expr *within(struct intervals *intervals, struct expr *x, struct expr *low,
                           struct expr *high) {
  return MAKE(EXPR_AND, MAKE(EXPR_GREATER_EQUAL, x, low), MAKE(EXPR_LESS_EQUAL, x, high));
}

/* A short IN list as equalities; else NULL. */
static struct expr *any_equal(struct intervals *intervals, const struct expr *in) {
  struct expr *any = NULL;
  for (int i = 1; i < in->argument_count; i++) {
    struct expr *item = in->arguments[i];
    if (i > MOST_LISTED || item->collation || item->affinity != AFFINITY_NONE)
      return NULL;
    struct expr *equal = MAKE(EXPR_EQUAL, in->arguments[0], item);
    any = any ? MAKE(EXPR_OR, any, equal) : equal;
  }
  return any;
}

static struct verdict sameness(struct intervals *intervals, struct expr *test, bool wanted) {
  const struct expr *other = test->arguments[1];
  struct range x = other->kind == EXPR_LITERAL && sqlite3_stricmp(other->text, "NULL") == 0
                       ? interval_range(intervals, test->arguments[0], USE_ORDER)
                       : no_rule;
  if (!x.low)
    return undecided(intervals, test, wanted);
  struct verdict present = {presence(intervals, (struct range){.low = x.low}),
                            presence(intervals, x)};
  return wanted ? opposite(intervals, present) : present;
}

struct verdict interval_verdict(struct intervals *intervals, struct expr *condition, bool wanted) {
  if (is_exact(intervals, condition))
    return undecided(intervals, condition, wanted);
  struct expr **x = condition->arguments;
  switch (condition->kind) {
  case EXPR_NOT:
    return interval_verdict(intervals, x[0], !wanted);
  case EXPR_AND:
  case EXPR_OR: {
    enum expr_kind kind = (condition->kind == EXPR_AND) == wanted ? EXPR_AND : EXPR_OR;
    struct verdict a = interval_verdict(intervals, x[0], wanted);
    struct verdict b = interval_verdict(intervals, x[1], wanted);
    return (struct verdict){MAKE(kind, a.maybe, b.maybe), MAKE(kind, a.sure, b.sure)};
  }
  case EXPR_IS_TRUE:
  case EXPR_IS_FALSE: {
    struct verdict holds = interval_verdict(intervals, x[0], condition->kind == EXPR_IS_TRUE);
    return wanted ? holds : opposite(intervals, holds);
  }
  case EXPR_EQUAL:
  case EXPR_NOT_EQUAL:
    return interval_verdict(intervals, within(intervals, x[0], x[1], x[1]),
                            wanted == (condition->kind == EXPR_EQUAL));
  case EXPR_BETWEEN:
    return interval_verdict(intervals, within(intervals, x[0], x[1], x[2]), wanted);
  case EXPR_IN_LIST: {
    struct expr *any = any_equal(intervals, condition);
    return any ? interval_verdict(intervals, any, wanted) : undecided(intervals, condition, wanted);
  }
  case EXPR_IS:
    return sameness(intervals, condition, wanted);
  default:
    return condition->kind >= EXPR_LESS && condition->kind <= EXPR_GREATER_EQUAL
               ? ordering(intervals, condition, wanted)
               : undecided(intervals, condition, wanted);
  }
}

/* Values */

static bool may_be_infinite(const struct term *term) {
  return isinf(interval_magnitude(term_interval(term)));
}

static bool may_be_zero(const struct term *term) {
  struct interval interval = term_interval(term);
  return interval.low <= 0 && interval.high >= 0;
}

/* Inf - Inf, Inf / Inf and 0 * Inf are NULL, which lies between no two corners. */
static const struct term *plan_corner(struct planner *planner, const struct expr *expr) {
  const struct term *a = arithmetic_number(planner, scalar_term(planner, expr->arguments[0]));
  const struct term *b = arithmetic_number(planner, scalar_term(planner, expr->arguments[1]));
  if (expr->kind == EXPR_MULTIPLY
          ? (may_be_infinite(a) && may_be_zero(b)) || (may_be_zero(a) && may_be_infinite(b))
          : may_be_infinite(a) && may_be_infinite(b))
    DECLINE(planner, "arithmetic has no bounds where an infinity may make it NULL");
  return arithmetic_binary(planner, expr->kind, a, b);
}

static struct expr *corner(struct intervals *intervals, enum expr_kind kind, struct expr *a,
                           struct expr *b) {
  struct expr *expr = MAKE(kind, a, b);
  expr->plan = plan_corner;
  return expr;
}

/* Rounding keeps order, so each operation is at its extremes in the corners. */
static struct range arithmetic(struct intervals *intervals, enum expr_kind kind, struct expr *left,
                               struct expr *right, enum column_use use) {
  use = use == USE_DIVIDEND || kind == EXPR_DIVIDE ? USE_DIVIDEND : USE_NUMBER;
  struct range a = interval_range(intervals, left, use);
  struct range b = interval_range(intervals, right, use);
  if (!a.low || !b.low || (kind == EXPR_DIVIDE && b.low != b.high))
    return no_rule;
  struct expr *present = interval_and(intervals, a.present, b.present);
  struct expr *corners[] = {
      corner(intervals, kind, a.low, b.low), corner(intervals, kind, a.high, b.high),
      corner(intervals, kind, a.low, b.high), corner(intervals, kind, a.high, b.low), NULL};
  if (kind == EXPR_ADD)
    return (struct range){corners[0], corners[1], present};
  if (kind == EXPR_SUBTRACT)
    return (struct range){corners[2], corners[3], present};
  if (a.low == a.high || b.low == b.high)
    corners[2] = NULL;
  if (present && kind == EXPR_DIVIDE)
    present = MAKE(EXPR_AND, present, presence(intervals, (struct range){.low = corners[0]}));
  return (struct range){interval_make(intervals, EXPR_FUNCTION, "min", corners),
                        interval_make(intervals, EXPR_FUNCTION, "max", corners), present};
}

/* One end of a choice between two ranges. `extreme` is min or max. */
static struct expr *chosen_end(struct intervals *intervals, struct verdict when,
                               const char *extreme, struct expr *yes, struct expr *no) {
  if (when.maybe == when.sure)
    return MAKE(EXPR_CASE, when.sure, yes, no);
  return MAKE(EXPR_CASE, when.sure, yes, when.maybe,
              CALL("coalesce", CALL(extreme, yes, no), yes, no), no);
}

/* A CASE, from its argument `first` on. */
static struct range choice(struct intervals *intervals, const struct expr *expr, int first,
                           enum column_use use) {
  bool last = first == expr->argument_count - 1;
  struct expr *value = expr->arguments[first + !last];
  if (use == USE_DIVIDEND || !collation_is_binary(value->collation))
    return no_rule;
  struct range yes = interval_range(intervals, value, use);
  if (last || !yes.low)
    return yes;
  struct range no = choice(intervals, expr, first + 2, use);
  if (!no.low)
    return no_rule;
  struct verdict when = interval_verdict(intervals, expr->arguments[first], true);
  return (struct range){chosen_end(intervals, when, "min", yes.low, no.low),
                        chosen_end(intervals, when, "max", yes.high, no.high),
                        MAKE(EXPR_AND,
                             MAKE(EXPR_OR, untrue(intervals, when.maybe), presence(intervals, yes)),
                             MAKE(EXPR_OR, when.sure, presence(intervals, no)))};
}

/* A condition as 0 or 1. */
static struct range truth_value(struct intervals *intervals, struct expr *condition) {
  struct verdict yes = interval_verdict(intervals, condition, true);
  struct verdict no = interval_verdict(intervals, condition, false);
  struct expr *zero = LITERAL("0"), *one = LITERAL("1"), *null = LITERAL("NULL");
  return (struct range){MAKE(EXPR_CASE, no.maybe, zero, yes.maybe, one, null),
                        MAKE(EXPR_CASE, yes.maybe, one, no.maybe, zero, null),
                        MAKE(EXPR_OR, yes.sure, no.sure)};
}

/* min() and max() must not see text where a number is meant. */
static struct expr *leaf(struct intervals *intervals, struct expr *expr, enum column_use use) {
  return use >= USE_NUMBER ? MAKE(EXPR_MULTIPLY, expr, LITERAL("1")) : expr;
}

struct range interval_range(struct intervals *intervals, struct expr *expr, enum column_use use) {
  if (is_exact(intervals, expr)) {
    expr = leaf(intervals, expr, use);
    return (struct range){expr, expr, NULL};
  }
  if (use == USE_ORDER && !collation_is_binary(expr->collation))
    return no_rule;
  if (expr->kind == EXPR_COLUMN)
    return (struct range){leaf(intervals, part_of(intervals, expr, PART_LOW, use), use),
                          leaf(intervals, part_of(intervals, expr, PART_HIGH, use), use), NULL};
  if (expr->kind == EXPR_NEGATE)
    return arithmetic(intervals, EXPR_SUBTRACT, LITERAL("0"), expr->arguments[0], use);
  if (expr->kind >= EXPR_ADD && expr->kind <= EXPR_DIVIDE)
    return arithmetic(intervals, expr->kind, expr->arguments[0], expr->arguments[1], use);
  if (expr->kind == EXPR_CASE)
    return choice(intervals, expr, 0, use);
  bool is_condition = (expr->kind >= EXPR_NOT && expr->kind <= EXPR_OR) ||
                      (expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_IN_LIST);
  return is_condition ? truth_value(intervals, expr) : no_rule;
}
