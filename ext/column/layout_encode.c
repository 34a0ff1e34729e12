/* From values to codes. Rows go through in blocks, first to 64-bit codes and then to the layout's
 * width. A full block has a constant length, so the compiler vectorises its loops. */
#include "column/opened_layout.h"

#include "base/vectorised.h"
#include "column/decimal.h"
#include "column/distinct.h"
#include "column/gathering.h"
#include "column/visit.h"

#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
  BLOCK_ROWS = 512
};

enum method {
  BY_SUBTRACTION, /* integers at the layout's own scale */
  BY_BITS,        /* reals as doubles */
  BY_CODE,        /* the chunk has the layout's own dictionary */
  BY_TABLE,       /* each distinct value is looked up once */
  BY_LIST,        /* the rows' values are looked up in a dictionary together */
  BY_VALUE
};

struct encoder {
  const struct layout *layout;
  const struct layout *leading; /* if only its leading bits are wanted */
  const struct chunk *chunk;
  struct code_range range;
  enum method method;
  const uint32_t *numbers; /* BY_TABLE, row i has the code table[numbers[i]] */
  uint64_t *table;
};

bool layout_code(const struct layout *layout, struct value value, uint64_t *code) {
  const struct opened_layout *opened = layout_opened(layout);
  *code = 0;
  if (value.type == SQLITE_NULL)
    return true;
  if (layout->kind == LAYOUT_DICTIONARY) {
    unsigned char space[FORM_SPACE];
    value = form_apply(opened->form, value, space);
    int64_t number = dictionary_code(opened->dictionary, &value);
    *code = number > 0 ? (uint64_t)number : 0;
    return number > 0;
  }
  if (!value_is_number(&value) || !(layout->types >> value.type & 1))
    return false;
  int64_t word = value.integer;
  if (layout->kind == LAYOUT_DOUBLE)
    *code = double_code(number_as_real(&value));
  else if (layout->kind == LAYOUT_INTEGER ||
           decimal_from_real(number_as_real(&value), layout->scale, &word))
    *code = (uint64_t)word - (uint64_t)layout->base;
  return *code != 0;
}

int layout_false_summary(const struct source *source, const struct layout *layout, int part,
                         struct error *error) {
  return error_set(error, SQLITE_CORRUPT_VTAB,
                   "%s is damaged: column %d holds a value that the statistics of part %d rule "
                   "out; restore it or write it again",
                   source->name ? source->name : "a table", layout->column + 1, part + 1);
}

static bool is_in_range(const struct code_range *range, uint64_t code) {
  return code == 0 ? range->nullable : code >= range->low && code <= range->high;
}

static bool checked_code(const struct encoder *encoder, struct value value, uint64_t *code) {
  return layout_code(encoder->layout, value, code) && is_in_range(&encoder->range, *code);
}

/* The same for many values in a dictionary, which are looked up together where they can be. */
static bool checked_codes(const struct encoder *encoder, const struct value *values, size_t count,
                          uint32_t *codes) {
  const struct opened_layout *opened = layout_opened(encoder->layout);
  bool together = opened->dictionary && opened->form != FORM_HOUR, valid = true;
  if (together)
    value_set_find_all(&dictionary_root(opened->dictionary)->set, values, count, codes);
  for (size_t i = 0; i < count && valid; i++) {
    uint64_t code;
    if (together && codes[i] != UINT32_MAX)
      valid = is_in_range(&encoder->range,
                          code = dictionary_code_from_root(opened->dictionary, codes[i]));
    else
      valid = checked_code(encoder, values[i], &code);
    codes[i] = (uint32_t)code;
  }
  return valid;
}

/* Clears the codes of NULLs and checks the others. For a span below 2^63, a code is in range when
 * neither its distance from `low` nor what that leaves of the span is negative. */
INLINE bool check_block(const struct encoder *encoder, const uint8_t *restrict nulls,
                        uint64_t *restrict codes, uint32_t count) {
  uint64_t low = encoder->range.low, span = encoder->range.high - low, outside = 0, absent = 0;
  if (!nulls) {
    for (uint32_t i = 0; i < count; i++)
      outside |= (codes[i] - low) | (span - (codes[i] - low));
    return !(outside >> 63);
  }
  for (uint32_t i = 0; i < count; i++) {
    uint64_t mask = (uint64_t)(nulls[i] != 0) - 1;
    outside |= ((codes[i] - low) | (span - (codes[i] - low))) & mask;
    absent |= nulls[i];
    codes[i] &= mask;
  }
  return !(outside >> 63) && (!absent || encoder->range.nullable);
}

INLINE bool encode_block(const struct encoder *encoder, size_t first, uint32_t count,
                         uint64_t *restrict codes) {
  const struct chunk *chunk = encoder->chunk;
  const uint8_t *nulls = chunk->nulls ? chunk->nulls + first : NULL;
  uint64_t base = (uint64_t)encoder->layout->base;
  bool valid = true;
  switch (encoder->method) {
  case BY_SUBTRACTION:
    for (size_t i = 0; i < count; i++)
      codes[i] = (uint64_t)chunk->integers[first + i] - base;
    return check_block(encoder, nulls, codes, count);
  case BY_BITS:
    for (size_t i = 0; i < count; i++) {
      bool null = nulls && nulls[i];
      codes[i] = null ? 0 : double_code(chunk->reals[first + i]);
      valid &= null ? encoder->range.nullable
                    : codes[i] - encoder->range.low <= encoder->range.high - encoder->range.low;
    }
    return valid;
  case BY_CODE:
    for (size_t i = 0; i < count; i++)
      codes[i] = chunk->codes[first + i];
    return true;
  case BY_TABLE:
    for (size_t i = 0; i < count; i++)
      codes[i] = encoder->table[encoder->numbers[first + i]];
    return true;
  case BY_LIST: {
    uint32_t found[BLOCK_ROWS];
    valid = checked_codes(encoder, chunk->values + first, count, found);
    for (size_t i = 0; i < count && valid; i++)
      codes[i] = found[i];
    return valid;
  }
  default:
    for (size_t i = 0; i < count; i++)
      valid &= checked_code(encoder, chunk_value(chunk, (uint32_t)(first + i)), &codes[i]);
    return valid;
  }
}

INLINE void narrow_block(const uint64_t *restrict codes, uint32_t count, int width,
                         void *restrict target) {
  if (width == 1)
    for (size_t i = 0; i < count; i++)
      ((uint8_t *)target)[i] = (uint8_t)codes[i];
  else if (width == 2)
    for (size_t i = 0; i < count; i++)
      ((uint16_t *)target)[i] = (uint16_t)codes[i];
  else if (width == 4)
    for (size_t i = 0; i < count; i++)
      ((uint32_t *)target)[i] = (uint32_t)codes[i];
  else
    memcpy(target, codes, count * sizeof *codes);
}

INLINE bool write_block(const struct encoder *encoder, size_t first, uint32_t count,
                        unsigned char *target) {
  uint64_t codes[BLOCK_ROWS];
  const struct layout *leading = encoder->leading;
  int width = (leading ? leading : encoder->layout)->width;
  if (!encode_block(encoder, first, count, codes))
    return false;
  for (size_t i = 0; leading && i < count; i++)
    codes[i] = codes[i] ? leading_of(leading, codes[i]) : 0;
  narrow_block(codes, count, width, target + first * width);
  return true;
}

/* The commonest case in one loop: integers without NULLs, checked as in check_block(). */
INLINE bool subtract_rows(const struct encoder *encoder, int width, void *restrict target) {
  const uint64_t *restrict words = (const uint64_t *)encoder->chunk->integers;
  uint64_t base = (uint64_t)encoder->layout->base, outside = 0;
  uint64_t low = base + encoder->range.low, high = base + encoder->range.high;
  for (size_t i = 0, rows = encoder->chunk->rows; i < rows; i++) {
    outside |= (words[i] - low) | (high - words[i]);
    if (width == 1)
      ((uint8_t *)target)[i] = (uint8_t)(words[i] - base);
    else if (width == 2)
      ((uint16_t *)target)[i] = (uint16_t)(words[i] - base);
    else
      ((uint32_t *)target)[i] = (uint32_t)(words[i] - base);
  }
  return !(outside >> 63);
}

static VECTORISED bool encode_rows(const struct encoder *encoder, unsigned char *target) {
  int width = encoder->layout->width;
  if (encoder->method == BY_SUBTRACTION && !encoder->chunk->nulls && !encoder->leading && width < 8)
    return width == 1   ? subtract_rows(encoder, 1, target)
           : width == 2 ? subtract_rows(encoder, 2, target)
                        : subtract_rows(encoder, 4, target);
  size_t first = 0, rows = encoder->chunk->rows;
  for (; rows - first >= BLOCK_ROWS; first += BLOCK_ROWS)
    if (!write_block(encoder, first, BLOCK_ROWS, target))
      return false;
  return write_block(encoder, first, (uint32_t)(rows - first), target);
}

static enum method choose_method(const struct encoder *encoder) {
  const struct layout *layout = encoder->layout;
  const struct chunk *chunk = encoder->chunk;
  if (chunk->kind == CHUNK_VALUES)
    return layout->kind == LAYOUT_DICTIONARY && !chunk->nulls ? BY_LIST : BY_VALUE;
  if (chunk->kind == CHUNK_CODED && chunk->values == layout->values)
    return BY_CODE;
  if (layout->kind == LAYOUT_DICTIONARY || chunk->kind == CHUNK_CODED)
    return BY_TABLE;
  if (encoder->range.low > encoder->range.high)
    return BY_VALUE;
  if (layout->kind == LAYOUT_DOUBLE || chunk->kind == CHUNK_REAL)
    return layout->kind == LAYOUT_DOUBLE && chunk->kind == CHUNK_REAL ? BY_BITS : BY_VALUE;
  int scale = chunk->kind == CHUNK_DECIMAL ? chunk->scale : 0;
  bool narrow = encoder->range.high - encoder->range.low <= INT64_MAX;
  return scale == layout->scale && narrow ? BY_SUBTRACTION : BY_VALUE;
}

/* SQLITE_OK, SQLITE_NOMEM or SQLITE_CORRUPT_VTAB. */
static int encode_by_table(struct encoder *encoder, void *codes) {
  struct distinct distinct;
  if (distinct_find(encoder->chunk, &distinct) == SQLITE_OK)
    encoder->table = malloc(distinct.count * sizeof *encoder->table);
  encoder->numbers = distinct.numbers;
  int status = encoder->table ? SQLITE_OK : SQLITE_NOMEM;
  for (uint32_t i = 0; status == SQLITE_OK && i < distinct.count; i++)
    if (distinct.used[i] &&
        !checked_code(encoder, distinct_value(&distinct, i), &encoder->table[i]))
      status = SQLITE_CORRUPT_VTAB;
  if (status == SQLITE_OK)
    encode_rows(encoder, codes);
  free(encoder->table);
  distinct_free(&distinct);
  return status;
}

/* Writes offset + `first_code`, and returns the largest offset. */
#define ADD_TO_OFFSETS(type)                                                                       \
  for (size_t i = 0; i < count; i++) {                                                             \
    largest = offsets[i] > largest ? offsets[i] : largest;                                         \
    ((type *)target)[i] = (type)(offsets[i] + first_code);                                         \
  }                                                                                                \
  for (size_t i = 0; nulls && i < count; i++)                                                      \
    ((type *)target)[i] = nulls[i] ? 0 : ((type *)target)[i];                                      \
  return largest

INLINE uint32_t write_offsets(const uint32_t *restrict offsets, const uint8_t *restrict nulls,
                              size_t count, uint32_t first_code, int width, void *restrict target) {
  uint32_t largest = 0;
  if (width == 1) {
    ADD_TO_OFFSETS(uint8_t);
  }
  if (width == 2) {
    ADD_TO_OFFSETS(uint16_t);
  }
  ADD_TO_OFFSETS(uint32_t);
}

/* A row's code is table[offset], or with no table first_code + offset. False if one of the latter
 * is out of range. */
static VECTORISED bool encode_offsets(const struct encoder *encoder, const uint32_t *table,
                                      uint32_t first_code, unsigned char *target) {
  const struct chunk *chunk = encoder->chunk;
  int width = encoder->layout->width;
  uint32_t offsets[PACKING_BLOCK];
  for (uint32_t first = 0; first < chunk->rows; first += PACKING_BLOCK) {
    uint32_t count = chunk->rows - first < PACKING_BLOCK ? chunk->rows - first : PACKING_BLOCK;
    if (!chunk->codes)
      packed_offsets(&chunk->packed, first, offsets);
    const uint32_t *numbers = chunk->codes ? chunk->codes + first : offsets;
    if (table) {
#pragma GCC unroll 4
      for (size_t i = 0; i < count; i++)
        offsets[i] = table[numbers[i]];
    }
    uint32_t largest = write_offsets(offsets, chunk->nulls ? chunk->nulls + first : NULL, count,
                                     first_code, width, target + (size_t)first * width);
    if (!table && largest > encoder->range.high - first_code)
      return false;
  }
  return true;
}

static bool encode_packed_codes(const struct encoder *encoder, void *codes) {
  const struct chunk *chunk = encoder->chunk;
  uint32_t *table = malloc(chunk->value_count * sizeof *table);
  bool valid = table && checked_codes(encoder, chunk->values, chunk->value_count, table) &&
               encode_offsets(encoder, table + chunk->packed.base, 0, codes);
  free(table);
  return valid;
}

/* Most stored chunks go straight from their packed form, and so do codes whose every value has one
 * in the layout. False for any other, and for a false summary. */
static bool encode_packed(const struct encoder *encoder, void *codes) {
  const struct chunk *chunk = encoder->chunk;
  bool suits = chunk->packed.count > 0
                   ? packed_is_narrow(&chunk->packed)
                   : chunk->kind == CHUNK_CODED && encoder->method == BY_TABLE &&
                         chunk->value_count <= chunk->rows && !chunk->nulls;
  if (!suits || encoder->leading || encoder->layout->width == 8 ||
      (chunk->nulls && !encoder->range.nullable))
    return false;
  if (chunk->kind == CHUNK_CODED)
    return encode_packed_codes(encoder, codes);
  uint64_t first_code = chunk->packed.base - (uint64_t)encoder->layout->base;
  return encoder->method == BY_SUBTRACTION && first_code >= encoder->range.low &&
         first_code <= encoder->range.high &&
         encode_offsets(encoder, NULL, (uint32_t)first_code, codes);
}

int layout_encode(const struct source *source, const struct layout *layout, int part,
                  struct chunk *chunk, void *codes, struct error *error) {
  const struct opened_layout *opened = layout_opened(layout->whole ? layout->whole : layout);
  struct encoder encoder = {&opened->layout, layout->whole ? layout : NULL, chunk,
                            .range = opened->ranges[opened->leaf_count + part]};
  encoder.method = choose_method(&encoder);
  if (encode_packed(&encoder, codes))
    return SQLITE_OK;
  int status = chunk_unpack(chunk) != SQLITE_OK ? SQLITE_NOMEM
               : encoder.method == BY_TABLE     ? encode_by_table(&encoder, codes)
               : encode_rows(&encoder, codes)   ? SQLITE_OK
                                                : SQLITE_CORRUPT_VTAB;
  if (status == SQLITE_NOMEM)
    return error_no_memory(error);
  return status == SQLITE_OK ? status : layout_false_summary(source, layout, part, error);
}

bool layout_encode_known(const struct source *source, const struct layout *layout,
                         struct piece piece, void *codes) {
  const struct opened_layout *opened = layout_opened(layout);
  struct part_codes *known =
      layout->kind == LAYOUT_DICTIONARY && !layout->whole && opened->form != FORM_HOUR
          ? part_codes_find(source, piece.part, layout->column, opened->dictionary)
          : NULL;
  bool valid = known;
  for (uint32_t row = 0; row < piece.rows && valid; row++) {
    uint32_t code = dictionary_code_from_root(opened->dictionary, known->codes[piece.first + row]);
    if ((valid = is_in_range(&opened->ranges[opened->leaf_count + piece.part], code)))
      code_write(codes, layout->width, row, code);
  }
  cache_release(known);
  return valid;
}

struct code_tour {
  const struct source *source;
  const struct layout *layout;
  void (*work)(void *context, const void *codes, size_t rows);
  void *context;
};

static int visit_part(void *context, int part, struct chunk *chunk, struct error *error) {
  const struct code_tour *tour = context;
  void *codes = malloc((size_t)chunk->rows * tour->layout->width);
  if (!codes)
    return error_no_memory(error);
  int status = layout_encode(tour->source, tour->layout, part, chunk, codes, error);
  if (status == SQLITE_OK)
    tour->work(tour->context, codes, chunk->rows);
  free(codes);
  return status;
}

int layout_visit_codes(struct source *source, const struct layout *layout,
                       void (*work)(void *context, const void *codes, size_t rows), void *context,
                       struct error *error) {
  struct piece *pieces = calloc((size_t)source->part_count + 1, sizeof *pieces);
  if (!pieces)
    return error_no_memory(error);
  for (int part = 0; part < source->part_count; part++)
    pieces[part] = source_whole_part(source, part);
  struct code_tour tour = {source, layout, work, context};
  int status = source_visit(source, layout->column, pieces, source->part_count,
                            (struct visitor){NEED_PACKED, visit_part, &tour}, error);
  free(pieces);
  return status;
}
