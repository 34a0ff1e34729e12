/* The spill holds the buckets, and then a record for each row in the scan's order: a header and the
 * values. Each bucket's records are linked in that order, so an offset also tells which is first.
 */
#include "vtab/join_index.h"

#include "table/record.h"
#include "vtab/scan_plan.h"

#include <stdlib.h>

enum {
  ROWS_FOR_A_BUCKET = 2,
  LEAST_BUCKETS = 256,
  ROW_BYTES = 36, /* with its share of the buckets */
  VALUE_BYTES = 6,
  ROW_WORK = 8,
  VALUE_WORK = 2,
  LOOK_UP_WORK = 24,
  SPILLED_ROW_WORK = 40,
  SPILLED_LOOK_UP_WORK = 400
};

/* Offsets of records, or 0 for none. */
struct bucket {
  uint64_t first, last;
};

struct header {
  uint64_t next;
  int64_t rowid;
  uint32_t tag;    /* the top of the key */
  uint32_t length; /* of the values */
};

struct chain {
  uint64_t offset;
  uint32_t tag;
};

static bool has_column(const struct join_index *index, int column) {
  return index->columns & column_bit(column);
}

static uint64_t bucket_offset(const struct join_index *index, uint64_t key) {
  return (key & index->bucket_mask) * sizeof(struct bucket);
}

struct join_index_costs join_index_costs(const struct join_index *index, int64_t rows,
                                         int64_t memory) {
  int columns = 0;
  for (int column = 0; column < index->column_count; column++)
    columns += has_column(index, column);
  double bytes = (double)rows * (ROW_BYTES + VALUE_BYTES * columns);
  double spilled = bytes > (double)memory ? 1 - (double)memory / bytes : 0;
  return (struct join_index_costs){
      rows * (ROW_WORK + VALUE_WORK * columns + (int64_t)(spilled * SPILLED_ROW_WORK)),
      LOOK_UP_WORK + (int64_t)(spilled * SPILLED_LOOK_UP_WORK)};
}

/* Building */

static int add_buckets(struct join_index *index, int64_t rows, struct error *error) {
  static const struct bucket empty[LEAST_BUCKETS];
  int64_t count = LEAST_BUCKETS;
  while (count * ROWS_FOR_A_BUCKET < rows)
    count *= 2;
  index->bucket_mask = (uint64_t)count - 1;
  int status = SQLITE_OK;
  for (; count > 0 && status == SQLITE_OK; count -= LEAST_BUCKETS)
    status = spill_append(&index->spill, empty, sizeof empty, error);
  return status;
}

/* Leaves room for the header in front of the values. */
static int read_row(struct join_index *index, struct row_scan *scan, struct converter *converter,
                    uint64_t *key, struct error *error) {
  int status = SQLITE_OK;
  *key = 0;
  for (int i = 0; i < index->key.count && status == SQLITE_OK; i++) {
    struct value value = value_integer(row_scan_rowid(scan));
    uint64_t column_key = 0;
    if (index->key.columns[i] != COLUMN_ROWID)
      status = row_scan_value(scan, index->key.columns[i], &value, error);
    if (status == SQLITE_OK)
      status = lookup_key(converter, value, &column_key, error);
    *key = lookup_extend_key(*key, column_key);
  }
  index->record.length = 0;
  buffer_extend(&index->record, sizeof(struct header));
  for (int column = 0; column < index->column_count && status == SQLITE_OK; column++) {
    struct value value;
    if (has_column(index, column) &&
        (status = row_scan_value(scan, column, &value, error)) == SQLITE_OK)
      record_put_value(&index->record, &value);
  }
  if (status == SQLITE_OK && index->record.length > UINT32_MAX)
    return error_set(error, SQLITE_TOOBIG, "the row with rowid %lld is too large to be joined",
                     (long long)row_scan_rowid(scan));
  return status == SQLITE_OK && index->record.failed ? error_no_memory(error) : status;
}

static int add_record(struct join_index *index, uint64_t key, int64_t rowid, struct error *error) {
  struct spill *spill = &index->spill;
  struct buffer *record = &index->record;
  struct header header = {0, rowid, (uint32_t)(key >> 32),
                          (uint32_t)(record->length - sizeof header)};
  memcpy(record->bytes, &header, sizeof header);
  uint64_t offset = spill_length(spill);
  struct bucket bucket = {0};
  int status = spill_append(spill, record->bytes, record->length, error);
  if (status == SQLITE_OK)
    status = spill_read(spill, bucket_offset(index, key), &bucket, sizeof bucket, error);
  if (status == SQLITE_OK && bucket.last)
    status = spill_write(spill, bucket.last + offsetof(struct header, next), &offset, sizeof offset,
                         error);
  bucket = (struct bucket){bucket.first ? bucket.first : offset, offset};
  return status == SQLITE_OK
             ? spill_write(spill, bucket_offset(index, key), &bucket, sizeof bucket, error)
             : status;
}

int join_index_build(struct join_index *index, struct row_scan *scan, struct converter *converter,
                     struct error *error) {
  if (!(index->values = calloc((size_t)index->column_count, sizeof *index->values)))
    return error_no_memory(error);
  struct scan_filter all = {INT64_MIN, INT64_MAX, .descending = index->key.descending};
  int status = row_scan_start(scan, &all, error);
  if (status == SQLITE_OK)
    status = add_buckets(index, row_scan_table_rows(scan), error);
  while (status == SQLITE_OK && !row_scan_ended(scan)) {
    uint64_t key;
    status = read_row(index, scan, converter, &key, error);
    if (status == SQLITE_OK)
      status = add_record(index, key, row_scan_rowid(scan), error);
    if (status == SQLITE_OK)
      status = row_scan_next(scan, error);
  }
  return status;
}

void join_index_free(struct join_index *index) {
  spill_free(&index->spill);
  buffer_free(&index->chains);
  buffer_free(&index->record);
  free(index->values);
  index->values = NULL;
}

/* Looking up */

static void sink(struct chain *heap, size_t count, size_t at) {
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && heap[child + 1].offset < heap[child].offset;
    if (heap[at].offset <= heap[child].offset)
      return;
    struct chain parent = heap[at];
    heap[at] = heap[child];
    heap[child] = parent;
  }
}

/* Takes the record at the top of the heap off every chain that has come to it. Returns whether it
 * has the tag of any. */
static bool take_top(struct join_index *index, const struct header *header) {
  struct chain *heap = (struct chain *)index->chains.bytes;
  size_t count = index->chains.length / sizeof *heap;
  bool matches = false;
  for (uint64_t offset = heap->offset; count > 0 && heap->offset == offset; sink(heap, count, 0)) {
    matches |= heap->tag == header->tag;
    heap->offset = header->next;
    if (!header->next)
      *heap = heap[--count];
  }
  index->chains.length = count * sizeof *heap;
  return matches;
}

static int read_values(struct join_index *index, uint64_t offset, size_t length,
                       struct error *error) {
  index->record.length = 0;
  unsigned char *bytes = buffer_extend(&index->record, length);
  if (!bytes)
    return error_no_memory(error);
  int status = length > 0 ? spill_read(&index->spill, offset, bytes, length, error) : SQLITE_OK;
  struct record_reader reader = {.next = bytes, .left = length};
  for (int column = 0; status == SQLITE_OK && reader.left > 0 && !reader.failed; column++)
    if (has_column(index, column))
      index->values[column] = record_take_value(&reader);
  return status;
}

static bool passes_tests(const struct join_index *index) {
  for (int i = 0; i < index->filter->test_count; i++) {
    const struct scan_test *test = &index->filter->tests[i];
    if (!scan_test_passes(test, &index->values[test->column]))
      return false;
  }
  return true;
}

int join_index_next(struct join_index *index, struct error *error) {
  const struct scan_filter *filter = index->filter;
  int status = SQLITE_OK;
  index->ended = true;
  while (index->ended && index->chains.length > 0 && status == SQLITE_OK) {
    uint64_t offset = ((const struct chain *)index->chains.bytes)->offset;
    struct header header;
    index->work++;
    status = spill_read(&index->spill, offset, &header, sizeof header, error);
    if (status != SQLITE_OK || !take_top(index, &header) || header.rowid < filter->first_rowid ||
        header.rowid > filter->last_rowid)
      continue;
    status = read_values(index, offset + sizeof header, header.length, error);
    index->rowid = header.rowid;
    index->ended = status != SQLITE_OK || !passes_tests(index);
  }
  return status;
}

int join_index_start(struct join_index *index, const struct scan_filter *filter,
                     struct error *error) {
  index->filter = filter;
  index->chains.length = 0;
  for (size_t i = 0; i < filter->key_count; i++, index->work++) {
    uint64_t key = filter->keys[i];
    struct bucket bucket;
    int status =
        spill_read(&index->spill, bucket_offset(index, key), &bucket, sizeof bucket, error);
    if (status != SQLITE_OK)
      return status;
    if (bucket.first)
      buffer_append(&index->chains, &(struct chain){bucket.first, (uint32_t)(key >> 32)},
                    sizeof(struct chain));
  }
  if (index->chains.failed)
    return error_no_memory(error);
  size_t count = index->chains.length / sizeof(struct chain);
  for (size_t at = count / 2; at-- > 0;)
    sink((struct chain *)index->chains.bytes, count, at);
  return join_index_next(index, error);
}
