/* The driver's memory behind a buffer, for each kind of device and each place. */
#ifndef SIEVE_DEVICE_ALLOCATION_H
#define SIEVE_DEVICE_ALLOCATION_H

#include "device/memory.h"

/* Sets the handle, and `memory` if the host may touch it, from the device, place and capacity. */
MUST_USE int allocation_make(struct device_buffer *buffer, struct error *error);

/* Gives a buffer of the built-in device a handle on one that shares the host's memory. */
MUST_USE int allocation_lend(struct device_buffer *buffer, const struct device *device,
                             struct error *error);

void allocation_free(struct device_buffer *buffer);

/* Maps a whole buffer for writing, and unmaps it. Both wait. */
MUST_USE int allocation_map(struct device_buffer *buffer, size_t offset, size_t length,
                            void **memory, struct error *error);
MUST_USE int allocation_unmap(struct device_buffer *buffer, void *memory, struct error *error);

/* Whether it lies in the host's memory, as all do on an integrated GPU, so that mapping it copies
 * nothing. */
bool allocation_is_mappable(const struct device_buffer *buffer);

#endif
