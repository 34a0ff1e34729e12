#include "device/builtin.h"

#include "base/counters.h"
#include "base/parallel.h"
#include "base/system.h"
#include "device/process.h"
#include "device/queue.h"
#include "device/settings.h"

#include <fenv.h>

struct device *builtin_device(void) {
  static struct device device = {.facts = {.name = "builtin",
                                           .platform = "Sieve",
                                           .driver = PACKAGE_VERSION,
                                           .is_cpu = true,
                                           .traits = {.name = "builtin",
                                                      .builtin = true,
                                                      .host_memory = true,
                                                      .fp64 = true,
                                                      .atomics64 = true,
                                                      .group_size = 1,
                                                      .largest_buffer = SIZE_MAX / 4}}};
  return &device;
}

/* It has no pinned memory, so columns that do not fit are decoded again at each use. */
struct device_traits builtin_traits_locked(void) {
  struct device_traits traits = builtin_device()->facts.traits;
  int64_t limit = device_settings()->memory;
  traits.memory_limit = limit > 0 ? (size_t)limit : system_memory_bytes() / 4;
  return traits;
}

struct device_traits builtin_traits(void) {
  device_lock();
  struct device_traits traits = builtin_traits_locked();
  device_unlock();
  traits.compute_units = parallel_width();
  return traits;
}

int queue_call(struct queue *queue, int (*run)(void *context, struct error *error), void *context,
               struct error *error) {
  double start = clock_seconds();
  int status = queue_poll(queue, error);
  fenv_t host_mode;
  (void)fegetenv(&host_mode);
  (void)fesetenv(FE_DFL_ENV);
  if (status == SQLITE_OK)
    status = run(context, error);
  (void)fesetenv(&host_mode);
  if (status != SQLITE_OK)
    return status;
  counter_add(COUNTER_KERNEL_LAUNCHES, 1);
  return queue_record_call(queue, start, error);
}

int queue_record_call(struct queue *queue, double start, struct error *error) {
  struct launch_record record = {NULL, clock_seconds() - start};
  queue->launches.failed = false;
  buffer_append(&queue->launches, &record, sizeof record);
  queue->finished_launches = queue_launch_count(queue);
  return queue->launches.failed ? error_no_memory(error) : SQLITE_OK;
}

int queue_poll(const struct queue *queue, struct error *error) {
  return interrupt_poll(queue->interrupt, error);
}

void *device_buffer_address(const struct device_buffer *buffer) {
  return buffer ? buffer->memory : NULL;
}
