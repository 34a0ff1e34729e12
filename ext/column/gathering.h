/* Collecting on all cores the values that some parts add to a dictionary.
 *
 * Where a part has many values, looking them up again would cost as much as collecting them. So its
 * rows' codes are worked out along the way, and left in the host cache. */
#ifndef SIEVE_COLUMN_GATHERING_H
#define SIEVE_COLUMN_GATHERING_H

#include "column/dictionary.h"

#include <pthread.h>

enum {
  GATHERING_SHARD_BITS = 6,
  GATHERING_SHARDS = 1 << GATHERING_SHARD_BITS
};

/* The caller sets the members down to `most_values`, and zeroes the rest. */
struct gathering {
  struct source *source;
  int column;
  enum form form;
  const struct piece *pieces; /* whole parts */
  int piece_count;
  struct dictionary *known; /* or NULL */
  int64_t most_values;

  _Atomic int64_t count; /* with the known ones, and without NULL */
  uint32_t shard_mask;
  struct shard { /* threads seldom meet in one */
    pthread_mutex_t mutex;
    struct value_set added;
  } shards[GATHERING_SHARDS];
  struct part_codes **codes; /* for each piece, or NULL; so may the list be */
};

struct part_codes {
  struct cache_item item;
  uint32_t codes[]; /* of each row */
};

/* SIEVE_DECLINED if there are too many values. gathering_free() is due either way. */
MUST_USE int gathering_run(struct gathering *gathering, struct error *error);
int gathering_too_many(int64_t most_values, struct error *error);

/* The new values in order, from NULL if none are known; or NULL if memory runs out. */
struct value *gathering_sorted(const struct gathering *gathering, uint32_t count);

/* Call it with the root that was made of the values. */
void gathering_keep_codes(struct gathering *gathering, const struct dictionary *root);
void gathering_free(struct gathering *gathering);

/* For cache_release(): a part's codes in the dictionary's root; or NULL. */
struct part_codes *part_codes_find(const struct source *source, int part, int column,
                                   const struct dictionary *dictionary);

#endif
