/* Several fields as one. Mostly their codes need only be shifted into a common layout. */
#include "sheet/field.h"

#include <string.h>

struct joining {
  struct site *site;
  struct field_part *parts;
  int count;
  int64_t rows;
  uint64_t *shifts;
  struct layout layout;
};

static bool has_values(const struct field_part *part) {
  return part->rows > 0 && part->field.layout.high >= part->field.layout.low;
}

static int64_t value_of_code(const struct layout *layout, uint64_t code) {
  return (int64_t)((uint64_t)layout->base + code);
}

static bool are_alike(const struct layout *a, const struct layout *b) {
  return a->kind == b->kind && a->scale == b->scale && a->whole_is_integer == b->whole_is_integer;
}

/* False unless the parts differ only in their ranges. */
static bool join_ranges(struct joining *joining) {
  struct layout *all = &joining->layout;
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (const struct field_part *part = joining->parts; part < joining->parts + joining->count;
       part++) {
    const struct layout *layout = &part->field.layout;
    if (!has_values(part))
      continue;
    if (part->field.types || !are_alike(layout, all))
      return false;
    low = value_of_code(layout, layout->low) < low ? value_of_code(layout, layout->low) : low;
    high = value_of_code(layout, layout->high) > high ? value_of_code(layout, layout->high) : high;
    all->low = layout->low < all->low ? layout->low : all->low;
    all->high = layout->high > all->high ? layout->high : all->high;
    all->least_magnitude = fmin(all->least_magnitude, layout->least_magnitude);
    all->types |= layout->types;
  }
  if (all->kind == LAYOUT_DOUBLE || low > high)
    return true;
  all->base = (int64_t)((uint64_t)low - 1);
  all->low = 1;
  all->high = (uint64_t)high - (uint64_t)all->base;
  all->width = width_for(all->high);
  for (int i = 0; i < joining->count; i++)
    joining->shifts[i] = (uint64_t)joining->parts[i].field.layout.base - (uint64_t)all->base;
  return all->high > 0;
}

/* The first part that has the same values. */
static int first_alike(const struct joining *joining, int number) {
  int first = 0;
  while (!has_values(&joining->parts[first]) ||
         joining->parts[first].field.layout.values != joining->parts[number].field.layout.values)
    first++;
  return first;
}

static void join_lists(struct joining *joining) {
  uint64_t count = 1;
  for (int i = 0; i < joining->count; i++) {
    struct field_part *part = &joining->parts[i];
    if (!has_values(part))
      continue;
    struct field listed = field_listed(joining->site, &part->field, part->rows);
    field_free(joining->site, part->field);
    part->field = listed;
    field_settle(joining->site, &part->field, part->rows, false);
    int first = has_values(part) ? first_alike(joining, i) : i;
    joining->shifts[i] = first < i ? joining->shifts[first] : count - 1;
    count += first < i ? 0 : part->field.layout.high;
  }
  struct value *values = list_create(joining->site->store, (int64_t)count);
  for (int i = 0; i < joining->count; i++) {
    const struct layout *layout = &joining->parts[i].field.layout;
    if (has_values(&joining->parts[i]))
      memcpy(values + 1 + joining->shifts[i], layout->values + 1, layout->high * sizeof *values);
  }
  joining->layout = list_layout(values, (int64_t)count);
}

static struct field join_numbers(const struct joining *joining) {
  struct numbers numbers = numbers_create(joining->site, joining->rows);
  for (int64_t i = 0, first = 0; i < joining->count; first += joining->parts[i++].rows) {
    field_to_numbers(joining->site, &joining->parts[i].field, joining->parts[i].rows, numbers,
                     first);
    field_free(joining->site, joining->parts[i].field);
  }
  return field_of_numbers(joining->site, numbers, joining->rows);
}

static struct field join_codes(const struct joining *joining) {
  struct field field = {site_array(joining->site, joining->rows, (size_t)joining->layout.width),
                        .layout = joining->layout};
  struct words to = field_words(&field);
  for (const struct field_part *part = joining->parts; part < joining->parts + joining->count;
       to.first += part++->rows) {
    words_move(joining->site, field_words(&part->field), to, part->rows,
               joining->shifts[part - joining->parts]);
    field.layout.nullable |= part->field.layout.nullable;
    field_free(joining->site, part->field);
  }
  return field;
}

struct field field_concatenate(struct site *site, struct field_part *parts, int count) {
  struct joining joining = {site, parts, count, .layout = parts[0].field.layout,
                            .shifts = arena_array(&site->store->arena, count, sizeof(uint64_t))};
  for (int i = count - 1; i >= 0; i--) {
    joining.rows += parts[i].rows;
    joining.layout = has_values(&parts[i]) ? parts[i].field.layout : joining.layout;
  }
  bool has_other_values = false;
  for (int i = 0; i < count; i++)
    has_other_values |=
        has_values(&parts[i]) && parts[i].field.layout.values != joining.layout.values;
  if (has_other_values)
    join_lists(&joining);
  else if (joining.layout.kind != LAYOUT_DICTIONARY && !join_ranges(&joining))
    return join_numbers(&joining);
  return join_codes(&joining);
}
