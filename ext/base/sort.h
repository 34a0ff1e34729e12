/* Sorting rows of 64-bit words. */
#ifndef SIEVE_BASE_SORT_H
#define SIEVE_BASE_SORT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Orders rows of `width` words by their first `key_words`. False when memory runs out. */
MUST_USE bool sort_word_rows(uint64_t *words, size_t rows, size_t width, size_t key_words);

#endif
