"""Queries that favour SQLite, under offload=auto: look-ups, ranges, band joins and small LIMITs."""

import multiprocessing
import sqlite3
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import sqlite_sieve

from ..answers import Answer
from ..bench import Bench, progress
from ..datasets import named_queries
from ..engines import Sieve, wait_until_idle
from ..paths import ROOT
from ..report import Figures

FOLDER = ROOT / "sql/lookups"
ROWS = 1_000_000  # at scale 1
RUNS = 10
EVENTS = "(at INTEGER, customer INTEGER, kind INTEGER)"
FACTOR, ALLOWANCE = 1.5, 0.020  # a run may take so many times SQLite's time, and so many seconds

Runs = list[tuple[float, Answer]]


def load(db: sqlite3.Connection, before: str, rows: int, after: str = "") -> None:
    schema = (FOLDER / "schema.sql").read_text().replace(":rows", str(rows))
    db.executescript(f"BEGIN; {before}; {schema} {after}; COMMIT")
    db.close()


def timed(db: sqlite3.Connection, sql: str) -> tuple[float, Answer]:
    start = time.perf_counter()
    cursor = db.execute(sql)
    rows = cursor.fetchall()
    return time.perf_counter() - start, Answer([column[0] for column in cursor.description], rows)


def first_runs(
    plain: Path, indexed: Path, queries: dict[str, str], *, in_use: bool
) -> dict[str, tuple[Runs, Runs]]:
    """SQLite's runs of each query and Sieve's, in turns, so that both meet the same noise."""
    with closing(sqlite3.connect(plain)) as peer, closing(sqlite_sieve.connect(indexed)) as db:
        if in_use:
            db.execute("SELECT sieve_config('offload', 'always')").fetchall()
            for table in ("orders", "customers", "events"):
                columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
                tests = " OR ".join(f"{column} = 0" for column in ["rowid", *columns])
                db.execute(f"SELECT count(*) FROM {table} WHERE {tests}").fetchall()
            db.execute("SELECT sieve_config('offload', 'auto')").fetchall()
            wait_until_idle()
        turns = {
            name: [(timed(peer, sql), timed(db, sql)) for _ in range(RUNS)]
            for name, sql in queries.items()
        }
    return {name: ([a for a, _ in runs], [b for _, b in runs]) for name, runs in turns.items()}


def in_new_process(
    files: tuple[Path, Path], queries: dict[str, str], *, in_use: bool
) -> dict[str, tuple[Runs, Runs]]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(first_runs, *files, queries, in_use=in_use).result()


def figures(bench: Bench, name: str, sql: str, peer: Runs, own: Runs) -> Figures:
    sqlite = statistics.median(seconds for seconds, _ in peer)
    worst = max(seconds for seconds, _ in own)
    answers = {"sqlite": (peer[0][1],), Sieve.name: tuple(answer for _, answer in own)}
    return {
        "query": name,
        "sqlite ms": sqlite * 1e3,
        "sieve first ms": own[0][0] * 1e3,
        "sieve ms": statistics.median(seconds for seconds, _ in own) * 1e3,
        "sieve worst ms": worst * 1e3,
        "worst / allowed": worst / (FACTOR * sqlite + ALLOWANCE),
        "answer": bench.check(name, sql, answers),
    }


def run(bench: Bench) -> None:
    queries = bench.choose(named_queries(FOLDER))
    rows = int(ROWS * bench.scale)
    files = plain, indexed = bench.folder / "lookups_plain.db", bench.folder / "lookups.db"
    progress(f"loading {rows:,} orders")
    for path in files:
        path.unlink(missing_ok=True)
    load(sqlite3.connect(plain), f"CREATE TABLE events{EVENTS}", rows)
    indexes = ";".join(
        f"CREATE VIRTUAL TABLE {table}_columns USING sieve_index({table})"
        for table in ("orders", "customers")
    )
    load(
        sqlite_sieve.connect(indexed),
        f"CREATE VIRTUAL TABLE events USING sieve{EVENTS}",
        rows,
        indexes,
    )

    alone: dict[str, tuple[Runs, Runs]] = {}
    for name, sql in queries.items():
        progress(f"a new process for {name}")
        alone |= in_new_process(files, {name: sql}, in_use=False)
    progress("one process for all")
    together = in_new_process(files, queries, in_use=True)
    for title, runs in (("each in a new process", alone), ("with the columns resident", together)):
        bench.report.table(
            f"The first {RUNS} runs of queries that favour SQLite, {title}",
            [figures(bench, name, sql, *runs[name]) for name, sql in queries.items()],
        )
