/* The loop of a pipeline on a CPU. Each work-item takes one contiguous range, a block at a time.
 * `keep` runs over the whole block without a branch, so that it is vectorised; each later filter
 * thins the list of the rows that are left; and `consume` takes the rest. */

#define BLOCK 1024
#define ROWS_A_LOOK (16 * BLOCK) /* at whether the launch was stopped */

/* Lists the rows whose flag is 1. Flags become bits by a multiplication, 64 at a time. */
INLINE int list_flagged(const ulong *flags, int length, int first, int *rows) {
  int count = 0;
  for (int start = 0; start < length; start += 64) {
    ulong bits = 0;
#pragma unroll
    for (int part = 0; part < 8; part++)
      bits |= (flags[start / 8 + part] * 0x0102040810204080UL >> 56) << (8 * part);
    if (length - start < 64)
      bits &= (1UL << (length - start)) - 1;
    /* Four at a time, whether or not there are so many, saves mispredicted branches. */
    int *next = rows + count;
    count += popcount(bits);
    do {
#pragma unroll
      for (int i = 0; i < 4; i++, bits &= bits - 1)
        *next++ = first + start + (int)popcount(~bits & (bits - 1));
    } while (bits);
  }
  return count;
}

#ifdef KEEP_BITS
/* `keep` for 64 rows, where it is one probe of a bitmap. Only the arithmetic is vectorised: on many
 * processors a gather is slower than its loads one by one, which `volatile` keeps apart. */
INLINE void probe_64(const struct query *q, int first, uchar *flags) {
  uint slots[64], words[64];
#pragma clang loop vectorize_width(16) interleave_count(4) unroll(disable)
  for (int i = 0; i < 64; i++) {
    slots[i] = keep_slot(q, first + i);
    words[i] = slots[i] / 32;
  }
#pragma clang loop vectorize(disable) unroll_count(8)
  for (int i = 0; i < 64; i++)
    words[i] = ((volatile __global const uint *)KEEP_BITS)[words[i]];
#pragma clang loop vectorize_width(16) interleave_count(4) unroll(disable)
  for (int i = 0; i < 64; i++)
    flags[i] = words[i] >> slots[i] % 32 & 1;
}
#endif

#define THIN(filter)                                                                               \
  {                                                                                                \
    int kept = 0;                                                                                  \
    for (int i = 0; i < count; i++) {                                                              \
      const int row = rows[i];                                                                     \
      rows[kept] = row;                                                                            \
      kept += filter(q, row);                                                                      \
    }                                                                                              \
    count = kept;                                                                                  \
  }

#if FILTERED
#define ROW(i) rows[i]
#else
#define ROW(i) ((int)first + (i))
#endif

/* See codegen/ahead.h. */
#define COMPUTE_AHEAD(type, function)                                                              \
  type function##_values[BLOCK];                                                                   \
  for (int i = 0; i < count; i++)                                                                  \
    function##_values[i] = function(q, ROW(i));
#define PASS_ON(type, function) , function##_values[i]

INLINE void scan(const struct query *q, struct sink *sink, int begin, int end) {
#if FILTERED
  ulong flag_words[BLOCK / 8] = {0};
  uchar *flags = (uchar *)flag_words;
  int rows[BLOCK + 4];
#endif
  for (long first = begin; first < end; first += BLOCK) {
    int count = min((long)BLOCK, end - first);
#if FILTERED
    int done = 0;
#ifdef KEEP_BITS
    for (; done + 64 <= count; done += 64)
      probe_64(q, (int)first + done, flags + done);
#endif
    for (int i = done; i < count; i++)
      flags[i] = keep(q, (int)first + i);
    count = list_flagged(flag_words, count, first, rows);
    LATE_FILTERS(THIN)
#endif
    AHEAD(COMPUTE_AHEAD)
    for (int i = 0; i < count; i++)
      consume(q, sink, ROW(i) AHEAD(PASS_ON));
  }
}

__kernel void pipeline(LAUNCH_PARAMETERS QUERY_PARAMETERS) {
  struct pace pace = {0, 0};
  const struct query query = QUERY;
  struct sink sink;
  SINK_STORAGE
  const long item = get_global_id(0);
  const long items = get_global_size(0);
  const long last = begin + (end - begin) * (item + 1) / items;
  long first = begin + (end - begin) * item / items;
  if (sink_begin(&query, &sink))
    for (; first < last && !PEEK(STOPPED(&query)); first += ROWS_A_LOOK)
      scan(&query, &sink, first, min(first + ROWS_A_LOOK, last));
  sink_end(&query, &sink);
}
