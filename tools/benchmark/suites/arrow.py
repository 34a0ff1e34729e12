"""Loading SSB from Arrow streams: Sieve into a file, DuckDB into memory and into a file."""

import statistics
import tempfile
from collections.abc import Callable
from contextlib import closing

from ..answers import Answer
from ..bench import Bench
from ..datasets import Ssb
from ..engines import Duckdb, Engine, Sieve, seconds_of
from ..report import ratio
from .csv import totals_query


def drain(bench: Bench, dataset: Ssb) -> None:
    for table, columns in dataset.tables(read_only=bench.options.read_columns).items():
        for _ in dataset.stream(table, columns):
            pass


def with_large_pages(engine: Engine) -> Engine:
    engine.db.execute("PRAGMA page_size = 65536")
    return engine


def run(bench: Bench) -> None:
    dataset, read_only = Ssb(bench.scale), bench.options.read_columns
    totals = totals_query(dataset.tables(read_only=read_only)["lineorder"], "lineorder")
    openers: dict[str, Callable[[str], Engine]] = {
        Sieve.name: lambda path: Sieve(bench.settings | {"offload": "auto"}, path),
        "sieve, 64 KB pages": lambda path: with_large_pages(openers[Sieve.name](path)),
        "duckdb, in memory": lambda _: Duckdb(),
        "duckdb, in a file": Duckdb,
    }
    times: dict[str, list[float]] = {name: [] for name in openers}
    answers: dict[str, tuple[Answer, ...]] = {}
    for name in list(openers) * max(1, bench.options.runs):
        with (
            tempfile.TemporaryDirectory(dir=bench.folder) as folder,
            closing(openers[name](f"{folder}/load.db")) as engine,
        ):
            times[name].append(bench.load(engine, dataset, read_only=read_only))
            answers[name] = (engine.run(totals),)
    times["making the rows alone"] = [seconds_of(lambda: drain(bench, dataset))]
    bench.check("lineorder", totals, answers)
    medians = {name: statistics.median(each) for name, each in times.items()}
    rows = [
        {"loader": name, "seconds": seconds, "this / sieve": ratio(seconds, medians[Sieve.name])}
        for name, seconds in medians.items()
    ]
    bench.report.table(f"Loading SSB from Arrow, scale {bench.scale:g}", rows)
