/* Prints the name of the device that Sieve would choose, and the bytes a second that a kernel that
 * does nothing but read gets from its memory. */
#include "base/counters.h"
#include "device/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char kernel_benchmark_bandwidth[];

enum {
  RUNS = 10,
  GPU_GROUP_SIZE = 256,
  GROUPS_A_UNIT = 32
};

static int fill(void *bytes, void *memory, struct error *error) {
  (void)error;
  memset(memory, 1, *(size_t *)bytes);
  return SQLITE_OK;
}

static int fastest_run(struct queue *queue, struct program *program, struct device_buffer *buffer,
                       size_t bytes, double *seconds, struct error *error) {
  const struct device_traits *traits = queue_traits(queue);
  struct argument arguments[] = {{.buffer = buffer}, {.bits = bytes}};
  *seconds = INFINITY;
  for (int run = 0; run < RUNS; run++) {
    double start = clock_seconds();
    int status =
        queue_launch(queue, program, traits->is_gpu ? "read_strided" : "read_ranges", arguments, 2,
                     (struct grid){(size_t)traits->compute_units * GROUPS_A_UNIT,
                                   traits->is_gpu ? GPU_GROUP_SIZE : 1, false},
                     error);
    if (status == SQLITE_OK)
      status = queue_finish(queue, error);
    if (status != SQLITE_OK)
      return status;
    *seconds = fmin(*seconds, clock_seconds() - start);
  }
  return SQLITE_OK;
}

static int measure(struct queue *queue, struct error *error) {
  const struct device_traits *traits = queue_traits(queue);
  size_t bytes = (size_t)1 << (traits->is_gpu ? 32 : 29); /* far more than any cache holds */
  while (bytes > traits->largest_buffer || bytes > traits->memory_limit)
    bytes /= 2;
  struct program *program = NULL;
  struct device_buffer *buffer = NULL;
  double seconds = 0;
  int status = program_open(queue, kernel_benchmark_bandwidth, &program, error);
  if (status == SQLITE_OK)
    status = device_buffer_load(queue, bytes, fill, &bytes, &buffer, error);
  if (status == SQLITE_OK)
    status = fastest_run(queue, program, buffer, bytes, &seconds, error);
  if (status == SQLITE_OK)
    printf("%s\n%.0f\n", traits->name, (double)bytes / seconds);
  device_buffer_release(buffer);
  program_release(program);
  return status;
}

int main(void) {
  struct error error;
  struct queue *queue = NULL;
  int status = queue_open((struct interrupt){0}, &queue, &error);
  if (status == SQLITE_OK) {
    status = measure(queue, &error);
    queue_close(queue);
  }
  if (status != SQLITE_OK)
    (void)fprintf(stderr, "%s\n", error.message);
  return status == SQLITE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
