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

/* A phrase starts at the next token, and is closed after its last. */
struct phrase *phrase_open(struct parser *parser, enum phrase_kind kind);
void phrase_add(struct parser *parser, struct phrase *phrase, struct phrase *child);
struct phrase *phrase_close(struct parser *parser, struct phrase *phrase);

struct phrase *parse_select(struct parser *parser);
struct phrase *parse_implied_select(struct parser *parser); /* the table of "x IN table" */
struct phrase *parse_order(struct parser *parser);

struct phrase *parse_expression(struct parser *parser);
struct phrase *parse_expressions(struct parser *parser,
                                 enum phrase_kind kind); /* with commas between */
struct phrase *parse_window(struct parser *parser);

/* Skips to an unmatched ")" or the statement's end, adding the parameters on the way to `phrase`.
 */
void parse_parameters_only(struct parser *parser, struct phrase *phrase);

#endif
