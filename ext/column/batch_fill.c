/* Writes a batch's column as kernels read it. */
#include "column/batch.h"

#include "base/parallel.h"
#include "column/opened_layout.h"
#include "column/visit.h"

#include <stdlib.h>
#include <string.h>

enum {
  HUGE_PAGE_BYTES = 2 << 20,
  LEAST_KNOWN_VALUES = 64 /* of a dictionary whose codes are worth looking for */
};

void batch_map_free(struct batch_map *map) {
  free(map->pieces);
  free(map->places);
  *map = (struct batch_map){0};
}

struct measuring {
  struct source *source;
  int column;
  struct batch_map *map;
  struct piece *unknown; /* the map's pieces, without rows where their length is known */
};

static struct hash length_key(const struct measuring *measuring, int index) {
  return cache_key(piece_identity(measuring->source, measuring->map->pieces[index]), "text bytes",
                   measuring->column);
}

static int measure_chunk(void *context, int index, struct chunk *chunk, struct error *error) {
  (void)error;
  struct measuring *measuring = context;
  size_t bytes = 0;
  for (uint32_t row = 0; row < chunk->rows; row++) {
    struct value value = chunk_value(chunk, row);
    bytes += value_has_bytes(&value) ? value.length : 0;
  }
  measuring->map->places[index + 1].byte = bytes;
  if (!measuring->source->transient)
    cache_write_note(length_key(measuring, index), &bytes, sizeof bytes);
  return SQLITE_OK;
}

/* Leaves the length of each piece's text in the place after its own. */
static int measure_pieces(struct measuring *measuring, struct error *error) {
  struct source *source = measuring->source;
  struct batch_map *map = measuring->map;
  for (int i = 0; i < map->count; i++) {
    struct piece piece = map->pieces[i];
    size_t *bytes = &map->places[i + 1].byte;
    if (!source->transient && cache_read_note(length_key(measuring, i), bytes, sizeof *bytes))
      continue;
    struct chunk_summary summary = {.byte_count = -1};
    if (!source->transient && piece.rows == source->parts[piece.part].rows) {
      int status =
          source->methods->summarize(source, piece.part, measuring->column, &summary, error);
      if (status != SQLITE_OK)
        return status;
    }
    if (summary.byte_count < 0)
      measuring->unknown[i] = piece;
    else
      *bytes = (size_t)summary.byte_count;
  }
  return source_visit(source, measuring->column, measuring->unknown, map->count,
                      (struct visitor){NEED_ROWS, measure_chunk, measuring}, error);
}

static int place_text(struct source *source, const struct batch *batch, const struct layout *layout,
                      struct batch_map *map, struct error *error) {
  struct measuring measuring = {source, layout->column, map,
                                calloc((size_t)map->count + 1, sizeof(struct piece))};
  int status = measuring.unknown ? measure_pieces(&measuring, error) : error_no_memory(error);
  free(measuring.unknown);
  map->places[0].byte = batch_text_start(batch);
  for (int i = 0; status == SQLITE_OK && i < map->count; i++) {
    size_t *end = &map->places[i + 1].byte;
    if (__builtin_add_overflow(*end, map->places[i].byte, end) || *end > SIZE_MAX / 4)
      return layout_false_summary(source, layout, map->pieces[i].part, error);
  }
  map->bytes = map->places[map->count].byte + BATCH_PADDING;
  return status;
}

int batch_map(struct source *source, const struct batch *batch, const struct layout *layout,
              struct batch_map *map, struct error *error) {
  size_t most = (size_t)(source_part_of_row(source, batch->first_row + batch->rows) -
                         source_part_of_row(source, batch->first_row)) +
                2;
  *map = (struct batch_map){.pieces = calloc(most, sizeof *map->pieces),
                            .places = calloc(most, sizeof *map->places),
                            .bytes = (size_t)batch_padded_rows(batch) * layout->width};
  if (!map->pieces || !map->places)
    return error_no_memory(error);
  for (int64_t row = 0; row < batch->rows; map->count++) {
    map->pieces[map->count] = batch_piece_at(source, batch, row);
    row += map->pieces[map->count].rows;
    map->places[map->count + 1].row = row;
  }
  return layout->kind == LAYOUT_TEXT ? place_text(source, batch, layout, map, error) : SQLITE_OK;
}

int batch_size(struct source *source, const struct batch *batch, const struct layout *layout,
               size_t *bytes, struct error *error) {
  *bytes = (size_t)batch_padded_rows(batch) * layout->width;
  if (layout->kind != LAYOUT_TEXT)
    return SQLITE_OK;
  struct batch_map map;
  int status = batch_map(source, batch, layout, &map, error);
  *bytes = map.bytes;
  batch_map_free(&map);
  return status;
}

struct filling {
  const struct source *source;
  const struct layout *layout; /* in which pieces are encoded */
  struct batch_map map;
  unsigned char *target;
  int packed_bits;
  bool keeps_last_bits; /* of each code, as layout_further() tells */
};

/* Where a piece's codes are written: in their place, or aside if they are to be packed. NULL if
 * memory runs out. */
static void *open_piece(const struct filling *filling, int64_t index) {
  size_t width = (size_t)filling->layout->width;
  return filling->packed_bits ? malloc(filling->map.pieces[index].rows * width + 1)
                              : filling->target + (size_t)filling->map.places[index].row * width;
}

static void close_piece(const struct filling *filling, int64_t index, void *codes,
                        bool is_written) {
  const struct layout *layout = filling->layout;
  size_t rows = is_written ? filling->map.pieces[index].rows : 0;
  if (!filling->packed_bits)
    return;
  for (size_t row = 0; row < rows && filling->keeps_last_bits; row++)
    ((uint8_t *)codes)[row] = (uint8_t)((code_read(codes, layout->width, row) - layout->nullable) &
                                        ((1U << filling->packed_bits) - 1));
  bit_stream_write((struct bit_stream){filling->target, filling->packed_bits},
                   filling->map.places[index].row, codes, rows);
  free(codes);
}

static int fill_codes(void *context, int index, struct chunk *chunk, struct error *error) {
  const struct filling *filling = context;
  void *codes = open_piece(filling, index);
  if (!codes)
    return error_no_memory(error);
  int status = layout_encode(filling->source, filling->layout, filling->map.pieces[index].part,
                             chunk, codes, error);
  close_piece(filling, index, codes, status == SQLITE_OK);
  return status;
}

/* Takes the piece's rows away if they need not be read. */
static int fill_known_codes(void *context, int64_t index, int worker, struct error *error) {
  (void)worker;
  const struct filling *filling = context;
  struct piece *piece = &filling->map.pieces[index];
  void *codes = open_piece(filling, index);
  if (!codes)
    return error_no_memory(error);
  bool is_known = layout_encode_known(filling->source, filling->layout, *piece, codes);
  close_piece(filling, index, codes, is_known);
  piece->rows = is_known ? 0 : piece->rows;
  return SQLITE_OK;
}

/* Texts that adjoin in the chunk are copied as one. */
static int fill_text(void *context, int index, struct chunk *chunk, struct error *error) {
  const struct filling *filling = context;
  const struct batch_place *place = &filling->map.places[index];
  uint64_t *ends = (uint64_t *)(void *)filling->target + place->row + 1;
  size_t at = place[0].byte, end = place[1].byte, copied = at;
  const unsigned char *waiting = NULL;
  uint32_t row = 0;
  for (; row < chunk->rows; row++) {
    struct value value = chunk_value(chunk, row);
    if (value.type == SQLITE_NULL && filling->layout->nullable) {
      ends[row] = at | TEXT_NULL_BIT;
      continue;
    }
    if (value.type != SQLITE_TEXT || value.length > end - at)
      break;
    if (at > copied && value.bytes != waiting + (at - copied)) {
      memcpy(filling->target + copied, waiting, at - copied);
      copied = at;
    }
    waiting = at == copied ? value.bytes : waiting;
    ends[row] = at += value.length;
  }
  if (at > copied)
    memcpy(filling->target + copied, waiting, at - copied);
  if (row == chunk->rows && at == end)
    return SQLITE_OK;
  return layout_false_summary(filling->source, filling->layout, filling->map.pieces[index].part,
                              error);
}

/* Also clears the groups of packed codes that pieces share. */
static void fill_padding(const struct filling *filling, const struct batch *batch) {
  const struct batch_map *map = &filling->map;
  size_t used = (size_t)batch->rows * filling->layout->width;
  if (filling->layout->kind == LAYOUT_TEXT) {
    uint64_t *offsets = (void *)filling->target;
    used = map->places[map->count].byte;
    offsets[0] = map->places[0].byte;
    for (int64_t row = batch->rows; row < batch_padded_rows(batch); row++)
      offsets[row + 1] = used | TEXT_NULL_BIT;
  } else if (filling->packed_bits) {
    used = (size_t)(batch->rows / BIT_STREAM_GROUP * filling->packed_bits);
    for (int i = 0; i < map->count; i++)
      if (map->places[i].row % BIT_STREAM_GROUP)
        bit_stream_clear_group((struct bit_stream){filling->target, filling->packed_bits},
                               map->places[i].row);
  }
  memset(filling->target + used, 0, map->bytes - used);
}

/* Threads that write neighbouring pieces would fault on the same huge page, and the system would
 * clear one for each of them. So every page is first touched by one thread alone. */
static int touch_page(void *target, int64_t page, int worker, struct error *error) {
  (void)worker, (void)error;
  ((unsigned char *)target)[page * HUGE_PAGE_BYTES] = 0;
  return SQLITE_OK;
}

int batch_fill_slice(struct source *source, const struct batch *batch, const struct layout *layout,
                     int packed_bits, size_t bytes, void *codes, struct error *error) {
  assert(batch->first_row + batch->rows <= source->rows);
  if (layout_opened(layout)->is_held) {
    size_t used = (size_t)batch->rows * (size_t)layout->width;
    memset((char *)codes + used, 0, bytes - used);
    return source->methods->read_codes(source, layout->column, batch->first_row, batch->rows, codes,
                                       error);
  }
  struct filling filling = {source, layout->finer ? layout->finer : layout, .target = codes,
                            .packed_bits = packed_bits, .keeps_last_bits = layout->finer};
  bool text = layout->kind == LAYOUT_TEXT;
  int status = batch_map(source, batch, layout, &filling.map, error);
  if (!text)
    filling.map.bytes = bytes;
  if (status == SQLITE_OK)
    status = parallel_for((int64_t)(filling.map.bytes / HUGE_PAGE_BYTES), touch_page, codes, error);
  if (status == SQLITE_OK)
    fill_padding(&filling, batch);
  if (status == SQLITE_OK && layout->dictionary && layout->high > LEAST_KNOWN_VALUES)
    status = parallel_for(filling.map.count, fill_known_codes, &filling, error);
  if (status == SQLITE_OK) {
    struct visitor visitor = {text ? NEED_ROWS : NEED_PACKED, text ? fill_text : fill_codes,
                              &filling};
    status =
        source_visit(source, layout->column, filling.map.pieces, filling.map.count, visitor, error);
  }
  batch_map_free(&filling.map);
  return status;
}

int batch_fill(struct source *source, const struct batch *batch, const struct layout *layout,
               void *codes, struct error *error) {
  size_t bytes = (size_t)batch_padded_rows(batch) * layout->width;
  return batch_fill_slice(source, batch, layout, 0, bytes, codes, error);
}
