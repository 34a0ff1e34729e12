"""Sieve for Python: SQLite connections whose analytic queries run as OpenCL kernels."""

from .connection import Connection, Cursor, connect
from .frames import import_frame, query_arrow
from .library import load, loadable_path

__all__ = [
    "Connection",
    "Cursor",
    "connect",
    "import_frame",
    "load",
    "loadable_path",
    "query_arrow",
]
