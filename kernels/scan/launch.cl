/* What every pipeline's kernel is told at launch, beside its query's own arguments. */

/* The number of a hashed group table that is full, that of a statement that failed its check, the
 * count of result rows, and whether the launch was stopped. */
#define STOPPED(q) ((volatile __global uint *)((q)->launch.header + 2))

#define LAUNCH_PARAMETERS                                                                          \
  __global uchar *scratch, __global const uchar *restrict tables, long begin, long end,            \
      long header, long places, __global uchar *windows, long window, long window_start,           \
      long window_rows

#define LAUNCH                                                                                     \
  {                                                                                                \
    begin, end, (__global ulong *)(scratch + header), (__global ulong *)(scratch + places),        \
        (__global ulong *)(windows + window), window_start, window_rows                            \
  }

struct launch {
  int begin, end; /* the rows to scan */
  __global ulong *header;
  __global ulong *places, *window; /* these and the next two are for kernels/sink/rows.cl */
  long window_start, window_rows;
};

/* A work-item's own; see pace.cl. */
struct pace {
  uint steps;
  int halted; /* a loop was cut short */
};

#if GPU
#define ITEM_IN_GROUP ((int)get_local_id(0))
#define GROUP_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#else
#define ITEM_IN_GROUP 0
#define GROUP_BARRIER
#endif

#ifndef MOST_GROUP_SIZE
#define MOST_GROUP_SIZE GROUP_SIZE
#endif

#define NEAR_BIT(near, index) (near[(uint)(index) / 32] >> ((uint)(index) % 32) & 1)

/* A tile's rows come in runs. The tiles of a TEAM of work-items interleave run by run, so that each
 * of their loads covers adjacent memory. */
#define TILE_FIRST(tile) ((tile) / TEAM * TEAM * TILE + (tile) % TEAM * RUN)
#define TILE_ROW(first, i) ((first) + (i) / RUN * RUN * TEAM + (i) % RUN)

INLINE void load_run(uint *words, __global const void *codes, int count) {
  if (count == 1)
    *words = *(__global const uint *)codes;
  if (count == 2) {
    const uint2 pair = *(__global const uint2 *)codes;
    words[0] = pair.x;
    words[1] = pair.y;
  }
#pragma unroll
  for (int part = 0; part < count / 4; part++)
    vstore4(((__global const uint4 *)codes)[part], part, words);
}

/* Loads a tile's codes as 32-bit words. A run with no row alive may lie outside the column. */
#define TILE_LOAD(name, column, first, width)                                                      \
  uint name[4 * width] = {0};                                                                      \
  _Pragma("unroll") for (int i = 0; i < TILE;                                                      \
                         i += RUN) if (TEAM == 1 || alive >> i & ((1 << RUN) - 1))                 \
      load_run(name + i * width / 4, column + TILE_ROW(first, i), RUN * width / 4)

/* Row `i` of those. */
#define TILE_1(name, i) (name[i / 4] >> (i % 4 * 8) & 0xFF)
#define TILE_2(name, i) (name[i / 2] >> (i % 2 * 16) & 0xFFFF)
#define TILE_4(name, i) name[i]
#define TILE_8(name, i) upsample(name[2 * i + 1], name[2 * i])
