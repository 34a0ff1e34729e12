/* Gathered aggregates: those that need a group's values in some order, which no accumulator can
 * give. Each is a sort of the rows by the keys and by its own terms, and a pass over each group. */
#ifndef SIEVE_SHEET_GATHERED_H
#define SIEVE_SHEET_GATHERED_H

#include "sheet/order.h"

/* Adds a field for each call to `groups`, which has a row for each group of `rows`, in key order.
 */
void gathered_apply(struct sheet *groups, struct sheet *rows, const struct window *grouping);

#endif
