/* The constraints of a scan by SQLite itself, as a filter that keeps at least the rows that pass.
 *
 * SQLite does not say which affinity a comparison has, so a filter allows for every one that it may
 * have, and SQLite tests each row again. */
#ifndef SIEVE_VTAB_PUSHDOWN_H
#define SIEVE_VTAB_PUSHDOWN_H

#include "column/scan_filter.h"
#include "vtab/scan_plan.h"

struct pushed_list {
  struct buffer values;
  int64_t credit, credited_work; /* see read_list() */
};

/* Set the converter's connection in a zeroed struct. */
struct pushdown {
  struct scan_filter filter;  /* where no row can pass, its first rowid is above its last */
  const struct value *rowids; /* or NULL: no row passes but with one of these ascending integers */
  size_t rowid_count;
  struct scan_plan plan;
  const char *plan_text; /* where the plan was read from */
  struct converter converter;

  /* What the filter points into. */
  struct scan_test tests[PLAN_MOST_CONSTRAINTS];
  sqlite3_value *copies[PLAN_MOST_CONSTRAINTS];
  struct pushed_list lists[PLAN_MOST_CONSTRAINTS];
  struct buffer keys;
};

/* For xFilter. `work` is what the scans have cost so far, which bounds the effort spent on lists.
 */
MUST_USE int pushdown_read(struct pushdown *pushdown, const struct column_type *columns,
                           const char *plan, sqlite3_value **arguments, int64_t work,
                           struct error *error);
void pushdown_close(struct pushdown *pushdown);

#endif
