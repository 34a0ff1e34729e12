/* Rows in memory, on their way to becoming a segment. Each row that is added takes the next slot
 * of every column; a row that is removed only leaves the order. Calls nothing in SQLite. */
#ifndef SIEVE_TABLE_TAIL_H
#define SIEVE_TABLE_TAIL_H

#include "base/buffer.h"
#include "column/chunk.h"

/* Set `column_count` in a zeroed struct. */
struct tail {
  int column_count;
  struct chunk_builder **columns;
  int64_t *rowids; /* by slot */
  uint32_t *order; /* the slots of the live rows, by rowid */
  uint32_t rows, slot_count, capacity;
  int64_t byte_count; /* of the text and blobs in all slots */
};

/* These return SQLITE_OK or SQLITE_NOMEM. After a failure the tail is only good to be cleared. */
MUST_USE int tail_add(struct tail *tail, int64_t rowid, const struct value *values);

/* Takes slots for rowids above all others. Each column's builder must then be given its values. */
MUST_USE int tail_extend(struct tail *tail, int64_t first_rowid, uint32_t count);

/* A column of the live rows, or their rowids for a negative `column`. Taking is quicker than
 * copying, but may spoil the column. Threads may work on different columns at once. */
MUST_USE int tail_copy_chunk(const struct tail *tail, int column, struct chunk *chunk);
MUST_USE int tail_take_chunk(struct tail *tail, int column, struct chunk *chunk);

/* The first row whose rowid is at least `rowid`; tail->rows if there is none. */
uint32_t tail_seek(const struct tail *tail, int64_t rowid);
void tail_remove(struct tail *tail, uint32_t row);
void tail_clear(struct tail *tail);

/* Replaces the buffer's content by a slot's values, as they are stored. */
void tail_put_record(const struct tail *tail, uint32_t slot, struct buffer *record);

static inline int64_t tail_rowid(const struct tail *tail, uint32_t row) {
  return tail->rowids[tail->order[row]];
}

static inline struct value tail_value(const struct tail *tail, uint32_t row, int column) {
  return chunk_builder_value(tail->columns[column], tail->order[row]);
}

#endif
