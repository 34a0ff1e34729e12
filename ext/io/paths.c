#include "io/paths.h"

#include <glob.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void paths_free(struct paths *paths) {
  for (int i = 0; i < paths->count; i++)
    free(paths->items[i]);
  free((void *)paths->items);
  *paths = (struct paths){0};
}

/* With `escape`, the folder's own name is kept from being read as a pattern. */
static char *join(const char *folder, const char *pattern, bool escape) {
  if (!folder || pattern[0] == '/')
    return strdup(pattern);
  char *path = malloc(2 * strlen(folder) + strlen(pattern) + 2);
  if (!path)
    return NULL;
  char *end = path;
  for (; *folder; folder++) {
    if (escape && strchr("*?[\\", *folder))
      *end++ = '\\';
    *end++ = *folder;
  }
  *end++ = '/';
  memcpy(end, pattern, strlen(pattern) + 1);
  return path;
}

static bool is_file(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static int keep_files(char *const *names, size_t count, struct paths *paths) {
  paths->items = (char **)calloc(count, sizeof *paths->items);
  if (!paths->items)
    return SQLITE_NOMEM;
  for (size_t i = 0; i < count; i++) {
    if (!is_file(names[i]))
      continue;
    paths->items[paths->count] = strdup(names[i]);
    if (!paths->items[paths->count])
      return SQLITE_NOMEM;
    paths->count++;
  }
  qsort((void *)paths->items, (size_t)paths->count, sizeof *paths->items, compare_paths);
  return SQLITE_OK;
}

static int keep_matches(const char *pattern, const char *folder, struct paths *paths) {
  char *full = join(folder, pattern, true);
  if (!full)
    return SQLITE_NOMEM;
  glob_t matches = {0};
  int outcome = glob(full, GLOB_NOSORT, NULL, &matches);
  int status = outcome == GLOB_NOSPACE ? SQLITE_NOMEM : SQLITE_OK;
  if (outcome == 0)
    status = keep_files(matches.gl_pathv, matches.gl_pathc, paths);
  globfree(&matches);
  free(full);
  return status;
}

int paths_expand(const char *pattern, const char *folder, struct paths *paths,
                 struct error *error) {
  *paths = (struct paths){0};
  char *exact = join(folder, pattern, false);
  if (!exact)
    return error_no_memory(error);
  int status = is_file(exact) ? keep_files(&exact, 1, paths) : keep_matches(pattern, folder, paths);
  if (status != SQLITE_OK)
    status = error_no_memory(error);
  else if (paths->count == 0)
    status =
        error_set(error, SQLITE_CANTOPEN,
                  "no file matches '%s'; check the name, and that its folder can be read", exact);
  free(exact);
  if (status != SQLITE_OK)
    paths_free(paths);
  return status;
}
