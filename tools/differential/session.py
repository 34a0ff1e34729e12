"""A connection with Sieve loaded, and what one run of a query on it shows."""

import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

from .contract import Promises
from .database import Answer, answer, limited, open_database
from .syntax import Query

DECLINE = re.compile(r"offload=always.*?: (.*)", re.S)
QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
SUM_CALL = re.compile(r"\b(sum|total|avg)\(")
FORCED = "with offload=always"
SHAPE = re.compile(r"shape ([0-9a-f]+)")
COUNTERS = """SELECT name, value FROM sieve_stats
  WHERE name IN ('device_blocks', 'fallbacks', 'plain_scans')"""


@dataclass(frozen=True)
class Terms:
    """What a run takes from the reference."""

    names: list[str]
    """Of the columns, since sieve_query has its own."""
    seconds: float
    """Of SQLite's work, after which the run ends in TooMuchWorkError."""


@dataclass(frozen=True)
class Run:
    way: str
    """How it ran, in words for a message."""
    answer: Answer
    text: str | None = None
    """What sieve_rewrite made of the query, unless it refused."""
    counters: frozenset[str] = frozenset()
    """Those of sieve_stats that rose."""

    @property
    def used_device(self) -> bool:
        return "device_blocks" in self.counters

    @property
    def decline(self) -> str | None:
        """Why Sieve would not force the query onto the device."""
        found = DECLINE.search(self.answer.error or "")
        return found[1] if found else None

    @property
    def promises(self) -> Promises:
        """A GROUP BY or a sum that the rewritten text still shows is SQLite's own."""
        words = QUOTED.sub("", self.text or "")
        return Promises(key_order="GROUP BY" not in words, exact_sums=not SUM_CALL.search(words))


class Session:
    def __init__(self, library: Path, database: Path) -> None:
        self.connection = open_database(library, database)
        self.connection.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -200000"
        )
        self.runs = 0
        self.shapes: set[str] = set()
        """Of the pipelines that ran."""
        self._offload = "auto"
        self._held = ("", "")

    def close(self) -> None:
        self.connection.close()

    def configure(self, name: str, value: str) -> None:
        self.connection.execute("SELECT sieve_config(?, ?)", [name, value]).fetchall()

    def _set_offload(self, mode: str) -> None:
        if mode != self._offload:
            self.configure("offload", mode)
            self._offload = mode

    def _counters(self) -> dict[str, int]:
        return dict(self.connection.execute(COUNTERS).fetchall())

    def _rewrite(self, query: Query) -> Answer:
        return answer(self.connection, "SELECT sieve_rewrite(?)", [query.sql])

    def _through_function(self, query: Query, terms: Terms) -> Answer:
        parameters = dict.fromkeys(re.findall(r":(p\d+)", query.sql))
        columns = ", ".join(f"c{i}" for i in range(len(terms.names))) or "c0"
        sql = f"SELECT {columns} FROM sieve_query(?{', ?' * len(parameters)})"
        result = answer(self.connection, sql, [query.sql, *(query.bindings[p] for p in parameters)])
        return Answer(result.rows, result.error, terms.names)

    def _run(self, way: str, query: Query, text: str, terms: Terms) -> Run:
        self.runs += 1
        before = self._counters() if text != query.sql else None
        # This thread's time leaves out the compiler and the kernels.
        deadline = time.thread_time() + terms.seconds
        with limited(self.connection, way, lambda: time.thread_time() > deadline):
            if query.template.route == "sieve_query" and self._offload != "never":
                result = self._through_function(query, terms)
            else:
                result = answer(self.connection, text, query.bindings)
        if before is None:
            return Run(way, result, text)
        rose = frozenset(name for name, value in self._counters().items() if value > before[name])
        if "device_blocks" in rose and way == FORCED:
            for (detail,) in self.connection.execute("SELECT detail FROM sieve_profile"):
                self.shapes.update(SHAPE.findall(detail or ""))
        return Run(way, result, text, rose)

    def by_default(self, query: Query, terms: Terms, way: str = "by default") -> Run:
        self._set_offload("auto")
        rewritten = self._rewrite(query)
        if rewritten.error:
            return Run(way, rewritten)
        return self._run(way, query, str(rewritten.rows[0][0]), terms)

    def forced(self, query: Query, terms: Terms) -> Run:
        self._set_offload("always")
        # A statement whose constants are all parameters is held, and runs again after writes.
        if self._held[0] != query.sql:
            rewritten = self._rewrite(query)
            if rewritten.error:
                return Run(FORCED, rewritten)
            self._held = (query.sql, str(rewritten.rows[0][0]))
        return self._run(FORCED, query, self._held[1], terms)

    def rewritten_anew(self, query: Query, terms: Terms) -> Run | None:
        """The forced run again, if the last has changed what Sieve makes of the statement."""
        rewritten = self._rewrite(query)
        if rewritten.error or (text := str(rewritten.rows[0][0])) == self._held[1]:
            return None
        return self._run(f"{FORCED}, rewritten anew", query, text, terms)

    def compiling(self, when: str, query: Query, terms: Terms) -> Run:
        self.configure("compile", when)
        try:
            return replace(self.forced(query, terms), way=f"with offload=always and compile={when}")
        finally:
            self.configure("compile", "auto")

    def fallen_back(self, query: Query, text: str, terms: Terms) -> Run:
        """Runs a rewritten text so that SQLite answers each of its blocks."""
        self._set_offload("never")
        return self._run("rewritten and then run with offload=never", query, text, terms)
