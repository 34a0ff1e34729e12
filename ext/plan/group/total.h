/* Totals: numbers added up in integer accumulators, so that no order of rows changes the result.
 *
 * A number is cut into limbs, each so short that no count of rows can overflow its accumulator. */
#ifndef SIEVE_PLAN_GROUP_TOTAL_H
#define SIEVE_PLAN_GROUP_TOTAL_H

#include "plan/group/group_by.h"

struct integer_total {
  struct node *integer;
  struct node *overflow; /* `integer` has wrapped */
  int64_t low, high;
  struct node *real;               /* rounded once */
  struct node *top, *shift, *rest; /* it is top * 2^shift + rest */
};

/* These two are exact, over the rows where `counts` holds. The second is rounded once, is NaN if
 * both infinities occur, and may leave a group in doubt; see group_by_doubt(). */
struct integer_total total_of_integers(struct group_by *group_by, const struct term *integer,
                                       struct node *counts);
struct node *total_of_reals(struct group_by *group_by, const struct term *number,
                            struct node *counts);

/* Of a real no larger than `largest`, which is within 2^500 of 1. Each row's is first rounded to
 * `bits` bits below that. */
struct node *total_in_fixed_point(struct group_by *group_by, struct node *real, double largest,
                                  int bits);

#endif
