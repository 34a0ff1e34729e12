/* Single values of an Arrow array of any type, with lists, maps and structs as JSON text.
 *
 * Arrow's C interface gives no buffer lengths, so the producer is trusted for those. Every index
 * into a child or a dictionary is checked. */
#ifndef SIEVE_IO_ARROW_VALUE_H
#define SIEVE_IO_ARROW_VALUE_H

#include "base/buffer.h"
#include "io/arrow/type.h"

/* Where made values lie. It starts zeroed, and its user frees `json`. */
struct arrow_scratch {
  struct buffer json;
  unsigned char stored[CONVERTED_BYTES];
  char converted[CONVERTED_BYTES];
  bool malformed; /* sticky: some value was out of bounds or too long, and was given as NULL */
};

/* These three take a position that already includes the array's offset. */

static inline bool arrow_is_valid(const struct ArrowArray *array, int64_t position) {
  const uint8_t *bits = array->null_count != 0 ? array->buffers[0] : NULL;
  return !bits || bits[position / 8] >> position % 8 & 1;
}

/* Buffers need not be aligned. */
static inline int64_t arrow_integer(const void *buffer, int64_t position, int width, bool sign) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)buffer + position * width, (size_t)width);
  int spare = 64 - 8 * width;
  return sign ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

/* A valid value of a layout before ARROW_LIST, in the stored form that its meaning names. */
struct value arrow_stored(const struct arrow_type *type, const struct ArrowArray *array,
                          int64_t position, struct arrow_scratch *scratch);

/* The SQL value of a row, valid until the next call. */
struct value arrow_value(const struct arrow_type *type, const struct ArrowArray *array, int64_t row,
                         struct arrow_scratch *scratch);

#endif
