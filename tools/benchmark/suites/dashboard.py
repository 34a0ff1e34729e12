"""An application's 29 reports while its database is being written, with default settings."""

import multiprocessing
import os
import random
import re
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow

import sqlite_sieve

from ..answers import Answer
from ..bench import Bench, progress
from ..datasets import named_queries
from ..engines import Duckdb, Sieve, seconds_of
from ..paths import ROOT
from ..report import Figures, milliseconds, ratio
from .lookups import timed

FOLDER = ROOT / "sql/dashboard"
USERS, EVENTS, OPERATIONS = 50_000, 2_000_000, 100_000  # at scale 1
FACTOR, ALLOWANCE = 1.2, 0.005  # a run may take so many times SQLite's time, and so many seconds
TABLES = ("users", "events")
INSERT = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"

# DuckDB has its own timestamps and JSON, and adds up no booleans.
DUCKDB_SPELLINGS = {
    r"cast\(\(julianday\(e.ts\)-julianday\(u.created_at\)\)/7 as int\)": (
        "epoch_ms(e.ts-u.created_at)//604800000"
    ),
    r"unixepoch\(": "epoch(",
    r"json_extract\(": "json_extract_string(",
    r"sum\((props->>'amount')\)": r"sum((\1)::double)",
    r"\*95/100": "*95//100",
    r"avg\((n<=3)\)": r"avg((\1)::int)",
}

Run = tuple[float, Answer]


def load(bench: Bench, plain: Path, indexed: Path) -> None:
    users, events = (max(int(count * bench.scale), 100) for count in (USERS, EVENTS))
    progress(f"loading {events:,} events")
    for path in (plain, indexed):
        for suffix in ("", "-wal", "-shm"):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
    schema = (FOLDER / "schema.sql").read_text()
    schema = schema.replace(":users", str(users)).replace(":events", str(events))
    with closing(sqlite3.connect(plain)) as db:
        db.executescript(f"BEGIN; {schema} COMMIT; PRAGMA journal_mode = WAL")
    shutil.copy(plain, indexed)
    with closing(sqlite_sieve.connect(indexed)) as db:
        index_all(db)


def index_all(db: sqlite3.Connection) -> None:
    for table in TABLES:
        db.execute("SELECT sieve_create_index(?)", [table]).fetchall()


def open_for_writing(connect: Any, path: Path) -> sqlite3.Connection:
    db: sqlite3.Connection = connect(path, isolation_level=None)
    db.execute("PRAGMA synchronous = NORMAL")
    return db


def new_events(db: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    """Rows like the latest ones, each with a new time and a new request, in new sessions."""
    choose = random.Random(1)
    latest = db.execute("SELECT * FROM events ORDER BY id DESC LIMIT 5000").fetchall()
    start = db.execute("SELECT unixepoch(max(ts)) + 1 FROM events").fetchone()[0]
    for number in range(1 << 62):
        _, user, session, name, _, url, agent, duration, props = choose.choice(latest)
        ts = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(start + number))
        request = f'"req":"{choose.getrandbits(64):016x}"'
        session = f"{(start + number) // 8:08x}{session[8:]}"
        props = re.sub(r'"req":"\w+"', request, props)
        yield user, session, name, f"{ts}.{number % 1000:03}", url, agent, duration, props


def duckdb_seconds(bench: Bench, path: Path, queries: dict[str, str]) -> dict[str, float | None]:
    progress("loading DuckDB")
    with closing(Duckdb()) as peer, closing(sqlite3.connect(path)) as db:
        for table in TABLES:
            types = {row[1]: row[2] for row in db.execute(f"PRAGMA table_info({table})")}
            types |= dict.fromkeys({"ts", "created_at"} & set(types), "TIMESTAMP")
            peer.db.execute(f"CREATE TABLE {table}({', '.join(map(' '.join, types.items()))})")
            cursor = db.execute(f"SELECT * FROM {table}")
            while rows := cursor.fetchmany(200_000):
                columns = dict(zip(types, map(list, zip(*rows, strict=True)), strict=True))
                peer.db.from_arrow(pyarrow.table(columns)).insert_into(table)
        seconds = {}
        for name, sql in queries.items():
            spelled = sql
            for pattern, spelling in DUCKDB_SPELLINGS.items():
                spelled = re.sub(pattern, spelling, spelled)
            seconds[name] = bench.time(peer, name, spelled).warm
    return seconds


def run_once(path: Path, queries: dict[str, str], *, with_sieve: bool) -> dict[str, Run]:
    with tempfile.TemporaryDirectory() as empty:
        os.environ |= {"SIEVE_CACHE_FOLDER": f"{empty}/sieve", "POCL_CACHE_DIR": f"{empty}/pocl"}
        with closing(sqlite_sieve.connect(path) if with_sieve else sqlite3.connect(path)) as db:
            return {name: timed(db, sql) for name, sql in queries.items()}


def compared(bench: Bench, name: str, sql: str, peer: Run, own: Run) -> str:
    return bench.check(name, sql, {"sqlite": (peer[1],), Sieve.name: (own[1],)})


def with_total(rows: list[Figures], ratios: dict[str, tuple[str, str]]) -> list[Figures]:
    """Adds a row of sums, and to every row the named ratios of two columns."""
    total: Figures = {"query": "total"}
    for column in rows[0]:
        if column.endswith(" ms") and all(row[column] is not None for row in rows):
            total[column] = sum(row[column] for row in rows)
    return [
        row | {name: ratio(row.get(a), row.get(b)) for name, (a, b) in ratios.items()}
        for row in [*rows, total]
    ]


def in_new_processes(bench: Bench, path: Path, queries: dict[str, str]) -> None:
    progress("each engine in a new process")
    runs = []
    for with_sieve in (False, True):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            runs.append(pool.submit(run_once, path, queries, with_sieve=with_sieve).result())
    peer, own = runs
    rows: list[Figures] = [
        {
            "query": name,
            "sqlite ms": peer[name][0] * 1e3,
            "sieve ms": own[name][0] * 1e3,
            "sieve / allowed": own[name][0] / (FACTOR * peer[name][0] + ALLOWANCE),
            "answer": compared(bench, name, sql, peer[name], own[name]),
        }
        for name, sql in queries.items()
    ]
    bench.report.table(
        "The reports, once each, in a new process with empty caches",
        with_total(rows, {"sqlite / sieve": ("sqlite ms", "sieve ms")}),
    )


def between_commits(bench: Bench, path: Path, queries: dict[str, str]) -> None:
    """SQLite runs in the first round and the last, on the rows that Sieve has just seen."""
    duckdb = duckdb_seconds(bench, path, queries) if Duckdb.name in bench.peers else {}
    own: dict[str, list[float]] = {name: [] for name in queries}
    peer: dict[str, list[float]] = {name: [] for name in queries}
    verdicts: dict[str, set[str]] = {name: set() for name in queries}
    with (
        closing(open_for_writing(sqlite3.connect, path)) as writer,
        closing(sqlite3.connect(path)) as plain,
        closing(sqlite_sieve.connect(path)) as db,
    ):
        events = new_events(writer)
        for number in range(bench.options.runs + 1):
            progress(f"round {number} between commits")
            for name, sql in queries.items():
                writer.execute(INSERT, next(events))
                ours = timed(db, sql)
                own[name].append(ours[0])
                if number in (0, bench.options.runs):
                    theirs = timed(plain, sql)
                    peer[name].append(theirs[0])
                    verdicts[name].add(compared(bench, name, sql, theirs, ours))
    rows: list[Figures] = [
        {
            "query": name,
            "sqlite ms": statistics.mean(peer[name]) * 1e3,
            "duckdb ms": milliseconds(duckdb.get(name)),
            "sieve ms": statistics.median(own[name][1:] or own[name]) * 1e3,
            "sieve worst ms": max(own[name]) * 1e3,
            "worst / allowed": max(own[name]) / (FACTOR * statistics.mean(peer[name]) + ALLOWANCE),
            "answer": ", ".join(sorted(verdicts[name])),
        }
        for name in queries
    ]
    ratios = {f"{each} / sieve": (f"{each} ms", "sieve ms") for each in ("sqlite", "duckdb")}
    bench.report.table(
        "The reports, with a commit by a writer without Sieve before each", with_total(rows, ratios)
    )


def operations(db: sqlite3.Connection, count: int) -> list[tuple[str, tuple[Any, ...]]]:
    """Half are look-ups. Of the writes, six in ten insert, three update and one deletes."""
    choose, events = random.Random(2), new_events(db)
    top = db.execute("SELECT max(id) FROM events").fetchone()[0]
    made: list[tuple[str, tuple[Any, ...]]] = []
    for _ in range(count):
        event, row = next(events), choose.randrange(top) + 1
        kinds = {
            (INSERT, event): 30,
            ("UPDATE events SET duration_ms = duration_ms + 1 WHERE id = ?", (row,)): 10,
            ("UPDATE users SET plan = 'pro' WHERE id = ?", event[:1]): 5,
            ("DELETE FROM events WHERE id = ?", (row,)): 5,
            ("SELECT * FROM events WHERE id = ?", (row,)): 20,
            ("SELECT email FROM users WHERE id = ?", event[:1]): 15,
            ("SELECT * FROM events WHERE user_id = ? ORDER BY ts DESC LIMIT 1", event[:1]): 15,
        }
        made += choose.choices(list(kinds), list(kinds.values()))
    return made


def mixed_work(bench: Bench, plain: Path, indexed: Path) -> None:
    """The two files take turns, so that both meet the same noise. Each write is one commit."""
    count = max(int(OPERATIONS * bench.scale), 100)
    progress(f"{count:,} writes and look-ups")
    with (
        closing(open_for_writing(sqlite3.connect, plain)) as bare,
        closing(open_for_writing(sqlite_sieve.connect, indexed)) as db,
    ):
        work = operations(db, count)
        seconds: dict[sqlite3.Connection, list[float]] = {bare: [], db: []}
        for first in range(0, count, 1000):
            for connection, taken in seconds.items():
                for sql, parameters in work[first : first + 1000]:
                    start = time.perf_counter()
                    connection.execute(sql, parameters).fetchall()
                    taken.append(time.perf_counter() - start)
    figures = {
        "sqlite, no index s": sum(seconds[bare]),
        "sieve s": sum(seconds[db]),
        "ratio": sum(seconds[db]) / sum(seconds[bare]),
        "sqlite longest ms": max(seconds[bare]) * 1e3,
        "sieve longest ms": max(seconds[db]) * 1e3,
    }
    bench.report.table(f"{count:,} single-row writes and look-ups", [figures])


def warm_runs(bench: Bench, path: Path, queries: dict[str, str]) -> dict[str, Run]:
    with closing(sqlite_sieve.connect(path)) as db:
        rounds = [
            {name: timed(db, sql) for name, sql in queries.items()}
            for _ in range(min(bench.options.runs, 3) + 1)
        ]
    return {name: (min(each[name][0] for each in rounds), rounds[-1][name][1]) for name in queries}


def after_writes(bench: Bench, path: Path, queries: dict[str, str]) -> None:
    progress("the reports after those writes")
    worn = warm_runs(bench, path, queries)
    with closing(sqlite3.connect(path)) as plain:
        peer = {name: timed(plain, sql) for name, sql in queries.items()}
    with closing(sqlite_sieve.connect(path)) as db:
        for table in TABLES:
            if (verdict := db.execute("SELECT sieve_check(?)", [table]).fetchone()[0]) != "ok":
                bench.report.fault(verdict)
            db.execute("SELECT sieve_drop_index(?)", [table]).fetchall()
        progress(f"indexed again in {seconds_of(lambda: index_all(db)):.1f} s")
    fresh = warm_runs(bench, path, queries)
    rows: list[Figures] = [
        {
            "query": name,
            "after writes ms": worn[name][0] * 1e3,
            "fresh ms": fresh[name][0] * 1e3,
            "answer": compared(bench, name, sql, peer[name], worn[name]),
        }
        for name, sql in queries.items()
    ]
    bench.report.table(
        "The best run of each report after those writes, and with a new index",
        with_total(rows, {"ratio": ("after writes ms", "fresh ms")}),
    )


def run(bench: Bench) -> None:
    queries = bench.choose(named_queries(FOLDER))
    plain, indexed = bench.folder / "dashboard_plain.db", bench.folder / "dashboard.db"
    load(bench, plain, indexed)
    in_new_processes(bench, indexed, queries)
    between_commits(bench, indexed, queries)
    mixed_work(bench, plain, indexed)
    after_writes(bench, indexed, queries)
