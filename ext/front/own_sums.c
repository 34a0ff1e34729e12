#include "front/own_sums.h"

#include "front/token.h"
#include "host/nested.h"

#include <string.h>

static const char *const names[] = {"sum", "total", "avg"};

enum verdict {
  UNASKED,
  ALLOWED,
  REFUSED
};

static int find_name(const char *text, size_t length) {
  for (int i = 0; i < COUNT_OF(names); i++)
    if (strlen(names[i]) == length && memcmp(names[i], text, length) == 0)
      return i;
  return -1;
}

bool own_sums_serve(const struct expr *expr) {
  return expr->kind == EXPR_AGGREGATE && expr->built_in &&
         find_name(expr->text, strlen(expr->text)) >= 0;
}

/* The name that a token is, if the mark stands between it and `gap`; else -1. */
static int marked_name(const char *gap, struct token token) {
  size_t mark = strlen(OWN_SUM_MARK);
  if ((size_t)(token.start - gap) < mark || memcmp(token.start - mark, OWN_SUM_MARK, mark) != 0)
    return -1;
  return find_name(token.start, (size_t)(token.end - token.start));
}

/* A call that the authorizer denies does not prepare, and one that it ignores is NULL. */
static enum verdict ask_authorizer(struct connection *connection, struct arena *arena,
                                   const char *name) {
  struct error error;
  sqlite3_stmt *probe = NULL;
  int status = prepare_statement(
      connection, arena_printf(arena, "SELECT %s(1) = sieve_%s(1)", name, name), &probe, &error);
  if (status == SQLITE_ERROR || status == SQLITE_AUTH)
    return REFUSED;
  if (status != SQLITE_OK)
    arena_fail(arena, status, "%s", error.message);
  arena_defer(arena, finalize_statement, probe);
  bool allowed = step_in_arena(connection, arena, probe) && sqlite3_column_int(probe, 0);
  sqlite3_reset(probe);
  return allowed ? ALLOWED : REFUSED;
}

const char *own_sums_apply(struct connection *connection, struct arena *arena, const char *sql) {
  if (!strstr(sql, OWN_SUM_MARK))
    return sql;
  enum verdict verdicts[COUNT_OF(names)] = {UNASKED};
  sqlite3_str *own = arena_builder(arena);
  for (struct token token = token_next(sql); token.kind != TOKEN_END; token = token_next(sql)) {
    int name = marked_name(sql, token);
    if (name >= 0 && verdicts[name] == UNASKED)
      verdicts[name] = ask_authorizer(connection, arena, names[name]);
    if (name >= 0 && verdicts[name] == ALLOWED)
      sqlite3_str_appendf(own, " sieve_%s", names[name]);
    else
      sqlite3_str_append(own, sql, (int)(token.end - sql));
    sql = token.end;
  }
  return arena_text(arena, own);
}
