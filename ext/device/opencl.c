#include "device/opencl.h"

#include "device/device.h"

#include <dlfcn.h>
#include <string.h>

struct opencl cl;

int opencl_load(struct error *error) {
  static const struct {
    const char *name;
    size_t offset;
  } functions[] = {
#define OPENCL_ENTRY(name) {"cl" #name, offsetof(struct opencl, name)},
      OPENCL_FUNCTIONS(OPENCL_ENTRY)};
  if (cl.GetPlatformIDs)
    return SQLITE_OK;
  void *loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!loader)
    return error_set(error, SIEVE_DECLINED,
                     "there is no OpenCL loader (%s); install one, such as ocl-icd-libopencl1",
                     dlerror());
  struct opencl table;
  for (int i = 0; i < COUNT_OF(functions); i++) {
    void *address = dlsym(loader, functions[i].name);
    if (!address)
      return error_set(error, SIEVE_DECLINED,
                       "the OpenCL loader lacks %s; install one for OpenCL 1.2 or later",
                       functions[i].name);
    memcpy((char *)&table + functions[i].offset, &address, sizeof address);
  }
  cl = table;
  return SQLITE_OK;
}

static const char *code_name(cl_int code) {
#define NAMED(code)                                                                                \
  { code, #code }
  static const struct {
    cl_int code;
    const char *name;
  } names[] = {
      NAMED(CL_DEVICE_NOT_AVAILABLE),    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      NAMED(CL_OUT_OF_RESOURCES),        NAMED(CL_OUT_OF_HOST_MEMORY),
      NAMED(CL_BUILD_PROGRAM_FAILURE),   NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      NAMED(CL_INVALID_VALUE),           NAMED(CL_INVALID_COMMAND_QUEUE),
      NAMED(CL_INVALID_MEM_OBJECT),      NAMED(CL_INVALID_KERNEL_NAME),
      NAMED(CL_INVALID_ARG_INDEX),       NAMED(CL_INVALID_ARG_VALUE),
      NAMED(CL_INVALID_ARG_SIZE),        NAMED(CL_INVALID_KERNEL_ARGS),
      NAMED(CL_INVALID_WORK_GROUP_SIZE), NAMED(CL_INVALID_BUFFER_SIZE),
  };
  for (int i = 0; i < COUNT_OF(names); i++)
    if (names[i].code == code)
      return names[i].name;
  return "error";
}

int opencl_error(struct error *error, cl_int code, const char *action) {
  return error_set(error, code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? DEVICE_FULL : SIEVE_DECLINED,
                   "the OpenCL driver could not %s: %s (%d)", action, code_name(code), code);
}
