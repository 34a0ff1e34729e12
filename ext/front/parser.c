/* Statements, SELECTs and their clauses, by recursive descent. */
#include "front/parser_internal.h"

#include <string.h>

/* The keywords that can never be names. */
static const char reserved[] =
    "ADD ALL ALTER AND AS AUTOINCREMENT BETWEEN CASE CHECK COLLATE COMMIT CONSTRAINT CREATE "
    "DEFAULT DEFERRABLE DELETE DISTINCT DROP ELSE ESCAPE EXCEPT EXISTS FOREIGN FROM GROUP HAVING "
    "IN INDEX INSERT INTERSECT INTO IS ISNULL JOIN LIMIT NOT NOTHING NOTNULL NULL ON OR ORDER "
    "PRIMARY REFERENCES RETURNING SELECT SET TABLE THEN TO TRANSACTION UNION UNIQUE UPDATE USING "
    "VALUES WHEN WHERE";
static const char join_words[] = "CROSS FULL INNER LEFT NATURAL OUTER RIGHT";

void parser_fail(struct parser *parser) {
  arena_fail(parser->arena, SIEVE_DECLINED, "Sieve does not know the syntax near \"%.20s\"",
             parser->token.start);
}

struct token parser_advance(struct parser *parser) {
  struct token token = parser->token;
  if (token.kind == TOKEN_END)
    parser_fail(parser);
  parser->consumed = token.end;
  parser->token = token_next(token.end);
  return token;
}

struct token parser_peek(const struct parser *parser) {
  return token_next(parser->token.end);
}

bool parser_at(const struct parser *parser, const char *text) {
  return token_is(parser->token, text);
}

bool parser_accept(struct parser *parser, const char *text) {
  if (!parser_at(parser, text))
    return false;
  parser_advance(parser);
  return true;
}

void parser_expect(struct parser *parser, const char *text) {
  if (!parser_accept(parser, text))
    parser_fail(parser);
}

bool parser_at_name(const struct parser *parser) {
  enum token_kind kind = parser->token.kind;
  return kind == TOKEN_QUOTED || kind == TOKEN_STRING ||
         (kind == TOKEN_WORD && !token_is_among(parser->token, reserved));
}

bool parser_at_select(const struct parser *parser) {
  return token_is_among(parser->token, "SELECT WITH VALUES");
}

const char *parse_name(struct parser *parser) {
  if (!parser_at_name(parser))
    parser_fail(parser);
  return token_name(parser->arena, parser_advance(parser));
}

static void check_depth(struct parser *parser, int depth) {
  if (depth > DEPTH_LIMIT)
    arena_fail(parser->arena, SIEVE_DECLINED, "the statement is nested more than %d levels deep",
               DEPTH_LIMIT);
}

void parser_descend(struct parser *parser) {
  check_depth(parser, ++parser->depth);
}

void parser_ascend(struct parser *parser) {
  parser->depth--;
}

struct ast *ast_open(struct parser *parser, enum ast_kind kind) {
  if (++parser->size > SIZE_LIMIT)
    arena_fail(parser->arena, SIEVE_DECLINED, "the statement has more than %d terms", SIZE_LIMIT);
  struct ast *ast = ARENA_NEW(parser->arena, struct ast);
  ast->kind = kind;
  ast->start = ast->end = parser->token.start;
  return ast;
}

void ast_add(struct parser *parser, struct ast *ast, struct ast *child) {
  ARENA_PUSH(parser->arena, ast->children, ast->count, child);
  if (child->height >= ast->height)
    check_depth(parser, ast->height = child->height + 1);
}

struct ast *ast_close(struct parser *parser, struct ast *ast) {
  if (parser->consumed > ast->start)
    ast->end = parser->consumed;
  return ast;
}

struct ast *ast_child(const struct ast *ast, enum ast_kind kind) {
  for (int i = 0; ast && i < ast->count; i++)
    if (ast->children[i]->kind == kind)
      return ast->children[i];
  return NULL;
}

struct ast *ast_unwrapped(struct ast *ast) {
  while (ast->kind == AST_PARENTHESES)
    ast = ast->children[0];
  return ast;
}

struct ast *ast_uncollated(struct ast *ast) {
  while (ast->kind == AST_PARENTHESES || ast_is(ast, EXPR_COLLATE))
    ast = ast->children[0];
  return ast;
}

/* WINDOW is a keyword only before a name and AS. */
static bool at_window_clause(const struct parser *parser) {
  struct token name = parser_peek(parser);
  return parser_at(parser, "WINDOW") && name.kind != TOKEN_SYMBOL &&
         token_is(token_next(name.end), "AS");
}

static const char *parse_alias(struct parser *parser) {
  bool bare = parser_at_name(parser) && !token_is_among(parser->token, join_words) &&
              !parser_at(parser, "INDEXED") && !at_window_clause(parser);
  return bare || parser_accept(parser, "AS") ? parse_name(parser) : NULL;
}

static struct ast *parse_names(struct parser *parser) {
  struct ast *names = ast_open(parser, AST_NAMES);
  parser_expect(parser, "(");
  do {
    struct ast *name = ast_open(parser, AST_NAME);
    name->name = parse_name(parser);
    ast_add(parser, names, ast_close(parser, name));
  } while (parser_accept(parser, ","));
  parser_expect(parser, ")");
  return ast_close(parser, names);
}

static void parse_table_name(struct parser *parser, struct ast *table) {
  table->name = parse_name(parser);
  if (parser_accept(parser, ".")) {
    table->schema = table->name;
    table->name = parse_name(parser);
  }
  table->name_end = parser->consumed;
}

static void parse_table_or_function(struct parser *parser, struct ast *table) {
  parse_table_name(parser, table);
  if (!parser_accept(parser, "("))
    return;
  ast_add(parser, table,
          parser_at(parser, ")") ? ast_open(parser, AST_ARGUMENTS)
                                 : parse_expressions(parser, AST_ARGUMENTS));
  parser_expect(parser, ")");
}

static struct ast *parse_from(struct parser *parser);

static struct ast *parse_table(struct parser *parser) {
  struct ast *table = ast_open(parser, AST_TABLE);
  if (parser_accept(parser, "(")) {
    ast_add(parser, table, parser_at_select(parser) ? parse_select(parser) : parse_from(parser));
    parser_expect(parser, ")");
  } else {
    parse_table_or_function(parser, table);
  }
  table->alias = parse_alias(parser);
  if (parser_accept(parser, "INDEXED")) {
    parser_expect(parser, "BY");
    table->indexing = arena_printf(parser->arena, " INDEXED BY \"%w\"", parse_name(parser));
  } else if (parser_accept(parser, "NOT")) {
    parser_expect(parser, "INDEXED");
    table->indexing = " NOT INDEXED";
  }
  if (parser_accept(parser, "USING")) {
    ast_add(parser, table, parse_names(parser));
  } else if (parser_at(parser, "ON") && !token_is(parser_peek(parser), "CONFLICT")) {
    parser_advance(parser);
    struct ast *on = ast_open(parser, AST_ON);
    ast_add(parser, on, parse_expression(parser));
    ast_add(parser, table, ast_close(parser, on));
  }
  return ast_close(parser, table);
}

/* Reads what stands between two tables, if anything does. */
static bool parse_join(struct parser *parser, enum join *join, bool *natural) {
  *join = JOIN_INNER;
  *natural = false;
  if (parser_accept(parser, ","))
    return true;
  while (token_is_among(parser->token, join_words)) {
    struct token word = parser_advance(parser);
    *natural |= token_is(word, "NATURAL");
    bool left = token_is_among(word, "LEFT FULL") || *join == JOIN_LEFT || *join == JOIN_FULL;
    if (token_is_among(word, "RIGHT FULL") || *join >= JOIN_RIGHT)
      *join = left ? JOIN_FULL : JOIN_RIGHT;
    else if (left)
      *join = JOIN_LEFT;
    else if (token_is(word, "CROSS") && *join == JOIN_INNER)
      *join = JOIN_CROSS;
  }
  return parser_accept(parser, "JOIN");
}

static struct ast *parse_from(struct parser *parser) {
  parser_descend(parser);
  struct ast *from = ast_open(parser, AST_FROM);
  enum join join = JOIN_INNER;
  bool natural = false;
  do {
    struct ast *table = parse_table(parser);
    table->join = join;
    table->natural = natural;
    ast_add(parser, from, table);
  } while (parse_join(parser, &join, &natural));
  parser_ascend(parser);
  return ast_close(parser, from);
}

static bool at_qualified_star(const struct parser *parser) {
  struct token dot = parser_peek(parser);
  return token_is(dot, ".") && token_is(token_next(dot.end), "*");
}

static struct ast *parse_result(struct parser *parser) {
  if (parser_at(parser, "*") || at_qualified_star(parser)) {
    struct ast *star = ast_open(parser, AST_STAR);
    if (!parser_at(parser, "*")) {
      star->qualifier = parse_name(parser);
      parser_advance(parser);
    }
    parser_advance(parser);
    return ast_close(parser, star);
  }
  struct ast *result = ast_open(parser, AST_RESULT);
  ast_add(parser, result, parse_expression(parser));
  /* Without an alias, SQLite names the column by its text, with the comments that follow it. */
  const char *end = parser->token.start;
  while (is_space_byte(end[-1]))
    end--;
  result->name_end = end;
  result->alias = parse_alias(parser);
  return ast_close(parser, result);
}

static struct ast *parse_results(struct parser *parser) {
  struct ast *results = ast_open(parser, AST_RESULTS);
  do
    ast_add(parser, results, parse_result(parser));
  while (parser_accept(parser, ","));
  return ast_close(parser, results);
}

static struct ast *parse_windows(struct parser *parser) {
  struct ast *windows = ast_open(parser, AST_WINDOWS);
  parser_advance(parser);
  do {
    const char *name = parse_name(parser);
    parser_expect(parser, "AS");
    struct ast *window = parse_window(parser);
    window->alias = name;
    ast_add(parser, windows, window);
  } while (parser_accept(parser, ","));
  return ast_close(parser, windows);
}

static struct ast *parse_core(struct parser *parser) {
  struct ast *core = ast_open(parser, AST_CORE);
  if ((core->values = parser_accept(parser, "VALUES"))) {
    do {
      parser_expect(parser, "(");
      ast_add(parser, core, parse_results(parser));
      parser_expect(parser, ")");
    } while (parser_accept(parser, ","));
    return ast_close(parser, core);
  }
  parser_expect(parser, "SELECT");
  if (!(core->distinct = parser_accept(parser, "DISTINCT")))
    parser_accept(parser, "ALL");
  ast_add(parser, core, parse_results(parser));
  if (parser_accept(parser, "FROM"))
    ast_add(parser, core, parse_from(parser));
  if (parser_accept(parser, "WHERE"))
    ast_add(parser, core, parse_expressions(parser, AST_WHERE));
  if (parser_accept(parser, "GROUP")) {
    parser_expect(parser, "BY");
    ast_add(parser, core, parse_expressions(parser, AST_GROUP));
  }
  if (parser_accept(parser, "HAVING"))
    ast_add(parser, core, parse_expressions(parser, AST_HAVING));
  if (at_window_clause(parser))
    ast_add(parser, core, parse_windows(parser));
  return ast_close(parser, core);
}

struct ast *parse_order(struct parser *parser) {
  struct ast *order = ast_open(parser, AST_ORDER);
  parser_expect(parser, "ORDER");
  parser_expect(parser, "BY");
  do {
    struct ast *term = ast_open(parser, AST_TERM);
    ast_add(parser, term, parse_expression(parser));
    if (!(term->descending = parser_accept(parser, "DESC")))
      parser_accept(parser, "ASC");
    term->nulls_first = parser_accept(parser, "NULLS") ? token_is(parser_advance(parser), "FIRST")
                                                       : !term->descending;
    ast_add(parser, order, ast_close(parser, term));
  } while (parser_accept(parser, ","));
  return ast_close(parser, order);
}

static struct ast *parse_limit(struct parser *parser) {
  struct ast *limit = ast_open(parser, AST_LIMIT);
  parser_advance(parser);
  ast_add(parser, limit, parse_expression(parser));
  limit->reversed = parser_accept(parser, ",");
  if (limit->reversed || parser_accept(parser, "OFFSET"))
    ast_add(parser, limit, parse_expression(parser));
  return ast_close(parser, limit);
}

static struct ast *parse_cte(struct parser *parser) {
  struct ast *cte = ast_open(parser, AST_CTE);
  cte->name = parse_name(parser);
  if (parser_at(parser, "("))
    ast_add(parser, cte, parse_names(parser));
  parser_expect(parser, "AS");
  bool negated = parser_accept(parser, "NOT");
  cte->materialized = parser_accept(parser, "MATERIALIZED") && !negated;
  parser_expect(parser, "(");
  ast_add(parser, cte, parse_select(parser));
  parser_expect(parser, ")");
  return ast_close(parser, cte);
}

static struct ast *parse_with(struct parser *parser) {
  struct ast *with = ast_open(parser, AST_WITH);
  parser_advance(parser);
  parser_accept(parser, "RECURSIVE");
  do
    ast_add(parser, with, parse_cte(parser));
  while (parser_accept(parser, ","));
  return ast_close(parser, with);
}

static struct ast *parse_select_after(struct parser *parser, struct ast *with) {
  struct ast *select = ast_open(parser, AST_SELECT);
  if (with) {
    select->start = with->start;
    ast_add(parser, select, with);
  }
  for (enum compound compound = COMPOUND_ALL;;) {
    struct ast *core = parse_core(parser);
    core->compound = compound;
    ast_add(parser, select, core);
    if (parser_accept(parser, "UNION"))
      compound = parser_accept(parser, "ALL") ? COMPOUND_ALL : COMPOUND_UNION;
    else if (parser_accept(parser, "INTERSECT"))
      compound = COMPOUND_INTERSECT;
    else if (parser_accept(parser, "EXCEPT"))
      compound = COMPOUND_EXCEPT;
    else
      break;
  }
  if (parser_at(parser, "ORDER"))
    ast_add(parser, select, parse_order(parser));
  if (parser_at(parser, "LIMIT"))
    ast_add(parser, select, parse_limit(parser));
  return ast_close(parser, select);
}

struct ast *parse_select(struct parser *parser) {
  parser_descend(parser);
  struct ast *with = parser_at(parser, "WITH") ? parse_with(parser) : NULL;
  struct ast *select = parse_select_after(parser, with);
  parser_ascend(parser);
  return select;
}

struct ast *parse_implied_select(struct parser *parser) {
  struct ast *select = ast_open(parser, AST_SELECT), *core = ast_open(parser, AST_CORE);
  struct ast *results = ast_open(parser, AST_RESULTS), *star = ast_open(parser, AST_STAR);
  struct ast *from = ast_open(parser, AST_FROM), *table = ast_open(parser, AST_TABLE);
  select->implied = core->implied = true;
  parse_table_or_function(parser, table);
  ast_add(parser, from, ast_close(parser, table));
  ast_add(parser, results, star);
  ast_add(parser, core, results);
  ast_add(parser, core, ast_close(parser, from));
  ast_add(parser, select, ast_close(parser, core));
  return ast_close(parser, select);
}

static void parse_target(struct parser *parser, struct ast *root) {
  parse_table_name(parser, root);
  parser->syntax->target = root->name;
}

static void parse_insert(struct parser *parser, struct ast *root) {
  parser_advance(parser);
  if (parser_accept(parser, "OR"))
    parser_advance(parser);
  parser_expect(parser, "INTO");
  parse_target(parser, root);
  if (parser_accept(parser, "AS"))
    parse_name(parser);
  if (parser_at(parser, "("))
    parser->syntax->target_columns = parse_names(parser);
  ast_add(parser, root, parse_select(parser));
  parse_parameters_only(parser, root);
}

static void parse_create(struct parser *parser, struct ast *root) {
  if (token_is_among(parser->token, "TEMP TEMPORARY"))
    parser_advance(parser);
  if (!(parser->syntax->creates = parser_accept(parser, "TABLE")))
    parser_expect(parser, "VIEW");
  if (parser_accept(parser, "IF")) {
    parser_expect(parser, "NOT");
    parser_expect(parser, "EXISTS");
  }
  parse_target(parser, root);
  if (!parser->syntax->creates && parser_at(parser, "("))
    ast_add(parser, root, parse_names(parser));
  parser_expect(parser, "AS");
  ast_add(parser, root, parse_select(parser));
}

struct syntax *syntax_parse(struct arena *arena, const char *sql) {
  if (strnlen(sql, SQL_BYTES_LIMIT + 1) > SQL_BYTES_LIMIT)
    arena_fail(arena, SIEVE_DECLINED, "the statement is longer than %d bytes", SQL_BYTES_LIMIT);
  struct parser parser = {.arena = arena,
                          .syntax = ARENA_NEW(arena, struct syntax),
                          .token = token_next(sql),
                          .consumed = sql};
  struct ast *root = parser.syntax->root = ast_open(&parser, AST_STATEMENT);
  struct ast *with = parser_at(&parser, "WITH") ? parse_with(&parser) : NULL;
  if (token_is_among(parser.token, "INSERT REPLACE")) {
    if (with)
      ast_add(&parser, root, with);
    parse_insert(&parser, root);
  } else if (!with && parser_accept(&parser, "CREATE")) {
    parse_create(&parser, root);
  } else {
    ast_add(&parser, root, parse_select_after(&parser, with));
  }
  if (parser.token.kind != TOKEN_END && !parser_at(&parser, ";"))
    parser_fail(&parser);
  ast_close(&parser, root);
  return parser.syntax;
}
