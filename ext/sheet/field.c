#include "sheet/field.h"

#include "device/builtin.h"
#include "sheet/step.h"

#include "../../kernels/sheet/words.cl"

void codes_to_values(const struct layout *of, const void *codes, const uint8_t *types,
                     int64_t count, struct value *values) {
  const struct layout layout = *of;
  for (int64_t row = 0; row < count; row++) {
    uint64_t code = code_read(codes, layout.width, (size_t)row);
    if (layout.kind == LAYOUT_DICTIONARY)
      values[row] = layout.values[code];
    else if (layout.kind == LAYOUT_INTEGER && code != 0)
      values[row] = value_integer((int64_t)((uint64_t)layout.base + code));
    else if (layout.kind == LAYOUT_DOUBLE && code != 0)
      values[row] = value_number(code_double(code), layout.whole_is_integer);
    else
      values[row] = layout_value(&layout, code);
    if (types && types[row] == SQLITE_INTEGER)
      values[row] = value_integer((int64_t)values[row].real);
  }
}

void field_values(const struct field *field, int64_t first, int64_t count, struct value *values) {
  const char *codes = device_buffer_address(field->words);
  const uint8_t *types = device_buffer_address(field->types);
  codes_to_values(&field->layout, codes + first * field->layout.width, types ? types + first : NULL,
                  count, values);
}

struct value field_value(const struct field *field, int64_t row) {
  struct value value;
  field_values(field, row, 1, &value);
  return value;
}

bool field_has_null(const struct field *field, int64_t rows) {
  const void *codes = device_buffer_address(field->words);
  for (int64_t row = 0; row < rows; row++)
    if (code_read(codes, field->layout.width, (size_t)row) == 0)
      return true;
  return false;
}

double layout_magnitude(const struct layout *layout) {
  if (layout->high < layout->low)
    return 0;
  struct value low = layout_value(layout, layout->low), high = layout_value(layout, layout->high);
  return fmax(fabs(number_as_real(&low)), fabs(number_as_real(&high)));
}

void field_free(struct site *site, struct field field) {
  site_free(site, field.words);
  site_free(site, field.types);
}

struct field field_copy(struct site *to, struct site *from, const struct field *field,
                        int64_t rows) {
  return (struct field){site_copy(to, from, field->words, rows, (size_t)field->layout.width),
                        site_copy(to, from, field->types, rows, 1), field->layout};
}

void words_move(struct site *site, struct words from, struct words to, int64_t count,
                uint64_t shift) {
  RUN(site, move_words, count, from.array, from.width, 0, from.first, from.stride, to.array,
      to.width, to.first, (int64_t)shift);
}

void words_unpack(struct site *site, struct words from, int packed_bits, struct words to,
                  int64_t count) {
  RUN(site, move_words, count, from.array, from.width, packed_bits, from.first, from.stride,
      to.array, to.width, to.first, 0);
}

struct device_buffer *words_repeat(struct site *site, uint64_t word, int width, int64_t count) {
  struct device_buffer *array = site_array(site, count, (size_t)width);
  RUN(site, fill_words, count, array, width, (int64_t)word);
  return array;
}

struct device_buffer *words_gather(struct site *site, struct words table, struct words list,
                                   int64_t count, uint64_t absent) {
  struct device_buffer *array = site_array(site, count, (size_t)table.width);
  RUN(site, gather_words, count, table.array, array, table.width, list.array, list.width,
      (int64_t)absent);
  return array;
}

struct device_buffer *words_mark(struct site *site, struct words words, int64_t count,
                                 uint64_t highest) {
  struct device_buffer *marks = words_repeat(site, 0, 1, (int64_t)highest + 1);
  RUN(site, mark_words, count, words.array, words.width, marks);
  return marks;
}

struct field field_gather(struct site *site, const struct field *field, struct device_buffer *list,
                          int64_t count, bool misses) {
  struct words rows = {list, sizeof(uint32_t), 0, 1};
  struct field gathered = {.layout = field->layout};
  gathered.layout.nullable |= misses;
  if (field->words)
    gathered.words = words_gather(site, field_words(field), rows, count, 0);
  if (field->types)
    gathered.types =
        words_gather(site, (struct words){field->types, 1, 0, 1}, rows, count, SQLITE_NULL);
  return gathered;
}

static struct device_buffer *slice(struct site *site, struct device_buffer *array, int width,
                                   int64_t first, int64_t count) {
  if (!array || first == 0)
    return site_share(site, array);
  struct device_buffer *part = site_array(site, count, (size_t)width);
  words_move(site, (struct words){array, width, first, 1}, (struct words){part, width, 0, 1}, count,
             0);
  return part;
}

struct field field_slice(struct site *site, const struct field *field, int64_t first,
                         int64_t count) {
  return (struct field){slice(site, field->words, field->layout.width, first, count),
                        slice(site, field->types, 1, first, count), field->layout};
}

void field_tighten(struct site *site, struct field *field, int64_t rows) {
  struct layout *layout = &field->layout;
  if (layout->kind == LAYOUT_DICTIONARY && !layout->nullable)
    return;
  RUN(site, bound_words, rows, field->words, layout->width, site_ask(site));
  struct answers found = site_answers(site);
  layout->nullable = found.words[BOUND_ZERO];
  layout->types = (layout->types & ~(1U << SQLITE_NULL)) | (unsigned)layout->nullable
                                                               << SQLITE_NULL;
  if (layout->kind == LAYOUT_DICTIONARY)
    return;
  layout->low = 0 - found.words[BOUND_LOW];
  layout->high = found.words[BOUND_HIGH];
  if (layout->high > 0)
    return;
  site_free(site, field->types);
  field->types = NULL;
  *layout = (struct layout){LAYOUT_INTEGER, .width = layout->width, .nullable = layout->nullable,
                            .low = 1, .types = layout->types & 1U << SQLITE_NULL};
}
