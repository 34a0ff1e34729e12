"""SSB's reports from 1, 4 and 16 threads at once, each with a connection of its own."""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from threading import Barrier

from ..answers import Answer
from ..bench import Bench, progress
from ..datasets import Ssb
from ..engines import Duckdb, Engine, Sieve
from ..report import Figures, milliseconds, ratio

CLIENTS = (1, 4, 16)
SECONDS = 2.0
"""Of each round, after which every client finishes the query at hand."""

Connect = Callable[[], Engine]


@dataclass
class Served:
    seconds: list[float] = field(default_factory=list)
    answers: dict[str, Answer] = field(default_factory=dict)
    """The last of each query."""


def serve(connect: Connect, queries: dict[str, str], first: int, start: Barrier) -> Served:
    served = Served()
    with closing(connect()) as engine:
        start.wait()
        end = time.perf_counter() + SECONDS
        for name in itertools.islice(itertools.cycle(queries), first, None):
            if (before := time.perf_counter()) > end:
                break
            served.answers[name] = engine.run(queries[name])
            served.seconds.append(time.perf_counter() - before)
    return served


def run_clients(connect: Connect, queries: dict[str, str], count: int) -> list[Served]:
    """Each begins with another query."""
    start = Barrier(count, timeout=60)
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda i: serve(connect, queries, i, start), range(count)))


@contextmanager
def warm_engines(bench: Bench, dataset: Ssb) -> Iterator[dict[str, Connect]]:
    with ExitStack() as stack:
        sieve = stack.enter_context(closing(bench.sieve(dataset)))
        for name, sql in bench.queries(dataset).items():
            bench.time(sieve, name, sql)
        peer = stack.enter_context(closing(bench.duckdb(dataset)))
        yield {
            Sieve.name: lambda: Sieve(bench.settings, bench.sieve_file(dataset)),
            Duckdb.name: peer.another,
        }


def compare(bench: Bench, queries: dict[str, str], rounds: dict[str, list[Served]]) -> Figures:
    row: Figures = {}
    for name, clients in rounds.items():
        row[f"{name} queries/s"] = sum(len(c.seconds) / sum(c.seconds) for c in clients)
        row[f"{name} slowest ms"] = milliseconds(max(max(c.seconds) for c in clients))
    row["sieve / duckdb"] = ratio(row["sieve queries/s"], row["duckdb queries/s"])
    verdicts = set()
    for name, sql in queries.items():
        answers = {
            engine: tuple(c.answers[name] for c in clients if name in c.answers)
            for engine, clients in rounds.items()
        }
        if all(answers.values()):
            verdicts.add(bench.check(name, sql, answers))
    return row | {"answer": ", ".join(sorted(verdicts))}


def run(bench: Bench) -> None:
    dataset = Ssb(bench.scale)
    queries, rows = bench.queries(dataset), []
    with warm_engines(bench, dataset) as engines:
        for count in CLIENTS:
            progress(f"{count} clients")
            rounds = {name: run_clients(each, queries, count) for name, each in engines.items()}
            rows.append({"clients": count} | compare(bench, queries, rounds))
    bench.report.table(f"SSB from many clients, scale {bench.scale:g}", rows)
