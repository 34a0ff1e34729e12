/* A query's result as a Parquet file. Columns are encoded and compressed on all cores. */
#ifndef SIEVE_IO_PARQUET_WRITER_H
#define SIEVE_IO_PARQUET_WRITER_H

#include "io/output_file.h"
#include "io/parquet/codec.h"
#include "io/parquet/format.h"
#include "io/spool.h"

/* The encoding for each kind of column. */
struct parquet_encodings {
  enum parquet_encoding integers, reals, bytes;
};

struct parquet_write_options {
  enum codec codec;
  struct parquet_encodings encodings;
  int64_t group_rows;
  const char *const *names; /* of the columns */
};

/* Takes a spool that is filled. */
MUST_USE int parquet_write(struct connection *connection, struct spool *spool,
                           const struct parquet_write_options *options, struct output_file *file,
                           struct error *error);

#endif
