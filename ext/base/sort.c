/* A radix sort from the highest bit in which rows differ. All cores share the cutting of a long run
 * into buckets, and then each takes whole buckets, which soon fit its cache. */
#include "base/sort.h"

#include "base/pages.h"
#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
  DIGIT_BITS = 10,
  BUCKETS = 1 << DIGIT_BITS,
  FEW_ROWS = 24,         /* sorted by insertion */
  SHARED_ROWS = 1 << 16, /* a longer run is cut by all cores */
  MOST_SLICES = 64
};

/* Rows that agree in the words before `word`. */
struct run {
  struct word_rows rows;
  uint64_t *spare; /* as much room again */
  size_t word, wanted;
};

struct digit {
  size_t word;
  int shift;
  uint64_t mask;
};

static struct run part_of(struct run run, size_t first, size_t end) {
  run.rows.words += first * run.rows.width;
  run.spare += first * run.rows.width;
  run.rows.count = end - first;
  run.wanted = run.wanted > first ? run.wanted - first : 0;
  return run;
}

INLINE bool precedes(const uint64_t *a, const uint64_t *b, size_t word, size_t key_words) {
  while (word + 1 < key_words && a[word] == b[word])
    word++;
  return a[word] < b[word];
}

static bool is_sorted(const struct run *run) {
  size_t width = run->rows.width;
  const uint64_t *row = run->rows.words, *last = row + (run->rows.count - 1) * width;
  while (row < last && !precedes(row + width, row, run->word, run->rows.key_words))
    row += width;
  return row == last;
}

INLINE void copy_row(uint64_t *restrict to, const uint64_t *restrict from, size_t width) {
  for (size_t i = 0; i < width; i++)
    to[i] = from[i];
}

INLINE void insert_rows(const struct run *run, size_t width) {
  uint64_t *words = run->rows.words, small[2], *held = width <= 2 ? small : run->spare;
  size_t word = width == 1 ? 0 : run->word, key_words = width == 1 ? 1 : run->rows.key_words;
  for (uint64_t *row = words + width; row < words + run->rows.count * width; row += width) {
    uint64_t *place = row;
    copy_row(held, row, width);
    for (; place > words && precedes(held, place - width, word, key_words); place -= width)
      copy_row(place, place - width, width);
    copy_row(place, held, width);
  }
}

static void sort_by_insertion(const struct run *run) {
  if (run->rows.width == 1)
    insert_rows(run, 1);
  else if (run->rows.width == 2)
    insert_rows(run, 2);
  else
    insert_rows(run, run->rows.width);
}

static uint64_t differences(const struct run *run, uint64_t from) {
  const uint64_t *words = run->rows.words + run->word;
  uint64_t bits = 0;
  for (size_t i = 0; i < run->rows.count; i++)
    bits |= words[i * run->rows.width] ^ from;
  return bits;
}

/* There are up to as many buckets as rows. */
static struct digit leading_digit(const struct run *run, uint64_t differing) {
  int top = 64 - __builtin_clzll(differing), bits = 63 - __builtin_clzll(run->rows.count);
  bits = bits < DIGIT_BITS ? bits : DIGIT_BITS;
  bits = bits < top ? bits : top;
  return (struct digit){run->word, top - bits, ((uint64_t)1 << bits) - 1};
}

static void count_rows(const struct run *run, struct digit digit, uint32_t *counts) {
  const uint64_t *words = run->rows.words + digit.word;
  memset(counts, 0, (digit.mask + 1) * sizeof *counts);
  for (size_t i = 0, width = run->rows.width, count = run->rows.count; i < count; i++)
    counts[words[i * width] >> digit.shift & digit.mask]++;
}

INLINE void scatter_rows(const struct run *run, struct digit digit, uint32_t *places, uint64_t *to,
                         size_t width) {
  const uint64_t *end = run->rows.words + run->rows.count * width;
  for (const uint64_t *row = run->rows.words; row < end; row += width)
    copy_row(to + places[row[digit.word] >> digit.shift & digit.mask]++ * width, row, width);
}

static void scatter(const struct run *run, struct digit digit, uint32_t *places, uint64_t *to) {
  if (run->rows.width == 1)
    scatter_rows(run, digit, places, to, 1);
  else if (run->rows.width == 2)
    scatter_rows(run, digit, places, to, 2);
  else
    scatter_rows(run, digit, places, to, run->rows.width);
}

static void copy_back(const struct run *run) {
  memcpy(run->rows.words, run->spare, run->rows.count * run->rows.width * sizeof *run->spare);
}

static void sort_alone(struct run run);

/* Sorts all buckets but one that holds most of the rows, and returns that, so the stack stays low.
 * Neighbouring small buckets are sorted as one. */
static struct run sort_buckets(struct run run, const uint32_t *ends, size_t count) {
  struct run rest = part_of(run, 0, 0);
  size_t first = 0, sorted = 0;
  for (size_t i = 0; i < count && first < run.wanted; first = ends[i++]) {
    if (ends[i] - first <= FEW_ROWS)
      continue;
    struct run small = part_of(run, sorted, first), large = part_of(run, first, ends[i]);
    sort_by_insertion(&small);
    sorted = ends[i];
    if (large.rows.count > run.rows.count / 2)
      rest = large;
    else
      sort_alone(large);
  }
  struct run small = part_of(run, sorted, first);
  sort_by_insertion(&small);
  return rest;
}

static void sort_alone(struct run run) {
  uint32_t places[BUCKETS];
  while (run.rows.count > FEW_ROWS) {
    if (is_sorted(&run))
      return;
    uint64_t differing;
    while (!(differing = differences(&run, run.rows.words[run.word])))
      run.word++;
    struct digit digit = leading_digit(&run, differing);
    count_rows(&run, digit, places);
    for (uint32_t i = 0, place = 0; i <= digit.mask; i++) {
      place += places[i];
      places[i] = place - places[i];
    }
    scatter(&run, digit, places, run.spare);
    copy_back(&run);
    run = sort_buckets(run, places, digit.mask + 1);
  }
  sort_by_insertion(&run);
}

/* A run that all cores cut, each taking slices of it. */
struct cutting {
  struct run run;
  struct digit digit;
  size_t slice_count, large; /* a bucket of more rows is cut by all cores again */
  _Atomic uint64_t differing;
  uint32_t starts[BUCKETS + 1];
  uint32_t places[][BUCKETS];
};

static struct run slice_of(const struct cutting *cutting, int64_t index) {
  size_t rows = cutting->run.rows.count, count = cutting->slice_count;
  return part_of(cutting->run, rows * (size_t)index / count, rows * (size_t)(index + 1) / count);
}

static struct run bucket_of(const struct cutting *cutting, int64_t index) {
  return part_of(cutting->run, cutting->starts[index], cutting->starts[index + 1]);
}

static int compare_slice(void *context, int64_t index, int worker, struct error *error) {
  (void)worker, (void)error;
  struct cutting *cutting = context;
  struct run slice = slice_of(cutting, index);
  cutting->differing |= differences(&slice, cutting->run.rows.words[slice.word]);
  return SQLITE_OK;
}

static int count_slice(void *context, int64_t index, int worker, struct error *error) {
  (void)worker, (void)error;
  struct cutting *cutting = context;
  struct run slice = slice_of(cutting, index);
  count_rows(&slice, cutting->digit, cutting->places[index]);
  return SQLITE_OK;
}

static int scatter_slice(void *context, int64_t index, int worker, struct error *error) {
  (void)worker, (void)error;
  struct cutting *cutting = context;
  struct run slice = slice_of(cutting, index);
  scatter(&slice, cutting->digit, cutting->places[index], cutting->run.spare);
  return SQLITE_OK;
}

static int finish_bucket(void *context, int64_t index, int worker, struct error *error) {
  (void)worker, (void)error;
  struct cutting *cutting = context;
  struct run bucket = bucket_of(cutting, index);
  copy_back(&bucket);
  if (bucket.wanted > 0 && bucket.rows.count <= cutting->large)
    sort_alone(bucket);
  return SQLITE_OK;
}

static void share(struct cutting *cutting, size_t count,
                  int (*work)(void *, int64_t, int, struct error *)) {
  struct error error;
  int status = parallel_for((int64_t)count, work, cutting, &error);
  (void)status; /* the work cannot fail */
}

static void cut(struct cutting *cutting) {
  for (share(cutting, cutting->slice_count, compare_slice); !cutting->differing;
       share(cutting, cutting->slice_count, compare_slice))
    cutting->run.word++;
  cutting->digit = leading_digit(&cutting->run, cutting->differing);
  share(cutting, cutting->slice_count, count_slice);
  uint32_t place = 0;
  for (size_t bucket = 0; bucket <= cutting->digit.mask; cutting->starts[++bucket] = place)
    for (size_t slice = 0; slice < cutting->slice_count; slice++) {
      place += cutting->places[slice][bucket];
      cutting->places[slice][bucket] = place - cutting->places[slice][bucket];
    }
  share(cutting, cutting->slice_count, scatter_slice);
}

static bool sort_shared(struct run run, size_t large) {
  if (run.wanted == 0 || is_sorted(&run))
    return true;
  size_t slices = 2 * (size_t)parallel_width();
  slices = slices < MOST_SLICES ? slices : MOST_SLICES;
  struct cutting *cutting = calloc(1, sizeof *cutting + slices * sizeof *cutting->places);
  if (!cutting)
    return false;
  cutting->run = run;
  cutting->slice_count = slices;
  cutting->large = large;
  cut(cutting);
  share(cutting, cutting->digit.mask + 1, finish_bucket);
  bool sorted = true;
  for (int64_t i = 0; i <= (int64_t)cutting->digit.mask && sorted; i++)
    if (bucket_of(cutting, i).rows.count > large)
      sorted = sort_shared(bucket_of(cutting, i), large);
  free(cutting);
  return sorted;
}

bool sort_word_rows_with(struct word_rows rows, size_t wanted, uint64_t *spare) {
  assert(rows.key_words <= rows.width && rows.count <= UINT32_MAX);
  struct run run = {.rows = rows, .wanted = wanted};
  run.spare = spare;
  size_t share_of_core = rows.count / (4 * (size_t)parallel_width());
  if (rows.count > SHARED_ROWS)
    return sort_shared(run, share_of_core > SHARED_ROWS ? share_of_core : SHARED_ROWS);
  sort_alone(run);
  return true;
}

bool sort_word_rows(struct word_rows rows, size_t wanted) {
  if (rows.count < 2 || rows.key_words == 0 || is_sorted(&(struct run){.rows = rows}))
    return true;
  size_t bytes = rows.count * rows.width * sizeof *rows.words;
  uint64_t *spare = rows.count <= UINT32_MAX ? pages_allocate(bytes) : NULL;
  bool sorted = spare && sort_word_rows_with(rows, wanted, spare);
  pages_free(spare, bytes);
  return sorted;
}
