"""The 13 queries of the Star Schema Benchmark."""

from ..bench import Bench
from ..datasets import Ssb
from ..workload import run_workload


def run(bench: Bench) -> None:
    run_workload(bench, "SSB", Ssb(bench.scale), ["lineorder"])
