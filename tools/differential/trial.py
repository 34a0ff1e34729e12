"""Runs events on two databases: one with Sieve, and the reference with ordinary tables."""

import re
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from .contract import Judge
from .database import Answer, TooMuchWorkError, apply
from .reference import Reference
from .repetition import Pages, change, has_inner_order, is_own_order
from .session import Run, Session, Terms
from .syntax import Query, Template
from .world import Execute, Step

SHARES = (
    "with rows",
    "with errors",
    "with real sums",
    "in pages",
    "on the device",
    "partly on the device",
    "forced in an order of the device's own",
    "in pages that SQLite alone plans differently",
    "that SQLite answers in two ways",
    "rewritten by default",
    "on the device by default",
    "on both SQLite and the device by default",
)
"""The counts that are parts of all queries."""
EMPTY_SHARE = 0.2
"""Queries without rows are dropped while they make up more than this."""
THOROUGH_EVERY = 16
"""Of the queries that default settings leave to SQLite, one in this many is repeated."""
MANY_ROWS = 256
"""After so many, a statement may be run in other steps; see ext/rewrite/block_table.c."""
PATIENCE_SECONDS, PATIENCE_FACTOR = 3, 30
"""A run may take this long, and this many times what the reference took."""

Findings = Iterator[str | None]


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    declines: Counter[str] = field(default_factory=Counter)
    shapes: set[str] = field(default_factory=set)
    devices: set[str] = field(default_factory=set)
    slow: list[str] = field(default_factory=list)
    """Queries that were stopped, though the reference had answered them."""

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.declines += other.declines
        self.shapes |= other.shapes
        self.devices |= other.devices
        self.slow += other.slow


@dataclass(frozen=True)
class Files:
    library: Path
    twin: Path
    """A copy of the library. It has its own settings and caches, as another process would, so it
    can go without a device while the first keeps its programs."""
    database: Path

    @staticmethod
    def prepare(library: Path, folder: Path) -> "Files":
        return Files(library, Path(shutil.copy(library, folder / "sieve.so")), folder / "trial.db")


def _has_rows(expected: Answer) -> bool:
    """One row of NULLs and zeros is what aggregates make of no rows."""
    return len(expected.rows) > 1 or any(v not in (None, 0) for row in expected.rows for v in row)


class Trial:
    def __init__(self, files: Files) -> None:
        self.tally = Tally()
        self._files = files
        self._reference = Reference()
        self._judge = Judge(self._reference)
        files.database.unlink(missing_ok=True)
        self._sieve = Session(files.library, files.database)
        self._template: Template | None = None
        """Of the last query that ran."""
        self._given_up: Template | None = None
        self._by_rowid = True
        """No table has a b-tree, or an updated row that lies out of its place."""

    def close(self) -> None:
        in_use = self._sieve.connection.execute("SELECT name FROM sieve_devices WHERE chosen")
        self.tally.devices |= {name for (name,) in in_use}
        self.tally.shapes |= self._sieve.shapes
        self.tally.counts["runs"] += self._sieve.runs
        self._sieve.close()
        self._reference.connection.close()

    def _expect(self, query: Query) -> tuple[Answer, Terms] | None:
        """None if it is too much work."""
        start = time.thread_time()
        try:
            expected = self._reference.answer(query)
        except TooMuchWorkError:
            return None
        seconds = PATIENCE_SECONDS + PATIENCE_FACTOR * (time.thread_time() - start)
        return expected, Terms(expected.names, seconds)

    def _is_right_by_another_plan(self, query: Query, run: Run) -> bool:
        with self._reference.by_plainer_plans():
            expected = self._reference.answer(query)
            return not self._judge.difference(query, expected, run.answer, run.promises)

    def _wrong(self, query: Query, expected: Answer, run: Run) -> str | None:
        try:
            difference = self._judge.difference(query, expected, run.answer, run.promises)
            if difference and self._is_right_by_another_plan(query, run):
                self.tally.counts["that SQLite answers in two ways"] += 1
                return None
        except TooMuchWorkError:
            self.tally.counts["unjudged"] += 1
            return None
        return difference and f"{run.way}, {difference}"

    def _count_forced(self, run: Run) -> None:
        if run.decline:
            self.tally.declines[re.sub(r"\b([a-z]\w*[_.]\w+|[fgdv]?\d+)", "_", run.decline)] += 1
        elif run.used_device:
            is_partly = "plain_scans" in run.counters
            self.tally.counts["partly on the device" if is_partly else "on the device"] += 1

    def _against_forced(self, query: Query, expected: Answer, forced: Run, run: Run) -> str | None:
        difference = change(query, forced, run)
        if difference and is_own_order(query, forced, run, by_rowid=self._by_rowid):
            self.tally.counts["forced in an order of the device's own"] += 1
            return self._wrong(query, expected, run)
        return difference

    def _forced(
        self, query: Query, expected: Answer, terms: Terms
    ) -> Generator[str | None, None, Run]:
        forced = self._sieve.forced(query, terms)
        self._count_forced(forced)
        if not forced.decline:
            yield self._wrong(query, expected, forced)
            for when in "never", "midway":
                if not (other := self._sieve.compiling(when, query, terms)).decline:
                    yield self._against_forced(query, expected, forced, other)
            is_long = len(forced.answer.rows) >= MANY_ROWS
            if is_long and (anew := self._sieve.rewritten_anew(query, terms)):
                yield self._against_forced(query, expected, forced, anew)
        if forced.text not in (None, query.sql):
            fallen = self._sieve.fallen_back(query, str(forced.text), terms)
            # Without the reference's column names, sieve_query is asked for one column only.
            is_unnamed = expected.error and query.template.route == "sieve_query"
            if forced.decline or is_unnamed or has_inner_order(query, by_rowid=self._by_rowid):
                yield self._wrong(query, expected, fallen)
            else:
                yield self._against_forced(query, expected, forced, fallen)
        return forced

    def _repeats(self, query: Query, terms: Terms) -> Iterator[Run]:
        yield self._sieve.by_default(query, terms, "the next time")
        if self._sieve.connection.in_transaction:
            return
        self.tally.counts["runs"] += 2
        with closing(Session(self._files.library, self._files.database)) as fresh:
            yield fresh.by_default(query, terms, "on a new connection")
        with closing(Session(self._files.twin, self._files.database)) as bare:
            bare.configure("device", "none")
            yield bare.by_default(query, terms, "with no device")

    def _repeated(
        self, query: Query, expected: Answer, terms: Terms, first: Run, forced: Run | None
    ) -> Findings:
        runs = [first, *self._repeats(query, terms)]
        places = {run.used_device for run in runs[:3]}
        self.tally.counts["on the device by default"] += True in places
        self.tally.counts["on both SQLite and the device by default"] += len(places) == 2
        yield from (change(query, first, run) for run in runs[1:])
        # A block that auto never gives to the device may keep SQLite's order.
        is_wholly_on_device = any(
            run.used_device and "fallbacks" not in run.counters for run in runs
        )
        if forced and not forced.decline and forced.text == first.text and is_wholly_on_device:
            yield self._against_forced(query, expected, forced, first)

    def _is_sqlites_doing(self, queries: list[Query], runs: list[Run]) -> bool:
        """Whether Sieve left all the statements alone, and SQLite's plan changed with the LIMIT."""
        plans = {
            tuple(row[3] for row in self._sieve.connection.execute(explained, query.bindings))
            for query in queries
            for explained in [f"EXPLAIN QUERY PLAN {query.sql}"]
        }
        return len(plans) > 1 and all(r.text == q.sql for q, r in zip(queries, runs, strict=True))

    def _paged(self, query: Query, terms: Terms) -> Findings:
        pages = Pages(query)
        wholes = [(name, q, known) for name, q in pages.wholes() if (known := self._expect(q))]
        ways = [self._sieve.by_default, self._sieve.forced]
        for ask in ways if query.template.forcible else ways[:1]:
            runs = [ask(page, terms) for page in pages.each()]
            for name, whole, (expected, whole_terms) in wholes:
                run = ask(whole, whole_terms)
                if (gap := pages.gap(runs, name, run)) and self._is_sqlites_doing(
                    [*pages.each(), whole], [*runs, run]
                ):
                    self.tally.counts["in pages that SQLite alone plans differently"] += 1
                else:
                    yield gap
                if not run.decline and (wrong := self._wrong(whole, expected, run)):
                    yield f"with {name} and {wrong}"

    def _findings(self, query: Query, expected: Answer, terms: Terms) -> Findings:
        """The forced run pays for uploads and programs, and so moves default runs to the device."""
        default = self._sieve.by_default(query, terms)
        yield self._wrong(query, expected, default)
        is_rewritten = default.text != query.sql
        self.tally.counts["rewritten by default"] += is_rewritten
        forced = None
        if query.template.forcible:
            forced = yield from self._forced(query, expected, terms)
        is_due = (
            query.template is not self._template
            or self.tally.counts["queries"] % THOROUGH_EVERY == 0
        )
        self._template = query.template
        if is_rewritten or is_due:
            yield from self._repeated(query, expected, terms, default, forced)
        if query.template.selects[0].pages:
            yield from self._paged(query, terms)

    def _admit(self, query: Query, expected: Answer) -> bool:
        counts, select = self.tally.counts, query.template.selects[0]
        has_rows = _has_rows(expected)
        if (
            not has_rows
            and counts["queries"] - counts["with rows"] > EMPTY_SHARE * counts["queries"]
        ):
            counts["empty"] += 1
            return False
        counts["queries"] += 1
        counts["with rows"] += has_rows
        counts["with errors"] += bool(expected.error)
        counts["with real sums"] += select.rounded
        counts["in pages"] += bool(select.pages)
        return True

    def _query(self, query: Query) -> str | None:
        if query.template is self._given_up:
            return None
        if not (known := self._expect(query)):
            self.tally.counts["too much work"] += 1
            self._given_up = query.template
        elif self._admit(query, known[0]):
            try:
                return next(filter(None, self._findings(query, *known)), None)
            except TooMuchWorkError as way:
                self.tally.slow.append(f"{way}: {query.sql}")
                self._given_up = query.template
        return None

    def _step(self, step: Step) -> str | None:
        if isinstance(step, Execute) and step.sql.startswith(("CREATE INDEX", "UPDATE")):
            self._by_rowid = False
        expected = apply(self._reference.connection, step, sieve=False)
        try:
            actual = apply(self._sieve.connection, step, sieve=True)
        except sqlite3.Error as error:
            return f"a statement failed: {error}"
        return f"{actual} rows changed, not {expected}" if 0 < expected != actual else None

    def run(self, event: Step | Query) -> str | None:
        """What went wrong, if anything. Raises sqlite3.Error if the reference refuses it."""
        return self._query(event) if isinstance(event, Query) else self._step(event)
