/* A kernel's parameters are bound by name. An array is made when a stage first names it: from a
 * column of the query, from a global, or else as zeros. It then stays on the device. */
#include "exec/user_tables.h"

#include "host/nested.h"

#include <math.h>

enum {
  DEFAULT_GROUP = 64
};

struct named_array {
  const char *name;
  const struct number_type *type;
  int column; /* of the query, or -1 */
  struct buffer *content;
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
    arena_fail(&staging->job->arena, SQLITE_ERROR, "%s has no __kernel %s", definition->name, name);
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
    if (strcmp(staging->arrays[i].name, name) == 0)
      return &staging->arrays[i];
  return NULL;
}

static void declare_array(struct staging *staging, const struct user_parameter *parameter) {
  struct arena *arena = &staging->job->arena;
  const struct named_array *known = find_array(staging, parameter->name);
  if (!parameter->type || parameter->local || (known && known->type != parameter->type))
    arena_fail(
        arena, SQLITE_ERROR,
        "the parameter %s must be a __global pointer to numbers, of one type in every kernel",
        parameter->name);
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
  struct named_array array = {parameter->name, parameter->type, column, NULL, 0, NULL};
  if (column >= 0 || !parameter->constant)
    array.content = job_host_buffer(staging->job);
  ARENA_PUSH(arena, staging->arrays, staging->array_count, array);
}

static void add_cell(struct staging *staging, struct named_array *array) {
  sqlite3_value *cell = sqlite3_column_value(staging->task->input, array->column);
  bool null = sqlite3_value_type(cell) == SQLITE_NULL;
  if (null && !array->type->real)
    arena_fail(&staging->job->arena, SQLITE_ERROR,
               "row %lld has NULL in %s, which a %s cannot hold; filter it out or use ifnull()",
               (long long)staging->rows + 1, array->name, array->type->name);
  struct value number = array->type->real ? value_real(null ? NAN : sqlite3_value_double(cell))
                                          : value_integer(sqlite3_value_int64(cell));
  unsigned char *room = buffer_extend(array->content, (size_t)array->type->width);
  if (room)
    number_store(array->type, number, room);
}

static void read_columns(struct staging *staging) {
  struct job *job = staging->job;
  sqlite3_reset(staging->task->input);
  for (; step_in_arena(job->connection, &job->arena, staging->task->input); staging->rows++)
    for (int i = 0; i < staging->array_count; i++)
      if (staging->arrays[i].column >= 0)
        add_cell(staging, &staging->arrays[i]);
}

static const struct value *find_number(const struct staging *staging, const char *name) {
  for (int i = 0; i < staging->task->number_count; i++)
    if (strcmp(staging->task->numbers[i].name, name) == 0)
      return &staging->task->numbers[i].number;
  return NULL;
}

static void place_array(struct staging *staging, struct named_array *array) {
  struct job *job = staging->job;
  if (!array->content) {
    array->count = (int64_t)global_count(global_require(job->connection, &job->arena, array->name));
    array->buffer = job_global(job, array->name, array->type);
    return;
  }
  const struct value *length =
      array->column < 0 ? find_number(staging, arena_printf(&job->arena, "%s_count", array->name))
                        : NULL;
  if (length &&
      (length->type != SQLITE_INTEGER || length->integer < 0 || length->integer > INT32_MAX))
    arena_fail(&job->arena, SQLITE_ERROR, "%s_count must be an integer from 0 to 2147483647",
               array->name);
  array->count = length ? length->integer : staging->rows;
  if (array->column < 0)
    buffer_append_zeros(array->content, (size_t)array->count * (size_t)array->type->width);
  array->buffer = job_upload(job, job_slot(job), array->content);
  buffer_free(array->content);
}

static int64_t scalar_bits(const struct staging *staging, const struct user_parameter *parameter) {
  struct value number =
      strcmp(parameter->name, "rows") == 0 ? value_integer(staging->rows) : value_null();
  if (find_number(staging, parameter->name))
    number = *find_number(staging, parameter->name);
  for (int i = 0; i < staging->array_count; i++)
    if (parameter_counts(parameter, staging->arrays[i].name))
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
  if (size > job->device->group_size)
    arena_fail(&job->arena, SQLITE_ERROR, "a group_size of %lld is more than the %d that %s allows",
               (long long)size, job->device->group_size, job->device->name);
  int first = queue_launch_count(job->queue);
  job_launch(job, arena_printf(&job->arena, "%s%s", job->definition->source.prefix, kernel->name),
             (size_t)(stage.groups ? stage.groups : (staging->rows + size - 1) / size),
             (size_t)size);
  job_report(job, "kernel", kernel->name, first, staging->rows);
}

/* The arrays that the last stage may write, side by side. */
static void output_rows(struct staging *staging) {
  struct job *job = staging->job;
  const struct signature *last = kernel_of(staging, staging->stage_count - 1);
  struct named_array *outputs[USER_OUTPUT_LIMIT];
  int count = 0;
  int64_t rows = 0;
  for (int i = 0; i < last->count; i++) {
    struct named_array *array = find_array(staging, last->parameters[i].name);
    if (!array || !last->parameters[i].pointer || last->parameters[i].constant)
      continue;
    if (count == USER_OUTPUT_LIMIT)
      arena_fail(&job->arena, SQLITE_ERROR, "%s() has more than %d outputs", last->name,
                 USER_OUTPUT_LIMIT);
    outputs[count++] = array;
    array->content = job_host_buffer(job);
    buffer_append_zeros(array->content, (size_t)array->count * (size_t)array->type->width);
    job_check_memory(job, array->content->failed);
    job_read(job, array->buffer, 0, array->content->bytes, array->content->length);
    rows = array->count > rows ? array->count : rows;
  }
  for (int64_t row = 0; row < rows; row++) {
    struct value values[USER_OUTPUT_LIMIT];
    for (int i = 0; i < USER_OUTPUT_LIMIT; i++)
      values[i] = i < count && row < outputs[i]->count
                      ? number_load(outputs[i]->type,
                                    outputs[i]->content->bytes + row * outputs[i]->type->width)
                      : value_null();
    arena_check(&job->arena,
                staging->task->output(staging->task->context, values, job->arena.error));
  }
}

void user_kernels(struct job *job, void *task) {
  struct staging staging = {job, task, .rows = 0};
  list_stages(&staging);
  for (int stage = 0; stage < staging.stage_count; stage++) {
    const struct signature *kernel = kernel_of(&staging, stage);
    for (int i = 0; i < kernel->count; i++) {
      const struct user_parameter *parameter = &kernel->parameters[i];
      if (!parameter->pointer)
        continue;
      declare_array(&staging, parameter);
      if (!parameter->constant && !find_array(&staging, parameter->name)->content)
        arena_fail(&job->arena, SQLITE_ERROR, "the global %s must be const", parameter->name);
    }
  }
  read_columns(&staging);
  for (int i = 0; i < staging.array_count; i++)
    place_array(&staging, &staging.arrays[i]);
  report_clear(&job->connection->profile);
  for (int stage = 0; stage < staging.stage_count; stage++)
    run_stage(&staging, stage);
  output_rows(&staging);
}
