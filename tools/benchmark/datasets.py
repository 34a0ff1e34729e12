"""SSB, TPC-H and TPC-DS: their tables, their queries, and their rows as Arrow streams."""

import ctypes
import json
import os
import re
import sqlite3
import subprocess
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from .paths import ROOT, SSB_GENERATOR

CORES = len(os.sched_getaffinity(0))

Columns = dict[str, str]  # name to declared type


def named_queries(folder: Path) -> dict[str, str]:
    return dict(re.findall(r"-- (\w+)\n([^;]*);", (folder / "queries.sql").read_text()))


@dataclass
class Stream:
    """Arrow batches that all cores make ahead of the reader. Each reader starts afresh."""

    schema: pyarrow.Schema
    make: Callable[[int], Iterable[pyarrow.RecordBatch]]
    pieces: range

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        ahead: deque[Future[Iterable[pyarrow.RecordBatch]]] = deque()
        with ThreadPoolExecutor(CORES) as pool:
            for piece in self.pieces:
                ahead.append(pool.submit(self.make, piece))
                if len(ahead) > CORES:
                    yield from ahead.popleft().result()
            while ahead:
                yield from ahead.popleft().result()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        reader = pyarrow.RecordBatchReader.from_batches(self.schema, iter(self))
        return reader.__arrow_c_stream__(requested_schema)


class Dataset(ABC):
    """The schema and the queries in sql/NAME, and rows for them at one scale."""

    name: str
    for_duckdb: Mapping[str, str] = {}  # its wording of queries that have two

    def __init__(self, scale: float) -> None:
        folder = ROOT / "sql" / self.name
        self.scale = scale
        self.label = f"{self.name}{scale:g}"
        self.schema = (folder / "schema.sql").read_text()
        self.queries = {path.stem: path.read_text() for path in sorted(folder.glob("q*.sql"))}

    def tables(self, *, read_only: bool = False) -> dict[str, Columns]:
        """Each table's columns: all of them, or only those that a query names."""
        words = set(re.findall(r"\w+", " ".join(self.queries.values())))
        tables: dict[str, Columns] = {}
        with closing(sqlite3.connect(":memory:")) as db:
            db.executescript(self.schema)
            for table, column, declared in db.execute(
                "SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c"
                " ORDER BY t.rowid, c.cid"
            ):
                if column in words or not read_only:
                    tables.setdefault(table, {})[column] = declared
        return tables

    def without_ties(self, sql: str, column_count: int) -> str:
        """The query whose answer is checked, where its LIMIT leaves engines a choice of rows."""
        return sql

    @abstractmethod
    def stream(self, table: str, columns: Columns) -> Stream: ...


class Ssb(Dataset):
    """Rows come straight from ssb_generator.c, which is faster than reading them from a file."""

    name = "ssb"
    PIECE_UNITS = 1 << 16
    MOST_LINES = 7
    TEXT_BYTES = 32

    def __init__(self, scale: float) -> None:
        super().__init__(scale)
        self.generator = ctypes.CDLL(str(SSB_GENERATOR))
        self.generator.ssb_units.restype = self.generator.ssb_generate.restype = ctypes.c_int64

    def stream(self, table: str, columns: Columns) -> Stream:
        every = list(self.tables()[table])
        schema = pyarrow.schema(
            (name, pyarrow.string() if declared == "TEXT" else pyarrow.int64())
            for name, declared in columns.items()
        )
        which = table.encode(), ctypes.c_double(self.scale)
        units = self.generator.ssb_units(*which)

        def make(first: int) -> list[pyarrow.RecordBatch]:
            end = min(first + self.PIECE_UNITS, units)
            room = (end - first) * (self.MOST_LINES if table == "lineorder" else 1) + 1
            addresses = (ctypes.c_void_p * 2 * len(every))()
            buffers = []
            for name, declared in columns.items():
                widths = (4, self.TEXT_BYTES) if declared == "TEXT" else (8,)
                buffers.append([pyarrow.allocate_buffer(room * width) for width in widths])
                addresses[every.index(name)][: len(widths)] = [b.address for b in buffers[-1]]
            rows = self.generator.ssb_generate(
                *which, ctypes.c_int64(first), ctypes.c_int64(end), addresses
            )
            arrays = [
                pyarrow.Array.from_buffers(field.type, rows, [None, *own])
                for field, own in zip(schema, buffers, strict=True)
            ]
            return [pyarrow.record_batch(arrays, schema=schema)]

        return Stream(schema, make, range(0, units, self.PIECE_UNITS))


class Generated(Dataset):
    """Rows come from Parquet files that tpcgen-cli writes once into `folder`."""

    def generate(self, folder: Path) -> None:
        self.files = folder / self.label
        if not self.files.exists():
            partial = folder / f"{self.label}.partial"
            command = ["tpcgen-cli", self.name, "parquet", "--quiet", "--overwrite"]
            subprocess.run([*command, f"-s{self.scale}", f"--output-dir={partial}"], check=True)
            partial.rename(self.files)

    def stream(self, table: str, columns: Columns) -> Stream:
        path = self.files / f"{table}.parquet"
        metadata = pyarrow.parquet.read_metadata(path)
        fields = metadata.schema.to_arrow_schema()
        schema = pyarrow.schema(
            (name, pyarrow.string() if declared == "TEXT" else fields.field(name).type)
            for name, declared in columns.items()
        )

        def make(group: int) -> Any:
            with pyarrow.parquet.ParquetFile(path, metadata=metadata) as file:
                rows = file.read_row_group(group, list(columns), use_threads=False)
            return rows.cast(schema).to_batches()

        return Stream(schema, make, range(metadata.num_row_groups))


class Tpch(Generated):
    name = "tpch"

    def __init__(self, scale: float, folder: Path) -> None:
        super().__init__(scale)
        # The specification divides this query's fraction by the scale.
        self.queries["q11"] = self.queries["q11"].replace("0.0001", f"{0.0001 / scale:.12f}")
        self.generate(folder)


def declared_type(field: pyarrow.Field) -> str:
    if pyarrow.types.is_decimal(field.type):
        return f"DECIMAL({field.type.precision}, {field.type.scale})"
    if pyarrow.types.is_date(field.type):
        return "DATE"
    return "INTEGER" if pyarrow.types.is_integer(field.type) else "TEXT"


class Tpcds(Generated):
    """The schema is that of the files, with an index on each surrogate key for SQLite.

    `queries` is JSON: for each query's number, SQLite's text and then DuckDB's.
    """

    name = "tpcds"

    def __init__(self, scale: float, folder: Path, queries: Path) -> None:
        self.scale = scale
        self.label = f"{self.name}{scale:g}"
        texts = json.loads(queries.read_text())
        self.queries = {f"q{number}": ours for number, (ours, _) in texts.items()}
        self.for_duckdb = dict(texts.values())
        self.generate(folder)
        tables, indexes = [], []
        for path in sorted(self.files.glob("*.parquet")):
            fields = pyarrow.parquet.read_schema(path)
            columns = ", ".join(f"{field.name} {declared_type(field)}" for field in fields)
            tables.append(f"CREATE TABLE {path.stem}({columns});")
            keys = [name for name in fields.names if name.endswith("_sk")]
            indexes += [f"CREATE INDEX {key} ON {path.stem}({key});" for key in keys]
        self.schema = "".join(tables + indexes)
