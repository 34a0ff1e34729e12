/* The files of kernels/lib/, as C. So an operation means the same wherever a query runs. */
#ifndef SIEVE_STATS_KERNEL_LIBRARY_H
#define SIEVE_STATS_KERNEL_LIBRARY_H

#include "base/value.h"

#include <limits.h>
#include <math.h>
#include <sys/types.h>

/* They are written to OpenCL's rules, about which a C compiler has many warnings. */
#pragma GCC system_header

_Static_assert(sizeof(long) == 8, "a long is as wide as OpenCL's");

typedef unsigned char uchar;

static inline long as_long(double real) {
  return value_real(real).integer;
}

static inline double as_double(long bits) {
  return value_integer(bits).real;
}

#define AS_C
#define cl_khr_fp64
#define cl_khr_int64_base_atomics
#define __global
#define INLINE static inline __attribute__((always_inline))
#define PEEK(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define atom_cmpxchg __sync_val_compare_and_swap
#define atomic_cmpxchg __sync_val_compare_and_swap
#define clz(word) (((word) ? __builtin_clzl((ulong)(word)) : 64) - (64 - 8 * (int)sizeof(word)))
#define popcount __builtin_popcountl
#define mul_hi(a, b) ((long)((__int128)(a) * (b) >> 64))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))

/* clang-format off */
#include "../../kernels/lib/values.cl"
#include "../../kernels/lib/text.cl"
#include "../../kernels/lib/cells.cl"
#include "../../kernels/lib/statistics.cl"
#include "../../kernels/lib/sum_rule.cl"
#include "../../kernels/lib/sums.cl"
/* clang-format on */

#undef cl_khr_fp64
#undef cl_khr_int64_base_atomics
#undef INLINE
#undef clz
#undef popcount
#undef min
#undef max
#undef sum_report

#endif
