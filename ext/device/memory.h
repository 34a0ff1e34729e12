/* Buffers, and the accounts that keep them within their limits.
 *
 * A buffer that nobody holds is idle. An idle buffer with a key is cached for its contents, and one
 * without is pooled for its memory. Both count against the limit until they are destroyed to make
 * room: pooled ones first, and of each kind the one that has been idle longest. */
#ifndef SIEVE_DEVICE_MEMORY_H
#define SIEVE_DEVICE_MEMORY_H

#include "device/choice.h"

#include <sys/queue.h>

enum place {
  PLACE_DEVICE,  /* limited by device_memory */
  PLACE_HOST,    /* read by kernels; limited by pinned_memory */
  PLACE_STAGING, /* pinned and mapped, for bytes on their way; only its pool is limited */
  PLACE_BUILTIN, /* the built-in device's; limited by device_memory too, apart from the first */
  PLACE_SPILLED, /* its others, in temporary files; only those that are idle are limited */
  PLACE_COUNT
};

struct device_buffer {
  struct device *device;
  enum place place;
  cl_mem handle;
  unsigned char *memory; /* where the host may touch it, or NULL */
  size_t capacity;
  _Atomic int queued; /* how many commands that use it may be unfinished */

  /* The lock guards the rest. */
  const struct device *borrower; /* of a built-in device's buffer: the one that has `handle` */
  int references;
  bool cached;
  struct hash key;
  LIST_ENTRY(device_buffer) in_bucket;
  TAILQ_ENTRY(device_buffer) in_idle;
};

/* A pooled or new buffer with one reference. `exact` keeps a pooled one from being much larger. */
MUST_USE int memory_take(struct device *device, enum place place, size_t bytes, bool exact,
                         struct device_buffer **buffer, struct error *error);
struct device_buffer *memory_find(const struct device *device, struct hash key);

/* Destroys every idle buffer, for when the driver has less memory than the limit promised. */
void memory_shed(void);

/* These need the lock. `chosen` may be NULL. */
void memory_retain(struct device_buffer *buffer);
void memory_release(struct device_buffer *buffer);
void memory_apply_settings(const struct device *chosen, bool keeps_builtin);

#endif
