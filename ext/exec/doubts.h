/* The blocks whose sums a connection has found in doubt, so that their later runs are careful from
 * the start; see plan/sum.c. Forgetting one, or mistaking another for it, costs only time. */
#ifndef SIEVE_EXEC_DOUBTS_H
#define SIEVE_EXEC_DOUBTS_H

#include "host/connection.h"
#include "plan/query.h"

void doubts_note(struct connection *connection, const struct block *block);
bool doubts_recall(const struct connection *connection, const struct block *block);

#endif
