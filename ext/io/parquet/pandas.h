/* A frame's index, which pandas describes in the footer under the key "pandas". It stores a
 * RangeIndex there alone, and any other as columns, under made-up names if it has none. */
#ifndef SIEVE_IO_PARQUET_PANDAS_H
#define SIEVE_IO_PARQUET_PANDAS_H

#include "io/parquet/file.h"

/* Adds a field for a named range, names the stored levels, and leaves out an index that only
 * numbers the rows. Runs inside arena_run(), once the fields are listed and the groups checked.
 * What does not fit the file is ignored, as pandas ignores it. */
void parquet_apply_pandas_index(struct connection *connection, struct parquet_file *file);

#endif
