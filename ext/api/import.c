/* sieve_import(table, file or glob, options).
 *
 * For a new table, every file is looked at first, to settle the columns and their types. From there
 * on it is the same as appending, so tomorrow's file loads like today's.
 *
 * Where the import can start over, CSV is judged by its first rows and so read once. If a later row
 * proves them wrong, all is undone, and the second attempt surveys every row first. */
#include "api/file_options.h"
#include "api/import_target.h"
#include "io/csv/reader.h"
#include "io/json/reader.h"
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
  struct csv_survey *surveys; /* one for each path */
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

static bool is_regular(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

static bool starts_as_parquet(const char *path) {
  char magic[sizeof PARQUET_MAGIC] = "";
  FILE *file = is_regular(path) ? fopen(path, "re") : NULL;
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

static int open_reader(struct import *import, const char *path, struct error *error) {
  struct connection *connection = import->target->connection;
  enum file_format format = file_format_of(&import->options, path);
  if (format == FORMAT_UNKNOWN)
    format = starts_as_parquet(path) ? FORMAT_PARQUET : FORMAT_CSV;
  import->is_csv = format == FORMAT_CSV;
  if (import->is_csv)
    return csv_reader_open(connection, path, &import->csv, import->limits,
                           &import->surveys[import->file], &import->reader, error);
  if (format == FORMAT_JSON) {
    options_forbid(&import->options, CSV_OPTIONS, "is for CSV, not for JSON");
    return json_reader_open(connection, path, import->csv.encoding, import->limits, &import->reader,
                            error);
  }
  options_forbid(&import->options, "encoding, " CSV_OPTIONS, "is for CSV, not for Parquet");
  return parquet_reader_open(connection, path, import->limits, &import->reader, error);
}

static void close_file(struct import *import) {
  reader_close(import->reader);
  import->reader = NULL;
}

static void open_file(struct import *import, int file) {
  if (import->reader && import->file == file)
    return;
  close_file(import);
  import->file = file;
  arena_check(import->arena, open_reader(import, import->paths.items[file], import->arena->error));
  name_columns(import);
}

static void check_interrupt(const struct import *import) {
  if (connection_interrupted(import->target->connection))
    arena_fail(import->arena, SQLITE_INTERRUPT, "interrupted");
}

/* With `in_table`, the columns take the table's types. */
static void survey_file(struct import *import, bool in_table) {
  const struct target *target = import->target;
  struct reader *reader = import->reader;
  for (int i = 0; i < reader->column_count; i++) {
    const char *given = target_given_type(target, import->names[i]);
    int column = in_table ? target_column(target, import->names[i]) : -1;
    csv_reader_set_column(reader, i, import->names[i],
                          column >= 0 ? target->columns[column].declared : given,
                          !target->exists && !given);
  }
  for (bool done = false; !done;) {
    check_interrupt(import);
    arena_check(import->arena, csv_reader_survey(reader, &done, import->arena->error));
    progress_show(import->target->progress, "finding the columns' types", -1,
                  (import->file + reader->progress) / import->paths.count);
  }
}

static void describe_table(struct import *import) {
  import->target->column_count = 0;
  for (int file = 0; file < import->paths.count; file++) {
    check_interrupt(import);
    open_file(import, file);
    if (import->is_csv)
      survey_file(import, false);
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
    int column = target_column(import->target, name);
    if (column < 0 || name_is_among(name, names, own))
      continue;
    names[own + delivery->constant_count] = name;
    values[delivery->constant_count++] =
        hive_value(hive, import->file, i, import->target->columns[column].affinity);
  }
  delivery->names = names;
  delivery->constants = values;
}

static void load_files(void *context) {
  struct import *import = context;
  struct target *target = import->target;
  for (int file = 0; file < import->paths.count; file++) {
    open_file(import, file);
    if (import->is_csv) {
      survey_file(import, true);
      arena_check(import->arena, reader_run_ahead(&import->reader, import->arena->error));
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

static void attempt(void *context) {
  struct import *import = context;
  if (!import->target->exists)
    describe_table(import);
  target_fill(import->target, load_files, import);
}

/* A pipe cannot be read again. */
static void start_surveys(struct import *import, bool may_guess) {
  for (int file = 0; file < import->paths.count; file++)
    may_guess = may_guess && is_regular(import->paths.items[file]);
  import->surveys = arena_array(import->arena, import->paths.count, sizeof *import->surveys);
  for (int file = 0; file < import->paths.count; file++)
    import->surveys[file] = (struct csv_survey){.arena = import->arena, .may_guess = may_guess};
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
  start_surveys(import, target_can_start_over(target));
  int status = arena_run(arena, attempt, import, arena->error);
  if (status == SIEVE_DECLINED) {
    close_file(import);
    start_surveys(import, false);
    attempt(import);
  } else {
    arena_check(arena, status);
  }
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
