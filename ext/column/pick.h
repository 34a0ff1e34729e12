/* The values of chosen rows of a column, on all cores. */
#ifndef SIEVE_COLUMN_PICK_H
#define SIEVE_COLUMN_PICK_H

#include "base/buffer.h"
#include "column/source.h"

/* So many words, `stride` apart. Each is a row's number plus one, or 0 for NULL. */
struct chosen_rows {
  const uint64_t *words;
  size_t stride;
  uint32_t count;
};

/* What the values point into. A zeroed struct holds nothing. */
struct picked_bytes {
  struct buffer *buffers;
  int count;
};

/* Sets a value for each row. It replaces `bytes`, which are to be freed after a failure too. */
MUST_USE int source_pick(struct source *source, int column, struct chosen_rows rows,
                         struct value *values, struct picked_bytes *bytes, struct error *error);
void picked_bytes_free(void *bytes);

#endif
