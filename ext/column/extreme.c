#include "column/extreme.h"

#include "base/buffer.h"
#include "column/source_state.h"
#include "column/visit.h"

#include <pthread.h>

struct search {
  struct source *source;
  int direction; /* 1 for the greatest, -1 for the least */
  struct piece *pieces;
  pthread_mutex_t mutex; /* guards the next two */
  struct value best;
  struct buffer bytes;
};

static bool beats(const struct search *search, const struct value *a, const struct value *b) {
  return a->type != SQLITE_NULL &&
         (b->type == SQLITE_NULL || value_compare(a, b) == search->direction);
}

static int search_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  struct search *search = context;
  const uint64_t *dead = search->source->parts[search->pieces[index].part].dead;
  struct value best = value_null();
  for (uint32_t row = 0; row < chunk->rows; row++) {
    struct value value = chunk_value(chunk, row);
    if (!(dead && dead[row / 64] >> row % 64 & 1) && value_has_bytes(&value) &&
        beats(search, &value, &best))
      best = value;
  }
  pthread_mutex_lock(&search->mutex);
  if (!search->bytes.failed && beats(search, &best, &search->best)) {
    search->bytes.length = 0;
    buffer_append(&search->bytes, best.bytes, best.length);
    search->best = best;
    search->best.bytes = search->bytes.bytes;
  }
  bool failed = search->bytes.failed;
  pthread_mutex_unlock(&search->mutex);
  return failed ? error_no_memory(error) : SQLITE_OK;
}

static void search_pieces(struct arena *arena, struct search *search, int column, int count) {
  arena_check(arena, source_visit(search->source, column, search->pieces, count,
                                  (struct visitor){NEED_ROWS, search_chunk, search}, arena->error));
}

static void end_search(void *search) {
  buffer_free(&((struct search *)search)->bytes);
}

/* The part with the best bound goes first. Its value then rules out most of the others. */
bool column_extreme(struct arena *arena, struct source *source, int column, bool greatest,
                    struct value *extreme) {
  struct search *search = ARENA_NEW(arena, struct search);
  *search =
      (struct search){source, greatest ? 1 : -1,
                      arena_array(arena, (size_t)source->part_count + 1, sizeof(struct piece)),
                      PTHREAD_MUTEX_INITIALIZER, .best = value_null()};
  arena_defer(arena, end_search, search);
  struct value *bounds = arena_array(arena, (size_t)source->part_count, sizeof *bounds);
  int first = -1, count = 0;
  for (int part = 0; part < source->part_count; part++) {
    struct chunk_summary summary = {.low = value_null(), .high = value_null()};
    if (source->parts[part].rows > 0)
      arena_check(arena, source->methods->summarize(source, part, column, &summary, arena->error));
    if (summary.types & (1U << SQLITE_INTEGER | 1U << SQLITE_FLOAT))
      return false;
    bounds[part] = greatest ? summary.high : summary.low;
    if (summary.types & ~(1U << SQLITE_NULL) &&
        (first < 0 || beats(search, &bounds[part], &bounds[first])))
      first = part;
  }
  if (first >= 0) {
    search->pieces[0] = source_whole_part(source, first);
    search_pieces(arena, search, column, 1);
  }
  for (int part = 0; part < source->part_count && first >= 0; part++)
    if (part != first && source->parts[part].rows > 0 &&
        (bounds[part].type == SQLITE_NULL || beats(search, &bounds[part], &search->best)))
      search->pieces[count++] = source_whole_part(source, part);
  search_pieces(arena, search, column, count);
  *extreme = search->best;
  return true;
}
