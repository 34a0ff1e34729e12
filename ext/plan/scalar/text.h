/* Text as a value in kernels: the nodes of a text, and the functions that read one or take a part
 * of it. They serve nearly unique text, for which a dictionary would save nothing. */
#ifndef SIEVE_PLAN_SCALAR_TEXT_H
#define SIEVE_PLAN_SCALAR_TEXT_H

#include "plan/core/term.h"

/* Whether a term is NULL or text in every row, and cheap to give to a kernel as bytes. */
bool text_is_at_hand(const struct term *term);
struct span_nodes text_span(struct planner *planner, const struct term *term);

/* A stored column of text as codes, where those are at hand or soon repay the seconds that its
 * bytes cost in each run. Any other term as it is. */
const struct term *text_or_codes(struct planner *planner, const struct term *term, double seconds);

/* A dictionary of text and blobs in the form of LAYOUT_TEXT, with a row for each code. */
struct array *text_table(struct planner *planner, const struct layout *dictionary);

/* Negative, 0 or positive as one text is below, equal to or above the other. NULL if a kernel
 * cannot tell. */
struct node *text_sign(struct planner *planner, const struct term *a, const struct term *b,
                       const char *collation);

/* A hash of a TERM_TEXT, and its CAST to INTEGER. */
struct node *text_hash(struct planner *planner, const struct term *term);
const struct term *text_as_integer(struct planner *planner, const struct term *term);

/* The first of some texts at hand whose condition holds. */
const struct term *text_choice(struct planner *planner, struct choice choice);

/* A call of a built-in function of text, or NULL if kernels do not compute it. */
const struct term *text_function(struct planner *planner, const struct expr *call);

#endif
