/* The driver for tools/fuzz. SIEVE_FUZZ_TARGET names the target, whose seeds are first written to
 * the folder "corpus". */
#include "base/hash.h"
#include "fuzz.h"
#include "sieve.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const struct fuzz_target *chosen;

static void write_seed(const struct fuzz_target *target, const uint8_t *bytes, size_t length) {
  char path[128];
  snprintf(path, sizeof path, "corpus/%s-%016llx", target->name,
           (unsigned long long)hash_short(bytes, length));
  fuzz_file(path, bytes, length);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
  (void)count, (void)arguments;
  const char *name = getenv("SIEVE_FUZZ_TARGET");
  chosen = fuzz_targets();
  while (chosen && !(name && strcmp(chosen->name, name) == 0))
    chosen = chosen->next;
  if (!chosen) {
    fprintf(stderr, "There is no such fuzz target. These exist:\n");
    for (const struct fuzz_target *each = fuzz_targets(); each; each = each->next)
      fprintf(stderr, "  %s\n", each->name);
    exit(2);
  }
  sqlite3 *db = NULL; /* the first connection gives Sieve its table of SQLite's functions */
  fuzz_require(sqlite3_auto_extension((void (*)(void))sqlite3_sieve_init) == SQLITE_OK);
  fuzz_require(sqlite3_open(":memory:", &db) == SQLITE_OK);
  sqlite3_close(db);
  fuzz_each_seed(chosen, write_seed);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  chosen->run(bytes, length);
  return 0;
}
