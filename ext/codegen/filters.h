/* The filters before a pipeline's first loop, as the functions that kernels/scan/cpu.cl and
 * kernels/scan/gpu.cl call: `keep` for those that see every row, and one for each later filter. */
#ifndef SIEVE_CODEGEN_FILTERS_H
#define SIEVE_CODEGEN_FILTERS_H

#include "codegen/emitter.h"

struct filters_written {
  int steps;          /* how many of the pipeline's they have taken */
  size_t local_bytes; /* that the scan needs */
};

/* Also settles the kernel's work-group. */
struct filters_written filters_write(struct emitter *emitter, const struct pipeline *pipeline,
                                     const struct device_traits *device);

#endif
