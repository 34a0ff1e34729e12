/* A block's HAVING, ORDER BY and LIMIT, as filters on its last pipeline. Unless the block is whole
 * its tail applies them again, so they may leave too many rows, and never too few. */
#ifndef SIEVE_PLAN_HINTS_H
#define SIEVE_PLAN_HINTS_H

#include "plan/core/term.h"

/* A block whose last pipeline is being planned. */
struct block_plan {
  struct planner *planner;
  const struct block *block;
  struct pipeline last;
  struct node *overflow; /* some sum of this row does not fit, which SQLite must get to see */
  /* If groups come in the order of their keys: the first part of that, and its size. */
  struct node *leading_key;
  int64_t leading_size;
};

static inline int add_word(struct block_plan *plan, struct node *word) {
  ARENA_PUSH(plan->planner->arena, plan->last.words, plan->last.word_count, word);
  return plan->last.word_count - 1;
}

/* Call it once the outputs have their words. */
void hints_apply(struct block_plan *plan);

/* Those of the LIMIT and the OFFSET; infinity if that is not known. */
double hints_wanted_rows(struct block_plan *plan);

#endif
