/* Rewriting a list of conjuncts so that joins and filters show. */
#ifndef SIEVE_PLAN_SCALAR_CONJUNCTS_H
#define SIEVE_PLAN_SCALAR_CONJUNCTS_H

#include "plan/core/context.h"

struct expr_list {
  const struct expr **items;
  int count;
};

struct expr *expr_make(struct planner *planner, enum expr_kind kind, const struct expr *a,
                       const struct expr *b);

/* Appends the parts of a conjunction. What all branches of an OR share becomes a part of its own:
 * (k AND a) OR (k AND b) gives k, and a OR b. */
void conjuncts_add(struct planner *planner, struct expr_list *list, const struct expr *expr);

/* What an OR implies about one input alone, or NULL: (a1 AND b1) OR (a2 AND b2) gives a1 OR a2. */
const struct expr *conjunct_implied(struct planner *planner, const struct expr *expr,
                                    const struct input *input);

#endif
