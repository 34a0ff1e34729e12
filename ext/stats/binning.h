/* The bins of sieve_histogram(). Counts are kept by slot: slot 0 is for values below `low`, slots 1
 * to `bins` are the regular bins, and the last is for values above `high`. */
#ifndef SIEVE_STATS_BINNING_H
#define SIEVE_STATS_BINNING_H

#include "base/buffer.h"
#include "base/error.h"

enum {
  BINS_LIMIT = 100000
};

struct binning {
  double low, high;
  int bins;
};

/* From the arguments low, high and bins, where NaN stands for one that is not a number. */
MUST_USE int binning_make(const double arguments[3], struct binning *binning, struct error *error);

static inline int binning_slot_count(const struct binning *binning) {
  return binning->bins + 2;
}

/* Agrees with the edges that binning_write() shows: low <= x < high, but for the last regular bin.
 */
int binning_slot(const struct binning *binning, double x);

/* Appends the JSON array. */
void binning_write(const struct binning *binning, const uint64_t *counts, struct buffer *json);

#endif
