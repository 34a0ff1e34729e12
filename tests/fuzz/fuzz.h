/* What every fuzz target shares. A target is one file, listed in tests/fuzz/sources.am:
 *
 *   static void run(const uint8_t *bytes, size_t length) { ... fuzz_require(claim); }
 *   static void seed(void) { fuzz_seed("SELECT 1", 8); }
 *   FUZZ_TARGET(parser, run, seed)
 *
 * "tools/fuzz parser" runs it under libFuzzer. The Check suite "fuzz" replays its seeds, seeded
 * mutations of them, and the files in tests/fuzz/found/parser/. Seeds that are easier to make in
 * Python come from tests/fuzz/parser_seeds.py FOLDER, if that exists; only tools/fuzz uses those.
 *
 * A target runs in a scratch folder, and new connections have Sieve registered. */
#ifndef SIEVE_TESTS_FUZZ_H
#define SIEVE_TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fuzz_target {
  const char *name;
  void (*run)(const uint8_t *bytes, size_t length);
  void (*seed)(void); /* calls fuzz_seed() for each valid input that it makes */
  struct fuzz_target *next;
};

#define FUZZ_TARGET(name, run, seed)                                                               \
  __attribute__((constructor)) static void register_##name##_target(void) {                        \
    static struct fuzz_target target = {#name, run, seed, NULL};                                   \
    fuzz_register(&target);                                                                        \
  }

void fuzz_seed(const void *bytes, size_t length);

/* Ends the process, as a finding, unless the claim holds. */
#define fuzz_require(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))
_Noreturn void fuzz_fail(const char *file, int line, const char *claim);

/* Writes the input to a file of this name, for a reader that takes a path, and returns the name. */
const char *fuzz_file(const char *name, const uint8_t *bytes, size_t length);

/* For the two drivers. */
void fuzz_register(struct fuzz_target *target);
const struct fuzz_target *fuzz_targets(void);
void fuzz_each_seed(const struct fuzz_target *target,
                    void (*take)(const struct fuzz_target *target, const uint8_t *bytes,
                                 size_t length));

#endif
