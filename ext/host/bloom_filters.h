/* SQLite 3.38 to 3.41 hash text into a join's Bloom filter by its length, and so lose rows under
 * RTRIM and under collations that equate texts of different lengths. A table of Sieve's changes the
 * plan of a join, and could lead SQLite to such a filter where an ordinary table would not. So in
 * those versions a statement that has one is planned without them. */
#ifndef SIEVE_HOST_BLOOM_FILTERS_H
#define SIEVE_HOST_BLOOM_FILTERS_H

#include "base/sqlite.h"

/* For the end of xBestIndex. */
void bloom_filters_suspend(sqlite3 *db);

/* For xOpen, which is the first that a table hears once the statement is prepared. */
void bloom_filters_resume(sqlite3 *db);

#endif
