/* A consumer may move a child out of its parent and release the two at different times, so every
 * schema and array here owns its own memory. */
#include "io/arrow/writer.h"

#include "io/spool.h"

#include <errno.h>
#include <stdlib.h>

struct result_stream {
  struct spool spool;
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
  for (int64_t i = 0; array->buffers && i < array->n_buffers; i++)
    free((void *)array->buffers[i]);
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

/* `fixed` receives the numbers, or the offsets of the bytes. */
static bool fill_column(const struct spool *spool, int column, struct ArrowArray *array,
                        uint8_t *validity, void *fixed) {
  struct buffer bytes = {0};
  bool variable = array->n_buffers == 3;
  for (uint32_t row = 0; row < spool->batch.rows; row++) {
    char room[CONVERTED_BYTES];
    struct value value = spool_value(spool, row, column, room);
    if (value.type == SQLITE_NULL)
      array->null_count++;
    else
      validity[row / 8] |= 1U << row % 8;
    if (value_is_number(&value))
      ((int64_t *)fixed)[row] = value.integer; /* or the bits of the real */
    if (variable) {
      buffer_append(&bytes, value.bytes, value.length);
      ((int32_t *)fixed)[row + 1] = (int32_t)bytes.length;
    }
  }
  if (variable)
    array->buffers[2] = bytes.bytes;
  return !bytes.failed;
}

static bool add_column(struct ArrowArray *parent, const struct spool *spool, int column) {
  struct ArrowArray *array = malloc(sizeof *array);
  if (!array)
    return false;
  int type = spool->columns[column].type;
  size_t rows = spool->batch.rows;
  *array = (struct ArrowArray){.length = parent->length,
                               .n_buffers = type == SQLITE_TEXT || type == SQLITE_BLOB ? 3 : 2,
                               .buffers = calloc(3, sizeof(void *)),
                               .release = release_array};
  parent->children[parent->n_children++] = array;
  if (!array->buffers)
    return false;
  uint8_t *validity = calloc(rows / 8 + 1, 1);
  void *fixed = calloc(rows + 1, sizeof(int64_t));
  array->buffers[0] = validity;
  array->buffers[1] = fixed;
  return validity && fixed && fill_column(spool, column, array, validity, fixed);
}

static int make_batch(const struct spool *spool, struct ArrowArray *array, struct error *error) {
  *array = (struct ArrowArray){.length = spool->batch.rows,
                               .n_buffers = 1,
                               .buffers = calloc(1, sizeof(void *)),
                               .children = calloc(spool->column_count + 1, sizeof(void *)),
                               .release = release_array};
  bool made = array->buffers && array->children;
  for (int i = 0; made && i < spool->column_count; i++)
    made = add_column(array, spool, i);
  if (made)
    return SQLITE_OK;
  release_array(array);
  return error_no_memory(error);
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array) {
  struct result_stream *result = stream->private_data;
  *array = (struct ArrowArray){0};
  int status = result->error.code;
  if (status == SQLITE_OK)
    status = spool_next(&result->spool, &result->error);
  if (status == SQLITE_OK && result->spool.batch.rows > 0)
    status = make_batch(&result->spool, array, &result->error);
  if (status == SQLITE_OK)
    return 0;
  return status == SQLITE_NOMEM ? ENOMEM : EIO;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
  const struct result_stream *result = stream->private_data;
  return result->error.code == SQLITE_OK ? NULL : result->error.message;
}

static void release_stream(struct ArrowArrayStream *stream) {
  struct result_stream *result = stream->private_data;
  spool_free(&result->spool);
  free(result);
  stream->release = NULL;
}

int arrow_stream_from_statement(sqlite3_stmt *statement, struct ArrowArrayStream *stream,
                                int64_t *rows, struct error *error) {
  struct result_stream *result = calloc(1, sizeof *result);
  if (!result)
    return error_no_memory(error);
  struct ArrowArrayStream made = {get_schema, get_next, get_last_error, release_stream, result};
  int status = spool_fill(&result->spool, statement, error);
  *rows = result->spool.rows;
  if (status == SQLITE_OK)
    *stream = made;
  else
    release_stream(&made);
  return status;
}
