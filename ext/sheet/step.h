/* The steps of kernels/sheet/, as C and as launches. A file includes those that it runs, and
 *
 *     RUN(site, move_words, rows, .from = ..., .to = ...);
 *
 * runs one on the site's GPU, or else on all cores. A parameter that is left out is 0 or NULL. */
#ifndef SIEVE_SHEET_STEP_H
#define SIEVE_SHEET_STEP_H

#include "base/vectorised.h"
#include "sheet/field.h"
#include "stats/kernel_library.h"

#include <string.h>

#pragma GCC system_header

/* A step tests widths and kinds in every row, and the compiler is to take that out of the loop. */
#ifndef __clang__
#pragma GCC optimize("unswitch-loops", "fp-contract=off")
#endif

#define INLINE static inline __attribute__((always_inline))
#define clz __builtin_clzl
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define EACH_ROW(row) for (long row = stretch.first; row < stretch.end; row++)

#include "../../kernels/sheet/step.cl"

/* A struct view, as the host names its arrays. */
struct column {
  struct device_buffer *words, *types;
  int64_t width, kind, base, power, type;
};

struct column column_of(const struct field *field);

struct sheet_step {
  const char *name;
  const char *words; /* of its parameters: 'a' for each array, and 'n' for each number */
  bool takes_ranges;
  void (*run)(const void *parameters, struct stretch stretch);
};

#define ARRAY_ARGUMENT(type, name) struct device_buffer *name;
#define NUMBER_ARGUMENT(name) int64_t name;
#define VIEW_ARGUMENT(name) struct column name;
#define ARRAY_WORDS(type, name) "a"
#define NUMBER_WORDS(name) "n"
#define VIEW_WORDS(name) "aannnnn"

#define DECLARE_STEP(name, takes_ranges)                                                           \
  STEP_STRUCT(name);                                                                               \
  STEP_BODY(name);                                                                                 \
  struct name##_arguments {                                                                        \
    name##_PARAMETERS(ARRAY_ARGUMENT, NUMBER_ARGUMENT, VIEW_ARGUMENT)                              \
  };                                                                                               \
  static VECTORISED void run_##name(const void *parameters, struct stretch stretch) {              \
    struct name t;                                                                                 \
    memcpy(&t, parameters, sizeof t);                                                              \
    do_##name(t, stretch);                                                                         \
  }                                                                                                \
  static const struct sheet_step name##_step = {                                                   \
      #name, name##_PARAMETERS(ARRAY_WORDS, NUMBER_WORDS, VIEW_WORDS), takes_ranges, run_##name};  \
  STEP_BODY(name)
#define STEP(name) DECLARE_STEP(name, false)
#define RANGE_STEP(name) DECLARE_STEP(name, true)

#define RUN(site, name, rows, ...)                                                                 \
  site_run(site, &name##_step, rows, &(struct name##_arguments){__VA_ARGS__})

void site_run(struct site *site, const struct sheet_step *step, int64_t rows,
              const void *arguments);

static inline int64_t site_ranges(const struct site *site, int64_t rows) {
  return (rows + site->range_rows - 1) / site->range_rows;
}

/* The first clears the array in which steps answer. The second waits for them, and reads it. */
#define ANSWER_WORDS 16

struct answers {
  uint64_t words[ANSWER_WORDS];
};

struct device_buffer *site_ask(struct site *site);
struct answers site_answers(struct site *site);

#endif
