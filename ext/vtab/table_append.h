/* Bulk loading: ready chunks go into a USING sieve table without becoming SQLite's rows. */
#ifndef SIEVE_VTAB_TABLE_APPEND_H
#define SIEVE_VTAB_TABLE_APPEND_H

#include "table/column_table.h"

struct table_append {
  int column_count;
  const struct column_type *columns;
  /* Appends of this many rows, or a multiple, are the quickest. Any number works. */
  uint32_t segment_rows;
  int64_t rows;        /* appended so far */
  struct table *table; /* these two are private */
  struct wave waiting;
};

/* Call these between transaction_begin() and transaction_end(), and change no schema in between. A
 * null `schema` searches as SQLite does. SIEVE_DECLINED if the table is of another kind. */
MUST_USE int table_append_open(struct connection *connection, const char *schema, const char *name,
                               struct table_append *append, struct error *error);

/* The same for a table that SQLite is writing to. */
void table_append_begin(struct table *table, struct table_append *append);

/* Takes a chunk for each column of the table, all of one length. Applies affinity, for which it may
 * replace a chunk, and enforces NOT NULL. The chunks stay the caller's to free. */
MUST_USE int table_append_chunks(struct table_append *append, struct chunk *chunks,
                                 struct error *error);

/* The same, and quicker for a series: the last rows wait, to be stored while the next chunks are
 * encoded. A series ends with table_append_chunks(), for which `chunks` may be NULL. */
MUST_USE int table_append_ahead(struct table_append *append, struct chunk *chunks,
                                struct error *error);

/* Deletes every row, without reading any. */
MUST_USE int table_append_clear(struct table_append *append, struct error *error);

/* Safe on a zeroed struct and after a failed open. The rows are kept or undone with the
 * transaction. */
void table_append_close(struct table_append *append);

#endif
