"""Fifteen questions about 2 million flights in an indexed table, asked as in the suite first."""

import tempfile
from contextlib import closing
from pathlib import Path

from ..bench import Bench, progress
from ..engines import Duckdb, Sieve
from ..paths import SHARED_DATA
from .first import compare_processes

COPIES = 6
QUESTIONS = {
    "count": "SELECT count(*) FROM flights",
    "by_carrier": "SELECT carrier, count(*), avg(arr_delay) FROM flights GROUP BY carrier",
    "by_month": "SELECT month, avg(dep_delay), max(dep_delay) FROM flights GROUP BY month",
    "busiest": "SELECT dest, count(*) n FROM flights GROUP BY dest ORDER BY n DESC, dest LIMIT 10",
    "cancelled": "SELECT origin, count(*) FROM flights WHERE dep_time IS NULL GROUP BY origin",
    "aircraft": "SELECT count(DISTINCT tailnum) FROM flights",
    "fleets": "SELECT carrier, count(DISTINCT tailnum) FROM flights GROUP BY carrier",
    "late_share": "SELECT hour, avg(CASE WHEN dep_delay > 15 THEN 1.0 ELSE 0.0 END) FROM flights"
    " GROUP BY hour",
    "routes": "SELECT origin, dest, sum(distance) FROM flights GROUP BY origin, dest"
    " HAVING count(*) > 20000",
    "longest": "SELECT air_time FROM flights WHERE air_time > 0 ORDER BY air_time DESC LIMIT 5",
    "one_day": "SELECT count(*), avg(arr_delay) FROM flights WHERE month = 7 AND day = 4",
    "like": "SELECT count(*) FROM flights WHERE tailnum LIKE 'N5%AA'",
    "speed": "SELECT carrier, max(distance * 60.0 / air_time) FROM flights GROUP BY carrier",
    "above_mean": "SELECT count(*) FROM flights"
    " WHERE arr_delay > (SELECT avg(arr_delay) FROM flights)",
    "worst_days": "SELECT month, day, sum(dep_delay) late FROM flights WHERE dep_delay > 0"
    " GROUP BY month, day ORDER BY late DESC LIMIT 5",
}


def make_files(source: Path, folder: Path) -> dict[str, Path]:
    ours, theirs = folder / "flights.db", folder / "flights.duckdb"
    with closing(Sieve({}, ours)) as sieve:
        sieve.db.execute("SELECT sieve_import('once', ?)", [str(source)]).fetchall()
        copies = " UNION ALL ".join(["SELECT * FROM once"] * COPIES)
        sieve.db.executescript(f"""CREATE TABLE flights AS {copies}; DROP TABLE once;
            CREATE VIRTUAL TABLE flights_columns USING sieve_index(flights)""")
    with closing(Duckdb(theirs)) as duckdb:
        rows = f"SELECT f.* FROM range({COPIES}), read_parquet(?) f"
        duckdb.db.execute(f"CREATE TABLE flights AS {rows}", [str(source)])
    return {"sieve": ours, "sqlite": ours, "duckdb": theirs}


def run(bench: Bench) -> None:
    source = SHARED_DATA / "nycflights13/flights.parquet"
    if not source.exists():
        progress(f"{source} is absent, so the flights are left out")
        return
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        files = make_files(source, Path(folder))
        chosen = {name: files[name] for name in ["sieve", *bench.peers]}
        compare_processes(bench, "Flights", bench.choose(QUESTIONS), chosen)
