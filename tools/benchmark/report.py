"""Tables of figures, printed as they are finished and kept for the JSON file."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Figures = dict[str, Any]  # one row; None is a figure that is missing


def milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1e3


def ratio(a: float | None, b: float | None) -> float | None:
    return a / b if a is not None and b else None


def geometric_means(rows: list[Figures], columns: Iterable[str]) -> Figures:
    """A closing row. A column with a gap has no mean: leaving a query out would flatter it."""
    means: Figures = {next(iter(rows[0])): "geometric mean"}
    for column in columns:
        values = [row.get(column) or 0 for row in rows]
        means[column] = statistics.geometric_mean(values) if all(values) else None
    return means


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def markdown(rows: list[Figures]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[list[str]] = [[] for _ in range(len(rows) + 2)]
    for column in columns:
        values = [row.get(column) for row in rows]
        cells = [column, *map(cell, values)]
        width = max(3, *map(len, cells))
        if any(type(value) in (int, float) for value in values):
            cells = [text.rjust(width) for text in cells]
            cells.insert(1, ":".rjust(width, "-"))
        else:
            cells = [text.ljust(width) for text in cells]
            cells.insert(1, "-" * width)
        for line, text in zip(lines, cells, strict=True):
            line.append(text)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclass
class Report:
    machine: Figures = field(default_factory=dict)
    tables: dict[str, list[Figures]] = field(default_factory=dict)
    profiles: dict[str, list[Figures]] = field(default_factory=dict)  # by query
    faults: list[str] = field(default_factory=list)

    def table(self, title: str, rows: list[Figures]) -> None:
        self.tables[title] = rows
        print(f"\n{title}\n\n{markdown(rows)}", flush=True)

    def fault(self, message: str) -> None:
        """A wrong answer or a failed query. The benchmark goes on, and fails at its end."""
        self.faults.append(message)
        print(f"FAULT {message}", flush=True)
