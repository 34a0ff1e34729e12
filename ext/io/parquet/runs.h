/* Parquet's three ways to pack integers: the hybrid of runs and bit-packing, the old bit-packing of
 * levels, and deltas. Each decoder gives any number of values at a time, and returns false if the
 * bytes run out or make no sense. PARQUET_SLACK readable bytes must follow the input. What
 * kernels need too is in kernels/parquet/format.cl. */
#ifndef SIEVE_IO_PARQUET_RUNS_H
#define SIEVE_IO_PARQUET_RUNS_H

#include "io/parquet/kernel_format.h"

#include <stdint.h>

enum {
  PARQUET_SLACK = 16
};

/* Takes `count` values of up to 64 bits, lowest bit first, from the one numbered `first`. */
void unpack_words(const unsigned char *packed, int width, uint64_t first, int64_t *words,
                  uint32_t count);

bool hybrid_read(struct hybrid_decoder *decoder, uint32_t *values, uint32_t count);

/* Sums wrap, so the low half of each is right for a 32-bit column. */
bool delta_read(struct delta_decoder *decoder, int64_t *values, uint32_t count);

/* Where a decoder that has read nothing yet will end, or NULL. */
const unsigned char *delta_end(struct delta_decoder decoder);

#endif
