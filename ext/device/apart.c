/* The child reads the device's identity and the source from its standard input, and writes the
 * binary to its standard output. Both are files in memory, since a pipe would stay open in whatever
 * the host forks meanwhile. */
#include "device/apart.h"

#include "base/system.h"
#include "device/compiler.h"
#include "device/exit.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file's bytes with a NUL after them, or NULL. */
static unsigned char *read_file(int file, size_t *length) {
  off_t size = lseek(file, 0, SEEK_END);
  unsigned char *bytes = size > 0 ? calloc((size_t)size + 1, 1) : NULL;
  *length = (size_t)size;
  if (bytes && pread(file, bytes, *length, 0) == size)
    return bytes;
  free(bytes);
  return NULL;
}

static bool write_file(int file, const void *bytes, size_t length) {
  return write(file, bytes, length) == (ssize_t)length;
}

static bool serve(struct hash identity, const char *source) {
  static struct survey survey;
  survey_take(&survey);
  for (int i = 0; i < survey.count; i++) {
    struct device device = {.facts = survey.devices[i]};
    if (!hash_equal(device.facts.identity, identity))
      continue;
    cl_program program;
    struct error ignored;
    size_t length;
    device.context = cl.CreateContext(NULL, 1, &device.facts.id, NULL, NULL, NULL);
    if (!device.context || compiler_compile(&device, source, &program, &ignored) != SQLITE_OK)
      return false;
    unsigned char *binary = compiler_binary(program, &length);
    bool written = binary && write_file(STDOUT_FILENO, binary, length);
    free(binary);
    return written;
  }
  return false;
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void apart_main(void) {
  system_become_helper();
  /* PoCL would make the code for a work-group of one only at the first launch. */
  setenv("POCL_BINARY_SPECIALIZE_WG", "1-1-1-goffs0-smallgrid", true);
  size_t length;
  struct hash identity;
  const unsigned char *request = read_file(STDIN_FILENO, &length);
  if (!request || length < sizeof identity)
    _exit(EXIT_FAILURE);
  memcpy(&identity, request, sizeof identity);
  _exit(serve(identity, (const char *)request + sizeof identity) ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool apart_is_possible(const struct device_facts *facts) {
  struct system_command command;
  return facts->is_pocl && system_find_own_command(apart_main, &command);
}

static void run_child(int request, int reply) {
  struct system_command command;
  posix_spawn_file_actions_t actions;
  pid_t child;
  if (!system_find_own_command(apart_main, &command) ||
      posix_spawn_file_actions_init(&actions) != 0)
    return;
  char *arguments[] = {command.program, command.argument, NULL};
  bool started =
      posix_spawn_file_actions_adddup2(&actions, request, STDIN_FILENO) == 0 &&
      posix_spawn_file_actions_adddup2(&actions, reply, STDOUT_FILENO) == 0 &&
      posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
      posix_spawn(&child, command.program, &actions, NULL, arguments, environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  if (!started)
    return;
  exit_release();
  system_wait_for(child, NULL);
  exit_hold();
}

unsigned char *apart_compile(const struct device_facts *facts, const char *source, size_t *length) {
  int request = system_memory_file("sieve-source");
  int reply = system_memory_file("sieve-binary");
  if (reply >= 0 && write_file(request, &facts->identity, sizeof facts->identity) &&
      write_file(request, source, strlen(source)))
    run_child(request, reply);
  unsigned char *binary = read_file(reply, length);
  close(request);
  close(reply);
  return binary;
}
