/* A layer between Sieve and the real OpenCL driver, which counts calls, fails them on demand, and
 * can dress a CPU device as an NVIDIA GPU. Install it before the device is opened. */
#ifndef SIEVE_TESTS_MOCK_OPENCL_H
#define SIEVE_TESTS_MOCK_OPENCL_H

#include <stdbool.h>

struct mock_opencl {
  _Atomic long calls;             /* of all functions but those that release */
  _Atomic long creations;         /* of contexts, queues, programs, kernels and buffers */
  _Atomic long live_events;       /* made and not released */
  _Atomic long live_buffers;      /* likewise */
  _Atomic long nv_buffers;        /* made by clCreateBufferNV */
  _Atomic long failing_call;      /* the call that makes `calls` this number fails */
  _Atomic int failure;            /* with this code */
  _Atomic int build_milliseconds; /* added to each build */
  _Atomic long most_device_bytes; /* if set, a larger buffer on the device is refused */
  _Atomic unsigned group_limit;   /* if set, that of every kernel */
  _Atomic bool as_gpu, integrated;
  const char *_Atomic driver_version; /* reported in place of the real one */
  void (*_Atomic on_start)(void);     /* called on the thread that lists the platforms */
  void (*_Atomic on_build)(void);     /* and on each that builds */
};

extern struct mock_opencl mock_opencl;

/* False if there is no OpenCL loader. */
bool mock_opencl_install(void);

#endif
