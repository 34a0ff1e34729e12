/* sieve_query and sieve_view: one SELECT, rewritten and run as a table-valued function. */
#include "front/token.h"
#include "host/eponymous.h"
#include "host/typed_table.h"
#include "register.h"
#include "rewrite/statement.h"
#include "rewrite/translation_cache.h"
#include "vtab/query_table.h"

#include <stdlib.h>
#include <string.h>

enum {
  QUERY_COLUMNS = 64
};

struct definition {
  struct query_table *table;
  const char *const *arguments; /* the module's name, the schema, the table's name, and its own */
  int argument_count;
  bool creating;

  /* Released as soon as the table is defined. */
  sqlite3_stmt *statement;
  struct translation *translation;
};

static void declare(struct definition *definition, sqlite3_str *columns) {
  struct arena *arena = &definition->table->arena;
  struct connection *connection = definition->table->connection;
  int status = sqlite3_declare_vtab(
      connection->db, arena_printf(arena, "CREATE TABLE x(%s)", arena_text(arena, columns)));
  if (status == SQLITE_OK)
    status = sqlite3_vtab_config(connection->db, SQLITE_VTAB_DIRECTONLY);
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(connection, status, arena->error));
}

static void define_query(void *context) {
  struct definition *definition = context;
  struct query_table *table = definition->table;
  table->name = "sieve_query";
  table->column_count = QUERY_COLUMNS;
  table->argument_count = QUERY_ARGUMENT_LIMIT;
  sqlite3_str *columns = arena_builder(&definition->table->arena);
  for (int i = 0; i < table->column_count; i++)
    sqlite3_str_appendf(columns, "c%d, ", i);
  sqlite3_str_appendall(columns, "sql HIDDEN");
  for (int i = 1; i < table->argument_count; i++)
    sqlite3_str_appendf(columns, ", p%d HIDDEN", i);
  declare(definition, columns);
}

/* SQLite has split the SELECT at its commas. It may also be one string. */
static void read_view_text(struct definition *definition) {
  struct query_table *table = definition->table;
  struct arena *arena = &table->arena;
  sqlite3_str *sql = arena_builder(arena);
  for (int i = 3; i < definition->argument_count; i++)
    sqlite3_str_appendf(sql, "%s%s", i > 3 ? ", " : "", definition->arguments[i]);
  table->name = arena_printf(arena, "%s", definition->arguments[2]);
  table->sql = arena_text(arena, sql);
  struct token first = token_next(table->sql);
  if (first.kind == TOKEN_STRING && token_next(first.end).kind == TOKEN_END)
    table->sql = token_name(arena, first);
}

/* What Sieve's resolver knows of the columns, or NULL: SQLite does not tell their collations. */
static const struct column_type *resolved_columns(struct definition *definition) {
  struct arena *arena = &definition->table->arena;
  int status = translation_cache_get(definition->table->connection, definition->table->sql, true,
                                     &definition->translation, arena->error);
  if (status == SQLITE_AUTH || status == SQLITE_ERROR)
    return NULL;
  arena_check(arena, status);
  const struct resolution *resolution = definition->translation->resolution;
  return resolution && resolution->select->column_count == definition->table->column_count
             ? resolution->select->columns
             : NULL;
}

/* As in a subquery, a second "a" becomes "a:1". */
static const char *distinct_name(struct arena *arena, const char **taken, int count,
                                 const char *wanted) {
  const char *name = wanted;
  for (int i = 0, tries = 0; i < count; i++)
    if (sqlite3_stricmp(taken[i], name) == 0) {
      name = arena_printf(arena, "%s:%d", wanted, ++tries);
      i = -1;
    }
  return taken[count] = name;
}

static void write_view_columns(struct definition *definition, sqlite3_stmt *statement,
                               sqlite3_str *columns) {
  const struct query_table *table = definition->table;
  struct arena *arena = &definition->table->arena;
  const struct column_type *types = resolved_columns(definition);
  const char **taken =
      arena_array(arena, table->column_count + table->argument_count, sizeof *taken);
  for (int i = 0; i < table->column_count; i++) {
    const char *declared = sqlite3_column_decltype(statement, i);
    struct column_type type = {.declared = declared, .affinity = affinity_of_type(declared)};
    sqlite3_str_appendf(columns, "%s\"%w\"", i > 0 ? ", " : "",
                        distinct_name(arena, taken, i, table->column_names[i]));
    typed_table_print_type(columns, types ? &types[i] : &type);
  }
  for (int i = 0; i < table->argument_count; i++) {
    const char *name = sqlite3_bind_parameter_name(statement, i + 1);
    sqlite3_str_appendf(columns, ", \"%w\" HIDDEN",
                        distinct_name(arena, taken, table->column_count + i,
                                      name ? name : arena_printf(arena, "?%d", i + 1)));
  }
}

static void copy_column_names(struct query_table *table, sqlite3_stmt *statement) {
  struct arena *arena = &table->arena;
  table->column_names = arena_array(arena, table->column_count, sizeof *table->column_names);
  for (int i = 0; i < table->column_count; i++) {
    const char *name = sqlite3_column_name(statement, i);
    if (!name)
      arena_fail(arena, SQLITE_NOMEM, "out of memory");
    table->column_names[i] = arena_copy(arena, name, strlen(name));
  }
}

/* A table that cannot connect cannot be dropped, so a view whose SELECT has gone bad, or that a
 * stranger put in a file, connects with a stand-in column and fails when it is read. */
static void define_view(void *context) {
  struct definition *definition = context;
  struct query_table *table = definition->table;
  struct arena *arena = &table->arena;
  read_view_text(definition);
  table->stored = strcmp(definition->arguments[1], "temp") != 0;
  int status =
      table->stored
          ? error_set(arena->error, SQLITE_ERROR,
                      "a sieve_view must be temporary: name it temp.%s, or use CREATE VIEW",
                      table->name)
          : statement_prepare_plain(table->connection, table->sql, &definition->statement,
                                    arena->error);
  sqlite3_str *columns = arena_builder(arena);
  if (status == SQLITE_OK) {
    table->column_count = sqlite3_column_count(definition->statement);
    table->argument_count = sqlite3_bind_parameter_count(definition->statement);
    if (table->argument_count >= QUERY_ARGUMENT_LIMIT)
      arena_fail(arena, SQLITE_ERROR, "a sieve_view has at most %d parameters: use sieve_rewrite()",
                 QUERY_ARGUMENT_LIMIT - 1);
    copy_column_names(table, definition->statement);
    write_view_columns(definition, definition->statement, columns);
  } else if (status == SQLITE_ERROR && !definition->creating) {
    table->column_count = 1;
    sqlite3_str_appendall(columns, "unavailable");
  } else {
    arena_check(arena, status);
  }
  declare(definition, columns);
}

static int define(struct connection *connection, struct definition definition, void (*work)(void *),
                  sqlite3_vtab **result, char **message) {
  struct query_table *table = definition.table = calloc(1, sizeof *table);
  if (!table)
    return SQLITE_NOMEM;
  table->connection = connection;
  struct error error;
  int status = arena_run(&table->arena, work, &definition, &error);
  sqlite3_finalize(definition.statement);
  translation_release(definition.translation);
  if (status == SQLITE_OK) {
    *result = &table->base;
  } else {
    query_disconnect(&table->base);
    *message = sqlite3_mprintf("%s", error.message);
  }
  return status;
}

static int query_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
  (void)db, (void)count, (void)arguments;
  return define(eponymous_connect(context, NULL), (struct definition){0}, define_query, result,
                message);
}

static int view_create(sqlite3 *db, void *connection, int count, const char *const *arguments,
                       sqlite3_vtab **result, char **message) {
  (void)db;
  struct definition definition = {
      .arguments = arguments, .argument_count = count, .creating = true};
  return define(connection, definition, define_view, result, message);
}

static int view_connect(sqlite3 *db, void *connection, int count, const char *const *arguments,
                        sqlite3_vtab **result, char **message) {
  (void)db;
  struct definition definition = {.arguments = arguments, .argument_count = count};
  return define(connection, definition, define_view, result, message);
}

int query_register(struct connection *connection) {
  static const sqlite3_module query = {.xConnect = query_connect, QUERY_TABLE_METHODS};
  static const sqlite3_module view = {.xCreate = view_create,
                                      .xConnect = view_connect,
                                      .xDestroy = query_disconnect,
                                      QUERY_TABLE_METHODS};
  int status = eponymous_add(connection, "sieve_query", &query, NULL, 0);
  return status == SQLITE_OK ? connection_add_module(connection, "sieve_view", &view) : status;
}
