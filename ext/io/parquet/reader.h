/* A whole Parquet file as a reader. */
#ifndef SIEVE_IO_PARQUET_READER_H
#define SIEVE_IO_PARQUET_READER_H

#include "io/reader.h"

/* The reader already runs ahead, and decodes on all cores. A column that can hold no value has the
 * declared type "". Names are distinct without regard to case. A set ends at a row group's end. */
MUST_USE int parquet_reader_open(struct connection *connection, const char *path,
                                 struct read_limits limits, struct reader **reader,
                                 struct error *error);

#endif
