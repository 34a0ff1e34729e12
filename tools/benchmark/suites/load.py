"""INSERT ... SELECT of lineorder into a column table and into an ordinary one."""

import statistics
import tempfile
from pathlib import Path

from ..bench import Bench, progress
from ..datasets import Dataset, Ssb
from ..engines import definition
from ..report import Figures, ratio
from ..shell import run_shell, time_and_memory, with_sieve

REPEATS = 3
CREATE = {
    "column": "CREATE VIRTUAL TABLE copy USING sieve({})",
    "ordinary": "CREATE TABLE copy({})",
}


def copy_lineorder(bench: Bench, dataset: Dataset, kind: str) -> tuple[Figures, str]:
    """The figures of one copy in a process of its own, and totals that stand for its rows."""
    columns = dataset.tables()["lineorder"]
    names = ", ".join(columns)
    source = str(bench.sqlite_file(dataset)).replace("'", "''")
    opening = with_sieve(bench.settings)
    progress(f"copying lineorder of {dataset.label} into the {kind} table")
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        path = Path(folder) / "copy.db"
        seconds, megabytes = time_and_memory(
            path,
            *opening,
            f"ATTACH '{source}' AS source",
            CREATE[kind].format(definition(columns)),
            f"INSERT INTO copy({names}) SELECT {names} FROM source.lineorder",
        )
        totals = ", ".join(
            f"sum(unicode({name}) * length({name}))" if declared == "TEXT" else f"sum({name})"
            for name, declared in columns.items()
        )
        summary = run_shell(path, *opening, f"SELECT count(*), {totals} FROM copy")
        rows = summary.answer().rows[0][0]
        figures = {"table": kind, "rows": rows, "seconds": seconds, "peak MB": megabytes}
        return figures | {"bytes a row": path.stat().st_size / rows}, summary.output


def run(bench: Bench) -> None:
    dataset = Ssb(bench.scale)
    bench.sqlite(dataset).close()
    copies = [copy_lineorder(bench, dataset, kind) for _ in range(REPEATS) for kind in CREATE]
    if len({totals for _, totals in copies}) != 1:
        bench.report.fault("the copies of lineorder differ")
    rows = []
    for kind in CREATE:
        own = [figures for figures, _ in copies if figures["table"] == kind]
        rows.append(own[0] | {"seconds": statistics.median(f["seconds"] for f in own)})
    ratios = {name: ratio(rows[0][name], rows[1][name]) for name in list(rows[0])[2:]}
    rows.append({"table": "column / ordinary", **ratios})
    bench.report.table(f"INSERT ... SELECT of lineorder, scale {bench.scale:g}", rows)
