/* Under offload=auto: whether the device would beat SQLite. */
#ifndef SIEVE_EXEC_COST_H
#define SIEVE_EXEC_COST_H

#include "plan/plan.h"

/* Declines, before a statement is rewritten, a block that is plainly SQLite's to run. */
MUST_USE int cost_consider(struct connection *connection, const struct block *block,
                           struct error *error);

/* Declines a block that SQLite would finish sooner now. `running` is false for an explanation. */
MUST_USE int cost_decide(const struct plan_request *request, bool running);

#endif
