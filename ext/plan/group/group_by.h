/* Group-by: GROUP BY keys and aggregates, as accumulators and the terms that read them. */
#ifndef SIEVE_PLAN_GROUP_GROUP_BY_H
#define SIEVE_PLAN_GROUP_GROUP_BY_H

#include "plan/group/group_table.h"
#include "stats/binning.h"

/* A stream of rows in groups, and the place from which the groups are read. It may take several
 * group tables, all with the same keys. */
struct group_by {
  struct planner *planner;
  struct pipeline rows;
  struct key_parts parts;
  struct group_pass **passes; /* in the order that they run; accumulators go to the last */
  int pass_count;
  struct node **read_parts;  /* the key of the group being read */
  struct node *scanned_cell; /* its cell in passes[0], if those are being scanned */
  struct group_by *later;    /* a pass that may read this one's results for each row */
  struct group_by **others;  /* for DISTINCT; they run before this one */
  int other_count;
  struct group_by **followers; /* they run after its group tables */
  int follower_count;
  struct substitution *arguments; /* so that aggregates of one expression share accumulators */
  int argument_count;
  bool is_result;             /* its groups are the block's rows */
  struct known_total *totals; /* likewise; see total.c */
  int total_count;
  struct node *doubt; /* see group_by_doubt() */

  bool is_nested;           /* see group_by_nested() */
  struct node *folds_after; /* a fold of those rows that later values may read, or NULL */
};

/* group_by.c */

struct group_by *group_by_create(struct planner *planner, const struct pipeline *rows,
                                 struct key_parts parts);

/* One group for each row of an enclosing pipeline: those that come through `rows.steps`. It has no
 * table, and each accumulator is a walk over them. */
struct group_by *group_by_nested(struct planner *planner, const struct pipeline *rows);

/* Reads the groups in a pipeline of their own, which this starts. */
struct pipeline group_by_scan(struct group_by *group_by);

/* Starts another group table if the last is as wide as a kernel should be. */
void group_by_make_room(struct group_by *group_by);

/* The cell of the group being read, in one of the group tables. */
struct node *group_by_cell(struct group_by *group_by, int pass);

/* The total, or the unsigned maximum, of `value` in the group being read. */
struct node *group_by_add(struct group_by *group_by, struct node *value, int64_t low, int64_t high);
struct node *group_by_max(struct group_by *group_by, struct node *value);
struct node *group_by_count(struct group_by *group_by, struct node *condition);

/* Has the run end before its first row, to be planned again with `careful` set, if the condition
 * holds for any group. Ask first: a plan that may not doubt must be right for every group. */
bool group_by_may_doubt(const struct group_by *group_by);
void group_by_doubt(struct group_by *group_by, struct node *condition);

/* The maximum in each row's own group, for use in the pass that group_by_later() returns. */
struct node *group_by_max_for_rows(struct group_by *group_by, struct node *value);
struct group_by *group_by_later(struct group_by *group_by);

/* A group-by of other rows, which may read this one's cells and those of earlier followers. */
struct group_by *group_by_follow(struct group_by *group_by, const struct pipeline *rows,
                                 struct key_parts parts);

/* Adds the pipelines to the plan. */
void group_by_finish(struct group_by *group_by);

/* group_key.c */

struct group_key;

/* Appends the parts of a key. Values that are equal under the collation get equal parts. */
struct group_key *group_key_create(struct planner *planner, const struct term *term,
                                   const char *collation, struct key_parts *parts);

/* The same for each key of a block. */
struct group_key **group_keys_create(struct planner *planner, const struct block *block,
                                     struct key_parts *parts);

/* The key of the group being read. */
const struct term *group_key_read(struct group_by *group_by, const struct group_key *key);

/* A number that orders the rows that are not NULL, as an unsigned one, and its highest value. Two
 * different values may get the same one. */
struct node *term_order(struct planner *planner, const struct term *term, const char *collation,
                        uint64_t *highest);

/* aggregate_functions.c */

/* An aggregate's argument, NULL in the rows that its FILTER drops. */
struct argument_term {
  const struct term *term;
  struct node *null;
  const char *collation;
  const struct expr *call;
};

/* Whether kernels have this aggregate. */
bool aggregate_exists(const struct expr *call);
const struct term *aggregate_term(struct group_by *group_by, const struct expr *call);

/* A histogram has no term, but a node for each slot's count. */
struct node **aggregate_histogram(struct group_by *group_by, const struct expr *call,
                                  struct binning *binning);

/* For min() or max(): whether a row of the later pass holds its group's result. */
struct node *aggregate_is_extreme(struct group_by *group_by, const struct expr *call);

/* sum.c */

enum sum_kind {
  SUM_SUM,
  SUM_TOTAL,
  SUM_AVERAGE
};

/* Over the rows where the number is not NULL. */
const struct term *sum_term(struct group_by *group_by, enum sum_kind kind,
                            const struct term *number);

#endif
