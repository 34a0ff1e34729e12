/* The loop of a pipeline on a GPU. A work-item takes a tile of rows at a time: `keep` loads the
 * first filters' columns 16 bytes at once and gives a bit a row, and only rows that are left load
 * anything more. Where few rows would be dropped a tile is one row.
 *
 * Neighbouring work-items take neighbouring tiles, unless the sink needs rows IN_ORDER. */

#define TILE (FILTERED ? 16 : 1)

#define THIN(filter)                                                                               \
  for (uint rest = alive; rest; rest &= rest - 1) {                                                \
    const int i = lowest_bit(rest);                                                                \
    alive &= ~((uint)!filter(q, first + i) << i);                                                  \
  }

INLINE void scan_tile(const struct query *q, struct sink *sink, int first) {
#if FILTERED
  uint alive = (1U << min(q->launch.end - first, TILE)) - 1;
  alive &= ~0U << max(q->launch.begin - first, 0);
  alive = keep(q, first, alive);
  LATE_FILTERS(THIN)
  for (; alive; alive &= alive - 1)
    consume(q, sink, first + lowest_bit(alive));
#else
  consume(q, sink, first);
#endif
}

__kernel void pipeline(LAUNCH_PARAMETERS QUERY_PARAMETERS) {
  const struct query query = QUERY;
  struct sink sink;
  SINK_STORAGE
  const uint item = get_global_id(0);
  const uint items = get_global_size(0);
  uint tile = begin / TILE;
  uint last = (end + TILE - 1) / TILE;
  const uint share = IN_ORDER ? (last - tile + items - 1) / items : 1;
  tile += item * share;
  if (IN_ORDER)
    last = min(last, tile + share);
  if (sink_begin(&query, &sink))
    for (; tile < last; tile += IN_ORDER ? 1 : items)
      scan_tile(&query, &sink, tile * TILE);
  sink_end(&query, &sink);
}
