"""Runs a dataset's queries on Sieve and on its peers."""

import re
from collections.abc import Sequence
from contextlib import closing

from .bench import Bench
from .datasets import Dataset
from .engines import Engine, Sieve, Timing
from .report import Figures

QUOTED = re.compile(r"'[^']*'|/\*.*?\*/|--[^\n]*", re.S)


def sqlite_reads(sieve: Sieve, sql: str, steps: list[Figures], tables: Sequence[str]) -> bool:
    """Whether the rewritten statement, or a step that SQLite ran for the engine, names a table."""
    (rewritten,) = sieve.db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    texts = [QUOTED.sub("", rewritten), *(s["detail"] for s in steps if s["place"] == "sqlite")]
    return any(re.search(rf"\b{table}\b", text) for table in tables for text in texts)


def time_on_device(
    bench: Bench, sieve: Sieve, name: str, sql: str, large: Sequence[str]
) -> tuple[Timing, Figures]:
    fallbacks = sieve.counter("fallbacks")
    timing = bench.time(sieve, name, sql)
    if not timing.answers:
        return timing, {}
    steps = sieve.profile()
    bench.report.profiles[name] = steps
    fell_back = sieve.counter("fallbacks") > fallbacks
    return timing, {"on device": not fell_back and not sqlite_reads(sieve, sql, steps, large)}


def settle_ties(engine: Engine, dataset: Dataset, timings: dict[str, Timing]) -> None:
    """After all the timed runs, so that it loads nothing for them."""
    for name, timing in timings.items():
        sql = dataset.queries[name]
        if (
            timing.answers
            and (fixed := dataset.without_ties(sql, len(timing.answers[0].names))) != sql
        ):
            timing.answers = (engine.run(engine.dialect(fixed)),)


def run_workload(bench: Bench, title: str, dataset: Dataset, large: Sequence[str]) -> None:
    """A query is "on device" if SQLite itself reads none of the `large` tables."""
    queries = bench.queries(dataset)
    timings: dict[str, dict[str, Timing]] = {Sieve.name: {}}
    extras = {}
    with closing(bench.sieve(dataset)) as sieve:
        loads: list[Figures] = [
            {"engine": sieve.name, "seconds": sieve.load_seconds or "loaded earlier"}
        ]
        for name, sql in queries.items():
            timings[sieve.name][name], extras[name] = time_on_device(bench, sieve, name, sql, large)
        loads[0]["device MB"] = sieve.counter("device_bytes") / 1e6
        settle_ties(sieve, dataset, timings[sieve.name])
    for peer in bench.peers:
        with closing(bench.peer(peer, dataset)) as engine:
            loads.append({"engine": peer, "seconds": engine.load_seconds or "loaded earlier"})
            timings[peer] = {name: bench.time(engine, name, sql) for name, sql in queries.items()}
            settle_ties(engine, dataset, timings[peer])
    on_device = sum(extra.get("on device", 0) for extra in extras.values())
    summary = {"on device": f"{on_device} of {len(queries)}"}
    rows = [row | extras.get(row["query"], summary) for row in bench.compare(queries, timings)]
    bench.report.table(f"{title}, scale {dataset.scale:g}: generating and loading", loads)
    bench.report.table(f"{title}, scale {dataset.scale:g}", rows)
