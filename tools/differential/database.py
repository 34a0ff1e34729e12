"""Steps and statements on one connection, with Sieve or without it."""

import marshal
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .domains import Row, Value
from .world import Create, Insert, Step

OVERFLOW = "integer overflow"
MOST_ROWS = 300_000
STEPS_A_TICK = 10_000


class TooMuchWorkError(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    error: str | None = None
    names: list[str] = field(default_factory=list)


def identical(a: list[Row] | Row, b: list[Row] | Row) -> bool:
    """In order, in type and in every bit."""
    return marshal.dumps(a, 2) == marshal.dumps(b, 2)


def open_database(library: Path | None = None, path: Path | str = ":memory:") -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None)
    if library:
        connection.enable_load_extension(True)
        connection.load_extension(str(library))
    return connection


def apply(connection: sqlite3.Connection, step: Step, *, sieve: bool) -> int:
    """Returns how many rows changed."""
    if isinstance(step, Create):
        connection.execute(step.sql(sieve=sieve))
    elif isinstance(step, Insert):
        marks = ", ".join("?" * len(step.rows[0]))
        connection.execute("SAVEPOINT load")
        connection.executemany(f"INSERT INTO {step.table} VALUES ({marks})", step.rows)
        connection.execute("RELEASE load")
    elif sieve or not step.sieve_only:
        return connection.execute(step.sql).rowcount
    return 0


def answer(
    connection: sqlite3.Connection, sql: str, bindings: dict[str, Value] | list[Value]
) -> Answer:
    try:
        with closing(connection.execute(sql, bindings)) as cursor:
            names = [column[0] for column in cursor.description]
            return Answer(cursor.fetchmany(MOST_ROWS), names=names)
    except sqlite3.Error as error:
        return Answer([], str(error))


@contextmanager
def limited(
    connection: sqlite3.Connection, way: str, is_spent: Callable[[], bool]
) -> Iterator[None]:
    """Asks `is_spent` at each tick. Once it says so, the block ends in TooMuchWorkError(way)."""
    spent = False

    def tick() -> bool:
        nonlocal spent
        spent = spent or is_spent()
        return spent

    connection.set_progress_handler(tick, STEPS_A_TICK)
    try:
        yield
    except sqlite3.OperationalError:
        if not spent:
            raise
    finally:
        connection.set_progress_handler(None, 0)
    if spent:
        raise TooMuchWorkError(way)
