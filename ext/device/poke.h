/* Telling a kernel something while it runs, on a device that shares the host's memory. */
#ifndef SIEVE_DEVICE_POKE_H
#define SIEVE_DEVICE_POKE_H

#include "device/device.h"

/* Sets a word at once, ahead of all queued work. It needs the trait `host_memory`. OpenCL 1.2 does
 * not promise that a running kernel sees the change, so no result may depend on that. */
void device_buffer_poke(struct device_buffer *buffer, size_t offset, uint32_t word);

#endif
