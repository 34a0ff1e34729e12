/* What a GPU's interpreter is given: its source, and instructions in the form that
 * kernels/interpreter/settings.cl describes. Registers lie in local memory, so the more of them are
 * in use at once, the smaller a work-group is. */
#include "interpreter/gpu_state.h"
#include "kernels.h"

#include <string.h>

enum {
  MOST_GROUP_SIZE = 256,
  MOST_LOCAL_BYTES = 48 << 10,
  QUEUE_BYTES = (SIEVED_ROWS + 2) * MOST_GROUP_SIZE * sizeof(int32_t), /* with some to spare */
  MOST_CODE_WORDS = 0xFFFF,
  FIELDS_A_WORD = 4
};

/* For the registers, and as much again for the sink. */
static int local_words(const struct device_traits *device) {
  size_t bytes = device->local_bytes < MOST_LOCAL_BYTES ? device->local_bytes : MOST_LOCAL_BYTES;
  return (int)((bytes - QUEUE_BYTES) / 2 / sizeof(uint64_t));
}

struct program_parts interpreter_source(struct arena *arena, enum sink sink,
                                        const struct device_traits *device) {
  static const char *const sinks[] = {[SINK_JOIN_TABLE] = kernel_sink_join_table,
                                      [SINK_GROUP_TABLE] = kernel_sink_group_table,
                                      [SINK_ROWS] = kernel_sink_rows};
  const char *defines = arena_printf(
      arena,
      "%s#define IN_ORDER %d\n#define GROUPS %d\n"
      "#define MOST_GROUP_SIZE %d\n#define MACHINE_WORDS %d\n#define SINK_WORDS MACHINE_WORDS\n",
      kernel_atomics(device), sink == SINK_ROWS, sink == SINK_GROUP_TABLE, MOST_GROUP_SIZE,
      local_words(device));
  const char *const parts[] = {defines,
                               device->fp64 ? "" : kernel_lib_soft_reals,
                               kernel_interpreter_settings,
                               kernel_interpreter_query,
                               kernel_lib_values,
                               kernel_scan_launch,
                               kernel_lib_text,
                               kernel_lib_cells,
                               kernel_lib_statistics,
                               kernel_lib_sum_rule,
                               kernel_lib_sums,
                               kernel_lib_operations,
                               kernel_interpreter_state,
                               kernel_scan_pace,
                               sinks[sink],
                               kernel_interpreter_machine,
                               kernel_interpreter_scan};
  char stamps[COUNT_OF(parts)][KERNEL_STAMP_BYTES] = {0};
  for (int i = 1; i < COUNT_OF(parts); i++)
    memcpy(stamps[i], parts[i], *parts[i] ? KERNEL_STAMP_BYTES : 0);
  return (struct program_parts){
      (const char *const *)(void *)memcpy(arena_array(arena, 1, sizeof parts), (const void *)parts,
                                          sizeof parts),
      COUNT_OF(parts), hash_extend(hash_bytes(defines, strlen(defines)), stamps, sizeof stamps)};
}

/* The instructions from `first` to `last` mention a register, or may yet come back to one that
 * does. */
struct life {
  int first, last;
  bool is_uniform, has_begun;
  int place; /* among the uniforms, or among each work-item's own */
};

struct assembly {
  struct lowering *lowering;
  const int *labels;
  struct life *lives; /* by register */
  int *starts;        /* the word at which each instruction does */
  int own_count;
};

static bool jumps(enum opcode opcode) {
  return opcode == OPCODE_JUMP || opcode == OPCODE_FILTER || opcode == OPCODE_LOOP ||
         opcode == OPCODE_LEFT_FILTER || opcode == OPCODE_OPEN_SINK;
}

/* Input i, or for -1 the output; NULL if that is no register of a work-item's own. */
static struct life *life_of(const struct assembly *assembly, const struct instruction *at, int i) {
  int number = i < 0 ? at->out : at->in[i];
  return number > 0 && !assembly->lives[number].is_uniform ? &assembly->lives[number] : NULL;
}

static void find_lives(struct assembly *assembly) {
  const struct lowering *lowering = assembly->lowering;
  for (int now = 0; now < lowering->list_count; now++) {
    const struct instruction *at = &lowering->list[now];
    for (int i = -1; i < at->in_count; i++) {
      struct life *life = life_of(assembly, at, i);
      if (life)
        *life = (struct life){life->has_begun ? life->first : now, now, .has_begun = true};
    }
    int back = jumps(at->opcode) ? assembly->labels[at->number] : INT32_MAX;
    for (int i = 0; back <= now && i < lowering->code->register_count; i++)
      if (assembly->lives[i].first < back && assembly->lives[i].last >= back)
        assembly->lives[i].last = now;
  }
}

static void place_life(struct assembly *assembly, int *busy_until, struct life *life) {
  while (life->place < assembly->own_count && busy_until[life->place] >= life->first)
    life->place++;
  assembly->own_count += life->place == assembly->own_count;
  busy_until[life->place] = life->last;
  life->has_begun = false;
}

static void place_registers(struct assembly *assembly, int row) {
  const struct lowering *lowering = assembly->lowering;
  const struct bytecode *code = lowering->code;
  for (int i = 0; i < code->uniform_count; i++)
    assembly->lives[code->uniforms[i].target] = (struct life){.is_uniform = true, .place = i};
  assembly->lives[row] = (struct life){-1, -1, .has_begun = true};
  find_lives(assembly);
  int *busy_until = arena_array(lowering->arena, (size_t)code->register_count, sizeof(int));
  place_life(assembly, busy_until, &assembly->lives[row]);
  for (const struct instruction *at = lowering->list; at < lowering->list + lowering->list_count;
       at++)
    for (int i = -1; i < at->in_count; i++)
      if (life_of(assembly, at, i) && life_of(assembly, at, i)->has_begun)
        place_life(assembly, busy_until, life_of(assembly, at, i));
}

static uint64_t register_name(const struct assembly *assembly, int number) {
  const struct life *life = &assembly->lives[number];
  const struct lowering *lowering = assembly->lowering;
  return (uint64_t)(life->is_uniform || number == 0
                        ? life->place
                        : OWN_REGISTER + lowering->code->uniform_count +
                              life->place * lowering->kernel->group_size);
}

static int instruction_words(const struct instruction *at) {
  return (2 + at->in_count + FIELDS_A_WORD - 1) / FIELDS_A_WORD;
}

static void encode(const struct assembly *assembly, const struct instruction *at,
                   struct scalar *words) {
  uint64_t second = at->out > 0         ? register_name(assembly, at->out)
                    : jumps(at->opcode) ? (uint64_t)assembly->starts[assembly->labels[at->number]]
                                        : (uint64_t)at->number;
  words->bits = at->opcode | (uint64_t)instruction_words(at) << 8 | second << 16;
  for (int field = 2; field < 2 + at->in_count; field++)
    words[field / FIELDS_A_WORD].bits |= register_name(assembly, at->in[field - 2])
                                         << 16 * (field % FIELDS_A_WORD);
}

static void write_uniform(const struct kernel *kernel, struct scalar value, struct scalar *words) {
  const struct array *array = value.array;
  int base = array ? SCRATCH_BASE : NO_BASE;
  if (array && array->input) {
    for (base = 0; kernel->columns[base] != array;)
      base++;
    value = (struct scalar){.node = array->first_byte};
  }
  words[0] = value;
  words[1].bits = (uint64_t)base;
}

static void write_sink(const struct lowering *lowering, const struct device_traits *device,
                       struct scalar *settings) {
  const struct pipeline *pipeline = lowering->code->pipeline;
  for (int i = SETTING_CELLS; i <= SETTING_BOUNDS; i++)
    settings[i].bits = UINT64_MAX;
  settings[SETTING_WORDS].bits = (uint64_t)pipeline->word_count;
  if (pipeline->sink == SINK_JOIN_TABLE) {
    settings[SETTING_BITS].array = pipeline->join_table->bits;
    settings[SETTING_HEADS].array = pipeline->join_table->heads;
    settings[SETTING_NEXT].array = pipeline->join_table->next;
    settings[SETTING_BOUNDS].array = pipeline->join_table->bounds;
  } else if (pipeline->sink == SINK_GROUP_TABLE) {
    const struct group_table *table = pipeline->group_table;
    struct slots slots = kernel_slots(table, (size_t)local_words(device) * sizeof(uint64_t), true);
    settings[SETTING_WORDS].bits = (uint64_t)table->accumulator_count;
    settings[SETTING_KEY_WORDS].bits = (uint64_t)group_table_key_words(table);
    settings[SETTING_MAXIMA].bits = kernel_maxima(lowering->arena, table);
    settings[SETTING_SLOTS].bits = (uint64_t)slots.count;
    settings[SETTING_ALL_CELLS].bits = slots.all_cells;
    settings[SETTING_CAPACITY].node = table->capacity;
    settings[SETTING_GROUP_TABLE].node = table->number;
    settings[SETTING_CELLS].array = table->cells;
  }
}

static void fit_device(struct assembly *assembly, const struct device_traits *device) {
  const struct lowering *lowering = assembly->lowering;
  struct kernel *kernel = lowering->kernel;
  for (int i = 0; i < lowering->list_count; i++)
    assembly->starts[i + 1] = assembly->starts[i] + instruction_words(&lowering->list[i]);
  int room = local_words(device) - lowering->code->uniform_count, size = MOST_GROUP_SIZE;
  while (size > 0 && (size > device->group_size || size * assembly->own_count > room))
    size /= 2;
  if (size == 0 || kernel->column_count > COLUMN_ARGUMENTS ||
      assembly->starts[lowering->list_count] > MOST_CODE_WORDS)
    arena_fail(lowering->arena, SIEVE_DECLINED, "a pipeline is too large for a GPU to interpret");
  kernel->group_size = size;
}

static void write_sieve(const struct assembly *assembly, const struct gpu_sieve *sieve,
                        struct scalar *words) {
  words[SIEVE_CODES].bits = register_name(assembly, sieve->codes);
  words[SIEVE_BITS].bits = sieve->bits ? register_name(assembly, sieve->bits) : UINT64_MAX;
  words[SIEVE_CODE_BITS].bits = (uint64_t)sieve->code_bits;
  words[SIEVE_FIRST] = sieve->first;
  words[SIEVE_LIMIT].node = sieve->limit;
}

void gpu_program_finish(struct gpu_lowering *gpu, int row, const struct device_traits *device) {
  struct lowering *lowering = &gpu->lowering;
  struct arena *arena = lowering->arena;
  const struct bytecode *code = lowering->code;
  struct kernel *kernel = lowering->kernel;
  struct assembly assembly = {
      lowering, gpu->labels, arena_array(arena, (size_t)code->register_count, sizeof(struct life)),
      .starts = arena_array(arena, (size_t)lowering->list_count + 1, sizeof(int))};
  place_registers(&assembly, row);
  fit_device(&assembly, device);
  int first_sieve = SETTING_COUNT + 2 * code->uniform_count;
  int first_word = first_sieve + SIEVE_WORDS * gpu->sieve_count;
  kernel->scalar_count = first_word + assembly.starts[lowering->list_count];
  struct scalar *scalars = arena_array(arena, (size_t)kernel->scalar_count, sizeof *scalars);
  scalars[SETTING_UNIFORMS].bits = (uint64_t)code->uniform_count;
  scalars[SETTING_SIEVES].bits = (uint64_t)gpu->sieve_count;
  scalars[SETTING_ROW].bits = register_name(&assembly, row);
  scalars[SETTING_MOST_STEPS].node = kernel->most_steps;
  write_sink(lowering, device, scalars);
  for (int i = 0; i < code->uniform_count; i++)
    write_uniform(kernel, code->uniforms[i].value, scalars + SETTING_COUNT + 2 * i);
  for (int i = 0; i < gpu->sieve_count; i++)
    write_sieve(&assembly, &gpu->sieves[i], scalars + first_sieve + SIEVE_WORDS * i);
  for (int i = 0; i < lowering->list_count; i++)
    encode(&assembly, &lowering->list[i], scalars + first_word + assembly.starts[i]);
  kernel->scalars = scalars;
  kernel->packed = true;
  kernel->rows_an_item = gpu->sieve_count > 0 ? SIEVED_ROWS : 1;
  kernel->column_arguments = COLUMN_ARGUMENTS;
  kernel->source = interpreter_source(arena, code->pipeline->sink, device);
}
