/* What lies behind a layout, for the files of column/ and those that write codes on a device. */
#ifndef SIEVE_COLUMN_OPENED_LAYOUT_H
#define SIEVE_COLUMN_OPENED_LAYOUT_H

#include "column/dictionary.h"
#include "column/source_state.h"

/* The codes that some parts may hold. Without any but NULL, `high` is below `low`. */
struct code_range {
  uint64_t low, high;
  bool nullable;
};

static inline struct code_range code_range_union(struct code_range a, struct code_range b) {
  return (struct code_range){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                             a.nullable || b.nullable};
}

struct opened_layout {
  struct layout layout;
  struct opened_layout *next; /* of the same column */
  enum form form;
  bool is_held; /* by the source, as these very codes */
  const struct dictionary *dictionary;
  struct hash settled_identity; /* from dictionary_open(), or zero */
  double text_bytes;            /* of a row, on average */
  int64_t declined_at; /* if not negative, there is no layout: the column has more values */

  /* A binary tree. Node n covers nodes 2n and 2n + 1, and node leaf_count + p is part p. */
  struct code_range *ranges;
  int leaf_count;

  struct opened_layout *splits; /* from layout_leading() */
  int chosen_bits;              /* the leading bits that the last query used by itself, or 0 */

  bool knows_uniqueness;
  enum uniqueness uniqueness;
};

static inline struct opened_layout *layout_opened(const struct layout *layout) {
  return (struct opened_layout *)layout;
}

/* Its `packed_bits`. Codes that a source holds or decodes by itself stay in whole bytes. */
int layout_packed_bits(const struct source *source, const struct layout *layout);

static inline uint64_t double_code(double real) {
  uint64_t bits = (uint64_t)value_real(real).integer;
  return bits ^ ((0 - (bits >> 63)) | (uint64_t)1 << 63);
}

/* False if the layout has no code for the value. The code may lie outside [low, high]. */
bool layout_code(const struct layout *layout, struct value value, uint64_t *code);

/* Writes the codes of a chunk of `part`, having checked each against the part's summary. The chunk
 * may be packed, and may not be afterwards. */
MUST_USE int layout_encode(const struct source *source, const struct layout *layout, int part,
                           struct chunk *chunk, void *codes, struct error *error);

/* The same from what column/gathering.h has left, with no chunk. False if that cannot be done. */
bool layout_encode_known(const struct source *source, const struct layout *layout,
                         struct piece piece, void *codes);

/* Calls `work` with the codes of each whole part, in any order and on any thread. */
MUST_USE int layout_visit_codes(struct source *source, const struct layout *layout,
                                void (*work)(void *context, const void *codes, size_t rows),
                                void *context, struct error *error);

int layout_false_summary(const struct source *source, const struct layout *layout, int part,
                         struct error *error);

#endif
