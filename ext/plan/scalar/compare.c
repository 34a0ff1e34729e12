#include "plan/scalar/compare.h"

#include "base/parallel.h"
#include "column/decimal.h"
#include "host/affinity.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"
#include "plan/scalar/text.h"

#include <stdlib.h>
#include <string.h>

static const double COMPARED_TEXT = 15e-9; /* one core's seconds */

enum {
  MASK_CODES = 64,        /* a set of fewer codes is a bit mask in an argument */
  BITMAP_CODES = 1 << 20, /* and of fewer than these a bitmap; other sets are sorted lists */
  FEW_RANGES = 3,         /* but so few values are simply compared, */
  MOST_COMPARISONS = 64   /* as are up to so many with a number that has no code */
};

struct operand operand_of(struct planner *planner, const struct expr *expr) {
  return (struct operand){scalar_term(planner, expr), expr->affinity, expr->collation,
                          expr->explicit_collation};
}

static const char *collation_of(struct operand a, struct operand b) {
  if (b.explicit_collation && !a.explicit_collation)
    return b.collation;
  return a.collation ? a.collation : b.collation;
}

/* SQL that applies an affinity to c0, or NULL if that changes no value of these types. */
static const char *conversion(enum affinity affinity, unsigned types) {
  if (affinity >= AFFINITY_NUMERIC && types & 1U << SQLITE_TEXT)
    return "iif(c0 = CAST(c0 AS NUMERIC), CAST(c0 AS NUMERIC), c0)";
  if (affinity == AFFINITY_TEXT && types & (1U << SQLITE_INTEGER | 1U << SQLITE_FLOAT))
    return "iif(typeof(c0) = 'blob', c0, CAST(c0 AS TEXT))";
  return NULL;
}

/* Dates, for one, are text in a column of numeric affinity. */
static bool may_hold_numeric_text(const struct term *term) {
  for (uint64_t code = 1; code <= term->layout->high; code++)
    if (text_may_be_number(&term->layout->values[code]))
      return true;
  return false;
}

static const struct term *apply_affinity(struct planner *planner, struct operand operand,
                                         enum affinity affinity) {
  const struct term *term = operand.term;
  bool stored_so = term->input && term->input->relation->table &&
                   comparison_affinity(operand.affinity, AFFINITY_NONE) == affinity;
  if (stored_so || term_is_null(term))
    return term;
  const char *sql = conversion(affinity, term_types(term));
  bool converts =
      sql && (affinity == AFFINITY_TEXT || may_hold_numeric_text(domain_code(planner, term)));
  return converts ? domain_map(planner, term, sql) : term;
}

static struct node *compare_mixed(struct planner *planner, enum op op, const struct term *integer,
                                  struct node *real, bool integer_first) {
  struct nodes *nodes = planner->nodes;
  struct node *sign =
      node_call(nodes, "compare_integer_real", -1, 1, OPERANDS(integer->integer, real));
  return integer_first ? node_binary(nodes, op, sign, planner->zero)
                       : node_binary(nodes, op, planner->zero, sign);
}

static bool exact_as_double(const struct term *term) {
  return !term->integer || (term->low >= -((int64_t)1 << 53) && term->high <= (int64_t)1 << 53);
}

static struct node *by_type(struct planner *planner, const struct term *term, struct node *if_real,
                            struct node *if_integer) {
  if (!if_real || !if_integer)
    return if_real ? if_real : if_integer;
  return node_select(planner->nodes, term->is_real, if_real, if_integer);
}

struct node *compare_numbers(struct planner *planner, enum op op, const struct term *a,
                             const struct term *b) {
  struct nodes *nodes = planner->nodes;
  if ((a->real || b->real) && exact_as_double(a) && exact_as_double(b))
    return node_binary(nodes, op, term_double(planner, a), term_double(planner, b));
  struct node *a_real = NULL;
  struct node *a_integer = NULL;
  if (a->real)
    a_real = by_type(planner, b, b->real ? node_binary(nodes, op, a->real, b->real) : NULL,
                     b->integer ? compare_mixed(planner, op, b, a->real, false) : NULL);
  if (a->integer)
    a_integer = by_type(planner, b, b->real ? compare_mixed(planner, op, a, b->real, true) : NULL,
                        b->integer ? node_binary(nodes, op, a->integer, b->integer) : NULL);
  return by_type(planner, a, a_real, a_integer);
}

static struct comparable as_numbers(struct planner *planner, const struct term *a,
                                    const struct term *b, const char *collation) {
  struct comparable both = {{a, b}, {planner->zero, planner->zero}, true};
  for (int i = 0; i < 2; i++)
    if (both.sides[i]->kind == TERM_TEXT)
      both.sides[i] = domain_code(planner, both.sides[i]);
  if (both.sides[0]->kind == TERM_CODE && both.sides[1]->kind == TERM_CODE) {
    both.distinct = domain_rank(planner, both.sides, 2, collation);
    return both;
  }
  for (int i = 0; i < 2; i++) {
    if (both.sides[i]->kind != TERM_CODE)
      continue;
    both.bytes[i] = domain_has_bytes(planner, both.sides[i]);
    both.sides[i] = domain_numbers(planner, both.sides[i]);
    both.distinct &= i == 0 || !both.sides[i]->real;
  }
  return both;
}

bool compare_as_bytes(struct operand a, struct operand b) {
  return a.term->kind == TERM_TEXT && b.term->kind == TERM_TEXT &&
         collation_is_binary(collation_of(a, b)) &&
         comparison_affinity(a.affinity, b.affinity) < AFFINITY_NUMERIC;
}

struct comparable compare_prepare(struct planner *planner, struct operand a, struct operand b) {
  enum affinity affinity = comparison_affinity(a.affinity, b.affinity);
  const struct term *left = apply_affinity(planner, a, affinity);
  const struct term *right = apply_affinity(planner, b, affinity);
  struct comparable both = as_numbers(planner, left, right, collation_of(a, b));
  both.distinct &= right == b.term;
  return both;
}

/* The comparison, from whether a < b, a = b and b < a. */
static struct node *outcome(struct planner *planner, enum expr_kind kind, struct node *less,
                            struct node *equal, struct node *greater) {
  switch (kind) {
  case EXPR_LESS:
    return less;
  case EXPR_GREATER:
    return greater;
  case EXPR_LESS_EQUAL:
    return node_not(planner->nodes, greater);
  case EXPR_GREATER_EQUAL:
    return node_not(planner->nodes, less);
  case EXPR_NOT_EQUAL:
    return node_not(planner->nodes, equal);
  default:
    return equal;
  }
}

static struct node *compare_rows(struct planner *planner, enum expr_kind kind,
                                 struct comparable both) {
  struct nodes *nodes = planner->nodes;
  const struct term *a = both.sides[0];
  const struct term *b = both.sides[1];
  struct node *numbers = node_not(nodes, node_or(nodes, both.bytes[0], both.bytes[1]));
  struct node *less = node_and(nodes, numbers, compare_numbers(planner, OP_LESS, a, b));
  struct node *greater = node_and(nodes, numbers, compare_numbers(planner, OP_LESS, b, a));
  return outcome(planner, kind, node_or(nodes, less, both.bytes[1]),
                 node_and(nodes, numbers, compare_numbers(planner, OP_EQUAL, a, b)),
                 node_or(nodes, greater, both.bytes[0]));
}

static struct node *code_range(struct planner *planner, const struct term *term, uint64_t from,
                               uint64_t to) {
  const struct layout *layout = term->layout;
  double share = (double)(to - from) / (double)(layout_code_count(layout) + 1);
  if (layout->kind == LAYOUT_DOUBLE && to - from > 2)
    share = 0.3;
  uint64_t first = to > from ? layout->low + from : 1;
  return node_in_range(planner->nodes, term->code, layout->width, first, to - from, share);
}

/* Codes are in the order of their values, so a comparison with a constant is a range of them. */
static struct node *compare_codes(struct planner *planner, enum expr_kind kind,
                                  const struct term *term, const struct value *constant) {
  uint64_t below = layout_count_below(term->layout, constant, false);
  uint64_t through = layout_count_below(term->layout, constant, true);
  uint64_t all = layout_code_count(term->layout);
  switch (kind) {
  case EXPR_LESS:
    return code_range(planner, term, 0, below);
  case EXPR_LESS_EQUAL:
    return code_range(planner, term, 0, through);
  case EXPR_GREATER:
    return code_range(planner, term, through, all);
  case EXPR_GREATER_EQUAL:
    return code_range(planner, term, below, all);
  case EXPR_NOT_EQUAL:
    return node_not(planner->nodes, code_range(planner, term, below, through));
  default:
    return code_range(planner, term, below, through);
  }
}

static enum expr_kind mirrored(enum expr_kind kind) {
  switch (kind) {
  case EXPR_LESS:
    return EXPR_GREATER;
  case EXPR_GREATER:
    return EXPR_LESS;
  case EXPR_LESS_EQUAL:
    return EXPR_GREATER_EQUAL;
  case EXPR_GREATER_EQUAL:
    return EXPR_LESS_EQUAL;
  default:
    return kind;
  }
}

/* The comparison for rows where neither side is NULL. */
static struct node *holds(struct planner *planner, enum expr_kind kind, const struct term *a,
                          const struct term *b, const char *collation) {
  struct nodes *nodes = planner->nodes;
  if (a->constant && !b->constant)
    return holds(planner, mirrored(kind), b, a, collation);
  bool binary = collation_is_binary(collation);
  if (binary && b->constant && a->input)
    a = text_or_codes(planner, a,
                      (double)a->input->source->rows * COMPARED_TEXT / parallel_width());
  struct node *sign = text_sign(planner, a, b, collation);
  if (!sign && !binary && a->kind != TERM_NUMBER && b->constant)
    sign = domain_sign(planner, a, b->constant, collation)->integer;
  if (sign)
    return outcome(planner, kind, node_binary(nodes, OP_LESS, sign, planner->zero),
                   node_is_zero(nodes, sign), node_binary(nodes, OP_LESS, planner->zero, sign));
  if (b->constant && !a->constant && (binary || a->kind == TERM_NUMBER)) {
    a = term_with_code(planner, a);
    if (a->code)
      return compare_codes(planner, kind, a, b->constant);
  }
  return compare_rows(planner, kind, as_numbers(planner, a, b, collation));
}

const struct term *compare(struct planner *planner, enum expr_kind kind, struct operand a,
                           struct operand b) {
  struct nodes *nodes = planner->nodes;
  struct node *null = node_or(nodes, a.term->null, b.term->null);
  struct node *result = planner->zero;
  if (!node_is(null, 1)) {
    enum affinity affinity = comparison_affinity(a.affinity, b.affinity);
    const struct term *left = apply_affinity(planner, a, affinity);
    result = holds(planner, kind, left, apply_affinity(planner, b, affinity), collation_of(a, b));
  }
  const struct term *test = term_test(planner, result, null);
  if (kind != EXPR_IS)
    return test;
  struct node *both_null = node_and(nodes, a.term->null, b.term->null);
  return term_test(planner, node_or(nodes, test->truth, both_null), planner->zero);
}

/* The codes that equal some constant, in order. */
struct code_set {
  uint64_t *codes;
  int64_t count;
};

static int compare_unsigned(const void *a, const void *b) {
  uint64_t x = *(const uint64_t *)a;
  uint64_t y = *(const uint64_t *)b;
  return (x > y) - (x < y);
}

static struct code_set codes_of(struct planner *planner, const struct layout *layout,
                                const struct value *constants, int64_t count) {
  struct code_set set = {0};
  for (int64_t i = 0; i < count; i++) {
    uint64_t end = layout_count_below(layout, &constants[i], true);
    for (uint64_t place = layout_count_below(layout, &constants[i], false); place < end; place++)
      ARENA_PUSH(planner->arena, set.codes, set.count, layout->low + place);
  }
  if (set.count > 0)
    qsort(set.codes, (size_t)set.count, sizeof *set.codes, compare_unsigned);
  return set;
}

static struct node *in_code_set(struct planner *planner, const struct term *term,
                                struct code_set set) {
  struct nodes *nodes = planner->nodes;
  uint64_t high = term->layout->high;
  void *content;
  if (high < MASK_CODES) {
    struct node *mask = node_mutable_argument(nodes, INT64_MIN, INT64_MAX);
    for (int64_t i = 0; i < set.count; i++)
      mask->bits |= (uint64_t)1 << set.codes[i];
    return node_binary(nodes, OP_BIT_AND, node_binary(nodes, OP_SHIFT_RIGHT, mask, term->code),
                       planner->one);
  }
  if (high < BITMAP_CODES) {
    struct array *bits = planner_table(planner, 4, high / 32 + 1, &content);
    for (int64_t i = 0; i < set.count; i++)
      ((uint32_t *)content)[set.codes[i] / 32] |= 1U << set.codes[i] % 32;
    return node_bit(nodes, bits, term->code);
  }
  struct array *list = planner_table(planner, 8, (size_t)set.count + 1, &content);
  if (set.count > 0)
    memcpy(content, set.codes, (size_t)set.count * sizeof *set.codes);
  return node_call(
      nodes, "list_contains", 0, 1,
      OPERANDS(node_address(nodes, list), node_argument(nodes, set.count), term->code));
}

static struct node *equals_any(struct planner *planner, const struct term *term,
                               const struct value *constants, int64_t count,
                               const char *collation) {
  bool binary = term->kind == TERM_NUMBER || collation_is_binary(collation);
  term = term_with_code(planner, term);
  if (count > MOST_COMPARISONS && !term->code)
    term = domain_code(planner, term);
  if (binary && term->code && !term->constant && count > FEW_RANGES) {
    struct code_set set = codes_of(planner, term->layout, constants, count);
    struct node *found = in_code_set(planner, term, set);
    found->chance = ((double)set.count + 0.1) / ((double)layout_code_count(term->layout) + 1);
    found->chance = fmin(found->chance, 1);
    return found;
  }
  if (count > MOST_COMPARISONS)
    DECLINE(planner, "an IN list under the collation %s has over %d values", collation,
            MOST_COMPARISONS);
  struct node *found = planner->zero;
  for (int64_t i = 0; i < count; i++)
    found =
        node_or(planner->nodes, found,
                holds(planner, EXPR_EQUAL, term, term_constant(planner, constants[i]), collation));
  return found;
}

const struct term *compare_in(struct planner *planner, struct operand x, struct operand list,
                              const struct value *constants, int64_t count) {
  struct nodes *nodes = planner->nodes;
  if (count == 0)
    return term_test(planner, planner->zero, planner->zero);
  struct value *known = arena_array(planner->arena, (size_t)count, sizeof *known);
  struct axis axis = {known, 0, {.affinity = AFFINITY_BLOB}};
  unsigned types = 0;
  for (int64_t i = 0; i < count; i++) {
    types |= 1U << constants[i].type;
    if (constants[i].type != SQLITE_NULL)
      known[axis.count++] = constants[i];
  }
  enum affinity affinity = comparison_affinity(x.affinity, list.affinity);
  const char *sql = conversion(affinity, types);
  if (sql)
    known = evaluate_over(planner, sql, &axis, 1);
  const struct term *term = apply_affinity(planner, x, affinity);
  struct node *found = term_is_null(term)
                           ? planner->zero
                           : equals_any(planner, term, known, axis.count, collation_of(x, list));
  const struct term *test = term_test(planner, found, x.term->null);
  return axis.count < count ? term_condition(planner, test->truth, node_constant(nodes, 0)) : test;
}
