"""Sums of reals: close to the exact sum, and the same bits wherever they are added up."""

import math
import random
import sqlite3
import sys
from collections import defaultdict
from fractions import Fraction

import pytest

import sqlite_sieve

LARGEST = sys.float_info.max


@pytest.fixture
def db():
    connection = sqlite_sieve.connect(":memory:", isolation_level=None)
    configure(connection, "offload", "always")
    yield connection
    connection.close()


def plain(db, sql):
    """The rows of a statement that Sieve does not rewrite."""
    return sqlite3.Cursor(db).execute(sql).fetchall()


def configure(db, name, value):
    plain(db, f"SELECT sieve_config('{name}', {value!r})")


def counter(db, name):
    return plain(db, f"SELECT value FROM sieve_stats WHERE name = '{name}'")[0][0]


def on_device(db, sql):
    fallbacks, blocks = counter(db, "fallbacks"), counter(db, "device_blocks")
    rows = db.execute(sql).fetchall()
    assert counter(db, "fallbacks") == fallbacks
    assert counter(db, "device_blocks") > blocks
    return rows


def fill(db, groups, spread=1):
    """Makes the indexed table t(g, x), with the terms of all the groups shuffled."""
    rows = [(g * spread, x) for g, terms in enumerate(groups) for x in terms]
    random.Random(1).shuffle(rows)
    db.executescript("CREATE TABLE t(g INTEGER, x); BEGIN")
    db.executemany("INSERT INTO t VALUES (?, ?)", rows)
    db.execute("COMMIT")
    db.execute("CREATE VIRTUAL TABLE t_columns USING sieve_index(t)")


def assert_close(found, terms, divisor=1):
    infinities = sum(x for x in terms if math.isinf(x))
    if infinities:
        assert found == (None if math.isnan(infinities) else infinities)
        return
    exact = sum(map(Fraction, terms))
    if abs(exact) >= 2**1024 - 2**970:
        assert found == (math.inf if exact > 0 else -math.inf)
    elif len(terms) == 1:
        assert found == terms[0]
    else:
        slack = Fraction(5e-324) if divisor > 1 else 0
        assert abs(Fraction(found) - exact / divisor) <= abs(exact) / divisor / 10**12 + slack


def terms_by_group(db, term, where="1"):
    groups = defaultdict(list)
    for g, x in plain(db, f"SELECT g, {term} FROM t WHERE {where} AND {term} NOTNULL ORDER BY g"):
        groups[g].append(x)
    return groups


def own(sql):
    for name in "sum", "total", "avg":
        sql = sql.replace(f" {name}(", f" sieve_{name}(")
    return sql


def check(db, term="x"):
    """The device's sums of each group, against fractions and against plain C."""
    sql = f"SELECT g, sum({term}), total({term}), avg({term}) FROM t GROUP BY g"
    rows, groups = on_device(db, sql), terms_by_group(db, term)
    assert repr(rows) == repr(plain(db, own(sql)))
    for g, found, total, average in rows:
        terms = groups[g]
        if not terms:
            assert (found, total, average) == (None, 0.0, None)
            continue
        assert_close(found, terms)
        assert_close(average, terms, len(terms))
        assert isinstance(found, int) == all(isinstance(x, int) for x in terms)
        assert total == (float(found) if isinstance(found, int) else found)
    return rows


def cancelling(rng, draw, count):
    """Groups of one term, of one sign, of both, and of terms that leave little or nothing."""
    groups = []
    for _ in range(count):
        terms = [draw() for _ in range(rng.choice([1, 2, 3, 30]))]
        signed = [x * rng.choice([1, -1]) for x in terms]
        groups += [terms, signed, terms + [-x for x in terms] + [draw()] * rng.randrange(2)]
    return groups


EDGES = [
    [None],
    [-0.0],
    [0.0, -0.0],
    [0.1, 0.2],
    [0.1, 0.2, -0.3],
    [1e300, -1e300, *[2.5] * 30],
    [1e300, 1e-300, -1e300],
    [5e-324, 5e-324, 2e-308, -2e-308],
    [LARGEST, LARGEST, -LARGEST],
    [LARGEST, LARGEST],
    [-LARGEST, -(2.0**970)],
    [math.inf, 1.0],
    [-math.inf, LARGEST, LARGEST],
    [math.inf, -math.inf],
    [1.0, 2.0**-53],
    [1.0, 2.0**-53, 2.0**-900],
    [1.0, -(2.0**-54), -(2.0**-900)],
]


@pytest.mark.parametrize("spread", [1, 10**9], ids=["dense", "hashed"])
def test_every_magnitude_in_one_column(db, spread):
    rng = random.Random(2)
    groups = EDGES + cancelling(rng, lambda: rng.random() * 10.0 ** rng.randint(-300, 300), 200)
    fill(db, groups, spread)
    rows = check(db)
    assert [row[1] for row in rows[len(EDGES) :]] == [math.fsum(x) for x in groups[len(EDGES) :]]
    configure(db, "batch_rows", 1024)
    assert check(db) == rows


def test_wide_sums_run_again_only_if_dropped_bits_matter(db):
    rng = random.Random(7)
    groups = [
        [rng.random() * 10.0 ** rng.randint(-300, g) for _ in range(500)] for g in (-290, 300)
    ]
    fill(db, [*groups, [math.pi, 2.0**-52, 1e-300], [math.pi, 2.0**-52, 2e-300, -1e-300]])
    sql = "SELECT sum(x) FROM t WHERE g < {} GROUP BY g"
    launches(db, sql.format(3))
    rows, once = launches(db, sql.format(3))
    assert rows == [(math.fsum(terms),) for terms in terms_by_group(db, "x", "g < 3").values()]
    rows, twice = launches(db, sql.format(4))
    assert rows[2] == rows[3] == (math.nextafter(math.pi, 4),)
    assert twice == 2 * once


def test_rounding_is_to_nearest_in_fixed_point(db):
    rng = random.Random(3)
    groups = [[3.0e9, 2.0**-22], [3.0e9, 2.0**-22, 2.0**-70], [3.0e9, -(2.0**-22), -(2.0**-70)]]
    groups += cancelling(rng, lambda: rng.random() * 10.0 ** rng.randint(-6, 5), 300)
    fill(db, groups)
    assert [row[1] for row in check(db)] == [math.fsum(terms) for terms in groups]


def test_decimals_that_cancel(db):
    rng = random.Random(4)
    fill(
        db, [[0.1, 0.2, -0.3], [0.1, 0.2], *cancelling(rng, lambda: rng.randrange(999) / 100, 300)]
    )
    assert [row[1] for row in check(db)[:2]] == [2.0**-55, 0.3]


def test_products_of_decimals_in_large_lone_and_empty_groups(db):
    rng = random.Random(5)
    groups = [[rng.randrange(10**5) / 100 for _ in range(20000)], [None]]
    fill(db, groups + [[rng.randrange(10**5) / 100] for _ in range(100)])
    assert check(db, "x * (x + 1.07) * 1.13")[0][1] > 2**53 / 10**6 / 2


def test_integers_among_reals_count_exactly(db):
    big = 2**62 + 1
    groups = [[big, -(2.0**62), 0.5], [big, big, -big], [big, big, big, 1.5], [-(2**63), 1e-9], [7]]
    fill(db, groups)
    assert [row[1] for row in check(db)[:2]] == [1.5, big]
    db.execute("INSERT INTO t VALUES (0, 1e300), (0, -1e300)")
    assert check(db)[0][1] == 1.5


def test_a_sum_overflows_only_if_its_total_does(db):
    fill(db, [[2**63 - 1, 1, -2], [2**63 - 1, 1]])
    assert plain(db, "SELECT sieve_sum(x), sieve_total(x) FROM t WHERE g = 0") == [
        (2**63 - 2, 2.0**63)
    ]
    with pytest.raises(sqlite3.OperationalError, match="integer overflow"):
        plain(db, "SELECT sieve_sum(x) FROM t WHERE g = 1")


def test_an_overflow_beyond_the_limit_is_not_met(db):
    fill(db, [[2**63 - 1, 1], *[[1, 2]] * 20000])
    sql = "SELECT g, sum(x) FROM t GROUP BY g ORDER BY g DESC LIMIT 1"
    with pytest.raises(sqlite3.OperationalError, match="a sum overflows"):
        db.execute(sql).fetchall()
    configure(db, "offload", "auto")
    assert db.execute(sql).fetchall() == plain(db, sql) == [(20000, 3)]


def test_own_sums_read_text_as_sqlite_does(db):
    fill(db, [["12", 3], ["1.5", 1], ["7 up", 1], ["", None], [b"4", 2], [None]])
    sql = "SELECT sum(x), total(x), avg(x), sum(DISTINCT x) FROM t GROUP BY g"
    assert repr(plain(db, own(sql))) == repr(plain(db, sql))


def test_distinct_filter_nested_and_correlated(db):
    rng = random.Random(6)
    fill(db, [[0.1, 0.2, -0.3, 0.1], *cancelling(rng, lambda: rng.randrange(999) / 100, 20)])
    sql = "SELECT g, sum(DISTINCT x), total(x) FILTER (WHERE x < 5) FROM t GROUP BY g"
    rows, groups = on_device(db, sql), terms_by_group(db, "x")
    assert rows == plain(db, own(sql))
    for g, distinct, filtered in rows:
        assert_close(distinct, list(set(groups[g])))
        assert_close(filtered, [x for x in groups[g] if x < 5])
    for sql in (
        "SELECT sum(s) FROM (SELECT sum(x) AS s FROM t GROUP BY g HAVING sum(x) < 1e-9)",
        "SELECT count(*) FROM t WHERE (SELECT sum(x) FROM t AS u WHERE u.g = t.g) = 0",
    ):
        assert on_device(db, sql) == plain(db, own(sql))


def launches(db, sql):
    before = counter(db, "kernel_launches")
    return on_device(db, sql), counter(db, "kernel_launches") - before


def test_only_a_sum_that_cancels_runs_again_and_only_once(db):
    fill(db, [[0.1, 0.2, -0.3] * 50, [0.1, 0.2, -0.05] * 50])
    sql = "SELECT sum(x) FROM t WHERE g = {}"
    launches(db, sql.format(1))
    rows, once = launches(db, sql.format(1))
    assert rows == [(12.5,)]
    assert launches(db, sql.format(0)) == ([(50 * 2.0**-55,)], 2 * once)
    assert launches(db, sql.format(0)) == ([(50 * 2.0**-55,)], once)


def test_hints_keep_groups_whose_decimals_come_to_zero(db):
    fill(
        db,
        [[0.1, 0.2, -0.3] * (7 + (g == 2345)) if g % 5 == 0 else [-0.5] * 21 for g in range(2500)],
    )
    having = "SELECT g FROM t GROUP BY g HAVING sum(x) > 0"
    assert on_device(db, having) == [(g,) for g in range(0, 2500, 5)]
    top = "SELECT g, total(x) FROM t GROUP BY g ORDER BY 2 DESC LIMIT 1"
    assert on_device(db, top) == [(2345, 8 * 2.0**-55)]


FALLING_BACK = [
    "SELECT g, sum(x), total(x), avg(x) FROM t GROUP BY g ORDER BY 2, 1",
    "SELECT count(*) FROM (SELECT g FROM t GROUP BY g HAVING sum(x) > 0.3)",
]


def fall_back(db, sql):
    """Runs the statement's blocks in SQLite."""
    configure(db, "offload", "always")
    rewritten = db.execute("SELECT sieve_rewrite(?)", (sql,)).fetchone()[0]
    assert rewritten != sql
    configure(db, "offload", "never")
    return plain(db, rewritten)


def test_every_run_is_the_same_wherever_it_runs(db):
    db.execute("PRAGMA trusted_schema = OFF")
    fill(db, [[0.1, 0.2], [0.1, 0.2, -0.3], [1e15, 0.01, -1e15], [0.3]] * 2000)
    for sql in FALLING_BACK:
        expected = plain(db, own(sql))
        assert expected != plain(db, sql)
        configure(db, "offload", "auto")
        assert all(db.execute(sql).fetchall() == expected for _ in range(3))
        configure(db, "offload", "always")
        assert on_device(db, sql) == expected


@pytest.mark.parametrize(
    ("name", "verdict", "expected"),
    [
        ("abs", sqlite3.SQLITE_DENY, 0.3),
        ("sieve_sum", sqlite3.SQLITE_DENY, 0.1 + 0.2),
        ("sieve_sum", sqlite3.SQLITE_IGNORE, 0.1 + 0.2),
        ("sum", sqlite3.SQLITE_IGNORE, None),
    ],
)
def test_a_fallback_obeys_the_authorizer(db, name, verdict, expected):
    fill(db, [[0.1, 0.2]])
    db.set_authorizer(
        lambda action, _, called, *rest: (
            verdict if action == sqlite3.SQLITE_FUNCTION and called == name else sqlite3.SQLITE_OK
        )
    )
    sql = "SELECT sum(x), total(x), max(x || '/*sieve_*/sum(') FROM t"
    assert fall_back(db, sql) == [(expected, 0.3, "0.2/*sieve_*/sum(")]


def test_a_fallback_keeps_the_applications_sum(db):
    class Terms(list):
        step = list.append
        finalize = list.__len__

    fill(db, [[0.1, 0.2]])
    db.create_aggregate("sum", 1, Terms)
    sql = "SELECT total(x) * (SELECT 1), max((SELECT sum(x) FROM t u WHERE u.g = t.g)) FROM t"
    assert fall_back(db, sql) == [(0.3, 2)]
