#include "column/packed.h"

#include "base/vectorised.h"

/* Two lanes: the widest vector that every 64-bit processor has. */
#define PAIR uint64_t __attribute__((vector_size(16)))
#define HALVES uint32_t __attribute__((vector_size(4 * PACKING_LANES)))

static VECTORISED struct extremes find_extremes(const int64_t *numbers, const uint8_t *ignored,
                                                size_t count, uint64_t step) {
  int64_t low = INT64_MAX, high = INT64_MIN;
  uint64_t line = 0;
  for (size_t i = 0; !ignored && i < count; i++, line += step) {
    int64_t rest = (int64_t)((uint64_t)numbers[i] - line);
    low = rest < low ? rest : low;
    high = rest > high ? rest : high;
  }
  for (size_t i = 0; ignored && i < count; i++, line += step) {
    int64_t rest = (int64_t)((uint64_t)numbers[i] - line);
    low = rest < low && !ignored[i] ? rest : low;
    high = rest > high && !ignored[i] ? rest : high;
  }
  return (struct extremes){low, high};
}

struct extremes extremes_of(const int64_t *numbers, const uint8_t *ignored, uint32_t count,
                            uint64_t step) {
  return find_extremes(numbers, ignored, count, step);
}

/* Unpacks whole groups of PACKING_LANES numbers, of at least one bit. */
static void unpack_groups(const struct packed *packed, uint32_t first, uint32_t count,
                          int64_t *numbers) {
  const uint64_t bits = packed->bits, step = packed->step, mask = UINT64_MAX >> (64 - bits);
  const unsigned char *words = packed->words;
  PAIR line = {packed->base + step * first, packed->base + step * (first + 1)};
  size_t bit = first / PACKING_LANES * bits;
  for (uint32_t done = 0; done < count; done += PACKING_LANES, bit += bits) {
    const uint64_t shift = bit % 64;
    const unsigned char *stripe = words + bit / 64 * PACKING_STRIPE_BYTES;
    /* Where the offsets end in this stripe, what comes from `next` falls outside the mask. */
    const unsigned char *next = shift + bits > 64 ? stripe + PACKING_STRIPE_BYTES : stripe;
#pragma GCC unroll 4
    for (int lane = 0; lane < PACKING_LANES; lane += 2, line += 2 * step) {
      PAIR low;
      PAIR high;
      memcpy(&low, stripe + lane * 8, sizeof low);
      memcpy(&high, next + lane * 8, sizeof high);
      low = line + ((low >> shift | high << 1 << (63 - shift)) & mask);
      memcpy(numbers + done + lane, &low, sizeof low);
    }
  }
}

void packed_unpack(const struct packed *packed, uint32_t first, uint32_t count, int64_t *numbers) {
  assert(first % PACKING_LANES == 0 && first + count <= packed->count);
  if (packed->bits == 0) {
    const uint64_t start = packed->base + packed->step * first, step = packed->step;
    for (uint32_t i = 0; i < count; i++)
      numbers[i] = (int64_t)(start + step * i);
    return;
  }
  uint32_t whole = count - count % PACKING_LANES;
  unpack_groups(packed, first, whole, numbers);
  for (uint32_t i = whole; i < count; i++)
    numbers[i] = packed_at(packed, first + i);
}

/* A block is `bits` stripes. Each is cut into the low and the high halves of its words, so that
 * a lane becomes a stream of 32-bit words, and eight lanes fit one vector. */
static VECTORISED void unpack_offsets(const unsigned char *stripes, uint32_t bits, uint32_t count,
                                      uint32_t *offsets) {
  HALVES words[2 * 32 + 1];
  size_t filled = 0;
  for (size_t at = 0; at < packed_bytes(count, bits); at += PACKING_STRIPE_BYTES) {
    HALVES left;
    HALVES right;
    memcpy(&left, stripes + at, sizeof left);
    memcpy(&right, stripes + at + sizeof left, sizeof right);
    words[filled++] = __builtin_shufflevector(left, right, 0, 2, 4, 6, 8, 10, 12, 14);
    words[filled++] = __builtin_shufflevector(left, right, 1, 3, 5, 7, 9, 11, 13, 15);
  }
  words[filled] = (HALVES){0};
  const uint32_t mask = UINT32_MAX >> (32 - bits);
#pragma GCC unroll 4
  for (size_t done = 0, bit = 0; done < count; done += PACKING_LANES, bit += bits) {
    const uint32_t shift = bit % 32;
    HALVES group = (words[bit / 32] >> shift | words[bit / 32 + 1] << 1 << (31 - shift)) & mask;
    memcpy(offsets + done, &group, sizeof group);
  }
}

static uint32_t block_length(const struct packed *packed, uint32_t first) {
  return packed->count - first < PACKING_BLOCK ? packed->count - first : PACKING_BLOCK;
}

uint32_t packed_offsets(const struct packed *packed, uint32_t first,
                        uint32_t offsets[PACKING_BLOCK]) {
  assert(packed_is_narrow(packed) && first % PACKING_BLOCK == 0 && first < packed->count);
  uint32_t count = block_length(packed, first);
  if (packed->bits == 0)
    memset(offsets, 0, count * sizeof *offsets);
  else
    unpack_offsets(packed->words + packed_bytes(first, packed->bits), packed->bits, count, offsets);
  return count;
}

static VECTORISED uint32_t largest_offset(const struct packed *packed) {
  uint32_t offsets[PACKING_BLOCK], largest = 0;
  for (uint32_t first = 0; first < packed->count; first += PACKING_BLOCK)
    for (uint32_t i = 0, count = packed_offsets(packed, first, offsets); i < count; i++)
      largest = offsets[i] > largest ? offsets[i] : largest;
  return largest;
}

bool packed_is_within(const struct packed *packed, int64_t low, int64_t high) {
  int64_t base = (int64_t)packed->base;
  if (packed->step == 0 && packed->bits < 63 && base >= low && base <= high) {
    uint64_t room = (uint64_t)high - (uint64_t)base;
    if (room >= ((uint64_t)1 << packed->bits) - 1)
      return true;
    if (packed_is_narrow(packed))
      return largest_offset(packed) <= room;
  }
  const uint64_t span = (uint64_t)high - (uint64_t)low;
  int64_t block[PACKING_BLOCK];
  bool outside = false;
  for (uint32_t first = 0; first < packed->count; first += PACKING_BLOCK) {
    uint32_t count = block_length(packed, first);
    packed_unpack(packed, first, count, block);
    for (uint32_t i = 0; i < count; i++)
      outside |= (uint64_t)block[i] - (uint64_t)low > span;
  }
  return !outside;
}
