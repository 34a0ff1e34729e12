"""What a suite is handed: the options, loaded engines, checked comparisons and the report."""

import argparse
import functools
import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import duckdb

from .answers import Answer, difference
from .datasets import CORES, Dataset
from .engines import Duckdb, Engine, Fetch, Sieve, Sqlite, Timing, seconds_of
from .paths import BANDWIDTH
from .report import Figures, Report, geometric_means, milliseconds, ratio

Stored = TypeVar("Stored", Sieve, Sqlite)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.scale: float = options.scale
        self.folder: Path = options.folder
        self.peers: list[str] = options.peers
        self.settings: dict[str, str] = {"offload": "always", **dict(options.set)}
        self.report = Report()
        self.fresh: set[Path] = set()  # the files that this run loaded
        self.folder.mkdir(parents=True, exist_ok=True)

    @functools.cached_property
    def device(self) -> tuple[str, float | None]:
        """The device's name, and the bytes a second that a kernel that only reads gets from it."""
        chosen = {"SIEVE_DEVICE": self.settings["device"]} if "device" in self.settings else {}
        probe = subprocess.run(
            BANDWIDTH, capture_output=True, text=True, env=os.environ | chosen, check=False
        )
        if probe.returncode != 0:
            return f"built-in ({probe.stderr.strip()})", None
        name, speed = probe.stdout.splitlines()
        return name, float(speed)

    def describe_machine(self) -> None:
        name, bandwidth = self.device
        with closing(Sieve({})) as sieve:
            self.report.machine = {
                "device": name,
                "read GB/s": ratio(bandwidth, 1e9),
                "cores": CORES,
                "sieve": sieve.run("SELECT sieve_version()").rows[0][0],
                "sqlite": sqlite3.sqlite_version,
                "duckdb": duckdb.__version__,
            }

    def choose(self, queries: dict[str, str]) -> dict[str, str]:
        """Those that --queries names."""
        starts = tuple(self.options.queries or [""])
        chosen = {name: sql for name, sql in queries.items() if name.startswith(starts)}
        if not chosen:
            sys.exit(f"--queries names none of {', '.join(queries)}")
        return chosen

    def queries(self, dataset: Dataset) -> dict[str, str]:
        return self.choose(dataset.queries)

    def load(self, engine: Engine, dataset: Dataset, *, read_only: bool) -> float:
        progress(f"loading {dataset.label} into {engine.name}")
        return seconds_of(lambda: engine.load(dataset, dataset.tables(read_only=read_only)))

    def stored(
        self, open_file: Callable[[Path], Stored], path: Path, dataset: Dataset, *, read_only: bool
    ) -> Stored:
        """Opens a file that holds the dataset, after loading it if it is not there."""
        seconds = None
        if not path.exists():
            partial = path.with_suffix(".partial")
            for suffix in (".partial", ".partial-journal"):
                path.with_suffix(suffix).unlink(missing_ok=True)
            with closing(open_file(partial)) as engine:
                seconds = self.load(engine, dataset, read_only=read_only)
            partial.rename(path)
            self.fresh.add(path)
        engine = open_file(path)
        engine.load_seconds = seconds
        return engine

    def sieve_file(self, dataset: Dataset) -> Path:
        return self.folder / f"{dataset.label}{'_read' if self.options.read_columns else ''}.db"

    def sqlite_file(self, dataset: Dataset) -> Path:
        return self.folder / f"{dataset.label}_plain.db"

    def sieve(self, dataset: Dataset) -> Sieve:
        path = self.sieve_file(dataset)
        if not self.options.reuse and path not in self.fresh:
            path.unlink(missing_ok=True)
        open_file = functools.partial(Sieve, self.settings)
        return self.stored(open_file, path, dataset, read_only=self.options.read_columns)

    def sqlite(self, dataset: Dataset) -> Sqlite:
        return self.stored(Sqlite, self.sqlite_file(dataset), dataset, read_only=False)

    def duckdb(self, dataset: Dataset) -> Duckdb:
        engine = Duckdb()
        engine.load_seconds = self.load(engine, dataset, read_only=self.options.read_columns)
        return engine

    def peer(self, name: str, dataset: Dataset) -> Engine:
        return self.sqlite(dataset) if name == Sqlite.name else self.duckdb(dataset)

    def time(self, engine: Engine, name: str, sql: str, fetch: Fetch | None = None) -> Timing:
        if isinstance(engine, Sieve):
            engine.settle_seconds = max(engine.settle_seconds, self.options.settle)
        timing = engine.time(sql, self.options.runs, self.options.cap, fetch)
        if timing.warm is None or (isinstance(engine, Sieve) and not timing.answers):
            self.report.fault(f"{name} on {engine.name}: {timing.error or 'stopped at --cap'}")
        else:
            progress(f"{engine.name} {name}: {timing.warm * 1e3:.3f} ms")
        return timing

    def check(self, name: str, sql: str, answers: dict[str, tuple[Answer, ...]]) -> str:
        """Compares Sieve's answers with every peer's, and gives the verdict in a few words."""
        own = answers[Sieve.name]
        peers = [peer for peer in answers if peer != Sieve.name and answers[peer]]
        for peer in peers:
            for answer in own:
                if fault := difference(sql, answer, answers[peer][0]):
                    self.report.fault(f"{name} differs from {peer}: {fault}")
                    return "WRONG"
        return "FAILED" if not own else f"= {', '.join(peers)}" if peers else "unchecked"

    def compare(
        self, queries: dict[str, str], timings: dict[str, dict[str, Timing]]
    ) -> list[Figures]:
        """A checked row for each query, and the means. `timings` is by engine, then by query."""
        rows = []
        for name, sql in queries.items():
            each = {engine: by_query[name] for engine, by_query in timings.items()}
            row: Figures = {"query": name}
            for engine, timing in each.items():
                row[f"{engine} first ms"] = milliseconds(timing.first)
                row[f"{engine} ms"] = milliseconds(timing.warm)
            for engine, timing in each.items():
                if engine != Sieve.name:
                    row[f"{engine} / sieve"] = ratio(timing.warm, each[Sieve.name].warm)
            figures = list(row)[1:]
            row["answer"] = self.check(name, sql, {e: t.answers for e, t in each.items()})
            if stopped := [e for e, t in each.items() if t.warm and not t.answers]:
                row["answer"] += f"; {', '.join(stopped)} stopped"
            rows.append(row)
        return [*rows, geometric_means(rows, figures)] if len(rows) > 1 else rows
