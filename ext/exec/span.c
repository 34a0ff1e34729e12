/* Cutting a stage's rows into spans, each of which is one launch. */
#include "exec/run.h"

#include <math.h>

enum {
  /* The rows that a launch should visit on each compute unit: few enough for an interrupt to be
   * quick, and to stay far from a desktop's watchdog. */
  CPU_EFFORT_A_LAUNCH = 1 << 22,
  GPU_EFFORT_A_LAUNCH = 1 << 21,
  LEAST_SPAN = 64,
  SHRINKAGE = 16
};

const struct batch *run_batches(struct run *run, const struct input *input, int64_t most_rows,
                                int *count) {
  const struct batch *batches;
  const struct source *source = input->source;
  bool is_lent = source->methods->lend_codes &&
                 (source->is_on_gpu ? run->device->is_gpu : run->device->builtin);
  arena_check(run->arena,
              batch_divide(input->source, input->whole || is_lent ? INT64_MAX : most_rows, &batches,
                           count, run->arena->error));
  return batches;
}

const struct layout *ranged_column(const struct pipeline *pipeline, const struct node *filter) {
  if (filter->op != OP_IN_RANGE)
    return NULL;
  const struct node *code = filter->operands[0];
  bool scanned = code->op == OP_LOAD && code->array->kind == ARRAY_COLUMN &&
                 code->operands[0] == pipeline->steps.row;
  return scanned ? code->array->layout : NULL;
}

void span_narrow(struct run *run, const struct pipeline *pipeline, struct span *span) {
  const struct steps *steps = &pipeline->steps;
  int64_t begin = pipeline->rows_before - span->batch->first_row;
  int64_t end = pipeline->input->source->rows - pipeline->rows_after - span->batch->first_row;
  span->end = begin > span->end ? begin : span->end;
  span->batch_end = end < span->batch_end ? end : span->batch_end;
  span->batch_end = span->end > span->batch_end ? span->end : span->batch_end;
  for (int i = 0; i < steps->count && !steps->items[i].first && span->end < span->batch_end; i++) {
    const struct node *filter = steps->items[i].condition;
    const struct layout *layout = ranged_column(pipeline, filter);
    if (!layout)
      continue;
    uint64_t first = filter->operands[1]->bits;
    uint64_t count = filter->operands[2]->bits;
    if (count == 0)
      span->end = span->batch_end;
    else
      arena_check(run->arena,
                  batch_narrow(pipeline->input->source, span->batch, layout, first,
                               first + count - 1, &span->end, &span->batch_end, run->arena->error));
  }
}

static bool next_batch(struct run *run, const struct stage *stage, struct span *span) {
  const struct pipeline *pipeline = stage->pipeline;
  span->end = span->last_sample = 0;
  if (!pipeline->input) {
    span->batch_end = (int64_t)pipeline->cells->capacity->bits;
    return span->next_batch++ == 0;
  }
  if (span->next_batch == 0)
    span->batches = batches_to_scan(run, stage, &span->batch_count);
  batch_pass_on(stage, span->batch);
  if (span->next_batch >= span->batch_count)
    return false;
  span->batch = &span->batches[span->next_batch++];
  span->batch_end = span->batch->rows;
  span_narrow(run, pipeline, span);
  return true;
}

double stage_effort_a_row(const struct stage *stage) {
  const struct pipeline *pipeline = stage->pipeline;
  return fmax(fmax(pipeline->effort / fmax(pipeline->rows, 1), stage->found_effort_a_row), 1);
}

static double effort_a_launch(const struct device_traits *device) {
  return (double)device->compute_units *
         (device->is_gpu ? GPU_EFFORT_A_LAUNCH : CPU_EFFORT_A_LAUNCH);
}

static int64_t least_rows(const struct device_traits *device) {
  return device->is_gpu ? device->compute_units * LEAST_SPAN : LEAST_SPAN;
}

/* One window would be the work of a few of a CPU's work-items, so a span is to give no more. */
static int64_t rows_for_window(const struct run *run, const struct stage *stage) {
  const struct pipeline *pipeline = stage->pipeline;
  if (!run->fills_sheet || run->device->is_gpu || pipeline->sink != SINK_ROWS)
    return INT64_MAX;
  double share = stage->rows > 0 ? (double)run->result_rows / (double)stage->rows
                                 : pipeline->rows_out / fmax(pipeline->rows, 1);
  return (int64_t)fmin((double)run->window_rows * 0.9 / fmax(share, 1e-9), INT32_MAX) +
         least_rows(run->device);
}

static void set_end(const struct run *run, const struct stage *stage, struct span *span) {
  int64_t most =
      (int64_t)(effort_a_launch(run->device) / stage_effort_a_row(stage)) + least_rows(run->device);
  if (most > pass_rows(run, stage, span->batch))
    most = pass_rows(run, stage, span->batch);
  if (most > rows_for_window(run, stage))
    most = rows_for_window(run, stage);
  if (run->way.compile == COMPILE_MIDWAY && stage->rows == 0 &&
      most > (span->batch_end - span->begin) / 2)
    most = (span->batch_end - span->begin + 1) / 2;
  span->end = span->batch_end - span->begin > most ? span->begin + most : span->batch_end;
}

bool span_next(struct run *run, struct stage *stage, struct span *span) {
  while (span->end >= span->batch_end) {
    if (!next_batch(run, stage, span)) {
      span->batch_end = 0;
      return false;
    }
  }
  stage_review(run, stage);
  /* The heavy rows may be past. Only a sink of rows can try that cheaply; see launch.c. */
  if (stage->pipeline->sink == SINK_ROWS)
    stage->found_effort_a_row /= 2;
  span->begin = span->end > span->last_sample ? span->end : span->last_sample;
  span->has_run = false;
  set_end(run, stage, span);
  if (stage->samples && span->last_sample == 0) {
    int64_t rows = (span->batch_end - span->begin) / SAMPLE_SHARE / 2 + 1;
    span->end = span->end < span->begin + rows ? span->end : span->begin + rows;
    span->last_sample = span->batch_end - rows;
  }
  return true;
}

bool span_is_least(const struct run *run, const struct span *span) {
  return span->end - span->begin < 2 * least_rows(run->device);
}

void span_shrink(const struct run *run, struct stage *stage, struct span *span) {
  assert(!span_is_least(run, span));
  stage->found_effort_a_row =
      SHRINKAGE * effort_a_launch(run->device) / (double)(span->end - span->begin);
  set_end(run, stage, span);
}
