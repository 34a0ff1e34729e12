/* A formula: an expression of one value or several, as a list of native calls that any thread can
 * run. */
#ifndef SIEVE_PLAN_SCALAR_FORMULA_H
#define SIEVE_PLAN_SCALAR_FORMULA_H

#include "plan/core/context.h"
#include "plan/native/native.h"

struct formula {
  struct formula_step *steps; /* the first are the values, and the last is the result */
  int step_count, value_count;
  int time_bytes; /* the most that a call reads of a value, by coarsen_bytes_read(); or 0 */
  const struct dialect *dialect;
  bool is_native; /* else some call is undecided for every value */
  /* Whether its results are the same in any connection with this `setting`, at any time. */
  bool is_lasting;
  struct hash setting; /* its constants and the dialect */
};

/* A part of an expression that stands for the value of this number. */
struct formula_leaf {
  const struct expr *expr;
  int value;
};

/* The expression reads nothing of a row but through its leaves. */
const struct formula *formula_of(struct planner *planner, const struct expr *expr,
                                 const struct formula_leaf *leaves, int leaf_count);

/* One function of the value, which must decide every one. */
const struct formula *formula_of_native(struct arena *arena, const struct native *native);

/* What one thread needs to run it. */
struct workspace {
  const struct formula *formula;
  struct value *values, *arguments;
  struct buffer *spaces;
  bool read_clock; /* or may have, so that some result does not last after all */
  bool failed;     /* for lack of memory */
};

/* It is to be closed even if it has failed. */
struct workspace workspace_open(const struct formula *formula);
void workspace_close(struct workspace *workspace);

/* `value` is the first, and the caller sets the rest among the workspace's `values`. The result may
 * be undecided. Its bytes last until the next run. */
struct value formula_run(struct workspace *workspace, struct value value);

/* The same, once. */
struct value formula_apply(struct arena *arena, const struct formula *formula, struct value value);

#endif
