"""INSERT ... SELECT between two column tables of one file, beside DuckDB in its file."""

import functools
import tempfile
from contextlib import closing

from ..answers import Answer
from ..bench import Bench
from ..datasets import Ssb
from ..engines import Duckdb, Engine, Sieve, definition, seconds_of
from ..report import ratio
from .csv import totals_query

INSERTS = {
    "all": "INSERT INTO filled SELECT * FROM lineorder",
    "filtered": "INSERT INTO filled SELECT * FROM lineorder WHERE lo_discount < 2",
    "grouped": "INSERT INTO filled(lo_orderkey, lo_revenue) "
    "SELECT lo_orderkey, sum(lo_revenue) FROM lineorder GROUP BY 1",
}


def fill(engine: Engine, create: str, insert: str, totals: str) -> tuple[float, Answer]:
    engine.run(create)
    seconds = seconds_of(functools.partial(engine.run, insert))
    answer = engine.run(totals)
    engine.run("DROP TABLE filled")
    return seconds, answer


def run(bench: Bench) -> None:
    dataset = Ssb(bench.scale)
    columns = dataset.tables()["lineorder"]
    totals = totals_query(columns, "filled")
    rows = []
    with (
        tempfile.TemporaryDirectory(dir=bench.folder) as folder,
        closing(Sieve(bench.settings | {"offload": "auto"}, f"{folder}/sieve.db")) as sieve,
        closing(Duckdb(f"{folder}/duckdb.db")) as duckdb,
    ):
        for engine in sieve, duckdb:
            bench.load(engine, dataset, read_only=False)
        listed = definition(columns)
        for name, sql in bench.choose(INSERTS).items():
            own = fill(sieve, f"CREATE VIRTUAL TABLE filled USING sieve({listed})", sql, totals)
            peer = fill(duckdb, f"CREATE TABLE filled({listed})", sql, totals)
            verdict = bench.check(name, totals, {sieve.name: (own[1],), duckdb.name: (peer[1],)})
            times = {"sieve s": own[0], "duckdb s": peer[0]}
            gain = {"duckdb / sieve": ratio(peer[0], own[0]), "answer": verdict}
            rows.append({"insert": name, "rows": own[1].rows[0][0], **times, **gain})
    bench.report.table(f"INSERT ... SELECT as columns, scale {bench.scale:g}", rows)
