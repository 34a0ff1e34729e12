/* The tail: a core's results, HAVING, windows, ORDER BY and LIMIT, which stay SQLite's. Each key,
 * aggregate, column and call of a user's function in them becomes an output of the block, and its
 * AST node gets a replacement that reads that output with the same affinity and collation. */
#include "front/bind_internal.h"

#include "column/source.h"
#include "front/token.h"
#include "front/user_function.h"

#include <string.h>

struct tail {
  struct binder *binder;
  const struct instance *instance;
  const struct core *core;
  struct block *block;
  bool computed_keys;   /* some key is more than a column */
  sqlite3_str *scratch; /* for one replacement */
  sqlite3_str *record;  /* of them all */
};

static struct expr *find_key(const struct block *block, const struct expr *expr) {
  for (int i = 0; i < block->key_count; i++)
    if (expr_equal(block->keys[i], expr))
      return block->keys[i];
  return NULL;
}

static int output_number(const struct block *block, const struct expr *expr) {
  for (int i = 0; i < block->output_count; i++)
    if (expr_equal(block->outputs[i], expr))
      return i;
  return -1;
}

static int add_output(struct tail *tail, struct expr *expr) {
  struct block *block = tail->block;
  int number = output_number(block, expr);
  if (number >= 0)
    return number;
  ARENA_PUSH(tail->binder->arena, block->outputs, block->output_count, expr);
  return block->output_count - 1;
}

static bool passes_collation(const struct expr *expr) {
  return expr->kind == EXPR_COLLATE || expr->kind == EXPR_CAST || expr->kind == EXPR_PLUS;
}

static bool is_cast(struct binder *binder, const struct item *item, int column) {
  const struct select *select = item ? item->select : NULL;
  bool casts = select && !select->recursive;
  binder_descend(binder);
  for (int i = 0; casts && i < select->core_count; i++) {
    const struct ast *ast = ast_uncollated(select->cores[i]->outputs[column].expression);
    casts =
        ast->kind == AST_COLUMN ? is_cast(binder, ast->item, ast->index) : ast_is(ast, EXPR_CAST);
  }
  binder->depth--;
  return casts;
}

/* A subquery's column may have an affinity and no declared type. It stays so only if it is a CAST,
 * since only then can another CAST give that affinity back and leave the values alone. */
static struct column_type column_type_of(const struct tail *tail, const struct expr *column) {
  if (column->index == COLUMN_ROWID)
    return (struct column_type){"rowid", "INTEGER", NULL, AFFINITY_INTEGER};
  struct column_type type = column->relation->columns[column->index];
  const struct item *item = ((const struct bound_relation *)column->relation)->item;
  if (!*type.declared && type.affinity != AFFINITY_NONE && type.affinity != AFFINITY_BLOB &&
      !is_cast(tail->binder, item, column->index))
    type.declared = affinity_type(type.affinity);
  return type;
}

/* An output takes from the column inside it what print_output() cannot add. */
static struct column_type output_type(const struct tail *tail, const struct expr *expr) {
  struct column_type type = {.declared = "", .affinity = AFFINITY_BLOB};
  bool keeps_affinity = true;
  for (; passes_collation(expr); expr = expr->arguments[0])
    keeps_affinity &= expr->kind == EXPR_COLLATE;
  if (expr->kind != EXPR_COLUMN)
    return type;
  struct column_type column = column_type_of(tail, expr);
  type.collation = column.collation;
  return keeps_affinity && column.affinity != AFFINITY_NONE ? column : type;
}

/* Writes what reads output `number`, which is `expr`. A CASE has neither affinity nor collation,
 * and a CAST gives an affinity but no declared type. */
static void print_output(struct tail *tail, const struct expr *expr, int number, bool converted) {
  const char *before = "", *after = "";
  struct arena *arena = tail->binder->arena;
  if (expr->kind == EXPR_CAST) {
    before = "CAST(";
    after = arena_printf(arena, " AS %s)", expr->text);
  } else if (expr->kind == EXPR_PLUS ||
             (expr->kind == EXPR_COLUMN && expr->affinity == AFFINITY_NONE)) {
    before = "+";
  } else if (expr->explicit_collation) {
    before = expr->kind == EXPR_COLLATE ? "(" : "(CASE WHEN 1 THEN ";
    after = arena_printf(arena, "%s COLLATE \"%w\")", expr->kind == EXPR_COLLATE ? "" : " END",
                         expr->collation);
  } else if (expr->kind != EXPR_COLUMN) {
    before = "CASE WHEN 1 THEN ";
    after = " END";
  } else if (!converted && expr->affinity != AFFINITY_BLOB &&
             !*column_type_of(tail, expr).declared) {
    before = "CAST(";
    after = arena_printf(arena, " AS %s)", affinity_type(expr->affinity));
  }
  sqlite3_str_appendall(tail->scratch, before);
  if (passes_collation(expr))
    print_output(tail, expr->arguments[0], number, converted || expr->kind != EXPR_COLLATE);
  else
    sqlite3_str_appendf(tail->scratch, BLOCK_PREFIX "%d." OUTPUT_PREFIX "%d", tail->core->number,
                        number);
  sqlite3_str_appendall(tail->scratch, after);
}

static struct expr *find_output(const struct block *block, const struct expr *expr) {
  bool is_leaf = expr->kind == EXPR_COLUMN || expr->kind == EXPR_AGGREGATE;
  struct expr *key = find_key(block, expr);
  return key || !is_leaf ? key : (struct expr *)expr;
}

static const struct user_function *called_function(const struct tail *tail,
                                                   const struct expr *expr) {
  return expr->kind == EXPR_FUNCTION
             ? user_function_called(tail->binder->connection, expr, DEFINITION_FUNCTION)
             : NULL;
}

/* Whether to ask kernels for it. SQLite's own functions may have none, and then the whole block is
 * SQLite's. That is risked only where the block neither groups, filters nor joins. */
static bool is_computable(const struct tail *tail, const struct expr *expr) {
  const struct block *block = tail->block;
  if (expr->kind == EXPR_AGGREGATE)
    return !aggregate_is_histogram(expr) && !user_state_called(tail->binder->connection, expr);
  if (find_key(block, expr) || expr_is_constant(expr))
    return true;
  if (expr->kind == EXPR_COLUMN)
    return !block->grouped;
  const struct user_function *function = called_function(tail, expr);
  bool only_scans = !block->grouped && block->where_count == 0 && block->relation_count == 1;
  bool is_sqlites = expr->kind == EXPR_CONCATENATE || (expr->kind == EXPR_FUNCTION && !function);
  if (expr->subquery || (expr->kind == EXPR_FUNCTION && !expr->deterministic) ||
      (is_sqlites && !only_scans) || (function && function->takes_text && block->grouped))
    return false;
  for (int i = 0; i < expr->argument_count; i++)
    if (!is_computable(tail, expr->arguments[i]))
      return false;
  return true;
}

/* In the tail, each call of a user's function would be a launch. */
static bool is_fused_call(const struct tail *tail, const struct expr *expr) {
  return tail->binder->for_engine && called_function(tail, expr) && !expr_is_constant(expr) &&
         is_computable(tail, expr);
}

/* The same call, over the very keys and aggregates that are the block's outputs. */
static struct expr *share_outputs(struct tail *tail, struct expr *expr) {
  struct expr *output = tail->block->grouped ? find_output(tail->block, expr) : NULL;
  if (output) {
    int number = add_output(tail, output);
    return tail->block->outputs[number];
  }
  for (int i = 0; i < expr->argument_count; i++)
    expr->arguments[i] = share_outputs(tail, expr->arguments[i]);
  return expr;
}

static bool print_if_output(void *context, sqlite3_str *sql, const struct expr *expr) {
  (void)sql;
  struct tail *tail = context;
  struct expr *output = is_fused_call(tail, expr) ? share_outputs(tail, (struct expr *)expr)
                                                  : find_output(tail->block, expr);
  if (!output)
    return false;
  if (output->kind == EXPR_FUNCTION && tail->binder->resolution->builds_json &&
      (strncmp(output->text, "json", 4) == 0 || strcmp(output->text, "->") == 0))
    binder_decline(tail->binder, "it groups by JSON and builds more JSON");
  print_output(tail, output, add_output(tail, output), false);
  return true;
}

/* A merged column may be any expression, and a number must not pass for a column's. */
static const char *tail_text(struct tail *tail, const struct expr *expr) {
  struct arena *arena = tail->binder->arena;
  bool guarded = !find_output(tail->block, expr) && !expr->collation && !expr->affinity;
  sqlite3_str_reset(tail->scratch);
  sqlite3_str_appendall(tail->scratch, guarded ? " CASE WHEN 1 THEN " : " ");
  expr_print(tail->scratch, expr, print_if_output, tail);
  sqlite3_str_appendall(tail->scratch, guarded ? " END " : " ");
  const char *text = arena_text(arena, tail->scratch);
  sqlite3_str_appendall(tail->record, text);
  return arena_copy(arena, text, strlen(text));
}

static void replace(struct tail *tail, struct ast *ast, const char *text) {
  ast->replacement = text;
  ast->replaced_in = tail->core;
}

static struct expr *bind(struct tail *tail, struct ast *ast) {
  return bind_expression(tail->binder, tail->instance, ast);
}

static void replace_star(struct tail *tail, struct ast *star) {
  const struct core *core = tail->core;
  sqlite3_str *list = arena_builder(tail->binder->arena);
  for (int i = star->index; i < core->output_count && core->outputs[i].source == star; i++) {
    sqlite3_str_appendf(list, "%s%sAS \"%w\" ", i > star->index ? "," : "",
                        tail_text(tail, bind(tail, core->outputs[i].expression)),
                        core->outputs[i].name);
    sqlite3_str_appendall(tail->record, core->outputs[i].name);
  }
  replace(tail, star, arena_text(tail->binder->arena, list));
}

static bool is_aggregate(const struct ast *ast) {
  return ast->kind == AST_CALL && ast->function->aggregate && !ast_child(ast, AST_WINDOW);
}

static bool is_key(struct tail *tail, struct ast *ast) {
  return tail->computed_keys && ast->holds == HOLDS_COLUMN && ast->kind >= AST_OPERATION &&
         ast->kind <= AST_INFIX && find_key(tail->block, bind(tail, ast));
}

static bool is_fused(struct tail *tail, struct ast *ast) {
  return ast->kind == AST_CALL && !(ast->holds & ~(HOLDS_COLUMN | HOLDS_AGGREGATE)) &&
         user_function_find(tail->binder->connection, ast->name) &&
         is_fused_call(tail, bind(tail, ast));
}

/* `own` is false inside a subquery, whose aggregates are not the block's. */
static void replace_within(struct tail *tail, struct ast *ast, bool own) {
  if (!ast || (ast->kind == AST_SELECT && (!ast->select || !ast->select->correlated)))
    return;
  if (own && ast->kind == AST_STAR)
    replace_star(tail, ast);
  else if (ast->kind == AST_COLUMN
               ? ast->item->core == tail->core
               : own && (is_aggregate(ast) || is_key(tail, ast) || is_fused(tail, ast)))
    replace(tail, ast, tail_text(tail, bind(tail, ast)));
  else
    for (int i = 0; i < ast->count; i++)
      replace_within(tail, ast->children[i], own && ast->kind != AST_SELECT);
}

static bool has_only_constant_subqueries(const struct ast *ast) {
  if (ast->kind == AST_OUTPUT)
    return !(ast->holds & HOLDS_SUBQUERY);
  if (ast_is(ast, EXPR_SUBQUERY))
    return !ast->children[0]->select->correlated && !ast->unsure;
  for (int i = 0; i < ast->count; i++)
    if (!has_only_constant_subqueries(ast->children[i]))
      return false;
  return ast->kind != AST_SELECT;
}

static bool can_hint(const struct ast *ast) {
  return !(ast->holds & ~(HOLDS_COLUMN | HOLDS_AGGREGATE | HOLDS_SUBQUERY)) &&
         has_only_constant_subqueries(ast);
}

bool can_hint_order(const struct ast *order) {
  for (int i = 0; order && i < order->count; i++)
    if (!can_hint(order->children[i]->children[0]))
      return false;
  return true;
}

/* NULL for an expression that only SQLite should evaluate. */
static struct expr *bind_hint(struct tail *tail, struct ast *ast) {
  return can_hint(ast)
             ? expr_share(bind(tail, ast), tail->block->outputs, tail->block->output_count)
             : NULL;
}

static bool hint_order(struct tail *tail, const struct ast *order) {
  struct block *block = tail->block;
  if (!can_hint_order(order))
    return false;
  for (int i = 0; order && i < order->count; i++) {
    const struct ast *term = order->children[i];
    struct ordering ordering = {bind_hint(tail, term->children[0]), term->descending,
                                term->nulls_first};
    ARENA_PUSH(tail->binder->arena, block->order, block->order_count, ordering);
  }
  return true;
}

static void add_hints(struct tail *tail, bool distinct) {
  const struct core *core = tail->core;
  struct block *block = tail->block;
  const struct ast *having = ast_child(core->ast, AST_HAVING);
  const struct ast *limit = ast_child(core->select->ast, AST_LIMIT);
  block->having = having ? bind_hint(tail, having->children[0]) : NULL;
  if (core->select->core_count > 1 || (core->holds & HOLDS_WINDOW) ||
      !hint_order(tail, ast_child(core->select->ast, AST_ORDER)))
    return;
  if ((limit ? limit->holds : !core->select->ast->tested) || distinct || (having && !block->having))
    return;
  if (!limit) { /* EXISTS needs one row */
    block->limit = ARENA_NEW(tail->binder->arena, struct expr);
    *block->limit = (struct expr){.kind = EXPR_LITERAL, .text = "1"};
    return;
  }
  block->limit = bind(tail, limit->children[limit->reversed]);
  block->offset = limit->count > 1 ? bind(tail, limit->children[!limit->reversed]) : NULL;
}

static bool is_key_order(const struct block *block) {
  for (int i = 0; i < block->order_count; i++)
    if (i == block->key_count || block->order[i].descending || !block->order[i].nulls_first ||
        block->order[i].expr != block->keys[i])
      return false;
  return true;
}

/* SQLite may read the rows in such an order, and the tail should not then sort them all again. */
static bool is_index_order(const struct block *block) {
  for (int i = 0; i < block->order_count; i++)
    if (block->order[i].expr->kind != EXPR_COLUMN ||
        block->order[i].nulls_first == block->order[i].descending)
      return false;
  return expr_is_indexed(block->order[0].expr);
}

/* Inside another SELECT, SQLite could move a LIMIT that had lost its ORDER BY. */
static bool takes_over_order(const struct tail *tail, bool distinct) {
  const struct block *block = tail->block;
  if (tail->core->select != tail->binder->resolution->select || block->order_count == 0)
    return false;
  return block->grouped ? is_key_order(block)
                        : tail->binder->for_engine && !distinct && is_index_order(block);
}

/* Where GROUP BY has as many terms as ORDER BY, SQLite sorts the rows for it in the same
 * directions. Groups that tie then come so, and here they are told to. */
void bind_ties(struct binder *binder, const struct core *core, struct block *block) {
  const struct ast *group = ast_child(core->ast, AST_GROUP);
  const struct ast *order = ast_child(core->select->ast, AST_ORDER);
  if (!group || group->count != order->count || group->count != block->key_count ||
      block->order_count == 0 || core->ast->distinct ||
      (block->relation_count == 1 && expr_is_indexed(block->keys[0])))
    return;
  int count = order->count;
  while (count > 0 && !order->children[count - 1]->descending)
    count--;
  for (int i = 0; i < count; i++) {
    struct ordering tie = {block->keys[i], order->children[i]->descending,
                           !order->children[i]->descending};
    bool listed = false;
    for (int k = 0; k < order->count; k++)
      listed |= expr_equal(block->order[k].expr, tie.expr);
    if (!listed && !expr_is_constant(tie.expr))
      ARENA_PUSH(binder->arena, block->order, block->order_count, tie);
  }
}

static void break_ties(struct tail *tail, struct ast *order) {
  struct block *block = tail->block;
  int first = block->order_count;
  bind_ties(tail->binder, tail->core, block);
  sqlite3_str *terms = arena_builder(tail->binder->arena);
  for (const struct ordering *tie = block->order + first; tie < block->order + block->order_count;
       tie++)
    sqlite3_str_appendf(terms, ",%s%s", tail_text(tail, tie->expr), tie->descending ? "DESC " : "");
  order->addition = arena_text(tail->binder->arena, terms);
  order->replaced_in = tail->core;
}

static bool outputs_only_keys(const struct block *block) {
  for (int i = 0; i < block->output_count; i++)
    if (!find_key(block, block->outputs[i]))
      return false;
  return block->output_count == block->key_count;
}

static int *find_results(struct tail *tail) {
  const struct core *core = tail->core;
  int *results = arena_array(tail->binder->arena, core->output_count, sizeof *results);
  for (int i = 0; i < core->output_count; i++) {
    struct ast *result = ast_unwrapped(core->outputs[i].expression);
    bool replaced = result->replaced_in == core || result->kind == AST_COLUMN;
    results[i] = replaced ? output_number(tail->block, bind(tail, result)) : -1;
  }
  return results;
}

/* With its ORDER BY and LIMIT, SQLite may need to read few of the rows. */
static const char *standalone_sql(struct arena *arena, const struct binding *binding) {
  const struct block *block = binding->block;
  bool limited = !block->grouped && block->limit && !block->offset;
  sqlite3_str *sql = arena_builder(arena);
  block_print(sql, block, false);
  if (limited || block->sorted)
    block_print_order(sql, block);
  if (limited) {
    sqlite3_str_appendall(sql, " LIMIT ");
    block_print_expression(sql, block->limit);
  }
  return arena_text(arena, sql);
}

static const char *hints_text(struct arena *arena, const struct block *block) {
  const struct expr *hints[] = {block->having, block->limit, block->offset};
  sqlite3_str *sql = arena_builder(arena);
  block_print_order(sql, block);
  for (int i = 0; i < COUNT_OF(hints); i++) {
    sqlite3_str_appendall(sql, "; ");
    if (hints[i])
      block_print_expression(sql, hints[i]);
  }
  return arena_text(arena, sql);
}

static struct hash add_shape(struct hash hash, const char *sql) {
  for (struct token token = token_next(sql); token.kind != TOKEN_END; token = token_next(token.end))
    if (token.kind != TOKEN_STRING && token.kind != TOKEN_NUMBER && token.kind != TOKEN_BLOB)
      hash = hash_extend(hash, token.start, (size_t)(token.end - token.start));
  return hash;
}

uint64_t sql_shape(const char *sql, const char *more) {
  return add_shape(add_shape((struct hash){0}, sql), more).low;
}

void bind_sql(struct binder *binder, struct binding *binding) {
  binding->sql = standalone_sql(binder->arena, binding);
  binding->hints = hints_text(binder->arena, binding->block);
  binding->block->shape = sql_shape(binding->sql, binding->hints);
}

void bind_tail(struct binder *binder, const struct instance *instance, struct binding *binding) {
  struct arena *arena = binder->arena;
  const struct core *core = instance->core;
  struct block *block = binding->block;
  struct tail tail = {binder,
                      instance,
                      core,
                      block,
                      .scratch = arena_builder(arena),
                      .record = arena_builder(arena)};
  for (int i = 0; i < block->key_count; i++)
    tail.computed_keys |= block->keys[i]->kind != EXPR_COLUMN;

  /* In this order SQLite collects aggregates, and bare columns follow the last min() or max(). */
  struct ast *order =
      core->select->core_count == 1 ? ast_child(core->select->ast, AST_ORDER) : NULL;
  replace_within(&tail, ast_child(core->ast, AST_RESULTS), true);
  replace_within(&tail, ast_child(core->ast, AST_WINDOWS), true);
  replace_within(&tail, order, true);
  replace_within(&tail, ast_child(core->ast, AST_HAVING), true);
  add_hints(&tail, binding->distinct);
  if ((block->sorted = order && takes_over_order(&tail, binding->distinct)))
    replace(&tail, order, "");
  else if (order && binder->for_engine && block->order_count > 0)
    break_ties(&tail, order);
  block->distinct = block->grouped && !core->grouped && outputs_only_keys(block);

  binding->types = arena_array(arena, block->output_count, sizeof *binding->types);
  for (int i = 0; i < block->output_count; i++)
    binding->types[i] = output_type(&tail, block->outputs[i]);
  binding->results = find_results(&tail);
  binding->column_count = block->output_count;
  binding->tail = arena_text(arena, tail.record);
}
