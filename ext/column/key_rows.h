/* Where each value of an ascending key lies: a word for each 32 codes from the layout's `low`, and
 * one more code. Its low half has a bit for each code that a row has, and its high half counts the
 * rows before those. key_row() of kernels/lib/values.cl reads it. */
#ifndef SIEVE_COLUMN_KEY_ROWS_H
#define SIEVE_COLUMN_KEY_ROWS_H

#include "column/layout.h"

static inline size_t key_rows_count(const struct layout *layout) {
  return (size_t)(layout->high - layout->low + 1) / 32 + 1;
}

/* For a column that has UNIQUENESS_ASCENDING. It reads on all cores. */
MUST_USE int key_rows_fill(struct source *source, const struct layout *layout, uint64_t *words,
                           struct error *error);

#endif
