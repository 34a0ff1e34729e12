/* Fields whose codes stand for values that the host holds: lists and dictionaries. */
#include "base/parallel.h"
#include "column/value_sort.h"
#include "device/builtin.h"
#include "sheet/field.h"

#include <stdlib.h>
#include <string.h>

enum {
  SPARSE = 16,       /* it pays to drop the unused values if only one in so many is used */
  ROWS_A_VALUE = 32, /* with more, finding that out costs more than a planner spends on them */
  FEW_VALUES = 1024,
  SLICE_VALUES = 1 << 14
};

struct value *list_create(struct store *store, int64_t count) {
  struct value *values =
      device_buffer_address(site_array(store_host(store), count, sizeof *values));
  values[0] = value_null();
  return values;
}

struct layout list_layout(const struct value *values, int64_t count) {
  struct layout layout = {LAYOUT_DICTIONARY,
                          .width = width_for((uint64_t)count - 1),
                          .nullable = true,
                          .low = 1,
                          .high = (uint64_t)count - 1,
                          .values = values};
  for (int64_t i = 0; i < count; i++)
    layout.types |= 1U << values[i].type;
  return layout;
}

struct field field_of_rows(struct site *site, const struct value *values, int64_t rows) {
  struct site *host = store_host(site->store);
  struct field own = {.layout = list_layout(values, rows + 1)};
  void *codes = device_buffer_address(own.words = site_array(host, rows, (size_t)own.layout.width));
  for (int64_t row = 0; row < rows; row++)
    code_write(codes, own.layout.width, (size_t)row,
               values[row + 1].type == SQLITE_NULL ? 0 : (uint64_t)row + 1);
  struct field field = field_copy(site, host, &own, rows);
  field_free(host, own);
  return field;
}

struct field field_listed(struct site *site, const struct field *field, int64_t rows) {
  if (field->layout.kind == LAYOUT_DICTIONARY)
    return field_copy(site, site, field, rows);
  struct site *host = store_host(site->store);
  struct field copy = field_copy(host, site, field, rows);
  struct value *values = list_create(site->store, rows + 1);
  field_values(&copy, 0, rows, values + 1);
  field_free(host, copy);
  return field_of_rows(site, values, rows);
}

/* The old codes that occur, and where each goes. */
struct renumbering {
  const struct value *old;
  uint32_t *used; /* from 0, which always counts */
  int64_t count;
  struct layout layout;
  void *table;
};

static struct device_buffer *find_used(struct site *site, const struct field *field, int64_t rows,
                                       struct renumbering *renumbering) {
  struct site *host = store_host(site->store);
  int64_t codes = (int64_t)field->layout.high + 1;
  struct device_buffer *marks = words_mark(site, field_words(field), rows, field->layout.high);
  struct device_buffer *copy = site_copy(host, site, marks, codes, 1);
  struct device_buffer *used =
      site_array(host, (rows < codes ? rows : codes) + 1, sizeof(uint32_t));
  const uint8_t *first = device_buffer_address(copy), *mark = first;
  renumbering->used = device_buffer_address(used);
  for (; mark; mark = memchr(mark + 1, 1, (size_t)(codes - 1 - (mark - first))))
    renumbering->used[renumbering->count++] = (uint32_t)(mark - first);
  site_free(site, marks);
  site_free(host, copy);
  return used;
}

static void take_used(const struct renumbering *renumbering, struct value *values) {
  for (int64_t i = 0; i < renumbering->count; i++)
    values[i] = renumbering->old[renumbering->used[i]];
}

static struct dictionary *dictionary_of_used(const struct renumbering *renumbering, bool sorts) {
  size_t count = (size_t)renumbering->count;
  struct value *values = malloc(count * sizeof *values);
  if (values)
    take_used(renumbering, values);
  if (!values || !sorts)
    return dictionary_of_sorted(values, (uint32_t)count);
  if (values_sort(values, count) != SQLITE_OK) {
    free(values);
    return NULL;
  }
  uint32_t distinct = 1;
  for (size_t i = 1; i < count; i++)
    if (value_compare_exactly(&values[distinct - 1], &values[i]) != 0)
      values[distinct++] = values[i];
  return dictionary_of_sorted(values, distinct);
}

static int look_up_slice(void *context, int64_t slice, int worker, struct error *error) {
  (void)worker, (void)error;
  const struct renumbering *renumbering = context;
  const struct layout *layout = &renumbering->layout;
  for (int64_t i = slice * SLICE_VALUES; i < (slice + 1) * SLICE_VALUES && i < renumbering->count;
       i++) {
    uint32_t code = renumbering->used[i];
    code_write(renumbering->table, layout->width, code,
               (uint64_t)dictionary_code(layout->dictionary, &renumbering->old[code]));
  }
  return SQLITE_OK;
}

static void choose_layout(struct store *store, struct renumbering *renumbering, bool is_sorted,
                          bool sorts) {
  if (!is_sorted && !sorts) {
    struct value *values = list_create(store, renumbering->count);
    take_used(renumbering, values);
    renumbering->layout = list_layout(values, renumbering->count);
    return;
  }
  struct dictionary *dictionary = dictionary_of_used(renumbering, !is_sorted);
  if (!dictionary)
    arena_fail(&store->arena, error_no_memory(store->arena.error), "out of memory");
  arena_defer(&store->arena, cache_release, dictionary);
  renumbering->layout = list_layout(dictionary->values, dictionary->count);
  renumbering->layout.dictionary = dictionary;
}

static void renumber(struct site *site, struct field *field, int64_t rows,
                     struct renumbering *renumbering, bool is_sorted_now) {
  struct site *host = store_host(site->store);
  struct arena *arena = &site->store->arena;
  int width = renumbering->layout.width;
  int64_t codes = (int64_t)field->layout.high + 1;
  struct device_buffer *own = site_array(host, codes, (size_t)width);
  renumbering->table = device_buffer_address(own);
  if (is_sorted_now)
    arena_check(arena, parallel_for(renumbering->count / SLICE_VALUES + 1, look_up_slice,
                                    renumbering, arena->error));
  for (int64_t i = 0; i < renumbering->count && !is_sorted_now; i++)
    code_write(renumbering->table, width, renumbering->used[i], (uint64_t)i);
  struct device_buffer *table = site_copy(site, host, own, codes, (size_t)width);
  struct device_buffer *words =
      words_gather(site, (struct words){table, width, 0, 1}, field_words(field), rows, 0);
  site_free(host, own);
  site_free(site, table);
  field_free(site, *field);
  *field = (struct field){words, .layout = renumbering->layout};
}

static void drop_unused(struct site *site, struct field *field, int64_t rows, bool sorts,
                        uint64_t most_used) {
  bool is_sorted = field->layout.dictionary;
  struct renumbering renumbering = {.old = field->layout.values};
  struct device_buffer *used = find_used(site, field, rows, &renumbering);
  if ((uint64_t)renumbering.count <= most_used || (sorts && !is_sorted)) {
    choose_layout(site->store, &renumbering, is_sorted, sorts);
    renumber(site, field, rows, &renumbering, sorts && !is_sorted);
  }
  site_free(store_host(site->store), used);
}

void field_drop_unused(struct site *site, struct field *field, int64_t rows, bool sorts) {
  drop_unused(site, field, rows, sorts, field->layout.high);
}

void field_settle(struct site *site, struct field *field, int64_t rows, bool sorts) {
  const struct layout *layout = &field->layout;
  bool has_many = layout->high > FEW_VALUES && layout->high * ROWS_A_VALUE > (uint64_t)rows;
  if (layout->kind == LAYOUT_DICTIONARY && (has_many || (sorts && !layout->dictionary)))
    drop_unused(site, field, rows, sorts, layout->high / SPARSE);
}

static struct numbers numbers_of_list(struct site *site, const struct field *field, int64_t rows) {
  struct site *host = store_host(site->store);
  int64_t count = (int64_t)field->layout.high + 1;
  struct numbers own = numbers_create(host, count);
  int64_t *words = device_buffer_address(own.words);
  uint8_t *types = device_buffer_address(own.types);
  for (int64_t code = 0; code < count; code++) {
    words[code] = field->layout.values[code].integer;
    types[code] = (uint8_t)field->layout.values[code].type;
  }
  struct field listed = {own.words, own.types, {.width = sizeof *words}};
  struct field table = field_copy(site, host, &listed, count);
  struct numbers numbers = {
      words_gather(site, field_words(&table), field_words(field), rows, 0),
      words_gather(site, (struct words){table.types, 1, 0, 1}, field_words(field), rows, 0), 0};
  field_free(host, listed);
  field_free(site, table);
  return numbers;
}

bool field_as_numbers(struct site *site, const struct field *field, int64_t rows,
                      struct field *numbers) {
  struct field own = *numbers = field_copy(site, site, field, rows);
  if (own.layout.kind != LAYOUT_DICTIONARY)
    return true;
  if (own.layout.types & BYTES_TYPES)
    field_drop_unused(site, &own, rows, false);
  *numbers = own;
  if (own.layout.types & BYTES_TYPES)
    return false;
  *numbers = field_of_numbers(site, numbers_of_list(site, &own, rows), rows);
  field_free(site, own);
  return numbers->layout.kind != LAYOUT_DICTIONARY;
}
