/* IEEE 754 doubles from integers, rounded to the nearest, for a device without fp64. It comes
 * before values.cl, which has the same names for any other device. It is C as well. */
#undef cl_khr_fp64

/* A struct, so that no operator or conversion of C's applies to it unnoticed. */
typedef struct {
  ulong bits;
} real64;

#define SOFT_SIGN (1UL << 63)
#define SOFT_INFINITY (0x7FFUL << 52)
#define SOFT_NAN (0xFFFUL << 51)

static inline real64 real_of_bits(ulong bits) {
  const real64 real = {bits};
  return real;
}

static inline long real_bits(real64 real) {
  return (long)real.bits;
}

static inline ulong soft_size(real64 real) {
  return real.bits & ~SOFT_SIGN;
}

/* For a constant that is 0 or a normal float. */
#define REAL(number) soft_widen(as_uint((float)(number)))

static inline real64 soft_widen(ulong bits) {
  const ulong size = bits & 0x7FFFFFFF;
  return real_of_bits((bits ^ size) << 32 | (size ? (size << 29) + ((1023UL - 127) << 52) : 0));
}

/* A finite real's size is its mantissa * 2^exponent. */
static inline ulong soft_mantissa(real64 real) {
  return (real.bits & ((1UL << 52) - 1)) | (ulong)(soft_size(real) >> 52 != 0) << 52;
}

static inline int soft_exponent(real64 real) {
  const int field = (int)(soft_size(real) >> 52);
  return field + (field == 0) - 1075;
}

/* The mantissa of a real that is not 0, moved up to 53 bits. */
static inline ulong soft_normalize(real64 real, int *exponent) {
  const int up = (int)clz(soft_mantissa(real)) - 11;
  *exponent = soft_exponent(real) - up;
  return soft_mantissa(real) << up;
}

/* The last bit also tells whether any were lost. */
static inline ulong soft_shift_down(ulong word, int count) {
  return count > 63 ? word != 0 : word >> count | (word >> count << count != word);
}

/* The real nearest to size * 2^exponent. A size of 55 bits or more may end in such a last bit. */
static real64 soft_round(ulong sign, ulong size, int exponent) {
  sign &= SOFT_SIGN;
  if (size == 0)
    return real_of_bits(sign);
  const int up = (int)clz(size), field = exponent - up + 63 + 1023;
  if (field >= 0x7FF)
    return real_of_bits(sign | SOFT_INFINITY);
  size = soft_shift_down(size << up, field < 1 ? 1 - field : 0);
  const ulong kept = (size >> 11) + ((size & 0x7FF) + (size >> 11 & 1) > 0x400);
  return real_of_bits(sign | (((ulong)(field < 1 ? 0 : field - 1) << 52) + kept));
}

static inline real64 real_from_integer(long integer) {
  return soft_round((ulong)integer, integer < 0 ? -(ulong)integer : (ulong)integer, 0);
}

/* For a real whose whole part fits. */
static inline long real_whole_part(real64 real) {
  const int exponent = soft_exponent(real);
  const ulong size = exponent >= 0    ? soft_mantissa(real) << (exponent & 63)
                     : exponent > -64 ? soft_mantissa(real) >> -exponent
                                      : 0;
  return (long)(real.bits & SOFT_SIGN ? -size : size);
}

static inline int soft_are_ordered(real64 a, real64 b) {
  return (soft_size(a) <= SOFT_INFINITY) & (soft_size(b) <= SOFT_INFINITY);
}

static inline long soft_order(real64 real) {
  return real.bits & SOFT_SIGN ? -(long)soft_size(real) : (long)real.bits;
}

#define SOFT_COMPARISON(name, operator)                                                            \
  static inline int name(real64 a, real64 b) {                                                     \
    return soft_are_ordered(a, b) & (soft_order(a) operator soft_order(b));                        \
  }
SOFT_COMPARISON(real_equal, ==)
SOFT_COMPARISON(real_less, <)
SOFT_COMPARISON(real_at_most, <=)

static inline real64 real_min(real64 a, real64 b) {
  return real_less(b, a) || soft_size(a) > SOFT_INFINITY ? b : a;
}

static inline real64 real_max(real64 a, real64 b) {
  return real_less(a, b) || soft_size(a) > SOFT_INFINITY ? b : a;
}

static inline real64 real_size(real64 real) {
  return real_of_bits(soft_size(real));
}

static real64 real_add(real64 x, real64 y) {
  const int swaps = soft_size(x) < soft_size(y), opposed = (x.bits ^ y.bits) >> 63;
  const real64 a = swaps ? y : x, b = swaps ? x : y;
  if (soft_size(a) >= SOFT_INFINITY)
    return opposed && soft_size(b) == SOFT_INFINITY ? real_of_bits(SOFT_NAN) : a;
  const ulong large = soft_mantissa(a) << 10;
  const ulong small = soft_shift_down(soft_mantissa(b) << 10, soft_exponent(a) - soft_exponent(b));
  const ulong size = opposed ? large - small : large + small;
  return soft_round(size ? a.bits : a.bits & b.bits, size, soft_exponent(a) - 10);
}

static inline real64 real_subtract(real64 a, real64 b) {
  return real_add(a, real_of_bits(b.bits ^ SOFT_SIGN));
}

/* A product or quotient that needs no arithmetic. Being both, it is NaN. */
static inline real64 soft_extreme(real64 a, real64 b, int is_zero, int is_infinite) {
  return real_of_bits(!soft_are_ordered(a, b) || (is_zero && is_infinite)
                          ? SOFT_NAN
                          : ((a.bits ^ b.bits) & SOFT_SIGN) | (is_zero ? 0 : SOFT_INFINITY));
}

static real64 real_multiply(real64 a, real64 b) {
  const int is_zero = !soft_size(a) || !soft_size(b);
  const int is_infinite = soft_size(a) >= SOFT_INFINITY || soft_size(b) >= SOFT_INFINITY;
  if (is_zero || is_infinite)
    return soft_extreme(a, b, is_zero, is_infinite);
  int first, second;
  const ulong x = soft_normalize(a, &first) << 11, y = soft_normalize(b, &second) << 11;
  return soft_round(a.bits ^ b.bits, mul_hi(x, y) | (x * y != 0), first + second - 22 + 64);
}

static real64 real_divide(real64 a, real64 b) {
  const int is_zero = !soft_size(a) || soft_size(b) >= SOFT_INFINITY;
  const int is_infinite = soft_size(a) >= SOFT_INFINITY || !soft_size(b);
  if (is_zero || is_infinite)
    return soft_extreme(a, b, is_zero, is_infinite);
  int first, second;
  ulong rest = soft_normalize(a, &first), quotient = 0;
  const ulong divisor = soft_normalize(b, &second);
  for (int bits = 0; bits < 55; bits += 11) {
    const ulong digit = (rest << 11) / divisor;
    quotient = (quotient << 11) + digit;
    rest = (rest << 11) - digit * divisor;
  }
  return soft_round(a.bits ^ b.bits, quotient << 1 | (rest != 0), first - second - 56);
}

static real64 real_sqrt(real64 real) {
  if (!soft_size(real) || real.bits >= SOFT_INFINITY)
    return !soft_size(real) || real.bits == SOFT_INFINITY ? real : real_of_bits(SOFT_NAN);
  int exponent;
  ulong digits = soft_normalize(real, &exponent), root = 0, rest = 0;
  digits <<= 10 + (exponent & 1);
  for (int bit = 0; bit < 55; bit++, digits <<= 2) {
    const ulong trial = root << 2 | 1;
    rest = rest << 2 | digits >> 62;
    root = root << 1 | (rest >= trial);
    rest -= rest >= trial ? trial : 0;
  }
  return soft_round(0, root << 1 | (rest != 0), (exponent >> 1) - 29);
}

/* For a finite real. */
static inline real64 real_ldexp(real64 real, int exponent) {
  return soft_round(real.bits, soft_mantissa(real), soft_exponent(real) + exponent);
}

static inline real64 real_trunc(real64 real) {
  const int places = -soft_exponent(real);
  return places <= 0
             ? real
             : real_of_bits(places > 52 ? real.bits & SOFT_SIGN : real.bits >> places << places);
}

static inline real64 real_floor(real64 real) {
  const real64 whole = real_trunc(real);
  return real_less(real, whole) ? real_subtract(whole, REAL(1)) : whole;
}

static inline real64 real_ceil(real64 real) {
  const real64 whole = real_trunc(real);
  return real_less(whole, real) ? real_add(whole, REAL(1)) : whole;
}
