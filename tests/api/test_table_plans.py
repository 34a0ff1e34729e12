"""What SQLite's own plans cost on column and Parquet tables, as counts. Expected rows come from
ordinary tables."""

import itertools
import sqlite3
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from device_answers import counter
from test_index import through_sieve
from test_table import SEGMENT, numbers, rows

ARROW_TYPES = {"INTEGER": pa.int64(), "REAL": pa.float64(), "TEXT": pa.string(), "": pa.binary()}
PART_ROWS = 512


@pytest.fixture(params=["columns", "parquet"])
def add(request, db, tmp_path):
    """Makes a table NAME of many parts, and an ordinary NAME_plain with the same rows."""

    def add(name, columns, select):
        db.execute(f"CREATE TABLE {name}_plain({columns})")
        db.execute(f"INSERT INTO {name}_plain {select}")
        if request.param == "parquet":
            types = rows(db, f"SELECT name, type FROM pragma_table_info('{name}_plain')")
            values = zip(*rows(db, f"SELECT * FROM {name}_plain"), strict=True)
            arrays = {
                n: pa.array(v, ARROW_TYPES[t]) for (n, t), v in zip(types, values, strict=True)
            }
            path = tmp_path / f"{name}.parquet"
            pq.write_table(pa.table(arrays), path, row_group_size=PART_ROWS)
            db.execute(f"CREATE VIRTUAL TABLE {name} USING sieve_parquet('{path}')")
            return
        db.execute(f"CREATE VIRTUAL TABLE {name} USING sieve({columns})")
        db.execute(f"INSERT INTO {name} SELECT * FROM {name}_plain")

    return add


@pytest.fixture
def host_cache(db):
    (before,) = rows(db, "SELECT sieve_config('host_cache')")[0]
    yield lambda size: rows(db, "SELECT sieve_config('host_cache', ?)", size)
    rows(db, "SELECT sieve_config('host_cache', ?)", before)


def within(db, budget, sql, *parameters):
    """The rows of a query that takes no more than `budget` steps, of SQLite's or of the scans'."""
    before = counter(db, "plain_steps")
    db.set_progress_handler(lambda: True, budget)
    try:
        answer = rows(db, sql, *parameters)
    finally:
        db.set_progress_handler(None, 0)
    assert counter(db, "plain_steps") - before <= budget, sql
    return answer


def check(db, budget, sql, *parameters):
    """A table's name is followed by @ in the query."""
    expected = rows(db, sql.replace("@", "_plain"), *parameters)
    assert within(db, budget, sql.replace("@", ""), *parameters) == expected, sql
    return expected


def plan(db, sql):
    return [step[3] for step in rows(db, f"EXPLAIN QUERY PLAN {sql}")]


def listed(values):
    return ", ".join(map(str, values))


# Lists


@pytest.mark.parametrize("other_constraints", [0, 40])
def test_lists_cost_their_sum(db, add, other_constraints):
    add(
        "t",
        "a INTEGER, b INTEGER, c INTEGER",
        f"SELECT x % 499, x % 491, x % 487 FROM {numbers(3000)}",
    )
    tests = [f"a <> {1000 + i}" for i in range(other_constraints)]
    tests += [f"{column} IN ({listed(range(300))})" for column in "abc"]
    found = check(db, 500_000, f"SELECT rowid FROM t@ WHERE {' AND '.join(tests)} ORDER BY rowid")
    assert len(found) > 1000


def test_a_long_list_is_not_read_for_each_row_of_a_join(db, add):
    add("t", "k INTEGER, v INTEGER", f"SELECT x * 7 % 5003, x FROM {numbers(5000)}")
    join = (
        f"SELECT count(*) FROM t_plain o CROSS JOIN t@ t ON t.k = o.v WHERE t.v IN {numbers(4000)}"
    )
    assert check(db, 400_000, join)[0][0] > 3000


MIXED = [1, 1 / 3, 2.5, "1", "2.0", "a", "A", "a ", b"a", None, 2**53 + 1, 2.0**53]
LISTS = [
    "(1, '2', 2.5)",
    "(2.0, NULL, 9007199254740993)",
    "('a', 7)",
    "(x'61', 1)",
    "(NULL, NULL)",
    "(SELECT 1 WHERE 0)",
    "(SELECT 9007199254740993)",
    "(SELECT 'A' COLLATE NOCASE)",
    *(f"(SELECT {column} FROM t_plain WHERE rowid % 12 IN (1, 3, 5))" for column in "irsnb"),
]


def add_mixed(db):
    columns = "i INTEGER, r REAL, s TEXT, n TEXT COLLATE NOCASE, b"
    db.execute(f"CREATE VIRTUAL TABLE t USING sieve({columns})")
    db.execute(f"CREATE TABLE t_plain({columns})")
    for name in ("t", "t_plain"):
        db.executemany(
            f"INSERT INTO {name} VALUES (?1, ?1, ?1, ?1, ?1)", [[v] for v in MIXED * 180]
        )


def test_a_list_keeps_its_affinity_and_collation(db):
    add_mixed(db)
    for column in (*"irsnb", "rowid", "s COLLATE RTRIM"):
        for values in LISTS * 2:  # the repeats come to hash tables
            check(db, 10**6, f"SELECT rowid FROM t@ WHERE {column} IN {values} ORDER BY +rowid")


def test_a_list_of_random_rows_is_drawn_once(db, add):
    add("t", "a INTEGER", f"SELECT x FROM {numbers(3000)}")
    for column in ("rowid", "a"):
        drawn = f"SELECT {column} FROM t ORDER BY random() LIMIT 9"
        assert len(rows(db, f"SELECT a FROM t WHERE {column} IN ({drawn})")) == 9


# Row values

ROW_TESTS = [
    "({0}, k) IN (SELECT {1}, k FROM o)",
    "(k, {0}) IN (SELECT k, {1} FROM o)",
    "({0}, k + 0) IN (SELECT {1}, k FROM o)",
    "(k, {0} COLLATE NOCASE) IN (SELECT k, {1} FROM o)",
    "(rowid, {0}) IN (SELECT k + 5, {1} FROM o)",
    "(rowid = 2 OR k = 1 AND ({0}, k) IN (SELECT {1}, k FROM o))",
    "(rowid = 6 OR rowid > 7) AND ({0}, k) IN (SELECT {1}, k FROM o)",
    "({0}, k) > (SELECT {1}, 0 FROM o WHERE rowid = 6)",
    "(SELECT {1}, 1 FROM o WHERE rowid = 7) >= ({0}, k)",
    " AND ".join(f"k <> {-i}" for i in range(1, 40)) + " AND {0} IN (SELECT {1} FROM o)",
]
ROW_VALUES = [*"irsnb", "+b", "s COLLATE NOCASE", "s COLLATE RTRIM", "n COLLATE BINARY"]


def check_row_values(db, columns):
    db.execute("CREATE TABLE o(i INTEGER, r REAL, s TEXT, n TEXT COLLATE NOCASE, b, k INTEGER)")
    values = [[v] for v in [*MIXED[:6], "B", "01"]]
    db.executemany("INSERT INTO o VALUES (?1, ?1, ?1, ?1, ?1, 1)", values)
    for test, column, value in itertools.product(ROW_TESTS, columns, ROW_VALUES):
        sql = f"SELECT count(*), sum(rowid) FROM t@ WHERE {test.format(column, value)}"
        expected = check(db, 10**7, sql)
        assert through_sieve(db, sql.replace("@", ""), "auto") == expected, sql
        try:
            assert through_sieve(db, sql.replace("@", ""), "always") == expected, sql
        except sqlite3.OperationalError as error:
            assert "offload" in str(error)


def test_a_row_value_keeps_its_affinity_and_collation(db):
    columns = "i INTEGER, r REAL, s TEXT, n TEXT COLLATE NOCASE, b, k INTEGER"
    db.execute(f"CREATE VIRTUAL TABLE t USING sieve({columns})")
    db.execute(f"CREATE TABLE t_plain({columns})")
    for name in ("t", "t_plain"):
        db.executemany(f"INSERT INTO {name} VALUES (?1, ?1, ?1, ?1, ?1, 1)", [[v] for v in MIXED])
    check_row_values(db, [*"irsnb", "rowid"])


def test_a_row_value_over_many_parts(db, add):
    texts = "VALUES ('a'), ('A'), ('a '), ('b'), ('1'), ('01'), ('2.0'), (NULL)"
    add("t", "s TEXT, k INTEGER", f"SELECT column1, x % 3 FROM {numbers(300)}, ({texts})")
    check_row_values(db, "sk")


def test_a_row_value_leaves_a_join_its_key(db, add):
    add("t", "s TEXT, k INTEGER", f"SELECT 'k' || x, x % 2 FROM {numbers(3000)}")
    listed = "(t.s, t.k) IN (SELECT upper(s) COLLATE NOCASE, 1 FROM t_plain)"
    join = f"SELECT count(*) FROM t_plain o CROSS JOIN t@ t ON o.s = t.s WHERE {listed}"
    assert check(db, 150 * 3000, join) == [(1500,)]


# Rowids


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT max(rowid) FROM t@",
        "SELECT min(rowid) FROM t@",
        "SELECT max(rowid) FROM t@ WHERE rowid < 9000 AND a % 2 = 1",
        "SELECT * FROM t@ ORDER BY rowid DESC LIMIT 1",
        "SELECT * FROM t@ ORDER BY rowid DESC, a LIMIT 3 OFFSET 50",
        "SELECT * FROM t@ WHERE a IN (3, 5) ORDER BY rowid DESC LIMIT 2",
        "SELECT * FROM t@ WHERE rowid BETWEEN 7000 AND 7010.5 ORDER BY rowid DESC",
        "SELECT rowid, * FROM t@ WHERE rowid IN (19999, '5', 5, 7.5, 0, 8e3, 1e30)",
        "SELECT rowid, * FROM t@ WHERE rowid IN (3, 900, 19999) AND rowid > 3 ORDER BY rowid DESC",
        "SELECT * FROM t@ WHERE rowid = 4 OR rowid > 19990 ORDER BY rowid",
    ],
)
def test_rowids_are_found_without_a_scan(db, add, sql):
    add("t", "a INTEGER", f"SELECT x % 10 FROM {numbers(20000)}")
    assert check(db, 4 * PART_ROWS, sql)


def test_rows_come_in_order_of_rowid_from_overlapping_segments(db, host_cache):
    db.execute("CREATE VIRTUAL TABLE t USING sieve(a INTEGER, b TEXT)")
    db.execute("CREATE TABLE t_plain(a INTEGER, b TEXT)")
    for name in ("t", "t_plain"):
        for start in range(4):
            db.execute(
                f"""INSERT INTO {name}(rowid, a, b) SELECT 4 * (x + {start * 900}) - {start + 999},
                  x % 50, 'k' || x % 7 FROM {numbers(2100)}"""
            )
        db.execute(f"UPDATE {name} SET a = 7 WHERE rowid % 97 = 0")
        db.execute(f"DELETE FROM {name} WHERE rowid % 13 = 0")
        db.execute(f"INSERT INTO {name}(rowid, a) VALUES ({-(2**63)}, 7), ({2**63 - 1}, 7)")
    assert rows(db, "SELECT count(*) FROM t_sievesegments") == [(4,)]
    tests = ["1", "a = 7", "a IN (7, 9, 40)", "a IN (7, 8) AND b = 'k1'", "b IS NULL", "a > 47"]
    tests += ["rowid IN (SELECT 3 * a FROM t_plain)", "a = 7 AND rowid BETWEEN 50 AND 9000"]
    for size in (2**28, 0):
        host_cache(size)
        for test in tests * 3:
            sql = f"SELECT rowid, * FROM t@ WHERE {test}"
            ascending = check(db, 10**6, f"{sql} ORDER BY rowid")
            assert rows(db, sql.replace("@", "")) == ascending
            check(db, 10**6, f"{sql} ORDER BY rowid DESC")
            assert "B-TREE" not in str(plan(db, f"{sql} ORDER BY rowid DESC".replace("@", "")))


# Joins

JOINED_ROWS = 6000
KEYS = "i INTEGER, r REAL, s TEXT, b, few INTEGER, day REAL"
KEYED_ROWS = f"""SELECT k, k / 7.0, 'k' || k, CAST(k AS BLOB), nullif(k % 3, 0), 2460000 + k / 1e8
  FROM (SELECT nullif(x * 7919 % 6007, 5) AS k FROM {numbers(JOINED_ROWS)})"""


@pytest.mark.parametrize("memory", [2**28, 50_000, 0])
def test_a_join_is_linear_for_any_key_and_memory(db, add, host_cache, memory):
    add("t", KEYS, KEYED_ROWS)
    db.execute("CREATE INDEX by_i ON t_plain(i)")
    host_cache(memory)
    for test in [
        *(f"t.{column} = o.{column}" for column in ("i", "r", "s", "b", "day")),
        "t.s = upper(o.s) COLLATE NOCASE",
        "t.few IS o.few AND t.i = o.i",
        "t.i IS iif(o.i % 100, NULL, o.i)",
        "t.rowid = o.i",
        "t.rowid IN (o.i, o.i + 1)",
        "t.i IN (o.i, o.i + 1)",
        "(t.i = o.i OR t.rowid = o.i + 1)",
    ]:
        join = f"SELECT count(*), sum(t.i * o.rowid), max(t.s) FROM t_plain o JOIN t@ t ON {test}"
        check(db, 150 * JOINED_ROWS, join.replace(" JOIN", " CROSS JOIN"))


@pytest.mark.parametrize("memory", [2**28, 0])
def test_a_subquery_finds_the_first_and_last_row_of_each_key(db, add, host_cache, memory):
    add("t", "k INTEGER, v TEXT", f"SELECT x * 7 % 1009, 'v' || x FROM {numbers(JOINED_ROWS)}")
    db.execute("CREATE INDEX by_k ON t_plain(k)")
    host_cache(memory)
    for test in ("t.k = o.k", "t.k IN (o.k, o.k + 1)", "t.k = o.k AND t.rowid < o.rowid"):
        for direction in ("ASC", "DESC"):
            inner = f"SELECT v FROM t@ t WHERE {test} ORDER BY rowid {direction} LIMIT 1"
            check(db, 150 * JOINED_ROWS, f"SELECT ({inner}) FROM t_plain o ORDER BY rowid")


@pytest.mark.parametrize("memory", [2**28, 0])
def test_a_join_keeps_its_affinity_and_collation(db, host_cache, memory):
    add_mixed(db)
    host_cache(memory)
    db.execute("PRAGMA automatic_index = OFF")  # its Bloom filter ignores collations
    for inner in "irsnb":
        for outer in ("o.i", "o.s", "o.n", "+o.b", "o.r + 0"):
            for sign in ("=", "IS"):
                found = f"SELECT sum(t.rowid) FROM t@ t WHERE t.{inner} {sign} {outer}"
                check(db, 10**7, f"SELECT ({found}) FROM t_plain o WHERE rowid <= 24")


@pytest.mark.parametrize("collation", ["RTRIM", "padded"])
def test_an_ordinary_table_in_the_join_keeps_its_rows(db, add, collation):
    """Before 3.42, the Bloom filter of an automatic index takes the lengths of texts for hashes."""
    db.create_collation("padded", lambda a, b: (a.strip() > b.strip()) - (a.strip() < b.strip()))
    add("t", "k INTEGER", f"SELECT x FROM {numbers(2000)}")
    db.executescript("CREATE TABLE d(k INTEGER, s TEXT); INSERT INTO d VALUES (7, 'west')")
    join = f"SELECT t.k FROM t CROSS JOIN d ON d.k = t.k WHERE d.s COLLATE {collation} = 'west '"
    assert "AUTOMATIC" in str(rows(db, f"EXPLAIN QUERY PLAN {join}"))
    assert rows(db, join) == [(7,)]
    assert "'Filter'" in str(rows(db, f"EXPLAIN {join.replace(' t ', ' t_plain t ')}"))


def test_a_b_tree_in_the_join_keeps_to_its_range(db, add):
    """Before 3.42, stepping to the next value of an IN skips the test of the column after it."""
    add("t", "k INTEGER", f"SELECT x FROM {numbers(8)}")
    db.executescript(f"""
        CREATE TABLE d(k INTEGER, a INTEGER, b INTEGER);
        INSERT INTO d VALUES (3, 10, 0), (100, 11, 1), (101, NULL, 2), (102, 3, 3);
        INSERT INTO d SELECT x + 200, 1, 1 FROM {numbers(8)};
        CREATE INDEX d_by ON d(k, a, b DESC, k);
        ANALYZE""")
    join = "SELECT d.b FROM t CROSS JOIN d ON d.k = t.k WHERE d.a IN (10, 9) AND d.b > 5"
    assert "d_by" in str(rows(db, f"EXPLAIN QUERY PLAN {join}"))
    assert rows(db, join) == []


def test_a_look_up_does_not_visit_every_segment(db):
    count = 8 * SEGMENT
    db.execute("CREATE VIRTUAL TABLE t USING sieve(k INTEGER)")
    db.execute(f"INSERT INTO t SELECT x * 7919 % {count + 1} FROM {numbers(count)}")
    join = "SELECT count(*) FROM t a JOIN t b ON a.k = b.k"
    assert within(db, 30 * count, join) == [(count,)]


def test_a_few_look_ups_read_only_their_parts(db, add):
    add("t", "k INTEGER", f"SELECT x FROM {numbers(40000)}")
    join = f"SELECT sum(k) FROM {numbers(5)} CROSS JOIN t@ ON k = x + 100"
    check(db, 3 * 40000, join)


def test_a_join_sees_what_changes_beneath_it(db, host_cache):
    db.execute("CREATE VIRTUAL TABLE t USING sieve(k INTEGER, v INTEGER)")
    db.execute(f"INSERT INTO t SELECT x % 1000, 0 FROM {numbers(4000)}")
    host_cache(0)
    cursor = db.execute(f"SELECT k, v FROM {numbers(999)} CROSS JOIN t ON k = x")
    assert cursor.fetchmany(4 * 500 + 1)[-1] == (501, 0)
    db.execute("DELETE FROM t WHERE rowid > 3000")
    db.execute("UPDATE t SET v = 1")
    assert cursor.fetchall()[1:] == [(501, 1)] + [(k, 1) for k in range(502, 1000) for _ in "123"]


def test_a_join_without_room_on_disk_says_so(db, add, host_cache, monkeypatch, tmp_path):
    add("t", "k INTEGER", f"SELECT x * 7919 % 20011 FROM {numbers(20000)}")
    host_cache(0)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    with pytest.raises(sqlite3.OperationalError, match="set TMPDIR"):
        rows(db, "SELECT count(*) FROM t a JOIN t b USING (k)")


# The order of joins

FACTS = 20000


def add_star(add):
    for name in "abcd":
        add(name, "id INTEGER, kind INTEGER", f"SELECT x, x % 4 FROM {numbers(400)}")
    keys = ", ".join(f"x * 7 % {size}" for size in (379, 383, 389, 397))
    columns = "a INTEGER, b INTEGER, c INTEGER, d INTEGER"
    add("facts", columns, f"SELECT {keys} FROM {numbers(FACTS)}")


def star_query(test):
    tests = " AND ".join(f"facts.{n} = {n}.id AND {n}.kind {test}" for n in "abcd")
    return f"SELECT count(*) FROM a@ a, b@ b, c@ c, d@ d, facts@ facts WHERE {tests}"


@pytest.mark.parametrize("test", ["= 1", "= ?1", "IN (?1, 2)", "BETWEEN 1 AND 2", "= abs(-1)"])
def test_the_dimensions_of_a_star_are_not_crossed(db, add, test):
    add_star(add)
    sql, parameters = star_query(test), [1] * ("?" in test)
    facts_first = sql.replace(", facts@ facts", "").replace("FROM", "FROM facts@ facts CROSS JOIN")
    expected = rows(db, facts_first.replace("@", "_plain"), *parameters)
    assert within(db, 40 * FACTS, sql.replace("@", ""), *parameters) == expected


def test_the_sides_of_an_or_are_not_taken_for_fewer_rows_than_they_are(db, add):
    add_star(add)
    tests = " AND ".join(f"facts.{n} = {n}.id AND ({n}.kind = 1 OR {n}.kind = 2)" for n in "ab")
    sql = f"SELECT count(*) FROM a, b, facts WHERE {tests}"
    scanned = [step.split()[1] for step in plan(db, sql) if step.startswith("SCAN")]
    assert scanned[-1] != "facts"


def test_a_join_avoids_a_key_with_few_values(db, add):
    for name in "ab":
        add(name, "id INTEGER, land INTEGER", f"SELECT x, x % 3 FROM {numbers(3000)}")
    add("link", "a INTEGER, b INTEGER", f"SELECT x % 3000, x * 7 % 3000 FROM {numbers(9000)}")
    join = "a@ a, b@ b, link@ WHERE a.land = b.land AND a = a.id AND b = b.id"
    check(db, 800_000, f"SELECT count(*) FROM {join}")


@pytest.mark.parametrize(
    ("inner", "test"),
    [
        ("t_plain", "k > ?1 AND v IN (?1, 1) AND rowid IN (SELECT k FROM t_plain)"),
        ("(SELECT k FROM t@ GROUP BY k)", "v = ?1 + 1 AND k > 0"),
    ],
)
def test_sqlite_still_indexes_an_inner_table_of_its_own(db, add, inner, test):
    add("t", "k INTEGER, v INTEGER", f"SELECT x, 1 FROM {numbers(3000)}")
    join = f"(SELECT k FROM t@ WHERE {test}) a LEFT JOIN {inner} b ON b.k = a.k"
    assert check(db, 200_000, f"SELECT count(b.k) FROM {join}", 0) == [(3000,)]


def test_a_plan_made_for_empty_tables_stays_linear(db):
    for name in "ab":
        db.execute(f"CREATE VIRTUAL TABLE {name} USING sieve(k INTEGER, v INTEGER)")
    join = "SELECT count(*) FROM a JOIN b USING (k) WHERE a.v = 1 AND b.v = ?"
    assert rows(db, join, 1) == [(0,)]
    for name in "ab":
        db.execute(f"INSERT INTO {name} SELECT x, 1 FROM {numbers(3000)}")
    assert within(db, 150_000, join, 1) == [(3000,)]


PLAN_IN_A_NEW_PROCESS = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.enable_load_extension(True)
db.load_extension(sys.argv[2])
print([step[3] for step in db.execute("EXPLAIN QUERY PLAN " + sys.argv[3])])
"""


def test_a_plan_depends_on_the_rows_alone(db, add, host_cache, library, tmp_path):
    add_star(add)
    sql = star_query("< 3").replace("@", "") + " AND c.kind = 1"
    db.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
    command = [sys.executable, "-c", PLAN_IN_A_NEW_PROCESS, tmp_path / "copy.db", library, sql]
    fresh = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    assert fresh.startswith("['SCAN c ")
    for size in (2**28, 0):
        host_cache(size)
        rows(db, sql)
        assert str(plan(db, f"{sql} -- {size}")) == fresh


def test_preparing_a_statement_of_one_table_takes_no_lock(connect, tmp_path):
    db, other = connect(tmp_path / "test.db"), connect(tmp_path / "test.db")
    db.execute("CREATE VIRTUAL TABLE t USING sieve(a INTEGER, b TEXT)")
    db.execute("INSERT INTO t VALUES (1, 'x')")
    db.execute("BEGIN")
    plan(db, "DELETE FROM t WHERE a IN (1, 2) AND b = lower('X') AND rowid > abs(0)")
    other.execute("INSERT INTO t VALUES (2, 'y')")
    assert rows(db, "SELECT count(*) FROM t") == [(2,)]


def test_a_join_is_planned_after_another_connection_changed_the_schema(connect, tmp_path):
    db, other = connect(tmp_path / "test.db"), connect(tmp_path / "test.db")
    db.execute("CREATE VIRTUAL TABLE t USING sieve(a INTEGER)")
    db.execute(f"INSERT INTO t SELECT x FROM {numbers(3000)}")
    for i in range(3):
        other.execute(f"CREATE TABLE new{i}(a)")
        assert rows(db, f"SELECT count(*) FROM t x JOIN t y ON x.a = y.a + {i}") == [(3000 - i,)]


def test_a_join_on_a_locked_file_is_busy(connect, tmp_path):
    db, other = connect(tmp_path / "test.db", timeout=0), connect(tmp_path / "test.db")
    db.execute("CREATE VIRTUAL TABLE t USING sieve(a INTEGER)")
    db.execute("INSERT INTO t VALUES (1)")
    other.execute("BEGIN EXCLUSIVE")
    join = "SELECT count(*) FROM t x JOIN t y USING (a)"
    with pytest.raises(sqlite3.OperationalError) as caught:
        rows(db, join)
    assert caught.value.sqlite_errorcode == sqlite3.SQLITE_BUSY
    other.execute("COMMIT")
    assert rows(db, join) == [(1,)]


def test_a_join_in_rowid_order_starts_at_the_column_table(db):
    db.executescript("""
      CREATE VIRTUAL TABLE visits USING sieve(person INT);
      CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT);
      WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000)
      INSERT INTO visits SELECT i * 7919 % 2000 FROM n;
      INSERT INTO people SELECT DISTINCT person, 'p' || person FROM visits; ANALYZE""")
    sql = "SELECT name FROM visits v JOIN people ON person = id ORDER BY v.rowid LIMIT 2"
    assert db.execute(sql).fetchall() == [("p1919",), ("p1838",)]
    assert "TEMP B-TREE" not in str(db.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall())
