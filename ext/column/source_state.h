/* What column/ has worked out about one source, so that asking again costs nothing. */
#ifndef SIEVE_COLUMN_SOURCE_STATE_H
#define SIEVE_COLUMN_SOURCE_STATE_H

#include "base/arena.h"
#include "column/source.h"

struct column_state {
  struct cached_chunk *recent; /* held for source_value() */
  int recent_part;
  struct opened_layout *layouts;
};

/* A result of batch_divide(). */
struct division {
  struct division *next;
  struct source *source;
  int64_t most_rows;
  struct batch *batches;
  int count;
};

struct source_state {
  struct arena arena;           /* holds whatever lives as long as the source */
  int64_t *first_rows;          /* of each part, and then the number of rows */
  struct column_state *columns; /* from the rowid's, at index -1 */
  struct division *divisions;
  struct hash identity; /* of all parts; that of a transient source is like no other */
};

/* Makes sure of source->state. */
MUST_USE int source_prepare(struct source *source, struct error *error);

/* The part that holds a row of a prepared source. */
int source_part_of_row(const struct source *source, int64_t row);

static inline struct piece source_whole_part(const struct source *source, int part) {
  return (struct piece){part, 0, source->parts[part].rows};
}

struct hash piece_identity(const struct source *source, struct piece piece);

/* Calls `work` with the chunk of each piece, in any order and on any thread. This thread fetches
 * and polls for interrupts while all cores decode. */
MUST_USE int source_visit(struct source *source, int column, const struct piece *pieces, int count,
                          int (*work)(void *context, int index, const struct chunk *chunk,
                                      struct error *error),
                          void *context, struct error *error);

/* The same for whole parts, in order, where only their values matter: a chunk may have any length,
 * and hold values that no row does. */
MUST_USE int source_visit_values(struct source *source, int column, const struct piece *pieces,
                                 int count,
                                 int (*work)(void *context, int index, const struct chunk *chunk,
                                             struct error *error),
                                 void *context, struct error *error);

#endif
