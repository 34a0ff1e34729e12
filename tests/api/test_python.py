"""The package sqlite_sieve, from the checkout. test_packaging.py installs it."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pandas
import polars
import pyarrow
import pytest
import sqlalchemy

import sqlite_sieve
from manual import run_python_examples

COLUMNS = "city TEXT, amount INTEGER"
ROWS = [("Lima", 5), ("Oslo", 7), ("Lima", None), (None, 1), ("Oslo", 2)]
QUERY = "SELECT city, sum(amount) AS total FROM sales WHERE amount > ? GROUP BY city"
TOTALS = [("Lima", 5), ("Oslo", 9)]


@pytest.fixture(autouse=True)
def checkout_library(library, monkeypatch):
    monkeypatch.setenv("SIEVE_LIBRARY", str(library))


def fill(db):
    db.execute(f"CREATE VIRTUAL TABLE sales USING sieve({COLUMNS})")
    db.executemany("INSERT INTO sales VALUES (?, ?)", ROWS)
    db.commit()
    db.execute("SELECT sieve_config('offload', 'always')").fetchall()
    return db


@pytest.fixture
def sales():
    db = fill(sqlite_sieve.connect(":memory:"))
    yield db
    db.close()


@pytest.fixture
def on_device(db):
    """Fails a test that launched no kernel. The counter is the process's."""
    sql = "SELECT value FROM sieve_stats WHERE name = 'kernel_launches'"
    before = db.execute(sql).fetchall()
    yield
    assert db.execute(sql).fetchall() > before


@pytest.mark.usefixtures("on_device")
class TestUnchangedSql:
    def test_connection(self, sales):
        assert isinstance(sales, sqlite3.Connection)
        assert sales.execute(QUERY, [1]).fetchall() == TOTALS

    def test_cursor_keeps_names_and_named_parameters(self, sales):
        cursor = sales.cursor().execute(QUERY.replace("?", ":least"), {"least": 1})
        assert [column[0] for column in cursor.description] == ["city", "total"]
        assert cursor.fetchall() == TOTALS

    def test_factories(self, sales):
        sales.text_factory = bytes
        sales.row_factory = lambda cursor, row: {cursor.description[0][0]: row[0]}
        assert sales.execute(QUERY, [1]).fetchall() == [{"city": b"Lima"}, {"city": b"Oslo"}]

    def test_insert_select_joins_the_transaction(self, sales):
        sales.execute(f"CREATE TABLE totals({COLUMNS})")
        assert sales.executemany(f"INSERT INTO totals {QUERY}", [[1], [5]]).rowcount == 3
        sales.rollback()
        assert sales.execute("SELECT count(*) FROM totals").fetchone() == (0,)

    def test_pandas(self, sales):
        frame = pandas.read_sql(QUERY, sales, params=[1])
        assert frame.to_dict("list") == {"city": ["Lima", "Oslo"], "total": [5, 9]}

    def test_sqlalchemy(self, tmp_path):
        fill(sqlite_sieve.connect(tmp_path / "a.db")).close()
        engine = sqlalchemy.create_engine(
            f"sqlite:///{tmp_path}/a.db", connect_args={"factory": sqlite_sieve.Connection}
        )
        table = sqlalchemy.Table("sales", sqlalchemy.MetaData(), autoload_with=engine)
        query = sqlalchemy.select(table.c.city, sqlalchemy.func.sum(table.c.amount))
        with engine.connect() as connection:
            connection.exec_driver_sql("SELECT sieve_config('offload', 'always')").all()
            rows = connection.execute(query.where(table.c.amount > 1).group_by(table.c.city))
            assert rows.all() == TOTALS
        engine.dispose()

    def test_python_that_cannot_load_extensions(self, monkeypatch):
        monkeypatch.setattr(sqlite_sieve.library, "CAN_LOAD_EXTENSIONS", False)
        assert fill(sqlite_sieve.connect(":memory:")).execute(QUERY, [1]).fetchall() == TOTALS
        with pytest.raises(sqlite3.OperationalError, match="no such function"):
            sqlite3.connect(":memory:").execute("SELECT sieve_version()")

    def test_frames_come_out(self, sales):
        table = sqlite_sieve.query_arrow(sales, QUERY, [1])
        assert table.to_pydict() == {"city": ["Lima", "Oslo"], "total": [5, 9]}
        assert polars.DataFrame(table).rows() == TOTALS


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("SELECT nothing_here FROM sales", ()),
        ("SELECT FROM sales", ()),
        ("SELECT count(*) FROM sales; SELECT 2", ()),
        ("SELECT count(*) FROM sales\0", ()),
        (QUERY, ()),
        (QUERY, (1, 2)),
        (b"SELECT 1", ()),
    ],
)
def test_errors_are_sqlite3s(sales, sql, parameters):
    ordinary = sqlite3.connect(":memory:")
    ordinary.execute(f"CREATE TABLE sales({COLUMNS})")
    errors = []
    for db in (ordinary, sales):
        with pytest.raises((sqlite3.Error, TypeError)) as raised:
            db.execute(sql, parameters)
        errors.append((raised.type, str(raised.value)))
    assert errors[0] == errors[1]


def test_load_leaves_extension_loading_off(library):
    db = sqlite3.connect(":memory:")
    sqlite_sieve.load(db)
    assert sqlite_sieve.loadable_path() == str(library)
    assert fill(db).execute(QUERY, [1]).fetchall() == TOTALS
    with pytest.raises(sqlite3.OperationalError, match="not authorized"):
        db.execute("SELECT load_extension(?)", [str(library)])


def test_load_says_what_to_do_without_extension_loading():
    with pytest.raises(sqlite3.NotSupportedError, match=r"sqlite_sieve\.connect\(\)"):
        sqlite_sieve.load(object())


@pytest.mark.parametrize("make", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_frames_go_in(sales, make):
    frame = make({"name": ["ä", None], "price": [1.5, 2.25], "day": [date(2024, 2, 29), None]})
    assert sqlite_sieve.import_frame(sales, "a b", frame) == 2
    assert sqlite_sieve.import_frame(sales, "a b", frame, if_exists="append") == 2
    rows = sqlite3.Cursor(sales).execute('SELECT * FROM "a b"').fetchall()
    assert rows == [("ä", 1.5, "2024-02-29"), (None, 2.25, None)] * 2


def test_a_failing_stream_imports_nothing(sales):
    batch = pyarrow.record_batch({"city": ["Pune"], "amount": [3]})

    def batches():
        yield batch
        raise ValueError("the source broke")

    reader = pyarrow.RecordBatchReader.from_batches(batch.schema, batches())
    with pytest.raises(sqlite3.Error, match="the source broke"):
        sqlite_sieve.import_frame(sales, "sales", reader, if_exists="append")
    assert sqlite3.Cursor(sales).execute("SELECT * FROM sales").fetchall() == ROWS


def test_what_is_no_frame_or_no_list_is_refused(sales):
    with pytest.raises(TypeError, match="a dict has no __arrow_c_stream__"):
        sqlite_sieve.import_frame(sales, "t", {"a": [1]})
    with pytest.raises(TypeError, match="a tuple or a list"):
        sqlite_sieve.query_arrow(sales, QUERY, {"a": 1})


def test_threads_exchange_their_own_frames():
    def round_trip(number):
        db = sqlite_sieve.connect(":memory:")
        sqlite_sieve.import_frame(db, "t", pyarrow.table({"n": [number] * 100}))
        return sqlite_sieve.query_arrow(db, "SELECT sum(n) AS n FROM t")["n"][0].as_py()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(round_trip, range(20))) == list(range(0, 2000, 100))


@pytest.mark.usefixtures("on_device")
def test_the_manuals_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_python_examples("guide/python.md", capsys)


ODD = [None, 0, -1, 2**31, -(2**31), 2**63 - 1, -(2**63), -0.0, 1e300, "", "é\0😀", b"", b"\xff"]


@pytest.fixture
def long_tables():
    """The same rows in a column table of Sieve's and in a plain connection's table."""
    connections = sqlite_sieve.connect(":memory:"), sqlite3.connect(":memory:")
    creates = "CREATE VIRTUAL TABLE t USING sieve", "CREATE TABLE t"
    for db, create in zip(connections, creates, strict=True):
        db.execute(f'{create}(id INTEGER, "a ""b""" TEXT, odd)')
        rows = ((i, f"name {i % 15000}", ODD[i % len(ODD)]) for i in range(30000))
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
        db.commit()
    yield connections
    for db in connections:
        db.close()


@pytest.mark.parametrize("offload", ["auto", "always"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM t WHERE id >= 0;\n",
        'SELECT "a ""b""", count(*), max(id) FROM t GROUP BY 1 ORDER BY 3 DESC',
        "SELECT id / 3 AS n, printf('%.1f', avg(id)) FROM t GROUP BY 1",
        "SELECT odd, id FROM t WHERE id % 50 = 1 ORDER BY -id",
        *(f"SELECT id FROM t WHERE id < {rows}" for rows in (16, 17, 18, 512, 513)),
    ],
)
def test_a_long_result_is_fetched_as_sqlite3_does(long_tables, offload, sql):
    db, plain = long_tables
    db.execute("SELECT sieve_config('offload', ?)", [offload]).fetchall()
    expected = plain.execute(sql)
    rows = expected.fetchall()
    for _ in range(3):
        cursor = db.execute(sql)
        assert repr(cursor.fetchall()) == repr(rows)
        assert (cursor.description, cursor.rowcount) == (expected.description, -1)
        assert (cursor.fetchone(), cursor.fetchall()) == (None, [])


def test_many_groups_are_sorted_by_sieve_from_their_second_run(long_tables):
    db, _ = long_tables
    sorts = []
    for _ in range(2):
        db.execute("SELECT id / 2, sum(id) FROM t GROUP BY 1 ORDER BY 2 DESC").fetchall()
        sorts += db.execute("SELECT count(*) FROM sieve_profile WHERE operation = 'sort'")
    assert sorts == [(0,), (1,)]


@pytest.mark.parametrize("rows", [16, 17, 512, 513, 1000])
def test_fetchall_leaves_other_cursors_their_rows(long_tables, rows):
    db, _ = long_tables
    sql = "SELECT id FROM t WHERE id < ?"
    other = db.execute(sql, [2000])
    assert other.fetchone() == (0,)
    assert db.execute(sql, [rows]).fetchall() == [(i,) for i in range(rows)]
    assert other.fetchall() == [(i,) for i in range(1, 2000)]


def test_fetchall_takes_nothing_from_a_statement_that_only_looks_like_its_own(long_tables):
    db, _ = long_tables
    sql = "SELECT id FROM t"
    other, cursor = db.execute(sql), db.execute(sql)
    sqlite3.Cursor.execute(cursor, "SELECT -id FROM t")
    assert cursor.fetchall() == [(-i,) for i in range(30000)]
    assert len(other.fetchall()) == 30000
    (sorted_ids,) = db.execute("SELECT sieve_rewrite(?)", [f"{sql} ORDER BY -id"]).fetchone()
    assert db.execute(f"{sorted_ids} LIMIT 999").fetchall() == [(29999 - i,) for i in range(999)]


def test_a_long_result_goes_through_factories_and_converters(long_tables, monkeypatch):
    db, _ = long_tables
    db.row_factory = sqlite3.Row
    assert db.execute("SELECT id FROM t").fetchall()[-1]["id"] == 29999
    db.text_factory = bytes
    assert db.execute('SELECT "a ""b""" FROM t').fetchall()[-1][0] == b"name 14999"
    monkeypatch.setitem(sqlite3.converters, "TWICE", lambda text: text * 2)
    numbers = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 999)"
    with closing(sqlite_sieve.connect(":memory:", 5, sqlite3.PARSE_COLNAMES)) as typed:
        assert typed.execute(f'{numbers} SELECT i AS "i [twice]" FROM n').fetchall()[-1] == (
            b"999999",
        )


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT abs(-9223372036854775807 - (id = 9999)) FROM t", "integer overflow"),
        ("SELECT id, odd FROM t ORDER BY -id", "Could not decode to UTF-8 column 'odd'"),
    ],
)
def test_an_error_late_in_a_long_result_is_raised(long_tables, sql, message):
    db, _ = long_tables
    db.execute("UPDATE t SET odd = CAST(x'eda080' AS TEXT) WHERE id = 777")
    cursor = db.execute(sql)
    with pytest.raises(sqlite3.OperationalError, match=message):
        cursor.fetchall()
    assert cursor.execute("SELECT count(*) FROM t").fetchall() == [(30000,)]


@pytest.mark.parametrize("verdict", [sqlite3.SQLITE_DENY, sqlite3.SQLITE_IGNORE])
def test_a_long_result_needs_no_leave_of_the_authorizer(long_tables, verdict):
    db, _ = long_tables
    db.set_authorizer(lambda _, __, name, *___: verdict if name == "sieve_pickle_rows" else 0)
    assert db.execute("SELECT id FROM t").fetchall() == [(i,) for i in range(30000)]


def test_sql_alone_cannot_take_a_cursors_rows(sales):
    with pytest.raises(sqlite3.OperationalError, match="Python package's own use"):
        sales.execute("SELECT sieve_pickle_rows('SELECT 1')")


def test_repeated_texts_of_a_long_result_keep_their_values():
    texts = ["", "é", *("x" * (i % 5) + str(i) for i in range(3000))]
    data = [(i, texts[i * i % len(texts)], texts[i % 7]) for i in range(40000)]
    with closing(sqlite_sieve.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE t USING sieve(id INTEGER, a TEXT, b TEXT)")
        db.executemany("INSERT INTO t VALUES (?, ?, ?)", data)
        rows = db.execute("SELECT id, a, b FROM t ORDER BY -id").fetchall()
    assert rows == data[::-1]
    assert rows[-1][2] is rows[-8][2]
