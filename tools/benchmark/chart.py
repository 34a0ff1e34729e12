"""Draws query times as SVG: a row a query and a dot an engine, on a logarithmic scale.

Run as a program, it draws several files of `tools/bench --json` in one chart.
"""

import json
import math
import sys
from html import escape
from pathlib import Path
from typing import Any

WIDTH, LEFT, RIGHT, ROW = 720, 120, 690, 17
ENGINES = {"sieve": ("Sieve", "#0072b2"), "duckdb": ("DuckDB", "#e69f00")}
ENGINES["sqlite"] = ("SQLite", "#777777")


def label(x: float, y: float, text: str, anchor: str = "start", *, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}"{weight}>{escape(text)}</text>'


def dot(x: float, y: float, engine: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y}" r="4.5" fill="{ENGINES[engine][1]}"/>'


def panel(top: int, title: str, rows: list[dict[str, Any]]) -> tuple[list[str], int]:
    """The shapes of one table, and where they end."""
    times = [{e: row[f"{e} ms"] for e in ENGINES if row.get(f"{e} ms")} for row in rows]
    powers = [math.log10(value) for each in times for value in each.values()]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1
    bottom = top + 46 + ROW * len(rows)

    def place(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(value) - low) / (high - low)

    shapes = [label(10, top + 18, title, bold=True)]
    for i, engine in enumerate(e for e in ENGINES if any(e in each for each in times)):
        shapes.append(dot(LEFT + 90 * i + 5, top + 33, engine))
        shapes.append(label(LEFT + 90 * i + 14, top + 37, ENGINES[engine][0]))
    for value in (10.0**power for power in range(low, high + 1)):
        shapes.append(f'<path d="M{place(value):.0f} {top + 44}V{bottom}" stroke="#ddd"/>')
        text = f"{value / 1000:g} s" if value >= 1000 else f"{value:g} ms"
        shapes.append(label(place(value), bottom + 14, text, "middle"))
    for i, (row, each) in enumerate(zip(rows, times, strict=True)):
        y = top + 54 + ROW * i
        shapes.append(f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#f0f0f0"/>')
        shapes.append(label(LEFT - 10, y + 4, row["query"], "end"))
        shapes += [dot(place(value), y, engine) for engine, value in each.items()]
    return shapes, bottom + 28


def chart(reports: list[dict[str, Any]]) -> str:
    shapes: list[str] = []
    height = 0
    for report in reports:
        for title, rows in report["tables"].items():
            if all("query" in row for row in rows) and any(row.get("sieve ms") for row in rows):
                device, _, _ = report["machine"]["device"].partition(" (")
                more, height = panel(height, f"{title}: {device}", rows)
                shapes += more
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12">'
    )
    return "\n".join(
        [opening, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"]
    )


if __name__ == "__main__":
    sys.stdout.write(chart([json.loads(Path(name).read_text()) for name in sys.argv[1:]]))
