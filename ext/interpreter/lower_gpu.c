/* Steps and sinks for a GPU, which takes a row at a time, as jumps. A loop's body is all that
 * follows it in its list of steps. See kernels/interpreter/machine.cl. */
#include "interpreter/gpu_state.h"

/* Sieves that leave more than this share of the rows are not worth their queue. */
static const double MOST_SIEVED_SHARE = 0.7;

static int new_label(struct lowering *lowering) {
  struct gpu_lowering *gpu = (struct gpu_lowering *)lowering;
  ARENA_PUSH(lowering->arena, gpu->labels, gpu->label_count, lowering->list_count);
  return gpu->label_count - 1;
}

static void move_label_here(struct lowering *lowering, int label) {
  ((struct gpu_lowering *)lowering)->labels[label] = lowering->list_count;
}

#define STEER(name, target, ...)                                                                   \
  lowering_add(lowering,                                                                           \
               (struct instruction){.opcode = (name), .out = -1, .number = (target), __VA_ARGS__})

/* Into a new register if `to` is 0. */
static int move(struct lowering *lowering, int to, int from) {
  return lowering_add(lowering,
                      (struct instruction){.opcode = OPCODE_move, .out = to, INPUTS(from)});
}

/* Returns the label of its next round. */
static int lower_loop(struct lowering *lowering, const struct step *step, int drop) {
  if (!lowering->kernel->most_steps)
    lowering->kernel->most_steps = ARENA_NEW(lowering->arena, struct node);
  int link = move(lowering, 0, lower(lowering, step->first));
  int matched = step->present ? move(lowering, 0, lower_number(lowering, 0)) : 0;
  int least = lower_number(lowering, !step->present), next = lower_address(lowering, step->next);
  int row = lowering_registers(lowering, 2), present = row + 1, round = new_label(lowering);
  STEER(OPCODE_LOOP, drop, INPUTS(link, least, next, row, present));
  lowering_settle(lowering, step->row, row);
  if (step->present) {
    lowering_settle(lowering, step->present, present);
    int condition = lower(lowering, step->condition);
    STEER(OPCODE_LEFT_FILTER, round, INPUTS(condition, present, matched));
  }
  return round;
}

/* A row that goes no further jumps to `drop`. Returns the label that serves so after them. */
static int lower_steps(struct lowering *lowering, const struct steps *steps, int drop) {
  for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
    if (step->first) {
      drop = lower_loop(lowering, step, drop);
    } else {
      int condition = lower(lowering, step->condition);
      STEER(OPCODE_FILTER, drop, INPUTS(condition));
    }
  }
  return drop;
}

static int lower_search(struct lowering *lowering, const struct node *node) {
  for (int i = 0; i < node->operand_count; i++)
    lower(lowering, node->operands[i]);
  int result = move(lowering, 0, lower_number(lowering, 0));
  int mark = lowering->change_count, end = new_label(lowering);
  int next = lower_steps(lowering, node->steps, end);
  if (node->op == OP_FOLD) {
    int value = lower_integer(lowering, node->folded);
    enum opcode opcode = node->bits == COMBINE_ADD ? OPCODE_add_long : OPCODE_greater_long;
    lowering_add(lowering,
                 (struct instruction){.opcode = opcode, .out = result, INPUTS(result, value)});
    STEER(OPCODE_JUMP, next, .in_count = 0);
  } else {
    move(lowering, result, lower_number(lowering, 1));
  }
  move_label_here(lowering, end);
  lowering_forget(lowering, mark);
  return result;
}

/* All its words are computed first, since one of them may need a key of its own. */
static void lower_key(struct lowering *lowering, struct node *const *words, int count) {
  int registers[MOST_KEY_WORDS];
  if (count > MOST_KEY_WORDS)
    arena_fail(lowering->arena, SIEVE_DECLINED, "a GPU interprets no key of over %d words",
               MOST_KEY_WORDS);
  for (int i = 0; i < count; i++)
    registers[i] = lower_integer(lowering, words[i]);
  for (int i = 0; i < count; i++)
    STEER(OPCODE_KEY, i, INPUTS(registers[i]));
}

static int lower_find(struct lowering *lowering, const struct node *node) {
  const struct group_table *table = node->group_table;
  lower_key(lowering, node->operands, node->operand_count);
  int cells = lower_address(lowering, table->cells), capacity = lower(lowering, table->capacity);
  int cell_words = lower_number(lowering, group_table_cell_words(table));
  int key_words = lower_number(lowering, node->operand_count);
  return lowering_add(
      lowering,
      (struct instruction){.opcode = OPCODE_FIND, INPUTS(cells, capacity, cell_words, key_words)});
}

static int lower_own(struct lowering *lowering, const struct node *node) {
  return node->steps           ? lower_search(lowering, node)
         : node->op == OP_FIND ? lower_find(lowering, node)
                               : 0;
}

/* Each word goes to the sink as soon as it is known, so that few registers are in use. */
static void lower_sink(struct lowering *lowering, const struct pipeline *pipeline, int row,
                       int drop) {
  const struct group_table *table =
      pipeline->sink == SINK_GROUP_TABLE ? pipeline->group_table : NULL;
  int place = 0;
  if (table && table->hashed)
    lower_key(lowering, table->keys, table->key_count);
  else if (pipeline->sink != SINK_ROWS)
    place = lower_integer(lowering, table ? table->keys[0] : pipeline->join_table->slot);
  STEER(OPCODE_OPEN_SINK, drop, INPUTS(place, pipeline->sink == SINK_JOIN_TABLE ? row : 0));
  for (int i = 0; i < (table ? table->accumulator_count : pipeline->word_count); i++) {
    int word = lower_integer(lowering, table ? table->accumulators[i].value : pipeline->words[i]);
    STEER(OPCODE_ADD_TO_SINK, i, INPUTS(word));
  }
}

static bool is_fixed(const struct node *node) {
  return (node->op == OP_CONSTANT || node->op == OP_ARGUMENT) && node->low == node->high;
}

/* The load of narrow scanned codes that a filter would sieve, or NULL. */
static const struct node *read_sieve(const struct node *filter, const struct node *row,
                                     struct gpu_sieve *sieve) {
  if (filter->op != OP_IN_RANGE && filter->op != OP_BIT)
    return NULL;
  const struct node *codes = filter->operands[0];
  if (filter->op == OP_IN_RANGE) {
    *sieve = (struct gpu_sieve){.first.node = filter->operands[1], .limit = filter->operands[2]};
  } else if (codes->op == OP_CLAMP && is_fixed(codes->operands[1])) {
    *sieve = (struct gpu_sieve){.limit = codes->operands[1]};
    for (codes = codes->operands[0]; codes->op == OP_ADD && is_fixed(codes->operands[1]);
         codes = codes->operands[0])
      sieve->first.bits -= codes->operands[1]->bits;
  } else {
    return NULL;
  }
  if (codes->op != OP_LOAD || codes->operands[0] != row || codes->array->width > 4)
    return NULL;
  sieve->code_bits = array_item_bits(codes->array);
  return filter->op == OP_BIT || filter->bits <= sizeof(uint32_t) ? codes : NULL;
}

/* Makes sieves of the filters before the first loop that can be, and returns the other steps. */
static struct steps take_sieves(struct gpu_lowering *gpu, const struct steps *steps) {
  struct lowering *lowering = &gpu->lowering;
  struct steps rest = {.row = steps->row};
  double share = 1;
  bool in_loop = false;
  for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
    struct gpu_sieve sieve;
    in_loop |= step->first != NULL;
    const struct node *codes = in_loop ? NULL : read_sieve(step->condition, steps->row, &sieve);
    if (!codes) {
      ARENA_PUSH(lowering->arena, rest.items, rest.count, *step);
      continue;
    }
    sieve.codes = lower_address(lowering, codes->array);
    if (step->condition->op == OP_BIT)
      sieve.bits = lower_address(lowering, step->condition->array);
    ARENA_PUSH(lowering->arena, gpu->sieves, gpu->sieve_count, sieve);
    share *= step->condition->chance;
  }
  if (share <= MOST_SIEVED_SHARE)
    return rest;
  gpu->sieve_count = 0;
  return *steps;
}

struct kernel lower_for_gpu(struct arena *arena, const struct plan *plan,
                            const struct pipeline *pipeline, const struct device_traits *device) {
  struct gpu_lowering gpu = {.lowering = lowering_start(arena, plan, pipeline, lower_own)};
  struct lowering *lowering = &gpu.lowering;
  int row = lowering_settle(lowering, pipeline->steps.row, lowering_registers(lowering, 1));
  struct steps steps =
      pipeline->sink == SINK_ROWS ? pipeline->steps : take_sieves(&gpu, &pipeline->steps);
  int end = new_label(lowering), drop = lower_steps(lowering, &steps, end);
  lower_sink(lowering, pipeline, row, drop);
  if (drop != end)
    STEER(OPCODE_JUMP, drop, .in_count = 0);
  move_label_here(lowering, end);
  STEER(OPCODE_END, 0, .in_count = 0);
  gpu_program_finish(&gpu, row, device);
  return *lowering->kernel;
}
