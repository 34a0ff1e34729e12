/* Queries after sqlite3_deserialize(). All images have one schema cookie and one data version. */
#include "base/counters.h"
#include "sieve.h"
#include "support.h"

#include <stdbool.h>
#include <string.h>

#define ROWS                                                                                       \
  "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000) "               \
  "INSERT INTO t(a, s) SELECT %d + i %% 2, char(97 + i %% 3) FROM n;"
#define QUERY "SELECT sum(a) FROM t WHERE s LIKE 'a'" /* SQLite evaluates it over typed rows */

enum {
  IMAGES = 5
};

static const char *const layouts[] = {"CREATE TABLE t(a INT, s TEXT);" ROWS
                                      "CREATE VIRTUAL TABLE t_cols USING sieve_index(t)",
                                      "CREATE VIRTUAL TABLE t USING sieve(a INT, s TEXT);" ROWS};

/* Memory of many sizes is kept, so that a new schema does not land where the old one was. */
static void *kept[1024];
static size_t kept_count;

static void replace(sqlite3 *db, const char *schema, const char *format, int number) {
  sqlite3 *maker = open_database(":memory:");
  char *sql = sqlite3_mprintf(format, number);
  run_sql(maker, sql);
  sqlite3_free(sql);
  run_sql(maker, "PRAGMA schema_version = 9");
  sqlite3_int64 size;
  unsigned char *image = sqlite3_serialize(maker, "main", &size, 0);
  close_database(maker);
  ck_assert_int_eq(
      sqlite3_deserialize(db, schema, image, size, size,
                          SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE),
      SQLITE_OK);
  for (int bytes = 16; bytes <= 512; bytes += 16)
    kept[kept_count++] = sqlite3_malloc(bytes);
}

static sqlite3 *open_with(bool always) {
  sqlite3 *db = open_database(":memory:");
  run_sql(db, "SELECT sieve_config('cache_folder', '')");
  if (always)
    run_sql(db, "SELECT sieve_config('offload', 'always')");
  return db;
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement;
  ck_assert_msg(sieve_prepare(db, sql, -1, 0, &statement, NULL) == SQLITE_OK, "%s",
                sqlite3_errmsg(db));
  return statement;
}

static int64_t run(sqlite3_stmt *statement) {
  ck_assert_msg(sqlite3_step(statement) == SQLITE_ROW, "%s",
                sqlite3_errmsg(sqlite3_db_handle(statement)));
  int64_t answer = sqlite3_column_int64(statement, 0);
  sqlite3_reset(statement);
  return answer;
}

static int64_t ask(sqlite3 *db, const char *sql) {
  sqlite3_stmt *statement = prepare(db, sql);
  int64_t answer = run(statement);
  sqlite3_finalize(statement);
  return answer;
}

static int64_t total(int number) {
  return 4000 * number + 2000;
}

START_TEST(each_image_gives_its_own_rows) {
  bool always = _i & 1, attached = _i & 4;
  sqlite3 *db = open_with(always);
  if (attached)
    run_sql(db, "ATTACH ':memory:' AS other");
  for (int number = 1; number <= IMAGES; number++) {
    replace(db, attached ? "other" : "main", layouts[_i >> 1 & 1], number);
    ck_assert_int_eq(ask(db, QUERY), total(number));
  }
  if (always)
    ck_assert_int_eq(counter_value(COUNTER_DEVICE_BLOCKS), IMAGES);
  close_database(db);
}
END_TEST

START_TEST(a_held_statement_reads_each_image) {
  sqlite3 *db = open_with(_i & 1);
  replace(db, "main", layouts[_i >> 1], 1);
  sqlite3_stmt *held = prepare(db, QUERY);
  for (int number = 2; number <= IMAGES; number++) {
    ck_assert_int_eq(run(held), total(number - 1));
    replace(db, "main", layouts[_i >> 1], number);
    if (number % 2)
      run_sql(db, "CREATE TABLE other(x)"); /* so that SQLite prepares it again */
  }
  sqlite3_finalize(held);
  close_database(db);
}
END_TEST

START_TEST(tables_beside_a_replaced_main_still_answer) {
  sqlite3 *db = open_with(_i);
  run_sql(db, "ATTACH ':memory:' AS other");
  replace(db, "other", layouts[0], 1);
  sqlite3_stmt *held = prepare(db, QUERY);
  for (int number = 1; number <= IMAGES; number++) {
    replace(db, "main", "CREATE TABLE unrelated%d(x)", number);
    ck_assert_int_eq(ask(db, QUERY), total(1));
    ck_assert_int_eq(run(held), total(1));
  }
  sqlite3_finalize(held);
  close_database(db);
}
END_TEST

START_TEST(an_image_with_another_schema_is_translated_anew) {
  static const char *const views[] = {
      "CREATE VIRTUAL TABLE t USING sieve(a INT, s TEXT);" ROWS "CREATE VIEW v AS SELECT a FROM t",
      "CREATE VIRTUAL TABLE t USING sieve(s TEXT, a INT);" ROWS
      "CREATE VIEW v AS SELECT -a AS a FROM t",
      "CREATE TABLE t(s TEXT, a INT);" ROWS "CREATE VIEW v AS SELECT 2 * a AS a FROM t"};
  sqlite3 *db = open_with(_i & 1);
  run_sql(db, "ATTACH ':memory:' AS other");
  for (int i = 0; i < 4; i++) {
    replace(db, _i & 2 ? "other" : "main", views[(i + 2) % 3], 1);
    int64_t blocks = counter_value(COUNTER_DEVICE_BLOCKS);
    ck_assert_int_eq(ask(db, "SELECT sum(a) FROM v"), query_integer(db, "SELECT sum(a) FROM v"));
    if (_i & 1)
      ck_assert_int_eq(counter_value(COUNTER_DEVICE_BLOCKS) - blocks, i % 3 > 0);
  }
  close_database(db);
}
END_TEST

START_TEST(functions_and_options_work_on_each_image) {
  sqlite3 *db = open_with(false);
  for (int number = 1; number <= IMAGES; number++) {
    replace(db, "main", layouts[0], number);
    ck_assert_int_eq(ask(db, "SELECT c0 FROM sieve_query('SELECT min(a) FROM t')"), number);
    ck_assert_int_eq(ask(db, "SELECT count(*) > 0 FROM sieve_explain('SELECT sum(a) FROM t')"), 1);
    ck_assert_int_eq(ask(db, "SELECT sieve_export('SELECT 1', 'one.csv', '{\"header\": false}')"),
                     1);
    run_sql(db, "CREATE TABLE u(x UNIQUE); CREATE VIRTUAL TABLE u_cols USING sieve_index(u)");
  }
  close_database(db);
}
END_TEST

START_TEST(an_index_is_made_on_each_image) {
  sqlite3 *db = open_with(false);
  for (int number = 1; number <= IMAGES; number++) {
    replace(db, "main", "CREATE TABLE t(a INT, s TEXT);" ROWS, number);
    run_sql(db, "CREATE VIRTUAL TABLE t_cols USING sieve_index(t)");
    ck_assert_int_eq(ask(db, QUERY), total(number));
    run_sql(db, "DROP TABLE t_cols");
  }
  close_database(db);
}
END_TEST

START_TEST(a_dropped_function_stays_dropped) {
  sqlite3 *db = open_with(false);
  run_sql(db, "SELECT * FROM sieve_stats");
  ck_assert_int_eq(sqlite3_create_module(db, "sieve_stats", NULL, NULL), SQLITE_OK);
  replace(db, "main", layouts[1], 1);
  ck_assert_int_eq(ask(db, QUERY), total(1));
  expect_error(db, "SELECT * FROM sieve_stats", "no such table");
  close_database(db);
}
END_TEST

TEST_SUITE(deserialize) {
  tcase_add_loop_test(tests, each_image_gives_its_own_rows, 0, 8);
  tcase_add_loop_test(tests, a_held_statement_reads_each_image, 0, 4);
  tcase_add_loop_test(tests, tables_beside_a_replaced_main_still_answer, 0, 2);
  tcase_add_loop_test(tests, an_image_with_another_schema_is_translated_anew, 0, 4);
  tcase_add_test(tests, functions_and_options_work_on_each_image);
  tcase_add_test(tests, an_index_is_made_on_each_image);
  tcase_add_test(tests, a_dropped_function_stays_dropped);
}
