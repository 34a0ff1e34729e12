/* The engine's side of plan/row_order.h: the words by which the host sorts a block's rows. */
#ifndef SIEVE_PLAN_SEQUENCE_H
#define SIEVE_PLAN_SEQUENCE_H

#include "plan/aggregate.h"

/* Whether a pipeline meets its rows in the order of these terms. */
bool sequence_is_scanned(struct planner *planner, const struct pipeline *rows,
                         const struct ordering *terms, int count);

/* Starts the words of a pipeline's rows with those that order them, unless they come in order. */
void sequence_sort_rows(struct planner *planner, struct pipeline *rows,
                        const struct ordering *terms, int count);

/* A word that orders groups as their first rows are ordered. NULL if one word cannot hold that. */
struct node *sequence_of_first_row(struct aggregation *aggregation, const struct ordering *terms,
                                   int count);

#endif
