/* A batch: consecutive rows of a source, the unit of uploads, caching and launches. */
#ifndef SIEVE_COLUMN_BATCH_H
#define SIEVE_COLUMN_BATCH_H

#include "column/bit_stream.h"
#include "column/layout.h"

/* Kernels read whole vectors, so an array has room for a multiple of this many rows. The extra
 * codes are 0. */
enum {
  BATCH_PADDING = 64
};

struct batch {
  int64_t first_row; /* within the source */
  int64_t rows;
  bool has_dead;
  bool fresh; /* all of its parts are */
  bool has_fresh;
  bool streamed;             /* it is read for one scan, and not kept */
  struct hash identity;      /* of the rows' content */
  struct hash dead_identity; /* of which are dead */
};

/* The rows that an array has room for; never none. */
static inline int64_t batch_padded_rows(const struct batch *batch) {
  return ((batch->rows > 0 ? batch->rows - 1 : 0) / BATCH_PADDING + 1) * BATCH_PADDING;
}

static inline size_t batch_packed_size(const struct batch *batch, int bits) {
  return (size_t)batch_padded_rows(batch) / 8 * (size_t)bits + BIT_STREAM_SPARE_BYTES;
}

/* Where the text of LAYOUT_TEXT starts, after the offsets. */
static inline size_t batch_text_start(const struct batch *batch) {
  return ((size_t)batch_padded_rows(batch) + 1) * sizeof(uint64_t);
}

/* Divides the source into batches of at most `most_rows`, which live as long as it does. They
 * are as large as that allows, but fresh parts stay apart, so most writes change one small batch.
 * INT64_MAX gives exactly one batch, even of an empty source. */
MUST_USE int batch_divide(struct source *source, int64_t most_rows, const struct batch **batches,
                          int *count, struct error *error);

MUST_USE int batch_size(struct source *source, const struct batch *batch,
                        const struct layout *layout, size_t *bytes, struct error *error);

/* Writes batch_size() bytes, decoding on all cores. A value that the layout cannot hold, which only
 * a false summary can cause, is SQLITE_CORRUPT_VTAB. */
MUST_USE int batch_fill(struct source *source, const struct batch *batch,
                        const struct layout *layout, void *codes, struct error *error);

/* The same, perhaps for part of a larger batch's codes: they are padded to `bytes`, and no further.
 * Unless `packed_bits` is 0 they are packed; see layout_packing(). */
MUST_USE int batch_fill_slice(struct source *source, const struct batch *batch,
                              const struct layout *layout, int packed_bits, size_t bytes,
                              void *codes, struct error *error);

/* Writes a bit for each row, padding included, set if the row is dead. */
void batch_fill_dead(const struct source *source, const struct batch *batch, uint64_t *bits);

/* Shrinks [*begin, *end), rows within the batch, by dropping parts from both ends that hold no code
 * in [low, high]. Quick enough for every query: no work for each part that stays. */
MUST_USE int batch_narrow(struct source *source, const struct batch *batch,
                          const struct layout *layout, uint64_t low, uint64_t high, int64_t *begin,
                          int64_t *end, struct error *error);

/* The longest piece that starts at a row within the batch. */
struct piece batch_piece_at(const struct source *source, const struct batch *batch, int64_t row);

/* Extends a batch by the piece that follows its last row. */
void batch_add_piece(const struct source *source, struct piece piece, struct batch *batch);

/* Where batch_fill() puts each piece. */
struct batch_map {
  int count;
  struct piece *pieces;
  struct batch_place {
    int64_t row;
    size_t byte; /* of the text, in LAYOUT_TEXT */
  } * places;    /* where each piece starts, and then where the last one ends */
  size_t bytes;
};

/* The map is to be freed after a failure too. */
MUST_USE int batch_map(struct source *source, const struct batch *batch,
                       const struct layout *layout, struct batch_map *map, struct error *error);
void batch_map_free(struct batch_map *map);

#endif
