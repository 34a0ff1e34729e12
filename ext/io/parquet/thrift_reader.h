/* Reads Thrift's compact protocol from memory. A fault is sticky: after one, numbers are 0 and
 * structs and lists are empty, so a whole message needs one check at its end. */
#ifndef SIEVE_IO_PARQUET_THRIFT_READER_H
#define SIEVE_IO_PARQUET_THRIFT_READER_H

#include "base/value.h"
#include "io/parquet/format.h"

struct thrift_reader {
  const unsigned char *at, *end;
  bool failed;
  bool truncated; /* the fault was the end of the bytes */
};

/* Zero it before a struct's first field. An element of a list is a field too. */
struct thrift_field {
  int id;
  enum thrift_type type;
};

/* Moves to the next field, whose value must then be read or skipped. False at the struct's end. */
bool thrift_next(struct thrift_reader *reader, struct thrift_field *field);
void thrift_skip(struct thrift_reader *reader, struct thrift_field field);

/* Each of these fails if the field has another type. */
bool thrift_read_boolean(struct thrift_reader *reader, struct thrift_field field);
int64_t thrift_read_integer(struct thrift_reader *reader, struct thrift_field field);
int32_t thrift_read_int32(struct thrift_reader *reader, struct thrift_field field);
struct value thrift_read_blob(struct thrift_reader *reader, struct thrift_field field);

/* What to pass to thrift_next() for the fields of this struct. */
struct thrift_field thrift_enter(struct thrift_reader *reader, struct thrift_field field);

/* The number of elements. It fails unless there are `least_bytes` left for each. */
int thrift_read_list(struct thrift_reader *reader, struct thrift_field field, int least_bytes,
                     struct thrift_field *element);

#endif
