#include "plan/inner_groups.h"

#include "plan/core/input.h"
#include "plan/group/group_by.h"
#include "plan/join/join.h"
#include "plan/scalar/scalar.h"

struct nesting {
  struct planner *planner;
  struct pipeline cells;
  const struct term **columns;
  struct substitution *known;
  int known_count;
};

static void add_known(struct nesting *nesting, const struct expr *expr, const struct term *term) {
  ARENA_PUSH(nesting->planner->arena, nesting->known, nesting->known_count,
             ((struct substitution){expr, term}));
}

static void put_in_force(struct nesting *nesting) {
  nesting->planner->substitutions = nesting->known;
  nesting->planner->substitution_count = nesting->known_count;
  nesting->known_count = 0;
}

static void add_aggregates(struct nesting *nesting, struct group_by *group_by,
                           const struct expr *expr) {
  if (expr && expr->kind == EXPR_AGGREGATE) {
    const struct term *term = aggregate_term(group_by, expr);
    if (term->overflow)
      DECLINE(nesting->planner, "an inner sum may overflow");
    add_known(nesting, expr, term);
    return;
  }
  for (int i = 0; expr && i < expr->argument_count; i++)
    add_aggregates(nesting, group_by, expr->arguments[i]);
}

static void plan_inner(struct nesting *nesting, const struct block *block) {
  struct planner *planner = nesting->planner;
  struct pipeline rows = join_scan(planner, join_request_of(planner, block));
  struct key_parts parts = {0};
  struct group_key **keys = group_keys_create(planner, block, &parts);
  struct group_by *group_by = group_by_create(planner, &rows, parts);
  nesting->cells = group_by_scan(group_by);
  for (int i = 0; i < block->key_count; i++)
    add_known(nesting, block->keys[i], group_key_read(group_by, keys[i]));
  for (int i = 0; i < block->output_count; i++)
    add_aggregates(nesting, group_by, block->outputs[i]);
  add_aggregates(nesting, group_by, block->having);
  group_by_finish(group_by);
  planner->scope_count = 0;
  put_in_force(nesting);
}

static void add_condition(struct nesting *nesting, const struct expr *condition) {
  struct planner *planner = nesting->planner;
  pipeline_add_filter(planner, &nesting->cells,
                      scalar_truth(planner, scalar_term(planner, condition)));
}

static void refuse_subquery(void *planner, const struct expr *expr) {
  if (expr->subquery)
    DECLINE((struct planner *)planner, "a subquery might read the cells");
}

static void add_column(void *context, const struct expr *expr) {
  struct nesting *nesting = context;
  if (expr->kind == EXPR_COLUMN && expr->index == COLUMN_ROWID)
    DECLINE(nesting->planner, "cells have no rowid");
  if (expr->kind == EXPR_COLUMN)
    add_known(nesting, expr, nesting->columns[expr->index]);
}

static bool has_bare_column(const struct block *block) {
  for (int i = 0; i < block->output_count; i++) {
    bool bare = block->outputs[i]->kind != EXPR_AGGREGATE;
    for (int key = 0; key < block->key_count; key++)
      bare &= block->keys[key] != block->outputs[i];
    if (bare)
      return true;
  }
  return false;
}

struct pipeline inner_groups_scan(struct planner *planner, const struct block *block) {
  struct nesting *nesting = &(struct nesting){.planner = planner};
  const struct block *inner = block->inner;
  if (has_bare_column(block))
    DECLINE(planner, "cells have no bare columns");
  block_visit(block, refuse_subquery, planner);
  expr_visit(inner->having, refuse_subquery, planner);
  for (int i = 0; i < inner->output_count; i++)
    expr_visit(inner->outputs[i], refuse_subquery, planner);

  plan_inner(nesting, inner);
  if (inner->having)
    add_condition(nesting, inner->having);
  int count = 0;
  for (int i = 0; i < inner->output_count; i++)
    ARENA_PUSH(planner->arena, nesting->columns, count, scalar_term(planner, inner->outputs[i]));
  block_visit(block, add_column, nesting);
  put_in_force(nesting);
  for (int i = 0; i < block->where_count; i++)
    add_condition(nesting, block->where[i]);
  return nesting->cells;
}
