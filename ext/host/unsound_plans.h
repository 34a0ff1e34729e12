/* Before 3.42, two of SQLite's optimisations give wrong rows. A table of Sieve's changes the plan
 * of a join, and could lead SQLite to one where an ordinary table would not. So there they are off.
 */
#ifndef SIEVE_HOST_UNSOUND_PLANS_H
#define SIEVE_HOST_UNSOUND_PLANS_H

#include "base/sqlite.h"

/* Stepping to the next value of an IN, in place of a seek, can overstep a range on the b-tree's
 * next column. SQLite chooses that before it asks a virtual table anything, so this holds for the
 * whole connection. */
void seek_scans_disable(sqlite3 *db);

/* A join's Bloom filter hashes text by its length, and so loses rows under RTRIM and under
 * collations that equate texts of different lengths. For the end of xBestIndex. */
void bloom_filters_suspend(sqlite3 *db);

/* For xOpen, which is the first that a table hears once the statement is prepared. */
void bloom_filters_resume(sqlite3 *db);

#endif
