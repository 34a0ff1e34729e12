/* Sifting: a scan's first filters on the built-in device, where they only test scanned codes.
 *
 * Tests take a block of many vectors, work at the codes' own width, and give a bit for each row.
 * Once few rows are left those are listed, and later tests load only their codes. What comes
 * through goes on in full vectors, however little of the block it is. */
#ifndef SIEVE_INTERPRETER_SIFT_H
#define SIEVE_INTERPRETER_SIFT_H

#include "interpreter/flags.h"
#include "plan/core/plan.h"
#include "plan/core/slotting.h"

enum {
  BLOCK_ROWS = 8192,
  MOST_TESTS = 16,
  MOST_SMALL_SLOTS = 2048 /* of a bitmap that is looked up by shuffling bytes */
};

enum test_kind {
  TEST_RANGE,  /* the code is one of `span` from `first` */
  TEST_MEMBER, /* its slot's bit is set */
  TEST_DEAD,   /* the row's own bit in `array` is set */
  TEST_FILLED, /* a cell of a group table has rows */
  TEST_BOTH,
  TEST_EITHER
};

static inline bool slots_are_few(struct slotting slots, int width) {
  return width <= 2 && slots.first + slots.span < MOST_SMALL_SLOTS &&
         slots.low + slots.span <= UINT16_MAX;
}

struct test {
  enum test_kind kind;
  bool negated;
  const struct array *array;
  const uint64_t *first, *span; /* which may be set just before the launch */
  struct slotting slots;
  const struct array *bits; /* or NULL, if they are those of `first` */
  const struct test *sides[2];
  double cost; /* in cycles a row */
  int bytes;   /* that it reads of a row */
};

struct sifting {
  const struct test *tests[MOST_TESTS];
  int count;
};

struct sampled_test {
  const struct test *test;
  double chance; /* of passing */
};

void tests_order(struct sampled_test *tests, int count);

/* Whether to list the rows before this test, if such a share of them is left. */
bool test_prefers_list(const struct test *test, double share);

/* NULL unless the condition is a test of the pipeline's scanned row. */
const struct test *test_of(struct arena *arena, const struct pipeline *pipeline,
                           const struct node *condition);

/* These set the flags of `rows` codes, and leave anything in the bits after the last. */
void flag_range(const void *codes, int width, int rows, uint64_t first, uint64_t span,
                uint64_t *flags);
void flag_members(const void *codes, int width, int rows, struct slotting slots,
                  const uint32_t *bits, uint64_t *flags);

#endif
