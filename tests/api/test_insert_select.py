"""INSERT ... SELECT from Sieve's tables into a column table, beside the same on ordinary tables."""

import sqlite3
from random import Random

import pytest

from device_answers import counter, rewritten_rows

SOURCE = "id INTEGER, n INTEGER, r REAL, d DECIMAL, s TEXT, u TEXT, digits TEXT, x"
ODD = [None, 1, 2.0, 2.5, -0.0, 2**63 - 1, -(2**63), 1e30, "a", "", " 7 ", "1e2", b"\0", b""]


def source_rows(count):
    rng = Random(count)

    def or_null(value):
        return None if rng.random() < 0.03 else value

    return [
        (
            i,
            or_null(rng.randrange(-50, 50)),
            or_null(rng.uniform(-1e3, 1e3)),
            or_null(rng.randrange(40) / 4),
            or_null(f"s{rng.randrange(20)}"),
            or_null(f"unique {rng.random()}"),
            or_null(str(rng.randrange(30) / 2)),
            rng.choice(ODD),
        )
        for i in range(count)
    ]


class Twins:
    """The tables `source` and `target`, in columns and as ordinary tables."""

    def __init__(self, db, offload):
        self.db, self.plain = db, sqlite3.connect(":memory:", isolation_level=None)
        db.isolation_level = None
        db.execute("SELECT sieve_config('offload', ?), sieve_config('compile', 'never')", [offload])

    def create(self, target, rows=20000):
        for name, columns in ("source", SOURCE), ("target", target):
            self.db.execute(f"CREATE VIRTUAL TABLE {name} USING sieve({columns})")
            self.plain.execute(f"CREATE TABLE {name}({columns})")
        self.both("BEGIN")
        values = source_rows(rows)
        for each in self.db, self.plain:
            each.executemany("INSERT INTO source VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
        self.both("COMMIT")

    def both(self, sql):
        self.db.execute(sql)
        self.plain.execute(sql)

    def insert(self, sql, parameters=()):
        """Whether the rows went as columns."""
        outcomes = []
        for each, run in (self.plain, sqlite3.Connection.execute), (self.db, rewritten_rows):
            try:
                returned = list(run(each, sql, parameters))
            except sqlite3.IntegrityError as error:
                returned = str(error)
            outcomes.append((returned, each.execute("SELECT changes()").fetchone()))
            if not isinstance(returned, str):
                outcomes[-1] += each.execute("SELECT last_insert_rowid()").fetchone()
        assert outcomes[1] == outcomes[0]
        steps = self.db.execute("SELECT operation FROM sieve_profile").fetchall()
        self.compare()
        return ("write",) in steps

    def compare(self):
        listing = "SELECT rowid, * FROM target"
        rows, expected = (each.execute(listing).fetchall() for each in (self.db, self.plain))
        pairs = zip(rows, expected, strict=True)
        assert next((pair for pair in pairs if repr(pair[0]) != repr(pair[1])), None) is None
        assert self.db.execute("SELECT sieve_check('target')").fetchone() == ("ok",)


@pytest.fixture(params=["always", "auto"])
def twins(db, request):
    return Twins(db, request.param)


@pytest.mark.parametrize("declared", ["", "INTEGER", "REAL", "TEXT"])
def test_every_kind_of_value_takes_the_targets_affinity(twins, declared):
    twins.create(", ".join(f"c{i} {declared}" for i in range(11)))
    assert twins.insert("INSERT INTO target SELECT *, n * r, d + n, NULL FROM source")


def test_many_segments_follow_a_tail_and_sqlite_reads_no_row(twins):
    twins.create("a INTEGER, b TEXT, c DECIMAL, unnamed", rows=300000)
    twins.both("INSERT INTO target(rowid, a) VALUES (-5, 1), (70, 2)")
    sql = "INSERT INTO main.TARGET(c, B, a) SELECT d, s, id FROM source WHERE id >= ?"
    twins.both("BEGIN")
    scans = counter(twins.db, "plain_scans")
    rewritten_rows(twins.db, sql, [0])
    assert counter(twins.db, "plain_scans") == scans
    twins.both("ROLLBACK")
    assert twins.insert(sql, [10])


@pytest.mark.parametrize(
    "select",
    [
        "SELECT s, count(*) FROM source GROUP BY s",
        "SELECT u, id FROM source ORDER BY r DESC, id",
        "SELECT s, rank() OVER (PARTITION BY s ORDER BY id) FROM source",
        "SELECT s, n FROM source UNION SELECT digits, id FROM source",
        "SELECT max(u), 1 FROM source",
    ],
)
def test_results_of_further_steps(twins, select):
    twins.create("a, b")
    assert twins.insert(f"INSERT INTO target {select}")
    assert twins.insert(f"WITH named AS (SELECT 1) REPLACE INTO target(b, a) {select}")


def test_no_rows(twins):
    twins.create("a, b")
    twins.both("INSERT INTO target VALUES (1, 2)")
    assert not twins.insert("INSERT INTO target SELECT id, s FROM source WHERE n = 1000")


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO target(rowid, a) SELECT 2 * id + 100000, n FROM source",
        "INSERT INTO target(a, a) SELECT id, n FROM source",
        "INSERT INTO target SELECT id, s FROM source RETURNING a, b",
        "INSERT INTO target SELECT a + 1, b FROM target WHERE a % 2 = 0",
    ],
)
def test_what_goes_row_by_row(twins, sql):
    twins.create("a, b")
    assert twins.insert("INSERT INTO target SELECT id, u FROM source")
    assert not twins.insert(sql)


@pytest.mark.parametrize("conflict", ["ABORT", "FAIL", "IGNORE"])
def test_not_null(twins, conflict):
    twins.create("a NOT NULL, b")
    insert = f"INSERT OR {conflict} INTO target"
    assert twins.insert(f"{insert} SELECT n, s FROM source WHERE n > -45")
    twins.both("BEGIN")
    assert not twins.insert(f"{insert} SELECT n, s FROM source")
    assert not twins.insert(f"{insert}(b) SELECT s FROM source WHERE id >= 0")


def test_an_ordinary_table_whose_trigger_writes_to_a_column_table(twins):
    twins.create("a, b")
    twins.both("CREATE TEMP TABLE passing(a, b)")
    twins.both(
        "CREATE TEMP TRIGGER onward AFTER INSERT ON passing "
        "BEGIN INSERT INTO target VALUES (new.b, new.a); END"
    )
    assert not twins.insert("INSERT INTO passing SELECT s, id FROM source ORDER BY r, id")


def test_an_interrupt_among_the_counted_rows_undoes_all(twins):
    twins.create("a, b")
    sql = "INSERT INTO target SELECT id, s FROM source"
    (rewritten,) = twins.db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    twins.db.set_progress_handler(lambda: True, 50000)
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        twins.db.execute(rewritten)
    twins.db.set_progress_handler(None, 0)
    assert twins.db.execute("SELECT rows FROM sieve_profile WHERE operation = 'write'").fetchall()
    twins.both("INSERT INTO target VALUES (1, 2)")
    twins.compare()
