#include "device/poke.h"
#include "exec/run.h"
#include "interpreter/interpreter.h"

#include <math.h>
#include <string.h>

enum {
  ALIGNMENT = 64,
  MOST_WINDOW_BYTES = 16 << 20,
  FILL_BYTES_AN_ITEM = 256 << 10, /* on a CPU */
  BRIEF_BYTES_A_UNIT = 256 << 10,
  GPU_FILL_GROUP = 256
};

static size_t aligned(size_t bytes) {
  return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static size_t array_bytes(const struct array *array) {
  return array->count * (size_t)array->width;
}

static bool is_placed(const struct run *run, int number, enum array_kind kind) {
  return run->needed[number] && run->plan->arrays[number]->kind == kind;
}

/* Returns where they end. */
static size_t place_arrays(struct run *run, enum array_kind kind, size_t offset) {
  for (int i = 0; i < run->plan->array_count; i++) {
    if (!is_placed(run, i, kind))
      continue;
    run->offsets[i] = offset;
    offset += aligned(array_bytes(run->plan->arrays[i]));
  }
  return offset;
}

static double most_result_rows(const struct pipeline *last) {
  return last->cells ? (double)last->cells->capacity->bits : last->most_rows;
}

/* The header and the window, which follow each other. Returns where the places end. */
static size_t place_result(struct run *run, size_t offset) {
  const struct pipeline *last = run_last_stage(run)->pipeline;
  size_t row_bytes = sizeof(uint64_t) * (size_t)(last->word_count > 0 ? last->word_count : 1);
  size_t most_bytes = run->device->memory_limit / 16;
  most_bytes = most_bytes < MOST_WINDOW_BYTES ? most_bytes : MOST_WINDOW_BYTES;
  size_t most_rows = most_bytes / row_bytes;
  run->window_rows = (int64_t)fmax(fmin(most_result_rows(last), (double)most_rows), 1);
  run->header_offset = offset;
  run->places_offset =
      aligned(offset + sizeof(struct header) + (size_t)run->window_rows * row_bytes);
  double scanned = last->cells ? most_result_rows(last) : last->rows;
  double items = run->device->is_gpu ? fmin(scanned + 256, MOST_ROW_ITEMS) : MOST_CPU_ITEMS;
  return run->places_offset + aligned((size_t)items * sizeof(uint64_t));
}

struct row_window scratch_window(const struct run *run, int64_t start) {
  return (struct row_window){run->scratch, run->header_offset + sizeof(struct header), start,
                             run->window_rows};
}

static void upload_tables(struct run *run, size_t start, size_t end) {
  if (start == end)
    return;
  char *image = arena_array(run->arena, end - start, 1);
  for (int i = 0; i < run->plan->array_count; i++)
    if (is_placed(run, i, ARRAY_TABLE))
      memcpy(image + (run->offsets[i] - start), run->plan->arrays[i]->content,
             array_bytes(run->plan->arrays[i]));
  arena_check(run->arena,
              queue_write(run->queue, run->scratch, start, image, end - start, run->arena->error));
}

void scratch_clear(struct run *run, size_t offset, size_t bytes) {
  const struct device_traits *device = run->device;
  size_t runs = (bytes + 15) / 16;
  struct grid grid =
      grid_for(device, (struct workload){(double)runs, (double)bytes / FILL_BYTES_AN_ITEM,
                                         GPU_FILL_GROUP, 0});
  grid.brief = !run->scratch_in_host && bytes < (size_t)device->compute_units * BRIEF_BYTES_A_UNIT;
  const struct argument arguments[] = {{.buffer = run->scratch}, {.bits = offset}, {.bits = runs}};
  struct error *error = run->arena->error;
  arena_check(run->arena, device->builtin
                              ? interpreter_launch_standalone(run->queue, "fill", arguments, error)
                              : queue_launch(run->queue, run->fill, "fill", arguments,
                                             COUNT_OF(arguments), grid, error));
}

static size_t stopped_offset(const struct run *run) {
  return run->header_offset + offsetof(struct header, stopped);
}

static void clear_all(struct run *run) {
  run->cleared_bytes = run->header_offset + sizeof(struct header);
  /* A fill that is still queued must not undo scratch_abandon(). */
  if (run->device->host_memory) {
    run->cleared_bytes = stopped_offset(run);
    device_buffer_poke(run->scratch, stopped_offset(run), 0);
  }
  scratch_clear(run, 0, run->cleared_bytes);
}

void scratch_abandon(struct run *run) {
  if (run->scratch && run->device->host_memory)
    device_buffer_poke(run->scratch, stopped_offset(run), 1);
  device_buffer_release(run->scratch);
  run->scratch = NULL;
}

void scratch_prepare(struct run *run) {
  scratch_abandon(run);
  size_t result_end = place_result(run, place_arrays(run, ARRAY_CLEARED, 0));
  size_t tables = place_arrays(run, ARRAY_SCRATCH, result_end);
  size_t end = place_arrays(run, ARRAY_TABLE, tables);
  /* Join tables and groups that are too large for the device are worked on in host memory. */
  run->scratch_in_host = end > run->most_scratch_bytes && end <= run->device->pinned_limit;
  arena_check(run->arena, (run->scratch_in_host ? device_buffer_create_host : device_buffer_create)(
                              run->queue, end, &run->scratch, run->arena->error));
  upload_tables(run, tables, end);
  clear_all(run);
}

void scratch_read(struct run *run, size_t offset, void *bytes, size_t length) {
  arena_check(run->arena,
              queue_read(run->queue, run->scratch, offset, bytes, length, run->arena->error));
}

bool scratch_take_stopped(struct run *run) {
  uint32_t stopped, zero = 0;
  scratch_read(run, stopped_offset(run), &stopped, sizeof stopped);
  if (stopped)
    arena_check(run->arena, queue_write(run->queue, run->scratch, stopped_offset(run), &zero,
                                        sizeof zero, run->arena->error));
  return stopped;
}
