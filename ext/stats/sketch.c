#include "stats/sketch.h"

#include <math.h>

/* As in kernels/lib/values.cl. */
static uint64_t hash_word(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93U;
  return hash ^ hash >> 32;
}

/* Bytes go through FNV-1a, which is short enough to repeat in kernels/lib/text.cl. */
uint64_t sketch_key(const struct value *value) {
  if (value->type == SQLITE_INTEGER)
    return (uint64_t)value->integer;
  if (value->type == SQLITE_FLOAT) {
    double real = value->real;
    bool whole = real >= -0x1p63 && real < 0x1p63 && trunc(real) == real;
    return whole ? (uint64_t)(int64_t)real : hash_word(2, (uint64_t)value->integer);
  }
  uint64_t key = SKETCH_NO_KEY + (value->type == SQLITE_BLOB);
  for (uint32_t i = 0; value_has_bytes(value) && i < value->length; i++)
    key = (key ^ value->bytes[i]) * 0x100000001B3U;
  return value->type == SQLITE_BLOB ? hash_word(3, key) : key;
}

static int64_t weight_of(int rank) {
  return rank > 0 ? (int64_t)1 << (SKETCH_MOST_RANK - rank) : 0;
}

void sketch_raise(struct sketch *sketch, int number, int rank) {
  int before = sketch->ranks[number];
  if (rank <= before)
    return;
  sketch->used += before == 0;
  sketch->weights += weight_of(rank) - weight_of(before);
  sketch->ranks[number] = (uint8_t)rank;
}

void sketch_add(struct sketch *sketch, uint64_t key) {
  uint64_t hash = hash_word(hash_word(1, key), 0);
  int rank = __builtin_clzll(hash << SKETCH_REGISTER_BITS | (uint64_t)1 << (64 - SKETCH_MOST_RANK));
  sketch_raise(sketch, (int)(hash >> (64 - SKETCH_REGISTER_BITS)), rank + 1);
}

/* The series is the paper's sigma, which stands in for the empty registers. The constant is
 * 1 / (2 ln 2). */
int64_t sketch_estimate(const struct sketch *sketch) {
  const double registers = SKETCH_REGISTERS;
  if (sketch->used == 0)
    return 0;
  double x = 1 - (double)sketch->used / registers, empties = x;
  for (int power = 0; x > 0x1p-100; power++) {
    x *= x;
    empties += ldexp(x, power);
  }
  double sum = registers * empties + ldexp((double)sketch->weights, -SKETCH_MOST_RANK);
  return (int64_t)(0.7213475204444817 * registers * registers / sum + 0.5);
}
