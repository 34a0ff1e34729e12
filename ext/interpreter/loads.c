/* Loads from arrays, each with the sum and the clamp that may follow it; see struct load. */
#include "interpreter/machine_state.h"

enum {
  RUN_ROWS = 16,
  ROWS_A_GAP = 30 /* from which most runs have none */
};

struct loading {
  union word *out;
  const void *items;
  const union word *places; /* or NULL for the first `count` items */
  int count;
  bool has_few_gaps;
  uint64_t offset, limit;
};

static ALWAYS_INLINE uint64_t loaded(struct loading loading, int width, bool clamps, size_t place) {
  uint64_t value = code_read(loading.items, width, place) + loading.offset;
  return clamps && value > loading.limit ? loading.limit : value;
}

static ALWAYS_INLINE void load_in_order(struct loading loading, int width, bool clamps,
                                        union word *restrict out, size_t first, int count) {
#pragma GCC ivdep
  for (int i = 0; i < count; i++)
    out[i].bits = loaded(loading, width, clamps, first + (size_t)i);
}

static ALWAYS_INLINE void load_at(struct loading loading, int width, bool clamps, int first,
                                  int end) {
#pragma GCC unroll 4
  for (int i = first; i < end; i++)
    loading.out[i].bits = loaded(loading, width, clamps, loading.places[i].bits);
}

static ALWAYS_INLINE void load_rows(struct loading loading, int width, bool clamps) {
  const union word *places = loading.places;
  int i = 0;
  if (!places) {
    load_in_order(loading, width, clamps, loading.out, 0, loading.count);
    return;
  }
  for (; loading.has_few_gaps && i + RUN_ROWS <= loading.count; i += RUN_ROWS)
    if (places[i + RUN_ROWS - 1].bits - places[i].bits == RUN_ROWS - 1)
      load_in_order(loading, width, clamps, loading.out + i, places[i].bits, RUN_ROWS);
    else
      load_at(loading, width, clamps, i, i + RUN_ROWS);
  load_at(loading, width, clamps, i, loading.count);
}

static ALWAYS_INLINE void load_of_width(struct loading loading, int width) {
  if (loading.limit == UINT64_MAX)
    load_rows(loading, width, false);
  else
    load_rows(loading, width, true);
}

VECTORISED_OPERATION(run_load) {
  const struct load *load = at->load;
  const union word *places = at->in[0] ? INPUT(0) : NULL;
  int64_t first = load->is_scanned ? machine->first : 0;
  int64_t gaps =
      places && load->ascends ? places[count - 1].integer - places[0].integer + 1 - count : count;
  if (places && gaps == 0) {
    first += places[0].integer;
    places = NULL;
  }
  int width = load->array->width;
  const char *items = (const char *)machine_array(machine, load->array) + first * width;
  struct loading loading = {OUTPUT,       items,      places, count, gaps * ROWS_A_GAP < count,
                            load->offset, load->limit};
  if (width == 1)
    load_of_width(loading, 1);
  else if (width == 2)
    load_of_width(loading, 2);
  else if (width == 4)
    load_of_width(loading, 4);
  else
    load_of_width(loading, 8);
  return count;
}
