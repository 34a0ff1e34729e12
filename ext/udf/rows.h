/* A block whose rows are in the form that a user's kernels take (see udf/glue.h), so that
 * they need not leave the device. */
#ifndef SIEVE_UDF_ROWS_H
#define SIEVE_UDF_ROWS_H

#include "plan/core/plan.h"
#include "udf/definition.h"

/* What the kernel notes of the rows that it writes. The host clears it before each launch. */
struct row_notes {
  uint64_t text_bytes; /* that they need, whether or not there was room */
  uint64_t has_null;   /* in an integer; NULL is NaN in a real */
};

struct user_rows {
  struct block block;
  struct array *notes;    /* a struct row_notes and then the text; NULL if planning needed none */
  struct node *text_room; /* a mutable argument; NULL if there is no text */
};

/* The rows that `source` scans, with a word for each value, converted for its parameter. */
struct user_rows *user_rows_create(struct arena *arena, const struct block *source,
                                   struct expr *const *values,
                                   const struct user_parameter *const *parameters, int count);

void user_rows_make_room(struct user_rows *rows, size_t text_bytes);

#endif
