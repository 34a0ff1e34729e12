/* The builder keeps a type and one word for each row. Text and blobs are interned as they come, so
 * a repetitive column takes little memory and its word is already a code. */
#include "column/chunk.h"

#include "column/decimal.h"
#include "column/value_set.h"

#include <stdlib.h>

struct chunk_builder {
  uint32_t rows, capacity;
  unsigned types_seen;
  uint8_t *types;
  int64_t *words; /* an integer, a real's bits, a number in `set`, or 0 for NULL */
  struct value_set set;
};

struct chunk_builder *chunk_builder_create(void) {
  return calloc(1, sizeof(struct chunk_builder));
}

static int grow(struct chunk_builder *builder) {
  if (builder->capacity > UINT32_MAX / 4)
    return SQLITE_NOMEM;
  uint32_t capacity = builder->capacity ? builder->capacity * 4 : 64;
  uint8_t *types = realloc(builder->types, capacity);
  if (!types)
    return SQLITE_NOMEM;
  builder->types = types;
  int64_t *words = realloc(builder->words, capacity * sizeof *words);
  if (!words)
    return SQLITE_NOMEM;
  builder->words = words;
  builder->capacity = capacity;
  return SQLITE_OK;
}

static inline void append(struct chunk_builder *builder, int type, int64_t word) {
  uint32_t row = builder->rows++;
  builder->types_seen |= 1U << type;
  builder->words[row] = word;
  builder->types[row] = (uint8_t)type;
}

int chunk_builder_add(struct chunk_builder *builder, const struct value *value) {
  if (builder->rows == builder->capacity && grow(builder) != SQLITE_OK)
    return SQLITE_NOMEM;
  int64_t word = value_is_number(value) ? value->integer : 0;
  if (value_has_bytes(value)) {
    uint32_t number;
    if (value_set_add(&builder->set, value, &number) != SQLITE_OK)
      return SQLITE_NOMEM;
    word = number;
  }
  append(builder, value->type, word);
  return SQLITE_OK;
}

int chunk_builder_repeat(struct chunk_builder *builder, uint32_t row) {
  if (builder->rows == builder->capacity && grow(builder) != SQLITE_OK)
    return SQLITE_NOMEM;
  append(builder, builder->types[row], builder->words[row]);
  return SQLITE_OK;
}

int chunk_builder_add_integers(struct chunk_builder *builder, const int64_t *integers,
                               uint32_t count) {
  while (builder->capacity - builder->rows < count)
    if (grow(builder) != SQLITE_OK)
      return SQLITE_NOMEM;
  memcpy(builder->words + builder->rows, integers, count * sizeof *integers);
  memset(builder->types + builder->rows, SQLITE_INTEGER, count);
  builder->types_seen |= 1U << SQLITE_INTEGER;
  builder->rows += count;
  return SQLITE_OK;
}

int chunk_builders_add(struct chunk_builder *const *builders, const struct value *row, int count,
                       int64_t *byte_count) {
  for (int i = 0; i < count; i++) {
    struct chunk_builder *builder = builders[i];
    if (value_is_number(&row[i]) && builder->rows < builder->capacity)
      append(builder, row[i].type, row[i].integer);
    else if (chunk_builder_add(builder, &row[i]) != SQLITE_OK)
      return SQLITE_NOMEM;
    else if (value_has_bytes(&row[i]))
      *byte_count += row[i].length;
  }
  return SQLITE_OK;
}

struct value chunk_builder_value(const struct chunk_builder *builder, uint32_t row) {
  struct value value = {.type = builder->types[row], .integer = builder->words[row]};
  return value_has_bytes(&value) ? builder->set.values[builder->words[row]] : value;
}

static bool has_type(const struct chunk_builder *builder, int type) {
  return builder->types_seen >> type & 1;
}

/* Whether every number's type follows from its value. */
static bool types_follow_values(const struct chunk_builder *builder) {
  for (uint32_t row = 0; row < builder->rows; row++) {
    struct value value = chunk_builder_value(builder, row);
    if (value.type != SQLITE_NULL &&
        real_is_integer(number_as_real(&value)) != (value.type == SQLITE_INTEGER))
      return false;
  }
  return true;
}

static double real_at(const struct chunk_builder *builder, uint32_t row) {
  struct value value = chunk_builder_value(builder, row);
  return value.type == SQLITE_NULL ? 0 : number_as_real(&value);
}

static int finish_reals(struct chunk_builder *builder, struct chunk *chunk) {
  struct scale_search search = {0};
  for (uint32_t row = 0; row < builder->rows && search.scale >= 0; row++)
    scale_search_add(&search, real_at(builder, row));
  int scale = scale_search_result(&search);
  chunk->whole_is_integer = has_type(builder, SQLITE_INTEGER);
  if (scale < 0) {
    chunk->kind = CHUNK_REAL;
    chunk->reals = malloc(builder->rows * sizeof *chunk->reals);
    if (!chunk->reals)
      return SQLITE_NOMEM;
    for (uint32_t row = 0; row < builder->rows; row++)
      chunk->reals[row] = real_at(builder, row);
    return SQLITE_OK;
  }
  for (uint32_t row = 0; row < builder->rows; row++)
    (void)decimal_from_real(real_at(builder, row), scale, &builder->words[row]);
  chunk->kind = CHUNK_DECIMAL;
  chunk->scale = scale;
  return SQLITE_OK;
}

static int finish_values(struct chunk_builder *builder, struct chunk *chunk) {
  chunk->kind = CHUNK_VALUES;
  chunk->values = malloc(builder->rows * sizeof *chunk->values);
  if (!chunk->values)
    return SQLITE_NOMEM;
  for (uint32_t row = 0; row < builder->rows; row++)
    chunk->values[row] = chunk_builder_value(builder, row);
  chunk->value_count = builder->rows;
  return SQLITE_OK;
}

static int finish_coded(struct chunk_builder *builder, struct chunk *chunk) {
  chunk->kind = CHUNK_CODED;
  chunk->codes = malloc(builder->rows * sizeof *chunk->codes);
  if (!chunk->codes)
    return SQLITE_NOMEM;
  for (uint32_t row = 0; row < builder->rows; row++) {
    struct value value = {.type = builder->types[row], .integer = builder->words[row]};
    chunk->codes[row] = (uint32_t)builder->words[row];
    if (value_is_number(&value) &&
        value_set_add(&builder->set, &value, &chunk->codes[row]) != SQLITE_OK)
      return SQLITE_NOMEM;
  }
  chunk->values = builder->set.values;
  chunk->value_count = builder->set.count;
  builder->set.values = NULL;
  return SQLITE_OK;
}

static int choose_kind(struct chunk_builder *builder, struct chunk *chunk) {
  if (builder->set.count > 0)
    return chunk_is_repetitive(builder->set.count, builder->rows) ? finish_coded(builder, chunk)
                                                                  : finish_values(builder, chunk);
  if (!has_type(builder, SQLITE_FLOAT))
    return SQLITE_OK;
  if (!has_type(builder, SQLITE_INTEGER) || types_follow_values(builder))
    return finish_reals(builder, chunk);
  return finish_coded(builder, chunk);
}

static void empty(struct chunk_builder *builder) {
  free(builder->types);
  free(builder->words);
  value_set_free(&builder->set);
  *builder = (struct chunk_builder){0};
}

int chunk_builder_finish(struct chunk_builder *builder, struct chunk *chunk) {
  *chunk = (struct chunk){.kind = CHUNK_INTEGER, .rows = builder->rows};
  int status = choose_kind(builder, chunk);
  if (chunk->kind == CHUNK_INTEGER || chunk->kind == CHUNK_DECIMAL) {
    chunk->integers = builder->words;
    builder->words = NULL;
  }
  if (has_type(builder, SQLITE_NULL)) {
    for (uint32_t row = 0; row < chunk->rows; row++)
      builder->types[row] = builder->types[row] == SQLITE_NULL;
    chunk->nulls = builder->types;
    builder->types = NULL;
  }
  chunk->bytes = builder->set.bytes;
  builder->set.bytes = NULL;
  empty(builder);
  if (status != SQLITE_OK)
    chunk_free(chunk);
  return status;
}

void chunk_builder_free(struct chunk_builder *builder) {
  if (builder)
    empty(builder);
  free(builder);
}
