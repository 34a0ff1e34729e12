/* Kernels read the fields' own arrays. Chunks are made only for what the host wants to see. */
#include "sheet/source.h"

#include "column/batch.h"

#include <stdlib.h>

enum {
  PART_ROWS = 1 << 16
};

struct sheet_source {
  struct source source;
  struct site *site;
  struct field *fields; /* the sheet's, and then two for each that has types; see column_aid */
};

static const struct field *field_of(struct source *source, int column) {
  return &((struct sheet_source *)source)->fields[column];
}

static int summarize(struct source *source, int part, int column, struct chunk_summary *summary,
                     struct error *error) {
  (void)part;
  if (column == COLUMN_ROWID)
    return error_set(error, SIEVE_DECLINED, "the rows of a SELECT have no rowids");
  const struct layout *layout = &field_of(source, column)->layout;
  bool has_values = layout->low <= layout->high;
  *summary = (struct chunk_summary){
      .types = (layout->types & ~(1U << SQLITE_NULL)) | (unsigned)layout->nullable << SQLITE_NULL,
      .scale = -1,
      .repetitive = true,
      .low = has_values ? layout_value(layout, layout->low) : value_null(),
      .high = has_values ? layout_value(layout, layout->high) : value_null(),
      .byte_count = -1};
  return SQLITE_OK;
}

static int read_codes(struct source *source, int column, int64_t first, int64_t rows, void *codes,
                      struct error *error) {
  const struct field *field = field_of(source, column);
  size_t width = (size_t)field->layout.width;
  return queue_read(((struct sheet_source *)source)->site->queue, field->words,
                    (size_t)first * width, codes, (size_t)rows * width, error);
}

static struct device_buffer *lend_codes(struct source *source, int column,
                                        const struct device_traits *device) {
  const struct site *site = ((struct sheet_source *)source)->site;
  bool is_there = site_is_gpu(site) ? device->is_gpu : device->builtin;
  return is_there ? device_buffer_retain(field_of(source, column)->words) : NULL;
}

struct fetched_codes {
  struct fetched fetched;
  const struct field *field;
  uint32_t rows;
  uint8_t *types;
  uint64_t codes[];
};

static int decode(struct fetched *fetched, struct chunk *chunk, struct error *error) {
  const struct fetched_codes *read = (struct fetched_codes *)fetched;
  *chunk = (struct chunk){CHUNK_VALUES, read->rows, .value_count = read->rows,
                          .values = malloc(read->rows * sizeof(struct value))};
  if (!chunk->values)
    return error_no_memory(error);
  codes_to_values(&read->field->layout, read->codes, read->types, read->rows, chunk->values);
  return SQLITE_OK;
}

static int fetch(struct source *source, int part, int column, struct fetched **fetched,
                 struct error *error) {
  const struct field *field = field_of(source, column);
  uint32_t rows = source->parts[part].rows;
  int64_t first = (int64_t)part * PART_ROWS;
  struct fetched_codes *read = malloc(sizeof *read + rows * (sizeof(uint64_t) + 1));
  if (!read)
    return error_no_memory(error);
  *read = (struct fetched_codes){{decode, fetched_free_plain},
                                 field,
                                 rows,
                                 field->types ? (uint8_t *)(read->codes + rows) : NULL};
  int status = read_codes(source, column, first, rows, read->codes, error);
  if (status == SQLITE_OK && field->types)
    status = queue_read(((struct sheet_source *)source)->site->queue, field->types, (size_t)first,
                        read->types, rows, error);
  if (status == SQLITE_OK)
    *fetched = &read->fetched;
  else
    free(read);
  return status;
}

static void destroy(struct source *source) {
  store_release(((struct sheet_source *)source)->site->store);
}

static void offer_codes(struct sheet_source *self, struct column_aid *aids, int column,
                        struct field field) {
  static const uint64_t zeros[BATCH_PADDING];
  struct arena *arena = &self->site->store->arena;
  int64_t rows = self->source.rows;
  size_t width = (size_t)field.layout.width;
  self->fields[column] = field;
  aids[column].layout = &self->fields[column].layout;
  size_t padding = (size_t)(batch_padded_rows(&(struct batch){.rows = rows}) - rows);
  arena_check(arena, queue_write(self->site->queue, field.words, (size_t)rows * width, zeros,
                                 padding * width, arena->error));
}

static void add_field(struct sheet_source *self, struct column_aid *aids, int column,
                      struct field *field) {
  static const struct layout types = {LAYOUT_INTEGER, .width = 1, .low = SQLITE_INTEGER,
                                      .high = SQLITE_NULL, .types = 1U << SQLITE_INTEGER};
  field_settle(self->site, field, self->source.rows, true);
  field_tighten(self->site, field, self->source.rows);
  if (!field->types) {
    offer_codes(self, aids, column, *field);
    return;
  }
  struct field reals = {field->words, .layout = field->layout};
  reals.layout.types &= ~(1U << SQLITE_INTEGER);
  self->fields[column] = *field;
  aids[column].reals = self->source.column_count;
  offer_codes(self, aids, self->source.column_count++, reals);
  offer_codes(self, aids, self->source.column_count++, (struct field){field->types, NULL, types});
}

struct source *sheet_source(struct sheet *sheet) {
  static const struct source_methods methods = {.summarize = summarize,
                                                .fetch = fetch,
                                                .destroy = destroy,
                                                .read_codes = read_codes,
                                                .lend_codes = lend_codes};
  struct arena *arena = &sheet->store->arena;
  int part_count = (int)((sheet->rows + PART_ROWS - 1) / PART_ROWS);
  struct part *parts = arena_array(arena, part_count, sizeof *parts);
  for (int64_t i = 0, left = sheet->rows; i < part_count; i++, left -= PART_ROWS)
    parts[i].rows = (uint32_t)(left < PART_ROWS ? left : PART_ROWS);
  struct column_aid *aids = arena_array(arena, 3 * (size_t)sheet->field_count, sizeof *aids);
  struct sheet_source *self = ARENA_NEW(arena, struct sheet_source);
  self->site = sheet->site;
  self->fields = arena_array(arena, 3 * (size_t)sheet->field_count, sizeof *self->fields);
  self->source = (struct source){.methods = &methods,
                                 .connection = sheet->store->evaluator.request.connection,
                                 .references = 1,
                                 .column_count = sheet->field_count,
                                 .part_count = part_count,
                                 .parts = parts,
                                 .rows = sheet->rows,
                                 .transient = true,
                                 .is_on_gpu = site_is_gpu(sheet->site),
                                 .aids = aids};
  for (int i = 0; i < sheet->field_count; i++)
    if (sheet->fields[i].words)
      add_field(self, aids, i, &sheet->fields[i]);
  arena_check(arena, queue_finish(sheet->site->queue, arena->error));
  store_retain(sheet->store);
  return &self->source;
}
