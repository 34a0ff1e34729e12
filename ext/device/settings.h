/* The settings of the process that steer device/. Any thread may read or change them. Each starts
 * from its environment variable, which is read once. */
#ifndef SIEVE_DEVICE_SETTINGS_H
#define SIEVE_DEVICE_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define DEVICE_CHOICE_SIZE 256

struct device_settings {
  char choice[DEVICE_CHOICE_SIZE]; /* auto, gpu, cpu, builtin, none, or part of a name */
  char cache_folder[PATH_MAX];     /* "" for no disk cache */
  int64_t memory;                  /* bytes; 0 leaves it to the device */
  int64_t pinned_memory;           /* bytes; 0 for a quarter of the host's memory */
  int64_t cache_bytes;             /* of programs on disk */
  int64_t cache_programs;          /* in memory */
  bool gpu_shape;                  /* SIEVE_GPU_SHAPE: treat any device as a GPU */
  bool hide_fp64, hide_atomics64;  /* SIEVE_HIDE: treat any device as lacking them */
  char dump_folder[PATH_MAX];      /* SIEVE_DUMP_FOLDER: where to write each program's source */
};

/* Takes the lock of device/. Make no other call before device_settings_unlock(). */
struct device_settings *device_settings_lock(void);
void device_settings_unlock(void);

/* For code in device/ that holds the lock. */
struct device_settings *device_settings(void);

#endif
