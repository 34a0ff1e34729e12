#include "plan/group/group_by.h"

enum {
  /* Each accumulator may bring a column, and a kernel's arguments are limited. */
  MOST_ACCUMULATORS = 40,
  FOLD_COST = 200
};

static void add_pass(struct group_by *group_by) {
  struct planner *planner = group_by->planner;
  ARENA_PUSH(planner->arena, group_by->passes, group_by->pass_count,
             group_pass_create(planner, &group_by->rows, group_by->parts));
}

struct group_by *group_by_create(struct planner *planner, const struct pipeline *rows,
                                 struct key_parts parts) {
  struct group_by *group_by = ARENA_NEW(planner->arena, struct group_by);
  *group_by = (struct group_by){.planner = planner, .rows = *rows, .parts = parts};
  add_pass(group_by);
  return group_by;
}

struct group_by *group_by_nested(struct planner *planner, const struct pipeline *rows) {
  struct group_by *group_by = ARENA_NEW(planner->arena, struct group_by);
  *group_by = (struct group_by){.planner = planner, .rows = *rows, .is_nested = true};
  return group_by;
}

struct pipeline group_by_scan(struct group_by *group_by) {
  struct pipeline scan =
      group_pass_scan(group_by->planner, group_by->passes[0], &group_by->read_parts);
  group_by->scanned_cell = scan.steps.row;
  return scan;
}

static struct group_pass *last_pass(const struct group_by *group_by) {
  return group_by->passes[group_by->pass_count - 1];
}

void group_by_make_room(struct group_by *group_by) {
  if (!group_by->is_nested &&
      last_pass(group_by)->pipeline.group_table->accumulator_count >= MOST_ACCUMULATORS)
    add_pass(group_by);
}

struct node *group_by_cell(struct group_by *group_by, int pass) {
  if (group_by->scanned_cell && pass == 0)
    return group_by->scanned_cell;
  return group_pass_find(group_by->planner, group_by->passes[pass], group_by->read_parts);
}

static struct node *accumulate(struct group_by *group_by, enum combine combine, struct node *value,
                               int64_t low, int64_t high) {
  if (group_by->is_nested)
    return node_intern(group_by->planner->nodes,
                       (struct node){.op = OP_FOLD,
                                     .bits = combine,
                                     .steps = &group_by->rows.steps,
                                     .folded = value,
                                     .operands = &group_by->folds_after,
                                     .operand_count = group_by->folds_after != NULL,
                                     .low = low,
                                     .high = high,
                                     .scattered = true,
                                     .cost = FOLD_COST});
  struct node *cell = group_by_cell(group_by, group_by->pass_count - 1);
  return group_pass_accumulate(group_by->planner, last_pass(group_by), cell, combine, value, low,
                               high);
}

/* The constant that a sum adds to its first operand, or NULL. */
static struct node *offset_in(const struct node *node) {
  struct node *last = node->op == OP_ADD ? node->operands[1] : NULL;
  return last && node_is_fixed(last) ? last : NULL;
}

/* A constant is added to the total, so sums that differ by no more share their accumulator. */
struct node *group_by_add(struct group_by *group_by, struct node *value, int64_t low,
                          int64_t high) {
  struct nodes *nodes = group_by->planner->nodes;
  bool skips = value->op == OP_SELECT && node_is(value->operands[1], 0);
  struct node *sum = skips ? value->operands[2] : value, *offset = offset_in(sum);
  if (!offset || group_by->is_nested)
    return accumulate(group_by, COMBINE_ADD, value, low, high);
  struct node *counts = skips ? node_not(nodes, value->operands[0]) : group_by->planner->one;
  struct node *rest =
      group_by_add(group_by, node_when(nodes, counts, sum->operands[0]), INT64_MIN, INT64_MAX);
  struct node *offsets = node_binary(nodes, OP_MULTIPLY, group_by_count(group_by, counts), offset);
  return node_within(nodes, node_binary(nodes, OP_ADD, rest, offsets), low, high);
}

struct node *group_by_max(struct group_by *group_by, struct node *value) {
  return accumulate(group_by, COMBINE_MAX, value, value->low < 0 ? INT64_MIN : 0,
                    value->low < 0 ? INT64_MAX : value->high);
}

struct node *group_by_count(struct group_by *group_by, struct node *condition) {
  return group_by_add(group_by, condition, 0, INT64_MAX);
}

/* Groups that are looked up, and not scanned, may first be read when rows have gone out. */
bool group_by_may_doubt(const struct group_by *group_by) {
  return group_by->scanned_cell && !group_by->planner->request.careful;
}

void group_by_doubt(struct group_by *group_by, struct node *condition) {
  struct nodes *nodes = group_by->planner->nodes;
  group_by->doubt = group_by->doubt ? node_or(nodes, group_by->doubt, condition) : condition;
  group_by->passes[0]->pipeline.group_table->report =
      node_call(nodes, "sum_report", 0, 1, OPERANDS(group_by->doubt));
}

struct node *group_by_max_for_rows(struct group_by *group_by, struct node *value) {
  struct planner *planner = group_by->planner;
  struct group_pass *pass = last_pass(group_by);
  struct node *cell = group_pass_find(planner, pass, group_by->parts.values);
  return group_pass_accumulate(planner, pass, cell, COMBINE_MAX, value, INT64_MIN, INT64_MAX);
}

struct group_by *group_by_later(struct group_by *group_by) {
  if (!group_by->later) {
    group_by->later = group_by_create(group_by->planner, &group_by->rows, group_by->parts);
    group_by->later->read_parts = group_by->read_parts;
  }
  group_by_make_room(group_by->later);
  return group_by->later;
}

struct group_by *group_by_follow(struct group_by *group_by, const struct pipeline *rows,
                                 struct key_parts parts) {
  struct group_by *follower = group_by_create(group_by->planner, rows, parts);
  ARENA_PUSH(group_by->planner->arena, group_by->followers, group_by->follower_count, follower);
  return follower;
}

void group_by_finish(struct group_by *group_by) {
  for (int i = 0; i < group_by->other_count; i++)
    group_by_finish(group_by->others[i]);
  for (int i = 0; i < group_by->pass_count; i++)
    group_pass_finish(group_by->planner, group_by->passes[i]);
  for (int i = 0; i < group_by->follower_count; i++)
    group_by_finish(group_by->followers[i]);
  if (group_by->later)
    group_by_finish(group_by->later);
}
