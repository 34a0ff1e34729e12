#include "column/bit_stream.h"

#include "base/vectorised.h"
#include "column/layout.h"

#include <string.h>

/* An even number of bits makes a tile of 16 rows whole words; see kernels/scan/tiles.cl. */
int bit_stream_bits(uint64_t high) {
  int bits = 64 - __builtin_clzll(high | 1);
  assert(bits <= 32);
  return bits + bits % 2;
}

static ALWAYS_INLINE int width_of(int bits) {
  return width_for(((uint64_t)1 << bits) - 1);
}

static ALWAYS_INLINE void pack_groups(const unsigned char *codes, size_t groups, int bits,
                                      unsigned char *target) {
  for (size_t group = 0; group < groups; group++, target += bits) {
    uint64_t word = 0;
#pragma GCC unroll 8
    for (int i = 0; i < BIT_STREAM_GROUP; i++) {
      int place = i * bits, shift = place % 64;
      uint64_t code = code_read(codes, width_of(bits), group * BIT_STREAM_GROUP + (size_t)i);
      word |= code << shift;
      if (shift + bits >= 64) {
        memcpy(target + place / 64 * sizeof word, &word, sizeof word);
        word = code >> (64 - shift);
      }
    }
    memcpy(target + bits / 8 * sizeof word, &word, (size_t)bits % sizeof word);
  }
}

#define FOR_BITS(constant)                                                                         \
  case constant:                                                                                   \
    pack_groups(codes, groups, constant, target);                                                  \
    break;

static void pack(const unsigned char *codes, size_t groups, int bits, unsigned char *target) {
  switch (bits) {
    FOR_BITS(2)
    FOR_BITS(4)
    FOR_BITS(6)
    FOR_BITS(10)
    FOR_BITS(12)
    FOR_BITS(14)
    FOR_BITS(18)
    FOR_BITS(20)
    FOR_BITS(22)
    FOR_BITS(24)
    FOR_BITS(26)
    FOR_BITS(28)
  default:
    pack_groups(codes, groups, bits, target);
  }
}

static unsigned char *group_of(struct bit_stream stream, int64_t row) {
  return stream.bytes + row / BIT_STREAM_GROUP * stream.bits;
}

void bit_stream_clear_group(struct bit_stream stream, int64_t row) {
  memset(group_of(stream, row), 0, (size_t)stream.bits);
}

static void write_part_of_group(struct bit_stream stream, int64_t row, const unsigned char *codes,
                                size_t count) {
  uint32_t all[BIT_STREAM_GROUP] = {0};
  unsigned char packed[sizeof all], *target = group_of(stream, row);
  size_t width = (size_t)width_of(stream.bits);
  memcpy((unsigned char *)all + (size_t)(row % BIT_STREAM_GROUP) * width, codes, count * width);
  pack((const unsigned char *)all, 1, stream.bits, packed);
  for (int i = 0; i < stream.bits && count > 0; i++)
    __atomic_fetch_or(&target[i], packed[i], __ATOMIC_RELAXED);
}

void bit_stream_write(struct bit_stream stream, int64_t first_row, const void *codes,
                      size_t count) {
  const unsigned char *from = codes;
  size_t width = (size_t)width_of(stream.bits);
  size_t head = (size_t)(-first_row & (BIT_STREAM_GROUP - 1));
  head = head < count ? head : count;
  size_t groups = (count - head) / BIT_STREAM_GROUP, done = head + groups * BIT_STREAM_GROUP;
  write_part_of_group(stream, first_row, from, head);
  pack(from + head * width, groups, stream.bits, group_of(stream, first_row + (int64_t)head));
  write_part_of_group(stream, first_row + (int64_t)done, from + done * width, count - done);
}
