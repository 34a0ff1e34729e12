/* What store/ has worked out about one source, so that asking again costs nothing. */
#ifndef SIEVE_STORE_SOURCE_STATE_H
#define SIEVE_STORE_SOURCE_STATE_H

#include "base/arena.h"
#include "store/source.h"

struct column_state {
  struct cached_chunk *recent; /* held for source_value() */
  int recent_part;
};

struct source_state {
  struct arena arena;           /* holds whatever lives as long as the source */
  int64_t *first_rows;          /* of each part, and then the number of rows */
  struct column_state *columns; /* from the rowid's, at index -1 */
};

/* Makes sure of source->state. */
MUST_USE int source_prepare(struct source *source, struct error *error);

/* The part that holds a row of a prepared source. */
int source_part_of_row(const struct source *source, int64_t row);

#endif
