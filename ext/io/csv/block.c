/* libcsv cannot be stopped, so after a failure its callbacks do nothing. A row's leading empty
 * fields are held back until a filled one shows that the row is not blank. */
#include "io/csv/block.h"

#include "io/csv/words.h"
#include "io/text.h"

#include <stdlib.h>

struct parse {
  const struct csv_block *block;
  const struct csv_dialect *dialect;
  int field;        /* how many of the row's fields have come */
  bool blank;       /* all of them were empty */
  bool *was_quoted; /* of each column that is held back */
  int64_t row_ends; /* so far, as csv_scan() counts them */
  /* Where the offset of a row was last worked out. */
  int64_t located_ends;
  size_t located;
  int status;
  struct error *error;
  /* Either this, or the other two. */
  struct csv_evidence *evidence;
  const struct column_type *columns;
  struct chunk_builder **builders;
};

/* libcsv tells no positions, so they are found again when one is needed. */
static int64_t row_offset(struct parse *parse) {
  const struct csv_block *block = parse->block;
  for (size_t length = 0; parse->located_ends < parse->row_ends; parse->located_ends++) {
    csv_scan(parse->dialect->syntax, block->bytes + parse->located, block->length - parse->located,
             0, &length);
    parse->located += length;
  }
  return block->offset + (int64_t)parse->located;
}

static inline bool is_empty(const struct csv_dialect *dialect, const unsigned char *bytes,
                            size_t length) {
  return !bytes || (length == 0 && dialect->quotes_everything) ||
         (dialect->null_word_count > 0 && csv_is_null_word(dialect, bytes, length));
}

static bool has_unit(const unsigned char *bytes, size_t length, struct bare_field *bare) {
  struct value number;
  return csv_strip_unit(bytes, length, bare) &&
         (csv_number_styles(bare->bytes, bare->length) ||
          csv_number(number_styles, bare->bytes, bare->length, &number) == FIELD_DEBIT);
}

/* Takes a second look at a field that is no number as it stands, and may change its kind. A word
 * in a number's place becomes FIELD_SPECIAL, so that a column of only such words is text. */
static enum csv_doubt examine_text(struct parse *parse, int column, const unsigned char *bytes,
                                   size_t length, enum field_kind *kind) {
  const struct csv_dialect *dialect = parse->dialect;
  const char *name = dialect->names[column];
  bool heading = strlen(name) == length && memcmp(name, bytes, length) == 0;
  if (heading || (!dialect->null_words && csv_is_missing(bytes, length))) {
    *kind = FIELD_SPECIAL;
    return heading ? DOUBT_HEADING : DOUBT_MISSING;
  }
  struct bare_field bare;
  struct value number;
  if (dialect->units != UNITS_KEEP && has_unit(bytes, length, &bare)) {
    parse->evidence[column].units |= bare.unit;
    bytes = bare.bytes;
    length = bare.length;
    *kind = dialect->units == UNITS_DROP ? csv_number(&dialect->style, bytes, length, &number)
                                         : FIELD_REAL;
    if (dialect->units == UNITS_REFUSE)
      return DOUBT_UNIT;
  }
  if (*kind != FIELD_TEXT || dialect->style_given || !csv_number_styles(bytes, length))
    return DOUBT_NONE;
  *kind = FIELD_REAL;
  return DOUBT_STYLE;
}

static void survey_field(struct parse *parse, int column, const unsigned char *bytes,
                         size_t length) {
  struct csv_evidence *evidence = &parse->evidence[column];
  if (evidence->kinds & (FIELD_TEXT | FIELD_CODE) || is_empty(parse->dialect, bytes, length))
    return;
  struct value number;
  enum field_kind kind = csv_number(&parse->dialect->style, bytes, length, &number);
  enum csv_doubt doubt =
      kind == FIELD_TEXT ? examine_text(parse, column, bytes, length, &kind) : DOUBT_NONE;
  doubt = kind == FIELD_DEBIT ? DOUBT_DEBIT : doubt;
  evidence->kinds |= kind;
  if (doubt != DOUBT_NONE && evidence->doubt == DOUBT_NONE) {
    evidence->doubt = doubt;
    evidence->odd_offset = row_offset(parse);
    memcpy(evidence->odd, bytes,
           text_valid_length(bytes,
                             length < sizeof evidence->odd ? length : sizeof evidence->odd - 1));
  }
}

static void refuse_text(struct parse *parse, int column, const unsigned char *bytes,
                        size_t length) {
  struct bare_field bare;
  bool unit = has_unit(bytes, length, &bare);
  const char *cure = "if that means NULL, name it in the option null";
  if (unit && parse->dialect->units != UNITS_DROP)
    cure = "to read the number alone, set the option units to \"drop\"";
  else if (unit || csv_number_styles(bytes, length))
    cure = "set the options decimal and thousands to the marks that the file uses";
  parse->status =
      text_file_fail(parse->block->file, row_offset(parse), parse->error,
                     "the %s column \"%s\" cannot hold '%.*s'; %s", parse->columns[column].declared,
                     parse->columns[column].name,
                     (int)text_valid_length(bytes, length < 60 ? length : 60), bytes, cure);
}

static enum field_kind number_without_unit(const struct csv_dialect *dialect,
                                           const unsigned char *bytes, size_t length,
                                           struct value *number) {
  struct bare_field bare;
  return has_unit(bytes, length, &bare)
             ? csv_number(&dialect->style, bare.bytes, bare.length, number)
             : FIELD_TEXT;
}

/* A column without a type takes each field as inference would take it alone. */
static struct value field_value(struct parse *parse, int column, const unsigned char *bytes,
                                size_t length) {
  enum affinity affinity = parse->columns[column].affinity;
  struct value number = value_null(), text = value_text(bytes, (uint32_t)length);
  if (is_empty(parse->dialect, bytes, length))
    return number;
  if (affinity == AFFINITY_TEXT)
    return text;
  enum field_kind kind = csv_number(&parse->dialect->style, bytes, length, &number);
  if (kind == FIELD_TEXT && parse->dialect->units == UNITS_DROP)
    kind = number_without_unit(parse->dialect, bytes, length, &number);
  if (affinity == AFFINITY_BLOB && kind >= FIELD_SPECIAL)
    return text;
  if (kind == FIELD_TEXT && affinity != AFFINITY_NUMERIC)
    refuse_text(parse, column, bytes, length);
  if (affinity == AFFINITY_REAL && number.type == SQLITE_INTEGER)
    return value_real((double)number.integer);
  return kind == FIELD_TEXT ? text : number;
}

static void take_field(struct parse *parse, int column, const unsigned char *bytes, size_t length) {
  if (parse->evidence) {
    survey_field(parse, column, bytes, length);
    return;
  }
  struct value value = field_value(parse, column, bytes, length);
  if (chunk_builder_add(parse->builders[column], &value) != SQLITE_OK)
    parse->status = error_no_memory(parse->error);
}

static void release_held(struct parse *parse, int count) {
  parse->blank = false;
  for (int i = 0; i < count && i < parse->dialect->column_count; i++)
    take_field(parse, i, parse->was_quoted[i] ? (const unsigned char *)"" : NULL, 0);
}

static bool is_blank(const unsigned char *bytes, size_t length) {
  for (size_t i = 0; i < length; i++)
    if (bytes[i] != ' ' && bytes[i] != '\t')
      return false;
  return true;
}

static bool is_row_of_spaces(struct parse *parse) {
  const struct csv_block *block = parse->block;
  size_t at = (size_t)(row_offset(parse) - block->offset);
  while (at < block->length && is_blank(block->bytes + at, 1))
    at++;
  return at == block->length || block->bytes[at] == '\r' || block->bytes[at] == '\n';
}

static void refuse_width(struct parse *parse, const char *fields) {
  const struct csv_dialect *dialect = parse->dialect;
  parse->status = text_file_fail(
      parse->block->file, row_offset(parse), parse->error,
      "the row has %s fields than the %d expected; quote any field that holds the separator, or "
      "set the option separator, or skip or skip_last for lines above or below the table",
      fields, dialect->column_count);
}

static void on_field(void *bytes, size_t length, void *context) {
  struct parse *parse = context;
  int column = parse->field++ - parse->dialect->first_field;
  bool inside = column >= 0 && column < parse->dialect->column_count;
  if (parse->status != SQLITE_OK)
    return;
  if (parse->blank && length == 0) {
    if (inside)
      parse->was_quoted[column] = bytes != NULL;
    return;
  }
  if (parse->field == 1 && is_blank(bytes, length) && is_row_of_spaces(parse)) {
    parse->was_quoted[0] = false;
    return;
  }
  if (parse->blank)
    release_held(parse, column);
  if (inside)
    take_field(parse, column, bytes, length);
  else if (!is_blank(bytes, length))
    refuse_width(parse, "more");
}

static void on_row(int terminator, void *context) {
  (void)terminator;
  struct parse *parse = context;
  const struct csv_dialect *dialect = parse->dialect;
  if (parse->status != SQLITE_OK)
    return;
  if (parse->blank && parse->field == 1 && dialect->most_fields == 1 && parse->was_quoted[0])
    release_held(parse, 1); /* the only way that one column can have an empty field */
  else if (!parse->blank && parse->field < dialect->first_field + dialect->column_count)
    refuse_width(parse, "fewer");
  else if (!parse->blank && parse->field > dialect->most_fields)
    refuse_width(parse, "more");
  parse->field = 0;
  parse->blank = true;
  parse->row_ends++;
}

static int run_parse(struct parse parse) {
  const struct csv_block *block = parse.block;
  parse.dialect = block->dialect;
  parse.blank = true;
  int status =
      text_file_check(block->file, block->offset, block->bytes, block->length, parse.error);
  if (status != SQLITE_OK)
    return status;
  parse.was_quoted = calloc(block->dialect->column_count, sizeof *parse.was_quoted);
  bool done = parse.was_quoted && csv_split(block->dialect->syntax, block->bytes, block->length,
                                            on_field, on_row, &parse);
  free(parse.was_quoted);
  return done ? parse.status : error_no_memory(parse.error);
}

int csv_block_survey(const struct csv_block *block, struct csv_evidence *evidence,
                     struct error *error) {
  return run_parse((struct parse){block, .error = error, .evidence = evidence});
}

int csv_block_convert(const struct csv_block *block, const struct column_type *columns,
                      struct chunk *chunks, struct error *error) {
  int count = block->dialect->column_count, made = 0;
  struct chunk_builder **builders = calloc(count, sizeof *builders);
  if (!builders)
    return error_no_memory(error);
  while (made < count && (builders[made] = chunk_builder_create()))
    made++;
  int status = made < count ? error_no_memory(error)
                            : run_parse((struct parse){block, .error = error, .columns = columns,
                                                       .builders = builders});
  for (int i = 0; i < made; i++) {
    if (status == SQLITE_OK && chunk_builder_finish(builders[i], &chunks[i]) != SQLITE_OK)
      status = error_no_memory(error);
    chunk_builder_free(builders[i]);
  }
  free((void *)builders);
  return status;
}
