#include "io/spool.h"

#include "base/parallel.h"
#include "base/temporary.h"
#include "host/values.h"
#include "io/text.h"

#include <stdlib.h>

enum {
  BATCH_ROWS = 65536,
  ADOPTED_BATCH_ROWS = 1 << 18, /* whose numbers fill a huge page */
  BATCH_BYTES = 16 << 20,
  BATCH_BYTES_LIMIT = 1900 << 20, /* leaves room below 2 GB for lengths and numbers as text */
  MEMORY_LIMIT = 64 << 20
};

/* Beside the bits 1 << SQLITE_INTEGER and so on. */
enum {
  SEEN_LARGE_INTEGER = 1 << 6 /* one that no double equals */
};

static unsigned classify(const struct value *value) {
  if (value->type == SQLITE_TEXT && !text_is_utf8(value->bytes, value->length))
    return 1U << SQLITE_BLOB;
  if (value->type == SQLITE_INTEGER) {
    double real = (double)value->integer;
    if (real >= 0x1p63 || (int64_t)real != value->integer)
      return 1U << SQLITE_INTEGER | SEEN_LARGE_INTEGER;
  }
  return 1U << value->type;
}

/* The declared type only counts where there are no values. */
static int choose_type(unsigned seen, const char *declared) {
  enum affinity affinity = affinity_of_type(declared);
  bool large = seen & SEEN_LARGE_INTEGER;
  if (seen & 1U << SQLITE_BLOB)
    return SQLITE_BLOB;
  if (seen & 1U << SQLITE_TEXT)
    return SQLITE_TEXT;
  if (seen & 1U << SQLITE_FLOAT)
    return large ? SQLITE_TEXT : SQLITE_FLOAT;
  if (seen & 1U << SQLITE_INTEGER)
    return SQLITE_INTEGER;
  if (affinity == AFFINITY_BLOB && declared && *declared)
    return SQLITE_BLOB;
  if (affinity == AFFINITY_REAL || affinity == AFFINITY_NUMERIC)
    return SQLITE_FLOAT;
  return affinity == AFFINITY_TEXT ? SQLITE_TEXT : SQLITE_INTEGER;
}

static void batch_free(struct spool_batch *batch) {
  buffer_free(&batch->cells);
  buffer_free(&batch->bytes);
  batch->rows = 0;
}

static bool write_buffer(const struct buffer *buffer, FILE *file) {
  return fwrite(&buffer->length, sizeof buffer->length, 1, file) == 1 &&
         (buffer->length == 0 || fwrite(buffer->bytes, buffer->length, 1, file) == 1);
}

static bool read_buffer(struct buffer *buffer, FILE *file) {
  size_t length = 0;
  return fread(&length, sizeof length, 1, file) == 1 && buffer_extend(buffer, length) &&
         fread(buffer->bytes, 1, length, file) == length;
}

static int put_batch_away(struct spool *spool, struct error *error) {
  struct spool_batch *batch = &spool->batch;
  if (spool->memory < MEMORY_LIMIT) {
    buffer_append(&spool->waiting, batch, sizeof *batch);
    if (spool->waiting.failed)
      return error_no_memory(error);
    spool->memory += batch->cells.length + batch->bytes.length;
    *batch = (struct spool_batch){0};
    return SQLITE_OK;
  }
  if (!spool->overflow)
    spool->overflow = temporary_open();
  if (!spool->overflow || !write_buffer(&batch->cells, spool->overflow) ||
      !write_buffer(&batch->bytes, spool->overflow))
    return temporary_error(error);
  batch->rows = 0;
  batch->cells.length = batch->bytes.length = 0;
  return SQLITE_OK;
}

static int add_row(struct spool *spool, sqlite3_stmt *statement, unsigned *seen,
                   struct error *error) {
  struct spool_batch *batch = &spool->batch;
  for (int i = 0; i < spool->column_count; i++) {
    struct value value;
    if (value_from_column(statement, i, &value) != SQLITE_OK)
      return error_no_memory(error);
    seen[i] |= classify(&value);
    if (value_has_bytes(&value)) {
      buffer_append(&batch->bytes, value.bytes, value.length);
      value.integer = (int64_t)(batch->bytes.length - value.length);
    }
    buffer_append(&batch->cells, &value, sizeof value);
  }
  if (batch->cells.failed || batch->bytes.failed)
    return error_no_memory(error);
  spool->rows++;
  if (batch->bytes.length > BATCH_BYTES_LIMIT)
    return error_set(error, SQLITE_TOOBIG, "row %lld of the result is too large to export",
                     (long long)spool->rows);
  bool full =
      ++batch->rows == BATCH_ROWS || batch->cells.length + batch->bytes.length >= BATCH_BYTES;
  return full ? put_batch_away(spool, error) : SQLITE_OK;
}

static int describe_columns(struct spool *spool, sqlite3_stmt *statement, const unsigned *seen,
                            struct error *error) {
  for (int i = 0; i < spool->column_count; i++) {
    const char *name = sqlite3_column_name(statement, i);
    spool->columns[i].type = choose_type(seen[i], sqlite3_column_decltype(statement, i));
    spool->columns[i].name = name ? strdup(name) : NULL;
    if (!spool->columns[i].name)
      return error_no_memory(error);
  }
  return SQLITE_OK;
}

struct adoption {
  struct spool *spool;
  unsigned *seen;
};

static int classify_column(void *context, int64_t column, int worker, struct error *error) {
  (void)worker, (void)error;
  const struct adoption *adoption = context;
  const struct spool_columns *held = &adoption->spool->adopted;
  int64_t count;
  const struct value *values = held->witnesses(held->owner, (int)column, &count);
  unsigned seen = 0;
  size_t longest = 0;
  for (const struct value *value = values; value < values + count; value++) {
    seen |= classify(value);
    longest = value_has_bytes(value) && value->length > longest ? value->length : longest;
  }
  adoption->seen[column] = seen;
  adoption->spool->columns[column].longest = longest;
  return SQLITE_OK;
}

int spool_fill(struct spool *spool, sqlite3_stmt *statement, int step, struct spool_columns columns,
               struct error *error) {
  size_t count = (size_t)sqlite3_column_count(statement);
  *spool = (struct spool){.columns = calloc(count + 1, sizeof *spool->columns),
                          .rows = columns.rows,
                          .adopted = columns};
  unsigned *seen = calloc(count + 1, sizeof *seen);
  if (!spool->columns || !seen) {
    free(seen);
    return error_no_memory(error);
  }
  spool->column_count = (int)count;
  int status = SQLITE_OK;
  while (step == SQLITE_ROW && (status = add_row(spool, statement, seen, error)) == SQLITE_OK)
    step = sqlite3_step(statement);
  if (status == SQLITE_OK && step != SQLITE_DONE)
    status = error_set(error, step, "%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
  if (status == SQLITE_OK && spool->batch.rows > 0)
    status = put_batch_away(spool, error);
  if (status == SQLITE_OK && spool->overflow && fseek(spool->overflow, 0, SEEK_SET) != 0)
    status = temporary_error(error);
  if (status == SQLITE_OK && columns.owner)
    status =
        parallel_for(spool->column_count, classify_column, &(struct adoption){spool, seen}, error);
  if (status == SQLITE_OK)
    status = describe_columns(spool, statement, seen, error);
  free(seen);
  return status;
}

static int next_adopted(struct spool *spool, struct error *error) {
  spool->first_row += spool->batch.rows;
  int64_t left = spool->rows - spool->first_row;
  uint32_t rows = left < ADOPTED_BATCH_ROWS ? (uint32_t)left : ADOPTED_BATCH_ROWS;
  for (int i = 0; i < spool->column_count; i++) {
    size_t bytes = 0;
    bool may_be_large = spool->columns[i].longest * rows > 4 * (size_t)BATCH_BYTES;
    for (uint32_t row = 0; row < rows && may_be_large; row++) {
      struct value value;
      spool_read(spool, i, row, 1, &value);
      if ((bytes += value_has_bytes(&value) ? value.length : 0) >= BATCH_BYTES)
        rows = row + 1;
    }
    if (bytes > BATCH_BYTES_LIMIT)
      return error_set(error, SQLITE_TOOBIG, "row %lld of the result is too large to export",
                       (long long)spool->first_row + rows);
  }
  spool->batch.rows = rows;
  return SQLITE_OK;
}

int spool_next(struct spool *spool, struct error *error) {
  struct spool_batch *batch = &spool->batch;
  if (spool->adopted.owner)
    return next_adopted(spool, error);
  batch_free(batch);
  if (spool->next_waiting < spool->waiting.length) {
    memcpy(batch, spool->waiting.bytes + spool->next_waiting, sizeof *batch);
    spool->next_waiting += sizeof *batch;
    return SQLITE_OK;
  }
  if (!spool->overflow)
    return SQLITE_OK;
  if (read_buffer(&batch->cells, spool->overflow) && read_buffer(&batch->bytes, spool->overflow))
    batch->rows = (uint32_t)(batch->cells.length / sizeof(struct value) / spool->column_count);
  else if (!feof(spool->overflow))
    return temporary_error(error);
  return SQLITE_OK;
}

void spool_read(const struct spool *spool, int column, uint32_t first, uint32_t count,
                struct value *values) {
  if (spool->adopted.owner) {
    spool->adopted.read(spool->adopted.owner, column, spool->first_row + first, count, values);
    return;
  }
  const struct value *cells = (const struct value *)spool->batch.cells.bytes;
  for (uint32_t i = 0; i < count; i++) {
    values[i] = cells[(size_t)(first + i) * spool->column_count + column];
    if (value_has_bytes(&values[i]))
      values[i].bytes = spool->batch.bytes.bytes + values[i].integer;
  }
}

struct value spool_convert(struct value cell, int type, char room[CONVERTED_BYTES]) {
  if (cell.type == type || cell.type == SQLITE_NULL)
    return cell;
  if (type == SQLITE_FLOAT)
    return value_real((double)cell.integer);
  if (value_is_number(&cell))
    cell = text_of_number(&cell, room);
  cell.type = type;
  return cell;
}

struct value spool_value(const struct spool *spool, uint32_t row, int column,
                         char room[CONVERTED_BYTES]) {
  struct value cell;
  spool_read(spool, column, row, 1, &cell);
  return spool_convert(cell, spool->columns[column].type, room);
}

void spool_free(struct spool *spool) {
  for (size_t at = spool->next_waiting; at < spool->waiting.length; at += sizeof spool->batch)
    batch_free((struct spool_batch *)(spool->waiting.bytes + at));
  batch_free(&spool->batch);
  buffer_free(&spool->waiting);
  if (spool->adopted.owner)
    spool->adopted.release(spool->adopted.owner);
  for (int i = 0; i < spool->column_count; i++)
    free(spool->columns[i].name);
  free(spool->columns);
  if (spool->overflow)
    (void)fclose(spool->overflow);
  *spool = (struct spool){0};
}

static void free_spool(void *spool) {
  spool_free(spool);
}

struct spool *spool_in_arena(struct arena *arena) {
  struct spool *spool = ARENA_NEW(arena, struct spool);
  arena_defer(arena, free_spool, spool);
  return spool;
}
