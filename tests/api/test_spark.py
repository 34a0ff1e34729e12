"""sqlite_sieve.spark on real Spark, against SQLite on ordinary tables that hold the same rows.

They run locally and on a cluster of two executors. The SSB queries take turns between the two,
unless SIEVE_THOROUGH is set.
"""

import os

import pyarrow.parquet
import pytest

from benchmark.answers import Answer, difference
from benchmark.datasets import Ssb
from benchmark.engines import Sqlite
from benchmark.spark_session import start_spark
from manual import run_python_examples

pyspark = pytest.importorskip("pyspark")

from sqlite_sieve import _shards  # noqa: E402
from sqlite_sieve.spark import query, query_partitions  # noqa: E402

QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SSB = Ssb(0.02)
LOCAL, CLUSTER = "local[2,2]", "local-cluster[2,1,1024]"
only_local = pytest.mark.parametrize("spark", [LOCAL], indirect=True)


@pytest.fixture(scope="module", params=[LOCAL, CLUSTER])
def spark(request, tmp_path_factory):
    settings = {f"spark.{role}.extraJavaOptions": QUICK_JVM for role in ("driver", "executor")}
    session = start_spark(request.param, tmp_path_factory.mktemp("spark"), settings)
    yield session
    session.stop()


@pytest.fixture(scope="module")
def tables():
    return {
        name: pyarrow.table(SSB.stream(name, c)) for name, c in SSB.tables(read_only=True).items()
    }


@pytest.fixture(scope="module")
def reference():
    engine = Sqlite()
    engine.load(SSB, SSB.tables())
    return engine


@pytest.fixture(scope="module")
def lineorder(spark, tables, tmp_path_factory):
    """Three partitions, of which the last is empty."""
    folder = tmp_path_factory.mktemp("lineorder")
    rows = tables["lineorder"]
    for number, part in enumerate([rows[:60000], rows[60000:], rows[:0]]):
        pyarrow.parquet.write_table(part, folder / f"{number}.parquet")

    def read(batches):
        for batch in batches:
            yield from pyarrow.parquet.read_table(folder / f"{batch[0][0]}.parquet").to_batches()

    schema = ", ".join(f"{name} long" for name in rows.column_names)
    return spark.range(3, numPartitions=3).mapInArrow(read, schema)


def run(frame, sql, *parameters, setup=None, **options):
    def on_device(db):
        db.execute("SELECT sieve_config('offload', 'always')").fetchall()
        if setup:
            setup(db)

    return query(frame, "lineorder", sql, *parameters, setup=on_device, **options)


def assert_same(result, reference, sql):
    expected = reference.run(sql)
    assert result.columns == expected.names
    rows = [tuple(row) for row in result.collect()]
    assert difference(sql, Answer(result.columns, rows), expected) is None


@pytest.mark.parametrize("name", SSB.queries)
def test_ssb(spark, lineorder, tables, reference, name):
    turn = (LOCAL, CLUSTER)[list(SSB.queries).index(name) % 2]
    if spark.sparkContext.master != turn and "SIEVE_THOROUGH" not in os.environ:
        pytest.skip("it runs on the other master; set SIEVE_THOROUGH=1")
    sql = SSB.queries[name]
    dimensions = {t: rows for t, rows in tables.items() if t != "lineorder" and f" {t}" in sql}
    texts = ("city", "nation", "brand1", "category")
    columns = reference.run(sql).names
    schema = ", ".join(f"`{c}` {'string' if c.endswith(texts) else 'long'}" for c in columns)
    assert_same(run(lineorder, sql, dimensions=dimensions, schema=schema), reference, sql)


def test_averages_and_distinct_counts_with_a_task_that_fails_once(lineorder, reference, tmp_path):
    def fail_once(batches):
        task = pyspark.TaskContext.get()
        for batch in batches:
            yield batch
            if task.partitionId() == 1 and task.attemptNumber() == 0:
                (tmp_path / "failed").touch()
                raise OSError("this task fails after its first batch")

    sql = """SELECT lo_discount, avg(lo_revenue), count(DISTINCT lo_custkey) AS buyers
        FROM lineorder GROUP BY lo_discount HAVING count(*) > 10 ORDER BY buyers, lo_discount"""
    assert_same(run(lineorder.mapInArrow(fail_once, lineorder.schema), sql), reference, sql)
    assert (tmp_path / "failed").exists()


@pytest.fixture(scope="module")
def files(tables, tmp_path_factory):
    """Two shares part within the large file."""
    folder = tmp_path_factory.mktemp("files")
    rows = tables["lineorder"]
    for number, part in enumerate([rows[:5000], rows[:0], rows[5000:100000], rows[100000:]]):
        pyarrow.parquet.write_table(part, folder / f"{number}.parquet", row_group_size=9000)
    (folder / "_SUCCESS").touch()
    (folder / ".0.parquet.crc").touch()
    return folder


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_files_with_a_task_that_fails_once(spark, files, tables, reference, tmp_path, offload):
    def fail_once(db):
        db.execute("SELECT sieve_config('offload', ?)", [offload]).fetchall()
        task = pyspark.TaskContext.get()
        if task and task.partitionId() == 1 and not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("this task fails")

    sql = {
        "auto": SSB.queries["q2.1"],
        "always": """SELECT lo_discount, sum(lo_revenue) AS total, count(*) AS n FROM lineorder
                     WHERE lo_quantity < 25 GROUP BY lo_discount""",
    }[offload]
    dimensions = {t: rows for t, rows in tables.items() if t != "lineorder" and f" {t}" in sql}
    result = query(files, "lineorder", sql, dimensions=dimensions, setup=fail_once)
    assert_same(result, reference, sql)
    assert (tmp_path / "failed").exists()


@only_local
def test_every_task_has_the_columns_and_types_of_all_files(spark, tmp_path):
    parts = {"m=1": {"x": [1, 3]}, "m=01b": {"x": [0.5, 2.0], "y": ["a", "b"]}}
    for name, columns in parts.items():
        (tmp_path / name).mkdir()
        pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / name / "rows.parquet")
    sql = "SELECT m || typeof(m), x / 2, y, count(*) OVER () FROM t"
    result = query_partitions([tmp_path / "m=1", f"{tmp_path}/*b/*"], "t", sql)
    assert sorted(map(tuple, result.collect())) == [
        ("01btext", 0.25, "a", 2),
        ("01btext", 1.0, "b", 2),
        ("1text", 0.5, None, 2),
        ("1text", 1.5, None, 2),
    ]


@only_local
def test_files_without_rows(spark, files):
    sql = "SELECT count(*), sum(lo_revenue) FROM t"
    assert query(files / "1.parquet", "t", sql, schema="n long, s long").collect() == [(0, None)]


@only_local
def test_files_that_are_refused(spark, tmp_path):
    for missing in tmp_path, "s3://bucket/rows":
        with pytest.raises(FileNotFoundError, match="names no file"):
            query(missing, "t", "SELECT 1 FROM t")
    path = tmp_path / "rows.parquet"
    path.write_text("These are not rows.")
    with pytest.raises(ValueError, match=r"cannot read .*rows\.parquet"):
        query(path, "t", "SELECT 1 FROM t")

    zone = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/Lima")
    rows = pyarrow.table({"x": [1], "at": pyarrow.array([0], pyarrow.timestamp("ms", "UTC"))})
    for old_form in False, True:
        pyarrow.parquet.write_table(rows, path, use_deprecated_int96_timestamps=old_form)
        with pytest.raises(ValueError, match="the column at would be read in UTC"):
            query(path, "t", "SELECT max(at) FROM t")
    lazy = query(path, "t", "SELECT x FROM t", schema="x long")
    spark.conf.set("spark.sql.session.timeZone", zone)
    pyarrow.parquet.write_table(pyarrow.table({"x": [2, 3]}), path)
    with pytest.raises(Exception, match="has changed since the query began"):
        lazy.collect()


@only_local
def test_a_partition_passes_in_many_windows(spark, monkeypatch):
    monkeypatch.setattr(_shards, "WINDOW_BYTES", 200_000)
    frame = spark.range(100_000, numPartitions=1)
    sql = "SELECT id % 2 AS odd, sum(id), count(DISTINCT id % 10) FROM lineorder GROUP BY odd"
    assert sorted(run(frame, sql).collect()) == [(0, 2499950000, 5), (1, 2500000000, 5)]
    sql = "SELECT id FROM t WHERE id % 1000 = 7"
    rows = query(frame, "t", sql, schema="id long").collect()
    assert [row.id for row in rows] == list(range(7, 100_000, 1000))
    assert query_partitions(frame, "t", "SELECT count(*) FROM t").collect() == [(100_000,)]


def test_users_functions_aggregates_and_globals_go_along(lineorder, reference):
    def define(db):
        db.executescript("""
            SELECT sieve_define_global('rates', 'SELECT rate FROM rates');
            SELECT sieve_define_function('taxed', '
                double taxed(double x, __global const double *rates) { return x * rates[1]; }');
            SELECT sieve_define_aggregate('squares', '
                void init(long *total) { *total = 0; }
                void step(long *total, long x) { *total += x * x; }
                void merge(long *total, const long *other) { *total += *other; }
                long final(const long *total) { return *total; }')""")

    sql = "SELECT lo_discount, sum({}) AS a, {} AS b FROM lineorder GROUP BY lo_discount"
    result = run(
        lineorder,
        sql.format("taxed(lo_revenue)", "squares(lo_quantity)"),
        dimensions={"rates": pyarrow.table({"rate": [1.0, 1.25]})},
        setup=define,
        kernels=True,
    )
    assert_same(
        result, reference, sql.format("lo_revenue * 1.25", "sum(lo_quantity * lo_quantity)")
    )


def test_whole_kernels_run_on_each_partition(lineorder, reference):
    def define(db):
        db.executescript("""
            SELECT sieve_define_global('factor', 'SELECT 3');
            SELECT sieve_define_kernels('scaled', '
                __kernel void scale(__global const long *x, __global const long *factor,
                                    __global long *y, long rows) {
                  if (get_global_id(0) < rows)
                    y[get_global_id(0)] = x[get_global_id(0)] * factor[0];
                }')""")

    rows = "SELECT lo_revenue {} AS x FROM lineorder WHERE lo_custkey = 7"
    sql = "SELECT c0 AS x FROM sieve_kernels('scaled', ?)"
    options = {"setup": define, "kernels": True, "schema": "x long"}
    result = query_partitions(lineorder, "lineorder", sql, [rows.format("")], **options)
    assert_same(result, reference, rows.format("* 3"))


@only_local
def test_rows_need_no_shuffle(lineorder, reference, capsys):
    sql = "SELECT lo_custkey AS who, lo_revenue / 2.0 AS half FROM lineorder WHERE lo_revenue > {}"
    result = run(lineorder, sql.format("?"), [9000000], schema="who int, half double")
    result.explain()
    plan = capsys.readouterr().out
    assert "MapInArrow" in plan
    assert "Exchange" not in plan
    assert_same(result, reference, sql.format(9000000))


@only_local
def test_each_stage_gets_its_parameters(lineorder, reference):
    sql = """SELECT lo_discount, max(lo_revenue) AS most FROM lineorder WHERE lo_quantity < {}
        GROUP BY lo_discount HAVING lo_discount > {} ORDER BY most DESC, 1 LIMIT {}"""
    assert_same(run(lineorder, sql.format(*"???"), [9, 2, 4]), reference, sql.format(9, 2, 4))


@only_local
def test_a_frame_without_partitions(spark):
    frame = spark.createDataFrame(spark.sparkContext.emptyRDD(), "x long")
    assert run(frame, "SELECT count(*), sum(x) FROM lineorder").collect() == [(0, None)]
    assert run(frame, "SELECT x FROM lineorder").collect() == []


@only_local
def test_types_are_found_across_partitions(spark):
    frame = spark.range(3, numPartitions=3)
    names = spark.createDataFrame([(0, "a"), (1, "b"), (2, "c")], "id long, name string")
    sql = "SELECT name, CASE id WHEN 1 THEN 1 WHEN 2 THEN 2.5 END AS n FROM t JOIN names USING (id)"
    result = query(frame, "t", sql, dimensions={"names": names})
    assert result.dtypes == [("name", "string"), ("n", "double")]
    assert sorted(result.collect()) == [("a", None), ("b", 1.0), ("c", 2.5)]
    with pytest.raises(TypeError, match=r"the column n holds int64 and .*string; CAST it"):
        query(frame, "t", "SELECT iif(id, 'x', 1) AS n FROM t")


@only_local
def test_a_query_that_cannot_be_split_is_refused(lineorder):
    sql = "SELECT count(*) FROM lineorder a JOIN lineorder b ON a.lo_custkey = b.lo_partkey"
    with pytest.raises(Exception, match="cannot split"):
        run(lineorder, sql)


@only_local
def test_the_manuals_examples(spark, capsys):
    run_python_examples("reference/spark.md", capsys)
