/* Whole chunks of stored values. Each fast path gives what convert_value() would. */
#include "io/convert.h"

#include "base/buffer.h"
#include "base/vectorised.h"

#include <math.h>
#include <stdlib.h>

#define EXACT_LIMIT ((int64_t)1 << 53)

enum {
  EXACT_SCALE_LIMIT = 18,
  RECENT_SLOTS = 1 << 14,
  DIRECT_SPAN_LIMIT = 1 << 16
};

static bool is_null(const struct chunk *chunk, uint32_t row) {
  return chunk->nulls && chunk->nulls[row];
}

static void replace(struct chunk *chunk, struct chunk with) {
  with.rows = chunk->rows;
  with.nulls = chunk->nulls;
  chunk->nulls = NULL;
  chunk_free(chunk);
  *chunk = with;
}

static int nullify_nans(struct chunk *chunk) {
  bool any = false;
  for (uint32_t i = 0; i < chunk->rows; i++)
    any |= isnan(chunk->reals[i]) != 0;
  if (!any)
    return SQLITE_OK;
  if (!chunk->nulls)
    chunk->nulls = calloc(chunk->rows, 1);
  if (!chunk->nulls)
    return SQLITE_NOMEM;
  for (uint32_t i = 0; i < chunk->rows; i++) {
    if (isnan(chunk->reals[i])) {
      chunk->nulls[i] = 1;
      chunk->reals[i] = 0;
    }
  }
  return SQLITE_OK;
}

static int convert_each_row(struct meaning meaning, struct chunk *chunk) {
  struct chunk_builder *builder = chunk_builder_create();
  if (!builder)
    return SQLITE_NOMEM;
  int status = SQLITE_OK;
  for (uint32_t i = 0; i < chunk->rows && status == SQLITE_OK; i++) {
    char room[CONVERTED_BYTES];
    struct value value = convert_value(meaning, chunk_value(chunk, i), room);
    status = chunk_builder_add(builder, &value);
  }
  chunk_free(chunk);
  if (status == SQLITE_OK)
    status = chunk_builder_finish(builder, chunk);
  chunk_builder_free(builder);
  return status;
}

/* Whether every integer is at least `low` and below low + 2^bits. */
static VECTORISED bool integers_within(const struct chunk *chunk, int64_t low, int bits) {
  uint64_t seen = 0;
  for (size_t i = 0, rows = chunk->rows; i < rows; i++)
    seen |= (uint64_t)chunk->integers[i] - (uint64_t)low;
  return seen >> bits == 0;
}

static bool narrow_blob(const struct value *blob, int64_t *integer) {
  unsigned char sign = blob->length > 0 && blob->bytes[0] & 0x80 ? 0xff : 0;
  uint64_t bits = sign ? UINT64_MAX : 0;
  for (uint32_t i = 0; i < blob->length; i++) {
    if (bits >> 55 != (sign ? 0x1ff : 0))
      return false;
    bits = bits << 8 | blob->bytes[i];
  }
  *integer = (int64_t)bits;
  return true;
}

/* Turns big-endian blobs into integers, if they all fit. */
static int narrow_blobs(struct chunk *chunk) {
  int64_t *integers = calloc(chunk->rows, sizeof *integers);
  if (!integers)
    return SQLITE_NOMEM;
  for (uint32_t i = 0; i < chunk->rows; i++) {
    if (!is_null(chunk, i) &&
        !narrow_blob(&chunk->values[chunk->kind == CHUNK_CODED ? chunk->codes[i] : i],
                     &integers[i])) {
      free(integers);
      return SQLITE_OK;
    }
  }
  replace(chunk, (struct chunk){.kind = CHUNK_INTEGER, .integers = integers});
  return SQLITE_OK;
}

static int convert_decimals(struct meaning meaning, struct chunk *chunk) {
  if (chunk->kind != CHUNK_INTEGER && narrow_blobs(chunk) != SQLITE_OK)
    return SQLITE_NOMEM;
  if (chunk->kind == CHUNK_INTEGER && meaning.scale == 0)
    return SQLITE_OK;
  if (chunk->kind != CHUNK_INTEGER || meaning.scale < 0 || meaning.scale > EXACT_SCALE_LIMIT ||
      !integers_within(chunk, -EXACT_LIMIT / 2, 53))
    return convert_each_row(meaning, chunk);
  chunk->kind = CHUNK_DECIMAL;
  chunk->scale = meaning.scale;
  chunk->whole_is_integer = true;
  return SQLITE_OK;
}

/* Replaces each stored value by its text. The old bytes are freed only at the end. */
static int format_values(struct meaning meaning, struct chunk *chunk) {
  struct buffer text = {0};
  uint32_t count = chunk->kind == CHUNK_CODED ? chunk->value_count : chunk->rows;
  for (uint32_t i = 0; i < count; i++) {
    char *room = (char *)buffer_extend(&text, CONVERTED_BYTES);
    if (!room) {
      buffer_free(&text);
      return SQLITE_NOMEM;
    }
    bool absent = chunk->kind == CHUNK_VALUES && is_null(chunk, i);
    chunk->values[i] = absent ? value_null() : convert_value(meaning, chunk->values[i], room);
    text.length -= CONVERTED_BYTES - chunk->values[i].length;
  }
  const unsigned char *at = text.bytes;
  for (uint32_t i = 0; i < count; i++) {
    chunk->values[i].bytes = at;
    at += chunk->values[i].length;
  }
  free(chunk->bytes);
  chunk->bytes = text.bytes;
  return SQLITE_OK;
}

/* Gives equal integers one code, through a table of the latest code in each slot. Where the
 * integers span less than the table, as days do, each has its own slot; elsewhere a collision only
 * repeats a value. */
static int code_integers(struct chunk *chunk) {
  struct extremes bounds = extremes_of(chunk->integers, chunk->nulls, chunk->rows, 0);
  uint64_t low = (uint64_t)bounds.low, span = (uint64_t)bounds.high - low;
  bool direct = span < DIRECT_SPAN_LIMIT;
  uint32_t *slots = calloc(direct ? span + 1 : RECENT_SLOTS, sizeof *slots);
  struct chunk coded = {.kind = CHUNK_CODED, .codes = calloc(chunk->rows, sizeof(uint32_t))};
  size_t most = direct && span < chunk->rows ? span + 1 : chunk->rows;
  coded.values = malloc(most * sizeof *coded.values);
  if (!slots || !coded.codes || !coded.values) {
    free(slots);
    chunk_free(&coded);
    return SQLITE_NOMEM;
  }
  for (uint32_t i = 0; i < chunk->rows; i++) {
    if (is_null(chunk, i))
      continue;
    uint64_t offset = (uint64_t)chunk->integers[i] - low;
    uint32_t *slot = &slots[direct ? offset : (offset * 0x9e3779b97f4a7c15 >> 40) % RECENT_SLOTS];
    if (*slot == 0 || (!direct && coded.values[*slot - 1].integer != chunk->integers[i])) {
      coded.values[coded.value_count++] = value_integer(chunk->integers[i]);
      *slot = coded.value_count;
    }
    coded.codes[i] = *slot - 1;
  }
  if (coded.value_count == 0)
    coded.values[coded.value_count++] = value_null();
  free(slots);
  replace(chunk, coded);
  return SQLITE_OK;
}

static void mark_as_text(struct chunk *chunk) {
  uint32_t count = chunk->kind == CHUNK_CODED ? chunk->value_count : chunk->rows;
  for (uint32_t i = 0; i < count; i++)
    if (chunk->values[i].type == SQLITE_BLOB)
      chunk->values[i].type = SQLITE_TEXT;
}

int convert_chunk(struct meaning meaning, struct chunk *chunk) {
  if (chunk->rows == 0)
    return SQLITE_OK;
  switch (meaning.kind) {
  case MEANING_PLAIN:
    return chunk->kind == CHUNK_REAL ? nullify_nans(chunk) : SQLITE_OK;
  case MEANING_TEXT:
    mark_as_text(chunk);
    return SQLITE_OK;
  case MEANING_UNSIGNED:
    return integers_within(chunk, 0, 63) ? SQLITE_OK : convert_each_row(meaning, chunk);
  case MEANING_DECIMAL:
    return convert_decimals(meaning, chunk);
  case MEANING_FLOAT16:
    return convert_each_row(meaning, chunk);
  default:
    if (chunk->kind == CHUNK_INTEGER && code_integers(chunk) != SQLITE_OK)
      return SQLITE_NOMEM;
    return format_values(meaning, chunk);
  }
}
