/* What the work-group of one page does together. The host defines GROUP_SIZE, a power of two. */

/* Leaves in sums[i] the total of the numbers of work-items 0 to i, for `count` of them. A count of
 * 1 costs little. No work-item may be reading `sums`. */
INLINE void add_up(__local ulong *sums, ulong number, uint count) {
  uint item = get_local_id(0);
  sums[item] = number;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint step = 1; step < count; step *= 2) {
    number += item >= step ? sums[item - step] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[item] = number;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

/* The first of `count` ascending ends that lies above `place`. The last one does. */
INLINE uint first_above(__local const ulong *ends, uint count, ulong place) {
  uint first = 0;
  for (; count > 1; count -= count / 2)
    first += ends[first + count / 2 - 1] <= place ? count / 2 : 0;
  return first;
}
