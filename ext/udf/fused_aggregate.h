/* A user's aggregates, fused into a query's kernels. */
#ifndef SIEVE_UDF_FUSED_AGGREGATE_H
#define SIEVE_UDF_FUSED_AGGREGATE_H

#include "plan/group/group_by.h"
#include "udf/definition.h"

/* The `plan_aggregate` and `plan_state` of struct user_function. */
const struct term *user_aggregate_term(struct group_by *group_by,
                                       const struct user_function *function,
                                       const struct expr *call, const struct term *distinct);
struct node **user_state_words(struct group_by *group_by, const struct user_function *function,
                               const struct expr *call);

/* The call of the glue that gives an aggregate its value. */
struct node *user_aggregate_result(struct group_by *group_by, const struct definition *definition,
                                   const struct expr *call, const struct term *distinct);

#endif
