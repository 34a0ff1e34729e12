#include "io/csv/writer.h"

#include "base/parallel.h"
#include "host/values.h"
#include "io/text.h"

enum {
  FLUSH_BYTES = 1 << 18,
  SLICE_ROWS = 1 << 12,
  MOST_SLICES = 64
};

struct writer {
  const struct csv_options *options;
  struct value null_word;
  struct buffer text;
  int column_count;
  bool has_numbers; /* or is declared to */
  /* Whether some row needs QUOTING_EXACT, and where the name lies that says so with its quotes. */
  bool needs_exact;
  size_t name_start, name_end;
};

static bool has_any(struct csv_field field, const char *signs) {
  for (; *signs; signs++)
    if (memchr(field.bytes, *signs, field.length))
      return true;
  return false;
}

static bool breaks_row(const struct writer *writer, struct csv_field field) {
  return has_any(field, (const char[]){(char)writer->options->separator, '"', '\n', '\r', 0});
}

/* A spreadsheet runs such text as a formula even in quotes, but not after an apostrophe. */
static bool is_like_formula(struct csv_field field) {
  return field.length > 0 && *field.bytes && strchr("=+-@\t\r", *field.bytes);
}

static void append_field(struct writer *writer, struct csv_field field, bool guarded) {
  struct buffer *text = &writer->text;
  buffer_append_text(text, field.quoted ? "\"" : "");
  buffer_append_text(text, guarded ? "'" : "");
  const unsigned char *at = field.bytes, *end = at + field.length;
  for (const unsigned char *quote; field.quoted && (quote = memchr(at, '"', (size_t)(end - at)));
       at = quote + 1) {
    buffer_append(text, at, (size_t)(quote + 1 - at));
    buffer_append_byte(text, '"');
  }
  buffer_append(text, at, (size_t)(end - at));
  buffer_append_text(text, field.quoted ? "\"" : "");
}

/* Quotes also keep text apart from NULL and from values, its spaces from being trimmed, and its
 * signs from being taken for the separator. */
static void append_text(struct writer *writer, struct value text, bool is_name) {
  struct csv_field field = {text.length > 0 ? text.bytes : (const void *)"", text.length, false};
  bool misleads = csv_text_misleads(field), is_null_word = csv_is_null_word(writer->options, field);
  field.quoted = misleads || is_null_word || breaks_row(writer, field) || *field.bytes <= ' ' ||
                 field.bytes[field.length - 1] <= ' ' ||
                 ((is_name || writer->column_count == 1) && has_any(field, ",;|\t"));
  writer->needs_exact |= is_null_word || (misleads && csv_text_has_signs(field));
  size_t start = writer->text.length;
  append_field(writer, field, writer->options->spreadsheet && is_like_formula(field));
  if (is_name && writer->name_end == 0 && !field.quoted && !csv_text_has_signs(field)) {
    writer->name_start = start;
    writer->name_end = writer->text.length;
  }
}

static void append_number(struct writer *writer, const struct value *number) {
  char room[CONVERTED_BYTES];
  struct value text = text_of_number(number, room);
  char *point = writer->options->decimal ? memchr(text.bytes, '.', text.length) : NULL;
  if (point)
    *point = writer->options->decimal;
  struct csv_field field = {text.bytes, text.length, false};
  field.quoted = memchr(field.bytes, writer->options->separator, field.length) ||
                 csv_is_null_word(writer->options, field);
  append_field(writer, field, false);
  writer->has_numbers = true;
}

static void append_blob(struct writer *writer, const struct value *blob) {
  struct buffer hex = {0};
  buffer_append_hex(&hex, blob->bytes, blob->length);
  writer->text.failed |= hex.failed;
  append_text(writer, value_text(hex.bytes, (uint32_t)hex.length), false);
  buffer_free(&hex);
}

static void append_value(struct writer *writer, const struct value *value, bool is_name) {
  if (value->type == SQLITE_NULL)
    buffer_append(&writer->text, writer->null_word.bytes, writer->null_word.length);
  else if (value_is_number(value))
    append_number(writer, value);
  else if (value->type == SQLITE_TEXT)
    append_text(writer, *value, is_name);
  else
    append_blob(writer, value);
}

/* Most readers skip an empty line, and among numbers "" is NULL to all of them. */
static void end_row(struct writer *writer, size_t start) {
  if (writer->text.length == start && writer->has_numbers)
    buffer_append_text(&writer->text, "\"\"");
  writer->needs_exact |= writer->text.length - start < (size_t)writer->column_count;
  buffer_append_text(&writer->text, writer->options->spreadsheet ? "\r\n" : "\n");
}

static void append_row(struct writer *writer, sqlite3_stmt *statement, bool names) {
  size_t start = writer->text.length;
  for (int i = 0; i < writer->column_count; i++) {
    const char *name = names ? sqlite3_column_name(statement, i) : NULL;
    struct value value = value_text(name, name ? (uint32_t)strlen(name) : 0);
    if (names ? !name : value_from_column(statement, i, &value) != SQLITE_OK) {
      writer->text.failed = true;
      return;
    }
    if (i > 0)
      buffer_append_byte(&writer->text, writer->options->separator);
    /* An empty or a repeated name would suggest a title, or the first of two header rows. */
    const char *left = names && i > 0 ? sqlite3_column_name(statement, i - 1) : NULL;
    writer->needs_exact |= names && (value.length == 0 || (left && text_is(value, left)));
    append_value(writer, &value, names);
  }
  end_row(writer, start);
}

/* Consecutive runs of rows, each with a writer of its own. */
struct slices {
  const struct spool_columns *columns;
  int64_t first_row;
  struct writer writers[MOST_SLICES];
};

static int append_slice(void *context, int64_t number, int worker, struct error *error) {
  (void)worker, (void)error;
  struct slices *slices = context;
  const struct spool_columns *columns = slices->columns;
  struct writer writer = slices->writers[number];
  int64_t first = slices->first_row + number * SLICE_ROWS;
  for (int64_t row = first; row < first + SLICE_ROWS && row < columns->rows; row++) {
    size_t start = writer.text.length;
    for (int i = 0; i < writer.column_count; i++) {
      struct value value;
      columns->read(columns->owner, i, row, 1, &value);
      if (i > 0)
        buffer_append_byte(&writer.text, writer.options->separator);
      append_value(&writer, &value, false);
    }
    end_row(&writer, start);
  }
  slices->writers[number] = writer;
  return SQLITE_OK;
}

/* How a lone NULL is written depends on the rows before it, so one column takes one thread. */
static int write_columns(struct connection *connection, struct writer *writer,
                         const struct spool_columns *columns, struct output_file *file,
                         struct error *error) {
  struct slices slices = {.columns = columns};
  int count = writer->column_count == 1 ? 1 : 4 * parallel_width();
  count = count < MOST_SLICES ? count : MOST_SLICES;
  for (int i = 0; i < count; i++)
    slices.writers[i] =
        (struct writer){writer->options, writer->null_word, .column_count = writer->column_count,
                        .has_numbers = writer->has_numbers};
  int status = SQLITE_OK;
  for (; slices.first_row < columns->rows && status == SQLITE_OK;
       slices.first_row += (int64_t)count * SLICE_ROWS) {
    status = connection_interrupted(connection) ? error_set(error, SQLITE_INTERRUPT, "interrupted")
                                                : parallel_for(count, append_slice, &slices, error);
    for (int i = 0; i < count && status == SQLITE_OK; i++)
      status = output_write(file, &slices.writers[i].text, error);
  }
  for (int i = 0; i < count; i++) {
    writer->needs_exact |= slices.writers[i].needs_exact;
    buffer_free(&slices.writers[i].text);
  }
  return status;
}

/* Most results need no such mark, and one that does may show it in its last row. */
static int quote_name(const struct writer *writer, struct output_file *file, struct error *error) {
  if (!writer->needs_exact || writer->name_end == 0 || writer->options->spreadsheet)
    return SQLITE_OK;
  return output_enclose(file, (int64_t)writer->name_start, (int64_t)writer->name_end, '"', error);
}

int csv_write_statement(struct connection *connection, sqlite3_stmt *statement, int step,
                        const struct spool_columns *columns, const struct csv_options *options,
                        struct output_file *file, int64_t *rows, struct error *error) {
  struct writer writer = {options, .null_word = options->null_word_count > 0
                                                    ? options->null_words[0]
                                                    : value_text("", 0)};
  const char *declared = sqlite3_column_decltype(statement, 0);
  writer.column_count = sqlite3_column_count(statement);
  writer.has_numbers = declared && affinity_of_type(declared) > AFFINITY_NUMERIC;
  int status = SQLITE_OK;
  buffer_append_text(&writer.text, options->spreadsheet ? "\ufeff" : "");
  if (options->header != 0 && (step == SQLITE_ROW || step == SQLITE_DONE))
    append_row(&writer, statement, true);
  for (*rows = columns->rows; step == SQLITE_ROW && status == SQLITE_OK; ++*rows) {
    append_row(&writer, statement, false);
    if (writer.text.length >= FLUSH_BYTES || writer.text.failed)
      status = output_write(file, &writer.text, error);
    step = sqlite3_step(statement);
  }
  if (status == SQLITE_OK)
    status = step == SQLITE_DONE
                 ? output_write(file, &writer.text, error)
                 : error_set(error, step, "%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
  if (status == SQLITE_OK && columns->owner)
    status = write_columns(connection, &writer, columns, file, error);
  buffer_free(&writer.text);
  return status == SQLITE_OK ? quote_name(&writer, file, error) : status;
}
