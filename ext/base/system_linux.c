#include "base/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static long quota_cores = LONG_MAX;
static size_t memory_bytes;

/* The numbers with which a file begins; 0 for each that is missing. */
static void read_numbers(const char *path, long *numbers, int count) {
  char line[128] = "", *at = line;
  FILE *file = fopen(path, "re");
  if (file && !fgets(line, sizeof line, file))
    *line = 0;
  if (file)
    (void)fclose(file);
  for (int i = 0; i < count; i++)
    numbers[i] = strtol(at, &at, 10);
}

/* A container sees its own control group at the root, in version 2 or in version 1. */
static void read_quota(void) {
  long quota[2]; /* so many microseconds of processor time in so many */
  read_numbers("/sys/fs/cgroup/cpu.max", quota, 2);
  if (quota[0] <= 0) {
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota[0], 1);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &quota[1], 1);
  }
  if (quota[0] > 0 && quota[1] > 0)
    quota_cores = (quota[0] + quota[1] - 1) / quota[1];
  long limit;
  read_numbers("/sys/fs/cgroup/memory.max", &limit, 1);
  if (limit <= 0)
    read_numbers("/sys/fs/cgroup/memory/memory.limit_in_bytes", &limit, 1);
  memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  if (limit > 0 && (size_t)limit < memory_bytes)
    memory_bytes = (size_t)limit;
}

long system_cores(void) {
  pthread_once(&once, read_quota);
  cpu_set_t cores;
  long count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores)
                                                               : sysconf(_SC_NPROCESSORS_ONLN);
  return count < quota_cores ? count : quota_cores;
}

size_t system_memory_bytes(void) {
  pthread_once(&once, read_quota);
  return memory_bytes;
}

uint64_t system_used_bytes(int resource) {
  enum {
    SIZE,
    DATA = 5
  };
  long pages[DATA + 1];
  read_numbers("/proc/self/statm", pages, DATA + 1);
  return (uint64_t)pages[resource == RLIMIT_AS ? SIZE : DATA] * (uint64_t)sysconf(_SC_PAGESIZE);
}

void system_prefer_huge_pages(void *memory, size_t bytes) {
  madvise(memory, bytes, MADV_HUGEPAGE);
}

void system_name_thread(const char *name) {
  pthread_setname_np(pthread_self(), name);
}

bool system_thread_is_named(const char *name) {
  char own[16];
  return pthread_getname_np(pthread_self(), own, sizeof own) == 0 && strcmp(own, name) == 0;
}

extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *);
extern void *__dso_handle;

void system_at_main_thread_exit(void (*call)(void *unused)) {
  if (gettid() == getpid())
    __cxa_thread_atexit_impl(call, NULL, (void *)&__dso_handle);
}

static int visit_library(struct dl_phdr_info *loaded, size_t size, void *visit) {
  (void)size;
  ((void (*)(const char *))visit)(loaded->dlpi_name);
  return 0;
}

void system_each_library(void (*visit)(const char *path)) {
  dl_iterate_phdr(visit_library, (void *)visit);
}

bool system_forbids_code(const char *folder) {
  struct statvfs disk;
  return statvfs(folder, &disk) == 0 && disk.f_flag & ST_NOEXEC;
}

int system_memory_file(const char *name) {
  return memfd_create(name, MFD_CLOEXEC);
}

bool system_wait_for(pid_t child, int *status) {
  return TEMP_FAILURE_RETRY(waitpid(child, status, 0)) >= 0;
}

/* The dynamic loader starts a library at the entry point in its header. */
bool system_find_own_command(void (*entry)(void), struct system_command *command) {
  Dl_info own, loader;
  struct link_map *map;
  char folder[PATH_MAX];
  if (getauxval(AT_SECURE) || !dladdr1((void *)entry, &own, (void **)&map, RTLD_DL_LINKMAP) ||
      (char *)own.dli_fbase + ((ElfW(Ehdr) *)own.dli_fbase)->e_entry != (char *)entry ||
      !dladdr((void *)_r_debug.r_brk, &loader) || /* NOLINT(performance-no-int-to-ptr) */
      dlinfo(map, RTLD_DI_ORIGIN, folder) != 0)
    return false;
  const char *name = basename(own.dli_fname);
  return snprintf(command->program, PATH_MAX, "%s", loader.dli_fname) < PATH_MAX &&
         snprintf(command->argument, PATH_MAX, "%s/%s", folder, name) < PATH_MAX &&
         access(command->argument, R_OK) == 0;
}

void system_become_helper(void) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  syscall(SYS_close_range, STDERR_FILENO + 1, UINT_MAX, 0);
}
