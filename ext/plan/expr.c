/* Comparing and printing bound expressions. */
#include "plan/query.h"

#include <string.h>

static bool same_text(const char *a, const char *b) {
  return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_subquery(const struct subquery *a, const struct subquery *b) {
  return a == b || (a && b && a->sql && same_text(a->sql, b->sql));
}

bool expr_equal(const struct expr *a, const struct expr *b) {
  if (a == b)
    return true;
  if (!a || !b || a->kind != b->kind || a->argument_count != b->argument_count ||
      a->index != b->index || a->relation != b->relation || a->distinct != b->distinct ||
      !same_text(a->text, b->text) || !same_subquery(a->subquery, b->subquery) ||
      !expr_equal(a->filter, b->filter))
    return false;
  if (a->kind == EXPR_COLLATE && (a->explicit_collation != b->explicit_collation ||
                                  sqlite3_stricmp(a->collation, b->collation) != 0))
    return false;
  for (int i = 0; i < a->argument_count; i++)
    if (!expr_equal(a->arguments[i], b->arguments[i]))
      return false;
  return true;
}

struct printer {
  sqlite3_str *sql;
  bool (*replace)(void *context, sqlite3_str *sql, const struct expr *expr);
  void *context;
};

/* SQLite's precedence. Its parser's stack is shallow, so parentheses go only where needed. */
enum level {
  LEVEL_OR,
  LEVEL_AND,
  LEVEL_NOT,
  LEVEL_EQUALITY,
  LEVEL_ORDER,
  LEVEL_BITS,
  LEVEL_SUM,
  LEVEL_PRODUCT,
  LEVEL_CONCATENATE,
  LEVEL_COLLATE,
  LEVEL_UNARY,
  LEVEL_ATOM
};

static const struct spelling {
  const char *text;
  enum level level;
} operators[EXPR_SUBQUERY + 1] = {
    [EXPR_NEGATE] = {"- ", LEVEL_UNARY},
    [EXPR_PLUS] = {"+", LEVEL_UNARY},
    [EXPR_BIT_NOT] = {"~", LEVEL_UNARY},
    [EXPR_NOT] = {"NOT ", LEVEL_NOT},
    [EXPR_AND] = {" AND ", LEVEL_AND},
    [EXPR_OR] = {" OR ", LEVEL_OR},
    [EXPR_ADD] = {" + ", LEVEL_SUM},
    [EXPR_SUBTRACT] = {" - ", LEVEL_SUM},
    [EXPR_MULTIPLY] = {" * ", LEVEL_PRODUCT},
    [EXPR_DIVIDE] = {" / ", LEVEL_PRODUCT},
    [EXPR_REMAINDER] = {" % ", LEVEL_PRODUCT},
    [EXPR_BIT_AND] = {" & ", LEVEL_BITS},
    [EXPR_BIT_OR] = {" | ", LEVEL_BITS},
    [EXPR_SHIFT_LEFT] = {" << ", LEVEL_BITS},
    [EXPR_SHIFT_RIGHT] = {" >> ", LEVEL_BITS},
    [EXPR_CONCATENATE] = {" || ", LEVEL_CONCATENATE},
    [EXPR_EQUAL] = {" = ", LEVEL_EQUALITY},
    [EXPR_NOT_EQUAL] = {" <> ", LEVEL_EQUALITY},
    [EXPR_LESS] = {" < ", LEVEL_ORDER},
    [EXPR_LESS_EQUAL] = {" <= ", LEVEL_ORDER},
    [EXPR_GREATER] = {" > ", LEVEL_ORDER},
    [EXPR_GREATER_EQUAL] = {" >= ", LEVEL_ORDER},
    [EXPR_IS] = {" IS ", LEVEL_EQUALITY},
    [EXPR_IS_TRUE] = {" IS TRUE", LEVEL_EQUALITY},
    [EXPR_IS_FALSE] = {" IS FALSE", LEVEL_EQUALITY},
    [EXPR_BETWEEN] = {" BETWEEN ", LEVEL_EQUALITY},
    [EXPR_IN_LIST] = {" IN ", LEVEL_EQUALITY},
    [EXPR_IN_SELECT] = {" IN ", LEVEL_EQUALITY},
    [EXPR_COLLATE] = {" COLLATE ", LEVEL_COLLATE},
};

static void print(const struct printer *printer, const struct expr *expr, enum level least);

static void put(const struct printer *printer, const char *text) {
  sqlite3_str_appendall(printer->sql, text);
}

static void print_list(const struct printer *printer, const struct expr *expr, int first) {
  put(printer, expr->distinct ? "(DISTINCT " : "(");
  for (int i = first; i < expr->argument_count; i++) {
    put(printer, i > first ? ", " : "");
    print(printer, expr->arguments[i], LEVEL_OR);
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
    print(printer, expr->filter, LEVEL_OR);
    put(printer, ")");
  }
}

static void print_case(const struct printer *printer, const struct expr *expr) {
  put(printer, "CASE");
  for (int i = 0; i < expr->argument_count; i++) {
    put(printer, i == expr->argument_count - 1 ? " ELSE " : i % 2 == 0 ? " WHEN " : " THEN ");
    print(printer, expr->arguments[i], LEVEL_OR);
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
    print(printer, expr->arguments[0], LEVEL_OR);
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
  if (spelling->level == LEVEL_UNARY || spelling->level == LEVEL_NOT) {
    put(printer, spelling->text);
    print(printer, expr->arguments[0], spelling->level);
    return;
  }
  print(printer, expr->arguments[0], spelling->level);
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
      print(printer, expr->arguments[i], spelling->level + 1);
    }
}

/* Writes `expr`, in parentheses if it binds less tightly than `least`. */
static void print(const struct printer *printer, const struct expr *expr, enum level least) {
  const struct spelling *spelling = &operators[expr->kind];
  bool enclosed = spelling->text && spelling->level < least;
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
  print(&(struct printer){sql, replace, context}, expr, LEVEL_UNARY);
}
