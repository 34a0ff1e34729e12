/* Clears `count` runs of 16 bytes. A query's tables lie side by side, so one launch clears all. */
__kernel void fill(__global uchar *scratch, long offset, long count) {
  __global uint4 *words = (__global uint4 *)(scratch + offset);
  const long item = get_global_id(0);
  const long items = get_global_size(0);
  if (get_local_size(0) == 1) {
    for (long i = count * item / items, end = count * (item + 1) / items; i < end; i++)
      words[i] = 0;
  } else {
    for (long i = item; i < count; i += items)
      words[i] = 0;
  }
}
