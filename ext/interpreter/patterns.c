/* LIKE and GLOB over a vector. Texts that lie end to end are searched as one, for three bytes of
 * the pattern's longest word, and only those that have them are matched. */
#include "interpreter/machine_state.h"
#include "stats/kernel_library.h"

enum {
  CLUES = 3,
  CASE_BIT = 0x20
};

/* Bytes that every match has, in either case, at these distances from the first. */
struct clues {
  uint8_t bytes[CLUES];
  int places[CLUES];
};

/* False if the pattern has no two ASCII characters in a row. */
static bool find_clues(const uint32_t *pattern, struct clues *clues) {
  const uint32_t *word = pattern;
  int longest = 0;
  for (int length = 0; *pattern; pattern += 1 + 2 * PATTERN_RANGES(*pattern)) {
    length = *pattern < 0x80 ? length + 1 : 0;
    if (length > longest) {
      longest = length;
      word = pattern + 1 - length;
    }
  }
  for (int i = 0; i < CLUES && longest > 1; i++) {
    clues->places[i] = (longest - 1) * i / (CLUES - 1);
    clues->bytes[i] = (uint8_t)(word[clues->places[i]] | CASE_BIT);
  }
  return longest > 1;
}

/* A flag for each of FLAG_ROWS places from `at`. */
static ALWAYS_INLINE uint64_t flag_clues(const uint8_t *at, struct clues clues) {
  uint8_t found[FLAG_ROWS];
  for (int i = 0; i < FLAG_ROWS; i++)
    found[i] = (uint8_t)(((at[i] | CASE_BIT) ^ clues.bytes[0]) |
                         ((at[i + clues.places[1]] | CASE_BIT) ^ clues.bytes[1]) |
                         ((at[i + clues.places[2]] | CASE_BIT) ^ clues.bytes[2]))
                   ? 0
                   : 0xFF;
  return flags_of_bytes(found);
}

/* Marks those of some adjoining texts in which the clues begin, or all if they are too short. */
static ALWAYS_INLINE void mark_texts(const union word *starts, const union word *ends, int count,
                                     struct clues clues, union word *marks) {
  const uint8_t *at = starts[0].address;
  int64_t last = ends[count - 1].integer - starts[0].integer - clues.places[CLUES - 1] - FLAG_ROWS;
  for (int i = 0; i < count; i++)
    marks[i].bits = last < 0;
  for (int64_t place = 0, row = 0; last >= 0 && place < last + FLAG_ROWS; place += FLAG_ROWS) {
    int64_t first = place < last ? place : last;
    uint64_t flags = flag_clues(at + first, clues) >> (place - first);
    for (; flags; flags &= flags - 1) {
      while (ends[row].integer <= starts[0].integer + place + __builtin_ctzll(flags))
        row++;
      marks[row].bits = 1;
    }
  }
}

VECTORISED_OPERATION(run_text_matches) {
  const uint32_t *pattern = INPUT(0)->address;
  const union word *starts = INPUT(1), *ends = INPUT(2), *folds = INPUT(3);
  union word *out = OUTPUT;
  struct clues clues;
  bool has_clues = find_clues(pattern, &clues);
  for (int first = 0, end = 1; has_clues && first < count; first = end++) {
    while (end < count && starts[end].bits == ends[end - 1].bits)
      end++;
    mark_texts(starts + first, ends + first, end - first, clues, out + first);
  }
  for (int i = 0; i < count; i++)
    if (!has_clues || out[i].bits)
      out[i].integer =
          text_matches(pattern, starts[i].integer, ends[i].integer, (uint)folds[i].bits);
  return count;
}
