/* The value is JSON:
 *
 *   {"index_columns": ["field", ...] or [{"kind": "range", "name":, "start":, "stop":, "step":}],
 *    "columns": [{"name": null or "name", "field_name": "field"}, ...]} */
#include "io/parquet/pandas.h"

#include "host/nested.h"

/* A row for each level of the index. Python writes NaN, which is not JSON. */
static const char LEVELS[] =
    "WITH meta(json) AS (SELECT iif(json_valid(?1), ?1, replace(?1, 'NaN', 'null')))"
    "SELECT json_array_length(meta.json, '$.index_columns'), level.atom,"
    "  json_extract(meta.json, level.fullkey || '.start'),"
    "  json_extract(meta.json, level.fullkey || '.stop'),"
    "  json_extract(meta.json, level.fullkey || '.step'),"
    "  iif(level.atom IS NULL, json_extract(meta.json, level.fullkey || '.name'),"
    "    iif(field.value IS NULL, level.atom, json_extract(field.value, '$.name')))"
    "FROM meta, json_each(meta.json, '$.index_columns') AS level "
    "LEFT JOIN json_each(meta.json, '$.columns') AS field"
    "  ON json_extract(field.value, '$.field_name') = level.atom LIMIT 64";

enum {
  LEVEL_COUNT,
  LEVEL_FIELD, /* NULL for a range */
  LEVEL_START,
  LEVEL_STOP,
  LEVEL_STEP,
  LEVEL_NAME /* NULL if it has none */
};

static const char *text_or_null(struct arena *arena, sqlite3_stmt *level, int column) {
  return sqlite3_column_type(level, column) == SQLITE_NULL ? NULL
                                                           : copy_column(arena, level, column);
}

static uint64_t range_length(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? stop <= start : stop >= start)
    return 0;
  uint64_t distance = (uint64_t)stop - (uint64_t)start;
  return (step > 0 ? (distance - 1) / (uint64_t)step : ~distance / -(uint64_t)step) + 1;
}

static void bound_range(struct arena *arena, const struct parquet_node *leaf,
                        struct parquet_group *group) {
  int64_t *ends = arena_array(arena, 2, sizeof *ends);
  ends[leaf->range_step < 0] = parquet_range_value(leaf, group->first_row);
  ends[leaf->range_step > 0] = parquet_range_value(leaf, group->first_row + group->rows - 1);
  group->extents[group->extent_count++] =
      (struct parquet_extent){.entries = group->rows,
                              .low = {SQLITE_BLOB, sizeof *ends, .bytes = (void *)&ends[0]},
                              .high = {SQLITE_BLOB, sizeof *ends, .bytes = (void *)&ends[1]}};
}

/* A file that holds part of a frame may carry the range of the whole. */
static void add_range(struct parquet_file *file, sqlite3_stmt *level) {
  struct arena *arena = &file->arena;
  const char *name = text_or_null(arena, level, LEVEL_NAME);
  int64_t start = sqlite3_column_int64(level, LEVEL_START);
  int64_t stop = sqlite3_column_int64(level, LEVEL_STOP);
  int64_t step = sqlite3_column_int64(level, LEVEL_STEP);
  if (!name || step == 0 || range_length(start, stop, step) != (uint64_t)file->rows)
    return;
  struct parquet_node *leaf = ARENA_NEW(arena, struct parquet_node);
  *leaf = (struct parquet_node){name,
                                PARQUET_INT64,
                                .first_leaf = file->leaf_count,
                                .leaf_count = 1,
                                .range_start = start,
                                .range_step = step};
  file->leaves[file->leaf_count++] = leaf;
  file->columns[file->field_count].name = name;
  file->fields[file->field_count++] = leaf;
  file->column_count++;
  for (int i = 0; i < file->group_count; i++)
    if (file->groups[i].rows > 0)
      bound_range(arena, leaf, &file->groups[i]);
}

static bool holds_integers(const struct parquet_node *field) {
  return parquet_is_flat(field) && (field->type == PARQUET_INT32 || field->type == PARQUET_INT64) &&
         (field->meaning.kind == MEANING_PLAIN || field->meaning.kind == MEANING_UNSIGNED);
}

static void leave_out(struct parquet_file *file, int column) {
  const struct parquet_node *field = file->fields[column];
  for (file->column_count--; column < file->column_count; column++) {
    file->fields[column] = file->fields[column + 1];
    file->columns[column] = file->columns[column + 1];
  }
  file->fields[column] = field;
  file->columns[column].name = field->name;
}

static void name_level(struct parquet_file *file, sqlite3_stmt *level, int number) {
  int column = parquet_field_stored_as(file, text_column(&file->arena, level, LEVEL_FIELD));
  if (column < 0 || column >= file->column_count)
    return;
  const char *name = text_or_null(&file->arena, level, LEVEL_NAME);
  if (name)
    file->columns[column].name = name;
  else if (sqlite3_column_int(level, LEVEL_COUNT) > 1)
    file->columns[column].name = arena_printf(&file->arena, "level_%d", number);
  else if (holds_integers(file->fields[column]) && file->column_count > 1)
    leave_out(file, column);
  else
    file->columns[column].name = "index";
}

struct reading {
  struct parquet_file *file;
  sqlite3_stmt *levels;
  int status;
};

static void read_levels(void *context) {
  struct reading *reading = context;
  sqlite3_stmt *level = reading->levels;
  for (int number = 0; (reading->status = sqlite3_step(level)) == SQLITE_ROW; number++) {
    if (sqlite3_column_type(level, LEVEL_FIELD) != SQLITE_NULL)
      name_level(reading->file, level, number);
    else if (number == 0 && sqlite3_column_int(level, LEVEL_COUNT) == 1)
      add_range(reading->file, level);
  }
}

/* Malformed JSON is SQLITE_ERROR. */
void parquet_apply_pandas_index(struct connection *connection, struct parquet_file *file) {
  struct arena *arena = &file->arena;
  struct reading reading = {.file = file};
  if (file->pandas.length == 0)
    return;
  arena_check(arena, prepare_statement(connection, LEVELS, &reading.levels, arena->error));
  reading.status = sqlite3_bind_text64(reading.levels, 1, (const char *)file->pandas.bytes,
                                       file->pandas.length, SQLITE_STATIC, SQLITE_UTF8);
  int status = reading.status == SQLITE_OK ? arena_run(arena, read_levels, &reading, arena->error)
                                           : SQLITE_OK;
  if (status == SQLITE_OK && reading.status != SQLITE_DONE && reading.status != SQLITE_ERROR)
    status = connection_error(connection, reading.status, arena->error);
  sqlite3_finalize(reading.levels);
  arena_check(arena, status);
}
