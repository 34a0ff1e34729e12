/* Parts of a source that a scan need not even load. */
#include "exec/resident.h"
#include "exec/run.h"

struct selection {
  struct batch *batches;
  int count;
};

/* Whether the batch's columns that the stage scans are all on the device. */
static bool is_resident(const struct run *run, const struct stage *stage,
                        const struct batch *batch) {
  for (int i = 0; i < stage->kernel.column_count; i++) {
    const struct array *array = stage->kernel.columns[i];
    if (array->input == stage->pipeline->input && array->kind == ARRAY_COLUMN &&
        device_buffer_cached_bytes(run->device->builtin, resident_key(batch, array->layout)) == 0)
      return false;
  }
  return true;
}

static bool may_pass(struct run *run, const struct stage *stage, const struct batch *batch,
                     int64_t first, int64_t rows) {
  struct span span = {batch, .end = first, .batch_end = first + rows};
  span_narrow(run, stage->pipeline, &span);
  return span.end < span.batch_end;
}

/* Adds a batch for each run of parts that may pass, and returns their rows. */
static int64_t add_runs(struct run *run, const struct stage *stage, const struct batch *batch,
                        struct selection *selection) {
  const struct source *source = stage->pipeline->input->source;
  int64_t kept = 0;
  bool in_run = false;
  for (int64_t row = 0; row < batch->rows;) {
    struct piece piece = batch_piece_at(source, batch, row);
    bool passes = may_pass(run, stage, batch, row, piece.rows);
    if (passes && !in_run)
      ARENA_PUSH(run->arena, selection->batches, selection->count,
                 (struct batch){.first_row = batch->first_row + row});
    if (passes) {
      batch_add_piece(source, piece, &selection->batches[selection->count - 1]);
      kept += piece.rows;
    }
    in_run = passes;
    row += piece.rows;
  }
  return kept;
}

/* A whole batch serves later queries too, so it is given up only to save half of the reading. */
const struct batch *skip_parts(struct run *run, const struct stage *stage,
                               const struct batch *batches, int *count) {
  const struct input *input = stage->pipeline->input;
  if (!input->source->slow_to_read || input->whole)
    return batches;
  struct selection selection = {0};
  for (int i = 0; i < *count; i++) {
    int before = selection.count;
    if (is_resident(run, stage, &batches[i]) ||
        add_runs(run, stage, &batches[i], &selection) > batches[i].rows / 2) {
      selection.count = before;
      ARENA_PUSH(run->arena, selection.batches, selection.count, batches[i]);
    }
  }
  *count = selection.count;
  return selection.batches;
}
