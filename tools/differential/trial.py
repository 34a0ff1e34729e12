"""Runs events on two databases: one with Sieve, and the reference with ordinary tables."""

import re
import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .contract import OVERFLOW, Answer, Judge
from .domains import Value
from .syntax import Query
from .world import Create, Insert, Step

MOST_REFERENCE_STEPS = 20_000_000
"""SQLite's virtual machine may take this many on a query; a join that explodes is skipped."""
MOST_ROWS = 300_000
DECLINE = re.compile(r"offload=always.*?: (.*)", re.S)
SHAPE = re.compile(r"shape ([0-9a-f]+)")
COUNTERS = """SELECT name, value FROM sieve_stats
  WHERE name IN ('device_blocks', 'plain_scans', 'kernel_shapes')"""


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    declines: Counter[str] = field(default_factory=Counter)
    shapes: set[str] = field(default_factory=set)
    devices: set[str] = field(default_factory=set)

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.declines += other.declines
        self.shapes |= other.shapes
        self.devices |= other.devices


def open_database(library: Path | None = None) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None)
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
        cursor = connection.execute(sql, bindings)
        names = [column[0] for column in cursor.description]
        return Answer(cursor.fetchmany(MOST_ROWS), names=names)
    except sqlite3.Error as error:
        return Answer([], str(error))


class Reference:
    def __init__(self) -> None:
        self.connection = open_database()
        self.judge = Judge(self.connection)

    def answer(self, query: Query) -> Answer | None:
        """None if the query is too much work. Raises an error if it is not valid."""
        ticks = iter(range(MOST_REFERENCE_STEPS // 100_000, -1, -1))
        self.connection.set_progress_handler(lambda: not next(ticks, 0), 100_000)
        result = answer(self.connection, query.sql, query.bindings)
        self.connection.set_progress_handler(None, 0)
        if result.error not in (None, OVERFLOW, "interrupted"):
            raise sqlite3.ProgrammingError(f"{result.error}: {query.sql}")
        return None if result.error == "interrupted" or len(result.rows) == MOST_ROWS else result


class Trial:
    def __init__(self, library: Path) -> None:
        self.tally = Tally()
        self._reference = Reference()
        self._sieve = open_database(library)
        self._offload("always")
        self._rewritten = ("", "")

    def close(self) -> None:
        in_use = self._sieve.execute("SELECT name FROM sieve_devices WHERE chosen")
        self.tally.devices |= {name for (name,) in in_use}
        self._sieve.close()
        self._reference.connection.close()

    def _offload(self, mode: str) -> None:
        self._sieve.execute("SELECT sieve_config('offload', ?)", [mode])

    def _counters(self) -> dict[str, int]:
        return dict(self._sieve.execute(COUNTERS).fetchall())

    def _through_rewrite(self, query: Query) -> Answer:
        # A statement whose constants are all parameters is held, and runs again after writes.
        if self._rewritten[0] != query.sql:
            result = answer(self._sieve, "SELECT sieve_rewrite(?)", [query.sql])
            if result.error:
                return result
            self._rewritten = (query.sql, str(result.rows[0][0]))
        return answer(self._sieve, self._rewritten[1], query.bindings)

    def _through_function(self, query: Query, names: list[str]) -> Answer:
        parameters = dict.fromkeys(re.findall(r":(p\d+)", query.sql))
        columns = ", ".join(f"c{i}" for i in range(len(names))) or "c0"
        sql = f"SELECT {columns} FROM sieve_query(?{', ?' * len(parameters)})"
        result = answer(self._sieve, sql, [query.sql, *(query.bindings[p] for p in parameters)])
        return Answer(result.rows, result.error, names)

    def _ask(self, query: Query, names: list[str]) -> Answer:
        if query.template.route == "sieve_query":
            return self._through_function(query, names)
        return self._through_rewrite(query)

    def _ask_and_count(self, query: Query, names: list[str]) -> tuple[Answer, bool]:
        """Also says whether the device alone read Sieve's columns."""
        before = self._counters()
        actual = self._ask(query, names)
        if decline := DECLINE.search(actual.error or ""):
            self.tally.declines[re.sub(r"\b([a-z]\w*[_.]\w+|[fgdv]?\d+)", "_", decline[1])] += 1
            self._offload("auto")
            actual = self._ask(query, names)
            self._offload("always")
            return actual, False
        rose = {name for name, value in self._counters().items() if value > before[name]}
        if "kernel_shapes" in rose:
            for (detail,) in self._sieve.execute("SELECT detail FROM sieve_profile"):
                self.tally.shapes.update(SHAPE.findall(detail or ""))
        if "device_blocks" in rose:
            self.tally.counts[
                "partly on the device" if "plain_scans" in rose else "on the device"
            ] += 1
        return actual, "device_blocks" in rose and "plain_scans" not in rose

    def _query(self, query: Query) -> str | None:
        expected = self._reference.answer(query)
        if expected is None:
            self.tally.counts["skipped"] += 1
            return None
        actual, on_device = self._ask_and_count(query, expected.names)
        self.tally.counts["queries"] += 1
        self.tally.counts["with rows"] += bool(expected.rows)
        self.tally.counts["with errors"] += bool(expected.error)
        return self._reference.judge.difference(query, expected, actual, key_order=on_device)

    def _step(self, step: Step) -> str | None:
        expected = apply(self._reference.connection, step, sieve=False)
        try:
            actual = apply(self._sieve, step, sieve=True)
        except sqlite3.Error as error:
            return f"a statement failed: {error}"
        return f"{actual} rows changed, not {expected}" if 0 < expected != actual else None

    def run(self, event: Step | Query) -> str | None:
        """What went wrong, if anything. Raises sqlite3.Error if the reference refuses it."""
        return self._query(event) if isinstance(event, Query) else self._step(event)
