/* The rows of derived relations. They are kept until the outermost block has its first rows, so a
 * CTE that is named twice runs once, and so does a relation whose block is planned again. */
#ifndef SIEVE_EXEC_DERIVED_H
#define SIEVE_EXEC_DERIVED_H

#include "plan/core/plan.h"

/* Holds nest, and the last release drops what was kept. */
void derived_hold(struct connection *connection);
void derived_release(struct connection *connection);

/* The `derive` of struct plan_request. */
struct source *derived_open(const struct plan_request *request, const struct relation *relation,
                            bool ordered, int *columns);

#endif
