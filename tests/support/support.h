/* What every Check suite shares. A suite is one file, listed in tests/sources.am:
 *
 *   START_TEST(adds) {
 *     sqlite3 *db = open_database(":memory:");
 *     expect_rows(db, "SELECT 1 + 1, NULL", "2|NULL");
 *     close_database(db);
 *   }
 *   END_TEST
 *
 *   TEST_SUITE(arithmetic) {
 *     tcase_add_test(tests, adds);
 *   }
 *
 * Each test runs in its own process, in an empty folder that is removed afterwards. Run one suite
 * with CK_RUN_SUITE=arithmetic build/tests/check. */
#ifndef SIEVE_TESTS_SUPPORT_H
#define SIEVE_TESTS_SUPPORT_H

#include <check.h>
#include <sqlite3.h>
#include <stdint.h>

void register_suite(const char *name, void (*add_tests)(TCase *tests));

#define TEST_SUITE(name)                                                                           \
  static void add_##name##_tests(TCase *tests);                                                    \
  __attribute__((constructor)) static void register_##name##_suite(void) {                         \
    register_suite(#name, add_##name##_tests);                                                     \
  }                                                                                                \
  static void add_##name##_tests(TCase *tests)

/* Adds a test that reads the shared data, or counts it as skipped where that is absent. */
void add_shared_data_test(TCase *tests, const TTest *test);

/* The absolute path of a shared data file, valid until the next call. */
const char *shared_data_path(const char *name);

/* A connection with Sieve registered. Closing fails the test if a statement was leaked. */
sqlite3 *open_database(const char *path);
void close_database(sqlite3 *db);

/* These take one or more statements, and fail the test, at the caller's line, on any surprise.
 * As text, rows are separated by "\n" and values by "|", and NULL is "NULL". */
#define run_sql(db, sql) sqlite3_free(query_text(db, sql))
#define query_text(db, sql) query_text_at(__FILE__, __LINE__, db, sql) /* sqlite3_free() it */
#define query_integer(db, sql) query_integer_at(__FILE__, __LINE__, db, sql)
#define expect_rows(db, sql, rows) expect_rows_at(__FILE__, __LINE__, db, sql, rows)
#define expect_same_rows(db, sql, reference_sql)                                                   \
  expect_same_rows_at(__FILE__, __LINE__, db, sql, reference_sql)
#define expect_error(db, sql, message_part)                                                        \
  expect_error_at(__FILE__, __LINE__, db, sql, message_part)

char *query_text_at(const char *file, int line, sqlite3 *db, const char *sql);
int64_t query_integer_at(const char *file, int line, sqlite3 *db, const char *sql);
void expect_rows_at(const char *file, int line, sqlite3 *db, const char *sql, const char *rows);
void expect_same_rows_at(const char *file, int line, sqlite3 *db, const char *sql,
                         const char *reference_sql);
void expect_error_at(const char *file, int line, sqlite3 *db, const char *sql,
                     const char *message_part);

#endif
