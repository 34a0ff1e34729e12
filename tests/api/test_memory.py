"""Decomposition, and queries on a device that is too small for their columns."""

import os
import random
import sqlite3

import pytest

THOROUGH = bool(os.environ.get("SIEVE_THOROUGH"))
ROWS = 140000
SCHEMA = {
    "f": "k INTEGER, day INTEGER, v INTEGER, price REAL, x REAL, s TEXT, note TEXT",
    "d": "id INTEGER, kind INTEGER",
    "days": "id INTEGER, month INTEGER",
}
RANGE = "SELECT count(*) FROM f WHERE v BETWEEN {} AND {}"
STAR = (
    "SELECT month, count(*), sum(v) FROM f JOIN d ON k = d.id JOIN days ON day = days.id"
    " WHERE kind = {} AND month < 3 GROUP BY month"
)
QUERIES = {
    "range": RANGE.format(-400000, 3000000),
    "star": STAR.format(9),
    "many groups": "SELECT count(*), max(n) FROM (SELECT v, count(*) n FROM f GROUP BY v)",
    "large inner side": "SELECT count(*), sum(b.k) FROM f a JOIN f b ON a.v = b.v WHERE a.day < 9",
    "rows with text": "SELECT k, note FROM f WHERE note LIKE '%777%' AND v > 0 ORDER BY note",
    "top": "SELECT v FROM f WHERE v < 5000000 ORDER BY v DESC LIMIT 3",
}


def one(db, sql, *parameters):
    return db.execute(sql, parameters).fetchall()[0][0]


def counter(db, name):
    return one(db, "SELECT value FROM sieve_stats WHERE name = ?", name)


def fact_rows():
    rng = random.Random(4)
    odd = [None, float("inf"), float("-inf"), 0.0, -0.0, 1e-300]
    for i in range(ROWS):
        yield (
            rng.choice([None, rng.randrange(-5, 70100)]) if i % 50 == 0 else rng.randrange(70000),
            i * 2000 // ROWS,
            None if i % 97 == 0 else rng.randrange(-(2**23), 2**23),
            round(rng.paretovariate(1), 2),
            rng.choice(odd) if i % 20 == 0 else rng.gauss(0, 100),
            None if i % 31 == 0 else f"s{rng.randrange(3000):04}",
            f"n{i}",
        )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A file of ordinary tables."""
    path = tmp_path_factory.mktemp("memory") / "plain.db"
    plain = sqlite3.connect(path)
    for table, columns in SCHEMA.items():
        plain.execute(f"CREATE TABLE {table}({columns})")
    plain.executemany("INSERT INTO f VALUES (?, ?, ?, ?, ?, ?, ?)", fact_rows())
    plain.executemany("INSERT INTO d VALUES (?, ?)", ((i, i * i % 1009) for i in range(3, 70000)))
    plain.executemany("INSERT INTO days VALUES (?, ?)", ((i, i // 30) for i in range(2000)))
    plain.commit()
    yield path, plain
    plain.close()


@pytest.fixture
def db(connect, data):
    connection = connect()
    connection.execute("ATTACH ? AS plain", [str(data[0])])
    for table, columns in SCHEMA.items():
        connection.execute(f"CREATE VIRTUAL TABLE {table} USING sieve({columns})")
        connection.execute(f"INSERT INTO main.{table} SELECT * FROM plain.{table}")
    one(connection, "SELECT sieve_config('offload', 'always')")
    yield connection
    one(connection, "SELECT sieve_config('device_memory', 0) + sieve_config('pinned_memory', 0)")


@pytest.fixture
def check(db, data):
    """Compares a query with SQLite, and returns where its profile says the columns lay."""

    def compare(sql):
        assert db.execute(one(db, "SELECT sieve_rewrite(?)", sql)).fetchall() == (
            data[1].execute(sql).fetchall()
        ), sql
        return one(db, "SELECT group_concat(detail) FROM sieve_profile WHERE operation = 'place'")

    return compare


def limit_memory(db, limit):
    one(db, "SELECT sieve_config('device_memory', 1)")
    one(db, "SELECT sieve_config('device_memory', ?)", limit)


@pytest.mark.parametrize("column", ["v", "price", "x", "s"] if THOROUGH else ["x", "s"])
def test_filters_on_any_split_are_exact(db, data, check, column):
    rng = random.Random(column)
    values = data[1].execute(f"SELECT quote({column}) FROM f WHERE rowid % 499 = 0").fetchall()
    values = [text.replace("Inf", "9e999") for (text,) in values if text != "NULL"]
    for bits in [1, 2, 5, 7] if THOROUGH else [2, 7]:
        assert one(db, "SELECT sieve_decompose('f', ?, ?)", column, bits) == bits
        for _ in range(4):
            a, b, c = rng.sample(values, 3)
            places = check(
                f"SELECT count(*), sum(day) FROM f WHERE {column} BETWEEN {a} AND {b}"
                f" OR NOT ({column} <= {c} OR day = 5)"
            )
            assert f"{bits} leading bits of f.{column}: on the device" in places


def test_joins_probe_leading_bits(db, check):
    for bits in [1, 4, 7] if THOROUGH else [7]:
        one(db, "SELECT sieve_decompose('f', 'k', ?1), sieve_decompose('main.F', 'DAY', ?1)", bits)
        for kind in [0, 7, 9] if THOROUGH else [9]:
            places = check(STAR.format(kind))
        assert f"{bits} leading bits of f.k" in places
        assert f"{bits} leading bits of f.day" in places
    assert one(db, "SELECT leading_bits FROM sieve_columns('f') WHERE column_name = 'k'") == 7
    one(db, "SELECT sieve_decompose('f', 'k', NULL), sieve_decompose('f', 'day', 64)")
    explained = db.execute("SELECT operation FROM sieve_explain(?)", [QUERIES["star"]]).fetchall()
    assert ("place",) not in explained


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'f', 'v', 0", "from 1 to 64"),
        ("'f', 'v', 65", "from 1 to 64"),
        ("'f', 'v', 2.5", "from 1 to 64"),
        ("'f', NULL, 8", "names of a table"),
        ("'f', 'w', 8", "no column w of f"),
        ("'g', 'v', 8", "no such table: g"),
        ("'o', 'v', 8", "o is not a sieve table"),
    ],
)
def test_bad_splits(connect, arguments, message):
    db = connect()
    db.executescript("CREATE VIRTUAL TABLE f USING sieve(v); CREATE TABLE o(v)")
    with pytest.raises(sqlite3.OperationalError, match=f"sieve_decompose: .*{message}"):
        db.execute(f"SELECT sieve_decompose({arguments})")


def test_the_engine_splits_a_column_that_does_not_fit(db, check):
    limit = ROWS * 4 // 2
    limit_memory(db, limit)
    assert "f.v: in host memory, read where" in check(QUERIES["range"])
    before = counter(db, "bytes_uploaded")
    check(RANGE.format(-9, 77777))
    assert counter(db, "bytes_uploaded") == before
    assert db.execute(
        "SELECT leading_bits, placement, host_bytes >= rows * 4 FROM sieve_columns('f')"
        " WHERE column_name = 'v'"
    ).fetchall() == [(7, "split", 1)]
    one(db, "SELECT sieve_config('decompose', 'never')")
    assert "copied in passes" in check(QUERIES["range"])
    assert counter(db, "bytes_uploaded") - before >= limit
    assert counter(db, "device_bytes_peak") <= limit


@pytest.mark.parametrize("further", [1, 2, 4] if THOROUGH else [2])
def test_room_that_is_left_goes_to_further_bits(db, check, further):
    """With room for one bit, two bits of some rows save more than one bit of all."""
    limit = int(ROWS * (1 + further / 8) * 1.12)
    limit_memory(db, limit)
    rng = random.Random(further)
    for _ in range(20):
        low, high = sorted(rng.randrange(-(2**23), 2**23) for _ in "ab")
        places = check(RANGE.format(low, high))
    where = " after 65536 rows: in host memory" if further == 1 else ": on the device"
    assert f"{max(further, 2)} further bits of f.v{where}" in places
    assert counter(db, "device_bytes_peak") <= limit


@pytest.mark.parametrize("name", QUERIES if THOROUGH else ["range", "large inner side"])
def test_a_small_device_gives_the_same_answers(db, check, name):
    limit_memory(db, 100000)
    assert "in host memory" in check(QUERIES[name])
    assert counter(db, "device_bytes_peak") <= 100000


def test_dead_and_fresh_rows_in_passes(db):
    db.execute("DELETE FROM main.f WHERE rowid % 1000 = 0")
    db.execute("INSERT INTO main.f(v) VALUES (5), (99999999)")
    limit_memory(db, 100000)
    rewritten = one(db, "SELECT sieve_rewrite(?)", QUERIES["range"])
    assert one(db, rewritten) == one(db, QUERIES["range"])


@pytest.mark.parametrize("pinned", [1, 70000])
def test_without_host_memory_batches_shrink(db, check, pinned):
    limit_memory(db, 100000)
    one(db, "SELECT sieve_config('pinned_memory', ?)", pinned)
    evictions = counter(db, "evictions")
    check(QUERIES["range"])
    assert counter(db, "evictions") > evictions
    assert counter(db, "device_bytes_peak") <= 100000
