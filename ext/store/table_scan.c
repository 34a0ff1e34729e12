#include "store/table_scan.h"

#include "store/segment_view.h"

#include <stdlib.h>

enum {
  POLL_ROWS = 1 << 18,
  /* A table that is scanned more often than this at one time is the inner loop of a join, and holds
   * on to what it has read, as SQLite would to an automatic index. */
  MOST_STREAMING_STARTS = 2
};

void table_scan_open(struct table_scan *scan, struct column_table *table) {
  *scan = (struct table_scan){.table = table, .ended = true};
  table->open_scans++;
}

void table_scan_close(struct table_scan *scan) {
  free(scan->heap);
  if (--scan->table->open_scans > 0)
    return;
  scan->table->scan_starts = 0;
  table_drop_views(scan->table);
}

static bool segment_may_pass(const struct table_scan *scan, struct segment *segment) {
  if (segment->last_rowid < scan->from || (scan->only_merging && !segment->merging))
    return false;
  for (int i = 0; i < scan->filter.test_count; i++) {
    const struct scan_test *test = &scan->filter.tests[i];
    const struct segment_column *column = segment_column(segment, test->column);
    if (!scan_test_may_pass(test, &column->summary, column->has_numeric_text))
      return false;
  }
  return true;
}

static inline int read_value(struct column_table *table, struct segment *segment, uint32_t row,
                             int column, struct value *value, struct error *error) {
  if (!segment) {
    *value = tail_value(&table->tail, row, column);
    return SQLITE_OK;
  }
  const struct encoded *encoded = NULL;
  int status = segment_view(table, segment, column, &encoded, error);
  if (status == SQLITE_OK)
    *value = encoded_value(encoded, row);
  return status;
}

static int test_row(const struct table_scan *scan, const struct scan_stream *stream, bool *passes,
                    struct error *error) {
  *passes = !stream->segment || !segment_is_dead(stream->segment, stream->row);
  for (int i = 0; i < scan->filter.test_count && *passes; i++) {
    const struct scan_test *test = &scan->filter.tests[i];
    struct value value;
    int status = read_value(scan->table, stream->segment, stream->row, test->column, &value, error);
    if (status != SQLITE_OK)
      return status;
    *passes = scan_test_passes(test, &value);
  }
  return SQLITE_OK;
}

/* Another scan may have dropped the hash table meanwhile, so it is asked for at every step. */
static int step(struct table_scan *scan, struct scan_stream *stream, struct error *error) {
  const struct chunk_lookup *lookup = NULL;
  int status = stream->hashed ? segment_lookup(scan->table, stream->segment,
                                               &scan->filter.key_columns, &lookup, error)
                              : SQLITE_OK;
  stream->row = lookup ? lookup_next(lookup, scan->filter.key, stream->row) : stream->row + 1;
  if (++scan->rows_since_poll % POLL_ROWS == 0 &&
      connection_interrupted(scan->table->shadow->connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  return status;
}

/* Moves on to a row that passes, or to the stream's end. */
static int settle(struct table_scan *scan, struct scan_stream *stream, struct error *error) {
  bool passes = false;
  while (stream->row < stream->end) {
    int status = test_row(scan, stream, &passes, error);
    if (status == SQLITE_OK && !passes)
      status = step(scan, stream, error);
    if (status != SQLITE_OK)
      return status;
    if (passes && stream->segment)
      return segment_rowid(scan->table, stream->segment, stream->row, &stream->rowid, error);
    if (passes) {
      stream->rowid = tail_rowid(&scan->table->tail, stream->row);
      return SQLITE_OK;
    }
  }
  if (stream->segment && scan->table->scan_starts <= MOST_STREAMING_STARTS)
    segment_drop_views(stream->segment);
  return SQLITE_OK;
}

static int push(struct table_scan *scan, struct scan_stream stream, struct error *error) {
  if (scan->stream_count == scan->heap_capacity) {
    int capacity = 2 * scan->heap_capacity + 4;
    struct scan_stream *heap = realloc(scan->heap, (size_t)capacity * sizeof *heap);
    if (!heap)
      return error_no_memory(error);
    scan->heap = heap;
    scan->heap_capacity = capacity;
  }
  int i = scan->stream_count++;
  for (; i > 0 && scan->heap[(i - 1) / 2].rowid > stream.rowid; i = (i - 1) / 2)
    scan->heap[i] = scan->heap[(i - 1) / 2];
  scan->heap[i] = stream;
  return SQLITE_OK;
}

/* Restores the heap after its top has moved on or ended. */
static void sink_top(struct table_scan *scan) {
  struct scan_stream *heap = scan->heap;
  if (heap[0].row >= heap[0].end)
    heap[0] = heap[--scan->stream_count];
  for (int i = 0, child; (child = 2 * i + 1) < scan->stream_count; i = child) {
    child += child + 1 < scan->stream_count && heap[child + 1].rowid < heap[child].rowid;
    if (heap[i].rowid <= heap[child].rowid)
      return;
    struct scan_stream parent = heap[i];
    heap[i] = heap[child];
    heap[child] = parent;
  }
}

static int seek_row(struct column_table *table, struct segment *segment, int64_t rowid,
                    uint32_t *row, struct error *error) {
  if (segment)
    return segment_seek(table, segment, rowid, row, error);
  *row = tail_seek(&table->tail, rowid);
  return SQLITE_OK;
}

static int enter_chain(struct table_scan *scan, struct scan_stream *stream, struct error *error) {
  const struct chunk_lookup *lookup = NULL;
  int status =
      segment_lookup(scan->table, stream->segment, &scan->filter.key_columns, &lookup, error);
  if (!lookup)
    return status;
  uint32_t row = lookup_first(lookup, scan->filter.key);
  while (row < stream->row)
    row = lookup_next(lookup, scan->filter.key, row);
  stream->row = row;
  stream->hashed = true;
  return SQLITE_OK;
}

static int start_stream(struct table_scan *scan, struct segment *segment, struct error *error) {
  struct column_table *table = scan->table;
  struct scan_stream stream = {.segment = segment,
                               .end = segment ? segment->rows : table->tail.rows};
  int status = seek_row(table, segment, scan->from, &stream.row, error);
  if (status == SQLITE_OK && scan->filter.last_rowid < INT64_MAX)
    status = seek_row(table, segment, scan->filter.last_rowid + 1, &stream.end, error);
  if (!segment && stream.end >= stream.row + TAIL_MOST_ROWS)
    table->tail_is_probed = true;
  if (status == SQLITE_OK && scan->filter.key_columns.count > 0 && stream.row + 1 < stream.end)
    status = enter_chain(scan, &stream, error);
  if (status == SQLITE_OK)
    status = settle(scan, &stream, error);
  return status == SQLITE_OK && stream.row < stream.end ? push(scan, stream, error) : status;
}

/* Starts every segment that may hold the next row, which is then on top of the heap. */
static int arrive(struct table_scan *scan, struct error *error) {
  struct column_table *table = scan->table;
  struct segment *const *segments = table->by_rowid;
  for (; scan->next_segment < table->segment_count; scan->next_segment++) {
    struct segment *segment = segments[scan->next_segment];
    if (segment->first_rowid > (scan->stream_count ? scan->heap[0].rowid : scan->filter.last_rowid))
      break;
    int status = segment_may_pass(scan, segment) ? start_stream(scan, segment, error) : SQLITE_OK;
    if (status != SQLITE_OK)
      return status;
  }
  scan->ended = scan->stream_count == 0;
  if (!scan->ended)
    scan->rowid = scan->heap[0].rowid;
  return SQLITE_OK;
}

static int seek(struct table_scan *scan, int64_t rowid, struct error *error) {
  struct column_table *table = scan->table;
  scan->ended = true;
  scan->stream_count = scan->next_segment = 0;
  int status = table->is_doubtful ? column_table_refresh(table, error) : SQLITE_OK;
  if (status != SQLITE_OK || rowid > scan->filter.last_rowid)
    return status;
  scan->from = rowid;
  scan->generation = table->generation;
  table_segments_by_rowid(table);
  if (!scan->only_merging && table->tail.rows > 0)
    status = start_stream(scan, NULL, error);
  return status == SQLITE_OK ? arrive(scan, error) : status;
}

int table_scan_start(struct table_scan *scan, const struct scan_filter *filter,
                     struct error *error) {
  scan->filter =
      filter ? *filter : (struct scan_filter){.first_rowid = INT64_MIN, .last_rowid = INT64_MAX};
  scan->table->scan_starts++;
  return seek(scan, scan->filter.first_rowid, error);
}

int table_scan_next(struct table_scan *scan, struct error *error) {
  if (scan->generation != scan->table->generation) {
    scan->ended = true;
    return scan->rowid == INT64_MAX ? SQLITE_OK : seek(scan, scan->rowid + 1, error);
  }
  int status = step(scan, &scan->heap[0], error);
  if (status == SQLITE_OK)
    status = settle(scan, &scan->heap[0], error);
  if (status != SQLITE_OK)
    return status;
  sink_top(scan);
  return arrive(scan, error);
}

static int read_moved_value(struct table_scan *scan, int column, struct value *value,
                            struct error *error) {
  struct column_table *table = scan->table;
  struct row_place place = {.part = -1};
  int status = table->is_doubtful ? column_table_refresh(table, error) : SQLITE_OK;
  if (status == SQLITE_OK)
    status = column_table_find(table, scan->rowid, &place, error);
  *value = value_null();
  if (status != SQLITE_OK || place.part < 0)
    return status;
  struct segment *segment = place.part < table->segment_count ? table->segments[place.part] : NULL;
  return read_value(table, segment, place.row, column, value, error);
}

int table_scan_value(struct table_scan *scan, int column, struct value *value,
                     struct error *error) {
  if (scan->generation != scan->table->generation)
    return read_moved_value(scan, column, value, error);
  return read_value(scan->table, scan->heap[0].segment, scan->heap[0].row, column, value, error);
}
