/* Deviations and quantiles of values that SQLite hands over one by one. */
#ifndef SIEVE_STATS_SUMMARY_H
#define SIEVE_STATS_SUMMARY_H

#include "base/error.h"

#include <stddef.h>

/* A zeroed struct has seen no value. Long doubles have the range for the square of any double. */
struct moments {
  long double count, origin;
  long double mean;    /* less the origin, which is the first value */
  long double squares; /* of the distances from the mean */
};

void moments_add(struct moments *moments, double value);

/* The sample's standard deviation, or NaN. */
double moments_deviation(const struct moments *moments);

/* The result is NaN for no values, and between the two infinities. */
MUST_USE int quantile_among(const double *values, size_t count, double quantile, double *result,
                            struct error *error);

#endif
