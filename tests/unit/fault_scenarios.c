#include "fault_scenarios.h"

#include "base/error.h"
#include "io/arrow/abi.h"
#include "sieve.h"
#include "support.h"

#include <stdio.h>

#define SALES "(store INTEGER, day TEXT, amount REAL, units INTEGER, note)"
#define COLUMNS "(store, day, amount, units, note)"
#define NEVER "SELECT sieve_config('offload', 'never');"
#define STORES "(id INTEGER, city TEXT)"
#define DIGEST(table)                                                                              \
  "SELECT count(*), sum(rowid * store), total(amount * units), group_concat(DISTINCT day), "       \
  "sum(length(note)) FROM " table

/* `sales` gets a segment, rows in its tail and deleted rows. */
static const char rows[] =
    "CREATE TABLE seed" SALES ";"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60) "
    "INSERT INTO seed SELECT i % 11, '2024-0' || (1 + i % 3) || '-1' || (i % 4), "
    "  nullif(i % 9, 0) / 4.0, i * 1000003, iif(i % 2, 'note ' || i, i) FROM n;"
    "CREATE TABLE regions(city TEXT, region TEXT);"
    "INSERT INTO regions VALUES ('city0', 'north'), ('city1', 'south'), ('city1', 'east');"
    "CREATE TABLE orders" SALES "; INSERT INTO orders SELECT * FROM seed;"
    "INSERT INTO stores(id, city) SELECT DISTINCT store, 'city' || (store % 3) FROM seed"
    "  WHERE store < 9;"
    "INSERT INTO sales" COLUMNS " SELECT * FROM seed;";
static const char later_rows[] = "INSERT INTO sales" COLUMNS " SELECT * FROM seed LIMIT 3;"
                                 "DELETE FROM sales WHERE rowid IN (5, 6);"
                                 "UPDATE orders SET amount = 9 WHERE rowid = 2;"
                                 "INSERT INTO orders SELECT * FROM seed LIMIT 2";

static void write_files(sqlite3 *db) {
  run_sql(db, "SELECT sieve_export('SELECT store, day, amount, units FROM seed', name) "
              "FROM (SELECT 'seed.csv' AS name UNION SELECT 'seed.parquet')");
  FILE *file = fopen("seed.json", "w");
  ck_assert_ptr_nonnull(file);
  ck_assert_int_ge(fputs("[{\"store\": 1, \"day\": \"x\"}, {\"store\": 2, \"units\": 3}]", file),
                   0);
  ck_assert_int_eq(fclose(file), 0);
}

#define APPEND_SEED                                                                                \
  "INSERT INTO sales(store, day, amount, units) SELECT store, day, amount, units FROM seed"
#define BY_CITY                                                                                    \
  "SELECT city, count(*), sum(units), total(amount) FROM sales JOIN stores ON store = id "         \
  "WHERE units > 5000000 GROUP BY city"

sqlite3 *open_scenario_database(bool in_columns) {
  sqlite3 *db = open_database(":memory:");
  run_sql(db, in_columns ? "CREATE VIRTUAL TABLE sales USING sieve" SALES ";"
                           "CREATE VIRTUAL TABLE stores USING sieve" STORES
                         : "CREATE TABLE sales" SALES "; CREATE TABLE stores" STORES);
  run_sql(db, rows);
  if (in_columns)
    run_sql(db, "SELECT sieve_optimize('sales'), sieve_optimize('stores');"
                "CREATE VIRTUAL TABLE orders_columns USING sieve_index(orders)");
  else
    write_files(db);
  run_sql(db, later_rows);
  return db;
}

static void lend_stream(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)context, (void)count;
  static struct ArrowArrayStream stream;
  if (sqlite3_value_int(arguments[0]) && stream.release)
    stream.release(&stream);
  sieve_arrow_offer(&stream);
}

void add_scenario_functions(sqlite3 *db) {
  ck_assert_int_eq(
      sqlite3_create_function(db, "lend_stream", 1, SQLITE_UTF8, NULL, lend_stream, NULL, NULL),
      SQLITE_OK);
}

#define SPLIT "SELECT sieve_decompose('sales', 'units', 3)"
#define IN_RANGE "units BETWEEN 7000021 AND 31000092"
#define CANDIDATES "sieve_approx_select('sales', 'units', 7000021, 31000092)"

const struct scenario scenarios[] = {
    {"star", .sql = BY_CITY},
    {"scalars", .sql = "SELECT count(*), min(day), max(amount), avg(store * 2) FROM sales "
                       "WHERE day LIKE '%-02-%' OR store IN (1, 3)"},
    {"small batches", BY_CITY, .setup = "SELECT sieve_config('batch_rows', 32)"},
    {"hash groups", .sql = "SELECT units, count(DISTINCT day) FROM sales GROUP BY units"},
    {"joins", .sql =
                  "SELECT region, count(*) FROM sales JOIN stores ON store = id LEFT JOIN regions "
                  "USING (city) WHERE store NOT IN (SELECT store FROM seed WHERE units < 2000000) "
                  "GROUP BY 1"},
    {"look-ups by SQLite",
     "SELECT count(*), sum(b.units) FROM sales a JOIN sales b ON b.day = a.day "
     "WHERE a.amount > 0.5 AND b.store IN (1, 3, 5);"
     "SELECT sum((SELECT b.units FROM sales b WHERE b.rowid IN (a.store, 70) AND b.day > '2' "
     "ORDER BY rowid DESC)) FROM sales a",
     .setup = NEVER},
    {"derived column",
     .sql = "SELECT date(moment) || '!', count(*) FROM sales JOIN (SELECT a.store AS place, "
            "iif(a.rowid = 2, 'never', datetime(a.units + b.rowid, 'unixepoch')) AS moment "
            "FROM seed a, seed b WHERE b.rowid < 6 LIMIT 300) ON place = store GROUP BY 1"},
    {"windows",
     .sql = "SELECT * FROM (SELECT units, lag(day, 1, note) OVER w, 1 + max(amount) OVER w AS m "
            "FROM sales WINDOW w AS (PARTITION BY store ORDER BY units ROWS 2 PRECEDING)) "
            "WHERE m > 2 ORDER BY 1, 2"},
    {"compounds",
     .sql = "WITH q AS (SELECT day, count(*) FROM sales GROUP BY 1) "
            "SELECT day FROM q UNION SELECT city FROM stores EXCEPT SELECT note FROM sales"},
    {"gathered", .sql = "SELECT store, length(group_concat(amount)) FROM sales GROUP BY 1"},
    {"outer and band joins",
     .sql = "SELECT count(*), count(b.day) FROM stores FULL JOIN sales a ON a.store = id "
            "LEFT JOIN sales b ON a.store BETWEEN b.store - 1 AND b.store"},
    {"top rows",
     .sql = "SELECT day, units, note FROM sales WHERE store > 2 ORDER BY units DESC LIMIT 5"},
    {"aggregates",
     "SELECT store, sieve_median(store), sieve_approx_count_distinct(store) FROM sales "
     "WHERE store < 3 GROUP BY store",
     .reference = "SELECT DISTINCT store, store + 0.0, 1 FROM sales WHERE store < 3 ORDER BY 1"},
    {"refinement", "SELECT count(*) FROM sales WHERE " IN_RANGE, .setup = SPLIT},
    {"bounds",
     "SELECT c0 <= n AND n <= c1 AND c0 < c1 FROM sieve_bounds('SELECT count(*) FROM sales "
     "WHERE " IN_RANGE "'), "
     "(SELECT count(*) AS n FROM seed WHERE " IN_RANGE ")",
     .reference = "SELECT 1", .setup = SPLIT},
    {"operators that select", "SELECT row_id FROM sieve_rows(sieve_refine(" CANDIDATES "))",
     .reference = "SELECT rowid FROM sales WHERE " IN_RANGE, .setup = SPLIT},
    {"operators that read",
     "SELECT row_id, value FROM picked, sieve_project(exact, 'store', 'stores', 'id', 'city');"
     "SELECT c0, n FROM picked, sieve_group(exact, 'day')",
     .reference =
         "SELECT sales.rowid, city FROM sales LEFT JOIN stores ON store = id WHERE " IN_RANGE
         "; SELECT day, count(*) FROM sales WHERE " IN_RANGE " GROUP BY day",
     .setup = "CREATE TEMP TABLE picked AS SELECT sieve_refine(" CANDIDATES ") AS exact"},
    {"user's function",
     "SELECT sieve_define_global('weights', 'SELECT 2.0') * 0;"
     "SELECT sieve_define_function('scaled', "
     "'long scaled(long x, __global const double *weights) { return x * weights[0]; }') IS NULL;"
     "SELECT scaled(4); SELECT sum(scaled(store)) FROM sales",
     .reference = "SELECT 0; SELECT 0; SELECT 8; SELECT sum(2 * store) FROM sales",
     .kernels = true},
    {"user's aggregate",
     "SELECT sieve_define_aggregate('added', 'void init(long *s) { *s = 0; } "
     "void step(long *s, long x) { *s += x; } void merge(long *s, const long *t) { *s += *t; } "
     "long final(const long *s) { return *s; }') IS NULL;"
     "SELECT added(units) FROM sales GROUP BY store; SELECT added(units) FROM seed",
     .reference =
         "SELECT 0; SELECT sum(units) FROM sales GROUP BY store; SELECT sum(units) FROM seed",
     .kernels = true},
    {"user's map-reduce",
     "SELECT sieve_define_map_reduce('counts', "
     "'void map(emitter *out, long x) { emit(out, x % 3, 1); } "
     "long reduce(long key, __global const long *v, long v_count) { return v_count; }') IS NULL;"
     "SELECT key, value FROM sieve_map_reduce('counts', 'SELECT store FROM seed')",
     .reference = "SELECT 0; SELECT store % 3, count(*) FROM seed GROUP BY 1", .kernels = true},
    {"user's kernels",
     "SELECT sieve_define_kernels('more', '__kernel void add(__global const long *store, long n, "
     "__global long *y, long rows) { int i = get_global_id(0); if (i < rows) y[i] = store[i] + n; "
     "}') IS NULL;"
     "SELECT c0 FROM sieve_kernels('more', 'SELECT store FROM seed', '{\"arguments\": {\"n\": "
     "2}}')",
     .reference = "SELECT 0; SELECT store + 2 FROM seed", .kernels = true},
    {"pins", "SELECT sieve_pin('sales', 'units') > 0; SELECT sieve_unpin('sales', 'units') IS 'x'",
     .reference = "SELECT 1; SELECT 0"},
    {"rewriting",
     "SELECT sieve_rewrite('" BY_CITY "') LIKE '%sieve_block%';"
     "SELECT sieve_rewrite('" BY_CITY "') LIKE '%sieve_block%'",
     .reference = "SELECT 1; SELECT 1"},
    {"index query", .sql = "SELECT day, total(amount) FROM orders GROUP BY day"},
    {"index writes",
     "BEGIN; SELECT sieve_optimize('orders'); DROP TABLE IF EXISTS orders_columns;"
     "CREATE VIRTUAL TABLE orders_columns USING sieve_index(orders, day, amount); COMMIT",
     .reference = "SELECT 1", .data = DIGEST("orders")},
    {"unnamed index",
     "BEGIN; SELECT sieve_create_index('orders'); SELECT sieve_drop_index('orders');"
     "SELECT sieve_create_index('orders', 'day', 'amount'); COMMIT",
     .reference = "SELECT 1", .data = DIGEST("orders")},
    {"index in memory",
     "SELECT sieve_create_index('orders', 'day', 'amount', '{\"memory\": true}');"
     "SELECT day, total(amount) FROM orders GROUP BY day",
     .reference = "SELECT 2; SELECT day, total(amount) FROM orders GROUP BY day",
     .setup = "DROP TABLE orders_columns"},
    {"advice", "SELECT count(*) FROM sieve_advise('SELECT total(amount) FROM orders')",
     .reference = "SELECT 1", .setup = "DROP TABLE orders_columns"},
    {"changed schema",
     "BEGIN; CREATE TABLE new(a); INSERT INTO sales(store) VALUES (1); SELECT sieve_check('sales');"
     "SELECT count(*) FROM sieve_columns;" BY_CITY "; COMMIT",
     .reference = "INSERT INTO sales(store) VALUES (1)", .data = DIGEST("sales")},
    {"plain scan", "SELECT *, city FROM sales, stores WHERE store = id AND units > 9 ORDER BY 4",
     .setup = NEVER},
    {"system tables",
     "SELECT count(*) > 0 FROM sieve_devices; SELECT count(*) > 0 FROM sieve_stats",
     .reference = "SELECT 1; SELECT 1"},
    {"create",
     "BEGIN; CREATE VIRTUAL TABLE new USING sieve(a INTEGER NOT NULL, b TEXT COLLATE NOCASE);"
     "INSERT INTO new VALUES (1, 'x'); ALTER TABLE new RENAME TO newer; DROP TABLE stores; COMMIT",
     .reference = "CREATE TABLE newer(a); DROP TABLE stores",
     .data = "SELECT name FROM sqlite_schema WHERE name IN ('new', 'newer', 'stores')",
     .setup = "DROP TABLE orders_columns; DROP TABLE sales"}, /* RENAME parses the whole schema */
    {"insert", "INSERT INTO sales" COLUMNS " SELECT * FROM seed", .data = DIGEST("sales")},
    {"bulk insert",
     "INSERT INTO sales" COLUMNS " SELECT a.store, b.day, a.amount, b.units, c.store "
     "FROM seed a, seed b, seed c WHERE c.rowid < 4",
     .data = DIGEST("sales")},
    {"insert as columns", "INSERT INTO sales" COLUMNS " SELECT * FROM orders",
     .data = DIGEST("sales")},
    {"update and delete",
     "BEGIN; UPDATE sales SET amount = 7, day = 'new' WHERE store = 3; SAVEPOINT s;"
     "DELETE FROM sales; ROLLBACK TO s; DELETE FROM sales WHERE store = 4;"
     "REPLACE INTO sales(rowid, store) VALUES (9, 9); COMMIT",
     .data = DIGEST("sales")},
    {"optimize", "SELECT sieve_optimize('sales'), sieve_check('sales')", .reference = "SELECT 1",
     .data = DIGEST("sales")},
    {"import CSV", "SELECT sieve_import('sales', 'seed.csv', '{\"if_exists\": \"append\"}')",
     .reference = APPEND_SEED, .data = DIGEST("sales")},
    {"import JSON", "SELECT sieve_import('sales', 'seed.json', '{\"if_exists\": \"append\"}')",
     .reference = "INSERT INTO sales(store, day, units) VALUES (1, 'x', NULL), (2, NULL, 3)",
     .data = DIGEST("sales")},
    {"a file in FROM", "INSERT INTO sales(store, day, amount, units) SELECT * FROM 'seed.csv'",
     .reference = APPEND_SEED, .data = DIGEST("sales"), .setup = NEVER},
    {"describe", "SELECT nulls, greatest FROM sieve_describe('stores')",
     .reference = "SELECT 0, max(id) FROM stores; SELECT 0, max(city) FROM stores", .setup = NEVER},
    {"import Parquet", "SELECT sieve_import('new', 'seed.parq*')",
     .reference = "CREATE TABLE new(a)",
     .data = "SELECT name FROM sqlite_schema WHERE name = 'new'"},
    {"Arrow",
     "SELECT lend_stream(1); SELECT sieve_arrow_query('SELECT store, day, amount, units FROM "
     "seed');"
     "SELECT lend_stream(0); SELECT sieve_arrow_import('sales', '{\"if_exists\": \"append\"}')",
     .reference = APPEND_SEED, .data = DIGEST("sales")},
    {"export",
     "SELECT sieve_export('SELECT * FROM sales', 'out.csv'), "
     "sieve_export('SELECT day, amount, units FROM sales', 'out.parquet')",
     .reference = "SELECT count(*), count(*) FROM sales", .setup = NEVER},
    {"Parquet in place", "SELECT * FROM files WHERE store > 3",
     .reference = "SELECT store, day, amount, units FROM seed WHERE store > 3",
     .setup = NEVER "CREATE VIRTUAL TABLE temp.files USING sieve_parquet('seed.parquet')"},
    {"Parquet pages", "SELECT max(day), total(amount), count(units) FROM files",
     .reference = "SELECT max(day), total(amount), count(units) FROM seed",
     .setup = "SELECT sieve_config('device_decoding', 'always');"
              "CREATE VIRTUAL TABLE temp.files USING sieve_parquet('seed.parquet')"},
    {"fallback", BY_CITY " HAVING count(*) > (SELECT count(*) FROM regions) ORDER BY 3",
     .setup = "SELECT sieve_config('offload', 'auto')"},
    {"view",
     "CREATE VIRTUAL TABLE IF NOT EXISTS temp.top USING sieve_view(" BY_CITY "); SELECT * FROM top;"
     "SELECT c0, c1, c2, c3 FROM sieve_query('" BY_CITY "');"
     "SELECT count(*) > 0 FROM sieve_explain('" BY_CITY "')",
     .reference = BY_CITY ";" BY_CITY "; SELECT 1",
     .setup = "SELECT sieve_config('offload', 'auto')"},
};

const int scenario_count = COUNT_OF(scenarios);
