/* kernels/lib/sum_rule.cl, which defines a sum of reals, as C. */
#ifndef SIEVE_STATS_SUM_RULE_H
#define SIEVE_STATS_SUM_RULE_H

#include "base/value.h"

#include <math.h>
#include <sys/types.h>

_Static_assert(sizeof(long) == 8, "a long is as wide as OpenCL's");

#define INLINE static inline
#define as_long(number) value_real(number).integer
#define clz(word) ((word) ? __builtin_clzl((ulong)(word)) : 64)

#include "../../kernels/lib/sum_rule.cl"

#undef INLINE
#undef as_long
#undef clz

#endif
