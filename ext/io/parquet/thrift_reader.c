#include "io/parquet/thrift_reader.h"

#include "io/parquet/kernel_format.h"

#include <stddef.h>

enum {
  SKIP_DEPTH_LIMIT = 32,
  LONG_LIST = 15
};

static bool require(struct thrift_reader *reader, bool condition) {
  reader->failed |= !condition;
  return !reader->failed;
}

static bool has_bytes(struct thrift_reader *reader, uint64_t count) {
  bool enough = count <= (size_t)(reader->end - reader->at);
  reader->truncated |= !enough && !reader->failed;
  return require(reader, enough);
}

static const unsigned char *take(struct thrift_reader *reader, uint64_t count) {
  if (!has_bytes(reader, count))
    return NULL;
  reader->at += count;
  return reader->at - count;
}

static unsigned take_byte(struct thrift_reader *reader) {
  const unsigned char *byte = take(reader, 1);
  return byte ? *byte : 0;
}

static uint64_t take_varint(struct thrift_reader *reader) {
  uint64_t number = 0;
  if (reader->failed || varint_read(&reader->at, reader->end, &number))
    return number;
  reader->failed = true;
  reader->truncated = reader->at == reader->end;
  return 0;
}

bool thrift_next(struct thrift_reader *reader, struct thrift_field *field) {
  unsigned byte = take_byte(reader);
  field->type = (enum thrift_type)(byte & 15);
  if (field->type == THRIFT_STOP)
    return false;
  int64_t id = byte >> 4 ? field->id + (int64_t)(byte >> 4) : zigzag_decode(take_varint(reader));
  field->id = (int16_t)id;
  return !reader->failed;
}

bool thrift_read_boolean(struct thrift_reader *reader, struct thrift_field field) {
  return require(reader, field.type == THRIFT_TRUE || field.type == THRIFT_FALSE) &&
         field.type == THRIFT_TRUE;
}

int64_t thrift_read_integer(struct thrift_reader *reader, struct thrift_field field) {
  if (field.type == THRIFT_BYTE)
    return (int8_t)take_byte(reader);
  require(reader, field.type >= THRIFT_I16 && field.type <= THRIFT_I64);
  return zigzag_decode(take_varint(reader));
}

int32_t thrift_read_int32(struct thrift_reader *reader, struct thrift_field field) {
  int64_t number = thrift_read_integer(reader, field);
  return require(reader, number == (int32_t)number) ? (int32_t)number : 0;
}

struct value thrift_read_blob(struct thrift_reader *reader, struct thrift_field field) {
  require(reader, field.type == THRIFT_BINARY);
  uint64_t length = take_varint(reader);
  const unsigned char *bytes = take(reader, length);
  return bytes ? (struct value){SQLITE_BLOB, (uint32_t)length, .bytes = bytes} : value_null();
}

struct thrift_field thrift_enter(struct thrift_reader *reader, struct thrift_field field) {
  require(reader, field.type == THRIFT_STRUCT);
  return (struct thrift_field){0};
}

/* A boolean takes a byte in a container, and none as a field. */
static struct thrift_field element_of(unsigned type) {
  bool boolean = type == THRIFT_TRUE || type == THRIFT_FALSE;
  return (struct thrift_field){.type = boolean ? THRIFT_BYTE : (enum thrift_type)type};
}

int thrift_read_list(struct thrift_reader *reader, struct thrift_field field, int least_bytes,
                     struct thrift_field *element) {
  require(reader, field.type == THRIFT_LIST || field.type == THRIFT_SET);
  unsigned byte = take_byte(reader);
  uint64_t count = byte >> 4 == LONG_LIST ? take_varint(reader) : byte >> 4;
  *element = element_of(byte & 15);
  require(reader, count <= INT32_MAX);
  return has_bytes(reader, count * (uint64_t)least_bytes) ? (int)count : 0;
}

static void skip(struct thrift_reader *reader, struct thrift_field field, int depth);

static void skip_map(struct thrift_reader *reader, int depth) {
  uint64_t count = take_varint(reader);
  unsigned types = count > 0 ? take_byte(reader) : 0;
  for (; count > 0 && !reader->failed; count--) {
    skip(reader, element_of(types >> 4), depth);
    skip(reader, element_of(types & 15), depth);
  }
}

static void skip(struct thrift_reader *reader, struct thrift_field field, int depth) {
  struct thrift_field inner = {0};
  if (!require(reader, depth < SKIP_DEPTH_LIMIT))
    return;
  switch (field.type) {
  case THRIFT_TRUE:
  case THRIFT_FALSE:
    break;
  case THRIFT_DOUBLE:
  case THRIFT_UUID:
    take(reader, field.type == THRIFT_UUID ? 16 : 8);
    break;
  case THRIFT_BINARY:
    thrift_read_blob(reader, field);
    break;
  case THRIFT_LIST:
  case THRIFT_SET:
    for (int left = thrift_read_list(reader, field, 1, &inner); left > 0 && !reader->failed; left--)
      skip(reader, inner, depth + 1);
    break;
  case THRIFT_MAP:
    skip_map(reader, depth + 1);
    break;
  case THRIFT_STRUCT:
    while (thrift_next(reader, &inner))
      skip(reader, inner, depth + 1);
    break;
  default:
    thrift_read_integer(reader, field);
  }
}

void thrift_skip(struct thrift_reader *reader, struct thrift_field field) {
  skip(reader, field, 0);
}
