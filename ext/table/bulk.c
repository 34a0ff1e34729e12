/* Adds ready chunks to a column table. Long ones are cut into segments, and short ones gather in
 * the tail. Either way the columns are spread over all cores. Only one thread can write to SQLite,
 * so it stores one wave of segments while the others encode the next. */
#include "base/parallel.h"
#include "table/table_state.h"

#include <stdlib.h>

enum {
  /* So many segments are encoded at a time, which bounds the memory for them. */
  WAVE_SEGMENTS = 16,
  /* Starting threads costs about as much as copying this many values. */
  LEAST_PARALLEL_VALUES = 16384,
  SHORT_BYTES = 32
};

struct cutting {
  struct column_table *table;
  const struct chunk *columns;
  int64_t *last_rowid;
  uint32_t done; /* of the chunks' rows */
  struct wave *waiting, next;
  uint32_t edges[WAVE_SEGMENTS + 1]; /* piece i runs from edge i to edge i + 1 */
};

static int add_values(struct chunk_builder *builder, const struct chunk *chunk, uint32_t begin,
                      uint32_t end) {
  int status = SQLITE_OK;
  for (uint32_t row = begin; row < end && status == SQLITE_OK; row++) {
    struct value value = chunk_value(chunk, row);
    status = chunk_builder_add(builder, &value);
  }
  return status;
}

static void *copy_of(const void *bytes, size_t length) {
  void *copy = malloc(length);
  return copy ? memcpy(copy, bytes, length) : NULL;
}

static int cut_nulls(const struct chunk *whole, uint32_t begin, struct chunk *piece) {
  if (!whole->nulls || !memchr(whole->nulls + begin, 1, piece->rows))
    return SQLITE_OK;
  piece->nulls = copy_of(whole->nulls + begin, piece->rows);
  return piece->nulls ? SQLITE_OK : SQLITE_NOMEM;
}

static int cut_integers(const struct chunk *whole, uint32_t begin, struct chunk *piece) {
  piece->integers = copy_of(whole->integers + begin, piece->rows * sizeof *piece->integers);
  return piece->integers ? cut_nulls(whole, begin, piece) : SQLITE_NOMEM;
}

/* Whether all are multiples of ten. A NULL's word may be anything, and then only costs a digit. */
static bool end_in_zero(const int64_t *numbers, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (numbers[i] % 10 != 0)
      return false;
  return true;
}

/* Lowers the scale as far as it goes. */
static int cut_decimals(const struct chunk *whole, uint32_t begin, struct chunk *piece) {
  if (cut_integers(whole, begin, piece) != SQLITE_OK)
    return SQLITE_NOMEM;
  int64_t *numbers = piece->integers;
  int scale = whole->scale;
  for (; scale > 0 && end_in_zero(numbers, piece->rows); scale--)
    for (uint32_t row = 0, rows = piece->rows; row < rows; row++)
      numbers[row] /= 10;
  if (scale > 0 || !whole->whole_is_integer) {
    piece->kind = CHUNK_DECIMAL;
    piece->scale = scale;
    piece->whole_is_integer = whole->whole_is_integer;
  }
  return SQLITE_OK;
}

/* Whether decimals and their reals correspond one to one; see decimal_limit(). */
static bool are_small_decimals(const struct chunk *chunk, uint32_t begin, uint32_t rows) {
  uint64_t seen = 0;
  for (size_t row = begin; chunk->kind == CHUNK_DECIMAL && row < (size_t)begin + rows; row++)
    seen |= (uint64_t)chunk->integers[row] + ((uint64_t)1 << 49);
  return chunk->kind == CHUNK_DECIMAL && seen >> 50 == 0;
}

/* Counts repeats by a bit for each hash, which is far quicker than making a dictionary to find that
 * none is wanted. Collisions add about one repeat in a hundred rows. */
static bool is_nearly_unique_text(const struct chunk *chunk, uint32_t begin, uint32_t rows) {
  uint64_t *seen = chunk->kind == CHUNK_VALUES ? calloc(rows, sizeof *seen) : NULL;
  uint32_t distinct = rows, row = begin;
  for (; seen && row < begin + rows && !chunk_is_repetitive(distinct, rows); row++) {
    struct value value = chunk_value(chunk, row);
    if (!value_has_bytes(&value)) {
      distinct--;
      continue;
    }
    uint64_t hash = hash_short(value.bytes, value.length), bit = (uint64_t)1 << hash % 64;
    uint64_t *word = &seen[(hash >> 32) * rows >> 32];
    distinct -= (*word & bit) != 0;
    *word |= bit;
  }
  free(seen);
  return row > begin && !chunk_is_repetitive(distinct, rows);
}

/* The bytes stay the whole chunk's. */
static int cut_values(const struct chunk *whole, uint32_t begin, struct chunk *piece) {
  piece->kind = CHUNK_VALUES;
  piece->value_count = piece->rows;
  piece->values = copy_of(whole->values + begin, piece->rows * sizeof *piece->values);
  return piece->values ? cut_nulls(whole, begin, piece) : SQLITE_NOMEM;
}

/* Keeps the values that the piece uses. Their bytes stay the whole chunk's. */
static int cut_coded(const struct chunk *whole, uint32_t begin, struct chunk *piece) {
  uint32_t *numbers = calloc(whole->value_count, sizeof *numbers); /* each new code plus one */
  piece->kind = CHUNK_CODED;
  piece->codes = calloc(piece->rows, sizeof *piece->codes);
  piece->values = calloc(whole->value_count, sizeof *piece->values);
  int status = numbers && piece->codes && piece->values ? SQLITE_OK : SQLITE_NOMEM;
  const uint8_t *nulls = whole->nulls;
  const uint32_t *codes = whole->codes + begin, rows = status == SQLITE_OK ? piece->rows : 0;
  for (uint32_t row = 0; row < rows; row++) {
    if (nulls && nulls[begin + row])
      continue;
    uint32_t code = codes[row];
    if (numbers[code] == 0) {
      piece->values[piece->value_count++] = whole->values[code];
      numbers[code] = piece->value_count;
    }
    piece->codes[row] = numbers[code] - 1;
  }
  free(numbers);
  if (piece->value_count == 0 && status == SQLITE_OK)
    piece->values[piece->value_count++] = value_null();
  return status == SQLITE_OK ? cut_nulls(whole, begin, piece) : status;
}

static bool is_small_text_dictionary(const struct chunk *chunk, uint32_t rows) {
  if (chunk->kind != CHUNK_CODED || chunk->value_count == 0 || chunk->value_count > rows / 2)
    return false;
  for (uint32_t i = 0; i < chunk->value_count; i++)
    if (!value_has_bytes(&chunk->values[i]))
      return false;
  return true;
}

/* A builder finds the narrowest kind, such as the least scale for reals. */
static int cut_by_values(const struct chunk *whole, uint32_t begin, struct chunk *piece) {
  struct chunk_builder *builder = chunk_builder_create();
  int status = builder ? add_values(builder, whole, begin, begin + piece->rows) : SQLITE_NOMEM;
  if (status == SQLITE_OK)
    status = chunk_builder_finish(builder, piece);
  chunk_builder_free(builder);
  return status;
}

static int cut(void *context, int segment, int column, struct chunk *piece) {
  const struct cutting *cutting = context;
  if (column == COLUMN_ROWID) /* the table may get other rows before these are stored */
    return SQLITE_OK;
  uint32_t begin = cutting->edges[segment];
  *piece = (struct chunk){.kind = CHUNK_INTEGER, .rows = cutting->edges[segment + 1] - begin};
  const struct chunk *whole = &cutting->columns[column];
  if (whole->kind == CHUNK_INTEGER)
    return cut_integers(whole, begin, piece);
  if (are_small_decimals(whole, begin, piece->rows))
    return cut_decimals(whole, begin, piece);
  if (is_nearly_unique_text(whole, begin, piece->rows))
    return cut_values(whole, begin, piece);
  return is_small_text_dictionary(whole, piece->rows) ? cut_coded(whole, begin, piece)
                                                      : cut_by_values(whole, begin, piece);
}

/* The length of a small dictionary's longest value, if that is short too; or -1. */
static int64_t short_length(const struct chunk *chunk, uint32_t rows) {
  if (chunk->kind != CHUNK_CODED || chunk->value_count > rows / 2)
    return -1;
  int64_t longest = 0;
  for (uint32_t i = 0; i < chunk->value_count; i++)
    if (value_has_bytes(&chunk->values[i]) && chunk->values[i].length > longest)
      longest = chunk->values[i].length;
  return longest <= SHORT_BYTES ? longest : -1;
}

/* With `roughly`, the count may be too high. */
static int64_t count_bytes(const struct cutting *cutting, uint32_t begin, uint32_t end,
                           bool roughly) {
  int64_t bytes = 0;
  for (int i = 0; i < cutting->table->column_count; i++) {
    const struct chunk *chunk = &cutting->columns[i];
    if (chunk->kind != CHUNK_CODED && chunk->kind != CHUNK_VALUES)
      continue;
    int64_t longest = roughly ? short_length(chunk, end - begin) : -1;
    bytes += longest > 0 ? longest * (end - begin) : 0;
    for (uint32_t row = begin; longest < 0 && row < end; row++) {
      if (chunk->nulls && chunk->nulls[row])
        continue;
      const struct value *value =
          &chunk->values[chunk->kind == CHUNK_CODED ? chunk->codes[row] : row];
      bytes += value_has_bytes(value) ? value->length : 0;
    }
  }
  return bytes;
}

/* Halves a run of rows until its text and blobs fit a segment, and returns its length. */
static uint32_t fit_bytes(const struct cutting *cutting, uint32_t begin, uint32_t rows,
                          int64_t *bytes) {
  if ((*bytes = count_bytes(cutting, begin, begin + rows, true)) <=
      cutting->table->segment_bytes / 2)
    return rows;
  while ((*bytes = count_bytes(cutting, begin, begin + rows, false)) >
             cutting->table->segment_bytes &&
         rows > 1)
    rows /= 2;
  return rows;
}

/* Cuts what is left into equal pieces, so that the last is not a small one. */
static int encode_next(void *context, struct error *error) {
  struct cutting *cutting = context;
  uint32_t rows = cutting->columns[0].rows, most = cutting->table->segment_rows;
  int count = 0;
  int64_t wave_bytes = 0, bytes;
  cutting->edges[0] = cutting->done;
  while (count < WAVE_SEGMENTS && cutting->done < rows &&
         wave_bytes < 4 * cutting->table->segment_bytes) {
    uint32_t left = rows - cutting->done, pieces = (left - 1) / most + 1;
    cutting->done += fit_bytes(cutting, cutting->done, left / pieces, &bytes);
    wave_bytes += bytes;
    cutting->edges[++count] = cutting->done;
  }
  return wave_encode(&cutting->next, cutting->table->column_count,
                     (struct chunk_maker){cut, cutting}, count, error);
}

static int encode_rowids(int64_t last, uint32_t rows, struct segment_piece *piece) {
  struct chunk rowids = {CHUNK_INTEGER, rows, .packed = {(uint64_t)last + 1, 1, .count = rows}};
  int status = chunk_unpack(&rowids);
  if (status == SQLITE_OK)
    status = segment_piece_encode(&rowids, piece);
  chunk_free(&rowids);
  return status;
}

/* The tail is folded first, so that the parts stay in the order of their rows. */
static int store_waiting(struct cutting *cutting, struct error *error) {
  struct wave *wave = cutting->waiting;
  int status = wave->count > 0 ? table_fold_tail(cutting->table, error) : SQLITE_OK;
  for (int i = 0; i < wave->count && status == SQLITE_OK; i++) {
    struct segment_piece *pieces = wave->pieces + (size_t)i * wave->width;
    status = encode_rowids(*cutting->last_rowid, wave->rows[i], pieces) == SQLITE_OK
                 ? table_store_segment(cutting->table, pieces, wave->rows[i], 0, error)
                 : error_no_memory(error);
    *cutting->last_rowid += wave->rows[i];
  }
  wave_free(wave);
  return status;
}

static int add_wave(struct cutting *cutting, struct error *error) {
  struct tasks *tasks = tasks_open(1);
  int status = tasks ? tasks_submit(tasks, encode_next, cutting, error) : error_no_memory(error);
  if (status == SQLITE_OK)
    status = store_waiting(cutting, error);
  if (status == SQLITE_OK)
    status = tasks_wait(tasks, error);
  tasks_close(tasks);
  if (status == SQLITE_OK)
    *cutting->waiting = cutting->next;
  else
    wave_free(&cutting->next);
  cutting->next = (struct wave){0};
  return status;
}

static int gather_column(void *context, int64_t column, int worker, struct error *error) {
  (void)worker;
  const struct cutting *cutting = context;
  int status = add_values(cutting->table->tail.columns[column], &cutting->columns[column],
                          cutting->edges[0], cutting->edges[1]);
  return status == SQLITE_OK ? status : error_no_memory(error);
}

static int gather(struct cutting *cutting, struct error *error) {
  struct column_table *table = cutting->table;
  uint32_t left = cutting->columns[0].rows - cutting->done;
  uint32_t room = table->segment_rows - table->tail.slot_count;
  int64_t bytes;
  uint32_t rows = fit_bytes(cutting, cutting->done, left < room ? left : room, &bytes);
  if (tail_extend(&table->tail, *cutting->last_rowid + 1, rows) != SQLITE_OK)
    return error_no_memory(error);
  *cutting->last_rowid += rows;
  table->tail.byte_count += bytes;
  cutting->edges[0] = cutting->done;
  cutting->edges[1] = cutting->done += rows;
  int status = SQLITE_OK;
  if ((int64_t)rows * table->column_count >= LEAST_PARALLEL_VALUES)
    status = parallel_for(table->column_count, gather_column, cutting, error);
  else
    for (int i = 0; i < table->column_count && status == SQLITE_OK; i++)
      status = gather_column(cutting, i, 0, error);
  return status == SQLITE_OK && table_rows_fill_segment(table, &table->tail)
             ? table_fold_tail(table, error)
             : status;
}

/* A short tail is filled up first. */
int table_add_chunks(struct column_table *table, int64_t *last_rowid, const struct chunk *columns,
                     struct wave *waiting, struct error *error) {
  struct cutting cutting = {table, columns, last_rowid, .waiting = waiting};
  if (!columns)
    return store_waiting(&cutting, error);
  uint32_t half = table->segment_rows / 2, rows = columns[0].rows;
  int status = SQLITE_OK;
  while (cutting.done < rows && status == SQLITE_OK) {
    if (rows - cutting.done >= half && (table->tail.rows == 0 || table->tail.rows >= half))
      status = add_wave(&cutting, error);
    else if ((status = store_waiting(&cutting, error)) == SQLITE_OK)
      status = gather(&cutting, error);
  }
  return status;
}
