"""ClickBench's queries, from --query-file, over generated rows of a like shape."""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from ..bench import Bench
from ..engines import Duckdb
from ..hits import Hits
from ..report import Figures
from ..workload import run_workload


def compare_sizes(bench: Bench, dataset: Hits) -> None:
    bench.sieve(dataset).close()
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        files = {"sieve": bench.sieve_file(dataset), "duckdb": Path(folder, "hits.duckdb")}
        with closing(Duckdb(files["duckdb"])) as duckdb:
            bench.load(duckdb, dataset, read_only=bench.options.read_columns)
        rows: list[Figures] = [
            {"engine": name, "MB": path.stat().st_size / 1e6} for name, path in files.items()
        ]
    bench.report.table(f"ClickBench's shape, scale {dataset.scale:g}: the files", rows)


def run(bench: Bench) -> None:
    query_file = bench.options.query_file
    if not query_file.is_file():
        sys.exit(f"{query_file} is absent; give ClickBench's queries for SQLite in --query-file")
    dataset = Hits(bench.scale, query_file)
    if bench.options.queries == ["size"]:
        compare_sizes(bench, dataset)
    else:
        run_workload(bench, "ClickBench's shape", dataset, ["hits"])
