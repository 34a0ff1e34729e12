/* A layout: how one column of a source looks to kernels, the same in every batch.
 *
 * Except in LAYOUT_TEXT, a row is an unsigned code of `width` bytes. Code 0 is NULL, and the other
 * codes are in the order of their values. */
#ifndef SIEVE_COLUMN_LAYOUT_H
#define SIEVE_COLUMN_LAYOUT_H

#include "column/source.h"

enum layout_kind {
  /* The value is base + code, wrapping. A column with no value at all is this kind, with `high`
   * below `low`. */
  LAYOUT_INTEGER,
  /* The value is (double)(base + code) / 10^scale, and |base + code| is below 2^53. */
  LAYOUT_DECIMAL,
  /* The code is the double's bits, all flipped if it is negative, and else only the sign. */
  LAYOUT_DOUBLE,
  /* The value is values[code]. Any column can be laid out so. */
  LAYOUT_DICTIONARY,
  /* Nearly unique text, with no other type but NULL. A batch starts with rows + 1 offsets of 8
   * bytes, counted from its own start: row i runs from offset i to offset i + 1, and is NULL if the
   * top bit of offset i + 1 is set. The padding has offsets too, and zeros follow the text. */
  LAYOUT_TEXT
};

#define TEXT_NULL_BIT ((uint64_t)1 << 63)

struct layout {
  enum layout_kind kind;
  int column;
  int width;       /* 1, 2, 4 or 8 */
  int packed_bits; /* of a code where it is packed, if that is fewer than the width has; or 0 */
  bool nullable;
  bool whole_is_integer; /* of decimals and doubles: whole values below 2^53 are INTEGER */
  uint64_t low, high;    /* no code but 0 lies outside these; batch_fill() makes sure */
  int64_t base;          /* chosen with slack, so that most writes leave the codes as they are */
  int scale;
  double least_magnitude; /* of doubles: no value but zero is smaller in magnitude; may be 0 */
  /* Of a dictionary: high + 1 values in the order of value_compare_exactly(), from values[0], which
   * is NULL. Some may belong to dead rows only. */
  const struct value *values;
  struct dictionary *dictionary; /* that holds them, if they are a column's */
  unsigned types;       /* bit 1 << SQLITE_INTEGER and so on, for every type that may occur */
  struct hash identity; /* equal when equal values have equal codes */

  const struct layout *whole; /* these two are set by layout_leading() */
  int shift;
  const struct layout *finer; /* and this one by layout_further() */
};

/* The bits in which a device keeps each code, as column/bit_stream.h has it; or 0 for whole bytes.
 * Only on a GPU is unpacking quicker than reading more. */
static inline int layout_packing(const struct layout *layout, bool on_gpu) {
  return on_gpu || layout->finer ? layout->packed_bits : 0;
}

static inline int layout_stored_bits(const struct layout *layout, bool on_gpu) {
  int bits = layout_packing(layout, on_gpu);
  return bits ? bits : 8 * layout->width;
}

enum form {
  FORM_NATURAL,    /* the narrowest layout that holds the column */
  FORM_DICTIONARY, /* a dictionary, however many values there are */
  /* A dictionary in which each valid time YYYY-MM-DD[ T]HH:MM[:SS[.F[F[F]]]][Z], with HH below 24,
   * has its minutes and all that follows replaced by "00". Other values stay whole. */
  FORM_HOUR
};

/* The layout lives as long as the source. Numeric layouts come from summaries alone; a dictionary
 * is built once for each content and shared by the process. SIEVE_DECLINED if a dictionary would
 * have more than `most_values`. */
MUST_USE int layout_open(struct source *source, int column, enum form form, int64_t most_values,
                         const struct layout **layout, struct error *error);

/* About how long it would take now to make the column's dictionary; 0 if it needs none. Nearly
 * unique text needs one only if it is to be `coded`. */
double layout_seconds_to_open(struct source *source, int column, bool coded);

/* The value of a code, in any layout but LAYOUT_TEXT. */
struct value layout_value(const struct layout *layout, uint64_t code);

/* The same in LAYOUT_DOUBLE. */
static inline double code_double(uint64_t code) {
  return value_integer((int64_t)(code >> 63 ? code ^ (uint64_t)1 << 63 : ~code)).real;
}

static inline uint64_t code_read(const void *codes, int width, size_t row) {
  if (width == 1)
    return ((const uint8_t *)codes)[row];
  if (width == 2)
    return ((const uint16_t *)codes)[row];
  return width == 4 ? ((const uint32_t *)codes)[row] : ((const uint64_t *)codes)[row];
}

static inline void code_write(void *codes, int width, size_t row, uint64_t code) {
  assert(width == 8 || code >> 8 * width == 0);
  if (width == 1)
    ((uint8_t *)codes)[row] = (uint8_t)code;
  else if (width == 2)
    ((uint16_t *)codes)[row] = (uint16_t)code;
  else if (width == 4)
    ((uint32_t *)codes)[row] = (uint32_t)code;
  else
    ((uint64_t *)codes)[row] = code;
}

/* The bytes that a code up to `high` needs. */
static inline int width_for(uint64_t high) {
  return high <= UINT8_MAX ? 1 : high <= UINT16_MAX ? 2 : high <= UINT32_MAX ? 4 : 8;
}

/* About how many bytes a row takes in a batch that is not packed. */
double layout_row_bytes(const struct layout *layout);

/* The bits that tell the codes from `low` to `high` apart. */
int layout_bits(const struct layout *layout);

/* The layout of the first `bits` of those, from 1 up, of any layout but LAYOUT_TEXT. It is read and
 * cached like any other, but its codes are those of leading_of(), so 0 is NULL only if `nullable`.
 * With more bits each bucket is cut in two, until `shift` is 0. */
MUST_USE int layout_leading(struct source *source, const struct layout *layout, int bits,
                            const struct layout **leading, struct error *error);

/* The next 1, 2 or 4 bits after those of `leading`, which every device packs. With them
 * a row's code in the layout `finer` is (its bucket << bits | them) - nullable * (2^bits - 1). */
MUST_USE int layout_further(struct source *source, const struct layout *leading, int bits,
                            const struct layout **further, struct error *error);

/* The bucket of a code other than 0. */
static inline uint64_t leading_of(const struct layout *leading, uint64_t code) {
  assert(code >= leading->whole->low);
  return ((code - leading->whole->low) >> leading->shift) + leading->nullable;
}

struct code_span {
  uint64_t first, count;
};

/* The buckets that hold some of the codes, which may include NULL's, and those that hold no other.
 * A count may be one more than the leading layout's width can hold. */
void leading_ranges(const struct layout *leading, struct code_span codes, struct code_span *maybe,
                    struct code_span *sure);

enum uniqueness {
  UNIQUENESS_NONE,
  UNIQUENESS_UNIQUE,    /* no two rows that are alive share a code other than 0 */
  UNIQUENESS_ASCENDING, /* better: each row, dead or alive, has a greater code than the last */
  UNIQUENESS_SEQUENCE   /* better still: row i, dead or alive, has the code low + i */
};

/* Reads the column the first time, and remembers the answer for its content. */
MUST_USE int layout_uniqueness(struct source *source, const struct layout *layout,
                               enum uniqueness *uniqueness, struct error *error);

#endif
