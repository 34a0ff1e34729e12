/* Calls of a user's functions and aggregates, fused into a query's kernels. */
#ifndef SIEVE_PLAN_USER_CALL_H
#define SIEVE_PLAN_USER_CALL_H

#include "plan/aggregate.h"

/* NULL unless the call is of something that the user defined, and that takes no text. */
const struct term *user_function_term(struct planner *planner, const struct expr *call);
const struct term *user_aggregate_term(struct aggregation *aggregation, const struct expr *call);

/* Whether the block calls one. SQLite would then launch a kernel for each row or group. */
bool block_calls_user(const struct connection *connection, const struct block *block);

#endif
