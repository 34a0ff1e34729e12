/* The partitions, peers and frames of a sheet that is in a window's order. A cursor may start at
 * any range, so one long partition is shared out like many short ones. */

enum {
  EDGE_UNBOUNDED,
  EDGE_ROWS,   /* so many `steps` from the current one, */
  EDGE_GROUPS, /* or from its peers */
  EDGE_RANGE   /* at a `distance`, which is before it if `steps` is negative */
};

/* As enum exclusion. With any but the first, SQLite computes each frame afresh. */
enum {
  EXCLUDING_UNSAID,
  EXCLUDING_NOTHING,
  EXCLUDING_ROW,
  EXCLUDING_PEERS,
  EXCLUDING_TIES
};

/* Partitions and peers are the lists of struct selection, each with its counts. The peers may be
 * missing. `key` is what a RANGE with an offset is ordered by. */
#define FRAME_PARAMETERS(ARRAY, NUMBER, VIEW)                                                      \
  ARRAY(const uint, partitions)                                                                    \
  ARRAY(const ulong, partitions_before)                                                            \
  ARRAY(const uint, peers)                                                                         \
  ARRAY(const ulong, peers_before)                                                                 \
  NUMBER(peer_count)                                                                               \
  NUMBER(start_edge)                                                                               \
  NUMBER(start_steps)                                                                              \
  NUMBER(start_distance)                                                                           \
  NUMBER(end_edge)                                                                                 \
  NUMBER(end_steps)                                                                                \
  NUMBER(end_distance)                                                                             \
  NUMBER(exclusion)                                                                                \
  VIEW(key)                                                                                        \
  NUMBER(descending)                                                                               \
  NUMBER(nulls_first)

/* A step that has them lists them first, and has FRAMES_OF_STEP copy them. */
#define frames_PARAMETERS FRAME_PARAMETERS
STEP_STRUCT(frames);
#define ARRAY_OF_STEP(type, name) t.name,
#define MEMBER_OF_STEP(name) t.name,
#define FRAMES_OF_STEP                                                                             \
  { FRAME_PARAMETERS(ARRAY_OF_STEP, MEMBER_OF_STEP, MEMBER_OF_STEP) }

struct cursor {
  long partition, first, end; /* its number and its rows */
  long peer;                  /* the number of the current row's peers, among all */
  long start, stop;           /* where the frame's edges are. It is empty if they have crossed */
};

/* The run that holds a range's first row. */
INLINE long run_at(__global const uint *starts, __global const ulong *before,
                   const struct stretch stretch) {
  const long next = (long)before[stretch.number];
  return next - (starts[next] != stretch.first);
}

INLINE void enter_partition(const struct frames *f, struct cursor *at, long partition) {
  at->partition = partition;
  at->start = at->stop = at->first = f->partitions[partition];
  at->end = f->partitions[partition + 1];
}

INLINE void cursor_open(const struct frames *f, struct cursor *at, const struct stretch stretch) {
  enter_partition(f, at, run_at(f->partitions, f->partitions_before, stretch));
  at->peer = f->peers ? run_at(f->peers, f->peers_before, stretch) : 0;
}

/* Call it for each row in turn. */
INLINE void cursor_move(const struct frames *f, struct cursor *at, long row) {
  if (row == at->end)
    enter_partition(f, at, at->partition + 1);
  if (f->peers)
    at->peer += row == f->peers[at->peer + 1];
}

/* Whether an edge of the current row's frame lies beyond a row. To round as SQLite does, the
 * distance is added to whichever of the two should come first. */
INLINE int range_passes(const struct frames *f, int is_end, long current, long row) {
  const int own_null = code_at(f->key, current) == 0, other_null = code_at(f->key, row) == 0;
  if (own_null || other_null)
    return own_null == other_null ? is_end : other_null == f->nulls_first;
  const double sign = f->descending ? -1 : 1;
  const double distance = as_double(is_end ? f->end_distance : f->start_distance);
  double here = sign * real_at(f->key, current), there = sign * real_at(f->key, row);
  if ((is_end ? f->end_steps : f->start_steps) < 0)
    there += distance;
  else
    here += distance;
  return is_end ? there <= here : there < here;
}

/* The edge seldom moves far, so the search gallops from where it was. */
INLINE long range_edge(const struct frames *f, int is_end, long current, long low, long end) {
  long high = low;
  for (long step = 1; high < end && range_passes(f, is_end, current, high); step *= 2) {
    low = high + 1;
    high = min(high + step, end);
  }
  while (low < high) {
    const long middle = (low + high) / 2;
    if (range_passes(f, is_end, current, middle))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

INLINE long edge_of(const struct frames *f, const struct cursor *at, long row, int is_end) {
  const long edge = is_end ? f->end_edge : f->start_edge;
  const long steps = (is_end ? f->end_steps : f->start_steps) + is_end;
  if (edge == EDGE_UNBOUNDED)
    return is_end ? at->end : at->first;
  if (edge == EDGE_RANGE)
    return range_edge(f, is_end, row, is_end ? at->stop : at->start, at->end);
  const long place =
      edge == EDGE_ROWS ? row + steps : f->peers[min(max(at->peer + steps, 0L), f->peer_count)];
  return min(max(place, at->first), at->end);
}

/* A frame's rows: those before what is excluded, the current one among ties, and those after. */
#define FRAME_PIECES 3

struct pieces {
  long firsts[FRAME_PIECES], ends[FRAME_PIECES];
};

/* Moves the cursor, and returns how many of the pieces it has set. */
INLINE int cursor_frame(const struct frames *f, struct cursor *at, long row,
                        struct pieces *pieces) {
  cursor_move(f, at, row);
  at->start = edge_of(f, at, row, 0);
  const long stop = at->stop = edge_of(f, at, row, 1), start = min(at->start, stop);
  pieces->firsts[0] = start;
  pieces->ends[0] = stop;
  if (f->exclusion < EXCLUDING_ROW)
    return 1;
  const long first = f->exclusion == EXCLUDING_ROW ? row : f->peers[at->peer];
  const long end = f->exclusion == EXCLUDING_ROW ? row + 1 : f->peers[at->peer + 1];
  pieces->ends[0] = min(max(first, start), stop);
  pieces->firsts[1] = row;
  pieces->ends[1] = row + (f->exclusion == EXCLUDING_TIES && row >= start && row < stop);
  pieces->firsts[2] = min(max(end, start), stop);
  pieces->ends[2] = stop;
  return FRAME_PIECES;
}
