/* A kernel's source is the files of kernels/ around three kinds of generated function: `keep` for
 * the first filters, one for each later filter, and `consume` for the loops and the sink. */
#include "codegen/kernel.h"

#include "codegen/emitter.h"
#include "kernels.h"

#include <string.h>

enum {
  MOST_ACCUMULATORS = 64,
  GPU_LOCAL_BYTES = 24 * 1024, /* more would leave a compute unit half idle */
  CPU_LOCAL_BYTES = 1024 * 1024,
  CPU_TAGGED_SLOTS = 2048,
  GPU_COPIES = 32, /* of a lone cell */
  GPU_TILE = 16
};

/* On a GPU, a filter reads its columns for all rows while at least this share is left: memory comes
 * in lines that would all be touched anyway. */
#define EAGER_SHARE 0.06
/* And if its filters leave more than this share, a work-item takes one row at a time. */
#define UNFILTERED_SHARE 0.3

struct generator {
  struct emitter emitter;
  const struct pipeline *pipeline;
  const struct device_traits *device;
  sqlite3_str *defines;
};

static void define(struct generator *generator, const char *name, int64_t value) {
  sqlite3_str_appendf(generator->defines, "#define %s %lld\n", name, value);
}

static const struct node *condition_of(const struct generator *generator, int step) {
  return generator->pipeline->steps.items[step].condition;
}

/* How many filters come before the first loop; with `sequential`, only those that read in order. */
static int leading_filters(const struct steps *steps, bool sequential) {
  int count = 0;
  while (count < steps->count && !steps->items[count].first &&
         (!sequential || node_is_sequential(steps->items[count].condition, steps->row)))
    count++;
  return count;
}

/* Whether it is a probe that is cheap, and harmless for a row past the end. */
static bool is_simple_probe(const struct node *node, const struct node *row) {
  if (node->op == OP_NOT)
    return is_simple_probe(node->operands[0], row);
  return (node->op == OP_BIT || node->op == OP_LOAD) && node_is_sequential(node->operands[0], row);
}

static const char *conjunction(struct generator *generator, int first, int end) {
  struct emitter *emitter = &generator->emitter;
  const char *text = "1";
  for (int i = first; i < end; i++) {
    const char *part = emit_node(emitter, condition_of(generator, i));
    text = i == first ? part : arena_printf(emitter->arena, "%s & %s", text, part);
  }
  return text;
}

static void write_filter(struct generator *generator, const char *name, int first, int end) {
  struct emitter *emitter = &generator->emitter;
  emit_open(emitter, "INLINE int %s(const struct query *q, const int row)", name);
  emit_line(emitter, "return %s;", conjunction(generator, first, end));
  emit_close(emitter, 0);
}

/* A loop over the tile, written aside so that the loads of its columns can go before it. */
static void write_tile_pass(struct generator *generator, int first, int end) {
  struct emitter *emitter = &generator->emitter;
  sqlite3_str *body = emitter->body;
  int loaded = emitter->tile_count;
  emitter->body = arena_builder(emitter->arena);
  emit_line(emitter, "kept = 0;\n#pragma unroll");
  emit_open(emitter, "for (int i = 0; i < %d; i++)", GPU_TILE);
  emit_line(emitter, "const int row = first + i;");
  emit_line(emitter, "kept |= (%s) << i;", conjunction(generator, first, end));
  emit_close(emitter, 0);
  emit_line(emitter, "alive &= kept;");
  const char *loop = arena_text(emitter->arena, emitter->body);
  emitter->body = body;
  for (int i = loaded; i < emitter->tile_count; i++)
    emit_line(emitter, "TILE_LOAD(tile%d, %s, first, %d);", i,
              emit_array(emitter, emitter->tiles[i]), emitter->tiles[i]->width);
  sqlite3_str_appendall(body, loop);
}

/* These two return how many filters `keep` has taken. */
static int write_gpu_keep(struct generator *generator, int filters) {
  struct emitter *emitter = &generator->emitter;
  const struct steps *steps = &generator->pipeline->steps;
  int taken = leading_filters(steps, true);
  emitter->tiled = true;
  emit_open(emitter, "INLINE uint keep(const struct query *q, const int first, uint alive)");
  emit_line(emitter, "uint kept;");
  if (taken > 0)
    write_tile_pass(generator, 0, taken);
  double share = 1;
  for (int i = 0; i < taken; i++)
    share *= condition_of(generator, i)->chance;
  for (; taken < filters && share >= EAGER_SHARE && generator->pipeline->key_range_count == 0 &&
         is_simple_probe(condition_of(generator, taken), steps->row);
       taken++) {
    emitter->masked = taken > 0;
    write_tile_pass(generator, taken, taken + 1);
    share *= condition_of(generator, taken)->chance;
  }
  emit_line(emitter, "return alive;");
  emit_close(emitter, 0);
  emitter->tiled = false;
  return taken;
}

static int write_cpu_keep(struct generator *generator) {
  int taken = leading_filters(&generator->pipeline->steps, true);
  taken = taken > 0 ? taken : 1;
  write_filter(generator, "keep", 0, taken);
  return taken;
}

/* Returns how many filters it has written. */
static int write_filters(struct generator *generator) {
  struct emitter *emitter = &generator->emitter;
  int filters = leading_filters(&generator->pipeline->steps, false);
  double share = 1;
  for (int i = 0; i < filters; i++)
    share *= condition_of(generator, i)->chance;
  bool gpu = generator->device->is_gpu;
  if (!generator->pipeline->input || (gpu && share > UNFILTERED_SHARE))
    filters = 0;
  define(generator, "FILTERED", filters > 0);
  emitter->kernel->rows_an_item = filters > 0 ? GPU_TILE : 1;
  if (filters == 0)
    return 0;
  int taken = gpu ? write_gpu_keep(generator, filters) : write_cpu_keep(generator);
  sqlite3_str_appendall(generator->defines, "#define LATE_FILTERS(X)");
  for (int i = taken; i < filters; i++) {
    const char *name = arena_printf(emitter->arena, "filter%d", i);
    write_filter(generator, name, i, i + 1);
    sqlite3_str_appendf(generator->defines, " X(%s)", name);
  }
  sqlite3_str_appendall(generator->defines, "\n");
  return filters;
}

static void finish_join_table(struct emitter *emitter, const void *context) {
  const struct pipeline *pipeline = context;
  emit_line(emitter, "sink_add(q, sink, %s, row);", emit_node(emitter, pipeline->join_table->slot));
}

static void finish_grouping(struct emitter *emitter, const void *context) {
  const struct grouping *grouping = ((const struct pipeline *)context)->grouping;
  emit_line(emitter, "ulong key[%d], values[WORDS];", grouping->key_count);
  for (int i = 0; i < grouping->key_count; i++)
    emit_line(emitter, "key[%d] = %s;", i, emit_node(emitter, grouping->keys[i]));
  for (int i = 0; i < grouping->accumulator_count; i++)
    emit_line(emitter, "values[%d] = %s;", i, emit_node(emitter, grouping->accumulators[i].value));
  emit_line(emitter, "sink_add(q, sink, key, values);");
}

static void finish_rows(struct emitter *emitter, const void *context) {
  const struct pipeline *pipeline = context;
  int mark = emitter->named_count;
  emit_line(emitter, "__global ulong *words = sink_add(q, sink);");
  emit_open(emitter, "if (words)");
  for (int i = 0; i < pipeline->word_count; i++)
    emit_line(emitter, "words[%d] = %s;", i, emit_node(emitter, pipeline->words[i]));
  emit_close(emitter, mark);
}

static void prepare_join_table(struct generator *generator) {
  const struct join_table *table = generator->pipeline->join_table;
  const struct array *arrays[] = {table->bits, table->heads, table->next, table->bounds};
  static const char *const names[][2] = {
      {"bits", "BITS"}, {"heads", "HEADS"}, {"next", "NEXT"}, {"bounds", "BOUNDS"}};
  for (int i = 0; i < COUNT_OF(arrays); i++) {
    define(generator, names[i][1], arrays[i] != NULL);
    if (arrays[i])
      emit_target(&generator->emitter, names[i][0], arrays[i]);
  }
}

static void define_slots(struct generator *generator, const struct grouping *grouping) {
  bool gpu = generator->device->is_gpu;
  size_t bytes = gpu ? GPU_LOCAL_BYTES : CPU_LOCAL_BYTES;
  if (bytes > generator->device->local_bytes * 3 / 4)
    bytes = generator->device->local_bytes * 3 / 4;
  int64_t slots = (int64_t)(bytes / (8 * (size_t)grouping->accumulator_count + 4));
  bool one = !grouping->hashed && node_is(grouping->keys[0], 0);
  bool all = !grouping->hashed && (int64_t)grouping->capacity->bits <= slots;
  int64_t most = one ? GPU_COPIES : !all && !gpu ? CPU_TAGGED_SLOTS : slots;
  define(generator, "ONE_CELL", one);
  define(generator, "ALL_CELLS", all);
  define(generator, "SLOTS", slots < most ? slots : most);
}

static void prepare_grouping(struct generator *generator) {
  struct emitter *emitter = &generator->emitter;
  const struct grouping *grouping = generator->pipeline->grouping;
  if (!generator->device->atomics64)
    arena_fail(emitter->arena, SIEVE_DECLINED, "%s has no 64-bit atomics, which grouping needs",
               generator->device->name);
  if (grouping->accumulator_count > MOST_ACCUMULATORS)
    arena_fail(emitter->arena, SIEVE_DECLINED, "a grouping needs over %d accumulators",
               MOST_ACCUMULATORS);
  uint64_t maxima = 0;
  for (int i = 0; i < grouping->accumulator_count; i++)
    maxima |= (uint64_t)(grouping->accumulators[i].combine == COMBINE_MAX) << i;
  sqlite3_str_appendf(generator->defines, "#define MAXIMA 0x%llXUL\n", maxima);
  define(generator, "WORDS", grouping->accumulator_count);
  define(generator, "KEY_WORDS", grouping_key_words(grouping));
  define_slots(generator, grouping);
  emit_target(emitter, "cells", grouping->cells);
  emit_setting(emitter, "capacity", grouping->capacity);
  emit_setting(emitter, "grouping", grouping->number);
  emitter->uses_cells |= grouping->hashed;
}

static void prepare_rows(struct generator *generator) {
  define(generator, "WORDS", generator->pipeline->word_count);
}

static const struct {
  const char *source;
  void (*prepare)(struct generator *generator);
  void (*finish)(struct emitter *emitter, const void *pipeline);
} sinks[] = {
    [SINK_JOIN_TABLE] = {kernel_sink_join_table, prepare_join_table, finish_join_table},
    [SINK_GROUPING] = {kernel_sink_grouping, prepare_grouping, finish_grouping},
    [SINK_ROWS] = {kernel_sink_rows, prepare_rows, finish_rows},
};

static void define_parameters(struct generator *generator) {
  struct kernel *kernel = generator->emitter.kernel;
  sqlite3_str *out = generator->defines;
  int room = (int)(generator->device->argument_bytes / 8) - LAUNCH_ARGUMENT_COUNT - 1;
  if (kernel->column_count >= room)
    arena_fail(generator->emitter.arena, SIEVE_DECLINED,
               "one kernel would read %d columns, and %s allows %d", kernel->column_count,
               generator->device->name, room - 1);
  kernel->packed = kernel->column_count + kernel->scalar_count > room;
  sqlite3_str_appendall(out, "#define QUERY_PARAMETERS");
  for (int i = 0; i < kernel->column_count; i++)
    sqlite3_str_appendf(out, ", __global const uchar *restrict column%d", i);
  for (int i = 0; i < kernel->scalar_count && !kernel->packed; i++)
    sqlite3_str_appendf(out, ", long scalar%d", i);
  sqlite3_str_appendall(
      out, kernel->packed ? ", __global const long *restrict scalars\n#define S(i) scalars[i]\n"
                          : "\n#define S(i) scalar##i\n");
}

static const char *assemble(struct generator *generator) {
  struct emitter *emitter = &generator->emitter;
  struct arena *arena = emitter->arena;
  const char *parts[] = {arena_text(arena, generator->defines),
                         kernel_values,
                         kernel_launch,
                         emitter->uses_text ? kernel_text : "",
                         emitter->uses_cells ? kernel_cells : "",
                         arena_text(arena, emitter->values),
                         "}\n",
                         arena_text(arena, emitter->fields),
                         "};\n",
                         sinks[generator->pipeline->sink].source,
                         arena_text(arena, emitter->body),
                         generator->device->is_gpu ? kernel_scan_gpu : kernel_scan_cpu};
  size_t lengths[COUNT_OF(parts)];
  size_t total = 0;
  for (int i = 0; i < COUNT_OF(parts); i++)
    total += lengths[i] = strlen(parts[i]);
  char *source = arena_array(arena, total + 1, 1);
  char *end = source;
  emitter->kernel->source_length = total;
  for (int i = 0; i < COUNT_OF(parts); i++)
    end = mempcpy(end, parts[i], lengths[i]);
  return source;
}

struct kernel kernel_generate(struct arena *arena, const struct plan *plan,
                              const struct pipeline *pipeline, const struct device_traits *device) {
  struct kernel kernel = {0};
  size_t nodes = (size_t)plan->node_count;
  struct generator generator = {
      .pipeline = pipeline,
      .device = device,
      .defines = arena_builder(arena),
      .emitter = {.arena = arena,
                  .kernel = &kernel,
                  .row = pipeline->steps.row,
                  .body = arena_builder(arena),
                  .fields = arena_builder(arena),
                  .values = arena_builder(arena),
                  .names = arena_array(arena, nodes, sizeof(int)),
                  .fields_of_nodes = arena_array(arena, nodes, sizeof(int)),
                  .fields_of_arrays = arena_array(arena, (size_t)plan->array_count, sizeof(int)),
                  .named = (const struct node **)arena_array(arena, nodes, sizeof(struct node *))}};
  struct emitter *emitter = &generator.emitter;
  sqlite3_str_appendall(emitter->fields, "struct query {\n  struct launch launch;\n");
  sqlite3_str_appendall(emitter->values, "#define QUERY {LAUNCH");
  define(&generator, "GPU", device->is_gpu);
  define(&generator, "IN_ORDER", pipeline->sink == SINK_ROWS);
  sinks[pipeline->sink].prepare(&generator);

  int filters = write_filters(&generator);
  emit_open(emitter,
            "INLINE void consume(const struct query *q, struct sink *sink, const int row)");
  emit_steps(emitter, &pipeline->steps, filters, "return", sinks[pipeline->sink].finish, pipeline);
  emit_close(emitter, 0);
  if (emitter->uses_doubles && !device->fp64)
    arena_fail(arena, SIEVE_DECLINED, "%s has no double precision (fp64), which reals need",
               device->name);
  define_parameters(&generator);
  kernel.source = assemble(&generator);
  return kernel;
}
