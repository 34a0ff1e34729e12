/* Which launches set PoCL's compiler to work. It makes a kernel's machine code as a launch starts,
 * on a thread of its own, for each work-group size and again for a wider grid. */
#ifndef SIEVE_DEVICE_MACHINE_CODE_H
#define SIEVE_DEVICE_MACHINE_CODE_H

#include "device/program.h"

/* What one kernel has been launched with. A zeroed struct stands for nothing yet. */
struct machine_code {
  size_t group_size;
  size_t most_groups[2]; /* with that size, in small grids and in large ones */
  int64_t last_launch;   /* counted over all kernels */
};

enum machine_work {
  MACHINE_RUN,
  MACHINE_LOAD, /* PoCL may have unloaded the code, and makes it again if its file is gone */
  MACHINE_MAKE
};

/* The most that a launch may ask of PoCL. Note each launch that is then queued. */
enum machine_work machine_code_work(const struct machine_code *code, const struct launch *launch);
void machine_code_note(struct machine_code *code, const struct launch *launch);

/* These bracket the queuing of a launch that makes code, even if the first declines. exit() then
 * waits for the launch, whose event is NULL if it was not queued. */
MUST_USE int machine_code_begin(struct error *error);
void machine_code_end_after(cl_command_queue commands, cl_event launched);

/* How long no such launch has been under way. */
double machine_code_idle_seconds(void);

#endif
