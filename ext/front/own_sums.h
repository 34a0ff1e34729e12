/* Giving a block that falls back to SQLite the sums that kernels would have given it.
 *
 * A block's SQL names SQLite's sum(), total() and avg(), so it stands under any authorizer. Each
 * has a mark before it, where a run may put sieve_sum() and its kin in their place. */
#ifndef SIEVE_FRONT_OWN_SUMS_H
#define SIEVE_FRONT_OWN_SUMS_H

#include "front/query.h"
#include "host/connection.h"

#define OWN_SUM_MARK "/*sieve_*/"

/* Whether this is a call to mark. */
bool own_sums_serve(const struct expr *expr);

/* The SQL with Sieve's own sums, but for those that the authorizer refuses under either name. */
const char *own_sums_apply(struct connection *connection, struct arena *arena, const char *sql);

#endif
