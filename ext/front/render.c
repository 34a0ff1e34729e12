#include "front/render.h"

#include "front/bind.h"
#include "front/token.h"

#include <stdlib.h>
#include <string.h>

enum {
  RENDERED_BYTES_LIMIT = 8 * SQL_BYTES_LIMIT
};

struct renderer {
  struct arena *arena;
  sqlite3_str *sql;
  const struct resolution *resolution; /* NULL for text that stands alone */
  const struct phrase *declare_at;     /* the phrase before which the parameters are declared */
  bool qualify;                        /* write each table's schema */
  int depth;
  int changes; /* counts the phrases that were not copied as they are */

  /* For text that stands alone. */
  const struct phrase **ctes; /* those that it reads and that lie outside it */
  int cte_count;
};

static void render(struct renderer *renderer, const struct phrase *phrase) __attribute__((nonnull));

static void put(struct renderer *renderer, const char *text) {
  sqlite3_str_appendall(renderer->sql, text);
}

static void copy(struct renderer *renderer, const char *start, const char *end) {
  if (end > start)
    sqlite3_str_append(renderer->sql, start, (int)(end - start));
}

/* Copies the phrase's text from `start` on, and renders the children that lie there. */
static void render_from(struct renderer *renderer, const struct phrase *phrase, const char *start) {
  for (int i = 0; i < phrase->count; i++) {
    const struct phrase *child = phrase->children[i];
    if (child->start < start)
      continue;
    copy(renderer, start, child->start);
    render(renderer, child);
    start = child->end;
  }
  copy(renderer, start, phrase->end);
}

static bool is_compiled(const struct renderer *renderer, const struct core *core) {
  return renderer->resolution && core && core->compiled;
}

/* A result whose text has changed keeps its name. */
static void render_result(struct renderer *renderer, const struct phrase *phrase) {
  int changes = renderer->changes;
  render_from(renderer, phrase, phrase->start);
  const struct core *core = phrase->core;
  if (core && !phrase->alias && !core->phrase->values &&
      (renderer->changes != changes || is_compiled(renderer, core) ||
       phrase->name_end != phrase->end))
    sqlite3_str_appendf(renderer->sql, " AS \"%w\" ", core->outputs[phrase->index].name);
}

/* An alias is written out, since the aliases that were added could capture it. */
static void render_output(struct renderer *renderer, const struct phrase *phrase) {
  bool guarded = !phrase->type.affinity && !phrase->type.collation && !phrase->truth;
  put(renderer, guarded ? " CASE WHEN 1 THEN " : "(");
  const struct core_output *output = &phrase->core->outputs[phrase->index];
  render(renderer, output->expression);
  put(renderer, guarded ? " END " : ")");
}

/* A block that SQLite might run many times is read through a table that it fills once. */
static void render_compiled(struct renderer *renderer, const struct core *core) {
  const struct phrase *having = phrase_child(core->phrase, PHRASE_HAVING);
  const struct phrase *windows = phrase_child(core->phrase, PHRASE_WINDOWS);
  put(renderer, core->keeps_distinct ? "SELECT DISTINCT " : "SELECT ");
  render(renderer, phrase_child(core->phrase, PHRASE_RESULTS));
  sqlite3_str_appendf(renderer->sql,
                      core->repeats ? " FROM (WITH sieve_once AS MATERIALIZED (SELECT * FROM %s) "
                                      "SELECT * FROM sieve_once)"
                                    : " FROM %s",
                      core->call);
  sqlite3_str_appendf(renderer->sql, " AS " BLOCK_PREFIX "%d WHERE ", core->number);
  if (having)
    render(renderer, having);
  put(renderer, having ? " " : "1 "); /* an upsert needs a WHERE before it */
  if (windows)
    render(renderer, windows);
}

static void render_view(struct renderer *renderer, const struct item *item) {
  put(renderer, "(WITH sieve_view_rows(");
  for (int i = 0; i < item->column_count; i++)
    sqlite3_str_appendf(renderer->sql, "%s\"%w\"", i > 0 ? ", " : "", item->columns[i].name);
  put(renderer, ") AS (");
  bool qualify = renderer->qualify;
  renderer->qualify = true;
  render(renderer, item->select->phrase);
  renderer->qualify = qualify;
  put(renderer, ") SELECT * FROM sieve_view_rows) ");
  if (!item->phrase->alias)
    sqlite3_str_appendf(renderer->sql, "AS \"%w\" ", item->name);
}

static void render_table(struct renderer *renderer, const struct phrase *phrase) {
  const struct item *item = phrase->item;
  const struct schema_table *table = item ? item->table : NULL;
  if (table && table->view_sql && renderer->resolution && item->select->has_compiled) {
    render_view(renderer, item);
  } else if (table && renderer->qualify) {
    put(renderer, table->sql_name);
  } else {
    render_from(renderer, phrase, phrase->start);
    return;
  }
  renderer->changes++;
  render_from(renderer, phrase, phrase->name_end);
}

static void render_select(struct renderer *renderer, const struct phrase *phrase) {
  put(renderer, phrase->implied ? "(" : "");
  render_from(renderer, phrase, phrase->start);
  /* Without a LIMIT, SQLite may turn EXISTS into the inner loop of a join. */
  if (phrase->tested && phrase->select && phrase->select->has_compiled && renderer->resolution &&
      !phrase_child(phrase, PHRASE_LIMIT) &&
      !phrase->select->cores[phrase->select->core_count - 1]->phrase->values)
    put(renderer, " LIMIT 1");
  put(renderer, phrase->implied ? ")" : "");
  renderer->changes += phrase->implied;
}

/* SQLite numbers parameters as it meets them, so a CTE that nothing reads can fix the numbers. */
static void declare_parameters(struct renderer *renderer, const struct phrase *before) {
  const struct syntax *syntax = renderer->resolution->syntax;
  put(renderer, before->kind == PHRASE_CTE ? " " : " WITH ");
  put(renderer, "sieve_parameters AS (SELECT 0 IN (");
  for (int i = 0; i < syntax->parameter_count; i++)
    sqlite3_str_appendf(renderer->sql, "%s%s", i > 0 ? ", " : "",
                        syntax->parameters[i] ? syntax->parameters[i] : "?");
  put(renderer, before->kind == PHRASE_CTE ? ")), " : ")) ");
}

/* SQLite cannot see that a block reads the table that is being written. */
static bool reads_target(const struct resolution *resolution) {
  for (int i = 0; i < resolution->read_count && !resolution->syntax->creates; i++)
    if (sqlite3_stricmp(resolution->reads[i]->table->name, resolution->syntax->target) == 0)
      return true;
  return false;
}

static void render_phrase(struct renderer *renderer, const struct phrase *phrase) {
  const struct resolution *resolution = renderer->resolution;
  if (phrase->kind == PHRASE_RESULT) {
    render_result(renderer, phrase);
  } else if (phrase->kind == PHRASE_TABLE) {
    render_table(renderer, phrase);
  } else if (phrase->kind == PHRASE_CORE && is_compiled(renderer, phrase->core)) {
    renderer->changes++;
    render_compiled(renderer, phrase->core);
  } else if (phrase->kind == PHRASE_CORE) {
    put(renderer, phrase->implied ? "SELECT * FROM " : "");
    render_from(renderer, phrase, phrase->start);
  } else if (phrase->kind == PHRASE_SELECT) {
    bool buffered = resolution && phrase->select == resolution->select && reads_target(resolution);
    put(renderer, buffered ? " WITH sieve_once AS MATERIALIZED (" : "");
    render_select(renderer, phrase);
    put(renderer, buffered ? ") SELECT * FROM sieve_once WHERE 1 " : "");
  } else if (phrase->kind == PHRASE_OUTPUT && is_compiled(renderer, phrase->core) &&
             phrase->core->outputs[phrase->index].source->kind == PHRASE_RESULT) {
    renderer->changes++;
    render_output(renderer, phrase);
  } else if (phrase_is(phrase, EXPR_PARAMETER)) {
    renderer->changes++;
    sqlite3_str_appendf(renderer->sql, "?%d ", phrase->index);
  } else {
    render_from(renderer, phrase, phrase->start);
  }
}

static void render(struct renderer *renderer, const struct phrase *phrase) {
  if (++renderer->depth > 2 * DEPTH_LIMIT ||
      sqlite3_str_length(renderer->sql) > RENDERED_BYTES_LIMIT)
    arena_fail(renderer->arena, SIEVE_DECLINED,
               "with its views, CTEs and aliases written out, the statement is too large");
  if (sqlite3_str_errcode(renderer->sql) != SQLITE_OK)
    arena_text(renderer->arena, renderer->sql);
  if (phrase == renderer->declare_at)
    declare_parameters(renderer, phrase);
  if (phrase->replacement && (!phrase->replaced_in || is_compiled(renderer, phrase->replaced_in))) {
    renderer->changes++;
    sqlite3_str_appendf(renderer->sql, phrase->replaced_in ? "%s" : " %s ", phrase->replacement);
  } else {
    render_phrase(renderer, phrase);
  }
  if (phrase->addition && is_compiled(renderer, phrase->replaced_in))
    put(renderer, phrase->addition);
  renderer->depth--;
}

static bool is_inside(const struct phrase *phrase, const struct phrase *outer) {
  return phrase->start >= outer->start && phrase->end <= outer->end;
}

static void need_cte(struct renderer *renderer, const struct item *item) {
  if (item->select->is_volatile && item->select->readers > 1)
    arena_fail(renderer->arena, SIEVE_DECLINED,
               "%s is read more than once, and calls a function that is not deterministic",
               item->cte->name);
  for (int i = 0; i < renderer->cte_count; i++)
    if (renderer->ctes[i] == item->cte)
      return;
  ARENA_PUSH(renderer->arena, renderer->ctes, renderer->cte_count, item->cte);
}

static void find_ctes(struct renderer *renderer, const struct phrase *phrase,
                      const struct phrase *whole) {
  if (phrase->kind == PHRASE_TABLE && phrase->item && phrase->item->cte &&
      !is_inside(phrase->item->cte, whole))
    need_cte(renderer, phrase->item);
  for (int i = 0; i < phrase->count; i++)
    find_ctes(renderer, phrase->children[i], whole);
}

/* Writes WITH and the CTEs that are needed, and those that they need. Their order is free. */
static void render_ctes(struct renderer *renderer) {
  for (int i = 0; i < renderer->cte_count; i++) {
    find_ctes(renderer, renderer->ctes[i], renderer->ctes[i]);
    put(renderer, i == 0 ? "WITH " : ", ");
    render(renderer, renderer->ctes[i]);
  }
}

const char *render_alone(struct arena *arena, const struct select *select) {
  struct renderer renderer = {.arena = arena, .sql = arena_builder(arena), .qualify = true};
  const struct phrase *phrase = select->phrase, *with = phrase_child(phrase, PHRASE_WITH);
  find_ctes(&renderer, phrase, phrase);
  render_ctes(&renderer);
  if (with && renderer.cte_count > 0) {
    put(&renderer, ", ");
    render_from(&renderer, with, with->children[0]->start);
    render_from(&renderer, phrase, with->end);
  } else {
    put(&renderer, renderer.cte_count > 0 ? " " : "");
    render_from(&renderer, phrase, phrase->start);
  }
  return arena_text(arena, renderer.sql);
}

const char *render_cte(struct arena *arena, const struct item *item) {
  struct renderer renderer = {.arena = arena, .sql = arena_builder(arena), .qualify = true};
  need_cte(&renderer, item);
  render_ctes(&renderer);
  sqlite3_str_appendf(renderer.sql, " SELECT * FROM \"%w\"", item->cte->name);
  return arena_text(arena, renderer.sql);
}

/* Spells each ?N as the user did. NULL if that would give one of them another number. */
static const char *restore_parameters(struct arena *arena, const struct syntax *syntax,
                                      const char *numbered) {
  sqlite3_str *sql = arena_builder(arena);
  bool *seen = arena_array(arena, syntax->parameter_count + 1, sizeof *seen);
  int highest = 0;
  const char *copied = numbered;
  for (struct token token = token_next(copied); token.kind != TOKEN_END;
       token = token_next(token.end)) {
    if (token.kind != TOKEN_PARAMETER)
      continue;
    long number = strtol(token.start + 1, NULL, 10);
    if (number < 1 || number > syntax->parameter_count)
      arena_fail(arena, SIEVE_DECLINED, "a view has a parameter");
    const char *name = syntax->parameters[number - 1];
    if (!seen[number] && !(name && *name == '?')) {
      if (number != highest + 1)
        return NULL;
      sqlite3_str_append(sql, copied, (int)(token.start - copied));
      sqlite3_str_appendall(sql, name ? name : "?");
      copied = token.end;
    }
    seen[number] = true;
    highest = number > highest ? (int)number : highest;
  }
  for (int i = 0; i < syntax->parameter_count; i++)
    if (!seen[i + 1] && (syntax->parameters[i] || i >= highest))
      return NULL;
  sqlite3_str_appendall(sql, copied);
  return arena_text(arena, sql);
}

static const char *render_root(struct arena *arena, const struct resolution *resolution,
                               const struct phrase *declare_at) {
  struct renderer renderer = {.arena = arena,
                              .sql = arena_builder(arena),
                              .resolution = resolution,
                              .declare_at = declare_at};
  render(&renderer, resolution->syntax->root);
  return arena_text(arena, renderer.sql);
}

const char *render_statement(struct arena *arena, const struct resolution *resolution) {
  const struct syntax *syntax = resolution->syntax;
  const char *sql = render_root(arena, resolution, NULL);
  if (syntax->parameter_count == 0 || (sql = restore_parameters(arena, syntax, sql)))
    return sql;
  const struct phrase *start =
      syntax->target && !syntax->creates ? syntax->root : resolution->select->phrase;
  const struct phrase *with = phrase_child(start, PHRASE_WITH);
  return render_root(arena, resolution, with ? with->children[0] : start);
}
