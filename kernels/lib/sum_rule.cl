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

INLINE int sum_is_decimal(real64 real) {
  const real64 digits = real_multiply(real, REAL(SUM_POWER)), size = real_size(digits);
  const real64 whole = real_subtract(real_add(digits, REAL(SUM_ROUNDER)), REAL(SUM_ROUNDER));
  const real64 miss = real_size(real_subtract(digits, whole));
  return real_less(size, REAL(SUM_DIGITS_LIMIT)) &
         real_at_most(miss, real_multiply(size, REAL(SUM_TOLERANCE)));
}

/* 0 for a real that is no decimal. */
INLINE long sum_digits(real64 real) {
  const real64 rounded = real_add(real_multiply(real, REAL(SUM_POWER)), REAL(SUM_ROUNDER));
  return sum_is_decimal(real) ? real_bits(rounded) - real_bits(REAL(SUM_ROUNDER)) : 0;
}

/* dividend - quotient * power, exactly: either half of the quotient has an exact product. */
INLINE real64 sum_remainder(real64 dividend, real64 quotient, real64 power) {
  const real64 upper = real_of_bits(real_bits(quotient) & -(1L << 26));
  return real_subtract(real_subtract(dividend, real_multiply(upper, power)),
                       real_multiply(real_subtract(quotient, upper), power));
}

/* (top * 2^shift + low) / power, rounded once. `top` and `low` are below 2^53, and `power` is one
 * of ten up to SUM_POWER: such a quotient is a tie, or too far from one for the correction to miss.
 */
INLINE real64 sum_quotient(long top, int shift, long low, real64 power) {
  const real64 upper = real_multiply(real_from_integer(top), real_from_integer(1L << shift));
  const real64 near = real_add(upper, real_from_integer(low));
  const real64 rest = real_subtract(real_from_integer(low), real_subtract(near, upper));
  const real64 quotient = real_divide(near, power);
  if (real_equal(rest, REAL(0)))
    return quotient;
  return real_add(quotient,
                  real_divide(real_add(sum_remainder(near, quotient, power), rest), power));
}

/* `magnitude` is the total of the terms without their signs. */
INLINE int sum_cancels(real64 total, real64 magnitude) {
  return real_less(real_multiply(real_size(total), REAL(SUM_CANCELLATION)), magnitude);
}

/* Where a finite real's last bit lies, counted from the start of bin 0. */
INLINE int sum_place(real64 real) {
  const int exponent = (int)(real_bits(real) >> 52 & 0x7FF);
  return exponent + (exponent == 0) - 1075 + SUM_UNIT_BIN * SUM_BIN_BITS;
}

INLINE int sum_bin(real64 real) {
  return sum_place(real) / SUM_BIN_BITS;
}

INLINE long sum_limb(real64 real, int limb) {
  const long bits = real_bits(real), hidden = 1L << 52;
  const ulong mantissa = (ulong)((bits & (hidden - 1)) | (bits >> 52 & 0x7FF ? hidden : 0));
  const int down = limb * SUM_BIN_BITS - sum_place(real) % SUM_BIN_BITS;
  const ulong moved = down < 0 ? mantissa << -down : down < 64 ? mantissa >> down : 0;
  const long part = (long)(moved & ((1UL << SUM_BIN_BITS) - 1));
  return bits < 0 ? -part : part;
}

/* The total of limbs[i] * 2^(exponent + i * width), rounded once. It overwrites the limbs. */
static real64 sum_round(long *limbs, int count, int width, int exponent) {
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
  return real_ldexp(real_from_integer(sign * lead), exponent);
}

/* The same for the limbs from `first` up to `end` among those of all the bins. */
INLINE real64 sum_round_bins(long *limbs, int first, int end) {
  return first < end ? sum_round(limbs + first, end - first, SUM_BIN_BITS,
                                 (first - SUM_UNIT_BIN) * SUM_BIN_BITS)
                     : REAL(0);
}
