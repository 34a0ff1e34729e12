/* Outer joins that the WHERE turns into simpler ones. If it drops every row in which a table is
 * absent, no later RIGHT or FULL join need keep the rows that lack that table. */
#include "front/resolve_internal.h"

static int least(int a, int b) {
  return a < b ? a : b;
}

/* The first of the core's items whose absence makes the expression NULL, or their count. */
static int first_needed(const struct core *core, struct ast *ast) {
  ast = ast_uncollated(ast);
  if (ast->kind == AST_COLUMN && !ast_is_merged(ast) && ast->item->core == core)
    return ast->item->index;
  if (ast->kind != AST_OPERATION)
    return core->item_count;
  enum expr_kind operation = ast->operation;
  if (operation >= EXPR_ADD && operation <= EXPR_GREATER_EQUAL)
    return least(first_needed(core, ast->children[0]), first_needed(core, ast->children[1]));
  bool is_unary = (operation >= EXPR_NEGATE && operation <= EXPR_NOT) || operation == EXPR_CAST;
  return is_unary || operation == EXPR_BETWEEN ? first_needed(core, ast->children[0])
                                               : core->item_count;
}

/* The first item without which the condition is not true. */
static int first_required(const struct core *core, struct ast *ast) {
  ast = ast_unwrapped(ast);
  if (ast_is(ast, EXPR_AND))
    return least(first_required(core, ast->children[0]), first_required(core, ast->children[1]));
  bool is_in = ast_is(ast, EXPR_IN_LIST) || ast_is(ast, EXPR_IN_SELECT);
  return first_needed(core, is_in && !ast->negated ? ast->children[0] : ast);
}

void simplify_outer_joins(struct core *core) {
  const struct ast *where = ast_child(core->ast, AST_WHERE);
  if (!where || core->obstacle)
    return;
  for (int i = first_required(core, where->children[0]) + 1; i < core->item_count; i++) {
    struct item *item = core->items[i];
    if (item->join >= JOIN_RIGHT)
      item->join = item->join == JOIN_FULL ? JOIN_LEFT : JOIN_INNER;
  }
}
