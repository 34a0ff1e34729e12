/* A growing run of bytes that any thread may own. Running out of memory is sticky, so a series of
 * appends needs one check at its end. */
#ifndef SIEVE_BASE_BUFFER_H
#define SIEVE_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A zeroed struct is an empty buffer. */
struct buffer {
  unsigned char *bytes; /* from malloc */
  size_t length, capacity;
  bool failed; /* some append was dropped */
};

bool buffer_grow(struct buffer *buffer, size_t more);
void buffer_free(struct buffer *buffer);

/* Adds `length` bytes for the caller to fill. NULL when memory runs out. */
static inline unsigned char *buffer_extend(struct buffer *buffer, size_t length) {
  if (length >= buffer->capacity - buffer->length && !buffer_grow(buffer, length))
    return NULL;
  buffer->length += length;
  return buffer->bytes + buffer->length - length;
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length) {
  unsigned char *room = buffer_extend(buffer, length);
  if (room && length > 0)
    memcpy(room, bytes, length);
}

static inline void buffer_append_byte(struct buffer *buffer, unsigned char byte) {
  buffer_append(buffer, &byte, 1);
}

static inline void buffer_append_text(struct buffer *buffer, const char *text) {
  buffer_append(buffer, text, strlen(text));
}

void buffer_append_zeros(struct buffer *buffer, size_t length);

/* Two capital digits a byte, as SQLite's hex() writes them. */
void buffer_append_hex(struct buffer *buffer, const unsigned char *bytes, size_t length);

/* Seven bits a byte, the lowest first. */
void buffer_append_varint(struct buffer *buffer, uint64_t number);

/* The same for a signed number, with the sign in the lowest bit. */
void buffer_append_zigzag(struct buffer *buffer, int64_t number);

#endif
