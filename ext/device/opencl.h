/* OpenCL's API, as one table of pointers into the ICD loader. Sieve does not link to the loader, so
 * that it loads where there is none. */
#ifndef SIEVE_DEVICE_OPENCL_H
#define SIEVE_DEVICE_OPENCL_H

#include "base/error.h"

#include <CL/cl.h>
#include <CL/cl_ext.h>

#define OPENCL_FUNCTIONS(X)                                                                        \
  X(BuildProgram)                                                                                  \
  X(CreateBuffer)                                                                                  \
  X(CreateCommandQueue)                                                                            \
  X(CreateContext)                                                                                 \
  X(CreateKernel)                                                                                  \
  X(CreateProgramWithBinary)                                                                       \
  X(CreateProgramWithSource)                                                                       \
  X(EnqueueCopyBuffer)                                                                             \
  X(EnqueueMapBuffer)                                                                              \
  X(EnqueueMarkerWithWaitList)                                                                     \
  X(EnqueueNDRangeKernel)                                                                          \
  X(EnqueueReadBuffer)                                                                             \
  X(EnqueueUnmapMemObject)                                                                         \
  X(EnqueueWriteBuffer)                                                                            \
  X(Finish)                                                                                        \
  X(Flush)                                                                                         \
  X(GetDeviceIDs)                                                                                  \
  X(GetDeviceInfo)                                                                                 \
  X(GetEventInfo)                                                                                  \
  X(GetEventProfilingInfo)                                                                         \
  X(GetExtensionFunctionAddressForPlatform)                                                        \
  X(GetKernelWorkGroupInfo)                                                                        \
  X(GetPlatformIDs)                                                                                \
  X(GetPlatformInfo)                                                                               \
  X(GetProgramBuildInfo)                                                                           \
  X(GetProgramInfo)                                                                                \
  X(ReleaseCommandQueue)                                                                           \
  X(ReleaseContext)                                                                                \
  X(ReleaseEvent)                                                                                  \
  X(ReleaseKernel)                                                                                 \
  X(ReleaseMemObject)                                                                              \
  X(ReleaseProgram)                                                                                \
  X(RetainCommandQueue)                                                                            \
  X(SetEventCallback)                                                                              \
  X(SetKernelArg)                                                                                  \
  X(WaitForEvents)

struct opencl {
#define OPENCL_FIELD(name) __typeof__(cl##name) *(name);
  OPENCL_FUNCTIONS(OPENCL_FIELD)
#undef OPENCL_FIELD
};

extern struct opencl cl;

/* Fills the table unless that is done. One thread at a time may call it. */
MUST_USE int opencl_load(struct error *error);

/* Reports that the driver could not do `action`, such as "launch a kernel": DEVICE_FULL if it
 * lacked device memory, and else SIEVE_DECLINED. */
int opencl_error(struct error *error, cl_int code, const char *action);

#endif
