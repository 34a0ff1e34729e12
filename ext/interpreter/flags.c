#include "interpreter/flags.h"

/* A branch that depends on the bits is mispredicted, so each word lists a fixed number of rows
 * whether it has them or not. These are the shares of rows, as one in so many, from which it pays
 * to list 4 and 64. */
enum {
  SOME = 400,
  MANY = 20
};

/* The place of set bit `n` is the number of the byte's ends that have no more than `n`. */
#define ENDS(byte, n, bits) (__builtin_popcount((byte) & ((1 << (bits)) - 1)) <= (n))
#define NTH(b, n)                                                                                  \
  ENDS(b, n, 1) + ENDS(b, n, 2) + ENDS(b, n, 3) + ENDS(b, n, 4) + ENDS(b, n, 5) + ENDS(b, n, 6) +  \
      ENDS(b, n, 7)
#define LIST(b)                                                                                    \
  { NTH(b, 0), NTH(b, 1), NTH(b, 2), NTH(b, 3), NTH(b, 4), NTH(b, 5), NTH(b, 6), NTH(b, 7) }
#define LISTS_4(b) LIST(b), LIST((b) + 1), LIST((b) + 2), LIST((b) + 3)
#define LISTS_16(b) LISTS_4(b), LISTS_4((b) + 4), LISTS_4((b) + 8), LISTS_4((b) + 12)
#define LISTS_64(b) LISTS_16(b), LISTS_16((b) + 16), LISTS_16((b) + 32), LISTS_16((b) + 48)

typedef uint16_t eight_rows __attribute__((vector_size(16)));

/* For each byte, the numbers of its bits that are set. */
static const eight_rows byte_lists[256] = {LISTS_64(0), LISTS_64(64), LISTS_64(128), LISTS_64(192)};

static VECTORISED int count_bits(const uint64_t *flags, int words) {
  int count = 0;
#pragma GCC unroll 4
  for (int word = 0; word < words; word++)
    count += __builtin_popcountll(flags[word]);
  return count;
}

int flags_count(const uint64_t *flags, int rows) {
  return count_bits(flags, flag_words(rows));
}

static VECTORISED void list_by_bytes(const uint64_t *flags, int words, uint16_t *list) {
  eight_rows first = {0};
  for (const uint8_t *at = (const uint8_t *)flags; at < (const uint8_t *)(flags + words); at += 8) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++, first += 8) {
      unsigned byte = at[i];
      eight_rows rows = byte_lists[byte] + first;
      memcpy(list, &rows, sizeof rows);
      list += __builtin_popcount(byte);
    }
  }
}

static ALWAYS_INLINE void list_by_bits(const uint64_t *flags, int words, uint16_t *list,
                                       int unasked) {
  for (int word = 0; word < words; word++) {
    uint64_t bits = flags[word];
    uint16_t *end = list + __builtin_popcountll(bits);
#pragma GCC unroll 4
    for (int i = 0; i < unasked; i++, bits &= bits - 1)
      *list++ = (uint16_t)(word * FLAG_ROWS + __builtin_ctzll(bits | (uint64_t)1 << 63));
    for (; bits; bits &= bits - 1)
      *list++ = (uint16_t)(word * FLAG_ROWS + __builtin_ctzll(bits));
    list = end;
  }
}

static VECTORISED void list_sparse(const uint64_t *flags, int rows, int count, uint16_t *list) {
  if (count * SOME < rows)
    list_by_bits(flags, flag_words(rows), list, 0);
  else
    list_by_bits(flags, flag_words(rows), list, 4);
}

void flags_list(const uint64_t *flags, int rows, int count, uint16_t *list) {
  if (count * MANY < rows)
    list_sparse(flags, rows, count, list);
  else
    list_by_bytes(flags, flag_words(rows), list);
}
