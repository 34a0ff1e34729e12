"""SQLite on ordinary tables, with aggregates that sum exactly and that show a group's inputs."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction
from functools import partial
from itertools import count

from .aggregates import add_own_aggregates
from .database import (
    MOST_ROWS,
    OVERFLOW,
    STEPS_A_TICK,
    Answer,
    TooMuchWorkError,
    answer,
    limited,
    open_database,
)
from .domains import Row, Value
from .syntax import SUMS, Query

MOST_STEPS = 20_000_000
"""SQLite's virtual machine may take this many on a query; a join that explodes is skipped."""
OWN_FAULT = "database disk image is malformed"
"""What SQLite 3.40 says of some sound joins under RTRIM."""
BAD_JSON = "malformed JSON"
"""SQLite may put a constant in the place of a column that equals it, under another affinity."""


def exact_sum(terms: list[int | float], divisor: int = 1) -> float | None:
    """Their true sum over `divisor`, rounded once. None stands for NaN."""
    if infinities := {term for term in terms if math.isinf(term)}:
        return infinities.pop() if len(infinities) == 1 else None
    # Every double is a whole number of the least one.
    ratios = (term.as_integer_ratio() for term in terms)
    units = sum(above << (1075 - below.bit_length()) for above, below in ratios)
    try:
        return float(Fraction(units, divisor << 1074))
    except OverflowError:
        return math.inf if units > 0 else -math.inf


class _ExactSum:
    def __init__(self, function: str) -> None:
        self._is_mean = function == "avg"
        self._terms: list[int | float] = []

    def step(self, term: int | float | None) -> None:
        if term is not None:
            self._terms.append(term)

    def finalize(self) -> float | None:
        return exact_sum(self._terms, max(len(self._terms), 1) if self._is_mean else 1)


class _Gather:
    def __init__(self, gathered: list[list[Row]]) -> None:
        self._gathered = gathered
        self._inputs: list[Row] = []

    def step(self, *values: Value) -> None:
        self._inputs.append(values)

    def finalize(self) -> int:
        self._gathered.append(self._inputs)
        return len(self._gathered) - 1


class Reference:
    def __init__(self) -> None:
        self.connection = open_database()
        add_own_aggregates(self.connection)
        self.gathered: list[list[Row]] = []
        """gather(a, b) adds its group's pairs to this list, and returns their place in it."""
        aggregates: list[tuple[str, int, Callable[[], object]]] = [
            ("gather", 2, partial(_Gather, self.gathered)),
            *((f"exact_{function}", 1, partial(_ExactSum, function)) for function in SUMS),
        ]
        for name, arguments, factory in aggregates:
            self.connection.create_aggregate(name, arguments, factory)  # type: ignore[arg-type]

    def _limited(self) -> AbstractContextManager[None]:
        ticks = count()
        return limited(
            self.connection, "in the reference", lambda: next(ticks) * STEPS_A_TICK > MOST_STEPS
        )

    @contextmanager
    def by_plainer_plans(self) -> Iterator[None]:
        """Before 3.42, automatic indexes lose rows under RTRIM, and statistics lead to a search of
        a b-tree that oversteps its range."""
        execute = self.connection.execute
        is_analyzed = execute("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat1'").fetchall()
        statistics = execute("SELECT * FROM sqlite_stat1").fetchall() if is_analyzed else []
        execute("PRAGMA automatic_index = OFF")
        if statistics:
            self._set_statistics([])
        try:
            yield
        finally:
            execute("PRAGMA automatic_index = ON")
            if statistics:
                self._set_statistics(statistics)

    def _set_statistics(self, rows: list[Row]) -> None:
        self.connection.execute("DELETE FROM sqlite_stat1")
        self.connection.executemany("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", rows)
        self.connection.execute("ANALYZE sqlite_schema")

    def rows(self, query: Query, text: str) -> list[Row]:
        """Of another text with the same holes."""
        with self._limited():
            return self.connection.execute(query.fill(text), query.bindings).fetchall()

    def answer(self, query: Query) -> Answer:
        """Raises sqlite3.Error if the query is not valid."""
        select = query.template.selects[0]
        with self._limited():
            result = answer(self.connection, query.sql, query.bindings)
            if select.limit and len(select.sources) > 1:  # The LIMIT may hide an explosion.
                uncut = query.fill(f"SELECT count(*) FROM ({select.uncut().text()})")
                answer(self.connection, uncut, query.bindings)
        if result.error in (OWN_FAULT, BAD_JSON):
            raise TooMuchWorkError
        if result.error not in (None, OVERFLOW):
            raise sqlite3.ProgrammingError(f"{result.error}: {query.sql}")
        if len(result.rows) == MOST_ROWS:
            raise TooMuchWorkError
        return result
