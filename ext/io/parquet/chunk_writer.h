/* One column of the row group that is being written, held as finished pages. Every column is
 * optional and flat, and every data page is of version 1. Any thread may own one. */
#ifndef SIEVE_IO_PARQUET_CHUNK_WRITER_H
#define SIEVE_IO_PARQUET_CHUNK_WRITER_H

#include "column/value_set.h"
#include "io/output_file.h"
#include "io/parquet/codec.h"
#include "io/parquet/format.h"
#include "io/spool.h"

enum {
  BOUND_BYTES_LIMIT = 256 /* a column chunk with a longer value has no minimum and maximum */
};

struct parquet_bound {
  struct value value;
  unsigned char bytes[BOUND_BYTES_LIMIT];
};

/* The first four fields are set, and the rest zeroed, at the start of each row group. */
struct chunk_writer {
  const char *name;
  int type; /* as in the spool */
  enum codec codec;
  /* A dictionary gives way to plain pages when it is too large or of no use. */
  enum parquet_encoding encoding;
  struct value_set dictionary;
  struct buffer pages;
  unsigned encodings_used; /* a bit for each */
  int64_t rows, nulls, uncompressed_bytes;
  bool unbounded;
  struct parquet_bound low, high;
};

enum parquet_type parquet_type_of(int type);

/* Adds pages for some rows of the spool's batch. */
MUST_USE int chunk_writer_add(struct chunk_writer *writer, const struct spool *spool, int column,
                              uint32_t first, uint32_t end, struct error *error);

/* Writes the pages to the file, and appends the footer's ColumnChunk to `description`. */
MUST_USE int chunk_writer_finish(struct chunk_writer *writer, struct output_file *file,
                                 struct buffer *description, struct error *error);
void chunk_writer_free(struct chunk_writer *writer);

#endif
