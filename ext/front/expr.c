/* Comparing and printing bound expressions. */
#include "front/query.h"
#include "front/syntax.h"

#include <string.h>

enum {
  SAFE_DIGITS = 18 /* so many always fit an integer */
};

static bool same_text(const char *a, const char *b) {
  return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_subquery(const struct subquery *a, const struct subquery *b) {
  return a == b || (a && b && a->sql && same_text(a->sql, b->sql) && a->is_filter == b->is_filter);
}

bool expr_is_constant(const struct expr *expr) {
  if (expr->kind == EXPR_COLUMN || expr->kind == EXPR_AGGREGATE || expr->over || expr->subquery ||
      (expr->kind == EXPR_FUNCTION && !expr->deterministic))
    return false;
  for (int i = 0; i < expr->argument_count; i++)
    if (!expr_is_constant(expr->arguments[i]))
      return false;
  return true;
}

bool literal_read(const char *text, struct value *value) {
  size_t length = strlen(text);
  if (length <= SAFE_DIGITS && strspn(text, "0123456789") == length) {
    *value = value_integer(0);
    for (size_t i = 0; i < length; i++)
      value->integer = value->integer * 10 + (text[i] - '0');
    return true;
  }
  if (text[0] != '\'' || strchr(text + 1, '\'') != text + length - 1)
    return false;
  *value = value_text(text + 1, (uint32_t)length - 2);
  return true;
}

struct value plain_value(const struct expr *expr, struct parameters parameters) {
  struct value value = value_null();
  if (expr && expr->kind == EXPR_PARAMETER && expr->index <= parameters.count)
    return parameters.values[expr->index - 1];
  return expr && expr->kind == EXPR_LITERAL && literal_read(expr->text, &value) ? value
                                                                                : value_null();
}

bool aggregate_is_histogram(const struct expr *expr) {
  return expr->kind == EXPR_AGGREGATE && strcmp(expr->text, "sieve_histogram") == 0;
}

bool expr_is_extreme(const struct expr *expr) {
  return expr->kind == EXPR_AGGREGATE &&
         (strcmp(expr->text, "min") == 0 || strcmp(expr->text, "max") == 0);
}

bool expr_equal(const struct expr *a, const struct expr *b) {
  if (a == b)
    return true;
  if (!a || !b || a->kind != b->kind || a->argument_count != b->argument_count ||
      a->index != b->index || a->relation != b->relation || a->distinct != b->distinct ||
      a->part != b->part || a->use != b->use || !same_text(a->text, b->text) ||
      !same_subquery(a->subquery, b->subquery) || !expr_equal(a->filter, b->filter) ||
      !over_equal(a->over, b->over))
    return false;
  if (a->kind == EXPR_COLLATE && (a->explicit_collation != b->explicit_collation ||
                                  sqlite3_stricmp(a->collation, b->collation) != 0))
    return false;
  for (int i = 0; i < a->argument_count; i++)
    if (!expr_equal(a->arguments[i], b->arguments[i]))
      return false;
  return true;
}

static bool same_bound(struct frame_bound a, struct frame_bound b) {
  return a.kind == b.kind && expr_equal(a.offset, b.offset);
}

bool over_equal(const struct over *a, const struct over *b) {
  if (!a || !b)
    return a == b;
  if (a->term_count != b->term_count || a->partition_count != b->partition_count)
    return false;
  for (int i = 0; i < a->term_count; i++)
    if (!expr_equal(a->terms[i].expr, b->terms[i].expr) ||
        a->terms[i].descending != b->terms[i].descending ||
        a->terms[i].nulls_first != b->terms[i].nulls_first)
      return false;
  return a->frame.unit == b->frame.unit && a->frame.exclusion == b->frame.exclusion &&
         same_bound(a->frame.start, b->frame.start) && same_bound(a->frame.end, b->frame.end);
}

struct expr *expr_uncollated(struct expr *expr) {
  while (expr->kind == EXPR_COLLATE)
    expr = expr->arguments[0];
  return expr;
}

const char *collation_or_null(const char *collation) {
  return collation && sqlite3_stricmp(collation, "BINARY") != 0 ? collation : NULL;
}

struct expr *expr_map(struct arena *arena, struct expr *expr,
                      struct expr *(*map)(void *context, struct expr *expr), void *context) {
  struct expr *mapped = map(context, expr);
  if (mapped)
    return mapped;
  mapped = ARENA_NEW(arena, struct expr);
  *mapped = *expr;
  mapped->arguments =
      (struct expr **)arena_array(arena, expr->argument_count, sizeof *expr->arguments);
  for (int i = 0; i < expr->argument_count; i++)
    mapped->arguments[i] = expr_map(arena, expr->arguments[i], map, context);
  return mapped;
}

struct printer {
  sqlite3_str *sql;
  bool (*replace)(void *context, sqlite3_str *sql, const struct expr *expr);
  void *context;
};

static const struct spelling {
  const char *text;
  enum precedence precedence;
} operators[EXPR_SUBQUERY + 1] = {
    [EXPR_NEGATE] = {"- ", PRECEDENCE_UNARY},
    [EXPR_PLUS] = {"+", PRECEDENCE_UNARY},
    [EXPR_BIT_NOT] = {"~", PRECEDENCE_UNARY},
    [EXPR_NOT] = {"NOT ", PRECEDENCE_NOT},
    [EXPR_AND] = {" AND ", PRECEDENCE_AND},
    [EXPR_OR] = {" OR ", PRECEDENCE_OR},
    [EXPR_ADD] = {" + ", PRECEDENCE_SUM},
    [EXPR_SUBTRACT] = {" - ", PRECEDENCE_SUM},
    [EXPR_MULTIPLY] = {" * ", PRECEDENCE_PRODUCT},
    [EXPR_DIVIDE] = {" / ", PRECEDENCE_PRODUCT},
    [EXPR_REMAINDER] = {" % ", PRECEDENCE_PRODUCT},
    [EXPR_BIT_AND] = {" & ", PRECEDENCE_BITS},
    [EXPR_BIT_OR] = {" | ", PRECEDENCE_BITS},
    [EXPR_SHIFT_LEFT] = {" << ", PRECEDENCE_BITS},
    [EXPR_SHIFT_RIGHT] = {" >> ", PRECEDENCE_BITS},
    [EXPR_CONCATENATE] = {" || ", PRECEDENCE_CONCATENATE},
    [EXPR_EQUAL] = {" = ", PRECEDENCE_EQUALITY},
    [EXPR_NOT_EQUAL] = {" <> ", PRECEDENCE_EQUALITY},
    [EXPR_LESS] = {" < ", PRECEDENCE_ORDER},
    [EXPR_LESS_EQUAL] = {" <= ", PRECEDENCE_ORDER},
    [EXPR_GREATER] = {" > ", PRECEDENCE_ORDER},
    [EXPR_GREATER_EQUAL] = {" >= ", PRECEDENCE_ORDER},
    [EXPR_IS] = {" IS ", PRECEDENCE_EQUALITY},
    [EXPR_IS_TRUE] = {" IS TRUE", PRECEDENCE_EQUALITY},
    [EXPR_IS_FALSE] = {" IS FALSE", PRECEDENCE_EQUALITY},
    [EXPR_BETWEEN] = {" BETWEEN ", PRECEDENCE_EQUALITY},
    [EXPR_IN_LIST] = {" IN ", PRECEDENCE_EQUALITY},
    [EXPR_IN_SELECT] = {" IN ", PRECEDENCE_EQUALITY},
    [EXPR_COLLATE] = {" COLLATE ", PRECEDENCE_COLLATE},
};

static void print(const struct printer *printer, const struct expr *expr, enum precedence least);

static void put(const struct printer *printer, const char *text) {
  sqlite3_str_appendall(printer->sql, text);
}

static void print_list(const struct printer *printer, const struct expr *expr, int first) {
  put(printer, expr->distinct ? "(DISTINCT " : "(");
  for (int i = first; i < expr->argument_count; i++) {
    put(printer, i > first ? ", " : "");
    print(printer, expr->arguments[i], PRECEDENCE_OR);
  }
  put(printer, ")");
}

static void print_call(const struct printer *printer, const struct expr *expr) {
  bool plain = expr->built_in &&
               strspn(expr->text, "abcdefghijklmnopqrstuvwxyz_0123456789") == strlen(expr->text) &&
               strncmp(expr->text, "current_", 8) != 0;
  sqlite3_str_appendf(printer->sql, plain ? "%s" : "\"%w\"", expr->text);
  if (expr->argument_count == 0 && expr->kind == EXPR_AGGREGATE)
    put(printer, "(*)");
  else
    print_list(printer, expr, 0);
  if (expr->filter) {
    put(printer, " FILTER (WHERE ");
    print(printer, expr->filter, PRECEDENCE_OR);
    put(printer, ")");
  }
}

static void print_case(const struct printer *printer, const struct expr *expr) {
  put(printer, "CASE");
  for (int i = 0; i < expr->argument_count; i++) {
    put(printer, i == expr->argument_count - 1 ? " ELSE " : i % 2 == 0 ? " WHEN " : " THEN ");
    print(printer, expr->arguments[i], PRECEDENCE_OR);
  }
  put(printer, " END");
}

static void print_atom(const struct printer *printer, const struct expr *expr) {
  switch (expr->kind) {
  case EXPR_LITERAL:
    put(printer, expr->text);
    break;
  case EXPR_PARAMETER:
    sqlite3_str_appendf(printer->sql, "?%d", expr->index);
    break;
  case EXPR_CASE:
    print_case(printer, expr);
    break;
  case EXPR_CAST:
    put(printer, "CAST(");
    print(printer, expr->arguments[0], PRECEDENCE_OR);
    sqlite3_str_appendf(printer->sql, " AS %s)", expr->text);
    break;
  case EXPR_EXISTS:
  case EXPR_SUBQUERY:
    sqlite3_str_appendf(printer->sql, "%s(%s)", expr->kind == EXPR_EXISTS ? "EXISTS " : "",
                        expr->subquery->sql);
    break;
  case EXPR_FUNCTION:
  case EXPR_AGGREGATE:
    print_call(printer, expr);
    break;
  default: /* a column, which `replace` writes */
    break;
  }
}

static void print_operation(const struct printer *printer, const struct expr *expr) {
  const struct spelling *spelling = &operators[expr->kind];
  if (spelling->precedence == PRECEDENCE_UNARY || spelling->precedence == PRECEDENCE_NOT) {
    put(printer, spelling->text);
    print(printer, expr->arguments[0], spelling->precedence);
    return;
  }
  if (expr->kind == EXPR_IN_SELECT && expr->argument_count > 1)
    print_list(printer, expr, 0);
  else
    print(printer, expr->arguments[0], spelling->precedence);
  put(printer, spelling->text);
  if (expr->kind == EXPR_COLLATE)
    sqlite3_str_appendf(printer->sql, "\"%w\"", expr->collation);
  else if (expr->kind == EXPR_IN_LIST)
    print_list(printer, expr, 1);
  else if (expr->kind == EXPR_IN_SELECT)
    sqlite3_str_appendf(printer->sql, "(%s)", expr->subquery->sql);
  else
    for (int i = 1; i < expr->argument_count; i++) {
      put(printer, i > 1 ? " AND " : "");
      print(printer, expr->arguments[i], spelling->precedence + 1);
    }
}

/* Writes `expr`, in parentheses if it binds less tightly than `least`. SQLite's parser has a
 * shallow stack, so they go only where they must. */
static void print(const struct printer *printer, const struct expr *expr, enum precedence least) {
  const struct spelling *spelling = &operators[expr->kind];
  bool enclosed = spelling->text && spelling->precedence < least;
  put(printer, enclosed ? "(" : "");
  if (!printer->replace || !printer->replace(printer->context, printer->sql, expr)) {
    if (spelling->text)
      print_operation(printer, expr);
    else
      print_atom(printer, expr);
  }
  put(printer, enclosed ? ")" : "");
}

void expr_print(sqlite3_str *sql, const struct expr *expr,
                bool (*replace)(void *context, sqlite3_str *sql, const struct expr *expr),
                void *context) {
  print(&(struct printer){sql, replace, context}, expr, PRECEDENCE_UNARY);
}

typedef void visitor(void *context, const struct expr *expr);

static void visit_all(struct expr *const *exprs, int count, visitor *visit, void *context) {
  for (int i = 0; i < count; i++)
    expr_visit(exprs[i], visit, context);
}

void expr_visit(const struct expr *expr, visitor *visit, void *context) {
  if (!expr)
    return;
  visit(context, expr);
  visit_all(expr->arguments, expr->argument_count, visit, context);
  expr_visit(expr->filter, visit, context);
  if (expr->subquery && expr->subquery->block)
    block_visit(expr->subquery->block, visit, context);
}

void block_visit(const struct block *block, visitor *visit, void *context) {
  for (int i = 0; i < block->relation_count; i++)
    visit_all(block->relations[i]->on, block->relations[i]->on_count, visit, context);
  visit_all(block->where, block->where_count, visit, context);
  visit_all(block->keys, block->key_count, visit, context);
  visit_all(block->outputs, block->output_count, visit, context);
  expr_visit(block->having, visit, context);
  for (int i = 0; i < block->sequence_count; i++)
    expr_visit(block->sequence[i].expr, visit, context);
}

static void note_subquery(void *found, const struct expr *expr) {
  *(bool *)found |= expr->subquery != NULL;
}

bool expr_has_subquery(const struct expr *expr) {
  bool found = false;
  expr_visit(expr, note_subquery, &found);
  return found;
}
