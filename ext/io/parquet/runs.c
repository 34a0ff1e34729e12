#include "io/parquet/runs.h"

enum {
  DELTA_STEP = 256
};

static inline __attribute__((always_inline)) void
unpack_groups_of(const unsigned char *restrict packed, int width, uint32_t *restrict values,
                 uint32_t groups) {
  for (; groups > 0; groups--, packed += width, values += PACKED_GROUP) {
#pragma GCC unroll 8
    for (int i = 0; i < PACKED_GROUP; i++)
      values[i] = packed_value(packed, (uint64_t)i, width);
  }
}

/* A copy of the loop for each width, in which every shift and offset is a constant. */
static void unpack_groups(const unsigned char *packed, int width, uint32_t *values,
                          uint32_t groups) {
#define WIDTH(n)                                                                                   \
  case n:                                                                                          \
    unpack_groups_of(packed, n, values, groups);                                                   \
    break;
#define FOUR_WIDTHS(n) WIDTH(n) WIDTH((n) + 1) WIDTH((n) + 2) WIDTH((n) + 3)
#define TWELVE_WIDTHS(n) FOUR_WIDTHS(n) FOUR_WIDTHS((n) + 4) FOUR_WIDTHS((n) + 8)
  switch (width) {
    TWELVE_WIDTHS(0)
    TWELVE_WIDTHS(12)
  default:
    unpack_groups_of(packed, width, values, groups);
  }
}

static void unpack(const unsigned char *packed, int width, uint64_t first, uint32_t *values,
                   uint32_t count) {
  uint32_t i = 0;
  for (; i < count && (first + i) % PACKED_GROUP != 0; i++)
    values[i] = packed_value(packed, first + i, width);
  uint32_t groups = (count - i) / PACKED_GROUP;
  unpack_groups(packed + (first + i) / PACKED_GROUP * (uint64_t)width, width, values + i, groups);
  for (i += groups * PACKED_GROUP; i < count; i++)
    values[i] = packed_value(packed, first + i, width);
}

void unpack_words(const unsigned char *packed, int width, uint64_t first, int64_t *words,
                  uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    words[i] = (int64_t)packed_word(packed, first + i, width);
}

static void unpack_backward(const unsigned char *packed, int width, uint64_t first,
                            uint32_t *values, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    uint64_t bit = (first + i) * (uint64_t)width;
    values[i] =
        (uint32_t)(__builtin_bswap64(load_word(packed + bit / 8)) << bit % 8 >> 1 >> (63 - width));
  }
}

bool hybrid_read(struct hybrid_decoder *decoder, uint32_t *values, uint32_t count) {
  while (count > 0) {
    if (decoder->done == decoder->length && !hybrid_next_run(decoder))
      return false;
    uint64_t left = decoder->length - decoder->done;
    uint32_t step = left < count ? (uint32_t)left : count, repeated = decoder->repeated;
    if (decoder->kind == RUN_PACKED)
      unpack(decoder->packed, decoder->width, decoder->done, values, step);
    else if (decoder->kind == RUN_PACKED_BACKWARD)
      unpack_backward(decoder->packed, decoder->width, decoder->done, values, step);
    else
      for (uint32_t i = 0; i < step; i++)
        values[i] = repeated;
    decoder->done += step;
    values += step;
    count -= step;
  }
  return true;
}

static void add_deltas(struct delta_decoder *decoder, int64_t *values, uint32_t count) {
  uint64_t last = decoder->last, least = decoder->least;
  if (decoder->width <= 32) {
    uint32_t deltas[DELTA_STEP];
    unpack(decoder->packed, decoder->width, decoder->done, deltas, count);
    for (uint32_t i = 0; i < count; i++)
      values[i] = (int64_t)(last += least + deltas[i]);
  } else {
    for (uint32_t i = 0; i < count; i++) {
      last += least + packed_word(decoder->packed, decoder->done + i, decoder->width);
      values[i] = (int64_t)last;
    }
  }
  decoder->last = last;
  decoder->done += count;
  decoder->left -= count;
}

bool delta_read(struct delta_decoder *decoder, int64_t *values, uint32_t count) {
  if (count > decoder->left)
    return false;
  if (count > 0 && !decoder->started) {
    *values++ = (int64_t)decoder->last;
    decoder->started = true;
    decoder->left--;
    count--;
  }
  while (count > 0) {
    if (decoder->done == decoder->miniblock_length && !delta_next_miniblock(decoder))
      return false;
    uint32_t step =
        (uint32_t)smaller(smaller(count, DELTA_STEP), decoder->miniblock_length - decoder->done);
    add_deltas(decoder, values, step);
    values += step;
    count -= step;
  }
  return true;
}

const unsigned char *delta_end(struct delta_decoder decoder) {
  decoder.left -= decoder.left > 0;
  for (; decoder.left > 0; decoder.left -= smaller(decoder.left, decoder.miniblock_length))
    if (!delta_next_miniblock(&decoder))
      return NULL;
  return decoder.at;
}
