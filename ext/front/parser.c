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

struct phrase *phrase_open(struct parser *parser, enum phrase_kind kind) {
  if (++parser->size > SIZE_LIMIT)
    arena_fail(parser->arena, SIEVE_DECLINED, "the statement has more than %d terms", SIZE_LIMIT);
  struct phrase *phrase = ARENA_NEW(parser->arena, struct phrase);
  phrase->kind = kind;
  phrase->start = phrase->end = parser->token.start;
  return phrase;
}

void phrase_add(struct parser *parser, struct phrase *phrase, struct phrase *child) {
  ARENA_PUSH(parser->arena, phrase->children, phrase->count, child);
  if (child->height >= phrase->height)
    check_depth(parser, phrase->height = child->height + 1);
}

struct phrase *phrase_close(struct parser *parser, struct phrase *phrase) {
  if (parser->consumed > phrase->start)
    phrase->end = parser->consumed;
  return phrase;
}

struct phrase *phrase_child(const struct phrase *phrase, enum phrase_kind kind) {
  for (int i = 0; phrase && i < phrase->count; i++)
    if (phrase->children[i]->kind == kind)
      return phrase->children[i];
  return NULL;
}

struct phrase *phrase_ungrouped(struct phrase *phrase) {
  while (phrase->kind == PHRASE_GROUPING)
    phrase = phrase->children[0];
  return phrase;
}

struct phrase *phrase_uncollated(struct phrase *phrase) {
  while (phrase->kind == PHRASE_GROUPING || phrase_is(phrase, EXPR_COLLATE))
    phrase = phrase->children[0];
  return phrase;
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

static struct phrase *parse_names(struct parser *parser) {
  struct phrase *names = phrase_open(parser, PHRASE_NAMES);
  parser_expect(parser, "(");
  do {
    struct phrase *name = phrase_open(parser, PHRASE_NAME);
    name->name = parse_name(parser);
    phrase_add(parser, names, phrase_close(parser, name));
  } while (parser_accept(parser, ","));
  parser_expect(parser, ")");
  return phrase_close(parser, names);
}

static void parse_table_name(struct parser *parser, struct phrase *table) {
  table->name = parse_name(parser);
  if (parser_accept(parser, ".")) {
    table->schema = table->name;
    table->name = parse_name(parser);
  }
  table->name_end = parser->consumed;
}

static void parse_table_or_function(struct parser *parser, struct phrase *table) {
  parse_table_name(parser, table);
  if (!parser_accept(parser, "("))
    return;
  phrase_add(parser, table,
             parser_at(parser, ")") ? phrase_open(parser, PHRASE_ARGUMENTS)
                                    : parse_expressions(parser, PHRASE_ARGUMENTS));
  parser_expect(parser, ")");
}

static struct phrase *parse_from(struct parser *parser);

static struct phrase *parse_table(struct parser *parser) {
  struct phrase *table = phrase_open(parser, PHRASE_TABLE);
  if (parser_accept(parser, "(")) {
    phrase_add(parser, table, parser_at_select(parser) ? parse_select(parser) : parse_from(parser));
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
    phrase_add(parser, table, parse_names(parser));
  } else if (parser_at(parser, "ON") && !token_is(parser_peek(parser), "CONFLICT")) {
    parser_advance(parser);
    struct phrase *on = phrase_open(parser, PHRASE_ON);
    phrase_add(parser, on, parse_expression(parser));
    phrase_add(parser, table, phrase_close(parser, on));
  }
  return phrase_close(parser, table);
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
    else if (token_is(word, "CROSS") && *join == JOIN_INNER)
      *join = JOIN_CROSS;
  }
  return parser_accept(parser, "JOIN");
}

static struct phrase *parse_from(struct parser *parser) {
  parser_descend(parser);
  struct phrase *from = phrase_open(parser, PHRASE_FROM);
  enum join join = JOIN_INNER;
  bool natural = false;
  do {
    struct phrase *table = parse_table(parser);
    table->join = join;
    table->natural = natural;
    phrase_add(parser, from, table);
  } while (parse_join(parser, &join, &natural));
  parser_ascend(parser);
  return phrase_close(parser, from);
}

static bool at_qualified_star(const struct parser *parser) {
  struct token dot = parser_peek(parser);
  return token_is(dot, ".") && token_is(token_next(dot.end), "*");
}

static struct phrase *parse_result(struct parser *parser) {
  if (parser_at(parser, "*") || at_qualified_star(parser)) {
    struct phrase *star = phrase_open(parser, PHRASE_STAR);
    if (!parser_at(parser, "*")) {
      star->qualifier = parse_name(parser);
      parser_advance(parser);
    }
    parser_advance(parser);
    return phrase_close(parser, star);
  }
  struct phrase *result = phrase_open(parser, PHRASE_RESULT);
  phrase_add(parser, result, parse_expression(parser));
  /* Without an alias, SQLite names the column by its text, with the comments that follow it. */
  const char *end = parser->token.start;
  while (is_space_byte(end[-1]))
    end--;
  result->name_end = end;
  result->alias = parse_alias(parser);
  return phrase_close(parser, result);
}

static struct phrase *parse_results(struct parser *parser) {
  struct phrase *results = phrase_open(parser, PHRASE_RESULTS);
  do
    phrase_add(parser, results, parse_result(parser));
  while (parser_accept(parser, ","));
  return phrase_close(parser, results);
}

static struct phrase *parse_windows(struct parser *parser) {
  struct phrase *windows = phrase_open(parser, PHRASE_WINDOWS);
  parser_advance(parser);
  do {
    parse_name(parser);
    parser_expect(parser, "AS");
    phrase_add(parser, windows, parse_window(parser));
  } while (parser_accept(parser, ","));
  return phrase_close(parser, windows);
}

static struct phrase *parse_core(struct parser *parser) {
  struct phrase *core = phrase_open(parser, PHRASE_CORE);
  if ((core->values = parser_accept(parser, "VALUES"))) {
    do {
      parser_expect(parser, "(");
      phrase_add(parser, core, parse_results(parser));
      parser_expect(parser, ")");
    } while (parser_accept(parser, ","));
    return phrase_close(parser, core);
  }
  parser_expect(parser, "SELECT");
  if (!(core->distinct = parser_accept(parser, "DISTINCT")))
    parser_accept(parser, "ALL");
  phrase_add(parser, core, parse_results(parser));
  if (parser_accept(parser, "FROM"))
    phrase_add(parser, core, parse_from(parser));
  if (parser_accept(parser, "WHERE"))
    phrase_add(parser, core, parse_expressions(parser, PHRASE_WHERE));
  if (parser_accept(parser, "GROUP")) {
    parser_expect(parser, "BY");
    phrase_add(parser, core, parse_expressions(parser, PHRASE_GROUP));
  }
  if (parser_accept(parser, "HAVING"))
    phrase_add(parser, core, parse_expressions(parser, PHRASE_HAVING));
  if (at_window_clause(parser))
    phrase_add(parser, core, parse_windows(parser));
  return phrase_close(parser, core);
}

struct phrase *parse_order(struct parser *parser) {
  struct phrase *order = phrase_open(parser, PHRASE_ORDER);
  parser_expect(parser, "ORDER");
  parser_expect(parser, "BY");
  do {
    struct phrase *term = phrase_open(parser, PHRASE_TERM);
    phrase_add(parser, term, parse_expression(parser));
    if (!(term->descending = parser_accept(parser, "DESC")))
      parser_accept(parser, "ASC");
    term->nulls_first = parser_accept(parser, "NULLS") ? token_is(parser_advance(parser), "FIRST")
                                                       : !term->descending;
    phrase_add(parser, order, phrase_close(parser, term));
  } while (parser_accept(parser, ","));
  return phrase_close(parser, order);
}

static struct phrase *parse_limit(struct parser *parser) {
  struct phrase *limit = phrase_open(parser, PHRASE_LIMIT);
  parser_advance(parser);
  phrase_add(parser, limit, parse_expression(parser));
  limit->reversed = parser_accept(parser, ",");
  if (limit->reversed || parser_accept(parser, "OFFSET"))
    phrase_add(parser, limit, parse_expression(parser));
  return phrase_close(parser, limit);
}

static struct phrase *parse_cte(struct parser *parser) {
  struct phrase *cte = phrase_open(parser, PHRASE_CTE);
  cte->name = parse_name(parser);
  if (parser_at(parser, "("))
    phrase_add(parser, cte, parse_names(parser));
  parser_expect(parser, "AS");
  bool negated = parser_accept(parser, "NOT");
  cte->materialized = parser_accept(parser, "MATERIALIZED") && !negated;
  parser_expect(parser, "(");
  phrase_add(parser, cte, parse_select(parser));
  parser_expect(parser, ")");
  return phrase_close(parser, cte);
}

static struct phrase *parse_with(struct parser *parser) {
  struct phrase *with = phrase_open(parser, PHRASE_WITH);
  parser_advance(parser);
  parser_accept(parser, "RECURSIVE");
  do
    phrase_add(parser, with, parse_cte(parser));
  while (parser_accept(parser, ","));
  return phrase_close(parser, with);
}

static struct phrase *parse_select_after(struct parser *parser, struct phrase *with) {
  struct phrase *select = phrase_open(parser, PHRASE_SELECT);
  if (with) {
    select->start = with->start;
    phrase_add(parser, select, with);
  }
  for (;;) {
    phrase_add(parser, select, parse_core(parser));
    if (!token_is_among(parser->token, "UNION INTERSECT EXCEPT"))
      break;
    parser_advance(parser);
    parser_accept(parser, "ALL");
  }
  if (parser_at(parser, "ORDER"))
    phrase_add(parser, select, parse_order(parser));
  if (parser_at(parser, "LIMIT"))
    phrase_add(parser, select, parse_limit(parser));
  return phrase_close(parser, select);
}

struct phrase *parse_select(struct parser *parser) {
  parser_descend(parser);
  struct phrase *with = parser_at(parser, "WITH") ? parse_with(parser) : NULL;
  struct phrase *select = parse_select_after(parser, with);
  parser_ascend(parser);
  return select;
}

struct phrase *parse_implied_select(struct parser *parser) {
  struct phrase *select = phrase_open(parser, PHRASE_SELECT),
                *core = phrase_open(parser, PHRASE_CORE);
  struct phrase *results = phrase_open(parser, PHRASE_RESULTS),
                *star = phrase_open(parser, PHRASE_STAR);
  struct phrase *from = phrase_open(parser, PHRASE_FROM),
                *table = phrase_open(parser, PHRASE_TABLE);
  select->implied = core->implied = true;
  parse_table_or_function(parser, table);
  phrase_add(parser, from, phrase_close(parser, table));
  phrase_add(parser, results, star);
  phrase_add(parser, core, results);
  phrase_add(parser, core, phrase_close(parser, from));
  phrase_add(parser, select, phrase_close(parser, core));
  return phrase_close(parser, select);
}

static void parse_target(struct parser *parser, struct phrase *root) {
  parse_table_name(parser, root);
  parser->syntax->target = root->name;
}

static void parse_insert(struct parser *parser, struct phrase *root) {
  parser_advance(parser);
  if (parser_accept(parser, "OR"))
    parser_advance(parser);
  parser_expect(parser, "INTO");
  parse_target(parser, root);
  if (parser_accept(parser, "AS"))
    parse_name(parser);
  if (parser_at(parser, "("))
    parse_names(parser);
  phrase_add(parser, root, parse_select(parser));
  parse_parameters_only(parser, root);
}

static void parse_create(struct parser *parser, struct phrase *root) {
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
    phrase_add(parser, root, parse_names(parser));
  parser_expect(parser, "AS");
  phrase_add(parser, root, parse_select(parser));
}

struct syntax *syntax_parse(struct arena *arena, const char *sql) {
  if (strnlen(sql, SQL_BYTES_LIMIT + 1) > SQL_BYTES_LIMIT)
    arena_fail(arena, SIEVE_DECLINED, "the statement is longer than %d bytes", SQL_BYTES_LIMIT);
  struct parser parser = {.arena = arena,
                          .syntax = ARENA_NEW(arena, struct syntax),
                          .token = token_next(sql),
                          .consumed = sql};
  struct phrase *root = parser.syntax->root = phrase_open(&parser, PHRASE_STATEMENT);
  struct phrase *with = parser_at(&parser, "WITH") ? parse_with(&parser) : NULL;
  if (token_is_among(parser.token, "INSERT REPLACE")) {
    if (with)
      phrase_add(&parser, root, with);
    parse_insert(&parser, root);
  } else if (!with && parser_accept(&parser, "CREATE")) {
    parse_create(&parser, root);
  } else {
    phrase_add(&parser, root, parse_select_after(&parser, with));
  }
  if (parser.token.kind != TOKEN_END && !parser_at(&parser, ";"))
    parser_fail(&parser);
  phrase_close(&parser, root);
  return parser.syntax;
}
