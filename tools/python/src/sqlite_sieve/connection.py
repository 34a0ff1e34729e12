"""Connections and cursors that pass each query through sieve_rewrite()."""

import ctypes
import functools
import os
import pickle
import re
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from . import library
from ._names import quoted

_MAY_WRITE = re.compile(
    r"(?!\s*select\b).*?\b(insert|replace|update|delete|alter|create|drop|vacuum)\b",
    re.IGNORECASE | re.DOTALL,
)

# Asking about a look-up takes longer than running it. So after SQLite has kept a statement this
# often, it gets it for ever longer runs without asking, up to a limit.
_KEPT_BEFORE_SKIPPING = 16
_MOST_SKIPS = 512
_MOST_REMEMBERED = 1024

# fetchall() takes so many rows one by one. A rewritten query is long enough not to feel the start
# of a batch, and threads wait for each other at every value.
_FEW_ROWS, _FEW_REWRITTEN_ROWS = 512, 16
_DETECT_TYPES = 2  # its place among the arguments of sqlite3.connect()


def plain_value(connection: sqlite3.Connection, sql: str, parameters: Iterable[Any]) -> Any:
    """The first value of a query, untouched by the rewriter and the connection's factories."""
    text_factory = connection.text_factory
    connection.text_factory = str
    try:
        return sqlite3.Cursor(connection).execute(sql, tuple(parameters)).fetchall()[0][0]
    finally:
        connection.text_factory = text_factory


def _rewritten(connection: sqlite3.Connection, sql: str) -> str:
    rewritten: str = plain_value(connection, "SELECT sieve_rewrite(?)", [sql])
    return rewritten


class _Mark(ctypes.Structure):
    """One run of a statement, as in ext/api/pickle.c."""

    _fields_ = (("statement", ctypes.c_void_p), ("run", ctypes.c_int), ("steps", ctypes.c_int))

    def pickled_rows(self, connection: sqlite3.Connection, sql: str) -> bytes | None:
        offer = library.library().sieve_pickle_offer
        offer(ctypes.byref(self))
        try:
            rows: bytes | None = plain_value(connection, "SELECT sieve_pickle_rows(?)", [sql])
        finally:
            offer(None)
        return rows


class Cursor(sqlite3.Cursor):
    """A cursor that runs queries on the device where it can."""

    _sql = ""  # as SQLite has it
    _few_rows = _FEW_ROWS

    def _rewrite(self, sql: str) -> str:
        if not isinstance(sql, str) or "\0" in sql:  # these get sqlite3's own error
            return sql
        connection = self.connection
        if isinstance(connection, Connection):
            return connection._prepare(sql)
        return _rewritten(connection, sql) if "select" in sql.lower() else sql

    def execute(self, sql: str, parameters: Any = (), /) -> "Cursor":
        self._sql = self._rewrite(sql)
        self._few_rows = _FEW_ROWS if self._sql == sql else _FEW_REWRITTEN_ROWS
        return super().execute(self._sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> "Cursor":
        return super().executemany(self._rewrite(sql), parameters)

    def _gives_plain_values(self) -> bool:
        connection = self.connection
        return (
            isinstance(connection, Connection)
            and not connection._detects_types
            and connection.text_factory is str
        )

    def _take_rest(self, mark: _Mark, rows: list[Any]) -> None:
        """Afterwards sqlite3 must not step the statement, so it gets one without rows."""
        columns = ", ".join(f"NULL AS {quoted(column[0])}" for column in self.description)
        make: Any = self.row_factory
        try:
            while batch := mark.pickled_rows(self.connection, self._sql):
                values = pickle.loads(batch)
                rows += [make(self, row) for row in values] if make else values
        finally:
            if mark.statement:
                sqlite3.Cursor.execute(self, f"SELECT {columns} WHERE 0")

    def fetchall(self) -> list[Any]:
        rows = super().fetchmany(self._few_rows)
        if len(rows) < self._few_rows:
            return rows
        mark = _Mark()
        if self._gives_plain_values():
            with suppress(sqlite3.DatabaseError):  # an authorizer may refuse
                mark.pickled_rows(self.connection, self._sql)
        if mark.statement and (more := super().fetchmany(1)):
            rows += more
            self._take_rest(mark, rows)
        return rows + super().fetchall()


@functools.cache
def _over_cursor(factory: type[sqlite3.Cursor]) -> type[sqlite3.Cursor]:
    """A class like `factory`, whose calls of super() reach Sieve's cursor."""
    return type(factory.__name__, (factory, Cursor), {"__module__": __name__})


class Connection(sqlite3.Connection):
    """A connection with Sieve loaded, whose cursors are Sieve's."""

    def __init__(self, *arguments: Any, kernels: bool = False, **options: Any) -> None:
        self._left_to_sqlite: dict[int, list[int]] = {}  # by hash: times running, and skips left
        self._detects_types = any(arguments[_DETECT_TYPES:][:1]) or options.get("detect_types")
        if library.CAN_LOAD_EXTENSIONS:
            super().__init__(*arguments, **options)
            library.load(self, kernels=kernels)
        else:
            with library.loading_on_open(kernels=kernels):
                super().__init__(*arguments, **options)

    def _prepare(self, sql: str) -> str:
        key = hash(sql)
        counts = self._left_to_sqlite.get(key)
        if counts and counts[1] > 0:
            counts[1] -= 1
            return sql
        if write := _MAY_WRITE.match(sql):
            plain_value(self, "SELECT sieve_upkeep(?, 1)", [sql])
        lowered = sql.lower()
        if "sieve" in lowered or len(self._left_to_sqlite) >= _MOST_REMEMBERED:
            self._left_to_sqlite.clear()  # it may change a setting or make an index
        if "select" not in lowered:
            return sql
        rewritten = _rewritten(self, sql)
        if write or "sieve" in lowered or rewritten != sql:
            self._left_to_sqlite.pop(key, None)
        else:
            times = counts[0] + 1 if counts else 1
            skips = min(times * times // 8, _MOST_SKIPS) if times >= _KEPT_BEFORE_SKIPPING else 0
            self._left_to_sqlite[key] = [times, skips]
        return rewritten

    def cursor(self, factory: Any = Cursor) -> Any:
        """Django names its own class of cursors, and gets Sieve's beneath it."""
        if factory is not Cursor and getattr(factory, "__module__", "").startswith("django."):
            factory = _over_cursor(factory)
        return super().cursor(factory)

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        self._left_to_sqlite.clear()
        return super().executescript(script)

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor()
        return cursor.execute(sql, parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor()
        return cursor.executemany(sql, parameters)


def connect(
    database: str | bytes | os.PathLike[str] | os.PathLike[bytes],
    *arguments: Any,
    factory: type[Connection] = Connection,
    kernels: bool = False,
    **options: Any,
) -> Connection:
    """Like sqlite3.connect(), but SELECTs over Sieve's tables run on the device, unchanged.

    `kernels` lets SQL define functions in OpenCL C, which on a CPU are native code.
    """
    if not issubclass(factory, Connection):
        raise TypeError("factory must be a subclass of sqlite_sieve.Connection")
    return factory(database, *arguments, kernels=kernels, **options)
