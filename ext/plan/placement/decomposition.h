/* Which columns are decomposed, and conditions on their leading bits. */
#ifndef SIEVE_PLAN_PLACEMENT_DECOMPOSITION_H
#define SIEVE_PLAN_PLACEMENT_DECOMPOSITION_H

#include "plan/core/context.h"

/* Sets what sieve_decompose() asks for; 0 bits return the column to automatic. */
MUST_USE int decomposition_set(struct connection *connection, const struct source_table *table,
                               int column, int bits, struct error *error);

/* The leading bits that were set by hand, or 0. */
int decomposition_by_hand(const struct connection *connection, const struct source_table *table,
                          int column);

/* Those, or else the ones that the engine last chose for want of memory, or 0. */
int decomposition_bits(const struct connection *connection, const struct source_table *table,
                       const struct layout *layout);

/* Reads the leading bits of a column of `input`, and none of its residual. The node's array has
 * their layout; see layout_leading(). In a row that a LEFT JOIN made up it means nothing. */
struct node *decomposition_leading(struct planner *planner, struct input *input,
                                   const struct layout *layout, int bits);

/* Divides what decomposition_leading() read by 1, 2 or 4 further bits, of which the residual must
 * have more. The result is a code of the layout `*finer`. */
struct node *decomposition_further(struct planner *planner, struct node *bucket, int bits,
                                   const struct layout **finer);

#endif
