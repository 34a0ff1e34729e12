/* A dataset: the Parquet files that a glob matches at one moment, with their footers and their
 * key=value folders. Only the connection's thread may open or release one. */
#ifndef SIEVE_IO_PARQUET_DATASET_H
#define SIEVE_IO_PARQUET_DATASET_H

#include "host/connection.h"
#include "io/parquet/file.h"
#include "io/parquet/hive.h"

struct parquet_dataset {
  int references;
  struct paths paths;
  struct parquet_file **files; /* one a path */
  struct hive hive;
  struct arena arena;
};

/* `folder` is as for paths_expand(). `earlier`, which may be NULL, lends the footers of files that
 * have not changed, and is itself the result if none has. */
MUST_USE int parquet_dataset_open(struct connection *connection, const char *pattern,
                                  const char *folder, struct parquet_dataset *earlier,
                                  struct parquet_dataset **dataset, struct error *error);

/* Takes NULL. */
void parquet_dataset_release(void *dataset);

/* Every file's columns in order of first sight, then the folders' keys, each with a type that holds
 * all of its values. Runs inside arena_run(); the names stay the dataset's. */
struct column_type *parquet_dataset_columns(struct arena *arena,
                                            const struct parquet_dataset *dataset, int *count);

/* The number of the column with this name, or -1. Looking starts at `guess`. */
int column_named(const struct column_type *columns, int count, const char *name, int guess);

#endif
