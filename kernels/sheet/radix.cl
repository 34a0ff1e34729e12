/* One pass of a GPU's stable radix sort, by eight bits of each key. A work-group takes `share`
 * consecutive keys. The host's cores have base/sort.c, which is shaped for their caches. */

#define DIGITS 256 /* and as many work-items in a group */
#define TEAMS (DIGITS / 32)

#define RADIX_PARAMETERS                                                                           \
  __global const ulong *keys, long rows, long width, long word, long shift, long share,            \
      __global ulong *places
#define DIGIT(row) (int)(keys[(row)*width + word] >> shift & (DIGITS - 1))

/* The counts are listed digit by digit, so that their prefix sums are the places to write at. */
__kernel void count_digits(RADIX_PARAMETERS) {
  __local uint counts[DIGITS];
  const int item = get_local_id(0);
  const long first = get_group_id(0) * share, end = min(first + share, rows);
  counts[item] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (long row = first + item; row < end; row += DIGITS)
    atomic_add(counts + DIGIT(row), 1U);
  barrier(CLK_LOCAL_MEM_FENCE);
  places[item * get_num_groups(0) + get_group_id(0)] = counts[item];
}

/* In each round a work-item sets its own bit in its team's word for its digit. The bits before that
 * one are then the keys that go before its key. Work-item d keeps the place of digit d. */
__kernel void scatter_digits(RADIX_PARAMETERS, __global ulong *sorted) {
  __local uint holders[TEAMS * DIGITS], starts[TEAMS * DIGITS];
  const int item = get_local_id(0), team = item / 32 * DIGITS;
  const uint bit = 1U << item % 32;
  const long first = get_group_id(0) * share, end = min(first + share, rows);
  uint place = places[item * get_num_groups(0) + get_group_id(0)];
  for (long round = first; round < end; round += DIGITS) {
    const long row = round + item;
    const int digit = row < end ? DIGIT(row) : 0;
    for (int i = item; i < TEAMS * DIGITS; i += DIGITS)
      holders[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row < end)
      atomic_or(holders + team + digit, bit);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint before = popcount(holders[team + digit] & (bit - 1));
    for (int i = item; i < TEAMS * DIGITS; i += DIGITS) {
      starts[i] = place;
      place += popcount(holders[i]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const long to = starts[team + digit] + before;
    for (long i = 0; row < end && i < width; i++)
      sorted[to * width + i] = keys[row * width + i];
  }
}
