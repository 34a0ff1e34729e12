/* Making exit() wait for a driver's compiler, which crashes if its static objects are destroyed
 * under it. */
#ifndef SIEVE_DEVICE_EXIT_H
#define SIEVE_DEVICE_EXIT_H

#include "device/device.h"

/* exit() waits until each hold is released, which any thread may do. */
void exit_hold(void);
void exit_release(void);

/* Declines once exit() has begun. Ask after taking a hold, and before starting the compiler. */
MUST_USE int exit_check(struct error *error);

/* How long ago exit() began, or -1. */
double exit_seconds(void);

/* A compiler may call exit() itself, which then must not wait for it. The first of these marks the
 * calling thread and all that it starts. The second marks one of the host's threads for a while. */
void exit_mark_own_thread(void);
void exit_mark_borrowed_thread(bool borrowed);

#endif
