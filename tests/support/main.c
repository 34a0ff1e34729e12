/* Runs the Check suites that registered themselves. */
#include "sieve.h"
#include "support.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
  TIMEOUT_SECONDS = 120, /* a test may compile several kernels under the sanitizers */
  OPEN_FOLDERS = 16
};

static SRunner *runner;
static char *shared_data; /* NULL where it is absent */
static int skipped;
static char scratch[] = "/tmp/sieve-check-XXXXXX";

static void enter_empty_folder(void) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%s/XXXXXX", scratch);
  ck_assert_ptr_nonnull(mkdtemp(folder));
  ck_assert_int_eq(chdir(folder), 0);
}

void register_suite(const char *name, void (*add_tests)(TCase *tests)) {
  if (!runner) {
    runner = srunner_create(NULL);
    const char *chosen = getenv("SIEVE_SHARED_DATA");
    shared_data = realpath(chosen ? chosen : SHARED_DATA, NULL);
  }
  TCase *tests = tcase_create(name);
  tcase_set_timeout(tests, TIMEOUT_SECONDS);
  tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
  add_tests(tests);
  Suite *suite = suite_create(name);
  suite_add_tcase(suite, tests);
  srunner_add_suite(runner, suite);
}

void add_shared_data_test(TCase *tests, const TTest *test) {
  if (shared_data)
    tcase_add_test(tests, test);
  else
    skipped++;
}

const char *shared_data_path(const char *name) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", shared_data, name);
  return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

/* Sieve reaches SQLite through a table of functions that it gets from its first connection, so one
 * is opened here for the tests that call the layers directly. */
static int register_sieve(void) {
  sqlite3 *db = NULL;
  int status = sqlite3_auto_extension((void (*)(void))sqlite3_sieve_init);
  if (status == SQLITE_OK)
    status = sqlite3_open(":memory:", &db);
  if (status != SQLITE_OK)
    fprintf(stderr, "Sieve does not load: %s\n", sqlite3_errmsg(db));
  sqlite3_close(db);
  return status;
}

int main(void) {
  if (register_sieve() != SQLITE_OK)
    return EXIT_FAILURE;
  if (!mkdtemp(scratch)) {
    perror(scratch);
    return EXIT_FAILURE;
  }
  srunner_run_all(runner, CK_ENV);
  int failed = srunner_ntests_failed(runner);
  printf("%d passed, %d failed, %d skipped\n", srunner_ntests_run(runner) - failed, failed,
         skipped);
  srunner_free(runner);
  nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
