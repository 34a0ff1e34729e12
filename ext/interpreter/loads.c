/* Loads from arrays, each with the sum and the clamp that may follow it; see struct load. */
#include "interpreter/machine_state.h"

static ALWAYS_INLINE void load_rows(union word *restrict out, const void *restrict items,
                                    const union word *restrict places, int count, int width,
                                    uint64_t offset, bool clamps, uint64_t limit) {
#define LOAD_ROW(place)                                                                            \
  uint64_t value = code_read(items, width, place) + offset;                                        \
  out[i].bits = clamps && value > limit ? limit : value
  if (places) {
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
      LOAD_ROW(places[i].bits);
    }
  } else {
    for (int i = 0; i < count; i++) {
      LOAD_ROW((size_t)i);
    }
  }
}

static ALWAYS_INLINE void load_of_width(union word *out, const void *items,
                                        const union word *places, int count, int width,
                                        const struct load *load) {
  if (load->limit == UINT64_MAX)
    load_rows(out, items, places, count, width, load->offset, false, 0);
  else
    load_rows(out, items, places, count, width, load->offset, true, load->limit);
}

VECTORISED_OPERATION(run_load) {
  const struct load *load = at->load;
  const union word *places = at->in[0] ? INPUT(0) : NULL;
  int64_t first = load->is_scanned ? machine->first : 0;
  if (places && load->ascends && places[count - 1].integer - places[0].integer == count - 1) {
    first += places[0].integer;
    places = NULL;
  }
  int width = load->array->width;
  const char *items = (const char *)machine_array(machine, load->array) + first * width;
  if (width == 1)
    load_of_width(OUTPUT, items, places, count, 1, load);
  else if (width == 2)
    load_of_width(OUTPUT, items, places, count, 2, load);
  else if (width == 4)
    load_of_width(OUTPUT, items, places, count, 4, load);
  else
    load_of_width(OUTPUT, items, places, count, 8, load);
  return count;
}
