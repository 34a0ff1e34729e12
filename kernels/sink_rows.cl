/* The sink that returns rows, compacted and in the order of the scan.
 *
 * The kernel runs twice. First each work-item counts its rows; a prefix sum turns the counts into
 * places; then each writes those of its rows that fall in the window. A lone work-item knows its
 * place, and only writes. */

#define SINK_STORAGE

struct sink {
  long place;
};

/* False if this work-item has nothing to write. */
INLINE int sink_begin(const struct query *q, struct sink *sink) {
  sink->place = 0;
  if (q->launch.window_rows == 0 || get_global_size(0) == 1)
    return 1;
  __global const ulong *places = q->launch.places + get_global_id(0);
  sink->place = places[0];
  return places[1] > max(places[0], (ulong)q->launch.window_start) &&
         places[0] < q->launch.window_start + q->launch.window_rows;
}

/* Where the next row's words go, or null if nowhere. */
INLINE __global ulong *sink_add(const struct query *q, struct sink *sink) {
  const ulong row = sink->place++ - q->launch.window_start;
  return row < q->launch.window_rows ? q->launch.header + HEADER_WORDS + row * WORDS : 0;
}

INLINE void sink_end(const struct query *q, struct sink *sink) {
  if (get_global_size(0) == 1)
    q->launch.header[1] = sink->place;
  else if (q->launch.window_rows == 0)
    q->launch.places[get_global_id(0)] = sink->place;
}
