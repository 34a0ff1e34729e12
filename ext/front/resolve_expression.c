/* Names in expressions, and the affinity and collation that SQLite derives for each AST node. */
#include "front/resolve_internal.h"

#include "column/source.h"
#include "front/sheet_function.h"

#include <string.h>

int item_find_column(const struct item *item, const char *name) {
  for (int i = 0; i < item->column_count; i++)
    if (sqlite3_stricmp(item->columns[i].name, name) == 0)
      return i;
  return -1;
}

int core_find_alias(const struct core *core, const char *name) {
  for (int i = 0; i < core->output_count; i++)
    if (sqlite3_stricmp(core->outputs[i].alias, name) == 0)
      return i;
  return -1;
}

void make_column(struct resolver *resolver, struct ast *ast, struct item *item, int column) {
  ast->kind = AST_COLUMN;
  ast->item = item;
  ast->index = column;
  ast->holds = HOLDS_COLUMN;
  if (item->read)
    item->read->columns[column == COLUMN_ROWID ? item->column_count : column] = true;
  if (column == COLUMN_ROWID) {
    ast->type = (struct column_type){item->table->rowid_name, "INTEGER", NULL, AFFINITY_INTEGER};
    return;
  }
  if (item->select)
    item->select->used[column] = true;
  ast->type = item->columns[column];
  ast->unsure = item->select ? item->select->unsure[column] : item->table->opaque;
  if (ast->type.collation)
    resolver->result->has_collations = true;
  else
    ast->type.collation = "BINARY";
}

struct ast *new_column(struct resolver *resolver, struct item *item, int column) {
  struct ast *ast = ARENA_NEW(resolver->arena, struct ast);
  make_column(resolver, ast, item, column);
  return ast;
}

static void copy_type(struct ast *ast, const struct ast *from) {
  ast->type = from->type;
  ast->explicit_collation = from->explicit_collation;
  ast->unsure = from->unsure;
}

void make_output(struct ast *ast, struct core *core, int index) {
  ast->kind = AST_OUTPUT;
  ast->core = core;
  ast->index = index;
  ast->count = 0;
  copy_type(ast, output_expression(ast));
  ast->holds = output_expression(ast)->holds;
  const struct ast *inner = ast_uncollated(output_expression(ast));
  if ((ast->truth = inner->truth))
    ast->name = inner->name;
}

static _Noreturn void fail_name(struct resolver *resolver, const struct ast *ast) {
  arena_fail(resolver->arena, SIEVE_DECLINED, "Sieve cannot tell which column %s is", ast->name);
}

static bool is_qualified_by(const struct item *item, const struct ast *ast) {
  return !ast->qualifier ||
         (sqlite3_stricmp(item->name, ast->qualifier) == 0 &&
          (!ast->schema || (item->table && !sqlite3_stricmp(item->table->schema, ast->schema))));
}

static bool is_rowid_name(const char *name) {
  return !sqlite3_stricmp(name, "rowid") || !sqlite3_stricmp(name, "oid") ||
         !sqlite3_stricmp(name, "_rowid_");
}

static bool find_rowid(struct resolver *resolver, struct ast *ast, const struct core *core) {
  struct item *found = NULL;
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    if (!is_qualified_by(item, ast))
      continue;
    if (found || item->select || !item->table->rowid_name)
      fail_name(resolver, ast);
    found = item;
  }
  if (found)
    make_column(resolver, ast, found, COLUMN_ROWID);
  return found != NULL;
}

static bool find_column(struct resolver *resolver, struct ast *ast, const struct core *core) {
  bool found = false;
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    int column = is_qualified_by(item, ast) ? item_find_column(item, ast->name) : -1;
    if (column < 0)
      continue;
    if (!found)
      make_column(resolver, ast, item, column);
    else if (!item->joined[column])
      fail_name(resolver, ast);
    else
      merge_column(resolver, ast, item, column);
    found = true;
  }
  return found || (is_rowid_name(ast->name) && find_rowid(resolver, ast, core));
}

static bool find_in_scope(struct resolver *resolver, struct ast *ast, struct scope *scope) {
  if (scope->columns && find_column(resolver, ast, scope->core))
    return true;
  int output = scope->aliases && !ast->qualifier ? core_find_alias(scope->core, ast->name) : -1;
  if (output >= 0)
    make_output(ast, scope->core, output);
  return output >= 0;
}

/* A name that is no column may be a string in double quotes, TRUE or FALSE. */
static void make_literal(struct resolver *resolver, struct ast *ast) {
  bool yes = sqlite3_stricmp(ast->name, "true") == 0;
  ast->truth = !ast->quoted && (yes || sqlite3_stricmp(ast->name, "false") == 0);
  if (ast->qualifier || (!ast->truth && *ast->start != '"'))
    fail_name(resolver, ast);
  ast->kind = AST_OPERATION;
  ast->operation = EXPR_LITERAL;
  ast->name = !ast->truth ? arena_printf(resolver->arena, "%Q", ast->name) : yes ? "1" : "0";
}

static void resolve_name(struct resolver *resolver, struct ast *ast, struct scope *innermost) {
  struct scope *scope = innermost;
  while (scope && !find_in_scope(resolver, ast, scope))
    scope = scope->outer;
  if (!scope) {
    make_literal(resolver, ast);
    return;
  }
  scope->found++;
  for (struct scope *inner = innermost; inner != scope; inner = inner->outer) {
    inner->passed++;
    inner->core->correlated = inner->core->select->correlated = true;
  }
}

/* Passes up the first COLLATE among the operands. */
static void inherit_collation(struct ast *ast, struct ast *const *operands, int count) {
  for (int i = 0; i < count && !ast->explicit_collation; i++)
    if ((ast->explicit_collation = operands[i]->explicit_collation))
      ast->type.collation = operands[i]->type.collation;
}

static void note_function(struct resolver *resolver, struct ast *ast, int argument_count) {
  struct resolution *result = resolver->result;
  const struct function *function = function_look_up(&resolver->functions, resolver->connection,
                                                     resolver->arena, ast->name, argument_count);
  if (!function)
    arena_fail(resolver->arena, SIEVE_DECLINED, "Sieve cannot find the function %s()", ast->name);
  ast->function = function;
  if (!function->aggregate && !function->deterministic) {
    ast->holds |= HOLDS_VOLATILE;
    resolver->volatile_calls++;
  }
  if (strncmp(ast->name, "json", 4) == 0 && strcmp(ast->name, "json_extract") != 0)
    result->builds_json = true;
  struct call_site site = {function, ast_child(ast, AST_WINDOW) != NULL};
  for (int i = 0; i < result->function_count; i++)
    if (result->functions[i].function == function &&
        result->functions[i].over_window == site.over_window)
      return;
  ARENA_PUSH(resolver->arena, result->functions, result->function_count, site);
}

static void type_call(struct resolver *resolver, struct ast *ast) {
  const struct ast *arguments = ast->children[0];
  note_function(resolver, ast, arguments->count);
  inherit_collation(ast, arguments->children, arguments->count);
  if (ast_child(ast, AST_WINDOW))
    ast->holds |= HOLDS_WINDOW;
  else if (ast->function->aggregate)
    ast->holds |= HOLDS_AGGREGATE;
}

/* A scalar subquery has the type of its last core's first result, but no collation. */
static void type_subquery(struct ast *ast) {
  const struct select *select = ast->children[0]->select;
  const struct ast *first = select->cores[select->core_count - 1]->outputs[0].expression;
  ast->type.affinity = first->type.affinity;
  ast->type.declared = first->type.declared;
  ast->unsure = select->unsure[0] || first->type.affinity != select->columns[0].affinity;
  if (select->column_count > 1)
    ast->holds |= HOLDS_ROW;
}

static void type_operation(struct ast *ast) {
  switch (ast->operation) {
  case EXPR_COLLATE:
    ast->type =
        (struct column_type){.collation = ast->name, .affinity = ast->children[0]->type.affinity};
    ast->explicit_collation = true;
    ast->unsure = ast->children[0]->unsure;
    break;
  case EXPR_CAST:
  case EXPR_PLUS:
    copy_type(ast, ast->children[0]);
    ast->type.declared = NULL;
    ast->type.affinity = ast->operation == EXPR_CAST ? affinity_of_type(ast->name) : AFFINITY_NONE;
    break;
  case EXPR_SUBQUERY:
    type_subquery(ast);
    break;
  default:
    inherit_collation(ast, ast->children, ast->count);
  }
}

static void derive_type(struct resolver *resolver, struct ast *ast) {
  switch (ast->kind) {
  case AST_OPERATION:
    type_operation(ast);
    break;
  case AST_CALL:
    type_call(resolver, ast);
    break;
  case AST_INFIX:
    note_function(resolver, ast, ast->count);
    if (*ast->name != '-')
      inherit_collation(ast, ast->children + 1, 1); /* the pattern is the first argument */
    inherit_collation(ast, ast->children, ast->count);
    break;
  case AST_CASE_OF:
    inherit_collation(ast, ast->children, ast->count);
    break;
  case AST_PARENTHESES:
    copy_type(ast, ast->children[0]);
    break;
  case AST_ROW:
    ast->holds |= HOLDS_ROW;
    break;
  default:
    break;
  }
}

static void note_aggregate(struct core *core, const struct ast *call) {
  const struct sheet_signature *signature =
      sheet_signature_of(call->name, call->function->built_in, false);
  core->has_extreme |= strcmp(call->name, "min") == 0 || strcmp(call->name, "max") == 0;
  if (signature)
    *(signature->function == FUNCTION_QUANTILE ? &core->has_quantile : &core->gathers) = true;
}

unsigned resolve_expression(struct resolver *resolver, struct ast *ast, struct scope *scope) {
  if (!ast)
    return 0;
  if (ast->kind == AST_SELECT)
    return HOLDS_SUBQUERY |
           (resolve_select(resolver, ast, scope)->is_volatile ? HOLDS_VOLATILE : 0);
  if (ast->kind == AST_NAME) {
    resolve_name(resolver, ast, scope);
    return ast->holds;
  }
  resolver_descend(resolver);
  int found = scope->found, passed = scope->passed;
  for (int i = 0; i < ast->count; i++)
    ast->holds |= resolve_expression(resolver, ast->children[i], scope);
  derive_type(resolver, ast);
  check_merged_operands(ast);
  resolver->result->names_collation |= ast_is(ast, EXPR_COLLATE);
  bool aggregates =
      ast->kind == AST_CALL && ast->function->aggregate && !ast_child(ast, AST_WINDOW);
  if (aggregates)
    note_aggregate(scope->core, ast);
  if (aggregates && scope->found == found && scope->passed > passed)
    arena_fail(resolver->arena, SIEVE_DECLINED,
               "%s() in a subquery aggregates the rows of the query around it", ast->name);
  resolver->depth--;
  return ast->holds;
}
