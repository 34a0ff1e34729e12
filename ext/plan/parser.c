/* Statements, SELECTs and their clauses, by recursive descent. */
#include "plan/parser.h"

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

struct node *node_open(struct parser *parser, enum node_kind kind) {
  if (++parser->size > SIZE_LIMIT)
    arena_fail(parser->arena, SIEVE_DECLINED, "the statement has more than %d terms", SIZE_LIMIT);
  struct node *node = ARENA_NEW(parser->arena, struct node);
  node->kind = kind;
  node->start = node->end = parser->token.start;
  return node;
}

void node_add(struct parser *parser, struct node *node, struct node *child) {
  ARENA_PUSH(parser->arena, node->children, node->count, child);
  if (child->height >= node->height)
    check_depth(parser, node->height = child->height + 1);
}

struct node *node_close(struct parser *parser, struct node *node) {
  if (parser->consumed > node->start)
    node->end = parser->consumed;
  return node;
}

struct node *node_child(const struct node *node, enum node_kind kind) {
  for (int i = 0; node && i < node->count; i++)
    if (node->children[i]->kind == kind)
      return node->children[i];
  return NULL;
}

struct node *node_ungrouped(struct node *node) {
  while (node->kind == NODE_GROUPING)
    node = node->children[0];
  return node;
}

struct node *node_uncollated(struct node *node) {
  while (node->kind == NODE_GROUPING || node_is(node, EXPR_COLLATE))
    node = node->children[0];
  return node;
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

static struct node *parse_names(struct parser *parser) {
  struct node *names = node_open(parser, NODE_NAMES);
  parser_expect(parser, "(");
  do {
    struct node *name = node_open(parser, NODE_NAME);
    name->name = parse_name(parser);
    node_add(parser, names, node_close(parser, name));
  } while (parser_accept(parser, ","));
  parser_expect(parser, ")");
  return node_close(parser, names);
}

static void parse_table_name(struct parser *parser, struct node *table) {
  table->name = parse_name(parser);
  if (parser_accept(parser, ".")) {
    table->schema = table->name;
    table->name = parse_name(parser);
  }
  table->name_end = parser->consumed;
}

static void parse_table_or_function(struct parser *parser, struct node *table) {
  parse_table_name(parser, table);
  if (!parser_accept(parser, "("))
    return;
  node_add(parser, table,
           parser_at(parser, ")") ? node_open(parser, NODE_ARGUMENTS)
                                  : parse_expressions(parser, NODE_ARGUMENTS));
  parser_expect(parser, ")");
}

static struct node *parse_from(struct parser *parser);

static struct node *parse_table(struct parser *parser) {
  struct node *table = node_open(parser, NODE_TABLE);
  if (parser_accept(parser, "(")) {
    node_add(parser, table, parser_at_select(parser) ? parse_select(parser) : parse_from(parser));
    parser_expect(parser, ")");
  } else {
    parse_table_or_function(parser, table);
  }
  table->alias = parse_alias(parser);
  if (parser_accept(parser, "INDEXED")) {
    parser_expect(parser, "BY");
    parse_name(parser);
  } else if (parser_accept(parser, "NOT")) {
    parser_expect(parser, "INDEXED");
  }
  if (parser_accept(parser, "USING")) {
    node_add(parser, table, parse_names(parser));
  } else if (parser_at(parser, "ON") && !token_is(parser_peek(parser), "CONFLICT")) {
    parser_advance(parser);
    struct node *on = node_open(parser, NODE_ON);
    node_add(parser, on, parse_expression(parser));
    node_add(parser, table, node_close(parser, on));
  }
  return node_close(parser, table);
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
    if (token_is_among(word, "RIGHT FULL"))
      *join = JOIN_RIGHT_OR_FULL;
    else if (token_is(word, "LEFT") && *join == JOIN_INNER)
      *join = JOIN_LEFT;
  }
  return parser_accept(parser, "JOIN");
}

static struct node *parse_from(struct parser *parser) {
  parser_descend(parser);
  struct node *from = node_open(parser, NODE_FROM);
  enum join join = JOIN_INNER;
  bool natural = false;
  do {
    struct node *table = parse_table(parser);
    table->join = join;
    table->natural = natural;
    node_add(parser, from, table);
  } while (parse_join(parser, &join, &natural));
  parser_ascend(parser);
  return node_close(parser, from);
}

static bool at_qualified_star(const struct parser *parser) {
  struct token dot = parser_peek(parser);
  return token_is(dot, ".") && token_is(token_next(dot.end), "*");
}

static struct node *parse_result(struct parser *parser) {
  if (parser_at(parser, "*") || at_qualified_star(parser)) {
    struct node *star = node_open(parser, NODE_STAR);
    if (!parser_at(parser, "*")) {
      star->qualifier = parse_name(parser);
      parser_advance(parser);
    }
    parser_advance(parser);
    return node_close(parser, star);
  }
  struct node *result = node_open(parser, NODE_RESULT);
  node_add(parser, result, parse_expression(parser));
  /* Without an alias, SQLite names the column by its text, with the comments that follow it. */
  const char *end = parser->token.start;
  while (is_space_byte(end[-1]))
    end--;
  result->name_end = end;
  result->alias = parse_alias(parser);
  return node_close(parser, result);
}

static struct node *parse_results(struct parser *parser) {
  struct node *results = node_open(parser, NODE_RESULTS);
  do
    node_add(parser, results, parse_result(parser));
  while (parser_accept(parser, ","));
  return node_close(parser, results);
}

static struct node *parse_windows(struct parser *parser) {
  struct node *windows = node_open(parser, NODE_WINDOWS);
  parser_advance(parser);
  do {
    parse_name(parser);
    parser_expect(parser, "AS");
    node_add(parser, windows, parse_window(parser));
  } while (parser_accept(parser, ","));
  return node_close(parser, windows);
}

static struct node *parse_core(struct parser *parser) {
  struct node *core = node_open(parser, NODE_CORE);
  if ((core->values = parser_accept(parser, "VALUES"))) {
    do {
      parser_expect(parser, "(");
      node_add(parser, core, parse_results(parser));
      parser_expect(parser, ")");
    } while (parser_accept(parser, ","));
    return node_close(parser, core);
  }
  parser_expect(parser, "SELECT");
  if (!(core->distinct = parser_accept(parser, "DISTINCT")))
    parser_accept(parser, "ALL");
  node_add(parser, core, parse_results(parser));
  if (parser_accept(parser, "FROM"))
    node_add(parser, core, parse_from(parser));
  if (parser_accept(parser, "WHERE"))
    node_add(parser, core, parse_expressions(parser, NODE_WHERE));
  if (parser_accept(parser, "GROUP")) {
    parser_expect(parser, "BY");
    node_add(parser, core, parse_expressions(parser, NODE_GROUP));
  }
  if (parser_accept(parser, "HAVING"))
    node_add(parser, core, parse_expressions(parser, NODE_HAVING));
  if (at_window_clause(parser))
    node_add(parser, core, parse_windows(parser));
  return node_close(parser, core);
}

struct node *parse_order(struct parser *parser) {
  struct node *order = node_open(parser, NODE_ORDER);
  parser_expect(parser, "ORDER");
  parser_expect(parser, "BY");
  do {
    struct node *term = node_open(parser, NODE_TERM);
    node_add(parser, term, parse_expression(parser));
    if (!(term->descending = parser_accept(parser, "DESC")))
      parser_accept(parser, "ASC");
    term->nulls_first = parser_accept(parser, "NULLS") ? token_is(parser_advance(parser), "FIRST")
                                                       : !term->descending;
    node_add(parser, order, node_close(parser, term));
  } while (parser_accept(parser, ","));
  return node_close(parser, order);
}

static struct node *parse_limit(struct parser *parser) {
  struct node *limit = node_open(parser, NODE_LIMIT);
  parser_advance(parser);
  node_add(parser, limit, parse_expression(parser));
  limit->reversed = parser_accept(parser, ",");
  if (limit->reversed || parser_accept(parser, "OFFSET"))
    node_add(parser, limit, parse_expression(parser));
  return node_close(parser, limit);
}

static struct node *parse_cte(struct parser *parser) {
  struct node *cte = node_open(parser, NODE_CTE);
  cte->name = parse_name(parser);
  if (parser_at(parser, "("))
    node_add(parser, cte, parse_names(parser));
  parser_expect(parser, "AS");
  bool negated = parser_accept(parser, "NOT");
  cte->materialized = parser_accept(parser, "MATERIALIZED") && !negated;
  parser_expect(parser, "(");
  node_add(parser, cte, parse_select(parser));
  parser_expect(parser, ")");
  return node_close(parser, cte);
}

static struct node *parse_with(struct parser *parser) {
  struct node *with = node_open(parser, NODE_WITH);
  parser_advance(parser);
  parser_accept(parser, "RECURSIVE");
  do
    node_add(parser, with, parse_cte(parser));
  while (parser_accept(parser, ","));
  return node_close(parser, with);
}

static struct node *parse_select_after(struct parser *parser, struct node *with) {
  struct node *select = node_open(parser, NODE_SELECT);
  if (with) {
    select->start = with->start;
    node_add(parser, select, with);
  }
  for (;;) {
    node_add(parser, select, parse_core(parser));
    if (!token_is_among(parser->token, "UNION INTERSECT EXCEPT"))
      break;
    parser_advance(parser);
    parser_accept(parser, "ALL");
  }
  if (parser_at(parser, "ORDER"))
    node_add(parser, select, parse_order(parser));
  if (parser_at(parser, "LIMIT"))
    node_add(parser, select, parse_limit(parser));
  return node_close(parser, select);
}

struct node *parse_select(struct parser *parser) {
  parser_descend(parser);
  struct node *with = parser_at(parser, "WITH") ? parse_with(parser) : NULL;
  struct node *select = parse_select_after(parser, with);
  parser_ascend(parser);
  return select;
}

struct node *parse_implied_select(struct parser *parser) {
  struct node *select = node_open(parser, NODE_SELECT), *core = node_open(parser, NODE_CORE);
  struct node *results = node_open(parser, NODE_RESULTS), *star = node_open(parser, NODE_STAR);
  struct node *from = node_open(parser, NODE_FROM), *table = node_open(parser, NODE_TABLE);
  select->implied = core->implied = true;
  parse_table_or_function(parser, table);
  node_add(parser, from, node_close(parser, table));
  node_add(parser, results, star);
  node_add(parser, core, results);
  node_add(parser, core, node_close(parser, from));
  node_add(parser, select, node_close(parser, core));
  return node_close(parser, select);
}

static void parse_target(struct parser *parser, struct node *root) {
  parse_table_name(parser, root);
  parser->syntax->target = root->name;
}

static void parse_insert(struct parser *parser, struct node *root) {
  parser_advance(parser);
  if (parser_accept(parser, "OR"))
    parser_advance(parser);
  parser_expect(parser, "INTO");
  parse_target(parser, root);
  if (parser_accept(parser, "AS"))
    parse_name(parser);
  if (parser_at(parser, "("))
    parse_names(parser);
  node_add(parser, root, parse_select(parser));
  parse_parameters_only(parser, root);
}

static void parse_create(struct parser *parser, struct node *root) {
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
    node_add(parser, root, parse_names(parser));
  parser_expect(parser, "AS");
  node_add(parser, root, parse_select(parser));
}

struct syntax *syntax_parse(struct arena *arena, const char *sql) {
  if (strnlen(sql, SQL_BYTES_LIMIT + 1) > SQL_BYTES_LIMIT)
    arena_fail(arena, SIEVE_DECLINED, "the statement is longer than %d bytes", SQL_BYTES_LIMIT);
  struct parser parser = {.arena = arena,
                          .syntax = ARENA_NEW(arena, struct syntax),
                          .token = token_next(sql),
                          .consumed = sql};
  struct node *root = parser.syntax->root = node_open(&parser, NODE_STATEMENT);
  struct node *with = parser_at(&parser, "WITH") ? parse_with(&parser) : NULL;
  if (token_is_among(parser.token, "INSERT REPLACE")) {
    if (with)
      node_add(&parser, root, with);
    parse_insert(&parser, root);
  } else if (!with && parser_accept(&parser, "CREATE")) {
    parse_create(&parser, root);
  } else {
    node_add(&parser, root, parse_select_after(&parser, with));
  }
  if (parser.token.kind != TOKEN_END && !parser_at(&parser, ";"))
    parser_fail(&parser);
  node_close(&parser, root);
  return parser.syntax;
}
