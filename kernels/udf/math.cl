/* exp, log, sin and cos of a double on a CPU, where a driver's take ten times as long. The first
 * two have no branch, so that a loop which calls them is vectorised. All are within OpenCL's
 * bounds.
 *
 * It precedes a user's source, and leaves it no name but these four. */
#if !defined(SIEVE_MATH) && defined(cl_khr_fp64) && (defined(__x86_64__) || defined(__aarch64__))
#define SIEVE_MATH
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT ON

#define SIEVE_OWN static inline __attribute__((overloadable, always_inline))

/* Adding it rounds a small number, which then stands in the low bits. */
#define SIEVE_ROUNDER 0x1.8p52

/* The first part ends in so many zeros that its product with an exponent is exact. */
#define SIEVE_LN2_HIGH 0x1.62e42ffp-1
#define SIEVE_LN2_LOW -0x1.718432a1b0e26p-35

SIEVE_OWN double sieve_power_of_two(double rounded) {
  return as_double((as_ulong(rounded) + 1023) << 52);
}

/* 2^k times the series of e^r, with the power in two halves, so that it may overflow or vanish. */
SIEVE_OWN double sieve_exp(double x) {
  x = x < -746 ? -746 : x;
  x = x > 710 ? 710 : x;
  const double k = (x * M_LOG2E + SIEVE_ROUNDER) - SIEVE_ROUNDER;
  const double r = (x - k * SIEVE_LN2_HIGH) - k * SIEVE_LN2_LOW, r2 = r * r, r4 = r2 * r2;
  const double first = (1 / 2.0 + r * (1 / 6.0)) + r2 * (1 / 24.0 + r * (1 / 120.0));
  const double second = (1 / 720.0 + r * (1 / 5040.0)) + r2 * (1 / 40320.0 + r * (1 / 362880.0));
  const double third =
      (1 / 3628800.0 + r * (1 / 39916800.0)) + r2 * (1 / 479001600.0 + r * (1 / 6227020800.0));
  const double series = 1 + (r + r2 * (first + r4 * (second + r4 * third)));
  const double part = k * 0.5 + SIEVE_ROUNDER, rest = k - (part - SIEVE_ROUNDER) + SIEVE_ROUNDER;
  return series * sieve_power_of_two(part) * sieve_power_of_two(rest);
}

/* With x = 2^k (1 + f) and s = f / (2 + f), log(1 + f) is twice the series of atanh(s). */
SIEVE_OWN double sieve_log(double x) {
  const int is_tiny = x < DBL_MIN;
  const ulong bits = as_ulong(is_tiny ? x * 0x1p54 : x) + (as_ulong(1.0) - as_ulong(M_SQRT1_2));
  const double k =
      as_double(bits >> 52 | as_ulong(0x1p52)) - (0x1p52 + 1023) - (is_tiny ? 54.0 : 0.0);
  const double f = as_double((bits & ((1UL << 52) - 1)) + as_ulong(M_SQRT1_2)) - 1;
  const double s = f / (2 + f), z = s * s, z2 = z * z, z4 = z2 * z2, square = 0.5 * f * f;
  const double first = (2 / 3.0 + z * (2 / 5.0)) + z2 * (2 / 7.0 + z * (2 / 9.0));
  const double second = (2 / 11.0 + z * (2 / 13.0)) + z2 * (2 / 15.0 + z * (2 / 17.0));
  const double series = z * (first + z4 * (second + z4 * (2 / 19.0 + z * (2 / 21.0))));
  const double result =
      k * SIEVE_LN2_HIGH + (f - (square - (s * (square + series) + k * SIEVE_LN2_LOW)));
  const double special = x < 0 ? NAN : x == 0 ? -INFINITY : x;
  return (x > 0) & (x < INFINITY) ? result : special;
}

/* The sine of x + quarters * pi / 2, for x below 2^20. Each part of pi / 2 but the last has 32
 * bits. */
SIEVE_OWN double sieve_turned_sine(double x, ulong quarters) {
  const double rounded = x * M_2_PI + SIEVE_ROUNDER, k = rounded - SIEVE_ROUNDER;
  const double r = (((x - k * 0x1.921fb544p0) - k * 0x1.0b4611a6p-34) - k * 0x1.3198a2ep-69) -
                   k * 0x1.b839a252049c1p-104;
  const double z = r * r, z2 = z * z, z4 = z2 * z2;
  const double odd = (-1 / 6.0 + z * (1 / 120.0)) + z2 * (-1 / 5040.0 + z * (1 / 362880.0)) +
                     z4 * ((-1 / 39916800.0 + z * (1 / 6227020800.0)) +
                           z2 * (-1 / 1307674368000.0 + z * (1 / 355687428096000.0)));
  const double even =
      (1 / 24.0 - z * (1 / 720.0)) + z2 * (1 / 40320.0 - z * (1 / 3628800.0)) +
      z4 * ((1 / 479001600.0 - z * (1 / 87178291200.0)) + z2 * (1 / 20922789888000.0));
  const ulong turns = as_ulong(rounded) + quarters, takes_cosine = 0 - (turns & 1);
  const ulong sine = as_ulong(r + r * z * odd), cosine = as_ulong(1 + (z2 * even - 0.5 * z));
  return as_double(((sine & ~takes_cosine) | (cosine & takes_cosine)) ^ turns >> 1 << 63);
}

SIEVE_OWN double sieve_sin(double x) {
  return x == 0 ? x : fabs(x) < 0x1p20 ? sieve_turned_sine(x, 0) : sin(x);
}

SIEVE_OWN double sieve_cos(double x) {
  return fabs(x) < 0x1p20 ? sieve_turned_sine(x, 1) : cos(x);
}

/* Floats and vectors stay the driver's. */
/* clang-format off */
#define SIEVE_FOUR(T) \
  SIEVE_OWN T sieve_exp(T x) { return exp(x); } SIEVE_OWN T sieve_log(T x) { return log(x); } \
  SIEVE_OWN T sieve_sin(T x) { return sin(x); } SIEVE_OWN T sieve_cos(T x) { return cos(x); }
#define SIEVE_VECTORS(T) \
  SIEVE_FOUR(T##2) SIEVE_FOUR(T##3) SIEVE_FOUR(T##4) SIEVE_FOUR(T##8) SIEVE_FOUR(T##16)

SIEVE_FOUR(float) SIEVE_VECTORS(float) SIEVE_VECTORS(double)
/* clang-format on */

#undef exp
#undef log
#undef sin
#undef cos
#define exp sieve_exp
#define log sieve_log
#define sin sieve_sin
#define cos sieve_cos
#endif
