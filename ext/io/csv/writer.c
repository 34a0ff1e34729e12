#include "io/csv/writer.h"

#include "host/values.h"
#include "io/text.h"

enum {
  FLUSH_BYTES = 1 << 18
};

struct writer {
  const struct csv_options *options;
  struct value null_word;
  struct buffer text;
  int column_count;
  bool has_numbers;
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
static void append_lone_null(struct writer *writer, sqlite3_stmt *statement) {
  const char *declared = sqlite3_column_decltype(statement, 0);
  if (writer->has_numbers || (declared && affinity_of_type(declared) > AFFINITY_NUMERIC))
    buffer_append_text(&writer->text, "\"\"");
}

static void append_row(struct writer *writer, sqlite3_stmt *statement, bool names) {
  size_t start = writer->text.length;
  int count = writer->column_count = sqlite3_column_count(statement);
  for (int i = 0; i < count; i++) {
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
  if (writer->text.length == start)
    append_lone_null(writer, statement);
  writer->needs_exact |= writer->text.length - start < (size_t)count;
  buffer_append_text(&writer->text, writer->options->spreadsheet ? "\r\n" : "\n");
}

/* Most results need no such mark, and one that does may show it in its last row. */
static int quote_name(const struct writer *writer, struct output_file *file, struct error *error) {
  if (!writer->needs_exact || writer->name_end == 0 || writer->options->spreadsheet)
    return SQLITE_OK;
  return output_enclose(file, (int64_t)writer->name_start, (int64_t)writer->name_end, '"', error);
}

int csv_write_statement(sqlite3_stmt *statement, const struct csv_options *options,
                        struct output_file *file, int64_t *rows, struct error *error) {
  struct writer writer = {options, .null_word = options->null_word_count > 0
                                                    ? options->null_words[0]
                                                    : value_text("", 0)};
  int step = sqlite3_step(statement), status = SQLITE_OK;
  buffer_append_text(&writer.text, options->spreadsheet ? "\ufeff" : "");
  if (options->header != 0 && (step == SQLITE_ROW || step == SQLITE_DONE))
    append_row(&writer, statement, true);
  for (*rows = 0; step == SQLITE_ROW && status == SQLITE_OK; ++*rows) {
    append_row(&writer, statement, false);
    if (writer.text.length >= FLUSH_BYTES || writer.text.failed)
      status = output_write(file, &writer.text, error);
    step = sqlite3_step(statement);
  }
  if (status == SQLITE_OK)
    status = step == SQLITE_DONE
                 ? output_write(file, &writer.text, error)
                 : error_set(error, step, "%s", sqlite3_errmsg(sqlite3_db_handle(statement)));
  buffer_free(&writer.text);
  return status == SQLITE_OK ? quote_name(&writer, file, error) : status;
}
