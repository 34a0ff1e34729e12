/* From expressions to terms. Whatever cannot be expressed declines. */
#ifndef SIEVE_PLAN_SCALAR_SCALAR_H
#define SIEVE_PLAN_SCALAR_SCALAR_H

#include "plan/core/term.h"

/* scalar.c */

const struct term *scalar_term(struct planner *planner, const struct expr *expr);

/* The term that stands for `expr` after a grouping, or NULL. */
const struct term *scalar_substitute(const struct planner *planner, const struct expr *expr);

/* Whether a value is true. NULL is not. */
struct node *scalar_truth(struct planner *planner, const struct term *term);

/* arithmetic.c */

/* A value as arithmetic reads it, where text counts as the number that it starts with. */
const struct term *arithmetic_number(struct planner *planner, const struct term *term);

/* From EXPR_ADD to EXPR_SHIFT_RIGHT. */
const struct term *arithmetic_binary(struct planner *planner, enum expr_kind kind,
                                     const struct term *a, const struct term *b);

/* CAST to INTEGER and to REAL. */
const struct term *arithmetic_integer(struct planner *planner, const struct term *term);
const struct term *arithmetic_real(struct planner *planner, const struct term *term);

/* The digits of a decimal at a scale no smaller than its own; NULL if they may not fit. */
const struct term *arithmetic_digits(struct planner *planner, struct decimal decimal, int scale);

/* choice.c */

/* The first of `values` whose condition holds. The last one has none. */
const struct term *choice_first(struct planner *planner, struct node **conditions,
                                const struct term **values, int count);

/* The same as a TERM_CODE. */
const struct term *choice_coded(struct planner *planner, struct choice choice);

/* functions.c */

/* A built-in function that kernels compute themselves; NULL for any other. */
const struct term *function_term(struct planner *planner, const struct expr *call);

/* tabulate.c */

/* Evaluates `expr` for every combination of the values of its columns, or else of its arguments.
 * Kernels look the result up. A `reason` rules out the second way, and is then what it declines
 * with. */
const struct term *tabulate(struct planner *planner, const struct expr *expr, const char *reason);

/* The same for an expression of one column with many values, if native functions compute all of it.
 * Else NULL. `coded_only` leaves out columns that are not dictionaries. */
const struct term *tabulate_natively(struct planner *planner, const struct expr *expr,
                                     bool coded_only);

/* The same without the column's dictionary, where plan/scalar/partwise.h advises that. */
const struct term *tabulate_partwise(struct planner *planner, const struct expr *expr);

/* coarsen.c */

/* For a call that reads only a part of argument `*index`, a time's minute, hour or day: a TERM_CODE
 * with fewer values that gives the same results. Else NULL. */
const struct term *coarsen_argument(struct planner *planner, const struct expr *call, int *index);

/* How many leading bytes of that argument decide the result, where it is a time that FORM_HOUR
 * shortens. INT32_MAX if all may. */
int coarsen_bytes_read(struct planner *planner, const struct expr *call, int index);

#endif
