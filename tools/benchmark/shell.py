"""Runs SQL in a new sqlite3 process, for what is measured of a whole process."""

import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from .answers import Answer
from .paths import LIBRARY, SHELL


@dataclass
class Outcome:
    seconds: float
    output: str

    def answer(self) -> Answer:
        """The rows of a process that ran one query."""
        rows = json.loads(self.output or "[]")
        return Answer(list(rows[0]) if rows else [], [tuple(row.values()) for row in rows])


def with_sieve(settings: dict[str, str]) -> list[str]:
    """The commands that load Sieve and choose its settings, and print nothing."""
    pairs = [[text.replace("'", "''") for text in pair] for pair in settings.items()]
    choices = [f"SELECT 1 WHERE sieve_config('{n}', '{value}') IS NULL" for n, value in pairs]
    return [f'.load "{LIBRARY}"', *choices]


def through_view(sql: str, name: str = "answer") -> str:
    view = f"CREATE VIRTUAL TABLE temp.{name} USING sieve_view({sql.rstrip().rstrip(';')})"
    return f"{view}; SELECT * FROM {name}"


def run_shell(database: Path, *commands: str) -> Outcome:
    start = time.perf_counter()
    shell = subprocess.run(
        [SHELL, "-batch", "-bail", "-init", "/dev/null", "-json", database, *commands],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return Outcome(time.perf_counter() - start, shell.stdout)


def time_and_memory(database: Path, *commands: str) -> tuple[float, float | None]:
    """A process's seconds and peak megabytes. getrusage() would count this process's peak too."""
    outcome = run_shell(database, *commands, ".shell cat /proc/$PPID/status")
    peak = re.search(r"^VmHWM:\s*(\d+) kB", outcome.output, re.M)
    return outcome.seconds, int(peak[1]) * 1024 / 1e6 if peak else None
