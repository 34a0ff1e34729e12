"""sieve_split's three steps, run over shards, give what SQLite gives for the whole table."""

import random
import sqlite3
import statistics
from contextlib import ExitStack, closing

import pytest

import sqlite_sieve
from test_kernels import VARIANCE

COLUMNS = "id INTEGER, k, n TEXT COLLATE NOCASE, x INTEGER, r REAL, day DATE"
OTHERS = """
CREATE TABLE d(id INTEGER PRIMARY KEY, label TEXT);
INSERT INTO d VALUES (1, 'one'), (2, 'two'), (3, 'one');
CREATE VIEW positive AS SELECT * FROM f WHERE x > 0;
"""
BUCKETS = 3

generator = random.Random(1)
ROWS = [
    (
        i,
        generator.choice([5, 5.0, 0, -0.0, "5", None, b"5"]),
        generator.choice(["a", "A", "b", "B", None]),
        generator.choice([None, -1, 1, 2, 3, 4]),
        generator.randrange(100) / 4,
        generator.choice(["2024-01-01", "2024-02-01", 7]),
    )
    for i in range(200)
]
SHARDS = [ROWS[:1], [], ROWS[1:90], ROWS[90:]]


class Squares:
    def __init__(self):
        self.total = 0

    def step(self, value):
        self.total += (value or 0) ** 2

    def finalize(self):
        return self.total


class Merge(Squares):
    def step(self, value):
        self.total += value or 0


def fill(db, name, columns, rows, module=""):
    db.execute(f"CREATE {module and 'VIRTUAL'} TABLE {name} {module}({columns})")
    marks = ", ".join("?" * len(columns.split(",")))
    db.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)


def prepared(db, rows, module):
    fill(db, "f", COLUMNS, rows, module)
    db.executescript(OTHERS)
    db.create_aggregate("squares", 1, Squares)
    db.create_aggregate("squares_state", 1, Squares)
    db.create_aggregate("squares_merge", 1, Merge)
    db.create_aggregate("holistic", 1, Squares)
    return db


def run_split(connect, sql, parameters=(), offload="auto"):
    def run(statement, shard=(), table=None, rows=(), width=0):
        db = prepared(connect(), shard, "USING sieve")
        if table:
            module = "USING sieve" if table == "sieve_partials" else ""
            fill(db, table, ", ".join(f"c{i}" for i in range(width)), rows, module)
        by_sqlite = "variance_merge" in statement
        db.execute("SELECT sieve_config('offload', ?)", ["auto" if by_sqlite else offload])
        (text,) = db.execute("SELECT sieve_rewrite(?)", [statement]).fetchone()
        cursor = sqlite3.Cursor(db).execute(text, parameters if "?" in statement else ())
        return cursor.fetchall(), len(cursor.description)

    planner = prepared(connect(), [], "USING sieve")
    steps = planner.execute("SELECT * FROM sieve_split(?, 'f')", [sql]).fetchone()
    partial, merge, final = steps
    parts = [run(partial, shard) for shard in SHARDS]
    rows, width = [row for part, _ in parts for row in part], parts[0][1]
    if merge:
        buckets = [[row for row in rows if row[0] % BUCKETS == i] for i in range(BUCKETS)]
        parts = [run(merge, (), "sieve_partials", b, width) for b in buckets if b]
        parts = parts or [run(merge, (), "sieve_partials", [], width)]
        rows, width = [row for part, _ in parts for row in part], parts[0][1]
    return run(final, (), "sieve_merged", rows, width)[0] if final else rows, steps


def assert_right(rows, sql, parameters=()):
    with closing(prepared(sqlite3.connect(":memory:"), ROWS, "")) as whole:
        expected = whole.execute(sql, parameters).fetchall()
    order = list if "ORDER BY" in sql.rpartition(")")[2] else sorted
    assert order(map(repr, rows)) == order(map(repr, expected))


@pytest.mark.parametrize(
    ("sql", "steps"),
    [
        ("SELECT count(*), count(x), sum(x), total(r), avg(x), min(day), max(r) FROM f", "pm"),
        ("SELECT count(*), sum(x), avg(x), count(DISTINCT x), holistic(x) FROM f WHERE 0", "pm"),
        ("SELECT count(*), sum(x), count(DISTINCT x) FROM f WHERE id < 0", "pm"),
        ("SELECT count(*), sum(r) FROM f GROUP BY k", "pm"),
        ("SELECT lower(n), n = 'A', upper(max(n)), count(DISTINCT n) FROM f GROUP BY n", "pm"),
        ("SELECT x, avg(r) FILTER (WHERE id % 2) FROM f GROUP BY x HAVING x <> '2'", "pm"),
        ("SELECT day, day = '7', sum(DISTINCT x) FILTER (WHERE r > 24) FROM f GROUP BY day", "pm"),
        ("SELECT count(DISTINCT x), count(DISTINCT k), sum(id), 1 FROM f GROUP BY 4", "pm"),
        ("SELECT max(r * 1000 + id), id FROM f", "pm"),
        ("SELECT count(*), id FROM f WHERE id = 150", "pm"),
        (
            "SELECT x, squares(x), holistic(r), length(group_concat(id, '--')) FROM f GROUP BY x",
            "pm",
        ),
        ("SELECT DISTINCT x FROM positive", "pm"),
        ("SELECT label, sum(r) FROM f LEFT JOIN d ON d.id = x GROUP BY 1 ORDER BY label", "pmf"),
        ("SELECT x, rank() OVER (ORDER BY sum(r)) FROM f GROUP BY x", "pmf"),
        ("SELECT id, r * 2 FROM f WHERE x IN (SELECT id FROM d)", "p"),
        ("SELECT id, day FROM f ORDER BY r DESC, id LIMIT 5", "pf"),
        ("SELECT id FROM f ORDER BY n, id LIMIT 5 OFFSET 70", "pf"),
    ],
)
def test_same_answer(connect, sql, steps):
    rows, texts = run_split(connect, sql)
    assert_right(rows, sql)
    assert "".join(letter for letter, text in zip("pmf", texts, strict=True) if text) == steps


def test_on_the_device(connect):
    sql = "SELECT x, avg(r) FROM f WHERE id > ? GROUP BY x"
    assert_right(run_split(connect, sql, [20], "always")[0], sql, [20])


def test_an_aggregate_with_a_state_is_combined(connect):
    sql = "SELECT x, squares(r) FROM f GROUP BY x"
    rows, (partial, merge, _) = run_split(connect, sql)
    assert_right(rows, sql)
    assert "squares_state" in partial
    assert "squares_merge" in merge


@pytest.fixture
def connect_with_variance():
    with ExitStack() as opened:

        def open_connection():
            db = sqlite_sieve.connect(":memory:", isolation_level=None, kernels=True)
            opened.enter_context(closing(db))
            db.execute("SELECT sieve_define_aggregate('variance', ?)", [VARIANCE]).fetchall()
            return db

        yield open_connection


@pytest.mark.parametrize(("scale", "offload"), [(1, "always"), (10**12, "always"), (1, "never")])
def test_a_users_aggregate_sends_its_states(connect_with_variance, scale, offload):
    """Keys that lie far apart are hashed, which gathers the rows. One group has only NULLs."""
    sql = f"SELECT x * {scale}, variance(r) FILTER (WHERE x > 0) FROM f GROUP BY 1"
    rows, (partial, merge, _) = run_split(connect_with_variance, sql, offload=offload)
    assert "variance_state" in partial
    assert "variance_merge" in merge
    expected = {None: None, -scale: None} | {
        x * scale: statistics.pvariance(row[4] for row in ROWS if row[3] == x) for x in range(1, 5)
    }
    assert dict(rows) == pytest.approx(expected)


def test_what_is_no_state_is_not_merged(connect_with_variance):
    db = connect_with_variance()
    assert db.execute("SELECT variance_merge(NULL)").fetchall() == [(None,)]
    for value in ["1", "x''", "zeroblob(24)"]:
        with pytest.raises(sqlite3.OperationalError, match=r"takes what variance_state\(\) gives"):
            db.execute(f"SELECT variance_merge({value})").fetchall()
    db.create_function("other_merge", 1, abs)
    with pytest.raises(sqlite3.OperationalError, match="already a SQL function other_merge"):
        db.execute("SELECT sieve_define_aggregate('other', ?)", [VARIANCE])


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT 1 FROM f, positive", "reads f more than once"),
        ("SELECT x - (SELECT avg(x) FROM f) FROM f", "reads f more than once"),
        ("SELECT 1 FROM d", "does not read f"),
        ("SELECT 1 FROM d LEFT JOIN positive USING (id)", "right side of a LEFT JOIN"),
        ("SELECT max(c) FROM (SELECT count(*) c FROM f GROUP BY x)", "in a subquery"),
        ("SELECT 1 FROM d WHERE id IN (SELECT x FROM f)", "in a subquery"),
        ("SELECT max(rowid) FROM f", "rowids of its own"),
        ("SELECT x FROM f UNION SELECT 1", "compound"),
        ("SELECT x - a FROM f, mean", "mean may read f too"),
        ("SELECT x - c0 FROM f, sieve_query('SELECT avg(x) FROM f')", "reads sieve_query"),
    ],
)
def test_refusals(db, sql, reason):
    prepared(db, [], "USING sieve")
    db.execute("CREATE VIRTUAL TABLE temp.mean USING sieve_view(SELECT avg(x) AS a FROM f)")
    with pytest.raises(sqlite3.OperationalError, match=f"^cannot split the query: .*{reason}"):
        db.execute("SELECT * FROM sieve_split(?, 'f')", [sql])
