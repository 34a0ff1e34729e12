/* A scan gives a column table's live rows in order of rowid, up or down, merging segments that
 * overlap. It remembers its place by rowid, so the table may be changed or rolled back beneath it.
 */
#ifndef SIEVE_TABLE_TABLE_SCAN_H
#define SIEVE_TABLE_TABLE_SCAN_H

#include "column/scan_filter.h"
#include "table/column_table.h"

struct table_scan {
  bool ended;
  int64_t rowid; /* of the current row */
  int64_t work;  /* so far, in units of testing one row */

  struct column_table *table;
  bool only_merging;               /* reads the segments that are marked so, and no tail */
  struct scan_filter filter;       /* its rowids start where the streams do */
  uint64_t generation;             /* of the table, for which the rest holds */
  struct segment *const *segments; /* in the scan's order */
  int next_segment;                /* the first that has not been started */
  struct scan_stream *heap;
  int stream_count, heap_capacity;
  size_t held_limit; /* on the bytes of the table's views */
  uint32_t rows_since_poll;
};

void table_scan_open(struct table_scan *scan, struct column_table *table);
void table_scan_close(struct table_scan *scan);

/* Moves to the first row. The filter may be NULL, and what it points to must outlive the scan. */
MUST_USE int table_scan_start(struct table_scan *scan, const struct scan_filter *filter,
                              struct error *error);
MUST_USE int table_scan_next(struct table_scan *scan, struct error *error);

/* NULL if the row has been deleted since. The bytes are valid until any scan moves or the table
 * changes. */
MUST_USE int table_scan_value(struct table_scan *scan, int column, struct value *value,
                              struct error *error);

#endif
