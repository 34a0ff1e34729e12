/* Usage: soak SECONDS
 *
 * Eight threads, each with a connection to one file, write to a column table and an indexed table,
 * query both on the device, interrupt one another and reconnect. Every answer must equal SQLite's
 * on an ordinary copy in the same snapshot. They rest ten times, for memory to be measured without
 * what statements under way hold: in a run of a minute or more, it must be flat in the second half.
 * The limits are small enough for caches to fill. The database is made in the current folder. */
#include "base/counters.h"
#include "base/error.h"
#include "sieve.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  THREADS = 8,
  ROWS = 20000,
  ROUNDS = 10,
  DEVICE_MEMORY = 2 << 20,
  HEAP_GROWTH_ALLOWED = 4 << 20,
  RESIDENT_GROWTH_ALLOWED = 16 << 20
};

static const char path[] = "soak.db";

#define NEW_ROWS(count)                                                                            \
  "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " count ") "           \
  "INSERT INTO fresh SELECT abs(random()) % 50, 'day' || (abs(random()) % 30), "                   \
  "  abs(random()) % 1000 FROM n;"                                                                 \
  "INSERT INTO plain(store, day, amount) SELECT * FROM fresh;"                                     \
  "INSERT INTO indexed(id, store, day, amount) SELECT * FROM plain"                                \
  "  WHERE id > (SELECT ifnull(max(id), 0) FROM indexed);"                                         \
  "INSERT INTO columns(rowid, id, store, day, amount) SELECT id, * FROM plain"                     \
  "  WHERE id > (SELECT max(id) FROM plain) - (SELECT count(*) FROM fresh);"                       \
  "DELETE FROM fresh;"

static const char schema[] =
    "PRAGMA journal_mode = WAL;"
    "CREATE TABLE stores(id INTEGER PRIMARY KEY, city TEXT);"
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 45) "
    "INSERT INTO stores SELECT i, 'city' || (i % 7) FROM n;"
    "CREATE TABLE fresh(store, day, amount);"
    "CREATE TABLE plain(id INTEGER PRIMARY KEY, store INTEGER, day TEXT, amount INTEGER);"
    "CREATE TABLE indexed(id INTEGER PRIMARY KEY, store INTEGER, day TEXT, amount INTEGER);"
    "CREATE VIRTUAL TABLE columns USING sieve(id INTEGER, store INTEGER, day TEXT, amount "
    "INTEGER);" NEW_ROWS("20000") "CREATE VIRTUAL TABLE indexed_columns USING sieve_index(indexed)";

static const char *const tables[] = {"columns", "indexed", "plain"};

/* Each takes a table and a number. */
static const char *const queries[] = {
    "SELECT count(*), sum(amount) FROM %s WHERE amount > %d",
    "SELECT day, min(amount), count(*) FROM %s WHERE amount <> %d GROUP BY day",
    "SELECT city, sum(amount) FROM %s JOIN stores ON store = stores.id WHERE amount < %d "
    "GROUP BY city",
};

static struct worker {
  pthread_t thread;
  unsigned seed;
  sqlite3 *db;
  pthread_mutex_t mutex; /* guards `interruptible`, and is held while interrupting */
  bool interruptible;
} workers[THREADS];

static atomic_bool stopping;
static atomic_long reads, writes, interrupts;

static _Noreturn void fail(const char *what, const char *detail) {
  fprintf(stderr, "soak: %s: %s\n", what, detail);
  _exit(EXIT_FAILURE);
}

static void run(sqlite3 *db, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *sql = sqlite3_vmprintf(format, arguments);
  va_end(arguments);
  if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
    fail(sql, sqlite3_errmsg(db));
  sqlite3_free(sql);
}

static sqlite3 *open_connection(void) {
  sqlite3 *db;
  if (sqlite3_open(path, &db) != SQLITE_OK)
    fail(path, sqlite3_errmsg(db));
  sqlite3_busy_timeout(db, 600 * 1000);
  run(db, "PRAGMA synchronous = OFF; SELECT sieve_config('offload', 'always')");
  return db;
}

static int pick(struct worker *worker, int count) {
  return rand_r(&worker->seed) % count;
}

/* The tables keep about ROWS rows. One write in eight is rolled back. */
static void write_rows(struct worker *worker) {
  run(worker->db, "BEGIN IMMEDIATE");
  run(worker->db, "%s", pick(worker, 20) ? NEW_ROWS("20") : NEW_ROWS("3000"));
  int offset = pick(worker, ROWS), amount = pick(worker, 1000);
  for (int i = 0; i < COUNT_OF(tables); i++)
    run(worker->db,
        "UPDATE %w SET amount = %d WHERE rowid = (SELECT max(id) FROM plain) - %d;"
        "DELETE FROM %w WHERE rowid <= (SELECT max(id) FROM plain) - %d",
        tables[i], amount, offset, tables[i], ROWS);
  if (pick(worker, 30) == 0)
    run(worker->db, "SELECT sieve_optimize(%Q)", pick(worker, 2) ? "columns" : "indexed_columns");
  run(worker->db, pick(worker, 8) ? "COMMIT" : "ROLLBACK");
  writes++;
}

/* The rows as text, or NULL if the statement was interrupted. */
static char *rows_of(sqlite3 *db, const char *sql, bool on_device) {
  sqlite3_stmt *statement = NULL;
  int status = on_device ? sieve_prepare(db, sql, -1, 0, &statement, NULL)
                         : sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
  sqlite3_str *rows = sqlite3_str_new(db);
  sqlite3_str_appendall(rows, "rows:");
  while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW)
    for (int i = 0; i < sqlite3_column_count(statement); i++)
      sqlite3_str_appendf(rows, " %Q", sqlite3_column_text(statement, i));
  if (status != SQLITE_DONE && status != SQLITE_INTERRUPT)
    fail(sql, sqlite3_errmsg(db));
  sqlite3_finalize(statement);
  char *text = sqlite3_str_finish(rows);
  if (status == SQLITE_DONE)
    return text;
  sqlite3_free(text);
  return NULL;
}

static void set_interruptible(struct worker *worker, bool interruptible) {
  pthread_mutex_lock(&worker->mutex);
  worker->interruptible = interruptible;
  pthread_mutex_unlock(&worker->mutex);
}

static void read_rows(struct worker *worker) {
  const char *query = queries[pick(worker, COUNT_OF(queries))];
  int number = pick(worker, 1000);
  char *sql = sqlite3_mprintf(query, tables[pick(worker, 2)], number);
  char *reference = sqlite3_mprintf(query, "plain", number);
  run(worker->db, "BEGIN");
  char *expected = rows_of(worker->db, reference, false);
  set_interruptible(worker, true);
  char *rows = rows_of(worker->db, sql, true);
  set_interruptible(worker, false);
  if (rows && strcmp(rows, expected) != 0)
    fail(sql, sqlite3_mprintf("\n%s\nand SQLite has\n%s", rows, expected));
  *(rows ? &reads : &interrupts) += 1;
  if (!sqlite3_get_autocommit(worker->db))
    run(worker->db, "COMMIT");
  sqlite3_free(sql);
  sqlite3_free(reference);
  sqlite3_free(expected);
  sqlite3_free(rows);
}

static void interrupt_another(struct worker *worker) {
  struct worker *other = &workers[pick(worker, THREADS)];
  pthread_mutex_lock(&other->mutex);
  if (other->interruptible)
    sqlite3_interrupt(other->db);
  pthread_mutex_unlock(&other->mutex);
}

static void *work(void *argument) {
  struct worker *worker = argument;
  while (!stopping) {
    worker->db = open_connection();
    for (int steps = pick(worker, 200); steps > 0 && !stopping; steps--) {
      int kind = pick(worker, 20);
      (kind == 0 ? interrupt_another : kind < 4 ? write_rows : read_rows)(worker);
    }
    if (sqlite3_close(worker->db) != SQLITE_OK)
      fail("closing", sqlite3_errmsg(worker->db));
  }
  return NULL;
}

static long resident_bytes(void) {
  char line[256];
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file || !fgets(line, sizeof line, file))
    fail("/proc/self/statm", "cannot be read");
  fclose(file);
  return strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void run_round(double seconds) {
  stopping = false;
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
      fail("a thread", "did not start");
  while (reads < 10L * THREADS) /* or a short run would do nothing but compile */
    usleep(100 * 1000);
  usleep((useconds_t)(seconds * 1e6));
  stopping = true;
  for (int i = 0; i < THREADS; i++)
    pthread_join(workers[i].thread, NULL);
}

struct usage {
  long heap, resident;
};

static struct usage report(double seconds) {
  malloc_trim(0);
  struct mallinfo2 heap = mallinfo2();
  struct usage usage = {(long)(heap.uordblks + heap.hblkhd), resident_bytes()};
  printf("%7.0f %6ld %7ld %11ld %8ld %10.1f %8.1f %12.1f\n", seconds, reads, writes, interrupts,
         (long)counter_value(COUNTER_KERNEL_SHAPES),
         (double)counter_value(COUNTER_DEVICE_BYTES) / 1e6, (double)usage.heap / 1e6,
         (double)usage.resident / 1e6);
  fflush(stdout);
  return usage;
}

/* Returns by how much memory at the end exceeds what it was halfway. */
static struct usage run_rounds(double seconds) {
  struct usage halfway = {0}, now = {0};
  puts("seconds  reads  writes  interrupts  kernels  device_MB  heap_MB  resident_MB");
  for (int round = 1; round <= ROUNDS; round++) {
    run_round(seconds / ROUNDS);
    now = report(seconds * round / ROUNDS);
    if (round == ROUNDS / 2)
      halfway = now;
  }
  return (struct usage){now.heap - halfway.heap, now.resident - halfway.resident};
}

int main(int count, char **arguments) {
  double seconds = count == 2 ? strtod(arguments[1], NULL) : 0;
  if (seconds <= 0 || access(path, F_OK) == 0)
    fail("usage", "soak SECONDS, in a folder without soak.db");
  sqlite3_auto_extension((void (*)(void))sqlite3_sieve_init);
  sqlite3 *db = open_connection();
  run(db, "%s", schema);
  run(db, "SELECT sieve_config('device_memory', %d), sieve_config('host_cache', %d)", DEVICE_MEMORY,
      DEVICE_MEMORY / 2);
  for (int i = 0; i < THREADS; i++)
    workers[i] = (struct worker){.seed = (unsigned)i, .mutex = PTHREAD_MUTEX_INITIALIZER};
  struct usage growth = run_rounds(seconds);
  sqlite3_close(db);
  if (counter_value(COUNTER_KERNEL_LAUNCHES) == 0 || counter_value(COUNTER_DEVICE_OPENS) != 1 ||
      counter_value(COUNTER_DEVICE_BYTES_PEAK) > DEVICE_MEMORY)
    fail("the device", "was not used, or not shared, or went over device_memory");
  if (seconds >= 60 &&
      (growth.heap > HEAP_GROWTH_ALLOWED || growth.resident > RESIDENT_GROWTH_ALLOWED))
    fail("memory", "grew in the second half");
  return EXIT_SUCCESS;
}
