"""An analyst's questions about 3 million trips a scale, in indexed tables with default settings."""

import shutil
from contextlib import closing
from pathlib import Path

from ..bench import Bench, progress
from ..engines import Duckdb, Engine, Sieve
from ..trips import AS_SQLITE, Trips


def indexed_file(bench: Bench, dataset: Trips) -> Path:
    """SQLite's file, with an index of each table."""
    path = bench.sieve_file(dataset)
    if not (path.exists() and (bench.options.reuse or path in bench.fresh)):
        bench.sqlite(dataset).close()
        progress(f"indexing {dataset.label}")
        partial = path.with_suffix(".partial")
        shutil.copy(bench.sqlite_file(dataset), partial)
        with closing(Sieve({}, partial)) as sieve:
            for table in dataset.rows:
                sieve.db.execute("SELECT sieve_create_index(?)", [table]).fetchall()
        partial.rename(path)
        bench.fresh.add(path)
    return path


def open_engine(bench: Bench, name: str, dataset: Trips) -> Engine:
    if name == Sieve.name:
        return Sieve(dict(bench.options.set), indexed_file(bench, dataset))
    engine = bench.peer(name, dataset)
    if name == Duckdb.name:
        engine.db.execute(AS_SQLITE)
    return engine


def run(bench: Bench) -> None:
    dataset = Trips(bench.scale)
    queries = bench.queries(dataset)
    timings = {}
    for name in [Sieve.name, *bench.peers]:
        with closing(open_engine(bench, name, dataset)) as engine:
            timings[name] = {each: bench.time(engine, each, sql) for each, sql in queries.items()}
    bench.report.table(f"{dataset.rows['trips']:,} trips", bench.compare(queries, timings))
