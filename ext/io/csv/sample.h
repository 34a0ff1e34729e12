/* The first rows of a CSV file as one syntax splits them, and where among them the table starts. */
#ifndef SIEVE_IO_CSV_SAMPLE_H
#define SIEVE_IO_CSV_SAMPLE_H

#include "base/arena.h"
#include "base/value.h"
#include "io/csv/syntax.h"

/* Text that starts a row. */
struct csv_text {
  const unsigned char *bytes;
  size_t length;
  bool whole; /* the file ends with it */
};

struct sample_row {
  size_t start, end;
  struct value *fields; /* text with a NUL after it */
  int count;
  int filled;       /* fields that are not empty */
  int first, reach; /* the first of those, and one past the last */
  bool after_gap;   /* a blank row comes before it */
};

struct csv_sample {
  struct sample_row *rows; /* but for blank ones */
  int count;
  /* The shape of the later rows, which are surely data: the usual count of fields, and the span of
   * those that ever hold anything. */
  int usual, first, reach;
};

/* Runs inside arena_run(). It stops before a row that is cut short or badly quoted. */
struct csv_sample csv_sample_take(struct arena *arena, struct csv_syntax syntax,
                                  struct csv_text text, int most_rows);

/* The row that names the columns. Any above it are titles. */
int csv_sample_header(const struct csv_sample *sample);

/* Whether the numbers in a row make it look like data, and not like names. */
bool csv_sample_is_data(const struct csv_sample *sample, int row);

#endif
