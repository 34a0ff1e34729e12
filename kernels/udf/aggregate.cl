/* Makes a user's aggregate callable, in the two ways that udf/fused_aggregate.c describes. Its
 * macros come from udf/glue.c.
 *
 * No two work-items ever share a state, so none needs a lock. In memory a state follows a word that
 * is 0 until it has been initialised. A parameter `after` only orders the pipelines. */

#define STATE_WORDS (1 + (sizeof(STATE) + 7) / 8)

typedef struct {
  union {
    STATE state;
    ulong words[STATE_WORDS - 1];
  } as;
  int used;
} USER(sieve_state);

static inline void USER(sieve_load)(USER(sieve_state) * own, __global const ulong *place) {
  own->used = place[0];
  for (uint i = 1; i < STATE_WORDS; i++)
    own->as.words[i - 1] = place[i];
}

static inline void USER(sieve_store)(const USER(sieve_state) * own, __global ulong *place) {
  place[0] = own->used;
  for (uint i = 1; i < STATE_WORDS; i++)
    place[i] = own->as.words[i - 1];
}

static inline void USER(sieve_start)(USER(sieve_state) * own GLOBALS) {
  if (!own->used)
    USER(init)(&own->as.state GLOBALS_OF_init);
  own->used = 1;
}

static inline void USER(sieve_step)(USER(sieve_state) * own PARAMETERS GLOBALS) {
  USER(sieve_start)(own PASS_GLOBALS);
  ENTRY(&own->as.state ARGUMENTS);
}

/* Takes `count` rows that lie one after another. */
static inline void USER(sieve_step_rows)(USER(sieve_state) * own, __global const ulong *row,
                                         long count, __global const uchar *bytes GLOBALS) {
  for (; count > 0; count--, row += ROW_WORDS)
    USER(sieve_step)(own ROW_ARGUMENTS PASS_GLOBALS);
}

/* Takes `count` states that lie `stride` apart. The user's merge() sees only those with rows. */
static inline void USER(sieve_merge)(USER(sieve_state) * total, __global const ulong *states,
                                     long first, long stride, long count GLOBALS) {
  USER(sieve_state) other;
  for (long i = 0; i < count; i++) {
    USER(sieve_load)(&other, states + (first + i * stride) * STATE_WORDS);
    if (other.used && total->used)
      USER(merge)(&total->as.state, &other.as.state GLOBALS_OF_merge);
    else if (other.used)
      *total = other;
  }
}

static inline RESULT USER(sieve_result)(USER(sieve_state) * total GLOBALS) {
  USER(sieve_start)(total PASS_GLOBALS);
  return USER(final)(&total->as.state GLOBALS_OF_final);
}

static inline long USER(sieve_word)(const USER(sieve_state) * total, int number) {
  return number ? total->as.words[number - 1] : total->used;
}

/* With a state for each work-item and group. */

static inline int USER(sieve_call)(__global ulong *states, long groups, long group,
                                   int is_null PARAMETERS GLOBALS) {
  if (is_null)
    return 0;
  __global ulong *place = states + (get_global_id(0) * groups + group) * STATE_WORDS;
  USER(sieve_state) own;
  USER(sieve_load)(&own, place);
  USER(sieve_start)(&own PASS_GLOBALS);
  ENTRY(&own.as.state ARGUMENTS);
  USER(sieve_store)(&own, place);
  return 1;
}

/* A work-item with one small state may hold rows back, and step many side by side in states of
 * their own: a loop that a CPU's compiler vectorises. `held` has each work-item's count and rows.
 */

#define LANES 16
#define HELD_WORDS(most) (((most) + LANES) * ROW_WORDS)

static inline __attribute__((always_inline)) void
USER(sieve_step_lane)(STATE *lane PARAMETERS GLOBALS) {
  ENTRY(lane ARGUMENTS);
}

static inline void USER(sieve_step_lanes)(__global ulong *place, __global const ulong *rows,
                                          long count GLOBALS) {
  __global const uchar *bytes = 0;
  STATE lanes[LANES];
  for (int lane = 0; lane < LANES; lane++)
    USER(init)(&lanes[lane] GLOBALS_OF_init);
  for (long first = 0; first < count; first += LANES) {
#pragma unroll 1
    for (int lane = 0; lane < LANES; lane++) {
      __global const ulong *row = rows + (first + lane) * ROW_WORDS;
      USER(sieve_step_lane)(&lanes[lane] ROW_ARGUMENTS PASS_GLOBALS);
    }
  }
  USER(sieve_state) own;
  USER(sieve_load)(&own, place);
  for (int lane = 0; lane < LANES; lane++, own.used = 1)
    if (own.used)
      USER(merge)(&own.as.state, &lanes[lane] GLOBALS_OF_merge);
    else
      own.as.state = lanes[lane];
  USER(sieve_store)(&own, place);
}

static inline int USER(sieve_hold)(__global ulong *states, long groups, __global ulong *held,
                                   long most, int is_null PARAMETERS GLOBALS) {
  __global ulong *count = held + get_global_id(0) * HELD_WORDS(most);
  __global ulong *row = count + 1 + *count * ROW_WORDS;
  SAVE_ROW
  if ((*count += !is_null) == most) {
    USER(sieve_step_lanes)
    (states + get_global_id(0) * groups * STATE_WORDS, count + 1, most PASS_GLOBALS);
    *count = 0;
  }
  return !is_null;
}

static inline int USER(sieve_step_held)(__global ulong *states, long groups,
                                        __global const ulong *held, long most, long item,
                                        long after GLOBALS) {
  __global const ulong *count = held + item * HELD_WORDS(most);
  USER(sieve_state) own;
  USER(sieve_load)(&own, states + item * groups * STATE_WORDS);
  USER(sieve_step_rows)(&own, count + 1, *count, 0 PASS_GLOBALS);
  USER(sieve_store)(&own, states + item * groups * STATE_WORDS);
  return 1;
}

static inline int USER(sieve_fold)(__global ulong *states, long first, long stride, long count,
                                   long after GLOBALS) {
  USER(sieve_state) total = {.used = 0};
  USER(sieve_merge)(&total, states, first, stride, count PASS_GLOBALS);
  USER(sieve_store)(&total, states + first * STATE_WORDS);
  return 1;
}

static inline RESULT USER(sieve_final)(__global const ulong *states, long group, long groups,
                                       long items, long after GLOBALS) {
  USER(sieve_state) total = {.used = 0};
  USER(sieve_merge)(&total, states, group, groups, items PASS_GLOBALS);
  return USER(sieve_result)(&total PASS_GLOBALS);
}

static inline long USER(sieve_final_word)(int number, __global const ulong *states, long group,
                                          long groups, long items, long after GLOBALS) {
  USER(sieve_state) total = {.used = 0};
  USER(sieve_merge)(&total, states, group, groups, items PASS_GLOBALS);
  return USER(sieve_word)(&total, number);
}

/* With the rows gathered by group. A group has the `count` places before `end`, which is 0 if a
 * hash table had no room for it; the query then runs again. */

/* `taken` counts the places of all groups, and then those of the group that ends at each place. */
static inline long USER(sieve_reserve)(__global uint *taken, long count GLOBALS) {
  return count ? atomic_add(taken, (uint)count) + count : 0;
}

/* Marks the state of each run of `run` places that lies within one group. */
static inline int USER(sieve_gather)(__global ulong *rows, __global uint *taken,
                                     __global ulong *states, long run, long end, long count,
                                     int is_null PARAMETERS GLOBALS) {
  const long place = is_null || !end ? end : end - count + atomic_inc(taken + end);
  if (place >= end)
    return 0;
  __global ulong *row = rows + place * ROW_WORDS;
  SAVE_ROW
  if ((uint)place % (uint)run == 0 && place + run <= end)
    states[place / run * STATE_WORDS] = 1;
  return 1;
}

static inline int USER(sieve_step_run)(__global const ulong *rows, __global ulong *states, long run,
                                       long number, long after GLOBALS) {
  if (!states[number * STATE_WORDS])
    return 0;
  USER(sieve_state) own = {.used = 0};
  USER(sieve_step_rows)(&own, rows + number * run * ROW_WORDS, run, 0 PASS_GLOBALS);
  USER(sieve_store)(&own, states + number * STATE_WORDS);
  return 1;
}

static inline USER(sieve_state)
    USER(sieve_gathered)(__global const ulong *rows, __global const ulong *states, long run,
                         long end, long count GLOBALS) {
  USER(sieve_state) total = {.used = 0};
  const long start = end ? end - count : 0, first_run = (start + run - 1) / run;
  const long runs = max(end / run - first_run, 0L);
  const long head = min(first_run * run, end), tail = head + runs * run;
  USER(sieve_step_rows)(&total, rows + start * ROW_WORDS, head - start, 0 PASS_GLOBALS);
  USER(sieve_merge)(&total, states, first_run, 1, runs PASS_GLOBALS);
  USER(sieve_step_rows)(&total, rows + tail * ROW_WORDS, end - tail, 0 PASS_GLOBALS);
  return total;
}

static inline RESULT USER(sieve_final_gathered)(__global const ulong *rows,
                                                __global const ulong *states, long run, long end,
                                                long count, long after GLOBALS) {
  USER(sieve_state) total = USER(sieve_gathered)(rows, states, run, end, count PASS_GLOBALS);
  return USER(sieve_result)(&total PASS_GLOBALS);
}

static inline long USER(sieve_final_gathered_word)(int number, __global const ulong *rows,
                                                   __global const ulong *states, long run, long end,
                                                   long count, long after GLOBALS) {
  USER(sieve_state) total = USER(sieve_gathered)(rows, states, run, end, count PASS_GLOBALS);
  return USER(sieve_word)(&total, number);
}

#if STANDALONE
__kernel void measure(__global ulong *words) {
  *words = STATE_WORDS;
}

__kernel void add_rows(__global ulong *states, long count, __global const ulong *rows,
                       __global const uchar *bytes GLOBALS) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    __global const ulong *row = rows + i * ROW_WORDS;
    USER(sieve_call)(states, 1, 0, 0 ROW_ARGUMENTS PASS_GLOBALS);
  }
}

/* Leaves the merged state first, and its result after it. */
__kernel void finish(__global ulong *states, long items GLOBALS) {
  USER(sieve_fold)(states, 0, 1, items, 0 PASS_GLOBALS);
  const RESULT result = USER(sieve_final)(states, 0, 1, 1, 0 PASS_GLOBALS);
  *(__global STORED_RESULT *)(states + STATE_WORDS) = result;
}
#endif

#undef STATE_WORDS
#undef LANES
#undef HELD_WORDS
