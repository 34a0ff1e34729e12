"""The 22 queries of TPC-H."""

from ..bench import Bench
from ..datasets import Tpch
from ..workload import run_workload


def run(bench: Bench) -> None:
    run_workload(bench, "TPC-H", Tpch(bench.scale, bench.folder), ["lineitem", "orders"])
