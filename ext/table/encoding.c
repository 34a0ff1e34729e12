#include "table/encoding.h"

#include "table/stencil.h"
#include "table/symbols.h"

#include <stdlib.h>

/* The kinds, by the numbers that are stored for them. */
static const enum chunk_kind stored_kinds[] = {CHUNK_INTEGER, CHUNK_DECIMAL, CHUNK_REAL,
                                               CHUNK_CODED, CHUNK_VALUES};

enum {
  FLAG_NULLS = 1,
  FLAG_WHOLE_IS_INTEGER = 2,
  FLAG_SYMBOLS = 4,
  FLAG_STENCIL = 8,
  FLAGS_AT = 1,
  LEAST_COMPRESSED_BYTES = 512,
  MOST_COMPRESSED_BYTES = 256 << 20
};

#define DECIMAL_MOST (((int64_t)1 << 53) - 1)

static size_t bitmap_bytes(uint32_t rows) {
  return ((size_t)rows + 7) / 8;
}

static void put_nulls(const struct chunk *chunk, struct buffer *buffer) {
  unsigned char *bits = buffer_extend(buffer, bitmap_bytes(chunk->rows));
  if (!bits)
    return;
  memset(bits, 0, bitmap_bytes(chunk->rows));
  for (uint32_t row = 0; row < chunk->rows; row++)
    bits[row / 8] |= (unsigned char)((chunk->nulls[row] != 0) << row % 8);
}

static void put_reals(const struct chunk *chunk, struct buffer *buffer) {
  static const double zero = 0;
  for (uint32_t row = 0; row < chunk->rows; row++)
    buffer_append(buffer, chunk->nulls && chunk->nulls[row] ? &zero : &chunk->reals[row],
                  sizeof zero);
}

/* The bytes of a list, which lie at the end of the buffer. */
struct listed_bytes {
  size_t start;
  uint32_t count; /* of the values that have any */
  size_t width;   /* of each of those, or 0 if they differ */
};

/* Returns the flag of the form that has replaced them, or 0 if none saves an eighth. */
static unsigned compress(struct listed_bytes list, struct buffer *buffer) {
  size_t length = buffer->length - list.start;
  if (buffer->failed || length < LEAST_COMPRESSED_BYTES || length > MOST_COMPRESSED_BYTES)
    return 0;
  struct buffer smaller = {0};
  const unsigned char *bytes = buffer->bytes + list.start;
  unsigned flag = FLAG_STENCIL;
  if (!stencil_put(&smaller, bytes, list.count, list.width)) {
    flag = FLAG_SYMBOLS;
    symbols_put(&smaller, bytes, length);
  }
  buffer->failed = smaller.failed;
  bool pays = !smaller.failed && smaller.length <= length - length / 8;
  if (pays) {
    buffer->length = list.start;
    buffer_append(buffer, smaller.bytes, smaller.length);
  }
  buffer_free(&smaller);
  return pays ? flag : 0;
}

/* Types, then each number's bits or each length, then all the bytes. */
static struct listed_bytes put_values(const struct value *values, const uint8_t *nulls,
                                      uint32_t count, int64_t *scratch, struct buffer *buffer) {
  for (uint32_t i = 0; i < count; i++)
    scratch[i] = nulls && nulls[i] ? SQLITE_NULL : values[i].type;
  packed_put(buffer, scratch, NULL, count);
  for (uint32_t i = 0; i < count; i++)
    scratch[i] = scratch[i] == SQLITE_NULL     ? 0
                 : value_has_bytes(&values[i]) ? values[i].length
                                               : values[i].integer;
  packed_put(buffer, scratch, NULL, count);
  struct listed_bytes list = {.start = buffer->length};
  for (uint32_t i = 0; i < count; i++) {
    if (scratch[i] == 0 || !value_has_bytes(&values[i]))
      continue;
    buffer_append(buffer, values[i].bytes, values[i].length);
    list.width = list.count++ == 0 || list.width == values[i].length ? values[i].length : 0;
  }
  return list;
}

/* Returns a flag to add, or 0. */
static unsigned put_listed(const struct chunk *chunk, bool compresses, struct buffer *buffer) {
  bool coded = chunk->kind == CHUNK_CODED;
  uint32_t count = coded ? chunk->value_count : chunk->rows;
  int64_t *scratch = malloc((count > chunk->rows ? count : chunk->rows) * sizeof *scratch);
  if (!scratch) {
    buffer->failed = true;
    return 0;
  }
  if (coded)
    record_put_number(buffer, count, 4);
  struct listed_bytes list =
      put_values(chunk->values, coded ? NULL : chunk->nulls, count, scratch, buffer);
  unsigned flag = compresses ? compress(list, buffer) : 0;
  for (uint32_t row = 0; coded && row < chunk->rows; row++)
    scratch[row] = chunk->codes[row];
  if (coded)
    packed_put(buffer, scratch, chunk->nulls, chunk->rows);
  free(scratch);
  return flag;
}

static void put_chunk(const struct chunk *chunk, bool compresses, struct buffer *buffer) {
  size_t start = buffer->length;
  unsigned flag = 0;
  unsigned char kind = 0;
  while (stored_kinds[kind] != chunk->kind)
    kind++;
  buffer_append_byte(buffer, kind);
  buffer_append_byte(buffer, (chunk->nulls ? FLAG_NULLS : 0) |
                                 (chunk->whole_is_integer ? FLAG_WHOLE_IS_INTEGER : 0));
  buffer_append_byte(buffer, chunk->kind == CHUNK_DECIMAL ? (unsigned char)chunk->scale : 0);
  if (chunk->nulls)
    put_nulls(chunk, buffer);
  if (chunk->kind == CHUNK_INTEGER || chunk->kind == CHUNK_DECIMAL)
    packed_put(buffer, chunk->integers, chunk->nulls, chunk->rows);
  else if (chunk->kind == CHUNK_REAL)
    put_reals(chunk, buffer);
  else
    flag = put_listed(chunk, compresses, buffer);
  if (flag)
    buffer->bytes[start + FLAGS_AT] |= (unsigned char)flag;
}

void chunk_encode(const struct chunk *chunk, struct buffer *buffer) {
  put_chunk(chunk, false, buffer);
}

void chunk_compress(const struct chunk *chunk, struct buffer *buffer) {
  put_chunk(chunk, true, buffer);
}

/* Compressed bytes are expanded behind the values, in the same block of memory. */
static int expand(struct record_reader *reader, unsigned flags, size_t length,
                  struct encoded *encoded) {
  size_t count = encoded->value_count;
  if (length > (flags & FLAG_STENCIL ? count * STENCIL_MOST_WIDTH : reader->left * SYMBOL_BYTES))
    return SQLITE_CORRUPT_VTAB;
  struct value *values = realloc(encoded->values, count * sizeof *values + length + SYMBOL_BYTES);
  if (!values)
    return SQLITE_NOMEM;
  encoded->values = values;
  encoded->expanded_bytes = length;
  (flags & FLAG_STENCIL ? stencil_take : symbols_take)(reader, (unsigned char *)(values + count),
                                                       length);
  return SQLITE_OK;
}

static int take_bytes(struct record_reader *reader, unsigned flags, size_t length,
                      struct encoded *encoded) {
  bool compressed = flags & (FLAG_SYMBOLS | FLAG_STENCIL);
  int status = compressed ? expand(reader, flags, length, encoded) : SQLITE_OK;
  struct value *end = encoded->values + encoded->value_count;
  const unsigned char *bytes = compressed ? (unsigned char *)end : record_take(reader, length);
  if (status != SQLITE_OK || reader->failed)
    return status != SQLITE_OK ? status : SQLITE_CORRUPT_VTAB;
  for (struct value *value = encoded->values; value < end; value++) {
    if (value_has_bytes(value))
      value->bytes = bytes;
    bytes += value->length;
  }
  return SQLITE_OK;
}

static int take_values(struct record_reader *reader, unsigned flags, uint32_t count,
                       struct encoded *encoded) {
  struct packed types = packed_take(reader, count);
  struct packed words = packed_take(reader, count);
  if (reader->failed || count == 0 || count > encoded->rows ||
      !packed_is_within(&types, SQLITE_INTEGER, SQLITE_NULL))
    return SQLITE_CORRUPT_VTAB;
  encoded->values = malloc(count * sizeof *encoded->values);
  if (!encoded->values)
    return SQLITE_NOMEM;
  encoded->value_count = count;
  size_t length = 0;
  int64_t some_types[PACKING_BLOCK], some_words[PACKING_BLOCK];
  for (uint32_t i = 0; i < count; i++) {
    if (i % PACKING_BLOCK == 0) {
      uint32_t some = count - i < PACKING_BLOCK ? count - i : PACKING_BLOCK;
      packed_unpack(&types, i, some, some_types);
      packed_unpack(&words, i, some, some_words);
    }
    struct value value = {.type = (int)some_types[i % PACKING_BLOCK],
                          .integer = some_words[i % PACKING_BLOCK]};
    if (value_has_bytes(&value) ? (uint64_t)value.integer > INT32_MAX
                                : value.type == SQLITE_FLOAT && isnan(value.real))
      return SQLITE_CORRUPT_VTAB;
    value.length = value_has_bytes(&value) ? (uint32_t)value.integer : 0;
    length += value.length;
    encoded->values[i] = value;
  }
  return take_bytes(reader, flags, length, encoded);
}

static void take_reals(struct record_reader *reader, struct encoded *encoded) {
  encoded->reals = record_take(reader, encoded->rows * sizeof(double));
  bool has_nan = false;
  for (uint32_t row = 0; encoded->reals && row < encoded->rows; row++) {
    double real;
    memcpy(&real, encoded->reals + row * sizeof real, sizeof real);
    has_nan |= isnan(real) != 0;
  }
  reader->failed |= has_nan;
}

static void take_numbers(struct record_reader *reader, struct encoded *encoded, int64_t low,
                         int64_t high) {
  encoded->numbers = packed_take(reader, encoded->rows);
  reader->failed |= !packed_is_within(&encoded->numbers, low, high);
}

static int take_body(struct record_reader *reader, unsigned flags, struct encoded *encoded) {
  int status = SQLITE_OK;
  switch (encoded->kind) {
  case CHUNK_INTEGER:
    encoded->numbers = packed_take(reader, encoded->rows);
    break;
  case CHUNK_DECIMAL:
    take_numbers(reader, encoded, -DECIMAL_MOST, DECIMAL_MOST);
    break;
  case CHUNK_REAL:
    take_reals(reader, encoded);
    break;
  case CHUNK_CODED:
    status = take_values(reader, flags, (uint32_t)record_take_number(reader, 4), encoded);
    if (status == SQLITE_OK)
      take_numbers(reader, encoded, 0, encoded->value_count - 1);
    break;
  default:
    status = take_values(reader, flags, encoded->rows, encoded);
  }
  return status == SQLITE_OK && !record_ended(reader) ? SQLITE_CORRUPT_VTAB : status;
}

int encoded_open(const unsigned char *bytes, size_t length, uint32_t rows,
                 struct encoded *encoded) {
  struct record_reader reader = {.next = bytes, .left = length};
  uint64_t kind = record_take_number(&reader, 1);
  uint64_t flags = record_take_number(&reader, 1);
  *encoded = (struct encoded){.rows = rows,
                              .scale = (int)record_take_number(&reader, 1),
                              .whole_is_integer = flags & FLAG_WHOLE_IS_INTEGER};
  if (kind >= COUNT_OF(stored_kinds) || flags >= (FLAG_SYMBOLS | FLAG_STENCIL) ||
      encoded->scale > DECIMAL_MOST_SCALE)
    return SQLITE_CORRUPT_VTAB;
  encoded->kind = stored_kinds[kind];
  if (flags & FLAG_NULLS)
    encoded->nulls = record_take(&reader, bitmap_bytes(rows));
  int status = take_body(&reader, (unsigned)flags, encoded);
  if (status != SQLITE_OK)
    encoded_close(encoded);
  return status;
}

void encoded_close(struct encoded *encoded) {
  free(encoded->values);
  encoded->values = NULL;
}

static bool decode_nulls(const struct encoded *encoded, struct chunk *chunk) {
  chunk->nulls = malloc(bitmap_bytes(encoded->rows) * 8);
  for (size_t i = 0; chunk->nulls && i < bitmap_bytes(encoded->rows); i++) {
    /* Copies the byte eight times, keeps bit n of copy n, and carries it to the top. */
    uint64_t spread = encoded->nulls[i] * 0x0101010101010101U & 0x8040201008040201U;
    spread = (spread + 0x7f7f7f7f7f7f7f7fU) >> 7 & 0x0101010101010101U;
    memcpy(chunk->nulls + i * 8, &spread, 8);
  }
  return chunk->nulls;
}

static bool decode_reals(const struct encoded *encoded, struct chunk *chunk) {
  chunk->reals = malloc(encoded->rows * sizeof *chunk->reals);
  if (chunk->reals)
    memcpy(chunk->reals, encoded->reals, encoded->rows * sizeof *chunk->reals);
  return chunk->reals;
}

int encoded_decode(struct encoded *encoded, struct chunk *chunk) {
  *chunk = (struct chunk){.kind = encoded->kind,
                          .rows = encoded->rows,
                          .scale = encoded->scale,
                          .whole_is_integer = encoded->whole_is_integer,
                          .values = encoded->values,
                          .value_count = encoded->value_count,
                          .packed = encoded->numbers};
  encoded->values = NULL;
  if ((!encoded->nulls || decode_nulls(encoded, chunk)) &&
      (!encoded->reals || decode_reals(encoded, chunk)))
    return SQLITE_OK;
  chunk_free(chunk);
  return SQLITE_NOMEM;
}
