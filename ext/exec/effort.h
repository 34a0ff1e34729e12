/* An estimate of what a block would cost SQLite. It follows SQLite's ways: look-ups by rowid and by
 * b-tree index, chunks of a column table skipped by their bounds, and scans that end at a LIMIT.
 * In doubt it errs low, since a run in SQLite then measures the truth; see exec/cost.h. */
#ifndef SIEVE_EXEC_EFFORT_H
#define SIEVE_EXEC_EFFORT_H

#include "plan/core/plan.h"

/* Fewer rows than this are a look-up, which is never worth starting the device for. */
#define LOOKUP_ROWS 1000

/* One relation of the block, or of its correlated subqueries. */
struct effort_input {
  const struct relation *relation;
  struct source *source; /* NULL if Sieve does not serve it */
  double rows;
  double skipped; /* of those, in parts that its filters rule out by their bounds */
  double served_rows, making_seconds; /* of a derived relation: in its blocks */
  double seconds; /* to find those that pass its own filters, and its joins if they lead to it */
  double passing;
  double filtered; /* those that pass its own filters, which is all that the device goes by */
  bool counted;    /* a b-tree has told that its filters leave many rows */
  bool sought;     /* through a rowid or a b-tree, so that a scan of the whole is avoided */
};

struct effort {
  struct effort_input *inputs;
  int input_count;
  const struct expr **conjuncts;
  int conjunct_count;
  const struct effort_input *largest;
  double served_rows;
  double seconds, seconds_for_all; /* with and without the LIMIT */
  double flow, rows_out;           /* after the joins, and returned */
  double
      likely_rows_out; /* of those, if filters that are no column's tests leave the usual share */
  double derived_seconds; /* of SQLite's, what derived relations take whatever the LIMIT */
  double device_pairs;    /* of rows, that kernels would try in joins that have no equality */
  double band_rows;       /* that the host would list in the buckets of band joins */
  bool stops_early;       /* at the LIMIT, since the rows need no sorting */
  bool guesses;          /* SQLite has a way whose cost cannot be told, and it is taken for cheap */
  bool stopped_counting; /* the rows that SQLite finds through a b-tree, since they were many */
  const char *shortcut;  /* how SQLite avoids reading most rows, or NULL */
  bool is_lookup;
  bool is_whole; /* its rows go to a further step, and not to SQLite */
};

enum effort_depth {
  EFFORT_BEFORE_PARAMETERS, /* their values are not known */
  EFFORT_QUICK,             /* reads no chunk's bounds, so column tables count as scanned whole */
  EFFORT_FULL
};

/* Runs inside arena_run(). A look-up by unique keys alone is told without opening a source. */
struct effort effort_estimate(const struct plan_request *request, enum effort_depth depth);

/* The same in full, where so many seconds are at stake: a few in a hundred of them may go to
 * counting the rows that SQLite would find through a b-tree. */
struct effort effort_estimate_against(const struct plan_request *request, double seconds);

struct derived_effort {
  double rows, seconds, served_rows;
};

struct derived_effort effort_of_derivation(const struct plan_request *request,
                                           const struct derivation *derivation,
                                           enum effort_depth depth);

#endif
