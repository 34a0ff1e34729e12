/* Writing a batch's column into a buffer, in the form in which the queue's device keeps it. */
#ifndef SIEVE_EXEC_UPLOAD_H
#define SIEVE_EXEC_UPLOAD_H

#include "column/batch.h"
#include "device/device.h"

struct upload {
  struct queue *queue;
  struct source *source;
  const struct batch *batch;
  const struct layout *layout;
};

/* batch_size() and batch_map() for that form. */
MUST_USE int upload_size(const struct upload *upload, size_t *bytes, struct error *error);
MUST_USE int upload_map(const struct upload *upload, struct batch_map *map, struct error *error);

/* The bytes of so many codes, rounded down. */
size_t upload_code_bytes(const struct upload *upload, int64_t rows);

/* Into a buffer from device_buffer_reserve(). */
MUST_USE int upload_into(const struct upload *upload, struct device_buffer *buffer, size_t bytes,
                         struct error *error);

/* Into a new buffer in pinned host memory. */
MUST_USE int upload_to_host(const struct upload *upload, struct device_buffer **buffer,
                            struct error *error);

/* Writes only what lies before, between and after the pieces. That may share a byte with the last
 * row, and so must come first. */
MUST_USE int upload_padding(const struct upload *upload, const struct batch_map *map,
                            struct device_buffer *buffer, struct error *error);

#endif
