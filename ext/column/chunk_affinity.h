/* A column's affinity, applied to a whole chunk. */
#ifndef SIEVE_COLUMN_CHUNK_AFFINITY_H
#define SIEVE_COLUMN_CHUNK_AFFINITY_H

#include "column/chunk.h"
#include "host/affinity.h"

/* Replaces the chunk if any value changes, and leaves it as it was on failure. Without a converter
 * it runs on any thread, and returns SIEVE_DECLINED, with no message, if some value needs one. */
MUST_USE int chunk_apply_affinity(struct chunk *chunk, enum affinity affinity,
                                  struct converter *converter, struct error *error);

#endif
