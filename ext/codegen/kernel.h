/* One pipeline as OpenCL C. The source holds the pipeline's shape and none of its values, so one
 * compiled program serves every literal and parameter. */
#ifndef SIEVE_CODEGEN_KERNEL_H
#define SIEVE_CODEGEN_KERNEL_H

#include "device/device.h"
#include "plan/core/plan.h"

/* In the checking build, kernels verify each node's range and each index; see
 * kernels/scan/check.cl. */
#ifndef SIEVE_CHECKING
#define SIEVE_CHECKING 0
#endif

/* Those of LAUNCH_PARAMETERS in kernels/scan/launch.cl, which come first. */
enum {
  LAUNCH_ARGUMENT_COUNT = 10
};

/* As in kernels/scan/launch.cl. */
struct header {
  uint32_t full_group_table; /* or UINT32_MAX, if a sum is in doubt */
  uint32_t failed_check;
  uint64_t rows;
  uint32_t stopped, unused;
};

/* A number that the kernel is given: an array's place in the scratch buffer, a node's bits, or
 * else its own. */
struct scalar {
  const struct array *array;
  const struct node *node;
  int length_in; /* if not 0: the array's length instead, in units of so many bits */
  uint64_t bits;
};

/* After the launch's own, the arguments are a buffer for each column and then the scalars; or, if
 * `packed`, one buffer that holds the scalars. */
struct kernel {
  struct program_parts source;     /* of the kernel "pipeline" */
  const struct bytecode *bytecode; /* or else this; see interpreter/interpreter.h */
  bool interprets;                 /* by either of those */
  uint64_t shape;                  /* a hash of the generated source, or of the instructions */
  bool calls_user;
  const struct array **columns;
  int column_count;
  int column_arguments; /* no fewer; any buffer will do for the rest */
  struct scalar *scalars;
  int scalar_count;
  bool packed;
  struct node *most_steps; /* if it has loops, a mutable argument; see kernels/scan/pace.cl */
  int group_size;
  int rows_an_item; /* that a GPU's work-item takes at once */
};

/* Goes before kernels/lib/values.cl, so that a feature that SIEVE_HIDE hides is not used. */
const char *kernel_atomics(const struct device_traits *device);

/* How kernels/sink/group_table.cl uses so much local memory. */
struct slots {
  int64_t count;
  bool one_cell, all_cells;
};

struct slots kernel_slots(const struct group_table *group_table, size_t bytes, bool gpu);

/* A bit for each accumulator that is a maximum. Declines a table that has too many. */
uint64_t kernel_maxima(struct arena *arena, const struct group_table *group_table);

/* Runs inside arena_run(), and declines what the device lacks. */
struct kernel kernel_generate(struct arena *arena, const struct plan *plan,
                              const struct pipeline *pipeline, const struct device_traits *device);

#endif
