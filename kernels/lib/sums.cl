/* Reading sums of reals from their accumulators; see plan/group/total.c. It follows sum_rule.cl. */

/* Tells the host of a group in doubt, through the word that would name a full group table. */
#define sum_report(doubt) report_doubt((volatile __global uint *)q->launch.header, doubt)

INLINE int report_doubt(volatile __global uint *word, int doubt) {
  if (doubt && !PEEK(word))
    atomic_cmpxchg(word, 0U, UINT_MAX);
  return 1;
}

INLINE real64 sum_of_limbs(int count, int width, int exponent, long a, long b, long c, long d,
                           long e, long f, long g, long h) {
  long limbs[] = {a, b, c, d, e, f, g, h};
  return sum_round(limbs, count, width, exponent);
}

/* `ones` plus a group's bins from `first` up to `end`. Bin 0 has the key `key`, and a cell holds
 * its key if `hashed`, a count of rows, and the limbs. */
static real64 sum_of_bins(__global const ulong *cells, int capacity, int hashed, long key,
                          int first, int end, long ones) {
  long limbs[SUM_BINS + SUM_BIN_LIMBS];
  const int cell_words = hashed + 1 + SUM_BIN_LIMBS;
  if (ones) {
    first = min(first, SUM_UNIT_BIN);
    end = max(end, SUM_UNIT_BIN + 1);
  }
  if (first >= end)
    return REAL(0);
  for (int i = first; i < end + SUM_BIN_LIMBS; i++)
    limbs[i] = i == SUM_UNIT_BIN ? ones : 0;
  for (int bin = first; bin < end; bin++) {
    const ulong word = key + bin;
    const ulong cell = hashed ? cell_find(cells, capacity, cell_words, &word, 1) : word;
    for (int i = 0; i < SUM_BIN_LIMBS; i++)
      limbs[bin + i] += cells[cell * cell_words + hashed + 1 + i];
  }
  return sum_round_bins(limbs, first, end + SUM_BIN_LIMBS);
}

INLINE real64 sum_with_infinities(real64 total, int negative, int positive) {
  return negative && positive ? REAL_NAN
         : negative           ? real_subtract(REAL(0), REAL_INFINITY)
         : positive           ? REAL_INFINITY
                              : total;
}
