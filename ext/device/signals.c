#include "device/signals.h"

#include "base/buffer.h"
#include "base/system.h"
#include "device/process.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

struct library {
  uint64_t path; /* its hash */
  bool is_drivers;
};

/* The lock guards these. */
static struct buffer libraries; /* of struct library */
static int loaders;             /* threads on which a driver may be loading libraries */
static bool has_loaded;
static struct sigaction host_actions[NSIG];

static const struct library *find_library(const char *path) {
  const struct library *list = (struct library *)libraries.bytes;
  uint64_t hash = hash_short(path, strlen(path));
  for (size_t i = 0; i < libraries.length / sizeof *list; i++)
    if (list[i].path == hash)
      return &list[i];
  return NULL;
}

/* A list that lacked memory may miss some of the host's, so it blames no more. */
static void add_library(const char *path) {
  struct library library = {hash_short(path, strlen(path)), loaders > 0};
  if (!libraries.failed && !find_library(path))
    buffer_append(&libraries, &library, sizeof library);
}

void signals_loading_begin(void) {
  device_lock();
  system_each_library(add_library);
  loaders++;
  has_loaded = true;
  device_unlock();
}

void signals_loading_end(void) {
  device_lock();
  system_each_library(add_library);
  loaders--;
  device_unlock();
}

/* The file of the library that holds a handler, or NULL. It takes the dynamic linker's lock. */
static const char *library_of(const struct sigaction *action) {
  Dl_info place;
  bool found = action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
               dladdr((void *)action->sa_handler, &place);
  return found ? place.dli_fname : NULL;
}

/* The host may have loaded PoCL or LLVM before Sieve did. */
static bool is_drivers(const char *path) {
  if (!path || !has_loaded)
    return false;
  if (loaders > 0)
    system_each_library(add_library);
  const struct library *library = find_library(path);
  const char *slash = strrchr(path, '/'), *name = slash ? slash : path;
  return (library && library->is_drivers) || strstr(name, "libpocl") || strstr(name, "libLLVM");
}

void signals_review(void) {
  struct sigaction known[NSIG];
  device_lock();
  memcpy(known, host_actions, sizeof known);
  device_unlock();
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || (action.sa_handler == known[number].sa_handler &&
                                                  action.sa_flags == known[number].sa_flags))
      continue;
    const char *path = action.sa_handler == known[number].sa_handler ? NULL : library_of(&action);
    device_lock();
    if (is_drivers(path))
      sigaction(number, &host_actions[number], NULL);
    else
      host_actions[number] = action;
    device_unlock();
  }
}
