/* An estimate of what a block would cost a device, from the rows that exec/effort.h expects. */
#ifndef SIEVE_EXEC_DEVICE_EFFORT_H
#define SIEVE_EXEC_DEVICE_EFFORT_H

#include "exec/effort.h"

#define BLOCK_SECONDS 150e-6 /* to plan, launch and read back */

double seconds_to_scan(double values, const struct device_traits *device);

double seconds_for_bands(const struct effort *effort);

/* For the whole block, with everything in place. */
double seconds_warm(const struct effort *effort, const struct device_traits *device);

/* The seconds that the columns would take to arrive, on the built-in device and on the other. */
struct loading {
  double builtin, device;
};

struct loading loading_of(const struct effort *effort);

/* `column` is the source's. */
void add_loading(struct loading *loading, const struct effort_input *input, int column);

/* What the planner will find that it needs, as far as that shows now. */
double seconds_for_dictionaries(const struct block *block, const struct effort *effort);

/* To read the changes to indexed tables. */
double seconds_to_catch_up(const struct effort *effort);

#endif
