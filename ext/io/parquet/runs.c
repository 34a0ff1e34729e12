#include "io/parquet/runs.h"

#include "io/parquet/thrift_reader.h"

#include <string.h>

enum {
  GROUP = 8, /* values that always end on a byte */
  DELTA_STEP = 256,
  BLOCK_LIMIT = 1 << 30
};

static inline uint64_t load_word(const unsigned char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

static inline uint32_t packed_value(const unsigned char *packed, uint64_t index, int width) {
  uint64_t bit = index * (uint64_t)width;
  return (uint32_t)(load_word(packed + bit / 8) >> bit % 8 & (((uint64_t)1 << width) - 1));
}

static uint64_t wide_packed_value(const unsigned char *packed, uint64_t index, int width) {
  uint64_t bit = index * (uint64_t)width;
  uint64_t low = load_word(packed + bit / 8) >> bit % 8;
  uint64_t high = (uint64_t)packed[bit / 8 + 8] << 1 << (63 - bit % 8);
  return (low | high) & UINT64_MAX >> (64 - width);
}

static inline __attribute__((always_inline)) void
unpack_groups_of(const unsigned char *restrict packed, int width, uint32_t *restrict values,
                 uint32_t groups) {
  for (; groups > 0; groups--, packed += width, values += GROUP) {
#pragma GCC unroll 8
    for (int i = 0; i < GROUP; i++)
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
  for (; i < count && (first + i) % GROUP != 0; i++)
    values[i] = packed_value(packed, first + i, width);
  uint32_t groups = (count - i) / GROUP;
  unpack_groups(packed + (first + i) / GROUP * (uint64_t)width, width, values + i, groups);
  for (i += groups * GROUP; i < count; i++)
    values[i] = packed_value(packed, first + i, width);
}

void unpack_words(const unsigned char *packed, int width, uint64_t first, int64_t *words,
                  uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    words[i] = width <= 32 ? packed_value(packed, first + i, width)
                           : (int64_t)wide_packed_value(packed, first + i, width);
}

static void unpack_backward(const unsigned char *packed, int width, uint64_t first,
                            uint32_t *values, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    uint64_t bit = (first + i) * (uint64_t)width;
    values[i] =
        (uint32_t)(__builtin_bswap64(load_word(packed + bit / 8)) << bit % 8 >> 1 >> (63 - width));
  }
}

struct hybrid_decoder hybrid_start(const unsigned char *at, const unsigned char *end, int width) {
  return (struct hybrid_decoder){.at = at, .end = end, .width = width};
}

struct hybrid_decoder hybrid_start_packed(const unsigned char *at, const unsigned char *end,
                                          int width, enum run_kind kind) {
  return (struct hybrid_decoder){
      end, end, width, kind, .length = (uint64_t)(end - at) * 8 / (uint64_t)width, .packed = at};
}

/* Some writers leave out the padding of the last packed run. */
static bool next_run(struct hybrid_decoder *decoder) {
  uint64_t header, width = (uint64_t)decoder->width;
  if (!varint_read(&decoder->at, decoder->end, &header) || header > UINT32_MAX)
    return false;
  uint64_t available = (uint64_t)(decoder->end - decoder->at);
  uint64_t bytes = header & 1 ? (header >> 1) * width : (width + 7) / 8;
  decoder->done = 0;
  if (header & 1) {
    decoder->kind = RUN_PACKED;
    decoder->packed = decoder->at;
    decoder->length = bytes > available ? available * 8 / width : (header >> 1) * GROUP;
  } else {
    decoder->kind = RUN_REPEATED;
    decoder->repeated = packed_value(decoder->at, 0, (int)bytes * 8);
    decoder->length = bytes > available ? 0 : header >> 1;
  }
  decoder->at += bytes > available ? available : bytes;
  return true;
}

bool hybrid_read(struct hybrid_decoder *decoder, uint32_t *values, uint32_t count) {
  while (count > 0) {
    if (decoder->done == decoder->length && !next_run(decoder))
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

bool hybrid_pass(struct hybrid_decoder *decoder, uint32_t value, uint32_t count) {
  if (decoder->done == decoder->length && !next_run(decoder))
    return false;
  if (decoder->kind != RUN_REPEATED || decoder->repeated != value ||
      decoder->length - decoder->done < count)
    return false;
  decoder->done += count;
  return true;
}

bool delta_start(struct delta_decoder *decoder, const unsigned char *at, const unsigned char *end) {
  uint64_t block, miniblocks, count, first;
  if (!varint_read(&at, end, &block) || !varint_read(&at, end, &miniblocks) ||
      !varint_read(&at, end, &count) || !varint_read(&at, end, &first))
    return false;
  if (block > BLOCK_LIMIT || miniblocks == 0 || miniblocks > block ||
      block % (miniblocks * GROUP) != 0 || count > INT32_MAX)
    return false;
  *decoder = (struct delta_decoder){.at = at,
                                    .end = end,
                                    .left = count,
                                    .miniblocks = miniblocks,
                                    .miniblock_length = block / miniblocks,
                                    .next_miniblock = miniblocks,
                                    .done = block / miniblocks,
                                    .last = (uint64_t)zigzag_decode(first)};
  return true;
}

static bool next_block(struct delta_decoder *decoder) {
  uint64_t least;
  if (!varint_read(&decoder->at, decoder->end, &least) ||
      decoder->miniblocks > (uint64_t)(decoder->end - decoder->at))
    return false;
  decoder->least = (uint64_t)zigzag_decode(least);
  decoder->widths = decoder->at;
  decoder->at += decoder->miniblocks;
  decoder->next_miniblock = 0;
  return true;
}

static uint64_t smaller(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

/* The last miniblock of a page need not be padded. */
static bool next_miniblock(struct delta_decoder *decoder) {
  if (decoder->next_miniblock == decoder->miniblocks && !next_block(decoder))
    return false;
  uint64_t width = decoder->widths[decoder->next_miniblock++];
  uint64_t available = (uint64_t)(decoder->end - decoder->at);
  if (width > 64 || smaller(decoder->left, decoder->miniblock_length) * width > available * 8)
    return false;
  decoder->width = (int)width;
  decoder->packed = decoder->at;
  decoder->at += smaller(decoder->miniblock_length / GROUP * width, available);
  decoder->done = 0;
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
      last += least + wide_packed_value(decoder->packed, decoder->done + i, decoder->width);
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
    if (decoder->done == decoder->miniblock_length && !next_miniblock(decoder))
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
    if (!next_miniblock(&decoder))
      return NULL;
  return decoder.at;
}
