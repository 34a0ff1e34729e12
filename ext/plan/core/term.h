/* Terms: SQL's values, as nodes and what statistics prove about them. A term never changes. */
#ifndef SIEVE_PLAN_CORE_TERM_H
#define SIEVE_PLAN_CORE_TERM_H

#include "column/decimal.h"
#include "plan/core/context.h"

enum term_kind {
  TERM_NUMBER, /* NULL, an integer or a real */
  TERM_CODE,   /* any value, by its code in a dictionary */
  TERM_TEXT    /* NULL or text, by its bytes: a nearly unique column, or what kernels make of one */
};

/* Bounds on reals. */
struct interval {
  double low, high;
  double least; /* no value but zero is smaller in magnitude; may be 0 */
};

/* A number as an exact decimal, which is cheaper to add up than a real. */
struct decimal {
  const struct term *digits; /* an integer; NULL if there is no such form */
  int scale;                 /* the value is digits / 10^scale, */
  double error;              /* to within this share of itself */
};

/* See kernels/lib/text.cl. */
struct span_nodes {
  struct node *at, *end, *fold;
};

/* The first of `values` whose condition holds. The last one needs none. */
struct choice {
  struct node **conditions;
  const struct term **values;
  int count;
};

struct term {
  enum term_kind kind;
  struct node *null;

  /* Of a number. `integer` or `real` is NULL if no row is of that type, and either holds anything
   * in a row that is not. */
  struct node *integer, *real, *is_real;
  int64_t low, high;
  struct interval interval;
  struct decimal decimal;
  struct node *truth, *falsity; /* of a condition; neither holds for NULL */
  struct node *overflow;        /* of a sum that may not fit */

  /* Of TERM_CODE, and of a number that is a column. A column of text has the layout alone. */
  struct node *code;
  const struct layout *layout;

  struct input *input; /* of a column */
  int column;          /* in the source */
  struct array *text;  /* of TERM_TEXT */

  /* Of a TERM_TEXT that is no column. It can be given codes only by going back to what made it. */
  struct span_nodes span;
  const struct expr *origin;
  struct choice choice;

  const struct value *constant; /* if it is the same in every row */
};

const struct term *term_keep(struct planner *planner, struct term term);
const struct term *term_constant(struct planner *planner, struct value value);
const struct term *term_integer(struct planner *planner, struct node *value, struct node *null,
                                int64_t low, int64_t high);
const struct term *term_real(struct planner *planner, struct node *value, struct node *null,
                             struct interval interval);
const struct term *term_condition(struct planner *planner, struct node *truth,
                                  struct node *falsity);

/* A condition that is NULL where `null` holds. */
const struct term *term_test(struct planner *planner, struct node *holds, struct node *null);

/* The same number, but NULL where `null` holds too. */
const struct term *term_or_null(struct planner *planner, const struct term *term,
                                struct node *null);

/* The value of a code, which is never 0 unless `nullable`. */
const struct term *term_from_code(struct planner *planner, const struct layout *layout,
                                  struct node *code, bool nullable);

/* Whether it may be an integer that no real holds exactly. */
static inline bool term_outgrows_reals(const struct term *term) {
  return term->integer && !(integer_fits_real(term->low) && integer_fits_real(term->high));
}

static inline bool term_is_integer(const struct term *term) {
  return term->kind == TERM_NUMBER && !term->real;
}

/* Bit 1 << SQLITE_TEXT and so on, for each type that may occur. A number counts as an integer. */
static inline unsigned term_types(const struct term *term) {
  return term->kind == TERM_CODE   ? term->layout->types
         : term->kind == TERM_TEXT ? 1U << SQLITE_TEXT
                                   : 1U << SQLITE_INTEGER;
}

static inline bool term_is_null(const struct term *term) {
  return node_is(term->null, 1);
}

/* A number as a double, whichever type it has, and the bounds of that. */
struct node *term_double(struct planner *planner, const struct term *term);
struct interval term_interval(const struct term *term);
double interval_magnitude(struct interval interval);
struct interval interval_union(struct interval a, struct interval b);

/* An integer with a code and a layout, if it has none yet and its range allows. */
const struct term *term_with_code(struct planner *planner, const struct term *term);

/* How many codes from the layout's lowest have a value below `value`, or also equal to it. */
uint64_t layout_count_below(const struct layout *layout, const struct value *value, bool or_equal);

static inline uint64_t layout_code_count(const struct layout *layout) {
  return layout->high < layout->low ? 0 : layout->high - layout->low + 1;
}

#endif
