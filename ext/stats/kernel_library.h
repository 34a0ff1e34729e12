/* The files of kernels/lib/ that define sums and statistics, as C. So they mean the same wherever a
 * query runs. */
#ifndef SIEVE_STATS_KERNEL_LIBRARY_H
#define SIEVE_STATS_KERNEL_LIBRARY_H

#include "base/value.h"

#include <math.h>
#include <sys/types.h>

_Static_assert(sizeof(long) == 8, "a long is as wide as OpenCL's");

#define cl_khr_fp64
#define INLINE static inline
#define as_long(number) value_real(number).integer
#define clz(word) ((word) ? __builtin_clzl((ulong)(word)) : 64)
#define min(a, b) ((a) < (b) ? (a) : (b))

/* As in kernels/lib/values.cl. */
static inline ulong hash_word(ulong hash, ulong word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15UL;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93UL;
  return hash ^ hash >> 32;
}

#include "../../kernels/lib/statistics.cl"
#include "../../kernels/lib/sum_rule.cl"

#undef cl_khr_fp64
#undef INLINE
#undef as_long
#undef clz
#undef min

#endif
