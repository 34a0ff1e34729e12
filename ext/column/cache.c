#include "column/cache.h"

#include "base/counters.h"
#include "base/system.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
  BUCKET_COUNT = 1 << 14,
  MEMORY_SHARE = 16, /* the default limit is one in so many bytes of the host's */
  LEAST_DEFAULT_LIMIT = 256 << 20
};

static struct {
  pthread_mutex_t mutex;
  int64_t limit, idle_bytes;
  struct cache_item *oldest, *newest; /* of the listed items that nobody holds */
  struct cache_item *buckets[BUCKET_COUNT];
} cache;

static void lock(void) {
  pthread_mutex_lock(&cache.mutex);
}

static void unlock(void) {
  pthread_mutex_unlock(&cache.mutex);
}

__attribute__((constructor)) static void start(void) {
  pthread_mutex_init(&cache.mutex, NULL);
  int64_t share = (int64_t)(system_memory_bytes() / MEMORY_SHARE);
  cache.limit = share > LEAST_DEFAULT_LIMIT ? share : LEAST_DEFAULT_LIMIT;
  pthread_atfork(lock, unlock, unlock);
}

struct hash cache_key(struct hash content, const char *kind, int64_t number) {
  uint64_t words[] = {content.low, content.high, hash_short(kind, strlen(kind)), (uint64_t)number};
  return hash_bytes(words, sizeof words);
}

/* The link that points to the item with this key, or to NULL. */
static struct cache_item **find_link(struct hash key) {
  struct cache_item **link = &cache.buckets[key.low % BUCKET_COUNT];
  while (*link && !hash_equal((*link)->key, key))
    link = &(*link)->next;
  return link;
}

static void count_idle(int64_t bytes) {
  cache.idle_bytes += bytes;
  counter_set(COUNTER_HOST_CACHE_BYTES, cache.idle_bytes);
}

static void enter_idle(struct cache_item *item) {
  item->older = cache.newest;
  item->newer = NULL;
  *(cache.newest ? &cache.newest->newer : &cache.oldest) = item;
  cache.newest = item;
  count_idle((int64_t)item->bytes);
}

static void leave_idle(struct cache_item *item) {
  *(item->older ? &item->older->newer : &cache.oldest) = item->newer;
  *(item->newer ? &item->newer->older : &cache.newest) = item->older;
  count_idle(-(int64_t)item->bytes);
}

/* Adds the item to `doomed` unless somebody holds it. */
static void unlist(struct cache_item *item, struct cache_item **doomed) {
  *find_link(item->key) = item->next;
  item->listed = false;
  if (item->references > 0)
    return;
  leave_idle(item);
  item->next = *doomed;
  *doomed = item;
}

/* Items are destroyed outside the lock, because one may hold others. */
static void trim_and_unlock(struct cache_item *doomed) {
  while (cache.oldest && cache.idle_bytes > cache.limit)
    unlist(cache.oldest, &doomed);
  unlock();
  while (doomed) {
    struct cache_item *item = doomed;
    doomed = item->next;
    item->destroy(item);
  }
}

void *cache_find(struct hash key) {
  lock();
  struct cache_item *item = *find_link(key);
  if (item && item->references++ == 0)
    leave_idle(item);
  unlock();
  return item;
}

void *cache_retain(void *item) {
  lock();
  ((struct cache_item *)item)->references++;
  unlock();
  return item;
}

void cache_keep_private(struct cache_item *item) {
  assert(item->destroy);
  item->references = 1;
  item->listed = false;
  item->next = NULL;
}

void cache_keep(struct cache_item *item) {
  cache_keep_private(item);
  lock();
  struct cache_item *doomed = NULL, *former = *find_link(item->key);
  if (former)
    unlist(former, &doomed);
  *find_link(item->key) = item;
  item->listed = true;
  trim_and_unlock(doomed);
}

void cache_release(void *pointer) {
  struct cache_item *item = pointer;
  if (!item)
    return;
  lock();
  assert(item->references > 0);
  bool last = --item->references == 0;
  if (last && item->listed)
    enter_idle(item);
  else if (last)
    item->next = NULL;
  trim_and_unlock(last && !item->listed ? item : NULL);
}

struct note {
  struct cache_item item;
  unsigned char bytes[];
};

static void note_destroy(struct cache_item *item) {
  free(item);
}

void cache_write_note(struct hash key, const void *bytes, size_t length) {
  struct note *note = malloc(sizeof *note + length);
  if (!note)
    return;
  note->item =
      (struct cache_item){.key = key, .bytes = sizeof *note + length, .destroy = note_destroy};
  memcpy(note->bytes, bytes, length);
  cache_keep(&note->item);
  cache_release(note);
}

bool cache_read_note(struct hash key, void *bytes, size_t length) {
  struct note *note = cache_find(key);
  if (!note)
    return false;
  memcpy(bytes, note->bytes, length);
  cache_release(note);
  return true;
}

int64_t cache_limit(int64_t bytes) {
  lock();
  int64_t limit = cache.limit = bytes < 0 ? cache.limit : bytes;
  trim_and_unlock(NULL);
  return limit;
}
