/* Writes a resolved statement, or a part of it, as SQL: the user's own text with some AST nodes
 * replaced. */
#ifndef SIEVE_FRONT_RENDER_H
#define SIEVE_FRONT_RENDER_H

#include "front/resolve.h"

/* A SELECT that stands alone: it has the CTEs that it needs, its tables have their schemas, and its
 * parameters are ?N. The second is a SELECT of all the columns of an item that names a CTE. */
const char *render_alone(struct arena *arena, const struct select *select);
const char *render_cte(struct arena *arena, const struct item *item);

/* The statement with each compiled core reading its `call`, and with the views that hold such cores
 * written out. Parameters keep their numbers and names. */
const char *render_statement(struct arena *arena, const struct resolution *resolution);

#endif
