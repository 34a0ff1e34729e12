/* Codes of a number of bits that is only known at the launch. */

static ulong read_code(global const uchar *codes, ulong bits, ulong row) {
  if (bits == 8)
    return codes[row];
  if (bits == 16)
    return ((global const ushort *)codes)[row];
  if (bits == 32)
    return ((global const uint *)codes)[row];
  return bits == 64 ? ((global const ulong *)codes)[row]
                    : packed_code((global const uint *)codes, row, bits);
}

/* Other work-items write the rest of the word. */
static void write_bits(global uint *word, uint mask, uint bits) {
  if (mask) {
    atomic_and(word, ~mask);
    atomic_or(word, bits);
  }
}

static void write_code(global uchar *codes, ulong bits, ulong row, ulong code) {
  if (bits == 8) {
    codes[row] = (uchar)code;
  } else if (bits == 16) {
    ((global ushort *)codes)[row] = (ushort)code;
  } else if (bits == 32) {
    ((global uint *)codes)[row] = (uint)code;
  } else if (bits == 64) {
    ((global ulong *)codes)[row] = code;
  } else {
    global uint *words = (global uint *)codes + row * bits / 32;
    const ulong shift = row * bits % 32, mask = ((1UL << bits) - 1) << shift;
    write_bits(words, (uint)mask, (uint)(code << shift));
    write_bits(words + 1, (uint)(mask >> 32), (uint)(code << shift >> 32));
  }
}
