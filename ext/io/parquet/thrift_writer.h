/* Thrift's compact protocol, written to a buffer. A struct's fields must come in order. */
#ifndef SIEVE_IO_PARQUET_THRIFT_WRITER_H
#define SIEVE_IO_PARQUET_THRIFT_WRITER_H

#include "base/buffer.h"
#include "io/parquet/format.h"

/* One struct that is being written. */
struct thrift_writer {
  struct buffer *buffer;
  int field; /* the last so far */
};

/* Starts a struct that is no field: the outermost, or an item of a list. */
static inline struct thrift_writer thrift_start(struct buffer *buffer) {
  return (struct thrift_writer){buffer, 0};
}

static inline void thrift_finish(struct thrift_writer *writer) {
  buffer_append_byte(writer->buffer, THRIFT_STOP);
}

/* Parquet's fields all lie within 15 of the one before, so the short form serves. */
static inline void thrift_put_field(struct thrift_writer *writer, int field,
                                    enum thrift_type type) {
  buffer_append_byte(writer->buffer, (unsigned char)((field - writer->field) << 4 | (int)type));
  writer->field = field;
}

static inline struct thrift_writer thrift_put_struct(struct thrift_writer *writer, int field) {
  thrift_put_field(writer, field, THRIFT_STRUCT);
  return thrift_start(writer->buffer);
}

/* A union whose chosen member is a struct with no fields. */
static inline void thrift_put_choice(struct thrift_writer *choice, int member) {
  struct thrift_writer empty = thrift_put_struct(choice, member);
  thrift_finish(&empty);
  thrift_finish(choice);
}

static inline void thrift_put_i32(struct thrift_writer *writer, int field, int64_t number) {
  thrift_put_field(writer, field, THRIFT_I32);
  buffer_append_zigzag(writer->buffer, number);
}

static inline void thrift_put_i64(struct thrift_writer *writer, int field, int64_t number) {
  thrift_put_field(writer, field, THRIFT_I64);
  buffer_append_zigzag(writer->buffer, number);
}

static inline void thrift_append_bytes(struct buffer *buffer, const void *bytes, size_t length) {
  buffer_append_varint(buffer, length);
  buffer_append(buffer, bytes, length);
}

static inline void thrift_put_bytes(struct thrift_writer *writer, int field, const void *bytes,
                                    size_t length) {
  thrift_put_field(writer, field, THRIFT_BINARY);
  thrift_append_bytes(writer->buffer, bytes, length);
}

/* The items follow, appended to the buffer. */
static inline void thrift_put_list(struct thrift_writer *writer, int field, enum thrift_type type,
                                   size_t count) {
  thrift_put_field(writer, field, THRIFT_LIST);
  buffer_append_byte(writer->buffer, (unsigned char)((count < 15 ? count : 15) << 4 | type));
  if (count >= 15)
    buffer_append_varint(writer->buffer, count);
}

#endif
