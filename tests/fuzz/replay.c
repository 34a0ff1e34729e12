/* The driver for the Check suites: runs each target on its seeds, on seeded mutations of them, and
 * on all that libFuzzer has ever found. */
#include "fuzz.h"
#include "support.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
  MUTATIONS = 24 /* of each seed */
};

static int seed_count;

/* Each input has an allocation of exactly its size, so that ASan sees a read past its end. */
static void run_mutated(const struct fuzz_target *target, const uint8_t *bytes, size_t length) {
  static unsigned state = 1;
  for (int round = 0; round <= MUTATIONS; round++) {
    size_t kept = round % 8 == 7 ? (size_t)rand_r(&state) % (length + 1) : length;
    uint8_t *input = malloc(kept ? kept : 1);
    ck_assert_ptr_nonnull(input);
    memcpy(input, bytes, kept);
    for (int i = 0; round > 0 && kept > 0 && i <= round % 3; i++)
      input[(size_t)rand_r(&state) % kept] ^= (uint8_t)(1 << rand_r(&state) % 8);
    target->run(input, kept);
    free(input);
  }
  seed_count++;
}

static void run_file(const struct fuzz_target *target, const char *path) {
  struct stat status;
  ck_assert_int_eq(stat(path, &status), 0);
  size_t length = (size_t)status.st_size;
  uint8_t *input = malloc(length ? length : 1);
  FILE *file = fopen(path, "rb");
  ck_assert(input && file && fread(input, 1, length, file) == length);
  fclose(file);
  target->run(input, length);
  free(input);
}

static void run_findings(const struct fuzz_target *target) {
  char pattern[PATH_MAX];
  snprintf(pattern, sizeof pattern, "%s/fuzz/found/%s/*", TESTS_FOLDER, target->name);
  glob_t found = {0};
  if (glob(pattern, 0, NULL, &found) == 0)
    for (size_t i = 0; i < found.gl_pathc; i++)
      run_file(target, found.gl_pathv[i]);
  globfree(&found);
}

START_TEST(every_target_survives_its_seeds_and_findings) {
  for (const struct fuzz_target *target = fuzz_targets(); target; target = target->next) {
    seed_count = 0;
    fuzz_each_seed(target, run_mutated);
    ck_assert_msg(seed_count > 0, "%s makes no seed", target->name);
    run_findings(target);
  }
}
END_TEST

TEST_SUITE(fuzz) {
  tcase_add_test(tests, every_target_survives_its_seeds_and_findings);
}
