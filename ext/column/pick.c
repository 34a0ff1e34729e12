#include "column/pick.h"

#include "column/source_state.h"
#include "column/visit.h"

#include <stdlib.h>

enum {
  FEW_ROWS = 4096
};

struct picking {
  const struct source *source;
  struct chosen_rows rows;
  struct value *values;
  struct picked_bytes *bytes;
  uint32_t *places; /* among the rows, part by part */
  uint32_t *ends;   /* of each part's places */
  struct piece *pieces;
};

static int64_t row_at(const struct picking *picking, uint32_t place) {
  return (int64_t)picking->rows.words[place * picking->rows.stride] - 1;
}

static int part_of(const struct picking *picking, int64_t row, int guess) {
  const int64_t *first_rows = picking->source->state->first_rows;
  bool is_right = row >= first_rows[guess] && row < first_rows[guess + 1];
  return is_right ? guess : source_part_of_row(picking->source, row);
}

/* Returns the number of pieces. */
static int group_by_part(const struct picking *picking) {
  int part = 0, count = 0;
  for (uint32_t place = 0; place < picking->rows.count; place++)
    if (row_at(picking, place) >= 0)
      picking->ends[(part = part_of(picking, row_at(picking, place), part)) + 1]++;
  for (int i = 0; i < picking->source->part_count; i++) {
    if (picking->ends[i + 1] > 0)
      picking->pieces[count++] = source_whole_part(picking->source, i);
    picking->ends[i + 1] += picking->ends[i];
  }
  for (uint32_t place = 0; place < picking->rows.count; place++)
    if (row_at(picking, place) >= 0)
      picking->places[picking->ends[part = part_of(picking, row_at(picking, place), part)]++] =
          place;
    else
      picking->values[place] = value_null();
  return count;
}

static int pick_from_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  const struct picking *picking = context;
  int part = picking->pieces[index].part;
  int64_t first_row = picking->source->state->first_rows[part];
  const uint32_t *first = picking->places + (part > 0 ? picking->ends[part - 1] : 0);
  const uint32_t *end = picking->places + picking->ends[part];
  size_t length = 0;
  for (const uint32_t *place = first; place < end; place++) {
    struct value value = chunk_value(chunk, (uint32_t)(row_at(picking, *place) - first_row));
    length += value_has_bytes(&value) ? value.length : 0;
    picking->values[*place] = value;
  }
  unsigned char *next = buffer_extend(&picking->bytes->buffers[index], length + 1);
  if (!next)
    return error_no_memory(error);
  for (const uint32_t *place = first; place < end; place++) {
    struct value *value = &picking->values[*place];
    if (!value_has_bytes(value))
      continue;
    value->bytes = value->length > 0 ? memcpy(next, value->bytes, value->length) : next;
    next += value->length;
  }
  return SQLITE_OK;
}

int source_pick(struct source *source, int column, struct chosen_rows rows, struct value *values,
                struct picked_bytes *bytes, struct error *error) {
  picked_bytes_free(bytes);
  int status = source_prepare(source, error);
  if (status != SQLITE_OK)
    return status;
  size_t parts = (size_t)source->part_count + 1;
  struct picking picking = {source,
                            rows,
                            values,
                            bytes,
                            malloc(((size_t)rows.count + 1) * sizeof *picking.places),
                            calloc(parts, sizeof *picking.ends),
                            calloc(parts, sizeof *picking.pieces)};
  bytes->buffers = calloc(parts, sizeof *bytes->buffers);
  if (picking.places && picking.ends && picking.pieces && bytes->buffers) {
    bytes->count = group_by_part(&picking);
    status = source_visit(
        source, column, picking.pieces, bytes->count,
        (struct visitor){rows.count <= FEW_ROWS ? NEED_FEW : NEED_KEPT, pick_from_chunk, &picking},
        error);
  } else {
    status = error_no_memory(error);
  }
  free(picking.places);
  free(picking.ends);
  free(picking.pieces);
  return status;
}

void picked_bytes_free(void *pointer) {
  struct picked_bytes *bytes = pointer;
  for (int i = 0; i < bytes->count; i++)
    buffer_free(&bytes->buffers[i]);
  free(bytes->buffers);
  *bytes = (struct picked_bytes){0};
}
