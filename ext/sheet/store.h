/* A store: the memory of the sheets that one derivation makes, and the two sites where they may lie
 * and be worked on. All that runs inside arena_run() of the store's arena, and fails through it.
 *
 * A store takes at most half of a device's memory, which leaves the rest to blocks. Beyond that the
 * host's site spills to temporary files, and a GPU's fails with DEVICE_FULL and is shunned. */
#ifndef SIEVE_SHEET_STORE_H
#define SIEVE_SHEET_STORE_H

#include "plan/core/context.h"

struct site {
  struct store *store;
  struct queue *queue;
  struct program *program; /* of kernels/sheet/, on a GPU; NULL on the host */
  int64_t range_rows;
  size_t bytes; /* of its arrays */
  struct device_buffer *answers;
};

struct store {
  int references;
  struct arena arena;
  /* For plan/scalar/evaluate.h, while the derivation runs. Only its request and arena are set. That
   * arena has SQLite's statements, and ends with the run, which the store may outlive. */
  struct planner evaluator;
  struct site host, gpu;
  bool shuns_gpu;
  struct held_array {
    struct device_buffer *buffer;
    size_t bytes;
  } * arrays;
  int array_count;
};

#define STORE_DECLINE(store, ...) arena_fail(&(store)->arena, SIEVE_DECLINED, __VA_ARGS__)

/* The new store has one reference. NULL when memory runs out. */
struct store *store_create(struct plan_request request);
struct store *store_retain(struct store *store);
void store_release(void *store); /* takes NULL */

/* Ends all work. What lies on the host can still be read, on any thread. */
void store_close_sites(struct store *store);

/* Fails unless `status` is SQLITE_OK, for lack of memory. */
void store_check_memory(struct store *store, int status);

/* Declines so many bytes of text, which cannot be spilled, if they are too many. */
void store_check_text(struct store *store, double bytes);

struct site *store_host(struct store *store);

/* The chosen GPU's site; but the host's if that is shunned, lacks what the kernels need, or is
 * still building them and the caller `waits` for nothing. */
struct site *store_gpu(struct store *store, bool waits);

/* Whether a GPU has what the kernels of kernels/sheet/ need, and their source. */
bool store_suits(const struct device_traits *gpu);
struct program_parts store_kernels(void);

static inline bool site_is_gpu(const struct site *site) {
  return site->program;
}

/* An array that is not cleared, with room for the padding of column/batch.h. It lasts as long as
 * the store, unless it is freed before. One that is shared is freed once more. */
struct device_buffer *site_array(struct site *site, int64_t count, size_t size);
struct device_buffer *site_share(struct site *site, struct device_buffer *array);
void site_free(struct site *site, struct device_buffer *array); /* both take NULL */

struct device_buffer *site_array_of(struct site *site, const void *items, int64_t count,
                                    size_t size);
void site_read(struct site *site, struct device_buffer *array, size_t offset, void *bytes,
               size_t length);

/* The same items in an array of another site, or of the same. Takes NULL. */
struct device_buffer *site_copy(struct site *to, struct site *from, struct device_buffer *array,
                                int64_t count, size_t size);

#endif
