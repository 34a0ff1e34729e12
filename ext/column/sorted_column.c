#include "column/sorted_column.h"

#include "column/value_sort.h"
#include "column/visit.h"

#include <stdlib.h>
#include <string.h>

/* A part may overlap its neighbours, so it is held against the one before those. */
bool column_ascends(struct source *source, int column) {
  struct value highs[2] = {value_null(), value_null()};
  int64_t ascending = 0;
  for (int part = 0; part < source->part_count; part++) {
    struct chunk_summary summary;
    struct error ignored; /* reading it will tell */
    if (source->parts[part].rows == 0 ||
        source->methods->summarize(source, part, column, &summary, &ignored) != SQLITE_OK)
      continue;
    if (summary.low.type == SQLITE_TEXT && !summary.repetitive &&
        value_compare(&summary.low, &highs[part % 2]) > 0)
      ascending += source->parts[part].rows;
    highs[part % 2] = summary.high;
  }
  return ascending > source->rows / 4 * 3;
}

struct reading {
  struct sorted_column *sorted;
  size_t *firsts; /* the place of each piece's values */
};

static int copy_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  const struct reading *reading = context;
  struct value *values = reading->sorted->values + reading->firsts[index];
  size_t length = 1;
  for (uint32_t row = 0; row < chunk->rows; row++) {
    values[row] = chunk_value(chunk, row);
    length += value_has_bytes(&values[row]) ? values[row].length : 0;
  }
  unsigned char *bytes = reading->sorted->blocks[index] = malloc(length);
  if (!bytes)
    return error_no_memory(error);
  for (struct value *value = values; value < values + chunk->rows; value++) {
    if (!value_has_bytes(value) || value->length == 0)
      continue;
    value->bytes = memcpy(bytes, value->bytes, value->length);
    bytes += value->length;
  }
  return SQLITE_OK;
}

static void drop_repeats(struct sorted_column *sorted, size_t rows) {
  struct value *values = sorted->values;
  sorted->count = 1;
  for (size_t i = 1; i < rows; i++)
    if (value_compare_exactly(&values[sorted->count - 1], &values[i]) != 0)
      values[sorted->count++] = values[i];
}

int sorted_column_read(struct source *source, int column, const struct piece *pieces, int count,
                       struct sorted_column *sorted, struct error *error) {
  struct reading reading = {sorted, calloc((size_t)count, sizeof *reading.firsts)};
  size_t rows = 1;
  for (int i = 0; i < count && reading.firsts; rows += pieces[i++].rows)
    reading.firsts[i] = rows;
  *sorted = (struct sorted_column){malloc(rows * sizeof *sorted->values),
                                   .blocks = (void **)calloc((size_t)count, sizeof(void *)), count};
  int status = reading.firsts && sorted->values && sorted->blocks
                   ? source_visit(source, column, pieces, count,
                                  (struct visitor){NEED_ROWS, copy_chunk, &reading}, error)
                   : error_no_memory(error);
  free(reading.firsts);
  if (status == SQLITE_OK && sorted->values) {
    sorted->values[0] = value_null();
    status = values_sort(sorted->values, rows) == SQLITE_OK ? SQLITE_OK : error_no_memory(error);
  }
  if (status == SQLITE_OK && sorted->values)
    drop_repeats(sorted, rows);
  else
    free(sorted->values);
  return status;
}

void sorted_column_free_bytes(struct sorted_column *sorted) {
  for (int i = 0; sorted->blocks && i < sorted->block_count; i++)
    free(sorted->blocks[i]);
  free((void *)sorted->blocks);
}
