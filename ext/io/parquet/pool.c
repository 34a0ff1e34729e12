#include "io/parquet/pool.h"

#include "io/parquet/column.h"

#include <stdlib.h>
#include <unistd.h>

/* Runs are sized from the footer, which cannot tell how far shared prefixes or JSON will expand.
 * This is where that stops, unless chunk_bytes is larger. */
#define RUN_BYTES_LIMIT ((int64_t)2 << 30)

struct stream {
  struct stream *next;
  struct page_input input;
  struct parquet_column *column;
  int group;
  int64_t row;
};

struct parquet_pool {
  struct page_budget budget;
  size_t room;
  int shelf_count;
  pthread_mutex_t mutex; /* guards the rest */
  struct read_costs costs;
  struct stream *shelves[];
};

struct parquet_pool *parquet_pool_create(int shelf_count, struct read_limits limits) {
  struct parquet_pool *pool =
      calloc(1, sizeof *pool + (size_t)shelf_count * sizeof(struct stream *));
  if (!pool)
    return NULL;
  page_budget_init(&pool->budget, limits.pass_bytes);
  pool->room =
      (size_t)(limits.chunk_bytes > RUN_BYTES_LIMIT ? limits.chunk_bytes : RUN_BYTES_LIMIT);
  pool->shelf_count = shelf_count;
  pthread_mutex_init(&pool->mutex, NULL);
  return pool;
}

static void close_first(struct stream **link) {
  struct stream *stream = *link;
  *link = stream->next;
  parquet_column_close(stream->column);
  free(stream);
}

struct read_costs parquet_pool_drain(struct parquet_pool *pool) {
  pthread_mutex_lock(&pool->mutex);
  for (int i = 0; i < pool->shelf_count; i++)
    while (pool->shelves[i])
      close_first(&pool->shelves[i]);
  struct read_costs costs = pool->costs;
  pool->costs = (struct read_costs){0};
  pthread_mutex_unlock(&pool->mutex);
  return costs;
}

void parquet_pool_destroy(void *pointer) {
  struct parquet_pool *pool = pointer;
  parquet_pool_drain(pool);
  pthread_mutex_destroy(&pool->mutex);
  page_budget_destroy(&pool->budget);
  free(pool);
}

/* Takes the stream that is nearest before the run. Where there is none, a new one will take the
 * place of the others, so a shelf holds no more streams than there are threads. */
static struct stream *take_stream(struct parquet_pool *pool, int shelf, struct parquet_run run) {
  pthread_mutex_lock(&pool->mutex);
  struct stream **best = NULL, *taken = NULL;
  for (struct stream **link = &pool->shelves[shelf]; *link; link = &(*link)->next) {
    const struct stream *stream = *link;
    if (stream->input.file == run.file && stream->group == run.group && stream->row <= run.first &&
        (!best || stream->row > (*best)->row))
      best = link;
  }
  if (best) {
    taken = *best;
    *best = taken->next;
  } else if (pool->shelves[shelf]) {
    close_first(&pool->shelves[shelf]);
  }
  pthread_mutex_unlock(&pool->mutex);
  return taken;
}

static struct stream *open_stream(struct parquet_pool *pool, struct parquet_run run, int column) {
  struct stream *stream = malloc(sizeof *stream);
  if (!stream)
    return NULL;
  *stream = (struct stream){.input = {run.file, .budget = &pool->budget}, .group = run.group};
  stream->column = parquet_column_open(&stream->input, run.group, column);
  if (stream->column)
    parquet_column_prefer_codes(stream->column);
  else
    close_first(&stream);
  return stream;
}

static void return_stream(struct parquet_pool *pool, int shelf, struct stream *stream, bool keep) {
  pthread_mutex_lock(&pool->mutex);
  read_costs_add(&pool->costs, &stream->input.costs);
  stream->input.costs = (struct read_costs){0};
  stream->next = pool->shelves[shelf];
  pool->shelves[shelf] = stream;
  if (!keep)
    close_first(&pool->shelves[shelf]);
  pthread_mutex_unlock(&pool->mutex);
}

static int read_run(struct parquet_pool *pool, struct stream *stream, struct parquet_run run,
                    struct chunk *chunk, struct error *error) {
  int status = SQLITE_OK;
  page_budget_enter(&pool->budget);
  if (stream->row < run.first)
    status = parquet_column_skip(stream->column, run.first - stream->row, error);
  if (status == SQLITE_OK)
    status = run.rows > 0 ? parquet_column_read(stream->column, run.rows, pool->room, chunk, error)
                          : parquet_column_read_dictionary(stream->column, chunk, error);
  if (page_budget_is_tight(&pool->budget))
    parquet_column_rest(stream->column);
  page_budget_leave(&pool->budget);
  stream->row = run.first + run.rows;
  stream->input.costs.decoded_rows += run.rows;
  return status;
}

int parquet_pool_read(struct parquet_pool *pool, int shelf, struct parquet_run run, int column,
                      struct chunk *chunk, struct error *error) {
  struct stream *stream = take_stream(pool, shelf, run);
  if (!stream && !(stream = open_stream(pool, run, column)))
    return error_no_memory(error);
  int status = parquet_file_descriptor(run.file, &stream->input.descriptor, error);
  if (status == SQLITE_OK) {
    status = read_run(pool, stream, run, chunk, error);
    if (parquet_file_verify(run.file, stream->input.descriptor, error) != SQLITE_OK)
      status = error->code;
    close(stream->input.descriptor);
  }
  if (status == SQLITE_OK && chunk->rows < run.rows)
    status = error_set(error, SQLITE_TOOBIG,
                       "column '%s' of '%s' expands to over %zu bytes within row group %d; lower "
                       "chunk_bytes, or use sieve_import",
                       run.file->columns[column].name, run.file->path, pool->room, run.group);
  return_stream(pool, shelf, stream,
                status == SQLITE_OK && stream->row < run.file->groups[run.group].rows);
  return status;
}
