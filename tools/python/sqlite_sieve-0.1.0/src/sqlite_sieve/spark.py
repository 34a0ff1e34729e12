"""Runs a Sieve query over a Spark DataFrame.

sieve_split() cuts the query into up to three statements: `partial` runs on each partition, `merge`
on each share of the groups after a shuffle, and `final` on one task. Each is a mapInArrow().
"""

import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.types import StructField, StructType

from ._spark_types import carrier, for_sqlite, from_carrier, is_calendar, named, readable
from ._stages import MERGED, PARCELS, PARTIALS, Job, Workspace
from .connection import Connection, connect
from .frames import Frame, import_frame

__all__ = ["query", "query_partitions"]

Batches = Iterable[pyarrow.RecordBatch]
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
    frame: DataFrame,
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

    `dimensions` are small tables by name, and are broadcast. `setup` is called with each
    connection, on the driver and in each task, to choose settings and to define functions,
    aggregates and globals; `kernels` lets it define them in OpenCL C.

    With a `schema` the result is lazy. Without one the query runs at once, because SQLite's types
    are known only from the values.
    """
    job = _job(frame, table, parameters, dimensions, setup, kernels)
    with job.workspace(None) as work:
        statement, merge, final = work.split(sql)
        names, columns = work.inspect(sql)
    if columns:
        frame = for_sqlite(frame.select(*map(named, columns)))
        read = pyarrow.schema(job.schema.field(name) for name in columns)
    else:
        frame = frame.select(functions.lit(True).alias("sieve_row"))
        read = pyarrow.schema([("sieve_row", pyarrow.bool_())])
    job = dataclasses.replace(job, schema=read)

    source = None
    if merge:
        buckets = frame.sparkSession.sparkContext.defaultParallelism
        frame = _shuffle(job, frame, source, statement, buckets)
        source, statement = PARTIALS, merge
    if final:
        frame = _shuffle(job, frame, source, statement, 1)
        source, statement = MERGED, final
    return _result(job, frame, source, statement, names, schema)


def query_partitions(
    frame: DataFrame,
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
    job = _job(frame, table, parameters, dimensions, setup, kernels)
    with job.workspace(None) as work:
        names, _ = work.inspect(sql)
    return _result(job, for_sqlite(frame), None, sql, names, schema)


def _job(
    frame: DataFrame,
    table: str,
    parameters: Sequence[Any],
    dimensions: Mapping[str, DataFrame | Frame] | None,
    setup: Callable[[Connection], object] | None,
    kernels: bool,
) -> Job:
    if not isinstance(parameters, Sequence) or isinstance(parameters, str | bytes):
        raise TypeError("parameters must be a tuple or a list, in the order of the query's")
    spark = frame.sparkSession
    image = spark.sparkContext.broadcast(_image(spark, dimensions or {}))
    schema = _arrow_schema(for_sqlite(spark.createDataFrame([], readable(frame.schema))))
    return Job(table, schema, image, tuple(parameters), setup, kernels)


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
    columns = [from_carrier(named(f"c{i}"), field) for i, field in enumerate(wanted)]
    types = _arrow_schema(frame.sparkSession.createDataFrame([], carriers))
    run = _task(job, source, lambda work: _carried(work.answer(statement), wanted, types))
    return frame.mapInArrow(run, carriers).select(*columns)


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


def _image(spark: SparkSession, tables: Mapping[str, DataFrame | Frame]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="sieve-") as folder:
        path = Path(folder) / "image.db"
        with closing(connect(path, isolation_level=None)) as db:
            for name, rows in tables.items():
                import_frame(db, name, _dimension(spark, rows))
        return path.read_bytes()


def _task(job: Job, source: str | None, output: Output) -> Callable[[Batches], Batches]:
    """A function for mapInArrow(). It reads parcels into `source`, or else a shard of the frame."""

    def run(batches: Batches) -> Batches:
        first = next(batches := iter(batches), None)
        if first is None:
            return
        with job.workspace(_assigned_device()) as work:
            if source:
                work.read_parcels(source, itertools.chain([first], batches))
                work.allow_sqlite()
            elif work.read_shard(itertools.chain([first], batches)) == 0:
                work.allow_sqlite()
            yield from output(work)

    return run


def _assigned_device() -> str | None:
    task = TaskContext.get()
    gpus = task.resources().get("gpu") if task else None
    return f"gpu:{gpus.addresses[0]}" if gpus and gpus.addresses else None


def _shuffle(
    job: Job, frame: DataFrame, source: str | None, statement: str, buckets: int
) -> DataFrame:
    schema = _spark_schema(PARCELS)
    run = _task(job, source, lambda work: work.parcels(statement, buckets))
    parcels = frame.mapInArrow(run, schema)
    if source is None:
        # One shard without rows, so that count(*) of an empty frame has its row. It reads its
        # input all the same: Spark ends a worker that does not, and its programs with it.
        no_rows = pyarrow.RecordBatch.from_pylist([], job.schema)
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
