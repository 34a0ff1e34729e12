/* A dataset as a source. A part is a row group, or a run of one so large that all of its columns
 * would pass chunk_bytes. Rowids count the rows of all the files from 1. */
#ifndef SIEVE_IO_PARQUET_SOURCE_H
#define SIEVE_IO_PARQUET_SOURCE_H

#include "column/source.h"
#include "io/parquet/dataset.h"
#include "io/reader.h"

/* The source keeps the dataset, and gives the table's columns, found by name. One that a file lacks
 * is NULL there. It is an error for a file to have none of them, or to have text where the table
 * has numbers or the reverse. */
MUST_USE int parquet_source_open(struct connection *connection, const struct source_table *table,
                                 struct parquet_dataset *dataset, struct read_limits limits,
                                 struct source **source, struct error *error);

#endif
