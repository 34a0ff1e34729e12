/* The kernels of kernels/standalone/, as C. All but `fill` have one work-item. */
#include "base/parallel.h"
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
#define atomic_and __sync_fetch_and_and
#define atomic_or __sync_fetch_and_or
#define as_ulong(real) ((ulong)as_long(real))
#define convert_long_sat_rte(real) real_to_integer(rint(real))

#pragma GCC diagnostic ignored "-Wunknown-pragmas"

#include "../../kernels/standalone/codes.cl"

#include "../../kernels/standalone/code_bits.cl"

#include "../../kernels/standalone/recode.cl"
#define RECODE
#include "../../kernels/standalone/recode.cl"

#undef kernel

enum {
  CLEARED_BYTES_A_PIECE = 2 << 20
};

struct call {
  const char *kernel;
  const struct argument *arguments;
};

#define ADDRESS(number) device_buffer_address(call->arguments[number].buffer)
#define BITS(number) call->arguments[number].bits

static int clear_piece(void *context, int64_t index, int worker, struct error *error) {
  (void)worker, (void)error;
  const struct call *call = context;
  size_t first = (size_t)index * CLEARED_BYTES_A_PIECE;
  memset((char *)ADDRESS(0) + BITS(1) + first, 0, min(BITS(2) * 16 - first, CLEARED_BYTES_A_PIECE));
  return SQLITE_OK;
}

static int run(void *context, struct error *error) {
  const struct call *call = context;
  if (strcmp(call->kernel, "fill") == 0)
    return parallel_for(
        (int64_t)((BITS(2) * 16 + CLEARED_BYTES_A_PIECE - 1) / CLEARED_BYTES_A_PIECE), clear_piece,
        context, error);
  if (strcmp(call->kernel, "spread") == 0)
    spread(ADDRESS(0), ADDRESS(1), BITS(2), BITS(3), 0);
  else
    recode(ADDRESS(0), BITS(1), BITS(2), BITS(3), BITS(4), ADDRESS(5), BITS(6), BITS(7), BITS(8),
           BITS(9), ADDRESS(10), BITS(11), BITS(12), (long)BITS(13), BITS(14), BITS(15), BITS(16),
           0);
  return SQLITE_OK;
}

int interpreter_launch_standalone(struct queue *queue, const char *kernel,
                                  const struct argument *arguments, struct error *error) {
  return queue_call(queue, run, &(struct call){kernel, arguments}, error);
}
