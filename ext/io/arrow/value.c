#include "io/arrow/value.h"

#include "io/json_text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
  MILLISECONDS_A_DAY = 86400000,
  VIEW_BYTES = 16,
  VIEW_INLINE_BYTES = 12
};

/* A value's type, its array, and its position there with the offset included. */
struct place {
  const struct arrow_type *type; /* NULL for a null value */
  const struct ArrowArray *array;
  int64_t position;
};

static struct value malformed(struct arrow_scratch *scratch) {
  scratch->malformed = true;
  return value_null();
}

static struct value blob_of(const void *bytes, int64_t length) {
  return (struct value){.type = SQLITE_BLOB, .length = (uint32_t)length, .bytes = bytes};
}

static struct value blob_at(const void *buffer, int64_t start, int64_t length,
                            struct arrow_scratch *scratch) {
  if (start < 0 || length < 0 || length > INT32_MAX || (!buffer && length > 0))
    return malformed(scratch);
  return blob_of(length > 0 ? (const char *)buffer + start : "", length);
}

static struct value offset_blob(const struct ArrowArray *array, int64_t position, int width,
                                struct arrow_scratch *scratch) {
  const void *offsets = array->buffers[1];
  int64_t start = width == 4 ? arrow_integer(offsets, position, 4, true)
                             : arrow_integer(offsets, position, 8, true);
  int64_t end = width == 4 ? arrow_integer(offsets, position + 1, 4, true)
                           : arrow_integer(offsets, position + 1, 8, true);
  return blob_at(array->buffers[2], start, start < 0 || end < 0 ? -1 : end - start, scratch);
}

/* A view is a length, then either the bytes or a prefix, a buffer's number and an offset. The last
 * buffer holds the lengths of those before it. */
static struct value view_blob(const struct ArrowArray *array, int64_t position,
                              struct arrow_scratch *scratch) {
  const char *view = (const char *)array->buffers[1] + position * VIEW_BYTES;
  int64_t length = arrow_integer(view, 0, 4, true);
  if (length <= VIEW_INLINE_BYTES)
    return blob_at(view, 4, length, scratch);
  int64_t buffer = arrow_integer(view, 2, 4, false), start = arrow_integer(view, 3, 4, false);
  const void *lengths = array->buffers[array->n_buffers - 1];
  if (buffer >= array->n_buffers - 3 || !lengths ||
      start + length > arrow_integer(lengths, buffer, 8, true))
    return malformed(scratch);
  return blob_at(array->buffers[2 + buffer], start, length, scratch);
}

static struct value wide_decimal(const unsigned char *bytes, int width,
                                 struct arrow_scratch *scratch) {
  int64_t low = arrow_integer(bytes, 0, 8, true);
  bool fits = true;
  for (int i = 1; i < width / 8; i++)
    fits &= arrow_integer(bytes, i, 8, true) == low >> 63;
  if (fits)
    return value_integer(low);
  for (int i = 0; i < width; i++)
    scratch->stored[i] = bytes[width - 1 - i];
  return blob_of(scratch->stored, width);
}

/* The same ISO 8601 text as for Parquet's intervals, but each field may be negative. */
static struct value interval(const unsigned char *bytes, int width, struct arrow_scratch *scratch) {
  int64_t months = width == 8 ? 0 : arrow_integer(bytes, 0, 4, true);
  int64_t days = width == 4 ? 0 : arrow_integer(bytes, width == 16, 4, true);
  int64_t nanoseconds = width == 16 ? arrow_integer(bytes, 1, 8, true) : 0;
  if (width == 8)
    nanoseconds = arrow_integer(bytes, 1, 4, true) * 1000000;
  int scale = 9;
  for (; scale > 0 && nanoseconds % 1000 == 0; scale -= 3)
    nanoseconds /= 1000;
  int digits = (int)convert_decimal_text(value_integer(nanoseconds), scale, scratch->converted);
  int length =
      snprintf((char *)scratch->stored, sizeof scratch->stored, "P%" PRId64 "M%" PRId64 "DT%.*sS",
               months, days, digits, scratch->converted);
  return blob_of(scratch->stored, length);
}

static struct value real_at(const unsigned char *bytes, int width) {
  float narrow = 0;
  double wide = 0;
  if (width == 4)
    memcpy(&narrow, bytes, sizeof narrow);
  else
    memcpy(&wide, bytes, sizeof wide);
  return value_real(width == 4 ? narrow : wide);
}

struct value arrow_stored(const struct arrow_type *type, const struct ArrowArray *array,
                          int64_t position, struct arrow_scratch *scratch) {
  const unsigned char *data = array->buffers[1];
  int width = type->width;
  switch (type->layout) {
  case ARROW_BOOLEAN:
    return value_integer(data[position / 8] >> position % 8 & 1);
  case ARROW_REAL:
    return real_at(data + position * width, width);
  case ARROW_MILLISECONDS: {
    int64_t count = arrow_integer(data, position, 8, true);
    return value_integer(count / MILLISECONDS_A_DAY - (count % MILLISECONDS_A_DAY < 0));
  }
  case ARROW_WIDE_DECIMAL:
    return wide_decimal(data + position * width, width, scratch);
  case ARROW_INTERVAL:
    return interval(data + position * width, width, scratch);
  case ARROW_FIXED:
    return blob_at(data, position * width, width, scratch);
  case ARROW_BYTES:
    return offset_blob(array, position, width, scratch);
  case ARROW_VIEW:
    return view_blob(array, position, scratch);
  default:
    return value_integer(arrow_integer(data, position, width, type->layout == ARROW_SIGNED));
  }
}

/* The first run that ends after the position. */
static int64_t find_run(const struct arrow_type *type, const struct ArrowArray *ends,
                        int64_t position) {
  int64_t low = 0, high = ends->length;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (arrow_integer(ends->buffers[1], ends->offset + middle, type->width, true) > position)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

/* Follows dictionaries, runs and unions to where a row's value lies. */
static struct place locate(const struct arrow_type *type, const struct ArrowArray *array,
                           int64_t row, struct arrow_scratch *scratch) {
  if (row < 0 || row >= array->length) {
    scratch->malformed = true;
    return (struct place){0};
  }
  int64_t position = array->offset + row;
  if (type->layout == ARROW_RUNS)
    return locate(&type->children[1], array->children[1],
                  find_run(type->children, array->children[0], position), scratch);
  if (type->child_of_code) {
    int64_t code = arrow_integer(array->buffers[0], position, 1, false);
    int child = code < ARROW_UNION_CODES ? type->child_of_code[code] - 1 : -1;
    if (child < 0)
      return locate(type, array, -1, scratch);
    if (type->layout == ARROW_DENSE_UNION)
      position = arrow_integer(array->buffers[1], position, 4, true);
    return locate(&type->children[child], array->children[child], position, scratch);
  }
  if (type->layout == ARROW_NULL || !arrow_is_valid(array, position))
    return (struct place){0};
  if (type->dictionary)
    return locate(type->dictionary, array->dictionary,
                  arrow_stored(type, array, position, scratch).integer, scratch);
  return (struct place){type, array, position};
}

static struct place child_of(struct place parent, int child, int64_t row,
                             struct arrow_scratch *scratch) {
  return locate(&parent.type->children[child], parent.array->children[child], row, scratch);
}

static void append_json(struct place place, struct arrow_scratch *scratch);

static void append_struct(struct place place, struct arrow_scratch *scratch) {
  buffer_append_text(&scratch->json, "{");
  for (int i = 0; i < place.type->child_count; i++) {
    const char *name = place.type->children[i].name;
    buffer_append_text(&scratch->json, i > 0 ? "," : "");
    json_append_string(&scratch->json, name, strlen(name));
    buffer_append_text(&scratch->json, ":");
    append_json(child_of(place, i, place.position, scratch), scratch);
  }
  buffer_append_text(&scratch->json, "}");
}

static void append_entry(struct place entry, struct arrow_scratch *scratch) {
  if (!entry.type) {
    scratch->malformed = true;
    return;
  }
  size_t start = scratch->json.length;
  append_json(child_of(entry, 0, entry.position, scratch), scratch);
  json_make_key(&scratch->json, start);
  buffer_append_text(&scratch->json, ":");
  append_json(child_of(entry, 1, entry.position, scratch), scratch);
}

static void item_range(struct place list, int64_t *first, int64_t *end) {
  const void *const *buffers = list.array->buffers;
  int width = list.type->width;
  if (list.type->layout == ARROW_FIXED_LIST) {
    *first = (int64_t)((uint64_t)list.position * width);
    *end = (int64_t)((uint64_t)*first + width);
    return;
  }
  *first = arrow_integer(buffers[1], list.position, width, true);
  if (list.type->layout == ARROW_LIST_VIEW)
    *end = (int64_t)((uint64_t)*first + arrow_integer(buffers[2], list.position, width, true));
  else
    *end = arrow_integer(buffers[1], list.position + 1, width, true);
}

static void append_list(struct place place, struct arrow_scratch *scratch) {
  bool map = place.type->layout == ARROW_MAP;
  int64_t first, end;
  item_range(place, &first, &end);
  scratch->malformed |= end < first;
  buffer_append_text(&scratch->json, map ? "{" : "[");
  for (int64_t i = first; i < end && !scratch->malformed && !scratch->json.failed; i++) {
    buffer_append_text(&scratch->json, i > first ? "," : "");
    (map ? append_entry : append_json)(child_of(place, 0, i, scratch), scratch);
    scratch->malformed |= scratch->json.length > INT32_MAX;
  }
  buffer_append_text(&scratch->json, map ? "}" : "]");
}

static void append_json(struct place place, struct arrow_scratch *scratch) {
  if (!place.type) {
    buffer_append_text(&scratch->json, "null");
  } else if (place.type->layout == ARROW_STRUCT) {
    append_struct(place, scratch);
  } else if (place.type->layout >= ARROW_LIST) {
    append_list(place, scratch);
  } else {
    struct value stored = arrow_stored(place.type, place.array, place.position, scratch);
    if (place.type->layout == ARROW_BOOLEAN)
      buffer_append_text(&scratch->json, stored.integer ? "true" : "false");
    else
      json_append_value(&scratch->json, place.type->meaning, stored);
  }
}

struct value arrow_value(const struct arrow_type *type, const struct ArrowArray *array, int64_t row,
                         struct arrow_scratch *scratch) {
  struct place place = locate(type, array, row, scratch);
  if (!place.type)
    return value_null();
  if (place.type->layout < ARROW_LIST)
    return convert_value(place.type->meaning,
                         arrow_stored(place.type, place.array, place.position, scratch),
                         scratch->converted);
  scratch->json.length = 0;
  append_json(place, scratch);
  if (scratch->json.length > INT32_MAX)
    return malformed(scratch);
  return value_text(scratch->json.bytes, (uint32_t)scratch->json.length);
}
