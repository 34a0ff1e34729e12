#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
  PAGE_BYTES = 32 * 1024,
  FIRST_CAPACITY = 4
};

struct arena_page {
  struct arena_page *next;
  size_t used, size;
  alignas(max_align_t) unsigned char bytes[];
};

struct arena_cleanup {
  struct arena_cleanup *next;
  void (*release)(void *);
  void *resource;
};

int arena_run(struct arena *arena, void (*work)(void *), void *context, struct error *error) {
  jmp_buf escape;
  jmp_buf *outer_escape = arena->escape;
  struct error *outer_error = arena->error;
  volatile int status = SQLITE_OK;
  arena->escape = &escape;
  arena->error = error;
  if (setjmp(escape) == 0)
    work(context);
  else
    status = error->code;
  arena->escape = outer_escape;
  arena->error = outer_error;
  return status;
}

struct pairing {
  struct arena *arena, *second;
  void (*work)(void *);
  void *context;
};

static void run_paired(void *context) {
  const struct pairing *pairing = context;
  pairing->second->escape = pairing->arena->escape;
  pairing->second->error = pairing->arena->error;
  pairing->work(pairing->context);
}

int arena_run_both(struct arena *arena, struct arena *second, void (*work)(void *), void *context,
                   struct error *error) {
  struct arena before = *second;
  int status = arena_run(arena, run_paired, &(struct pairing){arena, second, work, context}, error);
  second->escape = before.escape;
  second->error = before.error;
  return status;
}

void arena_clear(struct arena *arena) {
  assert(!arena->escape);
  for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
    cleanup->release(cleanup->resource);
  arena->cleanups = NULL;
  while (arena->pages) {
    struct arena_page *page = arena->pages;
    arena->pages = page->next;
    free(page);
  }
}

void arena_fail(struct arena *arena, int code, const char *format, ...) {
  assert(arena->escape && code != SQLITE_OK);
  va_list arguments;
  va_start(arguments, format);
  error_set_list(arena->error, code, format, arguments);
  va_end(arguments);
  longjmp(*arena->escape, 1);
}

void arena_check(struct arena *arena, int status) {
  if (status == SQLITE_OK)
    return;
  arena->error->code = status;
  longjmp(*arena->escape, 1);
}

static _Noreturn void fail_no_memory(struct arena *arena) {
  error_no_memory(arena->error);
  longjmp(*arena->escape, 1);
}

static void *try_allocate(struct arena *arena, size_t bytes) {
  bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  struct arena_page *page = arena->pages;
  if (!page || page->size - page->used < bytes) {
    size_t size = bytes > PAGE_BYTES ? bytes : PAGE_BYTES;
    page = malloc(sizeof *page + size);
    if (!page)
      return NULL;
    *page = (struct arena_page){.next = arena->pages, .size = size};
    arena->pages = page;
  }
  void *memory = page->bytes + page->used;
  page->used += bytes;
  return memset(memory, 0, bytes);
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
  assert(arena->escape);
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
    fail_no_memory(arena);
  void *memory = try_allocate(arena, bytes);
  if (!memory)
    fail_no_memory(arena);
  return memory;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size) {
  if (count == 0)
    return arena_array(arena, FIRST_CAPACITY, size);
  if (count < FIRST_CAPACITY || (count & (count - 1)) != 0)
    return items;
  return memcpy(arena_array(arena, 2 * count, size), items, count * size);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t length) {
  char *copy = arena_array(arena, length + 1, 1);
  if (length > 0)
    memcpy(copy, bytes, length);
  return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = sqlite3_vmprintf(format, arguments);
  va_end(arguments);
  if (!text)
    fail_no_memory(arena);
  arena_defer(arena, sqlite3_free, text);
  return text;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *resource) {
  struct arena_cleanup *cleanup = try_allocate(arena, sizeof *cleanup);
  if (!cleanup) {
    release(resource);
    fail_no_memory(arena);
  }
  *cleanup = (struct arena_cleanup){arena->cleanups, release, resource};
  arena->cleanups = cleanup;
}

static void release_builder(void *builder) {
  sqlite3_free(sqlite3_str_finish(builder));
}

sqlite3_str *arena_builder(struct arena *arena) {
  sqlite3_str *builder = sqlite3_str_new(NULL);
  arena_defer(arena, release_builder, builder);
  return builder;
}

const char *arena_text(struct arena *arena, sqlite3_str *builder) {
  int status = sqlite3_str_errcode(builder);
  if (status != SQLITE_OK)
    arena_fail(arena, status, "%s", sqlite3_errstr(status));
  const char *text = sqlite3_str_value(builder);
  return text ? text : "";
}
