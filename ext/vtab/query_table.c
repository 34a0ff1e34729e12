#include "vtab/query_table.h"

#include "host/nested.h"
#include "host/unsound_plans.h"
#include "rewrite/rewrite.h"
#include "rewrite/statement.h"

#include <stdlib.h>
#include <string.h>

enum {
  TRUSTED_ARGUMENTS = 16 /* SQLite tests later ones again, and NULL equals nothing */
};

/* As the inner loop of a join, a cursor is run again for each outer row. The second run with the
 * same arguments keeps its rows, and later ones replay them. */
struct query_cursor {
  sqlite3_vtab_cursor base;
  const struct query_table *table;
  struct arena arena; /* lives as long as the arguments stay the same */
  struct value arguments[QUERY_ARGUMENT_LIMIT];
  sqlite3_stmt *statement;
  int result_count;
  struct value **rows;
  int64_t row_count, row;
  bool kept, at_end;
};

/* The plan's text has a letter for each argument: y if it is given. */
int query_best_index(sqlite3_vtab *base, sqlite3_index_info *index) {
  const struct query_table *table = (struct query_table *)base;
  char given[QUERY_ARGUMENT_LIMIT + 1] = "";
  for (int argument = 0, passed = 0; argument < table->argument_count; argument++) {
    bool mentioned = false;
    given[argument] = 'n';
    for (int i = 0; i < index->nConstraint && given[argument] == 'n'; i++) {
      const struct sqlite3_index_constraint *constraint = &index->aConstraint[i];
      if (constraint->iColumn != table->column_count + argument ||
          constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
        continue;
      mentioned = true;
      if (constraint->usable) {
        index->aConstraintUsage[i] = (struct sqlite3_index_constraint_usage){++passed, 1};
        given[argument] = 'y';
      }
    }
    if (mentioned && given[argument] == 'n')
      return SQLITE_CONSTRAINT;
  }
  index->estimatedCost = 1e9;
  index->estimatedRows = 1000;
  bloom_filters_suspend(table->connection->db);
  index->idxStr = sqlite3_mprintf("%s", given);
  index->needToFreeIdxStr = true;
  return index->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

int query_disconnect(sqlite3_vtab *base) {
  arena_clear(&((struct query_table *)base)->arena);
  free(base);
  return SQLITE_OK;
}

int query_open(sqlite3_vtab *base, sqlite3_vtab_cursor **result) {
  struct query_cursor *cursor = calloc(1, sizeof *cursor);
  if (!cursor)
    return SQLITE_NOMEM;
  cursor->table = (struct query_table *)base;
  bloom_filters_resume(cursor->table->connection->db);
  *result = &cursor->base;
  return SQLITE_OK;
}

static void forget_run(struct query_cursor *cursor) {
  arena_clear(&cursor->arena);
  cursor->statement = NULL;
  cursor->rows = NULL;
  cursor->row_count = 0;
  cursor->kept = false;
}

int query_close(sqlite3_vtab_cursor *base) {
  forget_run((struct query_cursor *)base);
  free(base);
  return SQLITE_OK;
}

static void copy_bytes(struct arena *arena, struct value *value) {
  if (value_has_bytes(value))
    value->bytes = (const unsigned char *)arena_copy(arena, value->bytes, value->length);
}

static void check_columns(struct query_cursor *cursor) {
  const struct query_table *table = cursor->table;
  if (!table->sql && cursor->result_count > table->column_count)
    arena_fail(&cursor->arena, SQLITE_ERROR,
               "sieve_query gives at most %d columns, and this SELECT has %d: use sieve_view",
               table->column_count, cursor->result_count);
  bool same = table->column_names && cursor->result_count == table->column_count;
  for (int i = 0; same && i < cursor->result_count; i++)
    same = sqlite3_stricmp(table->column_names[i], sqlite3_column_name(cursor->statement, i)) == 0;
  if (table->sql && !same)
    arena_fail(&cursor->arena, SQLITE_ERROR,
               "the columns of %s have changed: drop it and create it again", table->name);
}

static void start_run(void *context) {
  struct query_cursor *cursor = context;
  const struct query_table *table = cursor->table;
  struct arena *arena = &cursor->arena;
  for (int i = 0; i < table->argument_count; i++)
    copy_bytes(arena, &cursor->arguments[i]);
  if (table->stored)
    arena_fail(arena, SQLITE_ERROR, "%s is a sieve_view outside temp: drop it", table->name);
  int first = table->sql ? 0 : 1;
  if (!table->sql && cursor->arguments[0].type != SQLITE_TEXT)
    arena_fail(arena, SQLITE_ERROR, "sieve_query takes the text of a SELECT, then its parameters");
  const char *sql = table->sql ? table->sql : (const char *)cursor->arguments[0].bytes;
  sqlite3_stmt *statement;
  arena_check(arena, statement_prepare(table->connection, sql, &statement, arena->error));
  arena_defer(arena, finalize_statement, statement);
  cursor->statement = statement;
  cursor->result_count = sqlite3_column_count(statement);
  check_columns(cursor);
  int status = parameters_bind(
      statement, (struct parameters){cursor->arguments + first, table->argument_count - first});
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(table->connection, status, arena->error));
  cursor->at_end = !step_in_arena(table->connection, arena, statement);
}

static void keep_rows(void *context) {
  struct query_cursor *cursor = context;
  struct arena *arena = &cursor->arena;
  sqlite3_reset(cursor->statement);
  while (step_in_arena(cursor->table->connection, arena, cursor->statement)) {
    struct value *row = arena_array(arena, cursor->result_count, sizeof *row);
    for (int i = 0; i < cursor->result_count; i++) {
      if (value_from_column(cursor->statement, i, &row[i]) != SQLITE_OK)
        arena_check(arena, error_no_memory(arena->error));
      copy_bytes(arena, &row[i]);
    }
    ARENA_PUSH(arena, cursor->rows, cursor->row_count, row);
  }
  cursor->kept = true;
}

static int read_arguments(const struct query_table *table, const char *given,
                          sqlite3_value **values, struct value *arguments, struct error *error) {
  for (int i = 0, passed = 0; i < table->argument_count; i++) {
    arguments[i] = value_null();
    if (given[i] != 'y')
      continue;
    if (value_from_sqlite(values[passed++], &arguments[i]) != SQLITE_OK)
      return error_no_memory(error);
    if (arguments[i].type == SQLITE_NULL && (passed > TRUSTED_ARGUMENTS || i >= TRUSTED_ARGUMENTS))
      return error_set(error, SQLITE_ERROR,
                       "argument %d of %s is NULL, which SQLite allows only in the first %d: "
                       "use sieve_rewrite()",
                       i + 1, table->name, TRUSTED_ARGUMENTS);
  }
  return SQLITE_OK;
}

static int run(struct query_cursor *cursor, const struct value *arguments, struct error *error) {
  bool again = cursor->statement != NULL;
  for (int i = 0; again && i < cursor->table->argument_count; i++)
    again = value_compare_exactly(&arguments[i], &cursor->arguments[i]) == 0;
  cursor->row = 0;
  if (again)
    return cursor->kept ? SQLITE_OK : arena_run(&cursor->arena, keep_rows, cursor, error);
  forget_run(cursor);
  memcpy(cursor->arguments, arguments, cursor->table->argument_count * sizeof *arguments);
  return arena_run(&cursor->arena, start_run, cursor, error);
}

int query_filter(sqlite3_vtab_cursor *base, int plan, const char *given, int count,
                 sqlite3_value **values) {
  (void)plan, (void)count;
  struct query_cursor *cursor = (struct query_cursor *)base;
  struct connection *connection = cursor->table->connection;
  struct value arguments[QUERY_ARGUMENT_LIMIT];
  struct error error;
  int status = read_arguments(cursor->table, given, values, arguments, &error);
  if (status == SQLITE_OK && (status = nesting_enter(connection, &error)) == SQLITE_OK) {
    status = run(cursor, arguments, &error);
    nesting_leave(connection);
  }
  if (status == SQLITE_OK)
    return SQLITE_OK;
  forget_run(cursor);
  return error_to_table(&error, base->pVtab);
}

int query_next(sqlite3_vtab_cursor *base) {
  struct query_cursor *cursor = (struct query_cursor *)base;
  struct connection *connection = cursor->table->connection;
  cursor->row++;
  if (cursor->kept)
    return SQLITE_OK;
  struct error error;
  if (nesting_enter(connection, &error) != SQLITE_OK)
    return error_to_table(&error, base->pVtab);
  int status = sqlite3_step(cursor->statement);
  nesting_leave(connection);
  cursor->at_end = status != SQLITE_ROW;
  if (status == SQLITE_ROW || status == SQLITE_DONE)
    return SQLITE_OK;
  connection_error(connection, status, &error);
  return error_to_table(&error, base->pVtab);
}

int query_eof(sqlite3_vtab_cursor *base) {
  const struct query_cursor *cursor = (struct query_cursor *)base;
  return cursor->kept ? cursor->row >= cursor->row_count : cursor->at_end;
}

int query_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
  const struct query_cursor *cursor = (struct query_cursor *)base;
  if (column >= cursor->table->column_count)
    value_result(context, &cursor->arguments[column - cursor->table->column_count]);
  else if (column < cursor->result_count && cursor->kept)
    value_result(context, &cursor->rows[cursor->row][column]);
  else if (column < cursor->result_count)
    sqlite3_result_value(context, sqlite3_column_value(cursor->statement, column));
  return SQLITE_OK;
}

int query_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid) {
  *rowid = ((struct query_cursor *)base)->row + 1;
  return SQLITE_OK;
}
