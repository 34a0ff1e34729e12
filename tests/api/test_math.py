"""round() and the functions of mathematics, over more values than SQLite could be asked about."""

import math
import sqlite3
from random import Random

import pytest

from device_answers import device_rows, rewritten_rows

ROWS = 70000
COLUMNS = "id INTEGER, x REAL, odd, price REAL, units INTEGER, n INTEGER"
ODD = [None, 0, 0.0, -0.0, 1, -1, 0.5, -0.5, 2.5, 0.49999999999999994, 2.0**52 + 1, -(2.0**63)]
ODD += [2**63 - 1, 1e300, -1e-300, math.inf, -math.inf, 0.575, -1.005, 0.125, 1e-5, -0.001, 1000]


def rows():
    rng = Random(7)
    for i in range(ROWS):
        x = rng.uniform(-1, 1) * 10 ** rng.randrange(-3, 4)
        if i % 40 == 0:
            x = round(x, rng.randrange(2, 8))
        odd = rng.choice([*ODD, "", "2.55", b"7"]) if i % 100 == 0 else x
        price = None if i % 31 == 0 else rng.randrange(-(10**6), 10**6) / 100
        yield i, rng.choice(ODD) if i % 90 == 0 else x, odd, price, i % 23, rng.randrange(10**7)


@pytest.fixture(scope="module")
def path(library, tmp_path_factory):
    path = tmp_path_factory.mktemp("math") / "math.db"
    db = sqlite3.connect(path)
    db.enable_load_extension(True)
    db.load_extension(str(library))
    db.execute(f"CREATE TABLE plain({COLUMNS})")
    db.executemany("INSERT INTO plain VALUES (?, ?, ?, ?, ?, ?)", rows())
    db.execute(f"CREATE VIRTUAL TABLE t USING sieve({COLUMNS})")
    db.execute("INSERT INTO t SELECT * FROM plain")
    db.commit()
    db.close()
    return path


def check(db, sql):
    """Forced, and under default settings. Reals must have the same bits."""
    db.execute("SELECT sieve_config('compile', 'never')")
    expected = db.execute(sql.replace("@", "plain")).fetchall()
    forced = device_rows(db, sql.replace("@", "t"))
    db.execute("SELECT sieve_config('offload', 'auto')")
    for actual in forced, rewritten_rows(db, sql.replace("@", "t")):
        pairs = zip(actual, expected, strict=True)
        assert actual == expected or next(pair for pair in pairs if pair[0] != pair[1]) is None
        assert zeros_signs(actual) == zeros_signs(expected)


def zeros_signs(answer):
    return [math.copysign(1, row[-1]) for row in answer if row[-1] == 0]


@pytest.mark.parametrize(
    "expression",
    [
        *("round(x)", "round(x, 0)", "round(x, -1)", "round(x, 1)", "round(x, 2)", "round(x, 4)"),
        *("round(x, 7)", "round(odd, 2)", "round(n / 60000.0, 1)", "round(x * price)", "round(n)"),
        *("round(price * units, 2)", "round(id + units * 0.25, 3)", "round(n * units, 1)"),
        *("ln(x)", "log(x)", "log10(n)", "log2(x)", "exp(x)", "pow(x, 2)", "power(2, x)"),
        *("sin(x) + cos(radians(x))", "tan(odd)", "asin(x)", "degrees(acos(x))", "atan(1 / x)"),
        *("atan2(x, -1)", "sinh(x) - cosh(x)", "tanh(x * x - x)", "mod(x, 0.25)", "mod(3, x)"),
        *("round(sqrt(abs(x)), 3)", "round(price * units / 8, 2)", "round(1.0 * n / units, 1)"),
        *("atan2(-x, price)", "atan2(price, -x)", "acos(sin(x) * cos(price))", "pow(odd, units)"),
        *("round(x / max(price, 1), 2)", "exp(min(odd, 2, x))", "round(floor(x * 4) / 8, 2)"),
        *("ln(ceil(x) + trunc(price))", "pow(x, n % units)", "round(price * 3, 5)"),
        *("round(x - x % 5, 1)", "atan(price % x)"),
    ],
)
def test_each_row(connect, path, expression):
    check(connect(path), f"SELECT id, max({expression}) FROM @ GROUP BY id")


def test_reals_written_with_all_their_digits(db):
    rng = Random(3)
    db.execute("CREATE TABLE plain(id INTEGER, j TEXT)")
    db.execute("CREATE VIRTUAL TABLE t USING sieve(id INTEGER, j TEXT)")
    values = [rng.uniform(-1, 1) * 10 ** rng.randrange(-3, 6) for _ in range(ROWS)]
    db.executemany("INSERT INTO plain VALUES (?, ?)", enumerate(f"[{x!r}]" for x in values))
    db.execute("INSERT INTO t SELECT * FROM plain")
    for expression in "j ->> '$[0]'", "CAST(trim(j, '[]') AS REAL)", "exp(trim(j, '[]') / 1e5)":
        check(db, f"SELECT id, max({expression}) FROM @ GROUP BY id")


def test_a_grid(connect, path):
    check(
        connect(path), "SELECT round(n / 1e5, 1), round(price / 999), count(*) FROM @ GROUP BY 1, 2"
    )
