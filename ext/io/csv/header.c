/* The first row is the header, unless it looks like a title and a later row proves to be one: by
 * its words above numbers or dates, or by a blank row or comments before it. */
#include "io/csv/header.h"

#include <stdlib.h>

enum {
  TITLE_ROWS_LIMIT = 100,
  ROWS_COMPARED = 50,
  FIELD_VALUE = FIELD_NUMBER | FIELD_DATE | FIELD_BOOLEAN
};

struct search {
  const struct csv_sample *sample;
  const struct csv_dialect *dialect;
};

/* FIELD_BLANK for any way to write NULL. */
static unsigned kind_at(const struct search *search, int row, int field) {
  const struct sample_row *found = &search->sample->rows[row];
  if (field >= found->count || csv_is_null(search->dialect, found->fields[field]))
    return FIELD_BLANK;
  if (csv_is_marked_text(search->dialect, found->fields[field]))
    return FIELD_TEXT;
  unsigned kind = csv_usual_kind(found->fields[field]);
  return kind & (FIELD_MISSING | FIELD_SPECIAL) ? FIELD_BLANK : kind;
}

/* 0 unless the field is one. */
static int year_at(const struct search *search, int row, int field) {
  struct value year = value_null();
  if (kind_at(search, row, field) == FIELD_INTEGER) {
    struct csv_field text = search->sample->rows[row].fields[field];
    csv_plain_number('.', text.bytes, text.length, &year);
  }
  return year.type == SQLITE_INTEGER && year.integer >= 1800 && year.integer <= 2100
             ? (int)year.integer
             : 0;
}

/* The fields of a column under some row. */
struct tally {
  int numbers, fractions, years, values, words;
};

static struct tally tally_below(const struct search *search, int row, int field) {
  struct tally tally = {0};
  for (int i = row + 1; i < search->sample->count && i <= row + ROWS_COMPARED; i++) {
    unsigned kind = kind_at(search, i, field);
    tally.numbers += (kind & FIELD_NUMBER) != 0;
    tally.fractions += (kind & FIELD_MARKED) != 0;
    tally.years += year_at(search, i, field) != 0;
    tally.values += (kind & FIELD_VALUE) != 0;
    tally.words += kind == FIELD_TEXT;
  }
  return tally;
}

/* Whether a row has a word above a column of values, or a date above one of numbers. With
 * `least_values`, the column must have that many and nothing else. */
static bool names_values(const struct search *search, int row, int least_values) {
  for (int field = 0; field < search->sample->rows[row].count; field++) {
    unsigned kind = kind_at(search, row, field);
    if (!(kind & (FIELD_TEXT | FIELD_DATE)))
      continue;
    struct tally below = tally_below(search, row, field);
    int values = kind == FIELD_TEXT ? below.values : below.numbers;
    if (least_values ? values >= least_values && below.words == 0 : values > below.words)
      return true;
  }
  return false;
}

/* Beside a word and above other values, years are names: several in order, or one above fractions.
 */
static bool has_only_years(const struct search *search, int index) {
  const struct sample_row *row = &search->sample->rows[index];
  int count = 0, rising = 0, last = 0, previous = 0;
  for (int field = 0; field < row->count; field++) {
    int year = year_at(search, index, field);
    if (year == 0 && kind_at(search, index, field) & FIELD_VALUE)
      return false;
    if (year == 0)
      continue;
    rising += count++ == 0 ? 0 : (year > previous) - (year < previous);
    previous = year;
    last = field;
  }
  struct tally below = tally_below(search, index, last);
  if (count == row->filled || (below.years > 0 && below.years == below.values))
    return false;
  return count == 1 ? below.fractions * 2 > below.values : abs(rising) == count - 1;
}

static bool has_values(const struct search *search, int row) {
  for (int field = 0; field < search->sample->rows[row].count; field++)
    if (kind_at(search, row, field) & FIELD_VALUE)
      return true;
  return false;
}

static bool is_like_data(const struct search *search, int row) {
  return has_values(search, row) && !has_only_years(search, row);
}

/* Blank rows mean nothing in a file that has them everywhere. */
static bool follows_gap(const struct csv_sample *sample, int row) {
  return row + 1 < sample->count && sample->rows[row].after_gap && !sample->rows[row + 1].after_gap;
}

static bool spans_table(const struct csv_sample *sample, const struct sample_row *row) {
  return row->count >= sample->reach && row->reach <= sample->usual;
}

static bool is_full(const struct csv_sample *sample, const struct sample_row *row) {
  return row->filled >= sample->reach - sample->first;
}

/* One cell at the left, or a sentence: its commas have spaces after them, unlike the last row's. */
static bool is_like_title(const struct csv_sample *sample, const struct sample_row *row) {
  return (row->filled == 1 && row->first <= sample->first && !is_full(sample, row)) ||
         (row->is_prose && !sample->rows[sample->count - 1].spaced && !row[1].spaced);
}

static int pass_titles(const struct search *search) {
  const struct csv_sample *sample = search->sample;
  int header = 0;
  bool comments = true, needs_gap = false, needs_values = false;
  for (int i = 0; i + 1 < sample->count && i < TITLE_ROWS_LIMIT; i++) {
    const struct sample_row *row = &sample->rows[i], *next = row + 1;
    bool spans = spans_table(sample, row), gap = follows_gap(sample, i + 1);
    bool marked = !spans || is_like_title(sample, row);
    comments &= marked && *row->fields[0].bytes == '#' && !row->fields[0].quoted;
    if (!marked && !csv_is_remark(row->fields[0])) {
      if (is_full(sample, row) && !gap)
        break;
      needs_gap = true;
    }
    needs_values |= !marked && (is_full(sample, row) ||
                                !(has_values(search, i) || csv_is_remark(row->fields[0])));
    if (!spans_table(sample, next) || (needs_gap && !gap) || is_like_data(search, i + 1) ||
        (is_like_title(sample, row) && spans && next->filled < row->filled))
      continue;
    if (has_values(search, i + 1) || names_values(search, i + 1, 0) ||
        (!needs_values && (comments || gap))) {
      header = i + 1;
      needs_gap = false;
    }
  }
  return header;
}

static bool are_equal(struct csv_field a, struct csv_field b) {
  return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

/* Whether the next row fills a cell that this one leaves empty or repeats from its left, as a
 * padded title or a heading over several columns does. */
static bool leaves_names_open(const struct search *search, int index) {
  const struct sample_row *row = &search->sample->rows[index], *next = row + 1;
  for (int i = 0; i < row->count && i < next->count; i++) {
    struct csv_field name = row->fields[i];
    bool is_open = name.length == 0 || (i > 0 && are_equal(name, row->fields[i - 1]));
    if (is_open && kind_at(search, index + 1, i) != FIELD_BLANK)
      return true;
  }
  return false;
}

/* Whether one of a row's words comes again in its column, as a name would not. */
static bool recurs_below(const struct search *search, int index) {
  const struct csv_sample *sample = search->sample;
  const struct sample_row *row = &sample->rows[index];
  for (int i = 0; i < row->count; i++) {
    if (kind_at(search, index, i) != FIELD_TEXT)
      continue;
    for (const struct sample_row *later = row + 1; later < sample->rows + sample->count; later++)
      if (i < later->count && are_equal(row->fields[i], later->fields[i]))
        return true;
  }
  return false;
}

/* For a row above one of words. */
static bool may_stand_above_header(const struct search *search, int index) {
  const struct csv_sample *sample = search->sample;
  bool stands_apart = is_like_title(sample, &sample->rows[index]) ||
                      (sample->usual > 1 && follows_gap(sample, index + 1));
  return (leaves_names_open(search, index) || (stands_apart && !names_values(search, index, 0))) &&
         !recurs_below(search, index + 1);
}

static struct csv_header in_doubt(int row, const char *doubt) {
  return (struct csv_header){.doubt = doubt, .doubtful_row = row};
}

struct csv_header csv_find_header(const struct csv_sample *sample,
                                  const struct csv_dialect *dialect) {
  const struct search search = {sample, dialect};
  const struct csv_options *options = dialect->options;
  if (options->header == 0 || dialect->quoting == QUOTING_EXACT)
    return options->header == 0 ? (struct csv_header){-1, .data = 0}
                                : (struct csv_header){0, .data = 1};
  int names = options->skip < 0 ? pass_titles(&search) : 0, next = names + 1;
  if (options->header < 0 && is_like_data(&search, names) && !names_values(&search, names, 0))
    return in_doubt(names, "this row has numbers or dates where the columns' names should be; set "
                           "the option header to false if it is data and to true if it is not, or "
                           "the option skip if it is a title");
  if (next >= sample->count || is_like_data(&search, next))
    return (struct csv_header){names, .data = next};
  if (options->units != UNITS_KEEP && names_values(&search, next, 2))
    return options->units == UNITS_DROP
               ? (struct csv_header){names, .data = next + 1}
               : in_doubt(next, "this row has words above numbers, as a second header or a row of "
                                "units has; set the option skip if it has the names, or the option "
                                "units to \"drop\" to leave it out or to \"keep\" if it is data");
  if (options->header < 0 && options->skip < 0 && may_stand_above_header(&search, names))
    return in_doubt(names,
                    "this row may be the header or a title, or the first of two header rows; "
                    "set the option header to true if the data starts below it, or the "
                    "option skip to the number of lines above the names");
  return (struct csv_header){names, .data = next};
}
