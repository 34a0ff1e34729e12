#include "device/settings.h"

#include "device/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct device_settings settings = {.cache_bytes = 256 << 20, .cache_programs = 512};

static const char *variable(const char *name, const char *otherwise) {
  const char *value = secure_getenv(name);
  return value && *value ? value : otherwise;
}

static void find_cache_folder(char *folder, size_t size) {
  const char *chosen = secure_getenv("SIEVE_CACHE_FOLDER");
  const char *caches = variable("XDG_CACHE_HOME", "");
  const char *home = variable("HOME", "");
  int length = 0;
  if (chosen)
    length = snprintf(folder, size, "%s", chosen);
  else if (*caches == '/')
    length = snprintf(folder, size, "%s/sieve", caches);
  else if (*home == '/')
    length = snprintf(folder, size, "%s/.cache/sieve", home);
  if (length < 0 || (size_t)length >= size)
    *folder = 0;
}

static void read_environment(void) {
  (void)snprintf(settings.choice, sizeof settings.choice, "%s", variable("SIEVE_DEVICE", "auto"));
  find_cache_folder(settings.cache_folder, sizeof settings.cache_folder);
  settings.gpu_shape = strcmp(variable("SIEVE_GPU_SHAPE", "0"), "0") != 0;
  settings.hide_fp64 = strstr(variable("SIEVE_HIDE", ""), "fp64") != NULL;
  settings.hide_atomics64 = strstr(variable("SIEVE_HIDE", ""), "atomics64") != NULL;
  (void)snprintf(settings.dump_folder, sizeof settings.dump_folder, "%s",
                 variable("SIEVE_DUMP_FOLDER", ""));
}

struct device_settings *device_settings(void) {
  if (!*settings.choice)
    read_environment();
  return &settings;
}

struct device_settings *device_settings_lock(void) {
  device_lock();
  return device_settings();
}

void device_settings_unlock(void) {
  device_unlock();
}
