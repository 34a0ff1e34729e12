/* Keys: for each row, `width` words that hold the ranks of its terms from their top bit down, and
 * its own number at the very end. */

/* The term ends `spare` bits before the end of `word`, or runs on into the next. The first term
 * also clears the key. */
#define pack_term_PARAMETERS(ARRAY, NUMBER, VIEW)                                                  \
  ARRAY(ulong, keys)                                                                               \
  NUMBER(width)                                                                                    \
  NUMBER(word)                                                                                     \
  NUMBER(spare)                                                                                    \
  NUMBER(is_first)                                                                                 \
  VIEW(term)                                                                                       \
  ARRAY(const uint, ranks)                                                                         \
  NUMBER(zero)                                                                                     \
  NUMBER(flip)                                                                                     \
  NUMBER(null)
STEP(pack_term) {
  EACH_ROW(row) {
    __global ulong *key = t.keys + row * t.width;
    for (long i = 0; t.is_first && i < t.width; i++)
      key[i] = i + 1 < t.width ? 0 : (ulong)row;
    const ulong value = code_at(t.term, row) == 0
                            ? (ulong)t.null
                            : (rank_at(t.term, t.ranks, row) ^ (ulong)t.flip) + (ulong)t.zero;
    key[t.word] |= t.spare >= 0 ? value << t.spare : value >> -t.spare;
    if (t.spare < 0)
      key[t.word + 1] |= value << (64 + t.spare);
  }
}

/* For keys that have no bit of any term. */
#define number_keys_PARAMETERS(ARRAY, NUMBER, VIEW) ARRAY(ulong, keys)
STEP(number_keys) {
  EACH_ROW(row) t.keys[row] = (ulong)row;
}

/* The first word in which a key differs from the one before it. */
INLINE long differing_word(__global const ulong *key, long width) {
  long word = 0;
  while (key[word] == key[word - width])
    word++;
  return word;
}

/* Answers 1 if some key is out of order. */
#define check_keys_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(const ulong, keys)                                                                         \
  NUMBER(width)                                                                                    \
  ARRAY(ulong, answers)
STEP(check_keys) {
  EACH_ROW(row) {
    __global const ulong *key = t.keys + row * t.width;
    const long word = row > 0 ? differing_word(key, t.width) : 0;
    if (row > 0 && key[word] < key[word - t.width]) {
      answer(t.answers, 0, 1);
      return;
    }
  }
}

/* See struct order. `depths` has that of each bit in which a key may be the first to differ. */
#define unpack_keys_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  ARRAY(const ulong, keys)                                                                         \
  NUMBER(width)                                                                                    \
  NUMBER(number_mask)                                                                              \
  ARRAY(const ushort, bit_depths)                                                                  \
  ARRAY(uint, rows)                                                                                \
  ARRAY(ushort, depths)
STEP(unpack_keys) {
  EACH_ROW(place) {
    __global const ulong *key = t.keys + place * t.width;
    const long word = place > 0 ? differing_word(key, t.width) : 0;
    t.rows[place] = (uint)(key[t.width - 1] & (ulong)t.number_mask);
    t.depths[place] =
        place > 0 ? t.bit_depths[64 * word + clz(key[word] ^ key[word - t.width])] : 0;
  }
}

/* The first N rows of each partition, without a sort. Its rows are dealt into N lanes, and then N
 * of them are no later than the latest of the lanes' first. A row's lead is 32 bits of its key
 * after the partition's, complemented, so that an empty lane rules nothing out. */
#define LANE_PARAMETERS(ARRAY, NUMBER)                                                             \
  ARRAY(const ulong, keys)                                                                         \
  NUMBER(width)                                                                                    \
  NUMBER(partition_bits)                                                                           \
  NUMBER(lead_mask)                                                                                \
  ARRAY(uint, leads)                                                                               \
  NUMBER(lanes)
#define FIRST_LANE(row) ((long)(t.keys[(row)*t.width] >> 1 >> (63 - t.partition_bits)) * t.lanes)
#define LEAD(row) (uint)(~(t.keys[(row)*t.width] & (ulong)t.lead_mask) << t.partition_bits >> 32)

#define deal_rows_PARAMETERS(ARRAY, NUMBER, VIEW) LANE_PARAMETERS(ARRAY, NUMBER)
STEP(deal_rows) {
  EACH_ROW(row) {
    const long lane = (long)((ulong)((uint)row * 0x9E3779B1U) * (ulong)t.lanes >> 32);
    volatile __global uint *best = t.leads + FIRST_LANE(row) + lane;
    for (uint lead = LEAD(row), seen = PEEK(best), was; seen < lead; seen = was)
      if ((was = atomic_cmpxchg(best, seen, lead)) == seen)
        break;
  }
}

/* Its rows are the partitions, and it leaves the latest lead in the first lane of each. */
#define join_lanes_PARAMETERS(ARRAY, NUMBER, VIEW)                                                 \
  ARRAY(uint, leads)                                                                               \
  NUMBER(lanes)
STEP(join_lanes) {
  EACH_ROW(partition) {
    __global uint *leads = t.leads + partition * t.lanes;
    for (long lane = 1; lane < t.lanes; lane++)
      leads[0] = min(leads[0], leads[lane]);
  }
}

#define flag_leaders_PARAMETERS(ARRAY, NUMBER, VIEW)                                               \
  LANE_PARAMETERS(ARRAY, NUMBER) ARRAY(uchar, flags)
STEP(flag_leaders) {
  EACH_ROW(row) t.flags[row] = LEAD(row) >= t.leads[FIRST_LANE(row)];
}

#define gather_keys_PARAMETERS(ARRAY, NUMBER, VIEW)                                                \
  ARRAY(const ulong, from)                                                                         \
  ARRAY(ulong, to)                                                                                 \
  NUMBER(width)                                                                                    \
  ARRAY(const uint, list)
STEP(gather_keys) {
  EACH_ROW(row) {
    for (long i = 0; i < t.width; i++)
      t.to[row * t.width + i] = t.from[t.list[row] * t.width + i];
  }
}
