/* Running a pipeline with no compiler and no driver: its nodes become instructions, each of which
 * works on some hundreds of rows at a time, on all cores. It reads and writes the arrays that a
 * generated kernel would, and so gives the same results. */
#ifndef SIEVE_INTERPRETER_INTERPRETER_H
#define SIEVE_INTERPRETER_INTERPRETER_H

#include "codegen/kernel.h"

/* In place of kernel_generate(), for a pipeline that calls no user's code. The kernel has bytecode
 * and no source, and its scalars only name the arrays that it needs. */
struct kernel kernel_lower(struct arena *arena, const struct plan *plan,
                           const struct pipeline *pipeline);

/* What kernels/scan/launch.cl tells a generated kernel. */
struct interpretation {
  const struct kernel *kernel;
  void *const *arrays; /* the address of each that the kernel needs, by its number */
  struct header *header;
  uint64_t *places;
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
