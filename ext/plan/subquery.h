/* Subqueries inside expressions.
 *
 *   stands alone                 run first, by the engine or SQLite, and taken as constants
 *   IN over Sieve's tables,      joined: a test of a bitmap, or a search through chains
 *     and any correlated EXISTS
 *   correlated, of one row       a lookup by a unique key
 *   correlated aggregate         grouped once by the correlation's keys, then looked up */
#ifndef SIEVE_PLAN_SUBQUERY_H
#define SIEVE_PLAN_SUBQUERY_H

#include "plan/core/term.h"

const struct term *subquery_term(struct planner *planner, const struct expr *expr);

#endif
