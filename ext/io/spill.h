/* A growing run of bytes that can be read and changed anywhere: in memory up to a limit, and the
 * rest in a temporary file. Each read or write lies within what one append added. */
#ifndef SIEVE_IO_SPILL_H
#define SIEVE_IO_SPILL_H

#include "base/buffer.h"
#include "base/error.h"

#include <stdio.h>

/* Set `memory_limit` in a zeroed struct. */
struct spill {
  size_t memory_limit;
  struct buffer memory; /* the first bytes */
  FILE *file;           /* the next, or NULL */
  uint64_t file_length;
  struct buffer pending; /* the last, on their way to the file */
};

static inline uint64_t spill_length(const struct spill *spill) {
  return spill->memory.length + spill->file_length + spill->pending.length;
}

MUST_USE int spill_append(struct spill *spill, const void *bytes, size_t length,
                          struct error *error);
MUST_USE int spill_read(struct spill *spill, uint64_t offset, void *bytes, size_t length,
                        struct error *error);
MUST_USE int spill_write(struct spill *spill, uint64_t offset, const void *bytes, size_t length,
                         struct error *error);
void spill_free(struct spill *spill);

#endif
