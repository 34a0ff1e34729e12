"""Compares Sieve with SQLite on ordinary tables, over random schemas, data and queries.

Each seed makes a database and some query templates, and each template runs with many constants.
Seeds count up from --seed until a limit is reached. A failure is shrunk to a short script in the
form that tools/regress runs. The exit status is 1 if there was one.
"""

import argparse
import math
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count, islice
from pathlib import Path

from .events import Recipe
from .shrink import shrink
from .trial import SHARES, Tally
from .worker import Worker, case_at
from .world import SCALES

ROOT = Path(__file__).resolve().parents[2]
PROGRESS_SECONDS = 30


class Campaign:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.tally = Tally()
        self.failures = 0
        self._seeds: Iterator[int] = islice(count(options.seed), options.seeds)
        self._started = self._reported = time.time()
        self._deadline = self._started + options.seconds
        self._lock = threading.Lock()

    def _next_seed(self) -> int | None:
        with self._lock:
            is_over = (
                time.time() > self._deadline
                or self.tally.counts["queries"] >= self.options.queries
                or self.failures >= self.options.failures
            )
            return None if is_over else next(self._seeds, None)

    def _record_failure(
        self, worker: Worker, recipe: Recipe, position: int, difference: str
    ) -> None:
        case = case_at(recipe, position)
        note = f"Found by {recipe}"
        if worker.replay(case):
            case = shrink(case, lambda c: bool(worker.replay(c)), self.options.shrink_seconds)
            difference = worker.replay(case) or difference
        else:
            note += ", but it does not fail without the queries before it"
        self.options.output.mkdir(parents=True, exist_ok=True)
        path = self.options.output / f"seed{recipe.seed}_{position}.sql"
        path.write_text(f"-- {note}.\n-- {' '.join(difference.split())}\n{case.script()}")
        print(
            f"FAILED {path}\n  {case.query.sql if case.query else ''}\n  {difference}", flush=True
        )

    def _job(self) -> None:
        with closing(Worker(self.options.library)) as worker:
            while (seed := self._next_seed()) is not None:
                recipe = Recipe(
                    seed, self.options.repeats, self.options.scale, self.options.only_steps
                )
                outcome = worker.explore(recipe, self._deadline)
                outcome.tally.slow = [f"seed {seed}, {text}" for text in outcome.tally.slow]
                with self._lock:
                    self.tally.add(outcome.tally)
                    self.failures += len(outcome.failures)
                    if time.time() > self._reported + PROGRESS_SECONDS:
                        self._reported = time.time()
                        print(self._summary(), flush=True)
                for position, difference in outcome.failures.items():
                    self._record_failure(worker, recipe, position, difference)

    def run(self) -> None:
        with ThreadPoolExecutor(self.options.jobs) as pool:
            try:
                for job in [pool.submit(self._job) for _ in range(self.options.jobs)]:
                    job.result()
            finally:
                self._deadline = 0

    def share(self, name: str) -> float:
        """Of all queries, in percent."""
        return 100 * self.tally.counts[name] / max(self.tally.counts["queries"], 1)

    def _summary(self) -> str:
        return (
            f"{time.time() - self._started:.0f} s: {self.tally.counts['queries']} queries, "
            f"{self.share('on the device'):.1f}% on the device, "
            f"{len(self.tally.shapes)} kernel shapes, {self.failures} failures"
        )

    def report(self) -> str:
        lines = [f"SQLite {sqlite3.sqlite_version} on {', '.join(sorted(self.tally.devices))}"]
        lines += [f"{self.share(name):6.1f}% {name}" for name in SHARES]
        counts = self.tally.counts
        lines += [
            f"{counts['runs']} runs in all, {counts['unjudged']} of them too large to judge",
            f"{counts['empty']} more queries were dropped for having no rows",
            f"{counts['too much work']} templates were too much work for SQLite",
        ]
        if self.tally.slow:
            lines.append(f"{len(self.tally.slow)} were stopped as far slower with Sieve, such as:")
            lines += [f"  {text}" for text in sorted(self.tally.slow, key=len)[:5]]
        if self.tally.declines:
            lines.append("The commonest reasons for leaving a query to SQLite:")
            lines += [f"{n:7} {reason}" for reason, n in self.tally.declines.most_common(15)]
        return "\n".join([*lines, self._summary()])


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="the first seed (default: 1)")
    add("--seeds", type=int, help="stop after this many seeds")
    add("--queries", type=int, default=math.inf, help="stop after about this many queries")
    add("--seconds", type=float, help="stop after this long (default: 60, with no other limit)")
    add("--failures", type=int, default=10, help="stop after about this many (default: 10)")
    add("--repeats", type=int, default=300, help="most queries for a template (default: 300)")
    add("--scale", choices=SCALES, default="mixed", help="of the tables (default: mixed)")
    add("--only-steps", action="store_true", help="only statements of several steps")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--shrink-seconds", type=float, default=60, help="for each failure (default: 60)")
    add("--least-on-device", type=float, default=0, metavar="PERCENT", help="fail below this share")
    add("--output", type=Path, default=ROOT / "build/differences", help="the folder for scripts")
    add("--library", type=Path, default=os.environ.get("SIEVE_LIBRARY", ROOT / "build/sieve.so"))
    options = parser.parse_args()
    options.library = Path(options.library).resolve()
    if not options.library.is_file():
        parser.error(f"there is no {options.library}; run tools/build")
    if not hasattr(sqlite3.Connection, "enable_load_extension"):
        parser.error(f"{sys.executable} cannot load extensions; use the system's python3")
    if min(options.jobs, options.repeats, options.failures) < 1:
        parser.error("--jobs, --repeats and --failures must be at least 1")
    if options.seconds is None:
        options.seconds = 60 if options.seeds is None and options.queries == math.inf else math.inf
    return options


def main() -> int:
    options = _parse_arguments()
    # Few of these programs will ever be used again, so they stay out of the user's cache.
    os.environ.setdefault("SIEVE_CACHE_FOLDER", "")
    campaign = Campaign(options)
    campaign.run()
    print(campaign.report())
    if campaign.share("on the device") < options.least_on_device:
        print(f"FAILED: fewer than {options.least_on_device}% ran on the device")
        return 1
    return 1 if campaign.failures else 0
