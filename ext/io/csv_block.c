/* libcsv cannot be stopped, so after a failure its callbacks do nothing. A row's leading empty
 * fields are held back until a filled one shows that the row is not blank. */
#include "io/csv_block.h"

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

static void survey_field(struct parse *parse, int column, const unsigned char *bytes,
                         size_t length) {
  struct csv_evidence *evidence = &parse->evidence[column];
  if (evidence->kinds & (FIELD_TEXT | FIELD_CODE) || is_empty(parse->dialect, bytes, length))
    return;
  struct value number;
  enum field_kind kind = csv_number(&parse->dialect->style, bytes, length, &number);
  bool other_style =
      kind == FIELD_TEXT && !parse->dialect->style_given && csv_number_styles(bytes, length);
  evidence->kinds |= other_style ? FIELD_REAL : kind;
  if ((other_style || kind == FIELD_DEBIT) && !*evidence->odd) {
    evidence->odd_is_debit = !other_style;
    evidence->odd_offset = row_offset(parse);
    memcpy(evidence->odd, bytes, length < sizeof evidence->odd ? length : sizeof evidence->odd - 1);
  }
}

static void refuse_text(struct parse *parse, int column, const unsigned char *bytes,
                        size_t length) {
  parse->status = text_file_fail(
      parse->block->file, row_offset(parse), parse->error,
      "the %s column \"%s\" cannot hold '%.*s'; %s", parse->columns[column].declared,
      parse->columns[column].name, (int)text_valid_length(bytes, length < 60 ? length : 60), bytes,
      csv_number_styles(bytes, length)
          ? "set the options decimal and thousands to the marks that the file uses"
          : "if that means NULL, name it in the option null");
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
