/* Brings a column that is on the device up to date after a write, without uploading it again. */

/* Sets `i`. With `share` 0 the work-items take turns, as suits a GPU; else each has so many in a
 * row. */
#define FOR_EACH(count, share)                                                                     \
  for (ulong i = (share) ? get_global_id(0) * (share) : get_global_id(0),                          \
             end = (share) ? min(i + (share), (count)) : (count),                                  \
             step = (share) ? 1 : get_global_size(0);                                              \
       i < end; i += step)

#ifdef RECODE

#define SIGN_BIT 0x8000000000000000UL

/* A code becomes table[code + from_base] if there is a table. Otherwise it goes by way of its
 * scaled integer. `from_power` or `to_power`, a double's bits, is set if that side holds doubles.
 */
kernel void recode(global uchar *to, ulong to_row, ulong to_bits, ulong to_base, ulong to_power,
                   global const uchar *from, ulong from_row, ulong from_bits, ulong from_base,
                   ulong from_power, global const uchar *table, ulong table_bits, ulong multiplier,
                   long divisor, ulong low, ulong high, ulong count, ulong share) {
  if (table && from_bits == 32 && to_bits == 32) { /* a large dictionary has gained a value */
    FOR_EACH(count, share) {
      ulong old = read_bits(from, 32, from_row + i);
      write_bits(to, 32, to_row + i,
                 old ? clamp(read_bits(table, 32, old + from_base), low, high) : 0);
    }
    return;
  }
  FOR_EACH(count, share) {
    ulong old = read_bits(from, from_bits, from_row + i), word = (old + from_base) * multiplier;
    if (divisor > 1)
      word = (long)word / divisor;
    ulong code = table && old ? read_bits(table, table_bits, word) : word - to_base;
#ifdef cl_khr_fp64
    if (from_power) {
      double real = as_double(old & SIGN_BIT ? old ^ SIGN_BIT : ~old);
      code = (ulong)convert_long_sat_rte(real * as_double(from_power)) - to_base;
    } else if (to_power) {
      ulong bits = as_ulong((double)(long)word / as_double(to_power));
      code = bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
    }
#endif
    write_bits(to, to_bits, to_row + i, old ? clamp(code, low, high) : 0);
  }
}

#else

/* Writes a bitmap from its words that are not zero: `pair_count` sorted pairs of place and word. */
kernel void spread(global ulong *words, global const ulong *pairs, ulong pair_count, ulong count,
                   ulong share) {
  ulong next = 0;
  FOR_EACH(count, share) {
    if (next < pair_count && pairs[2 * next] < i) {
      for (ulong above = pair_count; next < above;) {
        ulong middle = (next + above) / 2;
        if (pairs[2 * middle] < i)
          next = middle + 1;
        else
          above = middle;
      }
    }
    words[i] = next < pair_count && pairs[2 * next] == i ? pairs[2 * next++ + 1] : 0;
  }
}

#endif
