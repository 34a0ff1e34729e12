/* A column that was computed and not stored: encoded chunks in the host cache, and a source over a
 * list of them. So it is laid out, loaded and kept on the device as any other. */
#ifndef SIEVE_TABLE_KEPT_COLUMN_H
#define SIEVE_TABLE_KEPT_COLUMN_H

#include "base/arena.h"
#include "base/buffer.h"
#include "column/cache.h"
#include "column/source.h"

struct kept_part {
  struct cache_item item;
  uint32_t rows;
  bool is_private; /* its key does not fix its values, so no other query finds it */
  struct chunk_summary summary;
  struct buffer encoded;
};

/* Empties the builder, which has rows, into a part that the caller passes to cache_release(). NULL
 * if memory runs out. Any thread may call it. */
struct kept_part *kept_part_create(struct hash key, bool is_private, struct chunk_builder *builder);

/* A source with one column, which lasts as long as the arena. The parts must too. `fresh` tells
 * of each whether the next write is likely to change it. */
struct source *kept_column_source(struct arena *arena, struct connection *connection,
                                  struct kept_part *const *parts, const bool *fresh, int count);

#endif
