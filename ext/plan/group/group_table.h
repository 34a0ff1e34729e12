/* Group tables: pipelines that add rows up into cells, and reading those cells again.
 *
 * A key is made of parts, each a number below a known size. Parts are packed into words, the first
 * most significant, so cells and words are in key order. If the sizes multiply to few cells the
 * word is the cell's number; otherwise cells are found by hashing. */
#ifndef SIEVE_PLAN_GROUP_GROUP_TABLE_H
#define SIEVE_PLAN_GROUP_GROUP_TABLE_H

#include "plan/core/term.h"

#define MOST_PART_SIZE ((int64_t)1 << 62)

struct key_parts {
  struct node **values;
  int64_t *sizes;
  int count;
};

void key_parts_add(struct planner *planner, struct key_parts *parts, struct node *value,
                   int64_t size);

/* The words of a key whose parts have these values. */
struct node **key_parts_pack(struct planner *planner, const struct key_parts *parts,
                             struct node **values, int *count);

/* The pipeline that fills one group table, while it is planned. */
struct group_pass {
  struct pipeline pipeline;
  struct key_parts parts;
  double count; /* an estimate */
};

struct group_pass *group_pass_create(struct planner *planner, const struct pipeline *rows,
                                     struct key_parts parts);

/* Makes an accumulator of `value`, and returns its content in `cell`: from `low` to `high`. */
struct node *group_pass_accumulate(struct planner *planner, struct group_pass *pass,
                                   struct node *cell, enum combine combine, struct node *value,
                                   int64_t low, int64_t high);

/* Adds the pipeline to the plan. No accumulator may follow. */
void group_pass_finish(struct planner *planner, struct group_pass *pass);

/* The cell of the group whose parts have these values. If there is none, all its words are 0. */
struct node *group_pass_find(struct planner *planner, const struct group_pass *pass,
                             struct node **values);

/* The start of a pipeline over the cells, and in `*values` their parts. With parts, only cells that
 * have rows come through. */
struct pipeline group_pass_scan(struct planner *planner, struct group_pass *pass,
                                struct node ***values);

/* The key words of the scanned cell, for sorting; none if cells are in order already. */
void group_pass_sort_words(struct planner *planner, struct pipeline *scan);

#endif
