/* A batch's columns on the device: found in the cache, or decoded and uploaded. The caller releases
 * the buffers. */
#ifndef SIEVE_EXEC_RESIDENT_H
#define SIEVE_EXEC_RESIDENT_H

#include "column/batch.h"
#include "device/device.h"

/* If the batch is on the device in an earlier layout, because a write has since added a value to
 * the dictionary or widened the range, a kernel recodes it there and it is not uploaded again. */
MUST_USE int resident_column(struct queue *queue, struct source *source, const struct batch *batch,
                             const struct layout *layout, struct device_buffer **buffer,
                             struct error *error);

/* The same in pinned host memory, from which resident_column() copies it if it is there. */
MUST_USE int resident_in_host(struct queue *queue, struct source *source, const struct batch *batch,
                              const struct layout *layout, struct device_buffer **buffer,
                              struct error *error);

/* The key under which resident_column() caches it. */
struct hash resident_key(const struct batch *batch, const struct layout *layout);

/* The bitmap of dead rows. */
MUST_USE int resident_dead(struct queue *queue, struct source *source, const struct batch *batch,
                           struct device_buffer **buffer, struct error *error);

/* What column/key_rows.h describes. The batch has all the rows. */
MUST_USE int resident_key_rows(struct queue *queue, struct source *source,
                               const struct batch *batch, const struct layout *layout,
                               struct device_buffer **buffer, struct error *error);

/* Gives up the old source's batches of which the new one has no part at the same row. The others
 * may yet spare an upload. */
void resident_forget_replaced(const struct source *old, struct source *new);

/* How much of a column is cached now, in any layout that the source has opened. */
struct amounts {
  struct amount {
    int64_t rows, bytes;
  } device, leading, further, host; /* all but the last are on the device */
};

/* On the built-in device, or else the chosen one. Reads nothing, and never opens the device. */
struct amounts resident_amounts(const struct source *source, int column, bool builtin);

#endif
