/* Codes of a number of bits that is only known at the launch. It follows codes.cl. */

static int is_whole(ulong bits) {
  return bits >= 8 && !(bits & (bits - 1));
}

static ulong read_bits(global const uchar *codes, ulong bits, ulong row) {
  return is_whole(bits) ? read_code(codes, bits / 8, row)
                        : packed_code((global const uint *)codes, row, bits);
}

/* Other work-items write the rest of the word. */
static void write_in_word(global uint *word, uint mask, uint bits) {
  if (mask) {
    atomic_and(word, ~mask);
    atomic_or(word, bits);
  }
}

static void write_bits(global uchar *codes, ulong bits, ulong row, ulong code) {
  if (is_whole(bits)) {
    write_code(codes, bits / 8, row, code);
    return;
  }
  global uint *words = (global uint *)codes + row * bits / 32;
  const ulong shift = row * bits % 32, mask = ((1UL << bits) - 1) << shift;
  write_in_word(words, (uint)mask, (uint)(code << shift));
  write_in_word(words + 1, (uint)(mask >> 32), (uint)(code << shift >> 32));
}
