/* Reading a segment a value at a time. Stored chunks, and hash tables over them, are made at first
 * need and shared through the host cache. A segment holds them until its views are dropped. */
#ifndef SIEVE_TABLE_SEGMENT_VIEW_H
#define SIEVE_TABLE_SEGMENT_VIEW_H

#include "column/lookup.h"
#include "table/table_state.h"

struct chunk_view {
  struct cache_item item;
  struct encoded encoded;
  struct buffer stored;
};

MUST_USE int segment_load_view(struct column_table *table, struct segment *segment, int column,
                               struct error *error);

static inline int segment_view(struct column_table *table, struct segment *segment, int column,
                               const struct encoded **encoded, struct error *error) {
  struct segment_column *entry = segment_column(segment, column);
  int status = entry->view ? SQLITE_OK : segment_load_view(table, segment, column, error);
  if (status == SQLITE_OK)
    *encoded = &entry->view->encoded;
  return status;
}

/* A row's rowid, and the first row whose rowid is at least `rowid` (segment->rows if none is).
 * Neither reads anything where the rowids have no gaps. */
MUST_USE int segment_rowid(struct column_table *table, struct segment *segment, uint32_t row,
                           int64_t *rowid, struct error *error);
MUST_USE int segment_seek(struct column_table *table, struct segment *segment, int64_t rowid,
                          uint32_t *row, struct error *error);

/* For a segment, or for the tail where `segment` is NULL. It is valid until the table
 * changes or the segment's views are dropped. NULL while reading the rows is still cheaper, and
 * without `may_make` unless it is held already. */
MUST_USE int segment_lookup(struct column_table *table, struct segment *segment,
                            const struct key_columns *key, bool may_make,
                            const struct chunk_lookup **lookup, struct error *error);

void table_drop_segment_views(struct column_table *table, struct segment *segment);
void table_drop_views(struct column_table *table);

#endif
