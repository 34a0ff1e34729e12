#include "column/visit.h"

#include "base/parallel.h"
#include "column/source_state.h"

#include <stdlib.h>

struct tour {
  struct source *source;
  int column;
  struct visitor visitor;
  struct visit *visits;
};

struct visit {
  const struct tour *tour;
  struct piece piece;       /* without rows once it has been visited */
  const struct chunk *held; /* or else one of the next two */
  struct cached_chunk *cached;
  struct fetched *fetched;
  bool any_length;
};

static bool keeps_chunks(enum need need) {
  return need == NEED_KEPT || need == NEED_FEW;
}

static struct chunk slice(struct chunk chunk, struct piece piece) {
  chunk.rows = piece.rows;
  chunk.nulls = chunk.nulls ? chunk.nulls + piece.first : NULL;
  if (chunk.kind == CHUNK_VALUES)
    chunk.values += piece.first;
  else if (chunk.kind == CHUNK_CODED)
    chunk.codes += piece.first;
  else if (chunk.kind == CHUNK_REAL)
    chunk.reals += piece.first;
  else
    chunk.integers += piece.first;
  return chunk;
}

static int work_on(const struct visit *visit, struct chunk *chunk, struct error *error) {
  const struct tour *tour = visit->tour;
  return tour->visitor.work(tour->visitor.context, (int)(visit - tour->visits), chunk, error);
}

/* Frees the chunk, which may be packed. */
static int work_on_own(const struct visit *visit, struct chunk *chunk, struct error *error) {
  enum need need = visit->tour->visitor.need;
  int status = SQLITE_OK;
  if (need == NEED_VALUES && chunk->kind == CHUNK_CODED && chunk->packed.count > 0 &&
      chunk_has_few_values(chunk->value_count, chunk->rows)) {
    struct chunk values = {CHUNK_VALUES, chunk->value_count, .values = chunk->values};
    status = work_on(visit, &values, error);
  } else if (need != NEED_PACKED && chunk_unpack(chunk) != SQLITE_OK) {
    status = error_no_memory(error);
  } else if (chunk->rows > 0) {
    status = work_on(visit, chunk, error);
  }
  if (keeps_chunks(need) && status == SQLITE_OK)
    cache_release(
        source_keep_chunk(visit->tour->source, visit->piece.part, visit->tour->column, chunk));
  chunk_free(chunk);
  return status;
}

static int poll_interrupt(const struct tour *tour, struct error *error) {
  return connection_interrupted(tour->source->connection)
             ? error_set(error, SQLITE_INTERRUPT, "interrupted")
             : SQLITE_OK;
}

static bool is_whole(const struct visit *visit) {
  return visit->piece.rows == visit->tour->source->parts[visit->piece.part].rows;
}

static int read_and_visit(void *context, int64_t index, int worker, struct error *error) {
  const struct tour *tour = context;
  struct visit *visit = &tour->visits[index];
  if (worker == 0 && poll_interrupt(tour, error) != SQLITE_OK)
    return error->code;
  struct chunk chunk;
  if (visit->held || visit->cached || visit->piece.rows == 0 || !is_whole(visit) ||
      !tour->source->methods->read_shared(tour->source, visit->piece.part, tour->column, worker,
                                          &chunk))
    return SQLITE_OK;
  visit->piece.rows = 0;
  return work_on_own(visit, &chunk, error);
}

/* The rest of a part that is cut into pieces will be asked for soon, so it is kept decoded. */
static int fetch(struct visit *visit, struct error *error) {
  struct source *source = visit->tour->source;
  int part = visit->piece.part, column = visit->tour->column;
  if (visit->held || visit->cached)
    return SQLITE_OK;
  if (visit->tour->visitor.need == NEED_VALUES && source->methods->fetch_values) {
    int status = source->methods->fetch_values(source, part, column, &visit->fetched, error);
    visit->any_length = visit->fetched;
    if (status != SQLITE_OK || visit->fetched)
      return status;
  }
  return is_whole(visit) ? source->methods->fetch(source, part, column, &visit->fetched, error)
                         : source_load_chunk(source, part, column, &visit->cached, error);
}

static int visit_fetched(void *argument, struct error *error) {
  struct visit *visit = argument;
  const struct chunk *whole = visit->cached ? &visit->cached->chunk : visit->held;
  struct chunk chunk;
  if (whole) {
    chunk = slice(*whole, visit->piece);
    int status = work_on(visit, &chunk, error);
    cache_release(visit->cached);
    visit->cached = NULL;
    return status;
  }
  assert(visit->fetched); /* a visit has its chunk, or what decodes to it */
  int status = fetched_decode_packed(
      visit->fetched, visit->any_length ? ANY_ROWS : visit->piece.rows, &chunk, error);
  return status == SQLITE_OK ? work_on_own(visit, &chunk, error) : status;
}

static int fetch_and_visit(struct tour *tour, int count, struct error *error) {
  int left = 0;
  for (int i = 0; i < count; i++)
    left += tour->visits[i].piece.rows > 0 &&
            (!tour->visits[i].cached || tour->visitor.need != NEED_FEW);
  struct tasks *tasks = left > 1 ? tasks_open(2 * parallel_width()) : NULL;
  int status = tasks || left <= 1 ? SQLITE_OK : error_no_memory(error);
  for (int i = 0; i < count && status == SQLITE_OK; i++) {
    struct visit *visit = &tour->visits[i];
    if (visit->piece.rows == 0)
      continue;
    status = i > 0 && left > 0 ? poll_interrupt(tour, error) : SQLITE_OK;
    if (status == SQLITE_OK && (status = fetch(visit, error)) == SQLITE_OK)
      status =
          tasks ? tasks_submit(tasks, visit_fetched, visit, error) : visit_fetched(visit, error);
  }
  if (tasks && status == SQLITE_OK)
    status = tasks_wait(tasks, error);
  tasks_close(tasks);
  return status;
}

int source_visit(struct source *source, int column, const struct piece *pieces, int count,
                 struct visitor visitor, struct error *error) {
  struct tour tour = {source, column, visitor, calloc((size_t)count + 1, sizeof *tour.visits)};
  if (!tour.visits)
    return error_no_memory(error);
  int unread = 0, status = SQLITE_OK;
  for (int i = 0; i < count; i++) {
    const struct chunk *held =
        pieces[i].rows > 0 ? source_held_chunk(source, pieces[i].part, column) : NULL;
    tour.visits[i] = (struct visit){&tour, pieces[i], .held = held};
    if (keeps_chunks(visitor.need) && !held)
      tour.visits[i].cached = source_find_chunk(source, pieces[i].part, column);
    unread += pieces[i].rows > 0 && !held && !tour.visits[i].cached;
  }
  if (source->methods->share && unread > 1 &&
      (status = source->methods->share(source, parallel_width(), error)) == SQLITE_OK)
    status = parallel_for(count, read_and_visit, &tour, error);
  if (status == SQLITE_OK)
    status = fetch_and_visit(&tour, count, error);
  for (int i = 0; i < count; i++)
    cache_release(tour.visits[i].cached);
  free(tour.visits);
  return status;
}
