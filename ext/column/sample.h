/* A glimpse of a column, for estimates. It depends on the rows alone, and every column's is taken
 * from the same rows. */
#ifndef SIEVE_COLUMN_SAMPLE_H
#define SIEVE_COLUMN_SAMPLE_H

#include "column/source.h"

enum {
  SAMPLE_MOST_VALUES = 128,
  SAMPLE_MOST_DISTINCT = 1 << 20, /* more values than this cannot be told from all */
  SAMPLE_VALUE_BYTES = 24         /* longer text and blobs are cut */
};

struct sample {
  double rows_per_value; /* how many have the value of a typical row; NULLs equal nothing */
  double unseen;         /* the share of the rows that could not have been drawn */
  int count;
  struct value values[SAMPLE_MOST_VALUES]; /* use sample_value() */
  unsigned char bytes[SAMPLE_MOST_VALUES][SAMPLE_VALUE_BYTES];
};

/* Reads a few chunks, unless the host cache still has the sample. */
MUST_USE int sample_column(struct source *source, int column, struct sample *sample,
                           struct error *error);

static inline struct value sample_value(const struct sample *sample, int index) {
  struct value value = sample->values[index];
  if (value_has_bytes(&value))
    value.bytes = sample->bytes[index];
  return value;
}

#endif
