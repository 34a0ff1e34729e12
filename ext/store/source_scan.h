/* A source's rows one at a time, for SQLite itself to run a statement over. The source has no dead
 * rows, and its rowids count from 1.
 *
 * A scan holds one part's chunks. But the inner loop of a join starts again and again, so after a
 * few starts chunks stay decoded, with hash tables for equality, up to the host cache's limit. */
#ifndef SIEVE_STORE_SOURCE_SCAN_H
#define SIEVE_STORE_SOURCE_SCAN_H

#include "store/scan_filter.h"
#include "store/source.h"

/* What the scans of one source that are open at one time share. */
struct scan_group {
  struct source *source;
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

  /* Private. */
  int part;
  uint32_t row, end;
  const struct chunk_lookup *lookup; /* leads from row to row, or NULL */
  struct scan_column *columns;
  int loaded_part;
  uint32_t rows_since_poll;
};

/* Joins `group`, or starts one if that is NULL or is of another source. Close the scan after a
 * failure too. */
MUST_USE int source_scan_open(struct source_scan *scan, struct source *source,
                              struct scan_group *group, struct error *error);

/* The last scan of a group frees it, and calls source_finish(). Takes a zeroed struct. */
void source_scan_close(struct source_scan *scan);

/* The filter's tests must outlive the scan. */
MUST_USE int source_scan_start(struct source_scan *scan, const struct scan_filter *filter,
                               struct error *error);
MUST_USE int source_scan_next(struct source_scan *scan, struct error *error);

/* The bytes are valid until the scan moves. */
MUST_USE int source_scan_value(struct source_scan *scan, int column, struct value *value,
                               struct error *error);

#endif
