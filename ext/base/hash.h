/* Content hashes: checksums on disk and the keys of every cache. XXH3, 128 bits. */
#ifndef SIEVE_BASE_HASH_H
#define SIEVE_BASE_HASH_H

#include "base/value.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash {
  uint64_t low, high;
};

struct hash hash_bytes(const void *bytes, size_t length);
struct hash hash_bytes_avx2(const void *bytes, size_t length); /* which the above chooses */

/* The hash of `hash` followed by `bytes`. */
struct hash hash_extend(struct hash hash, const void *bytes, size_t length);
struct hash hash_with_value(struct hash hash, const struct value *value);

/* A quicker, 64-bit hash for hash tables. */
uint64_t hash_short(const void *bytes, size_t length);

static inline bool hash_equal(struct hash a, struct hash b) {
  return a.low == b.low && a.high == b.high;
}

#endif
