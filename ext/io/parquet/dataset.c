#include "io/parquet/dataset.h"

#include <stdlib.h>
#include <string.h>

struct opening {
  struct connection *connection;
  struct parquet_dataset *dataset;
  const struct parquet_dataset *earlier;
  size_t folder_length; /* of the part of each path that the user did not write */
  bool changed;
};

static int compare_path(const void *path, const void *item) {
  return strcmp(path, *(char *const *)item);
}

static struct parquet_file *unchanged_file(const struct parquet_dataset *earlier,
                                           const char *path) {
  if (!earlier)
    return NULL;
  char **found = (char **)bsearch(path, (void *)earlier->paths.items, (size_t)earlier->paths.count,
                                  sizeof *found, compare_path);
  struct parquet_file *file = found ? earlier->files[found - earlier->paths.items] : NULL;
  return file && parquet_file_is_current(file) ? file : NULL;
}

static void open_files(void *context) {
  struct opening *opening = context;
  struct parquet_dataset *dataset = opening->dataset;
  struct arena *arena = &dataset->arena;
  int count = dataset->paths.count;
  opening->changed = !opening->earlier || opening->earlier->paths.count != count;
  dataset->files =
      (struct parquet_file **)arena_array(arena, (size_t)count, sizeof *dataset->files);
  for (int i = 0; i < count; i++) {
    if (i > 0 && connection_interrupted(opening->connection))
      arena_fail(arena, SQLITE_INTERRUPT, "interrupted");
    struct parquet_file *file = unchanged_file(opening->earlier, dataset->paths.items[i]);
    opening->changed |= !file;
    if (file) {
      file->references++;
    } else {
      stamp_await_tick(dataset->paths.items[i]);
      arena_check(arena, parquet_file_open(opening->connection, dataset->paths.items[i], &file,
                                           arena->error));
    }
    arena_defer(arena, parquet_file_release, file);
    dataset->files[i] = file;
  }
  if (opening->changed)
    dataset->hive = hive_parse(arena, &dataset->paths, opening->folder_length);
}

int parquet_dataset_open(struct connection *connection, const char *pattern, const char *folder,
                         struct parquet_dataset *earlier, struct parquet_dataset **dataset,
                         struct error *error) {
  struct opening opening = {connection, calloc(1, sizeof *opening.dataset), earlier,
                            .folder_length = folder && pattern[0] != '/' ? strlen(folder) : 0};
  *dataset = NULL;
  if (!opening.dataset)
    return error_no_memory(error);
  opening.dataset->references = 1;
  int status = paths_expand(pattern, folder, &opening.dataset->paths, error);
  if (status == SQLITE_OK)
    status = arena_run(&opening.dataset->arena, open_files, &opening, error);
  if (status == SQLITE_OK) {
    *dataset = opening.changed ? opening.dataset : earlier;
    (*dataset)->references++;
  }
  parquet_dataset_release(opening.dataset);
  return status;
}

void parquet_dataset_release(void *pointer) {
  struct parquet_dataset *dataset = pointer;
  if (!dataset || --dataset->references > 0)
    return;
  arena_clear(&dataset->arena);
  paths_free(&dataset->paths);
  free(dataset);
}

int column_named(const struct column_type *columns, int count, const char *name, int guess) {
  for (int i = 0; i < count; i++)
    if (sqlite3_stricmp(columns[(guess + i) % count].name, name) == 0)
      return (guess + i) % count;
  return -1;
}

/* BLOB is the type that leaves every value as it is, and "" that of a column with no value. */
static const char *common_type(const char *a, const char *b) {
  if (!*a || !*b || strcmp(a, b) == 0)
    return *a ? a : b;
  enum affinity first = affinity_of_type(a), second = affinity_of_type(b);
  if (first < AFFINITY_NUMERIC || second < AFFINITY_NUMERIC)
    return "BLOB";
  return first == AFFINITY_REAL || second == AFFINITY_REAL ? "REAL" : "NUMERIC";
}

struct column_list {
  struct column_type *items;
  int count;
};

static void merge_columns(struct arena *arena, struct column_list *list,
                          const struct column_type *columns, int count) {
  for (int i = 0; i < count; i++) {
    int found = column_named(list->items, list->count, columns[i].name, i);
    if (found < 0) {
      if (list->count == PARQUET_TABLE_COLUMN_LIMIT)
        arena_fail(arena, SQLITE_TOOBIG, "the files have more columns than SQLite's limit of %d",
                   PARQUET_TABLE_COLUMN_LIMIT);
      ARENA_PUSH(arena, list->items, list->count, columns[i]);
      continue;
    }
    struct column_type *column = &list->items[found];
    column->declared = common_type(column->declared, columns[i].declared);
    column->affinity = affinity_of_type(column->declared);
  }
}

/* A file's own column hides a folder's key of the same name. */
static bool is_hidden(const struct parquet_dataset *dataset, const char *key) {
  for (int i = 0; i < dataset->paths.count; i++)
    if (column_named(dataset->files[i]->columns, dataset->files[i]->column_count, key, 0) < 0)
      return false;
  return true;
}

struct column_type *parquet_dataset_columns(struct arena *arena,
                                            const struct parquet_dataset *dataset, int *count) {
  struct column_list list = {0};
  for (int i = 0; i < dataset->paths.count; i++)
    merge_columns(arena, &list, dataset->files[i]->columns, dataset->files[i]->column_count);
  for (int i = 0; i < dataset->hive.count; i++)
    if (!is_hidden(dataset, dataset->hive.columns[i].name))
      merge_columns(arena, &list, &dataset->hive.columns[i], 1);
  *count = list.count;
  return list.items;
}
