#include "table/packing.h"

#include "base/vectorised.h"

#define HALF_STRIPE uint64_t __attribute__((vector_size(PACKING_STRIPE_BYTES / 2)))

/* The base and the width that hold the numbers, given a step. */
static struct packed fit(const int64_t *numbers, const uint8_t *ignored, uint32_t count,
                         uint64_t step) {
  struct extremes bounds = extremes_of(numbers, ignored, count, step);
  if (bounds.low > bounds.high)
    bounds = (struct extremes){0};
  uint64_t span = (uint64_t)bounds.high - (uint64_t)bounds.low;
  return (struct packed){.base = (uint64_t)bounds.low,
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

/* Packs the half of the lanes that starts at `lane`. A number that is not there has the offset 0.
 */
static VECTORISED void pack_half(struct packed frame, const int64_t *numbers,
                                 const uint8_t *ignored, uint32_t lane, unsigned char *out) {
  HALF_STRIPE line = ((HALF_STRIPE){0, 1, 2, 3} + lane) * frame.step + frame.base;
  HALF_STRIPE words = {0};
  uint32_t shift = 0;
  out += lane * sizeof(uint64_t);
  for (uint32_t first = lane; first - lane < frame.count; first += PACKING_LANES) {
    HALF_STRIPE offsets;
    if (!ignored && first + PACKING_LANES / 2 <= frame.count) {
      memcpy(&offsets, numbers + first, sizeof offsets);
      offsets -= line;
    } else {
      uint64_t each[PACKING_LANES / 2] = {0};
      for (uint32_t i = first; i < first + PACKING_LANES / 2 && i < frame.count; i++)
        each[i - first] = ignored && ignored[i] ? 0 : numbers[i] - (frame.base + frame.step * i);
      memcpy(&offsets, each, sizeof offsets);
    }
    line += frame.step * PACKING_LANES;
    words |= offsets << shift;
    shift += frame.bits;
    if (shift < 64)
      continue;
    memcpy(out, &words, sizeof words);
    out += PACKING_STRIPE_BYTES;
    shift -= 64;
    words = offsets >> 1 >> (frame.bits - shift - 1);
  }
  if (shift > 0)
    memcpy(out, &words, sizeof words);
}

void packed_put(struct buffer *buffer, const int64_t *numbers, const uint8_t *ignored,
                uint32_t count) {
  struct packed frame = choose_frame(numbers, ignored, count);
  record_put_number(buffer, frame.base, 8);
  record_put_number(buffer, frame.step, 8);
  record_put_number(buffer, frame.bits, 1);
  unsigned char *out = buffer_extend(buffer, packed_bytes(count, frame.bits));
  for (uint32_t lane = 0; out && frame.bits > 0 && lane < PACKING_LANES; lane += PACKING_LANES / 2)
    pack_half(frame, numbers, ignored, lane, out);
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
