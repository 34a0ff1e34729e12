#include "io/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

FILE *temporary_open(void) {
  const char *folder = getenv("TMPDIR");
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/sieve-XXXXXX", folder && *folder ? folder : P_tmpdir);
  int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor < 0)
    return NULL;
  unlink(path);
  FILE *file = fdopen(descriptor, "w+");
  if (!file)
    close(descriptor);
  return file;
}

int temporary_error(struct error *error) {
  if (errno == ENOMEM)
    return error_no_memory(error);
  return error_set(error, SQLITE_IOERR,
                   "cannot use a temporary file: %s; set TMPDIR to a folder with room",
                   strerror(errno));
}
