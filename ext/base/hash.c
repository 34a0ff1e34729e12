#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct hash hash_bytes(const void *bytes, size_t length) {
#ifdef __x86_64__
  if (length > XXH3_MIDSIZE_MAX && __builtin_cpu_supports("avx2"))
    return hash_bytes_avx2(bytes, length);
#endif
  XXH128_hash_t hash = XXH3_128bits(bytes, length);
  return (struct hash){hash.low64, hash.high64};
}

struct hash hash_extend(struct hash hash, const void *bytes, size_t length) {
  struct hash pair[2] = {hash, hash_bytes(bytes, length)};
  return hash_bytes(pair, sizeof pair);
}

uint64_t hash_short(const void *bytes, size_t length) {
  return XXH3_64bits(bytes, length);
}

struct hash hash_with_value(struct hash hash, const struct value *value) {
  int64_t words[] = {value->type, value_is_number(value) ? value->integer : 0};
  hash = hash_extend(hash, words, sizeof words);
  return value_has_bytes(value) && value->length ? hash_extend(hash, value->bytes, value->length)
                                                 : hash;
}
