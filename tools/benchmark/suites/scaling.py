"""Time and memory of SSB at the scale, against a tenth of it."""

from contextlib import closing

from ..bench import Bench
from ..datasets import Ssb
from ..report import Figures, ratio
from ..shell import run_shell, through_view, time_and_memory, with_sieve

PEAK = "SELECT value FROM sieve_stats WHERE name = 'device_bytes_peak'"


def measure(bench: Bench, dataset: Ssb) -> Figures:
    queries = bench.queries(dataset)
    with closing(bench.sieve(dataset)) as sieve:
        timings = {sieve.name: {n: bench.time(sieve, n, sql) for n, sql in queries.items()}}
    for peer in bench.peers:
        with closing(bench.peer(peer, dataset)) as engine:
            timings[peer] = {n: bench.time(engine, n, sql) for n, sql in queries.items()}
    means = bench.compare(queries, timings)[-1]

    # Memory is that of a process that does nothing but run each query once.
    path = bench.sieve_file(dataset)
    views = [through_view(sql, f"q{i}") for i, sql in enumerate(queries.values())]
    commands = [*with_sieve(bench.settings), ".output /dev/null", *views, ".output stdout"]
    device_bytes = run_shell(path, *commands, PEAK).answer().rows[0][0]
    seconds, megabytes = time_and_memory(path, *commands)
    return {
        "scale": f"{dataset.scale:g}",
        "load seconds": sieve.load_seconds,
        "file MB": path.stat().st_size / 1e6,
        **{f"{engine} ms": means[f"{engine} ms"] for engine in timings},
        "new process seconds": seconds,
        "process peak MB": megabytes,
        "device peak MB": device_bytes / 1e6,
    }


def run(bench: Bench) -> None:
    small, large = (measure(bench, Ssb(scale)) for scale in (bench.scale / 10, bench.scale))
    growth = {name: ratio(large[name], small[name]) for name in list(large)[1:]}
    bench.report.table("SSB with ten times the rows", [small, large, {"scale": "ratio", **growth}])
