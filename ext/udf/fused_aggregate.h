/* A user's aggregates, fused into a query's kernels. */
#ifndef SIEVE_UDF_FUSED_AGGREGATE_H
#define SIEVE_UDF_FUSED_AGGREGATE_H

#include "plan/group/group_by.h"
#include "udf/definition.h"

/* For DISTINCT, `distinct` is the argument in a group-by of its distinct values; else NULL. */
const struct term *user_aggregate_term(struct group_by *group_by,
                                       const struct definition *definition, const struct expr *call,
                                       const struct term *distinct);

/* The call of the glue that gives that term its value. */
struct node *user_aggregate_result(struct group_by *group_by, const struct definition *definition,
                                   const struct expr *call, const struct term *distinct);

#endif
