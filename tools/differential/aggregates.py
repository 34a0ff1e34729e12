"""Sieve's own aggregates, written again in Python for the reference. They take small integers."""

import math
import sqlite3
import statistics
from collections.abc import Callable
from functools import partial

Rows = list[tuple[int, ...]]


def _median(rows: Rows) -> float:
    return float(statistics.median(x for (x,) in rows))


def _mode(rows: Rows) -> int:
    return min(statistics.multimode(x for (x,) in rows))


def _correlation(rows: Rows) -> float | None:
    def spread(a: int, b: int) -> int:
        totals = [sum(row[column] for row in rows) for column in (a, b)]
        return len(rows) * sum(row[a] * row[b] for row in rows) - totals[0] * totals[1]

    scale = spread(0, 0) * spread(1, 1)
    return spread(0, 1) / math.sqrt(scale) if scale else None


class _Aggregate:
    """Passes over the rows that have a NULL in any of the last so many arguments."""

    def __init__(self, finish: Callable[[Rows], object], needed: int) -> None:
        self._finish = finish
        self._needed = needed
        self._rows: Rows = []

    def step(self, *values: int) -> None:
        if None not in values[-self._needed :]:
            self._rows.append(values)

    def finalize(self) -> object:
        return self._finish(self._rows) if self._rows else None


def add_own_aggregates(connection: sqlite3.Connection) -> None:
    aggregates: list[tuple[str, int, int, Callable[[Rows], object]]] = [
        ("sieve_median", 1, 1, _median),
        ("sieve_mode", 1, 1, _mode),
        ("sieve_corr", 2, 2, _correlation),
        ("sieve_arg_min", 2, 1, lambda rows: min(rows, key=lambda row: row[1])[0]),
        ("sieve_arg_max", 2, 1, lambda rows: max(rows, key=lambda row: row[1])[0]),
    ]
    for name, arguments, needed, finish in aggregates:
        factory = partial(_Aggregate, finish, needed)
        connection.create_aggregate(name, arguments, factory)  # type: ignore[arg-type]
