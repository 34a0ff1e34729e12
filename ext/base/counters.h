/* The process-wide counters that sieve_stats shows. Any thread may change them. */
#ifndef SIEVE_BASE_COUNTERS_H
#define SIEVE_BASE_COUNTERS_H

#include <stdint.h>
#include <time.h>

enum counter {
  COUNTER_DEVICE_BLOCKS, /* SELECT blocks answered by kernels */
  COUNTER_FALLBACKS,     /* blocks over Sieve's columns that were left to SQLite */
  COUNTER_PLAIN_SCANS,   /* scans of a Sieve table by SQLite itself */
  COUNTER_PLAIN_STEPS,   /* their work, in units of testing one row */
  COUNTER_KERNEL_LAUNCHES,
  COUNTER_KERNEL_SHAPES, /* distinct programs used, whether compiled or read from disk */
  COUNTER_COMPILATIONS,
  COUNTER_BYTES_UPLOADED,
  COUNTER_BYTES_DOWNLOADED,
  COUNTER_DEVICE_BYTES,
  COUNTER_DEVICE_BYTES_PEAK,
  COUNTER_PINNED_BYTES,
  COUNTER_EVICTIONS,
  COUNTER_DEVICE_OPENS,
  COUNTER_HOST_CACHE_BYTES,
  COUNTER_BUILTIN_BYTES,
  COUNTER_BYTES_SPILLED,
  COUNTER_COUNT
};

/* Returns the new value. */
int64_t counter_add(enum counter counter, int64_t amount);
void counter_set(enum counter counter, int64_t value);
int64_t counter_value(enum counter counter);
const char *counter_name(enum counter counter);

/* Seconds on a monotonic clock. */
double clock_seconds(void);

/* The time on `clock` so many nanoseconds from now, which must be less than a second. */
struct timespec clock_after(clockid_t clock, long nanoseconds);

#endif
