#include "plan/group/statistic.h"

#include "column/decimal.h"
#include "host/affinity.h"
#include "plan/group/total.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/scalar.h"
#include "plan/scalar/text.h"
#include "stats/sketch.h"

enum {
  /* The kernel that returns a group reads every slot, and each is a search if groups are hashed. */
  MOST_DENSE_BINS = 2000,
  MOST_HASHED_BINS = 250,
  CENTRE_BITS = 54,
  FRACTION_BITS = 70
};

static const double MOST_JOINED_ROWS = 0x1p40; /* more would take days */
static const double REACH_OF_ONE = 0.25;       /* with which fractions are plain distances */

static void close_converter(void *converter) {
  converter_close(converter);
}

static struct converter *new_converter(struct planner *planner) {
  struct converter *converter = ARENA_NEW(planner->arena, struct converter);
  converter->connection = planner->request.connection;
  arena_defer(planner->arena, close_converter, converter);
  return converter;
}

static struct value as_number(struct planner *planner, struct converter *converter,
                              struct value value) {
  if (value.type == SQLITE_TEXT && value.length == 0)
    return value_null();
  if (value.type == SQLITE_TEXT)
    arena_check(planner->arena,
                converter_apply(converter, &value, AFFINITY_NUMERIC, planner->arena->error));
  return value;
}

const struct term *statistic_number(struct planner *planner, struct argument_term x) {
  const struct term *term = x.term;
  if (term->kind != TERM_NUMBER) {
    term = domain_code(planner, term);
    int64_t count = (int64_t)term->layout->high + 1;
    struct value *values = arena_array(planner->arena, (size_t)count, sizeof *values);
    struct converter *converter = new_converter(planner);
    for (int64_t i = 0; i < count; i++) {
      values[i] = as_number(planner, converter, term->layout->values[i]);
      if (value_has_bytes(&values[i]))
        DECLINE(planner, "%s: a value of its column is not a number", x.call->text);
    }
    converter_close(converter);
    term = domain_lookup(planner, term->code, values, count);
  }
  return x.null == x.term->null ? term : term_or_null(planner, term, x.null);
}

double statistic_parameter(struct planner *planner, struct argument_term x, int index) {
  const struct value *constant = scalar_term(planner, x.call->arguments[index])->constant;
  if (!constant)
    DECLINE(planner, "argument %d of %s() is not a constant", index + 1, x.call->text);
  struct converter *converter = new_converter(planner);
  struct value value = as_number(planner, converter, *constant);
  converter_close(converter);
  return value_is_number(&value) ? number_as_real(&value) : NAN;
}

struct pipeline statistic_rows(struct planner *planner, const struct pipeline *rows,
                               struct node *condition) {
  struct pipeline kept = *rows;
  kept.steps = steps_copy(planner, &rows->steps);
  steps_add_filter(planner, &kept.steps, condition);
  return kept;
}

struct group_by *statistic_pass(struct group_by *owner, const struct pipeline *rows,
                                struct node **keys, struct node *part, int64_t size) {
  struct planner *planner = owner->planner;
  struct key_parts parts = {0};
  for (int i = 0; i < owner->parts.count; i++)
    key_parts_add(planner, &parts, keys[i], owner->parts.sizes[i]);
  if (part)
    key_parts_add(planner, &parts, part, size);
  struct group_by *pass = group_by_create(planner, rows, parts);
  ARENA_PUSH(planner->arena, owner->others, owner->other_count, pass);
  return pass;
}

/* sieve_stddev */

/* A group's greatest value if `sign` is 1, and its least if it is -1. */
static struct node *extreme(struct group_by *group_by, struct node *real, struct node *counts,
                            int sign) {
  struct nodes *nodes = group_by->planner->nodes;
  struct node *flip = node_constant(nodes, sign > 0 ? INT64_MIN : INT64_MAX);
  struct node *order = node_call(nodes, "real_order", INT64_MIN, INT64_MAX, OPERANDS(real));
  order = node_when(nodes, counts, node_binary(nodes, OP_BIT_XOR, order, flip));
  order = node_binary(nodes, OP_BIT_XOR, group_by_max(group_by, order), flip);
  return node_real_call(nodes, "real_from_order", OPERANDS(order));
}

/* Near the mean and within the extremes. Its error is corrected for, and only costs precision. */
static struct node *centre_of(struct group_by *first, const struct term *number, struct node *low,
                              struct node *high) {
  struct nodes *nodes = first->planner->nodes;
  double largest = fmin(fmax(interval_magnitude(term_interval(number)), 0x1p-400), 0x1p400);
  struct node *real = term_double(first->planner, number);
  real = node_real_call(
      nodes, "clamp",
      OPERANDS(real, node_real_argument(nodes, -largest), node_real_argument(nodes, largest)));
  struct node *counts = node_not(nodes, number->null);
  struct node *total =
      total_in_fixed_point(first, node_when(nodes, counts, real), largest, CENTRE_BITS);
  struct node *mean =
      node_binary(nodes, OP_DIVIDE, total, node_to_double(nodes, group_by_count(first, counts)));
  return node_real_call(nodes, "fmin",
                        OPERANDS(node_real_call(nodes, "fmax", OPERANDS(mean, low)), high));
}

static const struct term *deviation_term(struct planner *planner, struct node *count,
                                         struct node *reach, struct node *sum,
                                         struct node *squares) {
  struct nodes *nodes = planner->nodes;
  struct node *deviation =
      node_real_call(nodes, "statistic_deviation", OPERANDS(count, reach, sum, squares));
  return term_real(planner, deviation, node_call(nodes, "isnan", 0, 1, OPERANDS(deviation)),
                   (struct interval){0, INFINITY, 0});
}

static bool has_exact_squares(const struct group_by *group_by, const struct term *number) {
  double span = (double)number->high - (double)number->low;
  return term_is_integer(number) &&
         span * span * fmin(group_by->rows.most_rows, MOST_JOINED_ROWS) < 0x1p61;
}

/* One pass adds up the integers and their squares. Both sums then move to the integer nearest to
 * the mean, still exactly. */
static const struct term *stddev_of_integers(struct group_by *group_by, const struct term *number) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *counts = node_not(nodes, number->null), *count = group_by_count(group_by, counts);
  struct node *x = node_offset(nodes, number->integer, (int64_t)(0 - (uint64_t)number->low));
  x = node_within(nodes, node_when(nodes, counts, x), 0, number->high - number->low);
  struct node *sum = group_by_add(group_by, x, 0, INT64_MAX);
  struct node *squares =
      group_by_add(group_by, node_binary(nodes, OP_MULTIPLY, x, x), 0, INT64_MAX);
  struct node *half = node_binary(nodes, OP_SHIFT_RIGHT, count, planner->one);
  struct node *centre =
      node_binary(nodes, OP_DIVIDE, node_binary(nodes, OP_ADD, sum, half),
                  node_select(nodes, node_is_zero(nodes, count), planner->one, count));
  struct node *rest =
      node_binary(nodes, OP_SUBTRACT, sum, node_binary(nodes, OP_MULTIPLY, centre, count));
  squares =
      node_binary(nodes, OP_SUBTRACT, squares,
                  node_binary(nodes, OP_MULTIPLY, centre, node_binary(nodes, OP_ADD, sum, rest)));
  return deviation_term(planner, count, node_real_constant(nodes, REACH_OF_ONE),
                        node_to_double(nodes, rest), node_to_double(nodes, squares));
}

/* A first pass finds each group's centre and reach. The second adds up distances from the centre as
 * fractions, whose squares come to at least a sixteenth, so fixed point loses nothing. */
const struct term *stddev_term(struct group_by *group_by, struct argument_term x) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  const struct term *number = statistic_number(planner, x);
  if (has_exact_squares(group_by, number))
    return stddev_of_integers(group_by, number);
  struct node *real = term_double(planner, number), *counts = node_not(nodes, number->null);
  struct group_by *first =
      statistic_pass(group_by, &group_by->rows, group_by->parts.values, NULL, 0);
  first->read_parts = group_by->parts.values;
  struct node *low = extreme(first, real, counts, -1), *high = extreme(first, real, counts, 1);
  struct node *fraction =
      node_real_call(nodes, "statistic_fraction",
                     OPERANDS(real, centre_of(first, number, low, high),
                              node_real_call(nodes, "statistic_reach", OPERANDS(low, high))));
  fraction = node_when(nodes, counts, fraction);
  struct node *square = node_binary(nodes, OP_MULTIPLY, fraction, fraction);
  struct node *sum = total_in_fixed_point(group_by, fraction, 1, FRACTION_BITS);
  struct node *squares = total_in_fixed_point(group_by, square, 1, FRACTION_BITS);

  first->read_parts = group_by->read_parts;
  struct node *reach =
      node_real_call(nodes, "statistic_reach",
                     OPERANDS(extreme(first, real, counts, -1), extreme(first, real, counts, 1)));
  return deviation_term(planner, group_by_count(group_by, counts), reach, sum, squares);
}

/* sieve_approx_count_distinct */

static struct node *key_of(struct planner *planner, const struct term *term) {
  struct nodes *nodes = planner->nodes;
  if (term->kind == TERM_TEXT)
    return text_hash(planner, term);
  if (term->kind == TERM_CODE) {
    size_t count = (size_t)term->layout->high + 1;
    uint64_t *keys = arena_array(planner->arena, count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
      keys[i] = sketch_key(&term->layout->values[i]);
    return planner_lookup(planner, term->code, keys, count, UINT64_MAX);
  }
  if (!term->real)
    return term->integer;
  struct node *key =
      node_call(nodes, "statistic_real_key", INT64_MIN, INT64_MAX, OPERANDS(term->real));
  return term->integer ? node_select(nodes, term->is_real, key, term->integer) : key;
}

/* Registers are groups by one more part, and are then summed by the keys alone. */
const struct term *distinct_estimate_term(struct group_by *group_by, struct argument_term x) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct node *key = key_of(planner, x.term);
  struct node *no_key =
      node_binary(nodes, OP_EQUAL, key, node_constant(nodes, (int64_t)SKETCH_NO_KEY));
  struct pipeline rows =
      statistic_rows(planner, &group_by->rows, node_not(nodes, node_or(nodes, x.null, no_key)));
  struct node *hash = node_call(nodes, "statistic_hash", INT64_MIN, INT64_MAX, OPERANDS(key));
  struct group_by *registers = statistic_pass(
      group_by, &rows, group_by->parts.values,
      node_call(nodes, "statistic_register", 0, SKETCH_REGISTERS - 1, OPERANDS(hash)),
      SKETCH_REGISTERS);
  struct pipeline cells = group_by_scan(registers);
  struct node *rank = group_by_max(
      registers, node_call(nodes, "statistic_rank", 0, SKETCH_MOST_RANK, OPERANDS(hash)));
  struct node *weight =
      node_call(nodes, "statistic_weight", 0, (int64_t)1 << SKETCH_MOST_RANK, OPERANDS(rank));

  struct group_by *sums = statistic_pass(group_by, &cells, registers->read_parts, NULL, 0);
  sums->read_parts = group_by->read_parts;
  struct node *estimate =
      node_call(nodes, "statistic_estimate", 0, INT64_MAX,
                OPERANDS(node_to_double(nodes, group_by_count(sums, planner->one)),
                         group_by_add(sums, weight, 0, INT64_MAX)));
  return term_integer(planner, estimate, planner->zero, 0, INT64_MAX);
}

/* sieve_histogram */

struct node **histogram_counts(struct group_by *group_by, struct argument_term x,
                               struct binning *binning) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  double arguments[3];
  for (int i = 0; i < COUNT_OF(arguments); i++)
    arguments[i] = statistic_parameter(planner, x, i + 1);
  if (binning_make(arguments, binning, planner->arena->error) != SQLITE_OK)
    DECLINE(planner, "%s", planner->arena->error->message);
  int count = binning_slot_count(binning), key_count = group_by->parts.count;
  const struct term *number = statistic_number(planner, x);
  struct node *slot = node_call(
      nodes, "statistic_slot", 0, count - 1,
      OPERANDS(term_double(planner, number), node_real_argument(nodes, binning->low),
               node_real_argument(nodes, binning->high), node_argument(nodes, binning->bins)));
  struct pipeline rows = statistic_rows(planner, &group_by->rows, node_not(nodes, number->null));
  struct group_by *slots = statistic_pass(group_by, &rows, group_by->parts.values, slot, count);
  struct group_pass *pass = slots->passes[0];
  int most = pass->pipeline.group_table->hashed ? MOST_HASHED_BINS : MOST_DENSE_BINS;
  if (binning->bins > most)
    DECLINE(planner, "a kernel returns at most %d bins of a histogram here", most);

  struct node **counts = (struct node **)arena_array(planner->arena, (size_t)count, sizeof *counts);
  struct node **key =
      (struct node **)arena_array(planner->arena, (size_t)key_count + 1, sizeof *key);
  for (int i = 0; i < key_count; i++)
    key[i] = group_by->read_parts[i];
  for (int i = 0; i < count; i++) {
    key[key_count] = node_constant(nodes, i);
    counts[i] = group_pass_accumulate(planner, pass, group_pass_find(planner, pass, key),
                                      COMBINE_ADD, planner->one, 0, INT64_MAX);
  }
  return counts;
}
