/* Window functions that number rows or pick one. It follows frame.cl. */

/* As in enum sheet_function. */
enum {
  NUMBER_ROW,
  NUMBER_RANK,
  NUMBER_DENSE_RANK,
  NUMBER_PERCENT_RANK,
  NUMBER_CUME_DIST,
  NUMBER_TILE
};

/* The first tiles take one more row each. */
INLINE long tile_of(long place, long rows, long tiles) {
  const long size = rows / tiles, larger = rows % tiles;
  return place < larger * (size + 1) ? place / (size + 1) + 1 : (place - larger) / size + 1;
}

/* The number of the peers with which the cursor's partition starts. */
INLINE long first_peer(const struct frames *f, const struct cursor *at) {
  long low = max(at->peer - (f->peers[at->peer] - at->first), 0L);
  for (long high = at->peer; low < high;) {
    const long middle = (low + high) / 2;
    if (f->peers[middle] < at->first)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Writes 4 bytes of an integer, or a real. */
#define number_rows_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  FRAME_PARAMETERS(ARRAY, NUMBER, VIEW) NUMBER(function)                                           \
  NUMBER(tiles)                                                                                    \
  ARRAY(uchar, to)
RANGE_STEP(number_rows) {
  const struct frames f = FRAMES_OF_STEP;
  __global uint *integers = (__global uint *)t.to;
  __global double *reals = (__global double *)t.to;
  struct cursor at;
  cursor_open(&f, &at, stretch);
  long earlier_peers = t.function == NUMBER_DENSE_RANK ? first_peer(&f, &at) : 0;
  EACH_ROW(row) {
    cursor_move(&f, &at, row);
    const long rows = at.end - at.first;
    earlier_peers = row == at.first ? at.peer : earlier_peers;
    if (t.function == NUMBER_ROW)
      integers[row] = (uint)(row - at.first + 1);
    else if (t.function == NUMBER_RANK)
      integers[row] = (uint)(f.peers[at.peer] - at.first + 1);
    else if (t.function == NUMBER_DENSE_RANK)
      integers[row] = (uint)(at.peer - earlier_peers + 1);
    else if (t.function == NUMBER_TILE)
      integers[row] = (uint)tile_of(row - at.first, rows, t.tiles);
    else if (t.function == NUMBER_CUME_DIST)
      reals[row] = (double)(f.peers[at.peer + 1] - at.first) / (double)rows;
    else
      reals[row] = rows > 1 ? (double)(f.peers[at.peer] - at.first) / (double)(rows - 1) : 0;
  }
}

/* With defaults, that of row i is in row i after all the rows. */
#define pick_neighbours_PARAMETERS(ARRAY, NUMBER, VIEW)                                            \
  FRAME_PARAMETERS(ARRAY, NUMBER, VIEW) NUMBER(offset)                                             \
  NUMBER(has_defaults)                                                                             \
  ARRAY(uint, picks)
RANGE_STEP(pick_neighbours) {
  const struct frames f = FRAMES_OF_STEP;
  struct cursor at;
  cursor_open(&f, &at, stretch);
  EACH_ROW(row) {
    cursor_move(&f, &at, row);
    const long other = row + t.offset;
    t.picks[row] = other >= at.first && other < at.end ? (uint)other
                   : t.has_defaults                    ? (uint)(stretch.rows + row)
                                                       : NO_ROW;
  }
}

/* Row `place` of each frame, from 1, or with 0 its last. */
#define pick_places_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  FRAME_PARAMETERS(ARRAY, NUMBER, VIEW) NUMBER(place)                                              \
  ARRAY(uint, picks)
RANGE_STEP(pick_places) {
  const struct frames f = FRAMES_OF_STEP;
  struct cursor at;
  struct pieces pieces;
  cursor_open(&f, &at, stretch);
  EACH_ROW(row) {
    uint pick = NO_ROW;
    long place = t.place;
    for (int i = 0, count = cursor_frame(&f, &at, row, &pieces); i < count; i++) {
      const long rows = pieces.ends[i] - pieces.firsts[i];
      if (t.place == 0 ? rows > 0 : place > 0 && place <= rows)
        pick = (uint)(t.place == 0 ? pieces.ends[i] - 1 : pieces.firsts[i] + place - 1);
      place -= rows;
    }
    t.picks[row] = pick;
  }
}

/* For min() and max(): a tree whose every node has the best row under it, or NO_ROW for only NULLs.
 * Its levels follow one another from the lowest, and the rows themselves are not stored. */
#define BRANCHES 8

#define CONTEST_PARAMETERS(ARRAY, NUMBER, VIEW)                                                    \
  VIEW(column)                                                                                     \
  ARRAY(const uint, ranks)                                                                         \
  NUMBER(flip)                                                                                     \
  NUMBER(takes_last)                                                                               \
  ARRAY(uint, tree)
#define contest_PARAMETERS CONTEST_PARAMETERS
STEP_STRUCT(contest);
#define CONTEST_OF_STEP                                                                            \
  { CONTEST_PARAMETERS(ARRAY_OF_STEP, MEMBER_OF_STEP, MEMBER_OF_STEP) }

struct best {
  uint row;
  ulong rank;
};

INLINE void challenge(const struct contest *c, struct best *best, uint row) {
  if (row == NO_ROW || code_at(c->column, row) == 0)
    return;
  const ulong rank = rank_at(c->column, c->ranks, row) ^ (ulong)c->flip;
  if (best->row == NO_ROW || rank > best->rank ||
      (rank == best->rank && (row > best->row) == c->takes_last)) {
    best->row = row;
    best->rank = rank;
  }
}

/* `level` is where the nodes start, or -1 for the rows. */
INLINE uint node_at(const struct contest *c, long level, long place) {
  return level < 0 ? (uint)place : c->tree[level + place];
}

/* Its rows are the nodes of a level, which stand for whole sets of those `below`. */
#define grow_tree_PARAMETERS(ARRAY, NUMBER, VIEW)                                                  \
  CONTEST_PARAMETERS(ARRAY, NUMBER, VIEW) NUMBER(below)                                            \
  NUMBER(level)
STEP(grow_tree) {
  const struct contest c = CONTEST_OF_STEP;
  EACH_ROW(node) {
    struct best best = {NO_ROW, 0};
    for (long i = 0; i < BRANCHES; i++)
      challenge(&c, &best, node_at(&c, t.below, node * BRANCHES + i));
    t.tree[t.level + node] = best.row;
  }
}

INLINE void challenge_all(const struct contest *c, struct best *best, long first, long end,
                          long rows) {
  for (long level = -1, next = 0; first < end; first /= BRANCHES, end /= BRANCHES) {
    while (first < end && first % BRANCHES)
      challenge(c, best, node_at(c, level, first++));
    while (first < end && end % BRANCHES)
      challenge(c, best, node_at(c, level, --end));
    level = next;
    next += rows /= BRANCHES;
  }
}

/* While the best row stays in the frame, only those that enter need to meet it. */
#define pick_extremes_PARAMETERS(ARRAY, NUMBER, VIEW)                                              \
  FRAME_PARAMETERS(ARRAY, NUMBER, VIEW) CONTEST_PARAMETERS(ARRAY, NUMBER, VIEW) ARRAY(uint, picks)
RANGE_STEP(pick_extremes) {
  const struct frames f = FRAMES_OF_STEP;
  const struct contest c = CONTEST_OF_STEP;
  struct cursor at;
  struct pieces pieces;
  struct best best = {NO_ROW, 0};
  long entered = 0;
  cursor_open(&f, &at, stretch);
  EACH_ROW(row) {
    const int count = cursor_frame(&f, &at, row, &pieces);
    if (count > 1 || best.row < pieces.firsts[0]) {
      best.row = NO_ROW;
      entered = 0;
    }
    for (int i = 0; i < count; i++)
      challenge_all(&c, &best, max(pieces.firsts[i], entered), pieces.ends[i], stretch.rows);
    entered = count > 1 ? 0 : pieces.ends[0];
    t.picks[row] = best.row;
  }
}
