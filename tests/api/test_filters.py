"""The built-in device's tests of codes, its loops and its patterns, and subqueries that the outer
rows filter, over several blocks of rows. Expected rows come from ordinary tables."""

import sqlite3
from random import Random

import pytest

import sqlite_sieve
from device_answers import device_rows, rewritten_rows

ROWS = 40_003
WORDS = ["special", "SPECIAL", "specia", "requests", "s", "", "é", "a\0special", "x" * 70]
FACTS = "id INTEGER, run INTEGER, tiny INTEGER, small INTEGER, key INTEGER, wide INTEGER, note TEXT"
KEYS = {"tiny": 60, "small": 2100, "key": 90_000}


def fill(connection, create):
    rng = Random(1)
    connection.execute(create.format("t", FACTS))
    connection.executemany(
        "INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            (
                i,
                i // 5 * 3,
                None if i % 17 == 0 else rng.randrange(KEYS["tiny"]),
                *(rng.randrange(-5, KEYS[name]) for name in ("small", "key")),
                rng.randrange(-(2**62), 2**62),
                "".join(rng.choices(WORDS, k=rng.randrange(4))) + str(i) * (i % 9 > 0),
            )
            for i in range(ROWS)
        ),
    )
    connection.execute("DELETE FROM t WHERE id % 1001 = 3 OR id BETWEEN 9000 AND 9100")
    connection.execute(create.format("d", "k INTEGER, share INTEGER"))
    connection.executemany(
        "INSERT INTO d VALUES (?, ?)", ((k, rng.randrange(100)) for k in range(30_000))
    )
    for size in 40, 1023, 2046:
        connection.execute(create.format(f"d{size}", "k INTEGER, share INTEGER"))
        connection.execute(f"INSERT INTO d{size} SELECT * FROM d WHERE k BETWEEN 2 AND {size + 1}")
    connection.commit()


@pytest.fixture(scope="module")
def plain():
    connection = sqlite3.connect(":memory:")
    fill(connection, "CREATE TABLE {}({})")
    connection.executescript("CREATE INDEX by_run ON t(run); CREATE INDEX by_small ON t(small)")
    yield connection
    connection.close()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    file = tmp_path_factory.mktemp("filters") / "test.db"
    connection = sqlite_sieve.connect(file)
    fill(connection, "CREATE VIRTUAL TABLE {} USING sieve({})")
    connection.close()
    return file


@pytest.fixture
def check(connect, path, plain):
    """Gives the forced run's profile."""

    def check(sql, *parameters):
        db = connect(path)
        expected = plain.execute(sql, parameters).fetchall()
        assert rewritten_rows(db, sql, parameters) == expected
        db.execute("SELECT sieve_config('compile', 'never')")
        assert device_rows(db, sql, parameters) == expected
        return db.execute("SELECT operation, detail FROM sieve_profile").fetchall()

    return check


@pytest.mark.parametrize(
    "condition",
    [
        "tiny < 30 AND small >= 2000 AND key <> 7 AND wide > 0",
        "tiny IS NULL OR (small < 10 AND NOT key BETWEEN 100 AND 80000)",
        "tiny IN (0, 3, 31, 32, 59) AND small NOT IN (1, 127, 128, 1024, 2047, 2099)",
        "key IN (0, 31, 32, 1000, 65536, 89999) OR id = 40002",
        "id > 39000 AND tiny > 1 AND small > 3",
        "small > 20",
        " OR ".join(f"small = {n * n}" for n in range(30)),
        " AND ".join(f"key <> {n}" for n in range(30)),
    ],
)
def test_tests_of_codes(check, condition):
    check(f"SELECT count(*), sum(id), max(small) FROM t WHERE {condition}")
    check(f"SELECT id FROM t WHERE ({condition}) AND id % 7 = 0 ORDER BY id")


@pytest.mark.parametrize("table", ["d40", "d1023", "d2046", "d"])
@pytest.mark.parametrize("column", list(KEYS))
def test_bitmaps_of_joins(check, table, column):
    join = (
        f"SELECT count(*), sum(id) FROM t JOIN {table} ON {column} = k WHERE share < ? AND id > ?"
    )
    for share, first in (1, 0), (50, 0), (99, 0), (50, ROWS - 70):
        check(join, share, first)
    check(f"SELECT count(*), sum(id) FROM t WHERE {column} NOT IN (SELECT k FROM {table})")


@pytest.mark.parametrize(
    "condition",
    [
        "note LIKE '%special%requests%'",
        "note GLOB '*SPECIAL[0-9]*'",
        "note NOT LIKE '%al_1%'",
        "note LIKE '%éspecia%' AND id % 3 = 0",
        "substr(note, 2) LIKE 'pe%99'",
        f"note LIKE '%{'x' * 141}%'",
        "substr(note, 1, 7) IN ('special', 'specia1', 's', '', 'é1')",
        "note >= 'special' OR note < 'SPECIA'",
        "substr(note, 1, 8) = 'SPECIAL' COLLATE NOCASE",
    ],
)
def test_patterns_and_short_constants(check, condition):
    check(f"SELECT count(*), sum(id) FROM t WHERE {condition}")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT run, count(*), sum(small), max(wide) FROM t GROUP BY run",
        "SELECT id % 7, count(*), min(wide), sum(key / 7), sum(small % 3) FROM t GROUP BY 1",
        "SELECT count(*), sum(b.id) FROM t a JOIN t b ON a.run = b.run",
        "SELECT count(*), sum(b.id) FROM t a JOIN t b ON a.small = b.small WHERE a.id < 999",
        """SELECT count(*), count(b.id), sum(b.id) FROM t a
           LEFT JOIN t b ON a.small = b.small AND b.id % 31 = a.tiny""",
    ],
)
def test_groups_and_chains(check, sql):
    check(sql)


OTHER = "SELECT 1 FROM t b WHERE b.run = a.run AND b.small > a.small"


@pytest.mark.parametrize(
    "condition",
    [
        f"EXISTS ({OTHER})",
        f"NOT EXISTS ({OTHER} AND b.tiny < 9) AND EXISTS ({OTHER})",
        f"(key < 500 OR NOT EXISTS ({OTHER}))",
        "id > (SELECT avg(id) FROM t b WHERE b.run = a.run)",
        "small IN (SELECT small FROM t b WHERE b.run = a.run AND b.id % 2 = 0)",
    ],
)
def test_outer_rows_filter_a_subquerys_own(check, condition):
    sql = f"SELECT count(*), sum(id) FROM t a WHERE {condition} AND tiny < ?"
    few, most = (
        sum(operation == "build" for operation, _ in check(sql, limit)) for limit in (2, 59)
    )
    assert few > most
