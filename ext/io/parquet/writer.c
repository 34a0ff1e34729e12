/* The numbers given to thrift_put_...() are the fields' numbers in Parquet's definition. */
#include "io/parquet/writer.h"

#include "base/parallel.h"
#include "io/parquet/chunk_writer.h"
#include "io/parquet/thrift_writer.h"

#include <stdlib.h>

struct writer {
  struct connection *connection;
  struct spool *spool;
  const struct parquet_write_options *options;
  struct output_file *file;
  struct chunk_writer *columns;
  uint32_t first, end;  /* the rows of the batch that are being added */
  struct buffer groups; /* the footer's RowGroups so far */
  size_t group_count;
};

static void start_group(struct writer *writer) {
  const struct parquet_encodings *encodings = &writer->options->encodings;
  for (int i = 0; i < writer->spool->column_count; i++) {
    int type = writer->spool->columns[i].type;
    enum parquet_encoding number = type == SQLITE_FLOAT ? encodings->reals : encodings->integers;
    chunk_writer_free(&writer->columns[i]);
    writer->columns[i] = (struct chunk_writer){
        writer->options->names[i], type, writer->options->codec,
        .encoding = parquet_type_of(type) == PARQUET_BYTE_ARRAY ? encodings->bytes : number};
  }
}

static int finish_group(struct writer *writer, struct error *error) {
  struct thrift_writer group = thrift_start(&writer->groups);
  thrift_put_list(&group, 1, THRIFT_STRUCT, (size_t)writer->spool->column_count);
  int64_t bytes = 0;
  int status = SQLITE_OK;
  for (int i = 0; i < writer->spool->column_count && status == SQLITE_OK; i++) {
    status = chunk_writer_finish(&writer->columns[i], writer->file, &writer->groups, error);
    bytes += writer->columns[i].uncompressed_bytes;
  }
  thrift_put_i64(&group, 2, bytes);
  thrift_put_i64(&group, 3, writer->columns->rows);
  thrift_finish(&group);
  writer->group_count++;
  start_group(writer);
  return status;
}

static int add_column(void *context, int64_t column, int worker, struct error *error) {
  (void)worker;
  struct writer *writer = context;
  return chunk_writer_add(&writer->columns[column], writer->spool, (int)column, writer->first,
                          writer->end, error);
}

static int add_batch(struct writer *writer, struct error *error) {
  uint32_t rows = writer->spool->batch.rows;
  int status = SQLITE_OK;
  for (writer->first = 0; writer->first < rows && status == SQLITE_OK;
       writer->first = writer->end) {
    if (connection_interrupted(writer->connection))
      return error_set(error, SQLITE_INTERRUPT, "interrupted");
    int64_t room = writer->options->group_rows - writer->columns->rows;
    writer->end = room < rows - writer->first ? writer->first + (uint32_t)room : rows;
    status = parallel_for(writer->spool->column_count, add_column, writer, error);
    if (status == SQLITE_OK && writer->columns->rows == writer->options->group_rows)
      status = finish_group(writer, error);
  }
  return status;
}

static void append_schema(const struct writer *writer, struct buffer *out) {
  struct thrift_writer root = thrift_start(out);
  thrift_put_bytes(&root, 4, "schema", strlen("schema"));
  thrift_put_i32(&root, 5, writer->spool->column_count);
  thrift_finish(&root);
  for (int i = 0; i < writer->spool->column_count; i++) {
    const struct spool_column *column = &writer->spool->columns[i];
    const char *name = writer->options->names[i];
    struct thrift_writer element = thrift_start(out);
    thrift_put_i32(&element, 1, parquet_type_of(column->type));
    thrift_put_i32(&element, 3, PARQUET_OPTIONAL);
    thrift_put_bytes(&element, 4, name, strlen(name));
    if (column->type == SQLITE_TEXT) {
      thrift_put_i32(&element, 6, CONVERTED_UTF8);
      struct thrift_writer logical = thrift_put_struct(&element, 10);
      thrift_put_choice(&logical, LOGICAL_STRING);
    }
    thrift_finish(&element);
  }
}

static void append_footer(const struct writer *writer, struct buffer *out) {
  static const char creator[] = "Sieve version " PACKAGE_VERSION;
  size_t columns = (size_t)writer->spool->column_count;
  struct thrift_writer footer = thrift_start(out);
  thrift_put_i32(&footer, 1, 1); /* the format's version */
  thrift_put_list(&footer, 2, THRIFT_STRUCT, columns + 1);
  append_schema(writer, out);
  thrift_put_i64(&footer, 3, writer->spool->rows);
  thrift_put_list(&footer, 4, THRIFT_STRUCT, writer->group_count);
  buffer_append(out, writer->groups.bytes, writer->groups.length);
  out->failed |= writer->groups.failed;
  thrift_put_bytes(&footer, 6, creator, strlen(creator));
  /* Readers only trust the bounds of a column that names its order: here, that of its type. */
  thrift_put_list(&footer, 7, THRIFT_STRUCT, columns);
  for (size_t i = 0; i < columns; i++) {
    struct thrift_writer order = thrift_start(out);
    thrift_put_choice(&order, 1);
  }
  thrift_finish(&footer);
}

static int write_all(struct writer *writer, struct buffer *edge, struct error *error) {
  start_group(writer);
  buffer_append_text(edge, PARQUET_MAGIC);
  int status = output_write(writer->file, edge, error);
  while (status == SQLITE_OK && (status = spool_next(writer->spool, error)) == SQLITE_OK &&
         writer->spool->batch.rows > 0)
    status = add_batch(writer, error);
  if (status == SQLITE_OK && writer->columns->rows > 0)
    status = finish_group(writer, error);
  if (status != SQLITE_OK)
    return status;
  append_footer(writer, edge);
  if (edge->length > INT32_MAX)
    return error_set(error, SQLITE_TOOBIG, "there are too many row groups; raise row_group_size");
  buffer_append(edge, &(uint32_t){(uint32_t)edge->length}, sizeof(uint32_t));
  buffer_append_text(edge, PARQUET_MAGIC);
  return output_write(writer->file, edge, error);
}

int parquet_write(struct connection *connection, struct spool *spool,
                  const struct parquet_write_options *options, struct output_file *file,
                  struct error *error) {
  struct writer writer = {connection, spool, options, file,
                          .columns = calloc(spool->column_count, sizeof *writer.columns)};
  if (!writer.columns)
    return error_no_memory(error);
  struct buffer edge = {0};
  int status = write_all(&writer, &edge, error);
  for (int i = 0; i < spool->column_count; i++)
    chunk_writer_free(&writer.columns[i]);
  free(writer.columns);
  buffer_free(&writer.groups);
  buffer_free(&edge);
  return status;
}
