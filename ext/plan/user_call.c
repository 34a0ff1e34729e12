#include "plan/user_call.h"

#include "plan/definition.h"
#include "plan/input.h"
#include "plan/scalar.h"

#include <math.h>

enum {
  CALL_COST = 200,
  /* Of an aggregate's states: one for each group and work-item. */
  USUAL_STATE_BYTES = 16 << 20,
  MOST_STATE_BYTES = 256 << 20,
  MOST_ITEMS = 8192,
  LEAST_ITEMS = 256 /* a GPU's work-group */
};

struct operands {
  struct node **items;
  int count;
  struct node *null; /* some argument is NULL */
};

static const struct definition *fusable(const struct planner *planner, const struct expr *call,
                                        enum definition_kind kind) {
  const struct definition *definition = definition_find(planner->request.connection, call->text);
  if (!definition || definition->kind != kind || definition->argument_count != call->argument_count)
    return NULL;
  for (int i = 0; i < definition->entry->count; i++)
    if (definition->entry->parameters[i].binding == BINDING_TEXT)
      return NULL;
  return definition;
}

/* Its length is an argument, so new values need no new kernel. */
static struct node *global_operand(struct planner *planner,
                                   const struct user_parameter *parameter) {
  bool counts = parameter->binding == BINDING_GLOBAL_COUNT;
  const struct global *global =
      global_require(planner->request.connection, planner->arena, parameter[-counts].name);
  if (counts) {
    struct node *count = node_knob(planner->nodes, 0, INT64_MAX);
    count->bits = global_count(global);
    return count;
  }
  void *items;
  struct array *table =
      planner_table(planner, parameter->type->width, global_count(global) + 1, &items);
  global_store(global, parameter->type, items);
  return node_address(planner->nodes, table);
}

/* The first `leading` operands are left for the caller. */
static struct operands operands_of(struct planner *planner, const struct definition *definition,
                                   const struct expr *call, int leading) {
  const struct signature *entry = definition->entry;
  struct operands operands = {(struct node **)arena_array(planner->arena,
                                                          (size_t)leading + (size_t)entry->count,
                                                          sizeof(struct node *)),
                              leading, planner->zero};
  for (int i = 0, argument = 0; i < entry->count; i++) {
    const struct user_parameter *parameter = &entry->parameters[i];
    if (parameter->binding == BINDING_NONE)
      continue;
    if (parameter->binding != BINDING_NUMBER) {
      operands.items[operands.count++] = global_operand(planner, parameter);
      continue;
    }
    const struct term *term = scalar_term(planner, call->arguments[argument++]);
    bool real = parameter->type->real;
    term = (real ? arithmetic_real : arithmetic_integer)(planner, term);
    operands.items[operands.count++] = real ? term_double(planner, term) : term->integer;
    operands.null = node_or(planner->nodes, operands.null, term->null);
  }
  return operands;
}

/* As `scattered` it stays out of the branch-free filters, and so runs after them. */
static struct node *call_node(struct planner *planner, const struct definition *definition,
                              const char *name, const struct number_type *type,
                              struct operands operands) {
  return node_intern(planner->nodes,
                     (struct node){.op = OP_CALL,
                                   .type = type->real ? MACHINE_DOUBLE : MACHINE_INT,
                                   .name = name,
                                   .source = definition->callable,
                                   .low = type->low,
                                   .high = type->high,
                                   .operands = operands.items,
                                   .operand_count = operands.count,
                                   .cost = CALL_COST,
                                   .scattered = true});
}

static const struct term *result_term(struct planner *planner, const struct number_type *type,
                                      struct node *value, struct node *null) {
  if (!type->real)
    return term_integer(planner, value, null, type->low, type->high);
  struct node *nan = node_call(planner->nodes, "isnan", 0, 1, OPERANDS(value));
  return term_real(planner, value, node_or(planner->nodes, null, nan),
                   (struct interval){-INFINITY, INFINITY, 0});
}

const struct term *user_function_term(struct planner *planner, const struct expr *call) {
  const struct definition *definition = fusable(planner, call, DEFINITION_FUNCTION);
  if (!definition)
    return NULL;
  struct operands operands = operands_of(planner, definition, call, 1);
  operands.items[0] = operands.null;
  struct node *value =
      call_node(planner, definition, definition->call_name, definition->result, operands);
  return result_term(planner, definition->result, value, operands.null);
}

/* The states, and how many work-items have their own. */
static struct array *make_states(struct planner *planner, const struct definition *definition,
                                 struct pipeline *pipeline, int64_t groups, int64_t *items) {
  int64_t bytes = groups * definition->state_words * (int64_t)sizeof(uint64_t);
  *items = MOST_ITEMS;
  while (*items > LEAST_ITEMS && (*items * bytes > USUAL_STATE_BYTES || *items > pipeline->rows))
    *items /= 2;
  if (pipeline->grouping->hashed || *items * bytes > MOST_STATE_BYTES)
    DECLINE(planner, "there may be too many groups to give %s() a state for each",
            definition->name);
  if (pipeline->most_items == 0 || *items < pipeline->most_items)
    pipeline->most_items = *items;
  return planner_array(planner,
                       (struct array){.kind = ARRAY_CLEARED,
                                      .width = sizeof(uint64_t),
                                      .count = (size_t)(*items * bytes) / sizeof(uint64_t)});
}

/* The step is the one node that has an effect. As an accumulator's value it runs once for each row
 * that reaches the sink. */
const struct term *user_aggregate_term(struct aggregation *aggregation, const struct expr *call) {
  static const struct number_type taken = {"int", 4, false, 0, 1};
  struct planner *planner = aggregation->planner;
  struct nodes *nodes = planner->nodes;
  const struct definition *definition = fusable(planner, call, DEFINITION_AGGREGATE);
  if (!definition || call->distinct)
    return NULL;
  struct operands step = operands_of(planner, definition, call, 4);
  if (call->filter)
    step.null = node_or(nodes, step.null,
                        node_not(nodes, scalar_truth(planner, scalar_term(planner, call->filter))));
  aggregation_make_room(aggregation);
  struct groups *groups = aggregation->groups[aggregation->group_count - 1];
  struct grouping *grouping = groups->pipeline.grouping;
  int64_t count = (int64_t)grouping->capacity->bits + 1, items;
  struct array *states = make_states(planner, definition, &groups->pipeline, count, &items);
  step.items[0] = node_intern(
      nodes, (struct node){.op = OP_ARRAY, .array = states, .bits = 1, .scattered = true});
  step.items[1] = node_argument(nodes, count);
  step.items[2] = grouping->keys[0];
  step.items[3] = step.null;
  struct node *rows = aggregation_count(
      aggregation, call_node(planner, definition, definition->call_name, &taken, step));
  struct node *final[] = {node_address(nodes, states), step.items[1],
                          groups_find(planner, groups, aggregation->read_parts),
                          node_argument(nodes, items), rows};
  struct node *value = call_node(planner, definition, definition->final_name, definition->result,
                                 (struct operands){final, COUNT_OF(final), NULL});
  return result_term(planner, definition->result, value, planner->zero);
}

struct search {
  const struct connection *connection;
  bool found;
};

static void look_for_call(void *context, const struct expr *expr) {
  struct search *search = context;
  search->found |= (expr->kind == EXPR_FUNCTION || expr->kind == EXPR_AGGREGATE) &&
                   definition_find(search->connection, expr->text);
}

bool block_calls_user(const struct connection *connection, const struct block *block) {
  struct search search = {connection, false};
  if (connection->definitions)
    block_visit(block, look_for_call, &search);
  return search.found;
}
