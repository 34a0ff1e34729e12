/* Which batches a scan loads. Most tables are asked once, so what is loaded grows with their use:
 *
 *   The first scan    streams: small batches pass through the same few buffers, and none is kept.
 *                     That is for the built-in device, where new memory costs as much as reading.
 *   Later ones        leave out the parts that their filters rule out, and keep the rest.
 *   In the end        when they have read as many rows of its columns as it has, whole batches are
 * kept.
 *
 * Files are slow to read, so there a narrow filter's column comes first; see filter_first.h. */
#include "column/cache.h"
#include "column/source_state.h"
#include "exec/filter_first.h"
#include "exec/resident.h"
#include "exec/run.h"

enum {
  STREAMED_ROWS_A_THREAD = 1 << 18,
  ANY_COLUMN = COLUMN_ROWID - 1
};

struct selection {
  struct batch *batches;
  int count;
  const bool *ruled_out; /* for each part, or NULL */
};

static int64_t streamed_rows(const struct run *run) {
  return (int64_t)run->device->compute_units * STREAMED_ROWS_A_THREAD;
}

static bool is_scanned(const struct stage *stage, const struct array *array) {
  return array->input == stage->pipeline->input && array->kind == ARRAY_COLUMN;
}

/* Whether the batch's columns that the stage scans are all on the device. */
static bool is_resident(const struct run *run, const struct stage *stage,
                        const struct batch *batch) {
  for (int i = 0; i < stage->kernel.column_count; i++) {
    const struct array *array = stage->kernel.columns[i];
    if (is_scanned(stage, array) &&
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

/* Adds a batch for each run of parts that may pass, cut at `most_rows`. Returns their rows.
 */
static int64_t add_runs(struct run *run, const struct stage *stage, const struct batch *batch,
                        int64_t most_rows, struct selection *selection) {
  const struct source *source = stage->pipeline->input->source;
  int64_t kept = 0;
  bool in_run = false;
  for (int64_t row = 0; row < batch->rows;) {
    struct piece piece = batch_piece_at(source, batch, row);
    bool passes = may_pass(run, stage, batch, row, piece.rows) &&
                  !(selection->ruled_out && selection->ruled_out[piece.part]);
    in_run = in_run && piece.rows <= most_rows - selection->batches[selection->count - 1].rows;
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

static const bool *rule_out_parts(struct run *run, const struct stage *stage,
                                  const struct batch *batches, int count) {
  const struct source *source = stage->pipeline->input->source;
  struct piece *pieces = arena_array(run->arena, (size_t)source->part_count, sizeof *pieces);
  for (const struct batch *batch = batches; batch < batches + count; batch++) {
    for (int64_t row = is_resident(run, stage, batch) ? batch->rows : 0; row < batch->rows;) {
      struct piece piece = batch_piece_at(source, batch, row);
      if (may_pass(run, stage, batch, row, piece.rows))
        pieces[piece.part] = source_whole_part(source, piece.part);
      row += piece.rows;
    }
  }
  int columns = 0;
  for (int i = 0; i < stage->kernel.column_count; i++)
    columns += is_scanned(stage, stage->kernel.columns[i]);
  return filter_first(run, stage->pipeline, columns, pieces);
}

static void add_whole(struct run *run, const struct batch *batch, struct selection *selection) {
  ARENA_PUSH(run->arena, selection->batches, selection->count, *batch);
}

/* A whole batch serves later queries too, so it is given up only to save half of the reading. */
static void add_most_useful(struct run *run, const struct stage *stage, const struct batch *batch,
                            struct selection *selection) {
  int before = selection->count;
  if (add_runs(run, stage, batch, INT64_MAX, selection) > batch->rows / 2) {
    selection->count = before;
    add_whole(run, batch, selection);
  }
}

static void add_streamed(struct run *run, const struct stage *stage, const struct batch *batch,
                         struct selection *selection) {
  int first = selection->count;
  add_runs(run, stage, batch, streamed_rows(run), selection);
  for (int i = first; i < selection->count; i++)
    selection->batches[i].streamed = true;
}

/* Adds to the rows that scans have read of a column, or of ANY_COLUMN, and returns the total. */
static int64_t count_read(const struct source *source, int column, int64_t rows) {
  struct hash key = cache_key(source->parts[0].identity, "rows read", column);
  int64_t total = 0;
  cache_read_note(key, &total, sizeof total);
  total += rows;
  if (rows > 0)
    cache_write_note(key, &total, sizeof total);
  return total;
}

/* The same for the columns that the stage scans. Returns the least of their totals. */
static int64_t count_columns_read(const struct stage *stage, int64_t rows) {
  int64_t least = INT64_MAX;
  for (int i = 0; i < stage->kernel.column_count; i++) {
    const struct array *array = stage->kernel.columns[i];
    int64_t total = is_scanned(stage, array)
                        ? count_read(array->input->source, array->layout->column, rows)
                        : least;
    least = total < least ? total : least;
  }
  return least;
}

const struct batch *batches_to_scan(struct run *run, const struct stage *stage, int *count) {
  const struct input *input = stage->pipeline->input;
  const struct source *source = input->source;
  const struct batch *batches = run_batches(run, input, run->batch_rows, count);
  int resident = 0;
  while (resident < *count && is_resident(run, stage, &batches[resident]))
    resident++;
  if (resident == *count || input->whole || source->transient)
    return batches;
  bool streams =
      run->device->builtin && (source->connection->stream == STREAM_ALWAYS ||
                               (!source->slow_to_read && source->rows > 2 * streamed_rows(run) &&
                                count_read(source, ANY_COLUMN, 0) == 0));
  if (!source->slow_to_read && !streams && count_columns_read(stage, 0) >= source->rows)
    return batches;
  struct selection selection = {
      .ruled_out = source->slow_to_read ? rule_out_parts(run, stage, batches, *count) : NULL};
  for (const struct batch *batch = batches; batch < batches + *count; batch++)
    if (is_resident(run, stage, batch))
      add_whole(run, batch, &selection);
    else
      (streams ? add_streamed : add_most_useful)(run, stage, batch, &selection);
  int64_t rows_read = 0;
  for (int i = 0; i < selection.count; i++)
    rows_read += is_resident(run, stage, &selection.batches[i]) ? 0 : selection.batches[i].rows;
  count_read(source, ANY_COLUMN, rows_read);
  count_columns_read(stage, rows_read);
  *count = selection.count;
  return selection.batches;
}

void batch_pass_on(const struct stage *stage, const struct batch *batch) {
  for (int i = 0; batch && batch->streamed && i < stage->kernel.column_count; i++)
    if (is_scanned(stage, stage->kernel.columns[i]))
      device_buffer_forget(resident_key(batch, stage->kernel.columns[i]->layout));
}
