#include "stats/sketch.h"

#include "stats/kernel_library.h"

#include <assert.h>

_Static_assert(REGISTER_BITS == SKETCH_REGISTER_BITS, "kernels have as many registers");

/* Bytes go through FNV-1a, which is short enough to repeat in kernels/lib/text.cl. */
uint64_t sketch_key(const struct value *value) {
  if (value->type == SQLITE_INTEGER)
    return (uint64_t)value->integer;
  if (value->type == SQLITE_FLOAT)
    return (uint64_t)statistic_real_key(value->real);
  uint64_t key = SKETCH_NO_KEY + (value->type == SQLITE_BLOB);
  for (uint32_t i = 0; value_has_bytes(value) && i < value->length; i++)
    key = (key ^ value->bytes[i]) * 0x100000001B3U;
  return value->type == SQLITE_BLOB ? (uint64_t)hash_word(3, key) : key;
}

void sketch_add(struct sketch *sketch, uint64_t key) {
  assert(key != SKETCH_NO_KEY);
  uint64_t hash = (uint64_t)statistic_hash(key);
  uint8_t *before = &sketch->ranks[statistic_register(hash)];
  int rank = statistic_rank(hash);
  if (rank <= *before)
    return;
  sketch->used += *before == 0;
  sketch->weights += statistic_weight(rank) - (*before ? statistic_weight(*before) : 0);
  *before = (uint8_t)rank;
}

int64_t sketch_estimate(const struct sketch *sketch) {
  return statistic_estimate((double)sketch->used, sketch->weights);
}
