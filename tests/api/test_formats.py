"""Compressed files, JSON, and what pandas and Spark leave in frames and folders."""

import datetime as dt
import gzip
import json
import sqlite3

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sqlite_sieve

TEXTS = {
    "csv": "n,s\n" + "".join(f"{i},é{i}\n" for i in range(20000)),
    "jsonl": "".join(f'{{"n": {i}, "s": "é{i}"}}\n' for i in range(20000)),
}
PACKERS = {"gz": gzip.compress, "zst": lambda data: pa.compress(data, "zstd", asbytes=True)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def load(db, path, **options):
    db.execute("SELECT sieve_import('t', ?, ?)", (path, json.dumps(options)))
    return db.execute("SELECT * FROM t").fetchall()


def columns(db):
    return ", ".join(f"{c[1]} {c[2]}".strip() for c in db.execute("PRAGMA table_info(t)"))


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("kind", TEXTS)
def test_compressed_files_of_several_members(db, folder, kind, packer):
    data, pack = TEXTS[kind].encode("cp1252"), PACKERS[packer]
    (folder / f"a.{kind}.{packer}").write_bytes(pack(data[:1001]) + pack(data[1001:]))
    rows = load(db, f"a.{kind}.{packer}", encoding="windows-1252")
    assert rows == [(i, f"é{i}") for i in range(20000)]


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize(
    "spoil", [lambda b: b[:-3], lambda b: b[1:], lambda b: b + b"x", lambda _: b""]
)
def test_a_damaged_compressed_file_is_refused(db, folder, packer, spoil):
    (folder / f"a.csv.{packer}").write_bytes(spoil(PACKERS[packer](TEXTS["csv"].encode())))
    with pytest.raises(sqlite3.Error, match=f"a.csv.{packer} is cut short, damaged"):
        load(db, f"a.csv.{packer}")


OBJECTS = [
    {"n": 1, "x": 2, "s": "007", "flag": True, "in": {"a": [1]}, "any": 1},
    {},
    {"x": 0.5, "n": None, "N": 2**62, "flag": False, "any": "1", "in": [], "s": "é\n"},
]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, OBJECTS)),
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, OBJECTS)) + "\r\n",
        json.dumps(OBJECTS),
        "\ufeff\n" + json.dumps(OBJECTS, indent=2),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [1, 1 << 20])
def test_json(db, folder, text, chunk_bytes):
    (folder / "a.json").write_bytes(text.encode())
    assert repr(load(db, "a.json", chunk_bytes=chunk_bytes)) == repr(
        [
            (1, 2.0, "007", 1, '{"a":[1]}', 1, None),
            (None,) * 7,
            (None, 0.5, "é\n", 0, "[]", "1", 2**62),
        ]
    )
    assert columns(db) == "n INTEGER, x REAL, s TEXT, flag INTEGER, in TEXT, any, N_2 INTEGER"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n{"a": 2\n', "line 2: this is not JSON"),
        (b'{"a": 1}\0{"a": 2}\n', "line 1: this is not JSON"),
        (b'{\n "a": 1\n}', "line 1: .*one whole object on each line"),
        (b'[{"a": 1}, {"a"', "line 1: this is not JSON"),
        (b'{"a": 1}\n[1]\n', "line 2: this is not an object"),
        (b'[{"a": 1}, "{}"]', "item 2: this is not an object"),
        (b'{"a": 1, "a": 2}', 'line 1: the key "a" comes twice'),
        (b'{"a": 1}\n{"a": "\xe9"}', "line 2: .*not UTF-8"),
        (b"[]", "a.json is empty"),
        (b"", "a.json is empty"),
    ],
)
def test_bad_json(db, folder, content, message):
    (folder / "a.json").write_bytes(content)
    with pytest.raises(sqlite3.Error, match=message):
        load(db, "a.json")
    assert db.execute("SELECT count(*) FROM sqlite_schema").fetchone() == (0,)


FRAME = pd.DataFrame({"k": [10, 20, 30, 40], "v": [1, 2, 3, 4]})


@pytest.mark.parametrize(
    ("frame", "names", "last"),
    [
        (FRAME, "k INTEGER, v INTEGER", (40, 4)),
        (FRAME.set_index("k"), "v INTEGER, k INTEGER", (4, 40)),
        (FRAME.rename_axis("id"), "k INTEGER, v INTEGER, id INTEGER", (40, 4, 3)),
        (FRAME.set_index("k", drop=False), "k INTEGER, v INTEGER", (40, 4)),
        (FRAME[FRAME.v != 2], "k INTEGER, v INTEGER", (40, 4)),
        (FRAME.set_axis(list("abcd")), "k INTEGER, v INTEGER, index TEXT", (40, 4, "d")),
        (FRAME.set_index(["k", "v"]), "k INTEGER, v INTEGER", (40, 4)),
    ],
)
def test_an_index_is_kept_unless_it_only_numbers_the_rows(db, frame, names, last):
    assert sqlite_sieve.import_frame(db, "t", frame) == len(frame)
    assert columns(db) == names
    assert db.execute("SELECT * FROM t").fetchall()[-1] == last


def read_back(db, frame, way):
    if way == "frame":
        sqlite_sieve.import_frame(db, "t", frame)
        return
    frame.to_parquet("a.parquet")
    if way == "import":
        load(db, "a.parquet")
    else:
        db.execute("CREATE VIRTUAL TABLE t USING sieve_parquet('a.parquet')")


WAYS = pytest.mark.parametrize("way", ["frame", "import", "in place"])


ODD_NAME = 'é "€" \\ \t 😀 ,:]}'


@WAYS
@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.RangeIndex(4), []),
        (pd.Index([7, 1, 5, 2]), []),
        (pd.RangeIndex(4, name="id"), ["id"]),
        (pd.RangeIndex(10, -1, -3, name=ODD_NAME), [ODD_NAME]),
        (pd.RangeIndex(2**62, 2**62 + 7, 2, name=5), ["5"]),
        (pd.Index([7, 1, 5, 2], name=ODD_NAME), [ODD_NAME]),
        (pd.Index([7, 1, 5, 2], name="__index_level_0__"), ["__index_level_0__"]),
        (pd.Index(list("abcd")), ["index"]),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["x", None]), ["x", "level_1"]),
    ],
)
def test_an_index_is_the_same_through_parquet(db, way, index, names):
    frame = FRAME.set_axis(index)
    read_back(db, frame, way)
    cursor = db.execute("SELECT * FROM t")
    assert [column[0] for column in cursor.description] == ["k", "v", *names]
    levels = [index.get_level_values(i) for i in range(len(names))]
    assert cursor.fetchall() == list(zip(frame.k, frame.v, *levels, strict=True))


@pytest.mark.parametrize("offload", ["auto", "always"])
@pytest.mark.parametrize("step", [3, -3])
def test_a_range_index_across_row_groups(db, offload, step):
    index = pd.RangeIndex(-50, -50 + 5000 * step, step, name="id")
    frame = pd.DataFrame({"v": [i % 7 for i in range(5000)]}, index)
    frame.to_parquet("a.parquet", row_group_size=1500, write_page_index=True)
    db.execute("CREATE TABLE plain(v, id)")
    db.executemany("INSERT INTO plain VALUES (?, ?)", zip(frame.v, index, strict=True))
    assert load(db, "a.parquet", chunk_bytes=4000) == db.execute("SELECT * FROM plain").fetchall()
    db.execute("SELECT sieve_config('chunk_bytes', 4096), sieve_config('offload', ?)", (offload,))
    db.execute("CREATE VIRTUAL TABLE p USING sieve_parquet('a.parquet')")
    for test in ["1", f"id = {index[1499]}", f"id = {index[4000]}", f"id >= {index[3000]}"]:
        sql = f"SELECT count(*), min(id), max(id), sum(id * v) FROM {{}} WHERE {test}"
        (rewritten,) = db.execute("SELECT sieve_rewrite(?)", (sql.format("p"),)).fetchone()
        assert db.execute(rewritten).fetchall() == db.execute(sql.format("plain")).fetchall()


@pytest.mark.parametrize("index", [pd.RangeIndex(4, name="v"), pd.Index([7, 1, 5, 3], name="v")])
def test_an_index_with_a_columns_name_gets_a_suffix(db, index):
    read_back(db, FRAME.set_axis(index), "import")
    assert db.execute("SELECT v, v_3 FROM t").fetchall() == list(zip(FRAME.v, index, strict=True))


def test_pandas_metadata_that_does_not_fit_is_ignored(db):
    table = pa.Table.from_pandas(FRAME.rename_axis(ODD_NAME))
    whole = table.schema.metadata[b"pandas"]
    cut = [whole[:length] for length in range(whole.index(b'"step"') + 7)]
    for text in [*cut, whole.replace(b'"stop": 4', b'"stop": 5'), b'{"index_columns": ["no", 1]}']:
        pq.write_table(table.replace_schema_metadata({"pandas": text}), "a.parquet")
        assert load(db, "a.parquet") == list(zip(FRAME.k, FRAME.v, strict=True))
        db.execute("DROP TABLE t")


def test_pandas_metadata_may_hold_nan(db):
    table = pa.Table.from_pandas(FRAME.rename_axis("n"))
    text = table.schema.metadata[b"pandas"].replace(b"{", b'{"attributes": {"a": NaN}, ', 1)
    pq.write_table(table.replace_schema_metadata({"pandas": text}), "a.parquet")
    assert load(db, "a.parquet") == list(zip(FRAME.k, FRAME.v, range(4), strict=True))


@pytest.mark.parametrize("index", [[7, 1, 5, 2], list("abcd")])
def test_a_table_in_place_keeps_the_made_up_name_that_it_has(db, index):
    table = pa.Table.from_pandas(FRAME.set_axis(index))
    pq.write_table(table.replace_schema_metadata(), "a.parquet")
    db.execute("CREATE VIRTUAL TABLE p USING sieve_parquet('a.parquet')")
    pq.write_table(table, "a.parquet")
    assert [row[0] for row in db.execute("SELECT __index_level_0__ FROM p")] == index


@WAYS
def test_periods_read_as_pandas_prints_them(db, way):
    days = pd.Series(pd.to_datetime(["1969-11-30 01:02:03", None, "2024-03-25 00:00:00"]))
    frame = pd.DataFrame({unit: days.dt.to_period(unit) for unit in ["Y", "Q", "M", "D", "s"]})
    read_back(db, frame, way)
    expected = [tuple(None if pd.isna(p) else str(p) for p in row) for row in frame.to_numpy()]
    assert db.execute("SELECT * FROM t").fetchall() == expected


@WAYS
def test_other_periods_are_refused(db, way):
    frame = pd.DataFrame({"week": pd.period_range("2024-01-01", periods=2, freq="W")})
    with pytest.raises(sqlite3.Error, match=r"week.*astype\(str\)"):
        read_back(db, frame, way)
        db.execute("SELECT * FROM t").fetchall()


@pytest.mark.parametrize("offload", ["auto", "always"])
def test_durations_in_parquet_are_seconds(db, offload):
    spans = [dt.timedelta(seconds=90), None, dt.timedelta(seconds=-2)]
    table = {"in": pa.array([[span] for span in spans], pa.list_(pa.duration("s"))), "n": [1, 2, 3]}
    table |= {unit: pa.array(spans, pa.duration(unit)) for unit in ["s", "ms", "us", "ns"]}
    pq.write_table(pa.table(table), "a.parquet")
    assert load(db, "a.parquet")[0] == ("[90]", 1, 90, 90, 90, 90)
    db.execute("CREATE VIRTUAL TABLE p USING sieve_parquet('a.parquet')")
    db.execute("SELECT sieve_config('offload', ?)", (offload,))
    sql = "SELECT sum(s), sum(ms), min(us) FROM p WHERE ns < 100"
    (rewritten,) = db.execute("SELECT sieve_rewrite(?)", (sql,)).fetchone()
    assert db.execute(rewritten).fetchall() == [(88, 88, -2)]


def write_part(folder, name, value):
    (folder / name).mkdir(parents=True)
    pq.write_table(pa.table({"v": [value]}), folder / name / "part.parquet")


def test_padded_folders_are_numbers_unless_they_are_codes(db, folder):
    write_part(folder, "month=01/zip=01234", 1)
    write_part(folder, "month=12/zip=99999", 2)
    assert load(db, "*/*/*.parquet") == [(1, 1, "01234"), (2, 12, "99999")]
    db.execute("CREATE VIRTUAL TABLE p USING sieve_parquet('*/*/*.parquet')")
    assert db.execute("SELECT v FROM p WHERE month = 1 AND month = '01'").fetchall() == [(1,)]
    db.executescript("DROP TABLE t; CREATE TABLE t(v, month TEXT)")
    assert load(db, "*/*/*.parquet", if_exists="append") == [(1, "01"), (2, "12")]


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ("_set/**/*.parquet", [2, 1]),
        ("_set/*/*.parquet", [2, 1]),
        ("_set/_temporary/*/*.parquet", [4]),
        ("_set/_t*/*.parquet", [8]),
    ],
)
def test_globs_leave_out_the_folders_of_unfinished_jobs(db, folder, pattern, values):
    for name, value in {"a": 1, "_k=1": 2, "_temporary": 8, "_temporary/0": 4}.items():
        write_part(folder, f"_set/{name}", value)
    assert [row[0] for row in load(db, pattern)] == values
