/* Numbers, strings and dictionaries each have a loop of their own, which copies the stored form and
 * leaves the meaning to convert_chunk(). Everything else goes value by value. */
#include "io/arrow/chunk.h"

#include "io/arrow/value.h"

#include <math.h>
#include <stdlib.h>

/* The functions below return SQLITE_OK or SQLITE_NOMEM. */
struct slice {
  const struct arrow_type *type;
  const struct ArrowArray *array;
  int64_t start; /* includes the array's offset */
  uint32_t rows;
  struct arrow_scratch *scratch;
};

static int fill(const struct slice *slice, struct chunk *chunk);

static bool is_null(const struct chunk *chunk, uint32_t row) {
  return chunk->nulls && chunk->nulls[row];
}

static int copy_nulls(const struct slice *slice, struct chunk *chunk) {
  if (slice->array->null_count == 0 || !slice->array->buffers[0])
    return SQLITE_OK;
  chunk->nulls = malloc(slice->rows);
  if (!chunk->nulls)
    return SQLITE_NOMEM;
  for (uint32_t row = 0; row < slice->rows; row++)
    chunk->nulls[row] = !arrow_is_valid(slice->array, slice->start + row);
  return SQLITE_OK;
}

/* Inlined with a constant width, so that each value is one load. */
static inline void widen(const struct slice *slice, int width, int64_t *restrict integers) {
  const void *buffer = slice->array->buffers[1];
  bool sign = slice->type->layout == ARROW_SIGNED;
  for (int64_t row = 0, start = slice->start, rows = slice->rows; row < rows; row++)
    integers[row] = arrow_integer(buffer, start + row, width, sign);
}

static int copy_integers(const struct slice *slice, struct chunk *chunk) {
  chunk->integers = malloc(slice->rows * sizeof *chunk->integers);
  if (!chunk->integers)
    return SQLITE_NOMEM;
  if (slice->type->width == 8)
    memcpy(chunk->integers, (const char *)slice->array->buffers[1] + slice->start * 8,
           slice->rows * sizeof *chunk->integers);
  else if (slice->type->width == 4)
    widen(slice, 4, chunk->integers);
  else if (slice->type->width == 2)
    widen(slice, 2, chunk->integers);
  else
    widen(slice, 1, chunk->integers);
  for (uint32_t row = 0; chunk->nulls && row < slice->rows; row++)
    chunk->integers[row] = chunk->nulls[row] ? 0 : chunk->integers[row];
  return SQLITE_OK;
}

/* For any layout that stores each value in 64 bits. Returns SIEVE_DECLINED on meeting a decimal
 * that needs more. */
static int copy_words(const struct slice *slice, struct chunk *chunk) {
  int64_t *words = calloc(slice->rows, sizeof *words);
  if (!words)
    return SQLITE_NOMEM;
  for (uint32_t row = 0; row < slice->rows; row++) {
    if (is_null(chunk, row))
      continue;
    struct value value =
        arrow_stored(slice->type, slice->array, slice->start + row, slice->scratch);
    if (!value_is_number(&value)) {
      free(words);
      return SIEVE_DECLINED;
    }
    words[row] = value.integer; /* or the bits of the real */
  }
  if (slice->type->layout == ARROW_REAL) {
    chunk->kind = CHUNK_REAL;
    chunk->reals = (double *)words;
  } else {
    chunk->integers = words;
  }
  return SQLITE_OK;
}

static int copy_bytes(const struct slice *slice, struct chunk *chunk) {
  chunk->kind = CHUNK_VALUES;
  chunk->value_count = slice->rows;
  struct value *values = chunk->values = malloc(slice->rows * sizeof *values);
  if (!values)
    return SQLITE_NOMEM;
  size_t total = 0;
  for (uint32_t row = 0; row < slice->rows; row++) {
    values[row] = is_null(chunk, row)
                      ? value_null()
                      : arrow_stored(slice->type, slice->array, slice->start + row, slice->scratch);
    total += values[row].length;
  }
  unsigned char *bytes = chunk->bytes = malloc(total + 1);
  if (!bytes)
    return SQLITE_NOMEM;
  for (uint32_t row = 0; row < slice->rows; row++) {
    if (values[row].length > 0)
      memcpy(bytes, values[row].bytes, values[row].length);
    values[row].bytes = bytes;
    bytes += values[row].length;
  }
  return SQLITE_OK;
}

static int copy_flat(const struct slice *slice, struct chunk *chunk) {
  enum arrow_layout layout = slice->type->layout;
  int status = copy_nulls(slice, chunk);
  if (status != SQLITE_OK)
    return status;
  if (layout == ARROW_SIGNED || layout == ARROW_UNSIGNED)
    return copy_integers(slice, chunk);
  return layout < ARROW_FIXED ? copy_words(slice, chunk) : copy_bytes(slice, chunk);
}

/* Gives the chunk the values of `entries`, and their bytes. */
static int adopt_entries(struct chunk *entries, struct chunk *chunk) {
  chunk->kind = CHUNK_CODED;
  chunk->values = calloc(entries->rows, sizeof *chunk->values);
  chunk->codes = calloc(chunk->rows, sizeof *chunk->codes);
  if (!chunk->nulls)
    chunk->nulls = calloc(chunk->rows, 1);
  if (!chunk->values || !chunk->codes || !chunk->nulls)
    return SQLITE_NOMEM;
  for (; chunk->value_count < entries->rows; chunk->value_count++)
    chunk->values[chunk->value_count] = chunk_value(entries, chunk->value_count);
  chunk->bytes = entries->bytes;
  entries->bytes = NULL;
  return SQLITE_OK;
}

static void code_rows(const struct slice *slice, struct chunk *chunk) {
  bool any_null = false;
  for (uint32_t row = 0; row < chunk->rows; row++) {
    uint64_t code = (uint64_t)chunk->integers[row];
    if (code >= chunk->value_count) {
      slice->scratch->malformed = true;
      return;
    }
    chunk->codes[row] = (uint32_t)code;
    any_null |= chunk->nulls[row] |= chunk->values[code].type == SQLITE_NULL;
  }
  free(chunk->integers);
  chunk->integers = NULL;
  if (!any_null) {
    free(chunk->nulls);
    chunk->nulls = NULL;
  }
}

static int copy_dictionary(const struct slice *slice, struct chunk *chunk) {
  const struct ArrowArray *dictionary = slice->array->dictionary;
  if (dictionary->length == 0 || dictionary->length > slice->rows)
    return SIEVE_DECLINED;
  struct chunk entries = {0};
  int status = fill(&(struct slice){slice->type->dictionary, dictionary, dictionary->offset,
                                    (uint32_t)dictionary->length, slice->scratch},
                    &entries);
  if (status == SQLITE_OK)
    status = copy_flat(slice, chunk);
  if (status == SQLITE_OK)
    status = adopt_entries(&entries, chunk);
  if (status == SQLITE_OK)
    code_rows(slice, chunk);
  chunk_free(&entries);
  return status;
}

static int copy_each(const struct slice *slice, struct chunk *chunk) {
  struct chunk_builder *builder = chunk_builder_create();
  int status = builder ? SQLITE_OK : SQLITE_NOMEM;
  int64_t first = slice->start - slice->array->offset;
  for (uint32_t row = 0; status == SQLITE_OK && row < slice->rows; row++) {
    struct value value = arrow_value(slice->type, slice->array, first + row, slice->scratch);
    status = slice->scratch->json.failed ? SQLITE_NOMEM : chunk_builder_add(builder, &value);
  }
  if (status == SQLITE_OK)
    status = chunk_builder_finish(builder, chunk);
  chunk_builder_free(builder);
  return status;
}

static int fill(const struct slice *slice, struct chunk *chunk) {
  enum arrow_layout layout = slice->type->layout;
  int status = SIEVE_DECLINED;
  chunk->rows = slice->rows;
  if (slice->type->dictionary) {
    status = copy_dictionary(slice, chunk);
  } else if (layout != ARROW_NULL && layout != ARROW_INTERVAL && layout < ARROW_LIST) {
    status = copy_flat(slice, chunk);
    if (status == SQLITE_OK && !slice->scratch->malformed)
      status = convert_chunk(slice->type->meaning, chunk);
  }
  if (status != SIEVE_DECLINED)
    return status;
  chunk_free(chunk);
  return copy_each(slice, chunk);
}

int arrow_chunk(const struct arrow_type *type, const struct ArrowArray *array, int64_t first,
                uint32_t rows, struct chunk *chunk, struct error *error) {
  struct arrow_scratch scratch = {.malformed = first + rows > array->length};
  int status = SQLITE_OK;
  if (!scratch.malformed)
    status = fill(&(struct slice){type, array, array->offset + first, rows, &scratch}, chunk);
  buffer_free(&scratch.json);
  if (status != SQLITE_OK)
    return error_no_memory(error);
  if (scratch.malformed)
    return error_set(error, SQLITE_ERROR,
                     "the Arrow column \"%s\" has an index or an offset that is out of bounds, or "
                     "a value of 2 GB or more",
                     type->name);
  return SQLITE_OK;
}
