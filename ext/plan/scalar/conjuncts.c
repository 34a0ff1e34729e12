#include "plan/scalar/conjuncts.h"

#include "plan/core/input.h"

struct expr *expr_make(struct planner *planner, enum expr_kind kind, const struct expr *a,
                       const struct expr *b) {
  struct expr *expr = ARENA_NEW(planner->arena, struct expr);
  expr->kind = kind;
  ARENA_PUSH(planner->arena, expr->arguments, expr->argument_count, (struct expr *)a);
  if (b)
    ARENA_PUSH(planner->arena, expr->arguments, expr->argument_count, (struct expr *)b);
  return expr;
}

/* Either side may be missing. */
static const struct expr *connect(struct planner *planner, enum expr_kind kind,
                                  const struct expr *a, const struct expr *b) {
  return !a ? b : !b ? a : expr_make(planner, kind, a, b);
}

static void split(struct planner *planner, struct expr_list *list, enum expr_kind kind,
                  const struct expr *expr) {
  if (expr->kind != kind) {
    ARENA_PUSH(planner->arena, list->items, list->count, expr);
    return;
  }
  split(planner, list, kind, expr->arguments[0]);
  split(planner, list, kind, expr->arguments[1]);
}

static bool has_conjunct(const struct expr *expr, const struct expr *part) {
  if (expr->kind != EXPR_AND)
    return expr_equal(expr, part);
  return has_conjunct(expr->arguments[0], part) || has_conjunct(expr->arguments[1], part);
}

/* The conjunction without the parts that `shared` has; NULL if nothing is left. */
static const struct expr *without(struct planner *planner, const struct expr *expr,
                                  const struct expr *shared) {
  if (expr->kind != EXPR_AND)
    return has_conjunct(shared, expr) ? NULL : expr;
  return connect(planner, EXPR_AND, without(planner, expr->arguments[0], shared),
                 without(planner, expr->arguments[1], shared));
}

static const struct expr *shared_by(struct planner *planner, struct expr_list branches) {
  struct expr_list parts = {0};
  split(planner, &parts, EXPR_AND, branches.items[0]);
  const struct expr *shared = NULL;
  for (int i = 0; i < parts.count; i++) {
    bool everywhere = true;
    for (int b = 1; b < branches.count && everywhere; b++)
      everywhere = has_conjunct(branches.items[b], parts.items[i]);
    if (everywhere)
      shared = connect(planner, EXPR_AND, shared, parts.items[i]);
  }
  return shared;
}

static void add_disjunction(struct planner *planner, struct expr_list *list,
                            const struct expr *expr) {
  struct expr_list branches = {0};
  split(planner, &branches, EXPR_OR, expr);
  const struct expr *shared = shared_by(planner, branches);
  if (shared) {
    split(planner, list, EXPR_AND, shared);
    expr = NULL;
    for (int b = 0; b < branches.count; b++) {
      const struct expr *rest = without(planner, branches.items[b], shared);
      if (!rest)
        return;
      expr = connect(planner, EXPR_OR, expr, rest);
    }
  }
  ARENA_PUSH(planner->arena, list->items, list->count, expr);
}

void conjuncts_add(struct planner *planner, struct expr_list *list, const struct expr *expr) {
  struct expr_list parts = {0};
  split(planner, &parts, EXPR_AND, expr);
  for (int i = 0; i < parts.count; i++) {
    if (parts.items[i]->kind == EXPR_OR)
      add_disjunction(planner, list, parts.items[i]);
    else
      ARENA_PUSH(planner->arena, list->items, list->count, parts.items[i]);
  }
}

const struct expr *conjunct_implied(struct planner *planner, const struct expr *expr,
                                    const struct input *input) {
  if (expr->kind != EXPR_AND && expr->kind != EXPR_OR)
    return !expr_has_subquery(expr) && expr_inputs(planner, expr) == input->bit ? expr : NULL;
  const struct expr *a = conjunct_implied(planner, expr->arguments[0], input);
  const struct expr *b = conjunct_implied(planner, expr->arguments[1], input);
  return expr->kind == EXPR_OR && (!a || !b) ? NULL : connect(planner, expr->kind, a, b);
}
