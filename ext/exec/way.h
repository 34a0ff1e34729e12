/* Which way a block runs: interpreted on the built-in device, or compiled for an OpenCL one.
 *
 * The interpreter needs nothing to start, so with default settings a block begins there. Once the
 * process has spent about as long on blocks of its shape as compiling would take, the device opens
 * and compiles in the background, and the first run that finds all ready moves there. A process
 * that asks a few short questions therefore starts no driver. */
#ifndef SIEVE_EXEC_WAY_H
#define SIEVE_EXEC_WAY_H

#include "exec/run.h"

enum way {
  WAY_NONE,
  WAY_INTERPRETED,
  WAY_COMPILED,
  WAY_COMPILED_IF_GPU,  /* or else interpreted, once the device has shown what it is */
  WAY_EITHER,           /* only from way_allowed(): whichever costs less */
  WAY_COMPILED_IF_READY /* or else interpreted, while its programs compile */
};

/* What the settings and the process allow, for work that may call a user's code. With WAY_NONE,
 * `reason` says why. */
enum way way_allowed(struct connection *connection, bool calls_user, struct error *reason);

/* Seconds that a block would take before its rows come. */
struct way_costs {
  double interpreted; /* to load its columns and run */
  double uploading, opening, compiling;
};

/* Chooses where both are allowed. Unless it only explains, it may begin to open the device. */
enum way way_choose(uint64_t shape, struct way_costs costs, bool runs);

/* Whether all the run's programs are built. */
bool way_is_ready(const struct run *run);

/* Learns from a run that has ended. */
void way_note(uint64_t shape, const struct run *run);

#endif
