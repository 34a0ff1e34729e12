/* A spool: a query's whole result, kept until each column's type is known.
 *
 * Parquet and Arrow state a column's type before its first value, while in SQLite the last row may
 * be the first to hold a real. So the rows wait here: in memory up to a limit, and the rest in a
 * temporary file. Once filled, a spool needs nothing from SQLite. */
#ifndef SIEVE_IO_SPOOL_H
#define SIEVE_IO_SPOOL_H

#include "base/buffer.h"
#include "host/connection.h"
#include "io/convert.h"

#include <stdio.h>

struct spool_column {
  char *name;
  int type;       /* SQLITE_INTEGER, _FLOAT, _TEXT or _BLOB: the first that holds every value */
  size_t longest; /* of the texts and blobs, if it is adopted */
};

/* A run of rows with less than 2 GB of bytes. */
struct spool_batch {
  uint32_t rows;
  struct buffer cells; /* a struct value for each cell, row by row, with an offset for its bytes */
  struct buffer bytes;
};

/* A result that is held as columns already. Any thread may read it. */
struct spool_columns {
  void *owner; /* NULL if there is none */
  int64_t rows;
  void (*read)(const void *owner, int column, int64_t first, int64_t count, struct value *values);
  /* Each text and blob of a column, and a number of each kind: integer, real, and integer that no
   * real equals. There may be more of those. */
  const struct value *(*witnesses)(const void *owner, int column, int64_t *count);
  void (*release)(void *owner);
};

struct spool {
  int column_count;
  struct spool_column *columns;
  int64_t rows;
  struct spool_batch batch; /* the one that spool_next() moved to */
  struct buffer waiting;    /* the struct spool_batch of each one that is in memory */
  size_t next_waiting, memory;
  FILE *overflow;               /* the batches after those, or NULL */
  struct spool_columns adopted; /* if there are any, the batch is its rows from `first_row` on */
  int64_t first_row;
};

/* Steps a statement to its end, given its first step, and takes over the columns that this may have
 * given in place of rows. The spool must be freed, after a failure too. */
MUST_USE int spool_fill(struct spool *spool, sqlite3_stmt *statement, int step,
                        struct spool_columns columns, struct error *error);

/* Moves to the next batch, which has no rows at the end. */
MUST_USE int spool_next(struct spool *spool, struct error *error);

/* Some cells of the batch, as the query gave them. */
void spool_read(const struct spool *spool, int column, uint32_t first, uint32_t count,
                struct value *values);

/* A cell as NULL or as its column's type. Text made from a number goes to `room`. */
struct value spool_convert(struct value cell, int type, char room[CONVERTED_BYTES]);

/* Both, for one cell. */
struct value spool_value(const struct spool *spool, uint32_t row, int column,
                         char room[CONVERTED_BYTES]);
void spool_free(struct spool *spool);

/* An empty spool that the arena frees. */
struct spool *spool_in_arena(struct arena *arena);

#endif
