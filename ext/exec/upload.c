#include "exec/upload.h"

#include "base/parallel.h"

/* Pinning memory is slow, so columns pass through little. */
enum {
  SLICE_BYTES = 16 << 20
};

static int packing(const struct upload *upload) {
  return layout_packing(upload->layout, queue_traits(upload->queue)->is_gpu);
}

size_t upload_code_bytes(const struct upload *upload, int64_t rows) {
  int bits = layout_stored_bits(upload->layout, queue_traits(upload->queue)->is_gpu);
  return (size_t)rows * (size_t)bits / 8;
}

int upload_size(const struct upload *upload, size_t *bytes, struct error *error) {
  *bytes = batch_packed_size(upload->batch, packing(upload));
  return packing(upload) ? SQLITE_OK
                         : batch_size(upload->source, upload->batch, upload->layout, bytes, error);
}

int upload_map(const struct upload *upload, struct batch_map *map, struct error *error) {
  int status = batch_map(upload->source, upload->batch, upload->layout, map, error);
  map->bytes = packing(upload) ? batch_packed_size(upload->batch, packing(upload)) : map->bytes;
  return status;
}

int upload_padding(const struct upload *upload, const struct batch_map *map,
                   struct device_buffer *buffer, struct error *error) {
  static const uint64_t zeros[BATCH_PADDING];
  int64_t rows = upload->batch->rows, extra = batch_padded_rows(upload->batch) - rows;
  size_t used = upload_code_bytes(upload, rows);
  int status = SQLITE_OK;
  if (upload->layout->kind == LAYOUT_TEXT) {
    uint64_t start = map->places[0].byte, ends[BATCH_PADDING];
    used = map->places[map->count].byte;
    for (int64_t i = 0; i < extra; i++)
      ends[i] = used | TEXT_NULL_BIT;
    status = queue_write(upload->queue, buffer, 0, &start, sizeof start, error);
    if (status == SQLITE_OK && extra > 0)
      status = queue_write(upload->queue, buffer, (rows + 1) * sizeof *ends, ends,
                           extra * sizeof *ends, error);
  }
  if (status != SQLITE_OK || used == map->bytes)
    return status;
  return queue_write(upload->queue, buffer, used, zeros, map->bytes - used, error);
}

struct slice {
  const struct upload *upload;
  struct batch rows;
  size_t bytes;
  size_t text_start; /* in the whole batch, where a slice of text begins */
};

static int fill_slice(void *context, void *memory, struct error *error) {
  const struct slice *slice = context;
  const struct upload *upload = slice->upload;
  int status = batch_fill_slice(upload->source, &slice->rows, upload->layout, packing(upload),
                                slice->bytes, memory, error);
  uint64_t *offsets = memory, shift = slice->text_start - batch_text_start(&slice->rows);
  for (int64_t row = 1; slice->text_start && row <= slice->rows.rows; row++)
    offsets[row] += shift;
  return status;
}

/* The piece after those from `first` that fit a slice, or that give each thread one. */
static int slice_end(const struct upload *upload, const struct batch_map *map, int first) {
  const struct batch_place *places = map->places;
  int end = first + 1;
  for (int threads = parallel_width(); end < map->count; end++) {
    size_t bytes = upload_code_bytes(upload, places[end + 1].row - places[first].row) +
                   places[end + 1].byte - places[first].byte;
    if (end - first >= threads && bytes > SLICE_BYTES)
      break;
  }
  return end;
}

/* It is written as a batch of its own, whose offsets and text then part. */
static int send_text(const struct upload *upload, struct batch_place first, struct batch_place end,
                     struct device_buffer *buffer, struct error *error) {
  struct slice slice = {
      upload,
      {.first_row = upload->batch->first_row + first.row, .rows = end.row - first.row},
      .text_start = first.byte};
  size_t start = batch_text_start(&slice.rows), word = sizeof(uint64_t);
  const struct stretch_copy copies[] = {
      {word, ((size_t)first.row + 1) * word, (size_t)slice.rows.rows * word},
      {start, first.byte, end.byte - first.byte}};
  return device_buffer_scatter(upload->queue, buffer, copies, COUNT_OF(copies),
                               start + end.byte - first.byte + BATCH_PADDING,
                               (struct filler){fill_slice, &slice}, error);
}

/* Packed codes are cut at whole bytes, and the last ones take the padding along. */
static int send_codes(const struct upload *upload, int64_t first, int64_t end, size_t bytes,
                      struct device_buffer *buffer, struct error *error) {
  int64_t grain = packing(upload) ? BIT_STREAM_GROUP : 1;
  bool is_last = end == upload->batch->rows;
  first -= first % grain;
  end -= is_last ? 0 : end % grain;
  size_t offset = upload_code_bytes(upload, first);
  struct slice slice = {upload,
                        {.first_row = upload->batch->first_row + first, .rows = end - first},
                        .bytes = (is_last ? bytes : upload_code_bytes(upload, end)) - offset};
  return device_buffer_fill(upload->queue, buffer, offset, slice.bytes,
                            (struct filler){fill_slice, &slice}, error);
}

static int send_slices(const struct upload *upload, struct device_buffer *buffer,
                       struct error *error) {
  bool is_text = upload->layout->kind == LAYOUT_TEXT;
  struct batch_map map;
  int status = upload_map(upload, &map, error);
  if (status == SQLITE_OK && is_text)
    status = upload_padding(upload, &map, buffer, error);
  for (int first = 0, end; status == SQLITE_OK && first < map.count; first = end) {
    end = slice_end(upload, &map, first);
    status = is_text ? send_text(upload, map.places[first], map.places[end], buffer, error)
                     : send_codes(upload, map.places[first].row, map.places[end].row, map.bytes,
                                  buffer, error);
  }
  batch_map_free(&map);
  return status;
}

struct filling {
  const struct upload *upload;
  struct column_load load;
};

static int fill_by_host(void *context, struct error *error) {
  const struct filling *filling = context;
  const struct upload *upload = filling->upload;
  const struct device_traits *device = queue_traits(upload->queue);
  struct slice all = {upload, *upload->batch, .bytes = filling->load.bytes};
  if (all.bytes <= SLICE_BYTES || (device->host_memory && !device->is_gpu))
    return device_buffer_fill(upload->queue, filling->load.buffer, 0, all.bytes,
                              (struct filler){fill_slice, &all}, error);
  return send_slices(upload, filling->load.buffer, error);
}

int upload_into(const struct upload *upload, struct device_buffer *buffer, size_t bytes,
                struct error *error) {
  const struct layout *layout = upload->layout;
  struct source *source = upload->source;
  struct filling filling = {
      upload, {upload->queue, buffer, bytes, upload->batch, layout, fill_by_host, &filling}};
  bool may_use_kernels = source->methods->load && !queue_traits(upload->queue)->builtin &&
                         layout->kind != LAYOUT_TEXT && !layout->whole && upload->batch->rows > 0;
  return may_use_kernels ? source->methods->load(source, &filling.load, error)
                         : fill_by_host(&filling, error);
}

int upload_to_host(const struct upload *upload, struct device_buffer **buffer,
                   struct error *error) {
  struct slice all = {upload, .rows = *upload->batch};
  int status = upload_size(upload, &all.bytes, error);
  return status == SQLITE_OK
             ? device_buffer_load_host(upload->queue, all.bytes, fill_slice, &all, buffer, error)
             : status;
}
