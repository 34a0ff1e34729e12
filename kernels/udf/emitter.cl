/* What a user's mapper writes to. Its macros come from udf/glue.c.
 *
 * Each work-item fills slots of its own: in order, or with a combiner as a hash table. When they
 * are full it stops, and the next launch runs that row again and passes over the pairs that it has
 * already taken. A slot is three words: whether it is used, the key and the value. A key that is
 * text is its offset among the batch's bytes, above 32 bits of length. */

#define SIEVE_PROBES 8

struct sieve_globals;

typedef struct {
  __global ulong *slots;
  __global const uchar *bytes;
  ulong capacity, used; /* in slots; the first is a power of two */
  ulong seen, taken;    /* of this row's pairs */
  int full;
  const struct sieve_globals *globals; /* for the combiner */
} emitter;

#if COMBINES
static VALUE sieve_combine(const struct sieve_globals *globals, VALUE a, VALUE b);
#endif

static ulong sieve_hash(const emitter *out, ulong key) {
#if TEXT_KEYS
  ulong hash = 0;
  for (uint i = 0; i < (uint)key; i++)
    hash = hash * 257 + out->bytes[(key >> 32) + i];
  key = hash;
#endif
  return (key ^ key >> 32) * 0x9E3779B97F4A7C15UL >> 32;
}

static int sieve_same(const emitter *out, ulong a, ulong b) {
#if TEXT_KEYS
  int same = (uint)a == (uint)b;
  for (uint i = 0; same && i < (uint)a; i++)
    same = out->bytes[(a >> 32) + i] == out->bytes[(b >> 32) + i];
  return same;
#else
  return a == b;
#endif
}

static void sieve_put(emitter *out, ulong key, VALUE value) {
  if (out->full || out->seen++ < out->taken)
    return;
  const ulong start = COMBINES ? sieve_hash(out, key) : out->used++;
  for (ulong probe = 0; probe < (COMBINES ? SIEVE_PROBES : start < out->capacity); probe++) {
    __global ulong *slot = out->slots + 3 * ((start + probe) & (out->capacity - 1));
    __global VALUE *held = (__global VALUE *)(slot + 2);
#if COMBINES
    if (slot[0] && !sieve_same(out, slot[1], key))
      continue;
    if (slot[0])
      value = sieve_combine(out->globals, *held, value);
#endif
    slot[0] = 1;
    slot[1] = key;
    *held = value;
    out->taken++;
    return;
  }
  out->full = 1;
}

#if TEXT_KEYS
static void emit(emitter *out, __global const void *key, long key_count, VALUE value) {
  sieve_put(out, (ulong)((__global const uchar *)key - out->bytes) << 32 | (uint)key_count, value);
}
#else
static void emit(emitter *out, KEY key, VALUE value) {
  union {
    ulong word;
    KEY key;
  } bits = {0};
  bits.key = key == 0 ? 0 : key; /* -0.0 is the same key */
  sieve_put(out, bits.word, value);
}
#endif
