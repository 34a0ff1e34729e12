/* Under offload=auto: whether the device would beat SQLite.
 *
 * Starting the device, uploading and compiling are paid once and serve later queries too. A block
 * that would not repay them alone is left to SQLite, and the time that this loses is noted. When
 * the losses reach the price, it is paid. So no run of queries takes much over twice the best. */
#ifndef SIEVE_EXEC_COST_H
#define SIEVE_EXEC_COST_H

#include "exec/run.h"

/* Declines, before a statement is rewritten, a block that is plainly SQLite's to run. */
MUST_USE int cost_consider(struct connection *connection, const struct block *block,
                           struct error *error);

/* These run inside arena_run(), and decline a block that SQLite would finish sooner now: the first
 * before it is planned, and the second once its kernels are written. `running` is false for an
 * explanation. The first returns whether it has counted the compiler's time already. */
bool cost_decide(const struct plan_request *request, bool running);
void cost_decide_compiling(const struct plan_request *request, const struct run *run, bool running);

#endif
