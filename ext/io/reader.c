#include "io/reader.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>

struct read_limits read_limits_of(const struct connection *connection) {
  return (struct read_limits){connection->chunk_bytes, connection->pass_bytes};
}

void read_costs_add(struct read_costs *total, const struct read_costs *more) {
  total->read_seconds += more->read_seconds;
  total->decompress_seconds += more->decompress_seconds;
  total->decode_seconds += more->decode_seconds;
  total->read_bytes += more->read_bytes;
  total->decompressed_bytes += more->decompressed_bytes;
  total->decoded_rows += more->decoded_rows;
}

static int report_steps(const struct read_costs *costs, int first, const char *place,
                        const char *name, struct report *report) {
  const struct report_step steps[] = {
      {"read", .seconds = costs->read_seconds, .rows = -1, .bytes = costs->read_bytes},
      {"decompress", .seconds = costs->decompress_seconds, .rows = -1,
       .bytes = costs->decompressed_bytes},
      {"decode", .seconds = costs->decode_seconds, .rows = costs->decoded_rows, .bytes = -1}};
  for (int i = first; i < COUNT_OF(steps); i++) {
    struct report_step *step = report_add(report, steps[i].operation, place, "%s", name);
    if (!step)
      return SQLITE_NOMEM;
    step->seconds = steps[i].seconds;
    step->rows = steps[i].rows;
    step->bytes = steps[i].bytes;
  }
  return SQLITE_OK;
}

int read_costs_report(const struct read_costs *costs, const char *name, struct report *report) {
  return report_steps(costs, 0, "host", name, report);
}

int read_costs_report_kernels(const struct read_costs *costs, bool is_gpu, const char *name,
                              struct report *report) {
  return report_steps(costs, 1, is_gpu ? "gpu" : "cpu", name, report);
}

/* glibc gives the heap's free end back to the system once it is twice the largest block ever freed,
 * up to 32 MB. A set of chunks or a page with its values passes that, so each would be faulted in
 * anew, which takes a third of the time. Freeing one larger block, never touched, prevents it. */
static void free_large_block(void) {
  enum {
    LARGE_BYTES = 31 << 20
  };
  void *volatile block = malloc(LARGE_BYTES);
  free(block);
}

void reader_recycle_memory(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, free_large_block);
}

static int pull(struct reader *reader, struct error *error) {
  return reader->methods->pull ? reader->methods->pull(reader, error) : SQLITE_OK;
}

static void clear_chunks(struct chunk *chunks, int count) {
  for (int i = 0; i < count; i++)
    chunk_free(&chunks[i]);
}

int reader_next(struct reader *reader, struct connection *connection, struct chunk *chunks,
                struct error *error) {
  if (connection_interrupted(connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  int status = pull(reader, error);
  if (status == SQLITE_OK)
    status = reader->methods->next(reader, chunks, error);
  if (status != SQLITE_OK)
    clear_chunks(chunks, reader->column_count);
  return status;
}

void reader_close(struct reader *reader) {
  if (reader)
    reader->methods->close(reader);
}

/* A set is large, so a thread for each costs nothing, and joining it is all the synchronization. */
struct ahead {
  struct reader base;
  struct reader *inner;
  pthread_t thread;
  bool running, pulled;
  int status;
  struct error error;
  struct chunk chunks[];
};

static void *prepare_set(void *context) {
  struct ahead *ahead = context;
  ahead->status = ahead->inner->methods->next(ahead->inner, ahead->chunks, &ahead->error);
  return NULL;
}

static int ahead_next(struct reader *reader, struct chunk *chunks, struct error *error) {
  struct ahead *ahead = (struct ahead *)reader;
  if (ahead->running)
    pthread_join(ahead->thread, NULL);
  else if (ahead->pulled || (ahead->status = pull(ahead->inner, &ahead->error)) == SQLITE_OK)
    prepare_set(ahead);
  size_t bytes = (size_t)reader->column_count * sizeof *chunks;
  memcpy(chunks, ahead->chunks, bytes);
  memset(ahead->chunks, 0, bytes);
  reader->progress = ahead->inner->progress;
  reader->costs = ahead->inner->costs;
  ahead->pulled = ahead->status == SQLITE_OK && chunks[0].rows > 0;
  int status = ahead->pulled ? pull(ahead->inner, &ahead->error) : ahead->status;
  if (status != SQLITE_OK)
    *error = ahead->error;
  ahead->running =
      status == SQLITE_OK && ahead->pulled && thread_start(&ahead->thread, prepare_set, ahead);
  return status;
}

static void ahead_close(struct reader *reader) {
  struct ahead *ahead = (struct ahead *)reader;
  if (ahead->running)
    pthread_join(ahead->thread, NULL);
  clear_chunks(ahead->chunks, reader->column_count);
  reader_close(ahead->inner);
  free(ahead);
}

int reader_run_ahead(struct reader **reader, struct error *error) {
  static const struct reader_methods methods = {ahead_next, .close = ahead_close};
  reader_recycle_memory();
  struct reader *inner = *reader;
  struct ahead *ahead =
      calloc(1, sizeof *ahead + (size_t)inner->column_count * sizeof(struct chunk));
  if (!ahead)
    return error_no_memory(error);
  ahead->base = *inner;
  ahead->base.methods = &methods;
  ahead->inner = inner;
  *reader = &ahead->base;
  return SQLITE_OK;
}
