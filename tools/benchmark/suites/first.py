"""Each SSB query in a new process with default settings and empty caches, beside DuckDB's file."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from ..answers import Answer
from ..bench import Bench, progress
from ..datasets import Ssb
from ..engines import Duckdb, Timing
from ..report import milliseconds

CONNECT = {
    "sieve": "import sqlite_sieve; connect = sqlite_sieve.connect",
    "sqlite": "from sqlite3 import connect",
    "duckdb": "import duckdb; connect = lambda path: duckdb.connect(path, read_only=True)",
}

# The clock is the machine's, so the parent can tell how long the exit took.
ASK = """
import json, sys, time
start = time.monotonic()
cursor = connect(sys.argv[1]).execute(sys.argv[2])
rows = cursor.fetchall()
end = time.monotonic()
print(json.dumps([[column[0] for column in cursor.description], rows, start, end]))
"""


def ask(engine: str, database: Path, sql: str) -> tuple[Answer, float, float]:
    """The answer, the seconds from connecting to its last row, and those from there to the end."""
    command = [sys.executable, "-c", CONNECT[engine] + ASK, str(database), sql]
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(["SIEVE_CACHE_FOLDER", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], empty)
        printed = subprocess.run(
            command, env=os.environ | caches, check=True, stdout=subprocess.PIPE
        )
        ended = time.monotonic()
    names, rows, start, end = json.loads(printed.stdout)
    return Answer(names, [tuple(row) for row in rows]), end - start, ended - end


def compare_processes(
    bench: Bench, title: str, queries: dict[str, str], files: dict[str, Path]
) -> None:
    timings: dict[str, dict[str, Timing]] = {engine: {} for engine in files}
    exits = {}
    for name, sql in queries.items():
        progress(f"new processes for {name}")
        for engine, file in files.items():
            runs = [ask(engine, file, sql) for _ in range(max(1, bench.options.runs))]
            answers, seconds, afterwards = zip(*runs, strict=True)
            timings[engine][name] = Timing(seconds[0], statistics.median(seconds), answers)
            if engine == "sieve":
                exits[name] = statistics.median(afterwards)
    rows = bench.compare(queries, timings)
    for row, seconds_to_exit in zip(rows, exits.values(), strict=False):
        row["sieve exit ms"] = milliseconds(seconds_to_exit)
    bench.report.table(f"{title}, from connecting to the last row", rows)


def duckdb_file(bench: Bench, dataset: Ssb) -> Path:
    path = bench.folder / f"{dataset.label}.duckdb"
    path.unlink(missing_ok=True)
    with closing(Duckdb(path)) as engine:
        bench.load(engine, dataset, read_only=bench.options.read_columns)
    return path


def run(bench: Bench) -> None:
    dataset = Ssb(bench.scale)
    queries = bench.queries(dataset)
    bench.sieve(dataset).close()
    files = {"sieve": bench.sieve_file(dataset)}
    if "sqlite" in bench.peers:
        bench.sqlite(dataset).close()
        files["sqlite"] = bench.sqlite_file(dataset)
    if "duckdb" in bench.peers:
        files["duckdb"] = duckdb_file(bench, dataset)
    compare_processes(bench, f"SSB, scale {bench.scale:g}", queries, files)
