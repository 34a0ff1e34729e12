/* Names in expressions, and the affinity and collation that SQLite derives for each phrase. */
#include "front/resolve_internal.h"

#include "column/source.h"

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

void make_column(struct resolver *resolver, struct phrase *phrase, struct item *item, int column) {
  phrase->kind = PHRASE_COLUMN;
  phrase->item = item;
  phrase->index = column;
  phrase->holds = HOLDS_COLUMN;
  if (item->read)
    item->read->columns[column == COLUMN_ROWID ? item->column_count : column] = true;
  if (column == COLUMN_ROWID) {
    phrase->type = (struct column_type){item->table->rowid_name, "INTEGER", NULL, AFFINITY_INTEGER};
    return;
  }
  phrase->type = item->columns[column];
  phrase->unsure = item->select ? item->select->unsure[column] : item->table->opaque;
  if (phrase->type.collation)
    resolver->result->has_collations = true;
  else
    phrase->type.collation = "BINARY";
}

static void copy_type(struct phrase *phrase, const struct phrase *from) {
  phrase->type = from->type;
  phrase->explicit_collation = from->explicit_collation;
  phrase->unsure = from->unsure;
}

void make_output(struct phrase *phrase, struct core *core, int index) {
  phrase->kind = PHRASE_OUTPUT;
  phrase->core = core;
  phrase->index = index;
  phrase->count = 0;
  copy_type(phrase, output_expression(phrase));
  phrase->holds = output_expression(phrase)->holds;
  const struct phrase *inner = phrase_uncollated(output_expression(phrase));
  if ((phrase->truth = inner->truth))
    phrase->name = inner->name;
}

static _Noreturn void fail_name(struct resolver *resolver, const struct phrase *phrase) {
  arena_fail(resolver->arena, SIEVE_DECLINED, "Sieve cannot tell which column %s is", phrase->name);
}

static bool is_qualified_by(const struct item *item, const struct phrase *phrase) {
  return !phrase->qualifier ||
         (sqlite3_stricmp(item->name, phrase->qualifier) == 0 &&
          (!phrase->schema ||
           (item->table && !sqlite3_stricmp(item->table->schema, phrase->schema))));
}

static bool is_rowid_name(const char *name) {
  return !sqlite3_stricmp(name, "rowid") || !sqlite3_stricmp(name, "oid") ||
         !sqlite3_stricmp(name, "_rowid_");
}

static bool find_rowid(struct resolver *resolver, struct phrase *phrase, const struct core *core) {
  struct item *found = NULL;
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    if (!is_qualified_by(item, phrase))
      continue;
    if (found || item->select || !item->table->rowid_name)
      fail_name(resolver, phrase);
    found = item;
  }
  if (found)
    make_column(resolver, phrase, found, COLUMN_ROWID);
  return found != NULL;
}

static bool find_column(struct resolver *resolver, struct phrase *phrase, const struct core *core) {
  bool found = false;
  for (int i = 0; i < core->item_count; i++) {
    struct item *item = core->items[i];
    int column = is_qualified_by(item, phrase) ? item_find_column(item, phrase->name) : -1;
    if (column < 0)
      continue;
    if (!found)
      make_column(resolver, phrase, item, column);
    else if (!item->joined[column])
      fail_name(resolver, phrase);
    else if (item->phrase->join == JOIN_RIGHT_OR_FULL)
      phrase->unsure = true;
    found = true;
  }
  return found || (is_rowid_name(phrase->name) && find_rowid(resolver, phrase, core));
}

static bool find_in_scope(struct resolver *resolver, struct phrase *phrase, struct scope *scope) {
  if (scope->columns && find_column(resolver, phrase, scope->core))
    return true;
  int output =
      scope->aliases && !phrase->qualifier ? core_find_alias(scope->core, phrase->name) : -1;
  if (output >= 0)
    make_output(phrase, scope->core, output);
  return output >= 0;
}

/* A name that is no column may be a string in double quotes, TRUE or FALSE. */
static void make_literal(struct resolver *resolver, struct phrase *phrase) {
  bool yes = sqlite3_stricmp(phrase->name, "true") == 0;
  phrase->truth = !phrase->quoted && (yes || sqlite3_stricmp(phrase->name, "false") == 0);
  if (phrase->qualifier || (!phrase->truth && *phrase->start != '"'))
    fail_name(resolver, phrase);
  phrase->kind = PHRASE_OPERATION;
  phrase->operation = EXPR_LITERAL;
  phrase->name = !phrase->truth ? arena_printf(resolver->arena, "%Q", phrase->name)
                 : yes          ? "1"
                                : "0";
}

static void resolve_name(struct resolver *resolver, struct phrase *phrase,
                         struct scope *innermost) {
  struct scope *scope = innermost;
  while (scope && !find_in_scope(resolver, phrase, scope))
    scope = scope->outer;
  if (!scope) {
    make_literal(resolver, phrase);
    return;
  }
  scope->found++;
  for (struct scope *inner = innermost; inner != scope; inner = inner->outer) {
    inner->passed++;
    inner->core->correlated = inner->core->select->correlated = true;
  }
}

/* Passes up the first COLLATE among the operands. */
static void inherit_collation(struct phrase *phrase, struct phrase *const *operands, int count) {
  for (int i = 0; i < count && !phrase->explicit_collation; i++)
    if ((phrase->explicit_collation = operands[i]->explicit_collation))
      phrase->type.collation = operands[i]->type.collation;
}

static void note_function(struct resolver *resolver, struct phrase *phrase, int argument_count) {
  struct resolution *result = resolver->result;
  const struct function *function = function_look_up(&resolver->functions, resolver->connection,
                                                     resolver->arena, phrase->name, argument_count);
  if (!function)
    arena_fail(resolver->arena, SIEVE_DECLINED, "Sieve cannot find the function %s()",
               phrase->name);
  phrase->function = function;
  if (!function->aggregate && !function->deterministic) {
    phrase->holds |= HOLDS_VOLATILE;
    resolver->volatile_calls++;
  }
  if (strncmp(phrase->name, "json", 4) == 0 && strcmp(phrase->name, "json_extract") != 0)
    result->builds_json = true;
  if (phrase_child(phrase, PHRASE_WINDOW))
    return;
  for (int i = 0; i < result->function_count; i++)
    if (result->functions[i] == function)
      return;
  ARENA_PUSH(resolver->arena, result->functions, result->function_count, function);
}

static void type_call(struct resolver *resolver, struct phrase *phrase) {
  const struct phrase *arguments = phrase->children[0];
  note_function(resolver, phrase, arguments->count);
  inherit_collation(phrase, arguments->children, arguments->count);
  if (phrase_child(phrase, PHRASE_WINDOW))
    phrase->holds |= HOLDS_WINDOW;
  else if (phrase->function->aggregate)
    phrase->holds |= HOLDS_AGGREGATE;
}

/* A scalar subquery has the type of its last core's first result, but no collation. */
static void type_subquery(struct phrase *phrase) {
  const struct select *select = phrase->children[0]->select;
  const struct phrase *first = select->cores[select->core_count - 1]->outputs[0].expression;
  phrase->type.affinity = first->type.affinity;
  phrase->type.declared = first->type.declared;
  phrase->unsure = first->unsure || select->unsure[0];
  if (select->column_count > 1)
    phrase->holds |= HOLDS_ROW;
}

static void type_operation(struct phrase *phrase) {
  switch (phrase->operation) {
  case EXPR_COLLATE:
    phrase->type = (struct column_type){.collation = phrase->name,
                                        .affinity = phrase->children[0]->type.affinity};
    phrase->explicit_collation = true;
    phrase->unsure = phrase->children[0]->unsure;
    break;
  case EXPR_CAST:
  case EXPR_PLUS:
    copy_type(phrase, phrase->children[0]);
    phrase->type.declared = NULL;
    phrase->type.affinity =
        phrase->operation == EXPR_CAST ? affinity_of_type(phrase->name) : AFFINITY_NONE;
    break;
  case EXPR_SUBQUERY:
    type_subquery(phrase);
    break;
  default:
    inherit_collation(phrase, phrase->children, phrase->count);
  }
}

static void derive_type(struct resolver *resolver, struct phrase *phrase) {
  switch (phrase->kind) {
  case PHRASE_OPERATION:
    type_operation(phrase);
    break;
  case PHRASE_CALL:
    type_call(resolver, phrase);
    break;
  case PHRASE_INFIX:
    note_function(resolver, phrase, phrase->count);
    if (*phrase->name != '-')
      inherit_collation(phrase, phrase->children + 1, 1); /* the pattern is the first argument */
    inherit_collation(phrase, phrase->children, phrase->count);
    break;
  case PHRASE_CASE_OF:
    inherit_collation(phrase, phrase->children, phrase->count);
    break;
  case PHRASE_GROUPING:
    copy_type(phrase, phrase->children[0]);
    break;
  case PHRASE_ROW:
    phrase->holds |= HOLDS_ROW;
    break;
  default:
    break;
  }
}

unsigned resolve_expression(struct resolver *resolver, struct phrase *phrase, struct scope *scope) {
  if (!phrase)
    return 0;
  if (phrase->kind == PHRASE_SELECT)
    return HOLDS_SUBQUERY |
           (resolve_select(resolver, phrase, scope)->is_volatile ? HOLDS_VOLATILE : 0);
  if (phrase->kind == PHRASE_NAME) {
    resolve_name(resolver, phrase, scope);
    return phrase->holds;
  }
  resolver_descend(resolver);
  int found = scope->found, passed = scope->passed;
  for (int i = 0; i < phrase->count; i++)
    phrase->holds |= resolve_expression(resolver, phrase->children[i], scope);
  derive_type(resolver, phrase);
  if (phrase->kind == PHRASE_CALL && phrase->function->aggregate &&
      !phrase_child(phrase, PHRASE_WINDOW) && scope->found == found && scope->passed > passed)
    arena_fail(resolver->arena, SIEVE_DECLINED,
               "%s() in a subquery aggregates the rows of the query around it", phrase->name);
  resolver->depth--;
  return phrase->holds;
}
