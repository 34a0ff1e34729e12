/* Reading many chunks of one column, on all cores. */
#ifndef SIEVE_COLUMN_VISIT_H
#define SIEVE_COLUMN_VISIT_H

#include "column/source.h"

struct visitor {
  enum need {
    NEED_ROWS,
    NEED_KEPT,   /* the same, of whole parts, whose chunks the host cache gives and receives */
    NEED_FEW,    /* the same, but so few rows are read that a kept chunk is not worth a thread */
    NEED_PACKED, /* the same, but the chunk may be packed */
    /* For whole parts, in order: a chunk may have any length, and hold values that no row does.
     * Unless the source has `fetch_values`, one of the part's length holds its rows. */
    NEED_VALUES
  } need;
  int (*work)(void *context, int index, struct chunk *chunk, struct error *error);
  void *context;
};

/* Calls `work` with the chunk of each piece, in any order and on any thread. This thread polls for
 * interrupts, and fetches whatever the others cannot read themselves. */
MUST_USE int source_visit(struct source *source, int column, const struct piece *pieces, int count,
                          struct visitor visitor, struct error *error);

#endif
