/* One column of a CSV file: what its fields show, and their values. verdict.h says what follows
 * from the evidence. Any thread may call these. */
#ifndef SIEVE_IO_CSV_COLUMN_H
#define SIEVE_IO_CSV_COLUMN_H

#include "column/chunk.h"
#include "io/csv/block.h"

/* A field that a message may show. */
struct csv_example {
  int64_t offset;
  unsigned kind; /* 0 if there is none */
  char text[44];
};

/* What a column's fields have been so far. A zeroed struct has seen none. */
struct csv_evidence {
  unsigned kinds[2]; /* in each style */
  uint64_t units;
  struct csv_example odd;
};

enum csv_doubt {
  DOUBT_NONE,
  DOUBT_TWO_NUMBERS,
  DOUBT_MARKS,
  DOUBT_LIST,
  DOUBT_TWO_DATES,
  DOUBT_ORDER,
  DOUBT_CENTURY,
  DOUBT_DEBIT,
  DOUBT_UNIT,
  DOUBT_HEADING
};

struct csv_verdict {
  const char *type; /* the declared type of a new column; one string constant for each */
  int style;
  bool is_text; /* so NA and true are text as well */
  enum csv_doubt doubt;
};

struct csv_column {
  const struct csv_dialect *dialect;
  int index;
  struct column_type type; /* in the table; `declared` is NULL while that is to be found */
  bool is_found;           /* the type came from a survey, so it settles no doubt */
  struct field_style styles[2];
  enum date_order order; /* that the option or the declared type gives */
  struct csv_evidence *evidence;
  struct csv_verdict verdict;
  struct csv_example refused; /* the first field that the type cannot hold */
};

/* Sets the type and the styles. The strings stay the caller's. */
void csv_column_declare(struct csv_column *column, const char *name, const char *declared);

/* Whether the user has said that it holds numbers. */
static inline bool csv_column_expects_numbers(const struct csv_column *column) {
  return column->type.affinity >= AFFINITY_NUMERIC && !column->is_found;
}

/* Whether a bare field of digits is always that integer. */
bool csv_column_takes_integers(const struct csv_column *column);

/* Whether more fields could change the verdict. */
bool csv_column_is_open(const struct csv_column *column);

/* Adds the blocks' fields to the evidence and, unless `chunk` is NULL, fills it with their values
 * by the verdict. Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int csv_column_read(struct csv_column *column, const struct csv_block *blocks, int count,
                             struct chunk *chunk);

#endif
