/* Resolved AST nodes to struct expr. */
#include "front/bind_internal.h"

#include "column/source.h"
#include "front/sheet_function.h"

#include <string.h>

/* An expression of the AST node's type. */
static struct expr *new_expr(struct binder *binder, enum expr_kind kind, const struct ast *ast) {
  struct expr *expr = ARENA_NEW(binder->arena, struct expr);
  expr->kind = kind;
  expr->affinity = ast->type.affinity;
  expr->collation = ast->type.collation;
  expr->explicit_collation = ast->explicit_collation;
  return expr;
}

static void add_argument(struct binder *binder, struct expr *expr, struct expr *argument) {
  ARENA_PUSH(binder->arena, expr->arguments, expr->argument_count, argument);
}

static struct expr *add_arguments(struct binder *binder, const struct instance *instance,
                                  struct expr *expr, struct ast *const *asts, int count) {
  for (int i = 0; i < count; i++)
    add_argument(binder, expr, bind_expression(binder, instance, asts[i]));
  return expr;
}

/* An operation that the text does not spell out, over one or two operands. */
static struct expr *combine(struct binder *binder, enum expr_kind kind, struct expr *left,
                            struct expr *right) {
  struct expr *expr = ARENA_NEW(binder->arena, struct expr);
  const struct expr *collated = !left->explicit_collation && right ? right : left;
  expr->kind = kind;
  expr->explicit_collation = collated->explicit_collation;
  expr->collation = collated->explicit_collation ? collated->collation : NULL;
  add_argument(binder, expr, left);
  if (right)
    add_argument(binder, expr, right);
  return expr;
}

static const struct instance *find_instance(struct binder *binder, const struct instance *instance,
                                            const struct core *core) {
  while (instance && instance->core != core)
    instance = instance->outer;
  if (!instance)
    binder_decline(binder, "it names a column of the query around it");
  return instance;
}

/* Whether a column of a compound whose parts differ in affinity may be read here. */
static bool admit_unsure(struct binder *binder, struct relation *relation, const struct ast *ast) {
  const struct select *select = ast->item->select;
  if (!binder->only_values || !select || select->recursive)
    return false;
  if (!relation->doubtful_affinities)
    relation->doubtful_affinities =
        arena_array(binder->arena, relation->column_count, sizeof *relation->doubtful_affinities);
  for (int i = 0; i < select->core_count; i++) {
    const struct ast *part = select->cores[i]->outputs[ast->index].expression;
    if (part->unsure || select->cores[i]->ast->values ||
        (i > 0 && select->cores[i]->ast->compound != COMPOUND_ALL))
      return false;
    relation->doubtful_affinities[ast->index] |= 1U << part->type.affinity;
  }
  return true;
}

static struct expr *bind_column(struct binder *binder, const struct instance *instance,
                                struct ast *ast) {
  const struct item *item = ast->item;
  instance = find_instance(binder, instance, item->core);
  if (item->index < instance->enclosed_items)
    return outer_join_column(binder, instance->enclosed, ast);
  const struct instance *merged = instance->merged[item->index];
  if (merged)
    return bind_expression(binder, merged, merged->core->outputs[ast->index].expression);
  if (!instance->relations[item->index])
    binder_decline(binder, "the ON of a join names a table to its right");
  if (ast->index != COLUMN_ROWID) {
    if ((ast->unsure && !admit_unsure(binder, &instance->relations[item->index]->relation, ast)) ||
        sqlite3_strglob("sieve_column:*", ast->type.name) == 0)
      arena_fail(binder->arena, SIEVE_DECLINED,
                 "column %s of a subquery has no one affinity or name: use CAST and AS",
                 ast->type.name);
    if (item->table && item->table->hidden[ast->index])
      arena_fail(binder->arena, SIEVE_DECLINED, "it uses the hidden column %s", ast->type.name);
    instance->relations[item->index]->used[ast->index] = true;
  }
  struct expr *expr = new_expr(binder, EXPR_COLUMN, ast);
  expr->relation = &instance->relations[item->index]->relation;
  expr->index = ast->index;
  return expr;
}

static struct expr *bind_merged(struct binder *binder, const struct instance *instance,
                                const struct ast *ast) {
  if (binder->resolution->has_collations || binder->resolution->names_collation)
    binder_decline(binder, "SQLite's versions differ on the collation of a column that a FULL join "
                           "merges: write it with coalesce()");
  struct expr *expr = new_expr(binder, EXPR_FUNCTION, ast);
  expr->text = "coalesce";
  expr->built_in = expr->deterministic = true;
  return add_arguments(binder, instance, expr, ast->children, ast->count);
}

static struct expr *bind_output(struct binder *binder, const struct instance *instance,
                                const struct ast *ast) {
  const struct instance *owner = find_instance(binder, instance, ast->core);
  if (owner != instance && (ast->holds & HOLDS_AGGREGATE))
    binder_decline(binder, "a subquery names an aggregate of the query around it");
  return bind_expression(binder, owner, output_expression(ast));
}

static struct expr *new_call(struct binder *binder, const struct ast *ast) {
  const struct function *function = ast->function;
  struct expr *expr = new_expr(binder, function->aggregate ? EXPR_AGGREGATE : EXPR_FUNCTION, ast);
  expr->text = ast->name;
  expr->distinct = ast->distinct && function->aggregate;
  expr->built_in = function->built_in;
  expr->deterministic = function->deterministic;
  return expr;
}

static struct expr *bind_call(struct binder *binder, const struct instance *instance,
                              const struct ast *ast) {
  const struct ast *arguments = ast->children[0], *filter = ast_child(ast, AST_WHERE);
  bool is_window = ast_child(ast, AST_WINDOW), is_ordered = ast_child(ast, AST_ORDER);
  if ((is_window || is_ordered) && !binder->takes_steps)
    arena_fail(binder->arena, SIEVE_DECLINED, "%s() has ORDER BY or a window", ast->name);
  if (ast->function->aggregate && strncmp(ast->name, "json", 4) == 0)
    arena_fail(binder->arena, SIEVE_DECLINED, "only SQLite can run %s()", ast->name);
  struct expr *expr = new_call(binder, ast);
  if (is_ordered && (is_window || !sheet_signature_of(ast->name, expr->built_in, false)))
    arena_fail(binder->arena, SIEVE_DECLINED, "only SQLite can run %s() with ORDER BY", ast->name);
  expr->kind = is_window ? EXPR_WINDOW : expr->kind;
  expr->over = is_window || is_ordered ? bind_over(binder, instance, ast) : NULL;
  expr->filter = filter ? bind_expression(binder, instance, filter->children[0]) : NULL;
  return add_arguments(binder, instance, expr, arguments->children, arguments->count);
}

static struct expr *bind_infix(struct binder *binder, const struct instance *instance,
                               const struct ast *ast) {
  struct expr *expr =
      add_arguments(binder, instance, new_call(binder, ast), ast->children, ast->count);
  if (*ast->name != '-') {
    struct expr *subject = expr->arguments[0];
    expr->arguments[0] = expr->arguments[1];
    expr->arguments[1] = subject;
  }
  return expr;
}

static struct expr *bind_case_of(struct binder *binder, const struct instance *instance,
                                 const struct ast *ast) {
  if (ast->children[0]->holds & HOLDS_VOLATILE)
    binder_decline(binder, "CASE tests a function that is not deterministic");
  struct expr *expr = new_expr(binder, EXPR_CASE, ast);
  for (int i = 1; i < ast->count; i++) {
    struct expr *argument = bind_expression(binder, instance, ast->children[i]);
    if (i % 2 == 1 && i < ast->count - 1)
      argument = combine(binder, EXPR_EQUAL, bind_expression(binder, instance, ast->children[0]),
                         argument);
    add_argument(binder, expr, argument);
  }
  return expr;
}

/* (a, b) = (c, d) is a = c AND b = d, and so for IS. */
static struct expr *bind_row_comparison(struct binder *binder, const struct instance *instance,
                                        const struct ast *ast) {
  const struct ast *left = ast->children[0], *right = ast->children[1];
  enum expr_kind kind = ast->operation == EXPR_IS ? EXPR_IS : EXPR_EQUAL;
  if (left->count < 2 || left->count != right->count || left->count > JOIN_LIMIT)
    binder_decline(binder, "it compares very long rows");
  struct expr *all = NULL;
  for (int i = 0; i < left->count; i++) {
    struct expr *one = combine(binder, kind, bind_expression(binder, instance, left->children[i]),
                               bind_expression(binder, instance, right->children[i]));
    all = all ? combine(binder, EXPR_AND, all, one) : one;
  }
  return ast->operation == EXPR_NOT_EQUAL ? combine(binder, EXPR_NOT, all, NULL) : all;
}

static bool compares_rows(const struct ast *ast) {
  return (ast_is(ast, EXPR_EQUAL) || ast_is(ast, EXPR_NOT_EQUAL) || ast_is(ast, EXPR_IS)) &&
         ast->children[0]->kind == AST_ROW && ast->children[1]->kind == AST_ROW;
}

static struct expr *bind_operation(struct binder *binder, const struct instance *instance,
                                   const struct ast *ast) {
  if (compares_rows(ast))
    return bind_row_comparison(binder, instance, ast);
  struct expr *expr = new_expr(binder, ast->operation, ast);
  if (ast->operation == EXPR_IN_SELECT && ast->children[0]->kind == AST_ROW) {
    expr->subquery = bind_row_subquery(binder, ast->children[1]->select);
    return add_arguments(binder, instance, expr, ast->children[0]->children,
                         ast->children[0]->count);
  }
  int count = ast->count;
  struct ast *last = count > 0 ? ast_uncollated(ast->children[count - 1]) : NULL;
  if (ast->operation == EXPR_LITERAL || ast->operation == EXPR_CAST) {
    expr->text = ast->name;
  } else if (ast->operation == EXPR_PARAMETER) {
    expr->index = ast->index;
  } else if (last && ast->operation == EXPR_IS && last->truth) {
    expr->kind = *last->name == '1' ? EXPR_IS_TRUE : EXPR_IS_FALSE;
    count--;
  } else if (last && last->kind == AST_SELECT) {
    expr->subquery = bind_subquery(binder, instance, last->select, ast->operation);
    count--;
  } else if (last && ast->operation == EXPR_IN_LIST && count == 2 && ast_is(last, EXPR_SUBQUERY)) {
    binder_decline(binder, "SQLite's versions differ on IN ((SELECT ...)): use one parenthesis");
  }
  return add_arguments(binder, instance, expr, ast->children, count);
}

static struct expr *bind_ast(struct binder *binder, const struct instance *instance,
                             struct ast *ast) {
  switch (ast->kind) {
  case AST_COLUMN:
    return ast_is_merged(ast) ? bind_merged(binder, instance, ast)
                              : bind_column(binder, instance, ast);
  case AST_OUTPUT:
    return bind_output(binder, instance, ast);
  case AST_CALL:
    return bind_call(binder, instance, ast);
  case AST_INFIX:
    return bind_infix(binder, instance, ast);
  case AST_CASE_OF:
    return bind_case_of(binder, instance, ast);
  case AST_OPERATION:
    return bind_operation(binder, instance, ast);
  default:
    binder_decline(binder, "it uses a row value other than with =, <>, IS or IN (SELECT ...)");
  }
}

static bool leaves_only_values(const struct binder *binder, const struct ast *ast) {
  if (ast->kind == AST_CALL && ast->function->aggregate)
    return !ast_child(ast, AST_WINDOW);
  bool computes = ast->kind == AST_OPERATION &&
                  (ast->operation == EXPR_NEGATE || ast->operation == EXPR_CASE ||
                   (ast->operation >= EXPR_ADD && ast->operation <= EXPR_CONCATENATE));
  return binder->only_values && (computes || ast->kind == AST_CALL || ast->kind == AST_COLUMN);
}

struct expr *bind_expression(struct binder *binder, const struct instance *instance,
                             struct ast *ast) {
  ast = ast_unwrapped(ast);
  binder_descend(binder);
  bool only_values = binder->only_values;
  binder->only_values = leaves_only_values(binder, ast);
  struct expr *expr = bind_ast(binder, instance, ast);
  binder->only_values = only_values;
  binder->depth--;
  return ast->negated ? combine(binder, EXPR_NOT, expr, NULL) : expr;
}
