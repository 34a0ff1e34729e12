#include "io/csv/block.h"

#include <stdlib.h>

struct row {
  struct csv_field first;
  int count;
  bool filled, has_quotes;
  bool overflows; /* a field beside the table holds something */
};

/* An odd number of rows keeps the columns' spans from sharing the cache's sets. */
static bool grow(struct csv_block *block, size_t columns) {
  size_t room = 2 * block->row_room + 15;
  struct csv_span *spans = reallocarray(block->spans, room * columns, sizeof *spans);
  if (!spans)
    return false;
  for (size_t i = columns - 1; i > 0; i--)
    memmove(spans + i * room, spans + i * block->row_room, block->rows * sizeof *spans);
  block->spans = spans;
  block->row_room = room;
  return true;
}

static bool is_spaces(struct csv_field field) {
  for (uint32_t i = 0; i < field.length; i++)
    if (field.bytes[i] != ' ' && field.bytes[i] != '\t')
      return false;
  return true;
}

static inline struct csv_span span_of(const unsigned char *bytes, struct csv_field field,
                                      bool takes_integers) {
  int64_t integer;
  if (takes_integers && !field.quoted && csv_short_integer(field.bytes, field.length, &integer))
    return (struct csv_span){(uint32_t)integer, CSV_INTEGER};
  return (struct csv_span){(uint32_t)(field.bytes - bytes), 2 * field.length + field.quoted};
}

/* Most fields are bare and end in a separator, and this loop takes those from a column on with few
 * instructions. Returns the column at which it stops. */
static __attribute__((noinline)) size_t split_bare(struct csv_block *block, size_t column,
                                                   size_t columns, const bool *takes_integers,
                                                   struct csv_cursor *cursor) {
  const unsigned char *bytes = block->bytes, separator = cursor->syntax.separator;
  const unsigned char *at = cursor->at, *window = cursor->window_end - CSV_WINDOW;
  size_t room = block->row_room;
  struct csv_span *span = &block->spans[column * room + block->rows];
  uint64_t signs = cursor->signs;
  for (; signs && column < columns; column++, span += room, signs &= signs - 1) {
    const unsigned char *stop = window + __builtin_ctzll(signs);
    if (*stop != separator)
      break;
    *span = span_of(bytes, (struct csv_field){at, (uint32_t)(stop - at), false},
                    takes_integers[column]);
    at = stop + 1;
  }
  cursor->at = at;
  cursor->signs = signs;
  return column;
}

/* Leaves the fields in the place of the block's next row. */
static struct row split_row(struct csv_block *block, const struct csv_dialect *dialect,
                            const bool *takes_integers, struct csv_cursor *cursor) {
  struct row row = {0};
  size_t columns = (size_t)dialect->column_count;
  for (bool more = true; more; row.count++) {
    size_t column = (size_t)row.count - (size_t)dialect->first_field;
    bool is_inside = cursor->end - cursor->window_end >= CSV_WINDOW; /* so a word can be loaded */
    if (row.filled && is_inside && column < columns) {
      column = split_bare(block, column, columns, takes_integers, cursor);
      row.count = (int)column + dialect->first_field;
    }
    struct csv_field field;
    more = csv_next_field(cursor, &field);
    if (field.quoted)
      field = csv_unquote(dialect->syntax, field, block->bytes + (field.bytes - block->bytes));
    if (row.count == 0)
      row.first = field;
    row.filled |= field.length > 0;
    row.has_quotes |= field.quoted;
    if (column < columns)
      block->spans[column * block->row_room + block->rows] =
          span_of(block->bytes, field, cursor->end - field.bytes >= 8 && takes_integers[column]);
    else
      row.overflows |= !is_spaces(field);
  }
  return row;
}

/* In a table of one column, an empty line is how NULL is written. */
static bool is_blank(const struct csv_dialect *dialect, const struct row *row) {
  if (row->count == 1 && !row->first.quoted && is_spaces(row->first))
    return row->filled || dialect->most_fields > 1;
  return !row->filled && dialect->most_fields > 1 && dialect->quoting != QUOTING_EXACT &&
         !(row->has_quotes && dialect->quoting != QUOTING_ALL);
}

int csv_block_split(struct csv_block *block, const struct text_file *file,
                    const struct csv_dialect *dialect, const bool *takes_integers,
                    struct error *error) {
  int status = text_file_check(file, block->offset, block->bytes, block->length, error);
  struct csv_cursor cursor = {dialect->syntax, block->bytes, block->bytes + block->length,
                              .window_end = block->bytes};
  const char *comment = dialect->options->comment;
  for (block->rows = 0; status == SQLITE_OK && cursor.at < cursor.end;) {
    if (block->rows == block->row_room && !grow(block, (size_t)dialect->column_count))
      return error_no_memory(error);
    int64_t offset = block->offset + (cursor.at - block->bytes);
    struct row row = split_row(block, dialect, takes_integers, &cursor);
    bool is_short = row.count < dialect->first_field + dialect->column_count;
    bool misfits = is_short || row.overflows || row.count > dialect->most_fields;
    bool is_remark = !comment && csv_is_remark(row.first);
    if (is_blank(dialect, &row) || csv_is_comment(dialect->options, row.first) ||
        (is_remark && is_short))
      continue;
    if (is_remark)
      status = text_file_fail(file, offset, error,
                              "the row may be a comment or data; set the option comment to \"#\" "
                              "to leave out such rows, or to \"\" to keep them");
    else if (misfits)
      status = text_file_fail(
          file, offset, error,
          "the row has %s fields than the %d expected; quote any field that holds the separator, "
          "or set the option separator, or skip or skip_last for lines above or below the table",
          is_short ? "fewer" : "more", dialect->column_count);
    block->rows++;
  }
  return status;
}
