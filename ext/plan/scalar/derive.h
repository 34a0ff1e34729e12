/* Derived columns: a formula's results for each row of a table, or for each value of a dictionary.
 * All cores compute them, and SQLite those that are left undecided. They are kept part by part
 * under their content, so a later query only looks them up, and a write costs its own rows. */
#ifndef SIEVE_PLAN_SCALAR_DERIVE_H
#define SIEVE_PLAN_SCALAR_DERIVE_H

#include "plan/core/term.h"
#include "plan/scalar/formula.h"

enum {
  RECIPE_MOST_VALUES = 8
};

struct recipe {
  const struct formula *formula; /* which is lasting */
  const char *sql;               /* the same over c0, c1..., or a name for one that decides all */
  struct column_type types[RECIPE_MOST_VALUES]; /* of those */
};

/* `subject` is a TERM_CODE, or else a column. Declines if SQLite
 * would be asked about too many values. */
const struct term *derive(struct planner *planner, struct recipe recipe,
                          const struct term *subject);

/* The same for columns of an input's source, one for each value, which need not have terms. */
const struct term *derive_stored(struct planner *planner, struct recipe recipe, struct input *input,
                                 const int *columns);

/* How often this process has read most of the column to derive another. */
int derive_passes(const struct source *source, int column);

#endif
