/* Groups of groups, as in SELECT n, count(*) FROM (SELECT count(*) AS n ... GROUP BY ...) GROUP BY
 * n. The outer block scans the inner one's cells, which so never leave the device. */
#ifndef SIEVE_PLAN_INNER_GROUPS_H
#define SIEVE_PLAN_INNER_GROUPS_H

#include "plan/core/context.h"

/* Starts a pipeline over the rows of a block that has an `inner` one, and substitutes the terms of
 * its columns. */
struct pipeline inner_groups_scan(struct planner *planner, const struct block *block);

#endif
