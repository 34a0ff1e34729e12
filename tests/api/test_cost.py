"""What offload=auto leaves to SQLite, and why. Each test starts a new process."""

import json
import subprocess
import sys

import pytest

ROWS = 150_000
SETUP = f"""
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, state TEXT, amount INTEGER);
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
INSERT INTO orders SELECT i, i % 5000, char(97 + i % 3), i * 7919 % 1000 FROM n;
CREATE INDEX by_customer ON orders(customer);
CREATE INDEX by_state ON orders(state);
CREATE VIRTUAL TABLE orders_columns USING sieve_index(orders);
CREATE TABLE customers(id INTEGER PRIMARY KEY, email TEXT UNIQUE);
INSERT INTO customers SELECT id, 'c' || id FROM orders WHERE id < 5000;
CREATE VIRTUAL TABLE events USING sieve(id INTEGER, token INTEGER, kind INTEGER);
INSERT INTO events SELECT id, id * 7919 % 1000003, id % 7 FROM orders;
CREATE TABLE visits(id INTEGER PRIMARY KEY, page INTEGER, at TEXT, detail TEXT);
INSERT INTO visits SELECT id, id % 40, datetime(1700000000 + id, 'unixepoch'),
  json_object('n', id % 9, 'id', id) FROM orders;
CREATE INDEX by_page ON visits(page);
CREATE INDEX by_time ON visits(at);
SELECT sieve_create_index('visits');
"""

RUNNER = """
import json, sqlite3, sys
library, path, sql, parameters, times, compiling = json.loads(sys.argv[1])
db = sqlite3.connect(path)
db.enable_load_extension(True)
db.load_extension(library)
db.execute("SELECT sieve_config('compile', ?), sieve_config('threads', 1)", [compiling]).fetchall()
expected = db.execute(sql, parameters).fetchall()
(rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
runs = []
for _ in range(times):
    assert sorted(db.execute(rewritten, parameters)) == sorted(expected)
    stats = dict(db.execute("SELECT name, value FROM sieve_stats"))
    runs.append([stats, db.execute("SELECT group_concat(detail) FROM sieve_profile").fetchone()[0]])
    if stats["device_blocks"] == 2:
        break
print(json.dumps([rewritten != sql, runs]))
"""


@pytest.fixture(scope="module")
def run(library, tmp_path_factory, shell):
    path = str(tmp_path_factory.mktemp("cost") / "orders.db")
    subprocess.run([shell, path, f".load {library}", SETUP], check=True)

    def run_repeatedly(sql, parameters=(), times=1, compiling="auto"):
        request = json.dumps([str(library), path, sql, parameters, times, compiling])
        return json.loads(subprocess.check_output([sys.executable, "-c", RUNNER, request]))

    return run_repeatedly


@pytest.mark.parametrize(
    ("sql", "parameters", "reason"),
    [
        ("SELECT amount FROM orders WHERE id = ?", [7], "by rowid"),
        ("SELECT sum(amount) FROM orders WHERE customer = ?", [7], "through an index"),
        ("SELECT sum(amount) FROM orders WHERE id BETWEEN 10 AND 900", [], "through an index"),
        (
            "SELECT sum(amount) FROM orders JOIN customers c ON customer = c.id WHERE email = ?",
            ["c7"],
            "through an index",
        ),
        ("SELECT max(customer) FROM orders", [], "one end of an index"),
        ("SELECT id FROM orders ORDER BY id DESC LIMIT 3", [], "stops at the LIMIT"),
        ("SELECT * FROM events LIMIT ?", [3], "stops at the LIMIT"),
        ("SELECT kind FROM events WHERE rowid = 9", [], "by rowid"),
        ("SELECT id, kind FROM events", [], "most rows must go back"),
    ],
)
def test_statements_that_stay_as_they_are(run, sql, parameters, reason):
    rewritten, [(stats, profile)] = run(sql, parameters)
    assert not rewritten
    assert reason in profile
    assert stats["device_opens"] == 0


@pytest.mark.parametrize("table", ["orders", "events"])
def test_a_few_bands_of_rowids_are_looked_up(run, table):
    bands = "e.rowid BETWEEN c.id * 100 AND c.id * 100 + 9"
    sql = f"SELECT sum(e.id) FROM customers c JOIN {table} e ON {bands} WHERE c.id < 50"
    stats, profile = run(sql, times=5)[1][-1]
    assert stats["device_blocks"] == 0
    assert "through an index" in profile


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("SELECT kind FROM events WHERE id = ?", [77777]),
        ("SELECT count(*) FROM events WHERE token = 7919", []),
        ("SELECT kind, count(*) FROM events WHERE id BETWEEN ? AND ? GROUP BY kind", [5000, 5900]),
        ("SELECT sum(amount) FROM orders WHERE id > ?", [ROWS - 20]),
    ],
)
def test_look_ups_never_open_the_device(run, sql, parameters):
    assert run(sql, parameters, times=20)[1][-1][0]["device_opens"] == 0
    _, runs = run(sql, parameters, times=20, compiling="always")
    assert runs[-1][0]["device_opens"] == 0
    assert runs[-1][0]["fallbacks"] == 20
    assert "the device takes over" not in runs[-1][1]


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("SELECT kind, sum(token) FROM events GROUP BY kind", []),
        ("SELECT sum(amount) FROM orders WHERE state = ?", ["b"]),
        ("SELECT id FROM orders WHERE amount = ? OR customer + 0 = 9", [5]),
    ],
)
def test_repeated_queries_pay_for_the_device(run, sql, parameters):
    _, runs = run(sql, parameters, times=2)
    assert (runs[-1][0]["device_blocks"], runs[-1][0]["device_opens"]) == (2, 0)
    _, runs = run(sql, parameters, times=3000, compiling="always")
    assert runs[0][0]["device_opens"] == 0
    assert "starting the device and uploading take about" in runs[0][1]
    assert runs[-1][0]["device_blocks"] == 2
    assert runs[-1][0]["fallbacks"] == len(runs) - 2 == runs[-2][0]["fallbacks"]


@pytest.mark.parametrize(
    ("sql", "work"),
    [
        ("SELECT sum(detail ->> 'n') FROM visits WHERE page = 7", "computing a function"),
        ("SELECT max(at), count(*) FROM visits WHERE page = 7", "loading the columns"),
        ("SELECT count(DISTINCT at) FROM visits WHERE page = 7", "making a dictionary"),
    ],
)
def test_work_on_all_rows_waits_while_sqlite_reads_few(run, sql, work):
    _, runs = run(sql, times=3000)
    assert runs[0][0]["device_blocks"] == 0
    assert work in runs[0][1]
    assert runs[-1][0]["device_blocks"] == 2


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM customers c LEFT JOIN orders o ON o.amount = c.id WHERE o.id IS NULL",
        "SELECT count(*) FROM orders o LEFT JOIN customers c ON c.id = o.amount AND o.id = 7",
        "SELECT sum(amount) FROM orders WHERE id > (SELECT max(id) / 10 FROM orders)",
        "SELECT sum(amount) FROM orders WHERE customer IN (SELECT page FROM visits WHERE id % 2)",
    ],
)
def test_what_only_looks_like_a_look_up_runs_on_the_device_at_once(run, sql):
    _, [(_, profile)] = run(sql)
    assert "into one row" in profile


@pytest.mark.parametrize(
    "condition",
    [
        "id > (SELECT max(id) - 9 FROM orders)",
        "customer IN (SELECT value FROM json_each('[1, 2]'))",
        "(customer, state) IN (SELECT id, 'a' FROM customers WHERE id < 3)",
    ],
)
def test_a_few_rows_that_a_subquery_names_stay_in_sqlite(run, condition):
    _, [(stats, _)] = run(f"SELECT sum(amount) FROM orders WHERE {condition}")
    assert stats["device_blocks"] == 0


def test_counting_a_range_of_a_btree_makes_no_dictionary(run):
    _, [(stats, _)] = run("SELECT count(*) FROM visits WHERE at >= '2023-11-16 14'")
    assert stats["device_blocks"] == 0
    assert stats["host_cache_bytes"] < 100000


@pytest.mark.parametrize(
    "subquery",
    [
        "SELECT customer, sum(amount) AS v FROM orders GROUP BY customer",
        "SELECT customer, rank() OVER (PARTITION BY customer ORDER BY amount) AS v FROM orders",
    ],
)
def test_a_look_up_through_a_subquery_stays_in_sqlite(run, subquery):
    _, runs = run(f"SELECT sum(v) FROM ({subquery}) WHERE customer = 7", times=2)
    assert runs[-1][0]["device_blocks"] == 0


@pytest.mark.parametrize(
    "condition",
    [
        "b.id BETWEEN a.id - a.id % 3 AND a.id",
        "b.id = a.id + 1 OR b.id = a.customer",
        "b.id IN (a.id + 1, a.id * 2)",
        "b.customer > a.id AND b.customer < a.id + a.id % 3",
    ],
)
def test_joins_through_a_btree_stay_in_sqlite(run, condition):
    _, runs = run(f"SELECT sum(b.amount) FROM orders a JOIN orders b ON {condition}", times=3)
    assert runs[-1][0]["device_opens"] == 0
    assert "joins through an index" in runs[-1][1]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT customer, sum(amount) FROM orders GROUP BY customer LIMIT 3",
        "SELECT DISTINCT amount FROM orders LIMIT 3",
        "SELECT EXISTS (SELECT 1 FROM orders WHERE amount > 900)",
        "SELECT sum(amount) FROM orders WHERE customer = 7 OR id = 9",
        "SELECT sum(amount) FROM orders WHERE customer IN (SELECT id FROM customers WHERE id < 4)",
        "SELECT id FROM orders WHERE amount > 5 UNION ALL SELECT id FROM customers LIMIT 3",
    ],
)
def test_what_sqlite_ends_early_loses_no_time(run, sql):
    _, runs = run(sql, times=60)
    assert runs[-1][0]["device_opens"] == 0


def test_a_block_that_runs_far_too_long_is_handed_back_once(db):
    """SQLite looks no further than a row's first match. Kernels start from the other end."""
    db.executescript("""
      CREATE VIRTUAL TABLE t USING sieve(k INT, v INT);
      WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
      INSERT INTO t SELECT 0, i FROM n""")
    sql = "SELECT count(*) FROM t a WHERE EXISTS (SELECT 1 FROM t WHERE k = a.k AND v < 2 + a.k)"
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    reasons = []
    while len(reasons) < 50 and not any("last tried" in reason for reason in reasons):
        assert db.execute(rewritten).fetchall() == [(200000,)]
        reasons += db.execute("SELECT group_concat(detail) FROM sieve_profile").fetchone()
    assert "handed back" in reasons[-2]
    assert "when it last tried this" in reasons[-1]


def test_a_block_that_is_measured_slower_goes_back_to_sqlite(db):
    """As above, but on so few rows that a run ends before it would be handed back."""
    db.executescript("""
      CREATE VIRTUAL TABLE t USING sieve(k INT, v INT);
      WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
      INSERT INTO t SELECT i % 20, i FROM n;
      SELECT sieve_config('compile', 'never')""")
    sql = "SELECT count(*) FROM t a WHERE EXISTS (SELECT 1 FROM t WHERE k = a.k AND v < 21 + a.k)"
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    reasons = []
    while len(reasons) < 10 and not any("last tried" in reason for reason in reasons):
        assert db.execute(rewritten).fetchall() == [(20000,)]
        reasons += db.execute("SELECT group_concat(detail) FROM sieve_profile").fetchone()
    assert "when it last tried this" in reasons[-1]


@pytest.mark.parametrize(("pattern", "blocks"), [("c%", 1), ("c77", 0)])
def test_the_rows_that_a_small_subquery_leads_to_are_counted(run, pattern, blocks):
    sql = """SELECT sum(amount) FROM orders WHERE customer IN
             (SELECT id FROM customers WHERE email LIKE ?)"""
    _, [(stats, _)] = run(sql, [pattern])
    assert stats["device_blocks"] == blocks


def test_an_order_by_a_subquery_is_not_left_to_sqlite_for_its_limit(run):
    sql = """SELECT id, (SELECT sum(amount) FROM orders WHERE customer = c.id) AS total
             FROM customers AS c ORDER BY total DESC, id LIMIT 3"""
    _, [(stats, _)] = run(sql)
    assert stats["device_blocks"] > 0
