"""How the large table's rows reach a task: as Spark's batches, or from files that it reads itself.

Each kind can `declare` the table without rows, and `fill` it with one shard after another.
"""

import glob
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from ._names import quoted
from .connection import Connection
from .frames import import_frame

Batches = Iterable[pyarrow.RecordBatch]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

WINDOW_BYTES = 128 << 20
SHARE_BYTES = 512 << 20  # of files, unless one row group is larger
FILES = "sieve_files"


@dataclass(frozen=True)
class FrameShards:
    """A partition's batches, a window at a time in memory; or with no window, whole in a file."""

    schema: pyarrow.Schema
    window_bytes: int | None = None

    def declare(self, db: Connection, table: str) -> None:
        import_frame(db, table, self.schema.empty_table())

    def fill(self, db: Connection, table: str, batches: Batches, _: Path) -> Iterator[int]:
        rest = (b if b.schema == self.schema else b.cast(self.schema) for b in batches)

        def window(first: pyarrow.RecordBatch) -> Batches:
            room = self.window_bytes or math.inf
            for batch in itertools.chain([first], rest):
                yield batch
                if (room := room - batch.get_total_buffer_size()) <= 0:
                    return

        for first in rest:
            reader = pyarrow.RecordBatchReader.from_batches(self.schema, window(first))
            yield import_frame(db, table, reader, if_exists="replace")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class File:
    """What the driver saw of one."""

    def __init__(self, path: Path) -> None:
        self.path, self.stamp = path, _stamp(path)
        try:
            footer = pyarrow.parquet.read_metadata(path)
        except pyarrow.ArrowInvalid as error:
            raise ValueError(f"cannot read {path}: {error}") from None
        self.groups = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
        self.instants = {  # the columns that hold any, in lower case
            name.lower()
            for leaf in footer.schema
            if leaf.physical_type == "INT96" or "isAdjustedToUTC=true" in str(leaf.logical_type)
            for name in (leaf.path, leaf.path.partition(".")[0])
        }


def _is_data(path: Path) -> bool:
    """Spark's own rule, which leaves out its markers, checksums and unfinished work."""
    return path.name[:1] != "." and (path.name[:1] != "_" or "=" in path.name)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for inner in filter(_is_data, path.iterdir()) for file in _files_at(inner)]


def list_files(paths: Paths) -> list[File]:
    files = set()
    for pattern in map(str, [paths] if isinstance(paths, str | os.PathLike) else paths):
        matches = [pattern] if Path(pattern).exists() else glob.glob(pattern)  # noqa: PTH207
        wanted = [Path(m).absolute() for m in matches if m == pattern or _is_data(Path(m))]
        found = {file for path in wanted for file in _files_at(path)}
        if not found:
            raise FileNotFoundError(f"{pattern} names no file on the driver's own file system")
        files |= found
    return [File(path) for path in sorted(files)]


@dataclass
class Share:
    """Consecutive row groups."""

    files: list[File]
    skipped: int = 0  # rows of the first file
    rows: int = 0
    left: int = 0  # rows of the last file


def deal(files: Sequence[File], least: int) -> list[Share]:
    """Shares of about equal rows: a multiple of `least`, if there are enough row groups."""
    count = least * math.ceil(sum(file.stamp[0] for file in files) / SHARE_BYTES / least)
    total, dealt = sum(sum(file.groups) for file in files), 0
    shares: dict[int, Share] = {}
    for file in files:
        before, whole = 0, sum(file.groups)
        for rows in filter(None, file.groups):
            share = shares.setdefault((dealt + rows // 2) * count // total, Share([], before))
            if file not in share.files[-1:]:
                share.files.append(file)
            before, dealt = before + rows, dealt + rows
            share.rows, share.left = share.rows + rows, whole - before
    return list(shares.values()) or [Share(list(files))]


def link(files: Sequence[File], folder: Path) -> None:
    """Makes the files those of the table FILES, in a database that lies in the folder."""
    for number, file in enumerate(files):
        if _stamp(file.path) != file.stamp:
            raise OSError(f"{file.path} has changed since the query began")
        keys = [part for part in file.path.parent.parts if "=" in part]
        place = folder.joinpath(FILES, f"{number:09}", *keys)
        place.mkdir(parents=True)
        (place / file.path.name.lstrip("._")).symlink_to(file.path)


def create_files_table(db: Connection, files: Sequence[File], folder: Path) -> None:
    """It keeps the columns and types of all the files, whichever of them a task links later."""
    link(files, folder)
    db.execute(f"CREATE VIRTUAL TABLE {FILES} USING sieve_parquet('{FILES}/**/*')")


@dataclass(frozen=True)
class ParquetShards:
    """Each task is sent the number of its share."""

    shares: Any  # a broadcast list
    instants: frozenset[str]  # as of a File

    def declare(self, db: Connection, table: str) -> None:
        columns = db.execute(f"SELECT name, type FROM pragma_table_info('{FILES}')")
        listed = ", ".join(f"{quoted(name)} {kind}" for name, kind in columns.fetchall())
        db.execute(f"CREATE TEMP TABLE {quoted(table)}({listed})")

    def fill(self, db: Connection, table: str, batches: Batches, folder: Path) -> Iterator[int]:
        (number,) = (number for batch in batches for number in batch[0].to_pylist())
        share = self.shares.value[number]
        link(share.files, folder)
        rows = f"SELECT * FROM {FILES}"
        if share.skipped or share.left:
            rows += f" WHERE rowid BETWEEN {share.skipped + 1} AND {share.skipped + share.rows}"
        db.execute(f"DROP TABLE temp.{quoted(table)}")
        db.execute(f"CREATE TEMP VIEW {quoted(table)} AS {rows}")
        yield share.rows
