/* sieve_query, sieve_view, sieve_explain and sieve_prepare: what they accept, and what a statement
 * does when the schema or the authorizer changes under it. */
#include "support.h"

#include "sieve.h"

#include <stdbool.h>
#include <string.h>

static sqlite3 *open_sales(const char *path) {
  sqlite3 *db = open_database(path);
  run_sql(db, "CREATE VIRTUAL TABLE sales USING sieve(city TEXT COLLATE NOCASE, amount INTEGER);"
              "INSERT INTO sales VALUES ('Oslo', 1), ('Rome', 2), ('Oslo', 4);"
              "CREATE VIEW large AS SELECT amount FROM sales WHERE amount > 1;"
              "SELECT sieve_config('offload', 'always')");
  return db;
}

static void set_offload(sqlite3 *db, const char *offload) {
  char sql[64];
  run_sql(db, sqlite3_snprintf(sizeof sql, sql, "SELECT sieve_config('offload', %Q)", offload));
}

static int64_t counter(sqlite3 *db, const char *name) {
  char sql[80];
  return query_integer(
      db, sqlite3_snprintf(sizeof sql, sql, "SELECT value FROM sieve_stats WHERE name = %Q", name));
}

static sqlite3_stmt *compile(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement;
  ck_assert_msg(sieve_prepare(db, sql, -1, 0, &statement, NULL) == SQLITE_OK, "%s",
                sqlite3_errmsg(db));
  ck_assert_ptr_nonnull(strstr(sqlite3_sql(statement), "sieve_block"));
  return statement;
}

/* The first value, "NULL", or the error. */
static const char *outcome(sqlite3_stmt *statement) {
  static char text[256];
  const char *value = sqlite3_step(statement) == SQLITE_ROW
                          ? (const char *)sqlite3_column_text(statement, 0)
                          : sqlite3_errmsg(sqlite3_db_handle(statement));
  sqlite3_snprintf(sizeof text, text, "%s", value ? value : "NULL");
  sqlite3_reset(statement);
  return text;
}

#define expect_outcome(statement, part)                                                            \
  do {                                                                                             \
    const char *text_ = outcome(statement);                                                        \
    ck_assert_msg(strstr(text_, part), "got \"%s\"", text_);                                       \
  } while (0)

START_TEST(query_and_view_run_on_the_device) {
  sqlite3 *db = open_sales(":memory:");
  int64_t blocks = counter(db, "device_blocks");
  run_sql(db, "CREATE VIRTUAL TABLE temp.top USING sieve_view(SELECT city, sum(amount) AS total, "
              "city FROM sales WHERE amount >= :least GROUP BY city ORDER BY total DESC, 1)");
  expect_rows(db, "SELECT * FROM top(1)", "Oslo|5|Oslo\nRome|2|Rome");
  expect_rows(db, "SELECT total, \"city:1\" FROM top WHERE \":least\" = 2 AND city = 'OSLO'",
              "4|Oslo");
  expect_rows(db,
              "SELECT c0, c1, c2 FROM sieve_query('SELECT city, sum(amount) FROM sales "
              "WHERE amount >= ? GROUP BY city', 2)",
              "Oslo|4|NULL\nRome|2|NULL");
  ck_assert_int_eq(counter(db, "device_blocks") - blocks, 3);
  expect_rows(db, "SELECT count(*) > 0 FROM sieve_profile WHERE place IN ('cpu', 'gpu')", "1");
  close_database(db);
}
END_TEST

START_TEST(only_one_read_only_select_is_taken) {
  sqlite3 *db = open_sales(":memory:");
  static const char *const refused[] = {"DELETE FROM sales", "SELECT 1; SELECT 2",
                                        "WITH a AS (SELECT 1) DELETE FROM sales",
                                        "PRAGMA query_only = 1", ""};
  for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
    char sql[128];
    expect_error(db, sqlite3_snprintf(sizeof sql, sql, "SELECT * FROM sieve_query(%Q)", refused[i]),
                 "one read-only SELECT");
  }
  expect_rows(db, "SELECT sieve_rewrite('PRAGMA query_only = 1'), sieve_rewrite(NULL)",
              "PRAGMA query_only = 1|NULL");
  expect_rows(db, "PRAGMA query_only", "0");
  expect_error(db, "SELECT * FROM sieve_query", "takes the text of a SELECT");
  expect_error(db, "SELECT * FROM sieve_query('SELECT nope FROM sales')", "no such column: nope");
  expect_error(db, "SELECT sieve_rewrite('SELECT nope FROM sales')", "no such column: nope");
  expect_error(db, "CREATE VIRTUAL TABLE temp.v USING sieve_view(DELETE FROM sales)", "read-only");
  expect_error(db, "CREATE VIRTUAL TABLE v USING sieve_view(SELECT 1)", "temp.v");
  run_sql(db, "CREATE VIEW stored AS SELECT c0 FROM sieve_query('SELECT 1')");
  expect_error(db, "SELECT * FROM stored", "unsafe use of virtual table");
  close_database(db);
}
END_TEST

START_TEST(recursion_and_arguments_are_limited) {
  sqlite3 *db = open_database(":memory:");
  expect_error(db,
               "SELECT c0 FROM sieve_query('SELECT c0 FROM sieve_query(?1, ?1)', "
               "'SELECT c0 FROM sieve_query(?1, ?1)')",
               "more than 32 deep");
  expect_rows(db,
              "SELECT c0, c1 FROM sieve_query('SELECT ?15, ?17', "
              "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, NULL, 16, 17)",
              "NULL|17");
  expect_error(db,
               "SELECT c0 FROM sieve_query('SELECT ?17', "
               "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, NULL)",
               "argument 18 of sieve_query is NULL");
  close_database(db);
}
END_TEST

START_TEST(a_view_that_has_gone_bad_can_be_dropped) {
  sqlite3 *db = open_database(":memory:");
  run_sql(db, "CREATE VIEW t AS SELECT 1 AS a;"
              "CREATE VIRTUAL TABLE temp.v USING sieve_view('SELECT * FROM t')");
  expect_rows(db, "SELECT a FROM v", "1");
  run_sql(db, "DROP VIEW t; CREATE VIEW t AS SELECT 2 AS b");
  expect_error(db, "SELECT * FROM v", "the columns of v have changed");
  run_sql(db, "DROP VIEW t; BEGIN; CREATE TEMP TABLE x(a); ROLLBACK");
  expect_error(db, "SELECT * FROM v", "no such table: t");
  run_sql(db, "DROP TABLE v");
  close_database(db);
}
END_TEST

START_TEST(inner_loops_do_not_run_a_block_again) {
  sqlite3 *db = open_sales(":memory:");
  run_sql(db, "CREATE TABLE n(i); INSERT INTO n VALUES (1), (2), (3), (4), (5), (6)");
  static const char *const statements[] = {
      "SELECT sum(total) FROM n CROSS JOIN (SELECT sum(amount) total FROM sales) "
      "GROUP BY random() * 0",
      "SELECT sum((SELECT total + 0 * i FROM (SELECT sum(amount) total FROM sales))) FROM n "
      "GROUP BY random() * 0",
      "SELECT 7 * count(*) FROM n WHERE EXISTS (SELECT sum(amount) FROM sales)",
  };
  for (size_t i = 0; i < sizeof statements / sizeof *statements; i++) {
    sqlite3_stmt *statement = compile(db, statements[i]);
    int64_t blocks = counter(db, "device_blocks");
    expect_outcome(statement, "42");
    ck_assert_int_eq(counter(db, "device_blocks") - blocks, 1);
    sqlite3_finalize(statement);
  }
  int64_t blocks = counter(db, "device_blocks");
  expect_rows(db, "SELECT sum(c0) FROM n CROSS JOIN sieve_query('SELECT sum(amount) FROM sales')",
              "42");
  ck_assert_int_le(counter(db, "device_blocks") - blocks, 2);
  close_database(db);
}
END_TEST

START_TEST(prepare_keeps_the_statements_face) {
  sqlite3 *db = open_sales(":memory:");
  const char *sql =
      "SELECT CITY, sum(amount * :k) , :z FROM sales WHERE amount > ? GROUP BY 1; next";
  const char *tail;
  sqlite3_stmt *statement;
  ck_assert_int_eq(sieve_prepare(db, sql, -1, 0, &statement, &tail), SQLITE_OK);
  ck_assert_str_eq(tail, " next");
  ck_assert_str_eq(sqlite3_column_name(statement, 0), "city");
  ck_assert_str_eq(sqlite3_column_name(statement, 1), "sum(amount * :k)");
  ck_assert_str_eq(sqlite3_column_decltype(statement, 0), "TEXT");
  ck_assert_ptr_null(sqlite3_column_decltype(statement, 1));
  ck_assert_int_eq(sqlite3_bind_parameter_count(statement), 3);
  ck_assert_int_eq(sqlite3_bind_parameter_index(statement, ":z"), 2);
  sqlite3_finalize(statement);

  statement = compile(db, "SELECT sum(amount) FROM sales WHERE amount > ? AND city <> ?");
  ck_assert_ptr_null(sqlite3_bind_parameter_name(statement, 2));
  sqlite3_finalize(statement);

  ck_assert_int_eq(sieve_prepare(db, "SELECT x FROM sales", -1, 0, &statement, NULL), SQLITE_ERROR);
  ck_assert_str_eq(sqlite3_errmsg(db), "no such column: x");
  ck_assert_int_eq(sieve_prepare(db, "SELECT 1 FROM sales a LEFT JOIN (sales, sales b)", -1, 0,
                                 &statement, NULL),
                   SQLITE_ERROR);
  ck_assert_ptr_null(statement);
  ck_assert_ptr_nonnull(strstr(sqlite3_errmsg(db), "offload=always: sales: the right side"));
  ck_assert_int_eq(sieve_prepare(db, " -- nothing", -1, 0, &statement, NULL), SQLITE_OK);
  ck_assert_ptr_null(statement);
  close_database(db);
}
END_TEST

START_TEST(held_statements_follow_the_schema) {
  sqlite3 *db = open_sales("held.db"), *other = open_database("held.db");
  sqlite3_stmt *direct = compile(db, "SELECT sum(amount) FROM sales");
  sqlite3_stmt *viewed = compile(db, "SELECT sum(amount) FROM large");
  expect_outcome(viewed, "6");
  run_sql(other, "CREATE TABLE unrelated(a); INSERT INTO sales VALUES ('Oslo', 8)");
  expect_outcome(viewed, "14");
  run_sql(other, "DROP VIEW large; CREATE VIEW large AS SELECT amount FROM sales WHERE amount > 4");
  expect_outcome(viewed, "prepare the original again");
  expect_rows(db, "SELECT c0 FROM sieve_query('SELECT sum(amount) FROM large')", "8");
  expect_outcome(direct, "15");

  set_offload(db, "auto");
  run_sql(db, "BEGIN; CREATE TEMP TABLE sales AS SELECT 100 AS amount");
  expect_outcome(direct, "prepare the original again");
  run_sql(db, "ROLLBACK");
  expect_outcome(direct, "15");
  run_sql(db, "DROP TABLE sales");
  expect_outcome(direct, "no such table: sales");
  run_sql(other, "CREATE TABLE sales AS SELECT 3 AS amount");
  expect_outcome(direct, "3");
  sqlite3_finalize(direct);
  sqlite3_finalize(viewed);
  close_database(other);
  close_database(db);
}
END_TEST

START_TEST(views_compile_without_trusted_schema) {
  sqlite3 *db = open_sales(":memory:");
  run_sql(db,
          "PRAGMA trusted_schema = OFF; BEGIN; CREATE VIEW total AS SELECT sum(amount) FROM large");
  expect_rows(db, "SELECT c0 FROM sieve_query('SELECT * FROM total')", "6");
  ck_assert_int_eq(counter(db, "device_blocks"), 1);
  close_database(db);
}
END_TEST

static void give_seven(sqlite3_context *context) {
  sqlite3_result_int(context, -7);
}

static void do_nothing(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)context, (void)count, (void)arguments;
}

START_TEST(a_replaced_built_in_is_the_applications) {
  sqlite3 *db = open_sales(":memory:");
  sqlite3_stmt *statement = compile(db, "SELECT sum(amount) FROM sales");
  expect_outcome(statement, "7");
  set_offload(db, "auto");
  sqlite3_create_function(db, "sum", 1, SQLITE_UTF8, NULL, NULL, do_nothing, give_seven);
  ck_assert(strstr(outcome(statement), "-7") || strstr(outcome(statement), "prepare the original"));
  expect_rows(db, "SELECT c0 FROM sieve_query('SELECT sum(amount) FROM sales')", "-7");
  sqlite3_finalize(statement);
  close_database(db);
}
END_TEST

static struct rule {
  int verdict;
  const char *table, *name, *view; /* a function has no table */
} rule;

static int authorize(void *unused, int action, const char *table, const char *name,
                     const char *database, const char *view) {
  (void)unused, (void)database;
  bool applies = (action == SQLITE_READ || action == SQLITE_FUNCTION) &&
                 !sqlite3_stricmp(table, rule.table) && !sqlite3_stricmp(name, rule.name) &&
                 (!rule.view || !sqlite3_stricmp(view, rule.view));
  return applies ? rule.verdict : SQLITE_OK;
}

/* When one authorizer serves many users its rule changes without SQLite's knowledge. New statements
 * see that at once, and held ones when it is installed again. */
START_TEST(the_authorizer_holds_for_cached_plans) {
  sqlite3 *db = open_sales(":memory:");
  const char *direct = "SELECT c0 FROM sieve_query('SELECT sum(amount) FROM sales')";
  const char *viewed = "SELECT c0 FROM sieve_query('SELECT sum(amount) FROM large')";
  sqlite3_stmt *held = compile(db, "SELECT sum(amount) FROM sales");
  sqlite3_stmt *held_view = compile(db, "SELECT sum(amount) FROM large");
  expect_outcome(held, "7");
  rule = (struct rule){SQLITE_DENY, "sales", "amount", NULL};
  sqlite3_set_authorizer(db, authorize, NULL);
  expect_outcome(held, "access to sales.amount is prohibited");
  expect_error(db, direct, "access to sales.amount is prohibited");
  rule.name = "city";
  expect_outcome(held, "7");
  expect_outcome(held_view, "6");
  expect_rows(db, direct, "7");
  rule.name = "amount";
  expect_error(db, direct, "access to sales.amount is prohibited");

  static const struct rule ignored[] = {{SQLITE_IGNORE, "sales", "amount", NULL},
                                        {SQLITE_IGNORE, NULL, "sum", NULL},
                                        {SQLITE_IGNORE, "large", "amount", NULL},
                                        {SQLITE_IGNORE, "sales", "amount", "large"}};
  for (int i = 0; i < 4; i++) {
    rule.verdict = SQLITE_OK;
    set_offload(db, "always");
    expect_rows(db, direct, "7");
    expect_rows(db, viewed, "6");
    rule = ignored[i];
    expect_error(db, i < 2 ? direct : viewed, "offload=always: the authorizer");
    sqlite3_set_authorizer(db, authorize, NULL);
    expect_outcome(held, i < 2 ? "offload=always: the authorizer" : "7");
    expect_error(db, viewed, "offload=always: the authorizer");
    set_offload(db, "auto");
    expect_outcome(held, i < 2 ? "NULL" : "7");
    expect_outcome(held_view, "prepare the original again");
    expect_same_rows(db, viewed, "SELECT sum(amount) FROM large");
  }
  sqlite3_finalize(held);
  sqlite3_finalize(held_view);
  close_database(db);
}
END_TEST

static char *repeat(const char *before, const char *piece, int count, const char *after) {
  sqlite3_str *sql = sqlite3_str_new(NULL);
  sqlite3_str_appendall(sql, before);
  for (int i = 1; i <= count; i++)
    sqlite3_str_appendf(sql, piece, i, i - 1, i - 1);
  sqlite3_str_appendall(sql, after);
  char *query = sqlite3_mprintf("SELECT c0 FROM sieve_query(%Q)", sqlite3_str_value(sql));
  sqlite3_free(sqlite3_str_finish(sql));
  return query;
}

START_TEST(statements_beyond_the_limits_are_sqlites) {
  sqlite3 *db = open_sales(":memory:");
  struct {
    char *sql;
    const char *reason;
  } cases[] = {
      {repeat("SELECT sum(amount) FROM sales WHERE 0", " OR amount = %d", 900, ""), "levels deep"},
      {repeat("SELECT sum(amount) FROM sales WHERE amount IN (0", ",%d", 110000, ")"), "terms"},
      {repeat("SELECT sum(amount) FROM sales --", " %100d", 11000, ""), "longer than"},
      {repeat("WITH v0 AS (SELECT amount FROM sales)", ", v%d AS (SELECT * FROM v%d)", 200,
              " SELECT sum(amount) FROM v200"),
       "levels deep"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    set_offload(db, "always");
    expect_error(db, cases[i].sql, cases[i].reason);
    set_offload(db, "auto");
    expect_rows(db, cases[i].sql, "7");
    sqlite3_free(cases[i].sql);
  }
  close_database(db);
}
END_TEST

START_TEST(explain_says_where_and_why) {
  sqlite3 *db = open_sales(":memory:");
  expect_rows(
      db,
      "SELECT block, max(place <> 'sqlite'), max(operation = 'tail') FROM sieve_explain("
      "'SELECT sum(amount) FROM sales UNION SELECT 1 FROM sales a LEFT JOIN (sales, sales b)') "
      "GROUP BY block",
      "1|1|1\n2|0|0");
  expect_rows(
      db,
      "SELECT place, detail FROM sieve_explain('SELECT 1 FROM sales a LEFT JOIN (sales, sales b)')",
      "sqlite|sales: the right side of an outer join is in parentheses");
  expect_rows(db, "SELECT step, block, place FROM sieve_explain('SELECT 1')", "1|NULL|sqlite");
  expect_error(db, "SELECT * FROM sieve_explain('DROP TABLE sales')", "takes the text of a SELECT");
  ck_assert_int_eq(counter(db, "device_blocks") + counter(db, "fallbacks"), 0);
  close_database(db);
}
END_TEST

START_TEST(small_queries_never_open_the_device) {
  sqlite3 *db = open_sales(":memory:");
  set_offload(db, "auto");
  run_sql(db, "WITH n(i) AS (SELECT 4 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
              "INSERT INTO sales SELECT 'Bern', 1 FROM n");
  expect_rows(db, "SELECT c0 FROM sieve_query('SELECT city FROM sales WHERE rowid = 2')", "Rome");
  expect_rows(db, "SELECT c0 FROM sieve_query('SELECT sum(amount) FROM sales GROUP BY city')",
              "997\n5\n2");
  expect_rows(db, "SELECT DISTINCT place FROM sieve_profile", "sqlite");
  ck_assert_int_eq(counter(db, "device_opens"), 0);
  ck_assert_int_eq(counter(db, "fallbacks"), 2);
  close_database(db);
}
END_TEST

static int interrupt_select(void *db, int action, const char *first, const char *second,
                            const char *schema, const char *view) {
  (void)first, (void)second, (void)schema, (void)view;
  if (action == SQLITE_SELECT)
    sqlite3_interrupt(db);
  return SQLITE_OK;
}

/* A statement that is under way keeps the interrupt in force while SQLite connects the table. */
START_TEST(an_interrupt_while_a_table_connects_keeps_its_code) {
  close_database(open_sales("sales.db"));
  sqlite3 *db = open_database("sales.db");
  sqlite3_stmt *under_way, *statement;
  ck_assert_int_eq(sqlite3_prepare_v2(db, "SELECT * FROM sqlite_schema", -1, &under_way, NULL),
                   SQLITE_OK);
  ck_assert_int_eq(sqlite3_step(under_way), SQLITE_ROW);
  sqlite3_set_authorizer(db, interrupt_select, db);
  ck_assert_int_eq(sieve_prepare(db, "SELECT sum(amount) FROM sales", -1, 0, &statement, NULL),
                   SQLITE_INTERRUPT);
  ck_assert_int_eq(sqlite3_errcode(db), SQLITE_INTERRUPT);
  sqlite3_set_authorizer(db, NULL, NULL);
  sqlite3_finalize(under_way);
  set_offload(db, "always");
  statement = compile(db, "SELECT sum(amount) FROM sales");
  ck_assert_str_eq(outcome(statement), "7");
  sqlite3_finalize(statement);
  close_database(db);
}
END_TEST

TEST_SUITE(statements) {
  tcase_add_test(tests, query_and_view_run_on_the_device);
  tcase_add_test(tests, only_one_read_only_select_is_taken);
  tcase_add_test(tests, recursion_and_arguments_are_limited);
  tcase_add_test(tests, a_view_that_has_gone_bad_can_be_dropped);
  tcase_add_test(tests, inner_loops_do_not_run_a_block_again);
  tcase_add_test(tests, prepare_keeps_the_statements_face);
  tcase_add_test(tests, held_statements_follow_the_schema);
  tcase_add_test(tests, views_compile_without_trusted_schema);
  tcase_add_test(tests, a_replaced_built_in_is_the_applications);
  tcase_add_test(tests, the_authorizer_holds_for_cached_plans);
  tcase_add_test(tests, statements_beyond_the_limits_are_sqlites);
  tcase_add_test(tests, explain_says_where_and_why);
  tcase_add_test(tests, small_queries_never_open_the_device);
  tcase_add_test(tests, an_interrupt_while_a_table_connects_keeps_its_code);
}
