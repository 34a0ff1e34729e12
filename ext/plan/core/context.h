/* The state that the planner's files share while they make one plan. */
#ifndef SIEVE_PLAN_CORE_CONTEXT_H
#define SIEVE_PLAN_CORE_CONTEXT_H

#include "plan/core/plan.h"

enum {
  INPUT_LIMIT = 64
};

struct term;

/* An expression whose term is settled: a key or an aggregate, seen from after the grouping. */
struct substitution {
  const struct expr *expr;
  const struct term *term;
};

struct planner {
  struct plan_request request;
  struct arena *arena;
  struct nodes *nodes;
  struct plan *plan;
  struct node *zero, *one;
  /* A subquery needs joins and groups, which are planned above expressions. */
  const struct term *(*subquery_term)(struct planner *planner, const struct expr *expr);

  struct input *scope[INPUT_LIMIT]; /* those that expressions may name now; input i has bit i */
  int scope_count;
  struct substitution *substitutions;
  int substitution_count;
  int group_table_count;
  const struct row_order *order; /* these two are plan/group/sequence.h's */
  struct node *ambiguous;
  struct user_link *user_links; /* see udf/fused_call.c */
  double search_effort;         /* the most rows that an EXISTS may visit for one row */
  int64_t largest_input;        /* in rows */
  bool is_for_gpu;              /* known only to plan/placement/ */
};

#define DECLINE(planner, ...) arena_fail((planner)->arena, SIEVE_DECLINED, __VA_ARGS__)

/* Calls `work`. Returns NULL, or the reason if it declined. Other failures go on up. */
const char *planner_attempt(struct planner *planner, void (*work)(void *), void *context);

/* The seconds that this run can spare for work of about this price; and a decline for want of them.
 */
double planner_spare_seconds(struct planner *planner, double price);
_Noreturn void planner_give_up(struct planner *planner, double price, const char *work);

/* Declines unless those seconds, with what earlier queries have lost, cover the price. */
void planner_pay(struct planner *planner, double price, const char *work);

struct array *planner_array(struct planner *planner, struct array model);

/* A table of `count` items, for the caller to fill through `*content`. */
struct array *planner_table(struct planner *planner, int width, size_t count, void **content);

/* A table of numbers up to `high`, as narrow as they allow, read at `index`. */
struct node *planner_lookup(struct planner *planner, struct node *index, const uint64_t *numbers,
                            size_t count, uint64_t high);

/* Appends a copy to the plan, after the pipelines whose results it reads. */
struct pipeline *planner_add_pipeline(struct planner *planner, const struct pipeline *pipeline);

/* Adds a filter for each part of a conjunction, placed among those after the last loop. */
void steps_add_filter(struct planner *planner, struct steps *steps, struct node *condition);
struct steps steps_copy(struct planner *planner, const struct steps *steps);

/* Adds a filter, and lowers the estimate of rows. */
void pipeline_add_filter(struct planner *planner, struct pipeline *pipeline,
                         struct node *condition);

static inline int bits_for(uint64_t high) {
  return high ? 64 - __builtin_clzll(high) : 0;
}

#endif
