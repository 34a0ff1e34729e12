"""Measures Sieve beside SQLite and DuckDB, and checks the answers."""

import argparse
import dataclasses
import importlib
import json
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

from . import suites
from .bench import Bench
from .chart import chart
from .paths import ROOT, SHARED_DATA
from .report import markdown

PEERS = ["sqlite", "duckdb"]
CLICKBENCH = SHARED_DATA / "clickbench/queries.sql"


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return float(text)


def peers(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if not set(names) <= set(PEERS):
        raise argparse.ArgumentTypeError(f"give none, or some of {','.join(PEERS)}")
    return names


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse_options(known: dict[str, ModuleType]) -> argparse.Namespace:
    listing = "".join(f"\n  {n:10} {str(s.__doc__).splitlines()[0]}" for n, s in known.items())
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog=f"suites:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", default=["ssb"], metavar="SUITE", help="default: ssb")
    add("--scale", type=positive, default=1.0, help="default: 1, which is 6 million rows")
    add("--peers", type=peers, default=PEERS, help="sqlite,duckdb (default), one of them, or none")
    add("--queries", type=lambda text: text.split(","), help="starts of names: q1,q2.1")
    add("--query-file", type=Path, default=CLICKBENCH, metavar="FILE", help="for clickbench")
    add("--runs", type=int, default=5, help="warm runs of a query (5); more if it is fast")
    add("--settle", type=float, default=0, help="seconds that warm runs may wait for kernels")
    add("--cap", type=positive, default=60.0, help="seconds after which a query is stopped (60)")
    add("--read-columns", action="store_true", help="load only the columns that the queries read")
    add("--reuse", action="store_true", help="open the column tables of an earlier run")
    add("--device-open", action="store_true", help="in new processes, before the clock starts")
    add("--set", type=setting, action="append", default=[], metavar="NAME=VALUE", help="for Sieve")
    add("--folder", type=Path, default=ROOT / "build/bench", help="for the data (build/bench)")
    add("--query-folder", type=Path, default=SHARED_DATA / "tpcds", help="with queries.json")
    add("--json", type=Path, metavar="FILE", help="write every figure there")
    add("--chart", type=Path, metavar="FILE", help="draw the query times there, as SVG")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.suites if name not in known]:
        parser.error(f"there is no suite {unknown[0]}; the suites are {', '.join(known)}")
    return options


def main() -> int:
    known = {
        module.name: importlib.import_module(f"{suites.__name__}.{module.name}")
        for module in pkgutil.iter_modules(suites.__path__)
    }
    options = parse_options(known)
    bench = Bench(options)
    bench.describe_machine()
    print(markdown([bench.report.machine]), flush=True)
    for name in options.suites:
        known[name].run(bench)
        figures = {"arguments": sys.argv[1:], **dataclasses.asdict(bench.report)}
        if options.json:
            options.json.write_text(json.dumps(figures, indent=1) + "\n")
        if options.chart:
            options.chart.write_text(chart([figures]))
    if bench.report.faults:
        print(f"\n{len(bench.report.faults)} faults:", *bench.report.faults, sep="\n  ")
    return 1 if bench.report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
