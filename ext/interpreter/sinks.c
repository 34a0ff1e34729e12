/* The sinks that fill a join table and that give rows. The table and the protocol for rows are
 * those of kernels/sink/. */
#include "interpreter/machine_state.h"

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

void join_table_end(struct machine *machine) {
  const struct sink_state *sink = &machine->sink;
  if (!sink->lowest_complement)
    return;
  uint32_t *bounds = machine_array(machine, machine->pipeline->join_table->bounds);
  RAISE(bounds, sink->lowest_complement);
  RAISE(bounds + 1, sink->highest);
}

/* Counts the rows, and lets them go on if any falls in the window. */
OPERATION(run_take_places) {
  (void)at;
  struct sink_state *sink = &machine->sink;
  int64_t first = sink->place - sink->window_start;
  sink->place += count;
  return first < sink->window_rows && first + count > 0 ? count : 0;
}

OPERATION(run_write_rows) {
  const struct sink_state *sink = &machine->sink;
  int64_t first = sink->place - count - sink->window_start;
  int64_t end = first + count < sink->window_rows ? count : sink->window_rows - first;
  uint64_t *window = sink->window;
  for (int word = 0; word < at->in_count; word++) {
    const union word *values = INPUT(word);
    for (int64_t i = first < 0 ? -first : 0; i < end; i++)
      window[(first + i) * at->in_count + word] = values[i].bits;
  }
  return 0;
}
