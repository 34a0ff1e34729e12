#include "table/kept_column.h"

#include "table/encoding.h"

#include <stdlib.h>

static void destroy_part(struct cache_item *item) {
  buffer_free(&((struct kept_part *)item)->encoded);
  free(item);
}

struct kept_part *kept_part_create(struct hash key, bool is_private,
                                   struct chunk_builder *builder) {
  struct kept_part *part = calloc(1, sizeof *part);
  struct chunk chunk;
  if (!part || chunk_builder_finish(builder, &chunk) != SQLITE_OK) {
    free(part);
    return NULL;
  }
  part->rows = chunk.rows;
  part->is_private = is_private;
  chunk_summarize(&chunk, &part->summary);
  /* Such bounds would point into the chunk. */
  if (value_has_bytes(&part->summary.low) || value_has_bytes(&part->summary.high))
    part->summary.low = part->summary.high = value_null();
  chunk_encode(&chunk, &part->encoded);
  chunk_free(&chunk);
  if (part->encoded.failed) {
    destroy_part(&part->item);
    return NULL;
  }
  part->item = (struct cache_item){
      .key = key, .bytes = sizeof *part + part->encoded.capacity, .destroy = destroy_part};
  (is_private ? cache_keep_private : cache_keep)(&part->item);
  return part;
}

struct kept_column {
  struct source source;
  struct kept_part *const *parts;
};

static const struct kept_part *part_of(struct source *source, int part) {
  return ((struct kept_column *)source)->parts[part];
}

static int summarize(struct source *source, int part, int column, struct chunk_summary *summary,
                     struct error *error) {
  (void)column, (void)error;
  *summary = part_of(source, part)->summary;
  return SQLITE_OK;
}

struct fetched_part {
  struct fetched fetched;
  const struct kept_part *part;
};

/* The chunk may outlive the part, and so gets its own copy of the bytes. */
static int decode(struct fetched *fetched, struct chunk *chunk, struct error *error) {
  const struct kept_part *part = ((struct fetched_part *)fetched)->part;
  unsigned char *bytes = malloc(part->encoded.length);
  if (!bytes)
    return error_no_memory(error);
  memcpy(bytes, part->encoded.bytes, part->encoded.length);
  struct encoded encoded;
  int status = encoded_open(bytes, part->encoded.length, part->rows, &encoded);
  if (status == SQLITE_OK)
    status = encoded_decode(&encoded, chunk);
  chunk->bytes = bytes;
  return status == SQLITE_OK ? status : error_no_memory(error);
}

static int fetch(struct source *source, int part, int column, struct fetched **fetched,
                 struct error *error) {
  (void)column;
  struct fetched_part *own = malloc(sizeof *own);
  if (!own)
    return error_no_memory(error);
  *own = (struct fetched_part){{decode, fetched_free_plain}, part_of(source, part)};
  *fetched = &own->fetched;
  return SQLITE_OK;
}

static void leave_to_arena(struct source *source) {
  (void)source;
}

struct source *kept_column_source(struct arena *arena, struct connection *connection,
                                  struct kept_part *const *parts, const bool *fresh, int count) {
  static const struct source_methods methods = {
      .summarize = summarize, .fetch = fetch, .destroy = leave_to_arena};
  struct part *listed = arena_array(arena, (size_t)count, sizeof *listed);
  struct kept_column *column = ARENA_NEW(arena, struct kept_column);
  *column = (struct kept_column){{.methods = &methods,
                                  .connection = connection,
                                  .references = 1,
                                  .column_count = 1,
                                  .part_count = count,
                                  .parts = listed},
                                 parts};
  for (int i = 0; i < count; i++) {
    listed[i] =
        (struct part){.rows = parts[i]->rows, .identity = parts[i]->item.key, .fresh = fresh[i]};
    column->source.rows += parts[i]->rows;
    column->source.transient |= parts[i]->is_private;
  }
  arena_defer(arena, source_release, &column->source);
  return &column->source;
}
