"""Damaged and oversized Parquet files get an error that names the file and the place."""

import os
import random
import re
import sqlite3

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parquet_forge as f
from parquet_oracle import mount

NUMBER, TEXT = f.leaf("x"), f.leaf("x", f.BYTE_ARRAY, converted=f.UTF8)
MAYBE, MANY = f.leaf("x", repetition=f.OPTIONAL), f.leaf("x", repetition=f.REPEATED)
REAL = f.leaf("x", f.FLOAT)
TWO = f.integers(1, 2)
DICTIONARY = f.dictionary_page(2, TWO)
DELTAS = bytes([128, 1, 4, 2])  # blocks of 128 in 4 miniblocks, and 2 values


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bad.parquet"


def read_in_place(db, path):
    mount(db, path)
    return db.execute("SELECT * FROM files").fetchall()


def read_by_import(db, path):
    db.execute("SELECT sieve_import('loaded', ?, '{\"format\": \"parquet\"}')", (str(path),))
    rows = db.execute("SELECT * FROM loaded").fetchall()
    db.execute("DROP TABLE loaded")
    return rows


def assert_refused(db, path, message):
    for read in (read_in_place, read_by_import):
        with pytest.raises(sqlite3.Error, match=f"{re.escape(path.name)}.*{message}"):
            read(db, path)
        assert not db.in_transaction
    assert not db.execute("SELECT * FROM sqlite_master WHERE name LIKE 'loaded%'").fetchall()


# Each is a column that should have two rows.
BAD_PAGES = {
    "too few values": (NUMBER, f.page(2, f.integers(1)), "values are corrupt"),
    "too few pages": (NUMBER, f.page(1, f.integers(1)), "outside the data"),
    "too many values": (NUMBER, f.page(3, f.integers(1, 2, 3)), "do not fit the footer"),
    "negative count": (NUMBER, f.page(-1, TWO), "header is corrupt"),
    "negative size": (NUMBER, f.page(2, TWO, header={3: -8}), "header is corrupt"),
    "no header": (NUMBER, b"\xff" * 40, "header is corrupt"),
    "past the end": (NUMBER, f.page(2, TWO, header={3: 9999}), "past the end"),
    "page too large": (NUMBER, f.page(2, TWO, header={2: 2**31 - 1}), "limit of 1073741824"),
    "cannot expand": (NUMBER, f.page(2, TWO, header={2: 2**30}), "cannot expand"),
    "checksum": (NUMBER, f.page(2, TWO, header={4: 1}), "checksum"),
    "unknown encoding": (NUMBER, f.page(2, TWO, 77), "encoding number 77"),
    "alp vector": (REAL, f.alp_page(2, f.alp_vector("f", [1], 8)), "values are corrupt"),
    "alp width": (REAL, f.alp_page(2, f.alp_vector("f", [1, 2], 33)), "values are corrupt"),
    "alp exponent": (REAL, f.alp_page(2, f.alp_vector("f", [], powers=(11, 0))), "are corrupt"),
    "alp exception": (REAL, f.alp_page(2, f.alp_vector("f", [], exceptions=[(2, 0)])), "corrupt"),
    "wrong encoding": (TEXT, f.page(2, TWO, 5), "encoding number 5"),
    "long string": (TEXT, f.page(2, f.integers(-1, 0)), "values are corrupt"),
    "no dictionary": (NUMBER, f.page(2, bytes([1, 4, 0]), 8), "dictionary is missing"),
    "index too high": (NUMBER, DICTIONARY + f.page(2, bytes([2, 4, 2]), 8), "values are corrupt"),
    "index too wide": (NUMBER, DICTIONARY + f.page(2, bytes([33, 4, 0]), 8), "values are corrupt"),
    "two dictionaries": (NUMBER, DICTIONARY * 2 + f.page(2, TWO), "do not fit the footer"),
    "huge dictionary": (
        NUMBER,
        f.dictionary_page(2**31 - 1, TWO) + f.page(2, bytes([1, 4, 0]), 8),
        "dictionary's values are corrupt",
    ),
    "level too high": (MAYBE, f.page(2, f.levels(1, 2) + TWO), "levels are corrupt"),
    "too few levels": (MAYBE, f.page(2, f.levels(1) + TWO), "levels are corrupt"),
    "long levels": (MAYBE, f.page(2, f.integers(99) + TWO), "levels are corrupt"),
    "starts mid-row": (MANY, f.page(2, f.levels(1, 0) + f.levels(1, 1) + TWO), "levels are"),
    "too few rows": (MANY, f.page(2, f.levels(0, 1) + f.levels(1, 1) + TWO), "levels are"),
    "wide deltas": (NUMBER, f.page(2, DELTAS + bytes([0, 0, 65] + [0] * 99), 5), "values are"),
    "no miniblocks": (NUMBER, f.page(2, bytes([128, 1, 0, 2, 0]), 5), "values are corrupt"),
    "prefix of nothing": (
        TEXT,
        f.page(2, (DELTAS + bytes([2] + [0] * 5)) * 2 + b"ab", 7),
        "values",
    ),
    "ragged streams": (NUMBER, f.page(2, TWO + b"x", 9), "values are corrupt"),
}


@pytest.mark.parametrize("case", BAD_PAGES)
def test_bad_pages(db, path, case):
    field, pages, message = BAD_PAGES[case]
    f.forge(path, [field], [(2, [f.chunk(2, pages)])])
    assert_refused(db, path, rf"at byte \d+ \(column 'x', row group 0\): .*{message}")


def nest(depth):
    return f.group("g", f.OPTIONAL, nest(depth - 1)) if depth > 1 else NUMBER


GOOD = f.page(2, TWO)
BAD_FOOTERS = {
    "no columns": ([], [], "no columns"),
    "unknown type": ([f.leaf("x", 9)], [], "field 'x'.*type"),
    "no length": ([f.leaf("x", f.FIXED)], [], "field 'x'.*length"),
    "missing fields": ([[{3: 0, 4: "g", 5: 2**31 - 1}]], [], "field 'g'.*missing"),
    "deep": ([nest(101)], [], "limit of 100 levels"),
    "scale": ([f.leaf("x", converted=f.DECIMAL, more={7: 77})], [], "limit is 76"),
    "missing column": ([NUMBER, NUMBER], [(2, [f.chunk(2, GOOD)])], "row group 0"),
    "uneven columns": ([NUMBER], [(3, [f.chunk(2, GOOD)])], "row group 0.*3 rows"),
    "negative rows": ([NUMBER], [(-2, [f.chunk(2, GOOD)])], "row group 0"),
    "too many rows": ([NUMBER], [(2**62, [f.chunk(2**62, GOOD)])], "limit of"),
    "offset": ([NUMBER], [(2, [f.chunk(2, GOOD, {9: f.Long(2**62)})])], "outside the data"),
    "lzo": ([NUMBER], [(2, [f.chunk(2, GOOD, {4: 3})])], "no lzo codec"),
    "unknown codec": ([NUMBER], [(2, [f.chunk(2, GOOD, {4: 99})])], "codec number 99"),
    "not zstd": ([NUMBER], [(2, [f.chunk(2, GOOD, {4: 6})])], "corrupt.*zstd"),
    "elsewhere": ([NUMBER], [(2, [f.chunk(2, GOOD, outer={1: "other"})])], "another file"),
    "encrypted": ([NUMBER], [(2, [f.chunk(2, GOOD, outer={8: {1: {}}})])], "encrypted"),
}


@pytest.mark.parametrize("case", BAD_FOOTERS)
def test_bad_footers(db, path, case):
    fields, groups, message = BAD_FOOTERS[case]
    assert_refused(db, f.forge(path, fields, groups), message)


def test_entries_left_over_after_the_last_row(db, path):
    pages = f.page(2, f.levels(0, 0) + f.levels(1, 1) + TWO)
    assert_refused(db, f.forge(path, [MANY], [(1, [f.chunk(2, pages)])]), "levels are corrupt")


def test_the_deepest_nesting_is_read(db, path):
    f.forge(path, [nest(100)], [(1, [f.chunk(1, f.page(1, f.levels(99) + f.integers(5)))])])
    assert read_in_place(db, path) == [('{"g":' * 98 + '{"x":5}' + "}" * 98,)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PAR1", "byte 4"),
        (b"day,store\n2024-01-01,7\n", "not a Parquet file"),
        (b"PARE" + bytes(20) + b"PARE", "encrypted"),
        (b"PAR1" + bytes(20), "byte 24.*truncated"),
        (b"PAR1" + bytes(20) + f.integers(21) + b"PAR1", "length at byte 24"),
        (b"PAR1\x29\xfc\xff\xff\xff\x07" + f.integers(6) + b"PAR1", r"corrupt at byte \d+"),
        (b"PAR1" + b"\xfc" * 5000 + f.integers(5000) + b"PAR1", r"corrupt at byte \d+"),
    ],
    ids=["short", "csv", "encrypted", "truncated", "length", "huge list", "deep struct"],
)
def test_bad_frames(db, path, content, message):
    path.write_bytes(content)
    assert_refused(db, path, message)


def test_a_footer_past_the_limit_is_not_read(db, path):
    with path.open("wb") as file:
        file.write(b"PAR1")
        file.seek(2**29)
        file.write(f.integers(2**28 + 1) + b"PAR1")
    assert_refused(db, path, "limit is 268435456")


def test_a_named_pipe_does_not_hang(db, path):
    os.mkfifo(path)
    with pytest.raises(sqlite3.Error, match="not a regular file"):
        mount(db, path)


def test_checksums_catch_any_change_to_a_page(db, path):
    pq.write_table(
        pa.table({"x": [f"word {i % 9}" for i in range(99)]}), path, write_page_checksum=True
    )
    whole, pages = path.read_bytes(), pq.read_metadata(path).row_group(0).column(0)
    for end in (pages.data_page_offset, 4 + pages.total_compressed_size):
        path.write_bytes(whole[: end - 1] + bytes([whole[end - 1] ^ 1]) + whole[end:])
        assert_refused(db, path, "checksum")


def test_random_damage_gives_rows_or_an_error_with_the_name(db, path):
    table = pa.table(
        {"n": [1, None, 3] * 9, "s": ["a", "bc", None] * 9, "l": [[1.5], [], None] * 9}
    )
    pq.write_table(table, path, compression="none", store_schema=False)
    whole, chance, refused = path.read_bytes(), random.Random(3), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.write_bytes(damaged)
        try:
            mount(db, path)
            db.execute("CREATE TABLE copy AS SELECT * FROM files")
            assert db.execute("SELECT count(*) FROM copy").fetchone()[0] in (0, 27)
            db.execute("DROP TABLE copy")
        except sqlite3.Error as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 30
