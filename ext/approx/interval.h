/* Interval arithmetic and logic: from an expression to ones that bound it by leading bits alone.
 * With more bits the bounds never widen, and with all of them they meet. */
#ifndef SIEVE_APPROX_INTERVAL_H
#define SIEVE_APPROX_INTERVAL_H

#include "front/query.h"

struct intervals {
  struct arena *arena;
  const struct expr **whole; /* columns that are read whole anyway */
  int whole_count;
};

/* A condition holds where `sure` is true, and nowhere but where `maybe` is. A null pointer is a
 * condition that always holds. */
struct verdict {
  struct expr *maybe, *sure;
};

/* A value lies from `low` to `high`, or is NULL. They are NULL only where the value is. */
struct range {
  struct expr *low, *high; /* null pointers if there is no rule for the expression */
  struct expr *present;    /* true only where the value is not NULL; if unset, wherever `low` is */
};

/* Of `condition` being true, or with `wanted` unset, of its being false. */
struct verdict interval_verdict(struct intervals *intervals, struct expr *condition, bool wanted);

/* From USE_NUMBER up, the bounds are numbers. */
struct range interval_range(struct intervals *intervals, struct expr *expr, enum column_use use);

/* Makers of expressions. A list of arguments ends with NULL. */
#define EXPRS(...) ((struct expr *[]){__VA_ARGS__, NULL})
struct expr *interval_make(struct intervals *intervals, enum expr_kind kind, const char *text,
                           struct expr **arguments);
struct expr *interval_literal(struct intervals *intervals, const char *text);

/* Either side may be a null pointer. */
struct expr *interval_and(struct intervals *intervals, struct expr *a, struct expr *b);

#endif
