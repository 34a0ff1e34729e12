/* NAME_state(): a user's aggregate, stopped short of its final(). The result is a blob of the
 * definition's `state_words`, which NAME_merge() combines with those from other databases. */
#ifndef SIEVE_UDF_FUSED_STATE_H
#define SIEVE_UDF_FUSED_STATE_H

#include "plan/group/group_by.h"
#include "udf/definition.h"

/* The aggregate whose state the call asks for, or NULL. */
const struct definition *user_state_definition(const struct connection *connection,
                                               const struct expr *call);

/* A state has no term, but a node for each of its words. */
struct node **user_state_words(struct group_by *group_by, const struct definition *definition,
                               const struct expr *call);

#endif
