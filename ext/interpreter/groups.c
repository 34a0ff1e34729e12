/* The sink that fills a group table, on the built-in device.
 *
 * Atomic operations would cost more than all else that a row needs. So each thread gathers its rows
 * in cells of its own, which stay in its cache, and merges those when they run out: region by
 * region of the table, each under a lock. A lone thread adds to a dense table directly. */
#include "interpreter/machine_state.h"
#include "stats/kernel_library.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
  MOST_WHOLE_WORDS = 1 << 18, /* of a table that a thread copies cell for cell */
  OWN_WORDS = 1 << 15,
  LEAST_SLOTS_A_CELL = 2,
  LOOK_AHEAD = 16,
  BUNDLE = 4,
  COPIES = 4,
  MOST_COPIED_CELLS = 64
};

static bool is_void(const struct machine *machine) {
  return __atomic_load_n(&machine->launch->header->full_group_table, __ATOMIC_RELAXED);
}

/* What cell_claim() does, for the holder of the region's lock. NULL if the table is full. */
static inline uint64_t *claim(uint64_t *cells, int capacity, size_t cell_words, uint32_t home,
                              const uint64_t *key, int key_words) {
  for (uint probe = 0; probe < MOST_PROBES; probe++) {
    uint64_t *cell = cells + cell_probed(home, probe, capacity) * cell_words;
    bool is_empty = cell[0] == 0, matches = true;
    for (int word = 0; word < key_words; word++)
      matches &= cell[word] == key[word];
    if (is_empty || matches)
      return cell;
  }
  return NULL;
}

/* Lists the thread's cells by their regions, and sets where each region's end. */
static void order_by_region(struct own_cells *own, int shift, uint32_t *ends) {
  for (uint32_t i = 0; i < own->count; i++)
    ends[(own->homes[i] >> shift) + 1]++;
  for (int region = 1; region < TABLE_REGIONS; region++)
    ends[region] += ends[region - 1];
  for (uint32_t i = 0; i < own->count; i++)
    own->order[ends[own->homes[i] >> shift]++] = i;
}

static ALWAYS_INLINE bool merge_cells(struct machine *machine, uint32_t first, uint32_t end,
                                      int key_words) {
  const struct group_table *table = machine->pipeline->group_table;
  const struct own_cells own = machine->sink.own;
  uint64_t *cells = machine_array(machine, table->cells);
  const int capacity = (int)table->capacity->bits, count = table->accumulator_count;
  const size_t words = (size_t)key_words + (size_t)count;
  for (uint32_t i = first; i < end; i++) {
    if (i + LOOK_AHEAD < own.count) {
      __builtin_prefetch(own.cells + own.order[i + LOOK_AHEAD] * words);
      const uint64_t *later = cells + own.homes[own.order[i + LOOK_AHEAD]] * words;
      __builtin_prefetch(later, 1);
      __builtin_prefetch(later + words + key_words - 1, 1);
    }
    const uint32_t home = own.homes[own.order[i]];
    const uint64_t *from = own.cells + own.order[i] * words;
    uint64_t *to =
        key_words ? claim(cells, capacity, words, home, from, key_words) : cells + home * words;
    if (!to)
      return false;
    for (int word = 0; word < key_words; word++)
      *to++ = *from++;
    for (int word = 0; word < count; word++)
      to[word] = table->accumulators[word].combine == COMBINE_ADD ? to[word] + from[word]
                 : from[word] > to[word]                          ? from[word]
                                                                  : to[word];
  }
  return true;
}

/* A full table makes the run void. */
static void merge_region(struct machine *machine, int region, uint32_t first, uint32_t end) {
  const struct group_table *table = machine->pipeline->group_table;
  int key_words = group_table_key_words(table);
  while (atomic_exchange_explicit(&machine->locks[region], true, memory_order_acquire))
    sched_yield();
  bool fits = key_words == 0   ? merge_cells(machine, first, end, 0)
              : key_words == 1 ? merge_cells(machine, first, end, 1)
              : key_words == 2 ? merge_cells(machine, first, end, 2)
                               : merge_cells(machine, first, end, key_words);
  atomic_store_explicit(&machine->locks[region], false, memory_order_release);
  if (!fits)
    __sync_bool_compare_and_swap(&machine->launch->header->full_group_table, 0,
                                 (uint)table->number->bits);
}

/* From a cell's number to its region's. */
static int region_shift(const struct machine *machine) {
  uint64_t last_cell = machine->pipeline->group_table->capacity->bits - 1;
  int shift = CELL_BLOCK_BITS;
  while (last_cell >> shift >= TABLE_REGIONS)
    shift++;
  return shift;
}

/* Threads start at different regions, so that they seldom wait for each other. */
static void merge(struct machine *machine) {
  struct own_cells *own = &machine->sink.own;
  int shift = region_shift(machine);
  uint32_t ends[TABLE_REGIONS + 1] = {0};
  order_by_region(own, shift, ends);
  for (int i = 0; i < TABLE_REGIONS && !is_void(machine); i++) {
    int region = (i + machine->item * TABLE_REGIONS / machine->launch->items) % TABLE_REGIONS;
    uint32_t first = region > 0 ? ends[region - 1] : 0;
    if (first < ends[region])
      merge_region(machine, region, first, ends[region]);
  }
}

static void start_afresh(struct own_cells *own, size_t cell_words) {
  memset(own->cells, 0, own->count * cell_words * sizeof *own->cells);
  memset(own->slots, 0, sizeof *own->slots << own->slot_bits);
  own->count = 0;
}

static ALWAYS_INLINE void find_homes(struct machine *machine, const struct instruction *at,
                                     int count, int key_words) {
  const union word *leading[] = {INPUT(0), INPUT(key_words > 1)};
  uint32_t last_cell = (uint32_t)machine->pipeline->group_table->capacity->bits - 1;
  union word *homes = OUTPUT;
  ulong few[2], *key = key_words <= 2 ? few : machine->key;
  for (int i = 0; i < count; i++) {
    for (int word = 0; word < key_words; word++)
      key[word] = (word < 2 ? leading[word] : INPUT(word))[i].bits;
    homes[i].bits = cell_home(key, key_words) & last_cell;
  }
}

/* Gives each row one of the thread's cells. */
static ALWAYS_INLINE void find_own(struct machine *machine, const struct instruction *at, int count,
                                   int key_words) {
  struct own_cells own = machine->sink.own;
  const size_t words = (size_t)group_table_cell_words(machine->pipeline->group_table);
  const union word *homes = key_words ? OUTPUT : INPUT(0);
  const union word *leading[] = {INPUT(0), INPUT(key_words > 1)};
  union word *places = OUTPUT;
  if (key_words)
    find_homes(machine, at, count, key_words);
  for (int i = 0; i < count; i++) {
    const uint32_t home = (uint32_t)homes[i].bits;
    uint64_t *key = own.cells + own.count * words; /* the next free cell's */
    for (int word = 0; word < key_words; word++)
      key[word] = key_stored((word < 2 ? leading[word] : INPUT(word))[i].bits);
    uint32_t slot = home * 0x9E3779B1U >> (32 - own.slot_bits), link;
    for (; (link = own.slots[slot]); slot = (slot + 1) & ((1U << own.slot_bits) - 1)) {
      bool matches = key_words || own.homes[link - 1] == home;
      for (int word = 0; word < key_words; word++)
        matches &= own.cells[(link - 1) * words + word] == key[word];
      if (matches)
        break;
    }
    if (!link) {
      own.homes[own.count] = home;
      own.slots[slot] = link = ++own.count;
    }
    places[i].bits = link - 1;
  }
  machine->sink.own.count = own.count;
}

static void place_rows(struct machine *machine, const struct instruction *at, int count) {
  const struct group_table *table = machine->pipeline->group_table;
  struct own_cells *own = &machine->sink.own;
  if (own->count + (uint32_t)count > own->room) {
    merge(machine);
    start_afresh(own, (size_t)group_table_cell_words(table));
  }
  if (!table->hashed)
    find_own(machine, at, count, 0);
  else if (table->key_count == 1)
    find_own(machine, at, count, 1);
  else if (table->key_count == 2)
    find_own(machine, at, count, 2);
  else
    find_own(machine, at, count, table->key_count);
}

/* Few processors can find the greatest of 64-bit words side by side. */
static VECTORISED uint32_t greatest_half(const union word *values, int count) {
  typedef uint32_t __attribute__((may_alias)) half;
  uint32_t greatest = 0;
  for (int i = 0; i < 2 * count; i++)
    greatest = ((const half *)values)[i] > greatest ? ((const half *)values)[i] : greatest;
  return greatest;
}

static VECTORISED void reduce(uint64_t *target, struct accumulator accumulator,
                              const union word *values, int count) {
  uint64_t total = *target;
  const struct node *value = accumulator.value;
  if (accumulator.combine == COMBINE_ADD && node_is(value, 1)) {
    total += (uint64_t)count;
  } else if (accumulator.combine == COMBINE_ADD) {
    for (int i = 0; i < count; i++)
      total += values[i].bits;
  } else if (value->type == MACHINE_INT && value->low >= 0) {
    uint64_t greatest = greatest_half(values, count);
    total = greatest > total ? greatest : total;
  } else {
    for (int i = 0; i < count; i++)
      total = values[i].bits > total ? values[i].bits : total;
  }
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

static ALWAYS_INLINE void step_bundle(struct bundle bundle, enum combine combine, size_t stride,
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

static VECTORISED uint64_t differing_bits(const union word *values, int count) {
  uint64_t bits = 0;
  for (int i = 0; i < count; i++)
    bits |= values[i].bits ^ values[0].bits;
  return bits;
}

/* Where a table is in the order of its key, a vector seldom leaves one region of a dense table.
 * False unless it has gone there directly. */
static bool add_to_one_region(struct machine *machine, const struct instruction *at, int count) {
  const struct group_table *table = machine->pipeline->group_table;
  const union word *cells = INPUT(0);
  int shift = region_shift(machine);
  if (table->hashed || (cells[0].bits ^ cells[count - 1].bits) >> shift ||
      differing_bits(cells, count) >> shift)
    return false;
  atomic_bool *lock = &machine->locks[cells[0].bits >> shift];
  if (atomic_exchange_explicit(lock, true, memory_order_acquire))
    return false;
  accumulate(machine, at, machine_array(machine, table->cells),
             (size_t)group_table_cell_words(table), cells, count);
  atomic_store_explicit(lock, false, memory_order_release);
  return true;
}

static VECTORISED void choose_copies(union word *restrict places, const union word *restrict cells,
                                     int count) {
  for (int64_t i = 0; i < count; i++)
    places[i].integer = cells[i].integer * COPIES + (i & (COPIES - 1));
}

OPERATION(run_group_table) {
  const struct group_table *table = machine->pipeline->group_table;
  const struct own_cells *own = &machine->sink.own;
  uint64_t *targets = own->cells ? own->cells : machine_array(machine, table->cells);
  if (is_void(machine) || (own->slots && add_to_one_region(machine, at, count)))
    return 0;
  if (own->cells && own->slots)
    place_rows(machine, at, count);
  if (own->has_copies)
    choose_copies(OUTPUT, INPUT(0), count);
  if (group_table_has_one_cell(table) && !own->slots)
    for (int word = 0; word < table->accumulator_count; word++)
      reduce(targets + word, table->accumulators[word], INPUT(table->key_count + word), count);
  else
    accumulate(machine, at, targets + group_table_key_words(table),
               (size_t)group_table_cell_words(table),
               own->slots || own->has_copies ? OUTPUT : INPUT(0), count);
  return 0;
}

/* A small dense table is copied cell for cell, if that costs less than the rows do. */
bool groups_begin(struct machine *machine, int64_t rows) {
  const struct group_table *table = machine->pipeline->group_table;
  struct own_cells *own = &machine->sink.own;
  size_t words = (size_t)group_table_cell_words(table), room = table->capacity->bits;
  own->has_copies = !table->hashed && !group_table_has_one_cell(table) &&
                    room <= MOST_COPIED_CELLS && room * COPIES <= (size_t)rows;
  if (own->has_copies)
    room *= COPIES;
  else if (!table->hashed && machine->launch->items == 1)
    return true;
  bool is_whole = !table->hashed && room * words <= MOST_WHOLE_WORDS && room <= (size_t)rows + 1;
  if (!is_whole) {
    room = (room * words <= MOST_WHOLE_WORDS ? room : OWN_WORDS / words);
    room = (room < (size_t)rows ? room : (size_t)rows) + (size_t)machine->room;
    own->slot_bits = 64 - __builtin_clzll(room * LEAST_SLOTS_A_CELL);
    own->slots = calloc((size_t)1 << own->slot_bits, sizeof *own->slots);
  }
  own->room = (uint32_t)room;
  own->cells = calloc(room * words, sizeof *own->cells);
  own->homes = malloc(2 * room * sizeof *own->homes);
  own->order = own->homes ? own->homes + room : NULL;
  return own->cells && own->homes && (is_whole || own->slots);
}

/* Moves the cells that have rows to the front of a whole copy. */
static void drop_empty(struct own_cells *own, size_t words) {
  for (uint32_t cell = 0; cell < own->room; cell++) {
    if (!own->cells[cell * words])
      continue;
    for (size_t word = 0; word < words; word++)
      own->cells[own->count * words + word] = own->cells[cell * words + word];
    own->homes[own->count++] = own->has_copies ? cell / COPIES : cell;
  }
}

void groups_end(struct machine *machine) {
  struct own_cells *own = &machine->sink.own;
  if (own->cells && own->homes && !own->slots)
    drop_empty(own, (size_t)group_table_cell_words(machine->pipeline->group_table));
  if (own->cells && own->homes && own->count > 0)
    merge(machine);
  free(own->cells);
  free(own->homes);
  free(own->slots);
}
