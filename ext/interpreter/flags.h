/* A bit for each row, in words of FLAG_ROWS, and lists of the rows whose bits are set. */
#ifndef SIEVE_INTERPRETER_FLAGS_H
#define SIEVE_INTERPRETER_FLAGS_H

#include <stdint.h>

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

/* These two need trimmed flags. `count` is what flags_count() gave. */
int flags_count(const uint64_t *flags, int rows);
void flags_list(const uint64_t *flags, int rows, int count, uint16_t *list);

#endif
