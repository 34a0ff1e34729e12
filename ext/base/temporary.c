#include "base/temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

/* The room is taken now, since a full disk would else be a signal later. */
void *temporary_map(size_t bytes) {
  FILE *file = temporary_open();
  if (!file)
    return NULL;
  void *memory = MAP_FAILED;
  if ((errno = posix_fallocate(fileno(file), 0, (off_t)bytes)) == 0)
    memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
  int cause = errno;
  (void)fclose(file);
  errno = cause;
  return memory == MAP_FAILED ? NULL : memory;
}

int temporary_error(struct error *error) {
  if (errno == ENOMEM)
    return error_no_memory(error);
  return error_set(error, SQLITE_IOERR,
                   "cannot use a temporary file: %s; set TMPDIR to a folder with room",
                   strerror(errno));
}
