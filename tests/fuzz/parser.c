/* SQL text. The parser gets every input. What SQLite accepts is also resolved, bound and written
 * again with every possible block, whatever the engine would say, and then run. */
#include "fuzz.h"

#include "api/prepare.h"
#include "front/render.h"
#include "rewrite/block_table.h"
#include "rewrite/translation_cache.h"

#include <stdlib.h>
#include <string.h>

static const char schema[] =
    "CREATE VIRTUAL TABLE t USING sieve(a INTEGER, b TEXT, c REAL, d, n TEXT COLLATE NOCASE);"
    "CREATE VIRTUAL TABLE s USING sieve(a INTEGER, e TEXT);"
    "CREATE TABLE p(a INTEGER PRIMARY KEY, f TEXT);"
    "INSERT INTO t VALUES (1, 'x', 0.5, x'00', 'N'), (2, NULL, NULL, '2', 'n'), (2, 'y', 3, 2, '');"
    "INSERT INTO s VALUES (1, 'x'), (3, NULL); INSERT INTO p VALUES (2, 'y');"
    "CREATE VIEW v AS SELECT a, c + 1 AS g FROM t WHERE b > '';"
    "CREATE VIEW w(a, h) AS SELECT a, sum(g) FROM v GROUP BY 1;"
    "SELECT sieve_config('offload', 'never')";

struct input {
  sqlite3 *db;
  const char *sql;
  struct arena arena;
};

static int steps_left;

static int is_too_long(void *unused) {
  (void)unused;
  return --steps_left < 0;
}

/* Sieve's other functions touch files and settings. */
static int authorize(void *unused, int action, const char *first, const char *second,
                     const char *database, const char *view) {
  (void)unused, (void)first, (void)database, (void)view;
  bool own = action == SQLITE_FUNCTION && sqlite3_strlike("sieve%", second, 0) == 0;
  return own && strcmp(second, "sieve_arguments") != 0 ? SQLITE_DENY : SQLITE_OK;
}

static sqlite3 *database(void) {
  static sqlite3 *db;
  if (!db) {
    fuzz_require(sqlite3_open(":memory:", &db) == SQLITE_OK);
    fuzz_require(sqlite3_exec(db, schema, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, 1 << 20);
    sqlite3_progress_handler(db, 1000, is_too_long, NULL);
    sqlite3_set_authorizer(db, authorize, NULL);
  }
  return db;
}

static void parse(void *context) {
  struct input *input = context;
  const struct ast *root = syntax_parse(&input->arena, input->sql)->root;
  fuzz_require(root->start >= input->sql && root->end <= input->sql + strlen(input->sql));
}

static void rewrite_all(void *context) {
  struct input *input = context;
  struct arena *arena = &input->arena;
  struct connection *connection = registered_connection(input->db);
  sqlite3_stmt *original = prepare_in_arena(connection, arena, input->sql);
  struct translation *translation;
  arena_check(arena, translation_cache_get(connection, sqlite3_sql(original), true, &translation,
                                           arena->error));
  arena_defer(arena, translation_release, translation);
  const struct resolution *resolution = translation->resolution;
  if (!resolution)
    return;
  for (int i = 0; i < resolution->core_count; i++) {
    struct core *core = resolution->cores[i];
    struct candidate *candidate;
    core->compiled = translation_bind(translation, core, &candidate, arena->error) == SQLITE_OK;
    core->select->has_compiled |= core->compiled;
    core->repeats = i % 2;
    core->call = core->compiled ? block_table_call(translation, arena, core, false) : NULL;
  }
  sqlite3_stmt *rewritten =
      prepare_in_arena(connection, arena, render_statement(arena, resolution));
  fuzz_require(sqlite3_bind_parameter_count(rewritten) == sqlite3_bind_parameter_count(original));
  while (sqlite3_stmt_readonly(rewritten) && step_in_arena(connection, arena, rewritten))
    continue;
}

static void run(const uint8_t *bytes, size_t length) {
  char *sql = strndup(length > 0 ? (const char *)bytes : "", length);
  fuzz_require(sql);
  steps_left = 50;
  struct input input = {.db = database(), .sql = sql};
  struct error error;
  int status = arena_run(&input.arena, parse, &input, &error);
  fuzz_require(status == SQLITE_OK || status == SIEVE_DECLINED);
  if (status == SQLITE_OK && may_hold_select(sql))
    fuzz_require(arena_run(&input.arena, rewrite_all, &input, &error) != SQLITE_MISUSE);
  arena_clear(&input.arena);
  free(sql);
}

static void seed(void) {
  static const char *const statements[] = {
      "SELECT b, sum(a * c) AS x, count(*) FROM t WHERE a BETWEEN 1 AND ?2 GROUP BY 1 HAVING x > "
      ":y "
      "ORDER BY x DESC NULLS LAST, b COLLATE NOCASE LIMIT ?, 3",
      "SELECT DISTINCT t.*, main.s.e, t.rowid FROM t NATURAL LEFT JOIN s JOIN (p, v z) ON f = "
      "\"b\"",
      "SELECT CASE a WHEN 1 THEN -c ELSE CAST(d AS DECIMAL(3, 1)) END k, max(n) FROM t GROUP BY k",
      "SELECT a FROM t WHERE b NOT LIKE 'x%' ESCAPE '!' OR d ->> '$' IS NOT TRUE AND c NOTNULL",
      "SELECT a, (SELECT e FROM s WHERE s.a = t.a) FROM t WHERE NOT EXISTS (SELECT * FROM p WHERE "
      "f = b) AND a IN (SELECT h FROM w) AND (a, c) <> (0x1, 1e-3) AND d NOT IN (x'00', $v::w(z))",
      "WITH RECURSIVE r(i) AS MATERIALIZED (VALUES (1) UNION ALL SELECT i + 1 FROM r LIMIT 3) "
      "SELECT total(g) FILTER (WHERE a IN r) FROM v, r, json_each('[1]') /* c */ -- d",
      "SELECT rank() OVER (PARTITION BY b ORDER BY sum(a)), avg(c) OVER x FROM t GROUP BY b, c "
      "WINDOW x AS (ORDER BY c ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
      "SELECT a, [b] FROM (SELECT a, a, b || 1 `b` FROM t) UNION SELECT * FROM s EXCEPT "
      "SELECT * FROM w FULL JOIN (SELECT 1 a) USING (a) ORDER BY a",
      "WITH q AS (SELECT @a) INSERT OR IGNORE INTO s(a) SELECT count(DISTINCT e) FROM s, q WHERE ? "
      "RETURNING ?",
      "CREATE TEMP TABLE IF NOT EXISTS z AS SELECT likely(a), +n, current_date FROM t;",
  };
  for (int i = 0; i < COUNT_OF(statements); i++)
    fuzz_seed(statements[i], strlen(statements[i]));
}

FUZZ_TARGET(parser, run, seed)
