#include "udf/job.h"

#include "device/program.h"
#include "kernels.h"

enum {
  FEED_ROWS = 1 << 18,
  FEED_BYTES = 16 << 20,
  GPU_GROUP = 64,
  GPU_ITEMS_A_UNIT = 256,
  CPU_WORK_AN_ITEM = 256
};

struct attempt {
  struct job job;
  void (*work)(struct job *job, void *context);
  void *context;
  bool may_move;
};

/* The compiler knows the user's names by their prefix. */
static void remove_text(char *message, const char *text) {
  for (char *at; (at = strstr(message, text));)
    memmove(at, at + strlen(text), strlen(at + strlen(text)) + 1);
}

static void run_attempt(void *context) {
  struct attempt *attempt = context;
  struct job *job = &attempt->job;
  struct arena *arena = &job->arena;
  struct interrupt interrupt = connection_interrupt(job->connection);
  if ((job->moved ? queue_open_cpu : queue_open)(interrupt, &job->queue, arena->error) != SQLITE_OK)
    arena_fail(arena, arena->error->code, "%s needs an OpenCL device, and %s%s%s",
               job->definition->function.name, job->moved ? job->moved : "there is none", ": ",
               arena->error->message);
  arena_defer(arena, queue_close, job->queue);
  job->device = queue_traits(job->queue);
  attempt->may_move = !job->moved && job->device->is_gpu;
  if (job->definition->source.uses_doubles && !job->device->fp64)
    arena_fail(arena, DEVICE_FULL, "%s has no double precision (fp64)", job->device->name);
  arena_check(arena,
              program_open(job->queue, job->definition->program, &job->program, arena->error));
  arena_defer(arena, program_release, job->program);
  arena_check(arena, program_await(job->program, interrupt, arena->error));
  attempt->work(job, attempt->context);
}

int job_run(struct connection *connection, const struct definition *definition,
            void (*work)(struct job *job, void *context), void *context, struct error *error) {
  struct attempt attempt = {{connection, definition, .moved = NULL}, work, context, false};
  int status = arena_run(&attempt.job.arena, run_attempt, &attempt, error);
  arena_clear(&attempt.job.arena);
  if (status == DEVICE_FULL && attempt.may_move) {
    struct error reason = *error;
    attempt.job = (struct job){connection, definition, .moved = reason.message};
    status = arena_run(&attempt.job.arena, run_attempt, &attempt, error);
    arena_clear(&attempt.job.arena);
  }
  if (status == SQLITE_OK)
    return status;
  remove_text(error->message, definition->source.prefix);
  return error->code = status < 0 ? SQLITE_ERROR : status;
}

static uint64_t text_word(struct feed *feed, sqlite3_value *argument) {
  bool blob = sqlite3_value_type(argument) == SQLITE_BLOB;
  const void *bytes = blob ? sqlite3_value_blob(argument) : sqlite3_value_text(argument);
  size_t length = (size_t)sqlite3_value_bytes(argument), start = feed->bytes.length;
  if (bytes)
    buffer_append(&feed->bytes, bytes, length);
  feed->bytes.failed |= (!bytes && !blob) || feed->bytes.length > UINT32_MAX;
  return start << 32 | length;
}

int feed_add(struct feed *feed, const struct definition *definition, sqlite3_value **arguments,
             struct error *error) {
  for (int i = 0; i < definition->function.argument_count; i++)
    if (sqlite3_value_type(arguments[i]) == SQLITE_NULL)
      return SQLITE_OK;
  for (int i = 0; i < definition->entry->count; i++) {
    const struct user_parameter *parameter = &definition->entry->parameters[i];
    uint64_t word = 0;
    if (parameter->binding == BINDING_TEXT)
      word = text_word(feed, *arguments++);
    else if (parameter->binding != BINDING_NUMBER)
      continue;
    else if (parameter->type->real)
      number_store(parameter->type, value_real(sqlite3_value_double(*arguments++)), &word);
    else
      number_store(parameter->type, value_integer(sqlite3_value_int64(*arguments++)), &word);
    buffer_append(&feed->words, &word, sizeof word);
  }
  feed->rows++;
  return feed->words.failed || feed->bytes.failed ? error_no_memory(error) : SQLITE_OK;
}

bool feed_is_full(const struct feed *feed) {
  return feed->rows >= FEED_ROWS || feed->words.length + feed->bytes.length >= FEED_BYTES;
}

void feed_free(void *pointer) {
  struct feed *feed = pointer;
  buffer_free(&feed->words);
  buffer_free(&feed->bytes);
  *feed = (struct feed){.rows = 0};
}

static void release_slot(void *slot) {
  device_buffer_release(*(struct device_buffer **)slot);
}

struct device_buffer **job_slot(struct job *job) {
  struct device_buffer **slot = (struct device_buffer **)arena_array(&job->arena, 1, sizeof *slot);
  arena_defer(&job->arena, release_slot, (void *)slot);
  return slot;
}

struct device_buffer *job_buffer(struct job *job, struct device_buffer **slot, const void *content,
                                 size_t size) {
  struct arena *arena = &job->arena;
  struct device_buffer *buffer = NULL;
  device_buffer_release(*slot);
  *slot = NULL;
  arena_check(arena,
              device_buffer_create(job->queue, size + sizeof(uint64_t), &buffer, arena->error));
  *slot = buffer;
  if (content && size > 0)
    arena_check(arena, queue_write(job->queue, buffer, 0, content, size, arena->error));
  return buffer;
}

struct device_buffer *job_upload(struct job *job, struct device_buffer **slot,
                                 const struct buffer *content) {
  job_check_memory(job, content->failed);
  return job_buffer(job, slot, content->bytes, content->length);
}

void job_copy(struct job *job, struct device_buffer *to, struct device_buffer *from, size_t offset,
              size_t length) {
  if (length > 0)
    arena_check(&job->arena, queue_copy(job->queue, to, 0, from, offset, length, job->arena.error));
}

struct typed_global {
  const struct global *global;
  const struct number_type *type;
};

static int fill_global(void *context, void *memory, struct error *error) {
  (void)error;
  const struct typed_global *typed = context;
  global_store(typed->global, typed->type, memory);
  return SQLITE_OK;
}

struct device_buffer *job_global(struct job *job, const char *name,
                                 const struct number_type *type) {
  struct arena *arena = &job->arena;
  struct typed_global typed = {global_require(job->connection, arena, name), type};
  struct hash key = hash_extend(typed.global->hash, type->name, strlen(type->name));
  struct device_buffer **slot = job_slot(job);
  if ((*slot = device_buffer_find(job->queue, key)))
    return *slot;
  struct device_buffer *buffer = NULL;
  arena_check(arena, device_buffer_load(job->queue, (global_count(typed.global) + 1) * type->width,
                                        fill_global, &typed, &buffer, arena->error));
  device_buffer_keep(buffer, key);
  return *slot = buffer;
}

void job_pass(struct job *job, struct device_buffer *buffer) {
  ARENA_PUSH(&job->arena, job->arguments, job->argument_count, ((struct argument){buffer, 0}));
}

void job_pass_number(struct job *job, int64_t number) {
  ARENA_PUSH(&job->arena, job->arguments, job->argument_count,
             ((struct argument){NULL, (uint64_t)number}));
}

void job_pass_globals(struct job *job) {
  for (int i = 0; i < job->definition->global_count; i++) {
    const struct user_parameter *each = job->definition->globals[i];
    if (each->binding == BINDING_GLOBAL)
      job_pass(job, job_global(job, each->name, each->type));
    else
      job_pass_number(
          job, (int64_t)global_count(global_require(job->connection, &job->arena, each[-1].name)));
  }
}

static void launch(struct job *job, struct program *program, const char *kernel, struct grid grid) {
  arena_check(&job->arena, queue_launch(job->queue, program, kernel, job->arguments,
                                        job->argument_count, grid, job->arena.error));
  job->argument_count = 0;
}

void job_launch(struct job *job, const char *kernel, struct grid grid) {
  launch(job, job->program, kernel, grid);
}

struct grid job_grid(const struct job *job, int64_t count) {
  return grid_for(job->device,
                  (struct workload){(double)count, (double)count / CPU_WORK_AN_ITEM, GPU_GROUP,
                                    job->device->compute_units * GPU_ITEMS_A_UNIT});
}

void job_launch_helper(struct job *job, const char *kernel, int64_t count) {
  struct arena *arena = &job->arena;
  if (!job->helpers) {
    arena_check(arena, program_open(job->queue, kernel_udf_arrays, &job->helpers, arena->error));
    arena_defer(arena, program_release, job->helpers);
  }
  launch(job, job->helpers, kernel, job_grid(job, count));
}

struct device_buffer *job_zeros(struct job *job, struct device_buffer **slot, size_t size) {
  int64_t words = (int64_t)((size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
  job_pass(job, job_buffer(job, slot, NULL, size));
  job_pass_number(job, words);
  job_launch_helper(job, "clear", words);
  return *slot;
}

void job_read(struct job *job, struct device_buffer *buffer, size_t offset, void *bytes,
              size_t length) {
  if (length > 0)
    arena_check(&job->arena,
                queue_read(job->queue, buffer, offset, bytes, length, job->arena.error));
}

static void free_host_buffer(void *buffer) {
  buffer_free(buffer);
}

struct buffer *job_host_buffer(struct job *job) {
  struct buffer *buffer = ARENA_NEW(&job->arena, struct buffer);
  arena_defer(&job->arena, free_host_buffer, buffer);
  return buffer;
}

void job_check_memory(struct job *job, bool failed) {
  if (failed)
    arena_check(&job->arena, error_no_memory(job->arena.error));
}

double job_seconds(struct job *job, int first) {
  arena_check(&job->arena, queue_finish(job->queue, job->arena.error));
  return queue_launch_seconds(job->queue, first, queue_launch_count(job->queue));
}

void job_report_at(struct job *job, const char *place, const char *operation, const char *detail,
                   double seconds, int64_t rows) {
  struct report_step *step = report_add(&job->connection->profile, operation, place, "%s", detail);
  if (!step)
    arena_fail(&job->arena, SQLITE_NOMEM, "out of memory");
  step->seconds = seconds;
  step->rows = rows;
}

void job_report(struct job *job, const char *operation, const char *detail, double seconds,
                int64_t rows) {
  if (job->moved)
    detail = arena_printf(&job->arena, "%s; moved to a CPU device, since %s", detail, job->moved);
  job_report_at(job, job->device->is_gpu && !job->moved ? "gpu" : "cpu", operation, detail, seconds,
                rows);
}
