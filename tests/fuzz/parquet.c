/* Any bytes as a Parquet file. They must give the same values under any limits, or an error that
 * names the file. The target parquet_device requires the same values from a device's kernels. */
#include "fuzz.h"

#include "base/hash.h"
#include "host/values.h"
#include "io/parquet/reader.h"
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

/* False after an error. */
static bool hash_rows(const char *sql, struct hash *hash) {
  sqlite3_stmt *rows = NULL;
  int status = sqlite3_prepare_v2(database(), sql, -1, &rows, NULL);
  while (rows && (status = sqlite3_step(rows)) == SQLITE_ROW) {
    struct value value;
    fuzz_require(value_from_column(rows, 0, &value) == SQLITE_OK);
    *hash = add_value(*hash, value.type == SQLITE_FLOAT ? value_real(value.real + 0.0) : value);
  }
  sqlite3_finalize(rows);
  return status == SQLITE_DONE;
}

/* Statistics that lie are an error only in a compiled query. */
static void compare_with_device(const char *column) {
  struct hash by_host = {0}, by_device = {0};
  char *plain = sqlite3_mprintf("SELECT \"%w\" FROM t", column);
  char *compiled = sqlite3_mprintf("SELECT * FROM sieve_query(%Q)", plain);
  bool is_readable = hash_rows(plain, &by_host);
  if (hash_rows(compiled, &by_device) && is_readable)
    fuzz_require(hash_equal(by_host, by_device));
  sqlite3_free(plain);
  sqlite3_free(compiled);
}

static void run_on_device(const uint8_t *bytes, size_t length) {
  struct error error;
  struct parquet_file *file;
  struct connection connection = {.db = database()};
  if (parquet_file_open(&connection, fuzz_file(NAME, bytes, length), &file, &error) != SQLITE_OK)
    return;
  if (is_small(file) &&
      sqlite3_exec(
          database(),
          "SELECT sieve_config('offload', 'always'), sieve_config('device_decoding', 'always');"
          "CREATE VIRTUAL TABLE t USING sieve_parquet('" NAME "')",
          NULL, NULL, NULL) == SQLITE_OK)
    for (int i = 0; i < file->column_count; i++)
      compare_with_device(file->columns[i].name);
  parquet_file_release(file);
  fuzz_require(sqlite3_exec(database(), "DROP TABLE IF EXISTS t", NULL, NULL, NULL) == SQLITE_OK);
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
