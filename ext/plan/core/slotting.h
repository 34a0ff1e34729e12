/* Recognises the slot that plan/join/join_key.c gives a scanned column of integers, so that a probe
 * can go by the code itself. */
#ifndef SIEVE_PLAN_CORE_SLOTTING_H
#define SIEVE_PLAN_CORE_SLOTTING_H

#include "plan/core/plan.h"

/* The codes from `low` have the slots from `first`. Any after the first `span` has the next. */
struct slotting {
  uint32_t low, span, first;
};

/* Whether the node reads a column's code for the scan's own row. */
bool node_is_scanned_code(const struct node *node, const struct node *row);

/* The load of that code, if the node is the code plus an offset, but the slot after the last for
 * NULL and for any outside. Else NULL. */
const struct node *slotted_code(const struct node *slot, const struct node *row,
                                struct slotting *slots);

#endif
