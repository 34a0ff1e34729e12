/* Sorting rows of 64-bit words, on all cores. */
#ifndef SIEVE_BASE_SORT_H
#define SIEVE_BASE_SORT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct word_rows {
  uint64_t *words;
  size_t count;
  size_t width;     /* words in a row */
  size_t key_words; /* those at its start by which it is ordered */
};

/* Brings at least the first `wanted` rows into their places. Rows that tie keep their order. False
 * when memory runs out. */
MUST_USE bool sort_word_rows(struct word_rows rows, size_t wanted);

/* The same, given as much room again to work in. */
MUST_USE bool sort_word_rows_with(struct word_rows rows, size_t wanted, uint64_t *spare);

#endif
