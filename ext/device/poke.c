#include "device/poke.h"

#include "device/memory.h"

void device_buffer_poke(struct device_buffer *buffer, size_t offset, uint32_t word) {
  *(_Atomic uint32_t *)(buffer->memory + offset) = word;
}
