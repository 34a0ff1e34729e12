#include "interpreter/machine_state.h"

#include <string.h>

enum {
  BLOCK_WORDS = BLOCK_ROWS / FLAG_ROWS,
  SAMPLE_ROWS = 512,
  BLOCKS_A_SAMPLE = 16
};

/* The rows to test: the block's first `count`, or so many in a list. */
struct rows {
  const uint16_t *list;
  int count;
};

static ALWAYS_INLINE int64_t row_at(struct rows rows, int i) {
  return rows.list ? rows.list[i] : i;
}

#define LOAD_LISTED(type)                                                                          \
  _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)((type *)loaded)[i] =                     \
      ((const type *)codes)[list[i]];                                                              \
  return loaded

static const void *load_listed(const void *restrict codes, int width, const uint16_t *restrict list,
                               int count, void *restrict loaded) {
  switch (width) {
  case 1:
    LOAD_LISTED(uint8_t);
  case 2:
    LOAD_LISTED(uint16_t);
  case 4:
    LOAD_LISTED(uint32_t);
  default:
    LOAD_LISTED(uint64_t);
  }
}

static void flag_codes(const struct machine *machine, const struct test *test, struct rows rows,
                       uint64_t *flags) {
  int width = test->array->width, step = rows.list ? MOST_VECTOR_ROWS : BLOCK_ROWS;
  const char *block = (const char *)machine_array(machine, test->array) + machine->first * width;
  uint32_t mask[2];
  if (test->kind == TEST_MEMBER && !test->bits)
    memcpy(mask, test->first, sizeof mask);
  for (int done = 0; done < rows.count; done += step, flags += step / FLAG_ROWS) {
    int count = rows.count - done < step ? rows.count - done : step;
    const void *codes =
        rows.list ? load_listed(block, width, rows.list + done, count, machine->workspace->codes)
                  : block;
    if (test->kind == TEST_RANGE)
      flag_range(codes, width, count, *test->first, *test->span, flags);
    else
      flag_members(codes, width, count, test->slots,
                   test->bits ? machine_array(machine, test->bits) : mask, flags);
  }
}

static void flag_dead(const struct machine *machine, const struct test *test, struct rows rows,
                      uint64_t *flags) {
  const uint32_t *dead = machine_array(machine, test->array);
  memset(flags, 0, (size_t)flag_words(rows.count) * sizeof *flags);
  if (!rows.list && machine->first % 8 == 0) {
    memcpy(flags, (const char *)dead + machine->first / 8, ((size_t)rows.count + 7) / 8);
    return;
  }
  for (int i = 0; i < rows.count; i++) {
    int64_t row = machine->first + row_at(rows, i);
    flags[i / FLAG_ROWS] |= (uint64_t)(dead[row / 32] >> row % 32 & 1) << i % FLAG_ROWS;
  }
}

static void flag_filled(const struct machine *machine, struct rows rows, uint64_t *flags) {
  const struct group_table *table = machine->pipeline->cells;
  int64_t words = group_table_cell_words(table);
  const uint64_t *counts = machine_array(machine, table->cells);
  counts += machine->first * words + group_table_key_words(table);
  for (int row = 0; row < rows.count; row += FLAG_ROWS) {
    uint64_t filled = 0;
    for (int i = 0; i < FLAG_ROWS && row + i < rows.count; i++)
      filled |= (uint64_t)(counts[row_at(rows, row + i) * words] != 0) << i;
    *flags++ = filled;
  }
}

static void flag_rows(const struct machine *machine, const struct test *test, struct rows rows,
                      uint64_t *flags);

static void join_flags(const struct machine *machine, const struct test *test, struct rows rows,
                       enum test_kind how, uint64_t *restrict flags) {
  uint64_t own[BLOCK_WORDS] = {0};
  flag_rows(machine, test, rows, own);
  for (int word = 0; word < flag_words(rows.count); word++)
    flags[word] = how == TEST_BOTH ? flags[word] & own[word] : flags[word] | own[word];
}

static void flag_rows(const struct machine *machine, const struct test *test, struct rows rows,
                      uint64_t *flags) {
  if (test->kind == TEST_BOTH || test->kind == TEST_EITHER) {
    flag_rows(machine, test->sides[0], rows, flags);
    join_flags(machine, test->sides[1], rows, test->kind, flags);
  } else if (test->kind == TEST_DEAD) {
    flag_dead(machine, test, rows, flags);
  } else if (test->kind == TEST_FILLED) {
    flag_filled(machine, rows, flags);
  } else {
    flag_codes(machine, test, rows, flags);
  }
  for (int row = 0; row < rows.count && test->negated; row += FLAG_ROWS)
    flags[row / FLAG_ROWS] ^= UINT64_MAX;
  flags_trim(flags, rows.count);
}

/* Returns how many rows are left. */
static int thin_list(const struct machine *machine, const struct test *test, int count) {
  uint64_t flags[BLOCK_WORDS] = {0};
  uint16_t *restrict list = machine->workspace->list, *restrict places = machine->workspace->places;
  flag_rows(machine, test, (struct rows){list, count}, flags);
  int left = flags_count(flags, count);
  if (left == count)
    return left;
  flags_list(flags, count, left, places);
#pragma GCC unroll 4
  for (int i = 0; i < left; i++)
    list[i] = list[places[i]];
  return left;
}

/* A test that the whole sample passes or fails may do neither a little further on. */
static void sample(struct machine *machine, const struct sifting *sifting, int count) {
  struct rows rows = {.count = count < SAMPLE_ROWS ? count : SAMPLE_ROWS};
  for (int i = 0; i < sifting->count; i++) {
    uint64_t flags[BLOCK_WORDS] = {0};
    flag_rows(machine, sifting->tests[i], rows, flags);
    double passed = flags_count(flags, rows.count);
    machine->tests[i] = (struct sampled_test){sifting->tests[i], (passed + 1) / (rows.count + 2)};
  }
  tests_order(machine->tests, sifting->count);
}

/* Lists the rows that pass, and returns their number. */
static int sift(const struct machine *machine, int test_count, int count) {
  const struct sampled_test *at = machine->tests, *end = at + test_count;
  struct rows all = {.count = count};
  uint64_t flags[BLOCK_WORDS] = {0};
  flag_rows(machine, at++->test, all, flags);
  int left = flags_count(flags, count);
  for (; at < end && !test_prefers_list(at->test, (double)left / count); at++) {
    join_flags(machine, at->test, all, TEST_BOTH, flags);
    left = flags_count(flags, count);
  }
  if (left > 0)
    flags_list(flags, count, left, machine->workspace->list);
  for (; at < end && left > 0; at++)
    left = thin_list(machine, at->test, left);
  return left;
}

VECTORISED_OPERATION(run_sift) {
  if (machine->blocks++ % BLOCKS_A_SAMPLE == 0)
    sample(machine, at->sifting, count);
  int left = sift(machine, at->sifting->count, count);
  for (int done = 0; done < left; done += machine->room) {
    int taken = left - done < machine->room ? left - done : machine->room;
    map_of_list(OUTPUT, machine->workspace->list + done, taken);
    machine_run(machine, at + 1, taken);
  }
  return 0;
}
