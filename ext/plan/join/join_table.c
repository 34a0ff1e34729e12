#include "plan/join/join_table.h"

#include "column/key_rows.h"

#include <math.h>

enum {
  ALWAYS_DENSE = 1 << 16,
  SLOTS_A_ROW = 32, /* the sparsest keys that are their own slots */
  LEAST_SLOTS = 256,
  LEAST_COUNTED_SLOTS = 1 << 17, /* a row for each of fewer is quicker to read than a count */
  MOST_SLOTS = 1 << 30,
  LEAST_PARTS_TO_BOUND = 4 /* reading the bounds costs a wait for the device */
};

bool join_key_is_dense(const struct join_key *key, double rows) {
  return key->size > 0 && key->size <= MOST_SLOTS &&
         (double)key->size <= ALWAYS_DENSE + SLOTS_A_ROW * rows;
}

static bool is_dense(const struct lookup *lookup) {
  return lookup->key_count == 1 && join_key_is_dense(lookup->keys, lookup->build.rows);
}

bool lookup_is_exact(const struct lookup *lookup) {
  return lookup->key_count == 0 || (is_dense(lookup) && lookup->keys->exact);
}

bool lookup_is_unique(const struct lookup *lookup) {
  return is_dense(lookup) && lookup->keys->uniqueness != UNIQUENESS_NONE;
}

static double distinct_keys(const struct lookup *lookup) {
  double rows = fmax(lookup->build.rows, 1);
  double distinct = 1;
  for (int i = 0; i < lookup->key_count; i++) {
    const struct join_key *key = &lookup->keys[i];
    distinct *= key->size && key->uniqueness == UNIQUENESS_NONE ? (double)key->size : rows;
  }
  return fmin(distinct, rows);
}

double lookup_repeats(const struct lookup *lookup) {
  return lookup->entry ? lookup->entry_repeats
                       : fmax(lookup->build.rows_out / distinct_keys(lookup), 1);
}

static struct node *hashed_slot(struct planner *planner, const struct lookup *lookup, bool build,
                                int64_t slots) {
  struct nodes *nodes = planner->nodes;
  struct node *hash = planner->zero;
  for (int i = 0; i < lookup->key_count; i++)
    hash = node_call(nodes, "hash_word", INT64_MIN, INT64_MAX,
                     OPERANDS(hash, build ? lookup->keys[i].build : lookup->keys[i].probe));
  return node_binary(nodes, OP_BIT_AND, hash, node_argument(nodes, slots - 1));
}

/* Sets the table's slot and returns the probing row's. Slot `*slots` stays empty. */
static struct node *choose_slots(struct planner *planner, struct lookup *lookup, int64_t *slots) {
  if (lookup->key_count == 0) {
    *slots = 1;
    return lookup->table->slot = planner->zero;
  }
  if (is_dense(lookup)) {
    *slots = lookup->keys->size;
    lookup->table->slot = lookup->keys->build;
    return lookup->keys->probe;
  }
  /* The estimate may be far too low, and long chains cost more than empty slots. */
  double wanted = fmax(2 * lookup->build.rows_out, lookup->build.rows / 4);
  *slots = LEAST_SLOTS;
  while ((double)*slots < wanted && *slots < MOST_SLOTS)
    *slots *= 2;
  lookup->table->slot = hashed_slot(planner, lookup, true, *slots);
  return hashed_slot(planner, lookup, false, *slots);
}

static struct array *words(struct planner *planner, enum array_kind kind, int64_t count) {
  return planner_array(planner, (struct array){.kind = kind, .width = 4, .count = (size_t)count});
}

/* The slot's word of column/key_rows.h, which the device keeps between queries; or NULL. */
static struct node *key_rows_word(struct planner *planner, const struct lookup *lookup,
                                  struct node *slot) {
  struct nodes *nodes = planner->nodes;
  struct input *input = lookup->build.input;
  const struct join_key *key = lookup->keys;
  if (!lookup_is_unique(lookup) || key->uniqueness != UNIQUENESS_ASCENDING ||
      key->size < LEAST_COUNTED_SLOTS || key->built->input != input || input->source->transient ||
      (uint64_t)key->size != layout_code_count(key->built->layout))
    return NULL;
  const struct layout *layout = key->built->layout;
  struct array *array = planner_array(planner, (struct array){ARRAY_KEY_ROWS, sizeof(uint64_t),
                                                              .count = key_rows_count(layout),
                                                              .input = input, .layout = layout});
  return node_load(nodes, array, node_binary(nodes, OP_SHIFT_RIGHT, slot, node_constant(nodes, 5)),
                   INT64_MAX);
}

static void store_rows(struct planner *planner, struct lookup *lookup, struct node *slot,
                       int64_t slots, struct node *key_rows) {
  struct nodes *nodes = planner->nodes;
  struct input *input = lookup->build.input;
  struct join_table *table = lookup->table;
  int64_t rows = input->source->rows;
  if (rows >= INT32_MAX)
    DECLINE(planner, "%s has too many rows for the inner side of a join", input->relation->alias);
  input->whole = true;
  if (!lookup_is_unique(lookup)) {
    table->heads = words(planner, ARRAY_CLEARED, slots + 1);
    table->next = words(planner, ARRAY_SCRATCH, rows + 1);
    lookup->first = node_load(nodes, table->heads, slot, INT32_MAX);
    return;
  }
  struct node *row = slot;
  if (key_rows) {
    row = node_call(nodes, "key_row", 0, rows, OPERANDS(key_rows, slot));
  } else if (lookup->keys->uniqueness != UNIQUENESS_SEQUENCE) {
    /* A slot without a row holds anything, which is why the row is clamped. */
    table->heads = words(planner, ARRAY_SCRATCH, slots + 1);
    row = node_load(nodes, table->heads, slot, INT32_MAX);
  }
  input->row->binding =
      node_binary(nodes, OP_CLAMP, row, node_argument(nodes, rows > 0 ? rows - 1 : 0));
}

/* Whether every probing row is known to find its slot. */
static bool always_in_range(const struct join_key *key) {
  const struct term *column = key->column;
  return column && node_is(column->null, 0) && column->low >= key->first_value &&
         (uint64_t)column->high - (uint64_t)key->first_value < (uint64_t)key->size;
}

static bool is_empty(const struct pipeline *build) {
  for (int i = 0; i < build->steps.count; i++)
    if (node_is(build->steps.items[i].condition, 0))
      return true;
  return false;
}

static void add_build(struct planner *planner, struct lookup *lookup) {
  struct nodes *nodes = planner->nodes;
  struct pipeline *build = &lookup->build;
  for (int i = 0; i < lookup->key_count; i++) {
    const struct join_key *key = &lookup->keys[i];
    if (key->size && key->build->op != OP_CLAMP)
      steps_add_filter(planner, &build->steps,
                       node_binary(nodes, OP_LESS, key->build, node_argument(nodes, key->size)));
  }
  build->sink = SINK_JOIN_TABLE;
  build->join_table = lookup->table;
  build->description = lookup->table->next ? (lookup_is_exact(lookup) ? "chains" : "a hash table")
                       : lookup->table->heads ? "a positional table"
                                              : "a bitmap";
  planner_add_pipeline(planner, build);
}

/* Where the probing column spans a small part of the keys, as sales do of a calendar, filters that
 * leave fewer rows than that part has were likely written for it. */
static double chance_of_hit(const struct lookup *lookup) {
  const struct term *column = lookup_is_unique(lookup) ? lookup->keys->column : NULL;
  double keys = distinct_keys(lookup), kept = lookup->build.rows_out;
  double probed = column ? (double)column->high - (double)column->low + 1 : keys;
  return fmin(kept / (kept <= probed ? fmin(probed, keys) : keys), NEARLY_ALWAYS);
}

void join_table_create(struct planner *planner, struct lookup *lookup, bool rows) {
  struct nodes *nodes = planner->nodes;
  const struct pipeline *build = &lookup->build;
  lookup->table = ARENA_NEW(planner->arena, struct join_table);
  int64_t slots;
  struct node *slot = choose_slots(planner, lookup, &slots);
  struct node *key_rows = rows ? key_rows_word(planner, lookup, slot) : NULL;
  if (rows)
    store_rows(planner, lookup, slot, slots, key_rows);
  if (key_rows && build->steps.count == 0) {
    lookup->hit = node_call(nodes, "key_has_row", 0, 1, OPERANDS(key_rows, slot));
    lookup->hit->chance = chance_of_hit(lookup);
    return;
  }
  if (lookup_is_unique(lookup) && lookup->keys->uniqueness == UNIQUENESS_SEQUENCE &&
      build->steps.count == 0 && build->rows > 0) {
    lookup->hit = planner->one;
    if (!always_in_range(lookup->keys)) {
      lookup->hit = node_binary(nodes, OP_LESS, slot, node_argument(nodes, slots));
      lookup->hit->chance = NEARLY_ALWAYS;
    }
    return;
  }
  double chance = chance_of_hit(lookup);
  if (lookup->first && chance > 0.5) {
    lookup->hit = node_not(nodes, node_is_zero(nodes, lookup->first));
  } else {
    lookup->table->bits = words(planner, ARRAY_CLEARED, slots / 32 + 1);
    lookup->hit = node_bit(nodes, lookup->table->bits, slot);
  }
  lookup->hit->chance = fmax(chance, 1e-9);
  if (is_empty(build))
    lookup->hit = planner->zero;
  add_build(planner, lookup);
}

/* Whether the column's values grow or fall along the table. */
static bool is_clustered(struct planner *planner, struct source *source, int column) {
  struct chunk_summary ends[2];
  for (int i = 0; i < 2; i++)
    arena_check(planner->arena,
                source->methods->summarize(source, i ? source->part_count - 2 : 0, column, &ends[i],
                                           planner->arena->error));
  return value_compare(&ends[0].high, &ends[1].low) < 0 ||
         value_compare(&ends[1].high, &ends[0].low) < 0;
}

void join_table_bound(struct planner *planner, const struct lookup *lookup, struct pipeline *scan) {
  const struct term *column = is_dense(lookup) ? lookup->keys->column : NULL;
  if (!column || column->input != scan->input || !lookup->table->bits ||
      lookup->hit->chance > 0.5 || scan->input->source->part_count < LEAST_PARTS_TO_BOUND)
    return;
  /* A narrow key with gaps is a date or the like, of which a filter tends to pick a range. */
  bool natural = column->layout->width <= 2 && lookup->keys->uniqueness != UNIQUENESS_NONE &&
                 lookup->keys->uniqueness != UNIQUENESS_SEQUENCE;
  if (!natural && !is_clustered(planner, scan->input->source, column->column))
    return;
  lookup->table->bounds = words(planner, ARRAY_CLEARED, 2);
  struct key_range range = {lookup->table->bounds,
                            column->layout,
                            lookup->keys->first_value,
                            .filter =
                                node_in_range(planner->nodes, column->code, column->layout->width,
                                              1, 0, natural ? sqrt(lookup->hit->chance) : 1),
                            .hit = lookup->hit,
                            .keys = lookup->build.rows,
                            .share = natural ? lookup->hit->chance : 1};
  ARENA_PUSH(planner->arena, scan->key_ranges, scan->key_range_count, range);
  /* Not through steps_add_filter(), which would merge it with a range that is known already. */
  struct steps steps = {.row = scan->steps.row};
  ARENA_PUSH(planner->arena, steps.items, steps.count, (struct step){.condition = range.filter});
  for (int i = 0; i < scan->steps.count; i++)
    ARENA_PUSH(planner->arena, steps.items, steps.count, scan->steps.items[i]);
  scan->steps = steps;
}
