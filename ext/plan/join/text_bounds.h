/* Text without codes has no ranges by which a scan could skip parts, so the planner holds a
 * condition against the parts' own bounds. */
#ifndef SIEVE_PLAN_JOIN_TEXT_BOUNDS_H
#define SIEVE_PLAN_JOIN_TEXT_BOUNDS_H

#include "plan/core/context.h"

/* For a filter of the pipeline. If it is a range of such text, the scan passes over the first and
 * the last parts that lie outside it. */
void text_bounds_narrow(struct planner *planner, struct pipeline *pipeline,
                        const struct expr *filter);

#endif
