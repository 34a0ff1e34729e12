/* A sieve table's life and its part in transactions. */
#include "vtab/table.h"

#include "vtab/scan_plan.h"
#include "vtab/table_columns.h"

#include <limits.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
  FIRST_DEFINITION = 3 /* among the arguments, after the module, the schema and the name */
};

static struct table *table_around(struct source_table *listed) {
  return (struct table *)((char *)listed - offsetof(struct table, listed));
}

static int open_source(struct source_table *listed, struct source **source, struct error *error);

struct table *table_of(struct source_table *listed) {
  return listed && listed->open == open_source ? table_around(listed) : NULL;
}

/* When the schema is reloaded inside a transaction, SQLite connects the table a second time, and
 * the first connection may still hold changes. */
static int save_twins(const struct table *table, struct error *error) {
  int status = SQLITE_OK;
  struct source_table *each = table->connection->tables;
  for (; each && status == SQLITE_OK; each = each->next) {
    struct table *twin = table_of(each);
    if (twin && !column_table_is_saved(twin->rows) && !strcmp(each->schema, table->listed.schema) &&
        !sqlite3_stricmp(each->name, table->listed.name))
      status = column_table_save(twin->rows, error);
  }
  return status;
}

static int table_begin_reading(struct table *table, struct error *error) {
  int status = column_table_is_saved(table->rows) ? save_twins(table, error) : SQLITE_OK;
  return status == SQLITE_OK ? column_table_refresh(table->rows, error) : status;
}

int table_begin_changing(struct table *table, struct error *error) {
  int status =
      table->misses_savepoints ? column_table_join_savepoints(table->rows, error) : SQLITE_OK;
  if (status != SQLITE_OK)
    return status;
  table->misses_savepoints = false;
  return table_begin_reading(table, error);
}

/* An INSERT of no rows takes the write lock, and is put to the authorizer. */
int table_join_transaction(struct table *table, struct error *error) {
  const struct source_table *listed = &table->listed;
  char *sql = sqlite3_mprintf("INSERT INTO \"%w\".\"%w\"(\"%w\") SELECT NULL WHERE 0",
                              listed->schema, listed->name, listed->columns[0].name);
  if (!sql)
    return error_no_memory(error);
  int status = sqlite3_exec(table->connection->db, sql, NULL, NULL, NULL);
  sqlite3_free(sql);
  if (status != SQLITE_OK)
    return connection_error(table->connection, status, error);
  if (!table->is_writing)
    return error_set(error, SQLITE_AUTH, "not authorized to write to %s", listed->name);
  return table_begin_changing(table, error);
}

static int open_source(struct source_table *listed, struct source **source, struct error *error) {
  struct table *table = table_around(listed);
  int status = column_table_is_saved(table->rows) ? save_twins(table, error) : SQLITE_OK;
  return status == SQLITE_OK ? column_table_source(table->rows, source, error) : status;
}

static int check(struct source_table *listed, struct error *error) {
  return column_table_check(table_around(listed)->rows, error);
}

static int optimize(struct source_table *listed, struct error *error) {
  struct table *table = table_around(listed);
  int status = table_join_transaction(table, error);
  return status == SQLITE_OK ? column_table_optimize(table->rows, error) : status;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
  return scan_plan_choose(base, &((struct table *)base)->cursors.table, info);
}

static int open_scan(sqlite3_vtab *base, struct row_scan *scan, struct error *error) {
  struct table *table = (struct table *)base;
  row_scan_open_table(scan, table->rows);
  return table_begin_reading(table, error);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  return cursor_open(&((struct table *)base)->cursors, result);
}

struct opening {
  struct table *table;
  int argument_count;
  const char *const *arguments;
  bool creates;
};

static void declare(struct table *table, const char *const *definitions, int count) {
  struct arena *arena = &table->arena;
  struct column_type *columns = arena_array(arena, (size_t)count, sizeof *columns);
  table->not_null = arena_array(arena, (size_t)count, sizeof *table->not_null);
  table->row = arena_array(arena, (size_t)count, sizeof *table->row);
  table->listed.columns = columns;
  table->listed.column_count = count;
  sqlite3_str *sql = arena_builder(arena);
  for (int i = 0; i < count; i++) {
    column_definition_read(arena, definitions[i], &columns[i], &table->not_null[i]);
    table->has_not_null |= table->not_null[i];
    sqlite3_str_appendf(sql, "%s%s", i ? ", " : "CREATE TABLE x(", definitions[i]);
  }
  sqlite3_str_appendall(sql, ")");
  sqlite3 *db = table->connection->db;
  int status = sqlite3_declare_vtab(db, arena_text(arena, sql));
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(table->connection, status, arena->error));
  sqlite3_vtab_config(db, SQLITE_VTAB_CONSTRAINT_SUPPORT, 1);
  sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
}

static void set_up(void *context) {
  const struct opening *opening = context;
  struct table *table = opening->table;
  struct source_table *listed = &table->listed;
  struct arena *arena = &table->arena;
  *listed = (struct source_table){.schema = arena_printf(arena, "%s", opening->arguments[1]),
                                  .name = arena_printf(arena, "%s", opening->arguments[2]),
                                  .open = open_source,
                                  .check = check,
                                  .optimize = optimize};
  listed->serves = listed->name;
  if (opening->argument_count == FIRST_DEFINITION)
    arena_fail(arena, SQLITE_ERROR, "%s needs columns, as in USING sieve(day TEXT, amount REAL)",
               listed->name);
  declare(table, opening->arguments + FIRST_DEFINITION, opening->argument_count - FIRST_DEFINITION);
  table->rows =
      column_table_open(table->connection, listed->schema, listed->name, listed->column_count);
  if (!table->rows)
    arena_check(arena, error_no_memory(arena->error));
  if (opening->creates)
    arena_check(arena, column_table_create(table->rows, arena->error));
}

static void free_table(struct source_table *listed) {
  struct table *table = table_around(listed);
  column_table_close(table->rows);
  arena_clear(&table->arena);
  connection_release(table->connection);
  sqlite3_free(table->base.zErrMsg);
  free(table);
}

static int disconnect(sqlite3_vtab *base) {
  struct table *table = (struct table *)base;
  source_table_free(table->connection, &table->listed, free_table);
  return SQLITE_OK;
}

static int open_table(struct connection *connection, struct opening opening, sqlite3_vtab **result,
                      char **message) {
  struct table *table = opening.table = calloc(1, sizeof *table);
  if (!table)
    return SQLITE_NOMEM;
  table->connection = connection_retain(connection);
  table->is_writing = table->misses_savepoints = opening.creates;
  table->unsaved_savepoint = INT_MAX;
  table->cursors =
      (struct cursor_source){{connection, .listed = &table->listed}, .open_scan = open_scan};
  struct error error;
  int status = arena_run(&table->arena, set_up, &opening, &error);
  if (status != SQLITE_OK) {
    *message = sqlite3_mprintf("%s", error.message);
    disconnect(&table->base);
    return status;
  }
  source_table_add(connection, &table->listed);
  *result = &table->base;
  return SQLITE_OK;
}

static int create(sqlite3 *db, void *connection, int count, const char *const *arguments,
                  sqlite3_vtab **result, char **message) {
  (void)db;
  return open_table(connection, (struct opening){NULL, count, arguments, true}, result, message);
}

static int connect_table(sqlite3 *db, void *connection, int count, const char *const *arguments,
                         sqlite3_vtab **result, char **message) {
  (void)db;
  return open_table(connection, (struct opening){NULL, count, arguments, false}, result, message);
}

static int destroy(sqlite3_vtab *base) {
  struct error error;
  int status = column_table_drop(((struct table *)base)->rows, &error);
  return status == SQLITE_OK ? disconnect(base) : error_to_table(&error, base);
}

static int rename_table(sqlite3_vtab *base, const char *name) {
  struct error error;
  int status = column_table_rename(((struct table *)base)->rows, name, &error);
  return status == SQLITE_OK ? status : error_to_table(&error, base);
}

static int begin(sqlite3_vtab *base) {
  ((struct table *)base)->is_writing = true;
  return SQLITE_OK;
}

static int save(sqlite3_vtab *base) {
  struct error error;
  int status = column_table_save(((struct table *)base)->rows, &error);
  return status == SQLITE_OK ? status : error_to_table(&error, base);
}

static int end(sqlite3_vtab *base) {
  struct table *table = (struct table *)base;
  table->is_writing = table->misses_savepoints = false;
  table->unsaved_savepoint = INT_MAX;
  return SQLITE_OK;
}

static int roll_back(sqlite3_vtab *base) {
  column_table_discard(((struct table *)base)->rows);
  return end(base);
}

static int open_savepoint(sqlite3_vtab *base, int level) {
  struct table *table = (struct table *)base;
  table->misses_savepoints = false;
  int status = save(base);
  if (column_table_is_saved(table->rows))
    table->unsaved_savepoint = INT_MAX;
  else if (level < table->unsaved_savepoint)
    table->unsaved_savepoint = level;
  return status;
}

static int release_savepoint(sqlite3_vtab *base, int level) {
  struct table *table = (struct table *)base;
  if (level <= table->unsaved_savepoint)
    table->unsaved_savepoint = INT_MAX;
  return SQLITE_OK;
}

static int roll_back_to(sqlite3_vtab *base, int level) {
  struct table *table = (struct table *)base;
  if (level < table->unsaved_savepoint) {
    column_table_discard(table->rows);
    table->unsaved_savepoint = INT_MAX;
  }
  return SQLITE_OK;
}

static int check_integrity(sqlite3_vtab *base, const char *schema, const char *name, int flags,
                           char **message) {
  (void)schema, (void)name, (void)flags;
  struct error error;
  int status = check(&((struct table *)base)->listed, &error);
  if ((status & 0xff) != SQLITE_CORRUPT)
    return status == SQLITE_OK ? status : error_to_table(&error, base);
  *message = sqlite3_mprintf("%s", error.message);
  return *message ? SQLITE_OK : SQLITE_NOMEM;
}

/* SQLite 3.44 added xIntegrity to the end of a module. The host may be newer than the headers. */
static const struct {
  sqlite3_module methods;
#if SQLITE_VERSION_NUMBER < 3044000
  int (*xIntegrity)(sqlite3_vtab *, const char *, const char *, int, char **);
#endif
} module = {
#if SQLITE_VERSION_NUMBER < 3044000
    .xIntegrity = check_integrity,
#else
    .methods.xIntegrity = check_integrity,
#endif
    .methods.iVersion = 4,
    .methods.xCreate = create,
    .methods.xConnect = connect_table,
    .methods.xBestIndex = best_index,
    .methods.xDisconnect = disconnect,
    .methods.xDestroy = destroy,
    .methods.xOpen = open_cursor,
    .methods.xClose = cursor_close,
    .methods.xFilter = cursor_filter,
    .methods.xNext = cursor_next,
    .methods.xEof = cursor_ended,
    .methods.xColumn = cursor_column,
    .methods.xRowid = cursor_rowid,
    .methods.xUpdate = table_update,
    .methods.xBegin = begin,
    .methods.xSync = save,
    .methods.xCommit = end,
    .methods.xRollback = roll_back,
    .methods.xRename = rename_table,
    .methods.xSavepoint = open_savepoint,
    .methods.xRelease = release_savepoint,
    .methods.xRollbackTo = roll_back_to,
    .methods.xShadowName = column_table_is_shadow,
};

int table_register(struct connection *connection) {
  return connection_add_module(connection, "sieve", &module.methods);
}
