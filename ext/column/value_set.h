/* A set of distinct values, numbered in order of arrival. Only identical values are the same: 5 and
 * 5.0 are two, and so are 0.0 and -0.0. */
#ifndef SIEVE_COLUMN_VALUE_SET_H
#define SIEVE_COLUMN_VALUE_SET_H

#include "base/error.h"
#include "base/value.h"

#include <stddef.h>

/* A zeroed struct is an empty set. */
struct value_set {
  struct value *values;
  uint32_t count;
  unsigned char *bytes; /* what the values point into; it moves as the set grows */
  size_t byte_count, byte_capacity;
  /* Open addressing, at most half full. A slot is 32 bits of hash above the value's number plus
   * one, or 0. */
  uint64_t *slots;
  size_t slot_count;
};

/* Copies the value unless it is there already. Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int value_set_add(struct value_set *set, const struct value *value, uint32_t *number);

/* Makes a set that takes no more values from distinct ones, on all cores. It takes over the array,
 * which is from malloc, and copies the bytes. It is to be freed after a failure too. */
MUST_USE int value_set_adopt(struct value_set *set, struct value *values, uint32_t count);

uint32_t value_set_hash(const struct value *value);

/* The value's number, or -1. */
int64_t value_set_find(const struct value_set *set, const struct value *value);

/* In a large set each look-up waits for memory three times. These have many wait together. The
 * first takes up to a block of values with their hashes. The second gives UINT32_MAX for a missing
 * one. */
#define VALUE_SET_BLOCK 32
MUST_USE int value_set_add_block(struct value_set *set, const struct value *values,
                                 const uint32_t *hashes, uint32_t count, uint32_t *numbers);
void value_set_find_all(const struct value_set *set, const struct value *values, size_t count,
                        uint32_t *numbers);

size_t value_set_memory(const struct value_set *set);
void value_set_free(struct value_set *set);

#endif
