"""Spark on all cores, with and without Sieve, on scan-heavy jobs and compute-heavy ones."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow.parquet

from ..answers import Answer
from ..bench import Bench, progress
from ..engines import Timing, seconds_of
from ..report import Figures, milliseconds, ratio
from ..spark_session import start_spark

ROWS = 60_000_000  # at scale 1
TERMS = 64
FUNCTIONS = {
    "wave": f"""double wave(double x) {{
      double sum = 0;
      for (int k = 1; k <= {TERMS}; k++)
        sum += sin(k * x) / k;
      return sum;
    }}""",
    "orbit": f"""double orbit(double x) {{
      x /= 3;
      for (int k = 1; k <= {TERMS}; k++)
        x = 3.2 * x * (1 - x);
      return x;
    }}""",
}
IN_SPARK_SQL = {
    "wave(x)": " + ".join(f"sin({k} * x) / {k}" for k in range(1, TERMS + 1)),
    "orbit(x)": f"aggregate(sequence(1, {TERMS}), x / 3, (a, k) -> 3.2D * a * (1 - a))",
}
FACTS = (
    "id % 10 AS kind",
    "3 * rand(1) AS x",
    "pmod(hash(id), 100000) AS item",
    "pmod(hash(id, 1), 1000) AS store",
    "pmod(hash(id, 2), 10000) AS amount",
)
DIMENSIONS = {
    "items": (100_000, "id AS item_id", "concat('brand', id % 40) AS brand", "id % 5 AS size"),
    "stores": (1000, "id AS store_id", "concat('region', id % 5) AS region"),
}
SCAN = "SELECT kind, count(*) AS n, sum(x) AS total FROM facts WHERE x < 2 GROUP BY kind"
QUERIES = {  # `points` has a tenth of the rows of `facts`
    "scan": SCAN,
    "star": """SELECT brand, region, sum(amount) AS total FROM facts JOIN items ON item = item_id
               JOIN stores ON store = store_id WHERE size < 2 GROUP BY brand, region""",
    "frame": SCAN,
    "sines": "SELECT kind, sum(wave(x)) AS total FROM points GROUP BY kind",
    "loop": "SELECT kind, sum(orbit(x)) AS total FROM points GROUP BY kind",
}


def for_spark(sql: str) -> str:
    for call, expression in IN_SPARK_SQL.items():
        sql = sql.replace(call, expression)
    return sql


def time_job(bench: Bench, make_frame: Callable[[], Any]) -> Timing:
    answers = []

    def collect() -> None:
        frame = make_frame()
        answers.append(Answer(frame.columns, [tuple(row) for row in frame.collect()]))

    first, *warm = [seconds_of(collect) for _ in range(1 + max(1, bench.options.runs))]
    return Timing(first, statistics.median(warm), (answers[0], answers[-1]))


def run(bench: Bench) -> None:
    from sqlite_sieve.spark import query

    calls = [("sieve_config", *setting) for setting in bench.settings.items()]

    def setup(sql: str, db: Any) -> None:
        used = [("sieve_define_function", *item) for item in FUNCTIONS.items() if item[0] in sql]
        for function, *arguments in calls + used:
            db.execute(f"SELECT {function}(?, ?)", arguments).fetchall()

    rows, queries = round(ROWS * bench.scale), bench.choose(QUERIES)
    tables = {"facts": (rows, *FACTS), "points": (rows // 10, *FACTS[:2]), **DIMENSIONS}
    folder = bench.folder.resolve() / f"spark_{bench.scale}"

    def with_sieve(name: str, schema: Any) -> Any:
        sql = queries[name]
        table = "facts" if "facts" in sql else "points"
        source = folder / table if name in ("scan", "star") else spark.table(table)
        small = {t: pyarrow.parquet.read_table(folder / t) for t in DIMENSIONS if t in sql}
        options: dict[str, Any] = {"setup": partial(setup, sql), "kernels": True, "schema": schema}
        return query(source, table, sql, dimensions=small, **options)

    def crossing_alone() -> Any:
        columns = spark.table("facts").select("kind", "x")
        return columns.mapInArrow(lambda batches: (b for b in batches if False), columns.schema)

    timings: dict[str, dict[str, Timing]] = {"sieve": {}, "spark": {}}
    with start_spark("local[*]", folder, {}) as spark:
        for table, (count, *columns) in tables.items():
            made = spark.range(count).selectExpr(*columns)
            made.write.parquet(
                str(folder / table), "ignore" if bench.options.reuse else "overwrite"
            )
            spark.read.parquet(str(folder / table)).createTempView(table)
        for name, sql in queries.items():
            progress(f"spark {name}")
            alone = partial(spark.sql, for_spark(sql))
            timings["spark"][name] = time_job(bench, alone)
            timings["sieve"][name] = time_job(bench, partial(with_sieve, name, alone().schema))
        figures = bench.compare(queries, timings)[: len(queries)]
        title = f"Spark {spark.version} over {rows:,} rows of Parquet, with Sieve and alone"
        bench.report.table(title, figures)
        if "frame" in queries:
            empty = time_job(bench, crossing_alone).warm
            against = ratio(timings["sieve"]["frame"].warm, empty)
            row: Figures = {
                "query": "frame",
                "empty ms": milliseconds(empty),
                "sieve / empty": against,
            }
            bench.report.table("From a DataFrame, beside an empty mapInArrow", [row])
