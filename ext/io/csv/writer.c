#include "io/csv/writer.h"

#include "host/values.h"
#include "io/text.h"

#include <csv.h>

enum {
  FLUSH_BYTES = 1 << 18
};

struct writer {
  const struct csv_options *options;
  struct value null_word;
  struct buffer text;
};

/* Quotes also keep text apart from NULL, and its spaces from being trimmed. */
static bool needs_quotes(const struct writer *writer, struct value text) {
  if (text.length == 0 || text.bytes[0] <= ' ' || text.bytes[text.length - 1] <= ' ' ||
      value_compare(&text, &writer->null_word) == 0)
    return true;
  for (uint32_t i = 0; i < text.length; i++) {
    unsigned char byte = text.bytes[i];
    if (byte == writer->options->separator || byte == '"' || byte == '\n' || byte == '\r')
      return true;
  }
  return false;
}

static void append_text(struct writer *writer, struct value text) {
  if (!needs_quotes(writer, text)) {
    buffer_append(&writer->text, text.bytes, text.length);
    return;
  }
  const void *bytes = text.length > 0 ? (const void *)text.bytes : "";
  size_t length = csv_write(NULL, 0, bytes, text.length);
  unsigned char *room = buffer_extend(&writer->text, length);
  if (room)
    csv_write(room, length, bytes, text.length);
}

static void append_number(struct writer *writer, const struct value *number) {
  char room[CONVERTED_BYTES];
  struct value text = text_of_number(number, room);
  char *point = writer->options->decimal ? memchr(text.bytes, '.', text.length) : NULL;
  if (point)
    *point = writer->options->decimal;
  append_text(writer, text);
}

static void append_value(struct writer *writer, const struct value *value) {
  if (value->type == SQLITE_NULL)
    buffer_append(&writer->text, writer->null_word.bytes, writer->null_word.length);
  else if (value_is_number(value))
    append_number(writer, value);
  else if (value->type == SQLITE_TEXT || value->length == 0)
    append_text(writer, *value);
  else
    buffer_append_hex(&writer->text, value->bytes, value->length);
}

/* Readers skip an empty line, so a lone NULL is written as an empty string. */
static void append_row(struct writer *writer, sqlite3_stmt *statement, bool names) {
  size_t start = writer->text.length;
  for (int i = 0, count = sqlite3_column_count(statement); i < count; i++) {
    const char *name = names ? sqlite3_column_name(statement, i) : NULL;
    struct value value = value_text(name, name ? (uint32_t)strlen(name) : 0);
    if (names ? !name : value_from_column(statement, i, &value) != SQLITE_OK) {
      writer->text.failed = true;
      return;
    }
    if (i > 0)
      buffer_append_byte(&writer->text, writer->options->separator);
    append_value(writer, &value);
  }
  buffer_append_text(&writer->text, writer->text.length == start ? "\"\"\n" : "\n");
}

int csv_write_statement(sqlite3_stmt *statement, const struct csv_options *options,
                        struct output_file *file, int64_t *rows, struct error *error) {
  struct writer writer = {options, .null_word = options->null_word_count > 0
                                                    ? options->null_words[0]
                                                    : value_text("", 0)};
  int step = sqlite3_step(statement), status = SQLITE_OK;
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
  return status;
}
