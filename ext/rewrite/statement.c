#include "rewrite/statement.h"

#include "front/authorizer.h"
#include "front/token.h"
#include "host/nested.h"
#include "rewrite/named_files.h"
#include "rewrite/rewrite.h"
#include "rewrite/translation_cache.h"

static bool is_blank(const char *sql) {
  struct token token = token_next(sql);
  while (token_is(token, ";"))
    token = token_next(token.end);
  return token.kind == TOKEN_END;
}

int statement_prepare_plain(struct connection *connection, const char *sql,
                            sqlite3_stmt **statement, struct error *error) {
  *statement = NULL;
  const char *rest = NULL;
  if (token_is_among(token_next(sql), "SELECT WITH VALUES")) {
    int status = sqlite3_prepare_v2(connection->db, sql, -1, statement, &rest);
    if (status != SQLITE_OK)
      return connection_error(connection, status, error);
  }
  if (*statement && sqlite3_stmt_readonly(*statement) && is_blank(rest))
    return SQLITE_OK;
  sqlite3_finalize(*statement);
  *statement = NULL;
  return error_set(error, SQLITE_ERROR,
                   "Sieve takes one read-only SELECT here, and was given: %.60s", sql);
}

static int prepare_as(struct connection *connection, const char *sql, enum rewrite_mode mode,
                      sqlite3_stmt **statement, struct error *error) {
  *statement = NULL;
  if (named_files_provide(connection, sql, -1, NULL, error) != SQLITE_OK)
    return error->code;
  return rewrite_and_prepare(connection, sql, mode, statement_prepare_plain, statement, error);
}

int statement_prepare(struct connection *connection, const char *sql, sqlite3_stmt **statement,
                      struct error *error) {
  return prepare_as(connection, sql, REWRITE_QUERY, statement, error);
}

sqlite3_stmt *statement_nested(struct connection *connection, struct arena *arena, const char *sql,
                               struct parameters parameters, enum nested nested) {
  static const enum rewrite_mode modes[] = {REWRITE_NESTED, REWRITE_BLOCKS, REWRITE_INNER_BLOCKS};
  sqlite3_stmt *statement;
  arena_check(arena, rewrite_and_prepare(connection, sql, modes[nested], prepare_statement,
                                         &statement, arena->error));
  arena_defer(arena, finalize_statement, statement);
  int status = parameters_bind(statement, parameters);
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(connection, status, arena->error));
  return statement;
}

struct single_block statement_block(struct connection *connection, struct arena *arena,
                                    const char *sql) {
  sqlite3_stmt *statement;
  arena_check(arena, statement_prepare_plain(connection, sql, &statement, arena->error));
  sqlite3_finalize(statement);
  struct translation *translation;
  arena_check(arena, translation_cache_get(connection, sql, true, &translation, arena->error));
  arena_defer(arena, translation_release, translation);
  const struct resolution *resolution = translation->resolution;
  if (!resolution || resolution->select->core_count > 1)
    arena_fail(arena, SIEVE_DECLINED, "%s",
               resolution ? "it is a compound SELECT" : translation->reason);
  struct core *core = resolution->select->cores[0];
  struct candidate *candidate;
  arena_check(arena, translation_bind(translation, core, &candidate, arena->error));
  arena_check(arena, authorizer_check(connection, resolution, arena->error));
  const struct binding *binding = candidate->binding;
  bool has_tail = binding->distinct || (core->holds & HOLDS_WINDOW) ||
                  ast_child(core->ast, AST_HAVING) || ast_child(core->select->ast, AST_LIMIT) ||
                  (ast_child(core->select->ast, AST_ORDER) &&
                   !(binding->block->sorted && binding->block->grouped));
  return (struct single_block){binding->block, binding->sql, binding->results, core->output_count,
                               has_tail};
}

sqlite3_stmt *argument_query(struct call *call, sqlite3_value *argument, bool for_columns) {
  struct arena *arena = &call->arena;
  sqlite3_stmt *statement = NULL;
  const char *sql = argument_text(arena, argument, "the query");
  enum rewrite_mode mode = for_columns ? REWRITE_COLUMNS : REWRITE_QUERY;
  arena_check(arena, prepare_as(call->connection, sql, mode, &statement, arena->error));
  arena_defer(arena, finalize_statement, statement);
  return statement;
}

sqlite3_stmt *argument_query_with(struct call *call, int index, bool for_columns) {
  struct arena *arena = &call->arena;
  sqlite3_stmt *statement = argument_query(call, call->arguments[index], for_columns);
  int wanted = sqlite3_bind_parameter_count(statement);
  if (wanted != call->count - index - 1)
    arena_fail(arena, SQLITE_ERROR, "the query has %d parameters, but %d values were given", wanted,
               call->count - index - 1);
  for (int i = 1; i <= wanted; i++) {
    int status = sqlite3_bind_value(statement, i, call->arguments[index + i]);
    if (status != SQLITE_OK)
      arena_check(arena, connection_error(call->connection, status, arena->error));
  }
  return statement;
}
