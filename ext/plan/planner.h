/* The planner: from a block to a plan. */
#ifndef SIEVE_PLAN_PLANNER_H
#define SIEVE_PLAN_PLANNER_H

#include "plan/core/plan.h"

/* Declines a block that cannot compile whatever the data. */
MUST_USE int plan_consider(const struct block *block, struct error *error);

/* Runs inside arena_run(), and fails with SIEVE_DECLINED if the block cannot compile. */
struct plan *plan_block(const struct plan_request *request);

#endif
