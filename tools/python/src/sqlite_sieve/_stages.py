"""The work of one Spark task: a stage of a split query, in a database of the task's own.

Between stages, rows travel as small SQLite files. Those keep each value's own type, which an Arrow
column cannot: a sum may be an integer in one group and a real in the next.
"""

import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow

from ._names import quoted
from ._shards import Batches, FrameShards, ParquetShards
from .connection import Connection, connect
from .frames import query_arrow

PARCELS = pyarrow.schema([("bucket", pyarrow.int32()), ("rows", pyarrow.binary())])

# The tables that sieve_split()'s later statements read. The last one is SQLite's work.
PARTIALS, MERGED = "sieve_partials", "sieve_merged"
CREATE = {
    PARTIALS: "CREATE VIRTUAL TABLE IF NOT EXISTS sieve_partials USING sieve({})",
    MERGED: "CREATE TABLE IF NOT EXISTS sieve_merged({})",
}


@dataclass(frozen=True)
class Job:
    """What every task of a query is sent."""

    table: str
    shards: FrameShards | ParquetShards  # of that table
    image: Any  # the broadcast bytes of a database that holds the dimensions
    parameters: tuple[Any, ...]
    setup: Callable[[Connection], object] | None
    kernels: bool

    @contextmanager
    def workspace(
        self, settings: Mapping[str, object], in_memory: bool = False
    ) -> Iterator["Workspace"]:
        with tempfile.TemporaryDirectory(prefix="sieve-") as name:
            path = Path(name) / "task.db"
            path.write_bytes(self.image.value)
            place = ":memory:" if in_memory else path
            with closing(connect(place, isolation_level=None, kernels=self.kernels)) as db:
                if in_memory:
                    with closing(sqlite3.connect(path)) as image:
                        image.backup(db)
                db.execute("PRAGMA synchronous = off")
                self.shards.declare(db, self.table)
                for setting in settings.items():
                    db.execute("SELECT sieve_config(?, ?)", setting).fetchall()
                if self.setup:
                    self.setup(db)
                    db.commit()
                yield Workspace(self, db, Path(name))


@dataclass
class Workspace:
    job: Job
    db: Connection
    folder: Path

    @property
    def parcel(self) -> Path:
        return self.folder / "parcel.db"

    def inspect(self, sql: str) -> tuple[list[str], list[str]]:
        """The names of a query's columns, and those of the job's table that it may read."""
        columns, read = self.columns(quoted(self.job.table)), set()

        def note(action: int, table: str | None, column: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ and table == self.job.table:
                read.add(column)
            return sqlite3.SQLITE_OK

        self.db.set_authorizer(note)
        with closing(sqlite3.Cursor(self.db)) as plain:
            names = [column[0] for column in plain.execute(sql, self.job.parameters).description]
        # SQLite does not tell the authorizer of the columns that these joins compare.
        if re.search(r"\b(NATURAL|USING)\b", sql, re.I):
            return names, columns
        return names, [name for name in columns if name in read]

    def split(self, sql: str) -> tuple[str, str | None, str | None]:
        call = "SELECT partial, merge, final FROM sieve_split(?, ?)"
        partial, merge, final = self.db.execute(call, [sql, self.job.table]).fetchone()
        return partial, merge, final

    def allow_sqlite(self) -> None:
        """offload=always is meant for the frame's rows. Later steps have parts with no kernel."""
        call = "SELECT sieve_config('offload', 'auto') WHERE sieve_config('offload') = 'always'"
        sqlite3.Cursor(self.db).execute(call).fetchall()

    def parameters(self, sql: str) -> tuple[Any, ...]:
        """As many of the job's parameters as a stage takes. sqlite3 tells that only by failing."""
        for count in range(len(self.job.parameters), 0, -1):
            with suppress(sqlite3.ProgrammingError):
                sqlite3.Cursor(self.db).execute(
                    f"EXPLAIN {sql}", self.job.parameters[:count]
                ).close()
                return self.job.parameters[:count]
        return ()

    @contextmanager
    def attached(self, content: bytes) -> Iterator[None]:
        self.parcel.write_bytes(content)
        self.db.execute("ATTACH ? AS sieve_parcel", [str(self.parcel)])
        self.db.execute("PRAGMA sieve_parcel.synchronous = off")
        yield
        self.db.execute("DETACH sieve_parcel")

    def shards(self, batches: Batches) -> Iterator[int]:
        """Gives the job's table the rows of one shard after another, and yields their count."""
        return self.job.shards.fill(self.db, self.job.table, batches, self.folder)

    def read_parcels(self, table: str, batches: Batches) -> None:
        for parcel in (value for batch in batches for value in batch["rows"]):
            with self.attached(parcel.as_py()):
                columns = ", ".join(f"c{i}" for i in range(len(self.columns("sieve_parcel.rows"))))
                self.db.execute(CREATE[table].format(columns))
                plain = sqlite3.Cursor(self.db)
                plain.execute(f"INSERT INTO {table} SELECT * FROM sieve_parcel.rows")

    def columns(self, table: str) -> list[str]:
        cursor = sqlite3.Cursor(self.db).execute(f"SELECT * FROM {table} LIMIT 0")
        return [column[0] for column in cursor.description]

    def parcels(self, sql: str, buckets: int) -> Iterator[pyarrow.RecordBatch]:
        """The statement's rows, dealt by their first column. There is always a bucket 0."""
        db = self.db
        db.execute(f"CREATE TABLE sieve_rows AS {sql}", self.parameters(sql))
        first = quoted(self.columns("sieve_rows")[0])
        bucket = f"abs({first} % {buckets})" if buckets > 1 else "(rowid & 0)"
        if buckets > 1:
            db.execute(f"CREATE INDEX sieve_buckets ON sieve_rows({bucket})")
        used = db.execute(f"SELECT 0 UNION SELECT {bucket} FROM sieve_rows").fetchall()
        for (number,) in used:
            with self.attached(b""):
                rows = f"SELECT * FROM sieve_rows WHERE {bucket} = {number}"
                db.execute(f"CREATE TABLE sieve_parcel.rows AS {rows}")
            yield pyarrow.record_batch([[number], [self.parcel.read_bytes()]], schema=PARCELS)
        db.execute("DROP TABLE sieve_rows")

    def answer(self, sql: str) -> pyarrow.Table:
        return query_arrow(self.db, sql, self.parameters(sql))
