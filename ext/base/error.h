/* Errors: a function returns a SQLite result code and leaves a message in its caller's struct. */
#ifndef SIEVE_BASE_ERROR_H
#define SIEVE_BASE_ERROR_H

#include <assert.h>
#include <stdbool.h>

#include <sqlite3.h>
#include <stdarg.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Not a fault: Sieve leaves this work to SQLite, and the message says why. Never shown to SQLite
 * as a result code. */
#define SIEVE_DECLINED (-1)

struct error {
  int code;
  char message[1024];
};

/* These return the code that they set. An argument may be the error's own message. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
int error_set_list(struct error *error, int code, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
int error_no_memory(struct error *error);

/* Polled about every 20 ms during a wait, and on a GPU between launches; true ends the wait with
 * SQLITE_INTERRUPT. */
struct interrupt {
  bool (*requested)(void *context);
  void *context;
};

#endif
