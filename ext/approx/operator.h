/* What the operators share: each is a SELECT over the rows of a row set, which runs as kernels or,
 * failing that, in SQLite. Everything here runs inside arena_run(), with the tables held. */
#ifndef SIEVE_APPROX_OPERATOR_H
#define SIEVE_APPROX_OPERATOR_H

#include "approx/rowset.h"
#include "host/connection.h"

/* The row set's table is `f` in all SQL. */
struct operator_query {
  const struct rowset *set;
  const struct value *blob; /* the set as it was passed; NULL to read the whole table */

  bool with_rowid;     /* the rowid comes first in each row, */
  const char *results; /* and then these, if any */
  const char *join;    /* may be NULL */
  const char *keys;    /* to group and order by; may be NULL */

  const struct rowset_range *ranges;
  int range_count;
  bool approximate; /* kernels test the ranges on leading bits */

  /* Takes each row, whose bytes last only for the call. */
  void (*take)(void *context, const struct value *row);
  void *context;
};

/* Fails if the table has changed since the set's identity was taken. */
void operator_run(struct connection *connection, struct arena *arena,
                  const struct operator_query *query);

/* The identity of what Sieve now holds of the set's table. Fails unless that includes the columns
 * of its ranges, since a change to any other would go unnoticed. */
struct hash operator_identity(struct connection *connection, struct arena *arena,
                              const struct rowset *set);

/* Decodes a row set, and fails unless its table may be read and has not changed. */
struct rowset *operator_rowset(struct connection *connection, struct arena *arena,
                               const struct value *blob);

#endif
