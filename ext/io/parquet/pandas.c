/* The value is JSON:
 *
 *   {"index_columns": ["field", ...] or [{"kind": "range", "name":, "start":, "stop":, "step":}],
 *    "columns": [{"name": null or "name", "field_name": "field"}, ...]}
 *
 * A footer is read without a connection, so SQLite cannot parse it. Nothing here validates it. */
#include "io/parquet/pandas.h"

#include "io/text.h"

#include <errno.h>
#include <stdlib.h>

enum {
  MOST_LEVELS = 64
};

/* What follows the bracket or the brace. */
static struct value inside(struct value json) {
  return json.length > 0 ? value_text(json.bytes + 1, json.length - 1) : json;
}

/* Takes the next item, key or member's value off the front. It is empty after the last. */
static struct value take(struct value *rest) {
  uint32_t start = 0, end = 0, at = 0;
  bool in_string = false;
  for (int depth = 0; at < rest->length; at++) {
    unsigned char byte = rest->bytes[at];
    if (!in_string && byte <= ' ')
      continue;
    if (!in_string && depth == 0 && strchr(",:]}", byte))
      break;
    start = end == 0 ? at : start;
    if (in_string)
      at += byte == '\\' && at + 1 < rest->length;
    else
      depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
    in_string ^= byte == '"';
    end = at + 1;
  }
  struct value taken = value_text(rest->bytes + start, end - start);
  *rest = inside(value_text(rest->bytes + at, rest->length - at));
  return taken;
}

static struct value member(struct value object, const char *quoted_key) {
  struct value rest = inside(object), key;
  while ((key = take(&rest)).length > 0) {
    struct value value = take(&rest);
    if (text_is(key, quoted_key))
      return value;
  }
  return key;
}

static uint32_t code_unit(const char *digits) {
  char copy[5] = {0};
  memcpy(copy, digits, 4);
  return (uint32_t)strtoul(copy, NULL, 16) & 0xffff;
}

static char *put_character(char *at, uint32_t point) {
  int later = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *at++ = (char)(later == 0 ? point : 0xff80 >> later | point >> 6 * later);
  while (later-- > 0)
    *at++ = (char)(0x80 | (point >> 6 * later & 0x3f));
  return at;
}

/* A string's content, or a number as it is written; NULL for null. Escapes only shrink. */
static const char *name_of(struct arena *arena, struct value json) {
  static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
  if (json.length == 0 || text_is(json, "null"))
    return NULL;
  char *name = arena_copy(arena, json.bytes, json.length), *to = name;
  if (*name != '"')
    return name;
  for (const char *at = name + 1, *end = name + json.length - 1; at < end; at++) {
    if (*at != '\\') {
      *to++ = *at;
    } else if (*++at != 'u' || end - at < 5) {
      const char *letter = memchr(letters, *at, sizeof letters - 1);
      *to++ = *(letter ? &controls[letter - letters] : at);
    } else {
      uint32_t point = code_unit(at + 1);
      at += 4;
      if (point >> 10 == 0xd800 >> 10 && end - at > 6) {
        point = 0x10000 + ((point & 0x3ff) << 10 | (code_unit(at + 3) & 0x3ff));
        at += 6;
      }
      to = put_character(to, point);
    }
  }
  *to = 0;
  return name;
}

static bool read_integer(struct arena *arena, struct value json, int64_t *integer) {
  char *text = arena_copy(arena, json.bytes, json.length), *end;
  errno = 0;
  *integer = strtoll(text, &end, 10);
  return end > text && !*end && errno == 0;
}

static uint64_t range_length(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? stop <= start : stop >= start)
    return 0;
  uint64_t distance = (uint64_t)stop - (uint64_t)start;
  return (step > 0 ? (distance - 1) / (uint64_t)step : ~distance / -(uint64_t)step) + 1;
}

static void bound_range(struct arena *arena, const struct parquet_node *leaf,
                        struct parquet_group *group) {
  int64_t *ends = arena_array(arena, 2, sizeof *ends);
  ends[leaf->range_step < 0] = parquet_range_value(leaf, group->first_row);
  ends[leaf->range_step > 0] = parquet_range_value(leaf, group->first_row + group->rows - 1);
  group->extents[group->extent_count++] =
      (struct parquet_extent){.entries = group->rows,
                              .low = {SQLITE_BLOB, sizeof *ends, .bytes = (void *)&ends[0]},
                              .high = {SQLITE_BLOB, sizeof *ends, .bytes = (void *)&ends[1]}};
}

/* A file that holds part of a frame may carry the range of the whole. */
static void add_range(struct parquet_file *file, struct value range) {
  struct arena *arena = &file->arena;
  const char *name = name_of(arena, member(range, "\"name\""));
  int64_t start, stop, step;
  if (!name || !read_integer(arena, member(range, "\"start\""), &start) ||
      !read_integer(arena, member(range, "\"stop\""), &stop) ||
      !read_integer(arena, member(range, "\"step\""), &step) || step == 0 ||
      range_length(start, stop, step) != (uint64_t)file->rows)
    return;
  struct parquet_node *leaf = ARENA_NEW(arena, struct parquet_node);
  *leaf = (struct parquet_node){name,
                                PARQUET_INT64,
                                .first_leaf = file->leaf_count,
                                .leaf_count = 1,
                                .range_start = start,
                                .range_step = step};
  file->leaves[file->leaf_count++] = leaf;
  file->columns[file->field_count].name = name;
  file->fields[file->field_count++] = leaf;
  file->column_count++;
  for (int i = 0; i < file->group_count; i++)
    if (file->groups[i].rows > 0)
      bound_range(arena, leaf, &file->groups[i]);
}

/* NULL if the level has none, and `stored` if the JSON does not say. */
static const char *level_name(struct parquet_file *file, struct value field, const char *stored) {
  struct value rest = inside(member(file->pandas, "\"columns\""));
  for (struct value column; (column = take(&rest)).length > 0;) {
    struct value other = member(column, "\"field_name\"");
    if (other.length == field.length && memcmp(other.bytes, field.bytes, field.length) == 0)
      return name_of(&file->arena, member(column, "\"name\""));
  }
  return stored;
}

static bool holds_integers(const struct parquet_node *field) {
  return parquet_is_flat(field) && (field->type == PARQUET_INT32 || field->type == PARQUET_INT64) &&
         (field->meaning.kind == MEANING_PLAIN || field->meaning.kind == MEANING_UNSIGNED);
}

static void leave_out(struct parquet_file *file, int column) {
  const struct parquet_node *field = file->fields[column];
  for (file->column_count--; column < file->column_count; column++) {
    file->fields[column] = file->fields[column + 1];
    file->columns[column] = file->columns[column + 1];
  }
  file->fields[column] = field;
  file->columns[column].name = field->name;
}

static void name_level(struct parquet_file *file, struct value field, int level, bool is_alone) {
  const char *stored = name_of(&file->arena, field);
  int column = stored ? parquet_field_stored_as(file, stored) : -1;
  if (column < 0)
    return;
  const char *name = level_name(file, field, stored);
  if (name)
    file->columns[column].name = name;
  else if (!is_alone)
    file->columns[column].name = arena_printf(&file->arena, "level_%d", level);
  else if (holds_integers(file->fields[column]) && file->column_count > 1)
    leave_out(file, column);
  else
    file->columns[column].name = "index";
}

void parquet_apply_pandas_index(struct parquet_file *file) {
  if (file->pandas.length == 0)
    return;
  struct value rest = inside(member(file->pandas, "\"index_columns\"")), levels[MOST_LEVELS];
  int count = 0;
  while (count < MOST_LEVELS && (levels[count] = take(&rest)).length > 0)
    count++;
  if (count == 1 && *levels->bytes == '{')
    add_range(file, *levels);
  for (int i = 0; i < count; i++)
    if (*levels[i].bytes == '"')
      name_level(file, levels[i], i, count == 1);
}
