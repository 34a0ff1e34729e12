#include "io/csv/verdict.h"

#include "io/reader.h"
#include "io/text.h"

#include <stdio.h>

enum {
  PROVEN_POINT = 1,
  PROVEN_COMMA = 2
};

static bool fits(const struct csv_column *column, int style) {
  return !(column->evidence->kinds[style] & FIELD_MISFIT);
}

/* Numbers of different units mean nothing without them, so they are text. */
static bool is_text(const struct csv_evidence *evidence) {
  unsigned kinds = evidence->kinds[0];
  int families = !!(kinds & (FIELD_NUMBER | FIELD_SPECIAL | FIELD_DEBIT)) +
                 !!(kinds & FIELD_BOOLEAN) + !!(kinds & FIELD_DATE);
  return kinds & (FIELD_TEXT | FIELD_CODE) || families > 1 ||
         (kinds && !(kinds & (FIELD_NUMBER | FIELD_BOOLEAN | FIELD_DATE))) ||
         (kinds & FIELD_POWER && !(kinds & FIELD_REAL)) || evidence->units & (evidence->units - 1);
}

/* Any type that SQLite does not know, such as STRING, has NUMERIC affinity. */
static bool holds_text(const struct csv_column *column) {
  if (column->type.affinity == AFFINITY_NUMERIC && !column->is_found)
    return column->evidence->kinds[0] & FIELD_TEXT;
  return is_text(column->evidence);
}

/* Whether its fields are to be read as values, and so its doubts count. */
static bool holds_values(const struct csv_column *column) {
  enum affinity affinity = column->type.affinity;
  if (affinity == AFFINITY_TEXT)
    return column->styles->expects_date;
  return affinity > AFFINITY_NUMERIC || !holds_text(column);
}

unsigned csv_proven_marks(const struct csv_column *columns, int count) {
  unsigned marks = 0;
  for (const struct csv_column *column = columns; column < columns + count; column++)
    for (int style = 0; style < 2 && holds_values(column); style++)
      if (fits(column, style) && !fits(column, !style) &&
          column->evidence->kinds[style] & FIELD_MARKED)
        marks |= 1U << style;
  return marks;
}

static void judge_dates(const struct csv_column *column, struct csv_verdict *verdict) {
  static const char *const types[] = {DATE_TYPE, DATE_TYPE " DMY", DATE_TYPE " MDY",
                                      DATE_TYPE " YMD"};
  unsigned kinds = column->evidence->kinds[0];
  enum date_order order = column->order;
  if (order == DATE_UNKNOWN && fits(column, 0) != fits(column, 1))
    order = fits(column, 0) ? DATE_DMY : DATE_MDY;
  verdict->type = types[kinds & FIELD_RESPELLED ? order : DATE_UNKNOWN];
  verdict->style = order == DATE_MDY;
  if (column->order == DATE_UNKNOWN && kinds & FIELD_SHORT_YEAR) {
    verdict->type = types[DATE_UNKNOWN];
    verdict->doubt = DOUBT_CENTURY;
  } else if (!fits(column, verdict->style)) {
    verdict->doubt = DOUBT_ORDER;
  } else if (order == DATE_UNKNOWN && kinds & FIELD_TWOFOLD) {
    verdict->doubt = DOUBT_TWO_DATES;
  }
}

/* 1.234 is a fraction unless another column speaks against that. For 1,234 the other columns and
 * the separator must agree. Between commas, "1,2" may well be a list. */
static enum csv_doubt choose_mark(const struct csv_column *column, unsigned proven, int *style) {
  const unsigned *kinds = column->evidence->kinds;
  unsigned char separator = column->dialect->syntax.separator;
  *style = !fits(column, 0);
  if (!fits(column, *style))
    return DOUBT_MARKS;
  if (*style == 1 && kinds[1] & FIELD_MARKED &&
      (proven & PROVEN_POINT || (separator == ',' && !(kinds[1] & FIELD_GROUPED))))
    return DOUBT_MARKS;
  if (!fits(column, !*style) || !(kinds[0] & FIELD_TWOFOLD))
    return DOUBT_NONE;
  if (kinds[0] & FIELD_MARKED)
    return kinds[1] & FIELD_MARKED || proven & PROVEN_COMMA ? DOUBT_TWO_NUMBERS : DOUBT_NONE;
  *style = separator == ';';
  bool agree =
      separator == ';' ? proven == PROVEN_COMMA : separator == ',' && proven == PROVEN_POINT;
  return agree ? DOUBT_NONE : DOUBT_TWO_NUMBERS;
}

static void judge_numbers(const struct csv_column *column, unsigned proven,
                          struct csv_verdict *verdict) {
  const struct csv_options *options = column->dialect->options;
  bool marks_given = options->decimal || options->thousands;
  bool expected = csv_column_expects_numbers(column);
  verdict->doubt = marks_given ? DOUBT_NONE : choose_mark(column, proven, &verdict->style);
  unsigned kinds = column->evidence->kinds[verdict->style];
  if (kinds & FIELD_UNIT && options->units == UNITS_REFUSE &&
      !(expected && column->type.affinity == AFFINITY_NUMERIC))
    verdict->doubt = DOUBT_UNIT;
  else if (kinds & FIELD_DEBIT && !expected)
    verdict->doubt = DOUBT_DEBIT;
  else if (!verdict->doubt && !marks_given && !expected &&
           (kinds & (FIELD_LIST | FIELD_GROUPED)) == FIELD_LIST)
    verdict->doubt = DOUBT_LIST;
  if (kinds & (FIELD_REAL | FIELD_SPECIAL))
    verdict->type = kinds & FIELD_LARGE ? "NUMERIC" : "REAL";
  else if (kinds)
    verdict->type = "INTEGER";
}

/* A column of only NA gets no type, as the next file may show numbers in it. */
struct csv_verdict csv_judge(const struct csv_column *column, unsigned proven_marks) {
  unsigned kinds = column->evidence->kinds[0];
  struct csv_verdict verdict = {"", .is_text = holds_text(column)};
  enum affinity affinity = column->type.affinity;
  if (holds_values(column) && kinds & FIELD_DATE && affinity <= AFFINITY_NUMERIC)
    judge_dates(column, &verdict);
  else if (holds_values(column) && affinity != AFFINITY_TEXT)
    judge_numbers(column, proven_marks, &verdict);
  if (holds_values(column) && kinds & FIELD_HEADING)
    verdict.doubt = DOUBT_HEADING;
  if (verdict.is_text)
    verdict.type = kinds == FIELD_MISSING ? "" : "TEXT";
  return verdict;
}

/* "is A or B", with the example's value in each style. */
static void name_readings(const struct csv_column *column, char *text, size_t size) {
  const char *example = column->evidence->odd.text;
  struct csv_field field = {(const unsigned char *)example, (uint32_t)strlen(example), false};
  struct reading readings[2];
  struct value values[2];
  char rooms[2][CONVERTED_BYTES];
  for (int style = 0; style < 2; style++) {
    csv_read_field(&column->styles[style], field, &readings[style]);
    values[style] = readings[style].value;
    if (readings[style].kind == FIELD_TEXT || values[style].type == SQLITE_NULL)
      values[style] = value_text("text", 4);
    else if (value_is_number(&values[style]))
      values[style] = text_of_number(&values[style], rooms[style]);
  }
  (void)snprintf(text, size, "may be %.*s or %.*s", (int)values[0].length, values[0].bytes,
                 (int)values[1].length, values[1].bytes);
}

static int refuse_doubt(const struct csv_column *column, const struct text_file *file,
                        struct error *error) {
  static const char decimal[] = "set the option decimal to \".\" or \",\"";
  static const char order[] = "set the option date_format to \"DMY\" or \"MDY\"";
  static const char *const texts[][2] = {
      [DOUBT_TWO_NUMBERS] = {NULL, decimal},
      [DOUBT_MARKS] = {NULL, decimal},
      [DOUBT_LIST] = {"may be one number or a list", "set the option thousands to its mark"},
      [DOUBT_TWO_DATES] = {NULL, order},
      [DOUBT_ORDER] = {"has its day and month in another order than the column's other dates",
                       "correct it, or set the option date_format"},
      [DOUBT_CENTURY] = {"may be a date without its century",
                         "for the years 1969 to 2068 set the option date_format to \"DMY\", "
                         "\"MDY\" or \"YMD\""},
      [DOUBT_DEBIT] = {"may be a negative number or text",
                       "for a negative number make the column INTEGER or REAL"},
      [DOUBT_UNIT] = {"is a number with a unit",
                      "to read the number alone set the option units to \"drop\""},
      [DOUBT_HEADING] = {"repeats the header, as where files were joined",
                         "import those with a glob"}};
  const char *const *text = texts[column->verdict.doubt];
  char readings[2 * DATE_BYTES + 16];
  name_readings(column, readings, sizeof readings);
  return text_file_fail(file, column->evidence->odd.offset, error,
                        "'%s' in column \"%s\" %s; %s, or make the column TEXT in the option types",
                        column->evidence->odd.text, column->type.name, text[0] ? text[0] : readings,
                        text[1]);
}

int csv_verdict_check(const struct csv_column *column, const struct text_file *file,
                      struct error *error) {
  if (column->verdict.doubt != DOUBT_NONE)
    return refuse_doubt(column, file, error);
  const struct csv_example *refused = &column->refused;
  if (!refused->kind)
    return SQLITE_OK;
  struct csv_field field = {(const unsigned char *)refused->text, strlen(refused->text), false};
  const char *cure = column->styles->expects_date ? NUMBER_AMONG_DATES
                     : csv_usual_kind(field) & FIELD_NUMBER
                         ? "set the options decimal, thousands and units to suit the file"
                         : "if that means NULL, name it in the option null";
  return text_file_fail(file, refused->offset, error, "the %s column \"%s\" cannot hold '%s'; %s",
                        column->type.declared, column->type.name, refused->text, cure);
}
