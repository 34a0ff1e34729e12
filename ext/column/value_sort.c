/* A sample sort: some values split the rest into buckets, which are sorted apart. Values that are
 * nearly in order, as times are, take a few comparisons each. */
#include "column/value_sort.h"

#include "base/pages.h"
#include "base/parallel.h"
#include "base/sqlite.h"

#include <stdlib.h>
#include <string.h>

enum {
  BUCKETS = 256,
  SAMPLES_A_BUCKET = 8,
  SLICE_VALUES = 1 << 14
};

struct sorting {
  struct value *values, *spread;
  size_t count;
  struct value splitters[BUCKETS * SAMPLES_A_BUCKET];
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

static bool is_above(const struct value *a, const struct value *b) {
  return value_compare_exactly(a, b) > 0;
}

/* Only the values where the two halves overlap are moved. `spare` has room for half of all. */
static void merge_sort(struct value *values, size_t count, struct value *spare) {
  if (count < 2)
    return;
  struct value *right = values + count / 2, *end = values + count;
  merge_sort(values, count / 2, spare);
  merge_sort(right, count - count / 2, spare);
  if (!is_above(right - 1, right))
    return;
  struct value *to = values + values_below(values, count / 2 - 1, right);
  struct value *left = spare, *left_end = spare + (right - to);
  memcpy(spare, to, (size_t)(right - to) * sizeof *to);
  while (left < left_end)
    *to++ = right < end && is_above(left, right) ? *right++ : *left++;
}

static void choose_splitters(struct sorting *sorting) {
  struct value *splitters = sorting->splitters;
  for (size_t i = 0; i < BUCKETS * SAMPLES_A_BUCKET; i++)
    splitters[i] = sorting->values[sorting->count * i / (BUCKETS * SAMPLES_A_BUCKET)];
  qsort(splitters, BUCKETS * SAMPLES_A_BUCKET, sizeof *splitters, compare_values);
  for (size_t i = 0; i + 1 < BUCKETS; i++)
    splitters[i] = splitters[(i + 1) * SAMPLES_A_BUCKET];
}

static int classify_slice(void *context, int64_t slice, int worker, struct error *error) {
  (void)worker, (void)error;
  struct sorting *sorting = context;
  const struct value *splitters = sorting->splitters;
  size_t first = (size_t)slice * SLICE_VALUES, bucket = 0;
  bool repeats = false; /* the last two values went to one bucket */
  for (size_t i = first; i < first + SLICE_VALUES && i < sorting->count; i++) {
    const struct value *value = &sorting->values[i];
    size_t last = bucket;
    if (!repeats || (bucket > 0 && !is_above(value, &splitters[bucket - 1])) ||
        (bucket < BUCKETS - 1 && is_above(value, &splitters[bucket])))
      bucket = values_below(splitters, BUCKETS - 1, value);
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
  (void)worker, (void)error;
  struct sorting *sorting = context;
  size_t first = sorting->ends[bucket], count = sorting->ends[bucket + 1] - first;
  memcpy(sorting->values + first, sorting->spread + first, count * sizeof(struct value));
  merge_sort(sorting->values + first, count, sorting->spread + first);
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
