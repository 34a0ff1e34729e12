"""What tools/demo shows: one query on ordinary tables and on columns."""

import sqlite3
import statistics
import sys
import time
from typing import Any

import sqlite_sieve

from .paths import ROOT
from .report import markdown

RUNS = 3
COLUMNS = """\
CREATE VIRTUAL TABLE sales USING sieve(day TEXT, store INTEGER, quantity INTEGER, cents INTEGER);
INSERT INTO sales SELECT * FROM ordinary_sales;"""
QUERY = """\
SELECT city, count(*) AS sales, sum(quantity * cents) / 100 AS dollars
FROM sales JOIN stores ON store = id
WHERE day >= '2023-07-01' AND size = 'small'
GROUP BY city ORDER BY dollars DESC;"""


def timed(db: sqlite3.Connection) -> tuple[list[Any], float, float]:
    """The query's rows, and the milliseconds of its first run and of a later one."""
    times = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        rows = db.execute(QUERY).fetchall()
        times.append((time.perf_counter() - start) * 1e3)
    return rows, times[0], statistics.median(times[1:])


def main() -> int:
    print("Making 4,000,000 sales in an ordinary table.", flush=True)
    ordinary = sqlite3.connect(":memory:")
    ordinary.executescript((ROOT / "sql/examples/sales.sql").read_text() + "ANALYZE;")

    print(f"\nCopying them into columns:\n\n{COLUMNS}", flush=True)
    columns = sqlite_sieve.connect(":memory:")
    ordinary.backup(columns)
    columns.executescript(f"ALTER TABLE sales RENAME TO ordinary_sales; {COLUMNS}")

    print(f"\nRunning the same query on both:\n\n{QUERY}\n", flush=True)
    expected, _, sqlite_time = timed(ordinary)
    rows, first_time, sieve_time = timed(columns)
    (place,) = columns.execute(
        "SELECT max(place) FROM sieve_profile WHERE operation = 'scan'"
    ).fetchone()
    print(markdown([dict(zip(["city", "sales", "dollars"], row, strict=True)) for row in rows]))
    print(f"\nThe last run was on: {place or 'sqlite'}")
    print(f"SQLite: {sqlite_time:7.1f} ms")
    print(f"Sieve:  {sieve_time:7.1f} ms, {sqlite_time / sieve_time:.0f} times as fast")
    print(f"        {first_time:7.1f} ms the first time, to load the columns")
    print("The rows agree." if rows == expected else f"The rows DIFFER. SQLite's: {expected}")
    return 0 if rows == expected else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except sqlite3.Error as error:
        sys.exit(f"tools/demo: {error}")
