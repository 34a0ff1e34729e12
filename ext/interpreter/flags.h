/* A bit for each row, in words of FLAG_ROWS, and lists of the rows whose bits are set. */
#ifndef SIEVE_INTERPRETER_FLAGS_H
#define SIEVE_INTERPRETER_FLAGS_H

#include "base/vectorised.h"

#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum {
  FLAG_ROWS = 64,
  LIST_SLACK = 8 /* entries after a list's end, which flags_list() may write */
};

static inline int flag_words(int rows) {
  return (rows + FLAG_ROWS - 1) / FLAG_ROWS;
}

/* Clears the bits that follow the last row. */
static inline void flags_trim(uint64_t *flags, int rows) {
  if (rows % FLAG_ROWS)
    flags[rows / FLAG_ROWS] &= ((uint64_t)1 << rows % FLAG_ROWS) - 1;
}

/* From the top bit of each byte. */
static ALWAYS_INLINE uint64_t flags_of_bytes(const uint8_t *bytes) {
  uint64_t flags = 0;
#ifdef __x86_64__
#pragma GCC unroll 4
  for (int i = 0; i < FLAG_ROWS; i += 16)
    flags |= (uint64_t)(uint32_t)_mm_movemask_epi8(_mm_loadu_si128((const void *)(bytes + i))) << i;
#else
  for (int i = 0; i < FLAG_ROWS; i += 8) {
    uint64_t eight;
    memcpy(&eight, bytes + i, sizeof eight);
    flags |= ((eight & 0x8080808080808080) * 0x0002040810204081 >> 56) << i;
  }
#endif
  return flags;
}

/* These two need trimmed flags. `count` is what flags_count() gave. */
int flags_count(const uint64_t *flags, int rows);
void flags_list(const uint64_t *flags, int rows, int count, uint16_t *list);

#endif
