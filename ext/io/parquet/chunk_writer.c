/* The numbers given to thrift_put_...() are the fields' numbers in Parquet's definition. */
#include "io/parquet/chunk_writer.h"

#include "io/parquet/encode.h"
#include "io/parquet/thrift_writer.h"

#include <stdlib.h>

enum {
  PAGE_BYTES = 1 << 20,
  DICTIONARY_BYTES = 1 << 20,
  NUMBER_TEXT_BYTES = 32 /* holds any integer or real as text */
};

/* A page's rows before they are encoded. */
struct page {
  uint32_t rows, count; /* of all rows, and of those that are not NULL */
  uint32_t *levels;     /* 1 for a value and 0 for NULL; later, the values' codes */
  struct value *values;
  unsigned char *numbers; /* room for each row's, where a column of text has one */
  struct buffer body;
};

enum parquet_type parquet_type_of(int type) {
  if (type == SQLITE_INTEGER)
    return PARQUET_INT64;
  return type == SQLITE_FLOAT ? PARQUET_DOUBLE : PARQUET_BYTE_ARRAY;
}

static void set_bound(struct parquet_bound *bound, const struct value *value) {
  bound->value = *value;
  if (value_has_bytes(value) && value->length > 0)
    bound->value.bytes = memcpy(bound->bytes, value->bytes, value->length);
}

static void widen_bounds(struct chunk_writer *writer, const struct value *value) {
  writer->unbounded |= value->length > BOUND_BYTES_LIMIT;
  if (writer->unbounded)
    return;
  if (!writer->low.value.type || value_compare(value, &writer->low.value) < 0)
    set_bound(&writer->low, value);
  if (!writer->high.value.type || value_compare(value, &writer->high.value) > 0)
    set_bound(&writer->high, value);
}

static void gather_page(struct chunk_writer *writer, struct page *page, const struct spool *spool,
                        int column, uint32_t first, uint32_t end) {
  page->rows = page->count = 0;
  for (size_t bytes = 0; first + page->rows < end && bytes < PAGE_BYTES; page->rows++) {
    char room[CONVERTED_BYTES];
    struct value value = spool_value(spool, first + page->rows, column, room);
    page->levels[page->rows] = value.type != SQLITE_NULL;
    if (value.type == SQLITE_NULL)
      continue;
    if (value_has_bytes(&value) && (uintptr_t)value.bytes - (uintptr_t)room < sizeof room)
      value.bytes = memcpy(page->numbers + (size_t)page->count * NUMBER_TEXT_BYTES, value.bytes,
                           value.length);
    widen_bounds(writer, &value);
    page->values[page->count++] = value;
    bytes += value.length;
  }
  writer->rows += page->rows;
  writer->nulls += page->rows - page->count;
}

static void append_header(struct buffer *out, enum parquet_page_type type, size_t plain_bytes,
                          size_t stored_bytes, const uint32_t *checksum, uint32_t count,
                          enum parquet_encoding encoding) {
  struct thrift_writer header = thrift_start(out);
  thrift_put_i32(&header, 1, type);
  thrift_put_i32(&header, 2, (int64_t)plain_bytes);
  thrift_put_i32(&header, 3, (int64_t)stored_bytes);
  if (checksum)
    thrift_put_i32(&header, 4, (int32_t)*checksum);
  struct thrift_writer detail = thrift_put_struct(&header, type == PARQUET_DATA_PAGE ? 5 : 7);
  thrift_put_i32(&detail, 1, count);
  thrift_put_i32(&detail, 2, encoding);
  if (type == PARQUET_DATA_PAGE) {
    thrift_put_i32(&detail, 3, PARQUET_RLE); /* of definition levels */
    thrift_put_i32(&detail, 4, PARQUET_RLE); /* of repetition levels */
  }
  thrift_finish(&detail);
  thrift_finish(&header);
}

static int append_page(struct chunk_writer *writer, struct buffer *out, const struct buffer *body,
                       enum parquet_page_type type, uint32_t count, enum parquet_encoding encoding,
                       struct error *error) {
  size_t length = codec_bound(writer->codec, body->length), start = out->length;
  if (length > INT32_MAX)
    return error_set(error, SQLITE_TOOBIG, "a value in column \"%s\" is too large for Parquet",
                     writer->name);
  unsigned char *stored = body->failed ? NULL : malloc(length + 1);
  if (!stored)
    return error_no_memory(error);
  uint32_t checksum = 0;
  bool checked = codec_available(CODEC_GZIP);
  int status = codec_compress(writer->codec, body->bytes, body->length, stored, &length, error);
  if (status == SQLITE_OK && checked)
    status = codec_checksum(stored, length, &checksum, error);
  if (status == SQLITE_OK) {
    append_header(out, type, body->length, length, checked ? &checksum : NULL, count, encoding);
    writer->uncompressed_bytes += (int64_t)(out->length - start + body->length);
    writer->encodings_used |= 1U << encoding | 1U << PARQUET_RLE;
    buffer_append(out, stored, length);
  }
  free(stored);
  return status;
}

static void append_levels(struct page *page) {
  page->body.length = 0;
  uint32_t length = 0;
  buffer_append(&page->body, &length, sizeof length);
  parquet_encode_runs(&page->body, page->levels, page->rows, 1);
  length = (uint32_t)(page->body.length - sizeof length);
  if (!page->body.failed)
    memcpy(page->body.bytes, &length, sizeof length);
}

/* Returns false, and gives up the dictionary for the rest of the row group, if it does not pay. */
static bool append_codes(struct chunk_writer *writer, struct page *page) {
  struct value_set *set = &writer->dictionary;
  bool first = set->count == 0,
       full = set->byte_count + sizeof(int64_t) * set->count > DICTIONARY_BYTES;
  for (uint32_t i = 0; i < page->count && !full && !page->body.failed; i++)
    page->body.failed = value_set_add(set, &page->values[i], &page->levels[i]) != SQLITE_OK;
  if (page->body.failed || full || (first && !chunk_is_repetitive(set->count, page->count))) {
    if (first)
      value_set_free(set);
    writer->encoding = PARQUET_PLAIN;
    return false;
  }
  int bits = 32 - __builtin_clz((set->count - 1) | 1);
  buffer_append_byte(&page->body, (unsigned char)bits);
  parquet_encode_runs(&page->body, page->levels, page->count, bits);
  return true;
}

static int add_page(struct chunk_writer *writer, struct page *page, struct error *error) {
  enum parquet_encoding encoding = page->count > 0 ? writer->encoding : PARQUET_PLAIN;
  append_levels(page);
  if (encoding == PARQUET_RLE_DICTIONARY && !append_codes(writer, page))
    encoding = PARQUET_PLAIN;
  if (encoding != PARQUET_RLE_DICTIONARY)
    parquet_encode_values(&page->body, encoding, page->values, page->count);
  return append_page(writer, &writer->pages, &page->body, PARQUET_DATA_PAGE, page->rows, encoding,
                     error);
}

int chunk_writer_add(struct chunk_writer *writer, const struct spool *spool, int column,
                     uint32_t first, uint32_t end, struct error *error) {
  size_t rows = end - first;
  struct page page = {.levels = malloc(rows * sizeof *page.levels),
                      .values = malloc(rows * sizeof *page.values),
                      .numbers = malloc(rows * NUMBER_TEXT_BYTES)};
  int status = SQLITE_OK;
  if (!page.levels || !page.values || !page.numbers) {
    status = error_no_memory(error);
  } else {
    for (; first < end && status == SQLITE_OK; first += page.rows) {
      gather_page(writer, &page, spool, column, first, end);
      status = add_page(writer, &page, error);
    }
  }
  free(page.levels);
  free(page.values);
  free(page.numbers);
  buffer_free(&page.body);
  return status;
}

static int write_dictionary(struct chunk_writer *writer, struct output_file *file,
                            struct error *error) {
  const struct value_set *set = &writer->dictionary;
  struct buffer body = {0}, page = {0};
  parquet_encode_values(&body, PARQUET_PLAIN, set->values, set->count);
  int status =
      append_page(writer, &page, &body, PARQUET_DICTIONARY_PAGE, set->count, PARQUET_PLAIN, error);
  if (status == SQLITE_OK)
    status = output_write(file, &page, error);
  buffer_free(&body);
  buffer_free(&page);
  return status;
}

/* A bound of zero has the sign that covers both zeros. */
static void put_bound(struct thrift_writer *statistics, int field, struct value bound,
                      double zero) {
  if (bound.type == SQLITE_FLOAT && bound.real == 0)
    bound.real = zero;
  if (value_is_number(&bound))
    thrift_put_bytes(statistics, field, &bound.integer, sizeof bound.integer);
  else
    thrift_put_bytes(statistics, field, bound.bytes, bound.length);
}

static void put_statistics(struct thrift_writer *metadata, const struct chunk_writer *writer) {
  struct thrift_writer statistics = thrift_put_struct(metadata, 12);
  thrift_put_i64(&statistics, 3, writer->nulls);
  if (!writer->unbounded && writer->nulls < writer->rows) {
    put_bound(&statistics, 5, writer->high.value, 0.0);
    put_bound(&statistics, 6, writer->low.value, -0.0);
  }
  thrift_finish(&statistics);
}

static void describe(const struct chunk_writer *writer, int64_t start, int64_t data_start,
                     int64_t end, struct buffer *out) {
  struct thrift_writer chunk = thrift_start(out);
  thrift_put_i64(&chunk, 2, 0); /* an offset that the format has retired but still requires */
  struct thrift_writer metadata = thrift_put_struct(&chunk, 3);
  thrift_put_i32(&metadata, 1, parquet_type_of(writer->type));
  thrift_put_list(&metadata, 2, THRIFT_I32, (size_t)__builtin_popcount(writer->encodings_used));
  for (int encoding = 0; encoding <= PARQUET_BYTE_STREAM_SPLIT; encoding++)
    if (writer->encodings_used >> encoding & 1)
      buffer_append_zigzag(out, encoding);
  thrift_put_list(&metadata, 3, THRIFT_BINARY, 1);
  thrift_append_bytes(out, writer->name, strlen(writer->name));
  thrift_put_i32(&metadata, 4, writer->codec);
  thrift_put_i64(&metadata, 5, writer->rows);
  thrift_put_i64(&metadata, 6, writer->uncompressed_bytes);
  thrift_put_i64(&metadata, 7, end - start);
  thrift_put_i64(&metadata, 9, data_start);
  if (data_start > start)
    thrift_put_i64(&metadata, 11, start);
  put_statistics(&metadata, writer);
  thrift_finish(&metadata);
  thrift_finish(&chunk);
}

int chunk_writer_finish(struct chunk_writer *writer, struct output_file *file,
                        struct buffer *description, struct error *error) {
  int64_t start = file->size;
  int status = writer->dictionary.count > 0 ? write_dictionary(writer, file, error) : SQLITE_OK;
  int64_t data_start = file->size;
  if (status == SQLITE_OK)
    status = output_write(file, &writer->pages, error);
  describe(writer, start, data_start, file->size, description);
  return status;
}

void chunk_writer_free(struct chunk_writer *writer) {
  value_set_free(&writer->dictionary);
  buffer_free(&writer->pages);
}
