/* Reals as scaled integers: 10.12 is 1012 at scale 2. */
#ifndef SIEVE_COLUMN_DECIMAL_H
#define SIEVE_COLUMN_DECIMAL_H

#include "base/value.h"

#include <fenv.h>
#include <math.h>

/* The largest power of ten that a double holds exactly. */
enum {
  DECIMAL_MOST_SCALE = 22
};

static inline double decimal_power(int scale) {
  static const double powers[DECIMAL_MOST_SCALE + 1] = {
      1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
      1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  return powers[scale];
}

/* Below this magnitude, dividing by the power and multiplying again errs by under a quarter, so
 * reals and scaled integers correspond one to one. */
static inline double decimal_limit(int scale) {
  return scale == 0 ? 0x1p53 : 0x1p50;
}

/* Whether `real` is exactly *scaled / 10^scale. Never true of -0.0, whose sign would be lost. */
static inline bool decimal_from_real(double real, int scale, int64_t *scaled) {
  double product = real * decimal_power(scale);
  if (!(fabs(product) < decimal_limit(scale)))
    return false;
  *scaled = (int64_t)(scale == 0 ? product : product + copysign(0.5, product));
  return (double)*scaled / decimal_power(scale) == real && (*scaled != 0 || !signbit(real));
}

/* Whether a column flagged "whole values are INTEGER" shows this real as one. */
static inline bool real_is_integer(double real) {
  return fabs(real) < 0x1p53 && (double)(int64_t)real == real;
}

static inline bool integer_fits_real(int64_t integer) {
  return integer > -((int64_t)1 << 53) && integer < (int64_t)1 << 53;
}

static inline struct value value_number(double real, bool whole_is_integer) {
  return whole_is_integer && real_is_integer(real) ? value_integer((int64_t)real)
                                                   : value_real(real);
}

static inline double number_as_real(const struct value *number) {
  return number->type == SQLITE_INTEGER ? (double)number->integer : number->real;
}

/* Finds the least scale that holds a run of reals. A zeroed struct has seen none. */
struct scale_search {
  int scale; /* -1 once there is none */
  double largest;
};

static inline void scale_search_add(struct scale_search *search, double real) {
  int64_t scaled;
  while (search->scale >= 0 && !decimal_from_real(real, search->scale, &scaled))
    search->scale = search->scale < DECIMAL_MOST_SCALE ? search->scale + 1 : -1;
  if (fabs(real) > search->largest)
    search->largest = fabs(real);
}

/* A large value seen early may not fit the scale that a later one asked for. And a scale that
 * was found in a host's own rounding mode would give every other reader different reals. */
static inline int scale_search_result(const struct scale_search *search) {
  if (fegetround() != FE_TONEAREST)
    return -1;
  int64_t scaled;
  bool fits = search->scale >= 0 && decimal_from_real(search->largest, search->scale, &scaled);
  return fits ? search->scale : -1;
}

#endif
