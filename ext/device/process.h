/* Sharing a process with its host: the one lock of device/, work on background threads, and what
 * happens at a fork.
 *
 * Drivers load and compile on background threads only. A wait for them can then be interrupted, the
 * threads that they start take none of the host's signals, and what they do to a thread's
 * floating-point mode or signal stack ends with that thread. */
#ifndef SIEVE_DEVICE_PROCESS_H
#define SIEVE_DEVICE_PROCESS_H

#include "device/device.h"

#include <pthread.h>

/* Guards the settings, the list of devices, and every pool and cache. */
void device_lock(void);
void device_unlock(void);

/* Whether this process was forked from one that had loaded a driver. It must not call the driver,
 * whose threads are gone, even to release something. */
bool process_is_forked(void);
MUST_USE int process_check(struct error *error);

/* Calls `run` on a thread of its own, or here if none can start. The process does not exit before
 * it returns. Call it without the lock. */
void background_run(void (*run)(void *), void *argument);

/* With the lock: lets go of it until some background work ends or calls background_announce(), or
 * for a short time, and polls for an interrupt. */
MUST_USE int background_wait(struct interrupt interrupt, struct error *error);
void background_announce(void);

/* Waits on a condition for at most the time between two polls for an interrupt. */
void wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex);
MUST_USE int interrupt_poll(struct interrupt interrupt, struct error *error);

#endif
