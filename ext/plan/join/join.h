/* Joins: from a block's FROM and WHERE to the steps of a pipeline.
 *
 * The largest table is scanned, and each other one gets a pipeline that fills a join table with the
 * rows that pass its own filters and find a match in the tables joined to it in turn. */
#ifndef SIEVE_PLAN_JOIN_JOIN_H
#define SIEVE_PLAN_JOIN_JOIN_H

#include "plan/scalar/compare.h"
#include "plan/scalar/conjuncts.h"

struct join_request {
  const struct block *block;
  struct expr_list conjuncts; /* in place of the block's own */
  struct expr_list later;     /* expressions that the caller will read, beside the block's */
  bool ignores_repeats;       /* of a row, as far as the block and those read it */
};

/* Brings the block's relations into scope. The pipeline yields the joined rows, and has no sink. */
struct pipeline join_scan(struct planner *planner, struct join_request request);

/* Likewise for a subquery: steps that yield its rows for the rows of the inputs now in scope.
 * Without `outputs` they only tell whether there is any. */
struct pipeline join_nested(struct planner *planner, struct join_request request, bool outputs);

/* A block with its own conjuncts. */
struct join_request join_request_of(struct planner *planner, const struct block *block);

/* One equality as a pair of integers that are equal wherever it holds. */
struct join_key {
  struct node *probe, *build;
  /* Both are at most `size`, which stands for "matches nothing". 0 if they may be any number. */
  int64_t size;
  bool exact;                 /* equal integers prove the equality */
  enum uniqueness uniqueness; /* of `build` among the rows of its input */
  const struct term *built;   /* what `build` is made of */
  const struct term *column;  /* if `probe` is this integer column, less `first_value` */
  int64_t first_value;
};

/* Side `build_side` of the equality `expr` is the one whose rows are looked up. */
struct join_key join_key_of(struct planner *planner, const struct expr *expr, int build_side);

/* About how many rows of its input share a row's value of the key. It may read a sample. */
double join_key_repeats(struct planner *planner, const struct join_key *key, double rows);

#endif
