/* What `keep` calls on a GPU, to test a tile of rows in registers. */

/* A bitmap that is too long for local memory is folded into a Bloom filter: each bit has a twin in
 * the same word, at a distance that depends on the fold. */
#define NEAR_TWIN(index) ((uint)(index) / (NEAR_WORDS * 16) | 1)
#define NEAR_WORD(near, index)                                                                     \
  near[NEAR_FOLDED ? (uint)(index) / 32 % NEAR_WORDS : (uint)(index) / 32]
#define NEAR_BIT(near, index)                                                                      \
  (NEAR_WORD(near, index) >> (uint)(index) % 32 &                                                  \
   (NEAR_FOLDED ? NEAR_WORD(near, index) >> ((index) + NEAR_TWIN(index)) % 32 : 1) & 1)

/* A tile's rows come in runs. The tiles of a TEAM of work-items interleave run by run, so that each
 * of their loads covers adjacent memory. */
#define TILE_FIRST(tile) ((tile) / TEAM * TEAM * TILE + (tile) % TEAM * RUN)
#define TILE_ROW(first, i) ((first) + (i) / RUN * RUN * TEAM + (i) % RUN)

/* In the widest loads that every run of so many words is aligned for. */
INLINE void load_run(uint *words, __global const uint *codes, int count) {
#pragma unroll
  for (int i = 0; i < count; i += count % 2 ? 1 : count % 4 ? 2 : 4) {
    if (count % 2) {
      words[i] = codes[i];
    } else if (count % 4) {
      const uint2 pair = *(__global const uint2 *)(codes + i);
      words[i] = pair.x;
      words[i + 1] = pair.y;
    } else {
      vstore4(*(__global const uint4 *)(codes + i), 0, words + i);
    }
  }
}

/* A run with no row alive may lie outside the column. */
INLINE void load_tile(uint *tile, __global const uint *column, int bits, int first, uint alive) {
#pragma unroll
  for (int i = 0; i < TILE; i += RUN)
    if (TEAM == 1 || alive >> i & ((1 << RUN) - 1))
      load_run(tile + i * bits / 32,
               column + (ulong)((uint)TILE_ROW(first, i) / RUN) * (RUN * bits / 32),
               RUN * bits / 32);
}

/* Declares a tile's codes, packed or not, as 32-bit words. */
#define TILE_LOAD(name, column, first, bits)                                                       \
  uint name[TILE * bits / 32] = {0};                                                               \
  load_tile(name, (__global const uint *)column, bits, first, alive)

/* A word that has the code of row `i` at its top, and any bits below it. */
INLINE uint tile_top(const uint *tile, int i, int bits) {
  const int word = i * bits / 32, end = i * bits % 32 + bits;
  return end <= 32 ? tile[word] << (32 - end)
                   : tile[word + 1] << (64 - end) | tile[word] >> (end - 32);
}

INLINE ulong tile_code(const uint *tile, int i, int bits) {
  return bits == 64 ? upsample(tile[2 * i + 1], tile[2 * i])
                    : tile_top(tile, i, bits) >> (32 - bits);
}

/* The bounds are moved to the top too, once for all rows, so that no code needs a mask. */
INLINE int tile_in_range(const uint *tile, int i, int bits, ulong first, ulong count) {
  const ulong codes = 1UL << bits, length = min(count, codes - min(first, codes));
  return (length > 0) & (tile_top(tile, i, bits) - (uint)(first << (32 - bits)) <=
                         (uint)(length << (32 - bits)) - 1);
}
