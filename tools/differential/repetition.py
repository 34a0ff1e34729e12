"""Whether runs over unchanged data agree: in every bit and in order, page by page too."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from .contract import folded
from .database import OVERFLOW, identical
from .domains import Row, literal
from .session import Run
from .syntax import Output, Query, Select


def _first_change(a: list[Row], b: list[Row]) -> tuple[int, Row, Row] | None:
    """Its number from 1, and the two rows. A missing one is empty."""
    if identical(a, b):
        return None
    pairs = enumerate(zip_longest(a, b, fillvalue=()), 1)
    return next((place, x, y) for place, (x, y) in pairs if not identical(x, y))


def change(query: Query, first: Run, second: Run) -> str | None:
    """How two runs of one statement differ, if they do."""
    a, b = first.answer, second.answer
    if a.error != b.error:
        if {a.error, b.error} == {OVERFLOW, None} and "abs(" in query.sql:
            return None  # Whether abs() meets the least integer depends on the order of the tests.
        return f"the error is {a.error!r} {first.way}, but {b.error!r} {second.way}"
    if found := _first_change(a.rows, b.rows):
        return f"row {found[0]} is {found[1]} {first.way}, but {found[2]} {second.way}"
    return None


def _is_extreme(output: Output) -> bool:
    return output.function in ("min", "max")


def _without_first_rows(select: Select, rows: list[Row], *, keeps_bare: bool) -> list[Row]:
    """Less what a group takes from one of its rows: bare columns, and which of equal values is its
    key, minimum or maximum."""
    return [
        tuple(
            folded(output, value) if output.key or _is_extreme(output) else literal(value)
            for output, value in zip(select.shown, row, strict=True)
            if keeps_bare or not output.bare
        )
        for row in rows
    ]


def is_own_order(query: Query, a: Run, b: Run, *, by_rowid: bool) -> bool:
    """Whether two runs differ only as offload=always may, which forces blocks whose first rows the
    device cannot tell. It can if it reads one table, and both it and SQLite go `by_rowid`; but
    never which of equal values SQLite meets first in a min() or max()."""
    selects = query.template.selects
    by_rowid &= " OR " not in query.sql  # SQLite may read each branch in turn
    unsure = [select for select in selects if len(select.sources) > 1 or not by_rowid]
    tested = [selects[0].having.aggregate] if selects[0].having else []
    has_extreme = any(map(_is_extreme, [*selects[0].outputs, *tested]))
    if not (unsure or has_extreme) or a.answer.error or b.answer.error:
        return False
    if any(select.distinct and not select.ordered for select in unsure):
        return True
    if not query.template.simple:
        return False
    first, second = (
        _without_first_rows(selects[0], run.answer.rows, keeps_bare=not unsure) for run in (a, b)
    )
    return first == second


def has_inner_order(query: Query, *, by_rowid: bool) -> bool:
    """Whether the order of the rows follows from how SQLite reads a subquery. Under offload=never
    that is no block, so SQLite may choose another plan for it."""
    selects = query.template.selects
    is_planned = not by_rowid or any(len(select.sources) > 1 for select in selects)
    is_planned |= " OR " in query.sql
    return (not query.template.simple or "FROM (SELECT" in query.sql) and is_planned


class Pages:
    """The pages from a query's own onwards, and the statements that hold them all."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._select = select = query.template.selects[0]
        self._holes = [expr.hole for expr in (select.limit, select.offset) if expr]
        self._size, self._start = (int(str(query.values[hole or 0])) for hole in self._holes)
        self._end = self._start + select.pages * self._size

    def _cut(self, limit: int, offset: int | None) -> Query:
        numbers = dict(zip(self._holes, (limit, offset), strict=True))
        values = [numbers.get(hole, value) for hole, value in enumerate(self._query.values)]
        select = replace(self._select, offset=None) if offset is None else self._select
        return self._query.with_select(select, values)

    def each(self) -> list[Query]:
        return [self._cut(self._size, at) for at in range(self._start, self._end, self._size)]

    def wholes(self) -> Iterator[tuple[str, Query]]:
        """Each with its name in a message."""
        yield f"LIMIT {self._end}", self._cut(self._end, None)
        if self._select.ordered:
            yield "no LIMIT", self._query.with_select(self._select.unlimited())

    def gap(self, pages: list[Run], name: str, whole: Run) -> str | None:
        """Where the pages part from the whole, if they do."""
        if errors := {run.answer.error for run in (*pages, whole) if not run.decline} - {
            None,
            OVERFLOW,
        }:
            return f"a page fails {whole.way}: {errors.pop()}"
        if any(run.answer.error for run in (*pages, whole)):
            return None  # A LIMIT decides whether an overflow is met.
        rows = [row for page in pages for row in page.answer.rows]
        if found := _first_change(rows, whole.answer.rows[self._start : self._end]):
            return (
                f"{whole.way}, row {self._start + found[0]} is {found[1]} "
                f"in pages of {self._size}, but {found[2]} with {name}"
            )
        return None
