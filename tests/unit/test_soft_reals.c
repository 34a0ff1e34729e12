/* kernels/lib/soft_reals.cl, as C, against the processor's own arithmetic. */
#include "support.h"

#include <math.h>
#include <string.h>
#include <sys/types.h>

static uint as_uint(float number) {
  uint bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

#define clz __builtin_clzl
#define mul_hi(a, b) ((ulong)((unsigned __int128)(a) * (b) >> 64))

#include "../../kernels/lib/soft_reals.cl"

union number {
  real64 soft;
  double hard;
};

static ulong next_word(void) {
  static ulong state = 1;
  state ^= state << 13;
  state ^= state >> 7;
  return state ^= state << 17;
}

/* Runs of ones and zeros make ties, and exponents near `other`'s make sums cancel. */
static union number pick(ulong other) {
  ulong ones = (1UL << 52) - 1, run = ones >> next_word() % 53 << next_word() % 53;
  const ulong fractions[] = {0, run, ~run, next_word(), next_word() & run, other, other ^ run};
  const ulong fields[] = {0,
                          0x7FF,
                          next_word(),
                          next_word() % 60,
                          0x7FF - next_word() % 60,
                          1023 + next_word() % 128 - 64,
                          (other >> 52) + next_word() % 3,
                          (other >> 52) - next_word() % 60};
  return (union number){{next_word() << 63 | (fields[next_word() % 8] & 0x7FF) << 52 |
                         (fractions[next_word() % 7] & ones)}};
}

static void compare(const char *name, real64 soft, double hard, double a, double b) {
  union number got = {soft}, wanted = {.hard = hard};
  if (isnan(hard) ? !isnan(got.hard) : soft.bits != wanted.soft.bits)
    ck_abort_msg("%s of %a and %a is %a, not %a", name, a, b, hard, got.hard);
}

#define SAME(soft_result, hard_result)                                                             \
  compare(#soft_result, soft_result, (double)(hard_result), a.hard, b.hard)

START_TEST(every_operation_gives_the_processors_bits) {
  for (int i = 0; i < 2000000; i++) {
    union number a = pick(next_word()), b = pick(a.soft.bits);
    long integer = (long)b.soft.bits >> next_word() % 64;
    int exponent = (int)(next_word() % 4400) - 2200;
    SAME(real_add(a.soft, b.soft), a.hard + b.hard);
    SAME(real_subtract(a.soft, b.soft), a.hard - b.hard);
    SAME(real_multiply(a.soft, b.soft), a.hard * b.hard);
    SAME(real_divide(a.soft, b.soft), a.hard / b.hard);
    SAME(real_sqrt(a.soft), sqrt(a.hard));
    SAME(real_trunc(a.soft), trunc(a.hard));
    SAME(real_floor(a.soft), floor(a.hard));
    SAME(real_ceil(a.soft), ceil(a.hard));
    SAME(real_size(a.soft), fabs(a.hard));
    SAME(real_from_integer(integer), integer);
    SAME(real_from_integer(real_equal(a.soft, b.soft)), a.hard == b.hard);
    SAME(real_from_integer(real_less(a.soft, b.soft)), a.hard < b.hard);
    SAME(real_from_integer(real_at_most(a.soft, b.soft)), a.hard <= b.hard);
    if (a.hard != b.hard) { /* C leaves open which of two zeros is less */
      SAME(real_min(a.soft, b.soft), isnan(a.hard) || b.hard < a.hard ? b.hard : a.hard);
      SAME(real_max(a.soft, b.soft), isnan(a.hard) || b.hard > a.hard ? b.hard : a.hard);
    }
    if (isfinite(a.hard))
      SAME(real_ldexp(a.soft, exponent), ldexp(a.hard, exponent));
    if (fabs(a.hard) < 0x1p63)
      SAME(real_from_integer(real_whole_part(a.soft)), (long)a.hard);
  }
}
END_TEST

START_TEST(constants_widen_exactly) {
  const float constants[] = {0, -1, 0.5F, 1e6F, 0x1.8p52F, -0x1p63F, 0x1p-100F};
  for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
    compare("REAL", REAL(constants[i]), constants[i], constants[i], 0);
}
END_TEST

TEST_SUITE(soft_reals) {
  tcase_add_test(tests, every_operation_gives_the_processors_bits);
  tcase_add_test(tests, constants_widen_exactly);
}
