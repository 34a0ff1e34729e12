/* Text, as SQLite's functions read it: UTF-8 that may be invalid and may hold NULs.
 *
 * In an operation a text is three integers: the addresses of its first byte and of the one after
 * its last, and a fold to apply to each byte. So lower(), substr() and trim() copy nothing. An
 * address is good for one launch, and is never stored. */

/* A fold is the first of the 26 letters that change their case. */
#define FOLD_NONE 0x100
#define FOLD_LOWER 'A'
#define FOLD_UPPER 'a'

#define TRIM_LEFT 1
#define TRIM_RIGHT 2

#define ONES 0x0101010101010101UL
#define HIGH_BITS 0x8080808080808080UL

struct text {
  __global const uchar *at, *end;
};

struct __attribute__((packed)) unaligned {
  ulong bytes;
};

/* Rows of LAYOUT_TEXT */

INLINE int text_is_null(__global const uchar *column, int row) {
  return ((__global const long *)column)[row + 1] < 0;
}

INLINE long text_start(__global const uchar *column, int row) {
  return ((__global const long *)column)[row] & LONG_MAX;
}

INLINE long text_bytes(__global const uchar *column, int row) {
  return text_start(column, row + 1) - text_start(column, row);
}

/* Where row `row` + `after` begins. */
INLINE long text_address(__global const uchar *column, int row, int after) {
  return (long)(size_t)(column + text_start(column, row + after));
}

/* Bytes and characters */

INLINE struct text text_between(long at, long end) {
  const struct text text = {(__global const uchar *)(size_t)at,
                            (__global const uchar *)(size_t)end};
  return text;
}

/* A part of the text that begins at `first`, as its offset above its length. */
INLINE long text_part(struct text part, long first) {
  return ((long)(size_t)part.at - first) << 32 | (long)(part.end - part.at);
}

INLINE uint folded(uint character, uint fold) {
  return fold != FOLD_NONE && character - fold < 26 ? character ^ 0x20 : character;
}

INLINE ulong eight_bytes(__global const uchar *at) {
  return ((__global const struct unaligned *)at)->bytes;
}

/* Flags the first byte that is zero, and perhaps some after it. */
INLINE ulong zero_bytes(ulong bytes) {
  return (bytes - ONES) & ~bytes & HIGH_BITS;
}

INLINE int continues_character(uint byte) {
  return (byte & 0xC0) == 0x80;
}

/* length(), substr() and LIKE end at a NUL. */
INLINE int text_has_more(struct text text) {
  return text.at < text.end && *text.at != 0;
}

INLINE struct text text_skip_character(struct text text) {
  if (*text.at++ >= 0xC0)
    while (text.at < text.end && continues_character(*text.at))
      text.at++;
  return text;
}

/* The code point of the bytes that text_skip_character() passed. */
INLINE uint code_point(__global const uchar *at, __global const uchar *end) {
  if (*at < 0xC0)
    return *at;
  uint point = *at & (0x7F >> (clz(~((uint)*at << 24)) & 15));
  while (++at < end)
    point = point << 6 | (*at & 0x3F);
  return point < 0x80 || point >> 11 == 0xD800 >> 11 || (point | 1) == 0xFFFF ? 0xFFFD : point;
}

/* Passes up to `*count` characters, and subtracts those that there were. */
INLINE struct text text_skip(struct text text, long *count) {
  while (*count > 0 && text_has_more(text)) {
    const ulong bytes = *count >= 8 && text.end - text.at >= 8 ? eight_bytes(text.at) : 0;
    if ((bytes & HIGH_BITS) | zero_bytes(bytes)) {
      text = text_skip_character(text);
      *count -= 1;
    } else {
      text.at += 8;
      *count -= 8;
    }
  }
  return text;
}

/* Moves towards the next place where the two bytes may stand, in either case, but not past a NUL.
 * `second` is 0 if any will do. */
INLINE struct text text_seek(struct text text, uint first, uint second) {
  while (text.end - text.at > 8) {
    const ulong bytes = eight_bytes(text.at), after = eight_bytes(text.at + 1);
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

INLINE int bytes_order(__global const uchar *a, uint a_fold, __global const uchar *b, uint b_fold,
                       long count) {
  long i = 0;
  while (a_fold == b_fold && i + 8 <= count && eight_bytes(a + i) == eight_bytes(b + i))
    i += 8;
  for (; i < count; i++) {
    const int difference = (int)folded(a[i], a_fold) - (int)folded(b[i], b_fold);
    if (difference)
      return difference < 0 ? -1 : 1;
  }
  return 0;
}

/* SQL's functions */

INLINE int text_compare(long a_at, long a_end, uint a_fold, long b_at, long b_end, uint b_fold) {
  const long a_bytes = a_end - a_at, b_bytes = b_end - b_at;
  const int order = bytes_order(text_between(a_at, a_end).at, a_fold, text_between(b_at, b_end).at,
                                b_fold, min(a_bytes, b_bytes));
  return order ? order : (a_bytes > b_bytes) - (a_bytes < b_bytes);
}

/* A number in the order of the texts, which only those of over PREFIX_BYTES can share. */
#define PREFIX_BYTES 7

INLINE long text_prefix(long at, long end, uint fold) {
  const struct text text = text_between(at, end);
  const int count = min(end - at, (long)PREFIX_BYTES);
  long prefix = end - at > PREFIX_BYTES ? PREFIX_BYTES + 1 : count;
  for (int i = 0; i < count; i++)
    prefix |= (long)folded(text.at[i], fold) << (8 * (PREFIX_BYTES - i) - 4);
  return prefix;
}

/* As sketch_key() in stats/sketch.c. */
INLINE long text_key(long at, long end, uint fold) {
  ulong key = 0xCBF29CE484222325UL;
  for (struct text text = text_between(at, end); text.at < text.end; text.at++)
    key = (key ^ folded(*text.at, fold)) * 0x100000001B3UL;
  return key;
}

INLINE int text_length(long at, long end) {
  long left = end - at;
  text_skip(text_between(at, end), &left);
  return end - at - left;
}

/* substr(), as a text_part(). Both numbers fit an int. Characters count from 1, or back from -1,
 * and a negative count takes those before the position. */
INLINE long text_substring(long at, long end, long position, long count) {
  const long anchor = position < 0 ? position + text_length(at, end) : position - 1;
  long before = max(min(anchor, anchor + count), 0L);
  long within = max(anchor, anchor + count) - before;
  struct text part = text_skip(text_between(at, end), &before);
  part.end = text_skip(part, &within).at;
  return text_part(part, at);
}

/* instr() */
INLINE int text_find(long at, long end, uint fold, long word_at, long word_end, uint word_fold) {
  const struct text text = text_between(at, end), word = text_between(word_at, word_end);
  const long bytes = word_end - word_at;
  if (bytes == 0)
    return 1;
  for (struct text rest = text;; rest.at++) {
    rest = text_seek(rest, word.at[0], bytes > 1 ? word.at[1] : 0);
    if (rest.end - rest.at < bytes)
      return 0;
    if ((rest.at == text.at || !continues_character(*rest.at)) &&
        bytes_order(rest.at, fold, word.at, word_fold, bytes) == 0) {
      int position = 1;
      for (; rest.at > text.at; rest.at--)
        position += !continues_character(*rest.at);
      return position;
    }
  }
}

/* The trims, as a text_part(). Characters of the set are tried in their order, as plain bytes. */
INLINE long text_trim(long at, long end, uint fold, long set_at, long set_end, int sides) {
  struct text text = text_between(at, end);
  for (int side = TRIM_LEFT; side <= TRIM_RIGHT; side++) {
    struct text set = text_between(set_at, set_end);
    while (sides & side && text_has_more(set)) {
      __global const uchar *character = set.at;
      set = text_skip_character(set);
      const long bytes = set.at - character;
      if (bytes > text.end - text.at || bytes_order(side == TRIM_LEFT ? text.at : text.end - bytes,
                                                    fold, character, FOLD_NONE, bytes))
        continue;
      text.at += side == TRIM_LEFT ? bytes : 0;
      text.end -= side == TRIM_RIGHT ? bytes : 0;
      set = text_between(set_at, set_end);
    }
  }
  return text_part(text, at);
}

/* CAST to INTEGER: the digits that the text starts with, or the nearest number that fits. */
INLINE long text_integer(long at, long end) {
  struct text text = text_between(at, end);
  while (text.at < text.end && (*text.at == ' ' || (uint)*text.at - '\t' < 5))
    text.at++;
  const int negative = text.at < text.end && *text.at == '-';
  text.at += negative || (text.at < text.end && *text.at == '+');
  const ulong most = (ulong)LONG_MAX + negative;
  ulong magnitude = 0;
  for (; text.at < text.end && (uint)*text.at - '0' < 10; text.at++)
    magnitude = magnitude > LONG_MAX / 10 ? most : min(magnitude * 10 + (*text.at - '0'), most);
  return negative ? 0 - magnitude : magnitude;
}

/* LIKE and GLOB. A pattern is a list of words, made by plan/native/pattern.c: code points, the
 * words below, and a 0. A set's word holds its number of ranges, and their bounds follow it. */
#define PATTERN_MANY 0x01000000U
#define PATTERN_WITHIN 0x02000000U
#define PATTERN_OUTSIDE 0x04000000U
#define PATTERN_RANGES(word) ((word) < PATTERN_MANY ? 0 : (word) % PATTERN_MANY)

INLINE int pattern_accepts(__global const uint *pattern, uint character) {
  if (*pattern < PATTERN_MANY)
    return character == *pattern;
  int within = 0;
  for (uint i = 0; i < PATTERN_RANGES(*pattern); i++)
    within |= pattern[2 * i + 1] <= character && character <= pattern[2 * i + 2];
  return within == (*pattern < PATTERN_OUTSIDE);
}

/* A mismatch returns to the last PATTERN_MANY, which then takes one more character. */
INLINE int text_matches(__global const uint *pattern, long at, long end, uint fold) {
  struct text text = text_between(at, end), resume = text;
  __global const uint *after_many = 0;
  for (;;) {
    if (*pattern == PATTERN_MANY) {
      after_many = ++pattern;
      resume = text;
      if (!*pattern)
        return 1;
      continue;
    }
    if (pattern == after_many && *pattern < 0x80)
      resume = text = text_seek(text, *pattern, pattern[1] < 0x80 ? pattern[1] : 0);
    if (!text_has_more(text))
      return !*pattern;
    if (*pattern < 0x80 && *pattern == folded(*text.at, fold)) {
      text.at++;
      pattern++;
      continue;
    }
    __global const uchar *character = text.at;
    text = text_skip_character(text);
    if (pattern_accepts(pattern, folded(code_point(character, text.at), fold))) {
      pattern += 1 + 2 * PATTERN_RANGES(*pattern);
    } else if (after_many) {
      text = resume = text_skip_character(resume);
      pattern = after_many;
    } else {
      return 0;
    }
  }
}
