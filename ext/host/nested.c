#include "host/nested.h"

#include <string.h>

void finalize_statement(void *statement) {
  sqlite3_finalize(statement);
}

int prepare_statement(struct connection *connection, const char *sql, sqlite3_stmt **statement,
                      struct error *error) {
  int status = sqlite3_prepare_v2(connection->db, sql, -1, statement, NULL);
  return status == SQLITE_OK ? status : connection_error(connection, status, error);
}

sqlite3_stmt *prepare_in_arena(struct connection *connection, struct arena *arena,
                               const char *sql) {
  sqlite3_stmt *statement;
  arena_check(arena, prepare_statement(connection, sql, &statement, arena->error));
  arena_defer(arena, finalize_statement, statement);
  return statement;
}

bool step_in_arena(struct connection *connection, struct arena *arena, sqlite3_stmt *statement) {
  int status = sqlite3_step(statement);
  if (status == SQLITE_ROW || status == SQLITE_DONE)
    return status == SQLITE_ROW;
  status = connection_error(connection, status, arena->error);
  sqlite3_reset(statement);
  arena_check(arena, status);
  return false;
}

void execute_in_arena(struct connection *connection, struct arena *arena, const char *sql) {
  sqlite3_stmt *statement = prepare_in_arena(connection, arena, sql);
  while (step_in_arena(connection, arena, statement))
    continue;
}

const char *text_column(struct arena *arena, sqlite3_stmt *row, int column) {
  bool null = sqlite3_column_type(row, column) == SQLITE_NULL;
  const char *text = null ? "" : (const char *)sqlite3_column_text(row, column);
  if (!text)
    arena_check(arena, error_no_memory(arena->error));
  return text;
}

const char *copy_column(struct arena *arena, sqlite3_stmt *row, int column) {
  const char *text = text_column(arena, row, column);
  return arena_copy(arena, text, strlen(text));
}
