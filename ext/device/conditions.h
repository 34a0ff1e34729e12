/* What a driver needs of the process. A compiler that lacks it does not fail a call: it aborts or
 * exits. The host may change all of it at any time, so Sieve asks before each piece of work.
 *
 * Each of these declines with the cause and its remedy. They need no lock, and take none. */
#ifndef SIEVE_DEVICE_CONDITIONS_H
#define SIEVE_DEVICE_CONDITIONS_H

#include "device/survey.h"

/* Whether the device's driver can compile now. With NULL, whether the drivers can be loaded. */
MUST_USE int conditions_check(const struct device_facts *facts, struct error *error);

/* Runs the driver's linker, if it has one, which takes some milliseconds. */
MUST_USE int conditions_try_linker(const struct device_facts *facts, struct error *error);

/* Whether taking so much memory leaves enough for a compiler that may be at work. */
MUST_USE int conditions_check_memory(size_t bytes, struct error *error);

/* Call it as PoCL starts, which is when it chooses its cache folder. */
void conditions_note_pocl_folder(void);

#endif
