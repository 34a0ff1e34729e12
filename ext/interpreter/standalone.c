/* The kernels of kernels/standalone/, as C, with one work-item. */
#include "device/builtin.h"
#include "interpreter/interpreter.h"
#include "stats/kernel_library.h"

#include <string.h>

#define cl_khr_fp64
#define kernel static
#define global
#define get_global_id(dimension) 0UL
#define get_global_size(dimension) 1UL
#define min(a, b) ((a) < (b) ? (a) : (b))
#define clamp(x, low, high) min((x) > (low) ? (x) : (low), high)
#define as_ulong(real) ((ulong)as_long(real))
#define convert_long_sat_rte(real) real_to_integer(rint(real))

#pragma GCC diagnostic ignored "-Wunknown-pragmas"

#include "../../kernels/standalone/codes.cl"
#include "../../kernels/standalone/recode.cl"
#define RECODE
#include "../../kernels/standalone/recode.cl"

#undef kernel

struct call {
  const char *kernel;
  const struct argument *arguments;
};

#define ADDRESS(number) device_buffer_address(call->arguments[number].buffer)
#define BITS(number) call->arguments[number].bits

static int run(void *context, struct error *error) {
  (void)error;
  const struct call *call = context;
  if (strcmp(call->kernel, "fill") == 0)
    memset((char *)ADDRESS(0) + BITS(1), 0, BITS(2) * 16);
  else if (strcmp(call->kernel, "spread") == 0)
    spread(ADDRESS(0), ADDRESS(1), BITS(2), BITS(3), 0);
  else
    recode(ADDRESS(0), BITS(1), BITS(2), BITS(3), BITS(4), ADDRESS(5), BITS(6), BITS(7), BITS(8),
           BITS(9), ADDRESS(10), BITS(11), (long)BITS(12), BITS(13), BITS(14), BITS(15), 0);
  return SQLITE_OK;
}

int interpreter_launch_standalone(struct queue *queue, const char *kernel,
                                  const struct argument *arguments, struct error *error) {
  return queue_call(queue, run, &(struct call){kernel, arguments}, error);
}
