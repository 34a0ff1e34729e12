/* Packed integers: number i is base + step * i + an offset of `bits` bits, all wrapping.
 *
 * Offsets are dealt to eight lanes in turn, and each lane is a stream of 64-bit words. The lanes'
 * words alternate, so eight neighbours share one shift and are unpacked as one vector. */
#ifndef SIEVE_COLUMN_PACKED_H
#define SIEVE_COLUMN_PACKED_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
  PACKING_LANES = 8,
  PACKING_STRIPE_BYTES = PACKING_LANES * 8, /* a word of each lane */
  PACKING_BLOCK = 512 /* so many unpacked numbers suit the stack and the first-level cache */
};

struct packed {
  uint64_t base, step;
  uint32_t count, bits;
  const unsigned char *words;
};

struct extremes {
  int64_t low, high; /* low is above high if there is no number */
};

/* Of numbers[i] - step * i, wrapping, for each i that is not `ignored`, which may be NULL. */
struct extremes extremes_of(const int64_t *numbers, const uint8_t *ignored, uint32_t count,
                            uint64_t step);

/* The length of `words`. */
static inline size_t packed_bytes(uint32_t count, uint32_t bits) {
  size_t lane_length = ((size_t)count + PACKING_LANES - 1) / PACKING_LANES;
  return (lane_length * bits + 63) / 64 * PACKING_STRIPE_BYTES;
}

/* Unpacks `count` numbers from `first`, which is a multiple of PACKING_LANES. */
void packed_unpack(const struct packed *packed, uint32_t first, uint32_t count, int64_t *numbers);

/* Whether each number is the base plus an offset of at most 32 bits. */
static inline bool packed_is_narrow(const struct packed *packed) {
  return packed->step == 0 && packed->bits <= 32;
}

/* The quick way for such numbers: writes the offsets of the block that starts at `first`, a
 * multiple of its size, and returns how many there are. */
uint32_t packed_offsets(const struct packed *packed, uint32_t first,
                        uint32_t offsets[PACKING_BLOCK]);

/* Whether every number lies in [low, high]. */
bool packed_is_within(const struct packed *packed, int64_t low, int64_t high);

static inline int64_t packed_at(const struct packed *packed, uint32_t index) {
  assert(index < packed->count && packed->bits <= 64);
  uint64_t number = packed->base + packed->step * index;
  if (packed->bits == 0)
    return (int64_t)number;
  size_t bit = (size_t)(index / PACKING_LANES) * packed->bits, shift = bit % 64;
  const unsigned char *at = packed->words + (bit / 64 * PACKING_LANES + index % PACKING_LANES) * 8;
  uint64_t word, offset;
  memcpy(&word, at, 8);
  offset = word >> shift;
  if (shift + packed->bits > 64) {
    memcpy(&word, at + PACKING_LANES * 8, 8);
    offset |= word << (64 - shift);
  }
  return (int64_t)(number + (offset & UINT64_MAX >> (64 - packed->bits)));
}

#endif
