/* SELECTs and their FROM items. */
#include "front/resolve_internal.h"

#include "front/token.h"

#include <stdlib.h>
#include <string.h>

struct resolved_view {
  const struct schema_table *table;
  struct select *select;
};

void resolver_descend(struct resolver *resolver) {
  if (++resolver->depth > DEPTH_LIMIT)
    arena_fail(resolver->arena, SIEVE_DECLINED,
               "with its views and CTEs, the statement is nested more than %d levels deep",
               DEPTH_LIMIT);
}

static _Noreturn void decline(struct resolver *resolver, const char *reason) {
  arena_fail(resolver->arena, SIEVE_DECLINED, "%s", reason);
}

/* Makes the names distinct as SQLite does: a second "a" becomes "a:1". */
static void name_column(struct resolver *resolver, struct column_type *columns, int column,
                        const char *name) {
  enum {
    PREDICTABLE_TRIES = 4 /* after these, SQLite draws random numbers */
  };
  if (!sqlite3_stricmp(name, "true") || !sqlite3_stricmp(name, "false"))
    name = arena_printf(resolver->arena, "column%d", column + 1);
  int stem = (int)strlen(name), digits = stem;
  while (digits > 1 && name[digits - 1] >= '0' && name[digits - 1] <= '9')
    digits--;
  if (digits > 0 && name[digits - 1] == ':')
    stem = digits - 1;
  struct item earlier = {.columns = columns, .column_count = column};
  for (int try = 1; item_find_column(&earlier, name) >= 0; try++) {
    if (try > PREDICTABLE_TRIES) {
      name = arena_printf(resolver->arena, "sieve_column:%d", column);
      break;
    }
    name = arena_printf(resolver->arena, "%.*s:%d", stem, name, try);
  }
  columns[column].name = name;
}

/* The first core gives a column its name, affinity and collation, and the last its declared type.
 */
static void describe_columns(struct resolver *resolver, struct select *select) {
  const struct core *first = select->cores[0];
  select->column_count = first->output_count;
  select->columns = arena_array(resolver->arena, first->output_count, sizeof *select->columns);
  select->unsure = arena_array(resolver->arena, first->output_count, sizeof *select->unsure);
  select->used = arena_array(resolver->arena, first->output_count, sizeof *select->used);
  for (int i = 0; i < first->output_count; i++) {
    struct column_type *column = &select->columns[i];
    *column = first->outputs[i].expression->type;
    if (column->collation && sqlite3_stricmp(column->collation, "BINARY") == 0)
      column->collation = NULL;
    column->declared = column->declared ? column->declared : "";
    name_column(resolver, select->columns, i, first->outputs[i].name);
  }
}

/* No version of SQLite lets a NULL in a later part change a column's affinity. */
static bool is_null(const struct ast *expression) {
  return ast_is(expression, EXPR_LITERAL) && sqlite3_stricmp(expression->name, "NULL") == 0;
}

static void add_core_to_columns(struct resolver *resolver, const struct core *core) {
  struct select *select = core->select;
  if (core->output_count != select->column_count)
    decline(resolver, "the parts of a compound SELECT have different numbers of columns");
  for (int i = 0; i < core->output_count; i++) {
    const struct ast *expression = core->outputs[i].expression;
    select->unsure[i] |=
        expression->unsure ||
        (expression->type.affinity != select->columns[i].affinity && !is_null(expression)) ||
        (core->ast->values && expression->type.affinity != AFFINITY_NONE);
    select->columns[i].declared = expression->type.declared ? expression->type.declared : "";
  }
}

static void take_columns(struct resolver *resolver, struct item *item, struct select *select,
                         int named_count) {
  if (select->column_count == 0 || (named_count > 0 && named_count != select->column_count))
    decline(resolver, "Sieve cannot tell the columns of a view or a CTE");
  item->select = select;
  item->column_count = select->column_count;
  item->columns = arena_array(resolver->arena, select->column_count, sizeof *item->columns);
  memcpy(item->columns, select->columns, select->column_count * sizeof *item->columns);
  resolver->volatile_calls += select->is_volatile;
}

static bool resolve_cte(struct resolver *resolver, struct item *item, struct scope *scope) {
  struct with_scope *here = resolver->withs, *home = here;
  for (; home && !item->cte; home = item->cte ? home : home->outer)
    for (int i = 0; i < home->with->count && !item->cte; i++)
      if (sqlite3_stricmp(home->with->children[i]->name, item->ast->name) == 0)
        item->cte = home->with->children[i];
  if (!item->cte)
    return false;
  struct ast *body = ast_child(item->cte, AST_SELECT), *names = ast_child(item->cte, AST_NAMES);
  if (!body->select) {
    resolver->withs = home;
    if (resolve_select(resolver, body, scope)->correlated)
      decline(resolver, "a CTE names a column of the query around it");
    resolver->withs = here;
  }
  if (body->select->finished) {
    body->select->readers++;
  } else {
    body->select->recursive = true;
    item->core->obstacle = "it is the recursive part of a CTE";
  }
  take_columns(resolver, item, body->select, names ? names->count : 0);
  for (int i = 0; names && i < names->count; i++)
    name_column(resolver, item->columns, i, names->children[i]->name);
  return true;
}

static struct select *resolve_view(struct resolver *resolver, const struct schema_table *view) {
  for (int i = 0; i < resolver->view_count; i++)
    if (resolver->views[i].table == view)
      return resolver->views[i].select;
  struct with_scope *withs = resolver->withs;
  const struct schema_table *reader = resolver->view;
  resolver->withs = NULL;
  resolver->view = view;
  struct ast *root = syntax_parse(resolver->arena, view->view_sql)->root;
  struct resolved_view resolved = {view,
                                   resolve_select(resolver, ast_child(root, AST_SELECT), NULL)};
  resolver->withs = withs;
  resolver->view = reader;
  ARENA_PUSH(resolver->arena, resolver->views, resolver->view_count, resolved);
  return resolved.select;
}

static struct read *note_read(struct resolver *resolver, const struct schema_table *table) {
  struct resolution *result = resolver->result;
  for (int i = 0; i < result->read_count; i++)
    if (result->reads[i]->table == table && result->reads[i]->view == resolver->view)
      return result->reads[i];
  struct read *read = ARENA_NEW(resolver->arena, struct read);
  *read = (struct read){table, resolver->view,
                        arena_array(resolver->arena, table->column_count + 1, sizeof(bool))};
  ARENA_PUSH(resolver->arena, result->reads, result->read_count, read);
  result->reads_served |= table->served;
  result->reads_view |= table->view_sql != NULL;
  return read;
}

/* A view outside temp sees only its own schema. */
static void resolve_table(struct resolver *resolver, struct item *item) {
  const char *schema = item->ast->schema;
  if (!schema && resolver->view && strcmp(resolver->view->schema, "temp") != 0)
    schema = resolver->view->schema;
  const struct schema_table *table =
      schema_find(resolver->schema, resolver->arena, schema, item->ast->name);
  item->table = table;
  item->read = note_read(resolver, table);
  if (!table->view_sql) {
    item->columns = table->columns;
    item->column_count = table->column_count;
    return;
  }
  take_columns(resolver, item, resolve_view(resolver, table), table->column_count);
  for (int i = 0; i < table->column_count; i++)
    item->columns[i].name = table->columns[i].name;
}

static void add_condition(struct resolver *resolver, struct core *core, struct ast *expression,
                          struct item *item, bool is_own) {
  struct condition condition = {expression, item, is_own};
  ARENA_PUSH(resolver->arena, core->conditions, core->condition_count, condition);
}

static void add_equality(struct resolver *resolver, struct item *item, int column) {
  struct ast *equal = join_by_name(resolver, item, column);
  if (equal)
    add_condition(resolver, item->core, equal, item, true);
}

static void add_item(struct resolver *resolver, struct ast *ast, struct scope *scope) {
  struct core *core = scope->core;
  struct item *item = ast->item = ARENA_NEW(resolver->arena, struct item);
  *item = (struct item){.ast = ast,
                        .core = core,
                        .index = core->item_count,
                        .name = ast->alias ? ast->alias : ast->name,
                        .join = ast->join};
  if (!ast->name)
    take_columns(resolver, item, resolve_select(resolver, ast->children[0], scope), 0);
  else if (ast->schema || !resolve_cte(resolver, item, scope))
    resolve_table(resolver, item);
  item->joined = arena_array(resolver->arena, item->column_count, sizeof *item->joined);
  ARENA_PUSH(resolver->arena, core->items, core->item_count, item);

  const struct ast *using = ast_child(ast, AST_NAMES);
  for (int i = 0; using && i < using->count; i++)
    add_equality(resolver, item, item_find_column(item, using->children[i]->name));
  for (int i = 0; ast->natural && i < item->column_count; i++)
    if (!item_hides(item, i))
      add_equality(resolver, item, i);
}

/* The tables of a join in parentheses count as the core's own. */
static void add_items(struct resolver *resolver, struct ast *from, struct scope *scope) {
  bool first = scope->core->item_count == 0;
  for (int i = 0; from && i < from->count; i++) {
    struct ast *table = from->children[i], *nested = ast_child(table, AST_FROM);
    bool by_name = table->natural || ast_child(table, AST_NAMES);
    if (nested && table->alias && nested->count == 1)
      nested->children[0]->alias = table->alias;
    if ((nested && table->alias && nested->count > 1) || (by_name && (nested || !first)))
      decline(resolver, "a join in parentheses has an alias, USING or NATURAL");
    if (!first && table->join >= JOIN_RIGHT)
      scope->core->obstacle = "a RIGHT or FULL join is in parentheses";
    else if (nested && table->join >= JOIN_LEFT)
      scope->core->obstacle = "the right side of an outer join is in parentheses";
    if (nested)
      add_items(resolver, nested, scope);
    else
      add_item(resolver, table, scope);
  }
}

static void resolve_joins(struct resolver *resolver, struct ast *from, struct scope *scope) {
  for (int i = 0; from && i < from->count; i++) {
    struct ast *table = from->children[i], *on = ast_child(table, AST_ON), *last = table;
    for (const struct ast *nested; (nested = ast_child(last, AST_FROM));)
      last = nested->children[nested->count - 1];
    resolve_joins(resolver, ast_child(table, AST_FROM), scope);
    resolve_expression(resolver, ast_child(table, AST_ARGUMENTS), scope);
    resolve_expression(resolver, on, scope);
    if (on)
      add_condition(resolver, scope->core, on->children[0], last->item, table == last);
  }
}

static void expand_star(struct resolver *resolver, struct ast *star, struct core *core) {
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    if (star->qualifier && sqlite3_stricmp(star->qualifier, item->name) != 0)
      continue;
    for (int column = 0; column < item->column_count; column++) {
      if (item_hides(item, column) || (item->joined[column] && !star->qualifier))
        continue;
      const char *name = item->columns[column].name;
      struct core_output output = {new_star_column(resolver, item, column), star, name, name};
      ARENA_PUSH(resolver->arena, core->outputs, core->output_count, output);
      core->holds |= HOLDS_COLUMN;
    }
  }
}

static bool is_likelihood(const struct ast *ast) {
  return ast->kind == AST_CALL && ast->children[0]->count > 0 &&
         (!strcmp(ast->name, "likely") || !strcmp(ast->name, "unlikely") ||
          !strcmp(ast->name, "likelihood"));
}

static bool is_statements(const struct resolver *resolver, const struct core *core) {
  return core->select->ast == ast_child(resolver->result->syntax->root, AST_SELECT);
}

/* The statement's own results are named after their names are resolved, and a subquery's before.
 * `written` is the name that the expression was, if it was one. */
static const char *result_name(struct resolver *resolver, const struct core *core,
                               const struct ast *result, const char *written) {
  const struct syntax *syntax = resolver->result->syntax;
  struct ast *named = ast_unwrapped(result->children[0]);
  if (result->alias)
    return result->alias;
  if (is_statements(resolver, core)) {
    while (syntax->creates && is_likelihood(named = ast_uncollated(named)))
      named = named->children[0]->children[0];
    written = named->kind == AST_COLUMN && !ast_is_merged(named) ? named->type.name : NULL;
  }
  return written ? written
                 : arena_copy(resolver->arena, result->start,
                              (size_t)(result->name_end - result->start));
}

static void resolve_results(struct resolver *resolver, struct ast *results, struct scope *scope) {
  struct core *core = scope->core;
  core->outputs = NULL;
  core->output_count = 0;
  for (int i = 0; i < results->count; i++) {
    struct ast *result = results->children[i];
    result->core = core;
    result->index = core->output_count;
    if (result->kind == AST_STAR) {
      expand_star(resolver, result, core);
      continue;
    }
    const struct ast *inner = ast_uncollated(result->children[0]);
    const char *written = inner->kind == AST_NAME ? inner->name : NULL;
    core->holds |= resolve_expression(resolver, result->children[0], scope);
    struct core_output output = {result->children[0], result, result->alias,
                                 core->ast->values
                                     ? arena_printf(resolver->arena, "column%d", i + 1)
                                     : result_name(resolver, core, result, written)};
    ARENA_PUSH(resolver->arena, core->outputs, core->output_count, output);
  }
  if (core->output_count == 0)
    decline(resolver, "a SELECT has no columns");
  if (!is_statements(resolver, core) || resolver->result->syntax->creates)
    for (int i = 0; i < core->output_count; i++)
      check_merged_affinity(core->outputs[i].expression);
  if (!core->select->columns)
    describe_columns(resolver, core->select);
  add_core_to_columns(resolver, core);
}

/* The result that a term such as the 2 of ORDER BY 2 stands for, or -1. */
static int output_by_number(struct resolver *resolver, const struct core *core, struct ast *term) {
  int sign = 1;
  for (; ast_is(term, EXPR_PLUS) || ast_is(term, EXPR_NEGATE);
       term = ast_unwrapped(term->children[0]))
    sign = ast_is(term, EXPR_NEGATE) ? -sign : sign;
  if (!ast_is(term, EXPR_LITERAL) || *term->name < '0' || *term->name > '9')
    return -1;
  char *end;
  long number = strtol(term->name, &end, (term->name[1] | 0x20) == 'x' ? 16 : 10);
  if (*end == '_' || (!*end && (sign < 0 || number < 1 || number > core->output_count)))
    decline(resolver, "GROUP BY or ORDER BY has a number that is no column's");
  return *end ? -1 : (int)number - 1;
}

/* Types the parentheses and COLLATEs around a term that has become a result. */
static void resolve_term(struct resolver *resolver, struct ast *term, int output,
                         struct scope *scope) {
  if (output >= 0)
    make_output(ast_uncollated(term), scope->core, output);
  scope->core->holds |= resolve_expression(resolver, term, scope) & ~HOLDS_COLUMN;
}

static bool same_tokens(const struct ast *a, const struct ast *b) {
  if (!b->start)
    return false;
  struct token x = token_next(a->start), y = token_next(b->start);
  for (; x.start < a->end && y.start < b->end; x = token_next(x.end), y = token_next(y.end))
    if (x.end - x.start != y.end - y.start || memcmp(x.start, y.start, x.end - x.start) != 0)
      return false;
  return x.start >= a->end && y.start >= b->end;
}

/* The terms of a compound's ORDER BY may repeat a result's expression. */
static int output_by_expression(const struct core *core, const struct ast *term) {
  for (int i = 0; i < core->output_count; i++) {
    const struct ast *result = ast_uncollated(core->outputs[i].expression);
    if (term->kind == AST_NAME && result->kind == AST_COLUMN
            ? !sqlite3_stricmp(term->name, result->type.name) &&
                  (!term->qualifier || !sqlite3_stricmp(term->qualifier, result->item->name))
            : same_tokens(term, result))
      return i;
  }
  return -1;
}

/* A term that is a result is written as its number, which no new alias can capture. */
static void resolve_order(struct resolver *resolver, struct ast *order, struct scope *scope) {
  const struct select *select = scope->core->select;
  for (int i = 0; order && i < order->count; i++) {
    struct ast *term = order->children[i]->children[0], *inner = ast_uncollated(term);
    int output = output_by_number(resolver, scope->core, inner);
    for (int core = 0; core < select->core_count && output < 0; core++) {
      if (inner->kind == AST_NAME && !inner->qualifier)
        output = core_find_alias(select->cores[core], inner->name);
      if (output < 0 && select->core_count > 1)
        output = output_by_expression(select->cores[core], inner);
    }
    if (output < 0 && select->core_count > 1)
      decline(resolver, "Sieve cannot tell which column a compound's ORDER BY means");
    resolve_term(resolver, term, output, scope);
    if (output >= 0)
      inner->replacement = arena_printf(resolver->arena, "%d", output + 1);
  }
}

static void resolve_core(struct resolver *resolver, struct scope *scope) {
  struct core *core = scope->core;
  struct ast *ast = core->ast, *group = ast_child(ast, AST_GROUP);
  add_items(resolver, ast_child(ast, AST_FROM), scope);
  check_joins_by_name(core);
  scope->columns = true;
  for (int i = 0; i < ast->count && ast->children[i]->kind == AST_RESULTS; i++)
    resolve_results(resolver, ast->children[i], scope);
  core->holds |= resolve_expression(resolver, ast_child(ast, AST_WINDOWS), scope);
  core->grouped = group || (core->holds & HOLDS_AGGREGATE);
  scope->aliases = true;
  resolve_joins(resolver, ast_child(ast, AST_FROM), scope);
  resolve_expression(resolver, ast_child(ast, AST_WHERE), scope);
  simplify_outer_joins(core);
  for (int i = 0; group && i < group->count; i++) {
    struct ast *term = group->children[i];
    resolve_term(resolver, term, output_by_number(resolver, core, ast_uncollated(term)), scope);
  }
  core->holds |= resolve_expression(resolver, ast_child(ast, AST_HAVING), scope);
}

static struct core *add_core(struct resolver *resolver, struct select *select, struct ast *ast) {
  struct resolution *result = resolver->result;
  struct core *core = ast->core = ARENA_NEW(resolver->arena, struct core);
  *core = (struct core){.ast = ast, .select = select, .number = result->core_count};
  ARENA_PUSH(resolver->arena, select->cores, select->core_count, core);
  ARENA_PUSH(resolver->arena, result->cores, result->core_count, core);
  return core;
}

struct select *resolve_select(struct resolver *resolver, struct ast *ast, struct scope *outer) {
  enum {
    FRAMES = 3 /* a SELECT takes about as much stack as this many expressions */
  };
  resolver->depth += FRAMES - 1;
  resolver_descend(resolver);
  struct select *select = ast->select = ARENA_NEW(resolver->arena, struct select);
  select->ast = ast;
  int volatile_calls = resolver->volatile_calls;
  struct with_scope withs = {resolver->withs, ast_child(ast, AST_WITH)};
  if (withs.with)
    resolver->withs = &withs;
  struct scope scope;
  int i = withs.with ? 1 : 0;
  do {
    scope = (struct scope){.outer = outer, .core = add_core(resolver, select, ast->children[i])};
    resolve_core(resolver, &scope);
  } while (++i < ast->count && ast->children[i]->kind == AST_CORE);
  resolve_order(resolver, ast_child(ast, AST_ORDER), &scope);
  if (!scope.core->grouped && select->core_count == 1 && (scope.core->holds & HOLDS_AGGREGATE))
    scope.core->obstacle = "only its ORDER BY has an aggregate";
  scope = (struct scope){.core = scope.core};
  resolve_expression(resolver, ast_child(ast, AST_LIMIT), &scope);
  resolver->withs = withs.outer;
  select->is_volatile = resolver->volatile_calls > volatile_calls;
  select->finished = true;
  resolver->depth -= FRAMES;
  return select;
}

struct resolution *resolve(struct connection *connection, struct schema *schema,
                           struct arena *arena, struct syntax *syntax) {
  struct resolution *result = ARENA_NEW(arena, struct resolution);
  struct with_scope withs = {.with = ast_child(syntax->root, AST_WITH)};
  struct resolver resolver = {.connection = connection,
                              .schema = schema,
                              .arena = arena,
                              .result = result,
                              .withs = withs.with ? &withs : NULL};
  result->syntax = syntax;
  result->select = resolve_select(&resolver, ast_child(syntax->root, AST_SELECT), NULL);
  return result;
}
