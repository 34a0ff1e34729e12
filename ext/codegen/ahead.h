/* Users' functions that a CPU computes for a block of rows before the sink sees any of them. A loop
 * that does nothing else is vectorised. See kernels/scan/cpu.cl. */
#ifndef SIEVE_CODEGEN_AHEAD_H
#define SIEVE_CODEGEN_AHEAD_H

#include "codegen/emitter.h"

struct calls_ahead {
  const struct node **items;
  int count;
};

/* Writes a function for each call, and lists them in a macro. */
struct calls_ahead ahead_write(struct emitter *emitter, const struct plan *plan,
                               const struct pipeline *pipeline);

#endif
