/* A column's distinct values by sorting all its rows, which suits text that ascends, as times do.
 */
#ifndef SIEVE_COLUMN_SORTED_COLUMN_H
#define SIEVE_COLUMN_SORTED_COLUMN_H

#include "column/source.h"

/* Whether, by the summaries, most rows hold nearly unique text in parts that hardly overlap. */
bool column_ascends(struct source *source, int column);

struct sorted_column {
  struct value *values; /* in order, from NULL; from malloc, and the caller's after a success */
  uint32_t count;
  void **blocks; /* what they point into */
  int block_count;
};

/* For fewer than 2^32 rows. The bytes are to be freed after a failure too. */
MUST_USE int sorted_column_read(struct source *source, int column, const struct piece *pieces,
                                int count, struct sorted_column *sorted, struct error *error);
void sorted_column_free_bytes(struct sorted_column *sorted);

#endif
