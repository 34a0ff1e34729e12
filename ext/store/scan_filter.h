/* What a scan by SQLite itself may skip: whole chunks by their summaries, and single rows. */
#ifndef SIEVE_STORE_SCAN_FILTER_H
#define SIEVE_STORE_SCAN_FILTER_H

#include "host/affinity.h"
#include "store/chunk.h"
#include "store/lookup.h"

/* A test passes the values that stand in one of these relations to its own. */
enum relation {
  RELATION_BELOW = 1,
  RELATION_EQUAL = 2,
  RELATION_ABOVE = 4,
  RELATION_ANY = 7,          /* any value but NULL, whatever the test's own */
  RELATION_NULL = 8,         /* the value is NULL */
  RELATION_NUMERIC_TEXT = 16 /* the value is text that may turn into a number */
};

struct scan_test {
  int column;
  unsigned relations;
  struct value value; /* compared under BINARY */
};

/* Rows that fail may be left out. Whoever reads the others still has to test them. */
struct scan_filter {
  int64_t first_rowid, last_rowid;
  const struct scan_test *tests;
  int test_count;
  struct key_columns key_columns; /* which may be none */
  uint64_t key;
};

static inline unsigned relation_of(const struct value *value, const struct value *other) {
  if (value->type == SQLITE_INTEGER && other->type == SQLITE_INTEGER)
    return 1U << ((value->integer >= other->integer) + (value->integer > other->integer));
  return value->type == SQLITE_NULL ? RELATION_NULL : 1U << (value_compare(value, other) + 1);
}

static inline bool scan_test_passes(const struct scan_test *test, const struct value *value) {
  return test->relations & relation_of(value, &test->value) ||
         (test->relations & RELATION_NUMERIC_TEXT && text_may_be_number(value));
}

/* Whether any value of a chunk may pass. `has_numeric_text` is true where it is not known. */
static inline bool scan_test_may_pass(const struct scan_test *test,
                                      const struct chunk_summary *summary, bool has_numeric_text) {
  unsigned possible = summary->types & 1U << SQLITE_NULL ? RELATION_NULL : 0;
  if (has_numeric_text && summary->types & 1U << SQLITE_TEXT)
    possible |= RELATION_NUMERIC_TEXT;
  if (summary->types != 1U << SQLITE_NULL) {
    const struct value *low = &summary->low, *high = &summary->high;
    unsigned lowest = low->type == SQLITE_NULL ? RELATION_BELOW : relation_of(low, &test->value);
    unsigned highest = high->type == SQLITE_NULL ? RELATION_ABOVE : relation_of(high, &test->value);
    possible |= (2 * highest - lowest) & RELATION_ANY; /* these two and any between */
  }
  return test->relations & possible;
}

#endif
