/* Resolved nodes to struct expr. */
#include "plan/binder.h"

#include "store/source.h"

#include <string.h>

/* An expression of the node's type. */
static struct expr *new_expr(struct binder *binder, enum expr_kind kind, const struct node *node) {
  struct expr *expr = ARENA_NEW(binder->arena, struct expr);
  expr->kind = kind;
  expr->affinity = node->type.affinity;
  expr->collation = node->type.collation;
  expr->explicit_collation = node->explicit_collation;
  return expr;
}

static void add_argument(struct binder *binder, struct expr *expr, struct expr *argument) {
  ARENA_PUSH(binder->arena, expr->arguments, expr->argument_count, argument);
}

static struct expr *add_arguments(struct binder *binder, const struct instance *instance,
                                  struct expr *expr, struct node *const *nodes, int count) {
  for (int i = 0; i < count; i++)
    add_argument(binder, expr, bind_expression(binder, instance, nodes[i]));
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

static struct expr *bind_column(struct binder *binder, const struct instance *instance,
                                const struct node *node) {
  const struct item *item = node->item;
  instance = find_instance(binder, instance, item->core);
  const struct instance *merged = instance->merged[item->index];
  if (merged)
    return bind_expression(binder, merged, merged->core->outputs[node->index].expression);
  if (node->index != COLUMN_ROWID) {
    if (node->unsure || sqlite3_strglob("sieve_column:*", node->type.name) == 0)
      arena_fail(binder->arena, SIEVE_DECLINED,
                 "column %s of a subquery has no one affinity or name: use CAST and AS",
                 node->type.name);
    if (item->table && item->table->hidden[node->index])
      arena_fail(binder->arena, SIEVE_DECLINED, "it uses the hidden column %s", node->type.name);
    instance->relations[item->index]->used[node->index] = true;
  }
  struct expr *expr = new_expr(binder, EXPR_COLUMN, node);
  expr->relation = &instance->relations[item->index]->relation;
  expr->index = node->index;
  return expr;
}

static struct expr *bind_output(struct binder *binder, const struct instance *instance,
                                const struct node *node) {
  const struct instance *owner = find_instance(binder, instance, node->core);
  if (owner != instance && (node->holds & HOLDS_AGGREGATE))
    binder_decline(binder, "a subquery names an aggregate of the query around it");
  return bind_expression(binder, owner, output_expression(node));
}

static struct expr *new_call(struct binder *binder, const struct node *node) {
  const struct function *function = node->function;
  struct expr *expr = new_expr(binder, function->aggregate ? EXPR_AGGREGATE : EXPR_FUNCTION, node);
  expr->text = node->name;
  expr->distinct = node->distinct && function->aggregate;
  expr->built_in = function->built_in;
  expr->deterministic = function->deterministic;
  return expr;
}

static struct expr *bind_call(struct binder *binder, const struct instance *instance,
                              const struct node *node) {
  const struct node *arguments = node->children[0], *filter = node_child(node, NODE_WHERE);
  if (node_child(node, NODE_WINDOW) || node_child(node, NODE_ORDER))
    arena_fail(binder->arena, SIEVE_DECLINED, "%s() has ORDER BY or a window", node->name);
  if (node->function->aggregate && strncmp(node->name, "json", 4) == 0)
    arena_fail(binder->arena, SIEVE_DECLINED, "only SQLite can run %s()", node->name);
  struct expr *expr = new_call(binder, node);
  expr->filter = filter ? bind_expression(binder, instance, filter->children[0]) : NULL;
  return add_arguments(binder, instance, expr, arguments->children, arguments->count);
}

static struct expr *bind_infix(struct binder *binder, const struct instance *instance,
                               const struct node *node) {
  struct expr *expr =
      add_arguments(binder, instance, new_call(binder, node), node->children, node->count);
  if (*node->name != '-') {
    struct expr *subject = expr->arguments[0];
    expr->arguments[0] = expr->arguments[1];
    expr->arguments[1] = subject;
  }
  return expr;
}

static struct expr *bind_case_of(struct binder *binder, const struct instance *instance,
                                 const struct node *node) {
  if (node->children[0]->holds & HOLDS_VOLATILE)
    binder_decline(binder, "CASE tests a function that is not deterministic");
  struct expr *expr = new_expr(binder, EXPR_CASE, node);
  for (int i = 1; i < node->count; i++) {
    struct expr *argument = bind_expression(binder, instance, node->children[i]);
    if (i % 2 == 1 && i < node->count - 1)
      argument = combine(binder, EXPR_EQUAL, bind_expression(binder, instance, node->children[0]),
                         argument);
    add_argument(binder, expr, argument);
  }
  return expr;
}

/* (a, b) = (c, d) is a = c AND b = d, and so for IS. */
static struct expr *bind_row_comparison(struct binder *binder, const struct instance *instance,
                                        const struct node *node) {
  const struct node *left = node->children[0], *right = node->children[1];
  enum expr_kind kind = node->operation == EXPR_IS ? EXPR_IS : EXPR_EQUAL;
  if (left->count != right->count || left->count > JOIN_LIMIT)
    binder_decline(binder, "it compares very long rows");
  struct expr *all = NULL;
  for (int i = 0; i < left->count; i++) {
    struct expr *one = combine(binder, kind, bind_expression(binder, instance, left->children[i]),
                               bind_expression(binder, instance, right->children[i]));
    all = all ? combine(binder, EXPR_AND, all, one) : one;
  }
  return node->operation == EXPR_NOT_EQUAL ? combine(binder, EXPR_NOT, all, NULL) : all;
}

static bool compares_rows(const struct node *node) {
  return (node_is(node, EXPR_EQUAL) || node_is(node, EXPR_NOT_EQUAL) || node_is(node, EXPR_IS)) &&
         node->children[0]->kind == NODE_ROW && node->children[1]->kind == NODE_ROW;
}

static struct expr *bind_operation(struct binder *binder, const struct instance *instance,
                                   const struct node *node) {
  if (compares_rows(node))
    return bind_row_comparison(binder, instance, node);
  struct expr *expr = new_expr(binder, node->operation, node);
  int count = node->count;
  struct node *last = count > 0 ? node_uncollated(node->children[count - 1]) : NULL;
  if (node->operation == EXPR_LITERAL || node->operation == EXPR_CAST) {
    expr->text = node->name;
  } else if (node->operation == EXPR_PARAMETER) {
    expr->index = node->index;
  } else if (last && node->operation == EXPR_IS && last->truth) {
    expr->kind = *last->name == '1' ? EXPR_IS_TRUE : EXPR_IS_FALSE;
    count--;
  } else if (last && last->kind == NODE_SELECT) {
    expr->subquery = bind_subquery(binder, instance, last->select, node->operation);
    count--;
  } else if (node->operation == EXPR_IN_LIST && count == 2 && node_is(last, EXPR_SUBQUERY)) {
    binder_decline(binder, "SQLite's versions differ on IN ((SELECT ...)): use one parenthesis");
  }
  return add_arguments(binder, instance, expr, node->children, count);
}

static struct expr *bind_node(struct binder *binder, const struct instance *instance,
                              const struct node *node) {
  switch (node->kind) {
  case NODE_COLUMN:
    return bind_column(binder, instance, node);
  case NODE_OUTPUT:
    return bind_output(binder, instance, node);
  case NODE_CALL:
    return bind_call(binder, instance, node);
  case NODE_INFIX:
    return bind_infix(binder, instance, node);
  case NODE_CASE_OF:
    return bind_case_of(binder, instance, node);
  case NODE_OPERATION:
    return bind_operation(binder, instance, node);
  default:
    binder_decline(binder, "it uses a row value other than with =, <> or IS");
  }
}

struct expr *bind_expression(struct binder *binder, const struct instance *instance,
                             struct node *node) {
  node = node_ungrouped(node);
  binder_descend(binder);
  struct expr *expr = bind_node(binder, instance, node);
  binder->depth--;
  return node->negated ? combine(binder, EXPR_NOT, expr, NULL) : expr;
}
