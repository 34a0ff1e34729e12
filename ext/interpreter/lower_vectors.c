/* Steps and sinks for the built-in device; see interpreter/machine_state.h. */
#include "interpreter/lowering_state.h"
#include "interpreter/machine_state.h"

/* The rows that have come through some steps. */
struct vector {
  struct vector *before;
  int depth;
  int map;
  int *origins; /* by depth: the register that maps its rows to that vector's, or 0 */
};

/* An EXISTS that is being lowered. */
struct search {
  int found;
  const struct vector *vector;
};

struct vector_lowering {
  struct lowering lowering;
  struct search search;
};

static struct search *search_of(struct lowering *lowering) {
  return &((struct vector_lowering *)lowering)->search;
}

static void open_vector(struct lowering *lowering, int map) {
  struct vector *vector = ARENA_NEW(lowering->arena, struct vector);
  int depth = lowering->vector ? lowering->vector->depth + 1 : 0;
  *vector = (struct vector){lowering->vector, depth, map,
                            arena_array(lowering->arena, (size_t)depth, sizeof(int))};
  lowering->vector = vector;
}

static int fetch(struct lowering *lowering, int values, int map) {
  return lowering_add(lowering, (struct instruction){.run = run_fetch, INPUTS(values, map)});
}

/* The map from the current vector to an earlier one. */
static int origins(struct lowering *lowering, int depth) {
  int *known = lowering->vector->origins;
  int map = lowering->vector->map;
  for (const struct vector *earlier = lowering->vector->before; earlier && earlier->depth > depth;
       earlier = earlier->before) {
    if (!known[earlier->depth - 1])
      known[earlier->depth - 1] = fetch(lowering, earlier->map, map);
    map = known[earlier->depth - 1];
  }
  return map;
}

static int lower_scanned_row(struct lowering *lowering) {
  return lowering->vector->depth == 0
             ? lowering_add(lowering, (struct instruction){.run = run_scanned_rows})
             : lowering_add(lowering, (struct instruction){.run = run_mapped_rows,
                                                           INPUTS(origins(lowering, 0))});
}

static bool is_scanned_load(const struct lowering *lowering, const struct node *node) {
  return node->op == OP_LOAD && node->operands[0] == lowering->code->pipeline->steps.row;
}

/* The register that maps the current rows to the scan's, or 0 if they are those. */
static int scanned_places(struct lowering *lowering) {
  return lowering->vector->depth == 0 ? 0 : origins(lowering, 0);
}

/* NULL unless the condition has the form that plan/join/join_key.c gives an integer column. */
static const struct probe *probe_of(struct lowering *lowering, const struct node *condition) {
  if (condition->op != OP_BIT || condition->array->kind != ARRAY_CLEARED)
    return NULL;
  const struct node *choice = condition->operands[0];
  const struct node *slot = choice->op == OP_SELECT ? choice->operands[2] : choice;
  if (slot->op != OP_CLAMP || slot->operands[0]->op != OP_ADD)
    return NULL;
  const struct node *code = slot->operands[0]->operands[0], *none = slot->operands[1];
  const struct node *offset = slot->operands[0]->operands[1];
  if (!is_scanned_load(lowering, code) || code->array->kind != ARRAY_COLUMN ||
      code->array->width > (int)sizeof(uint32_t) || offset->op != OP_ARGUMENT ||
      none->op != OP_ARGUMENT)
    return NULL;
  const struct node *null = choice->operands[0];
  bool skips_null = choice != slot && null->op == OP_EQUAL && null->operands[0] == code &&
                    node_is(null->operands[1], 0) && choice->operands[1]->op == OP_ARGUMENT &&
                    choice->operands[1]->bits == none->bits;
  if (choice != slot ? !skips_null : code->array->layout->nullable || code->array->layout->whole)
    return NULL;
  struct probe *probe = ARENA_NEW(lowering->arena, struct probe);
  *probe = (struct probe){code->array, condition->array, offset, none};
  lowering_need(lowering, probe->codes);
  lowering_need(lowering, probe->bits);
  return probe;
}

/* Returns the map of the rows that pass. */
static int lower_filter(struct lowering *lowering, const struct node *condition) {
  const struct probe *probe = probe_of(lowering, condition);
  int input = probe ? scanned_places(lowering) : lower(lowering, condition);
  return lowering_add(
      lowering,
      (struct instruction){.run = probe ? run_probe : run_filter, .probe = probe, INPUTS(input)});
}

static void lower_loop(struct lowering *lowering, const struct step *step) {
  struct search search = *search_of(lowering);
  if (!lowering->kernel->most_steps)
    lowering->kernel->most_steps = ARENA_NEW(lowering->arena, struct node);
  lowering_need(lowering, step->next);
  int first = lower(lowering, step->first);
  int searchers = search.found && search.vector != lowering->vector
                      ? origins(lowering, search.vector->depth)
                      : 0;
  int out = lowering_add(lowering,
                         (struct instruction){.run = search.found ? run_search_loop : run_loop,
                                              .step = step,
                                              .out = lowering_registers(lowering, LOOP_REGISTERS),
                                              INPUTS(first, search.found, searchers)});
  open_vector(lowering, out + LOOP_MAP);
  lowering_settle(lowering, step->row, out + LOOP_ROW);
  if (!step->present)
    return;
  lowering_settle(lowering, step->present, out + LOOP_PRESENT);
  int condition = lower(lowering, step->condition);
  open_vector(lowering, lowering_add(lowering, (struct instruction){.run = run_left_filter,
                                                                    INPUTS(condition, out)}));
}

static void lower_steps(struct lowering *lowering, const struct steps *steps, int first) {
  for (const struct step *step = steps->items + first; step < steps->items + steps->count; step++) {
    if (step->first)
      lower_loop(lowering, step);
    else
      open_vector(lowering, lower_filter(lowering, step->condition));
  }
}

/* Ends the list, and gives the operations their functions. */
static const struct instruction *take_list(const struct lowering *lowering) {
  for (struct instruction *at = lowering->list; at < lowering->list + lowering->list_count; at++)
    at->run = at->run ? at->run : operation_function(at);
  return lowering->list;
}

/* A fold's loops run to their ends, as the pipeline's own do. */
static int lower_search(struct lowering *lowering, const struct node *node) {
  for (int i = 0; i < node->operand_count; i++)
    lower(lowering, node->operands[i]);
  struct lowering outer = *lowering;
  struct search outer_search = *search_of(lowering);
  int found = lowering_registers(lowering, 1);
  lowering->list = NULL;
  lowering->list_count = 0;
  *search_of(lowering) = (struct search){node->op == OP_EXISTS ? found : 0, outer.vector};
  lower_steps(lowering, node->steps, 0);
  int searchers = lowering->vector == outer.vector ? 0 : origins(lowering, outer.vector->depth);
  int value = node->folded ? lower_integer(lowering, node->folded) : 0;
  lowering_add(lowering, (struct instruction){.run = value ? run_fold : run_found,
                                              .node = node,
                                              .out = found,
                                              INPUTS(searchers, value)});
  const struct instruction *body = take_list(lowering);
  lowering_forget(lowering, outer.change_count);
  outer.changes = lowering->changes;
  *lowering = outer;
  *search_of(lowering) = outer_search;
  return lowering_add(lowering,
                      (struct instruction){.run = run_search, .body = body, .out = found});
}

/* Adds an instruction whose inputs are the first nodes, and then the accumulators' values. */
static int add_over(struct lowering *lowering, struct instruction instruction,
                    struct node *const *nodes, int count, const struct group_table *table) {
  instruction.in_count = count + (table ? table->accumulator_count : 0);
  int *in = arena_array(lowering->arena, (size_t)instruction.in_count, sizeof *in);
  for (int i = 0; i < instruction.in_count; i++)
    in[i] = lower_integer(lowering, i < count ? nodes[i] : table->accumulators[i - count].value);
  instruction.in = in;
  return lowering_add(lowering, instruction);
}

static int lower_own(struct lowering *lowering, const struct node *node) {
  struct home home = lowering->homes[node->number];
  if (node == lowering->code->pipeline->steps.row)
    return lower_scanned_row(lowering);
  if (home.number)
    return fetch(lowering, home.number, origins(lowering, home.vector->depth));
  if (node->steps)
    return lower_search(lowering, node);
  if (node->op == OP_FIND) {
    lowering_need(lowering, node->group_table->cells);
    return add_over(lowering, (struct instruction){.run = run_find, .node = node}, node->operands,
                    node->operand_count, NULL);
  }
  if (!is_scanned_load(lowering, node))
    return 0;
  lowering_need(lowering, node->array);
  int places = scanned_places(lowering);
  return lowering_add(lowering,
                      (struct instruction){.run = places ? run_load_mapped : run_load_scanned,
                                           .node = node,
                                           INPUTS(places)});
}

/* The scanned column of which a filter keeps a range, or all but one; or NULL. */
static const struct array *ranged_codes(const struct lowering *lowering, const struct step *step) {
  if (step->first)
    return NULL;
  const struct node *node =
      step->condition->op == OP_NOT ? step->condition->operands[0] : step->condition;
  return node->op == OP_IN_RANGE && is_scanned_load(lowering, node->operands[0]) &&
                 node->bits == (uint64_t)node->operands[0]->array->width
             ? node->operands[0]->array
             : NULL;
}

/* The first such filters are tested at the codes' own width. Returns how many. */
static int lower_code_ranges(struct lowering *lowering, const struct steps *steps) {
  int taken = 0, flags = 0;
  for (; taken < steps->count && ranged_codes(lowering, &steps->items[taken]); taken++) {
    const struct step *step = &steps->items[taken];
    lowering_need(lowering, ranged_codes(lowering, step));
    flags = lowering_add(
        lowering, (struct instruction){
                      .run = run_flag_range, .node = step->condition, .out = flags, INPUTS(flags)});
  }
  if (taken > 0)
    open_vector(lowering, lowering_add(lowering, (struct instruction){.run = run_list_flagged,
                                                                      INPUTS(flags)}));
  return taken;
}

static void lower_sink(struct lowering *lowering, const struct pipeline *pipeline) {
  const struct group_table *table = pipeline->group_table;
  if (pipeline->sink == SINK_JOIN_TABLE) {
    add_over(lowering, (struct instruction){.run = run_join_table},
             OPERANDS(pipeline->join_table->slot, pipeline->steps.row), 2, NULL);
  } else if (pipeline->sink == SINK_GROUP_TABLE) {
    add_over(lowering, (struct instruction){.run = run_group_table}, table->keys, table->key_count,
             table);
  } else {
    lowering_add(lowering, (struct instruction){.run = run_take_places});
    add_over(lowering, (struct instruction){.run = run_write_rows}, pipeline->words,
             pipeline->word_count, NULL);
  }
}

struct kernel lower_for_vectors(struct arena *arena, const struct plan *plan,
                                const struct pipeline *pipeline) {
  struct vector_lowering whole = {.lowering = lowering_start(arena, plan, pipeline, lower_own)};
  struct lowering *lowering = &whole.lowering;
  open_vector(lowering, 0);
  lower_steps(lowering, &pipeline->steps, lower_code_ranges(lowering, &pipeline->steps));
  lower_sink(lowering, pipeline);
  lowering->code->instructions = take_list(lowering);
  lowering->kernel->bytecode = lowering->code;
  return *lowering->kernel;
}
