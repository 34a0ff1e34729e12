"""What a table's first scans read and keep. Each test starts a new process."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

ROWS = 1_500_000
COLUMNS = "id INTEGER, k INTEGER, x REAL, word TEXT, name TEXT"
MAKE_ROWS = f"""WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
SELECT i, nullif(i % 1000, 7), i % 997 / 4.0, nullif('w' || i % 13, 'w5'), 'n' || i * 7919 % 400009
FROM n"""

RUNNER = """
import json, sqlite3, sys
library, path, settings, statements = json.loads(sys.argv[1])
db = sqlite3.connect(path, isolation_level=None)
db.enable_load_extension(True)
db.load_extension(library)
for setting in settings.items():
    db.execute("SELECT sieve_config(?, ?)", setting).fetchall()
runs = []
for sql in statements:
    if sql.startswith("SELECT"):
        (sql,) = db.execute("SELECT sieve_rewrite(?)", [sql]).fetchone()
    rows = db.execute(sql).fetchall()
    runs.append([rows, dict(db.execute("SELECT name, value FROM sieve_stats"))])
print(json.dumps(runs))
"""


@pytest.fixture(scope="module")
def path(library, shell, tmp_path_factory):
    path = tmp_path_factory.mktemp("first") / "large.db"
    script = f"""CREATE TABLE plain({COLUMNS}); INSERT INTO plain {MAKE_ROWS};
      CREATE VIRTUAL TABLE t USING sieve({COLUMNS}); INSERT INTO t SELECT * FROM plain"""
    subprocess.run([shell, path, f".load {library}", script], check=True)
    return path


@pytest.fixture(params=["auto", "always"])
def run(library, path, request):
    def run_statements(*statements, path=path, **settings):
        """The counters after each, once its rows have proved to be those of the plain table."""
        texts = [sql.format("t") for sql in statements]
        settings |= {"threads": 2, "offload": request.param}
        arguments = json.dumps([str(library), str(path), settings, texts])
        printed = subprocess.check_output(
            [sys.executable, "-c", RUNNER, arguments], env=os.environ | {"SIEVE_DEVICE": "builtin"}
        )
        runs = json.loads(printed)
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            for sql, (rows, _) in zip(statements, runs, strict=True):
                assert rows == [list(row) for row in db.execute(sql.format("plain"))], sql
        return [counters for _, counters in runs]

    return run_statements


def test_the_first_scan_streams_and_the_second_keeps(run):
    sql = "SELECT word, count(k), sum(id), max(x) FROM {} WHERE k IS NOT 3 GROUP BY word"
    first, second, third = run(sql, sql, sql)
    assert third["device_blocks"] == 3
    assert first["builtin_bytes"] < first["bytes_uploaded"] / 2
    assert second["builtin_bytes"] > first["bytes_uploaded"] * 0.9
    assert third["bytes_uploaded"] - second["bytes_uploaded"] < 1000


def test_every_scan_streams_on_request(run):
    sql = "SELECT word, count(k), sum(id), max(x) FROM {} WHERE k IS NOT 3 GROUP BY word"
    first, _, last = run(sql, sql, sql, stream="always")
    assert last["device_blocks"] == 3
    assert last["builtin_bytes"] < first["bytes_uploaded"] / 2


def test_parts_that_a_filter_rules_out_are_not_read(run):
    sql = "SELECT sum(k), count(*) FROM {{}} WHERE id BETWEEN {} AND {}"
    *narrow, whole = run(*[sql.format(700_000, 800_000)] * 3, sql.format(2, ROWS))
    assert whole["device_blocks"] == 4
    assert (
        narrow[-1]["bytes_uploaded"] < (whole["bytes_uploaded"] - narrow[-1]["bytes_uploaded"]) / 2
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, word, x FROM {} WHERE k = 11 AND x < 20",
        "SELECT id, name FROM {} ORDER BY x DESC, id LIMIT 5",
        "SELECT count(DISTINCT name), min(name), max(name) FROM {}",
        "SELECT substr(name, 1, 3), count(*) FROM {} GROUP BY 1",
        "SELECT name, sum(k) FROM {} WHERE name LIKE '%777' GROUP BY name",
    ],
)
def test_streamed_answers(run, sql, request):
    """A sanitized engine may be so slow that default settings hand the block back."""
    may_give_up = "SIEVE_SANITIZED" in os.environ and request.node.callspec.params["run"] == "auto"
    assert run(sql)[0]["device_blocks"] == 1 or may_give_up


def test_chunks_that_are_only_in_the_log_are_read_too(run, path, tmp_path):
    copy = tmp_path / "copy.db"
    copy.write_bytes(path.read_bytes())
    with closing(sqlite3.connect(copy)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    counters = run(
        "PRAGMA wal_autocheckpoint = 0",
        "DELETE FROM {} WHERE id < 200000",
        "INSERT INTO {0} SELECT id + 1, k, x, word, name FROM {0} WHERE id > 1300000",
        "SELECT word, sum(id), count(k) FROM {} GROUP BY word",
        path=copy,
    )
    assert counters[-1]["device_blocks"] == 1
