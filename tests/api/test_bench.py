"""The benchmark's data follows the specification, and its checks can fail."""

import json
import os
import re
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import pyarrow
import pytest

from benchmark.answers import Answer, difference
from benchmark.datasets import Ssb
from benchmark.engines import Sqlite
from benchmark.hits import Hits
from benchmark.report import geometric_means

TOOLS = Path(__file__).resolve().parents[2] / "tools"


@pytest.fixture(scope="module")
def ssb():
    dataset = Ssb(0.1)
    db = duckdb.connect()
    for table, columns in dataset.tables().items():
        db.register(table, pyarrow.table(dataset.stream(table, columns)))
    return db


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT count(*), min(d_datekey), max(d_datekey) FROM date", (2557, 19920101, 19981231)),
        (
            "SELECT d_date, d_dayofweek, d_yearmonth, d_yearmonthnum, d_lastdayinmonthfl FROM date"
            " WHERE d_datekey = 19960229",
            ("February 29, 1996", "Thursday", "Feb1996", 199602, 1),
        ),
        (
            "SELECT count(*), count(DISTINCT (c_region, c_nation)), count(DISTINCT c_city)"
            " FROM customer",
            (3000, 25, 250),
        ),
        (
            "SELECT count(*), count(DISTINCT p_category), count(DISTINCT p_brand1) FROM part",
            (20000, 25, 1000),
        ),
        (
            "SELECT count(DISTINCT lo_orderkey), round(count(*), -4), max(lo_linenumber),"
            " max(lo_orderdate), max(lo_quantity), max(lo_discount), max(lo_tax) FROM lineorder",
            (150000, 600000, 7, 19980802, 50, 10, 8),
        ),
        (
            "SELECT count(DISTINCT lo_custkey), max(lo_custkey),"
            " count(*) FILTER (lo_custkey % 3 = 0), max(lo_partkey), max(lo_suppkey),"
            " bool_and(lo_revenue = lo_extendedprice * (100 - lo_discount) // 100) FROM lineorder",
            (2000, 2999, 0, 20000, 200, True),
        ),
    ],
)
def test_ssb_follows_the_specification(ssb, sql, expected):
    assert ssb.execute(sql).fetchone() == expected


def test_rows_do_not_depend_on_pieces_or_columns(ssb, monkeypatch):
    monkeypatch.setattr(Ssb, "PIECE_UNITS", 9973)
    columns = {"lo_suppkey": "INTEGER", "lo_shipmode": "TEXT"}
    some = pyarrow.table(Ssb(0.1).stream("lineorder", columns))
    every = ssb.execute("SELECT lo_suppkey, lo_shipmode FROM lineorder").fetchall()
    assert list(zip(*some.to_pydict().values(), strict=True)) == every


@pytest.mark.parametrize(
    ("rows", "same"),
    [
        ([("1995-01-02", 7), ("b", 7.0000000000001), (None, 2.5)], True),
        ([("b", 7), ("1995-01-02", 7), (None, 2.5)], True),
        ([(None, 2.5), ("1995-01-02", 7), ("b", 7)], False),
        ([("1995-01-02", 7), ("b", 7.00001), (None, 2.5)], False),
        ([("1995-01-02", 7), ("b", 7), ("", 2.5)], False),
        ([("1995-01-02", 7), ("b", 7)], False),
    ],
)
def test_only_ties_and_rounding_may_differ(rows, same):
    names = ["name", "total"]
    reference = Answer(names, [(date(1995, 1, 2), Decimal("7.00")), ("b", 7), (None, 2.5)])
    assert (difference("... ORDER BY total DESC", Answer(names, rows), reference) is None) == same


def test_page_views_have_their_shape(tmp_path):
    (tmp_path / "q.sql").write_text(
        "SELECT URL FROM hits WHERE UserID = 77 ORDER BY Title LIMIT 3;"
    )
    dataset = Hits(0.01, tmp_path / "q.sql")
    assert dataset.without_ties(dataset.queries["q00"], 1).endswith("ORDER BY Title, 1 LIMIT 3")
    db = duckdb.connect()
    db.register("hits", pyarrow.table(dataset.stream("hits", dataset.tables()["hits"])))
    distinct = ("WatchID", "UserID", "URL", "Title", "SearchPhrase")
    shares = [f"count(DISTINCT {column}) / count(*)" for column in distinct]
    shares += ["avg((SearchPhrase <> '')::INT)", "avg((CounterID = 62)::INT)", "avg(length(URL))"]
    row = db.execute(f"SELECT {', '.join(shares)}, count(DISTINCT EventDate) FROM hits").fetchone()
    assert row == pytest.approx((1, 1 / 6, 0.2, 0.1, 0.06, 0.13, 0.007, 80, 17), rel=0.15)


def test_large_integers_are_compared_exactly():
    assert difference("", Answer(["n"], [(10**15,)]), Answer(["n"], [(10**15 + 1,)]))


def test_a_missing_time_leaves_no_mean():
    rows = [{"query": "a", "x": 2.0, "y": 1.0}, {"query": "b", "x": 8.0, "y": None}]
    means = geometric_means(rows, ["x", "y"])
    assert (means["x"], means["y"]) == (pytest.approx(4), None)


def test_a_slow_peer_is_stopped_at_the_cap():
    endless = "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    timing = Sqlite().time(endless, runs=1, cap=0.05)
    assert (timing.warm, timing.answers) == (0.05, ())


@pytest.mark.skipif("SIEVE_SANITIZED" in os.environ, reason="it would only repeat other tests")
def test_a_run_checks_answers_and_writes_figures_and_a_chart(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{TOOLS}:{TOOLS}/python/src", prepend=":")
    options = "--scale 0.01 --queries q1.1,q2.1 --runs 1 --folder . --json f.json --chart c.svg"
    command = [sys.executable, "-m", "benchmark", "ssb", "cold", "first", "load", *options.split()]
    subprocess.run(command, cwd=tmp_path, check=True)
    tables = json.loads((tmp_path / "f.json").read_text())["tables"]
    *queries, means = tables["SSB, scale 0.01"]
    assert [(q["query"], q["answer"], q["on device"]) for q in queries] == [
        ("q1.1", "= sqlite, duckdb", True),
        ("q2.1", "= sqlite, duckdb", True),
    ]
    assert means["sieve ms"] == pytest.approx(
        (queries[0]["sieve ms"] * queries[1]["sieve ms"]) ** 0.5
    )
    *firsts, _ = tables["SSB, scale 0.01, from connecting to the last row"]
    assert [query["answer"] for query in firsts] == ["= sqlite, duckdb"] * 2
    assert "q2.1" in ElementTree.parse(tmp_path / "c.svg").getroot().itertext()


@pytest.mark.skipif("SIEVE_SANITIZED" in os.environ, reason="it would only repeat other tests")
def test_the_dashboard_is_checked_before_and_after_its_writes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{TOOLS}:{TOOLS}/python/src", prepend=":")
    options = "dashboard --scale 0.01 --runs 1 --peers sqlite --folder . --json f.json"
    subprocess.run([sys.executable, "-m", "benchmark", *options.split()], cwd=tmp_path, check=True)
    tables = json.loads((tmp_path / "f.json").read_text())["tables"]
    answers = [row["answer"] for rows in tables.values() for row in rows if "answer" in row]
    assert answers == ["= sqlite"] * 3 * 29


def test_the_benchmark_installs_all_that_it_imports():
    source = "".join(path.read_text() for path in (TOOLS / "benchmark").rglob("*.py"))
    imported = set(re.findall(r"^(?:import|from) (\w+)", source, re.MULTILINE))
    outside = imported - sys.stdlib_module_names - {"benchmark", "sqlite_sieve"}
    assert "duckdb" in outside
    assert outside <= set((TOOLS / "requirements/bench.txt").read_text().split())
