/* What column/ has worked out about one source, so that asking again costs nothing. */
#ifndef SIEVE_COLUMN_SOURCE_STATE_H
#define SIEVE_COLUMN_SOURCE_STATE_H

#include "base/arena.h"
#include "column/cache.h"
#include "column/source.h"

struct cached_chunk {
  struct cache_item item;
  struct chunk chunk;
};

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

/* A part's chunk, for the caller to release: from the host cache, or NULL; taken over into the
 * cache, or NULL if memory runs out; and from the cache or else into it. */
struct cached_chunk *source_find_chunk(const struct source *source, int part, int column);
struct cached_chunk *source_keep_chunk(const struct source *source, int part, int column,
                                       struct chunk *chunk);
MUST_USE int source_load_chunk(struct source *source, int part, int column,
                               struct cached_chunk **result, struct error *error);

/* fetched_decode() without chunk_unpack(). `rows` may be ANY_ROWS. */
#define ANY_ROWS UINT32_MAX
MUST_USE int fetched_decode_packed(struct fetched *fetched, uint32_t rows, struct chunk *chunk,
                                   struct error *error);

#endif
