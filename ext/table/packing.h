/* Packed integers: number i is base + step * i + an offset of `bits` bits, all wrapping.
 *
 * Offsets are dealt to eight lanes in turn, and each lane is a stream of 64-bit words. The lanes'
 * words alternate, so eight neighbours share one shift and are unpacked as one vector. */
#ifndef SIEVE_TABLE_PACKING_H
#define SIEVE_TABLE_PACKING_H

#include "table/record.h"

#include <assert.h>

enum {
  PACKING_LANES = 8,
  PACKING_BLOCK = 512 /* so many unpacked numbers suit the stack and the first-level cache */
};

struct packed {
  uint64_t base, step;
  uint32_t count, bits;
  const unsigned char *words;
};

/* Where `ignored` has a 1 for a number, any other may be stored in its place. It may be NULL. */
void packed_put(struct buffer *buffer, const int64_t *numbers, const uint8_t *ignored,
                uint32_t count);
struct packed packed_take(struct record_reader *reader, uint32_t count);

/* Unpacks `count` numbers from `first`, which is a multiple of PACKING_LANES. */
void packed_unpack(const struct packed *packed, uint32_t first, uint32_t count, int64_t *numbers);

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
