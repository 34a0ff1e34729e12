/* Names in expressions, and the affinity and collation that SQLite derives for each node. */
#include "plan/resolver.h"

#include "store/source.h"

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

void make_column(struct resolver *resolver, struct node *node, struct item *item, int column) {
  node->kind = NODE_COLUMN;
  node->item = item;
  node->index = column;
  node->holds = HOLDS_COLUMN;
  if (item->read)
    item->read->columns[column == COLUMN_ROWID ? item->column_count : column] = true;
  if (column == COLUMN_ROWID) {
    node->type = (struct column_type){item->table->rowid_name, "INTEGER", NULL, AFFINITY_INTEGER};
    return;
  }
  node->type = item->columns[column];
  node->unsure = item->select ? item->select->unsure[column] : item->table->opaque;
  if (node->type.collation)
    resolver->result->has_collations = true;
  else
    node->type.collation = "BINARY";
}

static void copy_type(struct node *node, const struct node *from) {
  node->type = from->type;
  node->explicit_collation = from->explicit_collation;
  node->unsure = from->unsure;
}

void make_output(struct node *node, struct core *core, int index) {
  node->kind = NODE_OUTPUT;
  node->core = core;
  node->index = index;
  node->count = 0;
  copy_type(node, output_expression(node));
  node->holds = output_expression(node)->holds;
}

static _Noreturn void fail_name(struct resolver *resolver, const struct node *node) {
  arena_fail(resolver->arena, SIEVE_DECLINED, "Sieve cannot tell which column %s is", node->name);
}

static bool is_qualified_by(const struct item *item, const struct node *node) {
  return !node->qualifier ||
         (sqlite3_stricmp(item->name, node->qualifier) == 0 &&
          (!node->schema || (item->table && !sqlite3_stricmp(item->table->schema, node->schema))));
}

static bool is_rowid_name(const char *name) {
  return !sqlite3_stricmp(name, "rowid") || !sqlite3_stricmp(name, "oid") ||
         !sqlite3_stricmp(name, "_rowid_");
}

static bool find_rowid(struct resolver *resolver, struct node *node, const struct core *core) {
  struct item *found = NULL;
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    if (!is_qualified_by(item, node))
      continue;
    if (found || item->select || !item->table->rowid_name)
      fail_name(resolver, node);
    found = item;
  }
  if (found)
    make_column(resolver, node, found, COLUMN_ROWID);
  return found != NULL;
}

static bool find_column(struct resolver *resolver, struct node *node, const struct core *core) {
  bool found = false;
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    int column = is_qualified_by(item, node) ? item_find_column(item, node->name) : -1;
    if (column < 0)
      continue;
    if (!found)
      make_column(resolver, node, item, column);
    else if (!item->joined[column])
      fail_name(resolver, node);
    else if (item->node->join == JOIN_RIGHT_OR_FULL)
      node->unsure = true;
    found = true;
  }
  return found || (is_rowid_name(node->name) && find_rowid(resolver, node, core));
}

static bool find_in_scope(struct resolver *resolver, struct node *node, struct scope *scope) {
  if (scope->columns && find_column(resolver, node, scope->core))
    return true;
  int output = scope->aliases && !node->qualifier ? core_find_alias(scope->core, node->name) : -1;
  if (output >= 0)
    make_output(node, scope->core, output);
  return output >= 0;
}

/* A name that is no column may be a string in double quotes, TRUE or FALSE. */
static void make_literal(struct resolver *resolver, struct node *node) {
  bool yes = sqlite3_stricmp(node->name, "true") == 0;
  node->truth = !node->quoted && (yes || sqlite3_stricmp(node->name, "false") == 0);
  if (node->qualifier || (!node->truth && *node->start != '"'))
    fail_name(resolver, node);
  node->kind = NODE_OPERATION;
  node->operation = EXPR_LITERAL;
  node->name = !node->truth ? arena_printf(resolver->arena, "%Q", node->name) : yes ? "1" : "0";
}

static void resolve_name(struct resolver *resolver, struct node *node, struct scope *innermost) {
  struct scope *scope = innermost;
  while (scope && !find_in_scope(resolver, node, scope))
    scope = scope->outer;
  if (!scope) {
    make_literal(resolver, node);
    return;
  }
  scope->found++;
  for (struct scope *inner = innermost; inner != scope; inner = inner->outer) {
    inner->passed++;
    inner->core->correlated = inner->core->select->correlated = true;
  }
}

/* Passes up the first COLLATE among the operands. */
static void inherit_collation(struct node *node, struct node *const *operands, int count) {
  for (int i = 0; i < count && !node->explicit_collation; i++)
    if ((node->explicit_collation = operands[i]->explicit_collation))
      node->type.collation = operands[i]->type.collation;
}

static void note_function(struct resolver *resolver, struct node *node, int argument_count) {
  struct resolution *result = resolver->result;
  const struct function *function = function_look_up(&resolver->functions, resolver->connection,
                                                     resolver->arena, node->name, argument_count);
  if (!function)
    arena_fail(resolver->arena, SIEVE_DECLINED, "Sieve cannot find the function %s()", node->name);
  node->function = function;
  if (!function->aggregate && !function->deterministic) {
    node->holds |= HOLDS_VOLATILE;
    resolver->volatile_calls++;
  }
  if (strncmp(node->name, "json", 4) == 0 && strcmp(node->name, "json_extract") != 0)
    result->builds_json = true;
  if (node_child(node, NODE_WINDOW))
    return;
  for (int i = 0; i < result->function_count; i++)
    if (result->functions[i] == function)
      return;
  ARENA_PUSH(resolver->arena, result->functions, result->function_count, function);
}

static void type_call(struct resolver *resolver, struct node *node) {
  const struct node *arguments = node->children[0];
  note_function(resolver, node, arguments->count);
  inherit_collation(node, arguments->children, arguments->count);
  if (node_child(node, NODE_WINDOW))
    node->holds |= HOLDS_WINDOW;
  else if (node->function->aggregate)
    node->holds |= HOLDS_AGGREGATE;
}

/* A scalar subquery has the type of its last core's first result, but no collation. */
static void type_subquery(struct node *node) {
  const struct select *select = node->children[0]->select;
  const struct node *first = select->cores[select->core_count - 1]->outputs[0].expression;
  node->type.affinity = first->type.affinity;
  node->type.declared = first->type.declared;
  node->unsure = first->unsure || select->unsure[0];
  if (select->column_count > 1)
    node->holds |= HOLDS_ROW;
}

static void type_operation(struct node *node) {
  switch (node->operation) {
  case EXPR_COLLATE:
    node->type =
        (struct column_type){.collation = node->name, .affinity = node->children[0]->type.affinity};
    node->explicit_collation = true;
    node->unsure = node->children[0]->unsure;
    break;
  case EXPR_CAST:
  case EXPR_PLUS:
    copy_type(node, node->children[0]);
    node->type.declared = NULL;
    node->type.affinity =
        node->operation == EXPR_CAST ? affinity_of_type(node->name) : AFFINITY_NONE;
    break;
  case EXPR_SUBQUERY:
    type_subquery(node);
    break;
  default:
    inherit_collation(node, node->children, node->count);
  }
}

static void derive_type(struct resolver *resolver, struct node *node) {
  switch (node->kind) {
  case NODE_OPERATION:
    type_operation(node);
    break;
  case NODE_CALL:
    type_call(resolver, node);
    break;
  case NODE_INFIX:
    note_function(resolver, node, node->count);
    if (*node->name != '-')
      inherit_collation(node, node->children + 1, 1); /* the pattern is the first argument */
    inherit_collation(node, node->children, node->count);
    break;
  case NODE_CASE_OF:
    inherit_collation(node, node->children, node->count);
    break;
  case NODE_GROUPING:
    copy_type(node, node->children[0]);
    break;
  case NODE_ROW:
    node->holds |= HOLDS_ROW;
    break;
  default:
    break;
  }
}

unsigned resolve_expression(struct resolver *resolver, struct node *node, struct scope *scope) {
  if (!node)
    return 0;
  if (node->kind == NODE_SELECT)
    return HOLDS_SUBQUERY |
           (resolve_select(resolver, node, scope)->is_volatile ? HOLDS_VOLATILE : 0);
  if (node->kind == NODE_NAME) {
    resolve_name(resolver, node, scope);
    return node->holds;
  }
  resolver_descend(resolver);
  int found = scope->found, passed = scope->passed;
  for (int i = 0; i < node->count; i++)
    node->holds |= resolve_expression(resolver, node->children[i], scope);
  derive_type(resolver, node);
  if (node->kind == NODE_CALL && node->function->aggregate && !node_child(node, NODE_WINDOW) &&
      scope->found == found && scope->passed > passed)
    arena_fail(resolver->arena, SIEVE_DECLINED,
               "%s() in a subquery aggregates the rows of the query around it", node->name);
  resolver->depth--;
  return node->holds;
}
