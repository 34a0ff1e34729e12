"""Makes a failure small, and writes it as a script."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

from .domains import literal
from .syntax import Expr, Output, Query, Select, Template
from .world import Create, Execute, Insert, Step, Storage

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """The last step fails, or else the query that follows it."""

    steps: tuple[Step, ...]
    query: Query | None

    def _lines(self) -> Iterator[str]:
        for step in self.steps:
            if isinstance(step, Insert):
                rows = ",\n  ".join(f"({', '.join(map(literal, row))})" for row in step.rows)
                yield f"INSERT INTO {step.table} VALUES\n  {rows};"
            else:
                yield (step.sql(sieve=True) if isinstance(step, Create) else step.sql) + ";"
        if self.query:
            for name, value in self.query.bindings.items():
                if re.search(rf":{name}\b", self.query.sql):
                    quoted = literal(value).replace("\\", "\\\\").replace('"', '\\"')
                    yield f'.parameter set :{name} "{quoted}"'
            if self.query.template.route != "sieve_rewrite":
                yield f"-- It fails only through {self.query.template.route}."
            yield self.query.sql + ";"

    def script(self) -> str:
        """In the form that tools/regress runs."""
        return "\n".join(self._lines()) + "\n"


def _without_runs(items: tuple[T, ...], most: int = 64) -> Iterator[tuple[T, ...]]:
    """The items less one run of them, long runs first."""
    size = len(items)
    while size and len(items) <= most * size:
        for start in range(0, len(items), size):
            yield items[:start] + items[start + size :]
        size //= 2


def _with_simpler(
    items: tuple[T, ...], simpler: Callable[[T], Iterator[T]]
) -> Iterator[tuple[T, ...]]:
    for index, item in enumerate(items):
        for other in simpler(item):
            yield (*items[:index], other, *items[index + 1 :])


def _without_one(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    for index in range(len(items)):
        yield items[:index] + items[index + 1 :]


def _simpler_exprs(expr: Expr) -> Iterator[Expr]:
    yield from (argument for argument in expr.arguments if argument.hole is None)
    for arguments in _with_simpler(expr.arguments, _simpler_exprs):
        yield replace(expr, arguments=arguments)


def _simpler_outputs(output: Output) -> Iterator[Output]:
    if output.filter:
        yield replace(output, filter=None)
        yield from (replace(output, filter=test) for test in _simpler_exprs(output.filter))
    if output.order is not None:
        yield replace(output, order=None)
    if output.distinct:
        yield replace(output, distinct=False)
    yield from (replace(output, expr=expr) for expr in _simpler_exprs(output.expr))


def _simpler_selects(select: Select) -> Iterator[Select]:
    if select.limit:
        yield select.unlimited()
    if select.pages:
        yield replace(select, pages=0)
    if select.having:
        yield replace(select, having=None)
    yield from (replace(select, where=where) for where in _without_one(select.where))
    for outputs in _without_one(select.outputs):
        if any(o.function for o in outputs) or not any(o.bare for o in outputs):
            yield replace(select, outputs=outputs)
    for joins in _without_one(select.sources[1:]):
        yield replace(select, sources=(select.sources[0], *joins))
    yield from (replace(select, where=w) for w in _with_simpler(select.where, _simpler_exprs))
    yield from (replace(select, outputs=o) for o in _with_simpler(select.outputs, _simpler_outputs))
    yield from (replace(select, sources=s) for s in _with_simpler(select.sources, _simpler_exprs))


def _simpler_templates(template: Template) -> Iterator[Template]:
    if template.route != "sieve_rewrite":
        yield replace(template, route="sieve_rewrite")
    if template.parameters:
        yield replace(template, parameters=frozenset())
    if not template.simple:
        yield from (replace(template, form="{0}", selects=(s,)) for s in template.selects)
    for selects in _with_simpler(template.selects, _simpler_selects):
        yield replace(template, selects=selects)


def _simpler_queries(case: Case) -> Iterator[Case]:
    if case.query:
        for template in _simpler_templates(case.query.template):
            yield replace(case, query=Query(template, case.query.values))


def _fewer_steps(case: Case) -> Iterator[Case]:
    for table in (step.table for step in case.steps if isinstance(step, Create)):
        named = re.compile(rf"\b{table}(_columns)?\b")
        steps = [
            s for s in case.steps if not named.search(s.sql if isinstance(s, Execute) else s.table)
        ]
        yield replace(case, steps=tuple(steps))
    yield from (replace(case, steps=steps) for steps in _without_one(case.steps))


def _simpler_steps(step: Step) -> Iterator[Step]:
    if isinstance(step, Insert):
        yield from (replace(step, rows=rows) for rows in _without_runs(step.rows) if rows)
    elif isinstance(step, Create) and step.storage is Storage.INDEXED:
        yield replace(step, storage=Storage.COLUMNS)


def _fewer_rows(case: Case) -> Iterator[Case]:
    yield from (replace(case, steps=steps) for steps in _with_simpler(case.steps, _simpler_steps))


def _only_columns(step: Step, table: str, kept: list[int]) -> Step:
    if isinstance(step, Execute) or step.table != table:
        return step
    if isinstance(step, Create):
        return replace(step, columns=tuple(step.columns[i] for i in kept))
    return replace(step, rows=tuple(tuple(row[i] for i in kept) for row in step.rows))


def _fewer_columns(case: Case) -> Iterator[Case]:
    texts = [step.sql for step in case.steps if isinstance(step, Execute)]
    words = set(re.findall(r"\w+", " ".join([*texts, case.query.sql if case.query else ""])))
    for create in case.steps:
        if isinstance(create, Create):
            kept = [i for i, column in enumerate(create.columns) if column.split()[0] in words] or [
                0
            ]
            if len(kept) < len(create.columns):
                steps = tuple(_only_columns(step, create.table, kept) for step in case.steps)
                yield replace(case, steps=steps)


def shrink(case: Case, fails: Callable[[Case], bool], seconds: float) -> Case:
    """Takes away what the failure does not need, until nothing more can go or time is up."""
    deadline = time.monotonic() + seconds

    def exhaust(case: Case, candidates: Callable[[Case], Iterator[Case]]) -> Case:
        start = 0
        while True:
            for place, candidate in islice(enumerate(candidates(case)), start, None):
                if time.monotonic() > deadline:
                    return case
                if fails(candidate):
                    # Candidates before this one were just tried, unless the runs were cut anew.
                    case, start = candidate, 0 if candidates is _fewer_rows else place
                    break
            else:
                return case

    before = None
    while case is not before:
        before = case
        for candidates in (_fewer_steps, _fewer_columns, _simpler_queries, _fewer_rows):
            case = exhaust(case, candidates)
    return case
