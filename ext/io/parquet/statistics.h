/* What a footer's statistics prove about the SQL values of a column in a row group. */
#ifndef SIEVE_IO_PARQUET_STATISTICS_H
#define SIEVE_IO_PARQUET_STATISTICS_H

#include "io/parquet/file.h"

/* Leaves out any bound that the format or the file's writer does not vouch for, or whose order is
 * not that of the SQL values. `repetitive` is set only where the footer shows it. Runs inside
 * arena_run(); bounds point into the arena or the file. */
struct chunk_summary parquet_summarize(struct arena *arena, const struct parquet_file *file,
                                       int group, int column);

#endif
