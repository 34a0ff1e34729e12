/* Prefix sums, and lists of the rows that pass a test. */
#ifndef SIEVE_SHEET_SELECTION_H
#define SIEVE_SHEET_SELECTION_H

#include "sheet/field.h"

struct selection {
  struct device_buffer *list;   /* 4 bytes for each, in order, and then the number of all rows */
  struct device_buffer *before; /* 8 bytes for each of the site's ranges, and for one more */
  int64_t count;
};

/* Those whose word is from `low` to `high`. With `lists_words`, the list has that in place of the
 * row's number. */
struct selection selection_create(struct site *site, struct words words, int64_t rows, uint64_t low,
                                  uint64_t high, bool lists_words);
void selection_free(struct site *site, struct selection selection);

/* Replaces each of so many 8-byte numbers by the sum of those before it. */
void sums_before(struct site *site, struct device_buffer *numbers, int64_t count);

#endif
