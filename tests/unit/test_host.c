/* Sieve leaves the process that loads it as it found it, through forks, interrupts and exits. */
#include "base/counters.h"
#include "mock_opencl.h"
#include "support.h"

#include <dlfcn.h>
#include <fenv.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOTALS(table) "SELECT k, sum(v) FROM " table " GROUP BY k"
#define ON_DEVICE "SELECT c0, c1 FROM sieve_query('" TOTALS("t") "')"

static sqlite3 *open_with_rows(const char *path) {
  sqlite3 *db = open_database(path);
  run_sql(db, "CREATE TABLE plain(k INTEGER, v INTEGER);"
              "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
              "INSERT INTO plain SELECT i % 3, i FROM n;"
              "CREATE VIRTUAL TABLE t USING sieve(k INTEGER, v INTEGER);"
              "INSERT INTO t(k, v) SELECT * FROM plain; SELECT sieve_optimize('t');"
              "SELECT sieve_config('offload', 'always'), sieve_config('cache_folder', '')");
  return db;
}

/* Makes PoCL really compile. */
static void use_empty_driver_cache(void) {
  char folder[PATH_MAX];
  ck_assert_int_eq(setenv("POCL_CACHE_DIR", getcwd(folder, sizeof folder), 1), 0);
}

static void expect_exit(pid_t child, int code) {
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert_int_eq(status, W_EXITCODE(code, 0));
}

static void expect_clean_exit(pid_t child) {
  expect_exit(child, 0);
}

static void on_signal(int number) {
  (void)number;
}

/* What a host may have set, as text. */
static char *describe_process(void) {
  sqlite3_str *text = sqlite3_str_new(NULL);
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number <= SIGRTMAX; number++) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    if (action.sa_handler != SIG_DFL || sigismember(&mask, number))
      sqlite3_str_appendf(text, "%d:%p:%d ", number, action.sa_handler, sigismember(&mask, number));
  }
  stack_t stack;
  sigaltstack(NULL, &stack);
  sqlite3_str_appendf(text, "stack %p, locale %s, rounding %d, traps %d", stack.ss_sp,
                      setlocale(LC_ALL, NULL), fegetround(), fegetexcept());
  for (char **variable = environ; *variable; variable++)
    sqlite3_str_appendf(text, ", %s", *variable);
  return sqlite3_str_finish(text);
}

static void expect_query_leaves_process_alone(sqlite3 *db) {
  char *before = describe_process();
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  char *after = describe_process();
  ck_assert_str_eq(after, before);
  sqlite3_free(before);
  sqlite3_free(after);
}

START_TEST(signals_environment_locale_and_rounding_are_kept) {
  use_empty_driver_cache();
  sqlite3 *db = open_with_rows(":memory:");
  ck_assert(signal(SIGINT, on_signal) != SIG_ERR && signal(SIGFPE, on_signal) != SIG_ERR &&
            signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  ck_assert_ptr_nonnull(setlocale(LC_ALL, "C.UTF-8"));
  ck_assert_int_eq(fesetround(FE_UPWARD), 0);
  expect_query_leaves_process_alone(db);
  close_database(db);
}
END_TEST

static void load_greedy_driver(void) {
  char program[PATH_MAX], path[PATH_MAX + 32];
  ck_assert_ptr_nonnull(realpath("/proc/self/exe", program));
  snprintf(path, sizeof path, "%.*sgreedy_driver.so", (int)(basename(program) - program), program);
  ck_assert_ptr_nonnull(dlopen(path, RTLD_NOW));
}

START_TEST(signals_are_taken_back_from_any_driver) {
  ck_assert(mock_opencl_install());
  *(_i ? &mock_opencl.on_build : &mock_opencl.on_start) = load_greedy_driver;
  sqlite3 *db = open_with_rows(":memory:");
  ck_assert(signal(SIGINT, on_signal) != SIG_ERR && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  expect_query_leaves_process_alone(db);
  close_database(db);
}
END_TEST

START_TEST(a_library_that_the_host_loads_later_keeps_its_handlers) {
  sqlite3 *db = open_with_rows(":memory:");
  run_sql(db, "SELECT * FROM sieve_devices");
  load_greedy_driver();
  expect_query_leaves_process_alone(db);
  close_database(db);
}
END_TEST

START_TEST(stored_reals_do_not_depend_on_the_rounding_mode) {
  static const int modes[] = {FE_UPWARD, FE_DOWNWARD};
  sqlite3 *db = open_database(":memory:");
  ck_assert_int_eq(fesetround(modes[_i]), 0);
  run_sql(db, "CREATE TABLE plain AS WITH RECURSIVE n(i) AS "
              "  (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) SELECT i / 100.0 v FROM n;"
              "CREATE VIRTUAL TABLE t USING sieve(v REAL);"
              "INSERT INTO t(v) SELECT v FROM plain; SELECT sieve_optimize('t')");
  ck_assert_int_eq(fesetround(FE_TONEAREST), 0);
  expect_rows(db, "SELECT count(*) FROM (SELECT v FROM plain EXCEPT SELECT v FROM t)", "0");
  close_database(db);
}
END_TEST

static void answer_in_child(sqlite3 *db) {
  run_sql(db, "SELECT sieve_config('device', 'auto')");
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  expect_rows(db, "SELECT count(*) FROM sieve_devices WHERE note LIKE '%forked%'", "1");
  run_sql(db, "SELECT sieve_config('device', 'cpu')");
  expect_error(db, ON_DEVICE, "forked");
  run_sql(db, "SELECT sieve_config('offload', 'auto'), sieve_config('device_memory', 1)");
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  close_database(db);
}

START_TEST(a_child_forked_after_a_query_answers) {
  sqlite3 *db = open_with_rows(":memory:");
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  pid_t child = fork();
  if (child == 0) {
    answer_in_child(db);
    _exit(0);
  }
  expect_clean_exit(child);
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  close_database(db);
}
END_TEST

static _Atomic bool stopping;

/* A child inherits the locks of ASan's allocator as they are, and hangs if one was held. So under
 * ASan a fork waits for the end of a query. Whoever holds `turn` gets `querying` next. */
#ifdef __SANITIZE_ADDRESS__
static const bool forks_between_queries = true;
#else
static const bool forks_between_queries = false;
#endif
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER, querying = PTHREAD_MUTEX_INITIALIZER;

static void take_turn(void) {
  pthread_mutex_lock(&turn);
  pthread_mutex_lock(&querying);
  pthread_mutex_unlock(&turn);
}

static void *keep_querying(void *db) {
  while (!stopping) {
    take_turn();
    sqlite3_exec(db, ON_DEVICE, NULL, NULL, NULL);
    pthread_mutex_unlock(&querying);
  }
  return NULL;
}

/* SQLite does nothing to keep its own locks usable in a child. */
static pid_t fork_outside_sqlite(void) {
  static const int locks[] = {SQLITE_MUTEX_STATIC_MAIN, SQLITE_MUTEX_STATIC_PRNG,
                              SQLITE_MUTEX_STATIC_LRU, SQLITE_MUTEX_STATIC_PMEM,
                              SQLITE_MUTEX_STATIC_MEM};
  for (size_t i = 0; i < sizeof locks / sizeof *locks; i++)
    sqlite3_mutex_enter(sqlite3_mutex_alloc(locks[i]));
  pid_t child = fork();
  for (size_t i = 0; i < sizeof locks / sizeof *locks; i++)
    sqlite3_mutex_leave(sqlite3_mutex_alloc(locks[i]));
  return child;
}

START_TEST(a_child_forked_amid_queries_answers) {
  sqlite3 *db = open_with_rows(":memory:"), *busy = open_with_rows(":memory:");
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, keep_querying, busy), 0);
  for (int i = 0; i < 30; i++) {
    if (forks_between_queries)
      take_turn();
    pid_t child = fork_outside_sqlite();
    if (forks_between_queries)
      pthread_mutex_unlock(&querying);
    if (child == 0) {
      answer_in_child(db);
      _exit(0);
    }
    expect_clean_exit(child);
  }
  stopping = true;
  pthread_join(thread, NULL);
  close_database(db);
  close_database(busy);
}
END_TEST

START_TEST(a_child_forked_before_any_query_uses_the_device) {
  sqlite3 *db = open_with_rows(":memory:");
  pid_t child = fork();
  if (child == 0) {
    expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
    _exit(counter_value(COUNTER_KERNEL_LAUNCHES) == 0);
  }
  expect_clean_exit(child);
  close_database(db);
}
END_TEST

static void *interrupt_when_compiling(void *db) {
  while (counter_value(COUNTER_COMPILATIONS) == 0)
    usleep(1000);
  sqlite3_interrupt(db);
  return NULL;
}

static void interrupt_a_compile(sqlite3 *db) {
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, interrupt_when_compiling, db), 0);
  ck_assert_int_eq(sqlite3_exec(db, ON_DEVICE, NULL, NULL, NULL), SQLITE_INTERRUPT);
  pthread_join(thread, NULL);
}

START_TEST(an_interrupt_does_not_wait_for_the_compiler) {
  ck_assert(mock_opencl_install());
  mock_opencl.build_milliseconds = 1000;
  sqlite3 *db = open_with_rows(":memory:");
  interrupt_a_compile(db);
  ck_assert_int_eq(counter_value(COUNTER_KERNEL_SHAPES), 0);
  mock_opencl.build_milliseconds = 0;
  expect_same_rows(db, ON_DEVICE, TOTALS("plain"));
  close_database(db);
}
END_TEST

START_TEST(the_process_may_exit_during_a_compile) {
  use_empty_driver_cache();
  pid_t child = fork();
  if (child == 0) {
    static sqlite3 *left_open;
    left_open = open_with_rows(":memory:");
    interrupt_a_compile(left_open);
    usleep(200 * 1000);
    exit(0);
  }
  expect_clean_exit(child);
}
END_TEST

static _Atomic bool object_made, object_destroyed;

static void destroy_object(void) {
  object_destroyed = true;
}

/* As a compiler does with a static object that it makes on the way. */
static void make_and_use_object(void) {
  if (atexit(destroy_object) != 0)
    _exit(1);
  usleep(200 * 1000);
  object_made = true;
  usleep(200 * 1000);
  if (object_destroyed)
    _exit(2);
}

static void *exit_once_object_is_made(void *unused) {
  while (!object_made)
    usleep(1000);
  exit(0);
  return unused;
}

START_TEST(an_exit_on_another_thread_waits_for_the_compiler) {
  ck_assert(mock_opencl_install());
  mock_opencl.on_build = make_and_use_object;
  pid_t child = fork();
  if (child == 0) {
    static sqlite3 *left_open;
    left_open = open_with_rows(":memory:");
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, exit_once_object_is_made, NULL), 0);
    sqlite3_exec(left_open, ON_DEVICE, NULL, NULL, NULL);
    pthread_join(thread, NULL);
  }
  expect_clean_exit(child);
}
END_TEST

static void leave_at_once(void) {
  _exit(3); /* a leak check would blame the builds that were cut short */
}

static void *give_up(void *unused) {
  static _Atomic bool exiting;
  if (!atomic_exchange(&exiting, true))
    exit(4);
  pause();
  return unused;
}

static void give_up_here(void) {
  give_up(NULL);
}

static void give_up_on_own_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, give_up, NULL) == 0)
    pthread_join(thread, NULL);
}

START_TEST(a_driver_that_calls_exit_is_not_waited_for) {
  ck_assert(mock_opencl_install());
  mock_opencl.on_build = _i ? give_up_on_own_thread : give_up_here;
  pid_t child = fork();
  if (child == 0) {
    ck_assert_int_eq(atexit(leave_at_once), 0); /* so it comes after Sieve's handlers */
    run_sql(open_with_rows(":memory:"), ON_DEVICE);
    _exit(0);
  }
  expect_exit(child, 3);
}
END_TEST

static int64_t bytes_uploaded_by_query(sqlite3 *db) {
  int64_t before = counter_value(COUNTER_BYTES_UPLOADED);
  run_sql(db, ON_DEVICE);
  return counter_value(COUNTER_BYTES_UPLOADED) - before;
}

START_TEST(connections_share_one_copy_and_close_in_any_order) {
  sqlite3 *first = open_with_rows("shared.db"), *second = open_database("shared.db");
  run_sql(second, "SELECT sieve_config('offload', 'always')");
  expect_same_rows(first, ON_DEVICE, TOTALS("plain"));
  int64_t built = counter_value(COUNTER_KERNEL_SHAPES);
  ck_assert_int_eq(bytes_uploaded_by_query(second), bytes_uploaded_by_query(first));
  sqlite3_stmt *unfinished;
  ck_assert_int_eq(sqlite3_prepare_v2(first, ON_DEVICE, -1, &unfinished, NULL), SQLITE_OK);
  ck_assert_int_eq(sqlite3_step(unfinished), SQLITE_ROW);
  ck_assert_int_eq(sqlite3_close_v2(first), SQLITE_OK);
  expect_same_rows(second, ON_DEVICE, TOTALS("plain"));
  sqlite3_finalize(unfinished);
  expect_same_rows(second, ON_DEVICE, TOTALS("plain"));
  close_database(second);
  ck_assert_int_eq(counter_value(COUNTER_KERNEL_SHAPES), built);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_OPENS), 1);
}
END_TEST

TEST_SUITE(host) {
  tcase_add_test(tests, signals_environment_locale_and_rounding_are_kept);
  tcase_add_loop_test(tests, signals_are_taken_back_from_any_driver, 0, 2);
  tcase_add_test(tests, a_library_that_the_host_loads_later_keeps_its_handlers);
  tcase_add_loop_test(tests, stored_reals_do_not_depend_on_the_rounding_mode, 0, 2);
  tcase_add_test(tests, a_child_forked_after_a_query_answers);
  tcase_add_test(tests, a_child_forked_amid_queries_answers);
  tcase_add_test(tests, a_child_forked_before_any_query_uses_the_device);
  tcase_add_test(tests, an_interrupt_does_not_wait_for_the_compiler);
  tcase_add_test(tests, the_process_may_exit_during_a_compile);
  tcase_add_test(tests, an_exit_on_another_thread_waits_for_the_compiler);
  tcase_add_loop_test(tests, a_driver_that_calls_exit_is_not_waited_for, 0, 2);
  tcase_add_test(tests, connections_share_one_copy_and_close_in_any_order);
}
