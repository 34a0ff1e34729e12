/* sum(), total() and avg(), as kernels/lib/sum_rule.cl defines them.
 *
 * That rule chooses, for each group, between the total of decimals and the total of reals. Where
 * statistics leave the choice open, a plan adds up only the likely one and reports any group that
 * needs the other. The block then runs again with both. */
#include "column/decimal.h"
#include "plan/group/total.h"
#include "stats/kernel_library.h"

#include <float.h>

enum {
  SMALL_GROUP = 16 /* rows, on average; among such groups some are likely to cancel or be lone */
};

/* Whether every term is exactly its digits. Both totals are then the same. */
static bool is_whole(const struct term *number) {
  const struct term *digits = number->decimal.digits;
  return !number->real || (digits && number->decimal.scale == 0 && integer_fits_real(digits->low) &&
                           integer_fits_real(digits->high));
}

/* Whether sum_is_decimal() holds for every term, and sum_digits() finds these digits. */
static bool is_decimal(struct decimal decimal) {
  if (!decimal.digits || decimal.scale > SUM_SCALE)
    return false;
  double largest = fmax(-(double)decimal.digits->low, (double)decimal.digits->high) *
                   decimal_power(SUM_SCALE - decimal.scale);
  double error = decimal.error + DBL_EPSILON;
  return error <= SUM_TOLERANCE && largest * error < 0.49;
}

static struct node *decimal_total(struct group_by *group_by, struct decimal decimal,
                                  struct node *counts) {
  struct nodes *nodes = group_by->planner->nodes;
  struct integer_total total = total_of_integers(group_by, decimal.digits, counts);
  struct node *power = node_real_argument(nodes, decimal_power(decimal.scale));
  return node_real_call(nodes, "sum_quotient", OPERANDS(total.top, total.shift, total.rest, power));
}

static struct node *cancels(struct group_by *group_by, struct decimal decimal, struct node *counts,
                            struct node *total) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  const struct term *digits = decimal.digits;
  if (digits->low >= 0 || digits->high <= 0)
    return planner->zero;
  struct node *size =
      node_select(nodes, node_binary(nodes, OP_LESS, digits->integer, planner->zero),
                  node_binary(nodes, OP_SUBTRACT, planner->zero, digits->integer), digits->integer);
  decimal.digits = term_integer(planner, size, digits->null, 0,
                                -digits->low > digits->high ? -digits->low : digits->high);
  return node_call(nodes, "sum_cancels", 0, 1,
                   OPERANDS(total, decimal_total(group_by, decimal, counts)));
}

/* The term of a group that has one, in a single accumulator. */
static struct node *lone_term(struct group_by *group_by, const struct term *number,
                              struct node *counts) {
  struct nodes *nodes = group_by->planner->nodes;
  struct node *real = term_double(group_by->planner, number);
  struct node *order = node_call(nodes, "real_order", INT64_MIN, INT64_MAX, OPERANDS(real));
  order = group_by_add(group_by, node_when(nodes, counts, order), INT64_MIN, INT64_MAX);
  return node_real_call(nodes, "real_from_order", OPERANDS(order));
}

static struct node *sum_of_decimals(struct group_by *group_by, const struct term *number,
                                    struct node *counts) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *total = decimal_total(group_by, number->decimal, counts);
  struct node *cancelled = cancels(group_by, number->decimal, counts, total);
  struct node *differs = cancelled;
  if (number->decimal.error > DBL_EPSILON / 2) /* else a lone decimal rounds to its term */
    differs = node_or(nodes, differs,
                      node_binary(nodes, OP_EQUAL, group_by_count(group_by, counts), planner->one));
  bool unlikely = group_by->parts.count == 0 ||
                  group_by->passes[0]->count * SMALL_GROUP < group_by->rows.rows_out;
  if (node_is(differs, 0))
    return total;
  if (unlikely && group_by_may_doubt(group_by)) {
    group_by_doubt(group_by, differs);
    return total;
  }
  struct node *exact = node_is(cancelled, 0) ? lone_term(group_by, number, counts)
                                             : total_of_reals(group_by, number, counts);
  return node_select(nodes, differs, exact, total);
}

static int64_t digits_bound(double bound) {
  return (int64_t)fmin(fmax(bound * SUM_POWER * 2, -SUM_DIGITS_LIMIT), SUM_DIGITS_LIMIT);
}

static struct node *sum_of_reals(struct group_by *group_by, const struct term *number,
                                 struct node *counts) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *exact = total_of_reals(group_by, number, counts);
  struct node *real = term_double(planner, number);
  /* The greatest of: 0 for zero, 1 for another decimal, 2 for what is none. */
  struct node *kind =
      node_select(nodes, node_call(nodes, "sum_is_decimal", 0, 1, OPERANDS(real)),
                  node_not(nodes, node_is_zero(nodes, real)), node_constant(nodes, 2));
  kind = group_by_max(group_by, node_when(nodes, counts, kind));
  struct node *differs =
      node_and(nodes, node_binary(nodes, OP_EQUAL, kind, planner->one),
               node_binary(nodes, OP_LESS, planner->one, group_by_count(group_by, counts)));
  if (group_by_may_doubt(group_by)) {
    group_by_doubt(group_by, differs);
    return exact;
  }
  struct interval interval = term_interval(number);
  int64_t low = digits_bound(fmin(interval.low, 0)), high = digits_bound(fmax(interval.high, 0));
  struct node *digits = node_call(nodes, "sum_digits", INT64_MIN, INT64_MAX, OPERANDS(real));
  struct decimal decimal = {term_integer(planner, digits, number->null, low, high), SUM_SCALE, 0};
  struct node *total = decimal_total(group_by, decimal, counts);
  differs = node_and(nodes, differs, node_not(nodes, cancels(group_by, decimal, counts, total)));
  return node_select(nodes, differs, total, exact);
}

static struct node *real_sum(struct group_by *group_by, const struct term *number,
                             struct node *counts) {
  if (is_whole(number))
    return total_of_integers(group_by, number->decimal.digits, counts).real;
  return is_decimal(number->decimal) ? sum_of_decimals(group_by, number, counts)
                                     : sum_of_reals(group_by, number, counts);
}

/* The result of sum() where no row held a real. */
static void integer_sum(struct group_by *group_by, const struct term *number, struct node *counts,
                        struct term *sum) {
  struct nodes *nodes = group_by->planner->nodes;
  struct decimal decimal = number->decimal;
  sum->is_real = group_by_max(group_by, node_and(nodes, counts, number->is_real));
  struct integer_total total = {.overflow = group_by->planner->one};
  if (decimal.digits && decimal.scale <= DBL_DIG) {
    total = total_of_integers(group_by, decimal.digits, counts);
    if (decimal.scale > 0)
      total.integer = node_binary(nodes, OP_DIVIDE, total.integer,
                                  node_argument(nodes, (int64_t)pow(10, decimal.scale)));
  }
  /* The digits serve unless they may overflow where the integers do not. */
  if (number->real && !node_is(total.overflow, 0))
    total = total_of_integers(group_by, number,
                              node_and(nodes, counts, node_not(nodes, number->is_real)));
  sum->integer = total.integer;
  sum->low = total.low;
  sum->high = total.high;
  struct node *overflow = node_and(nodes, total.overflow, node_not(nodes, sum->is_real));
  sum->overflow = node_is(overflow, 0) ? NULL : overflow;
}

const struct term *sum_term(struct group_by *group_by, enum sum_kind kind,
                            const struct term *number) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *counts = node_not(nodes, number->null);
  struct term sum = {.null = planner->zero, .interval = {-INFINITY, INFINITY, 0}};
  if (kind != SUM_SUM || number->real) {
    sum.real = real_sum(group_by, number, counts);
    if (isinf(interval_magnitude(term_interval(number))))
      sum.null = node_call(nodes, "isnan", 0, 1, OPERANDS(sum.real));
  }
  if (kind == SUM_TOTAL)
    return term_keep(planner, sum);
  struct node *count = group_by_count(group_by, counts);
  sum.null = node_or(nodes, sum.null, node_is_zero(nodes, count));
  if (kind == SUM_AVERAGE)
    sum.real = node_binary(nodes, OP_DIVIDE, sum.real, node_to_double(nodes, count));
  else if (number->integer)
    integer_sum(group_by, number, counts, &sum);
  return term_keep(planner, sum);
}
