/* The built-in device: the host's cores and memory, with no driver. It is always open, in a forked
 * child too. Its queues do each command before they return, and run C functions, not programs. */
#ifndef SIEVE_DEVICE_BUILTIN_H
#define SIEVE_DEVICE_BUILTIN_H

#include "device/device.h"

/* What the setting `device` allows. */
enum builtin_use {
  BUILTIN_NEVER,      /* none */
  BUILTIN_ON_REQUEST, /* it names an OpenCL device */
  BUILTIN_FREELY      /* auto or builtin */
};

enum builtin_use builtin_use(void);

struct device *builtin_device(void);

/* Its traits under today's settings. The second needs the lock of device/. */
struct device_traits builtin_traits(void);
struct device_traits builtin_traits_locked(void);

MUST_USE int queue_open_builtin(struct interrupt interrupt, struct queue **queue,
                                struct error *error);

/* Calls `run` in the default floating-point mode. It counts and is timed as one launch. */
MUST_USE int queue_call(struct queue *queue, int (*run)(void *context, struct error *error),
                        void *context, struct error *error);

/* For `run` to call now and then, on the thread that opened the queue. */
MUST_USE int queue_poll(const struct queue *queue, struct error *error);

/* NULL for no buffer. */
void *device_buffer_address(const struct device_buffer *buffer);

#endif
