"""sieve_create_index, and an index's life under writes and migrations, with no call to tend it."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import sqlite_sieve
from test_index import QUERY, ROWS, counter, expect_exact, explanation, one, through_sieve

TABLE = "CREATE TABLE t(id INTEGER PRIMARY KEY, k TEXT, v INTEGER, spare)"
WEIGHED = "SELECT count(*), sum(v), sum(v * id), count(DISTINCT k) FROM t"


def fill(db, first, last):
    db.execute(ROWS.format(first, last) + "INSERT INTO t(k, v) SELECT 'k' || i, i FROM n")


def expect_right(db, sql=WEIGHED):
    """`db` is a connection of the package's, and is left with default settings."""
    expected = sqlite3.Cursor(db).execute(sql).fetchall()
    before = counter(db, "device_blocks")
    for offload in ("always", "auto"):
        one(db, "SELECT sieve_config('offload', ?)", offload)
        assert db.execute(sql).fetchall() == expected
    assert counter(db, "device_blocks") > before


def names(db):
    return [name for (name,) in db.execute("SELECT name FROM sqlite_schema")]


def note(db):
    text = explanation(db)
    one(db, "SELECT sieve_config('offload', 'auto')")
    return text


@pytest.fixture
def path(tmp_path):
    return tmp_path / "live.db"


@pytest.fixture
def writer(path):
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {TABLE}")
        fill(connection, 1, 100)
        yield connection


@pytest.fixture
def db(path, writer):
    with closing(sqlite_sieve.connect(path, isolation_level=None, timeout=0)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        yield connection


def create(db, *arguments):
    return one(db, f"SELECT sieve_create_index('t'{', ?' * len(arguments)})", *arguments)


def test_made_and_dropped_without_a_virtual_table(db, writer, connect, path):
    assert create(db) == 4
    assert not one(writer, "SELECT count(*) FROM sqlite_schema WHERE sql LIKE '%VIRTUAL%'")
    writer.execute("UPDATE t SET v = -5 WHERE id = 3")
    expect_right(db)
    other = connect(path)
    expect_exact(other)
    assert create(db, "V") == 1
    assert other.execute("SELECT column_name FROM sieve_columns('t')").fetchall() == [("v",)]
    assert one(db, "SELECT sieve_check('t')") == "ok"
    assert one(db, "SELECT sieve_drop_index('t')") == 1
    assert names(writer) == ["t"]
    assert "no table that has" in explanation(other)


def test_made_and_dropped_in_a_transaction(db, writer):
    db.execute("BEGIN")
    create(db)
    expect_right(db)
    db.execute("ROLLBACK")
    assert names(db) == ["t"]
    writer.execute("DELETE FROM t WHERE id = 7")
    create(db)
    db.executescript("BEGIN; SELECT sieve_drop_index('main.t'); ROLLBACK")
    expect_right(db)


def test_a_table_with_the_index_s_name_is_not_served(db):
    create(db)
    db.executescript("CREATE TABLE _t(v); INSERT INTO _t VALUES (5)")
    one(db, "SELECT sieve_config('offload', 'always')")
    assert one(db, "SELECT sum(v) FROM _t") == 5


@pytest.mark.parametrize("columns", [(), ("id", "k", "v")])
def test_a_handle_is_taken_over(db, writer, columns):
    fill(writer, 101, 3000)
    db.execute(f"CREATE VIRTUAL TABLE x USING sieve_index({', '.join(('t', *columns))})")
    chunks = db.execute("SELECT * FROM x_sievechunks").fetchall()
    writer.execute("UPDATE t SET v = -5 WHERE id = 3")
    create(db, *columns)
    assert "x" not in names(writer)
    assert db.execute("SELECT * FROM x_sievechunks").fetchall() == chunks != []
    expect_right(db)
    assert "compare" not in note(db)
    one(db, "SELECT sieve_drop_index('t')")
    assert names(writer) == ["t"]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("sieve_create_index()", "give the name"),
        ("sieve_create_index(5)", "name"),
        ("sieve_create_index('nothing')", "no such table"),
        ("sieve_create_index('t', 'w')", "has no column w"),
        ("sieve_create_index('t', NULL)", "name"),
        ("sieve_create_index('t', 'v', 'V')", "named twice"),
        ("sieve_create_index('t', '{\"memry\": 1}')", "memry"),
        ("sieve_create_index('_t_sievelog')", "Sieve's own"),
        ("sieve_create_index('keyed')", "generated column"),
        ("sieve_drop_index('keyed')", "has no index"),
    ],
)
def test_refusals_change_nothing(db, call, cause):
    db.execute("CREATE TABLE keyed(a, b AS (a + 1) UNIQUE)")
    create(db)
    before = db.execute("SELECT * FROM sqlite_schema").fetchall()
    with pytest.raises(sqlite3.OperationalError, match=cause):
        db.execute(f"SELECT {call}")
    assert db.execute("SELECT * FROM sqlite_schema").fetchall() == before
    expect_right(db)


def test_programs_without_sieve_read_the_file(db, writer, path, connect):
    create(db)
    with pytest.raises(sqlite3.OperationalError, match="indexed column"):
        writer.blobopen("t", "k", 1)
    utility = [sys.executable, "-m", "sqlite_utils"]
    counts = subprocess.check_output([*utility, "tables", path, "--counts"], text=True)
    assert '"table": "t", "count": 100' in counts
    writer.execute("DELETE FROM t WHERE id = 7")
    dumps = [subprocess.check_output([*utility, "dump", path], text=True)]
    for dump in [*dumps, "\n".join(writer.iterdump())]:
        copy = connect()
        copy.executescript(dump)
        expect_exact(copy)


def test_another_file_under_the_same_name(connect, tmp_path):
    db = connect()
    for value in (1, 2):
        with closing(sqlite_sieve.connect(tmp_path / f"{value}.db")) as maker:
            maker.executescript(f"{TABLE}; SELECT sieve_create_index('t')")
            maker.executescript(f"INSERT INTO t(v) VALUES ({value})")
        db.execute("ATTACH ? AS other", [str(tmp_path / f"{value}.db")])
        expect_exact(db)
        db.execute("DETACH other")
    for value in (1, 2):
        db.deserialize(connect(tmp_path / f"{value}.db").serialize())
        assert through_sieve(db, QUERY, "always") == [(1, value, value * value)]


REBUILD = (
    "CREATE TABLE fresh(id INTEGER PRIMARY KEY, {} INTEGER NOT NULL, k TEXT);"
    "INSERT INTO fresh SELECT id, v + 1, k FROM t; DROP TABLE t; ALTER TABLE fresh RENAME TO t"
)
MIGRATIONS = {  # each with the name that v has afterwards
    "add": ("ALTER TABLE t ADD w DEFAULT 4", "v"),
    "drop": ("ALTER TABLE t DROP spare", "v"),
    "drop and add": ("ALTER TABLE t DROP v; ALTER TABLE t ADD v DEFAULT 4", "v"),
    "drop a key": ("DROP INDEX u; ALTER TABLE t DROP k; ALTER TABLE t ADD k", "v"),
    "rename": ("ALTER TABLE t RENAME v TO w", "w"),
    "swap": (
        "ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME spare TO v; UPDATE t SET v = id % 3",
        "v",
    ),
    "rebuild": (REBUILD.format("v"), "v"),
    "rebuild and rename": (REBUILD.format("w"), "w"),
    "another table": ("CREATE TABLE other(a); DROP TABLE other", "v"),
    "vacuum": ("VACUUM", "v"),
}


@pytest.mark.parametrize("columns", [(), ("id", "k", "v")])
@pytest.mark.parametrize("with_sieve", [False, True])
@pytest.mark.parametrize("migration", MIGRATIONS)
def test_the_next_write_after_a_migration_renews(db, writer, path, migration, with_sieve, columns):
    script, column = MIGRATIONS[migration]
    sql = WEIGHED.replace("(v", f"({column}")
    writer.execute("CREATE UNIQUE INDEX u ON t(lower(k)) WHERE k > 'k2'")
    create(db, *columns)
    expect_right(db)
    (db if with_sieve else writer).executescript(script)
    writer.execute(f"REPLACE INTO t(k, {column}) VALUES ('k3', 1)")
    assert db.execute(sql).fetchall() == writer.execute(sql).fetchall()
    with closing(sqlite_sieve.connect(path, isolation_level=None)) as later:
        later.execute("BEGIN")
        later.execute(f"UPDATE t SET {column} = 7 WHERE id = 5")
        later.execute("COMMIT")
    expect_right(db, sql)
    steps = str(db.execute("SELECT note FROM sieve_columns('t')").fetchall())
    assert "compare" not in steps and "not used" not in steps
    assert one(db, "SELECT sieve_check('t')") == "ok"


@pytest.mark.parametrize("before", ["SELECT 1", "ALTER TABLE t ADD more"])
def test_a_key_is_renamed_and_then_dropped(db, writer, before):
    writer.execute("CREATE UNIQUE INDEX u ON t(k, v)")
    create(db)
    writer.executescript(f"ALTER TABLE t RENAME k TO j; DROP INDEX u; {before}")
    for sql in [
        "BEGIN",
        "ALTER TABLE main.t DROP COLUMN j",
        "COMMIT",
        "DELETE FROM t WHERE id = 5",
    ]:
        db.execute(sql)
    expect_right(db, QUERY)


def test_an_index_is_dropped_after_its_table(db, writer):
    create(db)
    writer.execute("DROP TABLE t")
    assert one(db, "SELECT sieve_drop_index('t')") == 1
    assert names(writer) == []


def backlog(db):
    above = "SELECT count(*) FROM t WHERE id > (SELECT unused FROM _t_sievestamp)"
    return one(db, "SELECT count(*) FROM _t_sievelog") + one(db, above)


def test_writes_fold_the_log_in_steps(db, writer):
    create(db)
    fill(writer, 101, 40000)
    backlogs = []
    for number in range(4):
        db.execute("UPDATE t SET v = 0 WHERE id = ?", [number])
        backlogs.append(backlog(writer))
        expect_right(db)
    assert backlogs[0] > backlogs[1] > 2048 > backlogs[-1]
    writer.executescript("UPDATE t SET v = -v WHERE id % 2; DELETE FROM t WHERE id > 25000")
    choose = random.Random(1)
    for _ in range(3000):
        db.execute("REPLACE INTO t(id, v) VALUES (?, 1)", [choose.randrange(30000)])
    assert backlog(writer) < 2048 + 512
    expect_right(db)
    assert one(db, "SELECT sieve_check('t')") == "ok"


def test_folding_gives_way_and_keeps_the_applications_counts(db, writer):
    create(db)
    fill(writer, 101, 5000)
    writer.execute("BEGIN IMMEDIATE")
    assert one(db, "SELECT sieve_upkeep('DELETE FROM t')") == 0
    expect_right(db)
    writer.execute("COMMIT")
    assert backlog(writer) == 4900
    cursor = db.execute("INSERT INTO t(v) VALUES (1), (2)")
    assert (cursor.rowcount, cursor.lastrowid, one(db, "SELECT changes()")) == (2, 5002, 2)
    assert backlog(writer) == 2


def test_sieve_run_folds_in_transactions_of_one_write(db, writer, library, shell, path):
    create(db)
    fill(writer, 101, 5000)
    writes = "BEGIN; INSERT INTO t(v) VALUES (1); COMMIT;" * 2
    subprocess.run([library.parent / "sieve-run", shell, "-bail", path, writes], check=True)
    assert backlog(writer) == 1
    expect_right(db)


def steps_of(db, work):
    """How many instructions SQLite runs, in hundreds."""
    steps = []
    db.set_progress_handler(lambda: steps.append(1), 100)
    work()
    db.set_progress_handler(None, 0)
    return len(steps)


def test_rows_of_other_writers_are_read_once(db, writer):
    create(db)
    fill(writer, 101, 30000)
    one(db, "SELECT sieve_config('offload', 'always')")
    first = steps_of(db, lambda: db.execute(QUERY).fetchall())
    writer.executescript("INSERT INTO t(v) VALUES (1); UPDATE t SET v = 2 WHERE id = 20000")
    assert steps_of(db, lambda: db.execute(QUERY).fetchall()) < first / 20
    expect_right(db)


def test_a_look_up_reads_no_changes(db, writer):
    writer.execute("CREATE INDEX by_v ON t(v)")
    create(db)
    fill(writer, 101, 30000)
    writer.execute("UPDATE t SET spare = 1")
    read = set()
    db.set_authorizer(lambda _, table, *rest: read.add(table) or sqlite3.SQLITE_OK)
    assert steps_of(db, lambda: db.execute("SELECT k FROM t WHERE v = ?", [5]).fetchall()) < 100
    assert "t" in read and "_t_sievelog" not in read


def test_repeated_look_ups_do_not_hide_a_new_setting(db):
    create(db)
    for _ in range(100):
        db.execute(WEIGHED).fetchall()
    expect_right(db)


@pytest.mark.parametrize("seed", range(3))
def test_kept_rows_follow_every_kind_of_write(db, writer, connect, path, seed):
    create(db)
    choose = random.Random(seed)
    top = "(SELECT max(id) FROM t)"
    for step in range(60):
        near = f"{top} - {choose.choice([0, 0, 1, 2, choose.randrange(3000)])}"
        writes = [
            ROWS.format(1, 1100) + "INSERT INTO t(k, v) SELECT i % 9, i FROM n",
            f"REPLACE INTO t(id, v) VALUES ({near}, {step})",
            f"INSERT INTO t(id, v) VALUES ({top} + {choose.randrange(1, 4)}, {step})",
            f"DELETE FROM t WHERE id >= {near}",
            f"DELETE FROM t WHERE id = {near}",
            f"UPDATE t SET v = v + 1 WHERE id >= {near}",
            f"UPDATE OR REPLACE t SET id = id - 3 WHERE id = {near}",
        ]
        for write in choose.choices(writes, k=choose.randint(1, 3)):
            writer.execute(write)
        expect_right(db)
        if step % 7 == 0:
            sqlite3.Cursor(db).execute("BEGIN").execute(choose.choice(writes))
            expect_right(db)
            db.execute("ROLLBACK")
        if step % 25 == 24:
            one(connect(path), "SELECT sieve_optimize('t')")


def test_a_fold_that_leaves_the_copy_as_it_was(db, writer, connect, path):
    create(db)
    fill(writer, 101, 2000)
    expect_right(db)
    writer.execute("DELETE FROM t WHERE id > 100")
    one(connect(path), "SELECT sieve_optimize('t')")
    expect_right(db)


def test_an_index_in_memory(writer, path, connect):
    writer.execute("PRAGMA journal_mode = DELETE")
    fill(writer, 101, 30000)
    before = path.read_bytes()
    db = connect(f"file:{path}?mode=ro", uri=True)
    assert create(db, "v", '{"memory": true}') == 1
    expect_exact(db)
    blocks = counter(db, "device_blocks")
    assert through_sieve(db, QUERY, "auto") == writer.execute(QUERY).fetchall()
    assert counter(db, "device_blocks") > blocks
    assert path.read_bytes() == before
    writer.execute("UPDATE t SET v = 0 WHERE id = 3")
    expect_exact(db)
    assert one(db, "SELECT sieve_drop_index('t')") == 1
    assert "no table that has" in explanation(db)


def advice(db, sql):
    return [row[0] for row in db.execute("SELECT statement FROM sieve_advise(?)", [sql])]


def test_advice_lets_a_statement_run_in_the_engine(db):
    db.executescript(
        """CREATE TABLE "it's"(k, name, unread); CREATE VIEW named AS SELECT k, name FROM "it's";
        INSERT INTO "it's" VALUES ('k1', 'a', 0); CREATE TABLE w(a PRIMARY KEY) WITHOUT ROWID"""
    )
    sql = "SELECT name, sum(v) FROM t JOIN named USING (k) GROUP BY 1"
    create(db, "spare")
    statements = advice(db, sql)
    assert statements == [
        "SELECT sieve_create_index('t', 'k', 'v', 'spare');",
        "SELECT sieve_create_index('it''s', 'k', 'name');",
    ]
    db.executescript("".join(statements))
    assert advice(db, sql) == []
    expect_right(db, sql)
    assert "WITHOUT ROWID" in one(db, "SELECT note FROM sieve_advise('SELECT sum(a) FROM w')")
    for text, cause in [("DELETE FROM t", "takes the text"), ("SELECT x FROM t", "no such column")]:
        with pytest.raises(sqlite3.OperationalError, match=cause):
            advice(db, text)


@pytest.mark.parametrize("seed", range(2))
def test_large_dictionaries_follow_the_writes(db, writer, seed):
    fill(writer, 101, 30000)
    create(db)
    choose = random.Random(seed)
    queries = [
        "SELECT v % 5, min(k), max(k), count(DISTINCT k) FROM t GROUP BY 1",
        "SELECT k, count(*), sum(v) FROM t WHERE v % 1000 = 1 GROUP BY k",
        "SELECT count(*), max(a.k) FROM t a JOIN t b ON a.k = b.k AND b.v % 7 = 1",
    ]
    for step in range(12):
        keys = choose.choice(
            [f"'z{step:02}' || i", f"'z' || (i * {step})", f"'k' || i || '.{step}'"]
        )
        writer.execute(
            ROWS.format(1, choose.choice([1, 3, 1500, 3000]))
            + f"INSERT INTO t(k, v) SELECT {keys}, i FROM n"
        )
        if step % 4 == 3:
            choose.choice([db, writer]).execute("DELETE FROM t WHERE id = (SELECT max(id) FROM t)")
        expect_right(db, queries[step % 3])
        expect_right(db, queries[0])


def test_a_new_greatest_text_moves_no_codes(db, writer):
    fill(writer, 101, 100000)
    create(db)
    sql = "SELECT v % 3, max(k) FROM t GROUP BY 1"
    for step in range(5):
        before = counter(db, "bytes_uploaded")
        writer.execute("INSERT INTO t(k, v) VALUES (?, 1)", [f"z{step}"])
        expect_right(db, sql)
    assert counter(db, "bytes_uploaded") - before < 20000


@pytest.mark.parametrize("new", ["'z' || {}", "'k5' || {} || 'x'"])
def test_functions_of_a_dictionary_follow_the_writes(db, writer, new):
    writer.execute(
        ROWS.format(1, 120000)
        + "INSERT INTO t(k, v) SELECT 'k' || (i / 3) || hex(i / 3), i % 9 FROM n"
    )
    create(db)
    sql = "SELECT length(upper(k)), count(*), sum(unicode(substr(k, -2)) * v) FROM t GROUP BY 1"
    for step in range(6):
        before = counter(db, "host_cache_bytes")
        count = 5000 if step == 2 else 1
        keys = new.format(f"(i + {step * 10000})")
        writer.execute(ROWS.format(1, count) + f"INSERT INTO t(k, v) SELECT {keys}, i FROM n")
        expect_right(db, sql)
    assert counter(db, "host_cache_bytes") - before < 400000


@pytest.mark.parametrize("test", ["k >= 'k5'", "k = 'k77'", "k <> 'z1'", "'k2' > k", "k > 5"])
def test_unique_text_is_compared_by_its_bytes_or_its_codes(db, writer, test):
    fill(writer, 101, 30000)
    writer.execute("UPDATE t SET k = NULL WHERE id % 1000 = 0")
    create(db)
    sql = f"SELECT count(*), sum(v), sum(({test}) IS NULL) FROM t WHERE {test} OR v % 1000 = 0"
    expect_right(db, sql)
    expect_right(db, "SELECT v % 2, max(k) FROM t GROUP BY 1")
    for key in ("z1", "k77", "k50x"):
        writer.execute("INSERT INTO t(k, v) VALUES (?, 1)", [key])
        expect_right(db, sql)
