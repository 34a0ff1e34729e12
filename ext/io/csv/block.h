/* A block: a run of whole rows of a CSV file, which one thread splits into fields. */
#ifndef SIEVE_IO_CSV_BLOCK_H
#define SIEVE_IO_CSV_BLOCK_H

#include "io/csv/dialect.h"

/* Where a field lies in its block. A short integer is read at once, while its row is in the cache,
 * and then `start` is its value. */
struct csv_span {
  uint32_t start;
  uint32_t extent; /* twice its length, plus 1 if it was quoted; or CSV_INTEGER */
};

#define CSV_INTEGER UINT32_MAX

struct csv_block {
  unsigned char *bytes; /* fields are unquoted in place */
  size_t length;
  int64_t offset; /* in the file */
  uint32_t rows;
  struct csv_span *spans; /* from malloc, and kept for the next block: `row_room` for each column */
  size_t row_room;
};

/* Finds the rows and their fields, without blank rows and comments. `takes_integers` tells for
 * each column whether a span may be one. */
MUST_USE int csv_block_split(struct csv_block *block, const struct text_file *file,
                             const struct csv_dialect *dialect, const bool *takes_integers,
                             struct error *error);

static inline const struct csv_span *csv_block_spans(const struct csv_block *block, int column) {
  return &block->spans[(size_t)column * block->row_room];
}

#endif
