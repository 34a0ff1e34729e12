/* A source: one snapshot of a table's rows, as a list of parts that yield chunks. Column tables,
 * indexes, Parquet files and SQLite's own rows each implement it; column/layout.h and
 * column/batch.h turn any of them into what kernels read. */
#ifndef SIEVE_COLUMN_SOURCE_H
#define SIEVE_COLUMN_SOURCE_H

#include "base/hash.h"
#include "column/chunk.h"
#include "host/connection.h"
#include "host/values.h"

/* Stands for the rowid wherever a column number is taken. */
#define COLUMN_ROWID (-1)

struct part {
  uint32_t rows;        /* dead ones included */
  struct hash identity; /* of the content, apart from `dead`: it fixes chunks and summaries */
  const uint64_t *dead; /* a bit for each row, set if it is deleted or outdated; or NULL */
  bool fresh;           /* likely to change with the next write, so kept out of large batches */
};

/* Some rows of one part. */
struct piece {
  int part;
  uint32_t first, rows;
};

struct device_buffer;
struct device_traits;
struct layout;
struct source;

/* A part's column, read but not yet decoded. */
struct fetched {
  /* Runs at most once, on any thread, and calls nothing in SQLite. The chunk may be packed. */
  int (*decode)(struct fetched *fetched, struct chunk *chunk, struct error *error);
  void (*free)(struct fetched *fetched);
};

/* The `free` of one that is a single block from malloc. */
void fetched_free_plain(struct fetched *fetched);

/* Decodes and frees `fetched`, and checks the number of rows. A failure leaves the chunk empty. */
MUST_USE int fetched_decode(struct fetched *fetched, uint32_t rows, struct chunk *chunk,
                            struct error *error);

/* A batch's column on its way into a buffer of an OpenCL device, as whole codes. */
struct column_load {
  struct queue *queue;
  struct device_buffer *buffer;
  size_t bytes; /* with the padding */
  const struct batch *batch;
  const struct layout *layout;
  int (*by_host)(void *context, struct error *error); /* fills the buffer from chunks */
  void *context;
};

/* All but `read_shared` run on the connection's thread. */
struct source_methods {
  /* The summary's bytes live as long as the source. */
  int (*summarize)(struct source *source, int part, int column, struct chunk_summary *summary,
                   struct error *error);
  int (*fetch)(struct source *source, int part, int column, struct fetched **fetched,
               struct error *error);
  void (*destroy)(struct source *source);
  /* Optional: a chunk that the source keeps decoded, and so is never asked to fetch; or NULL. */
  const struct chunk *(*held)(struct source *source, int part, int column);
  /* Optional: a quicker way to learn a part's values, as a chunk of any length. Those of a part and
   * the parts before it hold at least its values. Leaves *fetched NULL where there is no such way.
   */
  int (*fetch_values)(struct source *source, int part, int column, struct fetched **fetched,
                      struct error *error);
  /* Optional: a way to read on so many threads at once, until source_finish(). After `share`,
   * `read_shared` gives a chunk, which may be packed, or false if that must be fetched. */
  int (*share)(struct source *source, int threads, struct error *error);
  bool (*read_shared)(struct source *source, int part, int column, int thread, struct chunk *chunk);
  /* Optional: fills the buffer, by kernels where that is quicker than `by_host`. */
  int (*load)(struct source *source, const struct column_load *load, struct error *error);
  /* Optional; see source_finish(). */
  void (*finish)(struct source *source);
  /* Optional: adds the bytes that a column takes in storage to *bytes. */
  int (*measure)(struct source *source, int column, int64_t *bytes, struct error *error);
  /* For a column whose aid has a layout: some rows' codes; and all of them, padded, in a buffer to
   * release, or NULL unless they lie on that device. */
  int (*read_codes)(struct source *source, int column, int64_t first, int64_t rows, void *codes,
                    struct error *error);
  struct device_buffer *(*lend_codes)(struct source *source, int column,
                                      const struct device_traits *device);
};

/* What a source that holds a step's rows knows of a column. */
struct column_aid {
  const struct layout *layout; /* in which the source holds it, or NULL */
  /* Unless 0, it mixes integers and reals. The column of this number has them all as reals, and the
   * one after that has their types. That spares it a dictionary. */
  int reals;
};

/* An implementation embeds this first in its own struct. A table keeps its latest source and hands
 * it out again while the content is the same, so opening an unchanged table reads one row. */
struct source {
  const struct source_methods *methods;
  struct connection *connection;
  const char *name; /* for messages; may be NULL */
  const char *note; /* what sieve_explain should add about it; may be NULL */
  int references;
  int column_count;
  int part_count;
  const struct part *parts;
  int64_t rows;      /* of all parts, dead ones included */
  bool transient;    /* nothing made from it outlives it, and identities mean nothing */
  bool slow_to_read; /* so parts that a query can rule out are not loaded for later ones */
  bool is_on_gpu;    /* its columns are held there */
  const struct column_aid *aids; /* for each column; or NULL */
  struct source_state *state; /* layouts and batches; starts as NULL and is not the implementer's */
};

struct source *source_retain(struct source *source);
void source_release(void *source); /* takes NULL */

/* Tells a source that a query is done with it. One that reads files then frees its pages, and adds
 * the cost of reading them to the connection's profile. Takes NULL. */
void source_finish(struct source *source);

/* What the `held` method gives, or NULL if there is none. */
const struct chunk *source_held_chunk(struct source *source, int part, int column);

/* A virtual table that offers columns embeds this, and is listed while it is connected. */
struct source_table {
  struct source_table *next;
  const char *schema, *name; /* of the virtual table */
  /* The table that queries name: the same, or for an index the ordinary table that it copies. */
  const char *serves;
  int column_count;
  const struct column_type *columns; /* named as in the table served */
  /* The rows that the connection sees now. SIEVE_DECLINED if they cannot be trusted. */
  int (*open)(struct source_table *table, struct source **source, struct error *error);
  /* Optional, where `open` may have changes to read first. For estimates: a source that may be
   * outdated and whose chunks must not be read, with about how many rows there are now; and about
   * how long `open` would take. */
  int (*glance)(struct source_table *table, struct source **source, double *rows,
                struct error *error);
  double (*seconds_to_open)(struct source_table *table);
  bool is_unnamed;   /* an index without a virtual table, so that no query can mean it by `name` */
  bool is_in_memory; /* and which no schema shows */
  /* For sieve_check and sieve_optimize; either may be NULL. Each runs inside a transaction. A check
   * reports what is wrong as SQLITE_CORRUPT_VTAB. */
  int (*check)(struct source_table *table, struct error *error);
  int (*optimize)(struct source_table *table, struct error *error);

  struct connection *connection; /* the rest is source_table_free()'s */
  int keepers;
  struct source_table *next_to_free;
  void (*free)(struct source_table *table);
};

void source_table_add(struct connection *connection, struct source_table *table);
void source_table_remove(struct connection *connection, struct source_table *table);

/* A nested statement that is interrupted, or lacks memory or disk, may roll back the transaction.
 * SQLite then disconnects every table that no statement names, even one whose method is running.
 * So code that uses a table outside SQLite's calls to it does so between a hold and a release, and
 * xDisconnect frees a table through source_table_free(), which waits for the last release. */
void source_tables_hold(struct connection *connection);
void source_tables_release(void *connection);
void source_table_free(struct connection *connection, struct source_table *table,
                       void (*free_table)(struct source_table *table));

/* Keeps one table from being freed for as long as the arena lasts. A statement that named it would
 * too, but then SQLite would not disconnect it, which is how Sieve learns of a new image. */
void source_table_keep(struct source_table *table, struct arena *arena);

/* Steps `statement` to its end and keeps the rows in a transient source, which has no rowids. */
MUST_USE int source_from_statement(struct connection *connection, sqlite3_stmt *statement,
                                   struct source **source, struct error *error);

/* One value, by its row's number within the source. Recent chunks stay decoded, within the host
 * cache's limit. The bytes are valid until the next call for the same source and column. */
MUST_USE int source_value(struct source *source, int64_t row, int column, struct value *value,
                          struct error *error);

#endif
