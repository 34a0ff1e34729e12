/* Passes on a device with memory of its own, whose driver may refuse an allocation. */
#include "mock_opencl.h"
#include "support.h"

#define QUERY(table) "SELECT count(*), sum(w) FROM " table " WHERE v BETWEEN 1000 AND 5000000"

START_TEST(a_refused_allocation_leads_to_smaller_passes) {
  ck_assert(mock_opencl_install());
  mock_opencl.as_gpu = true;
  sqlite3 *db = open_database(":memory:");
  run_sql(db, "CREATE TABLE plain AS WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT "
              "100000) SELECT i * 7919 % 10000019 AS v, i AS w FROM n;"
              "CREATE VIRTUAL TABLE t USING sieve(v, w); INSERT INTO t SELECT * FROM plain;"
              "SELECT sieve_config('offload', 'always')");
  mock_opencl.most_device_bytes = 300000;
  expect_same_rows(db, "SELECT c0, c1 FROM sieve_query('" QUERY("t") "')", QUERY("plain"));
  ck_assert_int_gt(mock_opencl.nv_buffers, 0);
  ck_assert_int_gt(
      query_integer(db, "SELECT count(*) FROM sieve_profile WHERE detail LIKE '%passes'"), 0);
  close_database(db);
}
END_TEST

TEST_SUITE(passes) {
  tcase_add_test(tests, a_refused_allocation_leads_to_smaller_passes);
}
