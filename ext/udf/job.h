/* A job: a user's program on a device, outside any compiled query, with the rows of a feed or of a
 * scan. It runs on the chosen device, or on a CPU device if that one lacks fp64 or memory. */
#ifndef SIEVE_UDF_JOB_H
#define SIEVE_UDF_JOB_H

#include "device/device.h"
#include "udf/definition.h"

struct job {
  struct connection *connection;
  const struct definition *definition;
  struct arena arena;
  struct queue *queue;
  const struct device_traits *device;
  struct program *program, *helpers;
  const char *moved;          /* why it is not on the chosen device, or NULL */
  struct argument *arguments; /* of the next launch */
  int argument_count;
};

/* Calls `work` inside the job's arena, and perhaps once more from the start on another device. So
 * `work` must leave nothing behind until its last call on the device has succeeded. */
MUST_USE int job_run(struct connection *connection, const struct definition *definition,
                     void (*work)(struct job *job, void *context), void *context,
                     struct error *error);

/* Rows in the form that udf/glue.h describes. A zeroed struct has none. */
struct feed {
  struct buffer words, bytes;
  int64_t rows;
};

/* Adds a row of the definition's arguments, unless one is NULL. Numbers convert as in CAST. */
MUST_USE int feed_add(struct feed *feed, const struct definition *definition,
                      sqlite3_value **arguments, struct error *error);
bool feed_is_full(const struct feed *feed);
void feed_free(void *feed);

/* The rest is for `work`. */

/* A place for one buffer at a time, which the job releases. */
struct device_buffer **job_slot(struct job *job);

/* Puts a new buffer of `size` bytes in the slot, and fills it from `content` unless that is NULL.
 */
struct device_buffer *job_buffer(struct job *job, struct device_buffer **slot, const void *content,
                                 size_t size);
struct device_buffer *job_upload(struct job *job, struct device_buffer **slot,
                                 const struct buffer *content);

/* The same with zeros, which the device writes. No launch may be half put together. */
struct device_buffer *job_zeros(struct job *job, struct device_buffer **slot, size_t size);

/* Queues a copy into the start of a buffer. */
void job_copy(struct job *job, struct device_buffer *to, struct device_buffer *from, size_t offset,
              size_t length);

/* A global as an array of this type, which stays on the device until it is replaced. */
struct device_buffer *job_global(struct job *job, const char *name, const struct number_type *type);

/* These add arguments for the next launch: a buffer, a long, or all that GLOBALS declares. */
void job_pass(struct job *job, struct device_buffer *buffer);
void job_pass_number(struct job *job, int64_t number);
void job_pass_globals(struct job *job);
void job_launch(struct job *job, const char *kernel, struct grid grid);

/* For a kernel that strides over `count` things. */
struct grid job_grid(const struct job *job, int64_t count);

/* Launches one of kernels/udf/arrays.cl. */
void job_launch_helper(struct job *job, const char *kernel, int64_t count);

void job_read(struct job *job, struct device_buffer *buffer, size_t offset, void *bytes,
              size_t length);

/* A buffer on the host that the job frees, and the check for its failure. */
struct buffer *job_host_buffer(struct job *job);
void job_check_memory(struct job *job, bool failed);

/* Waits for the launches from number `first` on, and returns their time. */
double job_seconds(struct job *job, int first);

/* Add a step to the profile: one that ran in another place, and one that ran on the device. */
void job_report_at(struct job *job, const char *place, const char *operation, const char *detail,
                   double seconds, int64_t rows);
void job_report(struct job *job, const char *operation, const char *detail, double seconds,
                int64_t rows);

#endif
