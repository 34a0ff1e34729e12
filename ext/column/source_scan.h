/* A source's rows one at a time, for SQLite itself to run a statement over. The source has no dead
 * rows, and its rowids count from 1.
 *
 * A scan holds one part's chunks. But the inner loop of a join starts again and again, so after a
 * few starts chunks stay decoded, with hash tables for equality, up to the host cache's limit. */
#ifndef SIEVE_COLUMN_SOURCE_SCAN_H
#define SIEVE_COLUMN_SOURCE_SCAN_H

#include "column/scan_filter.h"
#include "column/source.h"

/* What the scans of one source that are open at one time share. */
struct scan_group {
  struct source *source;
  struct scan_group **latest; /* see source_scan_open() */
  int scans;
  int64_t starts;
  size_t kept_bytes;
  struct kept_column **kept; /* for each part, NULL or one for each column */
};

struct source_scan {
  struct scan_group *group;
  struct scan_filter filter;
  bool ended;
  int64_t rowid;
  int64_t work; /* so far, in units of testing one row */

  /* Private. */
  int part, last_part;
  uint32_t step, end; /* count the part's rows in the scan's direction */
  uint32_t row;
  const struct chunk_lookup *lookup; /* leads from step to step, or NULL */
  struct scan_column *columns;
  int loaded_part;
  uint32_t rows_since_poll;
};

/* Joins the group at *latest, or starts one there if that is NULL or is of another source. A group
 * that ends leaves NULL. Close the scan after a failure too. */
MUST_USE int source_scan_open(struct source_scan *scan, struct source *source,
                              struct scan_group **latest, struct error *error);

/* The last scan of a group frees it, and calls source_finish(). Takes a zeroed struct. */
void source_scan_close(struct source_scan *scan);

/* What the filter points to must outlive the scan. */
MUST_USE int source_scan_start(struct source_scan *scan, const struct scan_filter *filter,
                               struct error *error);
MUST_USE int source_scan_next(struct source_scan *scan, struct error *error);

/* The bytes are valid until the scan moves. */
MUST_USE int source_scan_value(struct source_scan *scan, int column, struct value *value,
                               struct error *error);

#endif
