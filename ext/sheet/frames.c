#include "sheet/frames.h"

#include "plan/scalar/evaluate.h"

_Static_assert((int)EXCLUDING_TIES == EXCLUDE_TIES, "kernels number exclusions as the binder does");

int64_t window_count(struct store *store, const struct expr *constant, int64_t least) {
  struct value value = evaluate_constant(&store->evaluator, constant);
  if (value.type != SQLITE_INTEGER || value.integer < least)
    STORE_DECLINE(store, "a window counts rows by something other than a natural number");
  return value.integer < INT32_MAX ? value.integer : INT32_MAX;
}

static double range_distance(struct store *store, const struct expr *constant) {
  struct value value = evaluate_constant(&store->evaluator, constant);
  double distance = value_is_number(&value) ? number_as_real(&value) : -1;
  if (!(distance >= 0 && distance < 0x1p52))
    STORE_DECLINE(store, "a RANGE has a negative or a huge offset");
  return distance;
}

struct edge {
  int64_t kind, steps, distance;
};

/* Without an offset, a RANGE counts groups. */
static struct edge edge_for(struct store *store, enum frame_unit unit, struct frame_bound bound) {
  int sign = bound.kind == BOUND_PRECEDING ? -1 : 1;
  if (bound.kind == BOUND_UNBOUNDED)
    return (struct edge){.kind = EDGE_UNBOUNDED};
  if (unit == FRAME_RANGE && bound.offset)
    return (struct edge){EDGE_RANGE, sign, as_long(range_distance(store, bound.offset))};
  return (struct edge){unit == FRAME_ROWS ? EDGE_ROWS : EDGE_GROUPS,
                       bound.offset ? window_count(store, bound.offset, 0) * sign : 0, 0};
}

bool frames_read_key(const struct window *window) {
  const struct frame *frame = &window->frame;
  return frame->unit == FRAME_RANGE && (frame->start.offset || frame->end.offset);
}

static void open_key(struct sorted_window *sorted) {
  const struct sheet *sheet = sorted->sheet;
  const struct layout *layout = &sorted->key.layout;
  struct sort_term term = sorted->window->terms.items[sorted->window->partition_count];
  bool is_number =
      field_as_numbers(sheet->site, &sheet->fields[term.column], sheet->rows, &sorted->key);
  if (!is_number || (layout->types & 1U << SQLITE_INTEGER && layout_magnitude(layout) >= 0x1p52))
    STORE_DECLINE(sheet->store, "a RANGE with an offset is ordered by text or by huge integers");
  sorted->frames.key = column_of(&sorted->key);
  sorted->frames.descending = term.descending;
  sorted->frames.nulls_first = term.nulls_first;
}

static bool needs_peers(const struct window *window, struct edge start, struct edge end) {
  for (int i = 0; i < window->call_count; i++)
    if (window->calls[i].function >= FUNCTION_RANK && window->calls[i].function < FUNCTION_NTILE)
      return true;
  return start.kind == EDGE_GROUPS || end.kind == EDGE_GROUPS ||
         window->frame.exclusion > EXCLUDE_ROW;
}

void frames_open(struct sorted_window *sorted) {
  const struct window *window = sorted->window;
  struct store *store = sorted->sheet->store;
  struct edge start = edge_for(store, window->frame.unit, window->frame.start);
  struct edge end = edge_for(store, window->frame.unit, window->frame.end);
  sorted->partitions = order_runs(&sorted->order, window->partition_count);
  sorted->peers = needs_peers(window, start, end) ? order_runs(&sorted->order, window->terms.count)
                                                  : (struct selection){0};
  sorted->key = (struct field){0};
  sorted->frames = (struct frames_arguments){.partitions = sorted->partitions.list,
                                             .partitions_before = sorted->partitions.before,
                                             .peers = sorted->peers.list,
                                             .peers_before = sorted->peers.before,
                                             .peer_count = sorted->peers.count,
                                             .start_edge = start.kind,
                                             .start_steps = start.steps,
                                             .start_distance = start.distance,
                                             .end_edge = end.kind,
                                             .end_steps = end.steps,
                                             .end_distance = end.distance,
                                             .exclusion = window->frame.exclusion};
  if (frames_read_key(window))
    open_key(sorted);
}

void frames_close(struct sorted_window *sorted) {
  struct site *site = sorted->order.site;
  selection_free(site, sorted->partitions);
  selection_free(site, sorted->peers);
  field_free(site, sorted->key);
}
