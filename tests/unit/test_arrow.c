/* Arrow through sieve.h. tests/api/test_arrow.py covers the types that other libraries make. */
#include "io/arrow/abi.h"
#include "sieve.h"
#include "support.h"

#include <string.h>

/* A stream of one batch with one column, which counts what is released. */
struct producer {
  struct ArrowSchema field, *fields[1];
  struct ArrowArray column, *columns[1];
  const void *no_validity[1];
  int batches, releases;
};

static void release_schema(struct ArrowSchema *schema) {
  ((struct producer *)schema->private_data)->releases++;
  schema->release = NULL;
}

static void release_batch(struct ArrowArray *batch) {
  ((struct producer *)batch->private_data)->releases++;
  batch->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
  ((struct producer *)stream->private_data)->releases++;
  stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
  struct producer *producer = stream->private_data;
  producer->fields[0] = &producer->field;
  *schema = (struct ArrowSchema){"+s", .n_children = 1, .children = producer->fields,
                                 .release = release_schema, .private_data = producer};
  return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
  struct producer *producer = stream->private_data;
  producer->columns[0] = &producer->column;
  *batch = (struct ArrowArray){.length = 2,
                               .n_buffers = 1,
                               .buffers = producer->no_validity,
                               .n_children = 1,
                               .children = producer->columns,
                               .release = producer->batches++ == 0 ? release_batch : NULL,
                               .private_data = producer};
  return 0;
}

static const int32_t two_numbers[] = {-14, 1500, 3, -1}, backwards[] = {0, 2, 1};

static const struct {
  const char *format;
  const int32_t *data;
  int length, buffer_count;
  const char *rows, *message;
} columns[] = {
    {"i", two_numbers, 2, 2, .rows = "-14\n1500"},
    {"tiM", two_numbers, 2, 2, .rows = "P-14M0DT0S\nP1500M0DT0S"},
    {"tiD", two_numbers, 2, 2, .rows = "P0M-14DT1.500S\nP0M3DT-0.001S"},
    {"d:9,-2,32", two_numbers, 2, 2, .rows = "-1400\n150000"},
    {"i", two_numbers, 1, 2, .message = "out of bounds"},
    {"u", backwards, 2, 3, .message = "out of bounds"},
    {"i", NULL, 2, 2, .message = "does not match its schema"},
    {"u", backwards, 2, 2, .message = "does not match its schema"},
    {"x", two_numbers, 2, 2, .message = "format \"x\""},
    {"d:9,2,48", two_numbers, 2, 2, .message = "cannot read"},
    {"w:-1", two_numbers, 2, 2, .message = "cannot read"},
    {"+l", two_numbers, 2, 2, .message = "cannot read"},
    {NULL, two_numbers, 2, 2, .message = "malformed"},
};

START_TEST(reads_or_refuses_a_column_and_releases_everything) {
  const void *buffers[] = {NULL, columns[_i].data, "abc"};
  struct producer producer = {.field = {columns[_i].format, "v"},
                              .column = {.length = columns[_i].length,
                                         .n_buffers = columns[_i].buffer_count,
                                         .buffers = buffers}};
  struct ArrowArrayStream stream = {get_schema, get_next, NULL, release_stream, &producer};
  sqlite3 *db = open_database(":memory:");
  int status = sieve_arrow_import(db, "t", &stream, NULL, NULL);
  ck_assert_int_eq(status, columns[_i].rows ? SQLITE_OK : SQLITE_ERROR);
  if (columns[_i].rows)
    expect_rows(db, "SELECT v FROM t", columns[_i].rows);
  else
    ck_assert_msg(strstr(sqlite3_errmsg(db), columns[_i].message), "%s", sqlite3_errmsg(db));
  ck_assert_int_eq(producer.releases, producer.batches > 0 ? 3 : 2);
  close_database(db);
}
END_TEST

START_TEST(copies_a_result_between_connections) {
  sqlite3 *from = open_database(":memory:"), *to = open_database(":memory:");
  struct ArrowArrayStream stream;
  const char *sql = "SELECT 1 AS i, 2.5 AS r, 'x' AS s UNION ALL SELECT NULL, 3, ''";
  ck_assert_int_eq(sieve_arrow_query(from, sql, &stream), SQLITE_OK);
  close_database(from);
  sqlite3_int64 rows = 0;
  ck_assert_int_eq(sieve_arrow_import(to, "t", &stream, "{\"types\": {\"i\": \"TEXT\"}}", &rows),
                   SQLITE_OK);
  ck_assert_int_eq(rows, 2);
  expect_rows(to, "SELECT quote(i), r, quote(s) FROM t", "'1'|2.5|'x'\nNULL|3.0|''");
  ck_assert_int_eq(sieve_arrow_import(to, "u", &stream, NULL, NULL), SQLITE_ERROR);
  ck_assert_ptr_nonnull(strstr(sqlite3_errmsg(to), "already read or released"));
  close_database(to);
}
END_TEST

START_TEST(a_failed_query_leaves_the_stream_alone) {
  sqlite3 *db = open_database(":memory:");
  struct ArrowArrayStream stream = {0};
  ck_assert_int_eq(sieve_arrow_query(db, "SELECT nope", &stream), SQLITE_ERROR);
  ck_assert_str_eq(sqlite3_errmsg(db), "sieve_arrow_query: no such column: nope");
  ck_assert(!stream.release);
  ck_assert_int_eq(sieve_arrow_query(db, "SELECT 1", NULL), SQLITE_MISUSE);
  close_database(db);
}
END_TEST

TEST_SUITE(arrow) {
  tcase_add_loop_test(tests, reads_or_refuses_a_column_and_releases_everything, 0,
                      (int)(sizeof columns / sizeof *columns));
  tcase_add_test(tests, copies_a_result_between_connections);
  tcase_add_test(tests, a_failed_query_leaves_the_stream_alone);
}
