"""Groups that outgrow a thread's own cells, and the first rows of an order, on all cores."""

import shutil
import sqlite3
from random import Random

import pytest

import sqlite_sieve
from device_answers import device_rows, rewritten_rows

ROWS = 300000
COLUMNS = "id INTEGER, wide INTEGER, code INTEGER, hot INTEGER, n INTEGER, page TEXT"


def fill(connection):
    rng = Random(1)
    users = [rng.randrange(-(2**63), 2**63) for _ in range(ROWS // 3)]
    connection.executemany(
        "INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)",
        (
            (
                i,
                users[int(rng.random() ** 3 * len(users))],
                rng.randrange(ROWS // 2),
                7 if rng.random() < 0.9 else rng.randrange(2**40),
                rng.choice([None, *range(-3, 9)]),
                f"/page/{int(rng.random() ** 2 * 30000)}",
            )
            for i in range(ROWS)
        ),
    )
    connection.commit()


@pytest.fixture(scope="module")
def plain():
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE t({COLUMNS})")
    fill(connection)
    yield connection
    connection.close()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    file = tmp_path_factory.mktemp("groups") / "test.db"
    connection = sqlite_sieve.connect(file)
    connection.execute(f"CREATE VIRTUAL TABLE t USING sieve({COLUMNS})")
    fill(connection)
    connection.close()
    return file


@pytest.fixture
def db(connect, path):
    connection = connect(path)
    connection.execute("SELECT sieve_config('compile', 'never')")
    return connection


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT wide, count(*), sum(n), max(id) FROM t GROUP BY wide",
        "SELECT code, count(n), min(id) FROM t GROUP BY code",
        "SELECT hot, count(*), max(n) FROM t GROUP BY hot",
        "SELECT wide, hot, id % 3, count(*) FROM t GROUP BY 1, 2, 3",
        "SELECT code, code - 1, n, code / n, n * 0.5, count(*) FROM t GROUP BY 1, 2, 3, 4, 5",
        "SELECT n, count(DISTINCT wide), count(DISTINCT page) FROM t GROUP BY n",
        "SELECT code % 5, sum(n + 1), sum(n + 40), sum(id + -7), avg(n + 2 + 3) FROM t GROUP BY 1",
        "SELECT sum(n + 1) FILTER (WHERE id < 0), total(n + 1), sum(id + 9000000000000) FROM t",
        "SELECT wide, count(*) AS c FROM t GROUP BY wide ORDER BY c DESC, wide LIMIT 10",
        "SELECT wide, count(*) AS c FROM t GROUP BY wide ORDER BY c, wide LIMIT 10 OFFSET 200",
        "SELECT hot, count(*) AS c FROM t GROUP BY hot ORDER BY c DESC, hot DESC LIMIT 5",
        "SELECT wide FROM t GROUP BY wide LIMIT 3",
        "SELECT code, sum(n) AS s FROM t GROUP BY code HAVING count(*) > 9 ORDER BY s, 1 LIMIT 7",
        "SELECT * FROM t ORDER BY id DESC LIMIT 1",
        "SELECT * FROM t ORDER BY abs(id - 150000), id LIMIT 9",
        "SELECT page, id FROM t WHERE code < 40 ORDER BY wide, id LIMIT 20 OFFSET 3",
        "SELECT id, page FROM t ORDER BY n NULLS LAST, id LIMIT 4",
        "SELECT id, n FROM t WHERE hot <> 7 AND id < 200000 OR code = 5",
    ],
)
def test_the_rows_are_sqlites(db, plain, sql):
    expected = plain.execute(sql).fetchall()
    assert expected
    assert device_rows(db, sql) == expected
    db.execute("SELECT sieve_config('offload', 'auto')")
    assert rewritten_rows(db, sql) == expected


def test_only_the_wanted_rows_leave_the_engine(db):
    seen = []
    db.create_function("seen", 1, seen.append)
    device_rows(db, "SELECT seen(code) FROM t WHERE n > 0 ORDER BY id DESC LIMIT 10")
    assert len(seen) == 10


def test_a_few_rows_load_no_column_that_is_only_listed(connect, path):
    def scanned_bytes(sql):
        db = connect(path)
        device_rows(db, sql)
        return db.execute(
            "SELECT sum(bytes) FROM sieve_profile WHERE operation = 'scan'"
        ).fetchone()

    order = "FROM t WHERE n = 3 ORDER BY code LIMIT 1"
    assert scanned_bytes(f"SELECT wide, hot {order}") == scanned_bytes(f"SELECT code {order}")


def test_a_large_dictionarys_codes_hold_after_a_write(connect, plain, path, tmp_path):
    """They were worked out for the settled rows, before the fresh one's value got its place."""
    db = connect(shutil.copy(path, tmp_path))
    insert = "INSERT INTO t(id, page) VALUES (-1, '/page/15 and a half')"
    sql = "SELECT page, count(*), min(id) FROM t GROUP BY page"
    db.executescript(f"""SELECT sieve_config('compile', 'never');
        UPDATE t SET page = page || '.'; SELECT sieve_optimize('t'); {insert}""")
    plain.execute("UPDATE t SET page = page || '.'")
    plain.execute(insert)
    expected = plain.execute(sql).fetchall()
    plain.rollback()
    assert device_rows(db, sql) == expected
