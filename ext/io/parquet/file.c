#include "io/parquet/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
  MAGIC_BYTES = 4,
  TAIL_BYTES = 8
};

int parquet_file_read(int descriptor, int64_t offset, void *bytes, size_t length,
                      struct error *error) {
  for (size_t done = 0; done < length;) {
    ssize_t count = pread(descriptor, (char *)bytes + done, length - done, offset + (off_t)done);
    if (count == 0)
      return error_set(error, SQLITE_ERROR, "the file ends early, at byte %" PRId64,
                       offset + (int64_t)done);
    if (count < 0 && errno != EINTR)
      return error_set(error, SQLITE_ERROR, "reading at byte %" PRId64 " failed: %m", offset);
    done += count > 0 ? (size_t)count : 0;
  }
  return SQLITE_OK;
}

/* Without O_NONBLOCK, a named pipe would keep open() waiting. */
static int open_path(const char *path, int *descriptor, struct error *error) {
  *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (*descriptor < 0)
    return error_set(error, SQLITE_CANTOPEN, "cannot open '%s': %m", path);
  return SQLITE_OK;
}

struct opening {
  struct connection *connection;
  struct parquet_file *file;
  const char *path;
  int descriptor;
};

static void read_at(const struct opening *opening, int64_t offset, void *bytes, size_t length) {
  struct arena *arena = &opening->file->arena;
  arena_check(arena, parquet_file_read(opening->descriptor, offset, bytes, length, arena->error));
}

static uint32_t footer_length(const struct opening *opening) {
  struct arena *arena = &opening->file->arena;
  int64_t size = opening->file->stamp.size;
  if (size < MAGIC_BYTES + TAIL_BYTES)
    arena_fail(arena, SQLITE_ERROR, "it ends at byte %" PRId64 ", too soon for Parquet", size);
  char head[MAGIC_BYTES], tail[TAIL_BYTES];
  read_at(opening, 0, head, sizeof head);
  read_at(opening, size - TAIL_BYTES, tail, sizeof tail);
  if (memcmp(head, PARQUET_ENCRYPTED_MAGIC, MAGIC_BYTES) == 0)
    arena_fail(arena, SQLITE_ERROR, "it is encrypted; decrypt it first");
  if (memcmp(head, PARQUET_MAGIC, MAGIC_BYTES) != 0)
    arena_fail(arena, SQLITE_ERROR, "it is not a Parquet file: byte 0 does not start PAR1");
  if (memcmp(tail + TAIL_BYTES - MAGIC_BYTES, PARQUET_MAGIC, MAGIC_BYTES) != 0)
    arena_fail(arena, SQLITE_ERROR,
               "it ends at byte %" PRId64 " with no footer, so it is truncated or still being "
               "written",
               size);
  uint32_t length;
  memcpy(&length, tail, sizeof length);
  if (length > size - MAGIC_BYTES - TAIL_BYTES)
    arena_fail(arena, SQLITE_ERROR, "the footer's length at byte %" PRId64 " is corrupt",
               size - TAIL_BYTES);
  if (length > PARQUET_FOOTER_LIMIT)
    arena_fail(arena, SQLITE_TOOBIG,
               "its footer has %" PRIu32 " bytes and the limit is %d; write fewer row groups",
               length, PARQUET_FOOTER_LIMIT);
  return length;
}

static void check_groups(struct parquet_file *file) {
  for (int i = 0; i < file->group_count; i++) {
    struct parquet_group *group = &file->groups[i];
    if (group->rows < 0 || (group->rows > 0 && group->extent_count != file->leaf_count))
      arena_fail(&file->arena, SQLITE_ERROR, "row group %d is corrupt: it does not fit the schema",
                 i);
    if (group->rows > PARQUET_ROW_LIMIT - file->rows)
      arena_fail(&file->arena, SQLITE_TOOBIG, "row group %d passes the limit of %" PRId64 " rows",
                 i, PARQUET_ROW_LIMIT);
    group->first_row = file->rows;
    file->rows += group->rows;
    for (int leaf = 0; leaf < file->leaf_count && group->rows > 0; leaf++) {
      int64_t entries = group->extents[leaf].entries;
      bool repeats = file->leaves[leaf]->repetition_level > 0;
      if (!group->extents[leaf].unavailable &&
          (repeats ? entries < group->rows : entries != group->rows))
        arena_fail(&file->arena, SQLITE_ERROR,
                   "row group %d is corrupt: it has %" PRId64 " rows, but '%s' has %" PRId64
                   " values",
                   i, group->rows, file->leaves[leaf]->name, entries);
    }
  }
}

static void read_footer(void *context) {
  const struct opening *opening = context;
  struct parquet_file *file = opening->file;
  struct stat status;
  file->references = 1;
  if (fstat(opening->descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    arena_fail(&file->arena, SQLITE_CANTOPEN, "it is not a regular file, which Parquet needs");
  file->path = arena_copy(&file->arena, opening->path, strlen(opening->path));
  file->stamp = stamp_of(&status);
  uint32_t length = footer_length(opening);
  file->footer_start = file->stamp.size - TAIL_BYTES - length;
  unsigned char *footer = arena_array(&file->arena, length, 1);
  read_at(opening, file->footer_start, footer, length);
  parquet_footer_parse(file, footer, length);
  parquet_schema_build(file);
  check_groups(file);
  parquet_columns_build(opening->connection, file);
}

int parquet_file_open(struct connection *connection, const char *path, struct parquet_file **file,
                      struct error *error) {
  struct opening opening = {connection, .path = path};
  *file = NULL;
  int status = open_path(path, &opening.descriptor, error);
  if (status != SQLITE_OK)
    return status;
  opening.file = calloc(1, sizeof *opening.file);
  status = opening.file ? arena_run(&opening.file->arena, read_footer, &opening, error)
                        : error_no_memory(error);
  close(opening.descriptor);
  if (status != SQLITE_OK) {
    parquet_file_release(opening.file);
    return error_set(error, status, "cannot read '%s': %s", path, error->message);
  }
  *file = opening.file;
  return SQLITE_OK;
}

void parquet_file_release(void *pointer) {
  struct parquet_file *file = pointer;
  if (!file || --file->references > 0)
    return;
  arena_clear(&file->arena);
  free(file);
}

bool parquet_file_is_current(const struct parquet_file *file) {
  struct stat status;
  if (stat(file->path, &status) != 0)
    return false;
  struct file_stamp stamp = stamp_of(&status);
  return memcmp(&stamp, &file->stamp, sizeof stamp) == 0;
}

/* Renaming or unlinking an open file moves its time of change, and does no harm. */
int parquet_file_verify(const struct parquet_file *file, int descriptor, struct error *error) {
  struct stat status;
  if (fstat(descriptor, &status) == 0) {
    struct file_stamp stamp = stamp_of(&status);
    stamp.changed = file->stamp.changed;
    if (memcmp(&stamp, &file->stamp, sizeof stamp) == 0)
      return SQLITE_OK;
  }
  return error_set(error, SQLITE_ERROR,
                   "'%s' changed while it was being read; run the statement again", file->path);
}

int parquet_file_descriptor(const struct parquet_file *file, int *descriptor, struct error *error) {
  int status = open_path(file->path, descriptor, error);
  if (status != SQLITE_OK)
    return status;
  status = parquet_file_verify(file, *descriptor, error);
  if (status != SQLITE_OK) {
    close(*descriptor);
    *descriptor = -1;
  }
  return status;
}
