#include "plan/core/context.h"

#include <math.h>

static const double TRIFLE = 2e-3; /* seconds that are not worth weighing */

enum {
  JOINED_ROW_COST = 30
};

const char *planner_attempt(struct planner *planner, void (*work)(void *), void *context) {
  struct arena *arena = planner->arena;
  int scope_count = planner->scope_count;
  int substitution_count = planner->substitution_count;
  int status = arena_run(arena, work, context, arena->error);
  const struct budget *budget = planner->request.budget;
  if (status != SIEVE_DECLINED || (budget && budget->is_exceeded)) {
    arena_check(arena, status);
    return NULL;
  }
  planner->scope_count = scope_count;
  planner->substitution_count = substitution_count;
  return arena_printf(arena, "%s", arena->error->message);
}

double planner_spare_seconds(struct planner *planner, double price) {
  struct budget *budget = planner->request.budget;
  return budget && price > TRIFLE ? budget->saving(budget, price) + TRIFLE : INFINITY;
}

void planner_give_up(struct planner *planner, double price, const char *work) {
  planner->request.budget->is_exceeded = true;
  DECLINE(planner,
          "SQLite is quicker this time, since %s takes about %.0f ms; the device takes over if "
          "such queries repeat",
          work, ceil(price * 1e3));
}

void planner_pay(struct planner *planner, double price, const char *work) {
  struct budget *budget = planner->request.budget;
  if (!budget)
    return;
  if (price > planner_spare_seconds(planner, price) + budget->credit)
    planner_give_up(planner, price, work);
  budget->spent += price;
}

struct array *planner_array(struct planner *planner, struct array model) {
  struct array *array = ARENA_NEW(planner->arena, struct array);
  *array = model;
  array->packed_bits =
      array->kind == ARRAY_COLUMN ? layout_packing(array->layout, planner->is_for_gpu) : 0;
  array->number = planner->plan->array_count;
  ARENA_PUSH(planner->arena, planner->plan->arrays, planner->plan->array_count, array);
  return array;
}

struct array *planner_table(struct planner *planner, int width, size_t count, void **content) {
  *content = arena_array(planner->arena, count, (size_t)width);
  return planner_array(
      planner,
      (struct array){.kind = ARRAY_TABLE, .width = width, .count = count, .content = *content});
}

struct node *planner_lookup(struct planner *planner, struct node *index, const uint64_t *numbers,
                            size_t count, uint64_t high) {
  int width = width_for(high);
  void *content;
  struct array *table = planner_table(planner, width, count, &content);
  for (size_t i = 0; i < count; i++) {
    assert(numbers[i] <= high);
    code_write(content, width, i, numbers[i]);
  }
  return node_load(planner->nodes, table, index, high);
}

static void append_step(struct planner *planner, struct steps *steps, struct step step) {
  ARENA_PUSH(planner->arena, steps->items, steps->count, step);
}

/* Before any filter that might drop a cell for a value that is in doubt. */
static void begin_with_report(struct planner *planner, struct pipeline *scan) {
  struct node *filled = scan->cells->filled;
  struct steps rest = scan->steps;
  scan->steps = (struct steps){.row = rest.row};
  if (filled)
    append_step(planner, &scan->steps, (struct step){.condition = filled});
  append_step(planner, &scan->steps, (struct step){.condition = scan->cells->report});
  for (int i = 0; i < rest.count; i++)
    if (!filled || rest.items[i].condition != filled)
      append_step(planner, &scan->steps, rest.items[i]);
}

struct pipeline *planner_add_pipeline(struct planner *planner, const struct pipeline *pipeline) {
  struct pipeline *copy = ARENA_NEW(planner->arena, struct pipeline);
  *copy = *pipeline;
  if (copy->cells && copy->cells->report)
    begin_with_report(planner, copy);
  copy->effort += copy->rows * planner->search_effort;
  ARENA_PUSH(planner->arena, planner->plan->pipelines, planner->plan->pipeline_count, copy);
  return copy;
}

/* A join's test that a key lies within its table drops next to nothing, whatever the query's
 * values. */
static bool runs_early(const struct node *filter, const struct node *row) {
  return node_is_sequential(filter, row) &&
         (filter->op != OP_LESS || filter->chance < NEARLY_ALWAYS);
}

/* Filters that read memory in order come first and keep their order, which so does not depend on
 * the values in the query. The others follow by cost for each row that they drop. */
static bool runs_before(const struct node *a, const struct node *b, const struct node *row) {
  if (runs_early(a, row) || runs_early(b, row))
    return !runs_early(b, row);
  double a_cost = a->cost + (a->variable == row ? 0 : JOINED_ROW_COST);
  double b_cost = b->cost + (b->variable == row ? 0 : JOINED_ROW_COST);
  return a_cost * (1 - b->chance) < b_cost * (1 - a->chance);
}

static bool merge_range(struct planner *planner, struct step *step, struct node *condition) {
  struct node *other = step->condition;
  if (other->op != OP_IN_RANGE || condition->op != OP_IN_RANGE ||
      other->operands[0] != condition->operands[0])
    return other == condition;
  step->condition = node_and(planner->nodes, other, condition);
  return true;
}

void steps_add_filter(struct planner *planner, struct steps *steps, struct node *condition) {
  if (node_is(condition, 1))
    return;
  if (condition->op == OP_AND) {
    steps_add_filter(planner, steps, condition->operands[0]);
    steps_add_filter(planner, steps, condition->operands[1]);
    return;
  }
  for (int i = steps->count - 1; i >= 0 && !steps->items[i].first; i--)
    if (merge_range(planner, &steps->items[i], condition))
      return;
  ARENA_PUSH(planner->arena, steps->items, steps->count, (struct step){0});
  int place = steps->count - 1;
  for (; place > 0 && !steps->items[place - 1].first &&
         runs_before(condition, steps->items[place - 1].condition, steps->row);
       place--)
    steps->items[place] = steps->items[place - 1];
  steps->items[place] = (struct step){.condition = condition};
}

struct steps steps_copy(struct planner *planner, const struct steps *steps) {
  struct steps copy = {.row = steps->row};
  for (int i = 0; i < steps->count; i++)
    ARENA_PUSH(planner->arena, copy.items, copy.count, steps->items[i]);
  return copy;
}

static double share_kept(const struct steps *steps) {
  double share = 1;
  for (int i = steps->count - 1; i >= 0 && !steps->items[i].first; i--)
    share *= steps->items[i].condition->chance;
  return share;
}

void pipeline_add_filter(struct planner *planner, struct pipeline *pipeline,
                         struct node *condition) {
  double before = share_kept(&pipeline->steps);
  steps_add_filter(planner, &pipeline->steps, condition);
  if (before > 0)
    pipeline->rows_out *= share_kept(&pipeline->steps) / before;
}
