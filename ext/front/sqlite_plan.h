/* How SQLite would run a block, as EXPLAIN QUERY PLAN tells it.
 *
 * SQLite does not promise the wording of that. A line that is not understood makes a loop unknown,
 * which costs speed and never a right answer. */
#ifndef SIEVE_FRONT_SQLITE_PLAN_H
#define SIEVE_FRONT_SQLITE_PLAN_H

#include "front/schema.h"
#include "host/values.h"

struct sqlite_loop {
  const char *detail; /* what follows the relation's name */
  int number;         /* of the relation; -1 inside a subquery that stands alone */
  bool nested;        /* in a subquery, or in a branch of an OR */
  bool searches;      /* it does not read all rows */
};

struct sqlite_plan {
  struct sqlite_loop *loops; /* from the outermost */
  int loop_count;
  bool sorts_rows;   /* all of them, for ORDER BY */
  bool sorts_groups; /* for GROUP BY */
};

/* Writes the block's SELECT, up to its GROUP BY or HAVING. */
void sqlite_plan_print_select(struct arena *arena, sqlite3_str *sql, const struct block *block,
                              bool with_having);

/* The plan for that SELECT, with or without the block's ORDER BY. No LIMIT has a part in it. */
struct sqlite_plan sqlite_plan_of(struct connection *connection, struct arena *arena,
                                  const struct block *block, struct parameters parameters,
                                  bool with_order);

/* The first loop over a relation, or NULL. */
const struct sqlite_loop *sqlite_plan_find(const struct sqlite_plan *plan,
                                           const struct relation *relation);

/* The index that a loop walks. NULL for the table itself, and for an automatic index. */
const struct btree *sqlite_loop_btree(const struct sqlite_loop *loop,
                                      const struct relation *relation);

/* Whether a loop walks an ordinary table or one of Sieve's, and so meets rows by rowid or by
 * primary key. */
bool sqlite_loop_walks_table(const struct sqlite_loop *loop, const struct relation *relation);

/* Whether SQLite builds an index for the loop, and whether a loop looks a column's value up. */
bool sqlite_loop_is_automatic(const struct sqlite_loop *loop);
bool sqlite_loop_searches_by(const struct sqlite_loop *loop, const char *column);

#endif
