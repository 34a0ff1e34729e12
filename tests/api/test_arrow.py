"""Arrow streams into tables, and query results as streams."""

import ctypes
import datetime as dt
import json
import math
import sqlite3
import threading
import uuid
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest


class Streams:
    """Both directions, the way that a host without a sqlite3 pointer reaches them."""

    def __init__(self, db, library):
        self.db = db
        self.offer = ctypes.CDLL(str(library)).sieve_arrow_offer
        self.offer.argtypes = [ctypes.c_void_p]

    def load(self, source, table="t", **options):
        capsule = source.__arrow_c_stream__()
        address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )(capsule, b"arrow_array_stream")
        return self.call(address, "sieve_arrow_import", table, json.dumps(options))

    def query(self, sql, *parameters):
        stream = (ctypes.c_void_p * 5)()
        self.call(ctypes.addressof(stream), "sieve_arrow_query", sql, *parameters)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(stream))

    def call(self, address, function, *arguments):
        self.offer(address)
        try:
            marks = ", ".join("?" * len(arguments))
            return self.db.execute(f"SELECT {function}({marks})", arguments).fetchone()[0]
        finally:
            self.offer(None)


@pytest.fixture
def streams(db, library):
    return Streams(db, library)


def case(kind, declared, values, expected=None):
    """An array with a null in it, the column's type, and the values that SQL must see."""
    array = kind if isinstance(kind, pa.Array) else pa.array([*values, None], kind)
    return pytest.param(array, declared, [*(expected or values), None], id=str(array.type))


WORDS = ["", "ü", "twelve bytes", "longer than a view holds", "nul\0"]
BLOBS = [word.encode() for word in WORDS]
MOMENT = dt.datetime(1969, 12, 31, 23, 59, 58)
LISTS = ([[1, None], []], ["[1,null]", "[]"])
CASES = [
    case(pa.null(), "", [None]),
    case(pa.bool_(), "INTEGER", [True, False], [1, 0]),
    *(case(f"int{n}", "INTEGER", [-(2 ** (n - 1)), 2 ** (n - 1) - 1]) for n in (8, 16, 32, 64)),
    *(case(f"uint{n}", "INTEGER", [0, 2**n - 1]) for n in (8, 16, 32)),
    case(pa.uint64(), "INTEGER", [1, 2**64 - 1], [1, 2.0**64]),
    case(pa.array([1.5, -2.0, None]).cast(pa.float16()), "REAL", [1.5, -2.0]),
    *(
        case(f"float{n}", "REAL", [2.0, -math.inf, math.nan], [2.0, -math.inf, None])
        for n in (32, 64)
    ),
    *(case(kind, "TEXT", WORDS) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *(case(kind, "BLOB", BLOBS) for kind in (pa.binary(), pa.large_binary(), pa.binary_view())),
    case(pa.binary(2), "BLOB", [b"ab", b"\0\1"]),
    case(pa.uuid(), "TEXT", [uuid.UUID(int=255).bytes], [str(uuid.UUID(int=255))]),
    *(
        case(make(9, 2), "NUMERIC", [Decimal("7.00"), Decimal("-0.07")], [7, -0.07])
        for make in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
    ),
    case(pa.decimal128(38, 18), "NUMERIC", [Decimal("-123456.5"), Decimal(1)], [-123456.5, 1]),
    case(pa.decimal256(70, 0), "NUMERIC", [Decimal(10**60)], [1e60]),
    *(case(kind, "TEXT", [MOMENT.date()], ["1969-12-31"]) for kind in (pa.date32(), pa.date64())),
    *(case(pa.time32(unit), "TEXT", [MOMENT.time()], ["23:59:58"]) for unit in ("s", "ms")),
    *(
        case(pa.time64(unit), "TEXT", [dt.time(1, 2, 3, 4)], ["01:02:03.000004"])
        for unit in ("us", "ns")
    ),
    *(
        case(pa.timestamp(unit), "TEXT", [MOMENT], [str(MOMENT)])
        for unit in ("s", "ms", "us", "ns")
    ),
    case(pa.timestamp("ns", "Asia/Tokyo"), "TEXT", [1], ["1970-01-01 00:00:00.000000001"]),
    case(pa.duration("s"), "NUMERIC", [90]),
    *(
        case(pa.duration(unit), "NUMERIC", [dt.timedelta(seconds=-1.5)], [-1.5])
        for unit in ("ms", "us", "ns")
    ),
    case(pa.month_day_nano_interval(), "TEXT", [(1, -2, 3500000000)], ["P1M-2DT3.500S"]),
    case(pa.dictionary(pa.int8(), pa.string()), "TEXT", WORDS * 2),
    case(
        pa.DictionaryArray.from_arrays(pa.array([1, 0, 1, None], "uint32"), pa.array([None, 7])),
        "INTEGER",
        [7, None, 7],
    ),
    case(pa.DictionaryArray.from_arrays([4, None], WORDS), "TEXT", [WORDS[4]]),
    case(pa.RunEndEncodedArray.from_arrays([2, 3, 4], ["a", "b", None]), "TEXT", ["a", "a", "b"]),
    *(
        case(make(pa.int32()), "TEXT", *LISTS)
        for make in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)
    ),
    case(pa.list_(pa.bool_(), 2), "TEXT", [[True, False]], ["[true,false]"]),
    case(
        pa.map_(pa.int32(), pa.string()),
        "TEXT",
        [[(1, 'a"'), (2, None)]],
        ['{"1":"a\\"","2":null}'],
    ),
    case(
        pa.struct({"day": pa.date32(), "in": pa.list_(pa.struct({"x": pa.float64()}))}),
        "TEXT",
        [{"day": MOMENT.date(), "in": [{"x": 0.5}, None]}],
        ['{"day":"1969-12-31","in":[{"x":0.5},null]}'],
    ),
    case(
        pa.UnionArray.from_sparse(
            pa.array([0, 1, 0], "int8"), [pa.array([1, 2, None]), pa.array(["a", "b", "c"])]
        ),
        "",
        [1, "b"],
    ),
    case(
        pa.UnionArray.from_dense(
            pa.array([9, 5, 5], "int8"),
            pa.array([0, 0, 1], "int32"),
            [pa.array([1.5, None]), pa.array(["a"])],
            type_codes=[5, 9],
        ),
        "",
        ["a", 1.5],
    ),
]


@pytest.mark.parametrize(("array", "declared", "expected"), CASES)
def test_types_whole_and_sliced(db, streams, array, declared, expected):
    column = pa.chunked_array([array, array.slice(0, 0), array.slice(1)])
    assert streams.load(pa.table({"v": column})) == len(column)
    assert db.execute("SELECT type FROM pragma_table_info('t')").fetchone() == (declared,)
    found = [value for (value,) in db.execute("SELECT v FROM t")]
    assert repr(found) == repr(expected + expected[1:])


FRAME = {"n": [1, None], "word": ["a", None], "at": [MOMENT, None]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(FRAME).astype({"n": "Int64"}),
        pd.DataFrame(FRAME).astype({"word": "category"}),
        pl.DataFrame(FRAME),
        pl.DataFrame(FRAME).cast({"word": pl.Categorical, "n": pl.Int128}),
        pl.DataFrame(FRAME).cast({"word": pl.Enum(["z", "a"]), "n": pl.Decimal(10, 2)}),
    ],
)
def test_data_frames(db, streams, frame):
    streams.load(frame)
    assert db.execute("SELECT * FROM t").fetchall() == [(1, "a", str(MOMENT)), (None, None, None)]


@pytest.mark.parametrize("batch_rows", [999, 65536, 300000])
def test_many_rows_go_there_and_back(db, streams, batch_rows):
    numbers = pa.array(range(300000))
    text = pa.compute.cast(pa.compute.divide(numbers, 7), "string")
    table = pa.table({"n": numbers, "x": pa.compute.divide(numbers, 8.0), "text": text})
    assert streams.load(table.to_reader(batch_rows)) == 300000
    assert streams.query("SELECT * FROM t").read_all().equals(table)
    assert db.execute("SELECT sieve_check('t')").fetchone() == ("ok",)


def test_a_stream_may_write_to_the_table_that_it_fills(db, streams):
    def batches():
        for first in range(0, 700_000, 70_000):
            yield pa.record_batch({"n": range(first, first + 70_000)})
            db.execute("INSERT INTO t VALUES (-1)")

    streams.load(pa.RecordBatchReader.from_batches(pa.schema({"n": "int64"}), batches()))
    totals = "SELECT count(*), min(rowid), max(rowid), sum(n), sieve_check('t') FROM t"
    assert db.execute(totals).fetchone() == (700_010, 1, 700_010, sum(range(700_000)) - 10, "ok")


def test_options_are_those_of_files(db, streams):
    streams.load(pa.table({"a": [1], "b": [2]}), types={"b": "TEXT"})
    streams.load(pa.table({"B": [3]}), if_exists="append")
    assert db.execute("SELECT * FROM t").fetchall() == [(1, "2"), (None, "3")]


def test_a_failing_stream_leaves_nothing_and_is_released(db, streams):
    def batches():
        yield pa.record_batch({"n": range(70000)})
        raise ValueError("the network is down")

    before = pa.total_allocated_bytes()
    with pytest.raises(sqlite3.Error, match=r"stream failed: .*the network is down"):
        streams.load(pa.RecordBatchReader.from_batches(pa.schema({"n": "int64"}), batches()))
    assert db.execute("SELECT * FROM sqlite_schema").fetchall() == []
    assert pa.total_allocated_bytes() <= before


def test_an_endless_stream_stops_on_interrupt(db, streams):
    def batches():
        while True:
            yield pa.record_batch({"n": [1]})
            db.interrupt()

    with pytest.raises(sqlite3.Error, match="interrupted"):
        streams.load(pa.RecordBatchReader.from_batches(pa.schema({"n": "int64"}), batches()))
    assert not db.in_transaction
    assert db.execute("SELECT * FROM sqlite_schema").fetchall() == []


def nested(depth):
    return pa.list_(nested(depth - 1)) if depth else pa.int8()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pa.chunked_array([[1]]), "must hold record batches"),
        (pa.table({}), "at least one column"),
        (pa.chunked_array([[{"a": 1}, None]]), "a whole row .* is null"),
        (pa.table({"v": pa.nulls(1, nested(70))}), "nested more than 64 deep"),
        (pa.table({"v": pa.DictionaryArray.from_arrays([0, 1], ["a"], safe=False)}), "bounds"),
        (pa.table({"v": pa.DictionaryArray.from_arrays([-1], ["a", "b"], safe=False)}), "bounds"),
    ],
    ids=range(6),
)
def test_bad_streams(streams, source, message):
    with pytest.raises(sqlite3.Error, match=message):
        streams.load(source)


def test_sql_cannot_supply_or_borrow_a_stream(db, streams):
    stream = (ctypes.c_void_p * 5)()
    elsewhere = threading.Thread(target=streams.offer, args=[ctypes.addressof(stream)])
    elsewhere.start()
    elsewhere.join()
    for call in ("sieve_arrow_import('t')", "sieve_arrow_query('SELECT 1')"):
        with pytest.raises(sqlite3.Error, match="there is no stream"):
            db.execute(f"SELECT {call}")
    db.execute("CREATE VIEW v AS SELECT sieve_arrow_query('SELECT 1')")
    with pytest.raises(sqlite3.Error, match="unsafe use"):
        db.execute("SELECT * FROM v")


def test_a_result_outlives_its_connection(db, streams):
    values = (2**63 - 1, 0.1, "ü", b"\0")
    reader = streams.query("SELECT ? i, ? r, ? s, ? b UNION ALL SELECT NULL, 1, 2, NULL", *values)
    db.close()
    table = reader.read_all()
    table.validate(full=True)
    assert table.equals(
        pa.table({"i": [2**63 - 1, None], "r": [0.1, 1.0], "s": ["ü", "2"], "b": [b"\0", None]})
    )


def test_bad_queries(streams):
    with pytest.raises(sqlite3.Error, match="has 1 parameters, but 0 values"):
        streams.query("SELECT ?")
    with pytest.raises(sqlite3.Error, match="integer overflow"):
        streams.query("SELECT abs(-9223372036854775808)")
