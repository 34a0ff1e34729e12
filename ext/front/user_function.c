#include "front/user_function.h"

#include <string.h>

const struct user_function *user_function_find(const struct connection *connection,
                                               const char *name) {
  const struct user_function *each = connection->user_functions;
  while (each && sqlite3_stricmp(each->name, name) != 0)
    each = each->next;
  return each;
}

const struct user_function *user_function_called(const struct connection *connection,
                                                 const struct expr *call,
                                                 enum definition_kind kind) {
  const struct user_function *function = user_function_find(connection, call->text);
  bool fits =
      function && function->kind == kind && function->argument_count == call->argument_count;
  return fits ? function : NULL;
}

const struct user_function *user_state_called(const struct connection *connection,
                                              const struct expr *call) {
  if (call->kind != EXPR_AGGREGATE)
    return NULL;
  for (const struct user_function *each = connection->user_functions; each; each = each->next) {
    size_t length = strlen(each->name);
    if (sqlite3_strnicmp(call->text, each->name, (int)length) == 0 &&
        sqlite3_stricmp(call->text + length, STATE_SUFFIX) == 0)
      return each->kind == DEFINITION_AGGREGATE && each->argument_count == call->argument_count
                 ? each
                 : NULL;
  }
  return NULL;
}

struct search {
  const struct connection *connection;
  bool found;
};

static void look_for_call(void *context, const struct expr *expr) {
  struct search *search = context;
  search->found |= (expr->kind == EXPR_FUNCTION || expr->kind == EXPR_AGGREGATE) &&
                   (user_function_find(search->connection, expr->text) ||
                    user_state_called(search->connection, expr));
}

bool block_calls_user(const struct connection *connection, const struct block *block) {
  struct search search = {connection, false};
  if (connection->user_functions)
    block_visit(block, look_for_call, &search);
  return search.found;
}
