/* The arithmetic of Sieve's own aggregates; the headers of stats/ say what it means. It is C as
 * well. */

#define REGISTER_BITS 14
#define MOST_RANK 48

INLINE long statistic_hash(ulong key) {
  return hash_word(hash_word(1, key), 0);
}

INLINE int statistic_register(ulong hash) {
  return hash >> (64 - REGISTER_BITS);
}

INLINE int statistic_rank(ulong hash) {
  return min((int)clz(hash << REGISTER_BITS) + 1, MOST_RANK);
}

INLINE long statistic_weight(int rank) {
  return 1L << (MOST_RANK - min(rank, MOST_RANK));
}

/* The bits of `order` from `shift` up, which may be 64. */
INLINE long statistic_lead(ulong order, int shift) {
  return shift < 64 ? order >> shift : 0;
}

INLINE long statistic_append(ulong lead, int bits, ulong digit) {
  return lead << bits | digit;
}

INLINE int statistic_is_below(ulong a, ulong b) {
  return a < b;
}

INLINE long statistic_real_key(real64 real) {
  const int whole = real_at_most(REAL(-0x1p63), real) && real_less(real, REAL(0x1p63)) &&
                    real_equal(real_trunc(real), real);
  return whole ? real_whole_part(real) : (long)hash_word(2, real_bits(real));
}

/* The series is the paper's sigma, which stands in for the empty registers. */
INLINE long statistic_estimate(real64 used, long weights) {
  const real64 registers = REAL(1 << REGISTER_BITS);
  const real64 alpha = real_of_bits(0x3FE71547652B82FE); /* 1 / (2 ln 2) */
  if (real_equal(used, REAL(0)))
    return 0;
  real64 x = real_subtract(REAL(1), real_divide(used, registers)), empties = x;
  for (real64 factor = REAL(1); real_less(REAL(0x1p-100), x); factor = real_add(factor, factor)) {
    x = real_multiply(x, x);
    empties = real_add(empties, real_multiply(x, factor));
  }
  const real64 sum = real_add(real_multiply(registers, empties),
                              real_divide(real_from_integer(weights), REAL(1L << MOST_RANK)));
  const real64 scale = real_multiply(alpha, real_multiply(registers, registers));
  return real_whole_part(real_add(real_divide(scale, sum), REAL(0.5)));
}

INLINE real64 statistic_edge(real64 low, real64 high, long bins, long edge) {
  const real64 span = real_multiply(real_subtract(high, low), real_from_integer(edge));
  return edge == bins ? high : real_add(low, real_divide(span, real_from_integer(bins)));
}

INLINE int statistic_slot(real64 x, real64 low, real64 high, long bins) {
  if (!(real_at_most(low, x) && real_at_most(x, high)))
    return real_less(x, low) ? 0 : bins + 1;
  const real64 share = real_divide(real_subtract(x, low), real_subtract(high, low));
  long bin = min(real_whole_part(real_multiply(share, real_from_integer(bins))), bins - 1);
  if (real_less(x, statistic_edge(low, high, bins, bin)))
    bin--;
  else if (bin < bins - 1 && real_at_most(statistic_edge(low, high, bins, bin + 1), x))
    bin++;
  return bin + 1;
}

/* The lower of the two places, from 0, that a quantile lies between. */
INLINE long statistic_place(real64 quantile, long count) {
  return count > 0 ? real_whole_part(real_multiply(quantile, real_from_integer(count - 1))) : 0;
}

INLINE real64 statistic_between(real64 quantile, long count, real64 a, real64 b) {
  const real64 share = real_subtract(real_multiply(quantile, real_from_integer(count - 1)),
                                     real_from_integer(statistic_place(quantile, count)));
  const real64 gap = real_subtract(b, a);
  if (real_equal(share, REAL(0)) || real_equal(a, b))
    return real_add(a, REAL(0));
  if (real_is_finite(gap))
    return real_add(a, real_multiply(gap, share));
  return real_add(real_multiply(a, real_subtract(REAL(1), share)), real_multiply(b, share));
}

/* Half the distance, which cannot overflow. */
INLINE real64 statistic_reach(real64 low, real64 high) {
  return real_subtract(real_multiply(high, REAL(0.5)), real_multiply(low, REAL(0.5)));
}

/* The greatest power of two within a normal `reach`, since dividing by it rounds nothing. */
INLINE real64 statistic_unit(real64 reach) {
  const real64 power = real_of_bits(real_bits(reach) & 0x7ff0000000000000L);
  return real_less(REAL(0), power) ? power : reach;
}

/* The distance of x from `centre` as a fraction of four units, held between -1 and 1. */
INLINE real64 statistic_fraction(real64 x, real64 centre, real64 reach) {
  if (!real_less(REAL(0), reach) || !real_is_finite(reach))
    return REAL(0);
  const real64 units = real_divide(statistic_reach(centre, x), statistic_unit(reach));
  return real_max(real_min(real_multiply(units, REAL(0.5)), REAL(1)), REAL(-1));
}

/* From the sums of fractions and of their squares. NaN stands for NULL. */
INLINE real64 statistic_deviation(long count, real64 reach, real64 sum, real64 squares) {
  if (count < 2 || !real_is_finite(reach))
    return REAL_NAN;
  const real64 spread =
      real_subtract(squares, real_divide(real_multiply(sum, sum), real_from_integer(count)));
  const real64 variance = real_divide(real_max(spread, REAL(0)), real_from_integer(count - 1));
  return real_multiply(real_multiply(REAL(4), real_sqrt(variance)), statistic_unit(reach));
}
