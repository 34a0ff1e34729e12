/* What lower_gpu.c hands to gpu_program.c. */
#ifndef SIEVE_INTERPRETER_GPU_STATE_H
#define SIEVE_INTERPRETER_GPU_STATE_H

#include "interpreter/lowering_state.h"

#include "../../kernels/interpreter/settings.cl"

/* See `enum sieve`. */
struct gpu_sieve {
  int codes, bits; /* registers; the second is 0 for a range */
  int code_bits;
  struct scalar first;
  const struct node *limit;
};

struct gpu_lowering {
  struct lowering lowering;
  int *labels; /* the instruction at which each stands */
  int label_count;
  struct gpu_sieve *sieves;
  int sieve_count;
};

/* Gives the kernel its source, and all the rest as its scalars. `row` is the scan's register. */
void gpu_program_finish(struct gpu_lowering *gpu, int row, const struct device_traits *device);

#endif
