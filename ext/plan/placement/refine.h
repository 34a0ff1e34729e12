/* Approximate & Refine: filters that run on leading bits first, and read the whole code only where
 * those leave the answer open. */
#ifndef SIEVE_PLAN_PLACEMENT_REFINE_H
#define SIEVE_PLAN_PLACEMENT_REFINE_H

#include "plan/core/context.h"

/* How a column is split. Further bits settle most of the rows that the leading ones leave open. */
struct cut {
  int bits;    /* or 0 to leave it whole */
  int further; /* 0, 1, 2 or 4 */
};

/* A pipeline with its filters rewritten. */
struct refined {
  struct pipeline pipeline;
  struct pipeline *helpers; /* each builds a bitmap of buckets, and has to run before it */
  int helper_count;
};

/* `cuts` has an entry for each of the first `count` arrays. The original stays as it is. */
struct refined refine_pipeline(struct planner *planner, const struct pipeline *pipeline,
                               const struct cut *cuts, int count);

/* The same condition, but never evaluated for a row that an earlier filter has dropped. */
struct node *refine_late(struct planner *planner, struct node *condition);

/* Of an OP_EITHER: the share of rows for which its second operand is evaluated. */
double refine_share(const struct node *either);

#endif
