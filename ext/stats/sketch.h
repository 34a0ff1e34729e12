/* The sketch behind sieve_approx_count_distinct(): HyperLogLog, read with the estimator of Ertl's
 * "New cardinality estimation algorithms for HyperLogLog sketches", which needs no table of biases.
 * The standard error is 1.04 / sqrt(2^14), or 0.81%.
 *
 * A value becomes a key and a key a hash. The hash's top bits choose a register, which keeps the
 * highest rank: the place of the first 1 among the other bits. */
#ifndef SIEVE_STATS_SKETCH_H
#define SIEVE_STATS_SKETCH_H

#include "base/value.h"

enum {
  SKETCH_REGISTER_BITS = 14,
  SKETCH_REGISTERS = 1 << SKETCH_REGISTER_BITS,
  SKETCH_MOST_RANK = 48
};

/* The key of NULL and of empty text, which do not count. */
#define SKETCH_NO_KEY 0xCBF29CE484222325U

/* A zeroed struct is empty. */
struct sketch {
  int64_t used, weights; /* of the registers that are not 0; a weight is 2^(MOST_RANK - rank) */
  uint8_t ranks[SKETCH_REGISTERS];
};

/* Values that are equal under BINARY have the same key. */
uint64_t sketch_key(const struct value *value);

void sketch_add(struct sketch *sketch, uint64_t key);
int64_t sketch_estimate(const struct sketch *sketch);

#endif
