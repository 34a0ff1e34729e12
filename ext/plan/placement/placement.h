/* Placement: where a plan's columns lie when they do not all fit on the device, and which of them
 * are split. It aims at the fewest bytes over the bus. */
#ifndef SIEVE_PLAN_PLACEMENT_PLACEMENT_H
#define SIEVE_PLAN_PLACEMENT_PLACEMENT_H

#include "plan/core/plan.h"

struct memory_budget {
  double bytes;       /* for columns */
  double pass_bytes;  /* of those, what passes need if there are any */
  int64_t batch_rows; /* a column may have only its first batches on the device */
};

/* Has the plan read its columns as a GPU keeps them. It comes before the other two. */
void plan_pack(struct plan *plan);

/* The bytes of the plan's columns, and of its other arrays. */
void plan_bytes(const struct plan *plan, double *columns, double *tables);

/* Sets the residence of each column, and rewrites the filters on those that are split by hand or
 * to save memory. It takes no time to speak of if all fit and none is split. */
void plan_place(struct plan *plan, struct memory_budget budget);

#endif
