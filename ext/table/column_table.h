/* A column table: rows with rowids, kept in shadow tables (docs/internals/format.md). It is the
 * storage of both USING sieve and USING sieve_index, and knows nothing of affinity or constraints.
 *
 * Changes gather in memory, where reads see them, until column_table_save() writes them inside the
 * caller's transaction. Its owner saves before every savepoint and commit, and discards after every
 * rollback. After a change fails, everything fails until column_table_discard(). */
#ifndef SIEVE_TABLE_COLUMN_TABLE_H
#define SIEVE_TABLE_COLUMN_TABLE_H

#include "column/source.h"

struct column_table;

/* Reads nothing, so a damaged table can still be dropped. NULL when memory runs out. */
struct column_table *column_table_open(struct connection *connection, const char *schema,
                                       const char *name, int column_count);

/* Sources may outlive this. Takes NULL. */
void column_table_close(struct column_table *table);

/* The shadow tables, for xCreate, xDestroy, xRename and xShadowName. */
MUST_USE int column_table_create(struct column_table *table, struct error *error);
MUST_USE int column_table_drop(struct column_table *table, struct error *error);
MUST_USE int column_table_rename(struct column_table *table, const char *name, struct error *error);
int column_table_is_shadow(const char *suffix);

/* SQLite tells a table that was created inside a transaction of no savepoint that was open by then,
 * nor of a rollback to one. This mends that; call it before such a table's first change. */
MUST_USE int column_table_join_savepoints(struct column_table *table, struct error *error);

/* Catches up with the connection's snapshot, by reading one row if nothing changed. Call it before
 * a run of the reads and changes below. */
MUST_USE int column_table_refresh(struct column_table *table, struct error *error);

/* Where a live row is in the source that column_table_source() would give now. */
struct row_place {
  int part; /* -1 if there is no such row */
  uint32_t row;
};
MUST_USE int column_table_find(struct column_table *table, int64_t rowid, struct row_place *place,
                               struct error *error);

/* The live rows at the last refresh, or -1 before the first. Reads nothing. */
int64_t column_table_known_rows(const struct column_table *table);

/* A number that moves whenever the rows may have changed. */
uint64_t column_table_generation(const struct column_table *table);

/* The highest live rowid. In an empty table *found is false and *rowid is 0. */
MUST_USE int column_table_last_rowid(struct column_table *table, int64_t *rowid, bool *found,
                                     struct error *error);

/* No live row may have the rowid. Any order works, and ascending is quickest: full segments are
 * encoded on all cores as they fill, so memory stays bounded. */
MUST_USE int column_table_insert(struct column_table *table, int64_t rowid,
                                 const struct value *values, struct error *error);

/* Does nothing if there is no such row. */
MUST_USE int column_table_delete(struct column_table *table, int64_t rowid, struct error *error);

/* Deletes every row without reading any, so it also mends a damaged table, unless a query is still
 * reading it. */
MUST_USE int column_table_clear(struct column_table *table, struct error *error);

/* Segments that are encoded, and in no table yet. A zeroed struct has none. */
struct wave {
  int count, width;
  struct segment_piece *pieces; /* for each segment `width` of them, from that of its rowids */
  uint32_t *rows;               /* of each segment */
};

void wave_free(struct wave *wave);

/* Adds the rows of `waiting`, and then a chunk for each column, all of one length, with rowids
 * counting from `first_rowid`, which lies above every live one. Whole segments are encoded on all
 * cores while this thread stores those before them, so the last are left in `waiting`. With NULL
 * for `columns` nothing is left. */
MUST_USE int column_table_append(struct column_table *table, int64_t first_rowid,
                                 const struct chunk *columns, struct wave *waiting,
                                 struct error *error);

/* The rows of a full segment: 65,536, or fewer in a very wide table. */
uint32_t column_table_segment_rows(const struct column_table *table);

/* Writes the changes, and folds in a long tail, small segments and segments with many dead rows, in
 * time that follows the changes. */
MUST_USE int column_table_save(struct column_table *table, struct error *error);
/* The same in a time that has a bound: it rewrites one segment or a few short ones at most. */
MUST_USE int column_table_save_briefly(struct column_table *table, struct error *error);
void column_table_discard(struct column_table *table);
bool column_table_is_saved(const struct column_table *table);

/* Saves, leaving no tail, no dead row, and segments that are well filled and do not overlap. */
MUST_USE int column_table_optimize(struct column_table *table, struct error *error);

/* Verifies every stored byte afresh. Damage is SQLITE_CORRUPT_VTAB. */
MUST_USE int column_table_check(struct column_table *table, struct error *error);

/* Refreshes, and gives a reference to the rows: a part for each segment, oldest first, and then the
 * tail, if it has rows, as a fresh part. The pointer is the same while the rows are. */
MUST_USE int column_table_source(struct column_table *table, struct source **source,
                                 struct error *error);

#endif
