/* Doing without the dictionary of a column that has many values. Making one costs several times as
 * much as reading each part's own values. That is enough for a block that only tests or measures
 * the text, ranks times for a LIMIT, or takes the least or greatest of all. Once a few passes are
 * spent on functions, the dictionary is made after all. */
#ifndef SIEVE_PLAN_SCALAR_PARTWISE_H
#define SIEVE_PLAN_SCALAR_PARTWISE_H

#include "plan/core/term.h"

/* About how long the block would take to make the dictionary of the relation's column; 0 if it
 * needs none. Reads no chunk of the source. */
double partwise_seconds_for_dictionary(const struct block *block, const struct relation *relation,
                                       int index, struct source *source);

/* The input of an EXPR_COLUMN whose functions are better derived from its parts; or NULL. */
struct input *partwise_input(struct planner *planner, const struct expr *column);

/* An integer that never falls where the expression's value rises, and that is quicker to get than
 * its codes; or NULL. */
const struct term *partwise_rank(struct planner *planner, const struct expr *expr);

/* The result of an aggregate of the planner's block, if it is a min() or max() that the bounds of
 * the parts lead to; or NULL. */
const struct term *partwise_extreme(struct planner *planner, const struct expr *call);

/* For count() of such a column, a term that is NULL in the same rows; or NULL. */
const struct term *partwise_counted(struct planner *planner, const struct expr *call);

#endif
