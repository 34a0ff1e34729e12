/* An estimate of what a block would cost SQLite. It follows SQLite's ways: look-ups by rowid and by
 * b-tree index, chunks of a column table skipped by their bounds, and scans that end at a LIMIT. */
#ifndef SIEVE_EXEC_EFFORT_H
#define SIEVE_EXEC_EFFORT_H

#include "plan/plan.h"

/* Fewer rows than this are a look-up, which is never worth starting the device for. */
#define LOOKUP_ROWS 1000

/* One relation of the block, or of its correlated subqueries. */
struct effort_input {
  const struct relation *relation;
  struct source *source; /* NULL if Sieve does not serve it */
  double rows;
  double seconds; /* to find those that pass its own filters, and its joins if they lead to it */
  double passing;
  bool sought; /* through a rowid or a b-tree, so that a scan of the whole is avoided */
};

struct effort {
  struct effort_input *inputs;
  int input_count;
  const struct expr **conjuncts;
  int conjunct_count;
  const struct effort_input *largest;
  double served_rows;
  double seconds;
  double rows_out;
  const char *shortcut; /* how SQLite avoids reading most rows, or NULL */
  bool is_lookup;
};

enum effort_depth {
  EFFORT_BEFORE_PARAMETERS, /* their values are not known */
  EFFORT_QUICK,             /* reads no chunk's bounds, so column tables count as scanned whole */
  EFFORT_FULL
};

/* Runs inside arena_run(). A look-up by unique keys alone is told without opening a source. */
struct effort effort_estimate(const struct plan_request *request, enum effort_depth depth);

#endif
