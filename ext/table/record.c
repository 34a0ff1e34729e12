#include "table/record.h"

#include <math.h>

/* A value starts with a byte: its type, plus 16 times the width of the number that follows. */
enum {
  WIDTH_SHIFT = 4,
  TYPE_MASK = 15
};

const unsigned char *record_take(struct record_reader *reader, size_t length) {
  if (reader->failed || length > reader->left) {
    reader->failed = true;
    return NULL;
  }
  const unsigned char *bytes = reader->next;
  if (length > 0)
    reader->next += length;
  reader->left -= length;
  return bytes;
}

uint64_t record_take_number(struct record_reader *reader, size_t width) {
  const unsigned char *bytes = record_take(reader, width);
  uint64_t number = 0;
  if (bytes)
    memcpy(&number, bytes, width);
  return number;
}

void record_put_number(struct buffer *buffer, uint64_t number, size_t width) {
  buffer_append(buffer, &number, width);
}

struct value record_take_value(struct record_reader *reader) {
  uint64_t tag = record_take_number(reader, 1);
  struct value value = {.type = (int)(tag & TYPE_MASK)};
  size_t width = tag >> WIDTH_SHIFT;
  reader->failed |= value.type < SQLITE_INTEGER || value.type > SQLITE_NULL || width > 8;
  uint64_t number = record_take_number(reader, width);
  if (value_has_bytes(&value)) {
    reader->failed |= number > INT32_MAX;
    value.length = (uint32_t)number;
    value.bytes = record_take(reader, value.length);
  } else {
    value.integer = (int64_t)number;
    reader->failed |= value.type == SQLITE_FLOAT && isnan(value.real);
  }
  return reader->failed ? value_null() : value;
}

void record_put_value(struct buffer *buffer, const struct value *value) {
  uint64_t number = value_has_bytes(value)   ? value->length
                    : value_is_number(value) ? (uint64_t)value->integer
                                             : 0;
  size_t width = number == 0 ? 0 : 8 - (size_t)__builtin_clzll(number) / 8;
  buffer_append_byte(buffer, (unsigned char)((size_t)value->type | width << WIDTH_SHIFT));
  record_put_number(buffer, number, width);
  if (value_has_bytes(value))
    buffer_append(buffer, value->bytes, value->length);
}
