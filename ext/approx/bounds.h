/* Bounds on a block's aggregates, as another block that reads leading bits. */
#ifndef SIEVE_APPROX_BOUNDS_H
#define SIEVE_APPROX_BOUNDS_H

#include "front/query.h"

struct bounds {
  const struct block *exact;
  struct block block; /* it has a row for each group that may exist */
  int *first;         /* for each output of `exact`, the first of those that it has here */
};

/* Declines a block that has no bounds. */
struct bounds *bounds_create(struct arena *arena, const struct block *exact);

/* The low and the high of an output of the exact block, from a row of the other. */
void bounds_read(const struct bounds *bounds, int output, const struct value *row,
                 struct value ends[2]);

#endif
