/* A block: a run of whole rows of a CSV file, which one thread parses. */
#ifndef SIEVE_IO_CSV_BLOCK_H
#define SIEVE_IO_CSV_BLOCK_H

#include "column/chunk.h"
#include "io/csv/dialect.h"

struct csv_block {
  const struct text_file *file;
  const struct csv_dialect *dialect;
  const unsigned char *bytes;
  size_t length;
  int64_t offset; /* in the file */
};

/* Why a field among numbers is not read without an option. */
enum csv_doubt {
  DOUBT_NONE,
  DOUBT_STYLE, /* it is a number only in another style than the file's */
  DOUBT_DEBIT,
  DOUBT_UNIT,
  DOUBT_MISSING,
  DOUBT_HEADING /* it is the column's name */
};

/* What a column's fields have been so far. A zeroed struct has seen none. */
struct csv_evidence {
  unsigned kinds; /* of enum field_kind */
  uint64_t units; /* of struct bare_field */
  /* The first field, if any, that is in doubt. */
  enum csv_doubt doubt;
  int64_t odd_offset;
  char odd[40];
};

/* Adds to each column's evidence. One that is known to be text costs nothing. */
MUST_USE int csv_block_survey(const struct csv_block *block, struct csv_evidence *evidence,
                              struct error *error);

/* Fills a zeroed chunk for each column, with values that suit its affinity. A field that is no
 * number is refused by an INTEGER or REAL column. The caller frees the chunks in any case. */
MUST_USE int csv_block_convert(const struct csv_block *block, const struct column_type *columns,
                               struct chunk *chunks, struct error *error);

#endif
