#include "column/lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
  /* A link is the next row in the chain, below the top bits of this row's key. */
  ROW_BITS = 21,
  ROW_MASK = (1 << ROW_BITS) - 1
};

static uint64_t number_key(const struct value *number) {
  int64_t word = number->integer;
  if (number->type == SQLITE_FLOAT && number->real >= -0x1p63 && number->real < 0x1p63 &&
      (double)(int64_t)number->real == number->real)
    word = (int64_t)number->real;
  return hash_short(&word, sizeof word);
}

static uint64_t caseless_key(const struct value *text) {
  uint64_t block[16] = {0}; /* the key so far, then the next bytes */
  unsigned char *folded = (unsigned char *)&block[1];
  for (uint32_t done = 0, count; done < text->length; done += count) {
    count = text->length - done < sizeof block - 8 ? text->length - done : sizeof block - 8;
    for (uint32_t i = 0; i < count; i++) {
      unsigned char byte = text->bytes[done + i];
      folded[i] = byte >= 'A' && byte <= 'Z' ? byte | 32 : byte;
    }
    block[0] = hash_short(block, 8 + count);
  }
  return block[0];
}

int lookup_key(struct converter *converter, struct value value, uint64_t *key,
               struct error *error) {
  int status = SQLITE_OK;
  if (value.type == SQLITE_TEXT && value.length > 0) {
    /* NOCASE stops at a NUL, and RTRIM before the last spaces. */
    value.length = (uint32_t)strnlen((const char *)value.bytes, value.length);
    while (value.length > 0 && value.bytes[value.length - 1] == ' ')
      value.length--;
    status = converter_apply(converter, &value, AFFINITY_NUMERIC, error);
  }
  *key = value_is_number(&value) ? number_key(&value) : caseless_key(&value);
  return status;
}

static uint32_t tag_of(uint64_t key) {
  return (uint32_t)(key >> 32) >> ROW_BITS;
}

static uint32_t follow(const struct chunk_lookup *lookup, uint64_t key, uint32_t row) {
  while (row != LOOKUP_END && lookup->links[row] >> ROW_BITS != tag_of(key))
    row = lookup->links[row] & ROW_MASK;
  return row;
}

uint32_t lookup_first(const struct chunk_lookup *lookup, uint64_t key) {
  return follow(lookup, key, lookup->heads[key & lookup->mask]);
}

uint32_t lookup_next(const struct chunk_lookup *lookup, uint64_t key, uint32_t row) {
  return follow(lookup, key, lookup->links[row] & ROW_MASK);
}

static void lookup_destroy(struct cache_item *item) {
  free(item);
}

static struct chunk_lookup *lookup_create(uint32_t rows) {
  uint32_t size = 1;
  while (size < rows)
    size *= 2;
  size_t bytes = sizeof(struct chunk_lookup) + ((size_t)size + rows) * sizeof(uint32_t);
  struct chunk_lookup *lookup = malloc(bytes);
  if (!lookup)
    return NULL;
  lookup->item = (struct cache_item){.bytes = bytes, .destroy = lookup_destroy};
  lookup->mask = size - 1;
  lookup->links = lookup->heads + size;
  for (uint32_t i = 0; i < size; i++)
    lookup->heads[i] = LOOKUP_END;
  return lookup;
}

int lookup_build(struct connection *connection, struct lookup_rows rows,
                 struct chunk_lookup **result, struct error *error) {
  struct chunk_lookup *lookup = lookup_create(rows.count);
  if (!lookup)
    return error_no_memory(error);
  struct converter converter = {.connection = connection};
  int status = SQLITE_OK;
  for (uint32_t row = rows.count; row-- > 0 && status == SQLITE_OK;) {
    uint64_t key = 0;
    for (int i = 0; i < rows.key->count && status == SQLITE_OK; i++) {
      struct value value = rows.value(rows.context, rows.key->columns[i],
                                      rows.key->descending ? rows.count - 1 - row : row);
      uint64_t column_key;
      status = lookup_key(&converter, value, &column_key, error);
      key = lookup_extend_key(key, column_key);
    }
    lookup->links[row] = tag_of(key) << ROW_BITS | lookup->heads[key & lookup->mask];
    lookup->heads[key & lookup->mask] = row;
  }
  converter_close(&converter);
  if (status == SQLITE_OK)
    *result = lookup;
  else
    free(lookup);
  return status;
}

struct held_lookup *held_lookups_find(struct held_lookup **list, const struct key_columns *key) {
  while (*list && memcmp(&(*list)->key, key, sizeof *key) != 0)
    list = &(*list)->next;
  if (!*list && (*list = calloc(1, sizeof **list)))
    (*list)->key = *key;
  return *list;
}

void held_lookups_release(struct held_lookup *list) {
  for (; list; list = list->next) {
    cache_release(list->lookup);
    list->lookup = NULL;
  }
}

void held_lookups_free(struct held_lookup **list) {
  held_lookups_release(*list);
  while (*list) {
    struct held_lookup *entry = *list;
    *list = entry->next;
    free(entry);
  }
}
