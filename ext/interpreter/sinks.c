/* What ends a pipeline. The tables and the protocol for rows are those of kernels/sink/. */
#include "interpreter/machine_state.h"
#include "stats/kernel_library.h"

#include <sched.h>
#include <stdlib.h>

enum {
  MOST_PRIVATE_WORDS = 1 << 18,
  TAG_BITS = 11,
  BUNDLE = 4
};

#define RAISE(target, value)                                                                       \
  for (__auto_type seen = __atomic_load_n(target, __ATOMIC_RELAXED);                               \
       seen < (value) && !__atomic_compare_exchange_n(target, &seen, value, true,                  \
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED);)        \
  continue

static void set_bits(uint32_t *word, uint32_t bits) {
  if (bits & ~__atomic_load_n(word, __ATOMIC_RELAXED))
    __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}

/* Rows often come in key order, so bits gather until the word changes. */
static void set_slot_bits(uint32_t *words, const union word *slots, int count) {
  uint32_t word = (uint32_t)slots[0].bits / 32, bits = 0;
  for (int i = 0; i < count; i++) {
    uint32_t slot = (uint32_t)slots[i].bits;
    if (slot / 32 != word) {
      set_bits(words + word, bits);
      word = slot / 32;
      bits = 0;
    }
    bits |= 1U << slot % 32;
  }
  set_bits(words + word, bits);
}

OPERATION(run_join_table) {
  const struct join_table *table = machine->pipeline->join_table;
  struct sink_state *sink = &machine->sink;
  const union word *slots = INPUT(0), *rows = INPUT(1);
  if (table->bits)
    set_slot_bits(machine_array(machine, table->bits), slots, count);
  for (int i = 0; i < count && table->bounds; i++) {
    uint32_t slot = (uint32_t)slots[i].bits;
    sink->lowest_complement = ~slot > sink->lowest_complement ? ~slot : sink->lowest_complement;
    sink->highest = slot > sink->highest ? slot : sink->highest;
  }
  uint32_t *heads = table->heads ? machine_array(machine, table->heads) : NULL;
  uint32_t *next = table->next ? machine_array(machine, table->next) : NULL;
  for (int i = 0; i < count && heads; i++) {
    uint32_t *head = heads + slots[i].bits, row = (uint32_t)rows[i].bits;
    if (next)
      next[row] = __atomic_exchange_n(head, row + 1, __ATOMIC_RELAXED);
    else
      __atomic_store_n(head, row, __ATOMIC_RELAXED);
  }
  return 0;
}

static uint64_t *accumulators_of(const struct machine *machine, size_t cell) {
  const struct group_table *table = machine->pipeline->group_table;
  uint64_t *cells = machine_array(machine, table->cells);
  return cells + cell * (size_t)group_table_cell_words(table) + group_table_key_words(table);
}

/* Merges a slot into the table, which other threads share, and clears it. A cell's count of rows
 * serves as its lock, which spares the other words an atomic operation each. */
static void flush_slot(struct machine *machine, size_t slot, size_t cell) {
  const struct group_table *table = machine->pipeline->group_table;
  const uint64_t locked = (uint64_t)1 << 63;
  uint64_t *from = machine->sink.slots + slot * (size_t)table->accumulator_count;
  uint64_t *to = accumulators_of(machine, cell), rows;
  if (!from[0])
    return;
  while ((rows = __atomic_exchange_n(to, locked, __ATOMIC_ACQUIRE)) == locked)
    sched_yield();
  for (int word = 1; word < table->accumulator_count; from[word++] = 0)
    if (table->accumulators[word].combine == COMBINE_ADD)
      to[word] += from[word];
    else if (from[word] > to[word])
      to[word] = from[word];
  __atomic_store_n(to, rows + from[0], __ATOMIC_RELEASE);
  from[0] = 0;
}

static void read_key(const struct machine *machine, const struct instruction *at, int row) {
  for (int word = 0; word < machine->pipeline->group_table->key_count; word++)
    machine->key[word] = INPUT(word)[row].bits;
}

/* Sets each row's cell, and returns how many got one. A full table makes the run void. */
static int claim_cells(struct machine *machine, const struct instruction *at, int count) {
  const struct group_table *table = machine->pipeline->group_table;
  ulong *cells = machine_array(machine, table->cells), *key = machine->key;
  uint *full = &machine->launch->header->full_group_table;
  int capacity = (int)table->capacity->bits, words = group_table_cell_words(table);
  for (int i = 0; i < count && (size_t)capacity * words > MOST_PRIVATE_WORDS; i++) {
    read_key(machine, at, i);
    __builtin_prefetch(cells + (size_t)(cell_home(key, table->key_count) & (capacity - 1)) * words);
  }
  union word *out = OUTPUT;
  for (int i = 0; i < count; i++) {
    read_key(machine, at, i);
    out[i].integer = cell_claim(cells, capacity, words, key, table->key_count, full);
    if (out[i].integer < 0) {
      __sync_bool_compare_and_swap(full, 0, (uint)table->number->bits);
      return i;
    }
  }
  return count;
}

static VECTORISED void reduce(uint64_t *target, enum combine combine, const union word *values,
                              int count) {
  uint64_t total = *target;
  if (combine == COMBINE_ADD)
    for (int i = 0; i < count; i++)
      total += values[i].bits;
  else
    for (int i = 0; i < count; i++)
      total = values[i].bits > total ? values[i].bits : total;
  *target = total;
}

/* Some accumulators of one kind. Neighbouring rows often have one cell, and each step then waits
 * for the one before, so several accumulators go together. */
struct bundle {
  int count;
  uint64_t *columns[BUNDLE];
  const union word *values[BUNDLE];
};

#define STEP_BUNDLE(size)                                                                          \
  for (int i = 0; i < rows; i++) {                                                                 \
    size_t place = places[i].bits * stride;                                                        \
    _Pragma("GCC unroll 4") for (int n = 0; n < (size); n++) {                                     \
      uint64_t *target = bundle.columns[n] + place, value = bundle.values[n][i].bits;              \
      *target = combine == COMBINE_ADD ? *target + value : value > *target ? value : *target;      \
    }                                                                                              \
  }

static inline __attribute__((always_inline)) void step_bundle(struct bundle bundle,
                                                              enum combine combine, size_t stride,
                                                              const union word *places, int rows) {
  if (bundle.count == 1)
    STEP_BUNDLE(1)
  else if (bundle.count == 2)
    STEP_BUNDLE(2)
  else if (bundle.count == 3)
    STEP_BUNDLE(3)
  else if (bundle.count == BUNDLE)
    STEP_BUNDLE(BUNDLE)
}

/* Adds the rows to `targets`. Row i goes to the `stride` words at `places[i]`. */
static void accumulate(const struct machine *machine, const struct instruction *at,
                       uint64_t *targets, size_t stride, const union word *places, int count) {
  const struct group_table *table = machine->pipeline->group_table;
  for (int maxima = 0; maxima < 2; maxima++)
    for (int word = 0; word < table->accumulator_count;) {
      struct bundle bundle = {0};
      for (; word < table->accumulator_count && bundle.count < BUNDLE; word++)
        if ((table->accumulators[word].combine == COMBINE_MAX) == maxima) {
          bundle.columns[bundle.count] = targets + word;
          bundle.values[bundle.count++] = INPUT(table->key_count + word);
        }
      if (maxima)
        step_bundle(bundle, COMBINE_MAX, stride, places, count);
      else
        step_bundle(bundle, COMBINE_ADD, stride, places, count);
    }
}

/* A cell that is in its slot gathers there. Any other takes the slot over, and so rows go one by
 * one.
 */
static void accumulate_tagged(struct machine *machine, const struct instruction *at,
                              const union word *cells, int count) {
  const struct group_table *table = machine->pipeline->group_table;
  struct sink_state *sink = &machine->sink;
  for (int i = 0; i < count; i++)
    __builtin_prefetch(accumulators_of(machine, cells[i].bits));
  for (int i = 0; i < count; i++) {
    uint32_t cell = (uint32_t)cells[i].bits, slot = cell * 0x9E3779B1U >> (32 - TAG_BITS);
    if (sink->tags[slot] != cell + 1 && sink->tags[slot])
      flush_slot(machine, slot, sink->tags[slot] - 1);
    sink->tags[slot] = cell + 1;
    uint64_t *words = sink->slots + (size_t)slot * (size_t)table->accumulator_count;
    for (int word = 0; word < table->accumulator_count; word++) {
      uint64_t value = INPUT(table->key_count + word)[i].bits;
      if (table->accumulators[word].combine == COMBINE_ADD)
        words[word] += value;
      else if (value > words[word])
        words[word] = value;
    }
  }
}

OPERATION(run_group_table) {
  const struct group_table *table = machine->pipeline->group_table;
  const struct sink_state *sink = &machine->sink;
  if (table->hashed)
    count = claim_cells(machine, at, count);
  const union word *cells = table->hashed ? OUTPUT : INPUT(0);
  uint64_t *targets = sink->slots ? sink->slots : accumulators_of(machine, 0);
  if (sink->slots && sink->tags)
    accumulate_tagged(machine, at, cells, count);
  else if (!table->hashed && node_is(table->keys[0], 0))
    for (int word = 0; word < table->accumulator_count; word++)
      reduce(targets + word, table->accumulators[word].combine, INPUT(table->key_count + word),
             count);
  else
    accumulate(machine, at, targets,
               (size_t)(sink->slots ? table->accumulator_count : group_table_cell_words(table)),
               cells, count);
  return 0;
}

/* Counts the rows, and lets them go on if any falls in the window. */
OPERATION(run_take_places) {
  (void)at;
  const struct interpretation *launch = machine->launch;
  int64_t first = machine->sink.place - launch->window_start;
  machine->sink.place += count;
  return first < launch->window_rows && first + count > 0 && launch->window_rows > 0 ? count : 0;
}

OPERATION(run_write_rows) {
  const struct interpretation *launch = machine->launch;
  int64_t first = machine->sink.place - count - launch->window_start;
  int64_t end = first + count < launch->window_rows ? count : launch->window_rows - first;
  uint64_t *window = launch->window;
  for (int word = 0; word < at->in_count; word++) {
    const union word *values = INPUT(word);
    for (int64_t i = first < 0 ? -first : 0; i < end; i++)
      window[(first + i) * at->in_count + word] = values[i].bits;
  }
  return 0;
}

/* A lone thread adds to the table itself. Others gather every cell, if that costs less than their
 * rows do, or else the latest ones. */
bool sink_begin(struct machine *machine, int64_t rows) {
  const struct group_table *table = machine->pipeline->group_table;
  struct sink_state *sink = &machine->sink;
  if (machine->pipeline->sink != SINK_GROUP_TABLE || machine->launch->items == 1)
    return true;
  size_t words = (size_t)table->accumulator_count, capacity = table->capacity->bits;
  bool tagged = capacity * words > MOST_PRIVATE_WORDS || capacity > (size_t)rows + 1;
  size_t count = tagged ? 1 << TAG_BITS : capacity;
  sink->slots = calloc(count * words, sizeof *sink->slots);
  sink->tags = tagged ? calloc(count, sizeof *sink->tags) : NULL;
  sink->slot_count = sink->slots && (sink->tags || !tagged) ? count : 0;
  return sink->slot_count > 0;
}

void sink_end(struct machine *machine) {
  struct sink_state *sink = &machine->sink;
  for (size_t slot = 0; slot < sink->slot_count; slot++)
    if (!sink->tags || sink->tags[slot])
      flush_slot(machine, slot, sink->tags ? sink->tags[slot] - 1 : slot);
  free(sink->slots);
  free(sink->tags);
  if (!sink->lowest_complement)
    return;
  uint32_t *bounds = machine_array(machine, machine->pipeline->join_table->bounds);
  RAISE(bounds, sink->lowest_complement);
  RAISE(bounds + 1, sink->highest);
}
