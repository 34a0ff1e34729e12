/* Single values and fixed-width numbers as a column table stores them, and a reader for stored
 * bytes that cannot be led past their end. */
#ifndef SIEVE_TABLE_RECORD_H
#define SIEVE_TABLE_RECORD_H

#include "base/buffer.h"
#include "base/value.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored numbers are copied as they lie");

/* Failure is sticky, and a failed read gives zero or NULL, so a series needs one check. */
struct record_reader {
  const unsigned char *next;
  size_t left;
  bool failed;
};

/* Points at the next `length` bytes. */
const unsigned char *record_take(struct record_reader *reader, size_t length);

/* An unsigned number of `width` bytes, from 1 to 8. */
uint64_t record_take_number(struct record_reader *reader, size_t width);
void record_put_number(struct buffer *buffer, uint64_t number, size_t width);

/* The value's bytes point into the reader's. */
struct value record_take_value(struct record_reader *reader);
void record_put_value(struct buffer *buffer, const struct value *value);

/* Whether every read succeeded and no byte is left. */
static inline bool record_ended(const struct record_reader *reader) {
  return !reader->failed && reader->left == 0;
}

#endif
