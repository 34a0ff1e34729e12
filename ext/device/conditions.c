/* Descriptors and memory are counted and never taken on trial, which would fail other threads. */
#include "device/conditions.h"

#include "base/system.h"
#include "device/disk_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Round figures, with room to spare for PoCL and Intel's CPU driver. Most of the address space goes
 * to threads: a stack for each, and an arena that malloc takes while there is room for one. */
enum {
  MIB = 1 << 20,
  DESCRIPTORS = 24,
  COMPILING_BYTES = 384 * MIB,
  LOADING_BYTES = 384 * MIB,
  CORE_BYTES = 96 * MIB,
  FILE_BYTES = 16 * MIB,
  FILE_COUNT = 64,
  TRIAL_FILE_BYTES = 2 * MIB
};

static char pocl_folder[PATH_MAX];

static rlim_t limit_of(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

/* The highest numbers are the last to be used, so this ends soon unless few are free. */
static int check_descriptors(struct error *error) {
  rlim_t limit = limit_of(RLIMIT_NOFILE);
  int unused = 0;
  for (int file = limit < INT_MAX ? (int)limit : INT_MAX; file > 0 && unused < DESCRIPTORS; file--)
    unused += fcntl(file - 1, F_GETFD) < 0;
  if (unused == DESCRIPTORS)
    return SQLITE_OK;
  return error_set(error, SIEVE_DECLINED,
                   "an OpenCL compiler needs %d free file descriptors, and the process has %d; "
                   "raise ulimit -n",
                   DESCRIPTORS, unused);
}

int conditions_check_memory(size_t bytes, struct error *error) {
  static const struct {
    int resource;
    const char *name, *option;
  } limits[] = {{RLIMIT_AS, "address space", "-v"}, {RLIMIT_DATA, "data memory", "-d"}};
  uint64_t needed = (uint64_t)bytes + COMPILING_BYTES;
  for (int i = 0; i < COUNT_OF(limits); i++) {
    rlim_t limit = limit_of(limits[i].resource);
    if (limit == RLIM_INFINITY)
      continue;
    uint64_t used = system_used_bytes(limits[i].resource), left = limit > used ? limit - used : 0;
    if (left < needed)
      return error_set(
          error, SIEVE_DECLINED,
          "OpenCL needs %llu MiB of %s, and the process has %llu left; raise ulimit %s",
          (unsigned long long)(needed / MIB), limits[i].name, (unsigned long long)(left / MIB),
          limits[i].option);
  }
  return SQLITE_OK;
}

/* Nothing tells whether a handler waits for its own children only. */
static int check_children(struct error *error) {
  struct sigaction action;
  if (sigaction(SIGCHLD, NULL, &action) != 0 ||
      (action.sa_handler == SIG_DFL && !(action.sa_flags & SA_NOCLDWAIT)))
    return SQLITE_OK;
  bool handles = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  return error_set(error, SIEVE_DECLINED,
                   "PoCL must wait for its linker, and the program %s; give SIGCHLD its default "
                   "action",
                   handles ? "has a handler for SIGCHLD, which may reap it first"
                           : "has its children reaped at once");
}

static int find_linker(char path[PATH_MAX], struct error *error) {
  for (const char *folders = getenv("PATH"); folders && *folders;) {
    int length = (int)strcspn(folders, ":");
    if (length > 0 && snprintf(path, PATH_MAX, "%.*s/ld", length, folders) < PATH_MAX &&
        access(path, X_OK) == 0)
      return SQLITE_OK;
    folders += length + (folders[length] == ':');
  }
  return error_set(error, SIEVE_DECLINED,
                   "PoCL needs the linker ld, which is not on the PATH; install binutils");
}

/* Why the linker does not run, or NULL. */
static const char *run_linker(char *path) {
  posix_spawn_file_actions_t actions;
  pid_t child;
  int code = posix_spawn_file_actions_init(&actions), status;
  if (code != 0)
    return strerror(code);
  code = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  if (code == 0)
    code = posix_spawn(&child, path, &actions, NULL, (char *[]){path, "--version", NULL}, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0)
    return strerror(code);
  if (!system_wait_for(child, &status))
    return "another thread of the program reaps it";
  return status == 0 ? NULL : "it fails";
}

void conditions_note_pocl_folder(void) {
  const char *chosen = getenv("POCL_CACHE_DIR"), *caches = getenv("XDG_CACHE_HOME");
  const char *home = getenv("HOME");
  if (*pocl_folder)
    return;
  if (chosen)
    (void)snprintf(pocl_folder, sizeof pocl_folder, "%s", chosen);
  else if (caches && *caches)
    (void)snprintf(pocl_folder, sizeof pocl_folder, "%s/pocl/kcache", caches);
  else
    (void)snprintf(pocl_folder, sizeof pocl_folder, "%s%s/pocl/kcache", home ? home : "",
                   home && *home ? "/.cache" : "/tmp");
}

/* Why PoCL cannot write and load a file in its folder, or NULL. Only a trial shows a quota. */
static const char *try_folder(void) {
  char path[PATH_MAX + 16];
  struct statvfs disk;
  memcpy(path, pocl_folder, sizeof pocl_folder);
  if (access(path, F_OK) != 0)
    make_folders(path); /* caches get deleted */
  if (statvfs(path, &disk) != 0)
    return strerror(errno);
  if (system_forbids_code(path))
    return "it is mounted noexec";
  if ((disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < FILE_BYTES) ||
      (disk.f_files > 0 && disk.f_favail < FILE_COUNT))
    return "its disk is full, or nearly";
  (void)snprintf(path, sizeof path, "%s/sieve-XXXXXX", pocl_folder);
  int file = mkostemp(path, O_CLOEXEC);
  if (file < 0)
    return strerror(errno);
  unlink(path);
  int code = posix_fallocate(file, 0, TRIAL_FILE_BYTES);
  if (close(file) != 0 && code == 0)
    code = errno;
  return code == 0 ? NULL : strerror(code);
}

static int check_files(struct error *error) {
  if (limit_of(RLIMIT_FSIZE) < FILE_BYTES)
    return error_set(error, SIEVE_DECLINED,
                     "PoCL may write files of %d MiB, and the limit on file size is lower; raise "
                     "ulimit -f",
                     FILE_BYTES / MIB);
  const char *failure = try_folder();
  if (!failure)
    return SQLITE_OK;
  return error_set(error, SIEVE_DECLINED,
                   "PoCL cannot use its cache folder %.200s: %s; mend that, or name another in "
                   "POCL_CACHE_DIR",
                   pocl_folder, failure);
}

int conditions_check(const struct device_facts *facts, struct error *error) {
  size_t loading = facts ? 0 : LOADING_BYTES + (size_t)sysconf(_SC_NPROCESSORS_ONLN) * CORE_BYTES;
  int status = check_descriptors(error);
  if (status == SQLITE_OK)
    status = conditions_check_memory(loading, error);
  if (status != SQLITE_OK || !facts || !facts->runs_linker)
    return status;
  char linker[PATH_MAX];
  status = check_children(error);
  if (status == SQLITE_OK)
    status = find_linker(linker, error);
  return status == SQLITE_OK ? check_files(error) : status;
}

int conditions_try_linker(const struct device_facts *facts, struct error *error) {
  char linker[PATH_MAX];
  if (!facts->runs_linker)
    return SQLITE_OK;
  if (find_linker(linker, error) != SQLITE_OK)
    return error->code;
  const char *failure = run_linker(linker);
  return failure ? error_set(error, SIEVE_DECLINED, "PoCL cannot run its linker %.200s: %s", linker,
                             failure)
                 : SQLITE_OK;
}
