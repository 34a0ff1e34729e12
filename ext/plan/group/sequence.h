/* The engine's side of front/row_order.h: the words by which the host sorts a block's rows, and
 * whatever a group takes from its first row. */
#ifndef SIEVE_PLAN_GROUP_SEQUENCE_H
#define SIEVE_PLAN_GROUP_SEQUENCE_H

#include "front/row_order.h"
#include "plan/group/group_by.h"

const struct row_order *sequence_order(struct planner *planner);

/* Whether the block may run in SQLite the next time, and must then give the same rows. */
bool sequence_must_agree(const struct planner *planner);

/* Whether it must, and a group's first row might be another there than in this pipeline. */
bool sequence_first_may_differ(struct planner *planner, const struct pipeline *rows);

/* Leaves the block to SQLite if the condition holds in any group of the result. */
void sequence_note_ambiguous(struct planner *planner, struct node *condition);

/* `value`, which is from 0 to `high`, in the first row of the group being read for which `counts`
 * holds. The value `matters` under a condition on the group. */
struct node *sequence_first_value(struct group_by *group_by, struct node *value, int64_t high,
                                  struct node *counts, struct node *matters);

/* `real`, of the group being read; but where it is zero, with the sign of the first zero that the
 * term has in that group. */
struct node *sequence_sign_zero(struct group_by *group_by, struct node *real,
                                const struct term *term, struct node *null);

/* Starts the words of a pipeline's rows with those that order them, unless they come in order. */
void sequence_sort_rows(struct planner *planner, struct pipeline *rows,
                        const struct ordering *terms, int count);

/* A word that orders groups as their first rows are ordered. NULL if one word cannot hold that. */
struct node *sequence_of_first_row(struct group_by *group_by, const struct ordering *terms,
                                   int count);

/* For a subquery of one relation: the position of its first row by block->sequence, or 0 for none.
 */
struct node *sequence_first_position(struct group_by *nested, const struct block *block);

#endif
