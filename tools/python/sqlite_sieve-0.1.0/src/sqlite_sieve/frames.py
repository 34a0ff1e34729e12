"""Data frames in and out, through the Arrow C stream interface."""

import ctypes
import json
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from .connection import plain_value
from .library import library

if TYPE_CHECKING:
    import pyarrow

ArrowArrayStream = ctypes.c_void_p * 5

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Frame(Protocol):
    """A frame of pandas or Polars, a table or reader of pyarrow, a relation of DuckDB..."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@contextmanager
def _offering(address: int) -> Iterator[None]:
    """Lends a stream to this thread's next statement, so that no pointer passes through SQL."""
    library().sieve_arrow_offer(ctypes.c_void_p(address))
    try:
        yield
    finally:
        library().sieve_arrow_offer(None)


def _with_index_as_columns(frame: Any) -> Any:
    """A pandas frame's index, unless it only numbers the rows, as its last columns."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(frame, pandas.DataFrame):
        return frame
    import pyarrow

    index = frame.index
    only_numbers = index.names == [None] and pandas.api.types.is_integer_dtype(index)
    table = pyarrow.Table.from_pandas(frame, preserve_index=False)
    for level in range(0 if only_numbers else index.nlevels):
        name, values = index.names[level], index.get_level_values(level)
        if name is None:
            name = "index" if index.nlevels == 1 else f"level_{level}"
        column = pyarrow.Table.from_pandas(
            pandas.DataFrame({str(name): values}), preserve_index=False
        )
        if str(name) not in table.column_names or not table[str(name)].equals(column[0]):
            table = table.append_column(column.field(0), column[0]) if table.columns else column
    return table


def import_frame(connection: sqlite3.Connection, table: str, frame: Frame, **options: Any) -> int:
    """Streams a frame into a table and returns its row count. The options are sieve_import's."""
    if not hasattr(frame, "__arrow_c_stream__"):
        raise TypeError(
            f"a {type(frame).__name__} has no __arrow_c_stream__; pass a frame of pandas 2.2 or "
            "later or of Polars, or a pyarrow table or reader"
        )
    capsule = _with_index_as_columns(frame).__arrow_c_stream__()
    with _offering(_capsule_pointer(capsule, b"arrow_array_stream")):
        sql = "SELECT sieve_arrow_import(?, ?)"
        return int(plain_value(connection, sql, [table, json.dumps(options)]))


def query_arrow(
    connection: sqlite3.Connection, sql: str, parameters: Sequence[Any] = ()
) -> "pyarrow.Table":
    """A query's rows as a pyarrow table, which pandas and Polars take as it is."""
    import pyarrow

    if not isinstance(parameters, Sequence) or isinstance(parameters, str | bytes):
        raise TypeError("parameters must be a tuple or a list, in the order of the query's")
    stream = ArrowArrayStream()
    with _offering(ctypes.addressof(stream)):
        call = f"SELECT sieve_arrow_query(?{', ?' * len(parameters)})"
        plain_value(connection, call, [sql, *parameters])
    return pyarrow.RecordBatchReader._import_from_c(ctypes.addressof(stream)).read_all()
