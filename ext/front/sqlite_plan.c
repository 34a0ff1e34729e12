#include "front/sqlite_plan.h"

#include "front/bind_internal.h"

#include <stdlib.h>
#include <string.h>

/* What follows `start` in the text, or NULL if that does not begin so. */
static const char *after(const char *text, const char *start) {
  size_t length = strlen(start);
  return text && strncmp(text, start, length) == 0 ? text + length : NULL;
}

void sqlite_plan_print_select(struct arena *arena, sqlite3_str *sql, const struct block *block,
                              bool with_having) {
  if (!block->distinct) {
    block_print(sql, block, with_having);
    return;
  }
  struct block rows = *block;
  rows.key_count = 0;
  sqlite3_str *plain = arena_builder(arena);
  block_print(plain, &rows, false);
  sqlite3_str_appendf(sql, "SELECT DISTINCT%s", after(arena_text(arena, plain), "SELECT"));
}

static void add_loop(struct arena *arena, struct sqlite_plan *plan, const char *line, bool nested) {
  const char *name = after(line, "SEARCH ");
  struct sqlite_loop loop = {.detail = "", .number = -1, .nested = nested, .searches = name};
  if (!name && !(name = after(line, "SCAN ")))
    return;
  const char *digits = after(name, RELATION_PREFIX);
  if (digits) {
    char *rest;
    loop.number = (int)strtol(digits, &rest, 10);
    loop.detail = arena_copy(arena, rest, strlen(rest));
  }
  ARENA_PUSH(arena, plan->loops, plan->loop_count, loop);
}

struct sqlite_plan sqlite_plan_of(struct connection *connection, struct arena *arena,
                                  const struct block *block, struct parameters parameters,
                                  bool with_order) {
  enum {
    PARENT = 1,
    DETAIL = 3
  };
  sqlite3_str *sql = arena_builder(arena);
  sqlite3_str_appendall(sql, "EXPLAIN QUERY PLAN ");
  sqlite_plan_print_select(arena, sql, block, false);
  if (with_order)
    block_print_order(sql, block);
  sqlite3_stmt *row = prepare_in_arena(connection, arena, arena_text(arena, sql));
  int status = parameters_bind(row, parameters);
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(connection, status, arena->error));
  struct sqlite_plan plan = {0};
  while (step_in_arena(connection, arena, row)) {
    const char *line = text_column(arena, row, DETAIL);
    bool nested = sqlite3_column_int(row, PARENT) != 0;
    add_loop(arena, &plan, line, nested);
    if (nested)
      continue;
    plan.sorts_rows |= after(line, "USE TEMP B-TREE FOR ORDER BY") != NULL;
    plan.sorts_groups |= after(line, "USE TEMP B-TREE FOR GROUP BY") != NULL;
  }
  return plan;
}

const struct sqlite_loop *sqlite_plan_find(const struct sqlite_plan *plan,
                                           const struct relation *relation) {
  for (int i = 0; i < plan->loop_count; i++)
    if (plan->loops[i].number == ((const struct bound_relation *)relation)->number)
      return &plan->loops[i];
  return NULL;
}

static bool ends_name(const char *rest) {
  return rest && (!*rest || after(rest, " (") || after(rest, " LEFT-JOIN"));
}

const struct btree *sqlite_loop_btree(const struct sqlite_loop *loop,
                                      const struct relation *relation) {
  const char *name = after(loop->detail, " USING INDEX ");
  name = name ? name : after(loop->detail, " USING COVERING INDEX ");
  const struct btree *longest = NULL;
  for (int i = 0; relation->named && i < relation->named->btree_count; i++) {
    const struct btree *btree = &relation->named->btrees[i];
    if (ends_name(after(name, btree->name)) &&
        (!longest || strlen(btree->name) > strlen(longest->name)))
      longest = btree;
  }
  return longest;
}

bool sqlite_loop_walks_table(const struct sqlite_loop *loop, const struct relation *relation) {
  if (!relation->access)
    return relation->table != NULL;
  return ends_name(loop->detail) || after(loop->detail, " USING INTEGER PRIMARY KEY") ||
         after(loop->detail, " USING PRIMARY KEY");
}

bool sqlite_loop_is_automatic(const struct sqlite_loop *loop) {
  return after(loop->detail, " USING AUTOMATIC ") != NULL;
}

bool sqlite_loop_searches_by(const struct sqlite_loop *loop, const char *column) {
  for (const char *term = strchr(loop->detail, '('); term; term = strchr(term + 1, ' '))
    if (after(after(term + 1, column), "=?"))
      return true;
  return false;
}
