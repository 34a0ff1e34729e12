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

/* Rows often come in key order, and an atomic operation is dear, so a run of rows with one word
 * takes one. A branch at the end of each run would be dearer still. */
static ALWAYS_INLINE void set_slot_bits(struct workspace *workspace, uint32_t *words,
                                        const union word *slots, int count) {
  uint64_t *gathered = workspace->codes, bits = 0, word = slots[0].bits / 32;
  int run = 0;
  for (int i = 0; i < count; i++) {
    uint64_t is_same = slots[i].bits / 32 == word;
    word = slots[i].bits / 32;
    run += !is_same;
    bits = (bits & (0 - is_same)) | (uint64_t)1 << slots[i].bits % 32;
    gathered[run] = word << 32 | bits;
  }
  for (int i = 0; i <= run; i++)
    set_bits(words + (gathered[i] >> 32), (uint32_t)gathered[i]);
}

/* Likewise a run with one slot is linked before it joins the chain. */
static ALWAYS_INLINE void link_rows(struct workspace *workspace, uint32_t *heads, uint32_t *next,
                                    const union word *slots, const union word *rows, int count) {
  uint16_t *ends = workspace->places;
  int runs = 0;
  for (int i = 1; i < count; i++) {
    next[rows[i].bits] = (uint32_t)rows[i - 1].bits + 1;
    ends[runs] = (uint16_t)i;
    runs += slots[i - 1].bits != slots[i].bits;
    __builtin_prefetch(heads + slots[i].bits, 1);
  }
  ends[runs++] = (uint16_t)count;
  for (int run = 0, first = 0; run < runs; first = ends[run++])
    next[rows[first].bits] = __atomic_exchange_n(
        heads + slots[first].bits, (uint32_t)rows[ends[run] - 1].bits + 1, __ATOMIC_RELAXED);
}

VECTORISED_OPERATION(run_join_table) {
  const struct join_table *table = machine->pipeline->join_table;
  const union word *slots = INPUT(0), *rows = INPUT(1);
  if (table->bits)
    set_slot_bits(machine->workspace, machine_array(machine, table->bits), slots, count);
  uint32_t lowest_complement = machine->sink.lowest_complement, highest = machine->sink.highest;
  for (int i = 0; i < (table->bounds ? count : 0); i++) {
    uint32_t slot = (uint32_t)slots[i].bits;
    lowest_complement = ~slot > lowest_complement ? ~slot : lowest_complement;
    highest = slot > highest ? slot : highest;
  }
  machine->sink.lowest_complement = lowest_complement;
  machine->sink.highest = highest;
  uint32_t *heads = table->heads ? machine_array(machine, table->heads) : NULL;
  if (heads && table->next)
    link_rows(machine->workspace, heads, machine_array(machine, table->next), slots, rows, count);
  for (int i = 0; i < count && heads && !table->next; i++)
    __atomic_store_n(heads + slots[i].bits, (uint32_t)rows[i].bits, __ATOMIC_RELAXED);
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
