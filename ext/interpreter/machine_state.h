/* The machine that runs instructions on one thread of the built-in device.
 *
 * A register holds one node's values for a vector of rows. A filter or a loop makes a new vector,
 * with a map that tells for each of its rows which row of the one before it came from. A value from
 * an earlier vector is fetched through the maps when it is first needed. */
#ifndef SIEVE_INTERPRETER_MACHINE_STATE_H
#define SIEVE_INTERPRETER_MACHINE_STATE_H

#include "base/vectorised.h"
#include "interpreter/bytecode.h"
#include "interpreter/sift.h"

#include <stdatomic.h>

enum {
  MOST_VECTOR_ROWS = 1024,
  REGISTER_GAP = 8, /* words, so that registers do not all meet in the same sets of a cache */
  TABLE_REGIONS = 256
};

union word {
  int64_t integer;
  uint64_t bits;
  double real;
  const void *address;
};

enum loop_out {
  LOOP_MAP,
  LOOP_ROW,
  LOOP_PRESENT,
  LOOP_MATCHED, /* this one is for the rows that entered the loop */
  LOOP_REGISTERS
};

/* An array's item plus an offset, or `limit` if that is less as an unsigned number. The input holds
 * the items' places. Without one they are the scan's rows. */
struct load {
  const struct array *array;
  uint64_t offset, limit;
  bool is_scanned; /* the places count from the scan's first row */
  bool ascends;    /* and none repeats */
};

/* Where one thread's groups gather; see interpreter/groups.c. */
struct own_cells {
  uint64_t *cells; /* of the table's form; NULL if rows go to the table itself */
  uint32_t *homes; /* for each, its number in a dense table, or where a search starts */
  uint32_t *order;
  uint32_t count, room;
  uint32_t *slots; /* a hash table of their numbers plus one; NULL if they copy the whole table */
  int slot_bits;
  bool has_copies; /* of a tiny table, which neighbouring rows take in turn */
};

struct sink_state {
  int64_t place; /* of the next result row */
  uint64_t *window;
  int64_t window_start, window_rows;
  uint32_t lowest_complement, highest; /* of a join table's slots */
  struct own_cells own;
};

/* A register that crossed a cache line would be read at half the speed. */
struct workspace {
  _Alignas(64) uint64_t codes[MOST_VECTOR_ROWS];
  uint16_t list[BLOCK_ROWS + LIST_SLACK], places[BLOCK_ROWS + LIST_SLACK];
};

struct machine {
  const struct interpretation *launch;
  const struct pipeline *pipeline;
  struct crew *crew;
  atomic_bool *locks; /* of a group table's regions */
  int item;
  bool polls; /* it runs on the connection's thread */
  struct workspace *workspace;
  union word *registers; /* which follow that */
  uint64_t *key;         /* room for any of a hashed group table */
  int room;              /* of a register, in rows */
  int64_t first;         /* the row with which the scan's vector or block begins */
  int64_t steps, unpolled_rows;
  struct sampled_test tests[MOST_TESTS];
  int64_t blocks; /* that have been sifted */
  struct sink_state sink;
};

static inline union word *machine_register(const struct machine *machine, int number) {
  return machine->registers + (size_t)number * (size_t)(machine->room + REGISTER_GAP);
}

static inline void *machine_array(const struct machine *machine, const struct array *array) {
  return machine->launch->arrays[array->number];
}

#define OPERATION(name) int name(struct machine *machine, const struct instruction *at, int count)
/* For one that other files use. A function with clones would be exported from the library. */
#define VECTORISED_OPERATION(name)                                                                 \
  static VECTORISED OPERATION(name##_clones);                                                      \
  OPERATION(name) {                                                                                \
    return name##_clones(machine, at, count);                                                      \
  }                                                                                                \
  static VECTORISED OPERATION(name##_clones)

#define INPUT(number) machine_register(machine, at->in[number])
#define OUTPUT machine_register(machine, at->out)

static inline void machine_run(struct machine *machine, const struct instruction *at, int count) {
  for (; count > 0; at++)
    count = at->run(machine, at, count);
}

static ALWAYS_INLINE void map_of_list(union word *restrict map, const uint16_t *restrict list,
                                      int count) {
  for (int i = 0; i < count; i++)
    map[i].bits = list[i];
}

/* machine.c */

/* Whether to go on, after work on so many rows. */
bool machine_may_go_on(struct machine *machine, int rows);

/* The same after so many steps of a loop; see kernels/scan/pace.cl. */
bool machine_may_step(struct machine *machine, int steps);

/* operations.c */

operation *operation_function(const struct instruction *at);
operation run_find;

/* patterns.c */

operation run_text_matches;

/* loads.c */

operation run_load;

/* control.c */

operation run_scanned_rows, run_mapped_rows, run_fetch;
operation run_filter;
operation run_loop, run_unordered_loop, run_search_loop, run_left_filter, run_search, run_found,
    run_fold;

/* sift.c */

operation run_sift;

/* groups.c */

/* False if memory ran out. groups_end() is due either way. */
bool groups_begin(struct machine *machine, int64_t rows);
void groups_end(struct machine *machine);
operation run_group_table;

/* sinks.c */

operation run_join_table, run_take_places, run_write_rows;
void join_table_end(struct machine *machine);

#endif
