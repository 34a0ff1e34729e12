#include "interpreter/lowering_state.h"

enum {
  MOST_REGISTERS = 60000
};

int lowering_registers(struct lowering *lowering, int count) {
  if (lowering->code->register_count > MOST_REGISTERS)
    arena_fail(lowering->arena, SIEVE_DECLINED, "a pipeline would have over %d instructions",
               MOST_REGISTERS);
  lowering->code->register_count += count;
  return lowering->code->register_count - count;
}

/* Functions count by their distance from another, which is the same in every process. */
static void add_to_shape(struct kernel *kernel, const struct instruction *at) {
  uint64_t words[] = {kernel->shape, at->run ? (uintptr_t)at->run - (uintptr_t)lower : at->opcode,
                      hash_short(at->in, (size_t)at->in_count * sizeof *at->in)};
  kernel->shape = hash_short(words, sizeof words);
}

int lowering_add(struct lowering *lowering, struct instruction instruction) {
  int *in = arena_array(lowering->arena, (size_t)instruction.in_count, sizeof *in);
  for (int i = 0; i < instruction.in_count; i++)
    in[i] = instruction.in[i];
  instruction.in = in;
  if (instruction.in_count > lowering->code->most_inputs)
    lowering->code->most_inputs = instruction.in_count;
  instruction.out = instruction.out ? instruction.out : lowering_registers(lowering, 1);
  add_to_shape(lowering->kernel, &instruction);
  ARENA_PUSH(lowering->arena, lowering->list, lowering->list_count, instruction);
  return instruction.out;
}

void lowering_need(struct lowering *lowering, const struct array *array) {
  struct kernel *kernel = lowering->kernel;
  if (!array || lowering->arrays[array->number])
    return;
  lowering->arrays[array->number] = -1;
  if (array->input)
    ARENA_PUSH(lowering->arena, kernel->columns, kernel->column_count, array);
  else
    ARENA_PUSH(lowering->arena, kernel->scalars, kernel->scalar_count,
               ((struct scalar){.array = array}));
}

int lowering_settle(struct lowering *lowering, const struct node *node, int number) {
  struct home *home = &lowering->homes[node->number];
  ARENA_PUSH(lowering->arena, lowering->changes, lowering->change_count,
             ((struct change){home, *home}));
  *home = (struct home){number, lowering->vector};
  return number;
}

void lowering_forget(struct lowering *lowering, int change_count) {
  while (lowering->change_count > change_count) {
    struct change change = lowering->changes[--lowering->change_count];
    *change.home = change.was;
  }
}

static int add_uniform(struct lowering *lowering, struct scalar value, bool single) {
  struct bytecode *code = lowering->code;
  struct uniform uniform = {value, lowering_registers(lowering, 1), single};
  ARENA_PUSH(lowering->arena, code->uniforms, code->uniform_count, uniform);
  code->single_count += single;
  return uniform.target;
}

int lower_address(struct lowering *lowering, const struct array *array) {
  int *number = &lowering->arrays[array->number];
  lowering_need(lowering, array);
  if (*number < 0)
    *number = add_uniform(lowering, (struct scalar){.array = array}, true);
  return *number;
}

int lower_number(struct lowering *lowering, int64_t number) {
  const struct bytecode *code = lowering->code;
  for (const struct uniform *u = code->uniforms; u < code->uniforms + code->uniform_count; u++)
    if (!u->value.array && !u->value.node && u->value.bits == (uint64_t)number)
      return u->target;
  return add_uniform(lowering, (struct scalar){.bits = (uint64_t)number}, true);
}

static bool is_number(const struct node *node) {
  return node->op == OP_CONSTANT || node->op == OP_ARGUMENT;
}

/* With the conversion that C would make. */
static int lower_as(struct lowering *lowering, const struct node *node, bool real) {
  int number = lower(lowering, node);
  if (real == (node->type == MACHINE_DOUBLE))
    return number;
  enum opcode opcode = real ? OPCODE_to_real : OPCODE_real_to_integer;
  return lowering_add(lowering, (struct instruction){.opcode = opcode, INPUTS(number)});
}

int lower_integer(struct lowering *lowering, const struct node *node) {
  return lower_as(lowering, node, false);
}

static int lower_read(struct lowering *lowering, const struct node *node) {
  const struct group_table *table = node->group_table;
  int index = lower_integer(lowering, node->operands[0]);
  int in[4] = {lower_address(lowering, table ? table->cells : node->array), index};
  int count = 2;
  if (node->op == OP_LOAD && node->array->packed_bits)
    in[count++] = lower_number(lowering, node->array->packed_bits);
  if (table) {
    in[count++] = lower_number(lowering, group_table_cell_words(table));
    in[count++] = lower_number(
        lowering, (int)node->bits + (node->op == OP_KEY ? 0 : group_table_key_words(table)));
  }
  return lowering_add(
      lowering, (struct instruction){.opcode = operation_of(node), .in = in, .in_count = count});
}

static int lower_operation(struct lowering *lowering, const struct node *node) {
  enum opcode opcode = operation_of(node);
  if (opcode == OPERATION_COUNT)
    arena_fail(lowering->arena, SIEVE_DECLINED, "%s needs an OpenCL device", node->name);
  unsigned reals = operation_inputs(opcode, 'R'), numbers = operation_inputs(opcode, 'K');
  int in[MOST_INPUTS], count = node->operand_count;
  assert(count <= MOST_INPUTS);
  for (int i = 0; i < count; i++)
    in[i] = numbers >> i & 1
                ? add_uniform(lowering, (struct scalar){.node = node->operands[i]}, true)
                : lower_as(lowering, node->operands[i], reals >> i & 1);
  return lowering_add(lowering,
                      (struct instruction){.opcode = opcode,
                                           .in = in,
                                           .in_count = count,
                                           .uniform = count > 1 && is_number(node->operands[1])});
}

static int lower_new(struct lowering *lowering, const struct node *node) {
  switch (node->op) {
  case OP_LOAD:
  case OP_BIT:
  case OP_WORD:
  case OP_KEY:
    return lower_read(lowering, node);
  case OP_CONVERT:
    return lower_as(lowering, node->operands[0], node->type == MACHINE_DOUBLE);
  default:
    return lower_operation(lowering, node);
  }
}

int lower(struct lowering *lowering, const struct node *node) {
  struct home *home = &lowering->homes[node->number];
  if (home->number && (!home->vector || home->vector == lowering->vector))
    return home->number;
  if (is_number(node))
    return home->number = add_uniform(lowering, (struct scalar){.node = node}, false);
  if (node->op == OP_ARRAY)
    return lower_address(lowering, node->array);
  int own = lowering->lower_own(lowering, node);
  if (own || node->op != OP_VARIABLE)
    return lowering_settle(lowering, node, own ? own : lower_new(lowering, node));
  if (!node->binding)
    arena_fail(lowering->arena, SIEVE_DECLINED,
               "a subquery is correlated in a way that has no kernel");
  return lower(lowering, node->binding);
}

struct lowering lowering_start(struct arena *arena, const struct plan *plan,
                               const struct pipeline *pipeline, own_lowering *lower_own) {
  struct lowering lowering = {arena,
                              lower_own,
                              ARENA_NEW(arena, struct kernel),
                              ARENA_NEW(arena, struct bytecode),
                              .homes =
                                  arena_array(arena, (size_t)plan->node_count, sizeof(struct home)),
                              .arrays = arena_array(arena, (size_t)plan->array_count, sizeof(int))};
  *lowering.kernel = (struct kernel){.interprets = true, .group_size = 1, .rows_an_item = 1};
  *lowering.code = (struct bytecode){pipeline, .register_count = 1};
  const struct join_table *table = pipeline->join_table;
  if (pipeline->sink == SINK_GROUP_TABLE)
    lowering_need(&lowering, pipeline->group_table->cells);
  if (pipeline->sink == SINK_JOIN_TABLE) {
    const struct array *arrays[] = {table->bits, table->heads, table->next, table->bounds};
    for (int i = 0; i < COUNT_OF(arrays); i++)
      lowering_need(&lowering, arrays[i]);
  }
  return lowering;
}

struct kernel kernel_lower(struct arena *arena, const struct plan *plan,
                           const struct pipeline *pipeline, const struct device_traits *device) {
  return device->builtin ? lower_for_vectors(arena, plan, pipeline)
                         : lower_for_gpu(arena, plan, pipeline, device);
}
