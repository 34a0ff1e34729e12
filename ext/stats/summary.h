/* Sieve's own aggregates over values that SQLite hands over one by one. Each function takes any
 * number of words, and works through them in batches: on the device under offload=always, or where
 * that pays, and otherwise in plain C. A word is a double's bits, or for a sketch a key. */
#ifndef SIEVE_STATS_SUMMARY_H
#define SIEVE_STATS_SUMMARY_H

#include "host/connection.h"
#include "stats/binning.h"
#include "stats/sketch.h"

enum {
  TALLY_BATCH_WORDS = 1 << 20
};

struct words {
  const uint64_t *items;
  size_t count;
};

/* A zeroed struct has seen no value. Long doubles have the range for the square of any double. */
struct moments {
  long double count, origin;
  long double mean;    /* less the origin, which is the first value */
  long double squares; /* of the distances from the mean */
};

MUST_USE int tally_moments(struct connection *connection, struct words words,
                           struct moments *moments, struct error *error);

/* The sample's standard deviation, or NaN. */
double moments_deviation(const struct moments *moments);

/* Adds to a count for each slot. */
MUST_USE int tally_slots(struct connection *connection, struct words words,
                         const struct binning *binning, uint64_t *counts, struct error *error);

MUST_USE int tally_sketch(struct connection *connection, struct words words, struct sketch *sketch,
                          struct error *error);

/* The result is NaN for no words, and between the two infinities. */
MUST_USE int tally_quantile(struct connection *connection, struct words words, double quantile,
                            double *result, struct error *error);

#endif
