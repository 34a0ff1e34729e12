/* Running with less device memory than the columns take. What plan/placement/placement.h leaves in
 * host memory is read there by the kernel, or copied over a pass at a time. The next pass is copied
 * while the kernel works on this one, so two are on the device at most. */
#include "exec/resident.h"
#include "exec/run.h"
#include "plan/placement/placement.h"

#include <math.h>

enum {
  MOST_PASS_BYTES = 128 << 20,
  MOST_RESULT_BYTES = 18 << 20, /* see scratch.c */
  LEAST_PINNED_BYTES = 64 << 10,
  BYTES_A_BATCH_ROW = 8,
  SMALL_BATCH_ROWS = 1 << 16,
  LEAST_BATCH_ROWS = 256
};

static int64_t largest_input(const struct plan *plan) {
  int64_t rows = 0;
  for (int i = 0; i < plan->pipeline_count; i++)
    if (plan->pipelines[i]->input && plan->pipelines[i]->input->source->rows > rows)
      rows = plan->pipelines[i]->input->source->rows;
  return rows;
}

/* A column may be on the device in part, so a small device gets small batches. Their size does not
 * depend on the query, or one query could not use what another has uploaded. */
static int64_t batch_rows_for(const struct run *run) {
  int64_t rows = BATCH_ROWS_LIMIT;
  while (rows > SMALL_BATCH_ROWS && (size_t)rows > run->device->memory_limit / BYTES_A_BATCH_ROW)
    rows /= 2;
  return rows < run->connection->batch_rows ? rows : run->connection->batch_rows;
}

/* After a failed allocation the limit is not to be believed, so each retry halves what was used. */
void run_place(struct run *run, struct plan *plan) {
  double columns, tables, limit = (double)run->device->memory_limit;
  if (run->device->is_gpu)
    plan_pack(plan);
  plan_bytes(plan, &columns, &tables);
  run->batch_rows = batch_rows_for(run);
  if (run->retries > 0) {
    limit = ldexp(fmin(limit, columns + tables), -run->retries);
    double rows = fmin((double)run->batch_rows, (double)largest_input(plan));
    run->batch_rows = (int64_t)fmin(fmax(ldexp(rows, -2 * run->retries), LEAST_BATCH_ROWS),
                                    (double)run->batch_rows);
  }
  run->most_scratch_bytes = (size_t)(limit * 3 / 4);
  run->pass_bytes = (size_t)fmin(limit / 16, MOST_PASS_BYTES);
  double scratch = tables + fmin(limit / 16, MOST_RESULT_BYTES);
  struct memory_budget budget = {limit - (scratch <= limit * 3 / 4 ? scratch : 0),
                                 2.0 * (double)run->pass_bytes, run->batch_rows};
  /* With no host memory to wait in, batches are decoded again whenever they have been evicted. */
  if (run->device->pinned_limit < LEAST_PINNED_BYTES)
    budget.bytes = INFINITY;
  plan_place(plan, budget);
}

static enum residence residence_of(const struct array *array, const struct batch *batch) {
  return batch->first_row + batch->rows <= array->device_rows ? ON_DEVICE : array->residence;
}

int64_t pass_rows(const struct run *run, const struct stage *stage, const struct batch *batch) {
  size_t bits = 0;
  for (int i = 0; batch && i < stage->kernel.column_count; i++)
    if (residence_of(stage->kernel.columns[i], batch) == IN_PASSES)
      bits += (size_t)array_item_bits(stage->kernel.columns[i]);
  if (bits == 0)
    return INT64_MAX;
  int64_t blocks = (int64_t)(run->pass_bytes * 8 / bits / BATCH_PADDING) - 2;
  return (blocks > 1 ? blocks : 1) * BATCH_PADDING;
}

/* All passes take buffers of one size, which so are used again. */
static int fetch_pass(struct run *run, const struct array *array, const struct span *span,
                      int64_t most_rows, struct device_buffer **buffer) {
  struct device_buffer *host = *buffer;
  int64_t first = span->begin / BATCH_PADDING * BATCH_PADDING;
  int64_t end = batch_padded_rows(&(struct batch){.rows = span->end});
  int64_t room = batch_padded_rows(span->batch);
  room = most_rows + 2 * BATCH_PADDING < room ? most_rows + 2 * BATCH_PADDING : room;
  int64_t bits = array_item_bits(array), spare = array->packed_bits ? BIT_STREAM_SPARE_BYTES : 0;
  array->first_byte->bits = (uint64_t)(first * bits / 8);
  int status = device_buffer_fetch(run->queue, host, array->first_byte->bits,
                                   (end - first) * bits / 8 + spare, room * bits / 8 + spare,
                                   buffer, run->arena->error);
  device_buffer_release(host);
  return status;
}

struct device_buffer *column_buffer(struct run *run, const struct stage *stage,
                                    const struct array *array, const struct batch *batch,
                                    const struct span *span) {
  struct source *source = array->input->source;
  struct error *error = run->arena->error;
  struct device_buffer *buffer;
  enum residence residence = residence_of(array, batch);
  if (array->first_byte)
    array->first_byte->bits = 0;
  int status = array->kind == ARRAY_DEAD ? resident_dead(run->queue, source, batch, &buffer, error)
               : array->kind == ARRAY_KEY_ROWS
                   ? resident_key_rows(run->queue, source, batch, array->layout, &buffer, error)
               : residence == ON_DEVICE
                   ? resident_column(run->queue, source, batch, array->layout, &buffer, error)
                   : resident_in_host(run->queue, source, batch, array->layout, &buffer, error);
  if (status == SQLITE_OK && array->first_byte && residence == IN_PASSES)
    status = fetch_pass(run, array, span, pass_rows(run, stage, batch), &buffer);
  arena_check(run->arena, status);
  return buffer;
}

static const char *column_name(const struct array *array) {
  const struct relation *relation = array->input->relation;
  int index = COLUMN_ROWID;
  while (index < relation->column_count &&
         array->input->source_columns[index - COLUMN_ROWID] != array->layout->column)
    index++;
  return index < relation->column_count ? relation_column_name(relation, index) : "a column";
}

const char *residence_note(struct run *run, const struct array *array) {
  static const char *const places[] = {[ON_DEVICE] = "on the device",
                                       [IN_PLACE] = "in host memory, read where it is needed",
                                       [IN_PASSES] = "in host memory, copied in passes"};
  const struct layout *layout = array->layout;
  if (array->kind != ARRAY_COLUMN || (!layout->whole && array->residence == ON_DEVICE))
    return NULL;
  const char *name =
      arena_printf(run->arena, "%s.%s", array->input->relation->alias, column_name(array));
  if (layout->finer)
    name = arena_printf(run->arena, "%d further bits of %s", layout->packed_bits, name);
  else if (layout->whole)
    name = arena_printf(run->arena, "%d leading bits of %s",
                        layout_bits(layout->whole) - layout->shift, name);
  if (array->residence != ON_DEVICE && array->device_rows > 0)
    name = arena_printf(run->arena, "%s after %lld rows", name, (long long)array->device_rows);
  return arena_printf(run->arena, "%s: %s", name, places[array->residence]);
}
