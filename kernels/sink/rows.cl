/* The sink that returns rows, compacted and in the order of the scan.
 *
 * The rows are scanned twice. First each work-item counts its rows; a prefix sum turns the counts
 * into places; then each writes those of its rows that fall in the window. That is two launches:
 * the first ends by summing within each work-group, and the second starts by summing the groups. A
 * lone work-group does it all in one, and a lone work-item knows its place and only writes. */

#define SINK_STORAGE                                                                               \
  __local ulong counts[MOST_GROUP_SIZE];                                                           \
  sink.counts = counts;

struct sink {
  long place;
  long window_rows; /* 0 while it counts */
  __local ulong *counts;
};

/* The sum of `number` over the first `items` of the work-group, all of which must call it. */
INLINE long sum_over(struct sink *sink, long number, int items) {
  GROUP_BARRIER;
  sink->counts[ITEM_IN_GROUP] = number;
  GROUP_BARRIER;
  long sum = 0;
  for (int item = 0; item < items; item++)
    sum += sink->counts[item];
  return sum;
}

/* False if this work-item has nothing to write. */
INLINE int sink_begin(const struct query *q, struct sink *sink) {
  const int size = get_local_size(0), item = get_global_id(0);
  const int lone = get_num_groups(0) == 1;
  const int counted = !lone && q->launch.window_rows > 0;
  const int groups_before = counted ? get_group_id(0) : 0;
  __global const ulong *places = q->launch.places;
  long before = 0;
  for (int group = ITEM_IN_GROUP; group < groups_before; group += size)
    before += places[group * size + size - 1];
  before = sum_over(sink, before, min(groups_before, size));
  sink->place = before + (counted && ITEM_IN_GROUP > 0 ? places[item - 1] : 0);
  sink->window_rows = lone && size > 1 ? 0 : q->launch.window_rows;
  if (!counted)
    return 1;
  const long end = before + places[item];
  if (item == get_global_size(0) - 1)
    q->launch.header[1] = end;
  return end > max(sink->place, q->launch.window_start) &&
         sink->place < q->launch.window_start + q->launch.window_rows;
}

/* Where the next row's words go, or null if nowhere. */
INLINE __global ulong *sink_add(const struct query *q, struct sink *sink) {
  const ulong row = sink->place++ - q->launch.window_start;
  return row < sink->window_rows ? q->launch.window + row * WORDS : 0;
}

/* Whether to scan in round 0 or 1 of a launch. Only a lone work-group has use for the first. */
INLINE int sink_round(const struct query *q, struct sink *sink, int round) {
  const int counts_first = sink->window_rows != q->launch.window_rows;
  const long before = sum_over(sink, sink->place, round && counts_first ? ITEM_IN_GROUP : 0);
  if (round && counts_first) {
    sink->place = before;
    sink->window_rows = q->launch.window_rows;
  }
  return round || counts_first;
}

INLINE void sink_end(const struct query *q, struct sink *sink) {
  const int counts = q->launch.window_rows == 0;
  const long end = sum_over(sink, sink->place, counts ? ITEM_IN_GROUP + 1 : 0);
  if (counts)
    q->launch.places[get_global_id(0)] = end;
  else if (get_num_groups(0) == 1 && get_local_id(0) == get_local_size(0) - 1)
    q->launch.header[1] = sink->place;
}
