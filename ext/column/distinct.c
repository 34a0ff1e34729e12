#include "column/distinct.h"

#include <stdlib.h>
#include <string.h>

static bool is_null(const struct chunk *chunk, uint32_t row) {
  return chunk->nulls && chunk->nulls[row];
}

/* Integers and decimals of a narrow range are numbered by subtraction. */
static bool number_by_range(const struct chunk *chunk, struct distinct *distinct) {
  if (chunk->kind != CHUNK_INTEGER && chunk->kind != CHUNK_DECIMAL)
    return false;
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (uint32_t row = 0; row < chunk->rows; row++) {
    int64_t word = chunk->integers[row];
    low = word < low && !is_null(chunk, row) ? word : low;
    high = word > high && !is_null(chunk, row) ? word : high;
  }
  uint64_t span = (uint64_t)high - (uint64_t)low;
  if (span > 2 * (uint64_t)chunk->rows || span > INT32_MAX)
    return false;
  distinct->least = low;
  distinct->count = (uint32_t)span + 2;
  for (uint32_t row = 0; row < chunk->rows; row++)
    distinct->own_numbers[row] = (uint32_t)((uint64_t)chunk->integers[row] - (uint64_t)low);
  return true;
}

static int number_by_hash(const struct chunk *chunk, struct distinct *distinct) {
  for (uint32_t row = 0; row < chunk->rows; row++) {
    struct value value = chunk_value(chunk, row);
    if (value_set_add(&distinct->set, &value, &distinct->own_numbers[row]) != SQLITE_OK)
      return SQLITE_NOMEM;
  }
  distinct->values = distinct->set.values;
  distinct->count = distinct->set.count + 1;
  return SQLITE_OK;
}

static int number_rows(const struct chunk *chunk, struct distinct *distinct) {
  if (chunk->kind == CHUNK_CODED) {
    distinct->numbers = chunk->codes;
    distinct->values = chunk->values;
    distinct->count = chunk->value_count + 1;
    if (!chunk->nulls)
      return SQLITE_OK;
  }
  uint32_t *numbers = malloc(((size_t)chunk->rows + 1) * sizeof *numbers);
  distinct->numbers = distinct->own_numbers = numbers;
  if (!numbers)
    return SQLITE_NOMEM;
  if (chunk->kind == CHUNK_CODED)
    memcpy(numbers, chunk->codes, chunk->rows * sizeof *numbers);
  else if (!number_by_range(chunk, distinct) && number_by_hash(chunk, distinct) != SQLITE_OK)
    return SQLITE_NOMEM;
  uint32_t null_number = distinct->count - 1;
  for (uint32_t row = 0; chunk->nulls && row < chunk->rows; row++)
    numbers[row] = chunk->nulls[row] ? null_number : numbers[row];
  return SQLITE_OK;
}

int distinct_find(const struct chunk *chunk, struct distinct *distinct) {
  *distinct = (struct distinct){.chunk = chunk};
  if (number_rows(chunk, distinct) != SQLITE_OK)
    return SQLITE_NOMEM;
  uint8_t *used = distinct->used = calloc(distinct->count, 1);
  if (!used)
    return SQLITE_NOMEM;
  const uint32_t *numbers = distinct->numbers;
  for (uint32_t row = 0, rows = chunk->rows; row < rows; row++)
    used[numbers[row]] = 1;
  return SQLITE_OK;
}

struct value distinct_value(const struct distinct *distinct, uint32_t number) {
  if (number == distinct->count - 1)
    return value_null();
  if (distinct->values)
    return distinct->values[number];
  struct chunk one = *distinct->chunk;
  one.nulls = NULL;
  one.integers = &(int64_t){distinct->least + number};
  return chunk_value(&one, 0);
}

void distinct_free(struct distinct *distinct) {
  free(distinct->used);
  free(distinct->own_numbers);
  value_set_free(&distinct->set);
}
