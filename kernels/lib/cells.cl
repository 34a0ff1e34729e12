/* Hashed group tables: open addressing over cells that begin with their key words. */

#define MOST_PROBES 128
#define CELL_BLOCK_BITS 10

/* A key word has 62 bits. Each half of its stored form has 31 and a mark, so that neither is 0. */
INLINE ulong key_stored(ulong word) {
  return word >> 31 << 32 | word & 0x7FFFFFFF | 0x8000000080000000UL;
}

INLINE uint cell_home(const ulong *key, int key_words) {
  ulong hash = 0;
  for (int word = 0; word < key_words; word++)
    hash = hash_word(hash, key[word]);
  return hash;
}

/* A search stays within one block of cells, so that a lock can cover it. */
INLINE uint cell_probed(uint home, uint probe, int capacity) {
  const uint in_block = (1U << CELL_BLOCK_BITS) - 1;
  return (home & ~in_block | (home + probe) & in_block) & (capacity - 1);
}

/* The cell that has this key, or the empty one after the last. */
INLINE int cell_find(__global const ulong *cells, int capacity, int cell_words, const ulong *key,
                     int key_words) {
  const uint home = cell_home(key, key_words);
  for (uint probe = 0; probe < MOST_PROBES; probe++) {
    const uint number = cell_probed(home, probe, capacity);
    __global const ulong *cell = cells + (ulong)number * cell_words;
    if (cell[0] == 0)
      break;
    int matches = 1;
    for (int word = 0; word < key_words; word++)
      matches &= cell[word] == key_stored(key[word]);
    if (matches)
      return number;
  }
  return capacity;
}

INLINE ulong cell_word(__global const ulong *cells, ulong cell, int cell_words, int word) {
  return cells[cell * cell_words + word];
}

/* 0 for an empty cell. */
INLINE ulong cell_key(__global const ulong *cells, ulong cell, int cell_words, int word) {
  const ulong stored = cell_word(cells, cell, cell_words, word);
  return stored << 1 >> 33 << 31 | stored & 0x7FFFFFFF;
}

/* Whether a place holds `wanted`, which it is given if it was empty. */
#define CLAIM(name, type, exchange)                                                                \
  INLINE int name(volatile __global type *place, type wanted) {                                    \
    type seen = PEEK(place);                                                                       \
    if (seen == 0)                                                                                 \
      seen = exchange(place, (type)0, wanted);                                                     \
    return seen == 0 || seen == wanted;                                                            \
  }

#ifdef cl_khr_int64_base_atomics
CLAIM(word_claim, ulong, atom_cmpxchg)
#else
CLAIM(half_claim, uint, atomic_cmpxchg)

INLINE int word_claim(volatile __global ulong *place, ulong wanted) {
  volatile __global uint *halves = (volatile __global uint *)place;
  return half_claim(halves, wanted) && half_claim(halves + 1, wanted >> 32);
}
#endif

/* The cell that has this key, made if need be; or -1 once the table is `full`.
 *
 * Key words are claimed one by one and nobody waits. Whoever sets a cell's last word has matched
 * all before it, so each cell ends up with one whole key. */
INLINE int cell_claim(volatile __global ulong *cells, int capacity, int cell_words,
                      const ulong *key, int key_words, volatile __global uint *full) {
  const uint home = cell_home(key, key_words);
  for (uint probe = 0; probe < MOST_PROBES && !(probe == 8 && PEEK(full)); probe++) {
    const uint number = cell_probed(home, probe, capacity);
    volatile __global ulong *cell = cells + (ulong)number * cell_words;
    int matches = 1;
    for (int word = 0; word < key_words && matches; word++)
      matches = word_claim(&cell[word], key_stored(key[word]));
    if (matches)
      return number;
  }
  return -1;
}
