/* One batch of an aggregate that SQLite feeds row by row; see stats/summary.h. The batch has at
 * most 2^20 words, and `out` starts as zeros. */

#define TALLY(name)                                                                                \
  __kernel void name(__global const ulong *words, long count, __global uint *out, long a, long b,  \
                     long c)
#define EACH_WORD(i) for (long i = get_global_id(0); i < count; i += get_global_size(0))

TALLY(tally_registers) {
  EACH_WORD(i) {
    const ulong hash = statistic_hash(words[i]);
    atomic_max(&out[statistic_register(hash)], statistic_rank(hash));
  }
}

/* The `b` bits of each word from bit `a` up. */
TALLY(tally_digits) {
  EACH_WORD(i) {
    atomic_inc(&out[words[i] >> a & ((1 << b) - 1)]);
  }
}

#ifdef cl_khr_fp64
/* Low, high and bins. */
TALLY(tally_slots) {
  EACH_WORD(i) {
    atomic_inc(&out[statistic_slot(as_double(words[i]), as_double(a), as_double(b), c)]);
  }
}

/* Each work-item writes a struct moment_part for its own words. */
TALLY(tally_moments) {
  double low = INFINITY, high = -INFINITY, rows = 0, sum = 0, squares = 0;
  EACH_WORD(i) {
    low = fmin(low, as_double(words[i]));
    high = fmax(high, as_double(words[i]));
    rows++;
  }
  const double reach = statistic_reach(low, high);
  EACH_WORD(i) {
    const double fraction = statistic_fraction(as_double(words[i]), low, reach);
    sum += fraction;
    squares += fraction * fraction;
  }
  __global double *part = (__global double *)out + 5 * get_global_id(0);
  part[0] = rows;
  part[1] = low;
  part[2] = reach;
  part[3] = sum;
  part[4] = squares;
}
#endif
