/* What every pipeline's kernel is told at launch, beside its query's own arguments. */

/* The number of a hashed grouping that is full, and the count of result rows. Those rows follow. */
#define HEADER_WORDS 2

#define LAUNCH_PARAMETERS                                                                          \
  __global uchar *scratch, __global const uchar *restrict tables, long begin, long end,            \
      long header, long places, long window_start, long window_rows

#define LAUNCH                                                                                     \
  {                                                                                                \
    begin, end, (__global ulong *)(scratch + header), (__global ulong *)(scratch + places),        \
        window_start, window_rows                                                                  \
  }

struct launch {
  int begin, end; /* the rows to scan */
  __global ulong *header;
  __global ulong *places; /* this one and the next two are for sink_rows.cl */
  long window_start, window_rows;
};

#if GPU
#define ITEM_IN_GROUP ((int)get_local_id(0))
#define GROUP_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#else
#define ITEM_IN_GROUP 0
#define GROUP_BARRIER
#endif

#define NEAR_BIT(near, index) (near[(uint)(index) / 32] >> ((uint)(index) % 32) & 1)

/* Row `i` of a tile whose codes were loaded as 32-bit words. */
#define TILE_LOAD(name, column, first, width)                                                      \
  uint name[4 * width];                                                                            \
  _Pragma("unroll") for (int part = 0; part < width; part++)                                       \
      vstore4(((__global const uint4 *)(column + first))[part], part, name)
#define TILE_1(name, i) (name[i / 4] >> (i % 4 * 8) & 0xFF)
#define TILE_2(name, i) (name[i / 2] >> (i % 2 * 16) & 0xFFFF)
#define TILE_4(name, i) name[i]
#define TILE_8(name, i) upsample(name[2 * i + 1], name[2 * i])
