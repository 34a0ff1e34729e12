/* sieve_export(query, file, options). */
#include "api/file_options.h"
#include "host/values.h"
#include "io/csv/writer.h"
#include "io/expand.h"
#include "io/parquet/writer.h"
#include "register.h"
#include "rewrite/columns.h"
#include "rewrite/statement.h"

#include <sys/stat.h>

#define CSV_ONLY "separator, header, null, decimal, spreadsheet"
#define PARQUET_ONLY "codec, encoding, row_group_size"

enum {
  DEFAULT_GROUP_ROWS = 1 << 18
};

struct export {
  struct connection *connection;
  struct arena *arena;
  struct options options;
  sqlite3_stmt *statement;
  const char *path;
  struct output_file *file;
};

/* A name may be given with or without its : @ or $. */
static int parameter_index(const struct export *export, const char *name) {
  int index = sqlite3_bind_parameter_index(export->statement, name);
  for (const char *mark = ":@$?"; *mark && index == 0; mark++)
    index = sqlite3_bind_parameter_index(export->statement,
                                         arena_printf(export->arena, "%c%s", *mark, name));
  return index;
}

static void bind_parameters(const struct export *export) {
  const struct option *option = options_find(&export->options, "parameters");
  struct options given = option ? options_within(&export->options, option) : (struct options){0};
  int wanted = sqlite3_bind_parameter_count(export->statement);
  if (given.count != wanted)
    arena_fail(export->arena, SQLITE_ERROR,
               "the query has %d parameters, but the option parameters gives %d", wanted,
               given.count);
  for (int i = 0; i < given.count; i++) {
    const struct option *item = &given.items[i];
    int index = strcmp(option->kind, "array") == 0 ? i + 1 : parameter_index(export, item->name);
    if (index == 0)
      arena_fail(export->arena, SQLITE_ERROR, "the query has no parameter named \"%s\"",
                 item->name);
    int status = value_bind(export->statement, index, &item->value);
    if (status != SQLITE_OK)
      arena_check(export->arena,
                  connection_error(export->connection, status, export->arena->error));
  }
}

static void refuse_database(const struct export *export) {
  sqlite3 *db = export->connection->db;
  struct stat target, database;
  if (stat(export->path, &target) != 0)
    return;
  for (int i = 0; sqlite3_db_name(db, i); i++) {
    const char *path = sqlite3_db_filename(db, sqlite3_db_name(db, i));
    if (path && stat(path, &database) == 0 && database.st_dev == target.st_dev &&
        database.st_ino == target.st_ino)
      arena_fail(export->arena, SQLITE_ERROR, "%s is an open database; choose another name",
                 export->path);
  }
}

static void open_output(struct export *export) {
  refuse_database(export);
  export->file = ARENA_NEW(export->arena, struct output_file);
  arena_defer(export->arena, output_close, export->file);
  arena_check(export->arena, output_open(export->path, export->file, export->arena->error));
}

static int64_t export_csv(struct export *export) {
  struct arena *arena = export->arena;
  options_forbid(&export->options, PARQUET_ONLY, "is for Parquet, not for CSV");
  struct csv_options csv = csv_options_of(&export->options);
  if (!csv.separator)
    csv.separator = sqlite3_strlike("%.tsv", export->path, 0) == 0 ? '\t' : ',';
  const char *special = arena_printf(arena, "%c\"\r\n", csv.separator);
  if (csv.null_word_count > 1 ||
      (csv.null_word_count == 1 && strpbrk((const char *)csv.null_words->bytes, special)))
    arena_fail(arena, SQLITE_ERROR,
               "the option null must be one word, with no separator, quote or line break");
  open_output(export);
  struct spool_columns columns;
  int step = columns_step(export->connection, export->statement, &columns);
  if (columns.owner)
    arena_defer(arena, columns.release, columns.owner);
  int64_t rows = 0;
  arena_check(arena, csv_write_statement(export->connection, export->statement, step, &columns,
                                         &csv, export->file, &rows, arena->error));
  return rows;
}

static struct parquet_write_options parquet_options_of(const struct options *options) {
  static const char words[] = "dictionary, plain, delta, delta_binary_packed, "
                              "delta_length_byte_array, delta_byte_array, byte_stream_split";
  static const struct parquet_encodings encodings[] = {
      {PARQUET_RLE_DICTIONARY, PARQUET_RLE_DICTIONARY, PARQUET_RLE_DICTIONARY},
      {PARQUET_PLAIN, PARQUET_PLAIN, PARQUET_PLAIN},
      {PARQUET_DELTA_BINARY_PACKED, PARQUET_PLAIN, PARQUET_DELTA_LENGTH_BYTE_ARRAY},
      {.integers = PARQUET_DELTA_BINARY_PACKED},
      {.bytes = PARQUET_DELTA_LENGTH_BYTE_ARRAY},
      {.bytes = PARQUET_DELTA_BYTE_ARRAY},
      {.reals = PARQUET_BYTE_STREAM_SPLIT}};
  options_forbid(options, CSV_ONLY, "is for CSV, not for Parquet");
  struct parquet_write_options parquet = {
      .encodings = encodings[options_word(options, "encoding", words, 0)],
      .group_rows = options_integer(options, "row_group_size", 1, INT32_MAX, DEFAULT_GROUP_ROWS)};
  const char *codec =
      options_text(options, "codec", codec_available(CODEC_SNAPPY) ? "snappy" : "none");
  arena_check(options->arena, codec_named(codec, &parquet.codec, options->arena->error));
  return parquet;
}

static int64_t export_parquet(struct export *export) {
  struct arena *arena = export->arena;
  struct parquet_write_options parquet = parquet_options_of(&export->options);
  open_output(export);
  struct spool *spool = spool_in_arena(arena);
  arena_check(arena, columns_spool(export->connection, export->statement, spool, arena->error));
  const char **names = arena_array(arena, spool->column_count, sizeof *names);
  for (int i = 0; i < spool->column_count; i++)
    names[i] = spool->columns[i].name;
  parquet.names = distinct_names(arena, names, spool->column_count);
  arena_check(arena,
              parquet_write(export->connection, spool, &parquet, export->file, arena->error));
  return spool->rows;
}

static int64_t export_query(struct call *call) {
  struct arena *arena = &call->arena;
  struct export export = {.connection = call->connection, .arena = arena};
  export.options =
      options_parse(call->connection, arena, call->count > 2 ? call->arguments[2] : NULL,
                    "format, parameters, " PARQUET_ONLY ", " CSV_ONLY);
  export.path = argument_text(arena, call->arguments[1], "the file's name");
  enum file_format format = file_format_of(&export.options, export.path);
  if (format == FORMAT_JSON || (format == FORMAT_CSV && expand_ending(export.path) > 0))
    arena_fail(arena, SQLITE_ERROR,
               "cannot write %s: the formats are Parquet, and CSV that is not compressed",
               export.path);
  if (format == FORMAT_UNKNOWN)
    arena_fail(arena, SQLITE_ERROR,
               "the name %s ends in none of .parquet, .csv and .tsv; set the option format to "
               "\"parquet\" or \"csv\"",
               export.path);
  export.statement = argument_query(call, call->arguments[0], true);
  bind_parameters(&export);
  int64_t rows = format == FORMAT_CSV ? export_csv(&export) : export_parquet(&export);
  arena_check(arena, output_commit(export.file, arena->error));
  return rows;
}

static void export_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  call_run(context, "sieve_export", count, arguments, export_query);
}

int export_register(struct connection *connection) {
  int status = SQLITE_OK;
  for (int count = 2; count <= 3 && status == SQLITE_OK; count++)
    status = connection_add_function(connection, "sieve_export", count, SQLITE_DIRECTONLY,
                                     export_function);
  return status;
}
