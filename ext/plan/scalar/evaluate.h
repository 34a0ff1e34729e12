/* What only SQLite gets right, done by SQLite while the plan is made: constants, and expressions
 * over the values of dictionaries. Any error declines, since the real query might avoid it. */
#ifndef SIEVE_PLAN_SCALAR_EVALUATE_H
#define SIEVE_PLAN_SCALAR_EVALUATE_H

#include "plan/core/context.h"
#include "plan/native/native.h"

/* The values that one column of an evaluation takes. */
struct axis {
  const struct value *values;
  int64_t count;
  struct column_type type;
};

/* The value of SQL text over the columns c0, c1..., for each combination of their values. The last
 * axis varies fastest. */
struct value *evaluate_over(struct planner *planner, const char *expression,
                            const struct axis *axes, int axis_count);

/* The same for each row of columns that have one length. */
struct value *evaluate_along(struct planner *planner, const char *expression,
                             const struct axis *columns, int column_count);

/* The place of each value among the distinct ones under a collation, from 0 for NULL. */
uint64_t *evaluate_ranks(struct planner *planner, const struct value *values, int64_t count,
                         const char *collation);

/* Of an expression for which expr_is_constant() holds, or would but for subqueries that stand
 * alone.
 */
struct value evaluate_constant(struct planner *planner, const struct expr *expr);

/* The connection's, as far as it bears on the expression. */
const struct dialect *evaluate_dialect(struct planner *planner, const struct expr *expr);

/* Whether a collation is SQLite's own NOCASE. Applications replace that to fold more letters. */
bool evaluate_is_nocase(struct planner *planner, const char *collation);

/* The first column of a subquery that stands alone, up to `limit` rows. */
struct value *evaluate_rows(struct planner *planner, const char *sql, int64_t limit,
                            int64_t *count);

#endif
