/* Parquet's ALP encoding of reals: vectors of bit-packed integers that are scaled by powers of ten,
 * each with a list of the values that this would not give back. The functions return false if the
 * bytes run out or make no sense. PARQUET_SLACK readable bytes must follow the input. */
#ifndef SIEVE_IO_PARQUET_ALP_H
#define SIEVE_IO_PARQUET_ALP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct alp_decoder {
  const unsigned char *offsets, *end; /* each vector's offset counts from `offsets` */
  size_t size;                        /* of a float or of a double */
  uint32_t vector_length, done, count;
};

bool alp_start(struct alp_decoder *decoder, const unsigned char *at, const unsigned char *end,
               size_t size);

/* Gives the bits of doubles. */
bool alp_read(struct alp_decoder *decoder, int64_t *words, uint32_t count);

#endif
