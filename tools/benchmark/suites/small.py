"""The fixed cost of a query: small ones, repeated on 12,000 resident rows."""

from contextlib import closing

from ..bench import Bench
from ..datasets import Ssb

SCALE = 0.002
QUERIES = {
    "filter": "SELECT count(*), sum(lo_revenue) FROM lineorder WHERE lo_quantity < 25",
    "group": "SELECT lo_discount, sum(lo_revenue) FROM lineorder GROUP BY lo_discount",
    "join": "SELECT d_year, sum(lo_revenue) FROM lineorder JOIN date ON lo_orderdate = d_datekey"
    " GROUP BY d_year",
}


def run(bench: Bench) -> None:
    dataset = Ssb(SCALE)
    timings = {}
    for engine in [bench.sieve(dataset), *(bench.peer(name, dataset) for name in bench.peers)]:
        with closing(engine):
            timings[engine.name] = {n: bench.time(engine, n, sql) for n, sql in QUERIES.items()}
    bench.report.table("Repeated small queries", bench.compare(QUERIES, timings))
