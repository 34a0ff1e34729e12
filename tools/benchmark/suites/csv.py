"""sieve_import of lineorder as CSV, beside the shell's .import and DuckDB's CREATE TABLE AS."""

import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import pyarrow.csv

from ..bench import Bench, progress
from ..datasets import Columns, Ssb
from ..engines import Duckdb, definition, seconds_of
from ..report import Figures, ratio
from ..shell import run_shell, through_view, time_and_memory, with_sieve

REPEATS = 3

Measure = tuple[float, float | None, tuple[object, ...]]  # seconds, peak MB and totals


def totals_query(columns: Columns, table: str = "copy") -> str:
    """Totals that stand for the rows. Inference makes integers of a TEXT column of digits."""
    totals = ", ".join(
        f"sum(unicode({name} || '') * length({name} || ''))"
        if declared == "TEXT"
        else f"sum({name})"
        for name, declared in columns.items()
    )
    return f"SELECT count(*), {totals} FROM {table}"


def in_shell(bench: Bench, source: Path, totals: str, *commands: str) -> Measure:
    path = source.with_suffix(".db")
    opening = with_sieve(bench.settings)
    seconds, megabytes = time_and_memory(path, *opening, *commands)
    answer = run_shell(path, *opening, through_view(totals)).answer()
    path.unlink()
    return seconds, megabytes, answer.rows[0]


def in_duckdb(source: Path, totals: str) -> Measure:
    path = source.with_suffix(".duckdb")
    literal = str(source).replace("'", "''")
    with closing(Duckdb(path)) as engine:
        create = f"CREATE TABLE copy AS FROM read_csv('{literal}'); CHECKPOINT"
        seconds = seconds_of(lambda: engine.db.execute(create))
        answer = engine.run(totals)
    path.unlink()
    return seconds, None, answer.rows[0]


def write_csv(dataset: Ssb, columns: Columns, path: Path) -> None:
    progress(f"writing lineorder of {dataset.label} as CSV")
    stream = dataset.stream("lineorder", columns)
    with pyarrow.csv.CSVWriter(path, stream.schema) as writer:
        for batch in stream:
            writer.write_batch(batch)


def run(bench: Bench) -> None:
    dataset = Ssb(bench.scale)
    columns = dataset.tables()["lineorder"]
    totals = totals_query(columns)
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        source = Path(folder) / "lineorder.csv"
        write_csv(dataset, columns, source)
        megabytes = source.stat().st_size / 1e6
        call = "SELECT sieve_import('copy', '{}', '{}')"
        literal = str(source).replace("'", "''")
        ways = {
            "sieve_import": [call.format(literal, "{}")],
            "sieve_import, appending": [
                f"CREATE VIRTUAL TABLE copy USING sieve({definition(columns)})",
                call.format(literal, '{"if_exists": "append"}'),
            ],
            ".import": [
                f"CREATE TABLE copy({definition(columns)})",
                f'.import --csv --skip 1 "{source}" copy',
            ],
        }
        if "sqlite" not in bench.peers:
            del ways[".import"]
        measures: dict[str, list[Measure]] = {}
        for _ in range(REPEATS):
            for name, commands in ways.items():
                progress(f"loading with {name}")
                measures.setdefault(name, []).append(in_shell(bench, source, totals, *commands))
            if Duckdb.name in bench.peers:
                measures.setdefault(Duckdb.name, []).append(in_duckdb(source, totals))
    if len({measure[2] for each in measures.values() for measure in each}) != 1:
        bench.report.fault("the tables loaded from CSV differ")
    medians = {name: statistics.median(m[0] for m in each) for name, each in measures.items()}
    rows: list[Figures] = [
        {
            "loader": name,
            "seconds": seconds,
            "MB/s": ratio(megabytes, seconds),
            "peak MB": measures[name][0][1],
            ".import / this": ratio(medians.get(".import"), seconds),
            "duckdb / this": ratio(medians.get(Duckdb.name), seconds),
        }
        for name, seconds in medians.items()
    ]
    bench.report.table(f"CSV import of lineorder, scale {bench.scale:g}", rows)
