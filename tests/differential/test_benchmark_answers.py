"""The queries of SSB and TPC-H give SQLite's answers on the device, at a small scale."""

import os
from contextlib import closing

import pytest

from benchmark.datasets import Ssb, Tpch
from benchmark.engines import Sqlite, definition
from conftest import ROOT
from device_answers import assert_same_rows, device_rows
from differential.database import open_database

# Compiling all 22 takes minutes on PoCL, so the others need SIEVE_THOROUGH=1.
USUAL_TPCH = ["q01", "q13", "q15", "q17", "q21"]


def names(benchmark):
    return sorted(path.stem for path in (ROOT / "sql" / benchmark).glob("q*.sql"))


def databases(dataset, library, path):
    """Yields the queries, the rows in column tables, and the same rows in ordinary ones."""
    tables = dataset.tables()
    with closing(Sqlite(path)) as reference, closing(open_database(library)) as db:
        reference.load(dataset, tables)
        db.execute("ATTACH ? AS plain", [str(path)])
        for table, columns in tables.items():
            db.execute(f"CREATE VIRTUAL TABLE {table} USING sieve({definition(columns)})")
            db.execute(f"INSERT INTO main.{table} SELECT * FROM plain.{table}")
        db.execute("DETACH plain")
        yield dataset.queries, db, reference.db


@pytest.fixture(scope="module")
def ssb(library, tmp_path_factory):
    yield from databases(Ssb(0.02), library, tmp_path_factory.mktemp("ssb") / "plain.db")


@pytest.fixture(scope="module")
def tpch(library, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    yield from databases(Tpch(0.01, folder), library, folder / "plain.db")


@pytest.mark.parametrize("name", names("ssb"))
def test_ssb(ssb, name):
    queries, db, reference = ssb
    assert_same_rows(device_rows(db, queries[name]), reference.execute(queries[name]).fetchall())


@pytest.mark.parametrize("name", names("tpch") if os.environ.get("SIEVE_THOROUGH") else USUAL_TPCH)
def test_tpch(tpch, name):
    queries, db, reference = tpch
    assert_same_rows(device_rows(db, queries[name]), reference.execute(queries[name]).fetchall())
