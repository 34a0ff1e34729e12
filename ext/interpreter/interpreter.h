/* Running a pipeline with no compiler: its nodes become instructions. On the built-in device each
 * works on some hundreds of rows at a time, on all cores. On a GPU, a kernel that is built once
 * runs them a row at a time. Both read and write the arrays that a generated kernel would, so the
 * results are the same, and a scan may change between the two. */
#ifndef SIEVE_INTERPRETER_INTERPRETER_H
#define SIEVE_INTERPRETER_INTERPRETER_H

#include "codegen/kernel.h"

/* In place of kernel_generate(), for a pipeline that calls no user's code. For the built-in device
 * the kernel has bytecode and no source, and its scalars only name the arrays that it needs. */
struct kernel kernel_lower(struct arena *arena, const struct plan *plan,
                           const struct pipeline *pipeline, const struct device_traits *device);

/* The source of a GPU's interpreter for pipelines with this sink. */
struct program_parts interpreter_source(struct arena *arena, enum sink sink,
                                        const struct device_traits *device);

/* What kernels/scan/launch.cl tells a generated kernel. */
struct interpretation {
  const struct kernel *kernel;
  void *const *arrays; /* the address of each that the kernel needs, by its number */
  struct header *header;
  uint64_t *places, *window;
  int64_t begin, end;
  int64_t window_start, window_rows;
  int items;
};

/* These two need the built-in device's queue, and return when the work is done. */
MUST_USE int interpreter_launch(struct queue *queue, const struct interpretation *launch,
                                struct error *error);

/* Runs the kernel of kernels/standalone/ that has this name. */
MUST_USE int interpreter_launch_standalone(struct queue *queue, const char *kernel,
                                           const struct argument *arguments, struct error *error);

#endif
