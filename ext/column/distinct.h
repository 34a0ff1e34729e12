/* The distinct values of a chunk, and which of them each row holds. */
#ifndef SIEVE_COLUMN_DISTINCT_H
#define SIEVE_COLUMN_DISTINCT_H

#include "column/chunk.h"
#include "column/value_set.h"

/* Row i is distinct_value(numbers[i]). Values may repeat, and only those marked as used count. */
struct distinct {
  const uint32_t *numbers;
  uint32_t count; /* the last number stands for NULL */
  uint8_t *used;

  const struct chunk *chunk; /* this one and the rest are private */
  const struct value *values;
  int64_t least; /* without `values`, number n is the chunk's word least + n */
  uint32_t *own_numbers;
  struct value_set set;
};

/* Reads no text where the chunk has a dictionary of its own. The chunk must outlive the result,
 * which is to be freed after a failure too. Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int distinct_find(const struct chunk *chunk, struct distinct *distinct);
struct value distinct_value(const struct distinct *distinct, uint32_t number);
void distinct_free(struct distinct *distinct);

#endif
