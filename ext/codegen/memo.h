/* Generated kernels, remembered without their text, for plans that are made again. A pipeline's
 * fingerprint covers all that the generator can reach from it. */
#ifndef SIEVE_CODEGEN_MEMO_H
#define SIEVE_CODEGEN_MEMO_H

#include "codegen/kernel.h"

struct fingerprint {
  struct hash key;
  const struct node **nodes; /* by number: those that it covers */
};

struct fingerprint memo_fingerprint(struct arena *arena, const struct plan *plan,
                                    const struct pipeline *pipeline,
                                    const struct device_traits *device);

void memo_keep(struct fingerprint fingerprint, const struct kernel *kernel);

/* The kernel has the key of its source, but no text: it serves only while its program is held. */
bool memo_recall(struct arena *arena, const struct plan *plan, struct fingerprint fingerprint,
                 struct kernel *kernel);

#endif
