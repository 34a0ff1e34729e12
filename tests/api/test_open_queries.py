"""What happens to stored columns while a query has them open, or before they are committed."""

import sqlite3

import pytest

from test_index import ROWS, expect_exact, one, through_sieve

COLUMNS = "(a INTEGER, b INTEGER, s TEXT)"
KINDS = {
    "index": f"CREATE TABLE t{COLUMNS}; {{}}; CREATE VIRTUAL TABLE x USING sieve_index(t)",
    "column table": f"CREATE VIRTUAL TABLE t USING sieve{COLUMNS}; {{}}",
}
COUNT = 140000  # three segments
QUERY = "SELECT a, s FROM t WHERE b < 3"
EXPECTED = [(i, f"s{i}") for i in range(1, COUNT + 1) if i % 100 < 3]
SUM = "SELECT count(*), sum(b) FROM t"
OPTIMIZE = "SELECT sieve_optimize('t')"
RELOAD = "CREATE TABLE other(a); ALTER TABLE other RENAME TO another"


def fill(db, kind, rows=COUNT):
    insert = ROWS.format(1, rows) + "INSERT INTO t SELECT i, i % 100, 's' || i FROM n"
    db.executescript(KINDS[kind].format(insert))


def open_query(db, offload="always"):
    one(db, "SELECT sieve_config('offload', ?)", offload)
    cursor = db.execute(one(db, "SELECT sieve_rewrite(?)", QUERY))
    return cursor, cursor.fetchmany(5)


def expect_healthy(db):
    assert one(db, "SELECT sieve_check('t')") == "ok"
    expect_exact(db, SUM)


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("index", f"UPDATE t SET s = 'z'; {OPTIMIZE}"),
        ("index", f"UPDATE t SET s = 'z' WHERE a > 80000; {OPTIMIZE}"),
        ("index", f"DELETE FROM t; {RELOAD}; {OPTIMIZE}"),
        ("index", f"CREATE UNIQUE INDEX u ON t(a); UPDATE t SET s = 'z' WHERE a > 9; {OPTIMIZE}"),
        ("column table", "UPDATE t SET s = 'z'"),
        ("column table", f"{RELOAD}; DELETE FROM t WHERE a > 9"),
        ("column table", "SELECT sieve_import('t', 'rows.csv', '{\"if_exists\": \"replace\"}')"),
    ],
)
def test_an_open_query_keeps_its_rows(db, kind, script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("a,b,s\n1,2,z\n")
    fill(db, kind)
    cursor, rows = open_query(db)
    db.executescript(script)
    assert sorted(rows + cursor.fetchall()) == EXPECTED
    expect_healthy(db)


def test_optimize_under_a_query_with_default_settings(db):
    """Wherever it runs, a query may or may not see the changes that are made under it."""
    fill(db, "index")
    cursor, rows = open_query(db, "auto")
    db.executescript(f"UPDATE t SET s = 'z'; {OPTIMIZE}")
    assert sorted(a for a, _ in rows + cursor.fetchall()) == [a for a, _ in EXPECTED]


def test_the_segments_go_once_the_query_has_ended(db):
    fill(db, "index")
    cursor, _ = open_query(db)
    db.executescript(f"DELETE FROM t WHERE a > 5000; {OPTIMIZE}")
    cursor.close()
    db.executescript(f"DELETE FROM t WHERE a = 1; {OPTIMIZE}")
    assert one(db, "SELECT count(*) FROM x_sievesegments") == 1
    expect_healthy(db)


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("index", "DROP TABLE x"),
        ("index", f"ALTER TABLE t ADD COLUMN extra; {OPTIMIZE}"),
        ("column table", "DROP TABLE t"),
        ("column table", "ALTER TABLE t RENAME TO u"),
        ("column table", f"DELETE FROM t WHERE a > 9; {RELOAD}; {OPTIMIZE}"),
    ],
)
def test_what_would_take_its_rows_is_refused(db, kind, script):
    fill(db, kind)
    cursor, rows = open_query(db)
    with pytest.raises(sqlite3.OperationalError, match=r"still reading|locked"):
        db.executescript(script)
    assert sorted(rows + cursor.fetchall()) == EXPECTED
    db.execute(script.split(";")[-1]).fetchall()


@pytest.mark.parametrize("kind", KINDS)
def test_a_rollback_is_no_damage(db, kind):
    fill(db, kind)
    for sql in ["BEGIN", "UPDATE t SET s = s || 'z'", OPTIMIZE]:
        db.execute(sql).fetchall()
    cursor, _ = open_query(db)
    db.execute("ROLLBACK")
    with pytest.raises(sqlite3.OperationalError, match="rolled back"):
        cursor.fetchall()
    expect_healthy(db)


@pytest.fixture
def sharing(connect, tmp_path):
    """Two connections with one cache, of which the first reads what is not committed."""
    reader, writer = (connect(f"file:{tmp_path}/a.db?cache=shared", uri=True) for _ in range(2))
    reader.execute("PRAGMA read_uncommitted = ON")
    return reader, writer


@pytest.mark.parametrize("kind", KINDS)
def test_uncommitted_rows_come_and_go(sharing, kind):
    reader, writer = sharing
    fill(writer, kind, 5000)
    with sqlite3.connect(":memory:", isolation_level=None) as model:
        model.executescript(
            f"CREATE TABLE t{COLUMNS}; {ROWS.format(1, 5000)} INSERT INTO t(a, b) "
            "SELECT i, i % 100 FROM n"
        )
    for script in [
        "SELECT 1",
        "BEGIN; UPDATE t SET b = 1000 WHERE a = 1; SAVEPOINT s",
        "DELETE FROM t WHERE a > 4000; SAVEPOINT later",
        "ROLLBACK TO s",
        "ROLLBACK",
    ]:
        for sql in script.split(";"):
            writer.execute(sql).fetchall()
            model.execute(sql).fetchall()
        for offload in ("always", "auto"):
            assert through_sieve(reader, SUM, offload) == model.execute(SUM).fetchall(), script
    model.close()


def test_a_half_written_change_is_no_damage(sharing):
    reader, writer = sharing
    fill(writer, "column table", 10)
    writer.execute("BEGIN")
    writer.execute("DELETE FROM t WHERE a = 1")
    with pytest.raises(sqlite3.OperationalError, match="another connection"):
        reader.execute(SUM)
    writer.execute("COMMIT")
    expect_healthy(reader)


@pytest.mark.parametrize("kind", KINDS)
def test_another_connections_optimize_is_no_damage(sharing, kind):
    reader, writer = sharing
    fill(writer, kind)
    cursor, _ = open_query(reader)
    writer.executescript(f"UPDATE t SET s = 'z'; {OPTIMIZE}")
    with pytest.raises(sqlite3.OperationalError, match="replaced while a query was reading"):
        cursor.fetchall()
    expect_healthy(reader)
