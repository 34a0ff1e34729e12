/* Buffers for a queue, and moving bytes in and out of them. Where the device shares the host's
 * memory that is a plain copy or none. Elsewhere bytes pass through pinned memory, which the bus
 * moves several times faster, and without making the host wait. */
#include "base/counters.h"
#include "device/allocation.h"
#include "device/queue.h"

enum {
  LEAST_STAGING_BYTES = 64 << 10,
  STAGING_ALIGNMENT = 64,
  READ_PIECE_BYTES = 32 << 20,
  PATIENCE_SECONDS = 2
};

static bool could_fit(const struct queue *queue, enum place place, size_t bytes) {
  const struct device_traits *traits = &queue->traits;
  return bytes <= traits->largest_buffer &&
         bytes <= (place == PLACE_HOST ? traits->pinned_limit : traits->memory_limit);
}

/* The memory that is lacking may be held only by this queue's own unfinished work, or by other
 * threads' queries. Those may be paused between rows for good, so the wait for them is limited. */
static int take(struct queue *queue, enum place place, size_t bytes, bool exact,
                struct device_buffer **buffer, struct error *error) {
  *buffer = NULL;
  int status = queue_check(queue, error);
  for (double give_up_at = 0; status == SQLITE_OK;) {
    status = memory_take(queue->device, place, bytes, exact, buffer, error);
    if (status == DEVICE_FULL && place == PLACE_BUILTIN)
      status = memory_take(queue->device, PLACE_SPILLED, bytes, exact, buffer, error);
    if (status != DEVICE_FULL || queue->traits.builtin)
      break;
    if (queue->busy) {
      status = queue_finish(queue, error);
      continue;
    }
    if (give_up_at == 0)
      give_up_at = clock_seconds() + PATIENCE_SECONDS;
    if (could_fit(queue, place, bytes) && clock_seconds() < give_up_at)
      status = queue_await_memory(queue, error);
  }
  return status;
}

int device_buffer_create(struct queue *queue, size_t bytes, struct device_buffer **buffer,
                         struct error *error) {
  return take(queue, queue->place, bytes, false, buffer, error);
}

int device_buffer_create_host(struct queue *queue, size_t bytes, struct device_buffer **buffer,
                              struct error *error) {
  return take(queue, queue->traits.builtin ? PLACE_SPILLED : PLACE_HOST, bytes, false, buffer,
              error);
}

struct device_buffer *device_buffer_find(struct queue *queue, struct hash key) {
  return memory_find(queue->device, key);
}

/* Pinning is slow, so sizes are powers of two, which the pool can mostly serve. */
static int take_staging(struct queue *queue, size_t bytes, struct device_buffer **staging,
                        struct error *error) {
  size_t capacity = LEAST_STAGING_BYTES;
  while (capacity < bytes)
    capacity *= 2;
  return take(queue, PLACE_STAGING, capacity > queue->traits.largest_buffer ? bytes : capacity,
              false, staging, error);
}

/* The work before it, which may be the last upload, goes on while the host fills pinned memory. */
int device_buffer_scatter(struct queue *queue, struct device_buffer *buffer,
                          const struct stretch_copy *copies, int count, size_t length,
                          struct filler filler, struct error *error) {
  struct device_buffer *staging;
  if (queue->busy)
    queue_submit(queue);
  int status = take_staging(queue, length, &staging, error);
  if (status == SQLITE_OK)
    status = filler.fill(filler.context, staging->memory, error);
  if (status == SQLITE_OK)
    status = queue_finish(queue, error);
  if (status == SQLITE_OK && length > 0)
    status =
        queue_hold(queue, (struct argument[]){{.buffer = buffer}, {.buffer = staging}}, 2, error);
  for (const struct stretch_copy *copy = copies; copy < copies + count && status == SQLITE_OK;
       copy++) {
    cl_int code =
        copy->length == 0
            ? CL_SUCCESS
            : cl.EnqueueWriteBuffer(queue->commands, buffer->handle, CL_FALSE, copy->to,
                                    copy->length, staging->memory + copy->from, 0, NULL, NULL);
    if (code != CL_SUCCESS)
      status = queue_error(error, code, "upload a buffer");
    counter_add(COUNTER_BYTES_UPLOADED, (int64_t)copy->length);
  }
  device_buffer_release(staging);
  return status;
}

static int fill_by_mapping(struct device_buffer *buffer, size_t offset, size_t length,
                           struct filler filler, struct error *error) {
  void *memory;
  int status = allocation_map(buffer, offset, length, &memory, error);
  if (status != SQLITE_OK)
    return status;
  struct error unmapping;
  status = filler.fill(filler.context, memory, error);
  if (allocation_unmap(buffer, memory, &unmapping) == SQLITE_OK || status != SQLITE_OK)
    return status;
  *error = unmapping;
  return error->code;
}

int device_buffer_reserve(struct queue *queue, size_t bytes, struct device_buffer **buffer,
                          struct error *error) {
  return take(queue, queue->place, bytes, true, buffer, error);
}

int device_buffer_fill(struct queue *queue, struct device_buffer *buffer, size_t offset,
                       size_t length, struct filler filler, struct error *error) {
  assert(offset + length <= buffer->capacity);
  if (!buffer->memory && (length == 0 || !allocation_is_mappable(buffer)))
    return device_buffer_scatter(queue, buffer, &(struct stretch_copy){0, offset, length}, 1,
                                 length, filler, error);
  if (queue->busy)
    queue_submit(queue);
  int status = buffer->memory ? filler.fill(filler.context, buffer->memory + offset, error)
                              : fill_by_mapping(buffer, offset, length, filler, error);
  if (status == SQLITE_OK && buffer->place == queue->place)
    counter_add(COUNTER_BYTES_UPLOADED, (int64_t)length);
  return status;
}

int device_buffer_seal(struct queue *queue, int status, struct device_buffer **buffer,
                       struct error *error) {
  if (status == SQLITE_OK && (*buffer)->queued > 0)
    status = queue_finish(queue, error);
  if (status != SQLITE_OK) {
    device_buffer_release(*buffer);
    *buffer = NULL;
  }
  return status;
}

static int load(struct queue *queue, enum place place, size_t bytes, struct filler filler,
                struct device_buffer **buffer, struct error *error) {
  int status = take(queue, place, bytes, true, buffer, error);
  if (status == SQLITE_OK)
    status = device_buffer_fill(queue, *buffer, 0, bytes, filler, error);
  return device_buffer_seal(queue, status, buffer, error);
}

int device_buffer_load(struct queue *queue, size_t bytes,
                       int (*fill)(void *context, void *memory, struct error *error), void *context,
                       struct device_buffer **buffer, struct error *error) {
  return load(queue, queue->place, bytes, (struct filler){fill, context}, buffer, error);
}

int device_buffer_load_host(struct queue *queue, size_t bytes,
                            int (*fill)(void *context, void *memory, struct error *error),
                            void *context, struct device_buffer **buffer, struct error *error) {
  return load(queue, PLACE_HOST, bytes, (struct filler){fill, context}, buffer, error);
}

static int check_range(const struct queue *queue, const struct device_buffer *buffer, size_t offset,
                       size_t length, struct error *error) {
  if (buffer->device != queue->device || offset > buffer->capacity ||
      length > buffer->capacity - offset)
    return error_set(error, SQLITE_INTERNAL, "a transfer lies outside its buffer");
  return queue_check(queue, error);
}

static int copy_aside(struct queue *queue, struct device_buffer *to, struct device_buffer *from,
                      size_t offset, size_t length, struct error *error) {
  if (queue->busy)
    cl.Flush(queue->commands); /* the next wait reports a failure */
  counter_add(COUNTER_BYTES_UPLOADED, (int64_t)length);
  if (to->memory && from->memory) {
    memcpy(to->memory, from->memory + offset, length);
    return SQLITE_OK;
  }
  cl_command_queue transfers = queue->device->transfers;
  cl_int code =
      cl.EnqueueCopyBuffer(transfers, from->handle, to->handle, offset, 0, length, 0, NULL, NULL);
  if (code == CL_SUCCESS)
    code = cl.Finish(transfers);
  return code == CL_SUCCESS ? SQLITE_OK : queue_error(error, code, "copy a buffer");
}

int device_buffer_fetch(struct queue *queue, struct device_buffer *from, size_t offset,
                        size_t length, size_t capacity, struct device_buffer **buffer,
                        struct error *error) {
  *buffer = NULL;
  int status = check_range(queue, from, offset, length, error);
  if (status == SQLITE_OK)
    status = take(queue, queue->place, capacity > length ? capacity : length, true, buffer, error);
  if (status == SQLITE_OK)
    status = copy_aside(queue, *buffer, from, offset, length, error);
  return device_buffer_seal(queue, status, buffer, error);
}

/* Holds `buffer` for a transfer, and finds pinned memory that lasts until the queue settles. */
static int stage(struct queue *queue, struct device_buffer *buffer, size_t length,
                 unsigned char **memory, struct error *error) {
  if (!queue->staging || length > queue->staging->capacity - queue->staged) {
    device_buffer_release(queue->staging);
    queue->staging = NULL;
    queue->staged = 0;
    int status = take_staging(queue, length, &queue->staging, error);
    if (status != SQLITE_OK)
      return status;
  }
  *memory = queue->staging->memory + queue->staged;
  queue->staged += (length + STAGING_ALIGNMENT - 1) / STAGING_ALIGNMENT * STAGING_ALIGNMENT;
  return queue_hold(queue, (struct argument[]){{.buffer = buffer}, {.buffer = queue->staging}}, 2,
                    error);
}

int queue_write(struct queue *queue, struct device_buffer *buffer, size_t offset, const void *bytes,
                size_t length, struct error *error) {
  int status = check_range(queue, buffer, offset, length, error);
  if (status != SQLITE_OK || length == 0)
    return status;
  counter_add(COUNTER_BYTES_UPLOADED, (int64_t)length);
  if (buffer->memory && buffer->queued == 0) {
    memcpy(buffer->memory + offset, bytes, length);
    return SQLITE_OK;
  }
  unsigned char *staged;
  if ((status = stage(queue, buffer, length, &staged, error)) != SQLITE_OK)
    return status;
  memcpy(staged, bytes, length);
  cl_int code = cl.EnqueueWriteBuffer(queue->commands, buffer->handle, CL_FALSE, offset, length,
                                      staged, 0, NULL, NULL);
  return code == CL_SUCCESS ? SQLITE_OK : queue_error(error, code, "write to a buffer");
}

int queue_copy(struct queue *queue, struct device_buffer *to, size_t to_offset,
               struct device_buffer *from, size_t from_offset, size_t length, struct error *error) {
  int status = check_range(queue, to, to_offset, length, error);
  if (status == SQLITE_OK)
    status = check_range(queue, from, from_offset, length, error);
  if (status == SQLITE_OK && queue->traits.builtin) {
    memcpy(to->memory + to_offset, from->memory + from_offset, length);
    return SQLITE_OK;
  }
  if (status == SQLITE_OK && length > 0)
    status = queue_hold(queue, (struct argument[]){{.buffer = to}, {.buffer = from}}, 2, error);
  if (status != SQLITE_OK || length == 0)
    return status;
  if (from->place != to->place)
    counter_add(to->place == PLACE_DEVICE ? COUNTER_BYTES_UPLOADED : COUNTER_BYTES_DOWNLOADED,
                (int64_t)length);
  cl_int code = cl.EnqueueCopyBuffer(queue->commands, from->handle, to->handle, from_offset,
                                     to_offset, length, 0, NULL, NULL);
  return code == CL_SUCCESS ? SQLITE_OK : queue_error(error, code, "copy a buffer");
}

static int read_piece(struct queue *queue, struct device_buffer *buffer, size_t offset, void *bytes,
                      size_t length, struct error *error) {
  unsigned char *staged;
  int status = stage(queue, buffer, length, &staged, error);
  if (status != SQLITE_OK)
    return status;
  cl_event event;
  cl_int code = cl.EnqueueReadBuffer(queue->commands, buffer->handle, CL_FALSE, offset, length,
                                     staged, 0, NULL, &event);
  if (code != CL_SUCCESS)
    return queue_error(error, code, "read a buffer");
  status = queue_wait(queue, event, error);
  cl.ReleaseEvent(event);
  if (status == SQLITE_OK) {
    memcpy(bytes, staged, length);
    queue_settle(queue);
  }
  return status;
}

int queue_read(struct queue *queue, struct device_buffer *buffer, size_t offset, void *bytes,
               size_t length, struct error *error) {
  int status = check_range(queue, buffer, offset, length, error);
  if (status != SQLITE_OK)
    return status;
  counter_add(COUNTER_BYTES_DOWNLOADED, (int64_t)length);
  if (buffer->memory || length == 0) {
    status = queue_finish(queue, error);
    if (status == SQLITE_OK && length > 0)
      memcpy(bytes, buffer->memory + offset, length);
    return status;
  }
  for (size_t done = 0; done < length && status == SQLITE_OK; done += READ_PIECE_BYTES) {
    size_t piece = length - done < READ_PIECE_BYTES ? length - done : READ_PIECE_BYTES;
    status = read_piece(queue, buffer, offset + done, (char *)bytes + done, piece, error);
  }
  return status;
}
