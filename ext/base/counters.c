#include "base/counters.h"

#include <stdatomic.h>

static _Atomic int64_t values[COUNTER_COUNT];

static const char *const names[COUNTER_COUNT] = {
    [COUNTER_HOST_CACHE_BYTES] = "host_cache_bytes",
    [COUNTER_BUILTIN_BYTES] = "builtin_bytes",
    [COUNTER_BYTES_SPILLED] = "bytes_spilled",
    [COUNTER_DEVICE_BLOCKS] = "device_blocks",
    [COUNTER_FALLBACKS] = "fallbacks",
    [COUNTER_PLAIN_SCANS] = "plain_scans",
    [COUNTER_PLAIN_STEPS] = "plain_steps",
    [COUNTER_KERNEL_LAUNCHES] = "kernel_launches",
    [COUNTER_KERNEL_SHAPES] = "kernel_shapes",
    [COUNTER_COMPILATIONS] = "compilations",
    [COUNTER_BYTES_UPLOADED] = "bytes_uploaded",
    [COUNTER_BYTES_DOWNLOADED] = "bytes_downloaded",
    [COUNTER_DEVICE_BYTES] = "device_bytes",
    [COUNTER_DEVICE_BYTES_PEAK] = "device_bytes_peak",
    [COUNTER_PINNED_BYTES] = "pinned_bytes",
    [COUNTER_EVICTIONS] = "evictions",
    [COUNTER_DEVICE_OPENS] = "device_opens",
};

int64_t counter_add(enum counter counter, int64_t amount) {
  return atomic_fetch_add(&values[counter], amount) + amount;
}

void counter_set(enum counter counter, int64_t value) {
  atomic_store(&values[counter], value);
}

int64_t counter_value(enum counter counter) {
  return atomic_load(&values[counter]);
}

const char *counter_name(enum counter counter) {
  return names[counter];
}

double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

struct timespec clock_after(clockid_t clock, long nanoseconds) {
  struct timespec time;
  clock_gettime(clock, &time);
  time.tv_nsec += nanoseconds;
  time.tv_sec += time.tv_nsec / 1000000000;
  time.tv_nsec %= 1000000000;
  return time;
}
