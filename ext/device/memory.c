#include "device/memory.h"

#include "base/counters.h"
#include "device/allocation.h"
#include "device/builtin.h"
#include "device/process.h"
#include "device/settings.h"

#include <stdlib.h>

enum {
  GRAIN = 256, /* every capacity is a multiple */
  POOL_COUNT_LIMIT = 256,
  LEAST_POOL_BYTES = 1 << 30, /* that a pool may have; on a large device, a share of its limit */
  POOL_SHARE = 4,
  BUCKET_COUNT = 1 << 14
};

TAILQ_HEAD(idle_list, device_buffer); /* the most recently used comes first */

static struct account {
  size_t bytes; /* of all buffers, and of those being made */
  size_t idle_bytes, pooled_bytes;
  int pooled_count;
  struct idle_list pooled, cached;
} accounts[PLACE_COUNT] = {
#define ACCOUNT(place)                                                                             \
  [place] = {.pooled = TAILQ_HEAD_INITIALIZER(accounts[place].pooled),                             \
             .cached = TAILQ_HEAD_INITIALIZER(accounts[place].cached)}
    ACCOUNT(PLACE_DEVICE), ACCOUNT(PLACE_HOST), ACCOUNT(PLACE_STAGING), ACCOUNT(PLACE_BUILTIN),
    ACCOUNT(PLACE_SPILLED)};

static LIST_HEAD(, device_buffer) buckets[BUCKET_COUNT];

static void set_bytes(enum place place, size_t bytes) {
  accounts[place].bytes = bytes;
  counter_set(COUNTER_DEVICE_BYTES, (int64_t)accounts[PLACE_DEVICE].bytes);
  counter_set(COUNTER_PINNED_BYTES, (int64_t)accounts[PLACE_HOST].bytes);
  counter_set(COUNTER_BUILTIN_BYTES, (int64_t)accounts[PLACE_BUILTIN].bytes);
  if (place == PLACE_DEVICE && (int64_t)bytes > counter_value(COUNTER_DEVICE_BYTES_PEAK))
    counter_set(COUNTER_DEVICE_BYTES_PEAK, (int64_t)bytes);
}

static size_t limit_of(const struct device *device, enum place place) {
  struct device_traits traits = device_traits_now(device);
  if (place == PLACE_STAGING)
    return SIZE_MAX;
  if (place == PLACE_SPILLED)
    return accounts[place].bytes - accounts[place].idle_bytes + LEAST_POOL_BYTES;
  return place == PLACE_HOST ? traits.pinned_limit : traits.memory_limit;
}

static size_t pool_limit(enum place place, size_t limit) {
  if (place == PLACE_SPILLED)
    return 0;
  bool is_large = place != PLACE_STAGING && limit / POOL_SHARE > LEAST_POOL_BYTES;
  return is_large ? limit / POOL_SHARE : LEAST_POOL_BYTES;
}

void memory_retain(struct device_buffer *buffer) {
  struct account *account = &accounts[buffer->place];
  if (buffer->references++ > 0)
    return;
  account->idle_bytes -= buffer->capacity;
  TAILQ_REMOVE(buffer->cached ? &account->cached : &account->pooled, buffer, in_idle);
  if (!buffer->cached) {
    account->pooled_bytes -= buffer->capacity;
    account->pooled_count--;
  }
}

static void destroy_idle(struct device_buffer *buffer) {
  memory_retain(buffer);
  if (buffer->cached) {
    LIST_REMOVE(buffer, in_bucket);
    counter_add(COUNTER_EVICTIONS, 1);
  }
  allocation_free(buffer);
  set_bytes(buffer->place, accounts[buffer->place].bytes - buffer->capacity);
  free(buffer);
}

static void shrink_to(enum place place, size_t bytes) {
  struct account *account = &accounts[place];
  if (process_is_forked() && place < PLACE_BUILTIN)
    return;
  while (account->bytes > bytes && account->idle_bytes > 0)
    destroy_idle(
        TAILQ_LAST(account->pooled_count ? &account->pooled : &account->cached, idle_list));
}

void memory_release(struct device_buffer *buffer) {
  struct account *account = &accounts[buffer->place];
  if ((process_is_forked() && buffer->place < PLACE_BUILTIN) || --buffer->references > 0)
    return;
  assert(buffer->references == 0 && buffer->queued == 0);
  enum place place = buffer->place;
  account->idle_bytes += buffer->capacity;
  size_t limit = limit_of(buffer->device, place);
  TAILQ_INSERT_HEAD(buffer->cached ? &account->cached : &account->pooled, buffer, in_idle);
  if (!buffer->cached) {
    account->pooled_bytes += buffer->capacity;
    account->pooled_count++;
  }
  while (account->pooled_count > POOL_COUNT_LIMIT ||
         account->pooled_bytes > pool_limit(place, limit))
    destroy_idle(TAILQ_LAST(&account->pooled, idle_list));
  shrink_to(place, limit); /* the limit may have been lowered while it was held */
}

struct device_buffer *device_buffer_retain(struct device_buffer *buffer) {
  device_lock();
  memory_retain(buffer);
  device_unlock();
  return buffer;
}

void device_buffer_release(void *buffer) {
  if (!buffer)
    return;
  device_lock();
  memory_release(buffer);
  device_unlock();
}

static struct device_buffer *take_pooled(const struct device *device, enum place place,
                                         size_t least, size_t most) {
  struct device_buffer *best = NULL, *buffer;
  TAILQ_FOREACH(buffer, &accounts[place].pooled, in_idle) {
    if (buffer->device != device || buffer->capacity < least || buffer->capacity > most)
      continue;
    best = buffer;
    most = buffer->capacity - 1;
    if (most < least)
      break;
  }
  if (best)
    memory_retain(best);
  return best;
}

static int reserve(const struct device *device, enum place place, size_t bytes,
                   struct error *error) {
  size_t limit = limit_of(device, place) + (place == PLACE_SPILLED ? bytes : 0);
  size_t held = accounts[place].bytes - accounts[place].idle_bytes;
  if (bytes > limit || held > limit - bytes)
    return error_set(error, DEVICE_FULL,
                     "%zu more bytes do not fit beside the %zu in use; raise %s, which is %zu",
                     bytes, held, place == PLACE_HOST ? "pinned_memory" : "device_memory", limit);
  shrink_to(place, limit - bytes);
  set_bytes(place, accounts[place].bytes + bytes);
  return SQLITE_OK;
}

/* Its bytes are reserved. The driver may take long, so the lock is not held. */
static int create(struct device *device, enum place place, size_t capacity,
                  struct device_buffer **result, struct error *error) {
  struct device_buffer *buffer = malloc(sizeof *buffer);
  if (buffer)
    *buffer = (struct device_buffer){device, place, .capacity = capacity, .references = 1};
  int status = buffer ? allocation_make(buffer, error) : error_no_memory(error);
  if (status == SQLITE_OK) {
    *result = buffer;
    return SQLITE_OK;
  }
  free(buffer);
  device_lock();
  set_bytes(place, accounts[place].bytes - capacity);
  device_unlock();
  if (status == DEVICE_FULL)
    memory_shed();
  return status;
}

int memory_take(struct device *device, enum place place, size_t bytes, bool exact,
                struct device_buffer **buffer, struct error *error) {
  *buffer = NULL;
  if (bytes > device->facts.traits.largest_buffer / GRAIN * GRAIN)
    return error_set(error, DEVICE_FULL, "the device cannot make one buffer of %zu bytes", bytes);
  size_t capacity = bytes ? (bytes + GRAIN - 1) / GRAIN * GRAIN : GRAIN;
  size_t slack = place == PLACE_STAGING ? 3 * capacity : capacity / (exact ? 64 : 4);
  device_lock();
  *buffer = take_pooled(device, place, capacity, capacity + slack);
  int status = *buffer ? SQLITE_OK : reserve(device, place, capacity, error);
  device_unlock();
  if (*buffer || status != SQLITE_OK)
    return status;
  return create(device, place, capacity, buffer, error);
}

static struct device_buffer *look_up(const struct device *device, struct hash key) {
  struct device_buffer *buffer;
  LIST_FOREACH(buffer, &buckets[key.low % BUCKET_COUNT], in_bucket) {
    if (buffer->device == device && hash_equal(buffer->key, key))
      break;
  }
  return buffer;
}

struct device_buffer *memory_find(const struct device *device, struct hash key) {
  device_lock();
  struct device_buffer *buffer = look_up(device, key);
  if (buffer)
    memory_retain(buffer);
  device_unlock();
  return buffer;
}

/* Of two threads that load the same contents, the later one's buffer stays out of the cache. */
void device_buffer_keep(struct device_buffer *buffer, struct hash key) {
  device_lock();
  if (!buffer->cached && !look_up(buffer->device, key)) {
    buffer->cached = true;
    buffer->key = key;
    LIST_INSERT_HEAD(&buckets[key.low % BUCKET_COUNT], buffer, in_bucket);
  }
  device_unlock();
}

static void forget(const struct device *device, struct hash key) {
  struct device_buffer *buffer = look_up(device, key);
  if (!buffer)
    return;
  memory_retain(buffer);
  LIST_REMOVE(buffer, in_bucket);
  buffer->cached = false;
  memory_release(buffer);
}

void device_buffer_forget(struct hash key) {
  device_lock();
  forget(device_chosen(), key);
  forget(builtin_device(), key);
  device_unlock();
}

size_t device_buffer_cached_bytes(bool builtin, struct hash key) {
  device_lock();
  const struct device_buffer *buffer = look_up(builtin ? builtin_device() : device_chosen(), key);
  size_t bytes = buffer ? buffer->capacity : 0;
  device_unlock();
  return bytes;
}

void memory_shed(void) {
  device_lock();
  for (enum place place = 0; place < PLACE_COUNT; place++)
    shrink_to(place, 0);
  device_unlock();
}

void memory_apply_settings(const struct device *chosen, bool keeps_builtin) {
  static int64_t applied_limit;
  for (enum place place = 0; place < PLACE_BUILTIN; place++)
    shrink_to(place, chosen ? limit_of(chosen, place) : 0);
  shrink_to(PLACE_SPILLED, 0);
  shrink_to(PLACE_BUILTIN, keeps_builtin ? limit_of(builtin_device(), PLACE_BUILTIN) : 0);
  if (applied_limit != device_settings()->memory)
    counter_set(COUNTER_DEVICE_BYTES_PEAK, (int64_t)accounts[PLACE_DEVICE].bytes);
  applied_limit = device_settings()->memory;
}
