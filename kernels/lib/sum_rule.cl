/* What a sum of reals is. Kernels and api/sums.c both compile this file, so it is C as well.
 *
 * A sum is the exact total of its terms, rounded once, with one exception that lets money be added
 * as integers. If there are several terms, each is a decimal of SUM_SCALE places to within
 * SUM_TOLERANCE of itself, and they do not cancel, it is the exact total of those decimals, rounded
 * once. That is within SUM_TOLERANCE * SUM_CANCELLATION of the other, which is below 1e-12.
 *
 * So a sum depends on its terms alone: not on their order, on statistics, or on who adds them. */
#define SUM_SCALE 6
#define SUM_POWER 1e6
#define SUM_DIGITS_LIMIT 0x1p51
#define SUM_TOLERANCE 0x1p-48
#define SUM_CANCELLATION 256

/* Adding this to a number below SUM_DIGITS_LIMIT rounds it to an integer, in the low bits. */
#define SUM_ROUNDER 0x1.8p52

/* Any double is SUM_BIN_LIMBS limbs, from the one of its bin upwards. A limb is so short that 2^40
 * of them add up in a long. The limb of SUM_UNIT_BIN counts ones. */
#define SUM_BIN_BITS 22
#define SUM_BIN_LIMBS 4
#define SUM_UNIT_BIN 49
#define SUM_BINS 94

INLINE int sum_is_decimal(double real) {
  const double digits = real * SUM_POWER;
  const double whole = digits + SUM_ROUNDER - SUM_ROUNDER;
  return (fabs(digits) < SUM_DIGITS_LIMIT) & (fabs(digits - whole) <= fabs(digits) * SUM_TOLERANCE);
}

/* 0 for a real that is no decimal. */
INLINE long sum_digits(double real) {
  return sum_is_decimal(real) ? as_long(real * SUM_POWER + SUM_ROUNDER) - as_long(SUM_ROUNDER) : 0;
}

/* (top * 2^shift + low) / power, rounded once. `top` and `low` are below 2^53, and `power` is one
 * of ten up to SUM_POWER: such a quotient is a tie, or too far from one for the correction to miss.
 */
INLINE double sum_quotient(long top, int shift, long low, double power) {
  const double upper = (double)top * (double)(1L << shift);
  const double near = upper + (double)low;
  const double rest = (double)low - (near - upper);
  const double quotient = near / power;
  return rest == 0 ? quotient : quotient + (fma(-quotient, power, near) + rest) / power;
}

/* `magnitude` is the total of the terms without their signs. */
INLINE int sum_cancels(double total, double magnitude) {
  return magnitude > fabs(total) * SUM_CANCELLATION;
}

/* Where a finite real's last bit lies, counted from the start of bin 0. */
INLINE int sum_place(double real) {
  const int exponent = (int)(as_long(real) >> 52 & 0x7FF);
  return exponent + (exponent == 0) - 1075 + SUM_UNIT_BIN * SUM_BIN_BITS;
}

INLINE int sum_bin(double real) {
  return sum_place(real) / SUM_BIN_BITS;
}

INLINE long sum_limb(double real, int limb) {
  const long bits = as_long(real), hidden = 1L << 52;
  const ulong mantissa = (ulong)((bits & (hidden - 1)) | (bits >> 52 & 0x7FF ? hidden : 0));
  const int down = limb * SUM_BIN_BITS - sum_place(real) % SUM_BIN_BITS;
  const ulong moved = down < 0 ? mantissa << -down : down < 64 ? mantissa >> down : 0;
  const long part = (long)(moved & ((1UL << SUM_BIN_BITS) - 1));
  return bits < 0 ? -part : part;
}

/* The total of limbs[i] * 2^(exponent + i * width), rounded once. It overwrites the limbs. */
static double sum_round(long *limbs, int count, int width, int exponent) {
  long carry = 0;
  for (int i = 0; i < count; i++)
    carry = (limbs[i] + carry) >> width;
  const long sign = carry < 0 ? -1 : 1;
  long lead = 0;
  for (int i = 0; i < count; i++) {
    lead = sign * limbs[i] + (lead >> width);
    limbs[i] = lead & ((1L << width) - 1);
  }
  /* The leading 63 bits, of which the last also tells whether any follow. */
  exponent += (count - 1) * width;
  for (int i = count - 2; i >= 0; i--) {
    const int room = (int)clz(lead) - 1;
    const int taken = room < width ? room : width;
    const long left = limbs[i] & ((1L << (width - taken)) - 1);
    lead = lead << taken | limbs[i] >> (width - taken) | (left != 0);
    exponent -= taken;
  }
  return ldexp((double)(sign * lead), exponent);
}

/* The same for the limbs from `first` up to `end` among those of all the bins. */
INLINE double sum_round_bins(long *limbs, int first, int end) {
  return first < end ? sum_round(limbs + first, end - first, SUM_BIN_BITS,
                                 (first - SUM_UNIT_BIN) * SUM_BIN_BITS)
                     : 0;
}
