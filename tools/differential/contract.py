"""Whether an answer agrees with SQLite's.

Integers, text, NULLs and types must match exactly, and GROUP BY must give key order. A real sum
must be within 1e-12 of the exact sum, relative to that. Beyond that, only what depends on the order
of rows may differ: which of several equal values stands for them, ties in ORDER BY, a LIMIT without
one, a sum that overflows on the way, and the rounding of a sum that is left to SQLite.

Most answers are identical. For the others a witness query asks SQLite for every value that went
into each cell, which says exactly what the cell may hold.
"""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace

from .database import OVERFLOW, Answer, identical
from .domains import INT64_MAX, INT64_MIN, Row, Value
from .reference import Reference
from .syntax import SUMS, Output, Query, Select

TOLERANCE = 1e-12
"""Relative to the exact sum."""
ROUNDING = 1e-10
"""How far SQLite's sums in two orders may lie apart, relative to the sum of their terms' sizes."""


@dataclass(frozen=True)
class Promises:
    """What Sieve's blocks promise, and SQLite does not."""

    key_order: bool = True
    exact_sums: bool = True


@dataclass(frozen=True)
class Witness:
    """A row of SQLite's answer, and for each cell the inputs of its group."""

    row: Row
    inputs: list[list[Row]]


def same(a: Value, b: Value) -> bool:
    return a == b and type(a) is type(b)


def typed(row: Row) -> Hashable:
    return row, tuple(map(type, row))


def folded(output: Output, value: Value) -> Value:
    """A value that is equal for all that may compare equal to this one."""
    if isinstance(value, str) and output.expr.collated:
        # NOCASE compares nothing but the length after a NUL.
        return value.partition("\0")[0].lower().rstrip(" ")
    return value


def _slack(output: Output, inputs: list[Row]) -> float:
    """What a sum may be off by, beyond TOLERANCE. It is infinite if the sum may overflow."""
    sizes = [abs(size) for _, size in inputs if isinstance(size, float)]
    total = sum(size for size in sizes if size != math.inf)
    if output.exact and total != math.inf:
        return 0
    return ROUNDING * total / (len(sizes) if output.function == "avg" and sizes else 1)


def _is_close(expected: Value, actual: Value, slack: float) -> bool:
    if slack == math.inf:
        return not isinstance(actual, int | str | bytes)
    if isinstance(expected, float) and isinstance(actual, float):
        return math.isclose(expected, actual, rel_tol=TOLERANCE, abs_tol=slack)
    return False


def _admits_cell(outputs: list[Output], witness: Witness, index: int, actual: Value) -> bool:
    output, expected, inputs = outputs[index], witness.row[index], witness.inputs[index]
    if same(expected, actual):
        return True
    if output.function in SUMS:
        return _is_close(expected, actual, _slack(output, inputs))
    if output.bare:
        extreme, best = next(p for p in zip(outputs, witness.row, strict=True) if p[0].function)
        best = folded(extreme, best)
        return any(same(value, actual) and folded(extreme, by) == best for value, by in inputs)
    is_equal = folded(output, expected) == folded(output, actual)
    return is_equal and any(same(value, actual) for value, _ in inputs)


def _admits(outputs: list[Output], witness: Witness, row: Row) -> bool:
    return all(_admits_cell(outputs, witness, index, value) for index, value in enumerate(row))


def _is_nearly_identical(outputs: list[Output], expected: list[Row], actual: list[Row]) -> bool:
    """The quick test for real sums, which needs no witness."""
    return all(
        same(a, b) or (output.rounded and _is_close(a, b, 0))
        for ours, theirs in zip(expected, actual, strict=True)
        for output, a, b in zip(outputs, ours, theirs, strict=True)
    )


def _miscount(expected: list[Row], actual: list[Row]) -> str | None:
    if len(expected) == len(actual):
        return None
    return f"{len(actual)} rows, where {len(expected)} are right"


def _stray_row(allowed: list[Row], actual: list[Row]) -> str | None:
    left = Counter(map(typed, allowed))
    for row in actual:
        left[typed(row)] -= 1
        if left[typed(row)] < 0:
            return f"the row {row} is not SQLite's, or comes too often"
    return None


def _stray_group(outputs: list[Output], witnesses: list[Witness], rows: list[Row]) -> str | None:
    def key_of(row: Row) -> Hashable:
        return tuple(folded(o, value) for o, value in zip(outputs, row, strict=True) if o.key)

    by_key = defaultdict(list)
    for witness in witnesses:
        by_key[key_of(witness.row)].append(witness)
    claims: dict[int, Row] = {}

    # Several groups may admit a row: their keys fold together, or are not shown.
    def claim(row: Row, tried: set[int]) -> bool:
        for witness in sorted(by_key[key_of(row)], key=lambda w: (id(w) in claims, w.row != row)):
            if id(witness) in tried or not _admits(outputs, witness, row):
                continue
            tried.add(id(witness))
            if id(witness) not in claims or claim(claims[id(witness)], tried):
                claims[id(witness)] = row
                return True
        return False

    for row in rows:
        if not claim(row, set()):
            return f"the row {row} is not SQLite's: {[w.row for w in by_key[key_of(row)][:3]]}"
    return None


def _may_swap(a: Value, b: Value, slack: float) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=2 * TOLERANCE, abs_tol=slack)
    return False


def _misplaced_row(
    outputs: list[Output], expected: list[Row], actual: list[Row], witnesses: list[Witness]
) -> str | None:
    """Compares the terms of ORDER BY, from the first, until rounding may have decided a place."""
    terms = [(i, output) for i, output in enumerate(outputs) if output.order is not None]
    for index, output in reversed(terms):
        column = [row[index] for row in expected]
        slack = 2 * max(
            [_slack(output, w.inputs[index]) for w in witnesses if output.rounded] or [0]
        )
        if slack == math.inf:
            return None
        for place, (value, row) in enumerate(zip(column, actual, strict=True)):
            other = row[index]
            if folded(output, value) == folded(output, other):
                continue
            if output.rounded and _may_swap(value, other, slack):
                continue
            return f"row {place + 1} is {row}, where SQLite's order has {expected[place]}"
        if output.rounded:
            return None
    return None


class Judge:
    """Its methods raise TooMuchWorkError if the reference cannot tell."""

    def __init__(self, reference: Reference) -> None:
        self._rows = reference.rows
        self._gathered = reference.gathered

    def _witnesses(self, query: Query, select: Select, *, by_keys: bool = False) -> list[Witness]:
        def gather(output: Output) -> str:
            if output.bare:
                extreme = next(other for other in select.outputs if other.function)
                return f"gather({output.expr}, {extreme.expr})"
            if output.function in SUMS:
                return output.call("gather", f"{output.expr}, CAST({output.expr} AS REAL)")
            if output.key or output.function in ("min", "max"):
                return output.call("gather", f"{output.expr}, NULL")
            return "NULL"

        self._gathered.clear()
        width = len(select.shown)
        text = replace(select, distinct=False).text(
            tuple(map(gather, select.shown)), by_keys=by_keys
        )
        return [
            Witness(
                row[:width], [self._gathered[i] if isinstance(i, int) else [] for i in row[width:]]
            )
            for row in self._rows(query, text)
        ]

    def _overflow_difference(self, query: Query, *, raised: bool) -> str | None:
        """Judges an overflow that only one side met; `raised` if that side was not SQLite's."""
        if "abs(" in query.sql:
            return None  # Whether abs() meets the least integer depends on the order of the tests.
        select = query.template.selects[0]
        sums = [i for i, output in enumerate(select.shown) if output.function == "sum"]
        outputs = [
            replace(o, function="total") if o.function == "sum" else o for o in select.outputs
        ]
        possible = certain = False
        for witness in self._witnesses(query, replace(select.uncut(), outputs=tuple(outputs))):
            for index in sums:
                values = [value for value, _ in witness.inputs[index] if value is not None]
                whole = [value for value in values if isinstance(value, int)]
                possible |= sum(map(abs, whole)) > INT64_MAX or str in map(type, values)
                certain |= len(whole) == len(values) and not INT64_MIN <= sum(whole) <= INT64_MAX
        if raised:
            return None if possible else "an integer overflow that no order of rows gives"
        is_cut = select.limit or select.having
        return "no integer overflow, though a sum does not fit" if certain and not is_cut else None

    def _row_difference(
        self, query: Query, expected: list[Row], actual: list[Row], promises: Promises
    ) -> str | None:
        select = query.template.selects[0]
        outputs = select.shown
        if not query.template.simple:
            return _miscount(expected, actual) or _stray_row(expected, actual)
        if len(expected) == len(actual) and _is_nearly_identical(outputs, expected, actual):
            return None
        if select.rounded_having and not promises.exact_sums:  # Rounding picks the groups.
            return _stray_group(outputs, self._witnesses(query, select.uncut()), actual)
        if miscount := _miscount(expected, actual):
            return miscount
        if not select.aggregated:
            allowed = self._rows(query, select.uncut().text()) if select.limit else expected
            return _stray_row(allowed, actual) or _misplaced_row(outputs, expected, actual, [])
        has_window = any(" OVER " in output.expr.form for output in outputs)
        if promises.key_order and not (select.ordered or select.distinct or has_window):
            witnesses = self._witnesses(query, select, by_keys=True)
            for place, (witness, row) in enumerate(zip(witnesses, actual, strict=True)):
                if not _admits(outputs, witness, row):
                    return f"row {place + 1} is {row}, where {witness.row} is right"
            return None
        witnesses = self._witnesses(query, select.unlimited())
        stray = _stray_group(outputs, witnesses, actual)
        return stray or _misplaced_row(outputs, expected, actual, witnesses)

    def difference(
        self, query: Query, expected: Answer, actual: Answer, promises: Promises
    ) -> str | None:
        """What is wrong with `actual`, if anything."""
        if expected.error or actual.error:
            return self._error_difference(query, expected.error, actual.error)
        if expected.names != actual.names:
            return f"the columns are {actual.names}, and SQLite's are {expected.names}"
        rows, select = expected.rows, query.template.selects[0]
        try:
            if promises.exact_sums and select.rounded:
                query = query.with_select(select.exactly())
                rows = self._rows(query, query.template.text())
            if identical(rows, actual.rows):
                return None
            return self._row_difference(query, rows, actual.rows, promises)
        except sqlite3.OperationalError as error:
            if str(error) != OVERFLOW:
                raise
            return None  # The witness reached an overflow that the LIMIT had kept out of sight.

    def _error_difference(
        self, query: Query, expected: str | None, actual: str | None
    ) -> str | None:
        if expected == actual:
            return None
        if {expected, actual} == {OVERFLOW, None} and (
            query.template.simple or "abs(" in query.sql
        ):
            return self._overflow_difference(query, raised=expected is None)
        return f"the error is {actual!r}, and SQLite's is {expected!r}"
