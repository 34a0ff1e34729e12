/* Makes the arrays of a user's whole kernels. */

__kernel void clear(__global ulong *words, long count) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0))
    words[i] = 0;
}

/* Appends one word of each row to an array that has `first` items, each of `width` bytes. */
__kernel void append(__global uchar *array, long first, long width, __global const ulong *rows,
                     long first_word, long row_words, long count) {
  for (long i = get_global_id(0); i < count; i += get_global_size(0)) {
    const ulong word = rows[first_word + i * row_words];
    if (width == 8)
      ((__global ulong *)array)[first + i] = word;
    else if (width == 4)
      ((__global uint *)array)[first + i] = word;
    else if (width == 2)
      ((__global ushort *)array)[first + i] = word;
    else
      array[first + i] = word;
  }
}
