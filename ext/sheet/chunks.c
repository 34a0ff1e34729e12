/* A field's rows as chunks. Codes become a chunk's integers or codes, wherever they can. */
#include "device/builtin.h"
#include "sheet/field.h"

#include <stdlib.h>
#include <string.h>

static int fill_nulls(const struct layout *layout, const void *codes, struct chunk *chunk) {
  uint8_t *nulls = malloc(chunk->rows);
  if (!nulls)
    return SQLITE_NOMEM;
  for (uint32_t row = 0, rows = chunk->rows, width = layout->width; row < rows; row++)
    nulls[row] = code_read(codes, (int)width, row) == 0;
  if (memchr(nulls, 1, chunk->rows))
    chunk->nulls = nulls;
  else
    free(nulls);
  return SQLITE_OK;
}

static int fill_integers(const struct layout *of, const void *codes, struct chunk *chunk) {
  const struct layout layout = *of;
  if (layout.kind == LAYOUT_DECIMAL) {
    chunk->kind = CHUNK_DECIMAL;
    chunk->scale = layout.scale;
    chunk->whole_is_integer = layout.whole_is_integer;
  }
  int64_t *integers = chunk->integers = malloc(chunk->rows * sizeof *integers);
  for (uint32_t row = 0, rows = chunk->rows; integers && row < rows; row++) {
    uint64_t code = code_read(codes, layout.width, row);
    integers[row] = code == 0 ? 0 : (int64_t)((uint64_t)layout.base + code);
  }
  return integers ? SQLITE_OK : SQLITE_NOMEM;
}

/* The chunk's values leave out the first, which is NULL. */
static int fill_codes(const struct layout *layout, const void *codes, struct chunk *chunk) {
  chunk->kind = CHUNK_CODED;
  chunk->value_count = (uint32_t)layout->high;
  chunk->values = malloc(chunk->value_count * sizeof *chunk->values);
  uint32_t *own = chunk->codes = malloc(chunk->rows * sizeof *own);
  if (!chunk->values || !own)
    return SQLITE_NOMEM;
  memcpy(chunk->values, layout->values + 1, chunk->value_count * sizeof *chunk->values);
  for (uint32_t row = 0, rows = chunk->rows, width = layout->width; row < rows; row++) {
    uint32_t code = (uint32_t)code_read(codes, (int)width, row);
    own[row] = code - (code != 0);
  }
  return SQLITE_OK;
}

static int fill_values(const struct field *field, int64_t first, struct chunk *chunk) {
  chunk->kind = CHUNK_VALUES;
  chunk->value_count = chunk->rows;
  if (!(chunk->values = malloc(chunk->rows * sizeof *chunk->values)))
    return SQLITE_NOMEM;
  field_values(field, first, chunk->rows, chunk->values);
  return SQLITE_OK;
}

int field_chunk(const struct field *field, int64_t first, uint32_t rows, struct chunk *chunk) {
  const struct layout *layout = &field->layout;
  const char *codes = (const char *)device_buffer_address(field->words) + first * layout->width;
  *chunk = (struct chunk){CHUNK_INTEGER, .rows = rows};
  if (fill_nulls(layout, codes, chunk) != SQLITE_OK)
    return SQLITE_NOMEM;
  if ((layout->kind == LAYOUT_INTEGER || layout->kind == LAYOUT_DECIMAL) && !field->types)
    return fill_integers(layout, codes, chunk);
  if (layout->kind == LAYOUT_DICTIONARY && layout->high > 0 && layout->high < rows)
    return fill_codes(layout, codes, chunk);
  return fill_values(field, first, chunk);
}
