#include "io/csv/dialect.h"

#include "io/csv/sample.h"
#include "io/csv/words.h"

enum {
  SAMPLE_BYTES = 4 << 20,
  TAIL_BYTES = 1 << 16,
  SAMPLE_ROWS = 1000,
  SEPARATOR_ROWS = 100
};

struct study {
  struct arena *arena;
  struct text_file *file;
  const struct csv_options *options;
  struct buffer *buffer;
  int64_t offset; /* of `text` */
  struct csv_text text;
  struct csv_sample sample;
  int header; /* a row of the sample, or -1 */
  int data;   /* the first row of that */
  struct csv_dialect dialect;
};

static _Noreturn void refuse(const struct study *study, size_t position, const char *message) {
  struct error *error = study->arena->error;
  text_file_fail(study->file, study->offset + (int64_t)position, error, "%s", message);
  arena_fail(study->arena, SQLITE_ERROR, "%s", error->message);
}

static void move_on(struct study *study, size_t bytes) {
  study->offset += (int64_t)bytes;
  arena_check(study->arena, text_file_read(study->file, study->offset, SAMPLE_BYTES, study->buffer,
                                           study->arena->error));
  study->text = (struct csv_text){study->buffer->bytes, study->buffer->length,
                                  study->file->size - study->offset <= SAMPLE_BYTES};
}

static bool starts_with(const struct study *study, const char *start) {
  return study->text.length >= strlen(start) && !memcmp(study->text.bytes, start, strlen(start));
}

static void skip_lines(struct study *study, int64_t lines) {
  unsigned char previous = 0;
  while (lines > 0 && study->text.length > 0) {
    size_t at = 0;
    for (; lines > 0 && at < study->text.length; previous = study->text.bytes[at++])
      lines -= study->text.bytes[at] == '\r' || (study->text.bytes[at] == '\n' && previous != '\r');
    move_on(study, at);
  }
}

static void refuse_other_formats(const struct study *study) {
  static const char *const signatures[][2] = {{"\x1f\x8b", "gzip"},
                                              {"\x28\xb5\x2f\xfd", "zstd"},
                                              {"\xfd\x37zXZ", "xz"},
                                              {"PK\x03\x04", "zip or Excel"}};
  for (int i = 0; i < COUNT_OF(signatures); i++)
    if (starts_with(study, signatures[i][0]))
      arena_fail(study->arena, SQLITE_ERROR,
                 "%s is a %s file; unpack it or save it as CSV, or pipe the text to /dev/stdin",
                 study->file->path, signatures[i][1]);
}

static bool is_line_break(unsigned char byte) {
  return byte == '\r' || byte == '\n';
}

/* Leaves the file's end in the buffer. Returns where the last lines there start, not counting
 * empty ones, or 0 if they may start earlier. */
static size_t find_last_lines(const struct study *study, int64_t lines) {
  int64_t size = study->file->size;
  arena_check(study->arena, text_file_read(study->file, size > TAIL_BYTES ? size - TAIL_BYTES : 0,
                                           TAIL_BYTES, study->buffer, study->arena->error));
  const unsigned char *bytes = study->buffer->bytes;
  size_t at = study->buffer->length;
  for (; lines > 0 && at > 0; lines--) {
    while (at > 0 && is_line_break(bytes[at - 1]))
      at--;
    while (at > 0 && !is_line_break(bytes[at - 1]))
      at--;
  }
  return at;
}

static void find_end(struct study *study) {
  size_t start = find_last_lines(study, study->options->skip_last);
  if (start == 0 && study->options->skip_last > 0)
    arena_fail(study->arena, SQLITE_ERROR,
               "the option skip_last would leave out all of %s, or more than 64 kB",
               study->file->path);
  study->file->size -= (int64_t)(study->buffer->length - start);
}

static bool is_total(const struct sample_row *row) {
  static const char *const words[] = {"total", "total:", "totals", "grand total"};
  for (int i = 0; i < COUNT_OF(words); i++)
    if (sqlite3_stricmp((const char *)row->fields[row->first].bytes, words[i]) == 0)
      return true;
  return false;
}

/* Taken as data, a spreadsheet's last row would double every sum. This spoils study->text. */
static void refuse_total(struct study *study) {
  size_t start = find_last_lines(study, 1);
  struct csv_text text = {study->buffer->bytes + start, study->buffer->length - start, true};
  struct csv_sample last = csv_sample_take(study->arena, study->dialect.syntax, text, 1);
  int64_t position = study->file->size - (int64_t)text.length - study->offset;
  if (last.count == 0 || position < study->dialect.start - study->offset || last.rows->filled < 2 ||
      !is_total(last.rows))
    return;
  for (int i = study->data; i < study->sample.count; i++)
    if ((int64_t)study->sample.rows[i].end <= position && is_total(&study->sample.rows[i]))
      return;
  refuse(study, (size_t)position,
         "the last row looks like a total; set the option skip_last to 1 to leave it out, or to 0 "
         "to keep it");
}

static void find_start(struct study *study) {
  move_on(study, 0);
  refuse_other_formats(study);
  if (starts_with(study, "\ufeff"))
    move_on(study, strlen("\ufeff"));
  skip_lines(study, study->options->skip);
  const unsigned char *line = study->text.bytes;
  if (starts_with(study, "sep=") && study->text.length > 5 && line[4] < 0x80 &&
      line[4] != study->dialect.syntax.quote && !is_line_break(line[4]) &&
      is_line_break(line[5])) { /* Excel's way to name the separator */
    if (!study->dialect.syntax.separator)
      study->dialect.syntax.separator = line[4];
    skip_lines(study, 1);
  }
}

/* Mostly, how many rows it splits into the same number of fields. */
static int score_separator(struct study *study, unsigned char separator) {
  struct csv_syntax syntax = {separator, study->dialect.syntax.quote, true};
  struct csv_sample sample = csv_sample_take(study->arena, syntax, study->text, SEPARATOR_ROWS);
  int score = sample.count > 0 && sample.rows[0].count > 1;
  for (int i = 0; i < sample.count && sample.usual > 1; i++)
    score += 2 * (sample.rows[i].count == sample.usual);
  return score;
}

static unsigned char choose_separator(struct study *study) {
  unsigned char best = ',', rival = 0;
  int best_score = 0;
  for (const char *candidate = "\t,;|"; *candidate; candidate++) {
    int score = score_separator(study, *candidate);
    if (score > best_score) {
      best = *candidate;
      best_score = score;
      rival = 0;
    } else if (score == best_score && score > 0 && best != '\t') {
      rival = *candidate;
    }
  }
  if (rival)
    refuse(study, 0,
           arena_printf(study->arena,
                        "both '%c' and '%c' split the rows evenly; set the option separator", best,
                        rival));
  return best;
}

static void check_sample(const struct study *study) {
  const struct csv_sample *sample = &study->sample;
  const unsigned char *bytes = study->text.bytes;
  size_t end = sample->count > 0 ? sample->rows[sample->count - 1].end : 0;
  arena_check(study->arena,
              text_file_check(study->file, study->offset, bytes, end, study->arena->error));
  if (sample->count > 0 && study->options->header != 0 && memchr(bytes, 0, sample->rows[0].end))
    refuse(study, 0, "it holds NUL bytes; if the file is UTF-16, set the option encoding");
  if (sample->count > 0)
    return;
  size_t position = 0;
  enum csv_stop stop =
      csv_scan(study->dialect.syntax, bytes, study->text.length, SIZE_MAX, &position);
  if (stop != CSV_TEXT_END)
    refuse(study, position, csv_stop_message(stop));
  if (!study->text.whole)
    refuse(study, 0, "the first row is longer than 4 MB");
  arena_fail(study->arena, SQLITE_ERROR, "%s is empty", study->file->path);
}

static void find_header(struct study *study) {
  const struct csv_options *options = study->options;
  study->header = options->skip < 0 ? csv_sample_header(&study->sample) : 0;
  if (options->header == 0)
    study->header = -1;
  if (options->header < 0 && csv_sample_is_data(&study->sample, study->header))
    refuse(study, study->sample.rows[study->header].start,
           "this row has numbers where the columns' names should be; set the option header to "
           "false if it is data and to true if it is not, or the option skip if it is a title");
  study->data = study->header + 1;
}

static bool holds_value(const struct study *study, const struct sample_row *row, int field) {
  return field < row->count && row->fields[field].length > 0 &&
         !csv_is_null_word(&study->dialect, row->fields[field].bytes, row->fields[field].length);
}

/* The styles in which a column is all numbers from a row on: ~0 if it has no values. */
static unsigned styles_of_column(const struct study *study, int field, int first_row) {
  unsigned styles = ~0U;
  for (int i = first_row; i < study->sample.count && styles; i++) {
    if (!holds_value(study, &study->sample.rows[i], field))
      continue;
    const struct value *text = &study->sample.rows[i].fields[field];
    struct bare_field bare;
    styles &=
        study->options->units == UNITS_DROP && csv_strip_unit(text->bytes, text->length, &bare)
            ? csv_number_styles(bare.bytes, bare.length)
            : csv_number_styles(text->bytes, text->length);
  }
  return styles;
}

/* Such a row has no numbers, and words above columns that are otherwise all numbers. One word alone
 * may be a stray value, so it must look like a unit, unless the options speak of units. */
static bool starts_with_units(const struct study *study) {
  if (study->header < 0 || study->data + 2 >= study->sample.count)
    return false;
  const struct sample_row *row = &study->sample.rows[study->data];
  int signs = 0;
  for (int i = 0; i < row->count; i++) {
    const struct value *text = &row->fields[i];
    struct bare_field bare;
    if (!holds_value(study, row, i) || csv_is_missing(text->bytes, text->length))
      continue;
    if (csv_number_styles(text->bytes, text->length) ||
        (csv_strip_unit(text->bytes, text->length, &bare) &&
         csv_number_styles(bare.bytes, bare.length)))
      return false;
    unsigned styles = styles_of_column(study, i, study->data + 1);
    if (styles != 0 && styles != ~0U)
      signs += 1 + (study->options->units == UNITS_DROP || csv_is_unit(text->bytes, text->length));
  }
  return signs >= 2;
}

static void pass_units(struct study *study) {
  if (study->options->units == UNITS_KEEP || !starts_with_units(study))
    return;
  if (study->options->units == UNITS_REFUSE)
    refuse(study, study->sample.rows[study->data].start,
           "this row has words above numbers, as a row of units has; set the option units to "
           "\"drop\" to leave it out, or to \"keep\" if it is data");
  study->data++;
}

/* Spreadsheets write empty columns beside a table. Those without a name are left out. */
static void find_columns(struct study *study) {
  const struct csv_sample *sample = &study->sample;
  const struct sample_row *top = &sample->rows[study->header < 0 ? 0 : study->header];
  struct csv_dialect *dialect = &study->dialect;
  int first = 0, reach = study->options->column_count ? study->options->column_count : top->count;
  if (study->header >= 0) {
    first = top->first;
    reach = top->reach;
    for (const struct sample_row *row = top; row < sample->rows + sample->count; row++) {
      first = row->first < first ? row->first : first;
      reach = row->reach > reach && row->reach <= top->count ? row->reach : reach;
    }
  }
  dialect->first_field = first;
  dialect->column_count = reach - first;
  dialect->most_fields = top->count > sample->usual ? top->count : sample->usual;
  dialect->most_fields = reach > dialect->most_fields ? reach : dialect->most_fields;
  dialect->start =
      study->offset + (int64_t)(study->header < 0 ? 0 : sample->rows[study->data - 1].end);
  dialect->names = arena_array(study->arena, dialect->column_count, sizeof *dialect->names);
  for (int i = first; i < reach; i++)
    dialect->names[i - first] = study->header < 0 ? "" : (const char *)top->fields[i].bytes;
}

/* Spaces are data, unless the file plainly puts them around every separator: that is, in all of the
 * header, or all of a row that has a number among its padded fields. */
static bool is_padded(const struct study *study, int index) {
  if (index < 0 || index >= study->sample.count)
    return false;
  const struct sample_row *trimmed = &study->sample.rows[index];
  struct csv_syntax syntax = study->dialect.syntax;
  syntax.trim = false;
  struct csv_text text = {study->text.bytes + trimmed->start, trimmed->end - trimmed->start, true};
  struct csv_sample raw = csv_sample_take(study->arena, syntax, text, 1);
  if (raw.count == 0) /* a space follows a closing quote */
    return true;
  bool telling = false;
  for (int i = 1; i < raw.rows->count; i++) {
    const struct value *field = &raw.rows->fields[i];
    if (field->length == 0)
      continue;
    if (field->bytes[0] != ' ' && field->bytes[field->length - 1] != ' ')
      return raw.rows->count != trimmed->count;
    telling |= index == study->header || csv_number_styles(field->bytes, field->length) != 0;
  }
  return telling;
}

static bool quotes_everything(const struct study *study) {
  const struct csv_sample *sample = &study->sample;
  struct csv_syntax syntax = study->dialect.syntax;
  bool quoted = false;
  size_t end = sample->rows[sample->count - 1].end;
  for (size_t at = sample->rows[study->header < 0 ? 0 : study->header].start; at < end; at++) {
    unsigned char byte = study->text.bytes[at];
    quoted ^= byte == syntax.quote;
    bool bare_empty =
        byte == syntax.separator && at > 0 && study->text.bytes[at - 1] != syntax.quote;
    if (!quoted && (bare_empty || (byte > ' ' && byte != syntax.quote && byte != syntax.separator)))
      return false;
  }
  return true;
}

static unsigned styles_with_mark(char decimal) {
  unsigned styles = 0;
  for (int i = 0; i < NUMBER_STYLES; i++)
    styles |= (unsigned)(number_styles[i].decimal == decimal) << i;
  return styles;
}

/* Where the sample does not settle it the default stands, and the first number that needs another
 * style is refused when types are inferred. Between commas, "1,2" may well be a list. */
static struct number_style choose_style(const struct study *study) {
  const struct csv_options *options = study->options;
  struct number_style style = {options->decimal, ""};
  if (options->thousands) {
    memcpy(style.thousands, options->thousands, strlen(options->thousands));
    if (!style.decimal)
      style.decimal = *style.thousands == '.' ? ',' : '.';
    return style;
  }
  unsigned allowed = style.decimal ? styles_with_mark(style.decimal) : ~0U, styles = allowed;
  for (int i = 0; i < study->dialect.column_count; i++) {
    unsigned column =
        styles_of_column(study, study->dialect.first_field + i, study->data) & allowed;
    styles &= column ? column : ~0U;
  }
  bool point = styles & styles_with_mark('.'), comma = styles & styles_with_mark(',');
  if (!style.decimal && (point == comma || (comma && study->dialect.syntax.separator == ',')))
    return number_styles[0];
  return number_styles[__builtin_ctz(styles ? styles : allowed)];
}

static void free_buffer(void *buffer) {
  buffer_free(buffer);
}

struct csv_dialect csv_dialect_of(struct arena *arena, struct text_file *file,
                                  const struct csv_options *options) {
  struct study study = {arena, file, options, .buffer = ARENA_NEW(arena, struct buffer)};
  arena_defer(arena, free_buffer, study.buffer);
  struct csv_dialect *dialect = &study.dialect;
  *dialect = (struct csv_dialect){
      .syntax = {options->separator, options->quote ? options->quote : '"', options->trim != 0},
      .style_given = options->decimal || options->thousands,
      .units = options->units,
      .null_words = options->null_words,
      .null_word_count = options->null_word_count};
  find_end(&study);
  find_start(&study);
  if (!dialect->syntax.separator)
    dialect->syntax.separator = choose_separator(&study);
  study.sample = csv_sample_take(arena, dialect->syntax, study.text, SAMPLE_ROWS);
  check_sample(&study);
  find_header(&study);
  pass_units(&study);
  find_columns(&study);
  dialect->style = choose_style(&study);
  dialect->quotes_everything = quotes_everything(&study);
  if (options->trim < 0)
    dialect->syntax.trim = is_padded(&study, study.header) || is_padded(&study, study.data);
  if (options->skip_last < 0)
    refuse_total(&study);
  buffer_free(study.buffer);
  return *dialect;
}
