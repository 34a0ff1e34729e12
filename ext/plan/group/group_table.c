#include "plan/group/group_table.h"

#include <math.h>

enum {
  ALWAYS_DENSE = 1 << 14,
  MOST_DENSE = 1 << 27,
  CELLS_A_ROW = 4, /* clearing and scanning so many cells costs about as much as hashing a row */
  LEAST_CAPACITY = 1 << 10,
  MOST_FIRST_CAPACITY = 1 << 22
};

void key_parts_add(struct planner *planner, struct key_parts *parts, struct node *value,
                   int64_t size) {
  int count = parts->count;
  ARENA_PUSH(planner->arena, parts->values, count, value);
  ARENA_PUSH(planner->arena, parts->sizes, parts->count, size);
}

/* The end of the run of parts from `first` that share a word, and the product of their sizes. */
static int word_end(const struct key_parts *parts, int first, int64_t *size) {
  int end = first;
  for (*size = 1; end < parts->count && parts->sizes[end] <= MOST_PART_SIZE / *size; end++)
    *size *= parts->sizes[end];
  return end;
}

struct node **key_parts_pack(struct planner *planner, const struct key_parts *parts,
                             struct node **values, int *count) {
  struct nodes *nodes = planner->nodes;
  struct node **words = NULL;
  int first = 0;
  *count = 0;
  do {
    int64_t size;
    int end = word_end(parts, first, &size);
    struct node *word = planner->zero;
    for (; first < end; first++)
      word =
          node_binary(nodes, OP_ADD, node_times(nodes, word, parts->sizes[first]), values[first]);
    ARENA_PUSH(planner->arena, words, *count, word);
  } while (first < parts->count);
  return words;
}

struct groups *groups_create(struct planner *planner, const struct pipeline *rows,
                             struct key_parts parts) {
  struct grouping *grouping = ARENA_NEW(planner->arena, struct grouping);
  struct groups *groups = ARENA_NEW(planner->arena, struct groups);
  *groups = (struct groups){.pipeline = *rows, .parts = parts};
  groups->pipeline.sink = SINK_GROUPING;
  groups->pipeline.grouping = grouping;

  int64_t cells;
  bool one_word = word_end(&parts, 0, &cells) == parts.count;
  groups->count = one_word ? fmin((double)cells, rows->rows_out) : rows->rows_out;
  grouping->hashed = !one_word || cells > MOST_DENSE ||
                     (double)cells > ALWAYS_DENSE + CELLS_A_ROW * rows->rows_out;
  if (grouping->hashed)
    for (cells = LEAST_CAPACITY; (double)cells < 2 * groups->count && cells < MOST_FIRST_CAPACITY;)
      cells *= 2;
  groups->pipeline.description = grouping->hashed ? "a hash table"
                                 : parts.count    ? "a dense histogram"
                                                  : "one row";
  grouping->keys = key_parts_pack(planner, &parts, parts.values, &grouping->key_count);
  grouping->capacity = node_knob(planner->nodes, 0, INT32_MAX);
  grouping->capacity->bits = (uint64_t)cells;
  grouping->cells = planner_array(planner, (struct array){.kind = ARRAY_CLEARED, .width = 8});
  grouping->number = node_argument(planner->nodes, ++planner->grouping_count);
  ARENA_PUSH(planner->arena, grouping->accumulators, grouping->accumulator_count,
             ((struct accumulator){COMBINE_ADD, planner->one}));
  return groups;
}

static struct node *read_cell(struct planner *planner, struct grouping *grouping, struct node *cell,
                              struct node model) {
  model.grouping = grouping;
  model.operands = &cell;
  model.operand_count = 1;
  model.scattered = true;
  model.cost = 1;
  return node_intern(planner->nodes, model);
}

struct node *groups_accumulate(struct planner *planner, struct groups *groups, struct node *cell,
                               enum combine combine, struct node *value, int64_t low,
                               int64_t high) {
  struct grouping *grouping = groups->pipeline.grouping;
  if (node_is(value, 0))
    return value;
  int index = 0;
  while (index < grouping->accumulator_count && (grouping->accumulators[index].combine != combine ||
                                                 grouping->accumulators[index].value != value))
    index++;
  if (index == grouping->accumulator_count)
    ARENA_PUSH(planner->arena, grouping->accumulators, grouping->accumulator_count,
               ((struct accumulator){combine, value}));
  return read_cell(planner, grouping, cell,
                   (struct node){.op = OP_WORD, .bits = (uint64_t)index, .low = low, .high = high});
}

void groups_finish(struct planner *planner, struct groups *groups) {
  grouping_resize(groups->pipeline.grouping, groups->pipeline.grouping->capacity->bits);
  planner_add_pipeline(planner, &groups->pipeline);
}

struct node *groups_find(struct planner *planner, const struct groups *groups,
                         struct node **values) {
  struct node model = {.op = OP_FIND,
                       .grouping = groups->pipeline.grouping,
                       .high = INT32_MAX,
                       .scattered = true,
                       .cost = 40};
  model.operands = key_parts_pack(planner, &groups->parts, values, &model.operand_count);
  return model.grouping->hashed ? node_intern(planner->nodes, model) : model.operands[0];
}

static struct node *key_word(struct planner *planner, struct grouping *grouping, struct node *cell,
                             int index) {
  return read_cell(planner, grouping, cell,
                   (struct node){.op = OP_KEY, .bits = (uint64_t)index, .high = MOST_PART_SIZE});
}

static struct node **unpack(struct planner *planner, const struct groups *groups,
                            struct node *cell) {
  struct nodes *nodes = planner->nodes;
  struct grouping *grouping = groups->pipeline.grouping;
  const struct key_parts *parts = &groups->parts;
  struct node **values =
      (struct node **)arena_array(planner->arena, (size_t)parts->count, sizeof(struct node *));
  for (int first = 0, index = 0; first < parts->count; index++) {
    int64_t size;
    int end = word_end(parts, first, &size);
    struct node *word = grouping->hashed ? key_word(planner, grouping, cell, index) : cell;
    for (int i = end - 1; i >= first; i--) {
      struct node *radix = node_argument(nodes, parts->sizes[i]);
      values[i] = node_binary(nodes, OP_REMAINDER, word, radix);
      word = node_binary(nodes, OP_DIVIDE, word, radix);
    }
    first = end;
  }
  return values;
}

struct pipeline groups_scan(struct planner *planner, struct groups *groups, struct node ***values) {
  struct nodes *nodes = planner->nodes;
  struct grouping *grouping = groups->pipeline.grouping;
  double cells = (double)grouping->capacity->bits;
  struct pipeline scan = {.cells = grouping,
                          .steps.row = node_variable(nodes, 0, INT32_MAX - 1),
                          .rows = cells,
                          .effort = cells,
                          .rows_out = groups->count,
                          .most_rows = groups->pipeline.most_rows};
  *values = unpack(planner, groups, scan.steps.row);
  if (groups->parts.count > 0) {
    struct node *rows =
        groups_accumulate(planner, groups, scan.steps.row, COMBINE_ADD, planner->one, 0, INT64_MAX);
    struct node *full = node_not(nodes, node_is_zero(nodes, rows));
    full->chance = 1e-9; /* so that it stays the first filter */
    steps_add_filter(planner, &scan.steps, full);
    grouping->filled = full;
  }
  return scan;
}

void groups_sort_words(struct planner *planner, struct pipeline *scan) {
  for (int i = 0; scan->cells->hashed && i < scan->cells->key_count; i++)
    ARENA_PUSH(planner->arena, scan->words, scan->word_count,
               key_word(planner, scan->cells, scan->steps.row, i));
}
