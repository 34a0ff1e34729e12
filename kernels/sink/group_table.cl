/* The sink that adds rows to the cells of a group table.
 *
 * Atomics on global memory are slow, so accumulators gather nearer by and are merged at the end:
 *
 *   ONE_CELL   in registers
 *   ALL_CELLS  in local memory, which has room for every cell
 *   otherwise  in local memory for some cells, each slot tagged with its cell's number plus one
 *
 * A CPU's work-group is one work-item, which needs no atomics there. */

#define IS_MAXIMUM(word) (MAXIMA >> (word)&1)
#define IS_NARROW(word) (NARROW >> (word)&1) /* a maximum that never leaves its low half */
#define SLOT_TRIES 2
#define CELL_WORDS (KEY_WORDS + WORDS)
#define EACH_WORD _Pragma("unroll") for (int word = 0; word < WORDS; word++)

#if GPU
#define SLOT_WORD(sink, slot, word) ((sink)->slots + (word)*SLOTS + (slot))
#else
#define SLOT_WORD(sink, slot, word) ((sink)->slots + (slot)*WORDS + (word))
#endif

#define SINK_STORAGE                                                                               \
  __local ulong slots[SINK_WORDS];                                                                 \
  sink.slots = slots;

struct sink {
  __local ulong *slots;
  __local uint *tags;
  int used;      /* slots */
  int copy_bits; /* few cells get several slots each, so that a GPU's lanes seldom collide */
#if ONE_CELL
  ulong own[WORDS];
#endif
};

INLINE ulong combined(int is_maximum, ulong a, ulong b) {
  return is_maximum ? max(a, b) : a + b;
}

#define HALVES(space, word) ((volatile space uint *)(word))

/* In local memory this is many times quicker than one atomic of 64 bits. */
#define ADD_HALVES(space, target, value)                                                           \
  const uint low = value;                                                                          \
  const uint high = (uint)(value >> 32) + (atomic_add(HALVES(space, target), low) + low < low);    \
  if (high)                                                                                        \
  atomic_add(HALVES(space, target) + 1, high)

#ifdef cl_khr_int64_base_atomics
#define RAISE(space, target, count, value)                                                         \
  for (ulong seen = PEEK((volatile space ulong *)(target)), was; seen < value; seen = was)         \
    if ((was = atom_cmpxchg((volatile space ulong *)(target), seen, value)) == seen)               \
  break
#else
#define LOCK 0x80000000U
#define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)

/* A maximum changes under a lock: the top bit of its group's count of rows. Its low half is written
 * first and read last, so no reader sees more than it will come to be. Work-items that run in step
 * would deadlock if a branch parted the lock's holder from those that wait, so all take one path.
 */
#define RAISE(space, target, count, value)                                                         \
  for (volatile space uint *halves = HALVES(space, target), *lock = HALVES(space, count) + 1;      \
       PEEK(halves + 1) <= value >> 32;) {                                                         \
    const uint top = atomic_or(halves + 1, 0U);                                                    \
    FENCE;                                                                                         \
    if (upsample(top, atomic_or(halves, 0U)) >= value)                                             \
      break;                                                                                       \
    const uint won = ~atomic_or(lock, LOCK) & LOCK;                                                \
    FENCE;                                                                                         \
    const ulong seen = upsample(atomic_or(halves + 1, 0U), atomic_or(halves, 0U));                 \
    const ulong change = (seen ^ max(seen, value)) * (won >> 31);                                  \
    atomic_xor(halves, (uint)change);                                                              \
    FENCE;                                                                                         \
    atomic_xor(halves + 1, (uint)(change >> 32));                                                  \
    FENCE;                                                                                         \
    atomic_and(lock, ~won);                                                                        \
  }
#endif

#define RAISE_HALF(space, target, value)                                                           \
  if (PEEK(HALVES(space, target)) < (uint)value)                                                   \
  atomic_max(HALVES(space, target), (uint)value)

/* A group's first accumulator counts its rows. */
INLINE void merge_global(const struct query *q, int cell, int word, ulong value) {
  volatile __global ulong *count = q->cells + (ulong)cell * CELL_WORDS + KEY_WORDS;
  if (IS_NARROW(word)) {
    RAISE_HALF(__global, count + word, value);
  } else if (IS_MAXIMUM(word)) {
    RAISE(__global, count + word, count, value);
  } else if (value) {
#ifdef cl_khr_int64_base_atomics
    atom_add(count + word, value);
#else
    ADD_HALVES(__global, count + word, value);
#endif
  }
}

INLINE void merge_local(const struct query *q, struct sink *sink, int slot, int word, ulong value) {
  __local ulong *target = SLOT_WORD(sink, slot, word);
#if GPU
  if (IS_NARROW(word)) {
    RAISE_HALF(__local, target, value);
  } else if (IS_MAXIMUM(word)) {
    RAISE(__local, target, SLOT_WORD(sink, slot, 0), value);
  } else {
    ADD_HALVES(__local, target, value);
  }
#else
  *target = combined(IS_MAXIMUM(word), *target, value);
#endif
}

INLINE int sink_begin(const struct query *q, struct sink *sink) {
  sink->tags = (__local uint *)(sink->slots + SLOTS * WORDS);
  sink->copy_bits = 0;
  while (GPU && ALL_CELLS && sink->copy_bits < 5 && q->capacity << (sink->copy_bits + 1) <= SLOTS)
    sink->copy_bits++;
  sink->used = ALL_CELLS ? q->capacity << sink->copy_bits : SLOTS;
  for (int slot = ITEM_IN_GROUP; slot < sink->used; slot += GROUP_SIZE) {
    EACH_WORD *SLOT_WORD(sink, slot, word) = 0;
    if (!ALL_CELLS)
      sink->tags[slot] = 0;
  }
#if ONE_CELL
  EACH_WORD sink->own[word] = 0;
#endif
  GROUP_BARRIER;
  return 1;
}

/* The slot that gathers a cell, or -1. */
INLINE int slot_for(const struct query *q, struct sink *sink, int cell) {
  if (ALL_CELLS)
    return GPU ? cell << sink->copy_bits | ITEM_IN_GROUP & ((1 << sink->copy_bits) - 1) : cell;
  int slot = mul_hi(cell * 0x9E3779B1U, (uint)SLOTS);
#if GPU
  for (int tries = 0; tries < SLOT_TRIES; tries++, slot = slot + 1 < SLOTS ? slot + 1 : 0) {
    volatile __local uint *tag = sink->tags + slot;
    uint holder = PEEK(tag);
    if (holder == 0)
      holder = atomic_cmpxchg(tag, 0U, cell + 1U);
    if (holder == 0 || holder == cell + 1)
      return slot;
  }
  return -1;
#else
  const uint holder = sink->tags[slot];
  if (holder != cell + 1) {
    EACH_WORD {
      if (holder)
        merge_global(q, holder - 1, word, *SLOT_WORD(sink, slot, word));
      *SLOT_WORD(sink, slot, word) = 0;
    }
    sink->tags[slot] = cell + 1;
  }
  return slot;
#endif
}

INLINE void merge_word(const struct query *q, struct sink *sink, int cell, int slot, int word,
                       ulong value) {
  if (GPU && slot < 0)
    merge_global(q, cell, word, value);
  else
    merge_local(q, sink, slot, word, value);
}

INLINE void merge_cell(const struct query *q, struct sink *sink, int cell, const ulong *values) {
  const int slot = slot_for(q, sink, cell);
  EACH_WORD merge_word(q, sink, cell, slot, word, values[word]);
}

/* Of a hashed table; -1 if that is full. */
INLINE int cell_for(const struct query *q, const ulong *key) {
  volatile __global uint *full = (volatile __global uint *)q->launch.header;
  const int cell = cell_claim(q->cells, q->capacity, CELL_WORDS, key, KEY_WORDS, full);
  if (cell < 0 && !PEEK(full))
    atomic_cmpxchg(full, 0U, (uint)q->group_table);
  return cell;
}

INLINE void sink_add(const struct query *q, struct sink *sink, const ulong *key,
                     const ulong *values) {
#if ONE_CELL
  EACH_WORD sink->own[word] = combined(IS_MAXIMUM(word), sink->own[word], values[word]);
#else
  const int cell = KEY_WORDS ? cell_for(q, key) : key[0];
  if (!KEY_WORDS || cell >= 0)
    merge_cell(q, sink, cell, values);
#endif
}

INLINE void sink_end(const struct query *q, struct sink *sink) {
#if ONE_CELL
  if (sink->own[0])
    merge_cell(q, sink, 0, sink->own);
#endif
  GROUP_BARRIER;
  const int copies = 1 << sink->copy_bits;
  for (int slot = ITEM_IN_GROUP * copies; slot < sink->used; slot += GROUP_SIZE * copies) {
    const int cell = ALL_CELLS ? slot >> sink->copy_bits : (int)sink->tags[slot] - 1;
    if (cell < 0)
      continue;
    EACH_WORD {
      ulong value = 0;
      for (int copy = 0; copy < copies; copy++)
        value = combined(IS_MAXIMUM(word), value, *SLOT_WORD(sink, slot + copy, word));
      if (value)
        merge_global(q, cell, word, value);
    }
  }
}
