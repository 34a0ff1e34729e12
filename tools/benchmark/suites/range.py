"""A range count over one 32-bit column, on a device that holds a third of it."""

from contextlib import closing

import numpy
import pyarrow

import sqlite_sieve

from ..bench import Bench, progress
from ..datasets import Stream
from ..engines import Sieve
from ..report import Figures, milliseconds, ratio

ROWS_A_SCALE = 6_000_000
PIECE_ROWS = 1 << 21
WIDTH = 4
RANGES = {"1% of rows": (1_000_000_007, 1_042_949_680), "half": (1_000_000_007, 3_147_483_655)}


def load(sieve: Sieve, rows: int) -> dict[str, int]:
    """Returns the count of each range, as NumPy finds it."""
    counts: dict[int, list[int]] = {}

    def make(first: int) -> list[pyarrow.RecordBatch]:
        size = min(PIECE_ROWS, rows - first)
        values = numpy.random.default_rng(first).integers(1, 1 << 32, size, dtype=numpy.uint32)
        counts[first] = [int(((values >= a) & (values <= b)).sum()) for a, b in RANGES.values()]
        return [pyarrow.record_batch([values], names=["v"])]

    progress(f"loading {rows:,} uniform numbers")
    stream = Stream(pyarrow.schema([("v", pyarrow.uint32())]), make, range(0, rows, PIECE_ROWS))
    sqlite_sieve.import_frame(sieve.db, "t", stream)
    return dict(zip(RANGES, map(sum, zip(*counts.values(), strict=True)), strict=True))


def measure(bench: Bench, sieve: Sieve, name: str, expected: int) -> tuple[float | None, int]:
    """The warm seconds, and the bytes that one run copies to the device."""
    sql = "SELECT count(*) FROM t WHERE v BETWEEN {} AND {}".format(*RANGES[name])
    timing = bench.time(sieve, name, sql)
    if any(answer.rows != [(expected,)] for answer in timing.answers):
        bench.report.fault(f"the count of {name} differs from NumPy's")
    before = sieve.counter("bytes_uploaded")
    sieve.run(sql)
    return timing.warm, sieve.counter("bytes_uploaded") - before


def run(bench: Bench) -> None:
    rows = int(ROWS_A_SCALE * bench.scale)
    column_bytes = rows * WIDTH
    table: list[Figures] = []
    with closing(Sieve(bench.settings)) as sieve:
        for name, expected in load(sieve, rows).items():
            sieve.configure(device_memory=0, decompose="auto")
            resident, _ = measure(bench, sieve, name, expected)
            sieve.configure(device_memory=column_bytes // 3)
            split, _ = measure(bench, sieve, name, expected)
            bits = sieve.run("SELECT leading_bits FROM sieve_columns").rows[0][0]
            sieve.configure(decompose="never")
            passes, copied = measure(bench, sieve, name, expected)
            if sieve.counter("device_bytes_peak") > column_bytes // 3:
                bench.report.fault(f"{name} exceeded device_memory")
            table.append(
                {
                    "range": name,
                    "all on the device ms": milliseconds(resident),
                    "leading bits": bits,
                    "decomposed ms": milliseconds(split),
                    "in passes ms": milliseconds(passes),
                    "% of the column copied": 100 * copied / column_bytes,
                    "GB/s copied": ratio(copied / 1e9, passes),
                    "passes / decomposed": ratio(passes, split),
                }
            )
    bench.report.table(f"A range count over {rows:,} rows, with a third of the memory", table)
