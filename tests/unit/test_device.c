/* The device layer on its own: buffers, launches, limits and caches. Loop tests run on the device
 * as it is, and on the same device dressed as a GPU. */
#include "base/counters.h"
#include "device/device.h"
#include "mock_opencl.h"
#include "support.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char source[] =
    "kernel void add(global long *to, global const long *from, long amount) {\n"
    "  size_t i = get_global_id(0);\n"
    "  to[i] = (from ? from[i] : to[i]) + amount;\n"
    "}\n";
static const char slow_source[] = "kernel void spin(global volatile long *cell, long turns) {\n"
                                  "  for (long i = 0; i < turns; i++) cell[0] = cell[0] * 3 + 1;\n"
                                  "}\n";
static const char counting_source[] = "kernel void count(global long *cells, long turns) {\n"
                                      "  volatile long n = 0;\n"
                                      "  while (n < turns) n++;\n"
                                      "  cells[get_global_id(0)] += n;\n"
                                      "}\n";

enum {
  KB = 1024
};

static _Thread_local struct error error;
#define OK(call) ck_assert_msg((call) == SQLITE_OK, "%s", error.message)

static void configure(const char *arguments) {
  sqlite3 *db = open_database(":memory:");
  char sql[256];
  snprintf(sql, sizeof sql, "SELECT sieve_config(%s)", arguments);
  run_sql(db, sql);
  close_database(db);
}

static struct queue *open_queue(void) {
  struct queue *queue;
  OK(queue_open((struct interrupt){0}, &queue, &error));
  return queue;
}

static struct queue *start(bool as_gpu) {
  ck_assert(mock_opencl_install());
  mock_opencl.as_gpu = as_gpu;
  configure("'cache_folder', ''");
  return open_queue();
}

static int count_up(void *count, void *memory, struct error *unused) {
  (void)unused;
  for (size_t i = 0; i < *(size_t *)count; i++)
    ((int64_t *)memory)[i] = (int64_t)i;
  return SQLITE_OK;
}

static struct device_buffer *load_numbers(struct queue *queue, size_t count) {
  struct device_buffer *buffer;
  OK(device_buffer_load(queue, count * 8, count_up, &count, &buffer, &error));
  return buffer;
}

static void add(struct queue *queue, struct device_buffer *to, struct device_buffer *from,
                uint64_t amount, size_t count) {
  struct program *program;
  OK(program_open(queue, source, &program, &error));
  struct argument arguments[] = {{.buffer = to}, {.buffer = from}, {.bits = amount}};
  OK(queue_launch(queue, program, "add", arguments, 3, (struct grid){count, 1, false}, &error));
  program_release(program);
}

static int64_t number_at(struct queue *queue, struct device_buffer *buffer, size_t index) {
  int64_t number;
  OK(queue_read(queue, buffer, index * 8, &number, 8, &error));
  return number;
}

static void small_query(int64_t seed) {
  struct queue *queue = open_queue();
  struct device_buffer *buffer;
  OK(device_buffer_create(queue, 8, &buffer, &error));
  OK(queue_write(queue, buffer, 0, &seed, 8, &error));
  for (int i = 0; i < 5; i++)
    add(queue, buffer, NULL, 2, 1);
  ck_assert_int_eq(number_at(queue, buffer, 0), seed + 10);
  ck_assert_int_eq(queue_launch_count(queue), 5);
  device_buffer_release(buffer);
  queue_close(queue);
}

static bool is_compiled(const char *text) {
  return program_is_built(hash_bytes(text, strlen(text)));
}

START_TEST(commands_run_in_order) {
  struct queue *queue = start(_i);
  struct device_buffer *buffer = load_numbers(queue, 100);
  for (int64_t i = 0; i < 1000; i++) {
    add(queue, buffer, NULL, 1, 100);
    if (i == 600)
      OK(queue_write(queue, buffer, 8, &i, 8, &error));
  }
  ck_assert_int_eq(number_at(queue, buffer, 1), 999);
  ck_assert_int_eq(number_at(queue, buffer, 99), 1099);
  ck_assert_int_eq(counter_value(COUNTER_KERNEL_LAUNCHES), 1000);
  ck_assert(queue_launch_seconds(queue, 0, 1000) > queue_launch_seconds(queue, 500, 1000));
  device_buffer_release(buffer);
  queue_close(queue);
  ck_assert_int_eq(mock_opencl.live_events, 0);
}
END_TEST

START_TEST(transfers_of_every_size_arrive) {
  static const size_t sizes[] = {0, 1, 100 * KB, 1024 * KB, 1024 * KB + 1, 40000 * KB + 3};
  struct queue *queue = start(_i);
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    unsigned char *written = malloc(sizes[i] + 1), *read = calloc(sizes[i] + 1, 1);
    for (size_t j = 0; j < sizes[i]; j++)
      written[j] = (unsigned char)(j % 251);
    struct device_buffer *buffer;
    OK(device_buffer_create(queue, sizes[i] + 5, &buffer, &error));
    for (int again = 0; again < (sizes[i] < 1000 * KB ? 30 : 1); again++)
      OK(queue_write(queue, buffer, 5, written, sizes[i], &error));
    OK(queue_read(queue, buffer, 5, read, sizes[i], &error));
    ck_assert(memcmp(written, read, sizes[i]) == 0);
    ck_assert_int_eq(queue_read(queue, buffer, 1, read, SIZE_MAX, &error), SQLITE_INTERNAL);
    device_buffer_release(buffer);
    free(written);
    free(read);
  }
  queue_close(queue);
}
END_TEST

START_TEST(a_warm_query_creates_nothing) {
  queue_close(start(_i));
  small_query(1);
  long creations = mock_opencl.creations;
  for (int i = 0; i < 20; i++)
    small_query(i);
  ck_assert_int_eq(mock_opencl.creations, creations);
  ck_assert_int_eq(counter_value(COUNTER_KERNEL_SHAPES), 1);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_OPENS), 1);
}
END_TEST

START_TEST(host_buffers_are_read_in_place_and_copied) {
  configure("'device_memory', 1024");
  configure("'pinned_memory', 100000");
  struct queue *queue = start(_i);
  size_t count = 10000;
  struct device_buffer *far, *more, *near;
  OK(device_buffer_load_host(queue, count * 8, count_up, &count, &far, &error));
  ck_assert_int_eq(mock_opencl.nv_buffers, _i);
  ck_assert_int_eq(device_buffer_load_host(queue, count * 8, count_up, &count, &more, &error),
                   DEVICE_FULL);
  ck_assert_ptr_nonnull(strstr(error.message, "pinned_memory"));
  OK(device_buffer_create(queue, 800, &near, &error));
  add(queue, near, far, 5, 100);
  OK(queue_copy(queue, near, 8, far, 9000 * 8, 8, &error));
  ck_assert_int_eq(number_at(queue, near, 1), 9000);
  ck_assert_int_eq(number_at(queue, near, 99), 104);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_BYTES_PEAK), 1024);
  device_buffer_release(far);
  device_buffer_release(near);
  queue_close(queue);
}
END_TEST

static struct hash key(int number) {
  return hash_bytes(&number, sizeof number);
}

static void cache_numbers(struct queue *queue, int number) {
  struct device_buffer *buffer = load_numbers(queue, KB);
  device_buffer_keep(buffer, key(number));
  device_buffer_release(buffer);
}

START_TEST(the_coldest_buffer_that_nobody_holds_is_evicted) {
  configure("'device_memory', 3 * 8192");
  struct queue *queue = start(_i);
  cache_numbers(queue, 0);
  struct device_buffer *held = device_buffer_find(queue, key(0)), *large;
  cache_numbers(queue, 1);
  cache_numbers(queue, 2);
  device_buffer_release(device_buffer_find(queue, key(1)));
  cache_numbers(queue, 3);
  ck_assert_uint_eq(device_buffer_cached_bytes(false, key(1)), 8 * KB);
  ck_assert_ptr_null(device_buffer_find(queue, key(2)));
  ck_assert_int_eq(device_buffer_create(queue, 17 * KB, &large, &error), DEVICE_FULL);
  ck_assert_int_eq(counter_value(COUNTER_EVICTIONS), 1);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_BYTES_PEAK), 24 * KB);
  configure("'device_memory', 4096");
  ck_assert_int_eq(number_at(queue, held, 1000), 1000);
  device_buffer_release(held);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_BYTES), 0);
  queue_close(queue);
}
END_TEST

START_TEST(a_released_buffer_is_not_reused_under_a_kernel) {
  configure("'device_memory', 2 * 8192");
  struct queue *queue = start(_i);
  struct device_buffer *sums = load_numbers(queue, KB);
  for (int i = 0; i < 20; i++) {
    struct device_buffer *scratch = load_numbers(queue, KB);
    add(queue, scratch, sums, 1, KB);
    add(queue, sums, scratch, 1, KB);
    device_buffer_release(scratch);
  }
  ck_assert_int_eq(number_at(queue, sums, 500), 540);
  device_buffer_release(sums);
  queue_close(queue);
}
END_TEST

START_TEST(a_failed_build_reports_its_log) {
  struct queue *queue = start(false);
  struct program *program;
  ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr)); /* PoCL prints the count of errors */
  OK(program_open(queue, "kernel void broken() { misspelt = 1; }", &program, &error));
  ck_assert_int_eq(queue_launch(queue, program, "broken", NULL, 0, ONE_ITEM, &error),
                   SIEVE_DECLINED);
  ck_assert_ptr_nonnull(strstr(error.message, "misspelt"));
  program_release(program);
  queue_close(queue);
  small_query(1);
}
END_TEST

START_TEST(programs_in_memory_are_limited) {
  queue_close(start(false));
  ck_assert(!is_compiled(source));
  small_query(1);
  ck_assert(is_compiled(source));
  configure("'cache_programs', 0");
  for (int i = 0; i < 500 && is_compiled(source); i++)
    usleep(10000); /* the thread that built it may hold it a moment longer */
  ck_assert(!is_compiled(source));
}
END_TEST

static bool after_some_polls(void *polls) {
  return ++*(int *)polls >= 3;
}

START_TEST(a_wait_for_the_compiler_is_interrupted) {
  queue_close(start(false));
  mock_opencl.build_milliseconds = 1000;
  int polls = 0;
  struct queue *queue;
  struct program *program;
  OK(queue_open((struct interrupt){after_some_polls, &polls}, &queue, &error));
  OK(program_open(queue, source, &program, &error));
  ck_assert_int_eq(queue_launch(queue, program, "add", NULL, 0, ONE_ITEM, &error),
                   SQLITE_INTERRUPT);
  ck_assert_int_eq(counter_value(COUNTER_KERNEL_SHAPES), 0);
  program_release(program);
  queue_close(queue);
  small_query(1);
  ck_assert_int_eq(counter_value(COUNTER_COMPILATIONS), 1);
}
END_TEST

static bool after_a_launch(void *unused) {
  (void)unused;
  return counter_value(COUNTER_KERNEL_LAUNCHES) > 0;
}

START_TEST(a_wait_for_kernels_is_interrupted) {
  queue_close(start(_i));
  struct queue *queue;
  struct program *program;
  OK(queue_open((struct interrupt){after_a_launch, NULL}, &queue, &error));
  OK(program_open(queue, slow_source, &program, &error));
  struct argument arguments[] = {{.buffer = load_numbers(queue, 1)}, {.bits = 20000000}};
  for (int i = 0; i < 12; i++)
    OK(queue_launch(queue, program, "spin", arguments, 2, ONE_ITEM, &error));
  int64_t number = 7;
  ck_assert_int_eq(queue_read(queue, arguments[0].buffer, 0, &number, 8, &error), SQLITE_INTERRUPT);
  device_buffer_release(arguments[0].buffer);
  program_release(program);
  queue_close(queue);
  small_query(1);
  ck_assert_int_eq(number, 7);
}
END_TEST

START_TEST(the_choice_of_device_can_change) {
  struct queue *queue = start(true), *other;
  struct device_traits traits;
  cache_numbers(queue, 1);
  queue_close(queue);
  ck_assert(device_is_open(&traits) && traits.is_gpu && !traits.host_memory);
  configure("'device', 'none'");
  ck_assert(!device_may_exist(&error) && !device_is_open(&traits));
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_BYTES), 0);
  ck_assert_int_eq(queue_open_cpu((struct interrupt){0}, &other, &error), SIEVE_DECLINED);
  configure("'device', 'no such thing'");
  ck_assert_int_eq(queue_open((struct interrupt){0}, &other, &error), SIEVE_DECLINED);
  ck_assert_ptr_nonnull(strstr(error.message, "matches device='no such thing'"));
  ck_assert(!device_may_exist(&error));
  configure("'device', 'gpu:99'");
  ck_assert_int_eq(queue_open((struct interrupt){0}, &other, &error), SIEVE_DECLINED);
  configure("'device', 'gpu:0'");
  small_query(3);
  configure("'device', 'GPU'");
  small_query(1);
  sqlite3 *db = open_database(":memory:");
  run_sql(db, "SELECT sieve_config('device', upper(substr(name, 2, 6))) FROM sieve_devices"
              " WHERE chosen");
  close_database(db);
  small_query(2);
}
END_TEST

START_TEST(a_cpu_queue_opens_beside_the_choice) {
  configure("'device', 'no such thing'");
  struct queue *queue;
  OK(queue_open_cpu((struct interrupt){0}, &queue, &error));
  struct device_buffer *buffer = load_numbers(queue, KB);
  add(queue, buffer, NULL, 1, KB);
  ck_assert_int_eq(number_at(queue, buffer, 5), 6);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_BYTES), 0);
  ck_assert_int_eq(counter_value(COUNTER_PINNED_BYTES), 8 * KB);
  device_buffer_release(buffer);
  queue_close(queue);
}
END_TEST

START_TEST(the_device_opens_in_the_background) {
  struct device_traits traits;
  ck_assert(device_may_exist(&error) && !device_is_open(&traits));
  device_open_soon();
  while (!device_is_open(&traits))
    usleep(1000);
  queue_close(open_queue());
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_OPENS), 1);
}
END_TEST

static bool runs_on_pocl(void) {
  sqlite3 *db = open_database(":memory:");
  bool found =
      query_integer(db, "SELECT count(*) FROM sieve_devices WHERE chosen AND kind = 'cpu' AND "
                        "platform LIKE 'Portable%'");
  close_database(db);
  return found;
}

START_TEST(a_launch_that_must_link_is_declined_while_it_cannot) {
  struct queue *queue = start(false);
  int refusal = runs_on_pocl() ? SIEVE_DECLINED : SQLITE_OK;
  struct device_buffer *buffer = load_numbers(queue, 70 * KB);
  struct program *program;
  OK(program_open(queue, source, &program, &error));
  struct argument arguments[] = {{.buffer = buffer}, {.buffer = NULL}, {.bits = 0}};
  add(queue, buffer, NULL, 1, 8);
  ck_assert_int_eq(number_at(queue, buffer, 5), 6);
  ck_assert(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
  ck_assert_int_eq(
      queue_launch(queue, program, "add", arguments, 3, (struct grid){70 * KB, 1, false}, &error),
      refusal);
  ck_assert_int_eq(
      queue_launch(queue, program, "add", arguments, 3, (struct grid){2, 4, false}, &error),
      refusal);
  add(queue, buffer, NULL, 1, 8);
  ck_assert_int_eq(number_at(queue, buffer, 5), 7);
  ck_assert(signal(SIGCHLD, SIG_DFL) != SIG_ERR);
  add(queue, buffer, NULL, 1, 70 * KB);
  ck_assert_int_eq(number_at(queue, buffer, 5), 8);
  program_release(program);
  device_buffer_release(buffer);
  queue_close(queue);
}
END_TEST

START_TEST(a_gpu_needs_no_linker) {
  ck_assert(setenv("PATH", "/nonexistent", 1) == 0 && signal(SIGCHLD, SIG_IGN) != SIG_ERR);
  struct queue *queue = start(true);
  OK(program_check(queue, hash_bytes(source, strlen(source)), &error));
  queue_close(queue);
}
END_TEST

/* Runs a query in a new process that uses the folder "cache", and returns its compilations. */
static int compilations_of_a_process(const char *driver_version) {
  pid_t child = fork();
  if (child == 0) {
    ck_assert(mock_opencl_install());
    mock_opencl.driver_version = driver_version;
    small_query(1);
    exit(100 + (int)counter_value(COUNTER_COMPILATIONS));
  }
  int status;
  ck_assert_int_eq(waitpid(child, &status, 0), child);
  ck_assert(WIFEXITED(status));
  return WEXITSTATUS(status) - 100;
}

static size_t cached_files(char first[PATH_MAX]) {
  glob_t files;
  size_t count = glob("cache/deep/*.program*", 0, NULL, &files) == 0 ? files.gl_pathc : 0;
  snprintf(first, PATH_MAX, "%s", count ? files.gl_pathv[0] : "");
  globfree(&files);
  return count;
}

START_TEST(programs_on_disk_are_private_and_checked) {
  configure("'cache_folder', 'cache/deep'");
  ck_assert_int_eq(compilations_of_a_process(NULL), 1);
  ck_assert_int_eq(compilations_of_a_process(NULL), 0);

  char path[PATH_MAX];
  struct stat folder, file;
  ck_assert_uint_eq(cached_files(path), 1);
  ck_assert(stat("cache/deep", &folder) == 0 && stat(path, &file) == 0);
  ck_assert_int_eq(folder.st_mode & 0777, 0700);
  ck_assert_int_eq(file.st_mode & 0777, 0600);

  FILE *damaged = fopen(path, "r+");
  ck_assert(fseek(damaged, file.st_size / 2, SEEK_SET) == 0 && fputs("damage", damaged) >= 0);
  fclose(damaged);
  ck_assert_int_eq(compilations_of_a_process(NULL), 1);
  ck_assert_int_eq(truncate(path, 3), 0);
  ck_assert_int_eq(compilations_of_a_process(NULL), 1);
  ck_assert_int_eq(compilations_of_a_process(NULL), 0);
  ck_assert_int_eq(chmod("cache/deep", 0777), 0);
  ck_assert_int_eq(compilations_of_a_process(NULL), 1);
}
END_TEST

START_TEST(programs_on_disk_are_for_one_driver_and_limited) {
  configure("'cache_folder', 'cache/deep'");
  ck_assert_int_eq(compilations_of_a_process("1"), 1);
  char path[PATH_MAX], limit[64];
  struct stat file;
  ck_assert(cached_files(path) == 1 && stat(path, &file) == 0);
  fclose(fopen("cache/deep/not ours", "w"));
  snprintf(limit, sizeof limit, "'cache_bytes', %ld", (long)file.st_size * 5 / 2);
  configure(limit);
  ck_assert_int_eq(compilations_of_a_process("2"), 1);
  ck_assert_int_eq(compilations_of_a_process("1"), 0);
  ck_assert_int_eq(compilations_of_a_process("3"), 1);
  ck_assert_uint_eq(cached_files(path), 2);
  ck_assert_int_eq(compilations_of_a_process("1"), 0);
  ck_assert_int_eq(access("cache/deep/not ours", F_OK), 0);
}
END_TEST

static void *query_and_cache(void *unused) {
  (void)unused;
  for (int i = 0; i < 50; i++) {
    small_query(i);
    struct queue *queue = open_queue();
    struct device_buffer *found = device_buffer_find(queue, key(i % 16));
    if (found)
      ck_assert_int_eq(number_at(queue, found, 77), 77);
    else
      cache_numbers(queue, i % 16);
    device_buffer_release(found);
    queue_close(queue);
  }
  return NULL;
}

START_TEST(threads_share_one_device_and_one_limit) {
  ck_assert(mock_opencl_install());
  mock_opencl.as_gpu = _i;
  configure("'cache_folder', ''");
  configure("'device_memory', 10 * 8192");
  pthread_t threads[8];
  for (int i = 0; i < COUNT_OF(threads); i++)
    ck_assert_int_eq(pthread_create(&threads[i], NULL, query_and_cache, NULL), 0);
  for (int i = 0; i < COUNT_OF(threads); i++)
    pthread_join(threads[i], NULL);
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_OPENS), 1);
  ck_assert_int_eq(counter_value(COUNTER_COMPILATIONS), 1);
  ck_assert_int_le(counter_value(COUNTER_DEVICE_BYTES_PEAK), 80 * KB);
}
END_TEST

START_TEST(an_integrated_gpu_reads_what_was_written_in_place) {
  mock_opencl.integrated = true;
  struct queue *queue = start(true);
  struct device_buffer *numbers;
  size_t half = 500;
  struct filler filler = {count_up, &half};
  OK(device_buffer_reserve(queue, 2 * half * 8, &numbers, &error));
  OK(device_buffer_fill(queue, numbers, 0, half * 8, filler, &error));
  OK(device_buffer_fill(queue, numbers, half * 8, half * 8, filler, &error));
  OK(device_buffer_seal(queue, SQLITE_OK, &numbers, &error));
  ck_assert_int_eq(mock_opencl.live_buffers, 1);
  add(queue, numbers, numbers, 7, 2 * half);
  int64_t sums[1000];
  OK(queue_read(queue, numbers, 0, sums, sizeof sums, &error));
  for (size_t i = 0; i < 2 * half; i++)
    ck_assert_int_eq(sums[i], i % half + 7);
  device_buffer_release(numbers);
  queue_close(queue);
}
END_TEST

START_TEST(a_query_keeps_within_a_kernels_own_limit) {
  ck_assert(mock_opencl_install());
  mock_opencl.as_gpu = true;
  mock_opencl.group_limit = 48;
  configure("'cache_folder', ''");
  sqlite3 *db = open_database(":memory:");
  run_sql(db, "CREATE VIRTUAL TABLE t USING sieve(x); WITH n(i) AS (SELECT 1 UNION ALL SELECT i + "
              "1 FROM n LIMIT 5000) INSERT INTO t SELECT i FROM n; SELECT sieve_config('device', "
              "'gpu'), sieve_config('offload', 'always')");
  expect_rows(db, "SELECT c0 FROM sieve_query('SELECT sum(x) FROM t WHERE x > 1000')", "12002000");
  ck_assert_int_eq(counter_value(COUNTER_DEVICE_BLOCKS), 1);
  close_database(db);
}
END_TEST

/* The third launch is wider, and starts while two are running. See follow() in program.c. */
START_TEST(a_kernel_runs_at_two_widths_from_several_queues) {
  ck_assert_int_eq(setenv("POCL_MAX_PTHREAD_COUNT", "4", 1), 0);
  struct queue *queues[] = {start(false), open_queue(), open_queue()};
  struct device_buffer *cells[COUNT_OF(queues)];
  struct program *program;
  OK(program_open(queues[0], counting_source, &program, &error));
  for (size_t i = 0; i < COUNT_OF(queues); i++) {
    cells[i] = load_numbers(queues[i], 2);
    struct argument arguments[] = {{.buffer = cells[i]}, {.bits = 200000000}};
    OK(queue_launch(queues[i], program, "count", arguments, 2, (struct grid){1 + i / 2, 1, false},
                    &error));
    queue_submit(queues[i]);
    usleep(10 * 1000);
  }
  for (size_t i = 0; i < COUNT_OF(queues); i++) {
    ck_assert_int_eq(number_at(queues[i], cells[i], i / 2), 200000000 + i / 2);
    device_buffer_release(cells[i]);
    queue_close(queues[i]);
  }
  program_release(program);
}
END_TEST

static void *use_most_memory(void *unused) {
  (void)unused;
  for (int i = 0; i < 5; i++) {
    struct queue *queue = open_queue();
    struct device_buffer *buffer = load_numbers(queue, 6 * KB);
    usleep(10 * 1000);
    device_buffer_release(buffer);
    queue_close(queue);
  }
  return NULL;
}

START_TEST(a_thread_waits_for_memory_that_another_holds) {
  configure("'device_memory', 65536");
  pthread_t threads[4];
  for (int i = 0; i < COUNT_OF(threads); i++)
    ck_assert_int_eq(pthread_create(&threads[i], NULL, use_most_memory, NULL), 0);
  for (int i = 0; i < COUNT_OF(threads); i++)
    pthread_join(threads[i], NULL);
  ck_assert_int_le(counter_value(COUNTER_DEVICE_BYTES_PEAK), 64 * KB);
}
END_TEST

static bool at_once(void *unused) {
  return !unused;
}

static void *fail_to_get_memory(void *interrupted) {
  struct queue *queue;
  struct device_buffer *buffer;
  OK(queue_open((struct interrupt){interrupted ? at_once : NULL, NULL}, &queue, &error));
  ck_assert_int_eq(device_buffer_create(queue, 48 * KB, &buffer, &error),
                   interrupted ? SQLITE_INTERRUPT : DEVICE_FULL);
  queue_close(queue);
  return NULL;
}

START_TEST(a_wait_for_memory_that_is_never_released_ends) {
  configure("'device_memory', 65536");
  struct queue *paused = open_queue();
  struct device_buffer *buffer = load_numbers(paused, 6 * KB);
  pthread_t thread;
  ck_assert_int_eq(pthread_create(&thread, NULL, fail_to_get_memory, _i ? paused : NULL), 0);
  pthread_join(thread, NULL);
  device_buffer_release(buffer);
  queue_close(paused);
}
END_TEST

TEST_SUITE(device) {
  tcase_add_test(tests, an_integrated_gpu_reads_what_was_written_in_place);
  tcase_add_test(tests, a_query_keeps_within_a_kernels_own_limit);
  tcase_add_loop_test(tests, commands_run_in_order, 0, 2);
  tcase_add_loop_test(tests, transfers_of_every_size_arrive, 0, 2);
  tcase_add_loop_test(tests, a_warm_query_creates_nothing, 0, 2);
  tcase_add_loop_test(tests, host_buffers_are_read_in_place_and_copied, 0, 2);
  tcase_add_loop_test(tests, the_coldest_buffer_that_nobody_holds_is_evicted, 0, 2);
  tcase_add_loop_test(tests, a_released_buffer_is_not_reused_under_a_kernel, 0, 2);
  tcase_add_test(tests, a_failed_build_reports_its_log);
  tcase_add_test(tests, programs_in_memory_are_limited);
  tcase_add_test(tests, a_wait_for_the_compiler_is_interrupted);
  tcase_add_loop_test(tests, a_wait_for_kernels_is_interrupted, 0, 2);
  tcase_add_test(tests, the_choice_of_device_can_change);
  tcase_add_test(tests, a_cpu_queue_opens_beside_the_choice);
  tcase_add_test(tests, the_device_opens_in_the_background);
  tcase_add_test(tests, a_launch_that_must_link_is_declined_while_it_cannot);
  tcase_add_test(tests, a_gpu_needs_no_linker);
  tcase_add_test(tests, programs_on_disk_are_private_and_checked);
  tcase_add_test(tests, programs_on_disk_are_for_one_driver_and_limited);
  tcase_add_loop_test(tests, threads_share_one_device_and_one_limit, 0, 2);
  tcase_add_test(tests, a_kernel_runs_at_two_widths_from_several_queues);
  tcase_add_test(tests, a_thread_waits_for_memory_that_another_holds);
  tcase_add_loop_test(tests, a_wait_for_memory_that_is_never_released_ends, 0, 2);
}
