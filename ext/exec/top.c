/* The first rows of an order, by radix selection: each round counts ranks in a histogram and looks
 * closer at the cell where the last wanted row lies. Nothing is sorted on the device. */
#include "exec/run.h"

enum {
  SPARE_ROWS = 256 /* cheaper for SQLite to sort than another round */
};

void top_select(struct run *run) {
  const struct top_rows *top = &run->plan->top;
  const struct array *cells = top->histogram->group_table->cells;
  size_t offset = run->offsets[cells->number];
  uint64_t count = top->histogram->group_table->capacity->bits - 1;
  uint64_t *rows = arena_array(run->arena, count, sizeof *rows);
  uint64_t wanted = (uint64_t)top->wanted; /* among the ranks from `first` on */
  uint64_t span = (uint64_t)top->highest_rank;
  top->first->bits = 0;
  top->threshold->bits = span;
  for (;;) {
    int shift = 0;
    while (span >> shift >= count)
      shift++;
    top->shift->bits = (uint64_t)shift;
    launch_stage(run, run->histogram);
    scratch_read(run, offset, rows, count * sizeof *rows);
    uint64_t cell = 0;
    for (; cell < count && rows[cell] < wanted; cell++)
      wanted -= rows[cell];
    if (cell == count)
      return;
    span = ((uint64_t)1 << shift) - 1;
    top->first->bits += cell << shift;
    top->threshold->bits = top->first->bits + span;
    if (shift == 0 || rows[cell] <= wanted + SPARE_ROWS)
      return;
    scratch_clear(run, offset, cells->count * sizeof *rows);
  }
}
