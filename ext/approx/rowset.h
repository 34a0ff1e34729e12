/* Row sets: what the operators hand to each other, and its form as a BLOB.
 *
 *   "SvRS", and the version in 1 byte
 *   the identity of the table's content, in 16 bytes
 *   the schema and the table, as values (see table/record.h)
 *   the number of ranges in 1 byte, and for each its column, low and high as values
 *   the number of rows in 8 bytes, and unless that is 0:
 *     the first rowid in 8 bytes, a form in 1 byte, and the other rows in the shorter form:
 *     0: for each, a varint of how many rowids were skipped before it
 *     1: a bit for each rowid after the first, lowest bit first, up to the byte that has the last
 *   hash_short() of all the above, in 8 bytes */
#ifndef SIEVE_APPROX_ROWSET_H
#define SIEVE_APPROX_ROWSET_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "base/value.h"

#define ROWSET_RANGE_LIMIT 100

/* low <= column <= high, where a NULL bound is open. */
struct rowset_range {
  const char *column;
  struct value low, high;
};

struct rowset {
  const char *schema, *table;
  struct hash identity;
  struct rowset_range ranges[ROWSET_RANGE_LIMIT]; /* those that some rows may still fail */
  int range_count;
  int64_t *rows; /* rowids, ascending */
  int64_t row_count;
};

/* Appends to an empty buffer. */
void rowset_encode(const struct rowset *set, struct buffer *blob);

/* Fails through the arena unless the value is a whole row set. Bounds point into its bytes. */
struct rowset *rowset_decode(struct arena *arena, const struct value *blob);

#endif
