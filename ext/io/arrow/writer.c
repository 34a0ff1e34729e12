/* A consumer may move a child out of its parent and release the two at different times, so every
 * schema and array here owns its own memory. */
#include "io/arrow/writer.h"

#include "base/pages.h"
#include "base/parallel.h"

#include <errno.h>
#include <stdlib.h>

enum {
  MOST_BATCHES = 32, /* that are made at once */
  BLOCK_ROWS = 512
};

struct result_stream {
  struct spool spool;
  struct spool views[MOST_BATCHES]; /* of it, each at one of the batches */
  struct ArrowArray batches[MOST_BATCHES];
  int next_batch, batch_count;
  struct error error; /* sticky: a batch that failed is lost, so none may follow it */
};

static void release_schema(struct ArrowSchema *schema) {
  for (int64_t i = 0; schema->children && i < schema->n_children; i++) {
    struct ArrowSchema *child = schema->children[i];
    if (child->release)
      child->release(child);
    free(child);
  }
  free((void *)schema->children);
  free(schema->private_data);
  schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
  for (int64_t i = 0; array->children && i < array->n_children; i++) {
    struct ArrowArray *child = array->children[i];
    if (child->release)
      child->release(child);
    free(child);
  }
  if (array->buffers) {
    free((void *)array->buffers[0]);
    pages_free((void *)array->buffers[1], (size_t)(uintptr_t)array->private_data);
    free((void *)array->buffers[2]);
  }
  free((void *)array->children);
  free((void *)array->buffers);
  array->release = NULL;
}

static bool add_field(struct ArrowSchema *parent, const struct spool_column *column) {
  static const char *const formats[] = {
      [SQLITE_INTEGER] = "l", [SQLITE_FLOAT] = "g", [SQLITE_TEXT] = "u", [SQLITE_BLOB] = "z"};
  struct ArrowSchema *field = malloc(sizeof *field);
  if (!field)
    return false;
  char *name = strdup(column->name);
  *field = (struct ArrowSchema){.format = formats[column->type],
                                .name = name,
                                .flags = ARROW_FLAG_NULLABLE,
                                .release = release_schema,
                                .private_data = name};
  parent->children[parent->n_children++] = field;
  return name != NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
  const struct spool *spool = &((struct result_stream *)stream->private_data)->spool;
  *schema = (struct ArrowSchema){.format = "+s",
                                 .name = "",
                                 .children = calloc(spool->column_count + 1, sizeof(void *)),
                                 .release = release_schema};
  bool made = schema->children != NULL;
  for (int i = 0; made && i < spool->column_count; i++)
    made = add_field(schema, &spool->columns[i]);
  if (!made)
    release_schema(schema);
  return made ? 0 : ENOMEM;
}

struct column_writer {
  struct ArrowArray *array;
  int type;
  uint8_t *validity;
  void *fixed; /* the numbers, or the offsets of the bytes */
  struct buffer bytes;
};

static void write_null(struct column_writer *writer, uint32_t row) {
  writer->validity[row / 8] &= ~(1U << row % 8);
  writer->array->null_count++;
}

static void write_numbers(struct column_writer *writer, const struct value *cells, uint32_t first,
                          uint32_t end) {
  int64_t *words = writer->fixed; /* or the bits of reals */
  int type = writer->type;
  for (uint32_t row = first; row < end; row++, cells++) {
    words[row] = cells->integer;
    if (cells->type == type)
      continue;
    words[row] = cells->type == SQLITE_NULL ? 0 : spool_convert(*cells, type, NULL).integer;
    if (cells->type == SQLITE_NULL)
      write_null(writer, row);
  }
}

static void write_bytes(struct column_writer *writer, const struct value *cells, uint32_t first,
                        uint32_t end) {
  int32_t *offsets = writer->fixed;
  offsets[first] = (int32_t)writer->bytes.length;
  for (uint32_t row = first; row < end; row++, cells++) {
    char room[CONVERTED_BYTES];
    struct value value =
        value_is_number(cells) ? spool_convert(*cells, writer->type, room) : *cells;
    if (value.type == SQLITE_NULL)
      write_null(writer, row);
    else
      buffer_append(&writer->bytes, value.bytes, value.length);
    offsets[row + 1] = (int32_t)writer->bytes.length;
  }
}

static int make_column(void *context, int64_t number, int worker, struct error *error) {
  (void)worker;
  struct result_stream *result = context;
  int column = (int)(number % result->spool.column_count);
  int batch = (int)(number / result->spool.column_count);
  const struct spool *spool = &result->views[batch];
  uint32_t rows = spool->batch.rows;
  struct column_writer writer = {result->batches[batch].children[column],
                                 .type = spool->columns[column].type};
  struct ArrowArray *array = writer.array;
  bool has_bytes = writer.type == SQLITE_TEXT || writer.type == SQLITE_BLOB;
  size_t fixed_bytes = has_bytes ? (rows + 1) * sizeof(int32_t) : rows * sizeof(int64_t);
  array->n_buffers = has_bytes ? 3 : 2;
  array->private_data = (void *)(uintptr_t)fixed_bytes; // NOLINT(performance-no-int-to-ptr)
  array->buffers[0] = writer.validity = malloc(rows / 8 + 1);
  array->buffers[1] = writer.fixed = pages_allocate(fixed_bytes);
  if (!writer.validity || !writer.fixed)
    return error_no_memory(error);
  memset(writer.validity, 0xff, rows / 8 + 1);
  for (uint32_t first = 0, end; first < rows; first = end) {
    struct value cells[BLOCK_ROWS];
    end = rows - first < BLOCK_ROWS ? rows : first + BLOCK_ROWS;
    spool_read(spool, column, first, end - first, cells);
    (has_bytes ? write_bytes : write_numbers)(&writer, cells, first, end);
  }
  array->buffers[2] = writer.bytes.bytes;
  return writer.bytes.failed ? error_no_memory(error) : SQLITE_OK;
}

static bool start_array(struct ArrowArray *array, int64_t rows, int children) {
  *array =
      (struct ArrowArray){.length = rows,
                          .n_buffers = 1,
                          .buffers = (const void **)calloc(3, sizeof(void *)),
                          .children = (struct ArrowArray **)calloc(children + 1, sizeof(void *)),
                          .release = release_array};
  bool made = array->buffers && array->children;
  while (made && array->n_children < children) {
    struct ArrowArray *child = malloc(sizeof *child);
    if (!child)
      return false;
    array->children[array->n_children++] = child;
    made = start_array(child, rows, 0);
  }
  return made;
}

/* Only adopted columns can be read at several batches at once. */
static int make_batches(struct result_stream *result, struct error *error) {
  struct spool *spool = &result->spool;
  int most = !spool->adopted.owner             ? 1
             : parallel_width() < MOST_BATCHES ? parallel_width()
                                               : MOST_BATCHES;
  for (result->next_batch = result->batch_count = 0; result->batch_count < most;) {
    int status = spool_next(spool, error);
    if (status != SQLITE_OK)
      return status;
    if (spool->batch.rows == 0)
      break;
    result->views[result->batch_count] = *spool;
    if (!start_array(&result->batches[result->batch_count++], spool->batch.rows,
                     spool->column_count))
      return error_no_memory(error);
  }
  return parallel_for((int64_t)result->batch_count * spool->column_count, make_column, result,
                      error);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
  struct result_stream *result = stream->private_data;
  *array = (struct ArrowArray){0};
  int status = result->error.code;
  if (status == SQLITE_OK && result->next_batch == result->batch_count)
    status = result->error.code = make_batches(result, &result->error);
  if (status != SQLITE_OK)
    return status == SQLITE_NOMEM ? ENOMEM : EIO;
  if (result->next_batch < result->batch_count)
    *array = result->batches[result->next_batch++];
  return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
  const struct result_stream *result = stream->private_data;
  return result->error.code == SQLITE_OK ? NULL : result->error.message;
}

static void release_stream(struct ArrowArrayStream *stream) {
  struct result_stream *result = stream->private_data;
  while (result->next_batch < result->batch_count)
    release_array(&result->batches[result->next_batch++]);
  spool_free(&result->spool);
  free(result);
  stream->release = NULL;
}

int arrow_stream_from_spool(struct spool *spool, struct ArrowArrayStream *stream,
                            struct error *error) {
  struct result_stream *result = calloc(1, sizeof *result);
  if (!result)
    return error_no_memory(error);
  result->spool = *spool;
  *spool = (struct spool){0};
  *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, result};
  return SQLITE_OK;
}
