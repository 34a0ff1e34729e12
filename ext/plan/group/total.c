/* Reals are added in one of three ways:
 *
 *   in limbs         in fixed point, if their proven bounds span few limbs
 *   by group scale   in a few limbs below the largest in their group, which takes a second pass;
 *                    a group is in doubt if the bits that were dropped may change its rounding
 *   in bins          by their exponents, in a second pass and a group table of its own, where a
 * group takes only the cells that its terms need */
#include "plan/group/total.h"

#include "stats/kernel_library.h"

#include <float.h>

enum {
  /* A group of more rows would take days to add up. */
  MOST_ROW_BITS = 40,
  MOST_LIMBS = 8, /* the operands of sum_of_limbs() */
  GUARD_BITS = 6, /* beyond a double's, when every row of the table has dropped some */
  LIKELY_BINS = 3,
  EXPONENT_BIAS = 1 - DBL_MIN_EXP, /* see real_exponent() */
  SPARE_BITS = 64 - DBL_MANT_DIG   /* of an integer, which a double may lack */
};

/* A real total that a group-by has already. */
struct known_total {
  struct node *real, *total;
};

/* What a row adds. */
struct addend {
  struct node *real; /* finite, and 0 in the rows that do not count */
  struct node *ones; /* the low bits of an integer that is too long for `real` */
  struct interval interval;
};

static int row_bits(const struct group_by *group_by) {
  double rows = fmin(group_by->rows.most_rows, ldexp(1, MOST_ROW_BITS) - 1);
  return bits_for((uint64_t)rows);
}

/* Rounded down to a multiple of 4, so that a growing table seldom needs another kernel. */
static int limb_bits(const struct group_by *group_by) {
  int bits = (62 - row_bits(group_by)) / 4 * 4;
  return bits > 40 ? 40 : bits;
}

static int limbs_for(const struct group_by *group_by, int bits) {
  return (bits + limb_bits(group_by) - 1) / limb_bits(group_by);
}

static struct node *add_limb(struct group_by *group_by, struct node *limb) {
  return group_by_add(group_by, limb, INT64_MIN, INT64_MAX);
}

/* The least significant of the `totals` comes first, and counts units of 2^exponent. */
static struct node *rounded(struct planner *planner, struct node **totals, int count, int width,
                            struct node *exponent) {
  struct nodes *nodes = planner->nodes;
  struct node *operands[3 + MOST_LIMBS + 1] = {node_constant(nodes, count),
                                               node_constant(nodes, width), exponent};
  for (int i = 0; i < MOST_LIMBS; i++)
    operands[3 + i] = i < count ? totals[i] : planner->zero;
  return node_real_call(nodes, "sum_of_limbs", operands);
}

static struct integer_total integers_in_limbs(struct group_by *group_by, struct node *value) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  int bits = limb_bits(group_by) >= 32 ? 32 : 22;
  int count = bits == 32 ? 2 : 3;
  struct node *mask = node_constant(nodes, ((int64_t)1 << bits) - 1);
  struct node *width = node_constant(nodes, bits);
  struct node *totals[3];
  struct integer_total total = {
      .low = INT64_MIN, .high = INT64_MAX, .top = planner->zero, .rest = planner->zero};
  for (int i = 0; i < count; i++) {
    total.shift = node_constant(nodes, (int64_t)i * bits);
    struct node *limb = node_binary(nodes, OP_SHIFT_RIGHT, value, total.shift);
    if (i + 1 < count)
      limb = node_binary(nodes, OP_BIT_AND, limb, mask);
    totals[i] = add_limb(group_by, limb);
    total.top = node_binary(nodes, OP_ADD, totals[i], total.top);
    if (i + 1 == count)
      break;
    struct node *digit = node_binary(nodes, OP_BIT_AND, total.top, mask);
    total.rest = node_binary(nodes, OP_BIT_OR, total.rest,
                             node_binary(nodes, OP_SHIFT_LEFT, digit, total.shift));
    total.top = node_binary(nodes, OP_SHIFT_RIGHT, total.top, width);
  }
  total.integer = node_binary(
      nodes, OP_BIT_OR, node_binary(nodes, OP_SHIFT_LEFT, total.top, total.shift), total.rest);
  struct node *back = node_binary(nodes, OP_SHIFT_RIGHT, total.integer, total.shift);
  total.overflow = node_not(nodes, node_binary(nodes, OP_EQUAL, back, total.top));
  total.real = rounded(planner, totals, count, bits, planner->zero);
  return total;
}

struct integer_total total_of_integers(struct group_by *group_by, const struct term *integer,
                                       struct node *counts) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *value = node_when(nodes, counts, integer->integer);
  double rows = fmin(group_by->rows.most_rows, ldexp(1, MOST_ROW_BITS));
  double low = fmin((double)integer->low, 0) * rows;
  double high = fmax((double)integer->high, 0) * rows;
  if (fmax(-low, high) >= 0x1.ffp62)
    return integers_in_limbs(group_by, value);
  struct integer_total total = {.integer = add_limb(group_by, value),
                                .overflow = planner->zero,
                                .low = (int64_t)(low * (1 + DBL_EPSILON * 4)),
                                .high = (int64_t)(high * (1 + DBL_EPSILON * 4)),
                                .shift = node_constant(nodes, 32)};
  total.real = node_to_double(nodes, total.integer);
  total.top = node_binary(nodes, OP_SHIFT_RIGHT, total.integer, total.shift);
  total.rest = node_binary(nodes, OP_BIT_AND, total.integer, node_constant(nodes, UINT32_MAX));
  return total;
}

/* Takes the multiple of 2^-bits that is nearest to a fraction out of it, and returns the factor.
 * Unlike a conversion, this is vectorised on every processor. */
static struct node *take_limb(struct nodes *nodes, struct node **fraction, int bits) {
  struct value rounder = value_real(ldexp(SUM_ROUNDER, -bits));
  struct node *added = node_real_constant(nodes, rounder.real);
  struct node *sum = node_binary(nodes, OP_ADD, *fraction, added);
  *fraction =
      node_binary(nodes, OP_SUBTRACT, *fraction, node_binary(nodes, OP_SUBTRACT, sum, added));
  return node_binary(nodes, OP_SUBTRACT,
                     node_call(nodes, "as_long", INT64_MIN, INT64_MAX, OPERANDS(sum)),
                     node_constant(nodes, rounder.integer));
}

/* No addend is larger than 2^top. */
static struct node *reals_in_limbs(struct group_by *group_by, struct addend addend, int top,
                                   int count) {
  struct nodes *nodes = group_by->planner->nodes;
  int width = limb_bits(group_by);
  struct node *down = node_real_argument(nodes, ldexp(1, -top));
  struct node *fraction = node_binary(nodes, OP_MULTIPLY, addend.real, down);
  struct node *ones = node_binary(nodes, OP_MULTIPLY, node_to_double(nodes, addend.ones), down);
  struct node *totals[MOST_LIMBS];
  for (int i = 1; i <= count; i++) {
    struct node *limb = take_limb(nodes, &fraction, i * width);
    if (!node_is(addend.ones, 0))
      limb = node_binary(nodes, OP_ADD, limb, take_limb(nodes, &ones, i * width));
    totals[count - i] = add_limb(group_by, limb);
  }
  return rounded(group_by->planner, totals, count, width,
                 node_argument(nodes, top - count * width));
}

struct node *total_in_fixed_point(struct group_by *group_by, struct node *real, double largest,
                                  int bits) {
  struct addend addend = {.real = real, .ones = group_by->planner->zero};
  return reals_in_limbs(group_by, addend, ilogb(largest) + 1, limbs_for(group_by, bits));
}

/* As rounded(), where so many rows have lost a part of a unit of totals[1], `below` or `above`
 * zero. The spare totals[0] moves each end inwards, so that parts of one sign decide a tie. */
static struct node *rounded_between(struct group_by *group_by, struct node **totals, int count,
                                    struct node *exponent, struct node *below, struct node *above) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  int width = limb_bits(group_by);
  struct node *last = totals[1];
  totals[0] = node_binary(nodes, OP_CLAMP, above, planner->one);
  totals[1] = node_binary(nodes, OP_SUBTRACT, last, below);
  struct node *low = rounded(planner, totals, count, width, exponent);
  totals[0] = node_binary(nodes, OP_SUBTRACT, planner->zero,
                          node_binary(nodes, OP_CLAMP, below, planner->one));
  totals[1] = node_binary(nodes, OP_ADD, last, above);
  struct node *high = rounded(planner, totals, count, width, exponent);
  group_by_doubt(group_by, node_not(nodes, node_binary(nodes, OP_EQUAL, low, high)));
  return low;
}

static struct node *reals_by_group_scale(struct group_by *group_by, struct node *real) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  int width = limb_bits(group_by);
  int count = limbs_for(group_by, DBL_MANT_DIG + GUARD_BITS + row_bits(group_by));
  struct node *exponent = node_call(nodes, "real_exponent", 0, 2048, OPERANDS(real));
  struct node *down = node_binary(nodes, OP_SUBTRACT, node_constant(nodes, EXPONENT_BIAS),
                                  group_by_max_for_rows(group_by, exponent));
  struct node *unit = node_binary(nodes, OP_SUBTRACT, group_by_max(group_by, exponent),
                                  node_constant(nodes, EXPONENT_BIAS + (count + 1) * width));
  struct node *scaled = node_real_call(nodes, "real_scale", OPERANDS(real, down));

  struct group_by *later = group_by_later(group_by);
  struct node *totals[MOST_LIMBS] = {planner->zero, planner->zero}, *rest = scaled;
  for (int i = 0; i < count; i++)
    totals[count - i] = add_limb(later, take_limb(nodes, &rest, (i + 1) * width));
  rest = node_select(nodes, node_is_zero(nodes, scaled), real, rest);
  struct node *none = node_real_constant(nodes, 0);
  return rounded_between(group_by, totals, count + 1, unit,
                         group_by_count(later, node_binary(nodes, OP_LESS, rest, none)),
                         group_by_count(later, node_binary(nodes, OP_LESS, none, rest)));
}

/* A bin's key begins with the number of its group's cell, and so is one word whatever the keys. */
static struct group_table *fill_bins(struct group_by *group_by, struct node *real,
                                     struct node *bin) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  const struct group_pass *pass = group_by->passes[0];
  const struct group_table *group_table = pass->pipeline.group_table;
  struct key_parts parts = {0};
  key_parts_add(planner, &parts, group_pass_find(planner, pass, group_by->parts.values),
                group_table->hashed ? INT32_MAX : (int64_t)group_table->capacity->bits);
  key_parts_add(planner, &parts, bin, SUM_BINS);
  struct pipeline rows = group_by->rows;
  rows.rows_out = fmin(rows.rows_out, pass->count * LIKELY_BINS);
  struct group_by *bins = group_by_follow(group_by, &rows, parts);
  bins->read_parts = parts.values;
  for (int i = 0; i < SUM_BIN_LIMBS; i++)
    add_limb(bins, node_call(nodes, "sum_limb", -(1 << SUM_BIN_BITS), 1 << SUM_BIN_BITS,
                             OPERANDS(real, node_constant(nodes, i))));
  return bins->passes[0]->pipeline.group_table;
}

static struct node *reals_in_bins(struct group_by *group_by, struct addend addend) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *bin = node_call(nodes, "sum_bin", 0, SUM_BINS - 1, OPERANDS(addend.real));
  struct node *adds = node_not(nodes, node_is_zero(nodes, addend.real));
  struct node *all = node_constant(nodes, SUM_BINS);
  struct node *first = node_binary(
      nodes, OP_SUBTRACT, all,
      group_by_max(group_by, node_when(nodes, adds, node_binary(nodes, OP_SUBTRACT, all, bin))));
  struct node *end = group_by_max(group_by, node_binary(nodes, OP_ADD, bin, planner->one));
  struct group_table *bins = fill_bins(group_by, addend.real, bin);
  struct node *key = node_binary(nodes, OP_MULTIPLY, group_by_cell(group_by, 0), all);
  return node_real_call(nodes, "sum_of_bins",
                        OPERANDS(node_address(nodes, bins->cells), bins->capacity,
                                 node_constant(nodes, bins->hashed), key, first, end,
                                 add_limb(group_by, addend.ones)));
}

static struct node *wide_total(struct group_by *group_by, struct addend addend) {
  if (group_by->is_nested)
    DECLINE(group_by->planner, "a correlated subquery adds up reals of very different sizes");
  return group_by_may_doubt(group_by) && node_is(addend.ones, 0)
             ? reals_by_group_scale(group_by, addend.real)
             : reals_in_bins(group_by, addend);
}

static struct node *finite_total(struct group_by *group_by, struct addend addend) {
  double largest = fmax(interval_magnitude(addend.interval), 0x1p-500);
  if (largest > 0x1p500 || addend.interval.least < 0x1p-500)
    return wide_total(group_by, addend);
  int top = ilogb(largest) + 1;
  int last_bit = ilogb(fmin(addend.interval.least, largest)) - (DBL_MANT_DIG - 1);
  int limbs = limbs_for(group_by, top - last_bit);
  return limbs > MOST_LIMBS ? wide_total(group_by, addend)
                            : reals_in_limbs(group_by, addend, top, limbs);
}

/* Infinities are only noted. */
static struct node *any_total(struct group_by *group_by, struct addend addend) {
  struct nodes *nodes = group_by->planner->nodes;
  if (isfinite(interval_magnitude(addend.interval)))
    return finite_total(group_by, addend);
  struct node *real = addend.real;
  struct node *infinite = node_call(nodes, "isinf", 0, 1, OPERANDS(real));
  addend.real = node_when(nodes, node_not(nodes, infinite), real);
  struct node *total = finite_total(group_by, addend);
  struct node *seen[2];
  for (int i = 0; i < 2; i++)
    seen[i] =
        group_by_max(group_by, node_binary(nodes, OP_EQUAL, real,
                                           node_real_constant(nodes, i ? INFINITY : -INFINITY)));
  return node_real_call(nodes, "sum_with_infinities", OPERANDS(total, seen[0], seen[1]));
}

static struct addend addend_of(struct planner *planner, const struct term *number,
                               struct node *counts) {
  struct nodes *nodes = planner->nodes;
  struct addend addend = {term_double(planner, number), planner->zero, term_interval(number)};
  bool is_long = number->low < -((int64_t)1 << 53) || number->high > (int64_t)1 << 53;
  if (number->integer && is_long) {
    struct node *ones = node_binary(nodes, OP_BIT_AND, number->integer,
                                    node_constant(nodes, (1 << SPARE_BITS) - 1));
    struct node *rest = node_binary(nodes, OP_SUBTRACT, number->integer, ones);
    addend.real = node_select(nodes, number->is_real, addend.real, node_to_double(nodes, rest));
    addend.ones = node_when(nodes, node_and(nodes, counts, node_not(nodes, number->is_real)), ones);
    addend.interval.least = fmin(addend.interval.least, 1);
  }
  addend.real = node_when(nodes, counts, addend.real);
  return addend;
}

struct node *total_of_reals(struct group_by *group_by, const struct term *number,
                            struct node *counts) {
  struct addend addend = addend_of(group_by->planner, number, counts);
  for (int i = 0; i < group_by->total_count; i++)
    if (group_by->totals[i].real == addend.real)
      return group_by->totals[i].total;
  struct known_total known = {addend.real, any_total(group_by, addend)};
  ARENA_PUSH(group_by->planner->arena, group_by->totals, group_by->total_count, known);
  return known.total;
}
