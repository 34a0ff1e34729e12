#include "column/chunk.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

/* A summary in the making. */
struct survey {
  struct chunk_summary *summary;
  struct scale_search search;
  double least_magnitude;
  uint32_t coded_nulls; /* the NULL rows of a CHUNK_CODED, which are no repeats */
};

static void survey_number(struct survey *survey, const struct value *number) {
  double real = number_as_real(number);
  if (real != 0 && fabs(real) < survey->least_magnitude)
    survey->least_magnitude = fabs(real);
  scale_search_add(&survey->search, real);
  if (real_is_integer(real) != (number->type == SQLITE_INTEGER))
    survey->summary->whole_is_integer = false;
}

static void survey_value(struct survey *survey, const struct value *value) {
  struct chunk_summary *summary = survey->summary;
  summary->types |= 1U << value->type;
  if (value->type == SQLITE_NULL)
    return;
  if (value_is_number(value))
    survey_number(survey, value);
  if (summary->low.type == SQLITE_NULL)
    summary->low = summary->high = *value;
  else if (value_compare_exactly(value, &summary->high) > 0)
    summary->high = *value;
  else if (value_compare_exactly(value, &summary->low) < 0)
    summary->low = *value;
}

/* Integers and decimals are in the order of their words, so the extremes speak for all. */
static void survey_words(struct survey *survey, const struct chunk *chunk) {
  struct extremes bounds = extremes_of(chunk->integers, chunk->nulls, chunk->rows, 0);
  if (chunk->nulls && memchr(chunk->nulls, 1, chunk->rows))
    survey->summary->types |= 1U << SQLITE_NULL;
  if (bounds.low > bounds.high)
    return;
  struct chunk extremes = *chunk;
  extremes.rows = 2;
  extremes.nulls = NULL;
  extremes.integers = (int64_t[]){bounds.low, bounds.high};
  int scale = chunk->kind == CHUNK_DECIMAL ? chunk->scale : 0;
  survey->search.scale = scale;
  survey->least_magnitude = 1 / decimal_power(scale);
  for (uint32_t i = 0; i < 2; i++) {
    struct value value = chunk_value(&extremes, i);
    survey_value(survey, &value);
  }
  if (scale > 0) {
    survey->summary->whole_is_integer = chunk->whole_is_integer;
    survey->summary->types |= 1U << SQLITE_FLOAT | (unsigned)chunk->whole_is_integer
                                                       << SQLITE_INTEGER;
  }
}

/* Looks at each value once. Returns false if there is no memory for that. */
static bool survey_codes(struct survey *survey, const struct chunk *chunk) {
  uint32_t *uses = calloc((size_t)chunk->value_count + 1, sizeof *uses);
  if (!uses)
    return false;
  const uint32_t *codes = chunk->codes, null = chunk->value_count;
  const uint8_t *nulls = chunk->nulls;
  for (uint32_t row = 0, rows = chunk->rows; row < rows; row++)
    uses[nulls && nulls[row] ? null : codes[row]]++;
  for (uint32_t code = 0; code <= null; code++) {
    if (uses[code] == 0)
      continue;
    struct value value = code == null ? value_null() : chunk->values[code];
    if (value_has_bytes(&value))
      survey->summary->byte_count += (int64_t)uses[code] * value.length;
    survey_value(survey, &value);
  }
  survey->coded_nulls = uses[null];
  free(uses);
  return true;
}

/* Most text is seen by its first byte to lie strictly within the bounds so far. */
static bool is_plainly_inside(const struct chunk_summary *summary, const struct value *value) {
  const struct value *low = &summary->low, *high = &summary->high;
  return low->type == value->type && high->type == value->type && value->length > 0 &&
         high->length > 0 && value->bytes[0] < high->bytes[0] &&
         (low->length == 0 || value->bytes[0] > low->bytes[0]);
}

static void survey_rows(struct survey *survey, const struct chunk *chunk) {
  for (uint32_t row = 0; row < chunk->rows; row++) {
    struct value value = chunk_value(chunk, row);
    if (value_has_bytes(&value))
      survey->summary->byte_count += value.length;
    if (!value_has_bytes(&value) || !is_plainly_inside(survey->summary, &value))
      survey_value(survey, &value);
  }
}

/* Looks for repeats among the first rows, by their hashes alone. */
static bool sample_repeats(const struct chunk *chunk) {
  enum {
    SAMPLE_ROWS = 1024,
    WORDS = 1024
  };
  uint64_t seen[WORDS] = {0};
  uint32_t count = 0, distinct = 0;
  for (uint32_t row = 0; row < chunk->rows && count < SAMPLE_ROWS; row++) {
    struct value value = chunk_value(chunk, row);
    if (!value_has_bytes(&value))
      continue;
    uint64_t hash = hash_short(value.bytes, value.length), bit = (uint64_t)1 << hash % 64;
    uint64_t *word = &seen[hash / 64 % WORDS];
    count++;
    distinct += !(*word & bit);
    *word |= bit;
  }
  return chunk_is_repetitive(distinct, count);
}

void chunk_summarize(const struct chunk *chunk, struct chunk_summary *summary) {
  enum {
    LEAST_VARIED_VALUES = 4096
  };
  *summary =
      (struct chunk_summary){.whole_is_integer = true, .low = value_null(), .high = value_null()};
  struct survey survey = {.summary = summary, .least_magnitude = INFINITY};
  if (chunk->kind == CHUNK_INTEGER || chunk->kind == CHUNK_DECIMAL)
    survey_words(&survey, chunk);
  else if (chunk->kind != CHUNK_CODED || !survey_codes(&survey, chunk))
    survey_rows(&survey, chunk);
  summary->scale = scale_search_result(&survey.search);
  /* Where there is no number but zero, every claim is true; 1 is one that loosens no other. */
  summary->least_magnitude = isinf(survey.least_magnitude) ? 1 : survey.least_magnitude;
  if (chunk->kind == CHUNK_CODED)
    summary->repetitive = chunk_has_few_values(chunk->value_count, chunk->rows) ||
                          chunk_is_repetitive(chunk->value_count, chunk->rows - survey.coded_nulls);
  else if (chunk->kind == CHUNK_VALUES)
    summary->repetitive = sample_repeats(chunk);
  summary->varied = summary->repetitive && chunk->kind == CHUNK_CODED &&
                    chunk->value_count >= LEAST_VARIED_VALUES &&
                    !chunk_has_few_values(chunk->value_count, chunk->rows);
}

struct chunk_summary chunk_summary_of(struct value *values, uint32_t count) {
  struct chunk_summary summary;
  chunk_summarize(&(struct chunk){CHUNK_VALUES, count, .values = values}, &summary);
  summary.repetitive = true;
  summary.byte_count = -1;
  return summary;
}

int chunk_repeat(struct value value, uint32_t rows, struct chunk *chunk) {
  *chunk = (struct chunk){CHUNK_CODED, rows, .codes = calloc(rows, sizeof *chunk->codes),
                          .values = malloc(sizeof value), .value_count = 1};
  if (value.type == SQLITE_NULL && (chunk->nulls = malloc(rows)))
    memset(chunk->nulls, 1, rows);
  if (value_has_bytes(&value) && (chunk->bytes = malloc(value.length + 1)))
    value.bytes = memcpy(chunk->bytes, value.bytes, value.length);
  if (!chunk->codes || !chunk->values || (value.type == SQLITE_NULL && !chunk->nulls) ||
      (value_has_bytes(&value) && !chunk->bytes))
    return SQLITE_NOMEM;
  chunk->values[0] = value;
  return SQLITE_OK;
}

struct value chunk_packed_value(const struct chunk *chunk, uint32_t row) {
  if (chunk->packed.count == 0 || (chunk->nulls && chunk->nulls[row]))
    return chunk_value(chunk, row);
  int64_t number = packed_at(&chunk->packed, row);
  struct chunk one = *chunk;
  one.nulls = NULL;
  one.integers = &number;
  one.codes = &(uint32_t){(uint32_t)number};
  return chunk_value(&one, 0);
}

static bool unpack_codes(const struct packed *packed, struct chunk *chunk) {
  uint32_t *codes = chunk->codes = malloc(packed->count * sizeof *codes);
  int64_t block[PACKING_BLOCK];
  for (uint32_t first = 0; codes && first < packed->count; first += PACKING_BLOCK) {
    uint32_t count = packed->count - first < PACKING_BLOCK ? packed->count - first : PACKING_BLOCK;
    packed_unpack(packed, first, count, block);
    for (size_t i = 0; i < count; i++)
      codes[first + i] = (uint32_t)block[i];
  }
  return codes;
}

int chunk_unpack(struct chunk *chunk) {
  struct packed packed = chunk->packed;
  if (packed.count == 0)
    return SQLITE_OK;
  chunk->packed = (struct packed){0};
  if (chunk->kind == CHUNK_CODED)
    return unpack_codes(&packed, chunk) ? SQLITE_OK : SQLITE_NOMEM;
  if (!(chunk->integers = malloc(packed.count * sizeof *chunk->integers)))
    return SQLITE_NOMEM;
  packed_unpack(&packed, 0, packed.count, chunk->integers);
  free(chunk->bytes);
  chunk->bytes = NULL;
  return SQLITE_OK;
}

size_t chunk_memory(const struct chunk *chunk) {
  size_t row_size = (chunk->nulls ? 1 : 0) + (chunk->codes ? sizeof *chunk->codes : 0) +
                    (chunk->integers || chunk->reals ? sizeof *chunk->integers : 0);
  size_t bytes = chunk->rows * row_size;
  uint32_t value_count = chunk->kind == CHUNK_VALUES ? chunk->rows : chunk->value_count;
  for (uint32_t i = 0; chunk->values && i < value_count; i++) {
    bool unset = chunk->kind == CHUNK_VALUES && chunk->nulls && chunk->nulls[i];
    bytes += sizeof *chunk->values;
    bytes += !unset && value_has_bytes(&chunk->values[i]) ? chunk->values[i].length : 0;
  }
  return bytes;
}

void chunk_free(struct chunk *chunk) {
  free(chunk->nulls);
  free(chunk->integers);
  free(chunk->reals);
  free(chunk->codes);
  free(chunk->values);
  free(chunk->bytes);
  *chunk = (struct chunk){0};
}
