/* Statements whose blocks run on the device where they can. */
#ifndef SIEVE_REWRITE_STATEMENT_H
#define SIEVE_REWRITE_STATEMENT_H

#include "base/arena.h"
#include "host/connection.h"
#include "host/options.h"
#include "host/values.h"
#include "plan/core/plan.h"

/* Prepares text that must be one read-only SELECT, without rewriting it. */
MUST_USE int statement_prepare_plain(struct connection *connection, const char *sql,
                                     sqlite3_stmt **statement, struct error *error);

/* The same, rewritten. Under offload=always, one that reads Sieve's columns must have a block that
 * compiles. On failure *statement is NULL. */
MUST_USE int statement_prepare(struct connection *connection, const char *sql,
                               sqlite3_stmt **statement, struct error *error);

/* Rewrites, prepares and binds a SELECT that is part of a running query: a subquery, or the rows of
 * a relation. What does not compile is SQLite's, under offload=always too. The arena finalizes the
 * statement. */
sqlite3_stmt *statement_nested(struct connection *connection, struct arena *arena, const char *sql,
                               struct parameters parameters, enum nested nested);

/* An argument that must be one read-only SELECT, prepared to run on the device where it can. The
 * arena finalizes it. */
sqlite3_stmt *argument_query(struct call *call, sqlite3_value *argument, bool for_columns);

/* The same for argument `index`, with all that follow it bound as its parameters. It may be
 * meant for rewrite/columns.h. */
sqlite3_stmt *argument_query_with(struct call *call, int index, bool for_columns);

/* One SELECT that is a single block. */
struct single_block {
  const struct block *block;
  const char *sql; /* stands alone, and gives the block's outputs in SQLite */
  /* For each result column, its number among the outputs, or -1 if the tail computes it. */
  const int *results;
  int result_count;
  bool has_tail; /* some clause (HAVING, DISTINCT, ORDER BY, LIMIT or a window) follows the block */
};

/* Binds one read-only SELECT and asks the authorizer. The result lives as long as the arena.
 * Declines one that is not a single block, or that the authorizer hides something from. */
struct single_block statement_block(struct connection *connection, struct arena *arena,
                                    const char *sql);

/* What the engine needs to run a block, whose subqueries it prepares in that way. */
static inline struct plan_request statement_request(struct connection *connection,
                                                    const struct block *block,
                                                    struct parameters parameters) {
  return (struct plan_request){connection, NULL, block, parameters, .nested = statement_nested};
}

#endif
