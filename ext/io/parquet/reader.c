/* A set's columns are read side by side, each on one thread. How many rows fit chunk_bytes is
 * guessed from the widths of the last set. When the guess proves too high, every column goes back
 * to the set's start and fewer rows are read. */
#include "io/parquet/reader.h"

#include "base/parallel.h"
#include "io/parquet/column.h"

#include <stdlib.h>
#include <unistd.h>

/* Sets have a power of two of rows, so that they make up whole segments. */
enum {
  MOST_SET_ROWS = 1 << 17
};

struct lane {
  int field; /* the column's number in the file */
  struct page_input input;
  struct parquet_column *column;
  struct leaf_position *start; /* of the set */
  double width;                /* bytes a row */
  size_t bytes;                /* of the chunk just read */
};

struct parquet_reader {
  struct reader base;
  struct parquet_file *file;
  int descriptor;
  struct page_budget budget;
  double set_bytes;
  int group;            /* -1 before the first */
  int64_t row, done;    /* the next row within the group, and within the file */
  struct lane *lanes;   /* one a column */
  struct lane **widest; /* the same, in the order in which threads take them */
  struct leaf_position *starts;

  /* The set that is being read. */
  struct chunk *chunks;
  uint32_t rows;
  double width;
};

static int wider_first(const void *a, const void *b) {
  double first = (*(struct lane *const *)a)->width, second = (*(struct lane *const *)b)->width;
  return (first < second) - (first > second);
}

static int open_group(struct parquet_reader *reader, struct error *error) {
  for (int i = 0; i < reader->base.column_count; i++) {
    struct lane *lane = &reader->lanes[i];
    parquet_column_close(lane->column);
    lane->column = parquet_column_open(&lane->input, reader->group, i);
    if (!lane->column)
      return error_no_memory(error);
    double guess = parquet_column_width(reader->file, reader->group, i);
    lane->width = guess > lane->width ? guess : lane->width;
  }
  return SQLITE_OK;
}

static int64_t rows_left(const struct parquet_reader *reader) {
  return reader->group < 0 ? 0 : reader->file->groups[reader->group].rows - reader->row;
}

/* Leaves a fifth of the room for rows that are wider than the guess. */
static void plan_set(struct parquet_reader *reader, int64_t most_rows) {
  reader->width = 0;
  for (int i = 0; i < reader->base.column_count; i++)
    reader->width += reader->lanes[i].width;
  qsort((void *)reader->widest, (size_t)reader->base.column_count, sizeof *reader->widest,
        wider_first);
  uint32_t rows = MOST_SET_ROWS;
  while (rows > 1 && (rows > most_rows || rows * reader->width > 0.8 * reader->set_bytes))
    rows /= 2;
  reader->rows = rows < rows_left(reader) ? rows : (uint32_t)rows_left(reader);
}

static int read_lane(void *context, int64_t index, int worker, struct error *error) {
  (void)worker;
  struct parquet_reader *reader = context;
  struct lane *lane = reader->widest[index];
  struct chunk *chunk = &reader->chunks[lane->field];
  size_t room = (size_t)(reader->set_bytes * lane->width / reader->width);
  page_budget_enter(&reader->budget);
  parquet_column_tell(lane->column, lane->start);
  int status = parquet_column_read(lane->column, reader->rows, room, chunk, error);
  if (reader->rows == rows_left(reader) || page_budget_is_tight(&reader->budget))
    parquet_column_rest(lane->column);
  page_budget_leave(&reader->budget);
  lane->bytes = status == SQLITE_OK ? chunk_memory(chunk) : 0;
  return status;
}

/* Learns the widths, and returns whether the set is whole and within the limit. */
static bool review_set(struct parquet_reader *reader) {
  bool whole = true;
  double bytes = 0;
  for (int i = 0; i < reader->base.column_count; i++) {
    struct lane *lane = &reader->lanes[i];
    double width = (double)lane->bytes / reader->chunks[i].rows;
    lane->width = width > lane->width ? width : (width + lane->width) / 2;
    whole &= reader->chunks[i].rows == reader->rows;
    bytes += (double)lane->bytes;
  }
  return whole && (bytes <= reader->set_bytes || reader->rows == 1);
}

static int read_set(struct parquet_reader *reader, struct error *error) {
  for (int64_t most_rows = MOST_SET_ROWS;; most_rows = reader->rows - 1) {
    plan_set(reader, most_rows);
    int status = parallel_for(reader->base.column_count, read_lane, reader, error);
    if (status != SQLITE_OK || review_set(reader))
      return status;
    for (int i = 0; i < reader->base.column_count; i++) {
      chunk_free(&reader->chunks[i]);
      parquet_column_seek(reader->lanes[i].column, reader->row, reader->lanes[i].start);
    }
  }
}

static void count_set(struct parquet_reader *reader) {
  reader->row += reader->rows;
  reader->done += reader->rows;
  reader->base.progress = (double)reader->done / (double)reader->file->rows;
  reader->base.costs = (struct read_costs){.decoded_rows = reader->done};
  for (int i = 0; i < reader->base.column_count; i++)
    read_costs_add(&reader->base.costs, &reader->lanes[i].input.costs);
}

static int next_set(struct reader *base, struct chunk *chunks, struct error *error) {
  struct parquet_reader *reader = (struct parquet_reader *)base;
  if (reader->done == reader->file->rows)
    return parquet_file_verify(reader->file, reader->descriptor, error);
  int status = SQLITE_OK;
  if (rows_left(reader) == 0) {
    reader->row = 0;
    do
      reader->group++;
    while (rows_left(reader) == 0);
    status = open_group(reader, error);
  }
  reader->chunks = chunks;
  if (status == SQLITE_OK)
    status = read_set(reader, error);
  if (status == SQLITE_OK)
    count_set(reader);
  return status;
}

static void close_reader(struct reader *base) {
  struct parquet_reader *reader = (struct parquet_reader *)base;
  for (int i = 0; i < base->column_count; i++)
    parquet_column_close(reader->lanes[i].column);
  if (reader->descriptor >= 0)
    close(reader->descriptor);
  page_budget_destroy(&reader->budget);
  parquet_file_release(reader->file);
  free(reader->lanes);
  free((void *)reader->widest);
  free(reader->starts);
  free(reader);
}

static int open_lanes(struct parquet_reader *reader, struct error *error) {
  const struct parquet_file *file = reader->file;
  reader->lanes = calloc((size_t)file->column_count, sizeof *reader->lanes);
  reader->widest = (struct lane **)calloc((size_t)file->column_count, sizeof *reader->widest);
  reader->starts = calloc((size_t)file->leaf_count, sizeof *reader->starts);
  if (!reader->lanes || !reader->widest || !reader->starts)
    return error_no_memory(error);
  for (int i = 0; i < file->column_count; i++) {
    reader->lanes[i] = (struct lane){i,
                                     {file, reader->descriptor, .budget = &reader->budget},
                                     .start = &reader->starts[file->fields[i]->first_leaf]};
    reader->widest[i] = &reader->lanes[i];
  }
  reader->base.name = file->path;
  reader->base.column_count = file->column_count;
  reader->base.columns = file->columns;
  return SQLITE_OK;
}

int parquet_reader_open(struct connection *connection, const char *path, struct read_limits limits,
                        struct reader **reader, struct error *error) {
  static const struct reader_methods methods = {next_set, .close = close_reader};
  struct parquet_reader *opened = malloc(sizeof *opened);
  *reader = NULL;
  if (!opened)
    return error_no_memory(error);
  /* One set is with the caller while the next is read. */
  *opened = (struct parquet_reader){{.methods = &methods},
                                    .descriptor = -1,
                                    .set_bytes = (double)limits.chunk_bytes / 2,
                                    .group = -1};
  page_budget_init(&opened->budget, limits.pass_bytes);
  struct reader *base = &opened->base;
  int status = parquet_file_open(connection, path, &opened->file, error);
  if (status == SQLITE_OK)
    status = parquet_file_descriptor(opened->file, &opened->descriptor, error);
  if (status == SQLITE_OK)
    status = open_lanes(opened, error);
  if (status == SQLITE_OK)
    status = reader_run_ahead(&base, error);
  if (status == SQLITE_OK)
    *reader = base;
  else
    close_reader(base);
  return status;
}
