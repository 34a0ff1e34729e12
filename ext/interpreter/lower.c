/* A pipeline as instructions. Nodes come into scope in the same order as in codegen/emitter.c. */
#include "interpreter/machine_state.h"

enum {
  MOST_REGISTERS = 60000
};

/* The rows that have come through some steps. */
struct vector {
  struct vector *before;
  int depth;
  int map;
  int *origins; /* by depth: the register that maps its rows to that vector's, or 0 */
};

/* Where a node's values are. Register 0 is never used, and `vector` is NULL for a uniform. */
struct home {
  int number;
  const struct vector *vector;
};

struct change {
  struct home *home;
  struct home was;
};

/* An EXISTS that is being lowered. */
struct search {
  int found;
  const struct vector *vector;
};

struct lowering {
  struct arena *arena;
  struct kernel *kernel;
  struct bytecode *code;
  struct instruction *list;
  int list_count;
  struct vector *vector;
  struct search search;
  struct home *homes;     /* by node */
  struct change *changes; /* to undo when a search ends */
  int change_count;
  bool *arrays; /* by number: whether the kernel lists it */
};

static int lower(struct lowering *lowering, const struct node *node);

static int new_registers(struct lowering *lowering, int count) {
  if (lowering->code->register_count > MOST_REGISTERS)
    arena_fail(lowering->arena, SIEVE_DECLINED, "a pipeline would have over %d instructions",
               MOST_REGISTERS);
  lowering->code->register_count += count;
  return lowering->code->register_count - count;
}

#define INPUTS(...) .in = (const int[]){__VA_ARGS__}, .in_count = COUNT_OF(((int[]){__VA_ARGS__}))

/* Returns its output, which is a new register unless it names one. */
static int add(struct lowering *lowering, struct instruction instruction) {
  int *in = arena_array(lowering->arena, (size_t)instruction.in_count, sizeof *in);
  for (int i = 0; i < instruction.in_count; i++)
    in[i] = instruction.in[i];
  instruction.in = in;
  if (instruction.in_count > lowering->code->most_inputs)
    lowering->code->most_inputs = instruction.in_count;
  instruction.out = instruction.out ? instruction.out : new_registers(lowering, 1);
  ARENA_PUSH(lowering->arena, lowering->list, lowering->list_count, instruction);
  return instruction.out;
}

static void need(struct lowering *lowering, const struct array *array) {
  struct kernel *kernel = lowering->kernel;
  if (!array || lowering->arrays[array->number])
    return;
  lowering->arrays[array->number] = true;
  if (array->input)
    ARENA_PUSH(lowering->arena, kernel->columns, kernel->column_count, array);
  else
    ARENA_PUSH(lowering->arena, kernel->scalars, kernel->scalar_count,
               ((struct scalar){.array = array}));
}

static int settle(struct lowering *lowering, const struct node *node, int number) {
  struct home *home = &lowering->homes[node->number];
  ARENA_PUSH(lowering->arena, lowering->changes, lowering->change_count,
             ((struct change){home, *home}));
  *home = (struct home){number, lowering->vector};
  return number;
}

static void open_vector(struct lowering *lowering, int map) {
  struct vector *vector = ARENA_NEW(lowering->arena, struct vector);
  int depth = lowering->vector ? lowering->vector->depth + 1 : 0;
  *vector = (struct vector){lowering->vector, depth, map,
                            arena_array(lowering->arena, (size_t)depth, sizeof(int))};
  lowering->vector = vector;
}

static int fetch(struct lowering *lowering, int values, int map) {
  return add(lowering, (struct instruction){run_fetch, INPUTS(values, map)});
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
             ? add(lowering, (struct instruction){.run = run_scanned_rows})
             : add(lowering, (struct instruction){run_mapped_rows, INPUTS(origins(lowering, 0))});
}

static bool is_uniform(const struct node *node) {
  return node->op == OP_CONSTANT || node->op == OP_ARGUMENT || node->op == OP_ARRAY;
}

static int lower_uniform(struct lowering *lowering, const struct node *node) {
  struct bytecode *code = lowering->code;
  struct uniform uniform = {node, new_registers(lowering, 1)};
  need(lowering, node->array);
  ARENA_PUSH(lowering->arena, code->uniforms, code->uniform_count, uniform);
  return lowering->homes[node->number].number = uniform.target;
}

/* With the conversion that C would make. */
static int lower_as(struct lowering *lowering, const struct node *node, bool real) {
  int number = lower(lowering, node);
  return real == (node->type == MACHINE_DOUBLE) || node->op == OP_ARRAY
             ? number
             : add(lowering,
                   (struct instruction){real ? run_to_real : run_to_integer, INPUTS(number)});
}

static bool is_scanned_load(const struct lowering *lowering, const struct node *node) {
  return node->op == OP_LOAD && node->operands[0] == lowering->code->pipeline->steps.row &&
         lowering->vector->depth == 0;
}

/* A bit for each operand that the node's operation reads as a double. */
static unsigned real_operands(const struct node *node) {
  if (node->op == OP_SELECT)
    return node->type == MACHINE_DOUBLE ? 6 : 0;
  return node->operands[0]->type == MACHINE_DOUBLE ? 3 : 0;
}

static int lower_computed(struct lowering *lowering, const struct node *node) {
  need(lowering, node->group_table ? node->group_table->cells : node->array);
  if (is_scanned_load(lowering, node))
    return add(lowering, (struct instruction){.run = run_load_scanned, .node = node});
  if (node->op == OP_CONVERT)
    return lower_as(lowering, node->operands[0], node->type == MACHINE_DOUBLE);
  unsigned reals = real_operands(node);
  operation *run = node->op == OP_CALL ? call_of(node->name, &reals) : operation_of(node);
  if (!run)
    arena_fail(lowering->arena, SIEVE_DECLINED, "%s needs an OpenCL device", node->name);
  int count = node->operand_count;
  int *in = arena_array(lowering->arena, (size_t)count, sizeof *in);
  for (int i = 0; i < count; i++, reals >>= 1)
    in[i] = lower_as(lowering, node->operands[i], reals & 1);
  return add(lowering, (struct instruction){run, node, .in = in, .in_count = count,
                                            .uniform = is_uniform(node->operands[count - 1])});
}

static void lower_loop(struct lowering *lowering, const struct step *step) {
  struct search search = lowering->search;
  if (!lowering->kernel->most_steps)
    lowering->kernel->most_steps = ARENA_NEW(lowering->arena, struct node);
  need(lowering, step->next);
  int first = lower(lowering, step->first);
  int searchers = search.found && search.vector != lowering->vector
                      ? origins(lowering, search.vector->depth)
                      : 0;
  int out =
      add(lowering, (struct instruction){search.found ? run_search_loop : run_loop, .step = step,
                                         .out = new_registers(lowering, LOOP_REGISTERS),
                                         INPUTS(first, search.found, searchers)});
  open_vector(lowering, out + LOOP_MAP);
  settle(lowering, step->row, out + LOOP_ROW);
  if (!step->present)
    return;
  settle(lowering, step->present, out + LOOP_PRESENT);
  int condition = lower(lowering, step->condition);
  open_vector(lowering,
              add(lowering, (struct instruction){run_left_filter, INPUTS(condition, out)}));
}

static void lower_steps(struct lowering *lowering, const struct steps *steps, int first) {
  for (const struct step *step = steps->items + first; step < steps->items + steps->count; step++) {
    if (step->first) {
      lower_loop(lowering, step);
      continue;
    }
    int condition = lower(lowering, step->condition);
    open_vector(lowering, add(lowering, (struct instruction){run_filter, INPUTS(condition)}));
  }
}

static int lower_exists(struct lowering *lowering, const struct node *node) {
  struct lowering outer = *lowering;
  int found = new_registers(lowering, 1);
  lowering->list = NULL;
  lowering->list_count = 0;
  lowering->search = (struct search){found, outer.vector};
  lower_steps(lowering, node->steps, 0);
  int searchers = lowering->vector == outer.vector ? 0 : origins(lowering, outer.vector->depth);
  add(lowering, (struct instruction){run_found, .out = found, INPUTS(searchers)});
  const struct instruction *body = lowering->list;
  while (lowering->change_count > outer.change_count) {
    struct change change = lowering->changes[--lowering->change_count];
    *change.home = change.was;
  }
  outer.changes = lowering->changes;
  *lowering = outer;
  return add(lowering, (struct instruction){.run = run_search, .body = body, .out = found});
}

static int lower(struct lowering *lowering, const struct node *node) {
  struct home home = lowering->homes[node->number];
  if (home.number && (!home.vector || home.vector == lowering->vector))
    return home.number;
  if (node == lowering->code->pipeline->steps.row)
    return settle(lowering, node, lower_scanned_row(lowering));
  if (home.number)
    return settle(lowering, node,
                  fetch(lowering, home.number, origins(lowering, home.vector->depth)));
  if (is_uniform(node))
    return lower_uniform(lowering, node);
  if (node->op != OP_VARIABLE)
    return settle(lowering, node,
                  (node->op == OP_EXISTS ? lower_exists : lower_computed)(lowering, node));
  if (!node->binding)
    arena_fail(lowering->arena, SIEVE_DECLINED,
               "a subquery is correlated in a way that has no kernel");
  return lower(lowering, node->binding);
}

static bool is_code_range(const struct lowering *lowering, const struct step *step) {
  const struct node *node = step->condition;
  return !step->first && node->op == OP_IN_RANGE && is_scanned_load(lowering, node->operands[0]) &&
         node->bits == (uint64_t)node->operands[0]->array->width && is_uniform(node->operands[1]) &&
         is_uniform(node->operands[2]);
}

/* The first filters that are ranges of codes are tested at the codes' own width. Returns how many.
 */
static int lower_code_ranges(struct lowering *lowering, const struct steps *steps) {
  int taken = 0, flags = 0;
  for (; taken < steps->count && is_code_range(lowering, &steps->items[taken]); taken++) {
    const struct node *range = steps->items[taken].condition;
    need(lowering, range->operands[0]->array);
    flags = add(lowering, (struct instruction){run_flag_range, range, .out = flags, INPUTS(flags)});
  }
  if (taken > 0)
    open_vector(lowering, add(lowering, (struct instruction){run_list_flagged, INPUTS(flags)}));
  return taken;
}

static void lower_join_table(struct lowering *lowering, const struct pipeline *pipeline) {
  const struct join_table *table = pipeline->join_table;
  const struct array *arrays[] = {table->bits, table->heads, table->next, table->bounds};
  for (int i = 0; i < COUNT_OF(arrays); i++)
    need(lowering, arrays[i]);
  int slot = lower(lowering, table->slot), row = lower(lowering, pipeline->steps.row);
  add(lowering, (struct instruction){run_join_table, INPUTS(slot, row)});
}

static void lower_group_table(struct lowering *lowering, const struct group_table *table) {
  need(lowering, table->cells);
  int count = table->key_count + table->accumulator_count;
  int *in = arena_array(lowering->arena, (size_t)count, sizeof *in);
  for (int i = 0; i < count; i++)
    in[i] = lower_as(lowering,
                     i < table->key_count ? table->keys[i]
                                          : table->accumulators[i - table->key_count].value,
                     false);
  add(lowering, (struct instruction){run_group_table, .in = in, .in_count = count});
}

static void lower_rows(struct lowering *lowering, const struct pipeline *pipeline) {
  add(lowering, (struct instruction){.run = run_take_places});
  int *in = arena_array(lowering->arena, (size_t)pipeline->word_count, sizeof *in);
  for (int i = 0; i < pipeline->word_count; i++)
    in[i] = lower_as(lowering, pipeline->words[i], false);
  add(lowering, (struct instruction){run_write_rows, .in = in, .in_count = pipeline->word_count});
}

struct kernel kernel_lower(struct arena *arena, const struct plan *plan,
                           const struct pipeline *pipeline) {
  struct bytecode *code = ARENA_NEW(arena, struct bytecode);
  *code = (struct bytecode){pipeline, .register_count = 1};
  struct kernel kernel = {.bytecode = code, .group_size = 1, .rows_an_item = 1};
  struct lowering lowering = {
      arena, &kernel, code,
      .homes = arena_array(arena, (size_t)plan->node_count, sizeof(struct home)),
      .arrays = arena_array(arena, (size_t)plan->array_count, sizeof(bool))};
  open_vector(&lowering, 0);
  lower_steps(&lowering, &pipeline->steps, lower_code_ranges(&lowering, &pipeline->steps));
  if (pipeline->sink == SINK_JOIN_TABLE)
    lower_join_table(&lowering, pipeline);
  else if (pipeline->sink == SINK_GROUP_TABLE)
    lower_group_table(&lowering, pipeline->group_table);
  else
    lower_rows(&lowering, pipeline);
  code->instructions = lowering.list;
  return kernel;
}
