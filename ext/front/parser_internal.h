/* What the two halves of the parser share: statements in parser.c, and expressions in
 * parse_expression.c. Everyone else wants front/syntax.h. */
#ifndef SIEVE_FRONT_PARSER_INTERNAL_H
#define SIEVE_FRONT_PARSER_INTERNAL_H

#include "front/syntax.h"
#include "front/token.h"

struct parser {
  struct arena *arena;
  struct syntax *syntax;
  struct token token;   /* the next one */
  const char *consumed; /* the end of the one before */
  int depth, size;
};

_Noreturn void parser_fail(struct parser *parser);
struct token parser_advance(struct parser *parser);
struct token parser_peek(const struct parser *parser); /* the token after the next */
bool parser_at(const struct parser *parser, const char *text);
bool parser_accept(struct parser *parser, const char *text);
void parser_expect(struct parser *parser, const char *text);
bool parser_at_name(const struct parser *parser);
bool parser_at_select(const struct parser *parser);
const char *parse_name(struct parser *parser);

/* Guard each recursion. */
void parser_descend(struct parser *parser);
void parser_ascend(struct parser *parser);

/* An AST node starts at the next token, and is closed after its last. */
struct ast *ast_open(struct parser *parser, enum ast_kind kind);
void ast_add(struct parser *parser, struct ast *ast, struct ast *child);
struct ast *ast_close(struct parser *parser, struct ast *ast);

struct ast *parse_select(struct parser *parser);
struct ast *parse_implied_select(struct parser *parser); /* the table of "x IN table" */
struct ast *parse_order(struct parser *parser);

struct ast *parse_expression(struct parser *parser);
struct ast *parse_expressions(struct parser *parser, enum ast_kind kind); /* with commas between */
struct ast *parse_window(struct parser *parser);

/* Skips to an unmatched ")" or the statement's end, adding the parameters on the way to `ast`.
 */
void parse_parameters_only(struct parser *parser, struct ast *ast);

#endif
