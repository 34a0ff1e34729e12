#include "table/packing.h"

/* Two lanes: the widest vector that every 64-bit processor has. */
#define PAIR uint64_t __attribute__((vector_size(16)))

enum {
  STRIPE_BYTES = PACKING_LANES * 8 /* a word of each lane */
};

static size_t packed_bytes(uint32_t count, uint32_t bits) {
  size_t lane_length = ((size_t)count + PACKING_LANES - 1) / PACKING_LANES;
  return (lane_length * bits + 63) / 64 * STRIPE_BYTES;
}

/* The base and the width that hold the numbers, given a step. */
static struct packed fit(const int64_t *numbers, const uint8_t *ignored, uint32_t count,
                         uint64_t step) {
  int64_t low = INT64_MAX, high = INT64_MIN;
  uint64_t line = 0;
  for (uint32_t i = 0; i < count; i++, line += step) {
    if (ignored && ignored[i])
      continue;
    int64_t rest = (int64_t)((uint64_t)numbers[i] - line);
    low = rest < low ? rest : low;
    high = rest > high ? rest : high;
  }
  if (low > high)
    low = high = 0;
  uint64_t span = (uint64_t)high - (uint64_t)low;
  return (struct packed){.base = (uint64_t)low,
                         .step = step,
                         .count = count,
                         .bits = span ? 64 - (uint32_t)__builtin_clzll(span) : 0};
}

/* Rowids, keys and times rise steadily, so a line from the first number to the last is tried when
 * the one in the middle lies near it. */
static struct packed choose_frame(const int64_t *numbers, const uint8_t *ignored, uint32_t count) {
  struct packed flat = fit(numbers, ignored, count, 0);
  if (ignored || count < 3 || numbers[count - 1] <= numbers[0])
    return flat;
  uint64_t rise = (uint64_t)numbers[count - 1] - (uint64_t)numbers[0], step = rise / (count - 1);
  uint64_t stray = (uint64_t)numbers[count / 2] - (uint64_t)numbers[0] - step * (count / 2);
  if (step == 0 || stray + rise / 4 > rise / 2)
    return flat;
  struct packed sloped = fit(numbers, NULL, count, step);
  return sloped.bits < flat.bits ? sloped : flat;
}

/* The offsets of the group of numbers that starts at `first`, with 0 for any that is not there. */
static inline void take_offsets(struct packed frame, const int64_t *numbers, const uint8_t *ignored,
                                uint32_t first, uint64_t *offsets) {
  uint64_t line = frame.base + frame.step * first;
  if (!ignored && frame.count - first >= PACKING_LANES) {
    for (size_t lane = 0; lane < PACKING_LANES; lane++, line += frame.step)
      offsets[lane] = (uint64_t)numbers[first + lane] - line;
    return;
  }
  for (uint32_t i = first; i < first + PACKING_LANES; i++, line += frame.step)
    offsets[i - first] =
        i < frame.count && !(ignored && ignored[i]) ? (uint64_t)numbers[i] - line : 0;
}

static void pack(struct packed frame, const int64_t *numbers, const uint8_t *ignored,
                 unsigned char *out) {
  uint64_t stripe[PACKING_LANES] = {0}, offsets[PACKING_LANES];
  uint32_t shift = 0;
  for (uint32_t first = 0; first < frame.count; first += PACKING_LANES) {
    take_offsets(frame, numbers, ignored, first, offsets);
    for (int lane = 0; lane < PACKING_LANES; lane++)
      stripe[lane] |= offsets[lane] << shift;
    shift += frame.bits;
    if (shift < 64)
      continue;
    memcpy(out, stripe, STRIPE_BYTES);
    out += STRIPE_BYTES;
    shift -= 64;
    for (int lane = 0; lane < PACKING_LANES; lane++)
      stripe[lane] = offsets[lane] >> 1 >> (frame.bits - shift - 1);
  }
  if (shift > 0)
    memcpy(out, stripe, STRIPE_BYTES);
}

void packed_put(struct buffer *buffer, const int64_t *numbers, const uint8_t *ignored,
                uint32_t count) {
  struct packed frame = choose_frame(numbers, ignored, count);
  record_put_number(buffer, frame.base, 8);
  record_put_number(buffer, frame.step, 8);
  record_put_number(buffer, frame.bits, 1);
  unsigned char *out = buffer_extend(buffer, packed_bytes(count, frame.bits));
  if (out && frame.bits > 0)
    pack(frame, numbers, ignored, out);
}

struct packed packed_take(struct record_reader *reader, uint32_t count) {
  struct packed packed = {.count = count};
  packed.base = record_take_number(reader, 8);
  packed.step = record_take_number(reader, 8);
  packed.bits = (uint32_t)record_take_number(reader, 1);
  reader->failed |= packed.bits > 64;
  packed.words = record_take(reader, packed_bytes(count, packed.bits));
  return reader->failed ? (struct packed){0} : packed;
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
    const unsigned char *stripe = words + bit / 64 * STRIPE_BYTES;
    /* Where the offsets end in this stripe, what comes from `next` falls outside the mask. */
    const unsigned char *next = shift + bits > 64 ? stripe + STRIPE_BYTES : stripe;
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

bool packed_is_within(const struct packed *packed, int64_t low, int64_t high) {
  int64_t base = (int64_t)packed->base;
  if (packed->step == 0 && packed->bits < 63 && base >= low && base <= high &&
      (uint64_t)high - (uint64_t)base >= ((uint64_t)1 << packed->bits) - 1)
    return true;
  const uint64_t span = (uint64_t)high - (uint64_t)low;
  int64_t block[PACKING_BLOCK];
  bool outside = false;
  for (uint32_t first = 0; first < packed->count; first += PACKING_BLOCK) {
    uint32_t count = packed->count - first < PACKING_BLOCK ? packed->count - first : PACKING_BLOCK;
    packed_unpack(packed, first, count, block);
    for (uint32_t i = 0; i < count; i++)
      outside |= (uint64_t)block[i] - (uint64_t)low > span;
  }
  return !outside;
}
