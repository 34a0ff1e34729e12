"""Sieve and its peers behind one interface: load a dataset, run a query, time it."""

import copy
import re
import sqlite3
import statistics
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow

import sqlite_sieve

from .answers import Answer
from .datasets import Columns, Dataset

# Warm runs of one query go on until the first of these has passed, and stop at the second.
LEAST_SECONDS = 0.1
MOST_SECONDS = 5.0

Fetch = Callable[[str], Answer]


@dataclass
class Timing:
    """Seconds from SQL text to last row. A query that was stopped or failed has no answers."""

    first: float | None = None
    warm: float | None = None
    answers: tuple[Answer, ...] = ()  # of the first run and the last
    error: str | None = None


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def wait_until_idle() -> None:
    """A first run may leave a thread at work, saving a compiled program."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.05)
        if time.process_time() - before < 0.005:
            return


def definition(columns: Columns) -> str:
    return ", ".join(f"{name} {declared}" for name, declared in columns.items())


class Engine(ABC):
    name: str
    db: Any
    load_seconds: float | None = None  # None where an earlier run's file was opened

    @abstractmethod
    def load(self, dataset: Dataset, tables: dict[str, Columns]) -> None: ...

    def dialect(self, sql: str) -> str:
        return sql

    def run(self, sql: str) -> Answer:
        cursor = self.db.execute(sql)
        return Answer([column[0] for column in cursor.description or ()], cursor.fetchall())

    def settle(self, sql: str, fetch: Fetch) -> None:  # noqa: B027
        """Comes between a query's first run and its warm ones."""

    def time(self, sql: str, runs: int, cap: float, fetch: Fetch | None = None) -> Timing:
        """The first run and the median of warm ones. A run stopped at `cap` counts as `cap`."""
        sql, fetch = self.dialect(sql), fetch or self.run
        watchdog = threading.Timer(cap, self.db.interrupt)
        start = time.perf_counter()
        watchdog.start()
        try:
            answer = fetch(sql)
            first = time.perf_counter() - start
        except (sqlite3.Error, duckdb.Error) as error:
            stopped = time.perf_counter() - start >= cap and "interrupt" in str(error).lower()
            return Timing(cap, cap) if stopped else Timing(error=str(error))
        finally:
            watchdog.cancel()
            watchdog.join()
        self.settle(sql, fetch)
        wait_until_idle()
        warm: list[float] = []
        total = 0.0
        while total < LEAST_SECONDS or (len(warm) < runs and total < MOST_SECONDS):
            start = time.perf_counter()
            last = fetch(sql)
            warm.append(time.perf_counter() - start)
            total += warm[-1]
        return Timing(first, statistics.median(warm), (answer, last))

    def close(self) -> None:
        self.db.close()


class Sqlite(Engine):
    """Ordinary tables with the schema's keys and indexes, analysed, and a cache that holds them."""

    name = "sqlite"

    def __init__(self, path: Path | str = ":memory:") -> None:
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript("PRAGMA cache_size = -8000000; PRAGMA temp_store = memory")

    def load(self, dataset: Dataset, tables: dict[str, Columns]) -> None:
        schema, *indexes = re.split("(?=CREATE INDEX)", dataset.schema)
        self.db.executescript(f"{schema} BEGIN")
        for table, columns in tables.items():
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            for batch in dataset.stream(table, columns):
                # Dates and decimals arrive as text, and take the column's affinity.
                values = [
                    (c if pyarrow.types.is_integer(c.type) else c.cast("string")).to_pylist()
                    for c in batch.columns
                ]
                self.db.executemany(insert, zip(*values, strict=True))
        self.db.commit()
        self.db.executescript(f"{''.join(indexes)} ANALYZE")


class Duckdb(Engine):
    """In memory unless it is given a file, on all cores, with its own dates and decimals."""

    name = "duckdb"

    def __init__(self, path: Path | str = ":memory:") -> None:
        self.db = duckdb.connect(path)
        self.db.execute("SET enable_progress_bar = false")
        self.wordings: Mapping[str, str] = {}

    def load(self, dataset: Dataset, tables: dict[str, Columns]) -> None:
        self.wordings = dataset.for_duckdb
        for table, columns in tables.items():
            self.db.execute(f"CREATE TABLE {table} ({definition(columns)})")
            self.db.from_arrow(dataset.stream(table, columns)).insert_into(table)

    def another(self) -> "Duckdb":
        """A connection to the same tables, for another thread."""
        other = copy.copy(self)
        other.db = self.db.cursor()
        return other

    def dialect(self, sql: str) -> str:
        sql = self.wordings.get(sql, sql)
        sql = re.sub(r"\bIIF\(", "if(", sql)
        return re.sub(r"CAST\(strftime\('%Y', (\w+)\) AS INTEGER\)", r"year(\1)", sql)


class Sieve(Engine):
    """Column tables, queried with unchanged SQL through the Python package."""

    name = "sieve"
    settle_seconds = 0.0

    def __init__(self, settings: dict[str, str], path: Path | str = ":memory:") -> None:
        self.db = sqlite_sieve.connect(path, isolation_level=None)
        self.configure(**settings)

    def configure(self, **settings: str | int) -> None:
        for setting in settings.items():
            self.db.execute("SELECT sieve_config(?, ?)", setting).fetchall()

    def load(self, dataset: Dataset, tables: dict[str, Columns]) -> None:
        for table, columns in tables.items():
            self.db.execute(f"CREATE VIRTUAL TABLE {table} USING sieve({definition(columns)})")
            stream = dataset.stream(table, columns)
            sqlite_sieve.import_frame(self.db, table, stream, if_exists="append")

    def settle(self, sql: str, fetch: Fetch) -> None:
        """Repeats the query while a GPU is chosen, and a step is interpreted anywhere."""
        end = time.monotonic() + self.settle_seconds
        while time.monotonic() < end:
            fetch(sql)
            if not any(step["detail"].endswith("interpreted") for step in self.profile()):
                return
            if self.run("SELECT kind FROM sieve_devices WHERE chosen").rows != [("gpu",)]:
                return

    def counter(self, name: str) -> int:
        rows = self.db.execute("SELECT value FROM sieve_stats WHERE name = ?", [name]).fetchall()
        return int(rows[0][0])

    def profile(self) -> list[dict[str, Any]]:
        """The steps of the last query."""
        steps = self.run("SELECT * FROM sieve_profile")
        return [dict(zip(steps.names, row, strict=True)) for row in steps.rows]
