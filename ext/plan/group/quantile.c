/* sieve_quantile() and sieve_median(), by radix selection in every group at once.
 *
 * Each value has an order, an unsigned number. A scan of the rows counts those that share the lead
 * found so far by their next bits: up to 16 of them, or more where the counts are hashed anyway.
 * Rounds over those counts, which are few, then settle four bits each: a round has an accumulator
 * for each digit, and carries the group's lead and the place that is sought within it. All rounds
 * but the first two are the same kernel. A last scan finds the value after the one selected. */
#include "plan/group/statistic.h"

#include <math.h>

enum {
  DIGIT_BITS = 4,
  DIGITS = 1 << DIGIT_BITS,
  NARROW_BITS = 16, /* so few are counted in one scan */
  DENSE_SCAN_BITS = 12,
  HASHED_SCAN_BITS = 32,
  MOST_DENSE_CELLS = 1 << 22,
  FIRST_CAPACITY = 1 << 12
};

/* What is known of one group. */
struct progress {
  struct node *lead;  /* the leading bits of the order that is sought */
  struct node *place; /* of that order, from 0, among the rows with this lead; NULL at the start */
};

struct selection {
  struct group_by *group_by;
  struct node *quantile;
  struct node *order;
  struct node *counts; /* whether a row does */
  /* The latest round, and what its accumulators add up. */
  struct group_pass *round;
  struct node *tallies[DIGITS];
  struct progress carried;
};

static struct node *read_round(const struct selection *selection, struct node *cell,
                               enum combine combine, struct node *value) {
  return group_pass_accumulate(selection->group_by->planner, selection->round, cell, combine, value,
                               0, INT64_MAX);
}

/* After the latest round, in the group with these keys. */
static struct progress progress_of(const struct selection *selection, struct node **keys) {
  struct planner *planner = selection->group_by->planner;
  struct nodes *nodes = planner->nodes;
  if (!selection->round)
    return (struct progress){planner->zero, NULL};
  struct node *cell = group_pass_find(planner, selection->round, keys);
  struct node *through[DIGITS]; /* the rows with each digit or a lower one */
  for (int i = 0; i < DIGITS; i++)
    through[i] = node_binary(nodes, OP_ADD, i > 0 ? through[i - 1] : planner->zero,
                             read_round(selection, cell, COMBINE_ADD, selection->tallies[i]));
  struct node *place = selection->carried.place
                           ? read_round(selection, cell, COMBINE_MAX, selection->carried.place)
                           : node_call(nodes, "statistic_place", 0, INT64_MAX,
                                       OPERANDS(selection->quantile, through[DIGITS - 1]));
  struct node *digit = planner->zero, *passed = planner->zero;
  for (int i = 0; i < DIGITS - 1; i++) {
    struct node *beyond = node_not(nodes, node_binary(nodes, OP_LESS, place, through[i]));
    digit = node_binary(nodes, OP_ADD, digit, beyond);
    passed = node_select(nodes, beyond, through[i], passed);
  }
  struct node *lead = read_round(selection, cell, COMBINE_MAX, selection->carried.lead);
  return (struct progress){node_call(nodes, "statistic_append", INT64_MIN, INT64_MAX,
                                     OPERANDS(lead, node_constant(nodes, DIGIT_BITS), digit)),
                           node_binary(nodes, OP_SUBTRACT, place, passed)};
}

/* A count of bits, typed alike for any value so that kernels are too. */
static struct node *bit_count(struct nodes *nodes, int bits) {
  struct node *argument = node_mutable_argument(nodes, 0, 64);
  argument->bits = (uint64_t)bits;
  return argument;
}

static struct node *lead_of(struct nodes *nodes, struct node *number, int shift) {
  return node_call(nodes, "statistic_lead", INT64_MIN, INT64_MAX,
                   OPERANDS(number, bit_count(nodes, shift)));
}

static struct node *low_bits(struct nodes *nodes, struct node *number, int bits) {
  struct node *mask = node_mutable_argument(nodes, 0, INT64_MAX);
  mask->bits = ((uint64_t)1 << bits) - 1;
  return node_binary(nodes, OP_BIT_AND, number, mask);
}

/* Rounds hold the same groups, so hashed ones share a capacity, which starts small and grows for
 * all of them at once. */
static void share_capacity(const struct group_pass *earlier, const struct group_pass *round) {
  struct group_table *group_table = round->pipeline.group_table;
  if (!group_table->hashed)
    return;
  if (earlier && earlier->pipeline.group_table->hashed)
    group_table->capacity = earlier->pipeline.group_table->capacity;
  else if (group_table->capacity->bits > FIRST_CAPACITY)
    group_table->capacity->bits = FIRST_CAPACITY;
}

/* The counts of one scan, while a pipeline reads their cells. */
struct counted {
  struct pipeline cells;
  struct node **keys;
  struct node *bits, *rows; /* of the cell */
  int width;
};

/* Settles the digit that follows the first `settled` of the counted bits. */
static void add_round(struct selection *selection, const struct counted *counted, int settled) {
  struct planner *planner = selection->group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct progress known = progress_of(selection, counted->keys);
  int open = counted->width - settled;
  struct node *matches = node_binary(nodes, OP_EQUAL, lead_of(nodes, counted->bits, open),
                                     low_bits(nodes, known.lead, settled));
  struct pipeline rows = statistic_rows(planner, &counted->cells, matches);
  struct group_pass *round =
      statistic_pass(selection->group_by, &rows, counted->keys, NULL, 0)->passes[0];
  share_capacity(selection->round, round);
  struct node *digit =
      low_bits(nodes, lead_of(nodes, counted->bits, open - DIGIT_BITS), DIGIT_BITS);
  for (int i = 0; i < DIGITS; i++)
    selection->tallies[i] = node_when(
        nodes, node_binary(nodes, OP_EQUAL, digit, node_constant(nodes, i)), counted->rows);
  selection->round = round;
  selection->carried = known;
}

/* Counts `width` more bits, above the lowest `rest`, and settles them. */
static void add_scan(struct selection *selection, int width, int rest) {
  struct group_by *group_by = selection->group_by;
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node **keys = group_by->parts.values;
  struct pipeline rows = statistic_rows(planner, &group_by->rows, selection->counts);
  if (selection->round)
    steps_add_filter(planner, &rows.steps,
                     node_binary(nodes, OP_EQUAL, lead_of(nodes, selection->order, rest + width),
                                 progress_of(selection, keys).lead));
  int64_t size = (int64_t)1 << width;
  struct node *bits = low_bits(nodes, lead_of(nodes, selection->order, rest), width);
  struct group_by *scan =
      statistic_pass(group_by, &rows, keys, node_within(nodes, bits, 0, size - 1), size);
  struct counted counted = {.cells = group_by_scan(scan), .width = width};
  counted.keys = scan->read_parts;
  counted.bits = scan->read_parts[group_by->parts.count];
  counted.rows = group_by_count(scan, planner->one);
  for (int settled = 0; settled < width; settled += DIGIT_BITS)
    add_round(selection, &counted, settled);
}

static int scan_width(const struct group_by *group_by, int bits) {
  double cells = 1 << DENSE_SCAN_BITS;
  for (int i = 0; i < group_by->parts.count; i++)
    cells *= (double)group_by->parts.sizes[i];
  if (bits <= NARROW_BITS)
    return bits;
  return cells <= fmin(MOST_DENSE_CELLS, group_by->rows.rows_out) ? DENSE_SCAN_BITS
                                                                  : HASHED_SCAN_BITS;
}

static void select_order(struct selection *selection, uint64_t highest) {
  int bits = (bits_for(highest | 1) + DIGIT_BITS - 1) / DIGIT_BITS * DIGIT_BITS;
  int most = scan_width(selection->group_by, bits);
  for (int width; bits > 0; bits -= width) {
    width = bits < most ? bits : most;
    add_scan(selection, width, bits - width);
  }
}

/* A column's codes are in order already, and often far narrower than its reals. */
static struct node *order_of(struct planner *planner, const struct term *number,
                             uint64_t *highest) {
  if (!number->code)
    return term_order(planner, number, NULL, highest);
  const struct layout *layout = number->layout;
  *highest = layout->high < layout->low ? 0 : layout->high - layout->low;
  return node_offset(planner->nodes, number->code, (int64_t)(0 - layout->low));
}

static struct node *real_of(struct planner *planner, const struct term *number,
                            struct node *order) {
  struct nodes *nodes = planner->nodes;
  if (number->code) {
    struct node *code = node_offset(nodes, order, (int64_t)number->layout->low);
    return term_double(planner, term_from_code(planner, number->layout, code, false));
  }
  if (!number->real)
    return node_to_double(nodes, node_offset(nodes, order, number->low));
  order = node_binary(nodes, OP_BIT_XOR, order, node_constant(nodes, INT64_MIN));
  return node_real_call(nodes, "real_from_order", OPERANDS(order));
}

static struct node *quantile_of(struct planner *planner, struct argument_term x) {
  double quantile = x.call->argument_count > 1 ? statistic_parameter(planner, x, 1) : 0.5;
  if (!(quantile >= 0 && quantile <= 1))
    DECLINE(planner, "sieve_quantile: q must be a number from 0 to 1");
  return node_real_argument(planner->nodes, quantile);
}

/* The next place holds the same value unless the selected one is the last of its equals. */
const struct term *quantile_term(struct group_by *group_by, struct argument_term x) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  const struct term *number = statistic_number(planner, x);
  uint64_t highest;
  struct selection selection = {group_by, quantile_of(planner, x),
                                order_of(planner, number, &highest),
                                .counts = node_not(nodes, number->null)};
  select_order(&selection, highest);

  struct node *selected = progress_of(&selection, group_by->parts.values).lead;
  struct node *above =
      node_and(nodes, selection.counts,
               node_call(nodes, "statistic_is_below", 0, 1, OPERANDS(selected, selection.order)));
  struct node *all_bits = node_constant(nodes, -1);
  struct node *reversed = node_within(
      nodes, node_binary(nodes, OP_BIT_XOR, selection.order, all_bits), INT64_MIN, INT64_MAX);
  struct node *next = node_binary(
      nodes, OP_BIT_XOR, group_by_max(group_by, node_when(nodes, above, reversed)), all_bits);
  struct node *count = group_by_count(group_by, selection.counts);
  struct node *place =
      node_call(nodes, "statistic_place", 0, INT64_MAX, OPERANDS(selection.quantile, count));
  struct node *after = node_binary(nodes, OP_SUBTRACT, node_offset(nodes, count, -1), place);
  struct node *lower = progress_of(&selection, group_by->read_parts).lead;
  struct node *upper = node_select(
      nodes, node_binary(nodes, OP_EQUAL, after, group_by_count(group_by, above)), next, lower);
  struct node *real =
      node_real_call(nodes, "statistic_between",
                     OPERANDS(selection.quantile, count, real_of(planner, number, lower),
                              real_of(planner, number, upper)));
  struct node *null =
      node_or(nodes, node_is_zero(nodes, count), node_call(nodes, "isnan", 0, 1, OPERANDS(real)));
  return term_real(planner, real, null, (struct interval){-INFINITY, INFINITY, 0});
}
