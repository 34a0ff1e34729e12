/* Reads any run of rows of a dataset's columns, on any thread, within pass_bytes. A column that
 * stops inside a row group is kept for a later run, which then need not load the same page and
 * dictionary again. */
#ifndef SIEVE_IO_PARQUET_POOL_H
#define SIEVE_IO_PARQUET_POOL_H

#include "io/parquet/file.h"
#include "io/reader.h"

struct parquet_run {
  const struct parquet_file *file;
  int group;
  int64_t first; /* within the group */
  uint32_t rows; /* 0 asks for the values of the column's dictionary instead */
};

struct parquet_pool;

/* Columns are kept apart on `shelf_count` shelves. NULL when memory runs out. */
struct parquet_pool *parquet_pool_create(int shelf_count, struct read_limits limits);
void parquet_pool_destroy(void *pool);

/* Fills a zeroed chunk, which is the caller's to free even after an error. */
MUST_USE int parquet_pool_read(struct parquet_pool *pool, int shelf, struct parquet_run run,
                               int column, struct chunk *chunk, struct error *error);

/* Closes the columns that are kept, and returns the costs since the last call. */
struct read_costs parquet_pool_drain(struct parquet_pool *pool);

#endif
