"""Parquet pages that kernels expand and decode, value for value against pyarrow."""

import os
import random
import re
import sqlite3
import struct
import subprocess
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_forge as f
from device_answers import counter
from parquet_oracle import assert_same, mount, quote, read_with_pyarrow
from test_parquet_damage import BAD_PAGES, NUMBER
from test_parquet_values import FLAT, SMALL_PAGES

SNAPPY, LZ4 = 1, 7

# The simulator is slow. tools/safety gives it small work-groups, which fewer rows fill.
SIMULATED = os.environ.get("SIEVE_DEVICE") == "Oclgrind"
LONG = 200 if SIMULATED else 5000
large = pytest.mark.skipif(SIMULATED, reason="it takes too long in a simulator")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.parquet"


@pytest.fixture
def db(db):
    db.execute(
        "SELECT sieve_config('offload', 'always'), sieve_config('device_decoding', 'always')"
    )
    return db


def query(db, sql):
    return db.execute(db.execute("SELECT sieve_rewrite(?)", (sql,)).fetchone()[0])


def by_kernels(db):
    """How many values of the last query they decoded."""
    sql = "SELECT total(rows) FROM sieve_profile WHERE operation = 'decode' AND place <> 'host'"
    return db.execute(sql).fetchone()[0]


def check_columns(db, path, table=None):
    """Compares each flat column, and returns the names of those that kernels decoded."""
    table = read_with_pyarrow(path) if table is None else table
    mount(db, path)
    decoded = set()
    for field in table.schema:
        if not pa.types.is_nested(field.type):
            assert_same(query(db, f'SELECT "{field.name}" FROM files'), table.select([field.name]))
            decoded |= {field.name} if by_kernels(db) == table.num_rows else set()
    return decoded


@large
def test_the_apache_test_files(db, shared_data):
    decoded = {}
    for path in sorted((shared_data / "parquet-testing").glob("*.parquet")):
        if "corrupt" not in path.name:
            decoded[path.stem] = check_columns(db, path)
            continue
        mount(db, path)
        with pytest.raises(sqlite3.Error, match=rf"{path.name}' at byte \d+.*checksum"):
            query(db, "SELECT * FROM files").fetchall()
    assert len(decoded["alltypes_plain.snappy"]) == 11
    assert sum(map(bool, decoded.values())) >= 15


WORDS = {"flag", "i8", "i32", "u32", "decimal_4_2", "decimal_9_0", "span", "rising"}
TABLES = {"day", "stamp_us", "words", "bytes", "category", "decimal_38_10", "i64", "u64"}


@large
@pytest.mark.parametrize(
    ("options", "decoded"),
    [
        ({}, WORDS | TABLES),
        ({"use_dictionary": False, "data_page_version": "2.0", **SMALL_PAGES}, WORDS),
        ({"dictionary_pagesize_limit": 100, "write_page_index": True, **SMALL_PAGES}, WORDS),
        ({"store_decimal_as_integer": True, "write_statistics": False}, WORDS),
    ],
    ids=["default", "plain", "outgrown dictionary", "no statistics"],
)
def test_every_type(db, path, options, decoded):
    pq.write_table(FLAT, path, **options)
    assert check_columns(db, path) >= decoded


def make_numbers(rows):
    """Columns that compress into short copies, long ones, long literals and overlapping copies."""
    chance = random.Random(4)
    specials = [float("inf"), float("-inf"), 0.0, 1e-45, -1e-39, 5.5]
    return pa.table(
        {
            "prices": [chance.randrange(10**7) for _ in range(rows)],
            "noise": [chance.randrange(-(2**62), 2**62) for _ in range(rows)],
            "steps": pa.array([7 * i // rows - 2 for i in range(rows)], pa.int32()),
            "gaps": [chance.choice([None, i % 11]) for i in range(rows)],
            "runs": [None if i // 9 % 2 else i // 18 % 3 for i in range(rows)],
            "floats": pa.array(chance.choices([None, *specials], k=rows), pa.float32()),
            "doubles": [chance.gauss(0, 1e9) for _ in range(rows)],
            "cents": [Decimal(chance.randrange(-9999, 9999)).scaleb(-2) for _ in range(rows)],
        }
    )


@pytest.mark.parametrize(
    ("codec", "version"),
    [("snappy", "1.0"), ("lz4", "2.0"), ("none", "1.0"), ("zstd", "2.0")],
)
def test_long_pages(db, path, codec, version):
    table = make_numbers(LONG)
    options = {"compression": codec, "data_page_version": version, "write_page_checksum": True}
    pq.write_table(table, path, use_dictionary=["runs", "cents"], **options)
    assert check_columns(db, path) == set(table.column_names)
    sql = (
        "SELECT total(bytes) FROM sieve_profile WHERE operation = 'decompress' AND place <> 'host'"
    )
    assert (db.execute(sql).fetchone()[0] > 0) == (codec in ("snappy", "lz4"))


def test_deltas(db, path):
    table = make_numbers(LONG).select(["prices", "noise", "steps", "gaps"])
    wrapping = pa.array([-(2**31), 2**31 - 1, None, 0] * (LONG // 4), pa.int32())
    table = table.append_column("wrapping", wrapping)
    pq.write_table(table, path, use_dictionary=False, column_encoding="DELTA_BINARY_PACKED")
    assert check_columns(db, path) == set(table.column_names)


@large
@pytest.mark.parametrize("version", ["V1", "V2"])
def test_files_from_duckdb(db, path, version):
    rows = """SELECT i, i % 7 AS small, (nullif(i % 3, 0) * 1.25)::DECIMAL(15, 2) AS price,
        'kind ' || i % 5 AS kind, DATE '1999-12-30' + i::INT % 40 AS day, i % 2 = 0 AS even
        FROM range(2100) AS t(i)"""
    options = f"PARQUET_VERSION {version}, ROW_GROUP_SIZE 2048"
    duckdb.connect().execute(f"COPY ({rows}) TO {quote(path)} ({options})")
    assert check_columns(db, path) >= {"i", "price", "even"}


@pytest.mark.parametrize("setting", ["pass_bytes", "chunk_bytes", "batch_rows"])
def test_limits_cut_pages_apart_and_change_no_value(db, path, setting):
    table = make_numbers(400).select(["gaps", "cents"])
    pq.write_table(table, path, data_page_size=60, write_batch_size=70, row_group_size=300)
    db.execute("SELECT sieve_config(?, 90)", (setting,))
    assert check_columns(db, path) == set(table.column_names)


@large
def test_waves_stay_within_pass_bytes(db, path):
    rows, limit = 20_000, 1 << 15
    table = pa.table({"x": [i % 100 for i in range(rows)]})
    pq.write_table(table, path, use_dictionary=False, data_page_size=4000, write_batch_size=100)
    mount(db, path)
    db.execute("SELECT sieve_config('pass_bytes', ?)", (limit,))
    before = counter(db, "kernel_launches")
    assert query(db, "SELECT max(x) FROM files").fetchall() == [(99,)]
    assert by_kernels(db) == rows
    waves = (counter(db, "kernel_launches") - before) // 3
    assert waves >= 8 * rows / (limit / 2)


def test_pages_that_a_filter_rules_out_are_not_sent(db, path):
    table = pa.table({"k": range(3000), "v": [None if i % 7 else i for i in range(3000)]})
    pages = {"data_page_size": 900, "write_batch_size": 110, "write_page_index": True}
    pq.write_table(table, path, use_dictionary=False, **pages)
    db.execute("SELECT sieve_config('chunk_bytes', 9000)")
    mount(db, path)
    sql = "SELECT sum(v) FROM files WHERE k BETWEEN 1200 AND 1400"
    assert query(db, sql).fetchall() == [(sum(range(1204, 1401, 7)),)]
    assert 0 < by_kernels(db) < 3000


def forge(path, field, pages, metadata=None):
    """With bounds, so that nothing is read before the scan."""
    bounds = {5: f.integers(9), 6: f.integers(0)}
    return f.forge(path, [field], [(2, [f.chunk(2, pages, {12: bounds, **(metadata or {})})])])


FIVE = f.integers(5)
COPIES = {
    "one byte": (SNAPPY, bytes([8, 12]) + FIVE + bytes([1, 4])),
    "two bytes": (SNAPPY, bytes([8, 12]) + FIVE + bytes([14, 4, 0])),
    "four bytes": (SNAPPY, bytes([8, 252, 3, 0, 0, 0]) + FIVE + bytes([15, 4, 0, 0, 0])),
}
BAD_STREAMS = {
    "no size": (SNAPPY, bytes([0x88])),
    "other size": (SNAPPY, bytes([4, 12]) + FIVE),
    "too short": (SNAPPY, bytes([8, 12]) + FIVE),
    "too long": (SNAPPY, bytes([8, 12]) + FIVE + bytes([5, 4])),
    "literal past the end": (SNAPPY, bytes([8, 28]) + FIVE),
    "huge literal": (SNAPPY, bytes([8, 252, 255, 255, 255, 255]) + FIVE),
    "cut copy": (SNAPPY, bytes([8, 12]) + FIVE + bytes([14, 4])),
    "copy of itself": (SNAPPY, bytes([8, 12]) + FIVE + bytes([1, 0])),
    "copy from before": (SNAPPY, bytes([8, 12]) + FIVE + bytes([1, 5])),
    "copy from afar": (SNAPPY, bytes([8, 12]) + FIVE + bytes([15, 255, 255, 255, 255])),
    "lz4 too short": (LZ4, bytes([0x40]) + FIVE),
    "lz4 endless literal": (LZ4, bytes([0xF0] + [255] * 40)),
    "lz4 endless copy": (LZ4, bytes([0x4F]) + FIVE + bytes([4, 0] + [255] * 40)),
    "lz4 copy from before": (LZ4, bytes([0x40]) + FIVE + bytes([9, 0, 0])),
}


@pytest.mark.parametrize("case", COPIES)
def test_each_kind_of_snappy_element(db, path, case):
    codec, body = COPIES[case]
    forge(path, NUMBER, f.page(2, body, header={2: 8}), {4: codec})
    assert check_columns(db, path, pa.table({"x": [5, 5]})) == {"x"}
    assert db.execute("SELECT * FROM files").fetchall() == [(5,), (5,)]


def assert_names_the_page(db, path, message):
    mount(db, path)
    place = rf"{re.escape(path.name)}' at byte \d+ \(column 'x', row group 0\): .*{message}"
    with pytest.raises(sqlite3.Error, match=place):
        query(db, "SELECT x FROM files").fetchall()


@pytest.mark.parametrize("case", BAD_STREAMS)
def test_bad_streams(db, path, case):
    codec, body = BAD_STREAMS[case]
    forge(path, NUMBER, f.page(2, body, header={2: 8}), {4: codec})
    assert_names_the_page(db, path, "does not expand")


@pytest.mark.parametrize("case", BAD_PAGES)
def test_bad_pages(db, path, case):
    field, pages, message = BAD_PAGES[case]
    assert_names_the_page(db, forge(path, field, pages), message)


def test_statistics_that_lie(db, path):
    mount(db, forge(path, NUMBER, f.page(2, f.integers(1, 999))))
    with pytest.raises(sqlite3.DatabaseError, match="statistics"):
        query(db, "SELECT x FROM files").fetchall()


@pytest.mark.parametrize("codec", ["snappy", "lz4", "none"])
def test_random_damage_gives_what_the_host_gives(db, path, codec):
    def outcome(way):
        db.execute("SELECT sieve_config('device_decoding', ?)", (way,))
        path.write_bytes(damaged)  # which makes it a new file
        try:
            return query(db, "SELECT * FROM files").fetchall()
        except sqlite3.Error as error:
            return str(error)

    table = make_numbers(60).select(["gaps", "runs", "prices"])
    deltas = {"use_dictionary": ["gaps"], "column_encoding": {"runs": "DELTA_BINARY_PACKED"}}
    pq.write_table(table, path, compression=codec, **deltas)
    mount(db, path)
    whole, chance, refused = path.read_bytes(), random.Random(5), 0
    footer = len(whole) - 8 - struct.unpack("<i", whole[-8:-4])[0]
    for _ in range(25):
        damaged = bytearray(whole)
        damaged[chance.randrange(4, footer)] ^= 1 << chance.randrange(8)
        by_host = outcome("never")
        assert outcome("always") == by_host
        refused += isinstance(by_host, str)
    assert 0 < refused < 25


@large
def test_a_gpu_tries_both_ways_by_itself(shell, library, tmp_path):
    rows, commands = 1 << 20, [f".load {library}", "SELECT sieve_config('offload', 'always')"]
    for number, way in enumerate(["always", "auto", "auto", "auto", "auto"]):
        path = tmp_path / f"{number}.parquet"
        pq.write_table(pa.table({"x": pa.repeat(number, rows)}), path)
        commands += [
            f"SELECT 1 WHERE sieve_config('device_decoding', '{way}') IS NULL",
            f"SELECT * FROM sieve_query({quote(f'SELECT sum(x) FROM {quote(path)}')})",
            "SELECT max(place = 'gpu') FROM sieve_profile WHERE operation = 'decode'",
        ]
    environment = os.environ | {"SIEVE_GPU_SHAPE": "1"}
    printed = subprocess.check_output([shell, ":memory:", *commands], env=environment, text=True)
    numbers = [int(line.split("|")[0]) for line in printed.split()[1:]]
    assert numbers[::2] == [number * rows for number in range(5)]
    assert numbers[1::2] == [1, 0, 1, 0, 1]
