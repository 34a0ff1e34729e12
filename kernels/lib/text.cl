/* Nearly unique text, as LAYOUT_TEXT stores it. */

struct text {
  __global const uchar *at, *end;
};

INLINE int text_is_null(__global const uchar *column, int row) {
  return ((__global const long *)column)[row + 1] < 0;
}

INLINE struct text text_of(__global const uchar *column, int row) {
  __global const long *offsets = (__global const long *)column + row;
  const struct text text = {column + (offsets[0] & LONG_MAX), column + (offsets[1] & LONG_MAX)};
  return text;
}

INLINE long text_start(__global const uchar *column, int row) {
  return text_of(column, row).at - column;
}

INLINE long text_bytes(__global const uchar *column, int row) {
  const struct text text = text_of(column, row);
  return text.end - text.at;
}

INLINE int text_order(struct text a, struct text b) {
  for (; a.at < a.end && b.at < b.end; a.at++, b.at++)
    if (*a.at != *b.at)
      return *a.at < *b.at ? -1 : 1;
  return (a.at < a.end) - (b.at < b.end);
}

INLINE int text_compare(__global const uchar *column, int row, __global const uchar *bytes,
                        long length) {
  const struct text constant_text = {bytes, bytes + length};
  return text_order(text_of(column, row), constant_text);
}

INLINE int text_compare_rows(__global const uchar *a, int a_row, __global const uchar *b,
                             int b_row) {
  return text_order(text_of(a, a_row), text_of(b, b_row));
}

/* As sketch_key() in stats/sketch.c. */
INLINE long text_key(__global const uchar *column, int row) {
  ulong key = 0xCBF29CE484222325UL;
  for (struct text text = text_of(column, row); text.at < text.end; text.at++)
    key = (key ^ *text.at) * 0x100000001B3UL;
  return key;
}

/* length() and LIKE end at a NUL. */
INLINE int text_has_more(struct text text) {
  return text.at < text.end && *text.at != 0;
}

INLINE struct text text_skip_character(struct text text) {
  if (*text.at++ >= 0xC0)
    while (text.at < text.end && (*text.at & 0xC0) == 0x80)
      text.at++;
  return text;
}

INLINE int text_length(__global const uchar *column, int row) {
  int length = 0;
  for (struct text text = text_of(column, row); text_has_more(text); length++)
    text = text_skip_character(text);
  return length;
}

INLINE uint fold_case(uint byte, int ignore_case) {
  return ignore_case && byte - 'A' < 26 ? byte | 0x20 : byte;
}

struct __attribute__((packed)) unaligned {
  ulong bytes;
};

#define ONES 0x0101010101010101UL

/* Flags the first byte that is zero, and perhaps some after it. */
INLINE ulong zero_bytes(ulong bytes) {
  return (bytes - ONES) & ~bytes & ONES * 0x80;
}

/* Moves towards the next place where the two bytes may stand, in either case, but not past a NUL.
 * `second` is 0 if any will do. */
INLINE struct text text_seek(struct text text, uint first, uint second) {
  while (text.end - text.at > 8) {
    const ulong bytes = ((__global const struct unaligned *)text.at)->bytes;
    const ulong after = ((__global const struct unaligned *)(text.at + 1))->bytes;
    const ulong differences = ((bytes | ONES * 0x20) ^ ONES * (first | 0x20)) |
                              (second ? (after | ONES * 0x20) ^ ONES * (second | 0x20) : 0);
    const ulong stops = zero_bytes(differences) | zero_bytes(bytes);
    if (stops) {
      text.at += popcount(~stops & (stops - 1)) / 8;
      break;
    }
    text.at += 8;
  }
  return text;
}

INLINE int is_literal(uint byte, uint escape) {
  return byte && byte != '%' && byte != '_' && byte != escape;
}

/* `pattern` ends in a NUL. A mismatch returns to the last %, which then takes one more character.
 */
INLINE int text_like(__global const uchar *column, int row, __global const uchar *pattern,
                     uint escape, int ignore_case) {
  struct text text = text_of(column, row);
  struct text resume = text;
  __global const uchar *after_percent = 0;
  for (;;) {
    uint wanted = *pattern;
    if (wanted == '%') {
      after_percent = ++pattern;
      resume = text;
      if (!*pattern)
        return 1;
      continue;
    }
    if (pattern == after_percent && is_literal(wanted, escape))
      resume = text = text_seek(text, wanted, is_literal(pattern[1], escape) ? pattern[1] : 0);
    if (!text_has_more(text))
      return !wanted;
    if (wanted == '_') {
      text = text_skip_character(text);
      pattern++;
      continue;
    }
    if (wanted && wanted == escape)
      wanted = *++pattern;
    if (fold_case(*text.at, ignore_case) == fold_case(wanted, ignore_case)) {
      text.at++;
      pattern++;
    } else if (after_percent) {
      text = resume = text_skip_character(resume);
      pattern = after_percent;
    } else {
      return 0;
    }
  }
}
