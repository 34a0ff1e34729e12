#include "io/csv/sample.h"

enum {
  FIELDS_LIMIT = 1 << 17 /* of a sample, and so of a row: far above SQLite's limit on columns */
};

static struct sample_row split_row(struct arena *arena, struct csv_syntax syntax,
                                   const unsigned char *bytes, size_t length) {
  struct sample_row row = {0};
  struct csv_cursor cursor = {syntax, bytes, bytes + length, .window_end = bytes};
  unsigned char *room = arena_array(arena, length + 1, 1);
  int later = 0, spaced = 0, spaced_after = 0;
  for (bool more = true; more && row.count < FIELDS_LIMIT;) {
    struct csv_field field;
    const unsigned char *start = cursor.at;
    more = csv_next_field(&cursor, &field);
    if (row.count > 0 && field.length > 0) {
      later++;
      spaced_after += *start == ' ';
      spaced += *start == ' ' || (start - bytes >= 2 && start[-2] == ' ');
    }
    field = csv_unquote(syntax, field, room);
    room += field.length + 1;
    ARENA_PUSH(arena, row.fields, row.count, field);
    if (field.length > 0) {
      row.first = row.filled++ == 0 ? row.count - 1 : row.first;
      row.reach = row.count;
    }
  }
  row.spaced = later > 0 && spaced == later;
  row.is_prose = later > 0 && spaced_after == later;
  return row;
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

struct csv_sample csv_sample_take(struct arena *arena, const struct csv_options *options,
                                  struct csv_syntax syntax, struct csv_text text, int most_rows) {
  struct csv_sample sample = {0};
  bool gap = false;
  size_t fields = 0;
  for (size_t at = 0, length = 0;
       at < text.length && sample.count < most_rows && fields < FIELDS_LIMIT; at += length) {
    enum csv_stop stop = csv_scan(syntax, text.bytes + at, text.length - at, 0, &length);
    if (stop != CSV_ROW_END && (stop != CSV_TEXT_END || !text.whole))
      break;
    struct sample_row row = split_row(arena, syntax, text.bytes + at, length);
    fields += (size_t)row.count + 1;
    row.start = at;
    row.end = at + length;
    row.after_gap = gap;
    gap = row.filled == 0;
    sample.has_gap |= gap;
    if (!gap && !csv_is_comment(options, row.fields[0]))
      ARENA_PUSH(arena, sample.rows, sample.count, row);
  }
  measure_shape(&sample);
  return sample;
}
