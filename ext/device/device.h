/* The OpenCL device, its memory and its programs. They belong to the process, are safe to use from
 * any thread, and hold no pointer of SQLite's.
 *
 * Whatever SQLite could still answer is SIEVE_DECLINED: no device, a failed OpenCL call or build.
 * A lack of device memory is DEVICE_FULL, so that the caller may try with less. Where other threads
 * hold that memory, it is first waited for. */
#ifndef SIEVE_DEVICE_DEVICE_H
#define SIEVE_DEVICE_DEVICE_H

#include "base/error.h"
#include "base/hash.h"

#define DEVICE_FULL (-2)

struct device_traits {
  const char *name;
  bool builtin;     /* see device/builtin.h */
  bool is_gpu;      /* which loop shape suits it */
  bool host_memory; /* its buffers are ordinary memory of the host's */
  bool fp64;
  bool atomics64; /* cl_khr_int64_base_atomics */
  int compute_units;
  int largest_group; /* the most work-items in a work-group */
  int group_size;    /* the same, or less once a kernel has allowed less; see queue_launch() */
  size_t local_bytes, argument_bytes, largest_buffer;
  size_t memory_limit; /* device_memory, when the queue was opened */
  size_t pinned_limit; /* pinned_memory, likewise */
};

struct queue;         /* one thread's in-order stream of work */
struct device_buffer; /* device memory, reference-counted */
struct program;       /* compiled source, reference-counted */

/* The traits of the chosen device if it is open. Never opens it. */
bool device_is_open(struct device_traits *traits);

/* False if it is already known that there is no device, with the reason. Never opens it. */
bool device_may_exist(struct error *reason);

/* False if the chosen device is no GPU, or the machine shows none. Never opens it. */
bool device_may_be_gpu(void);

/* Begins to open the device on another thread, so that the caller can read columns meanwhile. */
void device_open_soon(void);

/* Call it after a change to the settings: frees what they no longer allow. */
void device_apply_settings(void);

/* On the main thread, makes its exit() wait for a compiler before anything else; see exit.c. */
void device_guard_exit(void);

/* Opens the device at first need. Queues are pooled, so this is cheap. */
MUST_USE int queue_open(struct interrupt interrupt, struct queue **queue, struct error *error);

/* The same on a CPU device, whichever device is chosen. Buffers and programs belong to one device.
 * Where this is not the chosen one, its buffers count against pinned_memory. */
MUST_USE int queue_open_cpu(struct interrupt interrupt, struct queue **queue, struct error *error);

/* A second queue like this one, whose transfers do not wait for its kernels. */
MUST_USE int queue_open_beside(const struct queue *first, struct queue **queue,
                               struct error *error);

const struct device_traits *queue_traits(const struct queue *queue);

/* Work still under way keeps its buffers until it ends. */
void queue_close(void *queue);

/* Finds the program in memory or on disk, or starts to compile it on another thread, so that
 * several compile while columns upload. The first launch waits for it. For a queue of the built-in
 * device, the program is that of the chosen one, which must be open and share the host's memory. */
MUST_USE int program_open(struct queue *queue, const char *source, struct program **program,
                          struct error *error);
void program_release(void *program);

enum program_state {
  PROGRAM_BUILDING,
  PROGRAM_BUILT,
  PROGRAM_FAILED
};

enum program_state program_state(const struct program *program);

/* Waits until it is built. */
MUST_USE int queue_await_program(struct queue *queue, struct program *program, struct error *error);

/* A source that is put together only if it has to be compiled. */
struct program_parts {
  const char *const *texts;
  int count;
  struct hash key; /* stands for the whole text; that of program_open() is its hash_bytes() */
};

MUST_USE int program_open_parts(struct queue *queue, const struct program_parts *source,
                                struct program **program, struct error *error);

/* Declines if the program with this key is not in memory, and the driver cannot build one now. */
MUST_USE int program_check(struct queue *queue, struct hash key, struct error *error);

/* Whether the chosen device has built the program with this key. Never opens the device. */
bool program_is_built(struct hash key);

/* The same, with a reference to it; or NULL. */
struct program *program_hold_built(struct hash key);

/* Uninitialised memory. Released buffers are pooled, and cached ones that nobody holds are evicted
 * as needed, coldest first: device_memory is never exceeded. A buffer may be released while work
 * that uses it is queued. What does not fit the built-in device goes to a temporary file. */
MUST_USE int device_buffer_create(struct queue *queue, size_t bytes, struct device_buffer **buffer,
                                  struct error *error);
struct device_buffer *device_buffer_retain(struct device_buffer *buffer);
void device_buffer_release(void *buffer);

/* A new buffer that `fill` writes, in place if the device shares the host's memory and else through
 * pinned memory. No lock is held during `fill`. Any queue may use the buffer on return. */
MUST_USE int device_buffer_load(struct queue *queue, size_t bytes,
                                int (*fill)(void *context, void *memory, struct error *error),
                                void *context, struct device_buffer **buffer, struct error *error);

/* The same in steps, so that one slice travels while the next is written. The last step takes the
 * status of the others, and after a failure releases the buffer. */
struct filler {
  int (*fill)(void *context, void *memory, struct error *error);
  void *context;
};

MUST_USE int device_buffer_reserve(struct queue *queue, size_t bytes, struct device_buffer **buffer,
                                   struct error *error);
MUST_USE int device_buffer_fill(struct queue *queue, struct device_buffer *buffer, size_t offset,
                                size_t length, struct filler filler, struct error *error);
/* In place of device_buffer_fill(): the filler writes `length` bytes aside, and some are copied. */
struct stretch_copy {
  size_t from, to, length;
};

MUST_USE int device_buffer_scatter(struct queue *queue, struct device_buffer *buffer,
                                   const struct stretch_copy *copies, int count, size_t length,
                                   struct filler filler, struct error *error);
MUST_USE int device_buffer_seal(struct queue *queue, int status, struct device_buffer **buffer,
                                struct error *error);

/* device_buffer_load() in the host's memory, where kernels read it in place, slowly, and
 * queue_copy() reads it at the speed of the bus. It counts against pinned_memory and not
 * device_memory. */
MUST_USE int device_buffer_load_host(struct queue *queue, size_t bytes,
                                     int (*fill)(void *context, void *memory, struct error *error),
                                     void *context, struct device_buffer **buffer,
                                     struct error *error);

/* For the built-in device, that is always such a file. */
MUST_USE int device_buffer_create_host(struct queue *queue, size_t bytes,
                                       struct device_buffer **buffer, struct error *error);

/* A new buffer on the device, of `capacity` bytes, that starts with a copy of part of one in the
 * host's memory. It waits for the copy, while the queue's kernels go on. */
MUST_USE int device_buffer_fetch(struct queue *queue, struct device_buffer *from, size_t offset,
                                 size_t length, size_t capacity, struct device_buffer **buffer,
                                 struct error *error);

/* The cache of read-only buffers. Finding one adds a reference; NULL if it is not there. */
struct device_buffer *device_buffer_find(struct queue *queue, struct hash key);
void device_buffer_keep(struct device_buffer *buffer, struct hash key);

/* Takes a buffer that is outdated out of the caches of both those devices. Never opens the device.
 */
void device_buffer_forget(struct hash key);

/* The size of a buffer that the built-in or else the chosen device has cached, or 0. Never opens
 * the device. */
size_t device_buffer_cached_bytes(bool builtin, struct hash key);

/* A buffer, or else 8 bytes: a long, a ulong or a double. */
struct argument {
  struct device_buffer *buffer;
  uint64_t bits;
};

#define MOST_CPU_ITEMS 1024

struct grid {
  size_t groups, group_size;
  /* A GPU runs it in microseconds. To time it there would cost more than all the rest, so it counts
   * with the time that the host takes to queue it. */
  bool brief;
};

#define ONE_ITEM ((struct grid){1, 1, false})

static inline size_t grid_items(struct grid grid) {
  return grid.groups * grid.group_size;
}

/* What a kernel that strides over its work could use, in work-items. */
struct workload {
  double gpu_items, cpu_items; /* a CPU's are few and long, each a work-group of its own */
  int gpu_group_size;
  double most_items; /* unless it is 0 */
};

/* As much of that as keeps the device busy, and at least one work-group. */
struct grid grid_for(const struct device_traits *device, struct workload work);

/* These three return at once; queue_write() has by then copied the bytes. A kernel may allow
 * smaller work-groups than its device does. Its launch then declines, and later queues have its
 * limit. */
MUST_USE int queue_write(struct queue *queue, struct device_buffer *buffer, size_t offset,
                         const void *bytes, size_t length, struct error *error);
MUST_USE int queue_copy(struct queue *queue, struct device_buffer *to, size_t to_offset,
                        struct device_buffer *from, size_t from_offset, size_t length,
                        struct error *error);
MUST_USE int queue_launch(struct queue *queue, struct program *program, const char *kernel,
                          const struct argument *arguments, int argument_count, struct grid grid,
                          struct error *error);

/* A driver may hold queued work back until a wait. After this it runs while the host goes on. */
void queue_submit(struct queue *queue);

/* These two wait for all earlier work. */
MUST_USE int queue_read(struct queue *queue, struct device_buffer *buffer, size_t offset,
                        void *bytes, size_t length, struct error *error);
MUST_USE int queue_finish(struct queue *queue, struct error *error);

/* Launches are numbered from 0 since queue_open(). The time on the device of launches [first, end),
 * which have finished. */
int queue_launch_count(const struct queue *queue);
double queue_launch_seconds(struct queue *queue, int first, int end);

#endif
