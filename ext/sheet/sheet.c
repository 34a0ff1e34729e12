#include "sheet/sheet.h"

#include "sheet/selection.h"

void sheet_check_rows(struct store *store, int64_t rows) {
  if (rows >= INT32_MAX)
    STORE_DECLINE(store, "it has too many rows between two steps");
}

struct sheet *sheet_create(struct site *site, int64_t rows) {
  sheet_check_rows(site->store, rows);
  struct sheet *sheet = ARENA_NEW(&site->store->arena, struct sheet);
  *sheet = (struct sheet){site->store, site, .rows = rows};
  return sheet;
}

void sheet_add_field(struct sheet *sheet, struct field field) {
  ARENA_PUSH(&sheet->store->arena, sheet->fields, sheet->field_count, field);
}

void sheet_keep_fields(struct sheet *sheet, int count) {
  while (sheet->field_count > count)
    field_free(sheet->site, sheet->fields[--sheet->field_count]);
}

static void replace_field(struct sheet *sheet, int number, struct field field) {
  field_free(sheet->site, sheet->fields[number]);
  sheet->fields[number] = field;
}

void sheet_drop_unneeded(struct sheet *sheet, const bool *needed) {
  for (int i = 0; needed && i < sheet->field_count; i++)
    if (!needed[i])
      replace_field(sheet, i, (struct field){0});
}

void sheet_pick(struct sheet *sheet, const int *columns, int count) {
  struct sheet all = *sheet;
  sheet->fields = NULL;
  sheet->field_count = 0;
  for (int i = 0; i < count; i++)
    sheet_add_field(sheet, field_copy(all.site, all.site, &all.fields[columns[i]], all.rows));
  sheet_keep_fields(&all, 0);
}

void sheet_move(struct sheet *sheet, struct site *site) {
  for (int i = 0; i < sheet->field_count && site != sheet->site; i++)
    replace_field(sheet, i, field_copy(site, sheet->site, &sheet->fields[i], sheet->rows));
  sheet->site = site;
}

struct sheet *sheet_concatenate(struct sheet *const *sheets, int count) {
  const struct sheet *longest = sheets[0];
  int64_t rows = 0;
  for (int i = 0; i < count; i++) {
    longest = sheets[i]->rows > longest->rows ? sheets[i] : longest;
    rows += sheets[i]->rows;
  }
  struct sheet *all = sheet_create(longest->site, rows);
  struct field_part *parts = arena_array(&all->store->arena, count, sizeof *parts);
  for (int i = 0; i < count; i++)
    sheet_move(sheets[i], all->site);
  for (int column = 0; column < longest->field_count; column++) {
    for (int i = 0; i < count; i++)
      parts[i] = (struct field_part){sheets[i]->fields[column], sheets[i]->rows};
    sheet_add_field(all, field_concatenate(all->site, parts, count));
  }
  for (int i = 0; i < count; i++)
    sheets[i]->field_count = 0;
  return all;
}

void sheet_gather(struct sheet *sheet, struct device_buffer *list, int64_t count) {
  for (int i = 0; i < sheet->field_count; i++)
    replace_field(sheet, i, field_gather(sheet->site, &sheet->fields[i], list, count, false));
  sheet->rows = count;
}

void sheet_filter(struct sheet *sheet, struct words words, uint64_t low, uint64_t high) {
  struct selection kept = selection_create(sheet->site, words, sheet->rows, low, high, false);
  if (kept.count < sheet->rows)
    sheet_gather(sheet, kept.list, kept.count);
  selection_free(sheet->site, kept);
}

void sheet_slice(struct sheet *sheet, int64_t first, int64_t end) {
  end = end < sheet->rows ? end : sheet->rows;
  sheet->rows = end > first ? end - first : 0;
  for (int i = 0; i < sheet->field_count; i++)
    replace_field(sheet, i, field_slice(sheet->site, &sheet->fields[i], first, sheet->rows));
}
