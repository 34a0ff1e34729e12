#include "io/parquet/column.h"

#include "base/counters.h"
#include "io/parquet/nested.h"

#include <stdlib.h>

enum {
  CODED_WIDTH = sizeof(uint32_t) + 1,
  WORD_WIDTH = sizeof(int64_t) + 1,
  BLOB_WIDTH = sizeof(struct value) + 1,
  USUAL_FORMATTED_BYTES = 26, /* a timestamp with microseconds */
  ROWS_A_CODED_NUMBER = 16,
  USUAL_JSON_BYTES = 12 /* of one entry, apart from its text */
};

struct parquet_column {
  struct page_input *input;
  const struct parquet_node *field;
  int64_t row, rows;
  int64_t first_row; /* of the group, within the file */
  bool codes_numbers;
  struct strand strands[]; /* a flat column uses only the leaf */
};

struct parquet_column *parquet_column_open(struct page_input *input, int group, int column) {
  const struct parquet_file *file = input->file;
  const struct parquet_node *field = file->fields[column];
  struct parquet_column *opened =
      calloc(1, sizeof *opened + (size_t)field->leaf_count * sizeof(struct strand));
  if (!opened)
    return NULL;
  *opened = (struct parquet_column){input, field, .rows = file->groups[group].rows,
                                    .first_row = file->groups[group].first_row};
  for (int i = 0; i < field->leaf_count; i++)
    leaf_open(&opened->strands[i].leaf, input, file->leaves[field->first_leaf + i], group);
  return opened;
}

void parquet_column_prefer_codes(struct parquet_column *column) {
  column->codes_numbers = !parquet_has_reals(column->field);
}

void parquet_column_rest(struct parquet_column *column) {
  for (int i = 0; i < column->field->leaf_count; i++)
    strand_rest(&column->strands[i]);
}

void parquet_column_close(struct parquet_column *column) {
  if (column)
    parquet_column_rest(column);
  free(column);
}

void parquet_column_tell(const struct parquet_column *column, struct leaf_position *positions) {
  for (int i = 0; i < column->field->leaf_count; i++)
    positions[i] = strand_position(&column->strands[i]);
}

void parquet_column_seek(struct parquet_column *column, int64_t row,
                         const struct leaf_position *positions) {
  column->row = row;
  for (int i = 0; i < column->field->leaf_count; i++)
    strand_seek(&column->strands[i], positions[i]);
}

static bool is_formatted(const struct parquet_node *leaf) {
  enum meaning_kind kind = leaf->meaning.kind;
  return kind == MEANING_TIME || kind == MEANING_TIMESTAMP || kind == MEANING_INT96 ||
         kind == MEANING_MONTHS || kind == MEANING_INTERVAL || kind == MEANING_UUID;
}

double parquet_column_width(const struct parquet_file *file, int group, int column) {
  const struct parquet_node *field = file->fields[column];
  const struct parquet_extent *extents = &file->groups[group].extents[field->first_leaf];
  double rows = (double)file->groups[group].rows, stored = 0, entries = 0;
  for (int i = 0; i < field->leaf_count; i++) {
    stored += extents[i].expanded_bytes > 0 ? (double)extents[i].expanded_bytes / rows : 0;
    entries += extents[i].entries > 0 ? (double)extents[i].entries / rows : 0;
  }
  if (!parquet_is_flat(field))
    return BLOB_WIDTH + stored + entries * USUAL_JSON_BYTES;
  if (is_formatted(field))
    return CODED_WIDTH + BLOB_WIDTH + USUAL_FORMATTED_BYTES;
  if (parquet_has_words(field))
    return WORD_WIDTH;
  return stored + (extents->has_dictionary && !extents->has_plain_pages ? CODED_WIDTH : BLOB_WIDTH);
}

/* Takes a buffer's memory, and gives back any large part that it did not use. */
static void *take_bytes(struct buffer *buffer) {
  void *bytes = buffer->bytes, *smaller = NULL;
  if (buffer->length > 0 && buffer->length < buffer->capacity - buffer->capacity / 4)
    smaller = realloc(bytes, buffer->length);
  *buffer = (struct buffer){0};
  return smaller ? smaller : bytes;
}

/* Turns the offsets of blobs into pointers. */
static void take_blobs(struct buffer *blobs, struct buffer *bytes, int type, struct chunk *chunk) {
  chunk->value_count = (uint32_t)(blobs->length / sizeof(struct value));
  chunk->values = take_bytes(blobs);
  chunk->bytes = take_bytes(bytes);
  const unsigned char *origin = chunk->bytes ? chunk->bytes : (const unsigned char *)"";
  const uint8_t *nulls = chunk->kind == CHUNK_VALUES ? chunk->nulls : NULL;
  for (uint32_t i = 0; i < chunk->value_count; i++) {
    struct value *value = &chunk->values[i];
    *value = nulls && nulls[i]
                 ? value_null()
                 : (struct value){type, value->length, .bytes = origin + value->integer};
  }
}

/* Numbers are quicker to look up at once; what ends as text is worth keeping as codes. */
static bool suits_codes(const struct parquet_node *leaf) {
  return !parquet_has_words(leaf) || is_formatted(leaf) || leaf->meaning.kind == MEANING_DATE;
}

/* Numbers are converted here, as a chunk of their own. */
static void take_coded_words(const struct parquet_node *leaf, struct leaf_output *output,
                             struct chunk *chunk) {
  uint32_t count = (uint32_t)(output->dictionary.length / sizeof(int64_t));
  struct chunk words = {CHUNK_INTEGER, count, .integers = take_bytes(&output->dictionary)};
  if (suits_codes(leaf) || convert_chunk(leaf->meaning, &words) == SQLITE_OK)
    chunk->values = malloc(count * sizeof *chunk->values);
  for (; chunk->values && chunk->value_count < count; chunk->value_count++)
    chunk->values[chunk->value_count] = chunk_value(&words, chunk->value_count);
  chunk_free(&words);
}

static int make_chunk(const struct parquet_node *field, struct leaf_output *output,
                      struct chunk *chunk, struct error *error) {
  bool flat = parquet_is_flat(field), words = flat && parquet_has_words(field);
  int type = !flat || field->meaning.kind == MEANING_TEXT ? SQLITE_TEXT : SQLITE_BLOB;
  chunk->rows = output->count;
  chunk->nulls = take_bytes(&output->nulls);
  if (output->coded) {
    chunk->kind = CHUNK_CODED;
    chunk->codes = take_bytes(&output->slots);
    if (words)
      take_coded_words(field, output, chunk);
    else
      take_blobs(&output->dictionary, &output->bytes, type, chunk);
  } else if (words && parquet_has_reals(field)) {
    chunk->kind = CHUNK_REAL;
    chunk->reals = take_bytes(&output->slots);
  } else if (words) {
    chunk->kind = CHUNK_INTEGER;
    chunk->integers = take_bytes(&output->slots);
  } else {
    chunk->kind = CHUNK_VALUES;
    take_blobs(&output->slots, &output->bytes, type, chunk);
  }
  bool is_converted = type == SQLITE_TEXT || (output->coded && !suits_codes(field));
  if ((output->coded && !chunk->values) ||
      (!is_converted && convert_chunk(field->meaning, chunk) != SQLITE_OK))
    return error_no_memory(error);
  return SQLITE_OK;
}

/* Saves growing and copying. A failure shows at the first append. */
static void reserve(const struct leaf *leaf, uint32_t rows, struct leaf_output *output) {
  const struct parquet_extent *extent = leaf->extent;
  if (suits_codes(leaf->node) && extent->has_dictionary && !extent->has_plain_pages) {
    buffer_grow(&output->slots, rows * sizeof(uint32_t));
  } else if (parquet_has_words(leaf->node)) {
    buffer_grow(&output->slots, rows * sizeof(int64_t));
  } else {
    double bytes = 1.1 * (double)extent->expanded_bytes / (double)extent->entries * rows;
    buffer_grow(&output->slots, rows * sizeof(struct value));
    if (bytes > 0 && bytes < (double)output->room && bytes < PARQUET_PAGE_LIMIT)
      buffer_grow(&output->bytes, (size_t)bytes);
  }
}

static bool wants_more(const struct leaf_output *output, uint32_t rows) {
  return output->count < rows && leaf_output_memory(output) <= output->room;
}

static int read_flat(struct leaf *leaf, uint32_t rows, struct leaf_output *output,
                     struct error *error) {
  int status = SQLITE_OK;
  reserve(leaf, rows, output);
  while (status == SQLITE_OK && wants_more(output, rows))
    status = leaf_read(leaf, rows - output->count, output, error);
  return status;
}

static int read_nested(struct parquet_column *column, uint32_t rows, struct leaf_output *output,
                       struct error *error) {
  for (; wants_more(output, rows); output->count++) {
    size_t start = output->bytes.length;
    int status = nested_read_row(column->field, column->strands, &output->bytes, error);
    if (status != SQLITE_OK)
      return status;
    struct value text = {.length = (uint32_t)(output->bytes.length - start),
                         .integer = (int64_t)start};
    buffer_append(&output->slots, &text, sizeof text);
    buffer_append_byte(&output->nulls, text.length == 0);
  }
  if (output->slots.failed || output->nulls.failed)
    return error_no_memory(error);
  if (column->row + output->count == column->rows)
    return nested_check_end(column->field, column->strands, error);
  return SQLITE_OK;
}

static int read_range(struct parquet_column *column, uint32_t rows, struct chunk *chunk,
                      struct error *error) {
  *chunk = (struct chunk){CHUNK_INTEGER, rows, .integers = malloc(rows * sizeof *chunk->integers)};
  if (!chunk->integers)
    return error_no_memory(error);
  for (uint32_t i = 0; i < rows; i++)
    chunk->integers[i] = parquet_range_value(column->field, column->first_row + column->row++);
  return SQLITE_OK;
}

static double undecoded_seconds(const struct read_costs *costs) {
  return costs->read_seconds + costs->decompress_seconds;
}

int parquet_column_read(struct parquet_column *column, uint32_t rows, size_t room,
                        struct chunk *chunk, struct error *error) {
  const struct parquet_node *field = column->field;
  if (field->range_step != 0)
    return read_range(column, rows, chunk, error);
  struct read_costs *costs = &column->input->costs;
  double start = clock_seconds() - undecoded_seconds(costs);
  uint32_t few = column->codes_numbers ? rows / ROWS_A_CODED_NUMBER : 0;
  struct leaf_output output = {.largest_dictionary = suits_codes(field) ? rows : few, .room = room};
  int status = parquet_is_flat(field) ? read_flat(&column->strands->leaf, rows, &output, error)
                                      : read_nested(column, rows, &output, error);
  column->row += output.count;
  if (status == SQLITE_OK)
    status = make_chunk(field, &output, chunk, error);
  leaf_output_free(&output);
  costs->decode_seconds += clock_seconds() - undecoded_seconds(costs) - start;
  return status;
}

int parquet_column_read_dictionary(struct parquet_column *column, struct chunk *chunk,
                                   struct error *error) {
  struct leaf_output output = {0};
  int status = leaf_read_dictionary(&column->strands->leaf, &output, error);
  if (status == SQLITE_OK)
    status = make_chunk(column->field, &output, chunk, error);
  leaf_output_free(&output);
  return status;
}

int parquet_column_skip(struct parquet_column *column, int64_t rows, struct error *error) {
  column->row += rows;
  if (column->field->range_step != 0)
    return SQLITE_OK;
  if (parquet_is_flat(column->field))
    return leaf_skip(&column->strands->leaf, rows, error);
  struct buffer json = {0};
  int status = SQLITE_OK;
  for (; rows > 0 && status == SQLITE_OK; rows--) {
    json.length = 0;
    status = nested_read_row(column->field, column->strands, &json, error);
  }
  buffer_free(&json);
  return status;
}
