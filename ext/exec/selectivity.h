/* The share of a table's rows that a condition leaves, for estimates made before any plan. */
#ifndef SIEVE_EXEC_SELECTIVITY_H
#define SIEVE_EXEC_SELECTIVITY_H

#include "plan/core/plan.h"

#define GUESSED_EQUAL 0.1

/* A conjunct that compares one column with constants. */
struct column_test {
  const struct expr *conjunct, *column;
  const struct expr *low, *high; /* either may be NULL */
  int equals;                    /* how many values it allows, or 0 for a range */
};

bool column_test_read(const struct expr *expr, const struct relation *relation,
                      struct column_test *test);

/* Takes the chunk's values as evenly spread between its bounds. */
double selectivity_in_chunk(const struct column_test *test, struct parameters parameters,
                            const struct chunk_summary *chunk, double rows);

/* From the form of the condition alone. */
double selectivity_guess(const struct expr *condition);

#endif
