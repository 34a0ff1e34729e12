/* A chunk: the decoded values of one column over a run of rows. Segments, Parquet pages, CSV
 * fields, Arrow arrays and SQLite's rows all meet in this form. */
#ifndef SIEVE_COLUMN_CHUNK_H
#define SIEVE_COLUMN_CHUNK_H

#include "base/error.h"
#include "base/value.h"
#include "column/decimal.h"
#include "column/packed.h"

#include <stddef.h>

enum chunk_kind {
  CHUNK_INTEGER, /* row i is integers[i] */
  CHUNK_DECIMAL, /* row i is (double)integers[i] / 10^scale, with |integers[i]| below 2^53 */
  CHUNK_REAL,    /* row i is reals[i] */
  CHUNK_CODED,   /* row i is values[codes[i]]; the values may be unsorted, repeated or unused */
  CHUNK_VALUES   /* row i is values[i] */
};

/* Every array is the chunk's own, from malloc. A zeroed struct is an empty chunk. */
struct chunk {
  enum chunk_kind kind;
  uint32_t rows;
  int scale;             /* of CHUNK_DECIMAL; at most 22 */
  bool whole_is_integer; /* in CHUNK_DECIMAL and CHUNK_REAL, whole values below 2^53 are INTEGER */
  uint8_t *nulls;        /* a byte a row, 1 for NULL, whatever the kind; or no array for none */
  int64_t *integers;
  double *reals;
  uint32_t *codes;
  struct value *values;
  uint32_t value_count;
  void *bytes; /* what the values and `packed` point into */
  /* Unless its count is 0, it stands for `integers` or `codes` until chunk_unpack(). A function
   * that takes such a chunk says so. */
  struct packed packed;
};

/* What a chunk holds, known without decoding it. Each claim may be looser than the truth. */
struct chunk_summary {
  unsigned types;        /* bit 1 << SQLITE_INTEGER and so on, SQLITE_NULL included */
  int scale;             /* every number is an integer below 2^53 over 10^scale; -1 if not */
  bool whole_is_integer; /* a number is INTEGER exactly when it is whole and below 2^53 */
  bool repetitive;       /* text that suits a dictionary, as opposed to nearly unique text */
  bool varied; /* such text, but of so many values that the dictionary takes long to make */
  bool no_numeric_text;   /* no text is one that affinity could make a number of */
  struct value low, high; /* bounds on the values that are not NULL; NULL for no bound */
  double least_magnitude; /* no number but zero is smaller in magnitude; 0 if not known */
  int64_t byte_count;     /* the total length of text and blobs, or -1 if not known */
};

static inline struct value chunk_value(const struct chunk *chunk, uint32_t row) {
  assert(row < chunk->rows);
  if (chunk->nulls && chunk->nulls[row])
    return value_null();
  switch (chunk->kind) {
  case CHUNK_INTEGER:
    return value_integer(chunk->integers[row]);
  case CHUNK_DECIMAL:
    return value_number((double)chunk->integers[row] / decimal_power(chunk->scale),
                        chunk->whole_is_integer);
  case CHUNK_REAL:
    return value_number(chunk->reals[row], chunk->whole_is_integer);
  case CHUNK_CODED:
    return chunk->values[chunk->codes[row]];
  default:
    return chunk->values[row];
  }
}

/* The same for a chunk that may be packed. */
struct value chunk_packed_value(const struct chunk *chunk, uint32_t row);

/* The bounds point into the chunk. */
void chunk_summarize(const struct chunk *chunk, struct chunk_summary *summary);

/* Of any number of rows that have these values. */
struct chunk_summary chunk_summary_of(struct value *values, uint32_t count);

/* Whether so many distinct values among so many rows suit a dictionary. */
static inline bool chunk_is_repetitive(uint64_t distinct, uint64_t rows) {
  return distinct * 10 <= rows * 9;
}

static inline bool chunk_has_few_values(uint32_t values, uint32_t rows) {
  return values < rows / 8;
}

/* Fills a chunk with one value, which it copies. Returns SQLITE_OK or SQLITE_NOMEM; either way the
 * chunk can be freed. */
MUST_USE int chunk_repeat(struct value value, uint32_t rows, struct chunk *chunk);

/* Returns SQLITE_OK or SQLITE_NOMEM; either way the chunk can be freed. */
MUST_USE int chunk_unpack(struct chunk *chunk);

/* About how many bytes the arrays take. */
size_t chunk_memory(const struct chunk *chunk);

/* Leaves the chunk empty. */
void chunk_free(struct chunk *chunk);

/* Collects values of any type, copying their bytes, into a chunk of the narrowest kind. */
struct chunk_builder;
struct chunk_builder *chunk_builder_create(void);
MUST_USE int chunk_builder_add(struct chunk_builder *builder, const struct value *value);
MUST_USE int chunk_builder_add_integers(struct chunk_builder *builder, const int64_t *integers,
                                        uint32_t count);

/* Adds the value of an earlier row. */
MUST_USE int chunk_builder_repeat(struct chunk_builder *builder, uint32_t row);

/* Adds a value to each builder, and the length of the text and blobs to *byte_count. */
MUST_USE int chunk_builders_add(struct chunk_builder *const *builders, const struct value *row,
                                int count, int64_t *byte_count);

/* What was added so far. A value's bytes are valid until the next addition. */
struct value chunk_builder_value(const struct chunk_builder *builder, uint32_t row);

/* Leaves the builder empty. Like chunk_builder_add(), returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int chunk_builder_finish(struct chunk_builder *builder, struct chunk *chunk);
void chunk_builder_free(struct chunk_builder *builder);

#endif
