/* Any bytes as a Parquet file. They must give the same values under any limits, or an error that
 * names the file. The target parquet_device requires the same codes from a device's kernels. */
#include "fuzz.h"

#include "base/hash.h"
#include "exec/resident.h"
#include "io/parquet/reader.h"
#include "io/parquet/source.h"
#include "io/parquet/statistics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME "fuzz.parquet"

enum {
  MOST_ENTRIES = 20000, /* a few bytes can stand for billions, which would only take time */
  SMALL_LIMIT = 20000,
  MOST_SEED_BYTES = 1 << 16
};

static sqlite3 *database(void) {
  static sqlite3 *db;
  if (!db)
    fuzz_require(sqlite3_open(":memory:", &db) == SQLITE_OK);
  return db;
}

static struct hash add_value(struct hash hash, struct value value) {
  hash = hash_extend(hash, &value.type, sizeof value.type);
  if (value_has_bytes(&value))
    return hash_extend(hash, value.length > 0 ? (const void *)value.bytes : "", value.length);
  return value_is_number(&value) ? hash_extend(hash, &value.integer, sizeof value.integer) : hash;
}

static void add_set(struct chunk *chunks, int count, int64_t limit, struct hash *hash) {
  size_t bytes = 0;
  for (int i = 0; i < count; i++) {
    fuzz_require(chunks[i].rows == chunks->rows);
    bytes += chunk_memory(&chunks[i]);
  }
  fuzz_require(chunks->rows == 1 || bytes <= (size_t)limit / 2);
  for (uint32_t row = 0; row < chunks->rows; row++)
    for (int i = 0; i < count; i++)
      *hash = add_value(*hash, chunk_value(&chunks[i], row));
}

/* The hash of all the values, or zeros after an error. */
static struct hash read_all(struct read_limits limits) {
  struct error error;
  struct reader *reader;
  fuzz_require(parquet_reader_open(&(struct connection){.db = database()}, NAME, limits, &reader,
                                   &error) == SQLITE_OK);
  struct chunk *chunks = calloc((size_t)reader->column_count, sizeof *chunks);
  struct hash hash = {1, 1};
  for (bool more = true; more;) {
    int status = reader->methods->next(reader, chunks, &error);
    more = status == SQLITE_OK && chunks->rows > 0;
    if (more)
      add_set(chunks, reader->column_count, limits.chunk_bytes, &hash);
    if (status != SQLITE_OK) {
      fuzz_require(status == SQLITE_NOMEM || strstr(error.message, NAME));
      hash = (struct hash){0};
    }
    for (int i = 0; i < reader->column_count; i++)
      chunk_free(&chunks[i]);
  }
  free(chunks);
  reader_close(reader);
  return hash;
}

static void summarize_all(void *context) {
  struct parquet_file *file = context;
  for (int group = 0; group < file->group_count; group++) {
    for (int column = 0; column < file->column_count && file->groups[group].rows > 0; column++) {
      struct chunk_summary summary = parquet_summarize(&file->arena, file, group, column);
      struct page_index index = page_index_read(&file->arena, file, group, column);
      if (index.count > 0 && summary.low.type != SQLITE_NULL)
        parquet_narrow(&file->arena, file->fields[column], index, 0, 1, &summary);
      fuzz_require(summary.types != 0 && value_compare(&summary.low, &summary.high) <= 0);
    }
  }
}

static bool is_small(const struct parquet_file *file) {
  double entries = (double)file->rows;
  for (int group = 0; group < file->group_count; group++)
    for (int leaf = 0; leaf < file->groups[group].extent_count; leaf++)
      entries += (double)(uint64_t)file->groups[group].extents[leaf].entries;
  return entries <= MOST_ENTRIES;
}

static void query_in_place(void) {
  sqlite3_exec(database(),
               "SELECT sieve_config('chunk_bytes', 4000);"
               "CREATE VIRTUAL TABLE t USING sieve_parquet('" NAME "');"
               "SELECT * FROM t WHERE rowid IN (2, 30, 31, 90); SELECT * FROM t",
               NULL, NULL, NULL);
  fuzz_require(sqlite3_exec(database(), "DROP TABLE IF EXISTS t", NULL, NULL, NULL) == SQLITE_OK);
}

static void run(const uint8_t *bytes, size_t length) {
  struct error error;
  struct parquet_file *file;
  struct connection connection = {.db = database()};
  if (parquet_file_open(&connection, fuzz_file(NAME, bytes, length), &file, &error) != SQLITE_OK) {
    fuzz_require(strstr(error.message, NAME));
    return;
  }
  fuzz_require(arena_run(&file->arena, summarize_all, file, &error) == SQLITE_OK);
  bool small = is_small(file);
  parquet_file_release(file);
  if (!small)
    return;
  struct hash whole = read_all((struct read_limits){INT64_MAX, INT64_MAX});
  if (!hash_equal(whole, (struct hash){0}))
    fuzz_require(hash_equal(whole, read_all((struct read_limits){SMALL_LIMIT, 1})));
  /* A table waits for the clock to tick, so it gets only a share of the inputs. */
  if (hash_short(bytes, length) % 8 == 0)
    query_in_place();
}

static void compare_codes(struct queue *queue, struct source *source, const struct batch *batch,
                          const struct layout *layout) {
  struct error error;
  struct device_buffer *buffer = NULL;
  size_t bytes = (size_t)batch_padded_rows(batch) * layout->width;
  unsigned char *by_host = malloc(bytes), *by_device = malloc(bytes);
  int status = resident_column(queue, source, batch, layout, &buffer, &error);
  if (batch_fill(source, batch, layout, by_host, &error) == SQLITE_OK) {
    fuzz_require(status == SQLITE_OK);
    fuzz_require(queue_read(queue, buffer, 0, by_device, bytes, &error) == SQLITE_OK);
    fuzz_require(memcmp(by_host, by_device, bytes) == 0);
  }
  device_buffer_release(buffer);
  device_buffer_forget(resident_key(batch, layout));
  free(by_host);
  free(by_device);
}

/* Two batches, so that some pages lie in both. */
static void compare_columns(void *context) {
  struct arena *arena = context;
  struct connection *connection = ARENA_NEW(arena, struct connection);
  *connection = (struct connection){
      .db = database(), .device_decoding = OFFLOAD_ALWAYS, .pass_bytes = SMALL_LIMIT};
  struct parquet_dataset *dataset;
  arena_check(arena, parquet_dataset_open(connection, NAME, NULL, NULL, &dataset, arena->error));
  arena_defer(arena, parquet_dataset_release, dataset);
  if (!is_small(dataset->files[0]))
    return;
  struct source_table table = {.name = NAME};
  table.columns = parquet_dataset_columns(arena, dataset, &table.column_count);
  struct source *source;
  struct read_limits limits = {INT64_MAX, INT64_MAX};
  arena_check(arena,
              parquet_source_open(connection, &table, dataset, limits, &source, arena->error));
  arena_defer(arena, source_release, source);
  struct queue *queue;
  fuzz_require(queue_open((struct interrupt){0}, &queue, arena->error) == SQLITE_OK);
  arena_defer(arena, queue_close, queue);
  const struct batch *batches;
  const struct layout *layout;
  int count;
  arena_check(arena, batch_divide(source, source->rows / 2 + 1, &batches, &count, arena->error));
  for (int column = 0; column < table.column_count; column++) {
    int status = layout_open(source, column, FORM_NATURAL, INT32_MAX, &layout, arena->error);
    for (int i = 0; i < count && status == SQLITE_OK && layout->kind != LAYOUT_TEXT; i++)
      compare_codes(queue, source, &batches[i], layout);
  }
}

static void run_on_device(const uint8_t *bytes, size_t length) {
  struct arena arena = {0};
  struct error error;
  fuzz_file(NAME, bytes, length);
  if (arena_run(&arena, compare_columns, &arena, &error) != SQLITE_OK)
    fuzz_require(strstr(error.message, NAME) || error.code == SQLITE_TOOBIG);
  arena_clear(&arena);
}

static void seed_with(const char *codec, const char *encoding) {
  static unsigned char bytes[MOST_SEED_BYTES];
  char *sql = sqlite3_mprintf(
      "SELECT sieve_export('WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
      "WHERE i < 40) SELECT i, nullif(i %% 3, 0) * 1.5 AS r, ''word '' || (i %% 7) AS t FROM n', "
      "'" NAME "', json_object('codec', %Q, 'encoding', %Q, 'row_group_size', 25))",
      codec, encoding);
  fuzz_require(sqlite3_exec(database(), sql, NULL, NULL, NULL) == SQLITE_OK);
  sqlite3_free(sql);
  FILE *file = fopen(NAME, "rb");
  fuzz_require(file);
  fuzz_seed(bytes, fread(bytes, 1, sizeof bytes, file));
  (void)fclose(file);
}

static void seed(void) {
  seed_with("none", "plain");
  seed_with("none", "dictionary");
  seed_with("none", "delta");
}

static void seed_compressed(void) {
  seed_with(codec_available(CODEC_SNAPPY) ? "snappy" : "none", "plain");
  seed_with(codec_available(CODEC_LZ4) ? "lz4" : "none", "delta");
}

FUZZ_TARGET(parquet, run, seed)
FUZZ_TARGET(parquet_device, run_on_device, seed_compressed)
