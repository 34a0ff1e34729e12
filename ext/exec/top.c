/* The first rows of an order, by radix selection: each round counts ranks in a histogram and looks
 * closer at the cell where the last wanted row lies. Nothing is sorted on the device.
 *
 * Whatever leaves enough rows of a sample leaves enough of all, so most rounds scan only that. */
#include "exec/run.h"

enum {
  SPARE_ROWS = 256,   /* cheaper to return than another round, however short */
  SCANNED_A_ROW = 64, /* by each compute unit, in the time that a row takes to return */
  LEAST_SAMPLED_ROWS_A_UNIT = 1 << 12
};

/* Lowers the threshold until it leaves no more than `spare` rows beyond those wanted, if ties
 * allow. Returns how many it leaves. */
static uint64_t lower_threshold(struct run *run, uint64_t spare) {
  const struct top_rows *top = &run->plan->top;
  const struct array *cells = top->histogram->group_table->cells;
  size_t offset = run->offsets[cells->number];
  uint64_t count = top->histogram->group_table->capacity->bits - 1;
  uint64_t *rows = arena_array(run->arena, count, sizeof *rows);
  uint64_t wanted = (uint64_t)top->wanted, below = 0; /* rows with ranks before `first` */
  top->first->bits = 0;
  for (;;) {
    int shift = 0;
    while ((top->threshold->bits - top->first->bits) >> shift >= count)
      shift++;
    top->shift->bits = (uint64_t)shift;
    launch_stage(run, run->histogram);
    scratch_read(run, offset, rows, count * sizeof *rows);
    scratch_clear(run, offset, cells->count * sizeof *rows);
    uint64_t cell = 0;
    for (; cell < count && below + rows[cell] < wanted; cell++)
      below += rows[cell];
    if (cell == count)
      return below;
    top->first->bits += cell << shift;
    uint64_t last = top->first->bits + ((uint64_t)1 << shift) - 1;
    top->threshold->bits = last < top->threshold->bits ? last : top->threshold->bits;
    if (shift == 0 || below + rows[cell] <= wanted + spare)
      return below + rows[cell];
  }
}

/* Only a hash table's sample tells how many of all the rows are left. */
bool top_select(struct run *run) {
  const struct top_rows *top = &run->plan->top;
  const struct group_table *cells = top->histogram->cells;
  uint64_t scanned = cells ? cells->capacity->bits : (uint64_t)top->histogram->rows;
  uint64_t units = (uint64_t)run->device->compute_units, wanted = (uint64_t)top->wanted;
  uint64_t spare = SPARE_ROWS + scanned / units / SCANNED_A_ROW;
  top->threshold->bits = (uint64_t)top->highest_rank;
  if (scanned >= units * LEAST_SAMPLED_ROWS_A_UNIT && scanned / SAMPLE_SHARE > 4 * wanted) {
    run->histogram->samples = true;
    uint64_t left = lower_threshold(run, spare / SAMPLE_SHARE / 2);
    run->histogram->samples = false;
    if (cells && cells->hashed && left * SAMPLE_SHARE <= wanted + spare)
      return true;
  }
  return lower_threshold(run, spare) <= wanted + spare;
}
