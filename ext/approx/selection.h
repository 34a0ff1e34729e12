/* The operators' conditions, which SQL cannot write. Each is an expression that plans itself, and
 * its column must belong to a relation that Sieve holds. */
#ifndef SIEVE_APPROX_SELECTION_H
#define SIEVE_APPROX_SELECTION_H

#include "approx/rowset.h"
#include "front/query.h"

/* Whether the row is in the set, which outlives the expression. */
struct expr *selection_member(struct arena *arena, struct expr *rowid, const struct rowset *set);

/* Whether, going by the column's leading bits, `column <= constant` or `column >= constant` may be
 * true. It is exact where codes do not follow the comparison's order. */
struct expr *selection_maybe(struct arena *arena, struct expr *comparison);

#endif
