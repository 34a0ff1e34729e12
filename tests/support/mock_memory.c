#include "mock_memory.h"

#include "base/error.h"
#include "base/hash.h"

#include <check.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

struct mock_memory mock_memory;

extern const char __executable_start[], etext[];

static uint64_t hash_path(void) {
  void *frames[128];
  int count = backtrace(frames, COUNT_OF(frames)), own = 0;
  for (int i = 0; i < count; i++)
    if ((char *)frames[i] >= __executable_start && (char *)frames[i] < etext)
      frames[own++] = frames[i];
  return hash_short(frames, (size_t)own * sizeof *frames);
}

static bool fails(void) {
  long failing = mock_memory.failing_call;
  if (failing == 0)
    return false;
  long call = ++mock_memory.calls;
  if (mock_memory.tracing && call < MOCK_PATH_LIMIT)
    mock_memory.paths[call] = hash_path();
  sqlite3 *db = mock_memory.to_interrupt;
  if (db && call == failing)
    sqlite3_interrupt(db);
  if (db)
    return false;
  if (call != failing && !(call > failing && mock_memory.stays_out))
    return false;
  errno = ENOMEM;
  return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters {                                                                  \
    return fails() ? (failure) : __real_##name arguments;                                          \
  }

/* clang-format off */
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *memory, size_t size), (memory, size))
WRAP(void *, reallocarray, NULL, (void *memory, size_t count, size_t size), (memory, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(int, posix_memalign, ENOMEM, (void **memory, size_t alignment, size_t size),
     (memory, alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t length), (text, length))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t from),
     (at, size, access, flags, file, from))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument),
     (thread, attributes, run, argument))
/* clang-format on */

static sqlite3_mem_methods real;

static void *sqlite_malloc(int size) {
  return fails() ? NULL : real.xMalloc(size);
}

static void *sqlite_realloc(void *memory, int size) {
  return fails() ? NULL : real.xRealloc(memory, size);
}

void mock_memory_include_sqlite(void) {
  ck_assert_int_eq(sqlite3_shutdown(), SQLITE_OK);
  ck_assert_int_eq(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real), SQLITE_OK);
  sqlite3_mem_methods mocked = real;
  mocked.xMalloc = sqlite_malloc;
  mocked.xRealloc = sqlite_realloc;
  ck_assert_int_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &mocked), SQLITE_OK);
}
