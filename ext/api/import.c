/* sieve_import(table, file or glob, options).
 *
 * For a new table, every file is looked at first, to settle the columns and their types. From there
 * on it is the same as appending, so tomorrow's file loads like today's. */
#include "api/file_options.h"
#include "api/import_target.h"
#include "io/csv/reader.h"
#include "io/parquet/format.h"
#include "io/parquet/hive.h"
#include "io/parquet/reader.h"
#include "io/paths.h"
#include "register.h"

#include <sys/stat.h>

#define IMPORT_OPTIONS TARGET_OPTIONS ", format, chunk_bytes, pass_bytes, encoding, " CSV_OPTIONS

struct import {
  struct arena *arena;
  struct options options;
  struct csv_options csv;
  struct read_limits limits;
  struct target *target;
  struct paths paths;
  struct hive hive;
  bool is_glob;
  /* The file that is open. A lone one stays so from its survey to its load, as it may be a pipe. */
  int file;
  bool is_csv;
  struct reader *reader;
  const char **names; /* of its columns */
};

static void free_import(void *pointer) {
  struct import *import = pointer;
  reader_close(import->reader);
  paths_free(&import->paths);
}

static bool starts_as_parquet(const char *path) {
  struct stat facts;
  char magic[sizeof PARQUET_MAGIC] = "";
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "re") : NULL;
  if (!file)
    return false;
  bool found = fread(magic, strlen(PARQUET_MAGIC), 1, file) == 1 && !strcmp(magic, PARQUET_MAGIC);
  (void)fclose(file);
  return found;
}

/* Without a header, a file's columns are those of the table that exists, in order. */
static void name_columns(struct import *import) {
  struct target *target = import->target;
  import->names = target_names(target, import->reader);
  for (int i = 0; import->is_csv && i < import->csv.column_count; i++)
    import->names[i] = target->columns[i].name;
}

static void open_file(struct import *import, int file) {
  if (import->reader && import->file == file)
    return;
  reader_close(import->reader);
  import->reader = NULL;
  import->file = file;
  const char *path = import->paths.items[file];
  enum file_format format = file_format_of(&import->options, path);
  import->is_csv = format == FORMAT_UNKNOWN ? !starts_as_parquet(path) : format == FORMAT_CSV;
  struct error *error = import->arena->error;
  if (!import->is_csv)
    options_forbid(&import->options, "encoding, " CSV_OPTIONS, "is for CSV, not for Parquet");
  struct reader *reader = NULL;
  arena_check(import->arena, import->is_csv
                                 ? csv_reader_open(import->target->connection, path, &import->csv,
                                                   import->limits, &reader, error)
                                 : parquet_reader_open(path, import->limits, &reader, error));
  import->reader = reader;
  name_columns(import);
}

static void check_interrupt(const struct import *import) {
  if (connection_interrupted(import->target->connection))
    arena_fail(import->arena, SQLITE_INTERRUPT, "interrupted");
}

static void survey_file(struct import *import) {
  struct reader *reader = import->reader;
  for (int i = 0; i < reader->column_count; i++) {
    const char *given = target_given_type(import->target, import->names[i]);
    if (given)
      csv_reader_set_column(reader, i, import->names[i], given);
  }
  for (bool done = false; !done;) {
    check_interrupt(import);
    arena_check(import->arena, csv_reader_survey(reader, &done, import->arena->error));
    progress_show(import->target->progress, "finding the columns' types", -1,
                  (import->file + reader->progress) / import->paths.count);
  }
}

static void describe_table(struct import *import) {
  for (int file = 0; file < import->paths.count; file++) {
    check_interrupt(import);
    open_file(import, file);
    if (import->is_csv)
      survey_file(import);
    for (int i = 0; i < import->reader->column_count; i++)
      target_add_column(import->target, import->names[i], import->reader->columns[i].declared);
  }
  for (int i = 0; import->is_glob && i < import->hive.count; i++)
    if (target_column(import->target, import->hive.columns[i].name) < 0)
      target_add_column(import->target, import->hive.columns[i].name,
                        import->hive.columns[i].declared);
}

/* Those that the table has and the file itself has not. */
static void add_folder_columns(const struct import *import, struct delivery *delivery) {
  const struct hive *hive = &import->hive;
  int own = import->reader->column_count;
  const char **names = arena_array(import->arena, own + hive->count, sizeof *names);
  struct value *values = arena_array(import->arena, hive->count, sizeof *values);
  memcpy((void *)names, (void *)import->names, own * sizeof *names);
  for (int i = 0; i < hive->count; i++) {
    const char *name = hive->columns[i].name;
    if (target_column(import->target, name) < 0 || name_is_among(name, names, own))
      continue;
    names[own + delivery->constant_count] = name;
    values[delivery->constant_count++] = hive->values[(size_t)import->file * hive->count + i];
  }
  delivery->names = names;
  delivery->constants = values;
}

static void load_files(void *context) {
  struct import *import = context;
  struct target *target = import->target;
  for (int file = 0; file < import->paths.count; file++) {
    open_file(import, file);
    for (int i = 0; import->is_csv && i < import->reader->column_count; i++) {
      int column = target_column(target, import->names[i]);
      if (column >= 0)
        csv_reader_set_column(import->reader, i, import->names[i],
                              target->columns[column].declared);
    }
    struct delivery delivery = {import->reader,
                                .progress_before = (double)file / import->paths.count,
                                .progress_share = 1.0 / import->paths.count};
    add_folder_columns(import, &delivery);
    target_load(target, &delivery);
  }
}

static void find_files(struct import *import, const char *pattern) {
  arena_check(import->arena, paths_expand(pattern, NULL, &import->paths, import->arena->error));
  import->is_glob = strcmp(pattern, import->paths.items[0]) != 0;
  import->hive = hive_parse(import->arena, &import->paths, 0);
}

static int64_t import_files(struct call *call) {
  struct arena *arena = &call->arena;
  struct import *import = ARENA_NEW(arena, struct import);
  arena_defer(arena, free_import, import);
  import->arena = arena;
  struct options *options = &import->options;
  *options = options_parse(call->connection, arena, call->count > 2 ? call->arguments[2] : NULL,
                           IMPORT_OPTIONS);
  struct read_limits limits = read_limits_of(call->connection);
  import->limits.chunk_bytes =
      options_integer(options, "chunk_bytes", 1, INT64_MAX, limits.chunk_bytes);
  import->limits.pass_bytes =
      options_integer(options, "pass_bytes", 1, INT64_MAX, limits.pass_bytes);
  import->csv = csv_options_of(options);
  struct target *target = import->target =
      target_find(options, argument_text(arena, call->arguments[0], "the table's name"));
  if (target->exists && import->csv.header == 0)
    import->csv.column_count = target->column_count;
  find_files(import, argument_text(arena, call->arguments[1], "the file's name"));
  if (!target->exists)
    describe_table(import);
  target_fill(target, load_files, import);
  return target->rows;
}

static void import_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  call_run(context, "sieve_import", count, arguments, import_files);
}

int import_register(struct connection *connection) {
  int status = SQLITE_OK;
  for (int count = 2; count <= 3 && status == SQLITE_OK; count++)
    status = connection_add_function(connection, "sieve_import", count, SQLITE_DIRECTONLY,
                                     import_function);
  return status;
}
