/* Sorting the keys of kernels/sheet/order.cl, on either site. */
#ifndef SIEVE_SHEET_KEYS_H
#define SIEVE_SHEET_KEYS_H

#include "sheet/store.h"

struct keys {
  struct device_buffer *words;
  int64_t count;
  int width;
  int bits; /* that they are sorted by, from the top. Those that tie keep their order */
};

/* Brings at least the first `wanted` into their places. It may replace the array. */
void keys_sort(struct site *site, struct keys *keys, int64_t wanted);

#endif
