/* What a scan by SQLite itself may skip: whole chunks by their summaries, and single rows. */
#ifndef SIEVE_COLUMN_SCAN_FILTER_H
#define SIEVE_COLUMN_SCAN_FILTER_H

#include "column/chunk.h"
#include "column/lookup.h"
#include "host/affinity.h"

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
  struct value value;       /* compared under BINARY */
  const struct value *list; /* or NULL: ascending values that stand in for `value` under EQUAL */
  size_t list_count;
};

/* Rows that fail may be left out. Whoever reads the others still has to test them. */
struct scan_filter {
  int64_t first_rowid, last_rowid;
  const struct scan_test *tests;
  int test_count;
  struct key_columns key_columns; /* which may be none */
  const uint64_t *keys;           /* a row passes with any of them */
  size_t key_count;
  bool descending;
};

/* A rowid's place in a scan's order, which always ascends; or the rowid at a place. */
static inline int64_t scan_place(bool descending, int64_t rowid) {
  return descending ? ~rowid : rowid;
}

/* Leaves the rows that come after `rowid`. Returns false if there can be none. */
static inline bool scan_filter_pass_by(struct scan_filter *filter, int64_t rowid) {
  if (rowid == (filter->descending ? filter->first_rowid : filter->last_rowid))
    return false;
  if (filter->descending)
    filter->last_rowid = rowid - 1;
  else
    filter->first_rowid = rowid + 1;
  return true;
}

static inline unsigned relation_of_integers(int64_t integer, int64_t other) {
  return 1U << ((integer >= other) + (integer > other));
}

static inline unsigned relation_of(const struct value *value, const struct value *other) {
  if (value->type == SQLITE_INTEGER && other->type == SQLITE_INTEGER)
    return relation_of_integers(value->integer, other->integer);
  return value->type == SQLITE_NULL ? RELATION_NULL : 1U << (value_compare(value, other) + 1);
}

/* The test's value. Of a list it is the first that is not below `least`, or else the last. */
static inline const struct value *scan_test_value(const struct scan_test *test,
                                                  const struct value *least) {
  if (!test->list)
    return &test->value;
  const struct value *first = test->list;
  for (size_t count = test->list_count; count > 1; count -= count / 2)
    first += relation_of(least, &first[count / 2 - 1]) == RELATION_ABOVE ? count / 2 : 0;
  return first;
}

static inline bool scan_test_passes(const struct scan_test *test, const struct value *value) {
  return test->relations & relation_of(value, scan_test_value(test, value)) ||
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
    const struct value *value = scan_test_value(test, low);
    unsigned lowest = low->type == SQLITE_NULL ? RELATION_BELOW : relation_of(low, value);
    unsigned highest = high->type == SQLITE_NULL ? RELATION_ABOVE : relation_of(high, value);
    possible |= (2 * highest - lowest) & RELATION_ANY; /* these two and any between */
  }
  return test->relations & possible;
}

#endif
