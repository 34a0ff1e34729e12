/* What Sieve keeps for one SQLite connection. Only the thread that holds the connection's mutex
 * touches it. */
#ifndef SIEVE_HOST_CONNECTION_H
#define SIEVE_HOST_CONNECTION_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/sqlite.h"
#include "host/report.h"

#include <stdbool.h>
#include <stdint.h>

enum streaming {
  STREAM_AUTO,
  STREAM_ALWAYS
};

enum compile {
  COMPILE_AUTO,
  COMPILE_ALWAYS,
  COMPILE_NEVER,
  COMPILE_MIDWAY /* for tests: each scan changes from the interpreter to its kernel halfway */
};

enum offload {
  OFFLOAD_AUTO,
  OFFLOAD_ALWAYS,
  OFFLOAD_NEVER
};

#define BATCH_ROWS_LIMIT ((int64_t)1 << 28)
#define DEFAULT_CHUNK_BYTES ((int64_t)64 << 20)
#define DEFAULT_PASS_BYTES ((int64_t)256 << 20)

struct connection {
  sqlite3 *db;
  int references; /* one for each function and module registered */
  enum offload offload, device_decoding;
  enum compile compile;
  enum streaming stream;
  bool known_utf8;
  bool names_files;                /* some statement has; see rewrite/named_files.h */
  int64_t batch_rows;              /* the most rows in one batch */
  int64_t chunk_bytes, pass_bytes; /* limits on reading files; see io/reader.h */
  struct report profile;           /* of the last query */
  struct source_table *tables; /* the connected tables that offer columns; see column/source.h */
  struct shadow *shadows;      /* those that are open; see table/shadow.h */
  int64_t tables_added, tables_removed;
  int64_t images, main_images;            /* see host/deserialize.h */
  struct eponymous *functions;            /* see host/eponymous.h */
  struct translation_cache *translations; /* see rewrite/translation_cache.h */
  struct mentions *mentions;              /* one allocation; see front/mentions.h */
  struct history *histories;              /* one allocation; see exec/history.h */
  struct derived_rows *derived;           /* these two are exec/derived.h's */
  int derived_holds;
  struct sheet **sheet_taker;          /* see rewrite/columns.c */
  const struct row_reader *row_reader; /* likewise */
  struct offer *offer;                 /* see rewrite/offer.h */
  int64_t catalog_reads;
  int nesting;                     /* of statements that Sieve runs inside others */
  int open_blocks, running_blocks; /* see rewrite/block_table.h */
  struct catalog *catalog;         /* in its arena; see column/catalog.h */
  int table_holds;                 /* see source_tables_hold() */
  struct source_table *tables_to_free;
  struct arena catalog_arena;
  int catalog_failure;
  struct arena lasting;                 /* cleared when the connection closes */
  struct user_function *user_functions; /* the latest; see front/user_function.h */
  struct global *globals;               /* see udf/definition.h */
  bool runs_kernels;                    /* sqlite3_sieve_kernels_init() has run */
  struct buffer pins;                   /* see api/pin.c */
  struct buffer written_tables;         /* see index/upkeep.h */
  int64_t changes_at_upkeep;
  double time_of_upkeep;
  bool upkeep_was_put_off;
  struct unnamed_indexes *indexes; /* see index/unnamed.c */
  /* For the catalog: the index that the CREATE TABLE of a stamp defines, or NULL if it has none. */
  int (*find_index)(struct connection *connection, const char *schema, int schema_version,
                    const char *name, const char *sql, struct source_table **table,
                    struct error *error);
  struct buffer decompositions; /* set by sieve_decompose; see plan/placement/decomposition.h */
  enum decompose {
    DECOMPOSE_AUTO,
    DECOMPOSE_NEVER
  } decompose;
};

/* The new connection has one reference. NULL when memory runs out. */
struct connection *connection_create(sqlite3 *db);
struct connection *connection_retain(struct connection *connection);
void connection_release(void *connection);

/* Registers a module or a scalar function whose user data is the connection. */
MUST_USE int connection_add_module(struct connection *connection, const char *name,
                                   const sqlite3_module *module);
MUST_USE int connection_add_function(struct connection *connection, const char *name,
                                     int argument_count, int flags,
                                     void (*function)(sqlite3_context *, int, sqlite3_value **));

/* Whether sqlite3_interrupt() was called. It takes about a microsecond. */
bool connection_interrupted(struct connection *connection);
struct interrupt connection_interrupt(struct connection *connection); /* which asks that */

/* sqlite3_declare_vtab(), which also sets the message of xConnect. */
MUST_USE int declare_table(sqlite3 *db, const char *sql, char **message);

/* Declines a UTF-16 database, which compares text by other bytes, and so in another order. Ask only
 * once a table exists, which fixes the encoding. */
MUST_USE int connection_require_utf8(struct connection *connection, struct error *error);

/* Copies SQLite's message for the call that just returned `status`, and returns that. */
int connection_error(struct connection *connection, int status, struct error *error);

/* Hand an error to SQLite. SIEVE_DECLINED becomes SQLITE_ERROR. */
void error_to_context(const struct error *error, sqlite3_context *context);
int error_to_table(const struct error *error, sqlite3_vtab *table);

#endif
