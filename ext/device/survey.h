/* Finding the OpenCL devices of this machine, and what each can do. */
#ifndef SIEVE_DEVICE_SURVEY_H
#define SIEVE_DEVICE_SURVEY_H

#include "device/device.h"
#include "device/opencl.h"

enum {
  SURVEY_LIMIT = 32,
  SURVEY_TEXT_SIZE = 256
};

struct device_facts {
  cl_platform_id platform_id;
  cl_device_id id;
  char name[SURVEY_TEXT_SIZE], platform[SURVEY_TEXT_SIZE], driver[SURVEY_TEXT_SIZE];
  bool is_gpu, is_cpu; /* as the driver says; the traits may pretend */
  bool unified;        /* it shares the host's memory */
  bool is_pocl;
  bool runs_linker;    /* as a child process, at a launch, as PoCL does for a CPU */
  bool one_thread;     /* its calls must not overlap, as Oclgrind's */
  bool has_nv_buffers; /* cl_nv_create_buffer */
  uint64_t memory_bytes;
  struct hash identity;        /* of everything that a compiled program depends on */
  const char *unfit;           /* why Sieve cannot use it, in static memory; or NULL */
  struct device_traits traits; /* without the name and the limits */
};

struct survey {
  struct device_facts devices[SURVEY_LIMIT];
  int count;
  bool incomplete;      /* a call failed, so another try may find more */
  struct error missing; /* why devices are absent, and what to do; an empty message if none are */
};

/* Starts the drivers, so it belongs on a background thread. */
void survey_take(struct survey *survey);

#endif
