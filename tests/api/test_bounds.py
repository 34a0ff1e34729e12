"""sieve_bounds, against SQLite's answers on ordinary tables."""

import math
import os
import random
import sqlite3

import pytest

THOROUGH = os.environ.get("SIEVE_THOROUGH") == "1"

KINDS = {
    "small": ("INTEGER", lambda r: r.randint(-500, 1500)),
    "wide": ("INTEGER", lambda r: r.randint(-(2**40), 2**40)),
    "skewed": ("INTEGER", lambda r: int(r.paretovariate(0.7))),
    "money": ("REAL", lambda r: r.randint(-9999, 99999) / 100),
    "double": ("REAL", lambda r: r.gauss(0, 1000)),
    "numeric": ("NUMERIC", lambda r: r.randint(-400, 400) / 4),
    "infinite": ("REAL", lambda r: r.choice([r.random()] * 30 + [math.inf, -math.inf])),
    "text": ("TEXT", lambda r: str(r.randint(-20, 40))),
    "mixed": ("", lambda r: r.choice([r.randint(-9, 9), r.randint(0, 9) / 2, "-7", "x"])),
}
CONDITIONS = [
    "{x} < {p}",
    "{x} >= {p}",
    "{x} BETWEEN {p} AND {q}",
    "{x} <> {p}",
    "{x} IN ({p}, {q})",
    "{x} NOT IN ({p}, NULL)",
    "{x} IS NULL",
    "{x} IS NOT {p}",
    "({x} > {p}) IS NOT TRUE",
    "a <= b",
    "({x} & 1) = 1",
]
VALUES = ["a", "b", "CASE WHEN {c} THEN a END", "{c}"]
ARITHMETIC = [
    "CASE WHEN {c} THEN a ELSE b END + 1",
    "a - b",
    "-a",
    "a * 0.5 * b",
    "a / -3",
    "b / k + 1",
]
AGGREGATES = ["count", "sum", "total", "avg", "min", "max"]


def load(db, columns, rows, name="t"):
    """The same rows in a column table, and in an ordinary one whose name starts with plain_."""
    db.execute(f"CREATE TABLE plain_{name}({columns})")
    db.executemany(f"INSERT INTO plain_{name} VALUES({','.join('?' * len(rows[0]))})", rows)
    db.execute(f"CREATE VIRTUAL TABLE {name} USING sieve({columns})")
    db.execute(f"INSERT INTO {name} SELECT * FROM plain_{name}")
    db.execute("SELECT sieve_config('offload', 'always')")


def bounds(db, sql, *parameters):
    marks = ", ?" * len(parameters)
    return db.execute(f"SELECT * FROM sieve_bounds(?{marks})", (sql, *parameters)).fetchall()


def at_most(a, b):
    """In SQLite's order, and allowing for the rounding of sums of reals."""
    if isinstance(a, str) or isinstance(b, str):
        return (isinstance(a, str), a) <= (isinstance(b, str), b)
    rounded = isinstance(a, float) or isinstance(b, float)
    return a <= b or (rounded and math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-9))


def check(db, sql, splits, names=("a", "b")):
    """`sql` has one key, then aggregates, and {p} before the name of each table."""
    exact = {row[0]: row[1:] for row in db.execute(sql.format(p="plain_"))}
    width = len(db.execute(sql.format(p="plain_")).description) - 1
    steps = []
    for bits in [*splits, 64]:
        for name in names:
            db.execute("SELECT sieve_decompose('t', ?, ?)", (name, bits))
        rows = bounds(db, sql.format(p=""))
        steps.append({row[0]: [row[1 + 2 * i : 3 + 2 * i] for i in range(width)] for row in rows})
    steps.append({key: [(value, value) for value in row] for key, row in exact.items()})
    for step, wider in enumerate(steps[:-1]):
        narrower = steps[step + 1]
        assert narrower.keys() <= wider.keys(), sql
        for key, row in narrower.items():
            for (low, high), (outer_low, outer_high) in zip(row, wider[key], strict=True):
                if low is not None:
                    assert at_most(outer_low, low), (sql, step, key)
                    assert at_most(high, outer_high), (sql, step, key)
    assert steps[-2].keys() == exact.keys(), sql
    for key, row in steps[-2].items():
        for (low, high), value in zip(row, exact[key], strict=True):
            assert low == high, (sql, key)
            assert (low is None) == (value is None), (sql, key)
    return steps


@pytest.mark.parametrize("seed", range(36 if THOROUGH else 2))
def test_bounds_contain_narrow_and_meet(db, seed):
    r = random.Random(seed)
    kinds = [list(KINDS)[seed % len(KINDS)], r.choice(list(KINDS))]
    nulls = [r.choice([0, 0.1]) for _ in kinds]

    def value(i):
        return None if r.random() < nulls[i] else KINDS[kinds[i]][1](r)

    def condition(depth):
        if depth and r.random() < 0.6:
            form = r.choice(["({}) AND ({})", "({}) OR ({})", "NOT (({}) AND ({}))"])
            return form.format(condition(depth - 1), condition(depth - 1))
        i = r.randrange(2)
        p, q = db.execute(
            "SELECT quote(?), quote(?)", [r.choice(rows)[1 + i] for _ in "pq"]
        ).fetchone()
        return r.choice(CONDITIONS).format(x="ab"[i], p=p, q=q).replace("Inf", "9e999")

    rows = [(min(r.randrange(40), r.randrange(40)), value(0), value(1)) for _ in range(400)]
    load(db, f"k INTEGER, a {KINDS[kinds[0]][0]}, b {KINDS[kinds[1]][0]}", rows)
    values = VALUES + (["-a", "b / -3 + 1"] if "infinite" in kinds else ARITHMETIC)
    calls = [
        f"{name}({r.choice(values).format(c=condition(0))})" for name in r.sample(AGGREGATES, 3)
    ]
    calls.append(f"count(*) FILTER (WHERE {condition(0)})")
    sql = f"SELECT k, {', '.join(calls)} FROM {{p}}t WHERE {condition(2)} GROUP BY k"
    check(db, sql, sorted(r.sample(range(1, 16), 2)))


def test_joins_read_their_keys_whole(db):
    r = random.Random(1)
    load(db, "k INTEGER, a INTEGER", [(r.randrange(900), r.randrange(5000)) for _ in range(2000)])
    load(db, "k INTEGER, g TEXT, w INTEGER", [(i, "xyz"[i % 3], i * 7) for i in range(700)], "d")
    sql = """SELECT g, count(*), avg(a), min(w), max(a), sum(a + w)
             FROM {p}t AS t LEFT JOIN {p}d AS d ON d.k = t.k WHERE a > 99 GROUP BY g"""
    db.execute("SELECT sieve_decompose('d', 'w', 64)")
    first = check(db, sql, [3], ["a", "k"])[0]
    assert first["x"][0][0] < first["x"][0][1]


def test_a_third_of_the_bits_bounds_half_the_rows_closely(db):
    r = random.Random(2)
    rows = [(0,), (2**24 - 1,), *((r.randrange(2**24),) for _ in range(100_000))]
    load(db, "a INTEGER", rows)
    db.execute("SELECT sieve_decompose('t', 'a', 8)")
    sql = "SELECT sum(a) FROM {}t WHERE a BETWEEN ?1 AND ?1 + 8388607"
    widths = []
    for start in [0, 1, 2, 65535, 65537, 2**23, *(r.randrange(2**23) for _ in range(10))]:
        low, high = bounds(db, sql.format(""), start)[0][:2]
        (exact,) = db.execute(sql.format("plain_"), (start,)).fetchone()
        assert low <= exact <= high
        widths.append((high - low) / exact)
    assert 0 < min(widths) <= max(widths) <= 0.033
    placed = db.execute("SELECT placement, host_bytes FROM sieve_columns('t')").fetchall()
    assert placed == [("split", 0)]


@pytest.mark.parametrize("value", ["a * 9e999", "a * 1e308 - a * 1e308", "a * k", "k * 2 - a * k"])
def test_an_infinity_that_may_give_null_is_left_to_sqlite(db, value):
    load(db, "k REAL, a INTEGER", [(math.inf, a) for a in range(-1000, 1000)])
    sql = f"SELECT k, count({value}), max({value}) FROM {{p}}t GROUP BY k"
    with pytest.raises(sqlite3.OperationalError, match="an infinity may make it NULL"):
        bounds(db, sql.format(p=""))
    db.execute("SELECT sieve_config('offload', 'auto')")
    check(db, sql, [3], ["a"])


def test_other_infinities_have_bounds(db):
    load(db, "k INTEGER, a REAL", [(1, a) for a in [-math.inf, *range(-500, 500), math.inf]])
    steps = check(db, "SELECT k, count(a * 2), min(1 - a) FROM {p}t GROUP BY k", [3], ["a"])
    assert steps[0][1][0] == (1002, 1002)


def test_sqlite_gives_low_equal_to_high(db):
    load(db, "k TEXT, a INTEGER", [("x", 1), ("y", 1000), ("x", 70000)])
    sql = "SELECT sum(a), k, count(*) FROM {}t WHERE a > ? GROUP BY k ORDER BY k"
    expected = [("x", 70000, 70000, 1, 1, None), ("y", 1000, 1000, 1, 1, None)]
    assert [row[:6] for row in bounds(db, sql.format("plain_"), 1)] == expected
    db.execute("SELECT sieve_config('offload', 'never')")
    assert [row[:6] for row in bounds(db, sql.format(""), 1)] == expected


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT k, sum(a) FROM t GROUP BY k HAVING sum(a) > 1", "HAVING"),
        ("SELECT k, sum(a) FROM t GROUP BY k LIMIT 1", "LIMIT"),
        ("SELECT k, sum(a) FROM t GROUP BY k ORDER BY 2", "order"),
        ("SELECT a FROM t", "no aggregate"),
        ("SELECT k, max(a) FROM t", "neither in GROUP BY"),
        ("SELECT sum(a) + 1 FROM t", "column 1"),
        ("SELECT count(DISTINCT a) FROM t", "DISTINCT"),
        ("SELECT group_concat(a) FROM t", "group_concat"),
        ("SELECT sum(a % 3) FROM t", "argument of sum"),
        ("SELECT sum(1 / a) FROM t", "argument of sum"),
        (f"SELECT sum({'*'.join('a' * 30)}) FROM t", "too deeply"),
        ("SELECT sum(a) FROM t UNION SELECT 1", "compound"),
        ("SELECT sum(b) FROM t", "no such column"),
        ("DELETE FROM t", "read-only"),
        (None, "text of a SELECT"),
    ],
)
def test_refusals(db, sql, reason):
    load(db, "k INTEGER, a INTEGER", [(1, 2)])
    with pytest.raises(sqlite3.OperationalError, match=reason):
        bounds(db, sql)
