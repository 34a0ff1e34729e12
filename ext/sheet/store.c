#include "sheet/store.h"

#include "base/pages.h"
#include "base/parallel.h"
#include "base/system.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
  MEMORY_SHARE = 4
};

/* It lies before its array. */
struct allocation {
  _Alignas(64) struct allocation *next;
  struct allocation *previous;
  size_t bytes;
};

static _Atomic size_t bytes_in_use;

struct store *store_create(struct plan_request request) {
  struct store *store = calloc(1, sizeof *store);
  if (!store)
    return NULL;
  store->references = 1;
  store->evaluator.request = request;
  store->evaluator.arena = request.arena;
  return store;
}

struct store *store_retain(struct store *store) {
  store->references++;
  return store;
}

void store_release(void *pointer) {
  struct store *store = pointer;
  if (!store || --store->references > 0)
    return;
  arena_clear(&store->arena);
  while (store->allocations)
    store_free(store, store->allocations + 1);
  free(store);
}

void store_check_memory(struct store *store, int status) {
  if (status != SQLITE_OK)
    arena_check(&store->arena, error_no_memory(store->arena.error));
}

void *store_array(struct store *store, int64_t count, size_t size) {
  size_t bytes = sizeof(struct allocation) + (size_t)count * size;
  bool fits =
      atomic_fetch_add(&bytes_in_use, bytes) + bytes <= system_memory_bytes() / MEMORY_SHARE;
  struct allocation *allocation = fits ? pages_allocate(bytes) : NULL;
  if (!allocation) {
    bytes_in_use -= bytes;
    STORE_DECLINE(store, "its rows between two steps take too much memory");
  }
  *allocation = (struct allocation){store->allocations, NULL, bytes};
  if (store->allocations)
    store->allocations->previous = allocation;
  store->allocations = allocation;
  return allocation + 1;
}

void store_free(struct store *store, const void *array) {
  if (!array)
    return;
  struct allocation *allocation = (struct allocation *)array - 1;
  if (allocation == store->allocations)
    store->allocations = allocation->next;
  else
    allocation->previous->next = allocation->next;
  if (allocation->next)
    allocation->next->previous = allocation->previous;
  bytes_in_use -= allocation->bytes;
  pages_free(allocation, allocation->bytes);
}

struct sharing {
  struct connection *connection;
  int64_t rows;
  bool (*work)(void *context, struct range range);
  void *context;
  _Atomic bool failed;
};

static int work_on_range(void *context, int64_t index, int worker, struct error *error) {
  struct sharing *sharing = context;
  if (worker == 0 && index > 0 && connection_interrupted(sharing->connection))
    return error_set(error, SQLITE_INTERRUPT, "interrupted");
  int64_t first = index * RANGE_ROWS, left = sharing->rows - first;
  struct range range = {first, first + (left < RANGE_ROWS ? left : RANGE_ROWS)};
  if (!sharing->work(sharing->context, range))
    sharing->failed = true;
  return SQLITE_OK;
}

bool store_share(struct store *store, int64_t rows, bool (*work)(void *context, struct range range),
                 void *context) {
  struct sharing sharing = {store->evaluator.request.connection, rows, work, context, false};
  arena_check(&store->arena,
              parallel_for(range_count(rows), work_on_range, &sharing, store->arena.error));
  return !sharing.failed;
}
