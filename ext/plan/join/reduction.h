/* A subquery needs only the rows that some outer row will ask for. Where those ask for few keys, a
 * first scan of the outer table makes a bitmap of them, which filters the inner rows. */
#ifndef SIEVE_PLAN_JOIN_REDUCTION_H
#define SIEVE_PLAN_JOIN_REDUCTION_H

#include "plan/join/join.h"

/* The filter for `inner`, whose side of the key is `build`; or the constant 1 if none would pay. */
struct node *reduction_filter(struct planner *planner, const struct pipeline *inner,
                              struct join_key key, uint64_t outer_inputs);

#endif
