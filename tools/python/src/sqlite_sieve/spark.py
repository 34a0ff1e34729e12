"""Runs a Sieve query over a Spark DataFrame, or over Parquet files that Spark's tasks read.

sieve_split() cuts the query into up to three statements: `partial` runs on each partition, `merge`
on each share of the groups after a shuffle, and `final` on one task. Each is a mapInArrow().
"""

import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructField, StructType

from . import _shards
from ._names import quoted
from ._shards import Batches, File, FrameShards, ParquetShards, Paths
from ._spark_types import carrier, for_sqlite, from_carrier, is_calendar, named, readable
from ._stages import MERGED, PARCELS, PARTIALS, Job, Workspace
from .connection import Connection, connect
from .frames import Frame, import_frame

__all__ = ["query", "query_partitions"]

Output = Callable[[Workspace], Batches]

_ANSWER_ROWS = 1 << 16  # in each piece of a result
_PIECES = pyarrow.schema([("types", pyarrow.binary()), ("rows", pyarrow.binary())])
_SPARK_NAMES = {  # of the types that pass between the steps, and those of SQLite's values
    pyarrow.null(): "void",
    pyarrow.int32(): "int",
    pyarrow.int64(): "long",
    pyarrow.float64(): "double",
    pyarrow.string(): "string",
    pyarrow.binary(): "binary",
}


def query(
    frame: DataFrame | Paths,
    table: str,
    sql: str,
    parameters: Sequence[Any] = (),
    *,
    dimensions: Mapping[str, DataFrame | Frame] | None = None,
    setup: Callable[[Connection], object] | None = None,
    kernels: bool = False,
    schema: StructType | str | None = None,
) -> DataFrame:
    """Runs `sql`, in which `table` names the frame, on the executors' devices.

    In place of a frame, it takes Parquet files, folders or globs. Each task then reads its own
    row groups, and only its results reach Spark.

    `dimensions` are small tables by name, and are broadcast. `setup` is called with each
    connection, on the driver and in each task, to choose settings and to define functions,
    aggregates and globals; `kernels` lets it define them in OpenCL C.

    With a `schema` the result is lazy. Without one the query runs at once, because SQLite's types
    are known only from the values.
    """
    job, rows = _job(frame, table, parameters, dimensions, setup, kernels)
    with job.workspace({}) as work:
        statement, merge, final = work.split(sql)
        names, columns = work.inspect(sql)
    if isinstance(job.shards, ParquetShards):
        _check_clock(rows.sparkSession, job.shards, columns)
    else:
        rows, read = _only(rows, job.shards.schema, columns)
        job = dataclasses.replace(job, shards=FrameShards(read, _shards.WINDOW_BYTES))

    source = None
    if merge:
        buckets = rows.sparkSession.sparkContext.defaultParallelism
        rows = _shuffle(job, rows, source, statement, buckets)
        source, statement = PARTIALS, merge
    if final:
        rows = _shuffle(job, rows, source, statement, 1)
        source, statement = MERGED, final
    return _result(job, rows, source, statement, names, schema)


def query_partitions(
    frame: DataFrame | Paths,
    table: str,
    sql: str,
    parameters: Sequence[Any] = (),
    *,
    dimensions: Mapping[str, DataFrame | Frame] | None = None,
    setup: Callable[[Connection], object] | None = None,
    kernels: bool = False,
    schema: StructType | str | None = None,
) -> DataFrame:
    """Runs `sql` whole on each partition that has rows, and returns the rows of all the answers.

    Nothing is split or merged, so any SELECT will do, such as one over sieve_kernels() or
    sieve_map_reduce(). The arguments are those of query().
    """
    job, rows = _job(frame, table, parameters, dimensions, setup, kernels)
    with job.workspace({}) as work:
        names, _ = work.inspect(sql)
        columns = work.columns(quoted(table))
    if isinstance(job.shards, ParquetShards):
        _check_clock(rows.sparkSession, job.shards, columns)
    else:
        rows = for_sqlite(rows)
    return _result(job, rows, None, sql, names, schema)


def _job(
    frame: DataFrame | Paths,
    table: str,
    parameters: Sequence[Any],
    dimensions: Mapping[str, DataFrame | Frame] | None,
    setup: Callable[[Connection], object] | None,
    kernels: bool,
) -> tuple[Job, DataFrame]:
    """The job, and the input of its first tasks."""
    if not isinstance(parameters, Sequence) or isinstance(parameters, str | bytes):
        raise TypeError("parameters must be a tuple or a list, in the order of the query's")
    shards: FrameShards | ParquetShards
    if isinstance(frame, DataFrame):
        spark, rows, files = frame.sparkSession, frame, []
        empty = spark.createDataFrame([], readable(frame.schema))
        shards = FrameShards(_arrow_schema(for_sqlite(empty)))
    else:
        spark = SparkSession.active()
        files = _shards.list_files(frame)
        shares = _shards.deal(files, spark.sparkContext.defaultParallelism)
        instants = frozenset().union(*(file.instants for file in files))
        rows = spark.range(len(shares), numPartitions=len(shares))
        shards = ParquetShards(spark.sparkContext.broadcast(shares), instants)
    image = spark.sparkContext.broadcast(_image(spark, dimensions or {}, files))
    return Job(table, shards, image, tuple(parameters), setup, kernels), rows


def _check_clock(spark: SparkSession, shards: ParquetShards, columns: list[str]) -> None:
    """Sieve's reader gives instants in UTC, while dimensions and results use the session's zone."""
    zone = spark.conf.get("spark.sql.session.timeZone")
    if zone in ("UTC", "Etc/UTC", "GMT", "Z", "+00:00"):
        return
    for name in columns:
        if name.lower() in shards.instants:
            raise ValueError(
                f"the column {name} would be read in UTC, and the session's zone is {zone}; "
                "set spark.sql.session.timeZone to UTC, or pass a DataFrame"
            )


def _only(
    frame: DataFrame, schema: pyarrow.Schema, columns: list[str]
) -> tuple[DataFrame, pyarrow.Schema]:
    """The frame and its schema, with those columns alone."""
    if not columns:
        row = functions.lit(True).alias("sieve_row")
        return frame.select(row), pyarrow.schema([("sieve_row", pyarrow.bool_())])
    read = pyarrow.schema(schema.field(name) for name in columns)
    return for_sqlite(frame.select(*map(named, columns))), read


def _arrow_schema(frame: DataFrame) -> pyarrow.Schema:
    return frame.limit(0).toArrow().schema


def _spark_schema(schema: pyarrow.Schema) -> str:
    return ", ".join(f"{field.name} {_SPARK_NAMES[field.type]}" for field in schema)


def _result(
    job: Job,
    frame: DataFrame,
    source: str | None,
    statement: str,
    names: list[str],
    schema: StructType | str | None,
) -> DataFrame:
    """The last step, whose rows become the DataFrame."""
    if schema is None:
        return _with_found_types(job, frame, source, statement, names)
    wanted = StructType.fromDDL(schema) if isinstance(schema, str) else schema
    if len(wanted) != len(names):
        raise ValueError(f"the schema has {len(wanted)} columns, and the query {len(names)}")
    carriers = StructType(
        [StructField(f"c{i}", carrier(field), field.nullable) for i, field in enumerate(wanted)]
    )
    types = to_arrow_schema(carriers)
    run = _task(job, source, lambda work: _carried(work.answer(statement), wanted, types))
    carried = frame.mapInArrow(run, carriers)
    if all(carrier(field) == field.dataType and not field.metadata for field in wanted):
        return carried.toDF(*wanted.names)  # each Column costs several calls into the JVM
    return carried.select(*(from_carrier(named(f"c{i}"), field) for i, field in enumerate(wanted)))


def _has_zone(kind: pyarrow.DataType) -> bool:
    if pyarrow.types.is_timestamp(kind):
        return kind.tz is not None
    return any(_has_zone(kind.field(i).type) for i in range(kind.num_fields))


def _dimension(spark: SparkSession, rows: DataFrame | Frame) -> pyarrow.Table:
    """Instants pass through Spark, to be read in the same time zone as the frame's."""
    if isinstance(rows, DataFrame):
        return for_sqlite(rows).toArrow()
    table = pyarrow.RecordBatchReader.from_stream(rows).read_all()
    for i, field in enumerate(table.schema):
        if _has_zone(field.type):
            local = for_sqlite(spark.createDataFrame(table.select([i]))).toArrow()
            table = table.set_column(i, field.name, local.column(0))
    return table


def _image(
    spark: SparkSession, tables: Mapping[str, DataFrame | Frame], files: list[File]
) -> bytes:
    with tempfile.TemporaryDirectory(prefix="sieve-") as folder:
        path = Path(folder) / "image.db"
        with closing(connect(path, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = off")
            if files:
                _shards.create_files_table(db, files, path.parent)
            for name, rows in tables.items():
                import_frame(db, name, _dimension(spark, rows))
        return path.read_bytes()


def _task(job: Job, source: str | None, output: Output) -> Callable[[Batches], Batches]:
    """A function for mapInArrow(). It reads parcels into `source`, or else a shard of the frame."""

    def run(batches: Batches) -> Batches:
        first = next(batches := iter(batches), None)
        if first is None:
            return
        batches = itertools.chain([first], batches)
        streams = not source and isinstance(job.shards, FrameShards) and job.shards.window_bytes
        with job.workspace(_task_settings(), in_memory=bool(streams)) as work:
            if source:
                work.read_parcels(source, batches)
            for rows in [0] if source else work.shards(batches):
                if rows == 0:
                    work.allow_sqlite()
                yield from output(work)

    return run


def _task_settings() -> dict[str, object]:
    """An executor runs many workers, and each would take all its cores and cache what it reads."""
    task = TaskContext.get()
    settings: dict[str, object] = {"threads": task.cpus(), "stream": "always"}
    if (gpus := task.resources().get("gpu")) and gpus.addresses:
        settings["device"] = f"gpu:{gpus.addresses[0]}"
    return settings


def _shuffle(
    job: Job, frame: DataFrame, source: str | None, statement: str, buckets: int
) -> DataFrame:
    schema = _spark_schema(PARCELS)
    run = _task(job, source, lambda work: work.parcels(statement, buckets))
    parcels = frame.mapInArrow(run, schema)
    if source is None and isinstance(job.shards, FrameShards):
        # One shard without rows, so that count(*) of an empty frame has its row. It reads its
        # input all the same: Spark ends a worker that does not, and its programs with it.
        no_rows = pyarrow.RecordBatch.from_pylist([], job.shards.schema)
        one_task = frame.sparkSession.range(1, numPartitions=1)
        parcels = parcels.union(one_task.mapInArrow(lambda ids: run(no_rows for _ in ids), schema))
    return parcels.repartition(buckets, "bucket")


def _batches(columns: list[pyarrow.ChunkedArray], types: pyarrow.Schema) -> Batches:
    batches: Batches = pyarrow.table(columns, schema=types).to_batches(_ANSWER_ROWS)
    return batches


def _cast(column: pyarrow.ChunkedArray, kind: pyarrow.DataType, exact: bool = True) -> Any:
    if column.null_count == len(column):
        return pyarrow.nulls(len(column), kind)
    return column.cast(kind, safe=exact)


def _carried_column(
    column: pyarrow.ChunkedArray, field: StructField, kind: pyarrow.DataType
) -> Any:
    problem = f"the column {field.name} cannot be {field.dataType.simpleString()}"
    if column.null_count > 0 and not field.nullable:
        raise ValueError(f"{problem} NOT NULL, since it holds NULL")
    has_values = column.null_count < len(column)
    if has_values and is_calendar(field.dataType) and column.type != pyarrow.string():
        raise ValueError(
            f"{problem}, since it holds {column.type}; return text, as datetime() does"
        )
    try:
        return _cast(column, kind, exact=not pyarrow.types.is_floating(kind))
    except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError) as error:
        raise ValueError(f"{problem}: {error}") from None


def _carried(rows: pyarrow.Table, wanted: StructType, types: pyarrow.Schema) -> Batches:
    return _batches(list(map(_carried_column, rows.columns, wanted, types.types)), types)


def _typed(rows: pyarrow.Table, types: pyarrow.Schema) -> Batches:
    return _batches(list(map(_cast, rows.columns, types.types)), types)


def _pieces(rows: pyarrow.Table) -> Batches:
    """The rows as Arrow messages, each beside the types that its values have."""
    types = pyarrow.schema(
        (f"c{i}", pyarrow.null() if column.null_count == len(rows) else column.type)
        for i, column in enumerate(rows.columns)
    )
    for batch in _typed(rows, types):
        values = [[message.serialize().to_pybytes()] for message in (types, batch)]
        yield pyarrow.record_batch(values, schema=_PIECES)


def _read_schema(message: bytes) -> pyarrow.Schema:
    return pyarrow.ipc.read_schema(pyarrow.py_buffer(message))


def _common_type(name: str, types: set[pyarrow.DataType]) -> pyarrow.DataType:
    types = types - {pyarrow.null()}
    if types == {pyarrow.int64(), pyarrow.float64()}:
        return pyarrow.float64()
    if len(types) > 1:
        found = " and ".join(sorted(map(str, types)))
        raise TypeError(f"the column {name} holds {found}; CAST it, or pass a schema")
    return types.pop() if types else pyarrow.null()


def _with_found_types(
    job: Job, frame: DataFrame, source: str | None, statement: str, names: list[str]
) -> DataFrame:
    """Keeps the result on the executors, to look at its types before Spark is told them."""
    run = _task(job, source, lambda work: _pieces(work.answer(statement)))
    kept = frame.mapInArrow(run, _spark_schema(_PIECES)).rdd
    kept.persist(StorageLevel.MEMORY_AND_DISK)
    found = [_read_schema(m) for m in set(kept.map(lambda piece: bytes(piece[0])).collect())]
    types = pyarrow.schema(
        (f"c{i}", _common_type(name, {schema.types[i] for schema in found}))
        for i, name in enumerate(names)
    )

    def unpack(batches: Batches) -> Iterator[pyarrow.RecordBatch]:
        for piece in (row for batch in batches for row in batch.to_pylist()):
            rows = pyarrow.ipc.read_record_batch(piece["rows"], _read_schema(piece["types"]))
            yield from _typed(pyarrow.table(rows), types)

    pieces = frame.sparkSession.createDataFrame(kept, _spark_schema(_PIECES))
    return pieces.mapInArrow(unpack, _spark_schema(types)).toDF(*names)
