/* A hash table over a chunk, for the equality look-ups that keep a join that SQLite runs from
 * turning quadratic. It may give rows that are not equal, which SQLite then tests. */
#ifndef SIEVE_STORE_LOOKUP_H
#define SIEVE_STORE_LOOKUP_H

#include "host/affinity.h"
#include "store/cache.h"

enum {
  LOOKUP_END = (1 << 21) - 1, /* above every row */
  /* Making a hash table costs about as much as reading the chunk this many times. */
  SEARCHES_BEFORE_HASHING = 2
};

struct chunk_lookup {
  struct cache_item item;
  uint32_t mask;
  uint32_t *links; /* by row */
  uint32_t heads[];
};

/* Two values have the same key if they can be equal under numeric affinity or none, and any
 * built-in collation. A number nearly always has the key of its text too. */
MUST_USE int lookup_key(struct converter *converter, struct value value, uint64_t *key,
                        struct error *error);

struct lookup_rows {
  uint32_t count; /* at most LOOKUP_END */
  struct value (*value)(const void *context, uint32_t row);
  const void *context;
};

/* The caller hands the result to the host cache. */
MUST_USE int lookup_build(struct connection *connection, struct lookup_rows rows,
                          struct chunk_lookup **result, struct error *error);

/* The rows that may have a key, in ascending order, and then LOOKUP_END. */
uint32_t lookup_first(const struct chunk_lookup *lookup, uint64_t key);
uint32_t lookup_next(const struct chunk_lookup *lookup, uint64_t key, uint32_t row);

#endif
