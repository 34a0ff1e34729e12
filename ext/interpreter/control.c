/* The instructions that make new vectors of rows: filters, loops and searches. */
#include "interpreter/flags.h"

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

/* The place of set bit `n` is the number of the byte's ends that have no more than `n`. */
#define ENDS(byte, n, bits) (__builtin_popcount((byte) & ((1 << (bits)) - 1)) <= (n))
#define NTH(b, n)                                                                                  \
  ENDS(b, n, 1) + ENDS(b, n, 2) + ENDS(b, n, 3) + ENDS(b, n, 4) + ENDS(b, n, 5) + ENDS(b, n, 6) +  \
      ENDS(b, n, 7)
#define LIST(b)                                                                                    \
  { NTH(b, 0), NTH(b, 1), NTH(b, 2), NTH(b, 3), NTH(b, 4), NTH(b, 5), NTH(b, 6), NTH(b, 7) }
#define LISTS_4(b) LIST(b), LIST((b) + 1), LIST((b) + 2), LIST((b) + 3)
#define LISTS_16(b) LISTS_4(b), LISTS_4((b) + 4), LISTS_4((b) + 8), LISTS_4((b) + 12)
#define LISTS_64(b) LISTS_16(b), LISTS_16((b) + 16), LISTS_16((b) + 32), LISTS_16((b) + 48)

const uint32_t flag_lists[256][8] = {LISTS_64(0), LISTS_64(64), LISTS_64(128), LISTS_64(192)};

/* Flags become bits by a multiplication. There are zeros up to a multiple of FLAG_ROWS. */
static inline __attribute__((always_inline)) int list_flagged(const union word *restrict flags,
                                                              int count, union word *map) {
  union word *end = map;
  for (int start = 0; start < count; start += FLAG_ROWS) {
    uint64_t bits = 0;
#pragma GCC unroll 8
    for (int part = 0; part < 8; part++)
      bits |= (flags[start / 8 + part].bits * 0x0102040810204080 >> 56) << (8 * part);
    end = list_bits(bits, start, end);
  }
  return (int)(end - map);
}

VECTORISED_OPERATION(run_filter) {
  const union word *restrict condition = INPUT(0);
  union word words[(MOST_VECTOR_ROWS + FLAG_ROWS) / sizeof(union word)];
  uint8_t *flags = (uint8_t *)words;
  for (int i = 0; i < count; i++)
    flags[i] = condition[i].bits != 0;
  memset(flags + count, 0, FLAG_ROWS);
  return list_flagged(words, count, OUTPUT);
}

#define FLAG_RANGE(type)                                                                           \
  for (int i = 0; i < count; i++)                                                                  \
    flags[i] &= ((type)(((const type *)codes)[row + i] - (type)first) < (type)span) ^ negated;     \
  return count

/* The output holds a byte for each row. Its input is the same register, or none in the first. */
VECTORISED_OPERATION(run_flag_range) {
  const uint8_t negated = at->node->op == OP_NOT;
  const struct node *range = negated ? at->node->operands[0] : at->node;
  const struct array *array = range->operands[0]->array;
  uint8_t *restrict flags = (uint8_t *)OUTPUT;
  const void *restrict codes = machine_array(machine, array);
  uint64_t first = range->operands[1]->bits, span = range->operands[2]->bits;
  int64_t row = machine->first;
  if (!at->in[0]) {
    memset(flags, 1, (size_t)count);
    memset(flags + count, 0, FLAG_ROWS);
  }
  switch (array->width) {
  case 1:
    FLAG_RANGE(uint8_t);
  case 2:
    FLAG_RANGE(uint16_t);
  case 4:
    FLAG_RANGE(uint32_t);
  default:
    FLAG_RANGE(uint64_t);
  }
}

VECTORISED_OPERATION(run_list_flagged) {
  return list_flagged(INPUT(0), count, OUTPUT);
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
