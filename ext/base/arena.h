/* Arenas: memory and resources that live and die together, and one way out on failure.
 *
 * Parsing, planning and code generation allocate at every step and may give up at any depth. They
 * run inside arena_run(), where allocation never returns NULL and arena_fail() does not return:
 * both jump back to arena_run(). So code in there hands every resource to arena_defer() as soon as
 * it has it, and never fails from inside a callback of SQLite's, whose frames a jump would skip. */
#ifndef SIEVE_BASE_ARENA_H
#define SIEVE_BASE_ARENA_H

#include "base/error.h"
#include "base/sqlite.h"

#include <setjmp.h>
#include <stddef.h>

/* A zeroed struct is an empty arena. */
struct arena {
  struct arena_page *pages;
  struct arena_cleanup *cleanups;
  jmp_buf *escape;     /* of the innermost arena_run() */
  struct error *error; /* likewise; pass it to calls whose status goes to arena_check() */
};

/* Calls `work`, and returns SQLITE_OK or the code that it failed with. Calls may nest. */
MUST_USE int arena_run(struct arena *arena, void (*work)(void *), void *context,
                       struct error *error);

/* The same for two arenas, either of which `work` may fail through. */
MUST_USE int arena_run_both(struct arena *arena, struct arena *second, void (*work)(void *),
                            void *context, struct error *error);

/* Runs the cleanups, newest first, and frees all memory. The arena is then empty. */
void arena_clear(struct arena *arena);

/* The rest may only be called inside arena_run(). */

_Noreturn void arena_fail(struct arena *arena, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Fails unless `status` is SQLITE_OK, keeping the message that is in arena->error. */
void arena_check(struct arena *arena, int status);

/* Zeroed memory for `count` items, aligned for any type. */
void *arena_array(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(arena, type) ((type *)arena_array(arena, 1, sizeof(type)))

/* Makes room for one more item in an array that only this function has grown. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
#define ARENA_PUSH(arena, items, count, item)                                                      \
  do {                                                                                             \
    __typeof__(*(items)) pushed_ = (item);                                                         \
    (items) = arena_grow(arena, (void *)(items), (size_t)(count), sizeof(__typeof__(pushed_)));    \
    (items)[(count)++] = pushed_;                                                                  \
  } while (0)

/* A copy with a NUL after it. */
char *arena_copy(struct arena *arena, const void *bytes, size_t length);

/* Formats as sqlite3_mprintf does, so %w and %Q work. */
char *arena_printf(struct arena *arena, const char *format, ...);

/* Calls release(resource) when the arena is cleared, or at once if there is no memory for that. */
void arena_defer(struct arena *arena, void (*release)(void *), void *resource);

/* A string builder that the arena owns. Its errors are sticky, and arena_text() checks them. The
 * text is valid until the next append. */
sqlite3_str *arena_builder(struct arena *arena);
const char *arena_text(struct arena *arena, sqlite3_str *builder);

#endif
