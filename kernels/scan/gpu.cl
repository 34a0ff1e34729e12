/* The loop of a pipeline on a GPU. A work-item takes a tile of rows at a time: `keep` loads the
 * first filters' columns 16 bytes at once and gives a bit a row, and only rows that are left load
 * anything more. Where few rows would be dropped a tile is one row.
 *
 * Neighbouring work-items take neighbouring tiles, unless the sink needs rows IN_ORDER. */

#if FILTERED
#define THIN(filter)                                                                               \
  for (uint rest = alive; rest; rest &= rest - 1) {                                                \
    const int i = lowest_bit(rest);                                                                \
    alive &= ~((uint)!filter(q, TILE_ROW(first, i)) << i);                                         \
  }

INLINE uint keep_tile(const struct query *q, __local const uint *near, int first) {
  uint alive = (1U << TILE) - 1;
  if (first < q->launch.begin || q->launch.end - first <= TILE_ROW(0, TILE - 1)) {
    alive = 0;
#pragma unroll
    for (int i = 0; i < TILE; i += RUN) {
      const int low = clamp(q->launch.begin - first - TILE_ROW(0, i), 0, RUN);
      const int high = clamp(q->launch.end - first - TILE_ROW(0, i), 0, RUN);
      alive |= ((1U << high) - (1U << low)) << i;
    }
  }
  alive = keep(q, near, first, alive);
  LATE_FILTERS(THIN)
  return alive;
}
#endif

#if NEAR_WORDS
/* The 32 bits of the bitmap that start at the copy's word, if the copy were long enough. */
INLINE uint near_source(const struct query *q, int word) {
  const int from = word + (q->near_shift >> 5);
  const uint low = (uint)from < q->near_source_words ? NEAR_SOURCE[from] : 0;
  const uint high = (uint)from + 1 < q->near_source_words ? NEAR_SOURCE[from + 1] : 0;
  return upsample(high, low) >> (q->near_shift & 31);
}

INLINE void copy_near(const struct query *q, __local uint *near) {
  for (int word = ITEM_IN_GROUP; word < NEAR_WORDS; word += GROUP_SIZE) {
    uint all = 0;
#pragma unroll 4
    for (int from = word; from < q->near_source_words - (q->near_shift >> 5); from += NEAR_WORDS) {
      const uint bits = near_source(q, from);
      all |= NEAR_FOLDED ? bits | rotate(bits, NEAR_TWIN(from * 32U)) : bits;
    }
    near[word] = all;
  }
}
#endif

#if QUEUE_ROWS
/* The few rows that are left of each tile would keep most lanes idle, so the work-group gathers
 * them in a queue until there are some for every work-item. */
#define PASSES(filter) &&filter(q, row)

/* Returns the rows that found no room. */
INLINE uint enqueue(__local int *queue, volatile __local int *queued, int first, uint alive) {
  int place = alive ? atomic_add(queued, (int)popcount(alive)) : 0;
  for (; alive && place < QUEUE_ROWS; alive &= alive - 1)
    queue[place++] = TILE_ROW(first, (uint)lowest_bit(alive));
  return alive;
}

/* Work-items wait for each other only when the queue is half full, so that meanwhile the loads of
 * some overlap the arithmetic of others. */
INLINE void scan(const struct query *q, struct sink *sink, __local uint *near, __local int *queue,
                 volatile __local int *queued) {
  if (ITEM_IN_GROUP == 0)
    *queued = 0;
  GROUP_BARRIER;
  const uint last = (q->launch.end + TEAM * TILE - 1U) / (TEAM * TILE) * TEAM;
  uint tile = q->launch.begin / (TEAM * TILE) * TEAM + get_global_id(0);
  uint waiting = 0;
  int first = 0;
  int count;
  do {
    waiting = enqueue(queue, queued, first, waiting);
    for (; tile < last && PEEK(queued) < QUEUE_ROWS / 2 && !waiting; tile += get_global_size(0)) {
      first = TILE_FIRST(tile);
      waiting = enqueue(queue, queued, first, keep_tile(q, near, first));
    }
    GROUP_BARRIER;
    count = min(*queued, QUEUE_ROWS);
    GROUP_BARRIER;
    const int left = count >= QUEUE_ROWS / 2 ? count % GROUP_SIZE : 0;
    if (ITEM_IN_GROUP == 0)
      *queued = left;
    for (int i = left + ITEM_IN_GROUP; i < count; i += GROUP_SIZE) {
      const int row = queue[i];
      if (1 QUEUED_FILTERS(PASSES))
        consume(q, sink, row);
    }
    GROUP_BARRIER;
  } while (count >= QUEUE_ROWS / 2);
}
#else
INLINE void scan_tile(const struct query *q, struct sink *sink, __local uint *near, int first) {
#if FILTERED
  for (uint alive = keep_tile(q, near, first); alive; alive &= alive - 1)
    consume(q, sink, first + lowest_bit(alive));
#else
  consume(q, sink, first);
#endif
}

INLINE void scan(const struct query *q, struct sink *sink, __local uint *near, __local int *queue,
                 __local int *queued) {
  const uint items = get_global_size(0);
  uint tile = q->launch.begin / TILE;
  uint last = (q->launch.end + TILE - 1U) / TILE;
  const uint share = IN_ORDER ? (last - tile + items - 1) / items : 1;
  tile += get_global_id(0) * share;
  if (IN_ORDER)
    last = min(last, tile + share);
  for (; tile < last; tile += IN_ORDER ? 1 : items)
    scan_tile(q, sink, near, tile * TILE);
}
#endif

/* The promise keeps the compiler to as few registers as a large work-group may have. */
#if !IN_ORDER
__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif
__kernel void
pipeline(LAUNCH_PARAMETERS QUERY_PARAMETERS) {
  struct pace pace = {0, 0};
  const struct query query = QUERY;
  __local uint near[NEAR_WORDS + 1];
  __local int queue[QUEUE_ROWS + 1];
  struct sink sink;
  SINK_STORAGE
#if NEAR_WORDS
  copy_near(&query, near);
#endif
  const int scans = sink_begin(&query, &sink);
#if IN_ORDER
#pragma unroll 1
  for (int round = 0; round < 2; round++)
    if (sink_round(&query, &sink, round) & scans)
#else
  if (scans)
#endif
      scan(&query, &sink, near, queue, queue + QUEUE_ROWS);
  sink_end(&query, &sink);
}
