"""Text with many values is tested, measured and ranked without a dictionary of the whole column."""

import shutil
import sqlite3
from datetime import datetime, timedelta
from random import Random

import pytest

import sqlite_sieve
from device_answers import counter, device_rows, rewritten_rows

ROWS = 200000
COLUMNS = "id INTEGER, page TEXT, at TEXT, stamp TEXT, odd"
ODD_TIMES = [
    "",
    "2",
    "2024-",
    "2024-03-01",
    "2024-03-01T00:00:00Z",
    "2024-03-0x",
    "20é",
    "now",
    "!",
]
DICTIONARY_BYTES = 4 * ROWS  # of the rows' codes, which making one leaves in the host cache


def fill(connection):
    rng = Random(1)
    start = datetime(2024, 3, 1)

    def time(step):
        return str(start + timedelta(seconds=rng.randrange(ROWS // 2) * step))

    def page():
        return f"https://example.org/{rng.randrange(ROWS // 2)}/{'é' * 20}/index.html"

    def row(i):
        odd = [None, 7, 2.5, b"/1", "12", "/1\0/2"][i % 6] if i % 1001 == 0 else page()
        if i % 4999 == 1:
            return i, None, None, None, odd
        at = ODD_TIMES[i % 9] if i > ROWS / 2 and i % 997 == 0 else time(1)
        return i, page(), at, time(7.013) + str(i), odd

    connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", map(row, range(ROWS)))
    connection.executescript("""
        DELETE FROM t WHERE id % 1000 = 5;
        CREATE TABLE few(id INTEGER);
        INSERT INTO few VALUES (-1), (1), (2), (5), (70000)""")


@pytest.fixture(scope="module")
def plain():
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE t({COLUMNS})")
    fill(connection)
    yield connection
    connection.close()


@pytest.fixture(scope="module", params=["a column table", "an index"])
def path(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("partwise") / "test.db"
    connection = sqlite_sieve.connect(file)
    if request.param == "an index":
        connection.execute(f"CREATE TABLE t({COLUMNS})")
        fill(connection)
        connection.execute("SELECT sieve_create_index('t')").fetchall()
    else:
        connection.execute(f"CREATE VIRTUAL TABLE t USING sieve({COLUMNS})")
        fill(connection)
    connection.close()
    return file


@pytest.fixture
def db(connect, path, tmp_path):
    """With nothing in the host cache."""
    connection = connect(shutil.copy(path, tmp_path))
    (limit,) = connection.execute("SELECT sieve_config('host_cache')").fetchone()
    connection.execute("SELECT sieve_config('host_cache', 0)")
    connection.execute("SELECT sieve_config('host_cache', ?)", [limit])
    connection.execute("SELECT sieve_config('compile', 'never')")
    return connection


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*), sum(id) FROM t WHERE page LIKE '%/12%' AND page NOT GLOB '*7/*'",
        "SELECT count(*), sum(page <> ''), sum(page IS NULL) FROM t WHERE NOT page = 'x'",
        "SELECT substr(page, 21, 2), count(*), sum(length(page)) FROM t GROUP BY 1",
        "SELECT count(*), sum(odd LIKE '%/1%'), sum(length(odd)), sum(odd = 7) FROM t",
        "SELECT id % 3, count(page), count(at) FILTER (WHERE id > 9), count(stamp)"
        " FROM t GROUP BY 1",
        "SELECT count(*), sum(id) FROM t WHERE stamp IS NULL",
        "SELECT date(at), count(*) FROM t WHERE id < 100000 AND at <> 'now' GROUP BY 1",
        "SELECT few.id, sum(page IS NULL), sum(length(page)) FROM few LEFT JOIN t USING (id)"
        " GROUP BY 1",
    ],
)
def test_functions_need_no_dictionary(db, plain, sql):
    expected = plain.execute(sql).fetchall()
    assert rewritten_rows(db, sql) == expected
    assert device_rows(db, sql) == expected
    assert counter(db, "host_cache_bytes") < DICTIONARY_BYTES


@pytest.mark.parametrize("column", ["at", "stamp"])
@pytest.mark.parametrize("order", ["", "DESC", "NULLS LAST", "DESC NULLS FIRST"])
def test_times_are_ranked_for_a_limit(db, plain, column, order):
    sql = f"SELECT id, {column} FROM t WHERE id % 3 > 0 ORDER BY {column} {order}, id LIMIT 150"
    expected = plain.execute(sql).fetchall()
    assert device_rows(db, sql) == expected
    db.execute("SELECT sieve_config('offload', 'auto')")
    assert rewritten_rows(db, sql) == expected


@pytest.mark.parametrize("column", ["page", "at", "stamp"])
def test_extremes_need_no_dictionary_and_pass_over_deleted_rows(db, plain, column):
    sql = f"SELECT min({column}), max({column}), length(max({column})), count(*) FROM t"
    plain.execute("SAVEPOINT test")
    for _ in range(3):
        expected = plain.execute(sql).fetchall()
        assert rewritten_rows(db, sql) == expected
        assert device_rows(db, sql) == expected
        assert counter(db, "host_cache_bytes") < DICTIONARY_BYTES
        ids = plain.execute(f"SELECT rowid FROM t WHERE {column} IN (?, ?)", expected[0][:2])
        for rowid in ids.fetchall():
            for connection in db, plain:
                connection.execute("DELETE FROM t WHERE rowid = ?", rowid)
    plain.rollback()


@pytest.mark.parametrize(
    "results",
    [
        "min(odd), max(odd)",
        "max(stamp), id",
        "max(page) FILTER (WHERE id < 50)",
        "min(at COLLATE NOCASE), (SELECT max(stamp) FROM t WHERE id < 9)",
    ],
)
def test_extremes_that_the_bounds_do_not_tell(db, plain, results):
    sql = f"SELECT {results} FROM t"
    assert device_rows(db, sql) == plain.execute(sql).fetchall()


def test_the_dictionary_is_made_once_passes_add_up(db, plain):
    sql = "SELECT count(*) FROM t WHERE page LIKE ?"
    sizes = []
    for digit in range(7):
        pattern = [f"%/{digit}%"]
        assert device_rows(db, sql, pattern) == plain.execute(sql, pattern).fetchall()
        sizes.append(counter(db, "host_cache_bytes"))
    assert sizes[0] < DICTIONARY_BYTES < sizes[-1]


def test_a_write_is_seen(db, plain):
    sql = "SELECT count(*), max(id) FROM t WHERE page LIKE '%/99%'"
    count, _ = plain.execute(sql).fetchone()
    assert device_rows(db, sql)[0][0] == count
    db.execute("INSERT INTO t(id, page) VALUES (1000000, '/99'), (1000001, '/98')")
    assert device_rows(db, sql) == [(count + 1, 1000000)]


@pytest.mark.parametrize("column", ["page", "at", "stamp", "odd"])
def test_a_large_dictionary_is_in_order(db, plain, column):
    sql = f"SELECT {column}, count(*) FROM t GROUP BY 1"
    assert device_rows(db, sql) == plain.execute(sql).fetchall()


@pytest.mark.parametrize(
    ("where", "most_rows"),
    [
        ("at >= '2024-03-03 07'", 70000),
        ("'2024-03-01 01' > at AND n <> 5", 70000),
        ("at BETWEEN '2024-03-02' AND '2024-03-02 01'", 70000),
        ("at > '2025-'", 0),
        ("at > '2025'", ROWS),  # a number to this column
        ("at >= '2024-03-03 07' OR n = 3", ROWS),
        ("at COLLATE NOCASE >= '2024-03-03 07'", ROWS),
    ],
)
@pytest.mark.parametrize("present", ["n >= 0", "n % 3 > 0"])
def test_a_range_of_unique_text_skips_parts(connect, present, where, most_rows):
    db = connect()
    db.executescript(f"""
        CREATE TABLE plain(n INTEGER, at DATETIME);
        WITH s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n + 1 < {ROWS})
        INSERT INTO plain
        SELECT n, iif({present}, datetime('2024-03-01', n || ' seconds'), NULL) FROM s;
        CREATE VIRTUAL TABLE t USING sieve(n INTEGER, at DATETIME);
        INSERT INTO t SELECT * FROM plain;
        SELECT sieve_config('compile', 'never')""")
    sql = "SELECT count(*), sum(n) FROM {} WHERE " + where
    expected = db.execute(sql.format("plain")).fetchall()
    cached = counter(db, "host_cache_bytes")
    assert rewritten_rows(db, sql.format("t")) == expected
    assert device_rows(db, sql.format("t")) == expected
    scans = "SELECT total(rows) FROM sieve_profile WHERE operation = 'scan'"
    assert db.execute(scans).fetchone()[0] <= most_rows
    assert counter(db, "host_cache_bytes") - cached < DICTIONARY_BYTES or most_rows == ROWS


TIME_ENDINGS = ["", ":59", ":60", ":07.5", ":59.9996", ":07Z", ":07+05:30", ":0", " x", ":07.25 "]


@pytest.mark.parametrize(
    "key",
    [
        "date(at)",
        "date(at, '+3 hours')",
        "strftime('%w %H', at)",
        "strftime('%H:%M', at)",
        "strftime('%S', at)",
        "unixepoch(at, 'start of month')",
        "substr(at, 1, 10)",
        "substr(at, 12, 7)",
        "coalesce(date(at), length(at))",
    ],
)
def test_times_that_begin_alike_keep_their_own_results(connect, key):
    rng = Random(key)
    days = ["2024-02-28", "2024-02-30", "2024-13-01", "2024-03-00", "1999-12-31"]
    times = [
        (f"{rng.choice(days)}{rng.choice(' T_')}{i % 26:02}:{i % 62:02}{rng.choice(TIME_ENDINGS)}",)
        for i in range(9000)
    ]
    db = connect(":memory:")
    db.executescript("CREATE TABLE plain(at TEXT); CREATE VIRTUAL TABLE t USING sieve(at TEXT)")
    db.executemany("INSERT INTO plain VALUES (?)", times)
    db.execute("INSERT INTO t SELECT * FROM plain")
    sql = f"SELECT {key}, count(*) FROM {{}} GROUP BY 1"
    expected = db.execute(sql.format("plain")).fetchall()
    assert rewritten_rows(db, sql.format("t")) == expected
    assert device_rows(db, sql.format("t")) == expected
