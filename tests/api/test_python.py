"""The package sqlite_sieve, from the checkout. test_packaging.py installs it."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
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
