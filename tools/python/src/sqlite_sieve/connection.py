"""Connections and cursors that pass each query through sieve_rewrite()."""

import os
import re
import sqlite3
from collections.abc import Iterable
from typing import Any

from . import library

_MAY_WRITE = re.compile("insert|replace|update|delete", re.IGNORECASE)


def plain_value(connection: sqlite3.Connection, sql: str, parameters: Iterable[Any]) -> Any:
    """The first value of a query, untouched by the rewriter and the connection's factories."""
    text_factory = connection.text_factory
    connection.text_factory = str
    try:
        return sqlite3.Cursor(connection).execute(sql, tuple(parameters)).fetchall()[0][0]
    finally:
        connection.text_factory = text_factory


class Cursor(sqlite3.Cursor):
    """A cursor that runs queries on the device where it can."""

    def _rewrite(self, sql: str) -> str:
        if not isinstance(sql, str) or "\0" in sql:  # these get sqlite3's own error
            return sql
        connection = self.connection
        if isinstance(connection, Connection) and hash(sql) not in connection._tended:
            connection._tend(sql)
        if "select" not in sql.lower():
            return sql
        rewritten: str = plain_value(self.connection, "SELECT sieve_rewrite(?)", [sql])
        return rewritten

    def execute(self, sql: str, parameters: Any = (), /) -> "Cursor":
        return super().execute(self._rewrite(sql), parameters)

    def executemany(self, sql: str, parameters: Iterable[Any], /) -> "Cursor":
        return super().executemany(self._rewrite(sql), parameters)


class Connection(sqlite3.Connection):
    """A connection with Sieve loaded, whose cursors are Sieve's."""

    def __init__(self, *arguments: Any, kernels: bool = False, **options: Any) -> None:
        self._tended: set[int] = set()  # hashes of statements, so that each costs one call
        if library.CAN_LOAD_EXTENSIONS:
            super().__init__(*arguments, **options)
            library.load(self, kernels=kernels)
        else:
            with library.loading_on_open(kernels=kernels):
                super().__init__(*arguments, **options)

    def _tend(self, sql: str) -> None:
        if len(self._tended) >= 4096:
            self._tended.clear()
        if not _MAY_WRITE.search(sql) or plain_value(self, "SELECT sieve_upkeep(?)", [sql]):
            self._tended.add(hash(sql))

    def cursor(self, factory: Any = Cursor) -> Any:
        return super().cursor(factory)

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
