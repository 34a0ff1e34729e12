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

/* See LAYOUT_DOUBLE. */
INLINE double real_from_code(long code) {
  return as_double(code < 0 ? code ^ LONG_MIN : ~code);
}

/* An integer in the order of the reals, in which 0.0 and -0.0 are one. */
INLINE long real_order(double real) {
  const long bits = as_long(real);
  return bits < 0 ? -(bits & LONG_MAX) : bits;
}

INLINE double real_from_order(long order) {
  return as_double(order < 0 ? -(ulong)order | 1UL << 63 : (ulong)order);
}

INLINE long real_to_integer(double real) {
  return real >= 0x1p63 ? LONG_MAX : real > -0x1p63 ? (long)real : LONG_MIN;
}

INLINE int real_is_whole(double real) {
  return fabs(real) < 0x1p53 && trunc(real) == real;
}

INLINE double real_abs(double real) {
  return real < 0 ? -real : real;
}

/* The sign of integer - real, exactly. */
INLINE int compare_integer_real(long integer, double real) {
  if (real >= 0x1p63)
    return -1;
  const long whole = real_to_integer(real);
  if (integer != whole)
    return integer < whole ? -1 : 1;
  return ((double)integer > real) - ((double)integer < real);
}

/* The biased exponent e: the magnitude is below 2^(e - 1022). */
INLINE int real_exponent(double real) {
  return as_long(real) >> 52 & 0x7FF;
}

INLINE double real_scale(double real, long exponent) {
  const long first = exponent / 2;
  return real * as_double(first + 1023 << 52) * as_double(exponent - first + 1023 << 52);
}
#endif
