#include "rewrite/rewrite.h"

#include "base/counters.h"
#include "column/catalog.h"
#include "exec/cost.h"
#include "exec/derive.h"
#include "exec/engine.h"
#include "front/authorizer.h"
#include "front/mentions.h"
#include "front/render.h"
#include "host/transaction.h"
#include "rewrite/block_table.h"
#include "rewrite/translation_cache.h"

#include <string.h>

enum {
  NESTING_LIMIT = 32,
  REWRITTEN_NESTING_LIMIT = 16 /* deeper parts of a query are SQLite's */
};

struct rewriter {
  struct connection *connection;
  struct translation *translation;
  sqlite3_stmt *original; /* NULL until it is needed */
  enum rewrite_mode mode;
  struct rewriting *result;
  struct arena arena;
  int depth;
};

int nesting_enter(struct connection *connection, struct error *error) {
  if (connection->nesting >= NESTING_LIMIT)
    return error_set(error, SQLITE_ERROR,
                     "Sieve's queries run inside one another more than %d deep: does one of them "
                     "name itself?",
                     NESTING_LIMIT);
  connection->nesting++;
  return SQLITE_OK;
}

void nesting_leave(struct connection *connection) {
  assert(connection->nesting > 0);
  connection->nesting--;
}

int refuse_fallback(struct error *error) {
  return error_set(error, SQLITE_ERROR, "Sieve cannot run this query with offload=always: %s",
                   error->message);
}

static const char *served_name(const struct core *core) {
  for (int i = 0; i < core->item_count; i++)
    if (core->items[i]->table && core->items[i]->table->served)
      return core->items[i]->table->name;
  return NULL;
}

static void note_declined(struct rewriter *rewriter, const char *name) {
  struct error *error = rewriter->arena.error;
  if (!report_add(&rewriter->result->declined, "select", "sqlite", "%s%s%s", name ? name : "",
                  name ? ": " : "", error->message))
    arena_check(&rewriter->arena, error_no_memory(error));
}

/* The block's SQL is what runs if the engine declines later, so SQLite must accept it. */
static int verify_block(struct rewriter *rewriter, struct candidate *candidate,
                        struct error *error) {
  int status = candidate->verified
                   ? SQLITE_OK
                   : statement_check(rewriter->connection, candidate->binding->sql, error);
  candidate->verified = status == SQLITE_OK;
  return status == SQLITE_ERROR
             ? error_set(error, SIEVE_DECLINED, "the block cannot stand alone: %s", error->message)
             : status;
}

static int consider(struct rewriter *rewriter, struct core *core, struct error *error) {
  struct candidate *candidate;
  int status = translation_bind(rewriter->translation, core, &candidate, error);
  if (status != SQLITE_OK)
    return status;
  if (!candidate->binding->reads_served)
    return error_set(error, SIEVE_DECLINED, "no sieve_index holds all the columns that it uses");
  if (candidate->accepted && candidate->offload == rewriter->connection->offload)
    return SQLITE_OK; /* each run considers it again */
  status = engine_consider(rewriter->connection, candidate->binding->block, error);
  if (status == SQLITE_OK)
    status = verify_block(rewriter, candidate, error);
  candidate->accepted = status == SQLITE_OK;
  candidate->offload = rewriter->connection->offload;
  return status;
}

static int consider_statement(struct rewriter *rewriter, enum gain gain, struct error *error) {
  struct connection *connection = rewriter->connection;
  struct candidate *candidate;
  int status = translation_bind(rewriter->translation, NULL, &candidate, error);
  if (status != SQLITE_OK || (candidate->accepted && candidate->offload == connection->offload))
    return status;
  status = derive_consider(connection, candidate->binding->derivation, gain == GAIN_SORT, error);
  if (status == SQLITE_OK)
    status = verify_block(rewriter, candidate, error);
  candidate->accepted = status == SQLITE_OK && rewriter->mode != REWRITE_COLUMNS;
  candidate->offload = connection->offload;
  return status;
}

/* See rewrite/offer.h. */
static bool fills_column_table(struct rewriter *rewriter) {
  const struct syntax *syntax = rewriter->translation->resolution->syntax;
  if (!syntax->target || syntax->creates)
    return false;
  const struct schema_table *table = schema_find(rewriter->translation->schema, &rewriter->arena,
                                                 syntax->root->schema, syntax->target);
  return table->served && !table->access;
}

/* Where it declines, its cores are tried, and give their own reasons. */
static bool try_statement(struct rewriter *rewriter) {
  bool has_many_rows = rewriter->translation->result_size == RESULT_MANY_ROWS;
  enum gain gain =
      rewriter->mode == REWRITE_COLUMNS || has_many_rows || fills_column_table(rewriter)
          ? GAIN_STEPS
          : statement_gain(rewriter->translation->resolution->select);
  if (gain == GAIN_NOTHING ||
      (rewriter->mode >= REWRITE_BLOCKS && rewriter->mode <= REWRITE_INNER_BLOCKS))
    return false;
  int status = consider_statement(rewriter, gain, rewriter->arena.error);
  arena_check(&rewriter->arena, status == SIEVE_DECLINED ? SQLITE_OK : status);
  return status == SQLITE_OK;
}

/* SQLite moves the core's conditions into a subquery, and may then look a few rows up. It cannot
 * move them into a block. */
static void spare_lookups(struct rewriter *rewriter, const struct core *core) {
  const struct binding *binding = rewriter->translation->candidates[core->number].binding;
  for (int i = 0; binding && i < binding->filtered_count; i++)
    if (cost_is_lookup(rewriter->connection, binding->filtered[i].derivation))
      binding->filtered[i].select->visit = rewriter->translation->visit;
}

static bool try_core(struct rewriter *rewriter, struct core *core) {
  if (core->item_count == 0 || (rewriter->mode == REWRITE_INNER_BLOCKS &&
                                core->select == rewriter->translation->resolution->select))
    return false;
  int status = consider(rewriter, core, rewriter->arena.error);
  if (status != SIEVE_DECLINED)
    arena_check(&rewriter->arena, status);
  else if (served_name(core))
    note_declined(rewriter, served_name(core));
  if (status == SIEVE_DECLINED)
    spare_lookups(rewriter, core);
  return status == SQLITE_OK;
}

static bool choose_in_select(struct rewriter *rewriter, struct select *select, bool repeats);

/* SQLite runs a subquery in an expression once, unless it is correlated. */
static bool choose_in_ast(struct rewriter *rewriter, const struct ast *ast,
                          const struct core *core) {
  if (!ast || (ast->replaced_in && ast->replaced_in->compiled))
    return false;
  if (ast->kind == AST_SELECT)
    return ast->select && choose_in_select(rewriter, ast->select, ast->select->correlated);
  if (++rewriter->depth > 2 * DEPTH_LIMIT)
    arena_fail(&rewriter->arena, SIEVE_DECLINED,
               "with its views and CTEs, it is nested too deeply");
  bool found = false;
  const struct item *item = ast->kind == AST_TABLE ? ast->item : NULL;
  if (item && item->select)
    found = choose_in_select(rewriter, item->select, core->repeats || core->item_count > 1);
  for (int i = item && !ast->name ? 1 : 0; i < ast->count; i++)
    found |= choose_in_ast(rewriter, ast->children[i], core);
  rewriter->depth--;
  return found;
}

static bool choose_in_core(struct rewriter *rewriter, const struct core *core) {
  bool found = core->compiled;
  for (int i = 0; i < core->ast->count; i++) {
    const struct ast *clause = core->ast->children[i];
    if (!core->compiled ||
        (clause->kind != AST_FROM && clause->kind != AST_WHERE && clause->kind != AST_GROUP))
      found |= choose_in_ast(rewriter, clause, core);
  }
  return found;
}

/* A view or a CTE is entered again only to learn that it repeats. */
static bool choose_in_select(struct rewriter *rewriter, struct select *select, bool repeats) {
  bool first = select->visit != rewriter->translation->visit;
  if (!first && (!repeats || select->cores[0]->repeats))
    return select->has_compiled;
  select->visit = rewriter->translation->visit;
  for (int i = 0; i < select->core_count; i++)
    select->cores[i]->repeats = repeats;
  for (int i = 0; i < select->core_count; i++) {
    if (first)
      select->cores[i]->compiled = try_core(rewriter, select->cores[i]);
    select->has_compiled |= choose_in_core(rewriter, select->cores[i]);
  }
  const struct core *last = select->cores[select->core_count - 1];
  select->has_compiled |= choose_in_ast(rewriter, ast_child(select->ast, AST_ORDER), last);
  select->has_compiled |= choose_in_ast(rewriter, ast_child(select->ast, AST_LIMIT), last);
  return select->has_compiled;
}

static void forget_choice(const struct resolution *resolution) {
  resolution->select->derived = false;
  for (int i = 0; i < resolution->core_count; i++) {
    struct core *core = resolution->cores[i];
    core->compiled = core->repeats = core->select->has_compiled = false;
  }
}

static bool is_users(enum rewrite_mode mode) {
  return mode == REWRITE_QUERY || mode == REWRITE_COLUMNS;
}

/* See block_table_call(). */
static unsigned call_flags(const struct rewriter *rewriter) {
  enum rewrite_mode mode = rewriter->mode;
  bool required = is_users(mode) || mode == REWRITE_REQUIRED_BLOCKS || mode == REWRITE_EXPLAIN;
  return (required ? CALL_REQUIRED : 0) | (mode == REWRITE_COLUMNS ? CALL_HANDS_OVER : 0);
}

static struct hash hash_choice(struct rewriter *rewriter) {
  const struct resolution *resolution = rewriter->translation->resolution;
  char *marks = arena_array(&rewriter->arena, resolution->core_count + 1, 1);
  for (int i = 0; i < resolution->core_count; i++)
    marks[i] = (char)(resolution->cores[i]->compiled + 2 * resolution->cores[i]->repeats);
  marks[resolution->core_count] = (char)(2 * call_flags(rewriter) + resolution->select->derived);
  return hash_bytes(marks, resolution->core_count + 1);
}

static bool same_text(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_face(sqlite3_stmt *a, sqlite3_stmt *b) {
  bool same = sqlite3_column_count(a) == sqlite3_column_count(b) &&
              sqlite3_bind_parameter_count(a) == sqlite3_bind_parameter_count(b);
  for (int i = 0; same && i < sqlite3_column_count(a); i++)
    same = same_text(sqlite3_column_name(a, i), sqlite3_column_name(b, i)) &&
           same_text(sqlite3_column_decltype(a, i), sqlite3_column_decltype(b, i));
  return same;
}

/* The text is kept only if SQLite accepts it, and shows the same columns and parameters for it. */
static void write_statement(struct rewriter *rewriter) {
  struct arena *arena = &rewriter->arena;
  struct translation *translation = rewriter->translation;
  const struct resolution *resolution = translation->resolution;
  for (int i = 0; i < resolution->core_count; i++) {
    struct core *core = resolution->cores[i];
    core->call =
        core->compiled ? block_table_call(translation, arena, core, call_flags(rewriter)) : NULL;
  }
  resolution->select->call = resolution->select->derived
                                 ? block_table_call(translation, arena, NULL, call_flags(rewriter))
                                 : NULL;
  const struct ast *root = resolution->syntax->root;
  const char *sql = arena_printf(arena, "%.*s%s%s", (int)(root->start - translation->sql),
                                 translation->sql, render_statement(arena, resolution), root->end);
  if (!rewriter->original)
    rewriter->original = prepare_in_arena(rewriter->connection, arena, translation->sql);
  if (!same_face(prepare_in_arena(rewriter->connection, arena, sql), rewriter->original))
    arena_fail(arena, SIEVE_DECLINED, "a column's name or declared type would change: use AS");
  sqlite3_free(translation->rewritten);
  if (!(translation->rewritten = sqlite3_mprintf("%s", sql)))
    arena_check(arena, error_no_memory(arena->error));
}

static void write_choice(void *context) {
  struct rewriter *rewriter = context;
  struct translation *translation = rewriter->translation;
  const struct resolution *resolution = translation->resolution;
  struct arena *arena = &rewriter->arena;
  if (resolution->reads_view) /* else each run checks, and can fall back by itself */
    arena_check(arena, authorizer_check(rewriter->connection, resolution, arena->error));
  struct hash choice = hash_choice(rewriter);
  if (!translation->rewritten || !hash_equal(choice, translation->choice))
    write_statement(rewriter);
  translation->choice = choice;
  rewriter->result->sql = translation->rewritten;
}

/* Blocks may still serve where a derivation's text would not. */
static void choose_and_write(void *context) {
  struct rewriter *rewriter = context;
  struct translation *translation = rewriter->translation;
  const struct resolution *resolution = translation->resolution;
  struct arena *arena = &rewriter->arena;
  if (!resolution)
    arena_fail(arena, SIEVE_DECLINED, "%s", translation->reason);
  forget_choice(resolution);
  translation->visit++;
  if (!resolution->reads_served)
    return;
  resolution->select->derived = try_statement(rewriter);
  if (resolution->select->derived) {
    int status = arena_run(arena, write_choice, rewriter, arena->error);
    if (status != SIEVE_DECLINED && status != SQLITE_ERROR) {
      arena_check(arena, status);
      return;
    }
    resolution->select->derived = false;
  }
  if (choose_in_select(rewriter, resolution->select, false))
    write_choice(rewriter);
}

static bool may_compile(struct connection *connection, const char *sql, enum rewrite_mode mode) {
  return sql && may_hold_select(sql) && connection->nesting < REWRITTEN_NESTING_LIMIT &&
         (connection->offload != OFFLOAD_NEVER || mode == REWRITE_EXPLAIN);
}

/* Says what was left to SQLite. A query that has no block has no other profile. */
static int account(struct connection *connection, enum rewrite_mode mode,
                   const struct rewriting *result, struct error *error) {
  const struct report *declined = &result->declined;
  if (mode == REWRITE_EXPLAIN || declined->count == 0)
    return SQLITE_OK;
  if ((is_users(mode) || mode == REWRITE_REQUIRED_BLOCKS) && !result->sql &&
      connection->offload == OFFLOAD_ALWAYS) {
    error_set(error, SIEVE_DECLINED, "%s", declined->steps[0].detail);
    return refuse_fallback(error);
  }
  counter_add(COUNTER_FALLBACKS, declined->count);
  if (is_users(mode) && connection->running_blocks == 0)
    report_clear(&connection->profile);
  for (int i = 0; i < declined->count; i++)
    if (!report_add(&connection->profile, "select", "sqlite", "%s", declined->steps[i].detail))
      return error_no_memory(error);
  return SQLITE_OK;
}

/* SQLite has accepted the statement, so whatever stops Sieve is a reason to leave it alone. */
static bool is_reason(int status) {
  int code = status & 0xff;
  return status == SIEVE_DECLINED || code == SQLITE_ERROR || code == SQLITE_AUTH ||
         code == SQLITE_TOOBIG || code == SQLITE_BUSY || code == SQLITE_LOCKED;
}

static int rewrite_text(struct rewriter *rewriter, const char *sql, struct error *error) {
  struct rewriting *result = rewriter->result;
  int status = result->translation ? SQLITE_OK
                                   : translation_cache_get(rewriter->connection, sql, true,
                                                           &result->translation, error);
  if (status == SQLITE_OK) {
    rewriter->translation = result->translation;
    status = arena_run(&rewriter->arena, choose_and_write, rewriter, error);
    arena_clear(&rewriter->arena);
  }
  if (status == SQLITE_OK || !is_reason(status))
    return status;
  const struct resolution *resolution =
      result->translation ? result->translation->resolution : NULL;
  if (resolution)
    forget_choice(resolution);
  report_clear(&result->declined);
  if (!resolution && !mentions_served_table(rewriter->connection, sql))
    return SQLITE_OK;
  return report_add(&result->declined, "select", "sqlite", "%s", error->message)
             ? SQLITE_OK
             : error_no_memory(error);
}

int rewrite(struct connection *connection, sqlite3_stmt *original, enum rewrite_mode mode,
            struct rewriting *result, struct error *error) {
  *result = (struct rewriting){0};
  const char *sql = sqlite3_sql(original);
  if (!may_compile(connection, sql, mode))
    return SQLITE_OK;
  bool writing = sqlite3_txn_state(connection->db, NULL) == SQLITE_TXN_WRITE;
  if (writing ? !catalog_may_serve(connection, NULL) : !mentions_served_table(connection, sql))
    return SQLITE_OK;
  struct rewriter rewriter = {
      .connection = connection, .original = original, .mode = mode, .result = result};
  int status = rewrite_text(&rewriter, sql, error);
  return status == SQLITE_OK ? account(connection, mode, result, error) : status;
}

bool rewrite_again(struct connection *connection, const char *sql, enum rewrite_mode mode,
                   struct rewriting *result) {
  *result = (struct rewriting){0};
  if (!may_compile(connection, sql, mode) ||
      !(result->translation = translation_cache_find(connection, sql)))
    return false;
  struct rewriter rewriter = {.connection = connection, .mode = mode, .result = result};
  struct error ignored;
  if (!result->translation->resolution->syntax->target &&
      rewrite_text(&rewriter, sql, &ignored) == SQLITE_OK && result->sql &&
      account(connection, mode, result, &ignored) == SQLITE_OK)
    return true;
  rewriting_clear(result);
  return false;
}

static bool prepare_again(struct connection *connection, const char *sql, enum rewrite_mode mode,
                          sqlite3_stmt **statement) {
  struct rewriting rewriting;
  *statement = NULL;
  if (rewrite_again(connection, sql, mode, &rewriting))
    sqlite3_prepare_v2(connection->db, rewriting.sql, -1, statement, NULL);
  rewriting_clear(&rewriting);
  return *statement != NULL;
}

void rewriting_clear(struct rewriting *rewriting) {
  translation_release(rewriting->translation);
  report_clear(&rewriting->declined);
  *rewriting = (struct rewriting){0};
}

int rewrite_in_place(struct connection *connection, sqlite3_stmt **statement,
                     enum rewrite_mode mode, unsigned flags, struct error *error) {
  struct rewriting rewriting;
  int status = rewrite(connection, *statement, mode, &rewriting, error);
  if (status != SQLITE_OK || rewriting.sql) {
    sqlite3_finalize(*statement);
    *statement = NULL;
  }
  if (status == SQLITE_OK && rewriting.sql) {
    status = sqlite3_prepare_v3(connection->db, rewriting.sql, -1, flags, statement, NULL);
    if (status != SQLITE_OK)
      connection_error(connection, status, error);
  }
  rewriting_clear(&rewriting);
  return status;
}

int rewrite_and_prepare(struct connection *connection, const char *sql, enum rewrite_mode mode,
                        plain_preparer *prepare, sqlite3_stmt **statement, struct error *error) {
  unsigned state = transaction_state(connection);
  int status = SQLITE_OK;
  if (!prepare_again(connection, sql, mode, statement) &&
      (status = prepare(connection, sql, statement, error)) == SQLITE_OK)
    status = rewrite_in_place(connection, statement, mode, 0, error);
  if ((status = transaction_confirm(connection, state, status, error)) != SQLITE_OK) {
    sqlite3_finalize(*statement);
    *statement = NULL;
  }
  return status;
}
