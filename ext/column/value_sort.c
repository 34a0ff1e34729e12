/* A sample sort: some values split the rest into buckets, which are sorted apart. Values that are
 * nearly in order, as times are, take a few comparisons each. Most comparisons of text read only a
 * key: the eight bytes after those that its neighbours share. */
#include "column/value_sort.h"

#include "base/pages.h"
#include "base/parallel.h"
#include "base/sqlite.h"

#include <stdlib.h>
#include <string.h>

enum {
  BUCKETS = 256,
  SAMPLES_A_BUCKET = 8,
  LOOK_AHEAD = 8,
  SLICE_VALUES = 1 << 14
};

/* Keys never fall where values rise. */
struct keyed {
  uint64_t key;
  struct value value;
};

struct sorting {
  struct value *values, *spread;
  size_t count;
  struct value splitters[BUCKETS * SAMPLES_A_BUCKET];
  struct keyed keyed_splitters[BUCKETS - 1];
  uint8_t *buckets; /* of each value */
  size_t ends[BUCKETS + 1];
};

static int compare_values(const void *a, const void *b) {
  return value_compare_exactly(a, b);
}

size_t values_below(const struct value *sorted, size_t count, const struct value *value) {
  size_t low = 0;
  for (size_t high = count; low < high;) {
    size_t middle = low + (high - low) / 2;
    if (value_compare_exactly(&sorted[middle], value) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static struct value shared_start(const struct value *a, const struct value *b) {
  uint32_t length = 0;
  if (a->type != SQLITE_TEXT || b->type != SQLITE_TEXT)
    return value_text("", 0);
  while (length < a->length && length < b->length && a->bytes[length] == b->bytes[length])
    length++;
  return value_text(a->bytes, length);
}

static struct keyed with_key(struct value value, const struct value *start) {
  if (value.type != SQLITE_TEXT)
    return (struct keyed){value.type == SQLITE_BLOB ? UINT64_MAX : 0, value};
  uint32_t shared = start->length;
  if (value.length <= shared || (shared > 0 && memcmp(value.bytes, start->bytes, shared) != 0))
    return (struct keyed){value_compare(&value, start) > 0 ? UINT64_MAX : 0, value};
  uint64_t word = 0;
  if (value.length - shared >= sizeof word)
    memcpy(&word, value.bytes + shared, sizeof word);
  else
    memcpy(&word, value.bytes + shared, value.length - shared);
  return (struct keyed){__builtin_bswap64(word), value};
}

static bool is_above(const struct keyed *a, const struct keyed *b) {
  return __builtin_expect(a->key == b->key, false) ? value_compare_exactly(&a->value, &b->value) > 0
                                                   : a->key > b->key;
}

static size_t keyed_below(const struct keyed *sorted, size_t count, const struct keyed *item) {
  size_t low = 0;
  while (count > 0) {
    size_t half = count / 2, beyond = is_above(item, &sorted[low + half]);
    low += beyond * (count - half);
    count = half;
  }
  return low;
}

/* Only the items where the two halves overlap are moved. `spare` has room for half of all. */
static void merge_sort(struct keyed *items, size_t count, struct keyed *spare) {
  if (count < 2)
    return;
  struct keyed *right = items + count / 2, *end = items + count;
  merge_sort(items, count / 2, spare);
  merge_sort(right, count - count / 2, spare);
  if (!is_above(right - 1, right))
    return;
  struct keyed *to = items + keyed_below(items, count / 2 - 1, right);
  struct keyed *left = spare, *left_end = spare + (right - to);
  memcpy(spare, to, (size_t)(right - to) * sizeof *to);
  while (left < left_end) {
    bool takes_right = right < end && is_above(left, right);
    *to++ = *(takes_right ? right : left);
    right += takes_right;
    left += !takes_right;
  }
}

static struct value start_of_all(const struct sorting *sorting) {
  return shared_start(&sorting->splitters[0], &sorting->splitters[BUCKETS - 2]);
}

static void choose_splitters(struct sorting *sorting) {
  struct value *splitters = sorting->splitters;
  for (size_t i = 0; i < BUCKETS * SAMPLES_A_BUCKET; i++)
    splitters[i] = sorting->values[sorting->count * i / (BUCKETS * SAMPLES_A_BUCKET)];
  qsort(splitters, BUCKETS * SAMPLES_A_BUCKET, sizeof *splitters, compare_values);
  for (size_t i = 0; i + 1 < BUCKETS; i++)
    splitters[i] = splitters[(i + 1) * SAMPLES_A_BUCKET];
  struct value start = start_of_all(sorting);
  for (size_t i = 0; i + 1 < BUCKETS; i++)
    sorting->keyed_splitters[i] = with_key(splitters[i], &start);
}

static int classify_slice(void *context, int64_t slice, int worker, struct error *error) {
  (void)worker, (void)error;
  struct sorting *sorting = context;
  const struct keyed *splitters = sorting->keyed_splitters;
  const struct value start = start_of_all(sorting);
  size_t first = (size_t)slice * SLICE_VALUES, bucket = 0;
  bool repeats = false; /* the last two values went to one bucket */
  for (size_t i = first; i < first + SLICE_VALUES && i < sorting->count; i++) {
    const struct keyed item = with_key(sorting->values[i], &start);
    size_t last = bucket;
    if (!repeats || (bucket > 0 && !is_above(&item, &splitters[bucket - 1])) ||
        (bucket < BUCKETS - 1 && is_above(&item, &splitters[bucket])))
      bucket = keyed_below(splitters, BUCKETS - 1, &item);
    repeats = bucket == last;
    sorting->buckets[i] = (uint8_t)bucket;
  }
  return SQLITE_OK;
}

static void spread(struct sorting *sorting) {
  size_t places[BUCKETS] = {0};
  for (size_t i = 0; i < sorting->count; i++)
    sorting->ends[sorting->buckets[i] + 1]++;
  for (int i = 0; i < BUCKETS; i++) {
    places[i] = sorting->ends[i];
    sorting->ends[i + 1] += sorting->ends[i];
  }
  for (size_t i = 0; i < sorting->count; i++)
    sorting->spread[places[sorting->buckets[i]]++] = sorting->values[i];
}

static int sort_bucket(void *context, int64_t bucket, int worker, struct error *error) {
  (void)worker;
  struct sorting *sorting = context;
  size_t first = sorting->ends[bucket], count = sorting->ends[bucket + 1] - first;
  struct keyed *items = malloc((count + count / 2 + 1) * sizeof *items);
  if (!items)
    return error_no_memory(error);
  struct value start =
      bucket > 0 && bucket < BUCKETS - 1
          ? shared_start(&sorting->splitters[bucket - 1], &sorting->splitters[bucket])
          : start_of_all(sorting);
  const struct value *from = sorting->spread + first;
  for (size_t i = 0; i < count; i++) {
    if (i + LOOK_AHEAD < count && value_has_bytes(&from[i + LOOK_AHEAD]))
      __builtin_prefetch(from[i + LOOK_AHEAD].bytes);
    items[i] = with_key(from[i], &start);
  }
  merge_sort(items, count, items + count);
  for (size_t i = 0; i < count; i++)
    sorting->values[first + i] = items[i].value;
  free(items);
  return SQLITE_OK;
}

static int sort_in_buckets(struct sorting *sorting) {
  struct error error;
  choose_splitters(sorting);
  int64_t slices = (int64_t)((sorting->count + SLICE_VALUES - 1) / SLICE_VALUES);
  int status = parallel_for(slices, classify_slice, sorting, &error);
  if (status != SQLITE_OK)
    return status;
  spread(sorting);
  return parallel_for(BUCKETS, sort_bucket, sorting, &error);
}

int values_sort(struct value *values, size_t count) {
  if (count <= SLICE_VALUES) {
    qsort(values, count, sizeof *values, compare_values);
    return SQLITE_OK;
  }
  struct sorting sorting = {values, pages_allocate(count * sizeof *values), count,
                            .buckets = malloc(count)};
  int status = sorting.spread && sorting.buckets ? sort_in_buckets(&sorting) : SQLITE_NOMEM;
  if (sorting.spread)
    pages_free(sorting.spread, count * sizeof *values);
  free(sorting.buckets);
  return status;
}

void values_merge(const struct value *many, size_t many_count, const struct value *few,
                  size_t few_count, struct value *merged) {
  for (size_t i = 0; i < few_count; i++) {
    size_t before = values_below(many, many_count, &few[i]);
    memcpy(merged, many, before * sizeof *many);
    merged[before] = few[i];
    merged += before + 1;
    many += before;
    many_count -= before;
  }
  memcpy(merged, many, many_count * sizeof *many);
}
