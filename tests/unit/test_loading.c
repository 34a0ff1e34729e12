/* Loading Sieve leaves the rest of a connection alone. */
#include "support.h"

START_TEST(ordinary_statements_are_unchanged) {
  sqlite3 *db = open_database("ordinary.db");
  run_sql(db, "CREATE TABLE t(a, b); INSERT INTO t VALUES (1, NULL), (2.5, 'x')");
  expect_rows(db, "SELECT * FROM t", "1|NULL\n2.5|x");
  expect_rows(db, "SELECT name FROM sqlite_schema UNION ALL SELECT name FROM temp.sqlite_schema",
              "t");
  expect_error(db, "SELECT c FROM t", "no such column: c");
  close_database(db);
}
END_TEST

TEST_SUITE(loading) {
  tcase_add_test(tests, ordinary_statements_are_unchanged);
}
