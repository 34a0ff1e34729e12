/* What an automatic index is to an ordinary table: a copy of the columns that a join reads, hashed
 * by its key, for one statement. A look-up costs the same however many parts the table has. What
 * does not fit its share of memory lies in a temporary file. */
#ifndef SIEVE_VTAB_JOIN_INDEX_H
#define SIEVE_VTAB_JOIN_INDEX_H

#include "io/spill.h"
#include "vtab/row_scan.h"

/* Set the first three fields and spill.memory_limit in a zeroed struct. */
struct join_index {
  struct key_columns key; /* which may be the rowid alone */
  uint64_t columns;       /* as in struct scan_plan, with the key's among them */
  int column_count;       /* of the table */
  struct spill spill;

  /* The current row of a look-up. */
  bool ended;
  int64_t rowid;
  struct value *values; /* by column, for those that it has */

  uint64_t bucket_mask;
  const struct scan_filter *filter;
  struct buffer chains; /* a heap, with the rows still to come for each key */
  struct buffer record;
  int64_t work; /* in units of testing one row */
};

/* In units of testing one row. */
struct join_index_costs {
  int64_t build, look_up;
};

/* About what the index would cost, with so much memory to lie in. */
struct join_index_costs join_index_costs(const struct join_index *index, int64_t rows,
                                         int64_t memory);

/* Reads the whole table through `scan`. Free the index after a failure too. */
MUST_USE int join_index_build(struct join_index *index, struct row_scan *scan,
                              struct converter *converter, struct error *error);
void join_index_free(struct join_index *index);

/* The rows that pass a filter with the index's key, in the order of a scan. The filter must outlive
 * the look-up. */
MUST_USE int join_index_start(struct join_index *index, const struct scan_filter *filter,
                              struct error *error);
MUST_USE int join_index_next(struct join_index *index, struct error *error);

#endif
