"""Finds the library and loads it into connections."""

import _sqlite3
import ctypes
import functools
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

CAN_LOAD_EXTENSIONS = hasattr(sqlite3.Connection, "enable_load_extension")
KERNELS_ENTRY_POINT = "sqlite3_sieve_kernels_init"

_auto_extension_lock = threading.RLock()


class Loader(Protocol):
    """A connection of sqlite3, APSW or another driver that names these methods as they do."""

    def enable_load_extension(self, enable: bool, /) -> None: ...
    def load_extension(self, path: str, /) -> None: ...
    def cursor(self) -> Any: ...


def loadable_path() -> str:
    """The path of the library: the package's own, unless SIEVE_LIBRARY names another."""
    path = Path(os.environ.get("SIEVE_LIBRARY") or Path(__file__).with_name("sieve.so"))
    return str(path.absolute())


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(loadable_path())


def load(connection: Loader, *, kernels: bool = False) -> None:
    """Adds Sieve's tables and functions to a connection, and leaves extension loading off.

    Its statements run as written: pass one through sieve_rewrite() to run it on the device.
    `kernels` lets its SQL define functions in OpenCL C, which on a CPU are native code.
    """
    if not hasattr(connection, "enable_load_extension"):
        raise sqlite3.NotSupportedError(
            "this connection cannot load SQLite extensions; open it with sqlite_sieve.connect(), "
            "or use a Python built with --enable-loadable-sqlite-extensions, such as Debian's"
        )
    connection.enable_load_extension(True)
    try:
        if kernels:
            # Before Python 3.12, only the SQL function takes an entry point.
            call = "SELECT load_extension(?, ?)"
            library().sieve_kernels_permit(1)
            with closing(connection.cursor()) as cursor:
                plain = sqlite3.Cursor if isinstance(cursor, sqlite3.Cursor) else type(cursor)
                plain.execute(cursor, call, (loadable_path(), KERNELS_ENTRY_POINT)).fetchall()
        else:
            connection.load_extension(loadable_path())
    finally:
        library().sieve_kernels_permit(0)
        connection.enable_load_extension(False)


@contextmanager
def loading_on_open(*, kernels: bool) -> Iterator[None]:
    """Has SQLite itself load Sieve into new connections, for a Python that cannot."""
    host = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
    if not hasattr(host, "sqlite3_auto_extension"):
        raise sqlite3.NotSupportedError(
            "this Python cannot load SQLite extensions; use one built with "
            "--enable-loadable-sqlite-extensions, such as Debian's or conda-forge's"
        )
    initialize = library()[KERNELS_ENTRY_POINT if kernels else "sqlite3_sieve_init"]
    with _auto_extension_lock:
        if host.sqlite3_auto_extension(initialize) != 0:
            raise MemoryError
        try:
            yield
        finally:
            host.sqlite3_cancel_auto_extension(initialize)
