/* Parquet's encodings, in the direction of writing. Each appends to a buffer. */
#ifndef SIEVE_IO_PARQUET_ENCODE_H
#define SIEVE_IO_PARQUET_ENCODE_H

#include "base/buffer.h"
#include "base/value.h"
#include "io/parquet/format.h"

/* The hybrid of repeats and bit-packed groups, for levels and dictionary codes. */
void parquet_encode_runs(struct buffer *buffer, const uint32_t *numbers, size_t count, int bits);

/* Values of one type, none of them NULL, in an encoding that suits the type and needs no
 * dictionary. */
void parquet_encode_values(struct buffer *buffer, enum parquet_encoding encoding,
                           const struct value *values, size_t count);

#endif
