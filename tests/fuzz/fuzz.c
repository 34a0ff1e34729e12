#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

static struct fuzz_target *targets;
static const struct fuzz_target *seeding;
static void (*take_seed)(const struct fuzz_target *target, const uint8_t *bytes, size_t length);

void fuzz_register(struct fuzz_target *target) {
  target->next = targets;
  targets = target;
}

const struct fuzz_target *fuzz_targets(void) {
  return targets;
}

void fuzz_each_seed(const struct fuzz_target *target,
                    void (*take)(const struct fuzz_target *target, const uint8_t *bytes,
                                 size_t length)) {
  seeding = target;
  take_seed = take;
  target->seed();
}

void fuzz_seed(const void *bytes, size_t length) {
  take_seed(seeding, bytes, length);
}

void fuzz_fail(const char *file, int line, const char *claim) {
  fprintf(stderr, "%s:%d: this is false: %s\n", file, line, claim);
  abort();
}

const char *fuzz_file(const char *name, const uint8_t *bytes, size_t length) {
  FILE *file = fopen(name, "wb");
  fuzz_require(file);
  fuzz_require(length == 0 || fwrite(bytes, length, 1, file) == 1);
  fuzz_require(fclose(file) == 0);
  return name;
}
