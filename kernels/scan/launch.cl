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
