/* A derivation: a whole SELECT as a tree of steps that Sieve runs by itself, so that no row passes
 * through SQLite between them. The leaves are blocks that have no tail, and every other step works
 * on the sheets of sheet/sheet.h. Each gives the rows that SQLite would, in the same order. */
#ifndef SIEVE_FRONT_DERIVATION_H
#define SIEVE_FRONT_DERIVATION_H

#include "front/query.h"

struct sort_term {
  int column;
  const char *collation; /* NULL for BINARY */
  bool descending, nulls_first;
};

struct sort_terms {
  struct sort_term *items;
  int count;
};

enum sheet_function {
  /* Of windows. These six only number rows. */
  FUNCTION_ROW_NUMBER,
  FUNCTION_RANK,
  FUNCTION_DENSE_RANK,
  FUNCTION_PERCENT_RANK,
  FUNCTION_CUME_DIST,
  FUNCTION_NTILE,
  /* Up to max(), these give some row's value. */
  FUNCTION_LAG,
  FUNCTION_LEAD,
  FUNCTION_FIRST_VALUE, /* from here on they see a frame */
  FUNCTION_LAST_VALUE,
  FUNCTION_NTH_VALUE,
  FUNCTION_MIN,
  FUNCTION_MAX,
  FUNCTION_COUNT,
  FUNCTION_SUM,
  FUNCTION_TOTAL,
  FUNCTION_AVG,

  /* Gathered aggregates; see sheet/gathered.h. */
  FUNCTION_CONCATENATE,
  FUNCTION_CORRELATION,
  FUNCTION_QUANTILE, /* Sieve's. The next three are SQLite's */
  FUNCTION_PERCENTILE,
  FUNCTION_PERCENTILE_CONT,
  FUNCTION_PERCENTILE_DISC,
  FUNCTION_MODE, /* from here on they give some row's value */
  FUNCTION_ARG_MIN,
  FUNCTION_ARG_MAX
};

struct sheet_call {
  enum sheet_function function;
  int argument, second;        /* columns, or -1. The first is NULL where FILTER drops the row */
  const struct expr *constant; /* an offset, a count, a fraction or a separator; or NULL */
  const char *collation;       /* of the argument */
  struct sort_terms terms;     /* of a gathered aggregate: the keys, and then its own */
};

/* Calls that see the same rows in the same order. */
struct window {
  struct sort_terms terms;
  int partition_count; /* of those, at the start */
  struct frame frame;
  struct sheet_call *calls;
  int call_count;
  /* Unless NULL, a constant: later steps drop each partition's rows that rank behind so many. */
  const struct expr *leaders;
};

enum derivation_kind {
  DERIVE_BLOCK,    /* the rows of `block` */
  DERIVE_COMPOUND, /* `input` and `other` under `compound`, with `terms` for all the columns */
  DERIVE_DISTINCT, /* by `terms` */
  DERIVE_SORT,     /* by `terms`, if there are any; and then `limit` and `offset` */
  DERIVE_WINDOW,   /* adds a column for each call of `window` */
  /* The same for the groups of `input`, whose rows are those of `other`. `block` is the grouping as
   * SQLite would run it. `kernels`, unless it is NULL, gives the same, and is quicker for few
   * groups.
   */
  DERIVE_GATHER,
  /* Adds the outputs of `block`, if any, whose one relation is the input. Then it drops the rows in
   * which the column `filter`, unless that is -1, is 0, and leaves the columns `picks`. */
  DERIVE_PROJECT
};

struct derivation {
  enum derivation_kind kind;
  int column_count;
  const struct derivation *input, *other, *kernels;
  bool streams; /* SQLite may have its first rows long before its last */

  struct block *block;
  bool only_lists; /* every row of one relation, but for what its reader drops anyway */
  enum block_runner {
    RUN_ANYWHERE,
    RUN_AS_STATEMENT, /* it needs a tail after all */
    RUN_IN_ENGINE     /* if that declines, so does the whole derivation */
  } runner;

  enum compound compound;
  struct sort_terms terms;
  const struct expr *limit, *offset;
  struct window window;
  int filter;
  int *picks;
};

/* The columns that a block without a tail gives. */
static inline int block_result_count(const struct block *block) {
  return block->results ? block->result_count : block->output_count;
}

#endif
