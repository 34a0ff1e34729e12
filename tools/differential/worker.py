"""A child process that runs trials, so that a crash or a hang is one more kind of failure."""

import ctypes
import faulthandler
import multiprocessing
import signal
import sqlite3
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from .events import Event, Recipe, events_of
from .shrink import Case
from .syntax import Query
from .trial import Files, Tally, Trial

# A busy machine stretches the time on the clock, so an endless loop is told by processor time.
LIMITS = {signal.ITIMER_PROF: 90, signal.ITIMER_REAL: 600}
CRASH = "the process crashed or hung; the stack is on stderr"

_position = ctypes.c_long()
"""The number of the event that is running. In a child it is memory shared with the parent."""


@dataclass
class Outcome:
    tally: Tally
    failures: dict[int, str] = field(default_factory=dict)
    """By the number of the event."""


def _start(position: ctypes.c_long) -> None:
    global _position
    _position = position
    faulthandler.enable()
    for number in signal.SIGPROF, signal.SIGALRM:
        faulthandler.register(number, chain=True)


def _guarded(trial: Trial, event: Event) -> str | None:
    for timer, seconds in LIMITS.items():
        signal.setitimer(timer, seconds)
    try:
        return trial.run(event)
    finally:
        for timer in LIMITS:
            signal.setitimer(timer, 0)


def _explore(files: Files, recipe: Recipe, deadline: float) -> Outcome:
    with closing(Trial(files)) as trial:
        outcome = Outcome(trial.tally)
        failed = None
        for _position.value, event in enumerate(events_of(recipe)):
            if isinstance(event, Query) and event.template is failed:
                continue
            if time.time() > deadline:
                break
            if difference := _guarded(trial, event):
                outcome.failures[_position.value] = difference
                if not isinstance(event, Query):
                    break
                failed = event.template
        return outcome


def _replay(files: Files, case: Case) -> str | None:
    with closing(Trial(files)) as trial:
        try:
            failed_step = next(filter(None, (_guarded(trial, step) for step in case.steps)), None)
            if case.query is None:
                return failed_step
            return None if failed_step else _guarded(trial, case.query)
        except sqlite3.Error:
            return None  # Shrinking took away something that the rest needs.


def case_at(recipe: Recipe, position: int) -> Case:
    events = list(islice(events_of(recipe), position + 1))
    steps = tuple(event for event in events if not isinstance(event, Query))
    return Case(steps, events[-1] if isinstance(events[-1], Query) else None)


class Worker:
    def __init__(self, library: Path) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="sieve-difftest-")
        self._files = Files.prepare(library, Path(self._folder.name))
        self._context = multiprocessing.get_context("spawn")
        self._position = self._context.RawValue(ctypes.c_long)
        self._child = self._new_child()

    def _new_child(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _start, (self._position,))

    def close(self) -> None:
        self._child.shutdown()
        self._folder.cleanup()

    def explore(self, recipe: Recipe, deadline: float) -> Outcome:
        """Runs a seed's events, until the time.time() `deadline` at most."""
        self._position.value = 0
        try:
            return self._child.submit(_explore, self._files, recipe, deadline).result()
        except BrokenProcessPool:
            self._child = self._new_child()
            return Outcome(Tally(), {self._position.value: CRASH})

    def replay(self, case: Case) -> str | None:
        """What goes wrong in the case, if anything."""
        try:
            return self._child.submit(_replay, self._files, case).result()
        except BrokenProcessPool:
            self._child = self._new_child()
            return CRASH
