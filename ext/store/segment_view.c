#include "store/segment_view.h"

#include <stdlib.h>

static void view_destroy(struct cache_item *item) {
  struct chunk_view *view = (struct chunk_view *)item;
  encoded_close(&view->encoded);
  buffer_free(&view->stored);
  free(view);
}

static int read_view(struct shadow *shadow, const struct segment *segment, int column,
                     struct chunk_view *view, struct error *error) {
  int status = shadow_read_chunk(shadow, segment->id, column, &view->stored, error);
  if (status != SQLITE_OK)
    return status;
  status =
      segment_open_chunk(segment, column, view->stored.bytes, view->stored.length, &view->encoded);
  return status == SQLITE_OK ? status
                             : shadow_chunk_failed(shadow, segment->id, column, status, error);
}

int segment_load_view(struct column_table *table, struct segment *segment, int column,
                      struct error *error) {
  struct hash key = cache_key(segment->identity, "view", column);
  struct chunk_view *view = cache_find(key);
  if (!view) {
    view = calloc(1, sizeof *view);
    if (!view)
      return error_no_memory(error);
    int status = read_view(table->shadow, segment, column, view, error);
    if (status != SQLITE_OK) {
      view_destroy(&view->item);
      return status;
    }
    size_t bytes = view->stored.length + view->encoded.value_count * sizeof(struct value);
    view->item =
        (struct cache_item){.key = key, .bytes = sizeof *view + bytes, .destroy = view_destroy};
    cache_keep(&view->item);
  }
  segment_column(segment, column)->view = view;
  segment->holds_views = table->holds_views = true;
  return SQLITE_OK;
}

static bool has_no_gaps(const struct segment *segment) {
  return (uint64_t)segment->last_rowid - (uint64_t)segment->first_rowid == segment->rows - 1;
}

int segment_rowid(struct column_table *table, struct segment *segment, uint32_t row, int64_t *rowid,
                  struct error *error) {
  if (has_no_gaps(segment)) {
    *rowid = segment->first_rowid + row;
    return SQLITE_OK;
  }
  const struct encoded *rowids = NULL;
  int status = segment_view(table, segment, COLUMN_ROWID, &rowids, error);
  if (status == SQLITE_OK)
    *rowid = packed_at(&rowids->numbers, row);
  return status;
}

int segment_seek(struct column_table *table, struct segment *segment, int64_t rowid, uint32_t *row,
                 struct error *error) {
  if (rowid <= segment->first_rowid || rowid > segment->last_rowid) {
    *row = rowid <= segment->first_rowid ? 0 : segment->rows;
    return SQLITE_OK;
  }
  if (has_no_gaps(segment)) {
    *row = (uint32_t)(rowid - segment->first_rowid);
    return SQLITE_OK;
  }
  const struct encoded *rowids = NULL;
  int status = segment_view(table, segment, COLUMN_ROWID, &rowids, error);
  uint32_t low = 0, high = segment->rows;
  while (status == SQLITE_OK && low < high) {
    uint32_t middle = low + (high - low) / 2;
    if (packed_at(&rowids->numbers, middle) < rowid)
      low = middle + 1;
    else
      high = middle;
  }
  *row = low;
  return status;
}

struct tail_column {
  const struct tail *tail;
  int column;
};

static struct value read_tail(const void *context, uint32_t row) {
  const struct tail_column *place = context;
  return tail_value(place->tail, row, place->column);
}

static struct value read_encoded(const void *encoded, uint32_t row) {
  return encoded_value(encoded, row);
}

static int open_for_tail(struct column_table *table, int column, const struct chunk_lookup **lookup,
                         struct error *error) {
  struct tail_lookup *entry = &table->tail_lookups[column];
  if (entry->generation != table->generation) {
    cache_release(entry->lookup);
    *entry = (struct tail_lookup){.generation = table->generation};
  }
  int status = SQLITE_OK;
  if (!entry->lookup && entry->searches++ >= SEARCHES_BEFORE_HASHING) {
    struct tail_column context = {&table->tail, column};
    struct lookup_rows rows = {table->tail.rows, read_tail, &context};
    status = lookup_build(table->shadow->connection, rows, &entry->lookup, error);
    if (entry->lookup)
      cache_keep_private(&entry->lookup->item);
  }
  *lookup = entry->lookup;
  return status;
}

static int load_for_segment(struct column_table *table, struct segment *segment, int column,
                            struct error *error) {
  struct segment_column *entry = segment_column(segment, column);
  struct hash key = cache_key(segment->identity, "lookup", column);
  segment->holds_views = table->holds_views = true;
  if ((entry->lookup = cache_find(key)))
    return SQLITE_OK;
  const struct encoded *encoded = NULL;
  int status = segment_view(table, segment, column, &encoded, error);
  struct lookup_rows rows = {segment->rows, read_encoded, encoded};
  if (status == SQLITE_OK)
    status = lookup_build(table->shadow->connection, rows, &entry->lookup, error);
  if (entry->lookup) {
    entry->lookup->item.key = key;
    cache_keep(&entry->lookup->item);
  }
  return status;
}

int segment_lookup(struct column_table *table, struct segment *segment, int column,
                   const struct chunk_lookup **lookup, struct error *error) {
  if (!segment)
    return open_for_tail(table, column, lookup, error);
  struct segment_column *entry = segment_column(segment, column);
  int status = SQLITE_OK;
  if (entry->searches < SEARCHES_BEFORE_HASHING)
    entry->searches++;
  else if (!entry->lookup)
    status = load_for_segment(table, segment, column, error);
  *lookup = entry->lookup;
  return status;
}

void table_drop_views(struct column_table *table) {
  for (int i = 0; table->holds_views && i < table->segment_count; i++)
    segment_drop_views(table->segments[i]);
  table->holds_views = false;
}
