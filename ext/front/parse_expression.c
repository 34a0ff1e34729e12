/* Expressions, by a Pratt parser. */
#include "front/parser_internal.h"

#include <stdlib.h>
#include <string.h>

static const struct binary {
  const char *text;
  enum precedence precedence;
  enum expr_kind operation; /* EXPR_FUNCTION for one that calls the function of its own name */
} binaries[] = {
    {"OR", PRECEDENCE_OR, EXPR_OR},
    {"AND", PRECEDENCE_AND, EXPR_AND},
    {"=", PRECEDENCE_EQUALITY, EXPR_EQUAL},
    {"==", PRECEDENCE_EQUALITY, EXPR_EQUAL},
    {"<>", PRECEDENCE_EQUALITY, EXPR_NOT_EQUAL},
    {"!=", PRECEDENCE_EQUALITY, EXPR_NOT_EQUAL},
    {"IS", PRECEDENCE_EQUALITY, EXPR_IS},
    {"ISNULL", PRECEDENCE_EQUALITY, EXPR_IS},
    {"NOTNULL", PRECEDENCE_EQUALITY, EXPR_IS},
    {"NOT", PRECEDENCE_EQUALITY, EXPR_NOT},
    {"BETWEEN", PRECEDENCE_EQUALITY, EXPR_BETWEEN},
    {"IN", PRECEDENCE_EQUALITY, EXPR_IN_LIST},
    {"LIKE", PRECEDENCE_EQUALITY, EXPR_FUNCTION},
    {"GLOB", PRECEDENCE_EQUALITY, EXPR_FUNCTION},
    {"REGEXP", PRECEDENCE_EQUALITY, EXPR_FUNCTION},
    {"MATCH", PRECEDENCE_EQUALITY, EXPR_FUNCTION},
    {"<", PRECEDENCE_ORDER, EXPR_LESS},
    {"<=", PRECEDENCE_ORDER, EXPR_LESS_EQUAL},
    {">", PRECEDENCE_ORDER, EXPR_GREATER},
    {">=", PRECEDENCE_ORDER, EXPR_GREATER_EQUAL},
    {"&", PRECEDENCE_BITS, EXPR_BIT_AND},
    {"|", PRECEDENCE_BITS, EXPR_BIT_OR},
    {"<<", PRECEDENCE_BITS, EXPR_SHIFT_LEFT},
    {">>", PRECEDENCE_BITS, EXPR_SHIFT_RIGHT},
    {"+", PRECEDENCE_SUM, EXPR_ADD},
    {"-", PRECEDENCE_SUM, EXPR_SUBTRACT},
    {"*", PRECEDENCE_PRODUCT, EXPR_MULTIPLY},
    {"/", PRECEDENCE_PRODUCT, EXPR_DIVIDE},
    {"%", PRECEDENCE_PRODUCT, EXPR_REMAINDER},
    {"||", PRECEDENCE_CONCATENATE, EXPR_CONCATENATE},
    {"->", PRECEDENCE_CONCATENATE, EXPR_FUNCTION},
    {"->>", PRECEDENCE_CONCATENATE, EXPR_FUNCTION},
    {"COLLATE", PRECEDENCE_COLLATE, EXPR_COLLATE},
};

static struct ast *parse_above(struct parser *parser, enum precedence least);

static struct ast *open_operation(struct parser *parser, enum expr_kind operation) {
  struct ast *ast = ast_open(parser, AST_OPERATION);
  ast->operation = operation;
  return ast;
}

/* A NULL that the text only implies. */
static struct ast *implied_null(struct parser *parser) {
  struct ast *null = open_operation(parser, EXPR_LITERAL);
  null->name = "NULL";
  null->start = null->end = parser->consumed;
  return null;
}

static const char *text_of(struct parser *parser, const char *start, const char *end) {
  return arena_copy(parser->arena, start, (size_t)(end - start));
}

static const char *function_name(struct parser *parser, struct token token) {
  char *name = token_name(parser->arena, token);
  for (char *at = name; *at; at++)
    if (*at >= 'A' && *at <= 'Z')
      *at += 'a' - 'A';
  return name;
}

/* Numbers a parameter as SQLite does. */
static int number_parameter(struct parser *parser, const char *name) {
  struct syntax *syntax = parser->syntax;
  long number = syntax->parameter_count + 1;
  if (name[0] == '?' && name[1])
    number = strtol(name + 1, NULL, 10);
  for (int i = 0; name[0] != '?' && i < syntax->parameter_count; i++)
    if (syntax->parameters[i] && strcmp(syntax->parameters[i], name) == 0)
      return i + 1;
  if (number < 1 || number > PARAMETER_LIMIT)
    arena_fail(parser->arena, SIEVE_DECLINED, "the statement has more than %d parameters",
               PARAMETER_LIMIT);
  while (syntax->parameter_count < number)
    ARENA_PUSH(parser->arena, syntax->parameters, syntax->parameter_count, NULL);
  if (name[1] && !syntax->parameters[number - 1])
    syntax->parameters[number - 1] = name;
  return (int)number;
}

static struct ast *parse_parameter(struct parser *parser) {
  struct ast *ast = open_operation(parser, EXPR_PARAMETER);
  ast->index = number_parameter(parser, token_name(parser->arena, parser_advance(parser)));
  return ast_close(parser, ast);
}

void parse_parameters_only(struct parser *parser, struct ast *ast) {
  int open = 0;
  while (parser->token.kind != TOKEN_END && !parser_at(parser, ";") &&
         (open > 0 || !parser_at(parser, ")"))) {
    open += parser_at(parser, "(") - parser_at(parser, ")");
    if (parser->token.kind == TOKEN_PARAMETER)
      ast_add(parser, ast, parse_parameter(parser));
    else
      parser_advance(parser);
  }
}

static void add_expressions(struct parser *parser, struct ast *ast) {
  do
    ast_add(parser, ast, parse_expression(parser));
  while (parser_accept(parser, ","));
}

struct ast *parse_expressions(struct parser *parser, enum ast_kind kind) {
  struct ast *list = ast_open(parser, kind);
  add_expressions(parser, list);
  return ast_close(parser, list);
}

static struct ast *parse_bound(struct parser *parser) {
  struct ast *bound = ast_open(parser, AST_BOUND);
  if (parser_accept(parser, "UNBOUNDED")) {
    bound->index = BOUND_UNBOUNDED;
  } else if (parser_accept(parser, "CURRENT")) {
    bound->index = BOUND_CURRENT;
  } else {
    ast_add(parser, bound, parse_expression(parser));
    bound->index = parser_at(parser, "PRECEDING") ? BOUND_PRECEDING : BOUND_FOLLOWING;
  }
  parser_advance(parser);
  return ast_close(parser, bound);
}

static struct ast *parse_frame(struct parser *parser) {
  struct ast *frame = ast_open(parser, AST_FRAME);
  struct token unit = parser_advance(parser);
  frame->index = token_is(unit, "ROWS")    ? FRAME_ROWS
                 : token_is(unit, "RANGE") ? FRAME_RANGE
                                           : FRAME_GROUPS;
  if (parser_accept(parser, "BETWEEN")) {
    ast_add(parser, frame, parse_bound(parser));
    parser_expect(parser, "AND");
  }
  ast_add(parser, frame, parse_bound(parser));
  if (parser_accept(parser, "EXCLUDE"))
    frame->exclusion = parser_at(parser, "NO")        ? EXCLUDE_NOTHING
                       : parser_at(parser, "CURRENT") ? EXCLUDE_ROW
                       : parser_at(parser, "GROUP")   ? EXCLUDE_PEERS
                                                      : EXCLUDE_TIES;
  while (!parser_at(parser, ")"))
    parser_advance(parser);
  return ast_close(parser, frame);
}

struct ast *parse_window(struct parser *parser) {
  struct ast *window = ast_open(parser, AST_WINDOW);
  if (!parser_accept(parser, "(")) {
    window->name = parse_name(parser);
    return ast_close(parser, window);
  }
  if (parser_at_name(parser) && !token_is_among(parser->token, "PARTITION RANGE ROWS GROUPS"))
    window->name = parse_name(parser);
  if (parser_accept(parser, "PARTITION")) {
    parser_expect(parser, "BY");
    add_expressions(parser, window);
  }
  if (parser_at(parser, "ORDER"))
    ast_add(parser, window, parse_order(parser));
  if (!parser_at(parser, ")"))
    ast_add(parser, window, parse_frame(parser));
  parser_expect(parser, ")");
  return ast_close(parser, window);
}

/* OVER is a keyword only before "(" or a name. */
static bool accept_over(struct parser *parser) {
  struct parser ahead = *parser;
  return parser_accept(&ahead, "OVER") && (parser_at(&ahead, "(") || parser_at_name(&ahead)) &&
         parser_accept(parser, "OVER");
}

static struct ast *parse_call(struct parser *parser) {
  struct ast *call = ast_open(parser, AST_CALL);
  call->name = function_name(parser, parser_advance(parser));
  if (!parser_accept(parser, "(")) { /* CURRENT_DATE and its kin */
    struct ast *none = ast_open(parser, AST_ARGUMENTS);
    none->start = none->end = parser->consumed;
    ast_add(parser, call, none);
    return ast_close(parser, call);
  }
  if (!(call->distinct = parser_accept(parser, "DISTINCT")))
    parser_accept(parser, "ALL");
  bool none = parser_accept(parser, "*") || token_is_among(parser->token, ") ORDER");
  ast_add(parser, call,
          none ? ast_open(parser, AST_ARGUMENTS) : parse_expressions(parser, AST_ARGUMENTS));
  if (parser_at(parser, "ORDER"))
    ast_add(parser, call, parse_order(parser));
  parser_expect(parser, ")");
  if (parser_at(parser, "FILTER") && token_is(parser_peek(parser), "(")) {
    parser_advance(parser);
    parser_advance(parser);
    parser_expect(parser, "WHERE");
    ast_add(parser, call, parse_expressions(parser, AST_WHERE));
    parser_expect(parser, ")");
  }
  if (accept_over(parser))
    ast_add(parser, call, parse_window(parser));
  return ast_close(parser, call);
}

static struct ast *parse_column_name(struct parser *parser) {
  struct ast *ast = ast_open(parser, AST_NAME);
  ast->quoted = parser->token.kind == TOKEN_QUOTED;
  ast->name = parse_name(parser);
  while (!ast->schema && parser_accept(parser, ".")) {
    ast->schema = ast->qualifier;
    ast->qualifier = ast->name;
    ast->name = parse_name(parser);
  }
  return ast_close(parser, ast);
}

static struct ast *parse_case(struct parser *parser) {
  struct ast *ast = open_operation(parser, EXPR_CASE);
  parser_advance(parser);
  if (!parser_at(parser, "WHEN")) {
    ast->kind = AST_CASE_OF;
    ast_add(parser, ast, parse_expression(parser));
  }
  do {
    parser_expect(parser, "WHEN");
    ast_add(parser, ast, parse_expression(parser));
    parser_expect(parser, "THEN");
    ast_add(parser, ast, parse_expression(parser));
  } while (parser_at(parser, "WHEN"));
  ast_add(parser, ast,
          parser_accept(parser, "ELSE") ? parse_expression(parser) : implied_null(parser));
  parser_expect(parser, "END");
  return ast_close(parser, ast);
}

static struct ast *parse_cast(struct parser *parser) {
  struct ast *ast = open_operation(parser, EXPR_CAST);
  parser_advance(parser);
  parser_expect(parser, "(");
  ast_add(parser, ast, parse_expression(parser));
  parser_expect(parser, "AS");
  const char *type = parser->token.start;
  parse_parameters_only(parser, ast);
  if (ast->count > 1)
    parser_fail(parser);
  ast->name = parser->consumed > type ? text_of(parser, type, parser->consumed) : "NUMERIC";
  parser_expect(parser, ")");
  return ast_close(parser, ast);
}

static struct ast *parse_parenthesised(struct parser *parser) {
  struct ast *ast = open_operation(parser, EXPR_SUBQUERY);
  if (parser_accept(parser, "EXISTS"))
    ast->operation = EXPR_EXISTS;
  parser_expect(parser, "(");
  if (ast->operation == EXPR_EXISTS || parser_at_select(parser)) {
    ast_add(parser, ast, parse_select(parser));
    ast->children[0]->tested = ast->operation == EXPR_EXISTS;
  } else {
    add_expressions(parser, ast);
    ast->kind = ast->count > 1 ? AST_ROW : AST_PARENTHESES;
  }
  parser_expect(parser, ")");
  return ast_close(parser, ast);
}

static struct ast *parse_prefixed(struct parser *parser, enum expr_kind operation) {
  struct ast *ast = open_operation(parser, operation);
  parser_advance(parser);
  ast_add(parser, ast,
          parse_above(parser, operation == EXPR_NOT ? PRECEDENCE_NOT : PRECEDENCE_UNARY));
  return ast_close(parser, ast);
}

static struct ast *parse_literal(struct parser *parser) {
  struct ast *ast = open_operation(parser, EXPR_LITERAL);
  struct token token = parser_advance(parser);
  ast->name = token.kind == TOKEN_WORD ? "NULL" : text_of(parser, token.start, token.end);
  return ast_close(parser, ast);
}

static struct ast *parse_operand(struct parser *parser) {
  enum token_kind kind = parser->token.kind;
  if (kind == TOKEN_NUMBER || kind == TOKEN_BLOB || parser_at(parser, "NULL") ||
      (kind == TOKEN_STRING && !token_is(parser_peek(parser), ".")))
    return parse_literal(parser);
  if (kind == TOKEN_PARAMETER)
    return parse_parameter(parser);
  if (token_is_among(parser->token, "( EXISTS"))
    return parse_parenthesised(parser);
  if (parser_at(parser, "-"))
    return parse_prefixed(parser, EXPR_NEGATE);
  if (parser_at(parser, "+"))
    return parse_prefixed(parser, EXPR_PLUS);
  if (parser_at(parser, "~"))
    return parse_prefixed(parser, EXPR_BIT_NOT);
  if (parser_at(parser, "NOT"))
    return parse_prefixed(parser, EXPR_NOT);
  if (parser_at(parser, "CASE"))
    return parse_case(parser);
  if (parser_at(parser, "CAST"))
    return parse_cast(parser);
  if (token_is_among(parser->token, "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP") ||
      (parser_at_name(parser) && token_is(parser_peek(parser), "(")))
    return parse_call(parser);
  return parse_column_name(parser);
}

static void parse_in(struct parser *parser, struct ast *ast) {
  if (!parser_accept(parser, "(")) {
    ast->operation = EXPR_IN_SELECT;
    ast_add(parser, ast, parse_implied_select(parser));
    return;
  }
  if (parser_at_select(parser)) {
    ast->operation = EXPR_IN_SELECT;
    ast_add(parser, ast, parse_select(parser));
  } else if (!parser_at(parser, ")")) {
    add_expressions(parser, ast);
  }
  parser_expect(parser, ")");
}

static void parse_is(struct parser *parser, struct ast *ast, struct token word) {
  if (!token_is(word, "IS")) {
    ast->negated = !token_is(word, "ISNULL");
    ast_add(parser, ast, implied_null(parser));
    return;
  }
  ast->negated = parser_accept(parser, "NOT");
  if (parser_accept(parser, "DISTINCT")) {
    parser_expect(parser, "FROM");
    ast->negated = !ast->negated;
  }
  ast_add(parser, ast, parse_above(parser, PRECEDENCE_ORDER));
}

static const struct binary *find_binary(struct token token) {
  for (int i = 0; i < COUNT_OF(binaries); i++)
    if (token_is(token, binaries[i].text))
      return &binaries[i];
  return NULL;
}

/* Reads an operator and what follows it. */
static struct ast *parse_operation(struct parser *parser, struct ast *left) {
  struct ast *ast = ast_open(parser, AST_OPERATION);
  ast->start = left->start;
  ast_add(parser, ast, left);
  if ((ast->negated = parser_accept(parser, "NOT")) &&
      !token_is_among(parser->token, "NULL BETWEEN IN LIKE GLOB REGEXP MATCH"))
    parser_fail(parser);
  struct token word = parser_advance(parser);
  const struct binary *binary = find_binary(word);
  ast->operation = binary ? binary->operation : EXPR_IS; /* NOT NULL */
  if (ast->operation == EXPR_IS) {
    parse_is(parser, ast, word);
  } else if (ast->operation == EXPR_IN_LIST) {
    parse_in(parser, ast);
  } else if (ast->operation == EXPR_COLLATE) {
    ast->name = parse_name(parser);
  } else {
    if (ast->operation == EXPR_BETWEEN) {
      ast_add(parser, ast, parse_above(parser, PRECEDENCE_NOT));
      parser_expect(parser, "AND");
    }
    ast_add(parser, ast, parse_above(parser, binary->precedence + 1));
  }
  if (ast->operation == EXPR_FUNCTION) {
    ast->kind = AST_INFIX;
    ast->name = function_name(parser, word);
    if (word.kind == TOKEN_WORD && parser_accept(parser, "ESCAPE"))
      ast_add(parser, ast, parse_above(parser, PRECEDENCE_ORDER));
  }
  return ast_close(parser, ast);
}

/* An expression whose operators bind at least as tightly as `least`. */
static struct ast *parse_above(struct parser *parser, enum precedence least) {
  parser_descend(parser);
  struct ast *ast = parse_operand(parser);
  for (const struct binary *next; (next = find_binary(parser->token)) && next->precedence >= least;)
    ast = parse_operation(parser, ast);
  parser_ascend(parser);
  return ast;
}

struct ast *parse_expression(struct parser *parser) {
  return parse_above(parser, PRECEDENCE_OR);
}
