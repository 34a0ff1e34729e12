/* A user's state cannot be changed atomically, so no two work-items may share one. There are two
 * ways to see to that, whose kernels are in kernels/udf/aggregate.cl:
 *
 *   Spread    For few groups. Each work-item has a state for each group, and keeps it from batch to
 *             batch. Further pipelines fold those together, FAN_IN at a time.
 *   Gathered  For many. The rows are counted, each group reserves so many places, and a second scan
 *             writes the arguments there. A group is then stepped by the work-item that reads its
 *             result, but for whole runs within a large one, which were stepped in parallel.
 *
 * These calls are the only nodes that have an effect. As an accumulator's value each runs once for
 * each row that reaches the sink. A pipeline runs only if its total is read, so each call takes the
 * total of the one before it. */
#include "udf/fused_aggregate.h"

#include "plan/scalar/scalar.h"
#include "udf/fused_call.h"

#include <math.h>

enum {
  MOST_STATE_BYTES = 256 << 20, /* of all work-items and groups */
  GPU_ITEMS_A_UNIT = 1024,
  GPU_GROUP = 256,
  GPU_BUSY_ITEMS = 4096, /* with fewer, it is quicker to gather */
  CPU_ITEMS_A_UNIT = 4,
  FEW_ROWS_AN_ITEM = 4096,
  FAN_IN = 64,
  CPU_GAP_BYTES = 128, /* between work-items' states, or cores would fight over a cache line */
  LEAST_RUN = 64,
  LANES = 16, /* as in kernels/udf/aggregate.cl */
  HELD_ROWS = 16 * LANES,
  MOST_LANE_WORDS = 9,
  LEAST_HOLDING_ROWS = 1 << 16
};

static const struct number_type flag_type = {"int", 4, false, 0, 1};
static const struct number_type place_type = {"long", 8, false, 0, UINT32_MAX};

struct fusion {
  struct planner *planner;
  struct group_by *group_by;
  struct group_pass *pass; /* the group-by's last */
  const struct definition *definition;
  struct user_arguments arguments;
};

/* A number that never changes the kernel's source. */
static struct node *setting(const struct fusion *fusion, int64_t value) {
  struct node *argument = node_mutable_argument(fusion->planner->nodes, 0, INT64_MAX);
  argument->bits = (uint64_t)value;
  return argument;
}

static struct array *new_array(const struct fusion *fusion, enum array_kind kind, int width,
                               int64_t count) {
  return planner_array(fusion->planner,
                       (struct array){.kind = kind, .width = width, .count = (size_t)count});
}

static struct array *new_states(const struct fusion *fusion, int64_t count) {
  return new_array(fusion, ARRAY_CLEARED, sizeof(uint64_t),
                   count * fusion->definition->function.state_words);
}

/* A scan of the numbers below `count`, as if they were cells of no words. */
static struct pipeline count_up_to(const struct fusion *fusion, int64_t count, int64_t effort) {
  struct planner *planner = fusion->planner;
  struct group_table *numbers = ARENA_NEW(planner->arena, struct group_table);
  numbers->capacity = setting(fusion, count);
  double rows = (double)count;
  return (struct pipeline){.cells = numbers,
                           .steps.row = node_variable(planner->nodes, 0, INT32_MAX - 1),
                           .rows = rows,
                           .rows_out = rows,
                           .most_rows = rows,
                           .effort = rows * (double)effort};
}

/* Makes a call for each of the rows, after all earlier ones. Returns the total. */
static struct node *for_each(const struct fusion *fusion, const struct pipeline *rows,
                             const char *description, const char *name, struct node **leading,
                             const struct user_arguments *arguments) {
  struct group_by *pass = group_by_follow(fusion->group_by, rows, (struct key_parts){0});
  pass->passes[0]->pipeline.description = arena_printf(
      fusion->planner->arena, "%s of %s()", description, fusion->definition->function.name);
  return group_by_count(pass, user_glue_call(fusion->planner, fusion->definition, name, &flag_type,
                                             leading, arguments));
}

static struct node *final_call(const struct fusion *fusion, const char *name,
                               struct node **operands) {
  return user_glue_call(fusion->planner, fusion->definition, name, fusion->definition->result,
                        operands, NULL);
}

static int64_t group_count(const struct fusion *fusion) {
  return (int64_t)fusion->pass->pipeline.group_table->capacity->bits;
}

/* How many work-items can have states of their own: a power of two, or 0. More states than rows
 * would cost more to clear and to fold than they save. */
static int64_t spread_items(const struct fusion *fusion, const struct device_traits *device) {
  const struct pipeline *pipeline = &fusion->pass->pipeline;
  int64_t groups = group_count(fusion), least = device->is_gpu ? GPU_GROUP : 1, items = least;
  int64_t most =
      (int64_t)device->compute_units * (device->is_gpu ? GPU_ITEMS_A_UNIT : CPU_ITEMS_A_UNIT);
  double room = fmin(MOST_STATE_BYTES, (double)device->memory_limit / 4) /
                ((double)fusion->definition->function.state_words * sizeof(uint64_t));
  if (pipeline->group_table->hashed || (groups > 1 && (double)(least * groups) > room))
    return 0;
  while (2 * items <= most && (double)(2 * items * groups) <= fmin(room, pipeline->effort))
    items *= 2;
  return items;
}

/* Makes a call for each row of the group-by's own scan. Returns the total. */
static struct node *step_rows(const struct fusion *fusion, const char *name,
                              struct node **leading) {
  struct planner *planner = fusion->planner;
  return group_pass_accumulate(
      planner, fusion->pass, planner->zero, COMBINE_ADD,
      user_glue_call(planner, fusion->definition, name, &flag_type, leading, &fusion->arguments), 0,
      INT64_MAX);
}

static bool holds_rows(const struct fusion *fusion) {
  const struct user_function *function = &fusion->definition->function;
  return !fusion->planner->request.device->is_gpu && group_count(fusion) == 1 &&
         !function->takes_text && function->argument_count > 0 &&
         function->state_words <= MOST_LANE_WORDS &&
         fusion->pass->pipeline.rows_out >= LEAST_HOLDING_ROWS;
}

static struct node *step_in_lanes(const struct fusion *fusion, struct node *states,
                                  struct node *stride, int64_t items) {
  int64_t words = items * (HELD_ROWS + LANES) * fusion->definition->function.argument_count;
  struct node *held = node_target(fusion->planner->nodes,
                                  new_array(fusion, ARRAY_CLEARED, sizeof(uint64_t), words));
  struct node *most = node_constant(fusion->planner->nodes, HELD_ROWS);
  struct node *after =
      step_rows(fusion, "hold", OPERANDS(states, stride, held, most, fusion->arguments.null));
  struct pipeline rests = count_up_to(fusion, items, HELD_ROWS);
  return for_each(fusion, &rests, "the last rows", "step_held",
                  OPERANDS(states, stride, held, most, rests.steps.row, after), NULL);
}

static struct node *spread(const struct fusion *fusion, int64_t items) {
  struct planner *planner = fusion->planner;
  struct pipeline *pipeline = &fusion->pass->pipeline;
  int64_t groups = group_count(fusion);
  if (!planner->request.device->is_gpu)
    groups +=
        CPU_GAP_BYTES / (int64_t)sizeof(uint64_t) / fusion->definition->function.state_words + 1;
  struct array *states = new_states(fusion, items * groups);
  struct node *target = node_target(planner->nodes, states), *stride = setting(fusion, groups);
  if (pipeline->most_items == 0 || items < pipeline->most_items)
    pipeline->most_items = items;
  struct node *after = holds_rows(fusion)
                           ? step_in_lanes(fusion, target, stride, items)
                           : step_rows(fusion, "call",
                                       OPERANDS(target, stride, pipeline->group_table->keys[0],
                                                fusion->arguments.null));
  for (; items > FAN_IN; items /= FAN_IN) {
    int64_t left = items / FAN_IN * groups;
    struct pipeline folds = count_up_to(fusion, left, FAN_IN);
    after = for_each(
        fusion, &folds, "fewer states", "fold",
        OPERANDS(target, folds.steps.row, setting(fusion, left), setting(fusion, FAN_IN), after),
        NULL);
  }
  struct node *group = group_pass_find(planner, fusion->pass, fusion->group_by->read_parts);
  return final_call(
      fusion, "final",
      OPERANDS(node_address(planner->nodes, states), group, stride, setting(fusion, items), after));
}

/* How many rows with no NULL argument a cell has. */
static struct node *rows_in(const struct fusion *fusion, struct node *cell) {
  struct planner *planner = fusion->planner;
  return group_pass_accumulate(planner, fusion->pass, cell, COMBINE_ADD,
                               node_not(planner->nodes, fusion->arguments.null), 0, INT64_MAX);
}

/* A group's places. */
struct places {
  struct node *end, *count;
};

/* Reserves each group's places. Returns those of a row's own group and of the group being read. */
static void reserve_places(const struct fusion *fusion, struct node *taken,
                           struct places places[2]) {
  struct planner *planner = fusion->planner;
  struct group_by *group_by = fusion->group_by;
  struct key_parts parts = group_by->parts;
  struct pipeline cells = group_pass_scan(planner, fusion->pass, &parts.values);
  struct group_pass *ends = group_by_follow(group_by, &cells, parts)->passes[0];
  struct node *end = user_glue_call(planner, fusion->definition, "reserve", &place_type,
                                    OPERANDS(taken, rows_in(fusion, cells.steps.row)), NULL);
  for (int i = 0; i < 2; i++) {
    struct node **key = i == 0 ? group_by->parts.values : group_by->read_parts;
    places[i].end = group_pass_accumulate(planner, ends, group_pass_find(planner, ends, key),
                                          COMBINE_ADD, end, 0, INT64_MAX);
    places[i].count = rows_in(fusion, group_pass_find(planner, fusion->pass, key));
  }
}

/* The length of a run balances the steps and the merges that are left to one work-item. */
static struct node *gathered(const struct fusion *fusion) {
  struct nodes *nodes = fusion->planner->nodes;
  const struct definition *definition = fusion->definition;
  const struct pipeline *scan = &fusion->group_by->rows;
  int64_t most = (int64_t)scan->most_rows;
  int64_t length =
      (int64_t)fmax(sqrt(scan->most_rows) / 2, LEAST_RUN + definition->function.state_words);
  struct array *rows = new_array(fusion, ARRAY_SCRATCH, sizeof(uint64_t),
                                 most * definition->function.argument_count + 1);
  struct array *states = new_states(fusion, most / length + 1);
  struct node *taken =
      node_target(nodes, new_array(fusion, ARRAY_CLEARED, sizeof(uint32_t), most + 1));
  struct node *run = setting(fusion, length);
  struct places places[2];
  reserve_places(fusion, taken, places);
  struct node *after =
      for_each(fusion, scan, "the gathered arguments", "gather",
               OPERANDS(node_target(nodes, rows), taken, node_target(nodes, states), run,
                        places[0].end, places[0].count, fusion->arguments.null),
               &fusion->arguments);
  struct pipeline runs = count_up_to(fusion, most / length + 1, length);
  after = for_each(
      fusion, &runs, "partial states", "step_run",
      OPERANDS(node_address(nodes, rows), node_target(nodes, states), run, runs.steps.row, after),
      NULL);
  return final_call(fusion, "final_gathered",
                    OPERANDS(node_address(nodes, rows), node_address(nodes, states), run,
                             places[1].end, places[1].count, after));
}

static struct node *fuse(const struct fusion *fusion) {
  struct planner *planner = fusion->planner;
  const struct device_traits *device = planner->request.device;
  const struct pipeline *scan = &fusion->group_by->rows;
  if (!device)
    DECLINE(planner, "%s() has no kernel here", fusion->definition->function.name);
  int64_t items = spread_items(fusion, device);
  bool busy = items >= (device->is_gpu ? GPU_BUSY_ITEMS : device->compute_units) ||
              scan->effort <= (double)items * FEW_ROWS_AN_ITEM;
  bool may_gather = !fusion->definition->function.takes_text && scan->most_rows < INT32_MAX;
  if (items > 0 && (busy || !may_gather || group_count(fusion) == 1))
    return spread(fusion, items);
  if (!may_gather)
    DECLINE(planner, "there may be too many groups to give %s() a state for each, and %s",
            fusion->definition->function.name,
            fusion->definition->function.takes_text ? "it takes text" : "too many rows to gather");
  return gathered(fusion);
}

struct node *user_aggregate_result(struct group_by *group_by, const struct definition *definition,
                                   const struct expr *call, const struct term *distinct) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct user_arguments arguments = user_arguments_of(planner, definition, call, distinct);
  if (call->filter && !distinct) {
    struct node *kept = scalar_truth(planner, scalar_term(planner, call->filter));
    arguments.null = node_or(nodes, arguments.null, node_not(nodes, kept));
  }
  group_by_make_room(group_by);
  struct fusion fusion = {planner, group_by, group_by->passes[group_by->pass_count - 1], definition,
                          arguments};
  return fuse(&fusion);
}

const struct term *user_aggregate_term(struct group_by *group_by,
                                       const struct user_function *function,
                                       const struct expr *call, const struct term *distinct) {
  const struct definition *definition = definition_of(function);
  struct node *result = user_aggregate_result(group_by, definition, call, distinct);
  return user_result_term(group_by->planner, definition, result, group_by->planner->zero);
}
