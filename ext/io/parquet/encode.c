#include "io/parquet/encode.h"

#include <stdlib.h>

enum {
  GROUP = 8, /* of bit-packed numbers */
  LEAST_REPEAT = 2 * GROUP,
  MINIBLOCK = 32,
  MINIBLOCKS = 4,
  BLOCK = MINIBLOCKS * MINIBLOCK
};

/* `count` is a multiple of eight, so the last byte is full. */
static void pack_bits(struct buffer *buffer, const uint64_t *numbers, int count, int bits) {
  unsigned char *out = buffer_extend(buffer, (size_t)count / 8 * bits);
  unsigned __int128 held = 0;
  for (int i = 0, held_bits = 0; out && i < count; i++) {
    held |= (unsigned __int128)numbers[i] << held_bits;
    for (held_bits += bits; held_bits >= 8; held_bits -= 8, held >>= 8)
      *out++ = (unsigned char)held;
  }
}

static size_t repeat_length(const uint32_t *numbers, size_t at, size_t count) {
  size_t end = at + 1;
  while (end < count && numbers[end] == numbers[at])
    end++;
  return end - at;
}

static void append_groups(struct buffer *buffer, const uint32_t *numbers, size_t count, int bits) {
  buffer_append_varint(buffer, (count + GROUP - 1) / GROUP << 1 | 1);
  for (size_t at = 0; at < count; at += GROUP) {
    uint64_t group[GROUP] = {0};
    for (size_t i = 0; i < GROUP && at + i < count; i++)
      group[i] = numbers[at + i];
    pack_bits(buffer, group, GROUP, bits);
  }
}

void parquet_encode_runs(struct buffer *buffer, const uint32_t *numbers, size_t count, int bits) {
  for (size_t at = 0, end = 0; at < count; at = end) {
    while (end < count && repeat_length(numbers, end, count) < LEAST_REPEAT)
      end = end + GROUP < count ? end + GROUP : count;
    if (end > at) {
      append_groups(buffer, numbers + at, end - at, bits);
    } else {
      end += repeat_length(numbers, at, count);
      buffer_append_varint(buffer, (end - at) << 1);
      buffer_append(buffer, &numbers[at], (size_t)(bits + 7) / 8);
    }
  }
}

/* Differences wrap round, as they do for readers. */
static void append_delta_block(struct buffer *buffer, const int64_t *numbers, size_t count) {
  uint64_t deltas[BLOCK] = {0}, seen[MINIBLOCKS] = {0};
  int64_t least = INT64_MAX;
  for (size_t i = 0; i < count; i++) {
    deltas[i] = (uint64_t)numbers[i + 1] - (uint64_t)numbers[i];
    least = (int64_t)deltas[i] < least ? (int64_t)deltas[i] : least;
  }
  for (size_t i = 0; i < count; i++)
    seen[i / MINIBLOCK] |= deltas[i] -= (uint64_t)least;
  unsigned char bits[MINIBLOCKS];
  for (int i = 0; i < MINIBLOCKS; i++)
    bits[i] = seen[i] ? 64 - __builtin_clzll(seen[i]) : 0;
  buffer_append_zigzag(buffer, least);
  buffer_append(buffer, bits, sizeof bits);
  for (int i = 0; i < MINIBLOCKS; i++)
    pack_bits(buffer, deltas + i * MINIBLOCK, MINIBLOCK, bits[i]);
}

static void append_deltas(struct buffer *buffer, const int64_t *numbers, size_t count) {
  buffer_append_varint(buffer, BLOCK);
  buffer_append_varint(buffer, MINIBLOCKS);
  buffer_append_varint(buffer, count);
  buffer_append_zigzag(buffer, count > 0 ? numbers[0] : 0);
  for (size_t at = 0; at + 1 < count; at += BLOCK)
    append_delta_block(buffer, numbers + at, count - 1 - at < BLOCK ? count - 1 - at : BLOCK);
}

static uint32_t shared_prefix(const struct value *a, const struct value *b) {
  uint32_t length = 0;
  while (length < a->length && length < b->length && a->bytes[length] == b->bytes[length])
    length++;
  return length;
}

/* `numbers` is zeroed room for one a value. */
static void append_delta_bytes(struct buffer *buffer, const struct value *values, size_t count,
                               bool prefixes, int64_t *numbers) {
  for (size_t i = 1; prefixes && i < count; i++)
    numbers[i] = shared_prefix(&values[i - 1], &values[i]);
  if (prefixes)
    append_deltas(buffer, numbers, count);
  for (size_t i = 0; i < count; i++)
    numbers[i] = values[i].length - numbers[i];
  append_deltas(buffer, numbers, count);
  for (size_t i = 0; i < count; i++)
    if (numbers[i] > 0)
      buffer_append(buffer, values[i].bytes + values[i].length - numbers[i], (size_t)numbers[i]);
}

static void append_delta(struct buffer *buffer, enum parquet_encoding encoding,
                         const struct value *values, size_t count) {
  int64_t *numbers = calloc(count + 1, sizeof *numbers);
  if (!numbers) {
    buffer->failed = true;
  } else if (encoding == PARQUET_DELTA_BINARY_PACKED) {
    for (size_t i = 0; i < count; i++)
      numbers[i] = values[i].integer;
    append_deltas(buffer, numbers, count);
  } else {
    append_delta_bytes(buffer, values, count, encoding == PARQUET_DELTA_BYTE_ARRAY, numbers);
  }
  free(numbers);
}

static void append_split(struct buffer *buffer, const struct value *values, size_t count) {
  unsigned char *out = buffer_extend(buffer, count * sizeof(double));
  for (size_t byte = 0; out && byte < sizeof(double); byte++)
    for (size_t i = 0; i < count; i++)
      *out++ = (unsigned char)((uint64_t)values[i].integer >> 8 * byte);
}

static void append_plain(struct buffer *buffer, const struct value *value) {
  if (value_is_number(value)) {
    buffer_append(buffer, &value->integer, sizeof value->integer); /* or the bits of the real */
  } else {
    buffer_append(buffer, &value->length, sizeof value->length);
    buffer_append(buffer, value->bytes, value->length);
  }
}

void parquet_encode_values(struct buffer *buffer, enum parquet_encoding encoding,
                           const struct value *values, size_t count) {
  if (encoding == PARQUET_BYTE_STREAM_SPLIT)
    append_split(buffer, values, count);
  else if (encoding != PARQUET_PLAIN)
    append_delta(buffer, encoding, values, count);
  else
    for (size_t i = 0; i < count; i++)
      append_plain(buffer, &values[i]);
}
