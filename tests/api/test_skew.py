"""Joins on skewed keys: launches that stay short, and work that ends when it is abandoned."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

COLUMNS = "id INTEGER, k INTEGER, v INTEGER"


def one(db, sql, *parameters):
    return db.execute(sql, parameters).fetchall()[0][0]


def launches(db):
    return one(db, "SELECT value FROM sieve_stats WHERE name = 'kernel_launches'")


def fill(db, name, rows, is_heavy):
    """A column table and its ordinary twin. The heavy rows share key 0, and no others share one."""
    values = [(i, 0 if is_heavy(i) else i + 1, i % 97) for i in range(rows)]
    db.execute(f"CREATE TABLE plain_{name}({COLUMNS})")
    db.executemany(f"INSERT INTO plain_{name} VALUES (?, ?, ?)", values)
    db.execute(f"CREATE INDEX keys_of_{name} ON plain_{name}(k, v)")
    db.execute(f"CREATE VIRTUAL TABLE sieve_{name} USING sieve({COLUMNS})")
    db.execute(f"INSERT INTO sieve_{name} SELECT * FROM plain_{name}")


def run(db, sql, offload="always"):
    one(db, "SELECT sieve_config('offload', ?)", offload)
    return db.execute("SELECT c0 FROM sieve_query(?)", [sql.replace("@", "sieve_")]).fetchall()


def checked_launches(db, sql, offload="always"):
    before = launches(db)
    expected = db.execute(sql.replace("@", "plain_")).fetchall()
    assert sorted(run(db, sql, offload)) == sorted(expected), sql
    return launches(db) - before


def in_a_process(scenario, **environment):
    """Its exit waits for the device, so work that goes on for hours fails the test."""
    command = [sys.executable, __file__, scenario.__name__]
    subprocess.run(command, env=os.environ | environment, check=True, timeout=300)


def open_database():
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.enable_load_extension(True)
    db.load_extension(os.environ["SIEVE_LIBRARY"])
    return db


# Over the heavy rows each takes 1e12 steps or more. They all read three tables beside `a`.
INNER = "@t b CROSS JOIN @t c ON c.k = b.k CROSS JOIN @t d ON d.k = c.k"
NEVER = "(a.v * b.id + c.id * d.v) % 7 = b.v * 0.5 + d.id + 0.25"
ENDLESS = [
    f"SELECT sum(b.v * c.v + d.v) FROM @t a CROSS JOIN {INNER} WHERE a.k = b.k AND a.id > {{}}",
    f"SELECT a.id FROM @t a CROSS JOIN {INNER} WHERE a.k = b.k AND a.id > {{}} AND {NEVER}",
    f"""SELECT count(*) FROM @t a LEFT JOIN @t b ON b.k = a.k LEFT JOIN @t c ON c.k = b.k
        LEFT JOIN @t d ON d.k = c.k AND {NEVER} WHERE a.id > {{}}""",
    f"""SELECT count(*) FROM @t z JOIN @t a ON a.id = z.id WHERE a.id > {{}}
        AND NOT EXISTS (SELECT 1 FROM {INNER} WHERE a.k = b.k AND {NEVER})""",
]


def interrupt_after(db, launch_count):
    with closing(open_database()) as watcher:
        while launches(watcher) < launch_count:
            time.sleep(0.01)
    time.sleep(0.05)  # to get into the loops
    db.interrupt()


def abandon_joins(db):
    fill(db, "t", 5000, lambda i: i < 4000)
    for sql in ENDLESS:
        checked_launches(db, sql.format(4000))
        fill_builds_and_scan = 5
        threading.Thread(
            target=interrupt_after, args=(db, launches(db) + fill_builds_and_scan), daemon=True
        ).start()
        with pytest.raises(sqlite3.OperationalError, match="interrupted"):
            run(db, sql.format(5))
        checked_launches(db, sql.format(4500))


@pytest.fixture
def on_a_cpu(db):
    kind = one(db, "SELECT kind FROM sieve_devices WHERE chosen")
    if kind != "cpu" or os.environ.get("SIEVE_GPU_SHAPE", "0") != "0":
        pytest.skip("it needs a CPU's loops and shared memory")


def test_abandoned_joins_end(on_a_cpu):
    in_a_process(abandon_joins)


PAIRS = "FROM @probe a JOIN @build b ON a.k = b.k"
FEW_PAIRS = f"SELECT a.id * 100000 + b.id {PAIRS} WHERE (a.v + b.v) % 200 = 1"


def test_mild_skew_adds_no_launch(connect):
    counts = []
    for heavy in (2, 10000):
        db = connect()
        fill(db, "probe", 50000, lambda i: i % 5000 == 0)
        fill(db, "build", 20000, lambda i, heavy=heavy: i < heavy)
        counts.append(
            [checked_launches(db, sql) for sql in (FEW_PAIRS, f"SELECT sum(a.v * b.v) {PAIRS}")]
        )
    assert counts[0] == counts[1]


def test_heavy_rows_of_a_result_are_cut_finer_and_the_rest_are_not(db, on_a_cpu):
    fill(db, "probe", 50000, lambda i: 20000 <= i < 20600)
    fill(db, "build", 20000, lambda i: i < 10000)
    assert 8 < checked_launches(db, FEW_PAIRS) < 60
    checked_launches(db, FEW_PAIRS, "auto")


@pytest.mark.parametrize("offload", ["always", "auto"])
def test_a_grouping_that_outgrows_its_estimate_leaves_no_key_range_empty(db, offload):
    """The filters keep most of `s` where they seem to keep a millionth, so the first table of its
    groups lacks the one that matters. The scan of `f` is bounded by the keys that are found."""
    tables = {
        "f": (400000, "k", "i / 20"),
        "d": (20000, "k, g, v", "i, i * 1000003, i % 100"),
        "s": (20000, "g, a, b, v", "i * 1000003, max(i - 19000, 0), max(i - 19000, 0), i"),
    }
    for name, (rows, columns, values) in tables.items():
        counting = f"WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
        db.execute(f"CREATE VIRTUAL TABLE {name} USING sieve({columns})")
        db.execute(f"{counting} INSERT INTO {name} SELECT {values} FROM n")
    sql = """SELECT f.k FROM f JOIN d ON d.k = f.k WHERE d.v = 5
        AND (SELECT max(v) FROM s WHERE s.g = d.g AND a = 0 AND b = 0) = 18905"""
    assert run(db, sql, offload) == [(18905,)] * 20


def overrun_on_a_gpu(db):
    """Rows that lie so many apart fall to one work-item. Each takes 1500 * 1500 steps."""
    items = 2048 * one(db, "SELECT compute_units FROM sieve_devices WHERE chosen")
    fill(db, "probe", items + 4000, lambda i: i in (7, items + 7))
    fill(db, "build", 4000, lambda i: i < 1500)
    fill(db, "light", 4000, lambda i: i < 2)
    fill(db, "heavy", 4000, lambda i: i < 2100)
    sql = "SELECT sum(a.v + b.v * c.v) FROM @probe a JOIN @{0} b USING (k) JOIN @{0} c USING (k)"
    usual = checked_launches(db, sql.format("light"))
    assert 2 * usual <= checked_launches(db, sql.format("build")) < 40
    with pytest.raises(sqlite3.OperationalError, match="too many for one launch"):
        run(db, sql.format("heavy"))
    checked_launches(db, sql.format("heavy"), "auto")

    # For result rows a work-item takes neighbours.
    fill(db, "adjacent", items + 4000, lambda i: i < 2)
    sql = """SELECT a.id + b.id * c.id FROM @adjacent a JOIN @{0} b USING (k) JOIN @{0} c USING (k)
        WHERE a.v + b.v + c.v = 3"""
    usual = checked_launches(db, sql.format("light"))
    assert usual < checked_launches(db, sql.format("build")) < 40


def test_a_gpu_starts_again_with_shorter_launches_or_declines():
    in_a_process(overrun_on_a_gpu, SIEVE_GPU_SHAPE="1")


if __name__ == "__main__":
    globals()[sys.argv[1]](open_database())
