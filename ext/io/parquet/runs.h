/* Parquet's three ways to pack integers: the hybrid of runs and bit-packing, the old bit-packing of
 * levels, and deltas. Each decoder gives any number of values at a time, and returns false if the
 * bytes run out or make no sense. PARQUET_SLACK readable bytes must follow the input. */
#ifndef SIEVE_IO_PARQUET_RUNS_H
#define SIEVE_IO_PARQUET_RUNS_H

#include <stdbool.h>
#include <stdint.h>

enum {
  PARQUET_SLACK = 16
};

/* Takes `count` values of up to 64 bits, lowest bit first, from the one numbered `first`. */
void unpack_words(const unsigned char *packed, int width, uint64_t first, int64_t *words,
                  uint32_t count);

enum run_kind {
  RUN_REPEATED,
  RUN_PACKED,         /* the lowest bit first */
  RUN_PACKED_BACKWARD /* the highest bit first */
};

struct hybrid_decoder {
  const unsigned char *at, *end; /* the runs after this one */
  int width;                     /* at most 32 */
  enum run_kind kind;
  uint64_t done, length; /* values of this run */
  uint32_t repeated;
  const unsigned char *packed;
};

struct hybrid_decoder hybrid_start(const unsigned char *at, const unsigned char *end, int width);

/* Bytes that are all one packed run, with no header. */
struct hybrid_decoder hybrid_start_packed(const unsigned char *at, const unsigned char *end,
                                          int width, enum run_kind kind);

bool hybrid_read(struct hybrid_decoder *decoder, uint32_t *values, uint32_t count);

/* Passes over the next `count` values if it is plain to see that they all equal `value`. */
bool hybrid_pass(struct hybrid_decoder *decoder, uint32_t value, uint32_t count);

struct delta_decoder {
  const unsigned char *at, *end; /* what follows this miniblock */
  uint64_t left;                 /* values in all */
  uint64_t miniblocks, miniblock_length;
  uint64_t next_miniblock, done; /* within the block, and within the miniblock */
  const unsigned char *widths, *packed;
  int width;
  uint64_t least, last; /* the block's least delta, and the latest value */
  bool started;
};

bool delta_start(struct delta_decoder *decoder, const unsigned char *at, const unsigned char *end);

/* Sums wrap, so the low half of each is right for a 32-bit column. */
bool delta_read(struct delta_decoder *decoder, int64_t *values, uint32_t count);

/* Where a decoder that has read nothing yet will end, or NULL. */
const unsigned char *delta_end(struct delta_decoder decoder);

#endif
