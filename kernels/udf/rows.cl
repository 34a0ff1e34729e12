/* What turns a query's values into the words of a user's rows; see udf/rows.h. It comes
 * before all else in its kernel. `notes` is a struct row_notes, and the text follows it. */

static inline long user_not_null(__global ulong *notes, int is_null, long word) {
  if (is_null)
    notes[1] = 1;
  return word;
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

static inline long user_float_word(double real) {
  return as_uint((float)real);
}
#endif

/* Text that finds no room is only counted. */
static inline long user_text_word(__global ulong *notes, long room, __global const uchar *bytes,
                                  long start, long count) {
  volatile __global uint *halves = (volatile __global uint *)notes;
  const long place = atomic_add(halves, (uint)count);
  if (place + count > UINT_MAX)
    atomic_inc(halves + 1);
  __global uchar *text = (__global uchar *)(notes + 2);
  for (long i = 0; i < count && place + count <= room; i++)
    text[place + i] = bytes[start + i];
  return (ulong)place << 32 | count;
}
