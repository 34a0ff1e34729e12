"""The questions of the suite trips, warm, through each interface and beside the quicker peer."""

import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import pyarrow

import sqlite_sieve

from ..bench import Bench, progress
from ..engines import Duckdb, seconds_of, wait_until_idle
from ..paths import LIBRARY, SHELL, SIEVE_RUN
from ..report import Figures
from ..trips import Trips
from .trips import indexed_file, open_engine

Count = Callable[[str], int]  # runs a query to its end, and gives the number of rows
Results = dict[str, tuple[int, float]]  # each query's rows, and its median time after a first run


def through_cursor(cursor: Any) -> Count:
    def count(sql: str) -> int:
        cursor.execute(sql)
        return len(cursor.fetchall())

    return count


@contextmanager
def python_rows(path: Path) -> Iterator[Count]:
    with closing(sqlite_sieve.connect(path)) as db:
        yield through_cursor(db.cursor())


@contextmanager
def arrow(path: Path) -> Iterator[Count]:
    with closing(sqlite_sieve.connect(path)) as db:
        yield lambda sql: sqlite_sieve.query_arrow(db, sql).num_rows


@contextmanager
def through_sqlalchemy(path: Path) -> Iterator[Count]:
    import sqlalchemy  # so that the other suites run without it

    sqlalchemy.dialects.registry.register("sqlite.sieve", "sqlite_sieve.sqlalchemy", "Dialect")
    with sqlalchemy.create_engine(f"sqlite+sieve:///{path}").connect() as db:
        yield lambda sql: len(db.execute(sqlalchemy.text(sql)).all())


@contextmanager
def through_django(path: Path) -> Iterator[Count]:
    import django.conf
    import django.db

    if not django.conf.settings.configured:
        django.conf.settings.configure()
    settings = {"default": {"ENGINE": "sqlite_sieve.django", "NAME": path}}
    with closing(django.db.ConnectionHandler(settings)["default"]) as db:
        yield through_cursor(db.cursor())


@contextmanager
def through_pipes(*command: str | Path, ending: str = "") -> Iterator[Count]:
    """The program prints "N rows" after each result. Or `ending` has it say "end" after them."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as program:

        def count(sql: str) -> int:
            assert program.stdin and program.stdout
            program.stdin.write(f"{' '.join(sql.split())};\n{ending}")
            for lines, line in enumerate(program.stdout):
                if ending and line == "end\n":
                    return lines
                if not ending and (told := re.match(r"([\d,]+) rows?\b", line)):
                    return int(told[1].replace(",", ""))
            sys.exit(f"{command[0]} ended at {sql}")

        yield count


INTERFACES: dict[str, Callable[[Path], AbstractContextManager[Count]]] = {
    "Python rows": python_rows,
    "Arrow": arrow,
    "SQLAlchemy": through_sqlalchemy,
    "Django": through_django,
    "C": lambda path: through_pipes(LIBRARY.with_name("count-rows"), path),
    "sieve-run sqlite3": lambda path: through_pipes(
        SIEVE_RUN, SHELL, "-init", "/dev/null", path, ending=".print end\n"
    ),
    "the shell": lambda path: through_pipes(
        sys.executable, "-uc", "import sqlite_sieve.shell as s; s.main()", "--timer", path
    ),
}


def measure(bench: Bench, count: Count, queries: dict[str, str]) -> Results:
    rows = {name: count(sql) for name, sql in queries.items()}
    wait_until_idle()

    def median(sql: str) -> float:
        return statistics.median(seconds_of(lambda: count(sql)) for _ in range(bench.options.runs))

    return {name: (rows[name], median(sql)) for name, sql in queries.items()}


def time_peer(bench: Bench, name: str, dataset: Trips) -> dict[str, Results]:
    """Its rows in Python, and DuckDB's as Arrow too."""
    with closing(open_engine(bench, name, dataset)) as engine:
        ways: dict[str, Count] = {name: through_cursor(engine.db.cursor())}
        if name == Duckdb.name:
            ways["Arrow"] = lambda sql: len(pyarrow.table(engine.db.sql(sql)))
        return {way: measure(bench, count, bench.queries(dataset)) for way, count in ways.items()}


def run(bench: Bench) -> None:
    dataset = Trips(bench.scale)
    queries = bench.queries(dataset)
    if not bench.peers:
        sys.exit("the suite interfaces needs a peer")
    path = indexed_file(bench, dataset)
    peers: dict[str, Results] = {}
    for peer in bench.peers:
        peers |= time_peer(bench, peer, dataset)
    table: list[Figures] = []
    for interface, opened in INTERFACES.items():
        progress(interface)
        with opened(path) as count:
            own = measure(bench, count, queries)
        rivals = [times for peer, times in peers.items() if peer in (*bench.peers, interface)]
        leads = {name: min(r[name][1] for r in rivals) / own[name][1] for name in queries}
        for name in queries:
            if own[name][0] != rivals[0][name][0]:
                bench.report.fault(f"{name} has {own[name][0]} rows through {interface}")
        bench.report.profiles[interface] = [{"query": n, "peer / sieve": leads[n]} for n in leads]
        worst = min(leads, key=leads.__getitem__)
        table.append(
            {
                "interface": interface,
                "sieve ms": statistics.geometric_mean(s for _, s in own.values()) * 1e3,
                "peer / sieve": statistics.geometric_mean(leads.values()),
                "behind in": sum(lead < 1 for lead in leads.values()),
                "worst": leads[worst],
                "query": worst,
            }
        )
    bench.report.table(f"{len(queries)} questions about {dataset.rows['trips']:,} trips", table)
