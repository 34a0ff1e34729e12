/* A kernel's parameters are bound by name. An array is made when a stage first names it: from a
 * column of the query, from a global, or else as zeros. It then stays on the device. */
#include "udf/programs.h"

#include "base/counters.h"
#include "host/nested.h"
#include "udf/scan.h"

#include <math.h>

enum {
  DEFAULT_GROUP = 64
};

struct named_array {
  const struct user_parameter *parameter; /* the first to name it */
  enum {
    FROM_COLUMN,
    FROM_GLOBAL,
    FROM_ZEROS
  } origin;
  int column; /* of the query */
  int64_t count;
  struct device_buffer *buffer;
};

struct staging {
  struct job *job;
  const struct user_task *task;
  const struct user_stage *stages;
  struct named_array *arrays;
  int stage_count, array_count;
  int64_t rows;
};

static const struct signature *kernel_of(const struct staging *staging, int stage) {
  const struct definition *definition = staging->job->definition;
  const char *name = staging->stages[stage].kernel;
  const struct signature *kernel = user_source_find(&definition->source, name);
  if (!kernel || !kernel->is_kernel)
    arena_fail(&staging->job->arena, SQLITE_ERROR, "%s has no __kernel %s",
               definition->function.name, name);
  return kernel;
}

static void list_stages(struct staging *staging) {
  const struct user_source *source = &staging->job->definition->source;
  staging->stages = staging->task->stages;
  staging->stage_count = staging->task->stage_count;
  if (staging->stage_count > 0)
    return;
  struct user_stage *all = arena_array(&staging->job->arena, source->function_count, sizeof *all);
  for (int i = 0; i < source->function_count; i++)
    if (source->functions[i].is_kernel)
      all[staging->stage_count++].kernel = source->functions[i].name;
  staging->stages = all;
}

static struct named_array *find_array(const struct staging *staging, const char *name) {
  for (int i = 0; i < staging->array_count; i++)
    if (strcmp(staging->arrays[i].parameter->name, name) == 0)
      return &staging->arrays[i];
  return NULL;
}

static void declare_array(struct staging *staging, const struct user_parameter *parameter) {
  struct arena *arena = &staging->job->arena;
  const struct named_array *known = find_array(staging, parameter->name);
  if (!parameter->type || parameter->local || (known && known->parameter->type != parameter->type))
    arena_fail(
        arena, SQLITE_ERROR,
        "the parameter %s must be a __global pointer to numbers, of one type in every kernel",
        parameter->name);
  if (known && known->origin == FROM_GLOBAL && !parameter->constant)
    arena_fail(arena, SQLITE_ERROR, "the global %s must be const", parameter->name);
  if (known)
    return;
  int column = sqlite3_column_count(staging->task->input) - 1;
  while (column >= 0 &&
         sqlite3_stricmp(sqlite3_column_name(staging->task->input, column), parameter->name) != 0)
    column--;
  if (column < 0 && parameter->constant && !global_find(staging->job->connection, parameter->name))
    arena_fail(arena, SQLITE_ERROR,
               "%s is not a column of the query, a global, or written by an earlier stage",
               parameter->name);
  struct named_array array = {parameter, FROM_COLUMN, .column = column};
  if (column < 0)
    array.origin = parameter->constant ? FROM_GLOBAL : FROM_ZEROS;
  ARENA_PUSH(arena, staging->arrays, staging->array_count, array);
}

static size_t bytes_of(const struct named_array *array, int64_t count) {
  return (size_t)count * (size_t)array->parameter->type->width;
}

/* The arrays that are columns of the query, while they are read. */
struct columns {
  struct named_array **arrays;
  struct device_buffer ***slots;
  struct user_input *inputs;
  int count;
  int64_t capacity; /* of each buffer, in rows */
};

static struct columns list_columns(struct staging *staging) {
  struct arena *arena = &staging->job->arena;
  size_t most = (size_t)staging->array_count;
  struct columns columns = {(struct named_array **)arena_array(arena, most, sizeof(void *)),
                            (struct device_buffer ***)arena_array(arena, most, sizeof(void *)),
                            arena_array(arena, most, sizeof *columns.inputs), .capacity = -1};
  for (struct named_array *array = staging->arrays; array < staging->arrays + most; array++) {
    if (array->origin != FROM_COLUMN)
      continue;
    columns.arrays[columns.count] = array;
    columns.slots[columns.count] = job_slot(staging->job);
    columns.inputs[columns.count++] = (struct user_input){array->column, array->parameter};
  }
  return columns;
}

static void make_room(struct staging *staging, struct columns *columns, int64_t rows) {
  struct job *job = staging->job;
  if (rows <= columns->capacity)
    return;
  columns->capacity = rows > 2 * columns->capacity ? rows : 2 * columns->capacity;
  for (int i = 0; i < columns->count; i++) {
    struct named_array *array = columns->arrays[i];
    struct device_buffer **larger = job_slot(job);
    job_copy(job, job_buffer(job, larger, NULL, bytes_of(array, columns->capacity)), array->buffer,
             0, bytes_of(array, staging->rows));
    device_buffer_release(*columns->slots[i]);
    *columns->slots[i] = NULL;
    columns->slots[i] = larger;
    array->buffer = *larger;
  }
}

/* False at a NULL in an integer. Reading the rows through SQLite then tells where it is. */
static bool scan_columns(struct staging *staging, struct columns *columns, struct user_scan *scan) {
  struct job *job = staging->job;
  make_room(staging, columns, user_scan_known_rows(scan));
  for (struct window window; (window = user_scan_next(scan)).rows; staging->rows += window.rows) {
    if (window.has_null)
      return false;
    make_room(staging, columns, staging->rows + window.rows);
    for (int i = 0; i < columns->count; i++) {
      job_pass(job, columns->arrays[i]->buffer);
      job_pass_number(job, staging->rows);
      job_pass_number(job, columns->arrays[i]->parameter->type->width);
      job_pass(job, window.buffer);
      job_pass_number(job, (int64_t)(window.words_offset / sizeof(uint64_t)) + i);
      job_pass_number(job, columns->count);
      job_pass_number(job, window.rows);
      job_launch_helper(job, "append", window.rows);
    }
  }
  return true;
}

static void add_cell(struct staging *staging, const struct named_array *array,
                     struct buffer *content) {
  const struct number_type *type = array->parameter->type;
  sqlite3_value *cell = sqlite3_column_value(staging->task->input, array->column);
  bool null = sqlite3_value_type(cell) == SQLITE_NULL;
  if (null && !type->real)
    arena_fail(&staging->job->arena, SQLITE_ERROR,
               "row %lld has NULL in %s, which a %s cannot hold; filter it out or use ifnull()",
               (long long)staging->rows + 1, array->parameter->name, type->name);
  struct value number = type->real ? value_real(null ? NAN : sqlite3_value_double(cell))
                                   : value_integer(sqlite3_value_int64(cell));
  unsigned char *room = buffer_extend(content, (size_t)type->width);
  if (room)
    number_store(type, number, room);
}

static void upload_columns(struct staging *staging, const struct columns *columns) {
  struct job *job = staging->job;
  struct buffer **contents =
      (struct buffer **)arena_array(&job->arena, (size_t)columns->count, sizeof(void *));
  for (int i = 0; i < columns->count; i++)
    contents[i] = job_host_buffer(job);
  sqlite3_reset(staging->task->input);
  for (staging->rows = 0; step_in_arena(job->connection, &job->arena, staging->task->input);
       staging->rows++)
    for (int i = 0; i < columns->count; i++)
      add_cell(staging, columns->arrays[i], contents[i]);
  for (int i = 0; i < columns->count; i++) {
    columns->arrays[i]->buffer = job_upload(job, columns->slots[i], contents[i]);
    buffer_free(contents[i]);
  }
}

static void read_columns(struct staging *staging) {
  struct columns columns = list_columns(staging);
  struct user_scan *scan = user_scan_open(staging->job, staging->task->input, staging->task->sql,
                                          columns.inputs, columns.count, false);
  double start = clock_seconds();
  if (!user_scan_serves(scan) || !scan_columns(staging, &columns, scan))
    upload_columns(staging, &columns);
  user_scan_report(scan, staging->rows, clock_seconds() - start);
}

static const struct value *find_number(const struct staging *staging, const char *name) {
  for (int i = 0; i < staging->task->number_count; i++)
    if (strcmp(staging->task->numbers[i].name, name) == 0)
      return &staging->task->numbers[i].number;
  return NULL;
}

static void make_zeros(struct staging *staging, struct named_array *array) {
  struct job *job = staging->job;
  const char *name = arena_printf(&job->arena, "%s_count", array->parameter->name);
  const struct value *length = find_number(staging, name);
  if (length &&
      (length->type != SQLITE_INTEGER || length->integer < 0 || length->integer > INT32_MAX))
    arena_fail(&job->arena, SQLITE_ERROR, "%s must be an integer from 0 to 2147483647", name);
  array->count = length ? length->integer : staging->rows;
  array->buffer = job_zeros(job, job_slot(job), bytes_of(array, array->count));
}

static void place_array(struct staging *staging, struct named_array *array) {
  struct job *job = staging->job;
  const char *name = array->parameter->name;
  if (array->origin == FROM_COLUMN) {
    array->count = staging->rows;
  } else if (array->origin == FROM_GLOBAL) {
    array->count = (int64_t)global_count(global_require(job->connection, &job->arena, name));
    array->buffer = job_global(job, name, array->parameter->type);
  } else {
    make_zeros(staging, array);
  }
}

static int64_t scalar_bits(const struct staging *staging, const struct user_parameter *parameter) {
  struct value number =
      strcmp(parameter->name, "rows") == 0 ? value_integer(staging->rows) : value_null();
  if (find_number(staging, parameter->name))
    number = *find_number(staging, parameter->name);
  for (int i = 0; i < staging->array_count; i++)
    if (parameter_counts(parameter, staging->arrays[i].parameter->name))
      number = value_integer(staging->arrays[i].count);
  if (!parameter->type || parameter->type->width != sizeof(int64_t))
    arena_fail(&staging->job->arena, SQLITE_ERROR,
               "the parameter %s must be a long, a double or a pointer", parameter->name);
  if (number.type != SQLITE_INTEGER && (number.type != SQLITE_FLOAT || !parameter->type->real))
    arena_fail(&staging->job->arena, SQLITE_ERROR, "give the %s %s in the option arguments",
               parameter->type->name, parameter->name);
  int64_t bits;
  number_store(parameter->type, number, &bits);
  return bits;
}

static void run_stage(struct staging *staging, int index) {
  struct job *job = staging->job;
  const struct signature *kernel = kernel_of(staging, index);
  for (int i = 0; i < kernel->count; i++) {
    if (kernel->parameters[i].pointer)
      job_pass(job, find_array(staging, kernel->parameters[i].name)->buffer);
    else
      job_pass_number(job, scalar_bits(staging, &kernel->parameters[i]));
  }
  struct user_stage stage = staging->stages[index];
  int64_t size = stage.group_size ? stage.group_size : DEFAULT_GROUP;
  if (size > job->device->largest_group)
    arena_fail(&job->arena, SQLITE_ERROR, "a group_size of %lld is more than the %d that %s allows",
               (long long)size, job->device->largest_group, job->device->name);
  int first = queue_launch_count(job->queue);
  job_launch(
      job, arena_printf(&job->arena, "%s%s", job->definition->source.prefix, kernel->name),
      (struct grid){(size_t)(stage.groups ? stage.groups : (staging->rows + size - 1) / size),
                    (size_t)size, false});
  job_report(job, "kernel", kernel->name, job_seconds(job, first), staging->rows);
}

/* The arrays that the last stage may write. */
static void read_outputs(struct staging *staging) {
  struct job *job = staging->job;
  const struct signature *last = kernel_of(staging, staging->stage_count - 1);
  for (int i = 0, count = 0; i < last->count; i++) {
    if (!last->parameters[i].pointer || last->parameters[i].constant)
      continue;
    if (count == USER_OUTPUT_LIMIT)
      arena_fail(&job->arena, SQLITE_ERROR, "%s() has more than %d outputs", last->name,
                 USER_OUTPUT_LIMIT);
    const struct named_array *array = find_array(staging, last->parameters[i].name);
    struct user_output *output = &staging->task->outputs[count++];
    size_t bytes = bytes_of(array, array->count);
    output->type = array->parameter->type;
    output->items.length = 0;
    job_check_memory(job, bytes > 0 && !buffer_extend(&output->items, bytes));
    job_read(job, array->buffer, 0, output->items.bytes, bytes);
  }
}

void user_kernels(struct job *job, void *task) {
  struct staging staging = {job, task, .rows = 0};
  list_stages(&staging);
  for (int stage = 0; stage < staging.stage_count; stage++) {
    const struct signature *kernel = kernel_of(&staging, stage);
    for (int i = 0; i < kernel->count; i++)
      if (kernel->parameters[i].pointer)
        declare_array(&staging, &kernel->parameters[i]);
  }
  read_columns(&staging);
  for (int i = 0; i < staging.array_count; i++)
    place_array(&staging, &staging.arrays[i]);
  for (int stage = 0; stage < staging.stage_count; stage++)
    run_stage(&staging, stage);
  read_outputs(&staging);
}
