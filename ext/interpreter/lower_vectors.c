/* Steps and sinks for the built-in device; see interpreter/machine_state.h. */
#include "interpreter/lowering_state.h"
#include "interpreter/machine_state.h"

/* The rows that have come through some steps. */
struct vector {
  struct vector *before;
  int depth;
  int map;
  bool repeats; /* a row of the scan may be in it more than once */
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
  *vector =
      (struct vector){lowering->vector, depth, map, lowering->vector && lowering->vector->repeats,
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

static bool has_home(const struct lowering *lowering, const struct node *node) {
  return lowering->homes[node->number].number != 0;
}

/* Whether the node's second operand is a number that is known now, and its first is still due. */
static bool can_follow_load(const struct lowering *lowering, const struct node *node, enum op op) {
  return node->op == op && node->type != MACHINE_DOUBLE && node_is_fixed(node->operands[1]) &&
         !has_home(lowering, node->operands[0]);
}

/* The register of a load and of what may follow it in struct load, or 0. */
static int lower_load(struct lowering *lowering, const struct node *node) {
  struct load load = {.limit = UINT64_MAX};
  for (; can_follow_load(lowering, node, OP_CLAMP) && node->operands[1]->low >= 0;
       node = node->operands[0])
    load.limit = node->operands[1]->bits < load.limit ? node->operands[1]->bits : load.limit;
  if (can_follow_load(lowering, node, OP_ADD)) {
    load.offset = node->operands[1]->bits;
    node = node->operands[0];
  }
  if (node->op != OP_LOAD || node->array->packed_bits)
    return 0;
  load.array = node->array;
  load.is_scanned = node->operands[0] == lowering->code->pipeline->steps.row;
  load.ascends = load.is_scanned && !lowering->vector->repeats;
  lowering_need(lowering, node->array);
  int places = !load.is_scanned               ? lower_integer(lowering, node->operands[0])
               : lowering->vector->depth == 0 ? 0
                                              : origins(lowering, 0);
  struct load *kept = ARENA_NEW(lowering->arena, struct load);
  *kept = load;
  return lowering_add(lowering,
                      (struct instruction){.run = run_load, .load = kept, INPUTS(places)});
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
  operation *run = search.found                                  ? run_search_loop
                   : lowering->code->pipeline->sink == SINK_ROWS ? run_loop
                                                                 : run_unordered_loop;
  int out = lowering_add(lowering,
                         (struct instruction){.run = run,
                                              .step = step,
                                              .out = lowering_registers(lowering, LOOP_REGISTERS),
                                              INPUTS(first, search.found, searchers)});
  open_vector(lowering, out + LOOP_MAP);
  lowering->vector->repeats = true;
  lowering_settle(lowering, step->row, out + LOOP_ROW);
  if (!step->present)
    return;
  lowering_settle(lowering, step->present, out + LOOP_PRESENT);
  int condition = lower(lowering, step->condition);
  open_vector(lowering, lowering_add(lowering, (struct instruction){.run = run_left_filter,
                                                                    INPUTS(condition, out)}));
}

static void lower_step(struct lowering *lowering, const struct step *step) {
  if (step->first) {
    lower_loop(lowering, step);
    return;
  }
  int condition = lower(lowering, step->condition);
  open_vector(lowering,
              lowering_add(lowering, (struct instruction){.run = run_filter, INPUTS(condition)}));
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
  for (int i = 0; i < node->steps->count; i++)
    lower_step(lowering, &node->steps->items[i]);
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
  return lower_load(lowering, node);
}

static void need_arrays(struct lowering *lowering, const struct test *test) {
  lowering_need(lowering, test->array);
  lowering_need(lowering, test->bits);
  for (int i = 0; i < 2 && test->sides[i]; i++)
    need_arrays(lowering, test->sides[i]);
}

/* The tests among the filters before the first loop come first. */
static void lower_steps(struct lowering *lowering, const struct pipeline *pipeline) {
  const struct steps *steps = &pipeline->steps;
  struct sifting *sifting = ARENA_NEW(lowering->arena, struct sifting);
  bool *is_test = arena_array(lowering->arena, (size_t)steps->count, sizeof *is_test);
  for (int i = 0; i < steps->count && !steps->items[i].first && sifting->count < MOST_TESTS; i++) {
    const struct test *test = test_of(lowering->arena, pipeline, steps->items[i].condition);
    if ((is_test[i] = test)) {
      need_arrays(lowering, test);
      sifting->tests[sifting->count++] = test;
    }
  }
  if (sifting->count > 0)
    open_vector(lowering,
                lowering_add(lowering, (struct instruction){.run = run_sift, .sifting = sifting}));
  for (int i = 0; i < steps->count; i++)
    if (!is_test[i])
      lower_step(lowering, &steps->items[i]);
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
  lower_steps(lowering, pipeline);
  lower_sink(lowering, pipeline);
  lowering->code->instructions = take_list(lowering);
  lowering->kernel->bytecode = lowering->code;
  return *lowering->kernel;
}
