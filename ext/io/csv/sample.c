#include "io/csv/sample.h"

#include "io/csv/number.h"

#include <string.h>

enum {
  TITLE_ROWS_LIMIT = 100,
  FIELDS_LIMIT = 1 << 17 /* of a sample, and so of a row: far above SQLite's limit on columns */
};

struct splitting {
  struct sample_row row;
  unsigned char *room; /* for the fields' text */
};

/* libcsv calls this, so it allocates nothing: the row already has room for all that it can hold. */
static void add_field(void *bytes, size_t length, void *context) {
  struct splitting *splitting = context;
  struct sample_row *row = &splitting->row;
  if (row->count == FIELDS_LIMIT)
    return;
  row->fields[row->count++] = value_text(splitting->room, (uint32_t)length);
  if (length > 0) {
    memcpy(splitting->room, bytes, length);
    row->first = row->filled++ == 0 ? row->count - 1 : row->first;
    row->reach = row->count;
  }
  splitting->room += length + 1;
}

static struct sample_row split_row(struct arena *arena, struct csv_syntax syntax,
                                   const unsigned char *bytes, size_t length) {
  size_t most = 1;
  for (size_t i = 0; i < length && most < FIELDS_LIMIT; i++)
    most += bytes[i] == syntax.separator;
  struct splitting splitting = {.row.fields = arena_array(arena, most, sizeof(struct value)),
                                .room = arena_array(arena, length + 1, 1)};
  if (!csv_split(syntax, bytes, length, add_field, NULL, &splitting))
    arena_check(arena, error_no_memory(arena->error));
  return splitting.row;
}

static void measure_shape(struct csv_sample *sample) {
  int best = 0, later = sample->count / 2;
  for (int i = later; i < sample->count; i++) {
    int alike = 0;
    for (int j = 0; j < sample->count; j++)
      alike += sample->rows[j].count == sample->rows[i].count;
    if (alike > best) {
      best = alike;
      sample->usual = sample->rows[i].count;
    }
  }
  sample->first = sample->usual;
  for (int i = later; i < sample->count; i++) {
    const struct sample_row *row = &sample->rows[i];
    if (row->count == sample->usual) {
      sample->first = row->first < sample->first ? row->first : sample->first;
      sample->reach = row->reach > sample->reach ? row->reach : sample->reach;
    }
  }
}

struct csv_sample csv_sample_take(struct arena *arena, struct csv_syntax syntax,
                                  struct csv_text text, int most_rows) {
  struct csv_sample sample = {0};
  bool gap = false;
  size_t fields = 0;
  for (size_t at = 0, length = 0;
       at < text.length && sample.count < most_rows && fields < FIELDS_LIMIT; at += length) {
    enum csv_stop stop = csv_scan(syntax, text.bytes + at, text.length - at, 0, &length);
    if (stop != CSV_ROW_END && (stop != CSV_TEXT_END || !text.whole))
      break;
    length += at + length < text.length && memcmp(text.bytes + at + length - 1, "\r\n", 2) == 0;
    struct sample_row row = split_row(arena, syntax, text.bytes + at, length);
    fields += (size_t)row.count + 1;
    row.start = at;
    row.end = at + length;
    row.after_gap = gap;
    gap = row.filled == 0;
    if (!gap)
      ARENA_PUSH(arena, sample.rows, sample.count, row);
  }
  measure_shape(&sample);
  return sample;
}

static bool is_filled(const struct sample_row *row, int field) {
  return field < row->count && row->fields[field].length > 0;
}

static bool is_number(const struct sample_row *row, int field) {
  return is_filled(row, field) &&
         csv_number_styles(row->fields[field].bytes, row->fields[field].length) != 0;
}

/* Whether a row has a word above a column that is mostly numbers. */
static bool names_numbers(const struct csv_sample *sample, int index) {
  const struct sample_row *row = &sample->rows[index];
  for (int field = 0; field < row->count; field++) {
    int lead = 0;
    for (int i = index + 1; i < sample->count && is_filled(row, field); i++)
      lead += is_number(&sample->rows[i], field) ? 1 : -(int)is_filled(&sample->rows[i], field);
    if (lead > 0 && !is_number(row, field))
      return true;
  }
  return false;
}

/* Years in order, beside a word, are names too. */
static bool has_numbers(const struct sample_row *row) {
  int numbers = 0;
  int64_t previous = 1899;
  bool years = true;
  for (int i = 0; i < row->count; i++) {
    struct value year = value_null();
    if (!is_number(row, i))
      continue;
    numbers++;
    csv_number(number_styles, row->fields[i].bytes, row->fields[i].length, &year);
    years &= year.type == SQLITE_INTEGER && year.integer > previous && year.integer <= 2100;
    previous = year.integer;
  }
  return numbers > 0 && !(years && numbers >= 2 && numbers < row->filled);
}

bool csv_sample_is_data(const struct csv_sample *sample, int row) {
  return has_numbers(&sample->rows[row]) && !names_numbers(sample, row);
}

/* Unnamed columns on the left are how pandas and R write a row's labels. */
static bool spans_table(const struct csv_sample *sample, const struct sample_row *row) {
  if (row->count < sample->reach || row->reach > sample->usual)
    return false;
  return row->filled * 2 > sample->reach - sample->first ||
         (row->first > sample->first && row->first + row->filled == sample->reach);
}

static bool is_comment(const struct sample_row *row) {
  return strncmp((const char *)row->fields[0].bytes, "# ", 2) == 0;
}

/* A title or a note that happens to be as wide as the table. */
static bool yields_to_next(const struct csv_sample *sample, int index) {
  const struct sample_row *row = &sample->rows[index], *next = row + 1;
  if (index + 2 >= sample->count || has_numbers(next) || !names_numbers(sample, index + 1))
    return false;
  return (row->filled < next->filled && is_filled(row, sample->first)) ||
         (next->after_gap && has_numbers(row)) || is_comment(row);
}

/* Rows above the table are only passed over when something besides their width marks them out. */
int csv_sample_header(const struct csv_sample *sample) {
  bool marked = true;
  for (int i = 0; i < sample->count && i <= TITLE_ROWS_LIMIT; i++) {
    const struct sample_row *row = &sample->rows[i];
    if (spans_table(sample, row) && !yields_to_next(sample, i))
      return !has_numbers(row) && (marked || row->after_gap || names_numbers(sample, i)) ? i : 0;
    marked &= row->count == sample->usual || *row->fields[0].bytes == '#';
  }
  return 0;
}
