"""Each SSB query in a new sqlite3 process, with the programs cached on disk."""

import statistics
from pathlib import Path

from ..bench import Bench, progress
from ..datasets import Ssb
from ..engines import Timing
from ..shell import run_shell, through_view, with_sieve


def time_processes(bench: Bench, database: Path, *commands: str) -> Timing:
    """The first process fills the caches on disk, if an earlier run did not."""
    first, *later = [run_shell(database, *commands) for _ in range(1 + max(1, bench.options.runs))]
    median = statistics.median(outcome.seconds for outcome in later)
    return Timing(first.seconds, median, (first.answer(), later[-1].answer()))


def run(bench: Bench) -> None:
    dataset = Ssb(bench.scale)
    queries = bench.queries(dataset)
    bench.sieve(dataset).close()
    bench.sqlite(dataset).close()
    opening = with_sieve(bench.settings)
    timings: dict[str, dict[str, Timing]] = {"sieve": {}, "sqlite": {}}
    for name, sql in queries.items():
        progress(f"new processes for {name}")
        commands = *opening, through_view(sql)
        timings["sieve"][name] = time_processes(bench, bench.sieve_file(dataset), *commands)
        timings["sqlite"][name] = time_processes(bench, bench.sqlite_file(dataset), sql)
    title = f"SSB, scale {bench.scale:g}, a new process a query"
    bench.report.table(title, bench.compare(queries, timings))
