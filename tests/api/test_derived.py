"""Derivations: subqueries, compounds, outer joins, windows and gathered aggregates without SQLite.

The tables are long enough for every step to share its work among cores. Rows must come in the order
that SQLite gives them for ordinary tables, unless a test sorts them.
"""

import sqlite3
import statistics
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import pyarrow.parquet
import pytest

import device_answers
import sqlite_sieve
from device_answers import counter, device_rows, rewritten_rows

ROWS = 70000
TABLES = {
    "t": "id INTEGER, k INTEGER, g INTEGER, n INTEGER, r REAL, d DECIMAL, s TEXT, u TEXT, "
    "c TEXT COLLATE NOCASE, x",
    "o": "k INTEGER, w INTEGER, s TEXT",
    "spans": "low INTEGER, high REAL, name TEXT",
}


def rows_of(table):
    rng = Random(table)

    def or_null(value):
        return None if rng.random() < 0.03 else value

    if table == "o":
        return [(or_null(i * 3), i % 7, f"s{i % 30}") for i in range(12000)]
    if table == "spans":
        lows = [rng.randrange(-500, 21000) for _ in range(300)]
        lengths = [0, 3.5, 20, 90, -4, 9000]
        return [(or_null(x), or_null(x + rng.choice(lengths)), f"n{x % 9}") for x in lows]
    return [
        (
            i,
            or_null(rng.randrange(20000)),
            rng.randrange(5),
            or_null(rng.randrange(-50, 50)),
            or_null(rng.uniform(-1e3, 1e3)),
            or_null(rng.randrange(40) / 4),
            or_null(f"s{rng.randrange(20)}"),
            f"unique {rng.random()}",
            or_null(rng.choice(["a", "A", "b", "B", "c"])),
            rng.choice([None, 1, 2.5, 2**62, -(2**63), 2**63 - 1, 1e30, "a", "", b"\0"]),
        )
        for i in range(ROWS)
    ]


@pytest.fixture(scope="module")
def plain():
    connection = sqlite3.connect(":memory:")
    for table, columns in TABLES.items():
        rows = rows_of(table)
        connection.execute(f"CREATE TABLE {table}({columns})")
        connection.executemany(f"INSERT INTO {table} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)
    yield connection
    connection.close()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    file = tmp_path_factory.mktemp("derived") / "test.db"
    connection = sqlite_sieve.connect(file)
    for table, columns in TABLES.items():
        rows = rows_of(table)
        connection.execute(f"CREATE VIRTUAL TABLE {table} USING sieve({columns})")
        connection.executemany(f"INSERT INTO {table} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)
    connection.commit()
    connection.close()
    return file


@pytest.fixture
def db(connect, path):
    connection = connect(path)
    connection.execute("SELECT sieve_config('compile', 'never')")
    return connection


def assert_same_rows(actual, expected):
    """Most results are identical, which is far quicker to tell."""
    if actual != expected or repr(actual) != repr(expected):
        device_answers.assert_same_rows(actual, expected)


def steps(db):
    return Counter(db.execute("SELECT operation, place = 'sqlite' FROM sieve_profile"))


def check(db, plain, sql, *operations, arrange=list, parameters=()):
    """Forced, with no step in SQLite and each of these operations; and with default settings."""
    expected = arrange(plain.execute(sql, parameters).fetchall())
    assert expected
    assert_same_rows(arrange(device_rows(db, sql, parameters)), expected)
    taken = steps(db)
    assert not [operation for operation, in_sqlite in taken if in_sqlite]
    assert {operation for operation, _ in taken} >= set(operations)
    db.execute("SELECT sieve_config('offload', 'auto')")
    assert_same_rows(arrange(rewritten_rows(db, sql, parameters)), expected)


def unordered(rows):
    return sorted(rows, key=repr)


WINDOWS = [
    "row_number() OVER (PARTITION BY g ORDER BY n), rank() OVER (ORDER BY s DESC NULLS FIRST)",
    "dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, ntile(7) OVER w",
    "rank() OVER (ORDER BY x), rank() OVER (PARTITION BY c ORDER BY u)",
    "lag(s) OVER w, lead(u, 2, s) OVER w, lag(x, 0) OVER w, lead(d, 70000, -1) OVER w",
    "sum(n) OVER w, sum(d) OVER w, avg(r) OVER w, total(n) OVER (), count(s) OVER (PARTITION BY k)",
    "sum(r) OVER (w ROWS 3 PRECEDING), sum(d) OVER (w ROWS BETWEEN 2 FOLLOWING AND 4 FOLLOWING)",
    "min(d) OVER (w ROWS BETWEEN 5 PRECEDING AND 5 FOLLOWING), max(c) OVER (w ROWS 2 PRECEDING)",
    "max(c) OVER w, min(x) OVER (w GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING)",
    "count(*) OVER (w RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING)",
    "count(*) FILTER (WHERE g > 1) OVER (ORDER BY r DESC RANGE 0.1 PRECEDING)",
    "first_value(s) OVER w, last_value(id) OVER w, nth_value(n, 3) OVER (w GROUPS 1 PRECEDING)",
    "sum(n) OVER (PARTITION BY k ORDER BY g GROUPS 1 PRECEDING EXCLUDE TIES)",
    "min(s) OVER (w ROWS 4 PRECEDING EXCLUDE GROUP)",
    "avg(r) OVER (w ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW)",
    "n - avg(n) OVER (PARTITION BY s), iif(rank() OVER w < 9, s, 'rest')",
]


@pytest.mark.parametrize("calls", WINDOWS)
def test_windows(db, plain, calls):
    sql = f"SELECT id, {calls} FROM t WINDOW w AS (PARTITION BY g ORDER BY n NULLS LAST)"
    check(db, plain, sql, "window")


def test_running_sums_round_as_sqlites(db, plain):
    sql = "SELECT sum(r) OVER (ORDER BY id), avg(r) OVER (ORDER BY id ROWS 9 PRECEDING) FROM t"
    assert device_rows(db, sql) == plain.execute(sql).fetchall()


@pytest.mark.parametrize(
    "call",
    [
        "sum(x) OVER (PARTITION BY id)",
        "count(*) OVER (ORDER BY s RANGE 1 PRECEDING)",
        "group_concat(g) OVER (ORDER BY id ROWS 1 PRECEDING)",
        "lag(n, g) OVER (ORDER BY id)",
    ],
)
def test_windows_that_stay_sqlites(db, plain, call):
    sql = f"SELECT id, {call} FROM t WHERE g < 2"
    assert_same_rows(device_rows(db, sql), plain.execute(sql).fetchall())
    assert ("window", 0) not in steps(db)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT ntile(0) OVER () FROM t WHERE g < 9", "argument of ntile"),
        ("SELECT sum(id + (1 << 62)) OVER () FROM t WHERE g < 9", "integer overflow"),
        ("SELECT max(v) FROM (SELECT sum(id + (1 << 62)) AS v FROM t GROUP BY g)", "overflow"),
        ("SELECT n FROM t UNION SELECT k FROM o LIMIT 'few'", "datatype mismatch"),
    ],
)
def test_errors_are_sqlites(db, sql, message):
    with pytest.raises(sqlite3.Error, match=message):
        rewritten_rows(db, sql)


@pytest.mark.parametrize(
    ("sql", "operation"),
    [
        ("SELECT k, s FROM t UNION SELECT k, s FROM o", "compound"),
        ("SELECT k FROM t INTERSECT SELECT k FROM o EXCEPT SELECT n FROM t", "compound"),
        ("SELECT x FROM t EXCEPT SELECT w FROM o ORDER BY 1 DESC", "compound"),
        ("SELECT s, n FROM t UNION ALL SELECT s, w FROM o ORDER BY 1 DESC LIMIT 40000, 9", "sort"),
        (
            "SELECT s, sum(v) FROM (SELECT s, d AS v FROM t UNION ALL SELECT s, CAST(w AS DECIMAL) "
            "FROM o) WHERE s > 's1' GROUP BY s",
            "compound",
        ),
        ("SELECT id, u, x FROM t ORDER BY c DESC, x, r NULLS LAST", "sort"),
        ("SELECT id FROM t ORDER BY u", "sort"),
        ("SELECT r FROM t ORDER BY r LIMIT 2 OFFSET (SELECT count(*) * 95 / 100 FROM t)", "sort"),
        (
            "SELECT * FROM (SELECT k, count(*) AS c FROM t GROUP BY k ORDER BY c DESC LIMIT 50) "
            "WHERE k % 2",
            "sort",
        ),
        ("SELECT sum(c) FROM (SELECT DISTINCT count(*) AS c FROM t GROUP BY k)", "distinct"),
        (
            "SELECT * FROM (SELECT id, g, row_number() OVER (PARTITION BY g ORDER BY r) AS p "
            "FROM t) WHERE p <= 3 AND g <> 2",
            "window",
        ),
        (
            "SELECT g, s, sum(sum(n)) OVER (PARTITION BY g) FROM t GROUP BY 1, 2",
            "window",
        ),
        ("SELECT k, group_concat(s), group_concat(d, '; '), sum(n) FROM t GROUP BY k", "aggregate"),
        (
            "SELECT c, length(group_concat(id) FILTER (WHERE n > 0)) AS z FROM t GROUP BY c "
            "HAVING z > 9 ORDER BY z",
            "aggregate",
        ),
        ("SELECT group_concat(s) FROM t WHERE n = 99", "aggregate"),
    ],
)
def test_steps(db, plain, sql, operation):
    check(db, plain, sql, operation)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT t.id, o.k, o.s FROM t RIGHT JOIN o ON t.k = o.k AND n > 0",
        "SELECT count(*), count(t.k), sum(w), sum(n) FROM o FULL JOIN t ON t.k = o.k AND w < 5",
        "SELECT t.id, w FROM t FULL JOIN o ON t.k = o.k WHERE n IS NULL OR n > 45",
        "SELECT p.s, count(*), count(id) FROM t JOIN o ON o.k = t.k FULL JOIN o AS p ON p.k = n "
        "LEFT JOIN spans ON low = p.k GROUP BY 1",
        "SELECT count(*), sum(id) FROM t LEFT JOIN o ON t.k = o.k WHERE w > 3",
        "SELECT name, count(*), sum(id) FROM t JOIN spans ON k BETWEEN low AND high GROUP BY 1",
        "SELECT count(*), count(name) FROM o LEFT JOIN spans ON k + 1 > low AND high - 0.5 >= k "
        "AND name <> 'n3'",
        "SELECT count(*), sum(w) FROM spans JOIN o ON o.k >= low - 7 AND o.k < low + 7 AND w > 1",
        "SELECT count(*) FROM o WHERE EXISTS (SELECT 1 FROM spans WHERE k BETWEEN low AND low + 2)",
    ],
)
def test_joins(db, plain, sql):
    plain.execute("CREATE INDEX o_k ON o(k)")
    plain.execute("CREATE INDEX t_k ON t(k)")
    try:
        check(db, plain, sql, arrange=unordered)
    finally:
        plain.executescript("DROP INDEX o_k; DROP INDEX t_k")


LEFT = "(SELECT k, count(*) AS times FROM t WHERE k % 10 = 0 OR k IS NULL GROUP BY k) AS a"
RIGHT = "(SELECT k, w FROM o WHERE k % 40 = 0 OR k IS NULL) AS b"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM {a} FULL JOIN {b} USING (k)",
        "SELECT * FROM {a} NATURAL RIGHT JOIN {b}",
        "SELECT a.*, b.*, K, a.k FROM {a} FULL JOIN {b} USING (k) WHERE k > 19000",
        "SELECT k % 7, count(*), count(w) FROM {a} FULL JOIN {b} USING (k) GROUP BY 1",
        "SELECT k, sum(w) FROM {a} FULL JOIN {b} USING (k) GROUP BY k HAVING k > -1",
        "SELECT k, rank() OVER (ORDER BY k) FROM {a} FULL JOIN {b} USING (k)",
        "SELECT sum(k), count(a.k) FROM {a} RIGHT JOIN {b} USING (k) WHERE k > '500'",
        "SELECT *, b.* FROM {a} FULL JOIN {b} USING (k) "
        "FULL JOIN (SELECT low AS k FROM spans) USING (k)",
        "SELECT k, (SELECT count(*) FROM spans WHERE low = k) FROM {a} NATURAL FULL JOIN {b} "
        "WHERE times IS NULL",
        "SELECT count(*) FROM {a} FULL JOIN {b} USING (k) WHERE k >= 20000",
    ],
)
def test_outer_joins_by_name(db, plain, sql):
    sql = sql.format(a=LEFT, b=RIGHT)
    check(db, plain, sql, arrange=unordered)
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    assert db.execute(rewritten).description == plain.execute(sql).description


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM {} WHERE k = '120'",
        "SELECT k AS key, count(*) FROM {} GROUP BY 1 HAVING key IN ('120', '240')",
        "SELECT count(*) FROM (SELECT k FROM {}) WHERE k = '120'",
        "SELECT count(*), min(k, 'a' COLLATE NOCASE) FROM {} WHERE k = 120",
    ],
)
def test_a_merged_column_is_sqlites_where_its_versions_differ(db, plain, sql):
    join = "{} FULL JOIN {} USING (k)"
    with pytest.raises(sqlite3.OperationalError, match=r"versions differ|no one affinity"):
        device_rows(db, sql.format(join.format("t", "o")))
    db.execute("SELECT sieve_config('offload', 'auto')")
    sql = sql.format(join.format(LEFT, RIGHT))
    assert rewritten_rows(db, sql) == plain.execute(sql).fetchall()


def test_a_band_join_does_not_try_every_pair(db):
    """There are five billion of them."""
    sql = "SELECT count(*) FROM t AS a JOIN t AS b ON b.id BETWEEN a.id - 1 AND a.id + 1"
    assert device_rows(db, sql) == rewritten_rows(db, sql) == [(3 * ROWS - 2,)]
    assert ("build", 0) not in steps(db)


def test_a_cte_named_thrice_runs_once(db, plain):
    sql = """WITH q AS (SELECT k, sum(d) AS v FROM t WHERE n > ? GROUP BY k)
             SELECT a.k, a.v, typeof(b.v) FROM q AS a JOIN q AS b ON a.k = b.k + 1
             WHERE a.v > b.v AND b.v > (SELECT avg(v) FROM q) ORDER BY 1"""
    for least in (-20, 10):
        check(db, plain, sql, parameters=[least])
        scans = "SELECT count(*) FROM sieve_profile WHERE operation = 'scan' AND detail = 't'"
        assert db.execute(scans).fetchone() == (1,)


def test_conditions_reach_into_a_subquery(db, plain):
    sql = """SELECT a.k, a.c, b.c FROM (SELECT k, g, count(*) AS c FROM t GROUP BY 1, 2) AS a
             LEFT JOIN (SELECT k, count(*) AS c FROM o GROUP BY 1) AS b ON a.k = b.k
             WHERE a.k < 10 AND a.c > 0 ORDER BY 1, g"""
    check(db, plain, sql)
    made = db.execute("SELECT max(rows) FROM sieve_profile WHERE operation = 'compact'").fetchone()
    assert made[0] <= 50


def test_a_union_of_whole_tables_is_read_in_place(db, plain):
    sql = """SELECT s, count(*), sum(v), max(k) FROM (SELECT s, n AS v, k FROM t UNION ALL
             SELECT s, k, w FROM o UNION ALL SELECT u, k, n FROM t) WHERE s < 't' GROUP BY s"""
    check(db, plain, sql)
    assert ("compound", 0) not in steps(db)


def test_constants_beside_whole_tables_are_read_in_place(db, plain):
    sql = """SELECT side, count(*), sum(one), count(note), max(note), sum(k) FROM (
               SELECT 't' AS side, k, 1 AS one, NULL AS note FROM t
               UNION ALL SELECT ?, k, 0, 'x' FROM o) GROUP BY side"""
    for side in ("o", "t", None, 2.5):
        check(db, plain, sql, parameters=[side])
        assert ("compound", 0) not in steps(db)


def of_two_parts(first, second):
    return f"""SELECT side, sum(v), max(v), total(CASE WHEN side THEN v * 2 END) FROM (
                 SELECT 0 AS side, {first} AS v FROM t WHERE g > 1
                 UNION ALL SELECT 1, {second} FROM t WHERE g = 0) GROUP BY side"""


@pytest.mark.parametrize("parts", [("r", "-r"), ("n", "0"), ("n + 1", "k")])
def test_aggregates_over_parts_that_differ_in_affinity(db, plain, parts):
    check(db, plain, of_two_parts(*parts), "compound")


@pytest.mark.parametrize("parts", [("r", "n"), ("n", "2.0"), ("n", "'7'"), ("s", "n + 0")])
def test_values_that_an_affinity_would_change_are_sqlites(db, plain, parts):
    db.execute("SELECT sieve_config('offload', 'always')")
    sql = of_two_parts(*parts)
    assert_same_rows(rewritten_rows(db, sql), plain.execute(sql).fetchall())
    assert "no one affinity" in str(db.execute("SELECT detail FROM sieve_profile").fetchall())


def test_an_aggregate_left_to_sqlite_lets_no_comparison_read_such_a_column(db, plain):
    sql = """SELECT count(*) FROM (SELECT n AS v FROM t UNION ALL SELECT w + 0 FROM o)
             WHERE v IN (SELECT json_group_array(w) FROM o)"""
    assert rewritten_rows(db, sql) == plain.execute(sql).fetchall()
    db.execute("SELECT sieve_config('offload', 'always')")
    operations = db.execute("SELECT operation FROM sieve_explain(?)", [sql]).fetchall()
    assert ("scan",) in operations
    assert ("group",) not in operations


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT (SELECT s FROM o WHERE o.rowid = t.k), count(*), sum(n) FROM t GROUP BY 1",
        "SELECT EXISTS (SELECT 1 FROM o WHERE o.rowid = t.k) AS has, max(n) FROM t GROUP BY has",
        "SELECT g, count(*) FROM t GROUP BY g, n > (SELECT avg(w) FROM o) ORDER BY 2",
    ],
)
def test_grouping_by_a_subquery(db, plain, sql):
    for offload in ("always", "auto"):
        db.execute("SELECT sieve_config('offload', ?)", [offload])
        assert_same_rows(rewritten_rows(db, sql), plain.execute(sql).fetchall())
        assert offload == "auto" or ("group", 0) in steps(db)


@pytest.mark.parametrize(
    "condition",
    [
        "(k, n) IN (SELECT k, max(n) FROM t GROUP BY k)",
        "(g, r) IN (SELECT g, min(r) FROM t GROUP BY g) AND id > 5",
        "(k % 7, s) IN (SELECT w, s FROM o WHERE k < 90)",
        "(g, n, s) IN (SELECT w, w, s FROM o UNION SELECT g, n, s FROM t WHERE id < 9)",
        "(g, id % 9) NOT IN (SELECT w, w + 1 FROM o)",
        "id < 3 OR (g, id) IN (SELECT g, max(id) FROM t GROUP BY g ORDER BY 1 LIMIT 2)",
    ],
)
def test_row_values_in_a_subquery(db, plain, condition):
    check(db, plain, f"SELECT count(*), sum(id) FROM t WHERE {condition}", "group")


@pytest.mark.parametrize(
    "condition",
    [
        "(g, n) NOT IN (SELECT w, k FROM o WHERE k < 40 OR k IS NULL)",
        "(r, g) IN (SELECT +x, g FROM t)",
    ],
)
def test_row_values_with_nulls_or_rounding_are_sqlites(db, plain, condition):
    db.execute("SELECT sieve_config('offload', 'always')")
    sql = f"SELECT count(*), sum(id) FROM t WHERE id < 900 AND {condition}"
    with pytest.raises(sqlite3.OperationalError, match="row value"):
        rewritten_rows(db, sql)
    db.execute("SELECT sieve_config('offload', 'auto')")
    assert_same_rows(rewritten_rows(db, sql), plain.execute(sql).fetchall())


def test_a_rollup_that_is_written_out_scans_once(db, plain):
    sql = """WITH cells AS (SELECT s, g, sum(n) AS v FROM t GROUP BY s, g),
      levels AS (SELECT s, g, v FROM cells UNION SELECT s, NULL, sum(v) FROM cells GROUP BY s
                 UNION SELECT NULL, NULL, sum(v) FROM cells)
      SELECT *, rank() OVER (PARTITION BY s ORDER BY v) FROM levels WHERE g IS NOT '2'
      ORDER BY s, g, v"""
    check(db, plain, sql, "compound", "window")
    scans = "SELECT count(*) FROM sieve_profile WHERE operation = 'scan' AND detail = 't'"
    assert db.execute(scans).fetchone() == (1,)


def test_a_subquery_that_ends_in_null_has_no_affinity(db, plain):
    sql = """SELECT count(*) FROM t WHERE n + 0 IN
             (SELECT CAST(w AS TEXT) FROM o UNION SELECT NULL) OR g = 1"""
    assert rewritten_rows(db, sql) == plain.execute(sql).fetchall()


@pytest.mark.parametrize("calls", ["count(*)", "group_concat(w)"])
@pytest.mark.parametrize("term", ["w DESC", "1 DESC", "nullif(o.w, 0) DESC", "w NULLS LAST"])
def test_groups_over_a_descending_subquery_have_one_order(db, calls, term):
    rows = f"SELECT nullif(w, 0) AS w FROM o WHERE k < 30 ORDER BY {term} LIMIT 99"
    db.execute("SELECT sieve_config('offload', 'always')")
    sql = f"SELECT w, {calls} FROM ({rows}) GROUP BY 1"
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    forced = db.execute(rewritten).fetchall()
    assert sorted(row[0] or 0 for row in forced) == list(range(7))
    db.execute("SELECT sieve_config('offload', 'never')")
    assert db.execute(rewritten).fetchall() == forced


def test_a_write_is_seen_by_the_next_run(connect):
    db = connect()
    db.execute("CREATE VIRTUAL TABLE t USING sieve(k, v)")
    sql = "WITH q AS (SELECT k, sum(v) AS v FROM t GROUP BY k) SELECT sum(a.v * b.v) FROM q a, q b"
    for count in (1, 2, 3):
        db.execute("INSERT INTO t VALUES (?, 1)", [count])
        assert device_rows(db, sql) == [(count * count,)]


def test_spellings_in_a_compound_are_sqlites(db, plain):
    sql = "SELECT c FROM t WHERE g = 1 UNION SELECT c FROM t WHERE g = 2"
    assert device_rows(db, sql) == plain.execute(sql).fetchall()


def test_an_ignored_window_function_is_null(db):
    def ignore_rank(action, _, name, *__):
        ignored = action == sqlite3.SQLITE_FUNCTION and name == "rank"
        return sqlite3.SQLITE_IGNORE if ignored else sqlite3.SQLITE_OK

    db.set_authorizer(ignore_rank)
    sql = "SELECT count(p) FROM (SELECT rank() OVER (ORDER BY n) AS p FROM t)"
    assert rewritten_rows(db, sql) == [(0,)]


def groups_of(columns):
    groups = defaultdict(list)
    for row in rows_of("t"):
        groups[-1 if row[1] is None else row[1] % 1000].append([row[i] for i in columns])
    return [groups[key] for key in sorted(groups)]


def own_aggregate(db, call):
    """By a sort, forced and with default settings, and row by row."""
    sql = f"SELECT {call} FROM t GROUP BY k % 1000"
    rows = device_rows(db, sql)
    assert ("aggregate", 0) in steps(db)
    db.execute("SELECT sieve_config('offload', 'auto')")
    assert rewritten_rows(db, sql) == rows == db.execute(sql).fetchall()
    return rows


def test_medians_of_many_groups(db):
    expected = [statistics.median(r for (r,) in rows if r is not None) for rows in groups_of([4])]
    assert_same_rows(own_aggregate(db, "sieve_median(r)"), [(value,) for value in expected])


def test_mode_is_the_least_of_the_most_frequent(db):
    expected = [min(statistics.multimode(s for (s,) in rows if s)) for rows in groups_of([6])]
    assert own_aggregate(db, "sieve_mode(s)") == [(value,) for value in expected]


def test_arg_min_and_arg_max_take_the_first_of_ties(db):
    keyed = [[row for row in rows if row[1] is not None] for rows in groups_of([7, 3])]
    expected = [
        (min(rows, key=lambda row: row[1])[0], max(rows, key=lambda row: row[1])[0])
        for rows in keyed
    ]
    assert own_aggregate(db, "sieve_arg_min(u, n), sieve_arg_max(u, n)") == expected


def test_correlation(db):
    pairs = [[row for row in rows if None not in row] for rows in groups_of([3, 4])]
    expected = [(statistics.correlation(*zip(*rows, strict=True)),) for rows in pairs]
    assert_same_rows(own_aggregate(db, "sieve_corr(n, r)"), expected)


def test_new_aggregates_over_little(db):
    calls = "sieve_mode(v), sieve_arg_min(v, v), sieve_arg_max(1, v), sieve_corr(v, 1)"
    over = f"WITH q(v) AS (VALUES (NULL), (5.0), (5), (7)) SELECT {calls} FROM q WHERE "
    assert_same_rows(db.execute(over + "1").fetchall(), [(5.0, 5.0, 1, None)])
    assert db.execute(over + "v IS NULL").fetchall() == [(None,) * 4]
    with pytest.raises(sqlite3.Error, match="sieve_corr: 'x' is not a number"):
        db.execute("SELECT sieve_corr(1, 'x')")


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 44), reason="SQLite is too old")
def test_aggregates_with_order_by(db, plain):
    sql = "SELECT k, string_agg(s, '/' ORDER BY n DESC, id), group_concat(n ORDER BY c, id) FROM t"
    check(db, plain, f"{sql} GROUP BY k", "aggregate")


def test_sqlites_percentiles(db, plain):
    known = "SELECT 1 FROM pragma_function_list WHERE name = 'median' AND builtin"
    if not plain.execute(known).fetchall():
        pytest.skip("this SQLite has no median()")
    calls = "median(r), percentile(n, 30), percentile_cont(d, 0.9), percentile_disc(r, 0.25)"
    check(db, plain, f"SELECT k % 100, {calls} FROM t GROUP BY 1", "aggregate")


def test_arrow_takes_columns_and_outlives_the_connection(plain, path):
    sql = "SELECT id, n, r, d, s, u, NULL AS none FROM t WHERE g < ?"
    db = sqlite_sieve.connect(path)
    scans = counter(db, "plain_scans")
    table = sqlite_sieve.query_arrow(db, sql, [9])
    assert counter(db, "plain_scans") == scans
    db.close()
    table.validate(full=True)
    assert list(zip(*table.to_pydict().values(), strict=True)) == plain.execute(sql, [9]).fetchall()


def test_text_functions_of_a_column_of_integers_and_reals(db, plain):
    sql = """SELECT count(*), sum(length(replace(v, '.', ''))) FROM
             (SELECT k, max(d) AS v FROM t GROUP BY k) WHERE replace(v, '7', '')"""
    check(db, plain, sql)


def test_pages_of_a_subquery_agree_with_the_whole(connect):
    db = connect()
    db.executescript("""
        CREATE TABLE g(k INTEGER, s TEXT);
        INSERT INTO g VALUES (1, 'z'), (2, 'y'), (1, 'b'), (2, 'a'), (1, 'm');
        CREATE VIRTUAL TABLE g_columns USING sieve_index(g);
        CREATE INDEX g_s ON g(s) WHERE k > 5;""")
    sql = "SELECT k, e FROM (SELECT *, s COLLATE BINARY AS e FROM g WHERE s > k) ORDER BY k DESC"
    for rows in (rewritten_rows, device_rows):
        whole = rows(db, sql)
        assert [k for k, _ in whole] == [2, 2, 1, 1, 1]
        assert sorted(whole) == [(1, "b"), (1, "m"), (1, "z"), (2, "a"), (2, "y")]
        assert rows(db, f"{sql} LIMIT 3") == whole[:3]
        assert rows(db, f"{sql} LIMIT ? OFFSET ?", [2, 1]) == whole[1:3]


@pytest.mark.parametrize("join", ["RIGHT", "FULL"])
@pytest.mark.parametrize(
    "where",
    ["a.low = b.low", "+a.low BETWEEN b.low AND c.k", "a.name IS b.name AND b.low + 1 IN (1, 6)"],
)
def test_a_where_that_drops_unmatched_rows_simplifies_the_join(db, plain, join, where):
    sql = f"""SELECT count(*), count(c.k), sum(a.low) FROM spans AS a, spans AS b {join} JOIN
              (SELECT DISTINCT g * 5 AS k FROM t) AS c ON c.k = b.low WHERE {where}"""
    check(db, plain, sql)


@pytest.mark.parametrize(
    "where",
    [
        "b.low IS NULL",
        "b.low = 5 OR c.k > 5",
        "b.low NOT IN ()",
        "c.k NOT BETWEEN b.low AND 3",
        "NOT (b.low = 1 AND c.k = 2)",
        "ifnull(b.low, 0) = 0",
    ],
)
def test_a_where_that_may_keep_unmatched_rows_leaves_the_join(db, plain, where):
    sql = f"""SELECT count(*), count(b.low), sum(c.k) FROM spans AS b FULL JOIN
              (SELECT DISTINCT g * 7 AS k FROM t) AS c ON c.k = b.low WHERE {where}"""
    check(db, plain, sql)


def test_tables_that_only_the_where_ties_are_not_stored_as_pairs(db, plain):
    sql = """SELECT count(*), sum(a.low) FROM spans AS a, spans AS b FULL JOIN
             (SELECT 5 AS k) AS c ON c.k = b.low WHERE a.name IS b.name"""
    with pytest.raises(sqlite3.OperationalError, match="has no ON"):
        device_rows(db, sql)
    db.execute("SELECT sieve_config('offload', 'auto')")
    assert rewritten_rows(db, sql) == plain.execute(sql).fetchall()


@pytest.mark.parametrize(
    "subquery",
    [
        "SELECT u FROM t WHERE t.k = o.k ORDER BY r DESC, id LIMIT 1",
        "SELECT n + w FROM t WHERE t.k = o.k AND n <= w ORDER BY n DESC NULLS FIRST, c, id DESC",
        "SELECT s FROM t WHERE t.k = o.k AND t.s > o.s ORDER BY s NULLS LAST, r, d, id LIMIT 1",
        "SELECT count(*) FROM t WHERE t.k = o.k AND n < w",
        "SELECT sum(n * w) + avg(d) FROM t WHERE t.k = o.k AND t.s <> o.s",
        "SELECT max(name) FROM spans WHERE o.k BETWEEN low AND high",
        "SELECT min(high - k) FROM spans WHERE low > o.k",
    ],
)
def test_correlated_subqueries_that_walk_their_rows(db, plain, subquery):
    plain.execute("CREATE INDEX t_k ON t(k)")
    try:
        check(db, plain, f"SELECT k, ({subquery}) FROM o WHERE w < 6")
    finally:
        plain.execute("DROP INDEX t_k")


def test_ties_in_a_correlated_subquery_are_sqlites(connect):
    db = connect()
    db.executescript("""
        CREATE TABLE e(k INTEGER, at INTEGER, v INTEGER);
        WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 199999)
        INSERT INTO e SELECT i % 20000, i / 40000, i FROM n;
        CREATE INDEX e_k ON e(k, at);
        SELECT sieve_create_index('e');""")
    for order, in_engine in ("at DESC", False), ("at DESC, v", True):
        latest = f"SELECT v FROM e AS b WHERE b.k = a.k ORDER BY {order} LIMIT 1"
        sql = f"SELECT count(*), sum(v) FROM e AS a WHERE v = ({latest})"
        expected = db.execute(sql).fetchall()
        for _ in range(3):
            assert rewritten_rows(db, sql) == expected
        if in_engine:
            assert device_rows(db, sql) == expected
            db.execute("SELECT sieve_config('offload', 'auto')")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("columns", ["id, n, r, d, s, u, x", "n"])
def test_exports_take_columns(db, tmp_path, ending, columns):
    sql = f"SELECT {columns} FROM t WHERE g < 9"
    read = Path.read_bytes if ending == "csv" else pyarrow.parquet.read_table
    files = {mode: tmp_path / f"{mode}.{ending}" for mode in ("never", "always", "auto")}
    for mode, file in files.items():
        db.execute("SELECT sieve_config('offload', ?)", [mode])
        scans = counter(db, "plain_scans")
        assert db.execute("SELECT sieve_export(?, ?)", [sql, str(file)]).fetchone() == (ROWS,)
        assert (counter(db, "plain_scans") > scans) == (mode == "never")
        assert read(file) == read(files["never"])
