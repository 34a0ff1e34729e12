#include "mock_opencl.h"

#include "device/opencl.h"

#include <string.h>
#include <unistd.h>

struct mock_opencl mock_opencl = {.failure = CL_OUT_OF_RESOURCES};
static struct opencl real;

static bool fails(void) {
  return ++mock_opencl.calls == mock_opencl.failing_call;
}

static bool creation_fails(cl_int *code) {
  mock_opencl.creations++;
  if (code)
    *code = mock_opencl.failure;
  return fails();
}

static cl_int count_event(cl_int code, const cl_event *event) {
  mock_opencl.live_events += code == CL_SUCCESS && event;
  return code;
}

#define PLAIN(name, parameters, arguments)                                                         \
  static cl_int name parameters {                                                                  \
    return fails() ? mock_opencl.failure : real.name arguments;                                    \
  }
#define ENQUEUING(name, parameters, arguments)                                                     \
  static cl_int name parameters {                                                                  \
    return fails() ? mock_opencl.failure : count_event(real.name arguments, event);                \
  }
#define CREATING(type, name, parameters, arguments)                                                \
  static type name parameters {                                                                    \
    return creation_fails(code) ? NULL : real.name arguments;                                      \
  }
#define ASKS size_t size, void *answer, size_t *answered
#define ASKED size, answer, answered
#define WAITS cl_uint count, const cl_event *events, cl_event *event
#define WAITED count, events, event

/* clang-format off */
PLAIN(Finish, (cl_command_queue queue), (queue))
PLAIN(Flush, (cl_command_queue queue), (queue))
PLAIN(GetDeviceIDs, (cl_platform_id platform, cl_device_type type, cl_uint most, cl_device_id *ids,
                     cl_uint *count), (platform, type, most, ids, count))
PLAIN(GetEventInfo, (cl_event event, cl_uint what, ASKS), (event, what, ASKED))
PLAIN(GetEventProfilingInfo, (cl_event event, cl_uint what, ASKS), (event, what, ASKED))
PLAIN(GetPlatformInfo, (cl_platform_id platform, cl_uint what, ASKS), (platform, what, ASKED))
PLAIN(GetProgramBuildInfo, (cl_program program, cl_device_id device, cl_uint what, ASKS),
      (program, device, what, ASKED))
PLAIN(GetProgramInfo, (cl_program program, cl_uint what, ASKS), (program, what, ASKED))
PLAIN(RetainCommandQueue, (cl_command_queue queue), (queue))
PLAIN(SetEventCallback, (cl_event event, cl_int state, void (*call)(cl_event, cl_int, void *),
                         void *context), (event, state, call, context))
PLAIN(SetKernelArg, (cl_kernel kernel, cl_uint index, size_t size, const void *value),
      (kernel, index, size, value))
PLAIN(WaitForEvents, (cl_uint count, const cl_event *events), (count, events))

ENQUEUING(EnqueueCopyBuffer, (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                              size_t to_offset, size_t size, WAITS),
          (queue, from, to, from_offset, to_offset, size, WAITED))
ENQUEUING(EnqueueMarkerWithWaitList, (cl_command_queue queue, WAITS), (queue, WAITED))
ENQUEUING(EnqueueReadBuffer, (cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                              size_t size, void *bytes, WAITS),
          (queue, buffer, blocks, offset, size, bytes, WAITED))
ENQUEUING(EnqueueUnmapMemObject, (cl_command_queue queue, cl_mem buffer, void *memory, WAITS),
          (queue, buffer, memory, WAITED))
ENQUEUING(EnqueueWriteBuffer, (cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                               size_t size, const void *bytes, WAITS),
          (queue, buffer, blocks, offset, size, bytes, WAITED))

CREATING(cl_command_queue, CreateCommandQueue,
         (cl_context context, cl_device_id device, cl_bitfield properties, cl_int *code),
         (context, device, properties, code))
CREATING(cl_context, CreateContext,
         (const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
          void (*call)(const char *, const void *, size_t, void *), void *context, cl_int *code),
         (properties, count, devices, call, context, code))
CREATING(cl_kernel, CreateKernel, (cl_program program, const char *name, cl_int *code),
         (program, name, code))
CREATING(cl_program, CreateProgramWithBinary,
         (cl_context context, cl_uint count, const cl_device_id *devices, const size_t *sizes,
          const unsigned char **binaries, cl_int *codes, cl_int *code),
         (context, count, devices, sizes, binaries, codes, code))
CREATING(cl_program, CreateProgramWithSource,
         (cl_context context, cl_uint count, const char **texts, const size_t *sizes, cl_int *code),
         (context, count, texts, sizes, code))
CREATING(void *, EnqueueMapBuffer,
         (cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
          size_t size, WAITS, cl_int *code),
         (queue, buffer, blocks, flags, offset, size, WAITED, code))
/* clang-format on */

static cl_int EnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                   const size_t *offset, const size_t *items, const size_t *group,
                                   WAITS) {
  if (mock_opencl.group_limit && *group > mock_opencl.group_limit)
    return CL_INVALID_WORK_GROUP_SIZE;
  return fails() ? mock_opencl.failure
                 : count_event(real.EnqueueNDRangeKernel(queue, kernel, dimensions, offset, items,
                                                         group, WAITED),
                               event);
}

static cl_int GetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint what, ASKS) {
  cl_int code =
      fails() ? mock_opencl.failure : real.GetKernelWorkGroupInfo(kernel, device, what, ASKED);
  if (code == CL_SUCCESS && mock_opencl.group_limit)
    *(size_t *)answer = mock_opencl.group_limit;
  return code;
}

static cl_int GetPlatformIDs(cl_uint most, cl_platform_id *ids, cl_uint *count) {
  if (mock_opencl.on_start)
    mock_opencl.on_start();
  return fails() ? mock_opencl.failure : real.GetPlatformIDs(most, ids, count);
}

static cl_int BuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                           const char *options, void (*call)(cl_program, void *), void *context) {
  if (mock_opencl.on_build)
    mock_opencl.on_build();
  usleep(1000U * (unsigned)mock_opencl.build_milliseconds);
  return fails() ? mock_opencl.failure
                 : real.BuildProgram(program, count, devices, options, call, context);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *memory,
                            cl_int *code) {
  cl_mem buffer =
      creation_fails(code) ? NULL : real.CreateBuffer(context, flags, size, memory, code);
  mock_opencl.live_buffers += buffer != NULL;
  return buffer;
}

static cl_mem CreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *memory,
                           cl_int *code) {
  long most = flags & CL_MEM_ALLOC_HOST_PTR ? 0 : mock_opencl.most_device_bytes;
  *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return most && size > (size_t)most ? NULL : create_buffer(context, flags, size, memory, code);
}

static cl_mem create_nv_buffer(cl_context context, cl_mem_flags flags, cl_bitfield place,
                               size_t size, void *memory, cl_int *code) {
  mock_opencl.nv_buffers += place == 1;
  return create_buffer(context, flags, size, memory, code);
}

static void *GetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
  (void)platform;
  return fails() || strcmp(name, "clCreateBufferNV") != 0 ? NULL : (void *)create_nv_buffer;
}

static cl_int GetDeviceInfo(cl_device_id device, cl_device_info what, ASKS) {
  static const char extension[] = " cl_nv_create_buffer";
  cl_int code = fails() ? mock_opencl.failure : real.GetDeviceInfo(device, what, ASKED);
  const char *version = mock_opencl.driver_version;
  if (code == CL_SUCCESS && what == CL_DRIVER_VERSION && version)
    memcpy(answer, version, strlen(version) + 1);
  if (code != CL_SUCCESS || !mock_opencl.as_gpu)
    return code;
  if (what == CL_DEVICE_TYPE)
    *(cl_device_type *)answer = CL_DEVICE_TYPE_GPU;
  else if (what == CL_DEVICE_HOST_UNIFIED_MEMORY)
    *(cl_bool *)answer = mock_opencl.integrated;
  else if (what == CL_DEVICE_EXTENSIONS)
    memcpy(strchr(answer, 0), extension, sizeof extension);
  return code;
}

static cl_int ReleaseEvent(cl_event event) {
  mock_opencl.live_events--;
  return real.ReleaseEvent(event);
}

static cl_int ReleaseMemObject(cl_mem buffer) {
  mock_opencl.live_buffers--;
  return real.ReleaseMemObject(buffer);
}

#define RELEASING(type, name)                                                                      \
  static cl_int name(type object) {                                                                \
    return real.name(object);                                                                      \
  }
RELEASING(cl_command_queue, ReleaseCommandQueue)
RELEASING(cl_context, ReleaseContext)
RELEASING(cl_kernel, ReleaseKernel)
RELEASING(cl_program, ReleaseProgram)

/* It names every function of the table, so a new one cannot escape the mock. */
#define MOCKED(name) name,

bool mock_opencl_install(void) {
  struct error error;
  if (opencl_load(&error) != SQLITE_OK)
    return false;
  real = cl;
  cl = (struct opencl){OPENCL_FUNCTIONS(MOCKED)};
  return true;
}
