/* Whether a column could be a key: layout_uniqueness() of column/layout.h. */
#include "base/vectorised.h"
#include "column/batch.h"
#include "column/opened_layout.h"

#include <stdlib.h>

enum {
  SLICE_ROWS = 1 << 21
};

/* The codes met so far: a bit for each in the range, or a hash table if that is smaller. */
struct search {
  const struct layout *layout;
  uint64_t *words;
  int hash_bits; /* 0 for the bitmap */
  enum uniqueness verdict;
};

static bool is_new(struct search *search, uint64_t code) {
  if (search->hash_bits == 0) {
    uint64_t at = code - search->layout->low, bit = (uint64_t)1 << at % 64;
    bool seen = search->words[at / 64] & bit;
    search->words[at / 64] |= bit;
    return !seen;
  }
  uint64_t mask = ((uint64_t)1 << search->hash_bits) - 1;
  uint64_t at = (code ^ code >> 32) * 0x9e3779b97f4a7c15U >> (64 - search->hash_bits);
  while (search->words[at] != 0 && search->words[at] != code)
    at = (at + 1) & mask;
  bool seen = search->words[at] == code;
  search->words[at] = code;
  return !seen;
}

static void search_codes(struct search *search, const struct batch *batch, const void *codes,
                         const uint64_t *dead) {
  uint64_t first = search->layout->low + (uint64_t)batch->first_row;
  for (int64_t row = 0; row < batch->rows; row++) {
    uint64_t code = code_read(codes, search->layout->width, row);
    if (code != first + (uint64_t)row || code == 0)
      search->verdict = UNIQUENESS_UNIQUE;
    if (code != 0 && !(dead[row / 64] >> row % 64 & 1) && !is_new(search, code)) {
      search->verdict = UNIQUENESS_NONE;
      return;
    }
  }
}

static int search_batch(struct search *search, struct source *source, const struct batch *batch,
                        struct error *error) {
  size_t rows = (size_t)batch_padded_rows(batch);
  void *codes = malloc(rows * search->layout->width);
  uint64_t *dead = malloc(rows / 8);
  int status = codes && dead ? batch_fill(source, batch, search->layout, codes, error)
                             : error_no_memory(error);
  if (codes && dead && status == SQLITE_OK) {
    batch_fill_dead(source, batch, dead);
    search_codes(search, batch, codes, dead);
  }
  free(codes);
  free(dead);
  return status;
}

static int search_column(struct source *source, const struct layout *layout,
                         enum uniqueness *uniqueness, struct error *error) {
  const struct batch *batches;
  int count, status = batch_divide(source, SLICE_ROWS, &batches, &count, error);
  if (status != SQLITE_OK)
    return status;
  struct search search = {layout, .hash_bits = 1, .verdict = UNIQUENESS_SEQUENCE};
  while ((int64_t)1 << search.hash_bits < 2 * source->rows)
    search.hash_bits++;
  size_t words = (size_t)1 << search.hash_bits;
  if ((layout->high - layout->low) / 64 < words) {
    words = (layout->high - layout->low) / 64 + 1;
    search.hash_bits = 0;
  }
  search.words = calloc(words, sizeof *search.words);
  if (!search.words)
    return error_no_memory(error);
  for (int i = 0; i < count && status == SQLITE_OK && search.verdict != UNIQUENESS_NONE; i++)
    status = search_batch(&search, source, &batches[i], error);
  free(search.words);
  *uniqueness = search.verdict;
  return status;
}

/* Most keys ascend, which each part can tell by itself, given that their bounds do. */
struct ascent {
  int width;
  _Atomic bool descends;
};

#define CHECK_ASCENT(type)                                                                         \
  for (size_t row = 1; row < rows; row++)                                                          \
    descends |= ((const type *)codes)[row] <= ((const type *)codes)[row - 1];                      \
  return !descends

static VECTORISED bool ascend(const void *codes, int width, size_t rows) {
  int descends = false;
  switch (width) {
  case 1:
    CHECK_ASCENT(uint8_t);
  case 2:
    CHECK_ASCENT(uint16_t);
  case 4:
    CHECK_ASCENT(uint32_t);
  default:
    CHECK_ASCENT(uint64_t);
  }
}

static void check_part(void *context, const void *codes, size_t rows) {
  struct ascent *ascent = context;
  if (!ascend(codes, ascent->width, rows))
    ascent->descends = true;
}

static bool parts_ascend(const struct source *source, const struct opened_layout *opened) {
  const struct code_range *parts = opened->ranges + opened->leaf_count;
  for (int part = 1; part < source->part_count; part++)
    if (parts[part].low <= parts[part - 1].high || parts[part].high < parts[part].low)
      return false;
  return !opened->layout.nullable;
}

/* UNIQUENESS_NONE only says that the codes do not ascend. */
static int search_ascent(struct source *source, const struct layout *layout,
                         enum uniqueness *uniqueness, struct error *error) {
  *uniqueness = UNIQUENESS_NONE;
  if (layout_opened(layout)->is_held || !parts_ascend(source, layout_opened(layout)))
    return SQLITE_OK;
  struct ascent ascent = {layout->width, false};
  int status = layout_visit_codes(source, layout, check_part, &ascent, error);
  bool fills_range = layout->high - layout->low == (uint64_t)source->rows - 1;
  if (!ascent.descends)
    *uniqueness = fills_range ? UNIQUENESS_SEQUENCE : UNIQUENESS_ASCENDING;
  return status;
}

static int find_uniqueness(struct source *source, const struct layout *layout,
                           enum uniqueness *uniqueness, struct error *error) {
  *uniqueness = layout->kind == LAYOUT_TEXT ? UNIQUENESS_NONE : UNIQUENESS_UNIQUE;
  if (layout->kind == LAYOUT_TEXT || layout->high < layout->low)
    return SQLITE_OK;
  const struct batch *all;
  int count, status = batch_divide(source, INT64_MAX, &all, &count, error);
  if (status != SQLITE_OK)
    return status;
  if (!layout->nullable && !all->has_dead && (uint64_t)all->rows - 1 > layout->high - layout->low) {
    *uniqueness = UNIQUENESS_NONE;
    return SQLITE_OK;
  }
  struct hash content[] = {all->identity, all->dead_identity, layout->identity};
  struct hash key = form_key(cache_key(hash_bytes(content, sizeof content), "uniqueness", 0),
                             layout->column, layout_opened(layout)->form);
  if (!source->transient && cache_read_note(key, uniqueness, sizeof *uniqueness))
    return SQLITE_OK;
  status = search_ascent(source, layout, uniqueness, error);
  if (status == SQLITE_OK && *uniqueness == UNIQUENESS_NONE)
    status = search_column(source, layout, uniqueness, error);
  if (status == SQLITE_OK && !source->transient)
    cache_write_note(key, uniqueness, sizeof *uniqueness);
  return status;
}

int layout_uniqueness(struct source *source, const struct layout *layout,
                      enum uniqueness *uniqueness, struct error *error) {
  struct opened_layout *opened = layout_opened(layout);
  int status = opened->knows_uniqueness
                   ? SQLITE_OK
                   : find_uniqueness(source, layout, &opened->uniqueness, error);
  opened->knows_uniqueness = status == SQLITE_OK;
  *uniqueness = opened->uniqueness;
  return status;
}
