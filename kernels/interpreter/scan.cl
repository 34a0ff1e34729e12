/* The loop of a GPU's interpreter. Instructions cost the same however few work-items still have a
 * row. So the rows first pass the sieves, and those that are left gather in a queue until there is
 * one for each work-item. A sink that needs its rows IN_ORDER has no sieves. */

#define SIEVE_ROWS(code)                                                                           \
  _Pragma("unroll") for (uint i = 0, row = first; i < SIEVED_ROWS; i++, row += GROUP_SIZE)         \
      codes[i] = alive >> i & 1 ? code : 0

INLINE uint sift(const struct query *q, __global const long *sieve, int first, uint alive) {
  __global const void *column = (__global const void *)(size_t)q->registers[sieve[SIEVE_CODES]];
  const int code_bits = sieve[SIEVE_CODE_BITS];
  uint codes[SIEVED_ROWS], kept = 0;
  if (code_bits == 8) {
    SIEVE_ROWS(((__global const uchar *)column)[row]);
  } else if (code_bits == 16) {
    SIEVE_ROWS(((__global const ushort *)column)[row]);
  } else if (code_bits == 32) {
    SIEVE_ROWS(((__global const uint *)column)[row]);
  } else {
    SIEVE_ROWS(packed_code(column, row, code_bits));
  }
  if (sieve[SIEVE_BITS] < 0) {
    const uint least = sieve[SIEVE_FIRST], limit = sieve[SIEVE_LIMIT];
#pragma unroll
    for (int i = 0; i < SIEVED_ROWS; i++)
      kept |= (uint)(codes[i] - least < limit) << i;
    return kept & alive;
  }
  __global const uint *bits = (__global const uint *)(size_t)q->registers[sieve[SIEVE_BITS]];
  const ulong least = sieve[SIEVE_FIRST], limit = sieve[SIEVE_LIMIT];
#pragma unroll
  for (int i = 0; i < SIEVED_ROWS; i++)
    kept |= (uint)bit_at(bits, min(codes[i] - least, limit)) << i;
  return kept & alive;
}

/* Adds what is left of the work-group's rows from `start`. */
INLINE void enqueue(const struct query *q, __local int *queue, volatile __local int *queued,
                    uint start) {
  const uint first = start + ITEM_IN_GROUP;
  uint alive = 0;
#pragma unroll
  for (int i = 0; i < SIEVED_ROWS; i++)
    alive |= (uint)(first + i * GROUP_SIZE < q->launch.end) << i;
  for (__global const long *sieve = q->sieves; sieve < (__global const long *)q->code && alive;
       sieve += SIEVE_WORDS)
    alive = sift(q, sieve, first, alive);
  for (int place = alive ? atomic_add(queued, (int)popcount(alive)) : 0; alive; alive &= alive - 1)
    queue[place++] = first + lowest_bit(alive) * GROUP_SIZE;
}

/* The places that a work-item takes next: rows, or in the queue. */
struct turn {
  uint next, end, step;
};

INLINE struct turn share_of_rows(const struct query *q) {
  const uint items = get_global_size(0), end = q->launch.end;
  const uint share = IN_ORDER ? (end - q->launch.begin + items - 1) / items : 1;
  const uint first = q->launch.begin + get_global_id(0) * share;
  const struct turn turn = {first, IN_ORDER ? min(end, first + share) : end, IN_ORDER ? 1 : items};
  return turn;
}

/* Takes whole rounds from the queue's end, or all of it after the last rows. The whole work-group
 * calls it. */
INLINE struct turn share_of_queue(volatile __local int *queued, int is_last) {
  GROUP_BARRIER;
  const uint count = *queued, left = is_last ? 0 : count % GROUP_SIZE;
  GROUP_BARRIER;
  if (ITEM_IN_GROUP == 0)
    *queued = left;
  const struct turn turn = {left + ITEM_IN_GROUP, count, GROUP_SIZE};
  return turn;
}

/* It has one call of consume(), which is most of what the compiler has to do. */
INLINE void scan(const struct query *q, struct sink *sink, __local int *queue,
                 volatile __local int *queued) {
  const int sieved = !IN_ORDER && q->sieves < (__global const long *)q->code;
  uint start = q->launch.begin + get_group_id(0) * GROUP_SIZE * SIEVED_ROWS;
  do {
    struct turn turn = share_of_rows(q);
#if !IN_ORDER
    GROUP_BARRIER;
    if (sieved)
      enqueue(q, queue, queued, start);
    start += get_global_size(0) * SIEVED_ROWS;
    const struct turn in_queue = share_of_queue(queued, start >= q->launch.end);
    if (sieved)
      turn = in_queue;
#endif
    for (; turn.next < turn.end; turn.next += turn.step)
      consume(q, sink, sieved ? queue[turn.next] : turn.next);
  } while (sieved && start < q->launch.end);
}

#define EIGHT_COLUMNS(X, n) X(n, 0) X(n, 1) X(n, 2) X(n, 3) X(n, 4) X(n, 5) X(n, 6) X(n, 7)
#define SIXTEEN_COLUMNS(X, m, n) EIGHT_COLUMNS(X, m) EIGHT_COLUMNS(X, n)
#define FIRST_COLUMNS(X) SIXTEEN_COLUMNS(X, 0, 1) SIXTEEN_COLUMNS(X, 2, 3)
#define LAST_COLUMNS(X) SIXTEEN_COLUMNS(X, 4, 5) SIXTEEN_COLUMNS(X, 6, 7)
#define EACH_COLUMN(X) FIRST_COLUMNS(X) LAST_COLUMNS(X)

#define COLUMN_PARAMETER(n, i) , __global const uchar *column##n##i
#define COLUMN_ADDRESS(n, i)                                                                       \
  if (base == 8 * n + i)                                                                           \
    value = (size_t)column##n##i - value;

#define TARGET(type, setting)                                                                      \
  scalars[setting] < 0 ? 0 : (__global type *)(scratch + scalars[setting])

__kernel void pipeline(LAUNCH_PARAMETERS EACH_COLUMN(COLUMN_PARAMETER),
                       __global const long *restrict scalars) {
  __local long registers[MACHINE_WORDS];
  __local int queue[IN_ORDER ? 1 : (SIEVED_ROWS + 1) * MOST_GROUP_SIZE], queued;
  __global const long *uniforms = scalars + SETTING_COUNT;
  for (int i = ITEM_IN_GROUP; i < scalars[SETTING_UNIFORMS]; i += GROUP_SIZE) {
    long value = uniforms[2 * i];
    const int base = uniforms[2 * i + 1];
    if (base >= 0) {
      EACH_COLUMN(COLUMN_ADDRESS)
    }
    registers[i] = base == SCRATCH_BASE ? (size_t)(scratch + value) : value;
  }
  if (ITEM_IN_GROUP == 0)
    queued = 0;
  GROUP_BARRIER;
  __global const long *sieves = uniforms + 2 * scalars[SETTING_UNIFORMS];
  struct pace pace = {0, 0};
  const struct query query = {LAUNCH,
                              &pace,
                              registers,
                              sieves,
                              (__global const ulong *)sieves +
                                  SIEVE_WORDS * scalars[SETTING_SIEVES],
                              scalars[SETTING_ROW],
                              scalars[SETTING_MOST_STEPS],
                              scalars[SETTING_WORDS],
                              scalars[SETTING_KEY_WORDS],
                              scalars[SETTING_MAXIMA],
                              scalars[SETTING_SLOTS],
                              scalars[SETTING_ALL_CELLS],
                              scalars[SETTING_CAPACITY],
                              scalars[SETTING_GROUP_TABLE],
                              TARGET(ulong, SETTING_CELLS),
                              TARGET(uint, SETTING_BITS),
                              TARGET(uint, SETTING_HEADS),
                              TARGET(uint, SETTING_NEXT),
                              TARGET(uint, SETTING_BOUNDS)};
  struct sink sink;
  SINK_STORAGE
  const int scans = sink_begin(&query, &sink);
#if IN_ORDER
#pragma unroll 1
  for (int round = 0; round < 2; round++)
    if (sink_round(&query, &sink, round) & scans)
#endif
      scan(&query, &sink, queue, &queued);
  sink_end(&query, &sink);
}
