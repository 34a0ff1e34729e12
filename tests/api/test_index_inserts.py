"""Inserts that an index's triggers could miss, and indexes that have missed some."""

import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

import sqlite_sieve
from test_index import ROWS, expect_exact, one, through_sieve

RELEASED = Path(__file__).resolve().parents[1] / "formats/loose_index.db"
QUERY = "SELECT count(*), sum(v), sum(v * id) FROM {}"
PLAIN = "k, v INTEGER"
SHAPES = [
    PLAIN,
    "k UNIQUE, v INTEGER",
    "k UNIQUE ON CONFLICT REPLACE DEFAULT (next_key()), v INTEGER",
    "k NOT NULL DEFAULT (next_key()) UNIQUE, v INTEGER",
]
# Each is run several times, and next_key() gives free keys and taken ones.
WRITES = [
    "INSERT OR IGNORE INTO t VALUES (next_key(), next_key(), 100)",
    "INSERT OR FAIL INTO t VALUES (next_key(), next_key(), 100)",
    "INSERT OR FAIL INTO t VALUES (next_key(), -1, 100), (next_key(), next_key(), 101)",
    "INSERT OR IGNORE INTO t(rowid, k, v) VALUES (abs(random() % 600), random(), 100)",
    "REPLACE INTO t VALUES (next_key(), next_key(), 100)",
    "REPLACE INTO t VALUES (next_key(), NULL, 100)",
    "REPLACE INTO t(id, v) VALUES (nullif(next_key() % 4, 0) * 100, 100)",
    "REPLACE INTO t(v) SELECT 100 FROM t LIMIT 2",
    "INSERT INTO t VALUES (next_key(), next_key(), 100) ON CONFLICT DO UPDATE SET v = v + 100",
    "INSERT INTO t VALUES (next_key(), -1, 100) ON CONFLICT DO UPDATE SET id = next_key()",
    "UPDATE OR REPLACE t SET id = next_key() WHERE v % 50 = 1",
    "UPDATE OR REPLACE t SET k = nullif(next_key(), 74) WHERE v % 50 = 1",
    "UPDATE OR FAIL t SET id = next_key(), k = next_key() WHERE v % 50 = 1",
]
STOPPERS = [
    "SELECT RAISE(IGNORE)",
    "SELECT RAISE(FAIL, 'stop')",
    "INSERT OR FAIL INTO audit VALUES (NULL)",
]


class Keys:
    def __init__(self):
        self.calls = 0

    def __call__(self):
        self.calls += 1
        return self.calls * 37 % 601


def attempt(db, sql):
    with suppress(sqlite3.IntegrityError):
        db.execute(sql)


def expect_right(db, table="t"):
    sql = QUERY.format(table)
    assert through_sieve(db, sql, "auto") == db.execute(sql).fetchall()
    expect_exact(db, sql)


def objection(db, table="t"):
    """Why the table's index is not used under default settings, or None."""
    one(db, "SELECT sieve_config('offload', 'auto')")
    return one(db, "SELECT note FROM sieve_columns(?)", table)


def plan(db, table):
    one(db, "SELECT sieve_config('offload', 'always')")
    return one(db, "SELECT group_concat(detail) FROM sieve_explain(?)", QUERY.format(table))


def is_trusted(db, table="t"):
    return not objection(db, table) and "compare" not in plan(db, table)


@pytest.fixture
def pair(connect, tmp_path):
    """Makes t, with the even ids to 600. Returns a reader, a writer without Sieve and its keys."""
    path, keys = tmp_path / "index.db", Keys()
    writer = sqlite3.connect(path, isolation_level=None)
    writer.create_function("next_key", 0, keys)

    def make(shape=PLAIN, before=""):
        writer.executescript(
            f"PRAGMA synchronous = OFF; CREATE TABLE t(id INTEGER PRIMARY KEY, {shape});"
            f"{ROWS.format(1, 300)} INSERT INTO t SELECT 2 * i, 2 * i, i FROM n;"
            f"CREATE TABLE audit(a NOT NULL); {before}"
        )
        db = connect(path, timeout=0)
        db.executescript("PRAGMA synchronous = OFF; CREATE VIRTUAL TABLE x USING sieve_index(t)")
        return db, writer, keys

    yield make
    writer.close()


@pytest.mark.parametrize("shape", SHAPES)
def test_keys_that_differ_at_each_call(pair, shape):
    db, writer, _ = pair(shape)
    for write in WRITES:
        for _ in range(6):
            attempt(writer, write)
        assert one(db, "SELECT sieve_check('x')") == "ok", write
        assert is_trusted(db)
        expect_right(db)
        one(db, "SELECT sieve_optimize('x')")


def test_a_key_is_computed_once(pair):
    db, writer, keys = pair(
        before="CREATE TRIGGER a AFTER INSERT ON t BEGIN SELECT RAISE(IGNORE); END"
    )
    writer.execute("INSERT INTO t VALUES (next_key(), 0, 100)")
    writer.execute("UPDATE OR REPLACE t SET id = next_key() WHERE id = 2")
    assert (keys.calls, one(writer, "SELECT v FROM t WHERE id = 37")) == (2, 100)
    expect_right(db)


def test_appends_leave_the_log_alone(pair):
    db, writer, _ = pair()
    writer.executescript("INSERT INTO t(v) VALUES (1), (2); REPLACE INTO t VALUES (600, 0, 3)")
    assert writer.execute("SELECT id FROM x_sievelog").fetchall() == [(600,)]
    expect_right(db)


@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("stopper", STOPPERS)
@pytest.mark.parametrize("is_newer", [False, True])
def test_a_trigger_that_stops_the_others(pair, shape, stopper, is_newer):
    trigger = (
        f"CREATE TRIGGER IF NOT EXISTS main.[a b] /* */ after INSERT ON T BEGIN {stopper}; END"
    )
    db, writer, _ = pair(shape, "" if is_newer else trigger)
    expect_right(db)
    writer.execute(trigger)
    for is_tight in (not is_newer, True):
        for _ in range(3):
            attempt(writer, "REPLACE INTO t VALUES (next_key(), next_key(), 100)")
            assert is_trusted(db) == is_tight
            expect_right(db)
        assert one(db, "SELECT sieve_optimize('t')") == "ok"
        assert one(db, "SELECT sieve_check('t')") == "ok"


def expect_right_until_mended(db):
    for _ in range(2):
        expect_right(db)
    assert one(db, "SELECT sieve_optimize('x')") == "ok"
    assert one(db, "SELECT sieve_check('x')") == "ok"
    assert is_trusted(db)
    expect_right(db)


@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("stopper", STOPPERS)
@pytest.mark.parametrize("begin", ["", "BEGIN"])
def test_a_temporary_trigger_in_a_writer_with_sieve(pair, tmp_path, shape, stopper, begin):
    db, _, keys = pair(shape)
    with closing(sqlite_sieve.connect(tmp_path / "index.db", isolation_level=None)) as writer:
        writer.create_function("next_key", 0, keys)
        writer.execute("PRAGMA synchronous = OFF")
        writer.execute("INSERT INTO t VALUES (1, 1, 1)")
        writer.executescript(f"CREATE TEMP TRIGGER a AFTER INSERT ON t BEGIN {stopper}; END")
        for rowid in ["5", "6", "NULL", "next_key()", "next_key() | 1"]:
            writer.execute(begin)
            attempt(writer, f"REPLACE INTO t VALUES ({rowid}, random(), 100)")
            writer.commit()
            expect_right(db)
            one(db, "SELECT sieve_optimize('x')")
    assert keys.calls == 2 or shape != PLAIN
    expect_right_until_mended(db)


def test_a_temporary_trigger_in_the_reader(pair):
    db, _, _ = pair()
    expect_right(db)
    db.execute(f"CREATE TEMP TRIGGER a AFTER INSERT ON t BEGIN {STOPPERS[0]}; END")
    db.execute("REPLACE INTO t VALUES (6, 0, 100)")
    expect_right(db)
    db.execute("DROP TRIGGER a")
    expect_right_until_mended(db)


@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("rowid", ["74", "next_key() * 0 + 74"])
@pytest.mark.parametrize("kind", ["", "TEMP"])
def test_a_cascade_that_fails_under_replace(pair, shape, rowid, kind):
    db, writer, _ = pair(
        shape,
        "CREATE TABLE child(id REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (74);"
        f"CREATE {kind} TRIGGER a AFTER DELETE ON child BEGIN {STOPPERS[1]}; END",
    )
    expect_right(db)
    writer.execute("PRAGMA foreign_keys = ON")
    with pytest.raises(sqlite3.IntegrityError):
        writer.execute(f"REPLACE INTO t VALUES ({rowid}, 0, 100)")
    assert one(writer, "SELECT count(*) FROM t") == 299
    expect_right_until_mended(db)


@pytest.mark.parametrize("key", ["k, j", "k + 1000 * j"])
@pytest.mark.parametrize("age", ["older", "newer", "temporary"])
@pytest.mark.parametrize(
    "rewrite",
    [
        "UPDATE t SET j = 1 WHERE id = old.id",
        "REPLACE INTO t VALUES (old.id, -1, 0, 1)",
        "UPDATE OR REPLACE t SET id = old.id WHERE id = 22",
    ],
)
def test_a_trigger_that_rewrites_its_rows_key(pair, key, age, rewrite):
    trigger = f"TRIGGER a BEFORE UPDATE OF k ON t BEGIN {rewrite}; END"
    db, writer, _ = pair(
        before=f"ALTER TABLE t ADD j; UPDATE t SET j = v % 2; CREATE UNIQUE INDEX u ON t({key});"
        + (f"CREATE {trigger}" if age == "older" else "")
    )
    if age != "older":
        writer.execute(f"CREATE {'TEMP' * (age == 'temporary')} {trigger}")
    expect_right(db)
    writer.execute("UPDATE OR REPLACE t SET k = 10 WHERE id = 4")
    assert one(writer, "SELECT count(*) FROM t WHERE id = 10") == 0
    expect_right_until_mended(db)


def test_ordinary_conflicts_cost_no_comparison(pair):
    db, writer, _ = pair("k, v INTEGER, UNIQUE(k, v)")
    writer.executescript("""
      INSERT OR IGNORE INTO t VALUES (2, 0, 0), (NULL, 4, 2), (5, 5, 5);
      INSERT INTO t VALUES (6, 0, 0), (NULL, 8, 4) ON CONFLICT DO UPDATE SET v = v + 1;
      UPDATE OR REPLACE t SET k = 20, v = 10 WHERE id < 30""")
    assert is_trusted(db)
    assert "with 300" not in plan(db, "t")
    expect_right(db)


def test_a_trigger_that_came_and_went(pair):
    db, writer, _ = pair()
    expect_right(db)
    writer.executescript(
        f"CREATE TRIGGER a AFTER INSERT ON t BEGIN {STOPPERS[0]}; END;"
        "INSERT INTO t VALUES (5, 5, 100); DROP TRIGGER a"
    )
    assert "rows differ" in objection(db)
    one(db, "SELECT sieve_optimize('t')")
    expect_right(db)


def test_other_triggers_and_indexes_cost_no_comparison(pair):
    db, writer, _ = pair()
    for number, event in enumerate(["BEFORE INSERT ON t", "AFTER UPDATE ON t", "INSERT ON t"]):
        writer.execute(f"CREATE TRIGGER a{number} {event} BEGIN SELECT 1; END")
    db.execute("CREATE VIRTUAL TABLE y USING sieve_index(t, v)")
    writer.execute("REPLACE INTO t VALUES (next_key(), 0, 100)")
    assert is_trusted(db)
    expect_right(db)


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copy(RELEASED, tmp_path))


def insert_randomly(path, table):
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        for _ in range(3):
            writer.execute(f"REPLACE INTO {table}(id, v) VALUES (abs(random() % 20000), 5000)")


@pytest.mark.parametrize("mode", ["ro", "rw"])
def test_released_indexes_give_right_answers(connect, released, mode):
    db = connect(f"file:{released}?mode={mode}", uri=True)
    for table in ("lost", "keyed", "healthy"):
        expect_right(db, table)
        assert ("differs" in one(db, "SELECT sieve_check(?)", table)) == (table != "healthy")
        expect_right(db, table)
    assert released.read_bytes() == RELEASED.read_bytes()
    insert_randomly(released, "healthy")
    expect_right(db, "healthy")


def test_a_healthy_released_index_is_used_while_its_table_is_quiet(connect, released):
    db = connect(released)
    assert not objection(db, "healthy")
    assert "through the index healthy_cols, with 2 changed rows" in plan(db, "healthy")
    db.execute("UPDATE healthy SET v = 7 WHERE id = 400")
    objections = [objection(db, "healthy") for _ in range(12)]
    assert "got past its triggers" in objections[0]
    assert not objections[-1]
    assert "with 3 changed rows" in plan(db, "healthy")


def expect_renewed(connect, path, table):
    insert_randomly(path, table)
    db = connect(path)
    assert is_trusted(db, table)
    expect_right(db, table)
    assert one(db, "SELECT sieve_check(?)", table) == "ok"


def test_optimize_renews_released_indexes_one_by_one(connect, released):
    db, tables = connect(released), ("lost", "keyed", "healthy")
    db.executescript("BEGIN; SELECT sieve_optimize('lost'); ROLLBACK")
    expect_right(db, "lost")
    for table in tables:
        assert one(db, "SELECT sieve_optimize(?)", table) == "ok"
    for table in tables:
        expect_renewed(connect, released, table)


@pytest.mark.parametrize(
    "write",
    [
        "INSERT OR IGNORE INTO lost(v) VALUES (1)",
        'WITH n AS (SELECT 1) UPDATE main."LOST" SET v = 1 WHERE id = 10',
        "BEGIN IMMEDIATE; DELETE FROM lost WHERE id = 10; COMMIT",
        "BEGIN; REPLACE INTO lost(v) VALUES (1); REPLACE INTO lost(v) VALUES (2); COMMIT",
    ],
)
def test_the_first_write_through_sieve_renews(connect, library, shell, released, write):
    run = [library.parent / "sieve-run", shell, "-bail", released, ".dbconfig defensive on"]
    reads = "CREATE TEMP TABLE a(v); INSERT INTO a SELECT v FROM lost; EXPLAIN DELETE FROM lost"
    subprocess.run([*run, reads], check=True, capture_output=True)
    assert released.read_bytes() == RELEASED.read_bytes()
    subprocess.run([*run, write], check=True, capture_output=True)
    expect_renewed(connect, released, "lost")


def test_an_index_whose_log_has_no_versions(connect, tmp_path):
    path = Path(shutil.copy(RELEASED.with_name("unversioned_log.db"), tmp_path))
    for table in ("plain", "keyed"):
        expect_right(connect(f"file:{path}?mode=ro", uri=True), table)
        with closing(sqlite_sieve.connect(path, isolation_level=None)) as db:
            db.execute(f"DELETE FROM {table} WHERE id = 10")
        expect_renewed(connect, path, table)


def test_an_import_renews(connect, released):
    csv = released.with_name("rows.csv")
    csv.write_text("id,v\n5,6\n")
    one(connect(released), "SELECT sieve_import('lost', ?, ?)", str(csv), '{"if_exists": "append"}')
    expect_renewed(connect, released, "lost")


def test_upkeep_waits_for_a_better_moment(connect, released):
    db, other = connect(released, timeout=0), connect(released)
    upkeep = "SELECT sieve_upkeep('DELETE FROM lost')"
    other.execute("BEGIN IMMEDIATE")
    assert one(db, upkeep) == 0
    other.execute("ROLLBACK")
    with closing(db.execute("SELECT id FROM lost")):
        assert one(db, upkeep) == 0
    db.execute("BEGIN")
    assert one(db, upkeep) == 0
    other.executescript("BEGIN EXCLUSIVE; ROLLBACK")  # so no read lock was taken
    db.execute("COMMIT")
    one(connect(f"file:{released}?mode=ro", uri=True), upkeep)
    for text in ["", "DELETE FROM", "UPDATE '", "UPDATE [", "INSERT INTO a.", "UPDATE no.lost"]:
        one(db, "SELECT sieve_upkeep(?)", text)
    assert released.read_bytes() == RELEASED.read_bytes()
    assert one(db, upkeep) == 1
    expect_renewed(connect, released, "lost")


def test_the_first_write_from_python_renews(connect, released):
    with closing(sqlite_sieve.connect(released)) as db:
        db.execute("SELECT replace(v, 1, 2) FROM lost").fetchall()
        assert released.read_bytes() == RELEASED.read_bytes()
        assert db.execute("INSERT INTO lost(v) VALUES (1)").rowcount == 1
        db.commit()
    expect_renewed(connect, released, "lost")
