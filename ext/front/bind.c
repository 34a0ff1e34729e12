/* Relations, conditions and keys. */
#include "front/bind_internal.h"

#include "column/catalog.h"
#include "front/render.h"
#include "front/row_order.h"

#include <stdlib.h>
#include <string.h>

void binder_decline(struct binder *binder, const char *reason) {
  arena_fail(binder->arena, SIEVE_DECLINED, "%s", reason);
}

void binder_descend(struct binder *binder) {
  if (++binder->depth > DEPTH_LIMIT || ++binder->size > SIZE_LIMIT)
    binder_decline(binder, "with its views, CTEs and aliases written out, it is too large");
}

/* A subquery's column is BINARY where its expression has no collation, and drops a JSON subtype.
 * Neither can be written in SQL, so an expression stays behind its column where they might show. */
static bool can_stand_for_column(const struct binder *binder, struct ast *expression) {
  const struct resolution *resolution = binder->resolution;
  return ast_unwrapped(expression)->kind == AST_COLUMN ||
         (!expression->explicit_collation && !resolution->has_collations &&
          !resolution->builds_json);
}

static bool has_only_columns(const struct core *core) {
  for (int i = 0; i < core->output_count; i++)
    if (ast_unwrapped(core->outputs[i].expression)->kind != AST_COLUMN)
      return false;
  return true;
}

/* Whether an item only filters, joins and projects. */
static bool can_merge(const struct binder *binder, const struct item *item) {
  const struct select *select = item->select;
  if (!select || select->core_count > 1 || ast_child(select->ast, AST_ORDER) ||
      ast_child(select->ast, AST_LIMIT) || select->is_volatile ||
      (item->cte && item->cte->materialized))
    return false;
  const struct core *core = select->cores[0];
  if (core->obstacle || core->grouped || core->ast->distinct || core->item_count == 0 ||
      (core->holds & ~HOLDS_COLUMN))
    return false;
  for (int i = 0; i < core->output_count; i++)
    if (!can_stand_for_column(binder, core->outputs[i].expression))
      return false;
  return item->join != JOIN_LEFT ||
         (core->item_count == 1 && !core->items[0]->select && has_only_columns(core));
}

static const char *function_sql(struct binder *binder, const struct item *item,
                                const struct ast *arguments) {
  if (arguments->holds & ~HOLDS_VOLATILE)
    arena_fail(binder->arena, SIEVE_DECLINED, "the arguments of %s() are not constants",
               item->table->name);
  sqlite3_str *sql = arena_builder(binder->arena);
  sqlite3_str_appendf(sql, "%s(", item->table->sql_name);
  for (int i = 0; i < arguments->count; i++) {
    sqlite3_str_appendall(sql, i > 0 ? ", " : "");
    block_print_expression(sql, bind_expression(binder, NULL, arguments->children[i]));
  }
  sqlite3_str_appendall(sql, ")");
  return arena_text(binder->arena, sql);
}

static const char *relation_sql(struct binder *binder, const struct item *item) {
  const struct ast *arguments = ast_child(item->ast, AST_ARGUMENTS);
  if (item->table && item->table->opaque)
    arena_fail(binder->arena, SIEVE_DECLINED, "it reads %s: copy those rows to a table first",
               item->table->name);
  if (item->table)
    return arguments ? function_sql(binder, item, arguments) : item->table->sql_name;
  if (item->select->correlated)
    binder_decline(binder, "a subquery in FROM names a column of the query around it");
  return arena_printf(binder->arena, "(%s)",
                      item->cte ? render_cte(binder->arena, item)
                                : render_alone(binder->arena, item->select));
}

struct bound_relation *bind_relation(struct binder *binder, struct block *block,
                                     struct relation relation) {
  if (block->relation_count == JOIN_LIMIT)
    arena_fail(binder->arena, SIEVE_DECLINED, "it joins more than %d tables", JOIN_LIMIT);
  struct bound_relation *bound = ARENA_NEW(binder->arena, struct bound_relation);
  *bound = (struct bound_relation){.relation = relation,
                                   .block = block,
                                   .number = binder->relation_count,
                                   .wanted = binder->standalone == 0};
  ARENA_PUSH(binder->arena, binder->relations, binder->relation_count, bound);
  ARENA_PUSH(binder->arena, block->relations, block->relation_count, &bound->relation);
  return bound;
}

struct bound_relation *bind_item(struct binder *binder, struct block *block,
                                 const struct item *item) {
  bool *used = arena_array(binder->arena, item->column_count, sizeof *used);
  struct bound_relation *bound =
      bind_relation(binder, block,
                    (struct relation){.alias = item->name ? item->name : "subquery",
                                      .sql = relation_sql(binder, item),
                                      .columns = item->columns,
                                      .column_count = item->column_count,
                                      .has_order = item->select != NULL,
                                      .used = used,
                                      .access = item->table ? item->table->access : NULL,
                                      .named = item->table,
                                      .indexing = item->ast->indexing,
                                      .cross = item->join == JOIN_CROSS,
                                      .left = item->join == JOIN_LEFT});
  bound->item = item;
  bound->used = used;
  return bound;
}

void bind_conjuncts(struct binder *binder, struct block *block, struct relation *left,
                    struct expr *expr) {
  if (expr->kind == EXPR_IN_SELECT && expr->argument_count > 1)
    expr->subquery->is_filter = true;
  if (expr->kind == EXPR_AND) {
    bind_conjuncts(binder, block, left, expr->arguments[0]);
    bind_conjuncts(binder, block, left, expr->arguments[1]);
  } else if (left) {
    ARENA_PUSH(binder->arena, left->on, left->on_count, expr);
  } else {
    ARENA_PUSH(binder->arena, block->where, block->where_count, expr);
  }
}

static struct relation *left_relation(const struct instance *instance, const struct item *item) {
  const struct instance *merged = instance->merged[item->index];
  return &(merged ? merged->relations[0] : instance->relations[item->index])->relation;
}

struct instance *instance_create(struct binder *binder, const struct core *core,
                                 const struct instance *outer) {
  struct arena *arena = binder->arena;
  struct instance *instance = ARENA_NEW(arena, struct instance);
  *instance = (struct instance){
      .core = core,
      .outer = outer,
      .relations = (struct bound_relation **)arena_array(arena, core->item_count, sizeof(void *)),
      .merged = (struct instance **)arena_array(arena, core->item_count, sizeof(void *))};
  return instance;
}

static struct instance *add_core(struct binder *binder, struct block *block,
                                 const struct core *core, const struct instance *outer, bool left);

void bind_items(struct binder *binder, struct block *block, struct instance *instance, int count) {
  const struct core *core = instance->core;
  int first = count;
  while (first > 0 && core->items[first - 1]->join < JOIN_RIGHT)
    first--;
  if (first > 0)
    outer_join_enclose(binder, block, instance, first);
  for (int i = first; i < count; i++) {
    const struct item *item = core->items[i];
    if (can_merge(binder, item))
      instance->merged[i] =
          add_core(binder, block, item->select->cores[0], instance->outer, item->join == JOIN_LEFT);
    else
      instance->relations[i] = bind_item(binder, block, item);
  }
  for (int i = 0; i < core->condition_count; i++) {
    const struct condition *condition = &core->conditions[i];
    bool is_left = condition->is_own && condition->item->join == JOIN_LEFT;
    if (condition->item->index >= first && condition->item->index < count)
      bind_conjuncts(binder, block, is_left ? left_relation(instance, condition->item) : NULL,
                     bind_expression(binder, instance, condition->expression));
  }
}

/* Adds a core's FROM and WHERE to the block. `left` if it is the right side of a LEFT JOIN. */
static struct instance *add_core(struct binder *binder, struct block *block,
                                 const struct core *core, const struct instance *outer, bool left) {
  if (core->obstacle)
    binder_decline(binder, core->obstacle);
  binder_descend(binder);
  struct instance *instance = instance_create(binder, core, outer);
  bind_items(binder, block, instance, core->item_count);
  struct relation *owner = left ? &instance->relations[0]->relation : NULL;
  if (owner)
    owner->left = true;
  const struct ast *where = ast_child(core->ast, AST_WHERE);
  if (where)
    bind_conjuncts(binder, block, owner, bind_expression(binder, instance, where->children[0]));
  binder->depth--;
  return instance;
}

static void add_key(struct binder *binder, struct block *block, const struct instance *instance,
                    struct ast *ast) {
  if (ast->holds & HOLDS_VOLATILE)
    binder_decline(binder, "it groups by a function that is not deterministic");
  struct expr *key = bind_expression(binder, instance, ast);
  for (int i = 0; i < block->key_count; i++)
    if (expr_equal(block->keys[i], key))
      return;
  ARENA_PUSH(binder->arena, block->keys, block->key_count, key);
}

/* Whether a subquery's ORDER BY may begin with one of its results, and descends somewhere, if only
 * to NULL. */
static bool descends_from(const struct select *select, int column) {
  const struct ast *order = ast_child(select->ast, AST_ORDER);
  bool descends = false;
  for (int i = 0; order && i < order->count; i++)
    descends |= order->children[i]->descending || !order->children[i]->nulls_first;
  if (!descends)
    return false;
  const struct ast *term = ast_uncollated(order->children[0]->children[0]);
  const struct ast *result = ast_uncollated(select->cores[0]->outputs[column].expression);
  if (term->kind == AST_OUTPUT)
    return term->index == column;
  return term->kind == result->kind &&
         (term->kind != AST_COLUMN || (term->item == result->item && term->index == result->index &&
                                       term->count == result->count));
}

/* From 3.47 on SQLite may then give the groups in that subquery's order, even against ORDER BY. */
static void check_group_order(struct binder *binder, const struct block *block) {
  for (int i = 0; i < binder->relation_count && sqlite3_libversion_number() >= 3047000; i++) {
    const struct bound_relation *bound = binder->relations[i];
    for (int key = 0; key < block->key_count && bound->item && bound->item->select; key++) {
      const struct expr *column = expr_uncollated(block->keys[key]);
      if (column->kind == EXPR_COLUMN && column->relation == &bound->relation &&
          column->index >= 0 && descends_from(bound->item->select, column->index))
        binder_decline(binder,
                       "it groups by what a subquery sorts in descending order, or NULLS LAST");
    }
  }
}

struct instance *bind_rows(struct binder *binder, struct block *block, const struct core *core,
                           const struct instance *outer) {
  struct instance *instance = add_core(binder, block, core, outer, false);
  const struct ast *group = ast_child(core->ast, AST_GROUP);
  block->grouped = core->grouped;
  for (int i = 0; group && i < group->count; i++)
    add_key(binder, block, instance, group->children[i]);
  check_group_order(binder, block);
  return instance;
}

static struct instance *start_block(struct binder *binder, struct block *block,
                                    const struct core *core, const struct instance *outer) {
  if (core->item_count == 0)
    binder_decline(binder, "a SELECT in it reads no table");
  return bind_rows(binder, block, core, outer);
}

bool expr_is_indexed(const struct expr *expr) {
  return expr->kind == EXPR_COLUMN &&
         (expr->index == COLUMN_ROWID ||
          (expr->relation->access && expr->relation->access[expr->index] != ACCESS_SCAN));
}

bool expr_is_rowid(const struct expr *expr) {
  const struct schema_table *table = expr->kind == EXPR_COLUMN ? expr->relation->named : NULL;
  return table && (expr->index == COLUMN_ROWID ||
                   (table->access && table->columns[expr->index].name == table->rowid_name));
}

struct expr *expr_share(struct expr *expr, struct expr *const *known, int count) {
  for (int i = 0; i < count; i++)
    if (expr_equal(expr, known[i]))
      return known[i];
  for (int i = 0; i < expr->argument_count && expr->kind != EXPR_AGGREGATE; i++)
    expr->arguments[i] = expr_share(expr->arguments[i], known, count);
  return expr;
}

struct subquery_work {
  struct binder *binder;
  const struct instance *outer;
  const struct select *select;
  enum expr_kind use;
  struct block *block;
};

static bool limit_matters(const struct subquery_work *work) {
  const struct ast *limit = ast_child(work->select->ast, AST_LIMIT);
  return limit &&
         (work->use == EXPR_IN_SELECT || limit->count > 1 ||
          !ast_is(limit->children[0], EXPR_LITERAL) || strcmp(limit->children[0]->name, "1") != 0);
}

static void bind_subquery_block(void *context) {
  struct subquery_work *work = context;
  struct binder *binder = work->binder;
  const struct core *core = work->select->cores[0];
  const struct ast *order =
      work->use == EXPR_SUBQUERY ? ast_child(work->select->ast, AST_ORDER) : NULL;
  if (work->select->core_count > 1 || (core->holds & HOLDS_WINDOW) || limit_matters(work) ||
      (order && (core->grouped || core->ast->distinct || !work->select->correlated)))
    binder_decline(
        binder,
        "a correlated subquery is compound, has a window or an OFFSET, or orders its groups");
  struct block *block = ARENA_NEW(binder->arena, struct block);
  const struct instance *instance = start_block(binder, block, core, work->outer);
  for (int i = 0; i < core->output_count && (block->grouped || work->use != EXPR_EXISTS); i++) {
    struct expr *output = bind_expression(binder, instance, core->outputs[i].expression);
    ARENA_PUSH(binder->arena, block->outputs, block->output_count,
               expr_share(output, block->keys, block->key_count));
  }
  for (int i = 0; order && i < order->count; i++) {
    const struct ast *term = order->children[i];
    ARENA_PUSH(binder->arena, block->order, block->order_count,
               ((struct ordering){bind_expression(binder, instance, term->children[0]),
                                  term->descending, term->nulls_first}));
  }
  block->sequence = block->order;
  block->sequence_count = block->order_count;
  const struct ast *having = ast_child(core->ast, AST_HAVING);
  if (having)
    block->having = expr_share(bind_expression(binder, instance, having->children[0]), block->keys,
                               block->key_count);
  work->block = block;
}

struct subquery *bind_subquery(struct binder *binder, const struct instance *outer,
                               const struct select *select, enum expr_kind use) {
  const struct ast *first = select->cores[select->core_count - 1]->outputs[0].expression;
  if (use != EXPR_EXISTS && (select->column_count > 1 || select->unsure[0] ||
                             first->type.affinity != select->columns[0].affinity))
    binder_decline(binder, "a subquery gives several columns, or one of mixed affinities");
  struct subquery *subquery = ARENA_NEW(binder->arena, struct subquery);
  subquery->result = select->columns[0];
  subquery->result.collation =
      sqlite3_stricmp(first->type.collation, "BINARY") == 0 ? NULL : first->type.collation;
  subquery->explicit_collation = first->explicit_collation;
  struct subquery_work work = {binder, outer, select, use, NULL};
  bool takes_steps = binder->takes_steps;
  binder->takes_steps = false;
  if (select->correlated) {
    bind_subquery_block(&work);
  } else {
    subquery->sql = render_alone(binder->arena, select);
    int depth = binder->depth, standalone = binder->standalone++, count = binder->relation_count;
    int status = arena_run(binder->arena, bind_subquery_block, &work, binder->arena->error);
    binder->standalone = standalone;
    binder->depth = depth;
    binder->only_values = false; /* it may have declined inside an aggregate */
    binder->relation_count = work.block ? binder->relation_count : count;
    arena_check(binder->arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
  }
  binder->takes_steps = takes_steps;
  subquery->block = work.block;
  return subquery;
}

struct subquery *bind_row_subquery(struct binder *binder, struct select *select) {
  struct arena *arena = binder->arena;
  if (select->correlated || select->is_volatile || binder->resolution->has_collations ||
      binder->resolution->names_collation)
    binder_decline(binder, "a row value is IN a correlated subquery, or beside a collation");
  struct item *item = ARENA_NEW(arena, struct item);
  *item = (struct item){select->ast, .select = select, .columns = select->columns,
                        .column_count = select->column_count};
  struct block *block = ARENA_NEW(arena, struct block);
  binder->standalone++;
  struct bound_relation *bound = bind_item(binder, block, item);
  binder->standalone--;
  for (int i = 0; i < select->column_count; i++) {
    if (select->unsure[i])
      binder_decline(binder, "a subquery gives a column of mixed affinities");
    struct expr *column = ARENA_NEW(arena, struct expr);
    *column = (struct expr){EXPR_COLUMN, .relation = &bound->relation, .index = i,
                            .affinity = select->columns[i].affinity};
    bound->used[i] = select->used[i] = true;
    ARENA_PUSH(arena, block->outputs, block->output_count, column);
  }
  struct subquery *subquery = ARENA_NEW(arena, struct subquery);
  *subquery = (struct subquery){block, render_alone(arena, select), .result = select->columns[0]};
  return subquery;
}

/* The number of each column in `table`, or NULL if it lacks one that is used. */
static int *match_columns(struct binder *binder, const struct bound_relation *bound,
                          const struct source_table *table) {
  const struct relation *relation = &bound->relation;
  int *numbers = arena_array(binder->arena, relation->column_count, sizeof *numbers);
  for (int i = 0; i < relation->column_count; i++) {
    int number = i < table->column_count ? i : 0, tries = table->column_count;
    for (; tries > 0 && sqlite3_stricmp(table->columns[number].name, relation->columns[i].name);
         tries--)
      number = (number + 1) % table->column_count;
    if (tries == 0 && bound->used[i])
      return NULL;
    numbers[i] = tries > 0 ? number : COLUMN_ABSENT;
  }
  return numbers;
}

static void find_source(struct binder *binder, struct bound_relation *bound) {
  const struct schema_table *named = bound->item->table;
  struct relation *relation = &bound->relation;
  for (int choice = 0; named && named->served && !relation->table; choice++) {
    struct source_table *table =
        catalog_find(binder->connection, named->schema, named->name, choice);
    arena_check(binder->arena, catalog_check(binder->connection, binder->arena->error));
    if (!table)
      return;
    if ((relation->table_columns = match_columns(binder, bound, table))) {
      source_table_keep(table, binder->arena);
      relation->table = table;
    }
  }
}

void bind_relations(struct binder *binder) {
  for (int i = 0; i < binder->relation_count; i++) {
    struct bound_relation *bound = binder->relations[i];
    if (bound->enclosure)
      bound->relation.sql = outer_join_sql(binder, bound);
    else
      find_source(binder, bound);
    if (binder->for_engine && (bound->enclosure || bound->item->select))
      bind_derivation(binder, bound);
  }
}

/* SELECT DISTINCT a, b is GROUP BY a, b. */
bool bind_distinct(struct binder *binder, struct block *block, const struct instance *instance) {
  const struct core *core = instance->core;
  if (core->grouped || (core->holds & ~HOLDS_COLUMN))
    return false;
  for (int i = 0; i < core->output_count; i++)
    if (core->outputs[i].expression->holds)
      add_key(binder, block, instance, core->outputs[i].expression);
  return block->grouped = block->key_count > 0;
}

/* Where it does not, SQLite reads the relation's own blocks, and keeps any order that they have.
 * A LIMIT may decide only where both ways give one order. */
static bool gains_by_deriving(const struct block *block, const struct bound_relation *bound) {
  if (block->grouped)
    return true;
  if (block->relation_count == 1)
    return block->where_count > 0 ||
           (block->limit && block->order_count > 0 && keeps_derived_order(block));
  return block->order_count > 0 || !bound->item || !ast_child(bound->item->select->ast, AST_ORDER);
}

struct binding *bind_core(struct connection *connection, struct arena *arena,
                          const struct resolution *resolution, struct core *core, bool for_engine) {
  struct binder binder = {connection, arena, resolution, .for_engine = for_engine};
  if (core->correlated)
    binder_decline(&binder, "it names a column of the query around it, which is not compiled");
  struct binding *binding = ARENA_NEW(arena, struct binding);
  binding->block = ARENA_NEW(arena, struct block);
  const struct instance *instance = start_block(&binder, binding->block, core, NULL);
  binding->distinct = core->ast->distinct && !bind_distinct(&binder, binding->block, instance);
  core->keeps_distinct = binding->distinct;
  bind_tail(&binder, instance, binding);
  bind_relations(&binder);
  bind_sql(&binder, binding);
  for (int i = 0; i < binder.relation_count; i++) {
    const struct bound_relation *bound = binder.relations[i];
    binding->reads_tables |= bound->wanted && bound->relation.table;
    if (bound->item && bound->relation.derivation &&
        !hash_equal(bound->relation.filter_identity, (struct hash){0}))
      ARENA_PUSH(arena, binding->filtered, binding->filtered_count,
                 ((struct filtered){bound->item->select, bound->relation.derivation}));
    binding->reads_served |=
        bound->wanted && bound->relation.derivation && gains_by_deriving(binding->block, bound);
  }
  binding->reads_served |= binding->reads_tables;
  return binding;
}
