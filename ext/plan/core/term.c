#include "plan/core/term.h"

#include "column/decimal.h"

#include <float.h>

enum {
  MOST_CONSTANT_SCALE = 9
};

const struct term *term_keep(struct planner *planner, struct term term) {
  assert(term.null && (term.kind != TERM_NUMBER || term.integer || term.real));
  assert(!term.integer || term.low <= term.high);
  assert(term.kind != TERM_CODE || (term.code && term.layout->kind == LAYOUT_DICTIONARY));
  struct term *kept = ARENA_NEW(planner->arena, struct term);
  *kept = term;
  if (term.kind == TERM_NUMBER && !(term.integer && term.real))
    kept->is_real = term.real ? planner->one : planner->zero;
  if (term_is_integer(kept))
    kept->decimal = (struct decimal){.digits = kept};
  return kept;
}

const struct term *term_integer(struct planner *planner, struct node *value, struct node *null,
                                int64_t low, int64_t high) {
  return term_keep(planner,
                   (struct term){.integer = value, .null = null, .low = low, .high = high});
}

const struct term *term_real(struct planner *planner, struct node *value, struct node *null,
                             struct interval interval) {
  return term_keep(planner, (struct term){.real = value, .null = null, .interval = interval});
}

static const struct term *condition(struct planner *planner, struct node *truth,
                                    struct node *falsity, struct node *null) {
  return term_keep(
      planner,
      (struct term){.integer = truth, .high = 1, .truth = truth, .falsity = falsity, .null = null});
}

const struct term *term_condition(struct planner *planner, struct node *truth,
                                  struct node *falsity) {
  struct nodes *nodes = planner->nodes;
  bool total = falsity == node_not(nodes, truth);
  return condition(planner, truth, falsity,
                   total ? planner->zero : node_not(nodes, node_or(nodes, truth, falsity)));
}

const struct term *term_test(struct planner *planner, struct node *holds, struct node *null) {
  struct nodes *nodes = planner->nodes;
  struct node *known = node_not(nodes, null);
  /* A range of codes leaves out NULL's code by itself. */
  struct node *truth = holds->op == OP_IN_RANGE ? holds : node_and(nodes, holds, known);
  return condition(planner, truth, node_and(nodes, node_not(nodes, holds), known), null);
}

const struct term *term_or_null(struct planner *planner, const struct term *term,
                                struct node *null) {
  if (node_is(null, 0))
    return term;
  return term_keep(planner, (struct term){.null = node_or(planner->nodes, term->null, null),
                                          .integer = term->integer,
                                          .real = term->real,
                                          .is_real = term->is_real,
                                          .low = term->low,
                                          .high = term->high,
                                          .interval = term->interval,
                                          .decimal = term->decimal});
}

static struct term real_constant(struct planner *planner, double real) {
  struct term term = {.real = node_real_argument(planner->nodes, real),
                      .interval = {real, real, real == 0 ? INFINITY : fabs(real)}};
  int64_t digits;
  for (int scale = 0; scale <= MOST_CONSTANT_SCALE && !term.decimal.digits; scale++)
    if (decimal_from_real(real, scale, &digits))
      term.decimal =
          (struct decimal){term_constant(planner, value_integer(digits)), scale, DBL_EPSILON / 2};
  return term;
}

static struct term text_constant(struct planner *planner, const struct value *values) {
  struct layout *layout = ARENA_NEW(planner->arena, struct layout);
  *layout = (struct layout){.kind = LAYOUT_DICTIONARY,
                            .width = 1,
                            .low = 1,
                            .high = 1,
                            .values = values,
                            .types = 1U << values[1].type};
  return (struct term){.kind = TERM_CODE, .code = planner->one, .layout = layout};
}

const struct term *term_constant(struct planner *planner, struct value value) {
  struct value *values = arena_array(planner->arena, 2, sizeof *values);
  values[0] = value_null();
  values[1] = value;
  struct term term = {.integer = planner->zero};
  if (value.type == SQLITE_INTEGER)
    term = (struct term){.integer = node_argument(planner->nodes, value.integer),
                         .low = value.integer,
                         .high = value.integer};
  else if (value.type == SQLITE_FLOAT)
    term = real_constant(planner, value.real);
  else if (value.type != SQLITE_NULL)
    term = text_constant(planner, values);
  term.null = value.type == SQLITE_NULL ? planner->one : planner->zero;
  term.constant = &values[1];
  return term_keep(planner, term);
}

static int64_t digits_of(const struct layout *layout, uint64_t code) {
  return (int64_t)((uint64_t)layout->base + code);
}

/* The integer that base + code is. */
static void decode_digits(struct planner *planner, struct term *term) {
  const struct layout *layout = term->layout;
  term->integer = node_offset(planner->nodes, term->code, layout->base);
  if (layout->low <= layout->high) {
    term->low = digits_of(layout, layout->low);
    term->high = digits_of(layout, layout->high);
  }
}

static void bound_reals(struct term *term, double least) {
  const struct layout *layout = term->layout;
  struct value low = value_real(0);
  struct value high = low;
  if (layout->low <= layout->high) {
    low = layout_value(layout, layout->low);
    high = layout_value(layout, layout->high);
  }
  term->interval = (struct interval){number_as_real(&low), number_as_real(&high), least};
  term->low = (int64_t)fmin(fmax(term->interval.low, -0x1p53), 0x1p53);
  term->high = (int64_t)fmin(fmax(term->interval.high, -0x1p53), 0x1p53);
}

static void decode_decimal(struct planner *planner, struct term *term) {
  struct nodes *nodes = planner->nodes;
  int scale = term->layout->scale;
  decode_digits(planner, term);
  struct node *digits = term->integer;
  term->decimal = (struct decimal){term_integer(planner, digits, term->null, term->low, term->high),
                                   scale, DBL_EPSILON / 2};
  term->integer = NULL;
  term->real = node_to_double(nodes, digits);
  if (scale > 0)
    term->real =
        node_binary(nodes, OP_DIVIDE, term->real, node_real_constant(nodes, decimal_power(scale)));
  bound_reals(term, 1 / decimal_power(scale));
  if (term->layout->whole_is_integer) {
    /* Digits are below 10^16, so a larger power divides them the same way. */
    struct node *power = node_constant(nodes, (int64_t)decimal_power(scale < 17 ? scale : 17));
    term->integer = node_binary(nodes, OP_DIVIDE, digits, power);
    term->is_real =
        node_not(nodes, node_is_zero(nodes, node_binary(nodes, OP_REMAINDER, digits, power)));
  }
}

static void decode_double(struct planner *planner, struct term *term) {
  struct nodes *nodes = planner->nodes;
  term->real = node_real_call(nodes, "real_from_code", OPERANDS(term->code));
  bound_reals(term, term->layout->least_magnitude);
  if (term->layout->whole_is_integer) {
    struct node *whole = node_call(nodes, "real_is_whole", 0, 1, OPERANDS(term->real));
    term->is_real = node_not(nodes, whole);
    term->integer = node_within(nodes, node_when(nodes, whole, term->real), -((int64_t)1 << 53),
                                (int64_t)1 << 53);
  }
}

const struct term *term_from_code(struct planner *planner, const struct layout *layout,
                                  struct node *code, bool nullable) {
  struct term term = {.code = code, .layout = layout};
  term.null = nullable ? node_is_zero(planner->nodes, code) : planner->zero;
  if (layout->kind == LAYOUT_INTEGER)
    decode_digits(planner, &term);
  else if (layout->kind == LAYOUT_DECIMAL)
    decode_decimal(planner, &term);
  else if (layout->kind == LAYOUT_DOUBLE)
    decode_double(planner, &term);
  else
    term.kind = TERM_CODE;
  return term_keep(planner, term);
}

struct node *term_double(struct planner *planner, const struct term *term) {
  if (!term->integer || (term->real && term->layout))
    return term->real;
  struct node *converted = node_to_double(planner->nodes, term->integer);
  return term->real ? node_select(planner->nodes, term->is_real, term->real, converted) : converted;
}

struct interval interval_union(struct interval a, struct interval b) {
  return (struct interval){fmin(a.low, b.low), fmax(a.high, b.high), fmin(a.least, b.least)};
}

struct interval term_interval(const struct term *term) {
  struct interval interval = {(double)term->low, (double)term->high, 1};
  if (term->real)
    interval = term->integer ? interval_union(interval, term->interval) : term->interval;
  interval.least = fmax(interval.least, fmax(interval.low, -interval.high));
  return interval;
}

double interval_magnitude(struct interval interval) {
  return fmax(fabs(interval.low), fabs(interval.high));
}

const struct term *term_with_code(struct planner *planner, const struct term *term) {
  uint64_t span = (uint64_t)term->high - (uint64_t)term->low;
  if (term->code || !term_is_integer(term) || span >= INT64_MAX)
    return term;
  struct layout *layout = ARENA_NEW(planner->arena, struct layout);
  *layout = (struct layout){.kind = LAYOUT_INTEGER,
                            .width = span < INT32_MAX ? 4 : 8,
                            .low = 1,
                            .high = span + 1,
                            .base = (int64_t)((uint64_t)term->low - 1),
                            .types = 1U << SQLITE_INTEGER};
  struct nodes *nodes = planner->nodes;
  struct node *code = node_offset(nodes, term->integer, (int64_t)(1 - (uint64_t)term->low));
  code = node_when(nodes, node_not(nodes, term->null), code);
  struct term coded = *term;
  coded.layout = layout;
  /* Clamped, because a row that a join has yet to drop may hold anything. */
  coded.code = node_binary(nodes, OP_CLAMP, code, node_argument(nodes, (int64_t)span + 1));
  return term_keep(planner, coded);
}

uint64_t layout_count_below(const struct layout *layout, const struct value *value, bool or_equal) {
  uint64_t below = 0;
  uint64_t unknown = layout_code_count(layout);
  while (unknown > 0) {
    uint64_t half = unknown / 2;
    struct value middle = layout_value(layout, layout->low + below + half);
    if (value_compare(&middle, value) < (or_equal ? 1 : 0)) {
      below += half + 1;
      unknown -= half + 1;
    } else {
      unknown = half;
    }
  }
  return below;
}
