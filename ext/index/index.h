/* USING sieve_index: a columnar copy of an ordinary table. */
#ifndef SIEVE_INDEX_INDEX_H
#define SIEVE_INDEX_INDEX_H

#include "column/source.h"

MUST_USE int index_register(struct connection *connection);

/* Whether the table is an index that inserts may get past until sieve_optimize is run. False if
 * that cannot be read. */
bool index_is_loose(struct source_table *table);

#endif
