#include "front/split.h"

#include "front/bind_internal.h"
#include "front/render.h"

#include <string.h>

struct splitter {
  struct connection *connection;
  struct arena *arena;
  const struct block *block;
  struct function_list functions;
  bool combines; /* shards aggregate; else they send rows, and the merge does it all */

  sqlite3_str *columns;  /* of the partial step, after the hash */
  sqlite3_str *grouping; /* of the partial step, by number */
  int column_count;
};

static bool is_named(const struct item *item, const char *table) {
  return item->table && !item->select && sqlite3_stricmp(item->table->name, table) == 0;
}

/* A sieve_view is one, and what its query reads cannot be seen. */
static bool is_temporary_module(const struct schema_table *table) {
  return table && table->schema && strcmp(table->schema, "temp") == 0 && !table->access &&
         !table->view_sql && !table->served;
}

/* SQLite has accepted the statement with its views and CTEs written out, so this is no larger. */
static int count_reads(struct arena *arena, const struct ast *ast, const char *table,
                       const struct select *within) {
  const struct item *item = ast->kind == AST_TABLE ? ast->item : NULL;
  int count = item && is_named(item, table);
  if (item && !count && is_temporary_module(item->table))
    arena_fail(arena, SIEVE_DECLINED, "the virtual table %s may read %s too: use an ordinary view",
               item->table->name, table);
  if (item && item->select && ast->name && item->select != within)
    count += count_reads(arena, item->select->ast, table, item->select);
  for (int i = 0; i < ast->count && ast->kind != AST_WITH && count < 2; i++)
    count += count_reads(arena, ast->children[i], table, within);
  return count;
}

/* Each row of the table must contribute to the block without regard to the others. */
static void check_shardable(struct arena *arena, const struct resolution *resolution,
                            const struct block *block, const char *table) {
  int reads = count_reads(arena, resolution->select->ast, table, NULL);
  if (reads != 1)
    arena_fail(arena, SIEVE_DECLINED, reads ? "it reads %s more than once" : "it does not read %s",
               table);
  for (int i = 0; i < block->relation_count; i++) {
    const struct item *item = ((const struct bound_relation *)block->relations[i])->item;
    if (!is_named(item, table))
      continue;
    if (block->relations[i]->left)
      arena_fail(arena, SIEVE_DECLINED, "%s is the right side of a LEFT JOIN", table);
    if (item->read->columns[item->column_count])
      arena_fail(arena, SIEVE_DECLINED, "each shard of %s has rowids of its own", table);
    return;
  }
  arena_fail(arena, SIEVE_DECLINED,
             "it reads %s in a subquery that needs all its rows: run that as a query of its own",
             table);
}

static const char *text_of(const struct splitter *splitter, const struct expr *expr) {
  sqlite3_str *sql = arena_builder(splitter->arena);
  block_print_expression(sql, expr);
  return arena_text(splitter->arena, sql);
}

static const char *collated(struct arena *arena, const char *text, const char *collation) {
  return collation && sqlite3_stricmp(collation, "BINARY") != 0
             ? arena_printf(arena, "%s COLLATE \"%w\"", text, collation)
             : text;
}

/* Adds a column to the partial step, and returns how the merge reads it. */
static const char *send_column(struct splitter *splitter, const char *text, const char *collation) {
  int number = ++splitter->column_count;
  sqlite3_str_appendf(splitter->columns, ", %s AS c%d", text, number);
  return collated(splitter->arena, arena_printf(splitter->arena, "c%d", number), collation);
}

static const char *send_as_key(struct splitter *splitter, const char *text, const char *collation) {
  const char *column = send_column(splitter, text, collation);
  if (splitter->combines)
    sqlite3_str_appendf(splitter->grouping, "%s%d",
                        sqlite3_str_length(splitter->grouping) ? ", " : " GROUP BY ",
                        splitter->column_count + 1);
  return column;
}

/* Has the shards run another aggregate over the call's arguments. */
static const char *send_call(struct splitter *splitter, const struct expr *call, const char *name) {
  struct expr other = *call;
  other.text = name;
  other.distinct = false;
  return send_column(splitter, text_of(splitter, &other), NULL);
}

static bool is_built_in(const struct expr *call, const char *name) {
  return call->built_in && strcmp(call->text, name) == 0;
}

static bool is_extreme(const struct expr *call) {
  return is_built_in(call, "min") || is_built_in(call, "max");
}

static bool has_aggregate(struct splitter *splitter, const char *name, const char *suffix,
                          int argument_count) {
  const struct function *function =
      function_look_up(&splitter->functions, splitter->connection, splitter->arena,
                       arena_printf(splitter->arena, "%s%s", name, suffix), argument_count);
  return function && function->aggregate;
}

/* Any aggregate f can be combined if f_state() and f_merge() are there. */
static bool can_combine(struct splitter *splitter, const struct expr *call) {
  return call->distinct || is_extreme(call) || is_built_in(call, "count") ||
         is_built_in(call, "sum") || is_built_in(call, "total") || is_built_in(call, "avg") ||
         (has_aggregate(splitter, call->text, "_state", call->argument_count) &&
          has_aggregate(splitter, call->text, "_merge", 1));
}

/* The merge runs the aggregate itself. For DISTINCT, shards still group by its arguments. */
static const char *send_arguments(struct splitter *splitter, const struct expr *call) {
  sqlite3_str *sql = arena_builder(splitter->arena);
  sqlite3_str_appendf(sql, "\"%w\"(%s", call->text, call->distinct ? "DISTINCT " : "");
  for (int i = 0; i < call->argument_count; i++) {
    const struct expr *argument = call->arguments[i];
    const char *text = text_of(splitter, argument);
    sqlite3_str_appendf(
        sql, "%s%s", i > 0 ? ", " : "",
        expr_is_constant(argument) ? text : send_as_key(splitter, text, argument->collation));
  }
  sqlite3_str_appendall(sql, ")");
  if (call->filter)
    sqlite3_str_appendf(
        sql, " FILTER (WHERE %s)",
        send_as_key(splitter,
                    arena_printf(splitter->arena, "%s IS TRUE", text_of(splitter, call->filter)),
                    NULL));
  return arena_text(splitter->arena, sql);
}

static const char *split_aggregate(struct splitter *splitter, const struct expr *call) {
  struct arena *arena = splitter->arena;
  if (!splitter->combines || (call->distinct && !is_extreme(call)))
    return send_arguments(splitter, call);
  if (is_built_in(call, "count"))
    return arena_printf(arena, "coalesce(sum(%s), 0)", send_call(splitter, call, "count"));
  if (is_built_in(call, "avg")) {
    const char *total = send_call(splitter, call, "total");
    return arena_printf(arena, "total(%s) / sum(%s)", total, send_call(splitter, call, "count"));
  }
  if (call->built_in)
    return arena_printf(arena, "%s(%s)", call->text,
                        collated(arena, send_call(splitter, call, call->text),
                                 is_extreme(call) ? call->arguments[0]->collation : NULL));
  return arena_printf(arena, "\"%w_merge\"(%s)", call->text,
                      send_call(splitter, call, arena_printf(arena, "%s_state", call->text)));
}

/* sieve_hash() agrees with SQLite's own collations. Keys with another are left out. */
static const char *hash_of_keys(const struct splitter *splitter) {
  enum {
    HASHED_KEYS = 100
  };
  sqlite3_str *sql = arena_builder(splitter->arena);
  sqlite3_str_appendall(sql, "sieve_hash(");
  for (int i = 0, count = 0; i < splitter->block->key_count && count < HASHED_KEYS; i++) {
    const struct expr *key = splitter->block->keys[i];
    if (!key->collation || !sqlite3_stricmp(key->collation, "BINARY") ||
        !sqlite3_stricmp(key->collation, "NOCASE") || !sqlite3_stricmp(key->collation, "RTRIM"))
      sqlite3_str_appendf(sql, "%s%s", count++ ? ", " : "", text_of(splitter, key));
  }
  sqlite3_str_appendall(sql, ")");
  return arena_text(splitter->arena, sql);
}

static const char *split_output(struct splitter *splitter, const struct expr *output,
                                const char *const *keys) {
  for (int i = 0; i < splitter->block->key_count; i++)
    if (output == splitter->block->keys[i])
      return keys[i];
  return output->kind == EXPR_AGGREGATE ? split_aggregate(splitter, output)
                                        : send_column(splitter, text_of(splitter, output), NULL);
}

/* The merge gives the block's outputs. */
static struct split_steps split_groups(struct splitter *splitter) {
  struct arena *arena = splitter->arena;
  const struct block *block = splitter->block;
  bool has_bare_column = false;
  splitter->combines = true;
  for (int i = 0; i < block->output_count; i++)
    if (block->outputs[i]->kind == EXPR_AGGREGATE)
      splitter->combines &= can_combine(splitter, block->outputs[i]);
    else
      has_bare_column |= block->key_count == 0;

  const char **keys = arena_array(arena, block->key_count, sizeof *keys);
  for (int i = 0; i < block->key_count; i++)
    keys[i] = send_as_key(splitter, text_of(splitter, block->keys[i]), block->keys[i]->collation);
  sqlite3_str *merge = arena_builder(arena), *partial = arena_builder(arena);
  sqlite3_str_appendall(merge, block->output_count > 0 ? "SELECT " : "SELECT 1");
  for (int i = 0; i < block->output_count; i++)
    sqlite3_str_appendf(merge, "%s%s AS c%d", i > 0 ? ", " : "",
                        split_output(splitter, block->outputs[i], keys), i);
  sqlite3_str_appendall(merge, " FROM " PARTIALS_TABLE);
  for (int i = 0; i < block->key_count; i++)
    sqlite3_str_appendf(merge, "%s%s", i > 0 ? ", " : " GROUP BY ", keys[i]);

  sqlite3_str_appendf(partial, "SELECT %s AS c0%s", hash_of_keys(splitter),
                      arena_text(arena, splitter->columns));
  block_print_rows(partial, block);
  sqlite3_str_appendall(partial, arena_text(arena, splitter->grouping));
  if (has_bare_column && splitter->combines) /* an empty shard has no row to offer it from */
    sqlite3_str_appendall(partial, " HAVING count(*) > 0");
  return (struct split_steps){arena_text(arena, partial), arena_text(arena, merge), NULL};
}

/* The tail over rows that have lost their types. A scalar subquery has the value of its first part
 * and the affinity of its last, so unlike a CAST it changes nothing. */
static const char *tail_over(struct arena *arena, const struct resolution *resolution,
                             const struct binding *binding, const char *rows) {
  sqlite3_str *sql = arena_builder(arena);
  sqlite3_str_appendall(sql, "(SELECT 1");
  for (int i = 0; i < binding->block->output_count; i++) {
    const struct column_type *type = &binding->types[i];
    const char *column = arena_printf(arena, "c%d", i);
    if (type->affinity != AFFINITY_BLOB)
      column = arena_printf(arena, "(SELECT %s UNION ALL SELECT CAST(NULL AS %s))", column,
                            affinity_type(type->affinity));
    sqlite3_str_appendf(sql, ", %s AS " OUTPUT_PREFIX "%d",
                        collated(arena, column, type->collation), i);
  }
  sqlite3_str_appendf(sql, " FROM %s)", rows);
  struct core *core = resolution->select->cores[0];
  struct ast *order = ast_child(resolution->select->ast, AST_ORDER);
  if (order)
    order->replacement = NULL; /* the rows no longer come in key order */
  core->call = arena_text(arena, sql);
  core->compiled = true;
  return render_statement(arena, resolution);
}

struct split_steps split_query(struct connection *connection, struct arena *arena, const char *sql,
                               const char *table) {
  struct schema *schema = schema_create(connection);
  if (!schema)
    arena_check(arena, error_no_memory(arena->error));
  arena_defer(arena, schema_release, schema);
  const struct resolution *resolution =
      resolve(connection, schema, arena, syntax_parse(arena, sql));
  if (resolution->select->core_count > 1)
    arena_fail(arena, SIEVE_DECLINED, "it is a compound SELECT: run its parts one by one");
  struct core *core = resolution->select->cores[0];
  const struct binding *binding = bind_core(connection, arena, resolution, core, false);
  check_shardable(arena, resolution, binding->block, table);

  bool needs_all_rows = binding->distinct || (core->holds & HOLDS_WINDOW) ||
                        ast_child(core->select->ast, AST_ORDER) ||
                        ast_child(core->select->ast, AST_LIMIT);
  struct splitter splitter = {connection, arena, binding->block, .columns = arena_builder(arena),
                              .grouping = arena_builder(arena)};
  struct split_steps split =
      binding->block->grouped
          ? split_groups(&splitter)
          : (struct split_steps){.partial = needs_all_rows ? binding->sql : sql};
  if (needs_all_rows)
    split.final = tail_over(arena, resolution, binding, MERGED_TABLE);
  else if (split.merge)
    split.merge = tail_over(arena, resolution, binding, arena_printf(arena, "(%s)", split.merge));
  return split;
}
