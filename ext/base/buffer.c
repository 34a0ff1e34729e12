#include "base/buffer.h"

#include <stdlib.h>

enum {
  LEAST_CAPACITY = 64
};

bool buffer_grow(struct buffer *buffer, size_t more) {
  size_t capacity = 0;
  if (buffer->failed || __builtin_add_overflow(buffer->length, more, &capacity) ||
      __builtin_add_overflow(capacity, buffer->length + LEAST_CAPACITY, &capacity)) {
    buffer->failed = true;
    return false;
  }
  unsigned char *bytes = realloc(buffer->bytes, capacity);
  buffer->failed = !bytes;
  if (bytes) {
    buffer->bytes = bytes;
    buffer->capacity = capacity;
  }
  return !buffer->failed;
}

void buffer_free(struct buffer *buffer) {
  free(buffer->bytes);
  *buffer = (struct buffer){0};
}

void buffer_append_zeros(struct buffer *buffer, size_t length) {
  unsigned char *room = buffer_extend(buffer, length);
  if (room)
    memset(room, 0, length);
}

void buffer_append_hex(struct buffer *buffer, const unsigned char *bytes, size_t length) {
  static const unsigned char digits[] = "0123456789ABCDEF";
  for (size_t i = 0; i < length; i++) {
    buffer_append_byte(buffer, digits[bytes[i] >> 4]);
    buffer_append_byte(buffer, digits[bytes[i] & 15]);
  }
}

void buffer_append_varint(struct buffer *buffer, uint64_t number) {
  for (; number >= 0x80; number >>= 7)
    buffer_append_byte(buffer, (unsigned char)(number | 0x80));
  buffer_append_byte(buffer, (unsigned char)number);
}

void buffer_append_zigzag(struct buffer *buffer, int64_t number) {
  buffer_append_varint(buffer, ((uint64_t)number << 1) ^ (number < 0 ? UINT64_MAX : 0));
}
