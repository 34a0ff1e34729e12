/* The built-in functions that Sieve's own kernels may call on PoCL, which otherwise spends half of
 * each compilation on its header of all 18,000 lines of them. A kernel that calls another still
 * builds, at a second try and with a complaint on stderr: add the function here.
 *
 * A function has all its scalar overloads, so that a call picks the one that it picks elsewhere. */
#define SIEVE_BUILTIN __attribute__((overloadable))
#define SIEVE_PURE __attribute__((overloadable, const))

#define SIEVE_NUMBER(T)                                                                            \
  SIEVE_PURE T min(T, T), max(T, T), clamp(T, T, T);                                               \
  SIEVE_PURE long convert_long_sat(T), convert_long_sat_rte(T);                                    \
  SIEVE_BUILTIN T##4 vload4(size_t, const __global T *), vload4(size_t, const __local T *),        \
      vload4(size_t, const __private T *);                                                         \
  SIEVE_BUILTIN void vstore4(T##4, size_t, __global T *), vstore4(T##4, size_t, __local T *),      \
      vstore4(T##4, size_t, __private T *);

#define SIEVE_INTEGER(T, UNSIGNED)                                                                 \
  SIEVE_NUMBER(T)                                                                                  \
  SIEVE_PURE UNSIGNED abs(T), abs_diff(T, T);                                                      \
  SIEVE_PURE T clz(T), popcount(T), mul_hi(T, T), rotate(T, T), add_sat(T, T), sub_sat(T, T);

#define SIEVE_INTEGERS(T) SIEVE_INTEGER(T, u##T) SIEVE_INTEGER(u##T, u##T)
#define SIEVE_HALVES(T, WHOLE)                                                                     \
  SIEVE_PURE WHOLE upsample(T, u##T);                                                              \
  SIEVE_PURE u##WHOLE upsample(u##T, u##T);

#define SIEVE_REAL(T)                                                                              \
  SIEVE_NUMBER(T)                                                                                  \
  SIEVE_PURE T fabs(T), sign(T), ceil(T), floor(T), trunc(T), round(T), rint(T), sqrt(T);          \
  SIEVE_PURE T fmin(T, T), fmax(T, T), copysign(T, T), pow(T, T), ldexp(T, int), fma(T, T, T);     \
  SIEVE_PURE int isfinite(T), isinf(T), isnan(T);

#define SIEVE_ATOMIC(name, T, PLACE)                                                               \
  SIEVE_BUILTIN T name##_add(PLACE, T), name##_sub(PLACE, T), name##_inc(PLACE),                   \
      name##_min(PLACE, T), name##_max(PLACE, T), name##_and(PLACE, T), name##_or(PLACE, T),       \
      name##_xor(PLACE, T), name##_xchg(PLACE, T), name##_cmpxchg(PLACE, T, T);

#define SIEVE_ATOMICS(name, T)                                                                     \
  SIEVE_ATOMIC(name, T, volatile __global T *) SIEVE_ATOMIC(name, T, volatile __local T *)

/* clang-format off */
SIEVE_INTEGERS(char) SIEVE_INTEGERS(short) SIEVE_INTEGERS(int) SIEVE_INTEGERS(long)
SIEVE_HALVES(char, short) SIEVE_HALVES(short, int) SIEVE_HALVES(int, long)
SIEVE_REAL(float) SIEVE_REAL(double)
SIEVE_ATOMICS(atomic, int) SIEVE_ATOMICS(atomic, uint)
SIEVE_ATOMICS(atom, long) SIEVE_ATOMICS(atom, ulong)
    /* clang-format on */

    SIEVE_PURE size_t get_global_id(uint),
    get_global_size(uint), get_local_id(uint), get_local_size(uint), get_group_id(uint),
    get_num_groups(uint);
SIEVE_BUILTIN __attribute__((convergent)) void barrier(cl_mem_fence_flags);
SIEVE_BUILTIN void mem_fence(cl_mem_fence_flags);
