/* Operations on single values, as SQLite defines them. Every kernel begins with this file. */
#ifndef AS_C /* see stats/kernel_library.h */
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

/* PEEK looks at a word that others change atomically, to save an atomic operation. Words only move
 * one way, so a stale value costs time and nothing else. Oclgrind, which is run with SIMULATED,
 * cannot know that. Nor can it run what LLVM makes of an inlined function that returns a struct. */
#ifdef SIMULATED
#define PEEK(word) atom_add(word, 0)
#define INLINE static
#else
#define PEEK(word) (*(word))
#define INLINE static inline __attribute__((always_inline))
#endif
#endif

INLINE int lowest_bit(uint bits) {
  return 31 - clz(bits & -bits);
}

INLINE int bit_at(__global const uint *bits, uint index) {
  return bits[index / 32] >> (index % 32) & 1;
}

/* See column/bit_stream.h. The top of one product is the word, and the bottom of another the bit.
 */
INLINE uint packed_code(__global const uint *words, uint row, uint bits) {
  __global const uint *at = words + (uint)((ulong)row * (bits << 27) >> 32);
  const ulong both = bits & (bits - 1) ? (ulong)at[1] << 32 | at[0] : at[0];
  return (uint)(both >> row * bits % 32) & ((1U << bits) - 1);
}

/* See column/key_rows.h. */
INLINE int key_has_row(ulong word, uint slot) {
  return (uint)word >> slot % 32 & 1;
}

INLINE int key_row(ulong word, uint slot) {
  return (uint)(word >> 32) + popcount((uint)word & ((1U << slot % 32) - 1));
}

INLINE long hash_word(ulong hash, ulong word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15UL;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93UL;
  return hash ^ hash >> 32;
}

INLINE int add_overflows(long a, long b) {
  const long sum = (ulong)a + (ulong)b;
  return ((a ^ sum) & (b ^ sum)) < 0;
}

INLINE int subtract_overflows(long a, long b) {
  const long difference = (ulong)a - (ulong)b;
  return ((a ^ b) & (a ^ difference)) < 0;
}

INLINE int multiply_overflows(long a, long b) {
  return mul_hi(a, b) != (long)((ulong)a * (ulong)b) >> 63;
}

/* A negative count shifts the other way. */
INLINE long shift_left(long value, long count) {
  if (count >= 0)
    return count < 64 ? (long)((ulong)value << count) : 0;
  return value >> (count > -64 ? -count : 63);
}

INLINE long shift_right(long value, long count) {
  return shift_left(value, count > -64 ? -count : 64);
}

/* `list` is in order. */
INLINE int list_contains(__global const ulong *list, long count, ulong value) {
  long below = 0;
  for (long unknown = count; unknown > 0;) {
    const long part = unknown / 2;
    const int after = list[below + part] < value;
    below += after ? part + 1 : 0;
    unknown = after ? unknown - part - 1 : part;
  }
  return below < count && list[below] == value;
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* Reals are computed through these names, which soft_reals.cl has too. */
typedef double real64;
#define REAL(number) ((double)(number))
#define real_of_bits(bits) as_double((long)(bits))
#define real_bits(real) as_long(real)
#define real_from_integer(integer) ((double)(integer))
#define real_whole_part(real) ((long)(real))
#define real_equal(a, b) ((a) == (b))
#define real_less(a, b) ((a) < (b))
#define real_at_most(a, b) ((a) <= (b))
#define real_add(a, b) ((a) + (b))
#define real_subtract(a, b) ((a) - (b))
#define real_multiply(a, b) ((a) * (b))
#define real_divide(a, b) ((a) / (b))
#define real_min fmin
#define real_max fmax
#define real_size fabs
#define real_sqrt sqrt
#define real_ldexp ldexp
#define real_trunc trunc
#define real_floor floor
#define real_ceil ceil
#endif

#ifdef REAL
#define REAL_INFINITY real_of_bits(0x7FFUL << 52)
#define REAL_NAN real_of_bits(0xFFFUL << 51)

INLINE int real_is_finite(real64 real) {
  return real_less(real_size(real), REAL_INFINITY);
}

/* See LAYOUT_DOUBLE. */
INLINE real64 real_from_code(long code) {
  return real_of_bits(code < 0 ? code ^ LONG_MIN : ~code);
}

/* An integer in the order of the reals, in which 0.0 and -0.0 are one. */
INLINE long real_order(real64 real) {
  const long bits = real_bits(real);
  return bits < 0 ? -(bits & LONG_MAX) : bits;
}

INLINE real64 real_from_order(long order) {
  return real_of_bits(order < 0 ? -(ulong)order | 1UL << 63 : (ulong)order);
}

INLINE long real_to_integer(real64 real) {
  return real_at_most(REAL(0x1p63), real) ? LONG_MAX
         : real_less(REAL(-0x1p63), real) ? real_whole_part(real)
                                          : LONG_MIN;
}

INLINE int real_is_whole(real64 real) {
  return real_less(real_size(real), REAL(0x1p53)) && real_equal(real_trunc(real), real);
}

/* SQLite's leaves -0.0 as it is. */
INLINE real64 real_abs(real64 real) {
  return real_less(real, REAL(0)) ? real_size(real) : real;
}

/* The sign of integer - real, exactly. */
INLINE int compare_integer_real(long integer, real64 real) {
  if (real_at_most(REAL(0x1p63), real))
    return -1;
  const long whole = real_to_integer(real);
  if (integer != whole)
    return integer < whole ? -1 : 1;
  const real64 near = real_from_integer(integer);
  return real_less(real, near) - real_less(near, real);
}

/* The biased exponent e: the magnitude is below 2^(e - 1022). */
INLINE int real_exponent(real64 real) {
  return real_bits(real) >> 52 & 0x7FF;
}

INLINE real64 real_scale(real64 real, long exponent) {
  const long first = exponent / 2;
  return real_multiply(real_multiply(real, real_of_bits(first + 1023 << 52)),
                       real_of_bits(exponent - first + 1023 << 52));
}
#endif
