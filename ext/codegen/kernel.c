/* A kernel's source is the files of kernels/ around three kinds of generated function: `keep` for
 * the first filters, one for each later filter, and `consume` for the loops and the sink. */
#include "codegen/kernel.h"

#include "codegen/ahead.h"
#include "codegen/filters.h"
#include "kernels.h"

enum {
  MOST_ACCUMULATORS = 64,
  GPU_LOCAL_BYTES = 24 * 1024, /* more would leave a compute unit half idle */
  CPU_LOCAL_BYTES = 1024 * 1024,
  CPU_TAGGED_SLOTS = 2048,
  GPU_COPIES = 32, /* of a lone cell */
  PART_WORDS = 64,
  SPARE_LOCAL_BYTES = 1024
};

struct generator {
  struct emitter emitter;
  const struct pipeline *pipeline;
  const struct device_traits *device;
  size_t local_bytes; /* that the scan leaves to the sink */
};

static void finish_join_table(struct emitter *emitter, const void *context) {
  const struct join_table *table = ((const struct pipeline *)context)->join_table;
  const char *slot = emit_node(emitter, table->slot);
  slot = table->bits ? emit_index(emitter, table->bits, 1, slot) : slot;
  emit_line(emitter, "sink_add(q, sink, %s, %s);",
            table->heads ? emit_index(emitter, table->heads, 32, slot) : slot,
            table->next ? emit_index(emitter, table->next, 32, "row") : "row");
}

static void finish_group_table(struct emitter *emitter, const void *context) {
  const struct group_table *group_table = ((const struct pipeline *)context)->group_table;
  emit_line(emitter, "ulong key[%d], values[WORDS];", group_table->key_count);
  for (int i = 0; i < group_table->key_count; i++) {
    const char *key = emit_node(emitter, group_table->keys[i]);
    emit_line(emitter, "key[%d] = %s;", i,
              group_table->hashed ? key : emit_cell(emitter, group_table, key));
  }
  for (int i = 0; i < group_table->accumulator_count; i++)
    emit_line(emitter, "values[%d] = %s;", i,
              emit_node(emitter, group_table->accumulators[i].value));
  emit_line(emitter, "sink_add(q, sink, key, values);");
}

/* A compiler's time grows with the square of a function's length, so the words of a very wide
 * result are written by functions of their own, which are not inlined. */
static bool has_parts(const struct pipeline *pipeline) {
  for (int i = 0; i < pipeline->steps.count; i++)
    if (pipeline->steps.items[i].first)
      return false;
  return pipeline->cells && pipeline->word_count > 2 * PART_WORDS;
}

static void write_words(struct emitter *emitter, const struct pipeline *pipeline, int first,
                        int count) {
  for (int i = first; i < first + count && i < pipeline->word_count; i++)
    emit_line(emitter, "words[%d] = %s;", i, emit_node(emitter, pipeline->words[i]));
}

static void write_parts(struct emitter *emitter, const struct pipeline *pipeline) {
  emit_scalars(emitter);
  emitter->apart = true;
  for (int first = 0; first < pipeline->word_count; first += PART_WORDS) {
    emit_open(emitter,
              "static __attribute__((noinline)) void words%d(const struct query *q, "
              "__global ulong *words, const int row)",
              first);
    write_words(emitter, pipeline, first, PART_WORDS);
    emit_close(emitter, 0);
  }
  emitter->apart = false;
}

static void finish_rows(struct emitter *emitter, const void *context) {
  const struct pipeline *pipeline = context;
  int mark = emitter->named_count;
  emit_line(emitter, "__global ulong *words = sink_add(q, sink);");
  emit_open(emitter, "if (words)");
  if (has_parts(pipeline))
    for (int first = 0; first < pipeline->word_count; first += PART_WORDS)
      emit_line(emitter, "words%d(q, words, row);", first);
  else
    write_words(emitter, pipeline, 0, pipeline->word_count);
  emit_close(emitter, mark);
}

static void prepare_join_table(struct generator *generator) {
  const struct join_table *table = generator->pipeline->join_table;
  const struct array *arrays[] = {table->bits, table->heads, table->next, table->bounds};
  static const char *const names[][2] = {
      {"bits", "BITS"}, {"heads", "HEADS"}, {"next", "NEXT"}, {"bounds", "BOUNDS"}};
  for (int i = 0; i < COUNT_OF(arrays); i++) {
    emit_define(&generator->emitter, names[i][1], arrays[i] != NULL);
    emit_target(&generator->emitter, names[i][0], arrays[i]);
  }
}

const char *kernel_atomics(const struct device_traits *device) {
  return device->atomics64 ? "" : "#undef cl_khr_int64_base_atomics\n";
}

uint64_t kernel_maxima(struct arena *arena, const struct group_table *group_table) {
  if (group_table->accumulator_count > MOST_ACCUMULATORS)
    arena_fail(arena, SIEVE_DECLINED, "a grouping needs over %d accumulators", MOST_ACCUMULATORS);
  uint64_t maxima = 0;
  for (int i = 0; i < group_table->accumulator_count; i++)
    maxima |= (uint64_t)(group_table->accumulators[i].combine == COMBINE_MAX) << i;
  return maxima;
}

static uint64_t narrow_maxima(const struct group_table *group_table) {
  uint64_t narrow = 0;
  for (int i = 0; i < group_table->accumulator_count; i++) {
    struct accumulator each = group_table->accumulators[i];
    narrow |= (uint64_t)(each.combine == COMBINE_MAX && each.value->type == MACHINE_INT &&
                         each.value->low >= 0)
              << i;
  }
  return narrow;
}

struct slots kernel_slots(const struct group_table *group_table, size_t bytes, bool gpu) {
  int64_t slots = (int64_t)(bytes / (8 * (size_t)group_table->accumulator_count + 4));
  bool one = group_table_has_one_cell(group_table);
  bool all = !group_table->hashed && (int64_t)group_table->capacity->bits <= slots;
  int64_t most = one ? GPU_COPIES : !all && !gpu ? CPU_TAGGED_SLOTS : slots;
  return (struct slots){slots < most ? slots : most, one, all};
}

static void define_slots(struct generator *generator, const struct group_table *group_table) {
  bool gpu = generator->device->is_gpu;
  size_t bytes = gpu ? GPU_LOCAL_BYTES : CPU_LOCAL_BYTES;
  struct slots slots = kernel_slots(
      group_table, bytes < generator->local_bytes ? bytes : generator->local_bytes, gpu);
  emit_define(&generator->emitter, "ONE_CELL", slots.one_cell);
  emit_define(&generator->emitter, "ALL_CELLS", slots.all_cells);
  emit_define(&generator->emitter, "SLOTS", slots.count);
  emit_define(&generator->emitter, "SINK_WORDS",
              slots.count * group_table->accumulator_count +
                  (slots.all_cells ? 0 : (slots.count + 1) / 2));
}

static void prepare_group_table(struct generator *generator) {
  struct emitter *emitter = &generator->emitter;
  const struct group_table *group_table = generator->pipeline->group_table;
  text_format(emitter->defines, "#define MAXIMA 0x%llXUL\n",
              kernel_maxima(emitter->arena, group_table));
  text_format(emitter->defines, "#define NARROW 0x%llXUL\n",
              (unsigned long long)narrow_maxima(group_table));
  emit_define(emitter, "WORDS", group_table->accumulator_count);
  emit_define(emitter, "KEY_WORDS", group_table_key_words(group_table));
  define_slots(generator, group_table);
  emit_target(emitter, "cells", group_table->cells);
  emit_setting(emitter, "capacity", group_table->capacity);
  emit_setting(emitter, "group_table", group_table->number);
  emitter->uses_cells = true;
}

static void prepare_rows(struct generator *generator) {
  emit_define(&generator->emitter, "WORDS", generator->pipeline->word_count);
  if (has_parts(generator->pipeline))
    write_parts(&generator->emitter, generator->pipeline);
}

static const struct {
  const char *source;
  void (*prepare)(struct generator *generator);
  void (*finish)(struct emitter *emitter, const void *pipeline);
} sinks[] = {
    [SINK_JOIN_TABLE] = {kernel_sink_join_table, prepare_join_table, finish_join_table},
    [SINK_GROUP_TABLE] = {kernel_sink_group_table, prepare_group_table, finish_group_table},
    [SINK_ROWS] = {kernel_sink_rows, prepare_rows, finish_rows},
};

static void define_parameters(struct generator *generator) {
  struct kernel *kernel = generator->emitter.kernel;
  struct text *out = generator->emitter.defines;
  int room = (int)(generator->device->argument_bytes / 8) - LAUNCH_ARGUMENT_COUNT - 1;
  if (kernel->column_count >= room)
    arena_fail(generator->emitter.arena, SIEVE_DECLINED,
               "one kernel would read %d columns, and %s allows %d", kernel->column_count,
               generator->device->name, room - 1);
  kernel->packed |= kernel->column_count + kernel->scalar_count > room;
  text_append(out, "#define QUERY_PARAMETERS");
  for (int i = 0; i < kernel->column_count; i++)
    text_format(out, ", __global const uchar *restrict column%d", i);
  for (int i = 0; i < kernel->scalar_count && !kernel->packed; i++)
    text_format(out, ", long scalar%d", i);
  text_append(out, kernel->packed
                       ? ", __global const long *restrict scalars\n#define S(i) scalars[i]\n"
                       : "\n#define S(i) scalar##i\n");
}

/* A passage of a source, and how many bytes at its start tell it from any other. */
struct passage {
  const char *text;
  size_t telling;
};

#define FIXED(text)                                                                                \
  { text, sizeof(text) - 1 }
#define WRITTEN(text)                                                                              \
  { (text)->bytes, (text)->length }
#define EMBEDDED(text, used)                                                                       \
  { (used) ? (text) : "", (used) ? KERNEL_STAMP_BYTES : 0 }

static struct program_parts assemble(struct generator *generator) {
  struct emitter *emitter = &generator->emitter;
  const struct passage parts[] = {
      WRITTEN(emitter->users),
      WRITTEN(emitter->defines),
      EMBEDDED(kernel_lib_soft_reals, !generator->device->fp64),
      EMBEDDED(kernel_lib_values, true),
      EMBEDDED(kernel_scan_launch, true),
      EMBEDDED(kernel_scan_tiles, emitter->kernel->rows_an_item > 1),
      EMBEDDED(kernel_lib_text, emitter->uses_text),
      EMBEDDED(kernel_lib_statistics, emitter->uses_statistics),
      EMBEDDED(kernel_lib_cells, emitter->uses_cells || emitter->uses_sums),
      EMBEDDED(kernel_lib_sum_rule, emitter->uses_sums),
      EMBEDDED(kernel_lib_sums, emitter->uses_sums),
      WRITTEN(emitter->values),
      FIXED("}\n"),
      WRITTEN(emitter->fields),
      FIXED("};\n"),
      EMBEDDED(kernel_scan_check, SIEVE_CHECKING),
      EMBEDDED(kernel_scan_pace, emitter->kernel->most_steps),
      EMBEDDED(sinks[generator->pipeline->sink].source, true),
      WRITTEN(emitter->body),
      EMBEDDED(generator->device->is_gpu ? kernel_scan_gpu : kernel_scan_cpu, true)};
  const char **texts = (const char **)arena_array(emitter->arena, COUNT_OF(parts), sizeof(char *));
  struct hash hashes[COUNT_OF(parts)];
  for (int i = 0; i < COUNT_OF(parts); i++) {
    texts[i] = parts[i].text;
    hashes[i] = hash_bytes(parts[i].text, parts[i].telling);
  }
  return (struct program_parts){texts, COUNT_OF(parts), hash_bytes(hashes, sizeof hashes)};
}

static void open_consume(struct generator *generator, const struct plan *plan) {
  struct emitter *emitter = &generator->emitter;
  struct calls_ahead calls = {0};
  if (!generator->device->is_gpu)
    calls = ahead_write(emitter, plan, generator->pipeline);
  struct text *given = text_create(emitter->arena);
  for (int i = 0; i < calls.count; i++)
    text_format(given, ", const %s given%d", emit_type(calls.items[i]), i);
  emit_open(emitter,
            "INLINE void consume(const struct query *q, struct sink *sink, const int row%s)",
            given->bytes);
  for (int i = 0; i < calls.count; i++)
    emit_given(emitter, calls.items[i], arena_printf(emitter->arena, "given%d", i));
}

struct kernel kernel_generate(struct arena *arena, const struct plan *plan,
                              const struct pipeline *pipeline, const struct device_traits *device) {
  struct kernel kernel = {0};
  size_t nodes = (size_t)plan->node_count;
  struct generator generator = {
      .pipeline = pipeline,
      .device = device,
      .emitter = {.arena = arena,
                  .kernel = &kernel,
                  .row = pipeline->steps.row,
                  .users = text_create(arena),
                  .defines = text_create(arena),
                  .body = text_create(arena),
                  .fields = text_create(arena),
                  .values = text_create(arena),
                  .names = arena_array(arena, nodes, sizeof(int)),
                  .fields_of_nodes = arena_array(arena, nodes, sizeof(int)),
                  .fields_of_arrays = arena_array(arena, (size_t)plan->array_count, sizeof(int)),
                  .named = (const struct node **)arena_array(arena, nodes, sizeof(struct node *))}};
  struct emitter *emitter = &generator.emitter;
  text_append(emitter->fields, "struct query {\n  struct launch launch;\n");
  text_append(emitter->values, "#define QUERY {LAUNCH");
  if (SIEVE_CHECKING)
    emit_scalars(emitter);
  text_append(emitter->defines, kernel_atomics(device));
  emit_define(emitter, "GPU", device->is_gpu);
  emit_define(emitter, "IN_ORDER", pipeline->sink == SINK_ROWS);
  struct filters_written filters = filters_write(emitter, pipeline, device);
  generator.local_bytes = device->local_bytes - filters.local_bytes - SPARE_LOCAL_BYTES;
  sinks[pipeline->sink].prepare(&generator);
  open_consume(&generator, plan);
  emitter->consuming = true;
  emit_halt(emitter);
  emit_steps(emitter, &pipeline->steps, filters.steps, "return", sinks[pipeline->sink].finish,
             pipeline);
  emit_close(emitter, 0);
  if (emitter->shares_reals && !device->fp64)
    arena_fail(arena, SIEVE_DECLINED, "%s has no double precision (fp64), which your code needs",
               device->name);
  define_parameters(&generator);
  kernel.calls_user = emitter->users->length > 0;
  kernel.source = assemble(&generator);
  kernel.shape = kernel.source.key.high;
  kernel.column_arguments = kernel.column_count;
  return kernel;
}
