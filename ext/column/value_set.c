#include "column/value_set.h"

#include "base/hash.h"
#include "base/parallel.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
  SLICE_VALUES = 1 << 14,
  CACHED_VALUES = 64 /* in a set of so few, nothing is worth fetching ahead */
};

uint32_t value_set_hash(const struct value *value) {
  if (value_has_bytes(value))
    return (uint32_t)hash_short(value->bytes, value->length);
  if (value->type == SQLITE_NULL)
    return 0;
  uint64_t bits = (uint64_t)value->integer;
  return (uint32_t)((bits ^ bits >> 32) * 0x9e3779b97f4a7c15U >> 32);
}

static bool identical(const struct value *a, const struct value *b) {
  if (a->type != b->type)
    return false;
  if (!value_has_bytes(a))
    return a->type == SQLITE_NULL || a->integer == b->integer;
  return a->length == b->length && (a->length == 0 || memcmp(a->bytes, b->bytes, a->length) == 0);
}

/* The slot that holds the value, or the empty one where it belongs. */
static uint64_t *find_slot(const struct value_set *set, const struct value *value, uint32_t hash) {
  size_t mask = set->slot_count - 1;
  for (size_t i = hash & mask;; i = (i + 1) & mask) {
    uint64_t slot = set->slots[i];
    if (slot == 0 || (slot >> 32 == hash && identical(&set->values[(uint32_t)slot - 1], value)))
      return &set->slots[i];
  }
}

static int grow_slots(struct value_set *set) {
  size_t count = set->slot_count ? set->slot_count * 2 : 16;
  if (count > UINT32_MAX)
    return SQLITE_NOMEM;
  struct value *values = realloc(set->values, count / 2 * sizeof *values);
  if (!values)
    return SQLITE_NOMEM;
  set->values = values;
  uint64_t *slots = calloc(count, sizeof *slots);
  if (!slots)
    return SQLITE_NOMEM;
  for (size_t old = 0; old < set->slot_count; old++) {
    if (set->slots[old] == 0)
      continue;
    size_t i = (set->slots[old] >> 32) & (count - 1);
    while (slots[i] != 0)
      i = (i + 1) & (count - 1);
    slots[i] = set->slots[old];
  }
  free(set->slots);
  set->slots = slots;
  set->slot_count = count;
  return SQLITE_OK;
}

static int grow_bytes(struct value_set *set, size_t more) {
  size_t capacity = 2 * set->byte_capacity + more + 256;
  unsigned char *bytes = malloc(capacity);
  if (!bytes)
    return SQLITE_NOMEM;
  if (set->bytes)
    memcpy(bytes, set->bytes, set->byte_count);
  for (uint32_t i = 0; i < set->count; i++)
    if (value_has_bytes(&set->values[i]))
      set->values[i].bytes = bytes + (set->values[i].bytes - set->bytes);
  free(set->bytes);
  set->bytes = bytes;
  set->byte_capacity = capacity;
  return SQLITE_OK;
}

static int append(struct value_set *set, struct value value) {
  if (value_has_bytes(&value)) {
    bool full = !set->bytes || value.length > set->byte_capacity - set->byte_count;
    if (full && grow_bytes(set, value.length) != SQLITE_OK)
      return SQLITE_NOMEM;
    if (value.length > 0)
      memcpy(set->bytes + set->byte_count, value.bytes, value.length);
    value.bytes = set->bytes + set->byte_count;
    set->byte_count += value.length;
  }
  set->values[set->count++] = value;
  return SQLITE_OK;
}

static int add_hashed(struct value_set *set, const struct value *value, uint32_t hash,
                      uint32_t *number) {
  if (set->count == set->slot_count / 2 && grow_slots(set) != SQLITE_OK)
    return SQLITE_NOMEM;
  uint64_t *slot = find_slot(set, value, hash);
  if (*slot == 0) {
    if (append(set, *value) != SQLITE_OK)
      return SQLITE_NOMEM;
    *slot = (uint64_t)hash << 32 | set->count;
  }
  *number = (uint32_t)*slot - 1;
  return SQLITE_OK;
}

int value_set_add(struct value_set *set, const struct value *value, uint32_t *number) {
  return add_hashed(set, value, value_set_hash(value), number);
}

static inline __attribute__((always_inline)) void prefetch_bytes(const struct value *value) {
  if (!value_has_bytes(value) || value->length == 0)
    return;
  __builtin_prefetch(value->bytes);
  __builtin_prefetch(value->bytes + value->length / 2);
  __builtin_prefetch(value->bytes + value->length - 1);
}

struct adoption {
  struct value_set *set;
  size_t *starts; /* of each slice's bytes */
};

static int adopt_slice(void *context, int64_t slice, int worker, struct error *error) {
  (void)worker, (void)error;
  const struct adoption *adoption = context;
  struct value_set *set = adoption->set;
  unsigned char *place = set->bytes + adoption->starts[slice];
  size_t first = (size_t)slice * SLICE_VALUES, mask = set->slot_count - 1;
  size_t end = first + SLICE_VALUES < set->count ? first + SLICE_VALUES : set->count;
  for (; first < end; first += VALUE_SET_BLOCK) {
    size_t count = end - first < VALUE_SET_BLOCK ? end - first : VALUE_SET_BLOCK;
    struct value *values = set->values + first;
    uint64_t hashes[VALUE_SET_BLOCK];
    for (size_t i = 0; i < count; i++)
      prefetch_bytes(&values[i]);
    for (size_t i = 0; i < count; i++) {
      hashes[i] = value_set_hash(&values[i]);
      __builtin_prefetch(&set->slots[hashes[i] & mask]);
      if (!value_has_bytes(&values[i]))
        continue;
      values[i].bytes = values[i].length ? memcpy(place, values[i].bytes, values[i].length) : place;
      place += values[i].length;
    }
    for (size_t i = 0; i < count; i++)
      for (uint64_t at = hashes[i]; !__sync_bool_compare_and_swap(
               &set->slots[at & mask], 0, hashes[i] << 32 | (first + i + 1));)
        at++;
  }
  return SQLITE_OK;
}

int value_set_adopt(struct value_set *set, struct value *values, uint32_t count) {
  size_t slices = count / SLICE_VALUES + 1;
  struct adoption adoption = {set, calloc(slices, sizeof(size_t))};
  *set = (struct value_set){values, count, .slot_count = 2};
  for (uint32_t i = 0; adoption.starts && i < count; i++) {
    if (i % SLICE_VALUES == 0)
      adoption.starts[i / SLICE_VALUES] = set->byte_count;
    set->byte_count += value_has_bytes(&values[i]) ? values[i].length : 0;
  }
  while (set->slot_count / 2 < count)
    set->slot_count *= 2;
  set->bytes = malloc(set->byte_capacity = set->byte_count + 1);
  set->slots = calloc(set->slot_count, sizeof *set->slots);
  struct error error;
  int status = adoption.starts && set->bytes && set->slots
                   ? parallel_for((int64_t)slices, adopt_slice, &adoption, &error)
                   : SQLITE_NOMEM;
  free(adoption.starts);
  return status;
}

int64_t value_set_find(const struct value_set *set, const struct value *value) {
  if (set->count == 0)
    return -1;
  return (int64_t)(uint32_t)*find_slot(set, value, value_set_hash(value)) - 1;
}

/* The first value that has this hash, or NULL. */
static const struct value *likely_match(const struct value_set *set, uint32_t hash) {
  size_t mask = set->slot_count - 1, i = hash & mask;
  while (set->slots[i] != 0 && set->slots[i] >> 32 != hash)
    i = (i + 1) & mask;
  return set->slots[i] ? &set->values[(uint32_t)set->slots[i] - 1] : NULL;
}

static void expect(const struct value_set *set, const uint32_t *hashes, size_t count) {
  assert(count <= VALUE_SET_BLOCK);
  const struct value *matches[VALUE_SET_BLOCK];
  if (set->count < CACHED_VALUES)
    return;
  for (size_t i = 0; i < count; i++)
    __builtin_prefetch(&set->slots[hashes[i] & (set->slot_count - 1)]);
  for (size_t i = 0; i < count; i++)
    __builtin_prefetch(matches[i] = likely_match(set, hashes[i]));
  for (size_t i = 0; i < count; i++)
    if (matches[i])
      prefetch_bytes(matches[i]);
}

int value_set_add_block(struct value_set *set, const struct value *values, const uint32_t *hashes,
                        uint32_t count, uint32_t *numbers) {
  int status = SQLITE_OK;
  for (uint32_t i = 0; i < count; i++)
    prefetch_bytes(&values[i]);
  expect(set, hashes, count);
  for (uint32_t i = 0; i < count && status == SQLITE_OK; i++)
    status = add_hashed(set, &values[i], hashes[i], &numbers[i]);
  return status;
}

void value_set_find_all(const struct value_set *set, const struct value *values, size_t count,
                        uint32_t *numbers) {
  for (size_t first = 0; first < count; first += VALUE_SET_BLOCK) {
    uint32_t hashes[VALUE_SET_BLOCK];
    size_t block = count - first < VALUE_SET_BLOCK ? count - first : VALUE_SET_BLOCK;
    for (size_t i = 0; i < block; i++)
      hashes[i] = value_set_hash(&values[first + i]);
    expect(set, hashes, block);
    for (size_t i = 0; i < block; i++)
      numbers[first + i] =
          set->count ? (uint32_t)*find_slot(set, &values[first + i], hashes[i]) - 1 : UINT32_MAX;
  }
}

size_t value_set_memory(const struct value_set *set) {
  return set->byte_capacity + set->slot_count * (sizeof *set->slots + sizeof *set->values / 2);
}

void value_set_free(struct value_set *set) {
  free(set->values);
  free(set->bytes);
  free(set->slots);
  *set = (struct value_set){0};
}
