#include "exec/way.h"

#include "device/builtin.h"

#include <stdatomic.h>

/* A block that would take longer than this waits for a GPU: much of the wait passes while its
 * columns are read, and they need not be read twice. */
static const double LONG_SECONDS = 1.5;

/* More than any price of compiling. */
static const long long HAS_MOVED = 1LL << 40;

/* The microseconds for which each shape has been interpreted. Shapes that share a place only move
 * sooner. */
static atomic_llong *spent_on(uint64_t shape) {
  static atomic_llong spent[4096];
  return &spent[shape % COUNT_OF(spent)];
}

enum way way_allowed(struct connection *connection, bool calls_user, struct error *reason) {
  enum builtin_use use = builtin_use();
  if (connection->compile == COMPILE_NEVER && use != BUILTIN_NEVER && !calls_user)
    return WAY_INTERPRETED;
  bool may_interpret = use == BUILTIN_FREELY && !calls_user;
  if (!device_may_exist(reason))
    return may_interpret ? WAY_INTERPRETED : WAY_NONE;
  bool waits = connection->compile == COMPILE_ALWAYS || connection->offload != OFFLOAD_AUTO;
  return may_interpret && !waits ? WAY_EITHER : WAY_COMPILED;
}

enum way way_choose(uint64_t shape, struct way_costs costs, bool runs) {
  double starting = costs.opening + costs.compiling;
  if (costs.opening == 0 && costs.interpreted > starting + costs.uploading)
    return WAY_COMPILED;
  if (costs.interpreted > LONG_SECONDS && device_may_be_gpu())
    return WAY_COMPILED_IF_GPU;
  if ((double)*spent_on(shape) * 1e-6 < starting + costs.uploading)
    return WAY_INTERPRETED;
  if (costs.opening == 0)
    return WAY_COMPILED_IF_READY;
  if (runs)
    device_open_soon();
  return WAY_INTERPRETED;
}

bool way_is_ready(const struct run *run) {
  for (int i = 0; i < run->stage_count; i++)
    if (!program_is_ready(run->stages[i].program))
      return false;
  return program_is_ready(run->fill) &&
         (!run->histogram || program_is_ready(run->histogram->program));
}

void way_note(uint64_t shape, const struct run *run) {
  if (run->device->builtin)
    *spent_on(shape) +=
        (long long)(queue_launch_seconds(run->queue, 0, queue_launch_count(run->queue)) * 1e6);
  else
    *spent_on(shape) = HAS_MOVED;
}
