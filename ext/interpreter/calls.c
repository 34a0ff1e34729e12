/* The functions that nodes call by name, each over a vector. Their bodies are kernels/lib/'s. */
#include "interpreter/machine_state.h"
#include "stats/kernel_library.h"

#include <string.h>

enum {
  MOST_PARAMETERS = 11
};

/* A parameter that is an integer, a real, or the address of an array. */
#define I(number) in[number][i].integer
#define R(number) in[number][i].real
#define A(number) in[number][i].address

#define SAME(X, name, result, ...) X(name, result, name(__VA_ARGS__))

#define FUNCTIONS(X)                                                                               \
  SAME(X, as_long, integer, R(0))                                                                  \
  SAME(X, as_double, real, I(0))                                                                   \
  SAME(X, ceil, real, R(0))                                                                        \
  SAME(X, floor, real, R(0))                                                                       \
  SAME(X, trunc, real, R(0))                                                                       \
  SAME(X, sqrt, real, R(0))                                                                        \
  SAME(X, fmin, real, R(0), R(1))                                                                  \
  SAME(X, fmax, real, R(0), R(1))                                                                  \
  X(clamp, real, fmin(fmax(R(0), R(1)), R(2)))                                                     \
  X(isinf, integer, fabs(R(0)) == INFINITY)                                                        \
  X(isnan, integer, !!isnan(R(0)))                                                                 \
  SAME(X, hash_word, integer, I(0), I(1))                                                          \
  SAME(X, add_overflows, integer, I(0), I(1))                                                      \
  SAME(X, subtract_overflows, integer, I(0), I(1))                                                 \
  SAME(X, multiply_overflows, integer, I(0), I(1))                                                 \
  SAME(X, shift_left, integer, I(0), I(1))                                                         \
  SAME(X, shift_right, integer, I(0), I(1))                                                        \
  SAME(X, list_contains, integer, A(0), I(1), I(2))                                                \
  SAME(X, real_from_code, real, I(0))                                                              \
  SAME(X, real_order, integer, R(0))                                                               \
  SAME(X, real_from_order, real, I(0))                                                             \
  SAME(X, real_to_integer, integer, R(0))                                                          \
  SAME(X, real_is_whole, integer, R(0))                                                            \
  SAME(X, real_abs, real, R(0))                                                                    \
  SAME(X, compare_integer_real, integer, I(0), R(1))                                               \
  SAME(X, real_exponent, integer, R(0))                                                            \
  SAME(X, real_scale, real, R(0), I(1))                                                            \
  SAME(X, text_is_null, integer, A(0), I(1))                                                       \
  SAME(X, text_compare, integer, A(0), I(1), A(2), I(3))                                           \
  SAME(X, text_compare_rows, integer, A(0), I(1), A(2), I(3))                                      \
  SAME(X, text_key, integer, A(0), I(1))                                                           \
  SAME(X, text_length, integer, A(0), I(1))                                                        \
  SAME(X, text_like, integer, A(0), I(1), A(2), I(3), I(4))                                        \
  SAME(X, sum_is_decimal, integer, R(0))                                                           \
  SAME(X, sum_digits, integer, R(0))                                                               \
  SAME(X, sum_quotient, real, I(0), I(1), I(2), R(3))                                              \
  SAME(X, sum_cancels, integer, R(0), R(1))                                                        \
  SAME(X, sum_bin, integer, R(0))                                                                  \
  SAME(X, sum_limb, integer, R(0), I(1))                                                           \
  SAME(X, sum_of_limbs, real, I(0), I(1), I(2), I(3), I(4), I(5), I(6), I(7), I(8), I(9), I(10))   \
  SAME(X, sum_of_bins, real, A(0), I(1), I(2), I(3), I(4), I(5), I(6))                             \
  SAME(X, sum_with_infinities, real, R(0), I(1), I(2))                                             \
  X(sum_report, integer, report_doubt(&machine->launch->header->full_group_table, I(0)))           \
  SAME(X, statistic_hash, integer, I(0))                                                           \
  SAME(X, statistic_register, integer, I(0))                                                       \
  SAME(X, statistic_rank, integer, I(0))                                                           \
  SAME(X, statistic_weight, integer, I(0))                                                         \
  SAME(X, statistic_lead, integer, I(0), I(1))                                                     \
  SAME(X, statistic_append, integer, I(0), I(1), I(2))                                             \
  SAME(X, statistic_is_below, integer, I(0), I(1))                                                 \
  SAME(X, statistic_real_key, integer, R(0))                                                       \
  SAME(X, statistic_estimate, integer, R(0), I(1))                                                 \
  SAME(X, statistic_slot, integer, R(0), R(1), R(2), I(3))                                         \
  SAME(X, statistic_place, integer, R(0), I(1))                                                    \
  SAME(X, statistic_between, real, R(0), I(1), R(2), R(3))                                         \
  SAME(X, statistic_reach, real, R(0), R(1))                                                       \
  SAME(X, statistic_fraction, real, R(0), R(1), R(2))                                              \
  SAME(X, statistic_deviation, real, I(0), R(1), R(2), R(3))

#define DEFINE(name, result, expression)                                                           \
  static VECTORISED OPERATION(call_##name) {                                                       \
    union word *restrict out = OUTPUT;                                                             \
    const union word *in[MOST_PARAMETERS];                                                         \
    for (int i = 0; i < MOST_PARAMETERS; i++)                                                      \
      in[i] = i < at->in_count ? INPUT(i) : out;                                                   \
    for (int i = 0; i < count; i++)                                                                \
      out[i].result = (expression);                                                                \
    return count;                                                                                  \
  }

FUNCTIONS(DEFINE)

/* The text of a call, in which each parameter now stands as "R(n)" if it is a real. */
#undef I
#undef R
#undef A
#define LIST(name, result, expression) {#name, #expression, call_##name},

operation *call_of(const char *name, unsigned *reals) {
  static const struct function {
    const char *name, *text;
    operation *run;
  } functions[] = {FUNCTIONS(LIST)};
  for (const struct function *f = functions; f < functions + COUNT_OF(functions); f++) {
    if (strcmp(f->name, name) != 0)
      continue;
    *reals = 0;
    for (const char *real = f->text; (real = strstr(real, "R(")); real++)
      *reals |= 1U << (real[2] - '0');
    return f->run;
  }
  return NULL;
}
