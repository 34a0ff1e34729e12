/* Sieve's own aggregates, fused into a compiled query. Each gives what api/aggregates.c gives.
 * Whatever would be an error there is declined here, so that SQLite gets to raise it. */
#ifndef SIEVE_PLAN_GROUP_STATISTIC_H
#define SIEVE_PLAN_GROUP_STATISTIC_H

#include "plan/group/group_by.h"

/* statistic.c */

/* The argument as a number, NULL where it does not count. */
const struct term *statistic_number(struct planner *planner, struct argument_term x);

/* The argument with this index, which must be a constant; NaN unless it is a number. */
double statistic_parameter(struct planner *planner, struct argument_term x, int index);

/* A group table of `rows` by `keys` and then by `part`, if that is not NULL. It runs before
 * `owner`, and after those that were made before it. */
struct group_by *statistic_pass(struct group_by *owner, const struct pipeline *rows,
                                struct node **keys, struct node *part, int64_t size);

/* A copy of the pipeline that keeps only some rows, with its estimates unchanged. */
struct pipeline statistic_rows(struct planner *planner, const struct pipeline *rows,
                               struct node *condition);

const struct term *stddev_term(struct group_by *group_by, struct argument_term x);
const struct term *distinct_estimate_term(struct group_by *group_by, struct argument_term x);

/* Its result is no term, but a node for each slot's count, of which the host makes JSON. */
struct node **histogram_counts(struct group_by *group_by, struct argument_term x,
                               struct binning *binning);

/* quantile.c */

const struct term *quantile_term(struct group_by *group_by, struct argument_term x);

#endif
