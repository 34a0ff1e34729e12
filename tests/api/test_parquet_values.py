"""Parquet's types, encodings and codecs, value for value against pyarrow."""

import random
import sqlite3
import struct
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_forge as f
from parquet_oracle import assert_reads, assert_same, mount, quote, read_with_pyarrow

ROWS = 200


def make_flat_table(rows=ROWS):
    chance = random.Random(1)

    def column(kind, make, *edges):
        values = [make() if chance.random() < 0.8 else None for _ in range(rows - len(edges))]
        return pa.array([*edges, *values], kind)

    def between(kind, low, high):
        return column(kind, lambda: chance.randint(low, high), low, high, 0)

    def decimals(kind):
        def make():
            limit = 10 ** chance.randint(1, kind.precision) - 1
            return Decimal(f"{chance.randint(-limit, limit)}e-{kind.scale}")

        return column(kind, make, Decimal(f"-{10**kind.precision - 1}e-{kind.scale}"), Decimal(7))

    def word():
        return "prefix" * chance.randint(0, 2) + "".join(chance.choices('aé"\n\0', k=3))

    specials = (float("nan"), float("inf"), float("-inf"), -0.0, 0.0, 5.0)
    columns = {"flag": column(pa.bool_(), lambda: chance.random() < 0.5)}
    for bits in (8, 16, 32, 64):
        half = 2 ** (bits - 1)
        columns[f"i{bits}"] = between(pa.type_for_alias(f"int{bits}"), -half, half - 1)
        columns[f"u{bits}"] = between(pa.type_for_alias(f"uint{bits}"), 0, 2 * half - 1)
    for unit, span in (("ms", 2**48), ("us", 2**58), ("ns", 2**63 - 1)):
        columns[f"stamp_{unit}"] = between(pa.timestamp(unit), -span, span)
    for precision, scale in ((4, 2), (9, 0), (15, 2), (18, 6), (38, 10), (38, 30), (70, 5)):
        kind = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
        columns[f"decimal_{precision}_{scale}"] = decimals(kind)
    uuids = column(pa.binary(16), lambda: chance.randbytes(16))
    return pa.table(
        columns
        | {
            "f16": column(pa.float32(), chance.random, *specials, 6e-8).cast(pa.float16()),
            "f32": column(pa.float32(), chance.random, *specials),
            "f64": column(pa.float64(), lambda: chance.gauss(0, 1e9), *specials, 5e-324),
            "day": between(pa.date32(), -800_000, 3_000_000),
            "time_ms": between(pa.time32("ms"), 0, 86_399_999),
            "time_us": between(pa.time64("us"), 0, 86_399_999_999),
            "time_ns": between(pa.time64("ns"), 0, 86_399_999_999_999),
            "zoned": between(pa.timestamp("us", "Asia/Tokyo"), 0, 2**50),
            "span": between(pa.duration("ms"), -(10**9), 10**9),
            "words": column(pa.string(), word, "", "007"),
            "bytes": column(pa.binary(), lambda: chance.randbytes(chance.randint(0, 9)), b""),
            "fixed": column(pa.binary(3), lambda: chance.randbytes(3)),
            "id": pa.ExtensionArray.from_storage(pa.uuid(), uuids),
            "category": column(pa.string(), lambda: chance.choice("abc")).dictionary_encode(),
            "nothing": pa.nulls(rows),
            "no_text": pa.nulls(rows, pa.string()),
            "rising": pa.array(range(rows)),
        }
    )


def make_nested_table(rows=ROWS):
    chance = random.Random(2)
    makers = {
        pa.int64(): lambda: chance.randint(-(2**63), 2**63 - 1),
        pa.uint64(): lambda: chance.randint(0, 2**64 - 1),
        pa.bool_(): lambda: chance.random() < 0.5,
        pa.float64(): lambda: chance.choice([chance.random(), 1e100, 2.0, float("nan"), 1e999]),
        pa.string(): lambda: "".join(chance.choices('ab"\\\n\x01é', k=chance.randint(0, 4))),
        pa.binary(): lambda: chance.randbytes(2),
        pa.date32(): lambda: chance.randint(0, 30000),
        pa.decimal128(30, 4): lambda: Decimal(f"{chance.randint(-(10**29), 10**29)}e-4"),
    }

    def make(kind, nullable=True):
        count = range(chance.randint(0, 3))
        if nullable and chance.random() < 0.15:
            return None
        if pa.types.is_map(kind):
            return [(make(kind.key_type, False), make(kind.item_type)) for _ in count]
        if pa.types.is_struct(kind):
            return {field.name: make(field.type, field.nullable) for field in kind}
        if pa.types.is_list(kind):
            return [make(kind.value_type, kind.value_field.nullable) for _ in count]
        return makers[kind]()

    record = pa.struct([(f'"{kind}"', kind) for kind in makers])
    kinds = {
        "record": record,
        "records": pa.list_(record),
        "cube": pa.list_(pa.list_(pa.list_(pa.string()))),
        "solid": pa.list_(pa.field("element", pa.int64(), nullable=False)),
        "by_number": pa.map_(pa.int64(), pa.list_(pa.bool_())),
        "by_name": pa.map_(pa.string(), pa.map_(pa.date32(), pa.struct([("x", pa.float64())]))),
    }
    return pa.table({n: pa.array([make(k) for _ in range(rows)], k) for n, k in kinds.items()})


FLAT, NESTED = make_flat_table(), make_nested_table()
SMALL_PAGES = {"data_page_size": 200, "write_batch_size": 17, "row_group_size": 150}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


def test_the_apache_test_files_match_pyarrow(db, shared_data):
    paths = sorted((shared_data / "parquet-testing").glob("*.parquet"))
    assert len(paths) >= 30
    for path in paths:
        if "corrupt" not in path.name:
            assert_reads(db, path)
            continue
        mount(db, path)
        for sql in ("SELECT * FROM files", f"SELECT sieve_import('bad', {quote(path)})"):
            with pytest.raises(sqlite3.Error, match=rf"{path.name}' at byte \d+.*checksum"):
                db.execute(sql).fetchall()


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_codecs_and_page_versions(db, path, codec, version):
    table = FLAT.select(["i32", "words", "no_text"]).append_column("cube", NESTED["cube"])
    options = {"compression": codec, "data_page_version": version, "write_page_checksum": True}
    pq.write_table(table, path, **options, **SMALL_PAGES)
    assert_reads(db, path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_dictionary": False, "data_page_version": "2.0", **SMALL_PAGES},
        {"dictionary_pagesize_limit": 100, "write_page_index": True, **SMALL_PAGES},
        {"store_decimal_as_integer": True, "write_statistics": False, "store_schema": False},
        {"version": "1.0", "use_deprecated_int96_timestamps": True},
    ],
    ids=["default", "plain", "outgrown dictionary", "integer decimals", "version 1"],
)
def test_every_type(db, path, options):
    old = "version" in options
    pq.write_table(FLAT.drop(["stamp_ms", "stamp_us"]) if old else FLAT, path, **options)
    assert_reads(db, path)
    pq.write_table(NESTED, path, use_compliant_nested_type=not old, **options)
    assert_reads(db, path)


@pytest.mark.parametrize(
    ("encoding", "physical"),
    [
        ("RLE", {"BOOLEAN"}),
        ("DELTA_BINARY_PACKED", {"INT32", "INT64"}),
        ("DELTA_LENGTH_BYTE_ARRAY", {"BYTE_ARRAY"}),
        ("DELTA_BYTE_ARRAY", {"BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"}),
        ("BYTE_STREAM_SPLIT", {"INT32", "INT64", "FLOAT", "DOUBLE", "FIXED_LEN_BYTE_ARRAY"}),
    ],
)
@pytest.mark.parametrize("pages", [{}, SMALL_PAGES], ids=["one page", "small pages"])
def test_encodings(db, path, encoding, physical, pages):
    pq.write_table(FLAT, path)
    names = [leaf.name for leaf in pq.ParquetFile(path).schema if leaf.physical_type in physical]
    table = FLAT.select([name for name in names if name != "category"])
    pq.write_table(table, path, use_dictionary=False, column_encoding=encoding, **pages)
    assert encoding in pq.read_metadata(path).row_group(0).column(0).encodings
    assert_reads(db, path)


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_files_from_duckdb(db, path, version):
    peer = duckdb.connect()
    peer.register("nested", NESTED.select(["record", "records", "cube", "solid"]))
    numbers = """SELECT i, i % 7 AS small, nullif(i % 3, 0) * 1.25 AS price, i / 7 AS ratio,
        'name ' || i AS name, 'kind ' || i % 5 AS kind, DATE '1999-12-30' + i::INT AS day,
        make_timestamp(i * 987654321) AS stamp, (i % 2 = 0) AS even, md5(i::TEXT)::UUID AS id,
        i::UBIGINT << 52 AS large, (i * 1e20)::DECIMAL(38, 3) AS wide, map {i: 'x'} AS pairs
        FROM range(2100) AS t(i)"""
    for query, codec in ((numbers, "zstd"), ("FROM nested", "lz4")):
        options = f"PARQUET_VERSION {version}, COMPRESSION {codec}, ROW_GROUP_SIZE 2048"
        peer.execute(f"COPY ({query}) TO {quote(path)} ({options})")
        assert_reads(db, path)


def test_null_arrays_of_fixed_size_from_duckdb(db, path):
    rows = "(VALUES (NULL), ([[1, NULL], NULL]), (NULL), ([NULL, [3, 4]]), (NULL)) t(a)"
    duckdb.execute(f"COPY (SELECT a::INT[2][2] AS a FROM {rows}) TO {quote(path)}")
    lists = [None, [[1, None], None], None, [None, [3, 4]], None]
    assert_reads(db, path, pa.table({"a": lists}))


def test_intervals_and_uuids_from_duckdb(db, path):
    key = uuid.UUID(int=2**127 + 255)
    query = f"SELECT INTERVAL '14 months 3 days 4.5 seconds', '{key}'::UUID"
    duckdb.connect().execute(f"COPY ({query}) TO {quote(path)}")
    mount(db, path)
    assert db.execute("SELECT * FROM files").fetchall() == [("P14M3DT4.500S", str(key))]


def test_sqlite_reads_the_dates_and_the_json(db, path):
    columns = {
        "stamp": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
        "day": pa.array([-1], pa.date32()),
        "clock": pa.array([3_723_500], pa.time32("ms")),
        "record": [{"tags": ["a", 'b"']}],
    }
    pq.write_table(pa.table(columns), path)
    mount(db, path)
    sql = "SELECT unixepoch(stamp), unixepoch(day), time(clock), record ->> '$.tags[1]' FROM files"
    assert db.execute(sql).fetchone() == (1_700_000_000, -86400, "01:02:03", 'b"')


@pytest.mark.parametrize(("chunk_bytes", "pass_bytes"), [(1, 1), (3000, 1), (20000, 9000)])
@pytest.mark.parametrize("dictionary", [True, False])
def test_limits_change_no_value(db, path, chunk_bytes, pass_bytes, dictionary):
    table = FLAT.select(["flag", "f64", "words", "category", "day"]).slice(0, 120)
    table = table.append_column("by_name", NESTED["by_name"].slice(0, 120))
    skewed = ["x" * (5000 if i % 50 == 40 else 1) for i in range(120)]
    table = table.append_column("skewed", [skewed])
    pq.write_table(table, path, use_dictionary=dictionary, data_page_size=300, write_batch_size=23)
    db.execute("SELECT sieve_config('chunk_bytes', ?)", (chunk_bytes,))
    db.execute("SELECT sieve_config('pass_bytes', ?)", (pass_bytes,))
    assert_reads(db, path)
    assert_same(db.execute("SELECT * FROM files WHERE rowid > 97"), table.slice(97))


def test_no_rows(db, path):
    pq.write_table(FLAT.slice(0, 0), path)
    assert_reads(db, path)


def test_names_that_sql_cannot_tell_apart(db, path):
    pq.write_table(pa.table([[1], [2], [3], [4]], names=["a", "A", "a", 'b" --']), path)
    assert_reads(db, path, pa.table([[1], [2], [3], [4]], names=["a", "A_2", "a_3", 'b" --']))


def lists_of(*element):
    return f.group("x", f.REQUIRED, *element, converted=f.LIST)


# Each has the rows [1, 2] and [], in one of the shapes that older writers used.
OLD_LISTS = {
    "bare": (f.leaf("x", repetition=f.REPEATED), "[1,2]"),
    "two levels": (lists_of(f.leaf("element", repetition=f.REPEATED)), "[1,2]"),
    "array": (lists_of(f.group("array", f.REPEATED, f.leaf("a"))), '[{"a":1},{"a":2}]'),
    "tuple": (lists_of(f.group("x_tuple", f.REPEATED, f.leaf("a"))), '[{"a":1},{"a":2}]'),
    "bag": (lists_of(f.group("bag", f.REPEATED, f.leaf("a"))), "[1,2]"),
    "bare group": (f.group("x", f.REPEATED, f.leaf("a")), '[{"a":1},{"a":2}]'),
    "map without values": (
        f.group("x", f.REQUIRED, f.group("pairs", f.REPEATED, f.leaf("key")), converted=f.MAP),
        "[1,2]",
    ),
}


@pytest.mark.parametrize("shape", OLD_LISTS)
def test_old_shapes_of_list(db, path, shape):
    field, first = OLD_LISTS[shape]
    # The first row runs over a page's end.
    pages = f.page(1, f.levels(0) + f.levels(1) + f.integers(1))
    pages += f.page(2, f.levels(1, 0) + f.levels(1, 0) + f.integers(2))
    assert_reads(db, f.forge(path, [field], [(2, [f.chunk(3, pages)])]))
    assert db.execute("SELECT x FROM files").fetchall() == [(first,), ("[]",)]


def test_old_list_of_lists(db, path):
    inner = f.group("array", f.REPEATED, f.leaf("array", repetition=f.REPEATED), converted=f.LIST)
    pages = f.page(3, f.levels(0, 2, 1) + f.levels(2, 2, 2) + f.integers(1, 2, 3))
    assert_reads(db, f.forge(path, [lists_of(inner)], [(1, [f.chunk(3, pages)])]))
    assert db.execute("SELECT x FROM files").fetchall() == [("[[1,2],[3]]",)]


def test_bit_packed_levels_start_at_the_highest_bit(db, path):
    pages = f.page(3, bytes([0b01100000]) + f.integers(7, 8), level_encoding=f.BIT_PACKED)
    f.forge(path, [f.leaf("x", repetition=f.OPTIONAL)], [(3, [f.chunk(3, pages)])])
    assert_reads(db, path, pa.table({"x": [None, 7, 8]}))


def test_the_slips_of_old_writers(db, path):
    """A dictionary at offset 0, a short size, indexes of no bits, an empty page, a wrong total."""
    pages = f.dictionary_page(1, f.strings(b"only")) + f.page(0, b"")
    pages += f.page(2, bytes([0, 3]), f.RLE_DICTIONARY) + f.page(1, f.strings(b"plain"))
    pages += f.page(1, bytes([0, 2]), f.RLE_DICTIONARY)
    chunk = f.chunk(4, pages, {7: f.Long(5), 11: f.Long(0)})
    field = f.leaf("x", f.BYTE_ARRAY, converted=f.UTF8)
    f.forge(path, [field], [(0, [f.chunk(0, b"")]), (4, [chunk])], {3: f.Long(0)})
    assert_reads(db, path, pa.table({"x": ["only", "only", "plain", "only"]}))


def forge_alp(path, code, logarithm=3):
    """A vector for each width and exponent, and a short one at the end."""
    chance, bits, vectors = random.Random(3), 8 * struct.calcsize(code), []
    for width in range(bits + 1):
        length = 5 if width == bits else 2**logarithm
        exponent = width % (11 if code == "f" else 19)
        deltas = [chance.getrandbits(width) for _ in range(length)]
        odd = [(0, float("nan")), (2, 0.1), (length - 1, float("-inf"))][width % 4 :]
        powers = exponent, chance.randint(0, exponent)
        vectors.append(f.alp_vector(code, deltas, width, chance.randint(-999, 999), powers, odd))
    rows = bits * 2**logarithm + 5
    pages = f.alp_page(rows, *vectors, logarithm=logarithm)
    field = f.leaf("x", f.FLOAT if code == "f" else f.DOUBLE)
    return f.forge(path, [field], [(rows, [f.chunk(rows, pages, {2: [f.ALP]})])])


@pytest.mark.parametrize(("code", "logarithm"), [("f", 3), ("d", 3), ("f", 7), ("d", 6)])
def test_alp(db, path, code, logarithm):
    assert_reads(db, forge_alp(path, code, logarithm))
    db.execute("SELECT sieve_config('chunk_bytes', 500)")
    assert_reads(db, path)


@pytest.mark.parametrize(("unit", "digits"), [(1, 3), (2, 6), (3, 9)])
def test_timestamps_of_twelve_bytes(db, path, unit, digits):
    moments = {
        -62135596800000: "0001-01-01 00:00:00",
        -1: "1969-12-31 23:59:59.999",
        0: "1970-01-01 00:00:00",
        253402300799250: "9999-12-31 23:59:59.250",
    }
    stored = [(ms * 10 ** (digits - 3)).to_bytes(12, "little", signed=True) for ms in moments]
    field = f.leaf("x", f.FIXED, more={2: 12, 10: {8: {1: True, 2: {unit: {}}}}})
    chunk = f.chunk(4, f.page(4, b"".join(stored)), {12: {5: stored[-1], 6: stored[0]}})
    f.forge(path, [field], [(4, [chunk])], {7: [{1: {}}]})
    assert_reads(db, path, pa.table({"x": list(moments.values())}))
    assert db.execute("SELECT count(*) FROM files WHERE x < '1970'").fetchone() == (2,)


def test_an_unknown_annotation_leaves_the_stored_value(db, path):
    field = f.leaf("x", f.DOUBLE, more={10: {2555: {1: "later"}}})
    f.forge(path, [field], [(1, [f.chunk(1, f.page(1, struct.pack("<d", 1.5)))])])
    assert_reads(db, path, read_with_pyarrow(path))
