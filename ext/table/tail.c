#include "table/tail.h"

#include "table/record.h"

#include <stdlib.h>

static int create_builders(struct tail *tail) {
  tail->columns = (struct chunk_builder **)calloc((size_t)tail->column_count + 1, sizeof(void *));
  if (!tail->columns)
    return SQLITE_NOMEM;
  for (int i = 0; i < tail->column_count; i++)
    if (!(tail->columns[i] = chunk_builder_create()))
      return SQLITE_NOMEM;
  return SQLITE_OK;
}

static int reserve(struct tail *tail, uint32_t count) {
  if (count <= tail->capacity - tail->slot_count)
    return SQLITE_OK;
  if (tail->capacity > UINT32_MAX / 4 || (!tail->columns && create_builders(tail) != SQLITE_OK))
    return SQLITE_NOMEM;
  uint32_t capacity = 2 * tail->capacity + count + 64;
  int64_t *rowids = realloc(tail->rowids, capacity * sizeof *rowids);
  if (!rowids)
    return SQLITE_NOMEM;
  tail->rowids = rowids;
  uint32_t *order = realloc(tail->order, capacity * sizeof *order);
  if (!order)
    return SQLITE_NOMEM;
  tail->order = order;
  tail->capacity = capacity;
  return SQLITE_OK;
}

uint32_t tail_seek(const struct tail *tail, int64_t rowid) {
  uint32_t low = 0, high = tail->rows;
  if (high == 0 || tail_rowid(tail, high - 1) < rowid)
    return high;
  while (low < high) {
    uint32_t middle = low + (high - low) / 2;
    if (tail_rowid(tail, middle) < rowid)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

int tail_add(struct tail *tail, int64_t rowid, const struct value *values) {
  if (reserve(tail, 1) != SQLITE_OK ||
      chunk_builders_add(tail->columns, values, tail->column_count, &tail->byte_count) != SQLITE_OK)
    return SQLITE_NOMEM;
  uint32_t row = tail_seek(tail, rowid);
  assert(row == tail->rows || tail_rowid(tail, row) != rowid);
  if (row < tail->rows)
    memmove(&tail->order[row + 1], &tail->order[row], (tail->rows - row) * sizeof *tail->order);
  tail->order[row] = tail->slot_count;
  tail->rowids[tail->slot_count++] = rowid;
  tail->rows++;
  return SQLITE_OK;
}

int tail_extend(struct tail *tail, int64_t first_rowid, uint32_t count) {
  assert(tail->rows == 0 || first_rowid > tail_rowid(tail, tail->rows - 1));
  if (reserve(tail, count) != SQLITE_OK)
    return SQLITE_NOMEM;
  for (uint32_t i = 0; i < count; i++) {
    tail->order[tail->rows++] = tail->slot_count;
    tail->rowids[tail->slot_count++] = first_rowid + i;
  }
  return SQLITE_OK;
}

void tail_remove(struct tail *tail, uint32_t row) {
  assert(row < tail->rows);
  tail->rows--;
  memmove(&tail->order[row], &tail->order[row + 1], (tail->rows - row) * sizeof *tail->order);
}

static int copy_rowids(const struct tail *tail, struct chunk *chunk) {
  int64_t *rowids = malloc(((size_t)tail->rows + 1) * sizeof *rowids);
  if (!rowids)
    return SQLITE_NOMEM;
  for (uint32_t row = 0; row < tail->rows; row++)
    rowids[row] = tail_rowid(tail, row);
  *chunk = (struct chunk){.kind = CHUNK_INTEGER, .rows = tail->rows, .integers = rowids};
  return SQLITE_OK;
}

int tail_copy_chunk(const struct tail *tail, int column, struct chunk *chunk) {
  if (column < 0)
    return copy_rowids(tail, chunk);
  struct chunk_builder *builder = chunk_builder_create();
  int status = builder ? SQLITE_OK : SQLITE_NOMEM;
  for (uint32_t row = 0; row < tail->rows && status == SQLITE_OK; row++) {
    struct value value = tail_value(tail, row, column);
    status = chunk_builder_add(builder, &value);
  }
  if (status == SQLITE_OK)
    status = chunk_builder_finish(builder, chunk);
  chunk_builder_free(builder);
  return status;
}

static bool slots_are_rows(const struct tail *tail) {
  uint32_t differences = tail->rows ^ tail->slot_count;
  for (uint32_t row = 0; row < tail->rows; row++)
    differences |= tail->order[row] ^ row;
  return differences == 0;
}

int tail_take_chunk(struct tail *tail, int column, struct chunk *chunk) {
  return column >= 0 && slots_are_rows(tail) ? chunk_builder_finish(tail->columns[column], chunk)
                                             : tail_copy_chunk(tail, column, chunk);
}

void tail_clear(struct tail *tail) {
  for (int i = 0; tail->columns && i < tail->column_count; i++)
    chunk_builder_free(tail->columns[i]);
  free((void *)tail->columns);
  free(tail->rowids);
  free(tail->order);
  *tail = (struct tail){.column_count = tail->column_count};
}

void tail_put_record(const struct tail *tail, uint32_t slot, struct buffer *record) {
  record->length = 0;
  for (int i = 0; i < tail->column_count; i++) {
    struct value value = chunk_builder_value(tail->columns[i], slot);
    record_put_value(record, &value);
  }
}
