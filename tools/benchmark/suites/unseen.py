"""TPC-H with default settings over pinned columns: shapes never seen, and then their kernels."""

import os
import tempfile
import time
from contextlib import closing
from unittest.mock import patch

from ..bench import Bench
from ..datasets import Tpch
from ..engines import Sieve, Timing
from .first import empty_caches

MOST_SECONDS_TO_SETTLE = 3.0


def time_sieve(bench: Bench, dataset: Tpch, queries: dict[str, str]) -> dict[str, Timing]:
    """Every query runs once before any runs again."""
    with closing(
        Sieve({"cache_folder": "", **dict(bench.options.set)}, bench.sieve_file(dataset))
    ) as sieve:
        for table in dataset.tables():
            sieve.db.execute("SELECT sieve_pin(?)", [table]).fetchall()
        firsts = {}
        for name, sql in queries.items():
            start = time.perf_counter()
            firsts[name] = sieve.run(sql), time.perf_counter() - start
            bench.report.profiles[name] = sieve.profile()
        sieve.settle_seconds = MOST_SECONDS_TO_SETTLE
        timings = {name: bench.time(sieve, name, sql) for name, sql in queries.items()}
    return {
        name: Timing(seconds, timings[name].warm, (answer, *timings[name].answers))
        for name, (answer, seconds) in firsts.items()
    }


def run(bench: Bench) -> None:
    dataset = Tpch(bench.scale, bench.folder)
    queries = bench.queries(dataset)
    bench.sieve(dataset).close()
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, empty_caches(empty)):
        timings = {Sieve.name: time_sieve(bench, dataset, queries)}
    for peer in bench.peers:
        with closing(bench.peer(peer, dataset)) as engine:
            timings[peer] = {name: bench.time(engine, name, sql) for name, sql in queries.items()}
    bench.report.table(f"TPC-H, scale {bench.scale:g}, pinned", bench.compare(queries, timings))
