/* Splits a query whose one large table is spread over many databases, each of which also has the
 * other tables whole. All three steps are SQL, so the engine runs them as it runs any query. */
#ifndef SIEVE_FRONT_SPLIT_H
#define SIEVE_FRONT_SPLIT_H

#include "front/schema.h"

/* The later steps read the rows of the one before from these tables, whose columns are c0, c1...
 * and have no types. */
#define PARTIALS_TABLE "sieve_partials"
#define MERGED_TABLE "sieve_merged"

struct split_steps {
  /* Runs on each shard. With `merge`, its first column is a hash of the group's key. */
  const char *partial;
  const char *merge; /* runs on any set of rows that is complete for its hashes; or NULL */
  const char *final; /* runs once, on all the rows; or NULL */
};

/* `sql` is a SELECT that SQLite has accepted. Declines one that cannot be split. */
struct split_steps split_query(struct connection *connection, struct arena *arena, const char *sql,
                               const char *table);

#endif
