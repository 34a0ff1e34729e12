#include "base/error.h"

#include <stdio.h>
#include <string.h>

int error_set_list(struct error *error, int code, const char *format, va_list arguments) {
  char message[sizeof error->message];
  (void)vsnprintf(message, sizeof message, format, arguments);
  memcpy(error->message, message, strlen(message) + 1);
  error->code = code;
  return code;
}

int error_set(struct error *error, int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  error_set_list(error, code, format, arguments);
  va_end(arguments);
  return code;
}

int error_no_memory(struct error *error) {
  return error_set(error, SQLITE_NOMEM, "out of memory");
}
