#include "table/column_table.h"

#include "table/segment_view.h"
#include "table/table_state.h"

#include <stdlib.h>

enum {
  /* A segment's rows wait in memory, at nine bytes a value, until it is full. */
  SEGMENT_MOST_VALUES = 1 << 22,
  SEGMENT_MOST_BYTES = 32 << 20
};

/* Hashes are verified, but XXH3 is not built to withstand crafted collisions. So parts of different
 * databases never share an identity. One without a file is known by its connection. */
static struct hash database_origin(sqlite3 *db, const char *schema) {
  const char *file = sqlite3_db_filename(db, schema);
  if (file && *file == '/')
    return hash_bytes(file, strlen(file));
  return hash_extend((struct hash){.low = (uintptr_t)db}, schema, strlen(schema));
}

struct column_table *column_table_open(struct connection *connection, const char *schema,
                                       const char *name, int column_count) {
  struct column_table *table = calloc(1, sizeof *table);
  if (!table)
    return NULL;
  table->column_count = table->tail.column_count = column_count;
  table->segment_rows = SEGMENT_MOST_ROWS;
  while ((int64_t)table->segment_rows * column_count > SEGMENT_MOST_VALUES)
    table->segment_rows /= 2;
  /* A chunk is one blob, and a cautious application allows only short ones. */
  int64_t room = sqlite3_limit(connection->db, SQLITE_LIMIT_LENGTH, -1) / 4;
  table->segment_bytes = room < SEGMENT_MOST_BYTES ? room : SEGMENT_MOST_BYTES;
  table->origin = database_origin(connection->db, schema);
  table->row = calloc((size_t)column_count + 1, sizeof *table->row);
  if (table->row && (table->shadow = shadow_open(connection, schema, name)))
    return table;
  free(table->row);
  free(table);
  return NULL;
}

void column_table_close(struct column_table *table) {
  if (!table)
    return;
  table_drop_views(table);
  table_unload(table);
  shadow_finalize(table->shadow);
  shadow_release(table->shadow);
  buffer_free(&table->record);
  free((void *)table->segments);
  free(table->row);
  free(table);
}

int column_table_create(struct column_table *table, struct error *error) {
  table_unload(table); /* it may have been created before, and rolled back */
  int status = shadow_create(table->shadow, error);
  return status == SQLITE_OK ? table_write_state(table, error) : status;
}

int column_table_drop(struct column_table *table, struct error *error) {
  int status = shadow_drop(table->shadow, error);
  if (status == SQLITE_OK)
    column_table_discard(table);
  return status;
}

/* SQLite connects the table afresh under its new name, so this one keeps the old, which is right
 * again if the statement fails. */
int column_table_rename(struct column_table *table, const char *name, struct error *error) {
  if (table_is_being_read(table, 0))
    return table_refuse_while_read(table, error);
  int status = column_table_save(table, error);
  return status == SQLITE_OK ? shadow_rename(table->shadow, name, error) : status;
}

int column_table_is_shadow(const char *suffix) {
  return shadow_has_suffix(suffix);
}

int column_table_join_savepoints(struct column_table *table, struct error *error) {
  return shadow_write(table->shadow, SHADOW_OPEN_SAVEPOINT, NULL, error);
}

uint32_t column_table_segment_rows(const struct column_table *table) {
  return table->segment_rows;
}

static int earlier_failure(const struct column_table *table, struct error *error) {
  return error_set(error, table->failure.code,
                   "a write to %s.%s failed, so the transaction must be rolled back: %s",
                   table->shadow->schema, table->shadow->name, table->failure.message);
}

int column_table_refresh(struct column_table *table, struct error *error) {
  if (table->failure.code != SQLITE_OK)
    return earlier_failure(table, error);
  return table->unsaved ? SQLITE_OK : table_with_snapshot(table, NULL, error);
}

static int begin_change(struct column_table *table, struct error *error) {
  if (table->failure.code != SQLITE_OK)
    return earlier_failure(table, error);
  if (table->changing)
    return error_set(error, SQLITE_LOCKED, "%s.%s is already being written", table->shadow->schema,
                     table->shadow->name);
  table_touch(table);
  table->changing = table->unsaved = true;
  return SQLITE_OK;
}

/* When one of the change's own statements fails, SQLite may roll back there and then. */
static int end_change(struct column_table *table, int status, const struct error *error) {
  table->changing = false;
  if (table->discard_is_due)
    column_table_discard(table);
  if (status != SQLITE_OK && table->unsaved) {
    table->failure = *error;
    table->is_doubtful = true;
    table_touch(table);
  }
  return status;
}

void column_table_discard(struct column_table *table) {
  table->discard_is_due = table->changing;
  if (table->changing)
    return;
  table->generation++;
  table->is_doubtful = true;
  if (table->unsaved)
    table_unload(table);
  table->unsaved = table->segments_unsaved = false;
  table->failure.code = SQLITE_OK;
}

bool column_table_is_saved(const struct column_table *table) {
  return !table->unsaved;
}

int column_table_find(struct column_table *table, int64_t rowid, struct row_place *place,
                      struct error *error) {
  *place = (struct row_place){.part = -1};
  if (table->knows_last_rowid && (!table->has_rows || rowid > table->last_rowid))
    return SQLITE_OK;
  uint32_t row = tail_seek(&table->tail, rowid);
  if (row < table->tail.rows && tail_rowid(&table->tail, row) == rowid)
    *place = (struct row_place){table->segment_count, row};
  int status = SQLITE_OK;
  for (int i = 0; i < table->segment_count && place->part < 0 && status == SQLITE_OK; i++) {
    struct segment *segment = table->segments[i];
    if (rowid < segment->first_rowid || rowid > segment->last_rowid)
      continue;
    int64_t found = 0;
    status = segment_seek(table, segment, rowid, &row, error);
    if (status == SQLITE_OK)
      status = segment_rowid(table, segment, row, &found, error);
    if (status == SQLITE_OK && found == rowid && !segment_is_dead(segment, row))
      *place = (struct row_place){i, row};
  }
  return status;
}

int64_t column_table_known_rows(const struct column_table *table) {
  int64_t rows = table->tail.rows;
  for (int i = 0; i < table->segment_count; i++)
    rows += table->segments[i]->rows - table->segments[i]->dead_count;
  return table->segments_loaded ? rows : -1;
}

uint64_t column_table_generation(const struct column_table *table) {
  return table->generation;
}

static void note_rowid(struct column_table *table, int64_t rowid) {
  if (!table->has_rows || rowid > table->last_rowid)
    table->last_rowid = rowid;
  table->has_rows = true;
}

static int find_last_rowid(struct column_table *table, struct error *error) {
  table->has_rows = false;
  if (table->tail.rows > 0)
    note_rowid(table, tail_rowid(&table->tail, table->tail.rows - 1));
  for (int i = table->segment_count - 1; i >= 0; i--) {
    struct segment *segment = table->segments[i];
    if (segment->dead_count == segment->rows ||
        (table->has_rows && segment->last_rowid <= table->last_rowid))
      continue;
    uint32_t row = segment->rows - 1;
    while (segment_is_dead(segment, row))
      row--;
    int64_t rowid = 0;
    int status = segment_rowid(table, segment, row, &rowid, error);
    if (status != SQLITE_OK)
      return status;
    note_rowid(table, rowid);
  }
  table->knows_last_rowid = true;
  return SQLITE_OK;
}

int column_table_last_rowid(struct column_table *table, int64_t *rowid, bool *found,
                            struct error *error) {
  int status = table->knows_last_rowid ? SQLITE_OK : find_last_rowid(table, error);
  *found = table->has_rows;
  *rowid = table->has_rows ? table->last_rowid : 0;
  return status;
}

int column_table_insert(struct column_table *table, int64_t rowid, const struct value *values,
                        struct error *error) {
  int status = begin_change(table, error);
  if (status != SQLITE_OK)
    return status;
  note_rowid(table, rowid);
  if (tail_add(&table->tail, rowid, values) != SQLITE_OK)
    status = error_no_memory(error);
  else if (table_rows_fill_segment(table, &table->tail))
    status = table_fold_tail(table, error);
  else if (table->tail_is_probed && (status = table_fold_tail(table, error)) == SQLITE_OK)
    status = table_fold_segments(table, error);
  return end_change(table, status, error);
}

int column_table_delete(struct column_table *table, int64_t rowid, struct error *error) {
  struct row_place place;
  int status = column_table_find(table, rowid, &place, error);
  if (status != SQLITE_OK || place.part < 0 || (status = begin_change(table, error)) != SQLITE_OK)
    return status;
  if (rowid == table->last_rowid)
    table->knows_last_rowid = false;
  if (place.part == table->segment_count)
    return end_change(table, table_remove_tail_row(table, place.row, error), error);
  table->segments_unsaved = true;
  if (segment_kill(table->segments[place.part], place.row) != SQLITE_OK)
    status = error_no_memory(error);
  return end_change(table, status, error);
}

/* Leaves the segments for a later save to remove. */
static int kill_all_rows(struct column_table *table, struct error *error) {
  int status = column_table_refresh(table, error);
  if (status == SQLITE_CORRUPT_VTAB)
    return table_refuse_while_read(table, error);
  if (status != SQLITE_OK || (status = begin_change(table, error)) != SQLITE_OK)
    return status;
  table->knows_last_rowid = false;
  table->segments_unsaved = true;
  while (table->tail.rows > 0 && status == SQLITE_OK)
    status = table_remove_tail_row(table, table->tail.rows - 1, error);
  for (int i = 0; i < table->segment_count; i++) {
    struct segment *segment = table->segments[i];
    for (uint32_t row = 0; row < segment->rows && status == SQLITE_OK; row++)
      if (!segment_is_dead(segment, row) && segment_kill(segment, row) != SQLITE_OK)
        status = error_no_memory(error);
  }
  return end_change(table, status, error);
}

int column_table_clear(struct column_table *table, struct error *error) {
  if (table_is_being_read(table, 1))
    return kill_all_rows(table, error);
  int status = begin_change(table, error);
  if (status != SQLITE_OK)
    return status;
  table_unload(table);
  table->segments_loaded = table->tail_loaded = true;
  table->is_doubtful = false;
  struct value all[] = {value_integer(INT64_MIN), value_integer(INT64_MAX)};
  status = shadow_write(table->shadow, SHADOW_DELETE_CHUNKS, all, error);
  if (status == SQLITE_OK)
    status = shadow_write(table->shadow, SHADOW_CLEAR_SEGMENTS, NULL, error);
  if (status == SQLITE_OK)
    status = shadow_write(table->shadow, SHADOW_CLEAR_TAIL, NULL, error);
  return end_change(table, status, error);
}

int column_table_append(struct column_table *table, int64_t first_rowid,
                        const struct chunk *columns, struct wave *waiting, struct error *error) {
  int64_t rows = columns ? columns[0].rows : 0, rowid;
  for (int i = 0; i < waiting->count; i++)
    rows += waiting->rows[i];
  if (rows == 0)
    return SQLITE_OK;
  if (__builtin_add_overflow(first_rowid, rows - 1, &rowid))
    return error_set(error, SQLITE_FULL, "%s.%s has no rowids left above its highest",
                     table->shadow->schema, table->shadow->name);
  int status = begin_change(table, error);
  if (status != SQLITE_OK)
    return status;
  rowid = first_rowid - 1;
  status = table_add_chunks(table, &rowid, columns, waiting, error);
  if (rowid >= first_rowid)
    note_rowid(table, rowid);
  return end_change(table, status, error);
}

static int write_changes(struct column_table *table, struct error *error) {
  const struct tail *tail = &table->tail;
  int status = tail->rows >= TAIL_MOST_ROWS || tail->byte_count >= TAIL_MOST_BYTES
                   ? table_fold_tail(table, error)
                   : table_write_tail(table, error);
  if (status == SQLITE_OK && table->segments_unsaved)
    status = table_fold_segments(table, error);
  for (int i = 0; table->segments_unsaved && i < table->segment_count && status == SQLITE_OK; i++)
    if (table->segments[i]->unsaved)
      status = table_write_segment(table, table->segments[i], error);
  if (status == SQLITE_OK)
    status = table_write_state(table, error);
  if (status == SQLITE_OK)
    table->unsaved = table->segments_unsaved = false;
  if (table->open_scans == 0)
    table_drop_views(table);
  return status;
}

int column_table_save(struct column_table *table, struct error *error) {
  if (!table->unsaved || table->changing)
    return SQLITE_OK;
  int status = begin_change(table, error);
  return status == SQLITE_OK ? end_change(table, write_changes(table, error), error) : status;
}

int column_table_save_briefly(struct column_table *table, struct error *error) {
  table->is_brief = true;
  int status = column_table_save(table, error);
  table->is_brief = false;
  return status;
}

int column_table_optimize(struct column_table *table, struct error *error) {
  int status = column_table_refresh(table, error);
  if (status != SQLITE_OK || (status = begin_change(table, error)) != SQLITE_OK)
    return status;
  status = table_fold_all(table, error);
  return end_change(table, status == SQLITE_OK ? write_changes(table, error) : status, error);
}
