#include "sheet/store.h"

#include "base/system.h"
#include "column/batch.h"
#include "device/builtin.h"
#include "kernels.h"

#include <stdlib.h>

enum {
  TEXT_SHARE = 4, /* of the machine's memory */
  HOST_RANGE_ROWS = 16384,
  GPU_RANGE_ROWS = 16,        /* few, so that neighbouring work-items read the same lines */
  LEAST_GROUP_SIZE = 256,     /* of kernels/sheet/radix.cl */
  LARGE_ARRAY_BYTES = 8 << 20 /* worth waiting until those that were freed can be used again */
};

struct store *store_create(struct plan_request request) {
  struct store *store = calloc(1, sizeof *store);
  if (!store)
    return NULL;
  store->references = 1;
  store->evaluator.request = request;
  store->evaluator.arena = request.arena;
  store->host = (struct site){store, .range_rows = HOST_RANGE_ROWS};
  store->gpu = (struct site){store, .range_rows = GPU_RANGE_ROWS};
  return store;
}

struct store *store_retain(struct store *store) {
  store->references++;
  return store;
}

void store_close_sites(struct store *store) {
  queue_close(store->host.queue);
  queue_close(store->gpu.queue);
  program_release(store->gpu.program);
  store->host.queue = store->gpu.queue = NULL;
  store->gpu.program = NULL;
}

void store_release(void *pointer) {
  struct store *store = pointer;
  if (!store || --store->references > 0)
    return;
  store_close_sites(store);
  for (int i = 0; i < store->array_count; i++)
    device_buffer_release(store->arrays[i].buffer);
  arena_clear(&store->arena);
  free(store);
}

void store_check_memory(struct store *store, int status) {
  if (status != SQLITE_OK)
    arena_check(&store->arena, error_no_memory(store->arena.error));
}

static struct interrupt interrupt_of(const struct store *store) {
  return connection_interrupt(store->evaluator.request.connection);
}

struct site *store_host(struct store *store) {
  if (!store->host.queue)
    arena_check(&store->arena,
                queue_open_builtin(interrupt_of(store), &store->host.queue, store->arena.error));
  return &store->host;
}

void store_check_text(struct store *store, double bytes) {
  if (bytes > (double)system_memory_bytes() / TEXT_SHARE)
    STORE_DECLINE(store, "the text between two steps would take too much memory");
}

bool store_suits(const struct device_traits *gpu) {
  return gpu->fp64 && gpu->atomics64 && gpu->group_size >= LEAST_GROUP_SIZE;
}

struct program_parts store_kernels(void) {
  static const char *const parts[] = {
      kernel_lib_values,       kernel_lib_statistics,  kernel_sheet_step,  kernel_sheet_words,
      kernel_sheet_numbers,    kernel_sheet_selection, kernel_sheet_order, kernel_sheet_radix,
      kernel_sheet_sets,       kernel_sheet_quantile,  kernel_sheet_frame, kernel_sheet_window,
      kernel_sheet_window_sums};
  struct program_parts source = {parts, COUNT_OF(parts), {0}};
  for (int i = 0; i < source.count; i++)
    source.key = hash_extend(source.key, parts[i], KERNEL_STAMP_BYTES);
  return source;
}

static int open_gpu(struct store *store, bool waits, struct error *error) {
  struct site *gpu = &store->gpu;
  int status = gpu->queue ? SQLITE_OK : queue_open(interrupt_of(store), &gpu->queue, error);
  if (status != SQLITE_OK)
    return status;
  if (!store_suits(queue_traits(gpu->queue)))
    return SIEVE_DECLINED;
  struct program *program;
  struct program_parts source = store_kernels();
  status = program_open_parts(gpu->queue, &source, &program, error);
  if (status == SQLITE_OK && waits)
    status = queue_await_program(gpu->queue, program, error);
  if (status == SQLITE_OK && program_state(program) == PROGRAM_BUILT)
    gpu->program = program;
  else
    program_release(program);
  return status;
}

struct site *store_gpu(struct store *store, bool waits) {
  if (!store->shuns_gpu && !store->gpu.program) {
    int status = open_gpu(store, waits, store->arena.error);
    arena_check(&store->arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
  }
  return !store->shuns_gpu && store->gpu.program ? &store->gpu : store_host(store);
}

/* Made first, so that no buffer is lost if that fails. */
static struct held_array *free_entry(struct store *store) {
  for (int i = 0; i < store->array_count; i++)
    if (!store->arrays[i].buffer)
      return &store->arrays[i];
  ARENA_PUSH(&store->arena, store->arrays, store->array_count, (struct held_array){0});
  return &store->arrays[store->array_count - 1];
}

static int create_on_gpu(struct site *site, size_t bytes, bool fits, struct device_buffer **buffer,
                         struct error *error) {
  int status = !fits ? error_set(error, DEVICE_FULL, "its rows do not fit the device")
               : bytes >= LARGE_ARRAY_BYTES ? queue_finish(site->queue, error)
                                            : SQLITE_OK;
  if (status == SQLITE_OK)
    status = device_buffer_create(site->queue, bytes, buffer, error);
  site->store->shuns_gpu |= status == DEVICE_FULL;
  return status;
}

struct device_buffer *site_array(struct site *site, int64_t count, size_t size) {
  struct arena *arena = &site->store->arena;
  struct held_array *entry = free_entry(site->store);
  size_t bytes = (size_t)(count + BATCH_PADDING) * size;
  bool fits = site->bytes + bytes <= queue_traits(site->queue)->memory_limit / 2;
  arena_check(arena, site_is_gpu(site)
                         ? create_on_gpu(site, bytes, fits, &entry->buffer, arena->error)
                         : (fits ? device_buffer_create : device_buffer_create_host)(
                               site->queue, bytes, &entry->buffer, arena->error));
  site->bytes += entry->bytes = bytes;
  return entry->buffer;
}

struct device_buffer *site_share(struct site *site, struct device_buffer *array) {
  if (array) {
    struct held_array *entry = free_entry(site->store);
    *entry = (struct held_array){device_buffer_retain(array), 0};
  }
  return array;
}

/* The entry that has the bytes goes last. */
void site_free(struct site *site, struct device_buffer *array) {
  struct held_array *arrays = site->store->arrays, *found = NULL;
  for (int i = 0; array && i < site->store->array_count; i++)
    if (arrays[i].buffer == array && (!found || found->bytes > 0))
      found = &arrays[i];
  if (!found)
    return;
  site->bytes -= found->bytes;
  found->buffer = NULL;
  device_buffer_release(array);
}

struct device_buffer *site_array_of(struct site *site, const void *items, int64_t count,
                                    size_t size) {
  struct arena *arena = &site->store->arena;
  struct device_buffer *array = site_array(site, count, size);
  arena_check(arena, queue_write(site->queue, array, 0, items, (size_t)count * size, arena->error));
  return array;
}

void site_read(struct site *site, struct device_buffer *array, size_t offset, void *bytes,
               size_t length) {
  struct arena *arena = &site->store->arena;
  arena_check(arena, queue_read(site->queue, array, offset, bytes, length, arena->error));
}

struct device_buffer *site_copy(struct site *to, struct site *from, struct device_buffer *array,
                                int64_t count, size_t size) {
  if (!array || to == from)
    return site_share(to, array);
  if (site_is_gpu(to))
    return site_array_of(to, device_buffer_address(array), count, size);
  struct device_buffer *copy = site_array(to, count, size);
  site_read(from, array, 0, device_buffer_address(copy), (size_t)count * size);
  return copy;
}
