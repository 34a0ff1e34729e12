#include "column/chunk_affinity.h"

/* A dictionary's values as a chunk of their own, which borrows them. */
static struct chunk dictionary_of(const struct chunk *coded) {
  return (struct chunk){.kind = CHUNK_VALUES, .rows = coded->value_count, .values = coded->values};
}

static bool is_unaffected(const struct chunk *chunk, enum affinity affinity) {
  for (uint32_t row = 0; row < chunk->rows; row++) {
    struct value before = chunk_value(chunk, row), after = before;
    if (before.type == SQLITE_TEXT && affinity == AFFINITY_TEXT)
      continue;
    if (!affinity_apply_alone(&after, affinity) || after.type != before.type ||
        (after.type == SQLITE_FLOAT && after.integer != before.integer))
      return false;
  }
  return true;
}

static int finish(struct chunk_builder *builder, int status, struct chunk *result,
                  struct error *error) {
  if (status == SQLITE_OK)
    status = chunk_builder_finish(builder, result);
  chunk_builder_free(builder);
  return status == SQLITE_NOMEM ? error_no_memory(error) : status;
}

static int convert(const struct chunk *chunk, enum affinity affinity, struct converter *converter,
                   struct chunk *result, struct error *error) {
  struct chunk_builder *builder = chunk_builder_create();
  int status = builder ? SQLITE_OK : SQLITE_NOMEM;
  for (uint32_t row = 0; row < chunk->rows && status == SQLITE_OK; row++) {
    struct value value = chunk_value(chunk, row);
    if (!affinity_apply_alone(&value, affinity))
      status = converter ? converter_apply(converter, &value, affinity, error) : SIEVE_DECLINED;
    if (status == SQLITE_OK)
      status = chunk_builder_add(builder, &value);
  }
  return finish(builder, status, result, error);
}

static int expand(const struct chunk *coded, const struct chunk *dictionary, struct chunk *result,
                  struct error *error) {
  struct chunk_builder *builder = chunk_builder_create();
  int status = builder ? SQLITE_OK : SQLITE_NOMEM;
  for (uint32_t row = 0; row < coded->rows && status == SQLITE_OK; row++) {
    struct value value = coded->nulls && coded->nulls[row]
                             ? value_null()
                             : chunk_value(dictionary, coded->codes[row]);
    status = chunk_builder_add(builder, &value);
  }
  return finish(builder, status, result, error);
}

int chunk_apply_affinity(struct chunk *chunk, enum affinity affinity, struct converter *converter,
                         struct error *error) {
  bool keeps_integers = affinity == AFFINITY_NUMERIC || affinity == AFFINITY_INTEGER;
  if (affinity < AFFINITY_TEXT || (chunk->kind == CHUNK_INTEGER && keeps_integers))
    return SQLITE_OK;
  if (chunk->kind == CHUNK_DECIMAL && affinity != AFFINITY_TEXT) {
    chunk->whole_is_integer = keeps_integers;
    return SQLITE_OK;
  }
  bool by_dictionary = chunk->kind == CHUNK_CODED && chunk->value_count <= chunk->rows;
  struct chunk values = by_dictionary ? dictionary_of(chunk) : *chunk, result = {0};
  if (is_unaffected(&values, affinity))
    return SQLITE_OK;
  int status = convert(&values, affinity, converter, &result, error);
  if (status == SQLITE_OK && by_dictionary) {
    struct chunk dictionary = result;
    status = expand(chunk, &dictionary, &result, error);
    chunk_free(&dictionary);
  }
  if (status == SQLITE_OK) {
    chunk_free(chunk);
    *chunk = result;
  }
  return status;
}
