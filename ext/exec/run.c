#include "exec/run.h"

#include "exec/history.h"

enum {
  LARGE_TABLE = 1 << 23,
  SMALL_GROWTH = 4,
  GROWTH = 8,
  MOST_CELLS = 1 << 30
};

static bool is_needed(const struct run *run, const struct array *array) {
  return array && run->needed[array->number];
}

/* Planning leaves pipelines behind that nothing reads, such as the NULL test of an IN in WHERE. */
static bool is_read(const struct run *run, const struct pipeline *pipeline) {
  if (pipeline->sink == SINK_JOIN_TABLE)
    return is_needed(run, pipeline->join_table->bits) ||
           is_needed(run, pipeline->join_table->heads);
  return pipeline->sink == SINK_ROWS || is_needed(run, pipeline->group_table->cells);
}

static void generate(struct run *run, struct stage *stage, const struct pipeline *pipeline,
                     int number) {
  stage->pipeline = pipeline;
  stage_choose(run, stage, number);
  for (int i = 0; i < stage->kernel.scalar_count; i++)
    if (stage->kernel.scalars[i].array)
      run->needed[stage->kernel.scalars[i].array->number] = true;
}

void run_generate(struct run *run) {
  const struct plan *plan = run->plan;
  run->needed = arena_array(run->arena, (size_t)plan->array_count, sizeof *run->needed);
  run->offsets = arena_array(run->arena, (size_t)plan->array_count, sizeof *run->offsets);
  if (plan->top.histogram) {
    run->histogram = ARENA_NEW(run->arena, struct stage);
    generate(run, run->histogram, plan->top.histogram, -1);
  }
  run->stages = arena_array(run->arena, (size_t)plan->pipeline_count, sizeof *run->stages);
  run->stages += plan->pipeline_count;
  for (int i = plan->pipeline_count - 1; i >= 0; i--) {
    if (!is_read(run, plan->pipelines[i]))
      continue;
    generate(run, --run->stages, plan->pipelines[i], i);
    run->stage_count++;
  }
}

static void release_buffers(void *context) {
  struct run *run = context;
  launch_release_held(run);
  scratch_abandon(run);
}

void run_compile(struct run *run) {
  int most_columns = run->histogram ? run->histogram->kernel.column_count : 0;
  if (!run->device->builtin)
    run->fill = program_in_arena(run->arena, run->queue, fill_source());
  for (int i = 0; i < run->stage_count; i++) {
    struct stage *stage = &run->stages[i];
    stage_open(run, stage);
    if (stage->kernel.column_count > most_columns)
      most_columns = stage->kernel.column_count;
  }
  if (run->histogram)
    stage_open(run, run->histogram);
  if (run->device->builtin)
    run->addresses =
        (void **)arena_array(run->arena, (size_t)run->plan->array_count, sizeof(void *));
  run->held = (struct device_buffer **)arena_array(run->arena, (size_t)most_columns + 1,
                                                   sizeof(struct device_buffer *));
  arena_defer(run->arena, release_buffers, run);
}

/* Turns the slots that a join table spans into a range of the probing column's codes. */
static void set_key_range(struct run *run, const struct key_range *range) {
  uint32_t bounds[2];
  scratch_read(run, run->offsets[range->bounds->number], bounds, sizeof bounds);
  const struct layout *layout = range->layout;
  __int128 zero =
      (__int128)range->first_value - layout_value(layout, layout->low).integer + layout->low;
  __int128 low = zero + (uint32_t)~bounds[0];
  __int128 high = zero + bounds[1];
  low = low < layout->low ? layout->low : low;
  high = high > layout->high ? layout->high : high;
  bool empty = bounds[0] == 0 || high < low;
  if (range->leading && !empty) {
    low = leading_of(range->leading, (uint64_t)low);
    high = leading_of(range->leading, (uint64_t)high);
  }
  range->filter->operands[1]->bits = empty ? 1 : (uint64_t)low;
  range->filter->operands[2]->bits = empty ? 0 : (uint64_t)(high - low + 1);
}

void run_tables_before(struct run *run, const struct stage *end) {
  scratch_prepare(run);
  for (int i = 0; i < run->stage_count; i++) {
    struct stage *stage = &run->stages[i];
    for (int r = 0; r < stage->pipeline->key_range_count; r++)
      if (is_needed(run, stage->pipeline->key_ranges[r].bounds))
        set_key_range(run, &stage->pipeline->key_ranges[r]);
    if (stage == end || stage == run_last_stage(run))
      return;
    launch_stage(run, stage);
  }
}

/* The header usually comes with the first result rows. But a key range that was made from a full
 * group table may leave the last stage nothing to scan, and so no rows to read. */
static bool grows_for_key_ranges(struct run *run) {
  if (run_last_stage(run)->pipeline->key_range_count == 0)
    return false;
  struct header header;
  scratch_read(run, run->header_offset, &header, sizeof header);
  return run_grow(run, &header);
}

void run_tables(struct run *run) {
  do
    run_tables_before(run, run_last_stage(run));
  while (grows_for_key_ranges(run));
}

static struct growth *growth_of(const struct run *run, const struct group_table *table) {
  return &history_of(run->connection, run->shape)->growths[table->number->bits % REMEMBERED_TABLES];
}

/* With those that share its capacity. */
static void resize_tables(const struct plan *plan, const struct group_table *table,
                          uint64_t cells) {
  for (int i = 0; i < plan->pipeline_count; i++) {
    const struct group_table *other = plan->pipelines[i]->group_table;
    if (other && other->capacity == table->capacity)
      group_table_resize(other, cells);
  }
}

void run_recall_growth(const struct run *run) {
  for (int i = 0; i < run->plan->pipeline_count && run->retries == 0; i++) {
    const struct group_table *table = run->plan->pipelines[i]->group_table;
    if (table && table->hashed && growth_of(run, table)->planned == table->capacity->bits)
      resize_tables(run->plan, table, growth_of(run, table)->needed);
  }
}

bool run_grow(struct run *run, const struct header *header) {
  if (header->failed_check)
    arena_fail(run->arena, SQLITE_INTERNAL,
               "a broken invariant: a kernel leaves a range or an array at about v%u",
               header->failed_check);
  if (header->full_group_table == UINT32_MAX)
    arena_fail(run->arena, SUMS_IN_DOUBT, "a sum is in doubt");
  for (int i = 0; i < run->stage_count && header->full_group_table; i++) {
    const struct group_table *group_table = run->stages[i].pipeline->group_table;
    if (!group_table || group_table->number->bits != header->full_group_table)
      continue;
    uint64_t capacity = group_table->capacity->bits;
    if (capacity >= MOST_CELLS)
      arena_fail(run->arena, SIEVE_DECLINED, "there are too many groups for one table");
    uint64_t wanted = capacity * 2;
    while (wanted < capacity * (capacity < LARGE_TABLE ? SMALL_GROWTH : GROWTH) &&
           wanted < MOST_CELLS && (double)wanted < 1.5 * run->stages[i].pipeline->most_rows)
      wanted *= 2;
    struct growth *growth = growth_of(run, group_table);
    *growth = (struct growth){growth->needed == capacity ? growth->planned : (uint32_t)capacity,
                              (uint32_t)wanted};
    resize_tables(run->plan, group_table, wanted);
    return true;
  }
  return false;
}

void run_decline_ambiguous(struct run *run) {
  arena_fail(run->arena, SIEVE_DECLINED,
             "a sum overflows, or a group takes a value from one of several rows, and only SQLite "
             "knows which of them it meets first");
}
