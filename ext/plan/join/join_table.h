/* One side of a join, stored so that rows can be looked up by their keys.
 *
 *   keys                         slot              holds
 *   one, in a narrow range       the key itself    a bitmap, which is the whole answer
 *     and unique                                   also the row of each slot
 *     and ascending                              no more: the row is counted; see column/key_rows.h
 *     and counting 1, 2, 3...                      no more: the slot is the row
 *     and repeated                                 also a chain of rows for each slot
 *   sparse, real or several      their hash        chains, whose rows are checked again
 *   none                         0                 one chain of all rows; but see band.h */
#ifndef SIEVE_PLAN_JOIN_JOIN_TABLE_H
#define SIEVE_PLAN_JOIN_JOIN_TABLE_H

#include "plan/join/join.h"

struct lookup {
  struct pipeline build; /* scans the input and filters it */
  struct join_key *keys;
  int key_count;

  /* Set by join_table_create(). */
  struct node *hit;   /* the probing row's slot has a row */
  struct node *first; /* if rows may repeat: the first link of its chain */
  struct join_table *table;

  /* Set by band_create(): a link leads to this, which tells the row; and the length of a chain. */
  struct node *entry;
  double entry_repeats;
};

/* Whether a key is its own slot, for an input of so many rows. */
bool join_key_is_dense(const struct join_key *key, double rows);

/* Whether a hit proves all the keys' equalities, and whether it has one row at most. */
bool lookup_is_exact(const struct lookup *lookup);
bool lookup_is_unique(const struct lookup *lookup);

/* About how many rows a hit has. */
double lookup_repeats(const struct lookup *lookup);

/* Adds the pipeline that fills the table. With `rows` the matching rows can be read: through a loop
 * from `first`, or if they are unique through the input's own row. */
void join_table_create(struct planner *planner, struct lookup *lookup, bool rows);

/* Lets a scan skip the rows whose key lies outside those in the table, where that may pay. */
void join_table_bound(struct planner *planner, const struct lookup *lookup, struct pipeline *scan);

#endif
