#include "plan/group/group_by.h"

enum {
  /* Each accumulator may bring a column, and a kernel's arguments are limited. */
  MOST_ACCUMULATORS = 40
};

static void add_groups(struct aggregation *aggregation) {
  struct planner *planner = aggregation->planner;
  ARENA_PUSH(planner->arena, aggregation->groups, aggregation->group_count,
             groups_create(planner, &aggregation->rows, aggregation->parts));
}

struct aggregation *aggregation_create(struct planner *planner, const struct pipeline *rows,
                                       struct key_parts parts) {
  struct aggregation *aggregation = ARENA_NEW(planner->arena, struct aggregation);
  *aggregation = (struct aggregation){.planner = planner, .rows = *rows, .parts = parts};
  add_groups(aggregation);
  return aggregation;
}

struct pipeline aggregation_scan(struct aggregation *aggregation) {
  struct pipeline scan =
      groups_scan(aggregation->planner, aggregation->groups[0], &aggregation->read_parts);
  aggregation->scanned_cell = scan.steps.row;
  return scan;
}

static struct groups *last_groups(const struct aggregation *aggregation) {
  return aggregation->groups[aggregation->group_count - 1];
}

void aggregation_make_room(struct aggregation *aggregation) {
  if (last_groups(aggregation)->pipeline.grouping->accumulator_count >= MOST_ACCUMULATORS)
    add_groups(aggregation);
}

struct node *aggregation_cell(struct aggregation *aggregation, int grouping) {
  if (aggregation->scanned_cell && grouping == 0)
    return aggregation->scanned_cell;
  return groups_find(aggregation->planner, aggregation->groups[grouping], aggregation->read_parts);
}

static struct node *accumulate(struct aggregation *aggregation, enum combine combine,
                               struct node *value, int64_t low, int64_t high) {
  struct node *cell = aggregation_cell(aggregation, aggregation->group_count - 1);
  return groups_accumulate(aggregation->planner, last_groups(aggregation), cell, combine, value,
                           low, high);
}

struct node *aggregation_add(struct aggregation *aggregation, struct node *value, int64_t low,
                             int64_t high) {
  return accumulate(aggregation, COMBINE_ADD, value, low, high);
}

struct node *aggregation_max(struct aggregation *aggregation, struct node *value) {
  return accumulate(aggregation, COMBINE_MAX, value, value->low < 0 ? INT64_MIN : 0,
                    value->low < 0 ? INT64_MAX : value->high);
}

struct node *aggregation_count(struct aggregation *aggregation, struct node *condition) {
  return aggregation_add(aggregation, condition, 0, INT64_MAX);
}

/* Groups that are looked up, and not scanned, may first be read when rows have gone out. */
bool aggregation_may_doubt(const struct aggregation *aggregation) {
  return aggregation->scanned_cell && !aggregation->planner->request.careful;
}

void aggregation_doubt(struct aggregation *aggregation, struct node *condition) {
  struct nodes *nodes = aggregation->planner->nodes;
  aggregation->doubt =
      aggregation->doubt ? node_or(nodes, aggregation->doubt, condition) : condition;
  aggregation->groups[0]->pipeline.grouping->report =
      node_call(nodes, "sum_report", 0, 1, OPERANDS(aggregation->doubt));
}

struct node *aggregation_max_for_rows(struct aggregation *aggregation, struct node *value) {
  struct planner *planner = aggregation->planner;
  struct groups *groups = last_groups(aggregation);
  struct node *cell = groups_find(planner, groups, aggregation->parts.values);
  return groups_accumulate(planner, groups, cell, COMBINE_MAX, value, INT64_MIN, INT64_MAX);
}

struct aggregation *aggregation_later(struct aggregation *aggregation) {
  if (!aggregation->later) {
    aggregation->later =
        aggregation_create(aggregation->planner, &aggregation->rows, aggregation->parts);
    aggregation->later->read_parts = aggregation->read_parts;
  }
  aggregation_make_room(aggregation->later);
  return aggregation->later;
}

struct aggregation *aggregation_follow(struct aggregation *aggregation, const struct pipeline *rows,
                                       struct key_parts parts) {
  struct aggregation *follower = aggregation_create(aggregation->planner, rows, parts);
  ARENA_PUSH(aggregation->planner->arena, aggregation->followers, aggregation->follower_count,
             follower);
  return follower;
}

void aggregation_finish(struct aggregation *aggregation) {
  for (int i = 0; i < aggregation->other_count; i++)
    aggregation_finish(aggregation->others[i]);
  for (int i = 0; i < aggregation->group_count; i++)
    groups_finish(aggregation->planner, aggregation->groups[i]);
  for (int i = 0; i < aggregation->follower_count; i++)
    aggregation_finish(aggregation->followers[i]);
  if (aggregation->later)
    aggregation_finish(aggregation->later);
}
