"""Over unchanged data, rows come in one order: wherever a block runs, and for every page."""

import sqlite3

import pytest

import sqlite_sieve

ROWS = 24_000
TABLES = {
    "column tables": "CREATE VIRTUAL TABLE sales USING sieve{columns}; {rows}",
    "an index": "CREATE TABLE sales{columns}; {rows};"
    "CREATE VIRTUAL TABLE sales_columns USING sieve_index(sales)",
    "b-trees": "CREATE TABLE sales{columns}; {rows};"
    "CREATE INDEX by_day ON sales(day, amount); CREATE INDEX by_shop ON sales(shop DESC);"
    "CREATE INDEX by_rest ON sales(amount % 10);"
    "CREATE VIRTUAL TABLE sales_columns USING sieve_index(sales)",
}
COLUMNS = "(id INT, day INT, shop INT, amount INT, label TEXT COLLATE NOCASE)"
FILL = f"""
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
INSERT INTO sales
SELECT i, i * 13 % 40, i * 7 % 30, i * 7919 % 101, char(65 + i % 3 + i % 2 * 32) FROM n
"""
OTHERS = """
CREATE TABLE shops(id INTEGER PRIMARY KEY, town INT);
CREATE TABLE staff(shop INT, name TEXT);
CREATE TABLE towns(id INT PRIMARY KEY, name TEXT) WITHOUT ROWID;
INSERT INTO shops SELECT DISTINCT shop, shop % 4 FROM sales;
INSERT INTO staff SELECT shop, 'n' || (999 - id) FROM sales WHERE id < 80;
INSERT INTO towns SELECT DISTINCT town, 't' || town FROM shops;
UPDATE sales SET amount = amount + 1 WHERE id % 11 = 0;
"""

# SQLite's own order is the reference for these.
AS_SQLITE = [
    "SELECT id FROM sales WHERE amount > 50",
    "SELECT id FROM sales WHERE day BETWEEN 3 AND 30 AND amount > 50",
    "SELECT id FROM sales WHERE amount > 50 ORDER BY day DESC",
    "SELECT id FROM sales WHERE amount > 50 ORDER BY shop DESC",
    "SELECT id FROM sales WHERE amount > 50 ORDER BY label, day % 2",
    "SELECT s.id, town FROM sales s JOIN shops ON shop = shops.id WHERE amount > 90 ORDER BY town",
    "SELECT id % 997 AS k, count(*) FROM sales GROUP BY k ORDER BY count(*) DESC",
    "SELECT DISTINCT amount * 3, day FROM sales",
    "SELECT day, id, max(amount) FROM sales GROUP BY day",
    "SELECT label, count(*) FROM sales GROUP BY label",
]
QUERIES = [
    *AS_SQLITE,
    "SELECT id, name FROM sales JOIN staff USING (shop) WHERE amount > 90 ORDER BY day",
    "SELECT id, name FROM sales LEFT JOIN staff USING (shop) WHERE amount > 90",
    "SELECT s.id, name FROM sales s JOIN towns t ON t.id = shop % 4"
    " WHERE amount > 90 ORDER BY name",
    "SELECT id, n FROM sales JOIN (SELECT shop, count(*) n FROM staff GROUP BY 1) USING (shop)"
    " WHERE amount > 90 ORDER BY n DESC",
    "SELECT id FROM sales WHERE shop = 3 OR day = 5 ORDER BY label",
    "SELECT name, day, count(*) FROM sales JOIN staff USING (shop) GROUP BY 1, 2 ORDER BY 3",
]


@pytest.fixture(scope="module", params=TABLES)
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("order") / "sales.db"
    db = sqlite_sieve.connect(path)
    db.executescript(f"{TABLES[request.param].format(columns=COLUMNS, rows=FILL)}; {OTHERS}")
    db.close()
    return path


@pytest.fixture
def db(path):
    db = sqlite_sieve.connect(path)
    yield db
    db.close()


def configure(db, name, value):
    db.execute("SELECT sieve_config(?, ?)", [name, value]).fetchall()


def device_blocks(db):
    return db.execute("SELECT value FROM sieve_stats WHERE name = 'device_blocks'").fetchone()[0]


@pytest.mark.parametrize("sql", QUERIES)
def test_pages_agree_wherever_they_run(db, sql):
    whole = db.execute(sql).fetchall()
    assert sorted(whole) == sorted(sqlite3.Cursor(db).execute(sql))
    paged = f"{sql} LIMIT ? OFFSET ?"
    pages = [[50, 0], [50, 50], [7, len(whole) - 3], [5, len(whole) + 9], [-1, 2]]
    expected = [whole[offset:][: None if limit < 0 else limit] for limit, offset in pages]
    assert [db.execute(paged, page).fetchall() for page in pages] == expected
    if "GROUP BY day" in sql or "GROUP BY label" in sql:
        return  # which row stands for a group is kept the same only under auto
    configure(db, "offload", "always")
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [paged]).fetchone()
    for offload, blocks in (("always", len(pages)), ("never", 0)):
        configure(db, "offload", offload)
        before = device_blocks(db)
        assert [
            sqlite3.Cursor(db).execute(rewritten, page).fetchall() for page in pages
        ] == expected
        assert device_blocks(db) - before == blocks


@pytest.mark.parametrize("sql", AS_SQLITE)
def test_order_is_sqlites_own_on_every_run(db, sql):
    expected = sqlite3.Cursor(db).execute(sql).fetchall()
    configure(db, "offload", "always")
    db.execute(sql).fetchall()  # now that the columns are resident, auto soon moves to the device
    configure(db, "offload", "auto")
    for _ in range(4):
        assert db.execute(sql).fetchall() == expected


@pytest.mark.parametrize("offset", [0, 3])
def test_an_offset_leaves_the_plan_of_an_exists(db, offset):
    """New versions of SQLite make a join of an EXISTS, unless there is an OFFSET."""
    sql = f"""SELECT name, id FROM sales, staff WHERE staff.shop = sales.shop COLLATE NOCASE
              AND EXISTS (SELECT 1 FROM sales WHERE day) LIMIT 50 OFFSET {offset}"""
    configure(db, "offload", "always")
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    forced = sqlite3.Cursor(db).execute(rewritten).fetchall()
    configure(db, "offload", "never")
    assert sqlite3.Cursor(db).execute(rewritten).fetchall() == forced


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id % 999, sum(amount * 0.01) FROM sales GROUP BY 1 ORDER BY count(*) DESC",
        "SELECT DISTINCT day, amount FROM sales ORDER BY day DESC",
    ],
)
def test_a_long_result_stays_the_same_when_it_becomes_a_derivation(db, sql):
    configure(db, "offload", "always")
    (first,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    expected = db.execute(sql).fetchall()
    (second,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    assert second != first
    for offload in "always", "auto", "never":
        configure(db, "offload", offload)
        assert sqlite3.Cursor(db).execute(second).fetchall() == expected


def test_a_process_without_a_device_rewrites_alike(db):
    sql = "SELECT id, name FROM sales JOIN staff USING (shop) WHERE amount > 90 ORDER BY day"
    expected = db.execute(sql).fetchall()
    (device,) = db.execute("SELECT sieve_config('device')").fetchone()
    configure(db, "device", "none")
    try:
        assert db.execute(f"{sql} -- anew").fetchall() == expected
    finally:
        configure(db, "device", device)


def test_a_sort_that_spills_keeps_ties_in_order():
    db = sqlite_sieve.connect(":memory:")
    db.executescript("""
      PRAGMA cache_size = 10; CREATE VIRTUAL TABLE t USING sieve(id INT, k INT);
      WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
      INSERT INTO t SELECT i, i * 7919 % 5 FROM n; SELECT sieve_config('offload', 'always')""")
    rows = db.execute("SELECT k, id FROM t WHERE id > 3 ORDER BY k").fetchall()
    assert rows == sorted((i * 7919 % 5, i) for i in range(4, 200001))


def test_sqlite_goes_on_where_the_device_gives_up():
    db = sqlite_sieve.connect(":memory:")
    db.executescript("""
      CREATE VIRTUAL TABLE t USING sieve(id INT, k INT);
      WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
      INSERT INTO t SELECT i, i * 7919 % 5 FROM n;
      SELECT sieve_config('offload', 'always'), sieve_config('batch_rows', 8192)""")
    before = device_blocks(db)
    cursor = db.execute("SELECT id FROM t WHERE k = 2")
    rows = cursor.fetchmany(100)
    assert device_blocks(db) == before + 1
    configure(db, "offload", "auto")
    configure(db, "device_memory", 1)
    try:
        rows += cursor.fetchall()
    finally:
        configure(db, "device_memory", 0)
    assert rows == [(i,) for i in range(1, 50001) if i * 7919 % 5 == 2]
    assert ("sqlite",) in db.execute("SELECT place FROM sieve_profile").fetchall()


TIED = """
CREATE VIRTUAL TABLE t USING sieve(g INT, x REAL, n INT, s TEXT COLLATE NOCASE, v, w REAL);
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
INSERT INTO t SELECT i % 4, 0.0, iif(i % 4 = 0 OR i % 3 = 0, -i, i), iif(i % 7 < 3, 'a', 'A'),
                     iif(i % 7 < 3, 5, 5.0), iif(i % 4, i, NULL) FROM n"""


@pytest.mark.parametrize(
    ("sql", "stays"),
    [
        ("SELECT g, min(x * n), max(x * n) FROM t WHERE g = 0 GROUP BY g", True),
        ("SELECT g, min(x * n) FROM t GROUP BY g", False),
        ("SELECT s, max(w) FROM t GROUP BY s", False),
        ("SELECT x * n, count(*) FROM t WHERE g = 0 GROUP BY 1", True),
        ("SELECT g, max(w), n FROM t GROUP BY g", True),
        ("SELECT g, min(s), max(s) FROM t GROUP BY g", False),
        ("SELECT g, min(v), max(v) FROM t GROUP BY g", False),
        ("SELECT g, max(iif(n > 0, 0, x)) FROM t GROUP BY g", False),
        ("SELECT a.g, b.n FROM t a JOIN t b ON a.n = b.n GROUP BY a.g", False),
    ],
)
def test_of_equal_values_the_same_one_comes_on_every_run(sql, stays):
    db = sqlite_sieve.connect(":memory:")
    db.executescript(TIED)
    expected = repr(sqlite3.Cursor(db).execute(sql).fetchall())
    before = device_blocks(db)
    for _ in range(5000):
        assert repr(db.execute(sql).fetchall()) == expected
        (steps,) = db.execute("SELECT group_concat(detail) FROM sieve_profile").fetchone()
        if device_blocks(db) > before or "only SQLite knows" in steps:
            break
    assert (device_blocks(db) > before, "only SQLite knows" in steps) == (stays, not stays)


@pytest.mark.parametrize("order", ["NULLS LAST", "DESC NULLS FIRST"])
def test_distinct_keeps_a_null_that_is_moved_to_the_other_end(order):
    db = sqlite_sieve.connect(":memory:")
    db.executescript("""
        CREATE TABLE t(k INTEGER, n INTEGER);
        WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
        INSERT INTO t SELECT nullif(i % 3, 0), i FROM n;
        CREATE INDEX t_by_k ON t(k DESC);
        CREATE VIRTUAL TABLE t_columns USING sieve_index(t);
        ANALYZE""")
    sql = f"SELECT DISTINCT k FROM t {{}} WHERE n BETWEEN 30 AND 60 ORDER BY 1 {order}"
    expected = sqlite3.Cursor(db).execute(sql.format("NOT INDEXED")).fetchall()
    configure(db, "offload", "always")
    assert db.execute(sql.format("")).fetchall() == expected
    assert (None,) in expected


@pytest.mark.parametrize("form", ["SELECT {}", "SELECT DISTINCT 0 * a.n, {} ORDER BY 1"])
def test_a_join_that_is_held_across_a_write_orders_ties_like_a_new_one(form):
    db = sqlite_sieve.connect(":memory:")
    fill = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO"
    db.executescript("""CREATE VIRTUAL TABLE a USING sieve(k INTEGER, n INTEGER);
                        CREATE VIRTUAL TABLE b USING sieve(k INTEGER, n INTEGER)""")
    db.execute(f"{fill} a SELECT i, i FROM n", [20])
    db.execute(f"{fill} b SELECT 201 - i, i FROM n", [200])
    sql = form.format("a.n, b.n FROM a JOIN b ON a.k = b.k")
    assert len(db.execute(sql).fetchall()) == 20
    db.execute(f"{fill} a SELECT 20 + i, i FROM n", [2000])
    assert db.execute(sql).fetchall() == db.execute(f"{sql} -- anew").fetchall()


@pytest.mark.parametrize(
    ("join", "computed"), [("LEFT JOIN", "6"), ("JOIN", "coalesce(s, 'none')")]
)
def test_a_bare_column_of_a_subquery_is_sqlites_over_no_rows(join, computed):
    db = sqlite_sieve.connect(":memory:")
    db.executescript(TIED)
    sql = f"""SELECT max(b.n), b.c FROM t a {join} (SELECT *, {computed} AS c FROM t WHERE g = 1) b
              ON a.n = b.n WHERE b.x + a.x"""
    expected = sqlite3.Cursor(db).execute(sql).fetchall()
    assert [db.execute(sql).fetchall() for _ in range(20)] == [expected] * 20
    configure(db, "offload", "always")
    with pytest.raises(sqlite3.OperationalError, match="bare column"):
        db.execute(sql).fetchall()


def test_a_join_of_sqlites_over_a_block_orders_ties_alike_for_every_limit():
    db = sqlite_sieve.connect(":memory:")
    db.executescript("""
        CREATE TABLE a(k TEXT COLLATE NOCASE, n INTEGER);
        INSERT INTO a VALUES ('k', -2), ('K', -3);
        CREATE TABLE b(id INTEGER, name TEXT);
        INSERT INTO b VALUES (1, 'b');
        CREATE VIRTUAL TABLE t USING sieve(k TEXT COLLATE NOCASE, kind TEXT, id INTEGER);
        INSERT INTO t VALUES ('k', 'x', 1)""")
    configure(db, "offload", "always")
    sql = """SELECT n FROM (SELECT *, 1 AS one FROM t WHERE kind IS 'x') t, a JOIN b ON t.id = b.id
             WHERE a.k = t.k ORDER BY name DESC"""
    whole = db.execute(sql).fetchall()
    assert sorted(whole) == [(-3,), (-2,)]
    for limit in 1, 2, 3, 6, 1000:
        assert db.execute(f"{sql} LIMIT {limit}").fetchall() == whole[:limit]


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_ties_of_a_subquery_in_order_by_fall_alike_with_a_limit(offload):
    db = sqlite_sieve.connect(":memory:")
    db.executescript("""
        CREATE TABLE a(k INTEGER);
        INSERT INTO a VALUES (7), (8);
        CREATE TABLE none(k INTEGER);
        CREATE VIRTUAL TABLE b USING sieve(k INTEGER, m INTEGER, n INTEGER);
        INSERT INTO b VALUES (1, NULL, 0), (2, 12, 1);
        CREATE VIRTUAL TABLE c USING sieve(k TEXT);
        INSERT INTO c SELECT 'k' || (key + 5) FROM json_each('[0,0,0,0,0,0,0,0,0,0,0]');
        CREATE VIRTUAL TABLE t USING sieve(c TEXT, a INTEGER, b INTEGER, d INTEGER);
        INSERT INTO t VALUES ('k11', 8, 1, 1), (NULL, NULL, 2, NULL), ('k10', 1, 2, 2),
            ('k6', NULL, 2, 3), ('k13', 7, 2, 4), (NULL, 1, 2, 5), ('k11', NULL, 2, 6)""")
    configure(db, "offload", offload)
    sql = """SELECT (SELECT min(k) FROM none WHERE k = t.d), n FROM t, b, a, c
             WHERE m NOT IN (SELECT value FROM json_each('[]'))
               AND a.k = t.a AND t.b = b.k AND t.c = c.k ORDER BY 1"""
    whole = db.execute(sql).fetchall()
    assert sorted(whole) == [(None, 0), (None, 1)]
    assert db.execute(f"{sql} LIMIT 2").fetchall() == whole
