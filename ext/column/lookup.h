/* A hash table over some columns of a part, for equality look-ups that SQLite repeats, in one
 * statement or in many. It may give rows that are not equal, which SQLite then tests. */
#ifndef SIEVE_COLUMN_LOOKUP_H
#define SIEVE_COLUMN_LOOKUP_H

#include "column/cache.h"
#include "host/affinity.h"

enum {
  LOOKUP_END = (1 << 21) - 1, /* above every row */
  KEY_MOST_COLUMNS = 8,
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
 * built-in collation. NULL has a key too, for IS. */
MUST_USE int lookup_key(struct converter *converter, struct value value, uint64_t *key,
                        struct error *error);

/* Every column that must be equal is part of the key, since any one alone may have few values. A
 * row's key starts at 0, and takes in each column's in turn. */
struct key_columns {
  int count;
  int columns[KEY_MOST_COLUMNS]; /* 0 past the count */
  int descending;                /* 1 if rows are numbered from the last */
};

static inline uint64_t lookup_extend_key(uint64_t key, uint64_t column_key) {
  return (key << 29 | key >> 35) * 0x9e3779b97f4a7c15U ^ column_key;
}

struct lookup_rows {
  uint32_t count; /* at most LOOKUP_END */
  const struct key_columns *key;
  struct value (*value)(const void *context, int column, uint32_t row);
  const void *context;
};

/* The caller hands the result to the host cache. */
MUST_USE int lookup_build(struct connection *connection, struct lookup_rows rows,
                          struct chunk_lookup **result, struct error *error);

/* The rows that may have a key, in ascending order, and then LOOKUP_END. */
uint32_t lookup_first(const struct chunk_lookup *lookup, uint64_t key);
uint32_t lookup_next(const struct chunk_lookup *lookup, uint64_t key, uint32_t row);

/* A list of the hash tables that someone holds for one part. */
struct held_lookup {
  struct held_lookup *next;
  struct key_columns key;
  struct chunk_lookup *lookup; /* or NULL */
  int searches;                /* without it */
};

/* Adds an empty entry if there is none. NULL when memory runs out. */
struct held_lookup *held_lookups_find(struct held_lookup **list, const struct key_columns *key);

/* Releasing keeps the entries, and so their counts. */
void held_lookups_release(struct held_lookup *list);
void held_lookups_free(struct held_lookup **list);

#endif
