/* The instructions that make new vectors of rows: filters, loops and searches. */
#include "interpreter/machine_state.h"

#include <string.h>

VECTORISED_OPERATION(run_scanned_rows) {
  union word *restrict out = OUTPUT;
  int64_t first = machine->first;
  for (int i = 0; i < count; i++)
    out[i].integer = first + i;
  return count;
}

VECTORISED_OPERATION(run_mapped_rows) {
  union word *restrict out = OUTPUT;
  const union word *restrict map = INPUT(0);
  int64_t first = machine->first;
  for (int i = 0; i < count; i++)
    out[i].integer = first + map[i].integer;
  return count;
}

OPERATION(run_fetch) {
  union word *restrict out = OUTPUT;
  const union word *restrict values = INPUT(0), *restrict map = INPUT(1);
  for (int i = 0; i < count; i++)
    out[i] = values[map[i].bits];
  return count;
}

#define BITS_4(n) 1UL << (n), 2UL << (n), 4UL << (n), 8UL << (n)
#define BITS_16(n) BITS_4(n), BITS_4((n) + 4), BITS_4((n) + 8), BITS_4((n) + 12)

/* A register's room is a multiple of FLAG_ROWS. */
VECTORISED_OPERATION(run_filter) {
  static const uint64_t bits[FLAG_ROWS] = {BITS_16(0), BITS_16(16), BITS_16(32), BITS_16(48)};
  const union word *condition = INPUT(0);
  uint64_t flags[MOST_VECTOR_ROWS / FLAG_ROWS];
  for (int word = 0; word < flag_words(count); word++, condition += FLAG_ROWS) {
    uint64_t zeros = 0;
    for (int i = 0; i < FLAG_ROWS; i++)
      zeros |= bits[i] & (0 - (uint64_t)(condition[i].bits == 0));
    flags[word] = ~zeros;
  }
  flags_trim(flags, count);
  int left = flags_count(flags, count);
  flags_list(flags, count, left, machine->workspace->places);
  map_of_list(OUTPUT, machine->workspace->places, left);
  return left;
}

struct chains {
  const uint32_t *next;
  bool left; /* each ends with one more round, for link 0 */
  union word *map, *row, *present;
};

static struct chains chains_of(struct machine *machine, const struct instruction *at, int count) {
  bool left = at->step->present;
  if (left)
    memset(machine_register(machine, at->out + LOOP_MATCHED), 0, sizeof(union word) * count);
  return (struct chains){machine_array(machine, at->step->next), left,
                         machine_register(machine, at->out + LOOP_MAP),
                         machine_register(machine, at->out + LOOP_ROW),
                         machine_register(machine, at->out + LOOP_PRESENT)};
}

/* False if the chain has ended. */
static inline bool take_link(const struct chains *chains, int place, int64_t origin, int64_t link) {
  chains->map[place].integer = origin;
  chains->present[place].integer = link != 0;
  chains->row[place].integer = link - (link != 0);
  return link >= !chains->left;
}

static inline int64_t link_after(const struct chains *chains, int place) {
  return chains->present[place].bits ? (int64_t)chains->next[chains->row[place].integer] : -1;
}

/* Follows each row's chain to its end, so that the rows keep their order. */
OPERATION(run_loop) {
  const struct chains chains = chains_of(machine, at, count);
  const union word *first = INPUT(0);
  int taken = 0, room = machine->room;
  for (int i = 0; i < count; i++)
    for (int64_t link = first[i].integer; take_link(&chains, taken, i, link);) {
      link = link_after(&chains, taken);
      if (++taken < room)
        continue;
      if (!machine_may_step(machine, taken))
        return 0;
      machine_run(machine, at + 1, taken);
      taken = 0;
    }
  if (machine_may_step(machine, taken))
    machine_run(machine, at + 1, taken);
  return 0;
}

/* The same for a sink that takes rows in any order. Each row of the vector adds its successor, so
 * the loads of many chains overlap. */
OPERATION(run_unordered_loop) {
  const struct chains chains = chains_of(machine, at, count);
  const union word *first = INPUT(0);
  const int room = machine->room;
  int taken = 0;
  for (int i = 0; i < count; i++)
    taken += take_link(&chains, taken, i, first[i].integer);
  while (taken > 0) {
    int followed = 0;
    for (; followed < taken && taken < room; followed++)
      taken +=
          take_link(&chains, taken, chains.map[followed].integer, link_after(&chains, followed));
    if (!machine_may_step(machine, taken))
      return 0;
    machine_run(machine, at + 1, taken);
    int end = taken;
    for (taken = 0; followed < end; followed++)
      taken +=
          take_link(&chains, taken, chains.map[followed].integer, link_after(&chains, followed));
  }
  return 0;
}

/* The row of the search's own vector that a later one came from. Register 0 stands for no map. */
static inline int64_t searcher(const struct machine *machine, int map, int64_t row) {
  return map ? machine_register(machine, map)[row].integer : row;
}

/* Takes one link of every chain at a time, so that each ends as soon as its row has found one. */
OPERATION(run_search_loop) {
  const struct chains chains = chains_of(machine, at, count);
  const union word *first = INPUT(0), *found = INPUT(1);
  int open = 0;
  for (int i = 0; i < count; i++)
    open += take_link(&chains, open, i, first[i].integer);
  while (open > 0 && machine_may_step(machine, open)) {
    machine_run(machine, at + 1, open);
    int before = open;
    open = 0;
    for (int i = 0; i < before; i++) {
      int64_t origin = chains.map[i].integer;
      if (!found[searcher(machine, at->in[2], origin)].bits)
        open += take_link(&chains, open, origin, link_after(&chains, i));
    }
  }
  return 0;
}

/* Keeps the rows that meet a LEFT JOIN's condition, and a chain's last round if none did. */
OPERATION(run_left_filter) {
  union word *map = OUTPUT, *matched = machine_register(machine, at->in[1] + LOOP_MATCHED);
  const union word *condition = INPUT(0);
  const union word *origin = machine_register(machine, at->in[1] + LOOP_MAP);
  const union word *present = machine_register(machine, at->in[1] + LOOP_PRESENT);
  int kept = 0;
  for (int i = 0; i < count; i++) {
    union word *has_match = &matched[origin[i].integer];
    bool keeps = present[i].bits ? condition[i].bits != 0 : !has_match->bits;
    has_match->bits |= keeps;
    map[kept].integer = i;
    kept += keeps;
  }
  return kept;
}

OPERATION(run_search) {
  memset(OUTPUT, 0, sizeof(union word) * count);
  machine_run(machine, at->body, count);
  return machine_may_go_on(machine, 0) ? count : 0;
}

OPERATION(run_found) {
  union word *found = OUTPUT;
  for (int i = 0; i < count; i++)
    found[searcher(machine, at->in[0], i)].bits = 1;
  return 0;
}

OPERATION(run_fold) {
  union word *results = OUTPUT;
  const union word *values = INPUT(1);
  for (int i = 0; i < count; i++) {
    uint64_t *result = &results[searcher(machine, at->in[0], i)].bits, value = values[i].bits;
    *result = at->node->bits == COMBINE_ADD ? *result + value : value > *result ? value : *result;
  }
  return 0;
}
