/* Aggregation: GROUP BY keys and aggregates, as accumulators and the terms that read them. */
#ifndef SIEVE_PLAN_GROUP_GROUP_BY_H
#define SIEVE_PLAN_GROUP_GROUP_BY_H

#include "plan/group/group_table.h"
#include "stats/binning.h"

/* A stream of rows in groups, and the place from which the groups are read. It may take several
 * groupings, all with the same keys. */
struct aggregation {
  struct planner *planner;
  struct pipeline rows;
  struct key_parts parts;
  struct groups **groups; /* in the order that they run; accumulators go to the last */
  int group_count;
  struct node **read_parts;    /* the key of the group being read */
  struct node *scanned_cell;   /* its cell in groups[0], if those are being scanned */
  struct aggregation *later;   /* a pass that may read this one's results for each row */
  struct aggregation **others; /* for DISTINCT; they run before this one */
  int other_count;
  struct aggregation **followers; /* they run after its groupings */
  int follower_count;
  struct substitution *arguments; /* so that aggregates of one expression share accumulators */
  int argument_count;
  bool is_result;             /* its groups are the block's rows */
  struct known_total *totals; /* likewise; see total.c */
  int total_count;
  struct node *doubt; /* see aggregation_doubt() */
};

/* aggregation.c */

struct aggregation *aggregation_create(struct planner *planner, const struct pipeline *rows,
                                       struct key_parts parts);

/* Reads the groups in a pipeline of their own, which this starts. */
struct pipeline aggregation_scan(struct aggregation *aggregation);

/* Starts another grouping if the last is as wide as a kernel should be. */
void aggregation_make_room(struct aggregation *aggregation);

/* The cell of the group being read, in one of the groupings. */
struct node *aggregation_cell(struct aggregation *aggregation, int grouping);

/* The total, or the unsigned maximum, of `value` in the group being read. */
struct node *aggregation_add(struct aggregation *aggregation, struct node *value, int64_t low,
                             int64_t high);
struct node *aggregation_max(struct aggregation *aggregation, struct node *value);
struct node *aggregation_count(struct aggregation *aggregation, struct node *condition);

/* Has the run end before its first row, to be planned again with `careful` set, if the condition
 * holds for any group. Ask first: a plan that may not doubt must be right for every group. */
bool aggregation_may_doubt(const struct aggregation *aggregation);
void aggregation_doubt(struct aggregation *aggregation, struct node *condition);

/* The maximum in each row's own group, for use in the pass that aggregation_later() returns. */
struct node *aggregation_max_for_rows(struct aggregation *aggregation, struct node *value);
struct aggregation *aggregation_later(struct aggregation *aggregation);

/* An aggregation of other rows, which may read this one's cells and those of earlier followers. */
struct aggregation *aggregation_follow(struct aggregation *aggregation, const struct pipeline *rows,
                                       struct key_parts parts);

/* Adds the pipelines to the plan. */
void aggregation_finish(struct aggregation *aggregation);

/* group_key.c */

struct group_key;

/* Appends the parts of a key. Values that are equal under the collation get equal parts. */
struct group_key *group_key_create(struct planner *planner, const struct term *term,
                                   const char *collation, struct key_parts *parts);

/* The same for each key of a block. */
struct group_key **group_keys_create(struct planner *planner, const struct block *block,
                                     struct key_parts *parts);

/* The key of the group being read. */
const struct term *group_key_read(struct aggregation *aggregation, const struct group_key *key);

/* A number that orders the rows that are not NULL, as an unsigned one, and its highest value. Two
 * different values may get the same one. */
struct node *term_order(struct planner *planner, const struct term *term, const char *collation,
                        uint64_t *highest);

/* aggregate.c */

/* An aggregate's argument, NULL in the rows that its FILTER drops. */
struct argument_term {
  const struct term *term;
  struct node *null;
  const char *collation;
  const struct expr *call;
};

/* Whether kernels have this aggregate. */
bool aggregate_exists(const struct expr *call);
const struct term *aggregate_term(struct aggregation *aggregation, const struct expr *call);

/* A histogram has no term, but a node for each slot's count. */
bool aggregate_is_histogram(const struct expr *expr);
struct node **aggregate_histogram(struct aggregation *aggregation, const struct expr *call,
                                  struct binning *binning);

/* For min() or max(): whether a row of the later pass holds its group's result. */
struct node *aggregate_is_extreme(struct aggregation *aggregation, const struct expr *call);

/* sum.c */

enum sum_kind {
  SUM_SUM,
  SUM_TOTAL,
  SUM_AVERAGE
};

/* Over the rows where the number is not NULL. */
const struct term *sum_term(struct aggregation *aggregation, enum sum_kind kind,
                            const struct term *number);

#endif
