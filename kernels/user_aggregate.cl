/* Makes a user's aggregate callable. Its macros come from codegen/user_glue.c.
 *
 * Each work-item has a state of its own for each group, so that no step needs a lock, and it keeps
 * that from batch to batch. A state follows a word that is 0 until it has been initialised. */

#define STATE_WORDS (1 + (sizeof(STATE) + 7) / 8)

typedef union {
  STATE state;
  ulong words[STATE_WORDS - 1];
} USER(sieve_state);

static inline void USER(sieve_load)(USER(sieve_state) * own, __global const ulong *place) {
  for (uint i = 1; i < STATE_WORDS; i++)
    own->words[i - 1] = place[i];
}

static inline void USER(sieve_store)(const USER(sieve_state) * own, __global ulong *place) {
  place[0] = 1;
  for (uint i = 1; i < STATE_WORDS; i++)
    place[i] = own->words[i - 1];
}

/* Returns how many rows it took. */
static inline int USER(sieve_call)(__global ulong *states, long groups, long group,
                                   int is_null PARAMETERS) {
  if (is_null)
    return 0;
  __global ulong *place = states + (get_global_id(0) * groups + group) * STATE_WORDS;
  USER(sieve_state) own;
  USER(sieve_load)(&own, place);
  if (!place[0])
    USER(init)(&own.state);
  ENTRY(&own.state ARGUMENTS);
  USER(sieve_store)(&own, place);
  return 1;
}

static inline USER(sieve_state)
    USER(sieve_merge)(__global const ulong *states, long groups, long group, long items) {
  USER(sieve_state) total = {.words = {0}}, other;
  USER(init)(&total.state);
  for (long item = 0, merged = 0; item < items; item++) {
    __global const ulong *place = states + (item * groups + group) * STATE_WORDS;
    if (!place[0])
      continue;
    USER(sieve_load)(&other, place);
    if (merged++)
      USER(merge)(&total.state, &other.state);
    else
      total = other;
  }
  return total;
}

static inline RESULT USER(sieve_final)(__global const ulong *states, long groups, long group,
                                       long items, long rows) {
  USER(sieve_state) total = USER(sieve_merge)(states, groups, group, rows ? items : 0);
  return USER(final)(&total.state);
}

#if STANDALONE
__kernel void measure(__global ulong *words) {
  *words = STATE_WORDS;
}

__kernel void add_rows(__global ulong *states, long count, __global const ulong *rows,
                       __global const uchar *bytes GLOBALS) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    __global const ulong *row = rows + i * ROW_WORDS;
    USER(sieve_call)(states, 1, 0, 0 ROW_ARGUMENTS);
  }
}

/* Leaves the merged state first, and its result after it. */
__kernel void finish(__global ulong *states, long items) {
  USER(sieve_state) total = USER(sieve_merge)(states, 1, 0, items);
  USER(sieve_store)(&total, states);
  *(__global STORED_RESULT *)(states + STATE_WORDS) = USER(final)(&total.state);
}
#endif

#undef STATE_WORDS
