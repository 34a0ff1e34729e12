"""Columns as a GPU keeps them, and the loops that read them, on any device in a GPU's shape.

The scenarios share a process of their own. Expected rows come from ordinary tables.
"""

import os
import subprocess
import sys

import pytest

import sqlite_sieve
from device_answers import counter, device_rows

WIDTHS = range(2, 33, 2)


def add(db, table, columns, rows):
    """Parts end at odd rows, and so share bytes."""
    db.execute(f"CREATE TABLE plain_{table}({columns})")
    db.execute(f"CREATE VIRTUAL TABLE {table} USING sieve({columns})")
    for count, values in rows:
        start = db.execute(f"SELECT count(*) FROM plain_{table}").fetchone()[0]
        db.execute(f"""WITH n(i) AS (SELECT {start} UNION ALL SELECT i + 1 FROM n LIMIT {count})
            INSERT INTO plain_{table} SELECT {values} FROM n""")
        db.execute(f"INSERT INTO {table} SELECT * FROM plain_{table} WHERE rowid > {start}")


def check(db, sql, ways=("always", "never")):
    expected = db.execute(sql.replace("@", "plain_")).fetchall()
    assert expected
    for way in ways:
        db.execute("SELECT sieve_config('compile', ?)", [way])
        assert device_rows(db, sql.replace("@", "")) == expected, way


def every_width(db):
    values = ", ".join(f"nullif(i * 2654435761 % {2**bits - 1}, 2) + 1" for bits in WIDTHS)
    add(db, "t", ", ".join(f"c{bits} INT" for bits in WIDTHS), [(70_003, values), (9_001, values)])
    sums = f"SELECT {', '.join(f'sum(c{bits})' for bits in WIDTHS)} FROM @t"
    ranges = " AND ".join(f"c{bits} > {2**bits // 8}" for bits in WIDTHS)
    check(db, f"{sums} WHERE {ranges}")
    assert counter(db, "device_bytes") < 79_004 * sum(WIDTHS) / 8 * 1.2
    check(db, f"{sums} WHERE c6 = 63 AND c12 <= 4095 AND NOT (c20 < 1 OR c30 < 99999999)")
    check(db, "SELECT c2, c18, c26 FROM @t ORDER BY c26, c18, c2", ["midway"])
    for table in "t", "plain_t":
        db.execute(f"INSERT INTO {table}(c2, c4, c22) VALUES (4, -1, 1 << 23)")
    check(db, f"{sums} WHERE {ranges} OR c2 = 4", ["never"])
    db.execute("SELECT sieve_config('device_memory', 1 << 20)")
    check(db, f"{sums} WHERE {ranges}", ["never"])
    assert "host memory" in str(db.execute("SELECT detail FROM sieve_profile").fetchall())
    db.execute("SELECT sieve_config('device_memory', 1 << 30)")


def long_columns_travel_in_slices(db):
    values = "printf('%0*d', 100 + i % 50, nullif(i, 77)), i * 3"
    add(db, "t", "s TEXT, n INT", [(200_001, values), (100_002, values), (3, "NULL, 1")])
    check(db, "SELECT count(s), sum(length(s) * n) FROM @t WHERE s LIKE '%7_' OR n = 1", ["never"])
    add(db, "u", "n INT", [(70_001, "i * 7001"), (70_003, "i * 7001")])
    for _ in range(5):
        for table in "u", "plain_u":
            db.execute(f"INSERT INTO {table} SELECT n + 1 FROM {table}")
    check(db, "SELECT sum(n * (n % 7)) FROM @u WHERE n > 5", ["never"])


def bitmaps_in_local_memory(db):
    """The larger one is folded, and the key of the smaller may be NULL."""
    values = "i * 7919 % 300007, nullif(i * 31 % 5003, 9), i"
    add(db, "f", "a INT, b INT, v INT", [(1_300_003, values)])
    add(db, "large", "k INT, share INT", [(290_000, "i + 3, i * 104729 % 1009")])
    add(db, "small", "k INT, share INT", [(4_900, "i + 5, i % 10")])
    join = """SELECT small.share, count(*), sum(v) FROM @f JOIN @large large ON a = large.k
        JOIN @small small ON b = small.k WHERE large.share < {} AND small.share < {} GROUP BY 1"""
    for shares in (30, 4), (900, 1), (150, 3):
        check(db, join.format(*shares), ["always"])


def test_in_a_gpus_shape():
    variables = {"SIEVE_GPU_SHAPE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, __file__], env=os.environ | variables, check=True, timeout=900)


@pytest.mark.parametrize("offload", ["always", "auto"])
def test_the_rows_of_an_ascending_key_with_gaps_are_counted(offload):
    db = sqlite_sieve.connect(":memory:", isolation_level=None)
    add(db, "o", "k INT, w INT", [(70_001, "i * 5 + i % 4 - 7, i % 13"), (30_000, "i * 5 + 99, 1")])
    add(db, "l", "k INT, v INT", [(150_000, "nullif(i * 7 % 600000 - 20, 15), i")])
    db.execute("SELECT sieve_config('offload', ?)", [offload])
    db.execute("SELECT sieve_config('compile', 'never')")
    join = "SELECT w, count(*), sum(v) FROM @l l {} JOIN @o o ON l.k = o.k {} GROUP BY w"
    for write in "", "INSERT INTO @o VALUES (599000, 5)", "DELETE FROM @o WHERE k % 3 = 0":
        for prefix in "", "plain_":
            db.execute(write.replace("@", prefix))
        for sql in join.format("", ""), join.format("", "AND w > 9"), join.format("LEFT", ""):
            assert (
                db.execute(sql.replace("@", "")).fetchall()
                == db.execute(sql.replace("@", "plain_")).fetchall()
            )
            if offload == "always":
                steps = str(db.execute("SELECT detail FROM sieve_profile").fetchall())
                assert "dense histogram" in steps
                assert "positional" not in steps
    db.close()


if __name__ == "__main__":
    for scenario in every_width, long_columns_travel_in_slices, bitmaps_in_local_memory:
        scenario(sqlite_sieve.connect(":memory:", isolation_level=None))
