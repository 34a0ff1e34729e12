/* A run's rows on the host: fetched a window at a time, and turned into values. */
#ifndef SIEVE_EXEC_RESULT_H
#define SIEVE_EXEC_RESULT_H

#include "column/pick.h"
#include "exec/run.h"

/* Zeroed but for the run, it is ready to start. */
struct result {
  struct run *run;
  bool are_few; /* a LIMIT leaves few rows, so all are fetched at once */
  struct span span;
  int64_t span_rows, span_fetched;
  uint64_t *words; /* from malloc: a header, and then the rows at hand */
  size_t word_capacity;
  int64_t rows, next_row;
  struct value *values;
  int64_t first_picked, end_picked; /* the rows whose values were read from sources */
  struct result_column {
    struct value *values; /* of those rows, from malloc */
    struct picked_bytes bytes;
    struct buffer json;
  } * columns;
};

/* Runs the plan as far as its first rows. Like result_fetch(), it needs arena_run(). */
void result_start(struct result *result);

/* Replaces the rows at hand by the next ones. There are none only at the end. */
void result_fetch(struct result *result);

/* Decodes the next row at hand into `values`. */
MUST_USE int result_decode(struct result *result, struct error *error);

#endif
