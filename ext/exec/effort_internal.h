/* What effort.c, which adds up a block's work, shares with effort_seek.c, which finds how few rows
 * SQLite's b-trees lead to. */
#ifndef SIEVE_EXEC_EFFORT_INTERNAL_H
#define SIEVE_EXEC_EFFORT_INTERNAL_H

#include "exec/effort.h"
#include "front/sqlite_plan.h"

/* SQLite's seconds for one row, in round figures. Only their ratios to the device's matter. */
static const double TABLE_ROW = 120e-9;  /* of an ordinary table, scanned */
static const double COLUMN_ROW = 120e-9; /* of a column table, handed to SQLite */
static const double SOUGHT_ROW = 600e-9; /* found through a b-tree */

static const double GUESSED_ROWS = 100; /* of a relation that Sieve does not serve */

enum {
  COUNTED_SHARE = 200, /* an index is read for up to one in this many of the table's rows */
  SMALL_SHARE = 20     /* a table with one in this many of the largest's rows is quick to scan */
};

struct estimator {
  const struct plan_request *request;
  enum effort_depth depth;
  double stake;              /* see effort_estimate_against() */
  const struct block *block; /* the one that reads the tables */
  struct effort effort;
  struct sqlite_plan plan; /* once it has loops */
};

/* effort.c */

enum access effort_access_of(const struct expr *column);

bool effort_names(const struct expr *expr, const struct relation *relation);

const struct sqlite_plan *estimator_plan(struct estimator *estimator);

bool effort_is_keyed(const struct effort *effort, const struct effort_input *input);

struct effort effort_estimate_at(const struct plan_request *request, enum effort_depth depth,
                                 double stake);

/* effort_seek.c */

/* With `counting`, through indexes that are not unique, and ranges. */
void effort_seek_by_tests(struct estimator *estimator, struct effort_input *input, bool counting);

void effort_seek_by_joins(const struct effort *effort);

/* The device needs all the rows of an ordinary table, where SQLite may need few. The highest rowid
 * is a quick bound, and only a large table is counted, up to the size of the others. */
double effort_count_ordinary(const struct estimator *estimator, const struct relation *relation);

bool effort_is_local(const struct expr *expr, const struct relation *relation);

/* A small table's filters decide how much of a large one its keys lead to, so they are tried. */
void effort_count_passing(const struct estimator *estimator, struct effort_input *input);

/* Follows what SQLite's plan does with a table beyond what the tests of single columns tell: an
 * index of several columns, of an expression or of some rows, an OR, or a subquery's values. */
void effort_seek_by_plan(struct estimator *estimator, struct effort_input *input);

#endif
