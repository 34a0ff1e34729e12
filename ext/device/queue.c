#include "device/queue.h"

#include "base/counters.h"
#include "device/allocation.h"
#include "device/builtin.h"
#include "device/conditions.h"
#include "device/process.h"
#include "device/program.h"
#include "device/settings.h"
#include "device/signals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  GPU_ITEMS_A_UNIT = 2048,
  CPU_ITEMS_A_UNIT = 4,
  /* The most launches whose events one queue keeps. Queued launches still run after an interrupt,
   * so a CPU, where each takes longer, gets fewer. */
  GPU_EVENT_LIMIT = 256,
  CPU_EVENT_LIMIT = 16
};

static LIST_HEAD(, queue) queues_in_use;

/* NULL after an error. */
static struct queue *create(struct device *device, struct error *error) {
  struct queue *queue = calloc(1, sizeof *queue);
  if (!queue) {
    error_no_memory(error);
    return NULL;
  }
  cl_int code;
  queue->device = device;
  if (device->facts.traits.builtin)
    return queue;
  queue->commands =
      cl.CreateCommandQueue(device->context, device->facts.id, CL_QUEUE_PROFILING_ENABLE, &code);
  if (queue->commands)
    return queue;
  free(queue);
  opencl_error(error, code, "make a queue");
  return NULL;
}

static int take_queue(struct device *device, struct device_traits traits, enum place place,
                      struct interrupt interrupt, struct queue **result, struct error *error) {
  device_lock();
  struct queue *queue = device->idle_queues;
  if (queue)
    device->idle_queues = queue->next_idle;
  device_unlock();
  if (!(*result = queue = queue ? queue : create(device, error)))
    return error->code;
  queue->traits = traits;
  queue->interrupt = interrupt;
  queue->place = place;
  device_lock();
  queue->opener = pthread_self();
  queue->draining = false;
  LIST_INSERT_HEAD(&queues_in_use, queue, in_use);
  device_unlock();
  return SQLITE_OK;
}

static int open_for(enum role role, struct interrupt interrupt, struct queue **result,
                    struct error *error) {
  *result = NULL;
  struct device *device;
  device_lock();
  int status = device_open(role, interrupt, &device, error);
  if (status != SQLITE_OK) {
    device_unlock();
    return status;
  }
  struct device_traits traits = device_traits_now(device);
  bool chosen = device == device_chosen();
  traits.fp64 |= role == ROLE_CPU && device_settings()->hide_fp64; /* so that work can move */
  device_unlock();
  if (!chosen)
    traits.memory_limit = traits.pinned_limit;
  return take_queue(device, traits, chosen ? PLACE_DEVICE : PLACE_HOST, interrupt, result, error);
}

int queue_open_builtin(struct interrupt interrupt, struct queue **queue, struct error *error) {
  return take_queue(builtin_device(), builtin_traits(), PLACE_BUILTIN, interrupt, queue, error);
}

int queue_open(struct interrupt interrupt, struct queue **queue, struct error *error) {
  return open_for(ROLE_CHOSEN, interrupt, queue, error);
}

int queue_open_cpu(struct interrupt interrupt, struct queue **queue, struct error *error) {
  return open_for(ROLE_CPU, interrupt, queue, error);
}

int queue_open_beside(const struct queue *first, struct queue **queue, struct error *error) {
  return take_queue(first->device, first->traits, first->place, first->interrupt, queue, error);
}

const struct device_traits *queue_traits(const struct queue *queue) {
  return &queue->traits;
}

int queue_check(const struct queue *queue, struct error *error) {
  if (queue->broken)
    return error_set(error, SIEVE_DECLINED, "earlier work on the device failed");
  return queue->traits.builtin ? SQLITE_OK : process_check(error);
}

int queue_error(struct error *error, cl_int code, const char *action) {
  if (opencl_error(error, code, action) == DEVICE_FULL)
    memory_shed();
  return error->code;
}

/* A driver's queue that this process has from its parent. */
static bool is_inherited(const struct queue *queue) {
  return process_is_forked() && !queue->traits.builtin;
}

static bool another_is_at_work(void) {
  const struct queue *other;
  LIST_FOREACH(other, &queues_in_use, in_use) {
    if (other->draining || !(other->lacks_memory || pthread_equal(other->opener, pthread_self())))
      return true;
  }
  return false;
}

int queue_await_memory(struct queue *queue, struct error *error) {
  device_lock();
  queue->lacks_memory = true;
  int status = another_is_at_work() ? background_wait(queue->interrupt, error) : DEVICE_FULL;
  queue->lacks_memory = false;
  device_unlock();
  return status;
}

/* A list that once failed to grow may still be used, and may grow later. */
static bool make_room(struct buffer *list, size_t bytes) {
  list->failed = false;
  if (!buffer_extend(list, bytes))
    return false;
  list->length -= bytes;
  return true;
}

int queue_hold(struct queue *queue, const struct argument *arguments, int count,
               struct error *error) {
  if (!make_room(&queue->held, (size_t)count * sizeof(struct device_buffer *)))
    return error_no_memory(error);
  device_lock();
  for (int i = 0; i < count; i++) {
    struct device_buffer *buffer = arguments[i].buffer;
    if (buffer) {
      memory_retain(buffer);
      buffer->queued++;
      buffer_append(&queue->held, (const void *)&buffer, sizeof buffer);
    }
  }
  device_unlock();
  queue->busy = true;
  queue->last = NULL;
  return SQLITE_OK;
}

void queue_settle(struct queue *queue) {
  struct device_buffer **held = (struct device_buffer **)queue->held.bytes;
  device_lock();
  for (size_t i = 0; i < queue->held.length / sizeof *held; i++) {
    held[i]->queued--;
    memory_release(held[i]);
  }
  if (queue->staging)
    memory_release(queue->staging);
  device_unlock();
  if (queue->may_have_compiled)
    signals_review();
  queue->held.length = 0;
  queue->staging = NULL;
  queue->finished_launches = queue_launch_count(queue);
  queue->busy = queue->may_have_compiled = false;
  queue->last = NULL;
}

static void retire(struct queue *queue) {
  for (int i = queue->timed_launches; i < queue_launch_count(queue); i++)
    if (queue_records(queue)[i].event)
      cl.ReleaseEvent(queue_records(queue)[i].event);
  queue->launches.length = 0;
  queue->finished_launches = queue->timed_launches = 0;
  bool broken = queue->broken;
  device_lock();
  LIST_REMOVE(queue, in_use);
  if (!broken) {
    queue->next_idle = queue->device->idle_queues;
    queue->device->idle_queues = queue;
  }
  background_announce();
  device_unlock();
  if (broken) {
    cl.ReleaseCommandQueue(queue->commands);
    buffer_free(&queue->held);
    buffer_free(&queue->launches);
    free(queue);
  }
}

/* Buffers must not be reused under a running kernel, so a failure to wait gets a second try. */
static void drain(void *argument) {
  struct queue *queue = argument;
  if (cl.Finish(queue->commands) != CL_SUCCESS) {
    queue->broken = true;
    cl.Finish(queue->commands);
  }
  queue_settle(queue);
  retire(queue);
}

void queue_close(void *pointer) {
  struct queue *queue = pointer;
  if (!queue || is_inherited(queue))
    return;
  if (!queue->busy && !queue->staging) {
    retire(queue);
    return;
  }
  device_lock();
  queue->draining = true;
  device_unlock();
  if (queue->device->facts.one_thread)
    drain(queue);
  else
    background_run(drain, queue);
}

int program_open(struct queue *queue, const char *source, struct program **program,
                 struct error *error) {
  struct program_parts whole = {&source, 1, hash_bytes(source, strlen(source))};
  return program_open_parts(queue, &whole, program, error);
}

/* NULL after an error. */
static struct device *compiler_of(const struct queue *queue, struct error *error) {
  if (!queue->traits.builtin)
    return queue_check(queue, error) == SQLITE_OK ? queue->device : NULL;
  device_lock();
  struct device *device = device_chosen();
  device_unlock();
  if (device && device->facts.traits.host_memory)
    return device;
  error_set(error, SIEVE_DECLINED, "no device that shares the host's memory is open");
  return NULL;
}

int program_open_parts(struct queue *queue, const struct program_parts *source,
                       struct program **program, struct error *error) {
  struct device *device = compiler_of(queue, error);
  *program = NULL;
  return device ? program_find(device, source, queue->traits.builtin, program, error) : error->code;
}

int program_check(struct queue *queue, struct hash key, struct error *error) {
  const struct device *device = compiler_of(queue, error);
  if (!device)
    return error->code;
  return program_is_in_memory(device, key) ? SQLITE_OK : conditions_check(&device->facts, error);
}

int queue_await_program(struct queue *queue, struct program *program, struct error *error) {
  return program_await(program, queue->interrupt, error);
}

int queue_launch_count(const struct queue *queue) {
  return (int)(queue->launches.length / sizeof(struct launch_record));
}

static double event_seconds(cl_event event) {
  cl_ulong start, end;
  if (cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) ||
      cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL))
    return 0;
  return end > start ? (double)(end - start) * 1e-9 : 0;
}

static void time_launches(struct queue *queue, int end) {
  for (; queue->timed_launches < end; queue->timed_launches++) {
    struct launch_record *record = &queue_records(queue)[queue->timed_launches];
    if (!record->event)
      continue;
    record->seconds = event_seconds(record->event);
    cl.ReleaseEvent(record->event);
    record->event = NULL;
  }
}

double queue_launch_seconds(struct queue *queue, int first, int end) {
  if (end > queue->finished_launches)
    end = queue->finished_launches;
  if (is_inherited(queue))
    return 0;
  time_launches(queue, end);
  double seconds = 0;
  for (int i = first; i < end; i++)
    seconds += queue_records(queue)[i].seconds;
  return seconds;
}

static int prepare_launch(struct queue *queue, struct program *program, struct error *error) {
  int status = queue_check(queue, error);
  int limit = queue->device->facts.is_gpu ? GPU_EVENT_LIMIT : CPU_EVENT_LIMIT;
  if (status == SQLITE_OK && queue_launch_count(queue) - queue->timed_launches >= limit) {
    status = queue_finish(queue, error);
    time_launches(queue, queue->finished_launches);
  }
  if (status == SQLITE_OK && !make_room(&queue->launches, sizeof(struct launch_record)))
    status = error_no_memory(error);
  return status == SQLITE_OK ? program_await(program, queue->interrupt, error) : status;
}

static int enqueue(struct queue *queue, struct program *program, const struct launch *launch,
                   bool timed, struct error *error) {
  struct launch_record record = {NULL, 0};
  int status = prepare_launch(queue, program, error);
  if (status == SQLITE_OK && launch->groups > 0)
    status = queue_hold(queue, launch->arguments, launch->argument_count, error);
  if (status != SQLITE_OK || launch->groups == 0)
    return status;
  double start = clock_seconds();
  status = program_enqueue(program, queue->commands, launch, timed ? &record.event : NULL,
                           &queue->may_have_compiled, error);
  if (status == DEVICE_FULL)
    memory_shed();
  if (status != SQLITE_OK)
    return status;
  record.seconds = clock_seconds() - start;
  buffer_append(&queue->launches, &record, sizeof record);
  queue->last = record.event;
  counter_add(COUNTER_KERNEL_LAUNCHES, 1);
  return SQLITE_OK;
}

struct grid grid_for(const struct device_traits *device, struct workload work) {
  double size = device->is_gpu ? fmin(work.gpu_group_size, device->group_size) : 1;
  double items =
      device->is_gpu
          ? fmin(work.gpu_items, device->compute_units * GPU_ITEMS_A_UNIT)
          : fmin(fmin(work.cpu_items, device->compute_units * CPU_ITEMS_A_UNIT), MOST_CPU_ITEMS);
  double groups =
      fmin(ceil(items / size), work.most_items ? floor(work.most_items / size) : INFINITY);
  return (struct grid){(size_t)fmax(groups, 1), (size_t)size, false};
}

/* A CPU device runs it on the built-in device's buffers, and it has ended on return. */
static int launch_borrowing(struct queue *queue, struct program *program,
                            const struct launch *launch, struct error *error) {
  struct device *device = program_device(program);
  struct queue *lender = NULL;
  double start = clock_seconds();
  int status = process_check(error);
  for (int i = 0; i < launch->argument_count && status == SQLITE_OK; i++)
    if (launch->arguments[i].buffer)
      status = allocation_lend(launch->arguments[i].buffer, device, error);
  device_lock();
  struct device_traits traits = device->facts.traits;
  device_unlock();
  if (status == SQLITE_OK)
    status = take_queue(device, traits, PLACE_DEVICE, queue->interrupt, &lender, error);
  if (lender && (status = enqueue(lender, program, launch, true, error)) == SQLITE_OK)
    status = queue_finish(lender, error);
  queue_close(lender);
  return status == SQLITE_OK ? queue_record_call(queue, start, error) : status;
}

int queue_launch(struct queue *queue, struct program *program, const char *kernel,
                 const struct argument *arguments, int argument_count, struct grid grid,
                 struct error *error) {
  struct launch launch = {kernel, arguments, argument_count, grid.groups, grid.group_size};
  if (queue->traits.builtin)
    return launch_borrowing(queue, program, &launch, error);
  return enqueue(queue, program, &launch, !grid.brief || !queue->traits.is_gpu, error);
}
