"""The command sieve: a SQL shell over a database or files."""

import argparse
import os
import re
import signal
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.utils import get_cwidth

from ._names import is_internal, quoted
from .connection import Connection, connect

HELP = """End a statement with a semicolon. Ctrl-C stops one, and Ctrl-D leaves.
.tables          List the tables and views
.schema [NAME]   Show how they were made
.help            Show this
.quit            Leave"""

_MEASURED_ROWS = 1000  # set the columns' widths, so that a long result is never held whole
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _cell(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(value))


def _column(values: Sequence[object], width: int) -> list[str]:
    """Numbers go to the right. Most columns can be padded without a look at each value."""
    kinds = set(map(type, values))
    if kinds <= {int, float}:
        return [repr(value).rjust(width) for value in values]
    texts = list(map(str, values))
    if kinds == {str} and (whole := "".join(texts)).isascii() and whole.isprintable():
        return [text.ljust(width) for text in texts]
    return [
        repr(value).rjust(width)
        if isinstance(value, int | float)
        else (text := _cell(value)) + " " * (width - get_cwidth(text))
        for value in values
    ]


def _print_rows(rows: Sequence[Sequence[object]], widths: list[int]) -> None:
    columns = map(_column, zip(*rows, strict=True), widths)
    print("\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True)))


def _width(values: Sequence[object]) -> int:
    """Of a column's name and values."""
    name, cells = _cell(values[0]), _column(values[1:], 0)
    return max(map(len if "".join([name, *cells]).isascii() else get_cwidth, [name, *cells]))


def _print_table(cursor: sqlite3.Cursor) -> int:
    names = [column[0] for column in cursor.description]
    rows = cursor.fetchmany(_MEASURED_ROWS)
    widths = [_width(column) for column in zip(names, *rows, strict=True)]
    _print_rows([names, ["-" * width for width in widths]], widths)
    count = 0
    while rows:
        _print_rows(rows, widths)
        count += len(rows)
        rows = cursor.fetchmany(_MEASURED_ROWS)
    return count


def _run_sql(db: Connection, sql: str, timed: bool) -> None:
    start = time.perf_counter()
    with closing(db.execute(sql)) as cursor:
        count = _print_table(cursor) if cursor.description else max(cursor.rowcount, 0)
    if timed:
        seconds = time.perf_counter() - start
        print(f"{count:,} row{'s' * (count != 1)} in {seconds * 1000:,.1f} ms")


def _run_command(db: Connection, command: str) -> None:
    listing = """SELECT name, tbl_name, type, sql FROM (
        SELECT * FROM main.sqlite_schema UNION ALL SELECT * FROM temp.sqlite_schema)
        WHERE sql NOT NULL AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'sieve_file_*'
        AND sql NOT GLOB '* FROM temp.sieve_file_*' ORDER BY tbl_name, type != 'table', name"""
    match command.split(maxsplit=1):
        case [".tables"]:
            for name, _, kind, sql in db.execute(listing):
                if kind in ("table", "view") and not is_internal(name, sql):
                    print(name)
        case [".schema", *wanted]:
            for name, table, _, sql in db.execute(listing):
                is_wanted = all(table.lower() == other.lower() for other in wanted)
                if is_wanted and not is_internal(name, sql) and "_sievelog" not in sql:
                    print(f"{sql};")
        case [".help"]:
            print(HELP)
        case [".quit"]:
            sys.exit()
        case _:
            raise sqlite3.ProgrammingError(f"there is no command {command}; try .help")


def _is_blank(sql: str) -> bool:
    """Whether it has only spaces and whole comments, which leave a statement before them ended."""
    return sqlite3.complete_statement(f";{sql}")


def _statements(lines: Iterable[str]) -> Iterator[str]:
    """Whole statements and dot commands. The last statement needs no semicolon."""
    pending = ""
    for line in lines:
        if line.lstrip().startswith(".") and _is_blank(pending):
            yield line.strip()
            continue
        for piece in re.split("(?<=;)", line):
            pending += piece
            if piece.endswith(";") and sqlite3.complete_statement(pending):
                yield pending
                pending = ""
    if not _is_blank(pending):
        yield pending


def _run(db: Connection, statements: Iterable[str], timed: bool) -> bool:
    """Stops at the first error. SQL runs on another thread, so that this one can see Ctrl-C."""
    with ThreadPoolExecutor(1) as worker:
        try:
            for statement in statements:
                if statement.startswith("."):
                    _run_command(db, statement)
                else:
                    worker.submit(_run_sql, db, statement, timed).result()
        except KeyboardInterrupt:
            db.interrupt()
            print("Error: interrupted", file=sys.stderr)
            return False
        except (sqlite3.Error, ValueError) as error:
            print(f"Error: {error}", file=sys.stderr)
            return False
    return True


def _converse(db: Connection) -> None:
    keys = KeyBindings()

    @keys.add("enter")
    def accept_or_continue(event: KeyPressEvent) -> None:
        text = event.current_buffer.text
        if text.lstrip().startswith(".") or not text.strip() or sqlite3.complete_statement(text):
            event.current_buffer.validate_and_handle()
        else:
            event.current_buffer.newline()

    history = Path(os.environ.get("SIEVE_HISTORY") or Path.home() / ".sieve_history")
    history.touch(0o600)
    session: PromptSession[str] = PromptSession(
        "sieve> ", multiline=True, key_bindings=keys, history=FileHistory(history)
    )
    print("Enter .help for help.")
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                _run(db, _statements(session.prompt().splitlines(keepends=True)), timed=True)


def _is_database(path: Path) -> bool:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(16) == b"SQLite format 3\0":
                return True
    return path.suffix in (".db", ".sqlite", ".sqlite3")


def _add_file(db: Connection, path: Path) -> None:
    """Makes a view, named after the file or after the last folder of a glob."""
    stems = (part.partition(".")[0] for part in reversed(path.absolute().parts))
    name = next(stem for stem in stems if stem and not re.search(r"[*?[]", stem))
    literal = "'" + str(path).replace("'", "''") + "'"
    db.execute(f"SELECT * FROM {literal} LIMIT 0").fetchall()
    db.execute(f"CREATE TEMP VIEW {quoted(name)} AS SELECT * FROM {literal}")


def _open(paths: list[Path], kernels: bool) -> Connection:
    databases = [path for path in paths if _is_database(path)]
    if len(databases) > 1:
        sys.exit("sieve: name one database, and ATTACH the others")
    name: Path | str = databases[0] if databases else ":memory:"
    try:
        db = connect(name, kernels=kernels, isolation_level=None, check_same_thread=False)
        db.text_factory = lambda text: text.decode(errors="backslashreplace")
        for name in paths:
            if name not in databases:
                _add_file(db, name)
    except sqlite3.Error as error:
        sys.exit(f"sieve: cannot open {name}: {error}")
    return db


def main() -> None:
    parser = argparse.ArgumentParser("sieve", description="A SQL shell over a database or files.")
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="a database, or a file or glob of Parquet, CSV or JSON, which becomes a view",
    )
    parser.add_argument("-c", dest="sql", help="run these statements, and leave")
    parser.add_argument("--timer", action="store_true", help="time a script's statements too")
    parser.add_argument("--kernels", action="store_true", help="allow functions in OpenCL C")
    options = parser.parse_intermixed_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with closing(_open(options.paths, options.kernels)) as db:
        if options.sql is None and sys.stdin.isatty():
            _converse(db)
        else:
            lines = sys.stdin if options.sql is None else options.sql.splitlines(keepends=True)
            sys.exit(not _run(db, _statements(lines), options.timer))
