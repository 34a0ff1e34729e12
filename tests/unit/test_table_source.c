/* A sieve table as the engine sees it, and bulk appends. */
#include "column/catalog.h"
#include "host/transaction.h"
#include "support.h"
#include "vtab/table.h"
#include "vtab/table_append.h"

#define NUMBERS(count)                                                                             \
  "(WITH RECURSIVE g(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM g LIMIT " #count ") "             \
  "SELECT x FROM g)"

static sqlite3 *db;
static struct connection *connection;
static struct error error;

#define expect_ok(call) ck_assert_msg((call) == SQLITE_OK, "%s", error.message)

/* Registers the module afresh, so that the test has the struct connection that tables are listed
 * in. */
static void open_with(const char *path, const char *sql) {
  db = open_database(path);
  connection = connection_create(db);
  expect_ok(table_register(connection));
  connection_release(connection);
  run_sql(db, sql);
}

static struct source *open_source(void) {
  struct source_table *table = catalog_find(connection, "main", "t", 0);
  ck_assert_ptr_nonnull(table);
  struct source *source = NULL;
  expect_ok(table->open(table, &source, &error));
  return source;
}

static int64_t integer_at(struct source *source, int64_t row, int column) {
  struct value value;
  expect_ok(source_value(source, row, column, &value, &error));
  return value.integer;
}

static const char two_segments[] =
    "CREATE VIRTUAL TABLE t USING sieve(a); INSERT INTO t SELECT x * 2 FROM " NUMBERS(70000);

START_TEST(an_unchanged_table_gives_the_same_source) {
  open_with("test.db", two_segments);
  struct source *first = open_source();
  run_sql(db, "CREATE TABLE o(a); INSERT INTO o SELECT count(*) FROM t; DELETE FROM t WHERE a = 1");
  struct source *second = open_source();
  ck_assert_ptr_eq(first, second);
  source_release(first);
  source_release(second);
  close_database(db);
}
END_TEST

START_TEST(a_small_write_leaves_other_parts_and_older_sources_alone) {
  open_with("test.db", two_segments);
  run_sql(db, "DELETE FROM t WHERE rowid = 1");
  struct source *before = open_source();
  run_sql(db, "UPDATE t SET a = -1 WHERE rowid = 3");
  struct source *after = open_source();
  ck_assert_int_eq(before->part_count, 2);
  ck_assert_int_eq(after->part_count, 3);
  for (int i = 0; i < 2; i++)
    ck_assert(hash_equal(before->parts[i].identity, after->parts[i].identity) &&
              !after->parts[i].fresh);
  ck_assert(after->parts[2].fresh && !after->parts[1].dead);
  ck_assert_uint_eq(before->parts[0].dead[0], 1);
  ck_assert_uint_eq(after->parts[0].dead[0], 5);
  ck_assert_int_eq(integer_at(after, 69999, 0), 140000);
  ck_assert_int_eq(integer_at(after, 70000, 0), -1);
  ck_assert_int_eq(integer_at(after, 70000, COLUMN_ROWID), 3);
  close_database(db);
  source_release(before);
  source_release(after);
}
END_TEST

START_TEST(a_number_reused_after_a_rollback_has_another_identity) {
  open_with("test.db", "CREATE VIRTUAL TABLE t USING sieve(a);"
                       "BEGIN; INSERT INTO t SELECT x FROM " NUMBERS(3000) "; SAVEPOINT s");
  struct source *undone = open_source();
  run_sql(db, "ROLLBACK");
  sqlite3 *other = open_database("test.db");
  run_sql(other, "INSERT INTO t SELECT -x FROM " NUMBERS(3000));
  close_database(other);
  struct source *kept = open_source();
  ck_assert(!hash_equal(undone->parts[0].identity, kept->parts[0].identity));
  ck_assert_int_eq(integer_at(kept, 9, 0), -10);
  struct value value;
  ck_assert_int_eq(source_value(undone, 0, 0, &value, &error), SQLITE_ABORT_ROLLBACK);
  source_release(undone);
  source_release(kept);
  close_database(db);
}
END_TEST

static struct hash first_identity(const char *path, const char *sql) {
  open_with(path, sql);
  struct source *source = open_source();
  struct hash identity = source->parts[0].identity;
  source_release(source);
  close_database(db);
  return identity;
}

START_TEST(only_connections_to_one_file_share_identities) {
  struct hash own = first_identity("own.db", two_segments);
  ck_assert(hash_equal(own, first_identity("own.db", "VACUUM INTO 'strangers.db'")));
  ck_assert(!hash_equal(own, first_identity("strangers.db", "")));
}
END_TEST

START_TEST(a_running_query_keeps_its_segments) {
  open_with("test.db", two_segments);
  struct source *source = open_source();
  sqlite3_stmt *query;
  expect_ok(sqlite3_prepare_v2(db, "SELECT 1 FROM sqlite_schema", -1, &query, NULL));
  ck_assert_int_eq(sqlite3_step(query), SQLITE_ROW);
  run_sql(db, "DELETE FROM t WHERE rowid > 10");
  ck_assert_int_eq(integer_at(source, 69999, 0), 140000);
  sqlite3_finalize(query);
  run_sql(db, "DELETE FROM t WHERE rowid = 10");
  expect_rows(db, "SELECT count(*), count(dead) FROM t_sievesegments", "1|0");
  source_release(source);
  close_database(db);
}
END_TEST

enum {
  APPENDED_COLUMNS = 5
};

/* Appends a query's rows to t as one set of chunks, and to o through SQLite. */
static int append_rows(struct table_append *append, const char *query) {
  char *sql = sqlite3_mprintf("INSERT INTO o %s", query);
  run_sql(db, sql);
  sqlite3_free(sql);
  sqlite3_stmt *rows;
  expect_ok(sqlite3_prepare_v2(db, query, -1, &rows, NULL));
  struct chunk_builder *builders[APPENDED_COLUMNS];
  struct chunk chunks[APPENDED_COLUMNS];
  for (int i = 0; i < APPENDED_COLUMNS; i++)
    builders[i] = chunk_builder_create();
  int status = SQLITE_OK;
  while (sqlite3_step(rows) == SQLITE_ROW)
    for (int i = 0; i < APPENDED_COLUMNS; i++) {
      struct value value;
      status |= value_from_column(rows, i, &value);
      status |= chunk_builder_add(builders[i], &value);
    }
  for (int i = 0; i < APPENDED_COLUMNS; i++)
    status |= chunk_builder_finish(builders[i], &chunks[i]);
  expect_ok(status | sqlite3_finalize(rows));
  status = table_append_chunks(append, chunks, &error);
  for (int i = 0; i < APPENDED_COLUMNS; i++) {
    chunk_builder_free(builders[i]);
    chunk_free(&chunks[i]);
  }
  return status;
}

START_TEST(appended_chunks_match_inserted_rows) {
  open_with("test.db",
            "CREATE VIRTUAL TABLE t USING sieve(i INT NOT NULL, r REAL, n NUMERIC, s TEXT, b);"
            "CREATE TABLE o(i INT, r REAL, n NUMERIC, s TEXT, b)");
  struct transaction transaction;
  struct table_append append;
  expect_ok(transaction_begin(connection, &transaction, &error));
  ck_assert_int_eq(table_append_open(connection, NULL, "o", &append, &error), SIEVE_DECLINED);
  expect_ok(table_append_open(connection, NULL, "T", &append, &error));
  expect_ok(append_rows(&append, "SELECT x, nullif(x, 9), x / 4.0, 'v' || nullif(x % 9, 0), "
                                 "iif(x < 35001, NULL, 'w') FROM " NUMBERS(70000)));
  expect_ok(append_rows(&append, "SELECT x || '.0', x % 3 || 'e1', iif(x % 2, '', x), x / 3.0, x "
                                 "FROM " NUMBERS(50)));
  expect_ok(
      append_rows(&append, "SELECT x / 1.0, -0.0, 1e300, x % 5, x / 7.0 FROM " NUMBERS(66000)));
  ck_assert_int_eq(append.rows, 136050);
  table_append_close(&append);
  expect_ok(transaction_end(&transaction, SQLITE_OK, &error));
  expect_rows(db,
              "SELECT count(*) FROM o JOIN t ON t.rowid = o.rowid WHERE "
              "(+t.i, +t.r, +t.n, +t.s, +t.b) IS (+o.i, +o.r, +o.n, +o.s, +o.b) AND "
              "(typeof(t.i), typeof(t.r), typeof(t.n)) = (typeof(o.i), typeof(o.r), typeof(o.n))",
              "136050");

  expect_ok(transaction_begin(connection, &transaction, &error));
  expect_ok(table_append_open(connection, "main", "t", &append, &error));
  expect_ok(table_append_clear(&append, &error));
  expect_ok(append_rows(&append, "SELECT 1, 2, 3, 4, 5"));
  expect_rows(db, "SELECT rowid, * FROM t", "1|1|2.0|3|4|5");
  int status = append_rows(&append, "SELECT NULL, 2, 3, 4, 5");
  table_append_close(&append);
  ck_assert_int_eq(transaction_end(&transaction, status, &error), SQLITE_CONSTRAINT_NOTNULL);
  expect_rows(db, "SELECT count(*) FROM t", "136050");
  struct source_table *table = catalog_find(connection, "main", "t", 0);
  expect_ok(table->check(table, &error));
  close_database(db);
}
END_TEST

TEST_SUITE(table_source) {
  tcase_add_test(tests, an_unchanged_table_gives_the_same_source);
  tcase_add_test(tests, a_small_write_leaves_other_parts_and_older_sources_alone);
  tcase_add_test(tests, a_number_reused_after_a_rollback_has_another_identity);
  tcase_add_test(tests, only_connections_to_one_file_share_identities);
  tcase_add_test(tests, a_running_query_keeps_its_segments);
  tcase_add_test(tests, appended_chunks_match_inserted_rows);
}
