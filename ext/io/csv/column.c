#include "io/csv/column.h"

#include "io/reader.h"
#include "io/text.h"

#include <ctype.h>

enum {
  INTEGERS_AT_ONCE = 512,
  ROWS_AHEAD = 16 /* a column's fields lie too far apart for the processor to foresee */
};

static bool holds_only_text(const struct csv_column *column) {
  return column->type.affinity == AFFINITY_TEXT && !column->styles->expects_date;
}

void csv_column_declare(struct csv_column *column, const char *name, const char *declared) {
  const struct csv_options *options = column->dialect->options;
  column->type =
      (struct column_type){name, declared, NULL, affinity_of_type(declared ? declared : "")};
  bool is_date = declared && is_date_type(declared);
  column->order = options->date_order;
  if (is_date && column->order == DATE_UNKNOWN)
    column->order = date_order_of(declared + strlen(DATE_TYPE));
  char decimal = options->decimal;
  if (!decimal && options->thousands)
    decimal = *options->thousands == '.' ? ',' : '.';
  for (int i = 0; i < COUNT_OF(column->styles); i++)
    column->styles[i] = (struct field_style){
        decimal ? (struct number_style){decimal, options->thousands} : usual_styles[i].number,
        i == 0 && column->order == DATE_YMD ? DATE_YMD : usual_styles[i].order, is_date,
        .reads_units = options->units != UNITS_KEEP, .reads_missing = !options->null_words};
}

bool csv_column_takes_integers(const struct csv_column *column) {
  const struct csv_options *options = column->dialect->options;
  for (int i = 0; i < options->null_word_count; i++)
    if (options->null_words[i].length > 0 && isdigit(*options->null_words[i].bytes))
      return false;
  return column->type.affinity != AFFINITY_TEXT && column->type.affinity != AFFINITY_REAL;
}

bool csv_column_is_open(const struct csv_column *column) {
  return !holds_only_text(column) && !(column->type.affinity == AFFINITY_BLOB &&
                                       column->evidence->kinds[0] & (FIELD_TEXT | FIELD_CODE));
}

static void keep_example(struct csv_example *example, const struct csv_block *block,
                         struct csv_field field, unsigned kind) {
  size_t length = field.length < sizeof example->text ? field.length : sizeof example->text - 1;
  *example = (struct csv_example){block->offset + (field.bytes - block->bytes), kind, ""};
  memcpy(example->text, field.bytes, text_valid_length(field.bytes, length));
}

/* Returns the field's kind in the style that the verdict has not chosen, and corrects its own. */
static unsigned compare_styles(const struct csv_column *column, struct csv_field field,
                               struct reading *own) {
  struct reading other;
  csv_read_field(&column->styles[!column->verdict.style], field, &other);
  if (own->kind == FIELD_TEXT && other.kind == FIELD_TEXT) {
    bool is_name = csv_field_is(field, column->dialect->names[column->index]);
    return own->kind = is_name ? FIELD_HEADING : FIELD_TEXT;
  }
  if (other.kind == FIELD_TEXT)
    return own->kind | FIELD_MISFIT;
  if (own->kind == FIELD_TEXT) {
    own->kind = other.kind | FIELD_MISFIT;
    own->unit = other.kind & FIELD_UNIT ? other.unit : 0;
    return other.kind;
  }
  unsigned twofold = value_compare(&own->value, &other.value) != 0 ? FIELD_TWOFOLD : 0;
  own->kind |= twofold;
  return other.kind | twofold;
}

/* Its kind is the same in both styles. Writing only news keeps threads off each other's lines of
 * the cache. */
static void note_plain(struct csv_evidence *evidence, unsigned kind) {
  if (kind & ~(evidence->kinds[0] & evidence->kinds[1])) {
    evidence->kinds[0] |= kind;
    evidence->kinds[1] |= kind;
  }
}

/* The other style is only tried while it may still be the column's. */
static void note_unusual(struct csv_column *column, const struct csv_block *block,
                         struct csv_field field, struct reading *reading) {
  struct csv_evidence *evidence = column->evidence;
  unsigned *own = &evidence->kinds[column->verdict.style];
  unsigned *other = &evidence->kinds[!column->verdict.style];
  if (*other & FIELD_MISFIT && !(reading->kind & (~*own | FIELD_TEXT | FIELD_UNIT)))
    return;
  bool had_fit = !(*own & *other & FIELD_MISFIT);
  unsigned other_kind = reading->kind;
  if (reading->kind == FIELD_TEXT || !(*other & FIELD_MISFIT))
    other_kind = compare_styles(column, field, reading);
  *own |= reading->kind;
  *other |= other_kind;
  evidence->units |= reading->kind & FIELD_UNIT ? reading->unit : 0;
  unsigned spelling = (reading->kind | other_kind) & FIELD_SPELLING;
  if (column->dialect->options->units == UNITS_DROP)
    spelling &= ~FIELD_UNIT;
  if (column->order != DATE_UNKNOWN && spelling & FIELD_RESPELLED)
    spelling = (column->verdict.style == (column->order == DATE_MDY) ? reading->kind : other_kind) &
               FIELD_MISFIT;
  bool is_odder =
      spelling > evidence->odd.kind && (spelling ^ evidence->odd.kind) > evidence->odd.kind;
  if (is_odder || (had_fit && *own & *other & FIELD_MISFIT))
    keep_example(&evidence->odd, block, field, spelling);
}

/* Whether a field is a number even among text. */
static bool is_number_alone(unsigned kind) {
  unsigned grouped = kind & FIELD_TWOFOLD ? 0 : FIELD_GROUPED;
  return !(kind &
           ~(FIELD_INTEGER | FIELD_LARGE | FIELD_REAL | FIELD_MARKED | FIELD_TWOFOLD | grouped));
}

/* What a column of that type stores for a field. */
static struct value value_of(struct csv_column *column, const struct csv_block *block,
                             struct csv_field field, const struct reading *reading) {
  enum affinity affinity = column->type.affinity;
  unsigned kind = reading->kind;
  bool is_value = !(kind & (FIELD_TEXT | FIELD_MISFIT | FIELD_HEADING)) &&
                  (!(kind & FIELD_UNIT) || column->dialect->options->units == UNITS_DROP);
  bool is_refused = affinity > AFFINITY_NUMERIC
                        ? !is_value || kind & FIELD_DATE
                        : column->styles->expects_date && kind & (FIELD_NUMBER | FIELD_CODE);
  if (is_refused && !column->refused.kind)
    keep_example(&column->refused, block, field, kind);
  if (affinity == AFFINITY_TEXT)
    is_value &= kind == FIELD_BLANK || (kind & (FIELD_DATE | FIELD_MISSING) && field.length > 0);
  else if (affinity <= AFFINITY_NUMERIC && column->verdict.is_text)
    is_value &= is_number_alone(kind);
  if (!is_value)
    return value_text(field.bytes, field.length);
  bool is_whole = affinity == AFFINITY_REAL && reading->value.type == SQLITE_INTEGER;
  return is_whole ? value_real((double)reading->value.integer) : reading->value;
}

/* Reads and notes a field that is not NULL. */
static void read_field(struct csv_column *column, const struct csv_block *block,
                       struct csv_field field, struct reading *reading) {
  reading->kind = FIELD_TEXT;
  bool is_marked =
      csv_is_marked_text(column->dialect, field) && !csv_column_expects_numbers(column);
  if (!is_marked)
    csv_read_field(&column->styles[column->verdict.style], field, reading);
  if (is_marked || !(reading->kind & (FIELD_SPELLING | FIELD_TEXT | FIELD_CODE)))
    note_plain(column->evidence, reading->kind);
  else
    note_unusual(column, block, field, reading);
}

/* Takes the integers that follow one another from a row on, and moves to the last of them. */
static int read_integers(const struct csv_span *spans, uint32_t *row, uint32_t rows,
                         struct chunk_builder *builder) {
  int64_t integers[INTEGERS_AT_ONCE];
  uint32_t count = 0;
  for (uint32_t at = *row; at < rows && count < INTEGERS_AT_ONCE && spans[at].extent == CSV_INTEGER;
       at++)
    integers[count++] = spans[at].start;
  *row += count - 1;
  return builder ? chunk_builder_add_integers(builder, integers, count) : SQLITE_OK;
}

static int read_block(struct csv_column *column, const struct csv_block *block,
                      struct chunk_builder *builder) {
  const struct csv_span *spans = csv_block_spans(block, column->index);
  bool only_text = holds_only_text(column);
  int status = SQLITE_OK;
  for (uint32_t row = 0; row < block->rows && status == SQLITE_OK; row++) {
    if (spans[row].extent == CSV_INTEGER) {
      note_plain(column->evidence, FIELD_INTEGER);
      status = read_integers(spans, &row, block->rows, builder);
      continue;
    }
    if (row + ROWS_AHEAD < block->rows && spans[row + ROWS_AHEAD].extent != CSV_INTEGER)
      __builtin_prefetch(block->bytes + spans[row + ROWS_AHEAD].start);
    struct csv_field field = {block->bytes + spans[row].start, spans[row].extent / 2,
                              spans[row].extent % 2};
    struct value value = value_text(field.bytes, field.length);
    struct reading reading; /* which the value may point into */
    if (csv_is_null(column->dialect, field)) {
      value = value_null();
    } else if (!only_text) {
      read_field(column, block, field, &reading);
      value = builder ? value_of(column, block, field, &reading) : value;
    }
    if (builder)
      status = chunk_builder_add(builder, &value);
    else if (!csv_column_is_open(column))
      break;
  }
  return status;
}

int csv_column_read(struct csv_column *column, const struct csv_block *blocks, int count,
                    struct chunk *chunk) {
  struct chunk_builder *builder = chunk ? chunk_builder_create() : NULL;
  int status = chunk && !builder ? SQLITE_NOMEM : SQLITE_OK;
  for (int i = 0; i < count && status == SQLITE_OK && (chunk || csv_column_is_open(column)); i++)
    status = read_block(column, &blocks[i], builder);
  if (chunk && status == SQLITE_OK)
    status = chunk_builder_finish(builder, chunk);
  chunk_builder_free(builder);
  return status;
}
