#include "device/allocation.h"

#include "base/counters.h"
#include "base/pages.h"
#include "base/temporary.h"
#include "device/conditions.h"
#include "device/process.h"

#include <sys/mman.h>

enum {
  MEMORY_LOCATION_HOST_NV = 1
};

/* Whether kernels work directly on memory that Sieve allocates. */
static bool is_shared(const struct device_buffer *buffer) {
  return buffer->device->facts.traits.host_memory;
}

bool allocation_is_mappable(const struct device_buffer *buffer) {
  const struct device_facts *facts = &buffer->device->facts;
  return buffer->place == PLACE_HOST || (facts->is_gpu && facts->unified);
}

static cl_mem create_handle(const struct device_buffer *buffer, cl_int *code) {
  const struct device *device = buffer->device;
  if (buffer->place == PLACE_HOST && device->create_nv_buffer)
    return device->create_nv_buffer(device->context, CL_MEM_READ_WRITE, MEMORY_LOCATION_HOST_NV,
                                    buffer->capacity, NULL, code);
  cl_mem_flags flags = CL_MEM_READ_WRITE;
  if (buffer->memory)
    flags |= CL_MEM_USE_HOST_PTR;
  else if (buffer->place == PLACE_STAGING || allocation_is_mappable(buffer))
    flags |= CL_MEM_ALLOC_HOST_PTR;
  return cl.CreateBuffer(device->context, flags, buffer->capacity, buffer->memory, code);
}

int allocation_make(struct device_buffer *buffer, struct error *error) {
  if (buffer->place == PLACE_SPILLED) {
    if ((buffer->memory = temporary_map(buffer->capacity))) {
      counter_add(COUNTER_BYTES_SPILLED, (int64_t)buffer->capacity);
      return SQLITE_OK;
    }
    temporary_error(error);
    return error->code = DEVICE_FULL;
  }
  if (buffer->place == PLACE_BUILTIN)
    return (buffer->memory = pages_allocate(buffer->capacity))
               ? SQLITE_OK
               : error_set(error, DEVICE_FULL, "the process cannot get %zu more bytes",
                           buffer->capacity);
  if (is_shared(buffer) && conditions_check_memory(buffer->capacity, error) != SQLITE_OK)
    return error->code = DEVICE_FULL;
  if (is_shared(buffer) && !(buffer->memory = pages_allocate(buffer->capacity)))
    return error_no_memory(error);
  cl_int code;
  buffer->handle = create_handle(buffer, &code);
  int status = buffer->handle ? SQLITE_OK : opencl_error(error, code, "make a buffer");
  if (status == SQLITE_OK && buffer->place == PLACE_STAGING && !buffer->memory)
    status = allocation_map(buffer, 0, buffer->capacity, (void **)&buffer->memory, error);
  if (status != SQLITE_OK)
    allocation_free(buffer);
  return status;
}

int allocation_lend(struct device_buffer *buffer, const struct device *device,
                    struct error *error) {
  cl_int code = CL_INVALID_CONTEXT;
  device_lock();
  if (!buffer->borrower &&
      (buffer->handle = cl.CreateBuffer(device->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR,
                                        buffer->capacity, buffer->memory, &code)))
    buffer->borrower = device;
  bool lent = buffer->borrower == device;
  device_unlock();
  return lent ? SQLITE_OK : opencl_error(error, code, "share a buffer");
}

void allocation_free(struct device_buffer *buffer) {
  struct error ignored;
  if (buffer->memory && !is_shared(buffer) &&
      allocation_unmap(buffer, buffer->memory, &ignored) != SQLITE_OK)
    buffer->memory = NULL; /* releasing the handle is all that is left to try */
  if (buffer->handle && !process_is_forked())
    cl.ReleaseMemObject(buffer->handle);
  if (buffer->place == PLACE_SPILLED)
    munmap(buffer->memory, buffer->capacity);
  else if (is_shared(buffer))
    pages_free(buffer->memory, buffer->capacity);
}

int allocation_map(struct device_buffer *buffer, size_t offset, size_t length, void **memory,
                   struct error *error) {
  cl_map_flags flags =
      buffer->place == PLACE_STAGING ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_WRITE_INVALIDATE_REGION;
  cl_int code;
  *memory = cl.EnqueueMapBuffer(buffer->device->transfers, buffer->handle, CL_TRUE, flags, offset,
                                length, 0, NULL, NULL, &code);
  return *memory ? SQLITE_OK : opencl_error(error, code, "map a buffer");
}

int allocation_unmap(struct device_buffer *buffer, void *memory, struct error *error) {
  cl_command_queue transfers = buffer->device->transfers;
  cl_int code = cl.EnqueueUnmapMemObject(transfers, buffer->handle, memory, 0, NULL, NULL);
  if (code == CL_SUCCESS)
    code = cl.Finish(transfers);
  return code == CL_SUCCESS ? SQLITE_OK : opencl_error(error, code, "unmap a buffer");
}
