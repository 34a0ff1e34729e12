/* RIGHT and FULL joins. Such a join and all that stands to its left become one relation, which
 * encloses them. Its derivation is the join without the right side's unmatched rows, and then those
 * rows. A left side of several tables is enclosed in turn, so every such join has two sides. */
#include "front/derive_internal.h"

#include "column/source.h"

struct enclosure {
  struct block block; /* its outputs are the relation's columns */
  struct instance *instance;
  int item_count;
};

static void enclose_sides(struct binder *binder, struct enclosure *enclosure) {
  struct instance *instance = enclosure->instance;
  const struct core *core = instance->core;
  int last = enclosure->item_count - 1;
  struct bound_relation *left =
      last > 1 ? outer_join_enclose(binder, &enclosure->block, instance, last)
               : (instance->relations[0] = bind_item(binder, &enclosure->block, core->items[0]));
  struct bound_relation *right = instance->relations[last] =
      bind_item(binder, &enclosure->block, core->items[last]);
  left->is_side = right->is_side = true;
  right->relation.left = true;
  right->relation.outer = core->items[last]->join == JOIN_FULL ? " FULL JOIN " : " RIGHT JOIN ";
  for (int i = 0; i < core->condition_count; i++)
    if (core->conditions[i].item->index == last)
      bind_conjuncts(binder, &enclosure->block, &right->relation,
                     bind_expression(binder, instance, core->conditions[i].expression));
}

static bool has_condition(const struct core *core, int item) {
  for (int i = 0; i < core->condition_count; i++)
    if (core->conditions[i].item->index == item)
      return true;
  return false;
}

struct bound_relation *outer_join_enclose(struct binder *binder, struct block *block,
                                          struct instance *instance, int item_count) {
  const struct core *core = instance->core;
  /* Tables that only the WHERE ties together would be enclosed as every pair of their rows. */
  for (int i = 1; i < item_count - 1; i++)
    if (!has_condition(core, i))
      binder_decline(binder, "a table to the left of a RIGHT or FULL join has no ON");
  struct enclosure *enclosure = ARENA_NEW(binder->arena, struct enclosure);
  enclosure->instance = instance_create(binder, core, NULL);
  enclosure->item_count = item_count;
  binder_descend(binder);
  binder->standalone++;
  if (core->items[item_count - 1]->join >= JOIN_RIGHT)
    enclose_sides(binder, enclosure);
  else
    bind_items(binder, &enclosure->block, enclosure->instance, item_count);
  binder->standalone--;
  binder->depth--;
  struct bound_relation *bound = bind_relation(binder, block, (struct relation){.alias = "join"});
  bound->enclosure = enclosure;
  instance->enclosed = bound;
  instance->enclosed_items = item_count;
  return bound;
}

struct expr *outer_join_column(struct binder *binder, struct bound_relation *bound,
                               struct ast *column) {
  struct arena *arena = binder->arena;
  struct block *block = &bound->enclosure->block;
  struct relation *relation = &bound->relation;
  struct exprs outputs = {block->outputs, block->output_count};
  struct expr *expr = ARENA_NEW(arena, struct expr);
  *expr =
      (struct expr){.kind = EXPR_COLUMN,
                    .relation = relation,
                    .index = exprs_add(arena, &outputs,
                                       bind_expression(binder, bound->enclosure->instance, column)),
                    .affinity = column->type.affinity,
                    .collation = column->type.collation};
  block->outputs = outputs.items;
  if (outputs.count == block->output_count)
    return expr;
  struct column_type type = column->type;
  type.name = arena_printf(arena, "sieve_j%d", expr->index);
  type.collation = collation_or_null(type.collation);
  ARENA_PUSH(arena, bound->used, block->output_count, true);
  ARENA_PUSH(arena, relation->columns, relation->column_count, type);
  relation->used = bound->used;
  return expr;
}

const char *outer_join_sql(struct binder *binder, const struct bound_relation *bound) {
  const struct block *block = &bound->enclosure->block;
  sqlite3_str *sql = arena_builder(binder->arena);
  sqlite3_str_appendall(sql, block->output_count > 0 ? "(SELECT " : "(SELECT 1");
  for (int i = 0; i < block->output_count; i++) {
    sqlite3_str_appendall(sql, i > 0 ? ", " : "");
    block_print_expression(sql, block->outputs[i]);
    sqlite3_str_appendf(sql, " AS %s", bound->relation.columns[i].name);
  }
  block_print_rows(sql, block);
  sqlite3_str_appendall(sql, ")");
  return arena_text(binder->arena, sql);
}

bool outer_join_is_served(const struct bound_relation *bound) {
  const struct block *block = &bound->enclosure->block;
  for (int i = 0; i < block->relation_count; i++)
    if (block->relations[i]->table || block->relations[i]->derivation)
      return true;
  return false;
}

/* One of the two parts of the join's rows. */
struct arm {
  struct binder *binder;
  const struct bound_relation *bound;
  struct relation *right, *new_right; /* a copy, which joins in another way */
  struct relation *absent;            /* whose columns are NULL, or NULL */
  struct block *block;
};

static struct expr *move_to_arm(void *context, struct expr *expr) {
  struct arm *arm = context;
  struct arena *arena = arm->binder->arena;
  if (expr->subquery && !expr->subquery->sql)
    binder_decline(arm->binder, "the ON of a RIGHT or FULL join has a correlated subquery");
  if (expr->kind != EXPR_COLUMN)
    return NULL;
  if (expr->relation == &arm->bound->relation)
    return expr_map(arena, arm->bound->enclosure->block.outputs[expr->index], move_to_arm, arm);
  struct expr *moved = ARENA_NEW(arena, struct expr);
  *moved =
      expr->relation == arm->absent ? (struct expr){.kind = EXPR_LITERAL, .text = "NULL"} : *expr;
  if (moved->relation && moved->relation == arm->right)
    moved->relation = arm->new_right;
  return moved;
}

static void add_moved(struct arm *arm, struct expr ***list, int *count, struct expr *const *exprs,
                      int expr_count) {
  for (int i = 0; i < expr_count; i++)
    ARENA_PUSH(arm->binder->arena, *list, *count,
               expr_map(arm->binder->arena, exprs[i], move_to_arm, arm));
}

static struct arm start_arm(struct binder *binder, const struct bound_relation *bound) {
  const struct block *join = &bound->enclosure->block;
  struct relation *right = join->relations[join->relation_count - 1];
  struct arm arm = {binder, bound, .block = ARENA_NEW(binder->arena, struct block)};
  if (!right->outer)
    return arm;
  struct bound_relation *copy = ARENA_NEW(binder->arena, struct bound_relation);
  *copy = *(struct bound_relation *)right;
  arm.right = right;
  arm.new_right = &copy->relation;
  arm.new_right->outer = NULL;
  arm.new_right->left = false;
  arm.new_right->on = NULL;
  arm.new_right->on_count = 0;
  return arm;
}

static struct derivation *finish_arm(struct arm *arm, const struct outer_filter *filter) {
  const struct block *join = &arm->bound->enclosure->block;
  struct exprs outputs = {0};
  add_moved(arm, &outputs.items, &outputs.count, join->outputs, join->output_count);
  add_moved(arm, &arm->block->where, &arm->block->where_count, filter->conjuncts.items,
            filter->conjuncts.count);
  struct derivation *derivation = derive_block(arm->binder, arm->block, outputs, NULL);
  derivation->runner = arm->right ? RUN_IN_ENGINE : derivation->runner;
  return derivation;
}

static struct derivation *derive_matched(struct arm arm, const struct outer_filter *filter) {
  struct arena *arena = arm.binder->arena;
  const struct block *join = &arm.bound->enclosure->block;
  struct block *block = arm.block;
  for (int i = 0; i < join->relation_count; i++)
    ARENA_PUSH(arena, block->relations, block->relation_count,
               join->relations[i] == arm.right ? arm.new_right : join->relations[i]);
  for (int i = 0; i < join->where_count; i++)
    ARENA_PUSH(arena, block->where, block->where_count, join->where[i]);
  const struct item *last =
      arm.bound->enclosure->instance->core->items[arm.bound->enclosure->item_count - 1];
  if (arm.right && (arm.new_right->left = last->join == JOIN_FULL))
    add_moved(&arm, &arm.new_right->on, &arm.new_right->on_count, arm.right->on,
              arm.right->on_count);
  else if (arm.right)
    add_moved(&arm, &block->where, &block->where_count, arm.right->on, arm.right->on_count);
  return finish_arm(&arm, filter);
}

static struct derivation *derive_unmatched(struct arm arm, const struct outer_filter *filter) {
  struct arena *arena = arm.binder->arena;
  struct relation *left = arm.bound->enclosure->block.relations[0];
  assert(arm.right);
  struct block *search = ARENA_NEW(arena, struct block);
  ARENA_PUSH(arena, search->relations, search->relation_count, left);
  add_moved(&arm, &search->where, &search->where_count, arm.right->on, arm.right->on_count);
  struct expr *exists = ARENA_NEW(arena, struct expr), *lacks = ARENA_NEW(arena, struct expr);
  *exists = (struct expr){.kind = EXPR_EXISTS, .subquery = ARENA_NEW(arena, struct subquery)};
  exists->subquery->block = search;
  lacks->kind = EXPR_NOT;
  ARENA_PUSH(arena, lacks->arguments, lacks->argument_count, exists);
  ARENA_PUSH(arena, arm.block->relations, arm.block->relation_count, arm.new_right);
  ARENA_PUSH(arena, arm.block->where, arm.block->where_count, lacks);
  arm.absent = left;
  return finish_arm(&arm, filter);
}

const struct derivation *outer_join_derive(struct binder *binder, struct bound_relation *bound,
                                           const struct outer_filter *filter) {
  struct arm arm = start_arm(binder, bound);
  struct derivation *matched = derive_matched(arm, filter);
  if (!arm.right)
    return matched;
  struct derivation *both = derivation_create(binder, DERIVE_COMPOUND, matched);
  both->other = derive_unmatched(start_arm(binder, bound), filter);
  both->compound = COMPOUND_ALL;
  both->streams = true;
  return both;
}
