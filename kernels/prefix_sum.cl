/* Replaces each of `count` numbers by the sum of those before it, and puts the sum of all after the
 * last and in `total`. It runs as one work-group of up to 256. */
__kernel void prefix_sum(__global uchar *scratch, long numbers_offset, long count,
                         long total_offset) {
  __local ulong sums[256];
  __global ulong *numbers = (__global ulong *)(scratch + numbers_offset);
  const int item = get_local_id(0);
  const int items = get_local_size(0);
  const long begin = count * item / items;
  const long end = count * (item + 1) / items;

  ulong sum = 0;
  for (long i = begin; i < end; i++)
    sum += numbers[i];
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);

  sum = 0;
  for (int i = 0; i < item; i++)
    sum += sums[i];
  for (long i = begin; i < end; i++) {
    const ulong number = numbers[i];
    numbers[i] = sum;
    sum += number;
  }
  if (item == items - 1)
    numbers[count] = *(__global ulong *)(scratch + total_offset) = sum;
}
