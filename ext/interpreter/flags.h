/* From a flag for each row to a list of the rows that have one. */
#ifndef SIEVE_INTERPRETER_FLAGS_H
#define SIEVE_INTERPRETER_FLAGS_H

#include "interpreter/machine_state.h"

enum {
  MOST_LONE_FLAGS = 10 /* among FLAG_ROWS, that are quicker to list one by one */
};

/* For each byte, the numbers of its bits that are set. */
extern const uint32_t flag_lists[256][8];

/* Lists the rows from `start` whose bits are set, and returns where the list ends. It may write as
 * many entries as there are bits. */
static inline __attribute__((always_inline)) union word *list_bits(uint64_t bits, int64_t start,
                                                                   union word *restrict list) {
  if (__builtin_popcountll(bits) <= MOST_LONE_FLAGS) {
    for (; bits; bits &= bits - 1)
      list++->integer = start + __builtin_ctzll(bits);
    return list;
  }
#pragma GCC unroll 8
  for (int part = 0; part < FLAG_ROWS; part += 8, bits >>= 8) {
    for (int i = 0; i < 8; i++)
      list[i].integer = start + part + flag_lists[bits & 0xFF][i];
    list += __builtin_popcountll(bits & 0xFF);
  }
  return list;
}

#endif
