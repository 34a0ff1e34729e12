/* Launching a stage's kernel over the spans of its input.
 *
 * Spans are cut by an estimate, which a skewed key defeats. Two things keep a launch with loops
 * short all the same, both through kernels/scan/pace.cl:
 *
 *   Abandoning  Where the device shares its memory, the host stops all that is running or queued.
 *   A limit     A launch stops itself after so many steps, and the host, which waits for each such
 *               launch, tries fewer rows. Result rows are simply written again. A table has been
 *               partly filled, so the run starts afresh. */
#include "base/counters.h"
#include "device/builtin.h"
#include "exec/run.h"
#include "interpreter/interpreter.h"

enum {
  CPU_EFFORT_AN_ITEM = 1 << 15,
  BRIEF_EFFORT_A_UNIT = 1 << 14,
  LONE_GROUP_EFFORT = 1024, /* for which two rounds in one launch beat two launches */
  MOST_STEPS = 1 << 22      /* of one work-item: some 20 ms on a CPU, and a second on a GPU */
};

void launch_release_held(struct run *run) {
  while (run->held_count > 0)
    device_buffer_release(run->held[--run->held_count]);
}

static const struct batch *batch_of(struct run *run, const struct stage *stage,
                                    const struct span *span, const struct array *column) {
  int count;
  return column->input == stage->pipeline->input
             ? span->batch
             : run_batches(run, column->input, INT64_MAX, &count);
}

/* Leaves the buffers of the kernel's columns in run->held. */
static void hold_columns(struct run *run, struct stage *stage, const struct span *span) {
  double start = clock_seconds();
  for (int i = 0; i < stage->kernel.column_count; i++) {
    const struct array *array = stage->kernel.columns[i];
    run->held[run->held_count] =
        column_buffer(run, stage, array, batch_of(run, stage, span, array), span);
    run->held_count++;
  }
  /* The pass before this one has run meanwhile, and the next one needs its memory. */
  if (pass_rows(run, stage, span->batch) < INT64_MAX)
    arena_check(run->arena, queue_finish(run->queue, run->arena->error));
  stage->load_seconds += clock_seconds() - start;
}

static uint64_t scalar_bits(struct run *run, const struct stage *stage, const struct span *span,
                            int number) {
  struct scalar scalar = stage->kernel.scalars[number];
  const struct array *array = scalar.array;
  if (!scalar.length_in)
    return array ? run->offsets[array->number] : scalar.node ? scalar.node->bits : scalar.bits;
  return array->input && array->kind != ARRAY_KEY_ROWS
             ? (uint64_t)batch_padded_rows(batch_of(run, stage, span, array))
             : array->count * 8 * (size_t)array->width / (size_t)scalar.length_in;
}

static struct device_buffer *pack_scalars(struct run *run, const struct stage *stage,
                                          const struct span *span) {
  const struct kernel *kernel = &stage->kernel;
  struct arena *arena = run->arena;
  size_t bytes = (size_t)kernel->scalar_count * sizeof(uint64_t);
  uint64_t *scalars = arena_array(arena, bytes, 1);
  for (int i = 0; i < kernel->scalar_count; i++)
    scalars[i] = scalar_bits(run, stage, span, i);
  struct device_buffer *buffer;
  arena_check(arena, device_buffer_create(run->queue, bytes, &buffer, arena->error));
  run->held[run->held_count++] = buffer;
  arena_check(arena, queue_write(run->queue, buffer, 0, scalars, bytes, arena->error));
  return buffer;
}

static struct grid span_grid(const struct run *run, const struct stage *stage,
                             const struct span *span) {
  const struct device_traits *device = run->device;
  bool returns_rows = stage->pipeline->sink == SINK_ROWS;
  double rows = (double)(span->end - span->begin);
  double effort = rows * stage_effort_a_row(stage);
  struct workload work = {rows / stage->kernel.rows_an_item, effort / CPU_EFFORT_AN_ITEM,
                          stage->kernel.group_size,
                          returns_rows ? MOST_ROW_ITEMS : (double)stage->pipeline->most_items};
  struct grid grid = grid_for(device, work);
  if (returns_rows && effort <= LONE_GROUP_EFFORT)
    grid = (struct grid){1, effort <= 1 ? 1 : grid.group_size, false};
  grid.brief =
      effort <= device->compute_units * BRIEF_EFFORT_A_UNIT && !run->scratch_in_host &&
      !stage->kernel.calls_user && !stage->kernel.interprets &&
      (!returns_rows || grid.groups == 1 || (double)grid.groups <= device->compute_units / 2.0);
  return grid;
}

static void note_launches(struct run *run, struct stage *stage, int first) {
  int end = queue_launch_count(run->queue);
  if (stage->launches_count > 0 && stage->launches[stage->launches_count - 1].end == first)
    stage->launches[stage->launches_count - 1].end = end;
  else
    ARENA_PUSH(run->arena, stage->launches, stage->launches_count, ((struct launches){first, end}));
}

/* The limit on the loops of the span's launches, or 0. A launch that cannot be made shorter, or a
 * table that would have to be filled again, is better left to run if the host can stop it. */
static int most_steps(const struct run *run, const struct stage *stage, const struct span *span) {
  if (!stage->kernel.most_steps || span->has_run)
    return 0;
  if (stage->pipeline->sink == SINK_ROWS && !span_is_least(run, span))
    return MOST_STEPS;
  bool may_start_again = run->result_rows == 0;
  return may_start_again && !run->device->host_memory ? MOST_STEPS : 0;
}

static void interpret(struct run *run, struct stage *stage, const struct span *span,
                      struct grid grid, struct row_window window) {
  const struct kernel *kernel = &stage->kernel;
  char *scratch = device_buffer_address(run->scratch);
  for (int i = 0; i < kernel->column_count; i++) {
    assert(!kernel->columns[i]->first_byte);
    run->addresses[kernel->columns[i]->number] = device_buffer_address(run->held[i]);
  }
  for (int i = 0; i < kernel->scalar_count; i++) {
    int number = kernel->scalars[i].array->number;
    run->addresses[number] = scratch + run->offsets[number];
  }
  struct interpretation launch = {
      kernel,
      run->addresses,
      (struct header *)(scratch + run->header_offset),
      (uint64_t *)(scratch + run->places_offset),
      (uint64_t *)((char *)device_buffer_address(window.buffer) + window.offset),
      span->begin,
      span->end,
      window.start,
      window.rows,
      (int)grid.groups};
  arena_check(run->arena, interpreter_launch(run->queue, &launch, run->arena->error));
}

static void enqueue(struct run *run, struct stage *stage, const struct span *span, struct grid grid,
                    struct row_window window) {
  const struct kernel *kernel = &stage->kernel;
  if (!stage->arguments)
    stage->arguments = arena_array(run->arena,
                                   LAUNCH_ARGUMENT_COUNT + (size_t)kernel->column_arguments + 1 +
                                       (size_t)kernel->scalar_count,
                                   sizeof *stage->arguments);
  struct argument *next = stage->arguments;
  const struct argument first[LAUNCH_ARGUMENT_COUNT] = {
      {.buffer = run->scratch},         {.buffer = run->scratch},
      {.bits = (uint64_t)span->begin},  {.bits = (uint64_t)span->end},
      {.bits = run->header_offset},     {.bits = run->places_offset},
      {.buffer = window.buffer},        {.bits = window.offset},
      {.bits = (uint64_t)window.start}, {.bits = (uint64_t)window.rows}};
  for (int i = 0; i < LAUNCH_ARGUMENT_COUNT; i++)
    *next++ = first[i];
  for (int i = 0; i < kernel->column_arguments; i++)
    *next++ = (struct argument){.buffer = i < kernel->column_count ? run->held[i] : run->scratch};
  if (kernel->packed)
    *next++ = (struct argument){.buffer = pack_scalars(run, stage, span)};
  for (int i = 0; i < kernel->scalar_count && !kernel->packed; i++)
    *next++ = (struct argument){.bits = scalar_bits(run, stage, span, i)};
  arena_check(run->arena, queue_launch(run->queue, stage->program, "pipeline", stage->arguments,
                                       (int)(next - stage->arguments), grid, run->arena->error));
}

/* A window of no rows only counts them. The built-in device does that by itself. */
static void launch(struct run *run, struct stage *stage, const struct span *span, struct grid grid,
                   struct row_window window) {
  const struct kernel *kernel = &stage->kernel;
  assert(span->begin >= 0 && span->begin < span->end && span->end <= span->batch_end);
  if (span->batch)
    stage->pipeline->input->first_row->bits = (uint64_t)span->batch->first_row;
  if (kernel->most_steps)
    kernel->most_steps->bits = (uint64_t)most_steps(run, stage, span);
  hold_columns(run, stage, span);
  double start = clock_seconds();
  int launched = queue_launch_count(run->queue);
  (kernel->bytecode ? interpret : enqueue)(run, stage, span, grid, window);
  *(kernel->interprets ? &stage->interpreted_seconds : &stage->compiled_seconds) +=
      clock_seconds() - start;
  note_launches(run, stage, launched);
  launch_release_held(run);
}

static void count_scanned(struct stage *stage, const struct span *span) {
  const struct pipeline *pipeline = stage->pipeline;
  int64_t rows = span->end - span->begin;
  stage->rows += rows;
  if (pipeline->cells)
    stage->bytes += rows * group_table_cell_words(pipeline->cells) * (int64_t)sizeof(uint64_t);
  for (int i = 0; i < stage->kernel.column_count; i++) {
    const struct array *array = stage->kernel.columns[i];
    if (array->input == pipeline->input && array->kind == ARRAY_COLUMN)
      stage->bytes += rows * array_item_bits(array) / 8;
  }
}

/* Whether the span's launches, just queued, pass their limit. If so the span is made shorter. */
static bool overruns(struct run *run, struct stage *stage, struct span *span) {
  if (!most_steps(run, stage, span) || !scratch_take_stopped(run))
    return false;
  if (span_is_least(run, span))
    arena_fail(run->arena, SIEVE_DECLINED,
               "a few rows meet over %d others, too many for one launch; join on a more selective "
               "key",
               MOST_STEPS);
  span_shrink(run, stage, span);
  return true;
}

/* False if a launch overran, and so left the sink's table incomplete. */
static bool launch_spans(struct run *run, struct stage *stage) {
  for (struct span span = {0}; span_next(run, stage, &span);) {
    launch(run, stage, &span, span_grid(run, stage, &span),
           (struct row_window){.buffer = run->scratch});
    if (overruns(run, stage, &span))
      return false;
    count_scanned(stage, &span);
  }
  return true;
}

void launch_stage(struct run *run, struct stage *stage) {
  while (!launch_spans(run, stage))
    run_tables_before(run, stage);
}

void launch_rows(struct run *run, struct stage *stage, struct span *span,
                 struct row_window window) {
  do {
    struct grid grid = span_grid(run, stage, span);
    if (window.start == 0 && grid.groups > 1 && !stage->kernel.bytecode)
      launch(run, stage, span, grid, (struct row_window){.buffer = run->scratch});
    launch(run, stage, span, grid, window);
  } while (overruns(run, stage, span));
  span->has_run = true;
  if (window.start == 0)
    count_scanned(stage, span);
}
