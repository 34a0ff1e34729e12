/* Each kernel reads the whole buffer. No byte is zero, so the stores never happen; they keep the
 * compiler from dropping the loads. */

kernel void read_strided(global uint4 *data, ulong bytes) {
  uint4 seen = 0;
  for (ulong i = get_global_id(0); i < bytes / sizeof seen; i += get_global_size(0))
    seen |= data[i];
  if (any(seen == 0))
    data[0] = 1;
}

/* Four streams at a time, as a scan of several columns has. */
kernel void read_ranges(global uint16 *data, ulong bytes) {
  uint16 seen = 0;
  ulong quarter = bytes / sizeof seen / 4;
  ulong end = quarter * (get_global_id(0) + 1) / get_global_size(0);
  for (ulong i = quarter * get_global_id(0) / get_global_size(0); i < end; i++)
    seen |= data[i] | data[i + quarter] | data[i + 2 * quarter] | data[i + 3 * quarter];
  if (any(seen == 0))
    data[0] = 1;
}
