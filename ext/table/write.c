/* Writes segments and tail rows to the shadow tables, keeping the checksums in step. */
#include "base/parallel.h"
#include "table/table_state.h"

#include <stdlib.h>

int table_write_segment(struct column_table *table, struct segment *segment, struct error *error) {
  checksum_subtract(&table->checksums.segments, segment->saved_hash);
  segment->saved_hash = segment_row_hash(segment);
  checksum_add(&table->checksums.segments, segment->saved_hash);
  segment->unsaved = false;
  struct value row[] = {value_integer(segment->id), value_integer(segment->position),
                        shadow_blob(segment->directory, segment->directory_length),
                        segment->dead
                            ? shadow_blob(segment->dead->bits, segment_dead_length(segment))
                            : value_null()};
  return shadow_write(table->shadow, SHADOW_WRITE_SEGMENT, row, error);
}

int table_remove_segment(struct column_table *table, int index, struct error *error) {
  struct segment *segment = table->segments[index];
  struct value id = value_integer(segment->id);
  struct value chunks[] = {value_integer(shadow_chunk_id(segment->id, COLUMN_ROWID)),
                           value_integer(shadow_chunk_id(segment->id, table->column_count - 1))};
  table_touch(table);
  checksum_subtract(&table->checksums.segments, segment->saved_hash);
  for (table->segment_count--; index < table->segment_count; index++)
    table->segments[index] = table->segments[index + 1];
  table->shuffled = true;
  segment_drop_views(segment);
  segment_release(segment);
  int status = shadow_write(table->shadow, SHADOW_DELETE_SEGMENT, &id, error);
  return status == SQLITE_OK ? shadow_write(table->shadow, SHADOW_DELETE_CHUNKS, chunks, error)
                             : status;
}

/* Gives the segment the next id, and unless it has a position, the last. */
static int number_segment(struct column_table *table, struct segment *segment,
                          struct error *error) {
  int64_t id = 0;
  for (int i = 0; i < table->segment_count; i++)
    id = table->segments[i]->id > id ? table->segments[i]->id : id;
  int64_t last = table->segment_count > 0 ? table->segments[table->segment_count - 1]->position : 0;
  if (id == SHADOW_MOST_SEGMENT_ID || last == SHADOW_MOST_SEGMENT_ID)
    return shadow_damaged(table->shadow, error, "its segments' numbers are too high");
  segment->id = id + 1;
  if (segment->position == 0)
    segment->position = last + 1;
  return SQLITE_OK;
}

int table_store_segment(struct column_table *table, const struct segment_piece *pieces,
                        uint32_t rows, int64_t position, struct error *error) {
  if (connection_interrupted(table->shadow->connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  struct buffer directory = {0};
  table->segments_unsaved = true;
  segment_put_directory(pieces, table->column_count, rows, &directory);
  struct segment *segment = NULL;
  int status = directory.failed
                   ? SQLITE_NOMEM
                   : segment_open(directory.bytes, directory.length, table->column_count, &segment);
  buffer_free(&directory);
  if (status != SQLITE_OK)
    return error_set(error, status, "%s", sqlite3_errstr(status));
  segment->position = position;
  status = number_segment(table, segment, error);
  for (int i = 0; i <= table->column_count && status == SQLITE_OK; i++) {
    struct value row[] = {value_integer(shadow_chunk_id(segment->id, i + COLUMN_ROWID)),
                          shadow_blob(pieces[i].stored.bytes, pieces[i].stored.length)};
    status = shadow_write(table->shadow, SHADOW_WRITE_CHUNK, row, error);
  }
  if (status == SQLITE_OK)
    status = table_write_segment(table, segment, error);
  if (status == SQLITE_OK)
    return table_list_segment(table, segment, error);
  segment_release(segment);
  return status;
}

struct encoding_job {
  struct wave *wave;
  struct chunk_maker maker;
};

static int encode_piece(void *context, int64_t index, int worker, struct error *error) {
  (void)worker;
  const struct encoding_job *job = context;
  struct wave *wave = job->wave;
  int segment = (int)(index / wave->width), column = (int)(index % wave->width) + COLUMN_ROWID;
  struct chunk chunk = {0};
  int status = job->maker.make(job->maker.context, segment, column, &chunk);
  if (status == SQLITE_OK && chunk.rows > 0)
    status = segment_piece_encode(&chunk, &wave->pieces[index]);
  if (column == wave->width - 1 + COLUMN_ROWID)
    wave->rows[segment] = chunk.rows;
  chunk_free(&chunk);
  return status == SQLITE_OK ? status : error_no_memory(error);
}

int wave_encode(struct wave *wave, int column_count, struct chunk_maker maker, int count,
                struct error *error) {
  size_t pieces = ((size_t)column_count + 1) * (size_t)count;
  *wave = (struct wave){.width = column_count + 1,
                        .pieces = calloc(pieces, sizeof *wave->pieces),
                        .rows = calloc((size_t)count, sizeof *wave->rows)};
  if (!wave->pieces || !wave->rows)
    return error_no_memory(error);
  wave->count = count;
  return parallel_for((int64_t)pieces, encode_piece, &(struct encoding_job){wave, maker}, error);
}

void wave_free(struct wave *wave) {
  for (int i = 0; i < wave->count * wave->width; i++)
    segment_piece_free(&wave->pieces[i]);
  free(wave->pieces);
  free(wave->rows);
  *wave = (struct wave){0};
}

static int take_tail_chunk(void *tail, int segment, int column, struct chunk *chunk) {
  (void)segment;
  return tail_take_chunk(tail, column, chunk);
}

int table_add_rows(struct column_table *table, struct tail *rows, int64_t position,
                   struct error *error) {
  struct wave wave = {0};
  struct chunk_maker maker = {take_tail_chunk, rows};
  uint32_t count = rows->rows;
  int status = count > 0 ? wave_encode(&wave, table->column_count, maker, 1, error) : SQLITE_OK;
  if (status == SQLITE_OK && count > 0)
    status = table_store_segment(table, wave.pieces, count, position, error);
  wave_free(&wave);
  tail_clear(rows);
  return status;
}

bool table_rows_fill_segment(const struct column_table *table, const struct tail *rows) {
  return rows->slot_count >= table->segment_rows || rows->byte_count >= table->segment_bytes;
}

/* Leaves the slot's record in table->record, and gives its hash. */
static int make_record(struct column_table *table, uint32_t slot, struct hash *hash,
                       struct error *error) {
  tail_put_record(&table->tail, slot, &table->record);
  if (table->record.failed) {
    buffer_free(&table->record);
    return error_no_memory(error);
  }
  *hash = table_record_hash(table->tail.rowids[slot], table->record.bytes, table->record.length);
  return SQLITE_OK;
}

int table_write_tail(struct column_table *table, struct error *error) {
  const struct tail *tail = &table->tail;
  int status = SQLITE_OK;
  for (; table->saved_slots < tail->slot_count && status == SQLITE_OK; table->saved_slots++) {
    uint32_t slot = table->saved_slots, row = tail_seek(tail, tail->rowids[slot]);
    if (row == tail->rows || tail->order[row] != slot)
      continue;
    struct hash hash = {0};
    status = make_record(table, slot, &hash, error);
    checksum_add(&table->checksums.tail, hash);
    struct value values[] = {value_integer(tail->rowids[slot]),
                             shadow_blob(table->record.bytes, table->record.length)};
    if (status == SQLITE_OK)
      status = shadow_write(table->shadow, SHADOW_WRITE_ROW, values, error);
  }
  return status;
}

int table_remove_tail_row(struct column_table *table, uint32_t row, struct error *error) {
  uint32_t slot = table->tail.order[row];
  tail_remove(&table->tail, row);
  if (slot >= table->saved_slots)
    return SQLITE_OK;
  struct hash hash = {0};
  int status = make_record(table, slot, &hash, error);
  checksum_subtract(&table->checksums.tail, hash);
  struct value rowid = value_integer(table->tail.rowids[slot]);
  return status == SQLITE_OK ? shadow_write(table->shadow, SHADOW_DELETE_ROW, &rowid, error)
                             : status;
}
