#include "codegen/memo.h"

#include "column/cache.h"

#include <stdlib.h>
#include <string.h>

enum {
  NOTED_WORDS = 256,
  NONE = -1,
  MOST_STEPS = -2 /* in place of a node's number */
};

struct survey {
  const struct node **nodes;
  struct hash hash;
  int count;
  uint64_t words[NOTED_WORDS]; /* that the hash does not cover yet */
};

static void flush(struct survey *survey) {
  survey->hash = hash_extend(survey->hash, survey->words, (size_t)survey->count * sizeof(uint64_t));
  survey->count = 0;
}

static void note_words(struct survey *survey, const uint64_t *words, int count) {
  if (survey->count + count > NOTED_WORDS)
    flush(survey);
  memcpy(survey->words + survey->count, words, (size_t)count * sizeof *words);
  survey->count += count;
}

#define NOTE(...)                                                                                  \
  note_words(survey, (const uint64_t[]){__VA_ARGS__}, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static uint64_t bits_of(double real) {
  return (uint64_t)value_real(real).integer;
}

static void note_node(struct survey *survey, const struct node *node);

static void note_array(struct survey *survey, const struct array *array) {
  NOTE(array != NULL);
  if (!array)
    return;
  NOTE(array->number, array->kind, array->width, array->real, array->count, array->packed_bits,
       array->input != NULL, array->layout && array->layout->nullable,
       array->layout && array->layout->whole);
  note_node(survey, array->first_byte);
}

static void note_table(struct survey *survey, const struct group_table *table) {
  NOTE(table != NULL);
  if (!table)
    return;
  NOTE(table->hashed, table->key_count, table->accumulator_count);
  note_array(survey, table->cells);
  note_node(survey, table->capacity);
  note_node(survey, table->number);
}

static void note_steps(struct survey *survey, const struct steps *steps) {
  NOTE(steps->count);
  note_node(survey, steps->row);
  for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
    const struct node *nodes[] = {step->condition, step->first, step->row, step->present};
    for (int i = 0; i < COUNT_OF(nodes); i++)
      note_node(survey, nodes[i]);
    note_array(survey, step->next);
  }
}

static void note_node(struct survey *survey, const struct node *node) {
  NOTE(node ? node->number : NONE);
  if (!node || survey->nodes[node->number])
    return;
  survey->nodes[node->number] = node;
  NOTE(node->op | node->type << 8 | (uint64_t)node->operand_count << 16, node->bits, node->low,
       node->high, bits_of(node->chance), node->scattered | node->searches << 1,
       node->variable ? node->variable->number : NONE,
       node->name ? hash_short(node->name, strlen(node->name)) : 0);
  if (node->array || node->group_table) {
    note_array(survey, node->array);
    note_table(survey, node->group_table);
  }
  if (node->steps) {
    note_steps(survey, node->steps);
    note_node(survey, node->folded);
  }
  if (node->op == OP_VARIABLE)
    note_node(survey, node->binding);
  for (int i = 0; i < node->operand_count; i++)
    note_node(survey, node->operands[i]);
}

static void note_sink(struct survey *survey, const struct pipeline *pipeline) {
  const struct group_table *table =
      pipeline->sink == SINK_GROUP_TABLE ? pipeline->group_table : NULL;
  note_table(survey, table);
  for (int i = 0; table && i < table->key_count; i++)
    note_node(survey, table->keys[i]);
  for (int i = 0; table && i < table->accumulator_count; i++) {
    NOTE(table->accumulators[i].combine);
    note_node(survey, table->accumulators[i].value);
  }
  for (int i = 0; i < pipeline->word_count; i++)
    note_node(survey, pipeline->words[i]);
  if (pipeline->sink != SINK_JOIN_TABLE)
    return;
  const struct join_table *join = pipeline->join_table;
  const struct array *arrays[] = {join->bits, join->heads, join->next, join->bounds};
  for (int i = 0; i < COUNT_OF(arrays); i++)
    note_array(survey, arrays[i]);
  note_node(survey, join->slot);
}

struct fingerprint memo_fingerprint(struct arena *arena, const struct plan *plan,
                                    const struct pipeline *pipeline,
                                    const struct device_traits *device) {
  struct survey *survey = ARENA_NEW(arena, struct survey);
  survey->nodes =
      (const struct node **)arena_array(arena, (size_t)plan->node_count, sizeof(struct node *));
  NOTE(device->is_gpu, device->fp64, device->atomics64, device->group_size, device->local_bytes,
       device->argument_bytes, pipeline->input != NULL, pipeline->cells != NULL, pipeline->sink,
       pipeline->word_count, pipeline->most_items, bits_of(pipeline->rows),
       pipeline->key_range_count);
  note_steps(survey, &pipeline->steps);
  for (int i = 0; i < pipeline->key_range_count; i++)
    NOTE(pipeline->key_ranges[i].hit->number, bits_of(pipeline->key_ranges[i].share));
  note_sink(survey, pipeline);
  flush(survey);
  return (struct fingerprint){cache_key(survey->hash, "kernel", 0), survey->nodes};
}

/* A column or a scalar, with numbers in place of pointers. */
struct argument_note {
  int array, node, length_in;
  uint64_t bits;
};

struct kernel_note {
  struct cache_item item;
  struct kernel kernel; /* whose pointers mean nothing */
  struct argument_note arguments[];
};

static void destroy_note(struct cache_item *item) {
  free(item);
}

void memo_keep(struct fingerprint fingerprint, const struct kernel *kernel) {
  size_t bytes =
      sizeof(struct kernel_note) +
      (size_t)(kernel->column_count + kernel->scalar_count) * sizeof(struct argument_note);
  struct kernel_note *note = malloc(bytes);
  if (!note)
    return;
  note->item = (struct cache_item){.key = fingerprint.key, .bytes = bytes, .destroy = destroy_note};
  note->kernel = *kernel;
  struct argument_note *next = note->arguments;
  for (int i = 0; i < kernel->column_count; i++)
    *next++ = (struct argument_note){.array = kernel->columns[i]->number};
  for (const struct scalar *each = kernel->scalars; each < kernel->scalars + kernel->scalar_count;
       each++)
    *next++ = (struct argument_note){each->array ? each->array->number : NONE,
                                     !each->node                        ? NONE
                                     : each->node == kernel->most_steps ? MOST_STEPS
                                                                        : each->node->number,
                                     each->length_in, each->bits};
  cache_keep(&note->item);
  cache_release(note);
}

bool memo_recall(struct arena *arena, const struct plan *plan, struct fingerprint fingerprint,
                 struct kernel *kernel) {
  struct kernel_note *note = cache_find(fingerprint.key);
  if (!note)
    return false;
  arena_defer(arena, cache_release, note);
  *kernel = note->kernel;
  kernel->source.texts = NULL;
  kernel->most_steps = kernel->most_steps ? ARENA_NEW(arena, struct node) : NULL;
  kernel->columns = (const struct array **)arena_array(arena, (size_t)kernel->column_count,
                                                       sizeof(struct array *));
  kernel->scalars = arena_array(arena, (size_t)kernel->scalar_count, sizeof *kernel->scalars);
  const struct argument_note *next = note->arguments;
  for (int i = 0; i < kernel->column_count; i++)
    kernel->columns[i] = plan->arrays[next++->array];
  for (int i = 0; i < kernel->scalar_count; i++, next++)
    kernel->scalars[i] = (struct scalar){next->array == NONE ? NULL : plan->arrays[next->array],
                                         next->node == NONE         ? NULL
                                         : next->node == MOST_STEPS ? kernel->most_steps
                                                                    : fingerprint.nodes[next->node],
                                         next->length_in, next->bits};
  return true;
}
