/* Buckets: what a column's leading bits tell of its value in a row. */
#ifndef SIEVE_APPROX_BUCKET_H
#define SIEVE_APPROX_BUCKET_H

#include "plan/core/term.h"

/* The term of a column whose `part` is not PART_VALUE. Where the ends of a bucket would not bound
 * what its `use` makes of the values between them, each value is a bucket of its own. */
const struct term *bucket_term(struct planner *planner, const struct expr *column);

#endif
