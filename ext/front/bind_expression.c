/* Resolved phrases to struct expr. */
#include "front/bind_internal.h"

#include "column/source.h"

#include <string.h>

/* An expression of the phrase's type. */
static struct expr *new_expr(struct binder *binder, enum expr_kind kind,
                             const struct phrase *phrase) {
  struct expr *expr = ARENA_NEW(binder->arena, struct expr);
  expr->kind = kind;
  expr->affinity = phrase->type.affinity;
  expr->collation = phrase->type.collation;
  expr->explicit_collation = phrase->explicit_collation;
  return expr;
}

static void add_argument(struct binder *binder, struct expr *expr, struct expr *argument) {
  ARENA_PUSH(binder->arena, expr->arguments, expr->argument_count, argument);
}

static struct expr *add_arguments(struct binder *binder, const struct instance *instance,
                                  struct expr *expr, struct phrase *const *phrases, int count) {
  for (int i = 0; i < count; i++)
    add_argument(binder, expr, bind_expression(binder, instance, phrases[i]));
  return expr;
}

/* An operation that the text does not spell out, over one or two operands. */
static struct expr *combine(struct binder *binder, enum expr_kind kind, struct expr *left,
                            struct expr *right) {
  struct expr *expr = ARENA_NEW(binder->arena, struct expr);
  const struct expr *collated = !left->explicit_collation && right ? right : left;
  expr->kind = kind;
  expr->explicit_collation = collated->explicit_collation;
  expr->collation = collated->explicit_collation ? collated->collation : NULL;
  add_argument(binder, expr, left);
  if (right)
    add_argument(binder, expr, right);
  return expr;
}

static const struct instance *find_instance(struct binder *binder, const struct instance *instance,
                                            const struct core *core) {
  while (instance && instance->core != core)
    instance = instance->outer;
  if (!instance)
    binder_decline(binder, "it names a column of the query around it");
  return instance;
}

static struct expr *bind_column(struct binder *binder, const struct instance *instance,
                                const struct phrase *phrase) {
  const struct item *item = phrase->item;
  instance = find_instance(binder, instance, item->core);
  const struct instance *merged = instance->merged[item->index];
  if (merged)
    return bind_expression(binder, merged, merged->core->outputs[phrase->index].expression);
  if (phrase->index != COLUMN_ROWID) {
    if (phrase->unsure || sqlite3_strglob("sieve_column:*", phrase->type.name) == 0)
      arena_fail(binder->arena, SIEVE_DECLINED,
                 "column %s of a subquery has no one affinity or name: use CAST and AS",
                 phrase->type.name);
    if (item->table && item->table->hidden[phrase->index])
      arena_fail(binder->arena, SIEVE_DECLINED, "it uses the hidden column %s", phrase->type.name);
    instance->relations[item->index]->used[phrase->index] = true;
  }
  struct expr *expr = new_expr(binder, EXPR_COLUMN, phrase);
  expr->relation = &instance->relations[item->index]->relation;
  expr->index = phrase->index;
  return expr;
}

static struct expr *bind_output(struct binder *binder, const struct instance *instance,
                                const struct phrase *phrase) {
  const struct instance *owner = find_instance(binder, instance, phrase->core);
  if (owner != instance && (phrase->holds & HOLDS_AGGREGATE))
    binder_decline(binder, "a subquery names an aggregate of the query around it");
  return bind_expression(binder, owner, output_expression(phrase));
}

static struct expr *new_call(struct binder *binder, const struct phrase *phrase) {
  const struct function *function = phrase->function;
  struct expr *expr =
      new_expr(binder, function->aggregate ? EXPR_AGGREGATE : EXPR_FUNCTION, phrase);
  expr->text = phrase->name;
  expr->distinct = phrase->distinct && function->aggregate;
  expr->built_in = function->built_in;
  expr->deterministic = function->deterministic;
  return expr;
}

static struct expr *bind_call(struct binder *binder, const struct instance *instance,
                              const struct phrase *phrase) {
  const struct phrase *arguments = phrase->children[0],
                      *filter = phrase_child(phrase, PHRASE_WHERE);
  if (phrase_child(phrase, PHRASE_WINDOW) || phrase_child(phrase, PHRASE_ORDER))
    arena_fail(binder->arena, SIEVE_DECLINED, "%s() has ORDER BY or a window", phrase->name);
  if (phrase->function->aggregate && strncmp(phrase->name, "json", 4) == 0)
    arena_fail(binder->arena, SIEVE_DECLINED, "only SQLite can run %s()", phrase->name);
  struct expr *expr = new_call(binder, phrase);
  expr->filter = filter ? bind_expression(binder, instance, filter->children[0]) : NULL;
  return add_arguments(binder, instance, expr, arguments->children, arguments->count);
}

static struct expr *bind_infix(struct binder *binder, const struct instance *instance,
                               const struct phrase *phrase) {
  struct expr *expr =
      add_arguments(binder, instance, new_call(binder, phrase), phrase->children, phrase->count);
  if (*phrase->name != '-') {
    struct expr *subject = expr->arguments[0];
    expr->arguments[0] = expr->arguments[1];
    expr->arguments[1] = subject;
  }
  return expr;
}

static struct expr *bind_case_of(struct binder *binder, const struct instance *instance,
                                 const struct phrase *phrase) {
  if (phrase->children[0]->holds & HOLDS_VOLATILE)
    binder_decline(binder, "CASE tests a function that is not deterministic");
  struct expr *expr = new_expr(binder, EXPR_CASE, phrase);
  for (int i = 1; i < phrase->count; i++) {
    struct expr *argument = bind_expression(binder, instance, phrase->children[i]);
    if (i % 2 == 1 && i < phrase->count - 1)
      argument = combine(binder, EXPR_EQUAL, bind_expression(binder, instance, phrase->children[0]),
                         argument);
    add_argument(binder, expr, argument);
  }
  return expr;
}

/* (a, b) = (c, d) is a = c AND b = d, and so for IS. */
static struct expr *bind_row_comparison(struct binder *binder, const struct instance *instance,
                                        const struct phrase *phrase) {
  const struct phrase *left = phrase->children[0], *right = phrase->children[1];
  enum expr_kind kind = phrase->operation == EXPR_IS ? EXPR_IS : EXPR_EQUAL;
  if (left->count < 2 || left->count != right->count || left->count > JOIN_LIMIT)
    binder_decline(binder, "it compares very long rows");
  struct expr *all = NULL;
  for (int i = 0; i < left->count; i++) {
    struct expr *one = combine(binder, kind, bind_expression(binder, instance, left->children[i]),
                               bind_expression(binder, instance, right->children[i]));
    all = all ? combine(binder, EXPR_AND, all, one) : one;
  }
  return phrase->operation == EXPR_NOT_EQUAL ? combine(binder, EXPR_NOT, all, NULL) : all;
}

static bool compares_rows(const struct phrase *phrase) {
  return (phrase_is(phrase, EXPR_EQUAL) || phrase_is(phrase, EXPR_NOT_EQUAL) ||
          phrase_is(phrase, EXPR_IS)) &&
         phrase->children[0]->kind == PHRASE_ROW && phrase->children[1]->kind == PHRASE_ROW;
}

static struct expr *bind_operation(struct binder *binder, const struct instance *instance,
                                   const struct phrase *phrase) {
  if (compares_rows(phrase))
    return bind_row_comparison(binder, instance, phrase);
  struct expr *expr = new_expr(binder, phrase->operation, phrase);
  int count = phrase->count;
  struct phrase *last = count > 0 ? phrase_uncollated(phrase->children[count - 1]) : NULL;
  if (phrase->operation == EXPR_LITERAL || phrase->operation == EXPR_CAST) {
    expr->text = phrase->name;
  } else if (phrase->operation == EXPR_PARAMETER) {
    expr->index = phrase->index;
  } else if (last && phrase->operation == EXPR_IS && last->truth) {
    expr->kind = *last->name == '1' ? EXPR_IS_TRUE : EXPR_IS_FALSE;
    count--;
  } else if (last && last->kind == PHRASE_SELECT) {
    expr->subquery = bind_subquery(binder, instance, last->select, phrase->operation);
    count--;
  } else if (last && phrase->operation == EXPR_IN_LIST && count == 2 &&
             phrase_is(last, EXPR_SUBQUERY)) {
    binder_decline(binder, "SQLite's versions differ on IN ((SELECT ...)): use one parenthesis");
  }
  return add_arguments(binder, instance, expr, phrase->children, count);
}

static struct expr *bind_phrase(struct binder *binder, const struct instance *instance,
                                const struct phrase *phrase) {
  switch (phrase->kind) {
  case PHRASE_COLUMN:
    return bind_column(binder, instance, phrase);
  case PHRASE_OUTPUT:
    return bind_output(binder, instance, phrase);
  case PHRASE_CALL:
    return bind_call(binder, instance, phrase);
  case PHRASE_INFIX:
    return bind_infix(binder, instance, phrase);
  case PHRASE_CASE_OF:
    return bind_case_of(binder, instance, phrase);
  case PHRASE_OPERATION:
    return bind_operation(binder, instance, phrase);
  default:
    binder_decline(binder, "it uses a row value other than with =, <> or IS");
  }
}

struct expr *bind_expression(struct binder *binder, const struct instance *instance,
                             struct phrase *phrase) {
  phrase = phrase_ungrouped(phrase);
  binder_descend(binder);
  struct expr *expr = bind_phrase(binder, instance, phrase);
  binder->depth--;
  return phrase->negated ? combine(binder, EXPR_NOT, expr, NULL) : expr;
}
