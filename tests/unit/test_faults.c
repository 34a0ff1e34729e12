/* Fault injection. Each scenario runs again and again, from cold caches, with the next allocation
 * or OpenCL call failing. It must give the right rows or an error, leave the data whole, work when
 * it is tried again, and leave nothing held.
 *
 * An interrupt is a fault too, which comes at an allocation and allows no other error.
 *
 * By default a few of the calls fail. With SIEVE_FAULTS=paths every OpenCL call does, and the first
 * and last allocation of each path through Sieve's code. SIEVE_FAULTS=all adds every allocation
 * between them. SIEVE_SCENARIO picks the scenarios whose names contain it. */
#include "base/counters.h"
#include "base/error.h"
#include "fault_scenarios.h"
#include "mock_memory.h"
#include "mock_opencl.h"
#include "sieve.h"
#include "support.h"

#include <CL/cl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum fault {
  FAULT_NONE,
  FAULT_ALLOCATION,
  FAULT_ALLOCATIONS_FROM_THEN_ON,
  FAULT_INTERRUPT,
  FAULT_OPENCL,
  FAULT_DEVICE_MEMORY
};

enum {
  SAMPLED_CALLS = 6,
  ROWS_SIZE = 1 << 16
};

/* Check writes to a file at each assertion that holds, which would take much of a trial's time. */
#define REQUIRE(trial, condition, format, ...)                                                     \
  ((condition) ? (void)0 : ck_abort_msg("%s: " format, (trial)->where, __VA_ARGS__))

static const char *const fault_names[] = {[FAULT_ALLOCATION] = "no memory",
                                          [FAULT_ALLOCATIONS_FROM_THEN_ON] =
                                              "no memory from then on",
                                          [FAULT_INTERRUPT] = "an interrupt",
                                          [FAULT_OPENCL] = "an OpenCL error",
                                          [FAULT_DEVICE_MEMORY] = "a full device"};

struct image {
  unsigned char *bytes;
  sqlite3_int64 size;
};

struct trial {
  const struct scenario *scenario;
  struct image image;
  char expected[ROWS_SIZE];    /* the rows of a query; the data after a write */
  char data_before[ROWS_SIZE]; /* of a write */
  int64_t device_blocks;       /* of a query with no fault; -1 until it has run */
  char where[256];
  sqlite3 *controls; /* for the settings of the process */
  char *restore_settings;
};

static bool extent_is(const char *extent) {
  const char *choice = getenv("SIEVE_FAULTS");
  return choice && strcmp(choice, extent) == 0;
}

static bool is_thorough(void) {
  return extent_is("all") || extent_is("paths");
}

/* Allocates nothing of its own. */
static int append_rows(sqlite3_stmt *statement, char rows[ROWS_SIZE]) {
  size_t length = strlen(rows);
  int status;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW)
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
      int type = sqlite3_column_type(statement, i);
      const char *text = type == SQLITE_NULL ? "" : (const char *)sqlite3_column_text(statement, i);
      if (!text)
        return SQLITE_NOMEM;
      length += (size_t)snprintf(rows + length, ROWS_SIZE - length, "%d:%s ", type, text);
      if (length >= ROWS_SIZE)
        ck_abort_msg("too many rows");
    }
  return status == SQLITE_DONE ? SQLITE_OK : status;
}

static int collect(sqlite3 *db, const char *sql, char rows[ROWS_SIZE]) {
  int status = SQLITE_OK;
  for (*rows = 0; *sql && status == SQLITE_OK;) {
    sqlite3_stmt *statement = NULL;
    status = sieve_prepare(db, sql, -1, 0, &statement, &sql);
    if (statement)
      status = append_rows(statement, rows);
    sqlite3_finalize(statement);
  }
  return status;
}

static sqlite3 *open_image(struct image image) {
  sqlite3 *db = open_database(":memory:");
  unsigned char *copy = sqlite3_malloc64((sqlite3_uint64)image.size);
  memcpy(copy, image.bytes, (size_t)image.size);
  ck_assert_int_eq(
      sqlite3_deserialize(db, "main", copy, image.size, image.size,
                          SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE),
      SQLITE_OK);
  run_sql(db, "SELECT sieve_config('offload', 'always')");
  add_scenario_functions(db);
  return db;
}

static void must_collect(const struct trial *trial, sqlite3 *db, const char *sql,
                         char rows[ROWS_SIZE]) {
  int status = collect(db, sql, rows);
  REQUIRE(trial, status == SQLITE_OK, "%s: %s", sql, sqlite3_errmsg(db));
}

/* The expected values come from ordinary tables. */
static void prepare_trial(struct trial *trial) {
  const struct scenario *scenario = trial->scenario;
  snprintf(trial->where, sizeof trial->where, "%s", scenario->name);
  sqlite3 *db = open_scenario_database(false);
  if (scenario->data)
    must_collect(trial, db, scenario->data, trial->data_before);
  must_collect(trial, db, scenario->reference ? scenario->reference : scenario->sql,
               trial->expected);
  if (scenario->data)
    must_collect(trial, db, scenario->data, trial->expected);
  close_database(db);
  db = open_scenario_database(true);
  run_sql(db, "SELECT sieve_config('cache_folder', '')");
  trial->image.bytes = sqlite3_serialize(db, "main", &trial->image.size, 0);
  close_database(db);
  trial->controls = open_database(":memory:");
  trial->restore_settings =
      query_text(trial->controls, "SELECT format('SELECT sieve_config(''device'', %Q), "
                                  "sieve_config(''host_cache'', %d)', sieve_config('device'), "
                                  "sieve_config('host_cache'))");
}

static _Atomic long *calls_of(enum fault fault) {
  return fault >= FAULT_OPENCL ? &mock_opencl.calls : &mock_memory.calls;
}

static void arm(enum fault fault, long call, sqlite3 *db) {
  mock_memory.to_interrupt = fault == FAULT_INTERRUPT ? db : NULL;
  *calls_of(fault) = 0;
  mock_memory.stays_out = fault == FAULT_ALLOCATIONS_FROM_THEN_ON;
  mock_opencl.failure =
      fault == FAULT_DEVICE_MEMORY ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_OUT_OF_RESOURCES;
  mock_opencl.failing_call = fault >= FAULT_OPENCL ? call : 0;
  mock_memory.failing_call = fault >= FAULT_OPENCL ? 0 : call;
}

static bool holds_something(void) {
  return counter_value(COUNTER_DEVICE_BYTES) || counter_value(COUNTER_PINNED_BYTES) ||
         counter_value(COUNTER_HOST_CACHE_BYTES) || mock_opencl.live_events ||
         mock_opencl.live_buffers;
}

/* What a failed query left under way ends in the background. */
static void empty_caches(const struct trial *trial) {
  sqlite3 *db = trial->controls;
  for (int tries = 0; tries == 0 || (holds_something() && tries < 20000); tries++) {
    if (tries > 0)
      usleep(1000);
    run_sql(db, "SELECT sieve_config('device', 'none'), sieve_config('host_cache', 0)");
  }
  REQUIRE(trial, !holds_something(), "still held: %s\n%ld events and %ld buffers",
          query_text(db, "SELECT * FROM sieve_stats WHERE name LIKE '%bytes'"),
          mock_opencl.live_events, mock_opencl.live_buffers);
  run_sql(db, trial->restore_settings);
}

static void expect_text(const struct trial *trial, const char *rows, const char *expected) {
  REQUIRE(trial, strcmp(rows, expected) == 0, "got\n%.900s\nand expected\n%.900s", rows, expected);
}

/* A write that failed took place wholly or not at all. */
static void check_write(const struct trial *trial, sqlite3 *db, int status, char rows[ROWS_SIZE]) {
  if (!sqlite3_get_autocommit(db)) {
    REQUIRE(trial, status != SQLITE_OK && strstr(trial->scenario->sql, "BEGIN"),
            "a transaction was left open, with status %d", status);
    run_sql(db, "ROLLBACK");
  }
  run_sql(db, "SELECT sieve_config('offload', 'never')");
  must_collect(trial, db, trial->scenario->data, rows);
  if (status != SQLITE_OK && strcmp(rows, trial->data_before) == 0) {
    must_collect(trial, db, trial->scenario->sql, rows);
    must_collect(trial, db, trial->scenario->data, rows);
  }
  expect_text(trial, rows, trial->expected);
  must_collect(trial, db, SCENARIO_CHECK, rows);
  expect_text(trial, rows, "");
}

/* SQLite makes a plain error of an interrupt that comes as it parses a schema or connects its own
 * virtual tables. */
static bool may_cause(enum fault fault, int status, const char *message) {
  if (fault == FAULT_INTERRUPT)
    return status == SQLITE_INTERRUPT || strstr(message, "interrupted") ||
           strstr(message, "vtable constructor failed: json_") ||
           strstr(message, "vtable constructor failed: pragma_");
  return (status & 0xff) != SQLITE_CORRUPT && status != SQLITE_MISUSE;
}

/* Returns how many calls of the kind were made. */
static long run_trial(struct trial *trial, enum fault fault, long call) {
  static char rows[ROWS_SIZE];
  const struct scenario *scenario = trial->scenario;
  snprintf(trial->where, sizeof trial->where, "%s, with %s at call %ld", scenario->name,
           fault_names[fault], call);
  sqlite3 *db = open_image(trial->image);
  if (scenario->setup)
    must_collect(trial, db, scenario->setup, rows);
  bool in_transaction = fault == FAULT_ALLOCATION && !scenario->data;
  if (in_transaction)
    run_sql(db, "BEGIN");
  arm(fault, call, db);
  int status = collect(db, scenario->sql, rows);
  long calls = *calls_of(fault);
  arm(FAULT_NONE, 0, NULL);
  REQUIRE(trial,
          status == SQLITE_OK || (calls >= call && may_cause(fault, status, sqlite3_errmsg(db))),
          "%s", sqlite3_errmsg(db));
  REQUIRE(trial, !in_transaction || status != SQLITE_OK || !sqlite3_get_autocommit(db), "%s",
          "the transaction was rolled back without an error");
  if (scenario->data) {
    check_write(trial, db, status, rows);
  } else {
    if (status == SQLITE_OK)
      expect_text(trial, rows, trial->expected);
    int64_t blocks = counter_value(COUNTER_DEVICE_BLOCKS);
    must_collect(trial, db, scenario->sql, rows);
    expect_text(trial, rows, trial->expected);
    blocks = counter_value(COUNTER_DEVICE_BLOCKS) - blocks;
    if (trial->device_blocks < 0)
      trial->device_blocks = blocks;
    REQUIRE(trial, blocks == trial->device_blocks, "the next try ran %d blocks on the device",
            (int)blocks);
  }
  close_database(db);
  empty_caches(trial);
  return calls;
}

static long step_through(long calls) {
  return is_thorough() ? 1 : calls / SAMPLED_CALLS + 1;
}

static bool repeats_a_path(long call, long calls) {
  bool earlier = false, later = false;
  if (calls >= MOCK_PATH_LIMIT)
    return false;
  for (long other = call - 1; other > 0 && !earlier; other--)
    earlier = mock_memory.paths[other] == mock_memory.paths[call];
  for (long other = call + 1; other <= calls && !later; other++)
    later = mock_memory.paths[other] == mock_memory.paths[call];
  return earlier && later;
}

static void fail_in_turn(struct trial *trial, enum fault fault) {
  bool by_path =
      fault == FAULT_ALLOCATION ? extent_is("paths") : fault < FAULT_OPENCL && is_thorough();
  mock_memory.tracing = by_path;
  long calls = run_trial(trial, fault, LONG_MAX), step = step_through(calls), failed = 0;
  mock_memory.tracing = false;
  for (long call = 1 + fault * step / (FAULT_DEVICE_MEMORY + 1); call <= calls; call += step)
    if (!by_path || !repeats_a_path(call, calls)) {
      run_trial(trial, fault, call);
      failed++;
    }
  if (is_thorough())
    printf("%s: %s at %ld of %ld calls (at %.0f s)\n", trial->scenario->name, fault_names[fault],
           failed, calls, (double)clock() / CLOCKS_PER_SEC);
}

static void mock_memory_and_load(bool kernels) {
  mock_memory_include_sqlite();
  void (*entry)(void) = (void (*)(void))(kernels ? sqlite3_sieve_kernels_init : sqlite3_sieve_init);
  ck_assert_int_eq(sqlite3_auto_extension(entry), SQLITE_OK);
}

static struct trial *start(const struct scenario *scenario, bool as_gpu) {
  static struct trial trial;
  mock_memory_and_load(scenario->kernels);
  ck_assert(mock_opencl_install());
  mock_opencl.as_gpu = as_gpu;
  trial.scenario = scenario;
  trial.device_blocks = -1;
  prepare_trial(&trial);
  return &trial;
}

static void fail_everything(struct trial *trial, enum fault first) {
  run_trial(trial, FAULT_ALLOCATION, LONG_MAX); /* compiles */
  for (enum fault fault = first; fault <= FAULT_DEVICE_MEMORY; fault++)
    fail_in_turn(trial, fault);
}

START_TEST(a_scenario_survives) {
  fail_everything(start(&scenarios[_i], false), FAULT_ALLOCATION);
}
END_TEST

START_TEST(a_scenario_survives_on_a_gpu) {
  struct trial *trial = start(&scenarios[_i], true);
  fail_everything(trial, _i == 0 ? FAULT_ALLOCATION : FAULT_OPENCL);
}
END_TEST

/* Otherwise the statement would be left to SQLite for as long as it is held, with no reason given.
 */
START_TEST(a_lack_of_memory_hides_no_table) {
  static const struct scenario scenario = {
      "hidden table", "SELECT sieve_rewrite('SELECT count(*) FROM stores') LIKE '%sieve_block%'",
      .reference = "SELECT 1"};
  struct trial *trial = start(&scenario, false);
  for (long call = 1; run_trial(trial, FAULT_ALLOCATION, call) >= call; call++)
    continue;
}
END_TEST

/* The device opens, and each program is built, once in a process. */
static long run_in_new_process(struct trial *trial, enum fault fault, long call) {
  int ends[2], status;
  long calls = 0;
  ck_assert_int_eq(pipe(ends), 0);
  pid_t child = fork();
  if (child == 0) {
    calls = run_trial(trial, fault, call);
    exit(write(ends[1], &calls, sizeof calls) != sizeof calls);
  }
  close(ends[1]);
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_msg(status == 0 && read(ends[0], &calls, sizeof calls) == sizeof calls,
                "a new process ended with status %d after fault %d at call %ld", status, fault,
                call);
  close(ends[0]);
  return calls;
}

START_TEST(opening_the_device_and_building_survive) {
  struct trial *trial = start(&scenarios[0], false);
  run_sql(trial->controls, "SELECT sieve_config('cache_folder', 'cache')");
  trial->device_blocks = 1;
  enum fault fault = _i ? FAULT_OPENCL : FAULT_ALLOCATION;
  run_in_new_process(trial, fault, LONG_MAX);
  long calls = run_in_new_process(trial, fault, LONG_MAX);
  for (long call = 1; call <= calls; call += step_through(calls))
    run_in_new_process(trial, fault, call);
}
END_TEST

START_TEST(loading_the_extension_survives) {
  mock_memory_and_load(_i);
  for (long call = 1, calls = 1; call <= calls; call++) {
    sqlite3 *db = NULL;
    arm(FAULT_ALLOCATION, call, NULL);
    int status = sqlite3_open(":memory:", &db);
    calls = mock_memory.calls;
    arm(FAULT_NONE, 0, NULL);
    if (status == SQLITE_OK)
      expect_rows(db, "SELECT sieve_config('offload')", "auto");
    close_database(db);
    calls += calls >= call;
  }
  ck_assert_int_eq(sqlite3_memory_used() < 1024, true);
}
END_TEST

TEST_SUITE(faults) {
  const char *part = getenv("SIEVE_SCENARIO");
  if (is_thorough())
    tcase_set_timeout(tests, 0);
  for (int i = 0; i < scenario_count; i++) {
    if (part && !strstr(scenarios[i].name, part))
      continue;
    tcase_add_loop_test(tests, a_scenario_survives, i, i + 1);
    if (i == 0 || (is_thorough() && !scenarios[i].data))
      tcase_add_loop_test(tests, a_scenario_survives_on_a_gpu, i, i + 1);
  }
  if (part)
    return;
  tcase_add_test(tests, a_lack_of_memory_hides_no_table);
  tcase_add_loop_test(tests, opening_the_device_and_building_survive, 0, 2);
  tcase_add_loop_test(tests, loading_the_extension_survives, 0, 2);
}
